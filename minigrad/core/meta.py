"""What autograd knows about a tensor, apart from its numbers.

The graph points at this metadata and never at tensors, so it keeps no large array alive that a
rule does not need. PyTorch and Paddle both call it AutogradMeta.
"""

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import ref

from numpy import ndarray

from .devices import Array, device_of
from .node import Node, Version

SMALL = 64  # a value up to this size is remembered with its last gradient, so it can be drawn


class Notes(NamedTuple):
    """What else a picture may say of a value. No gradient depends on it, and most have none."""

    summary: Any = None  # of a large value
    summarise: Callable[[Any], Any] | None = None  # makes its gradient small enough to remember
    copied_from: Any = None  # a weak reference to the user's own array, which may have a name
    cut: Any = None  # a weak reference to what `detach` cut it from, and the site
    writes_before: int = 0  # the version's count when this value came to be


NO_NOTES = Notes()


class AutogradMeta:
    """One value in the graph: result number `slot` of `node`. An edge is a pointer to one.

    A leaf's node has no op. A constant, which needs no gradient, has no node.
    """

    __slots__ = (
        *("node", "sender", "slot", "requires_grad", "keeps_grad", "grad", "hooks", "_version"),
        *(
            "shape",
            "dtype",
            "device",
            "name",
            "value",
            "array",
            "last_grad",
            "notes",
            "__weakref__",
        ),
    )

    def __init__(self, data: Array, node: Node | None, version: Version | None = None) -> None:
        self.node, self.slot = node, 0
        # The node that the loop runs for this value. It is `node`, unless the op has several
        # results, as `split` has: then each has a sender of its own, which gathers them.
        self.sender: Any = node
        self.requires_grad = node is not None
        self.keeps_grad = False  # true of a leaf that needs a gradient, and after `retain_grad`
        self.grad: Any = None
        self.hooks: Any = None  # a function that may replace the gradient: see `register_hook`
        self._version = version
        self.shape, self.dtype = data.shape, data.dtype
        self.device = "cpu" if type(data) is ndarray else device_of(data)

        # The rest is for pictures.
        self.name: str | None = None
        self.last_grad: Any = None
        self.notes = NO_NOTES
        if data.size <= SMALL:
            self.value = data
        else:  # a large value is there only for as long as someone else holds it
            self.value, self.array = None, ref(data)

    @property
    def version(self) -> Version:
        """The counter of writes to its memory. Most results never need one, so it is made late."""
        if self._version is None:
            self._version = Version(set() if self.node is None or self.node.op is None else None)
        return self._version

    @property
    def is_leaf(self) -> bool:
        return self.node is None or self.node.op is None

    def __repr__(self) -> str:
        return (
            f"AutogradMeta(requires_grad={self.requires_grad}, node={self.node}, "
            f"slot={self.slot}, grad={self.grad})"
        )
