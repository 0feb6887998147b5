"""What autograd knows about a tensor, apart from its numbers.

The graph points at this metadata and never at tensors, so it keeps no large array alive that a
rule does not need. PyTorch and Paddle both call it AutogradMeta.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .devices import Array, device_of

if TYPE_CHECKING:
    from .node import Node
    from .sites import Site

SMALL = 64  # results up to this size remember their value and last gradient, for pictures


class Version:
    """Counts the in-place writes to one piece of memory. A tensor shares it with its views."""

    count = 0
    site: Site | None = None  # the line of the last write,
    sequence = -1  # and when it happened, on the clock that numbers the nodes


class AutogradMeta:
    """One value in the graph: output number `slot` of `node`. An edge is a pointer to one.

    A leaf's node has no op. A constant has no node.
    """

    # Most values need none of these, so the class holds the defaults.
    slot = 0
    device = "cpu"
    name: str | None = None
    grad: Any = None  # a Tensor or SparseRows
    retains_grad = False
    hooks: dict[object, Callable[[Any], Any]] | None = None

    # Only pictures read these.
    value: Array = None  # if small
    last_grad: Any = None  # if small, or whatever `summarise` made of it
    summarise: Callable[[Any], Any] | None = None
    summary: Any = None  # of the value
    array: weakref.ref[Array] | None = None  # if large: the data, for as long as others hold it
    copied_from: weakref.ref[Array] | None = None  # the user's own array, which may have a name
    writes_before = 0  # version.count when this value came to be
    cut: tuple[weakref.ref[AutogradMeta], Site] | None = None  # from what `detach` cut it, where

    def __init__(self, data: Array, node: Node | None, version: Version) -> None:
        self.node = node
        self.requires_grad = node is not None
        self.version = version
        self.shape = data.shape
        self.dtype = data.dtype
        if type(data) is not np.ndarray:
            self.device = device_of(data)
        if data.size > SMALL:
            self.array = weakref.ref(data)
        else:
            self.value = data

    @property
    def is_leaf(self) -> bool:
        return self.node is None or self.node.op is None

    def freeze(self) -> None:
        """Copy the remembered value, which a write is about to change, or could."""
        if self.value is not None:
            self.value = self.value.copy()

    def recall(self) -> Array | None:
        """The value, if it is still to be had."""
        if self.value is not None or self.array is None:
            return self.value
        overwritten = self.version.count != self.writes_before
        return None if overwritten and not self.is_leaf else self.array()

    def __repr__(self) -> str:
        return (
            f"AutogradMeta(requires_grad={self.requires_grad}, node={self.node}, "
            f"slot={self.slot}, grad={self.grad})"
        )


class HookHandle:
    """What `register_hook` returns."""

    def __init__(self, meta: AutogradMeta, hook: Callable[[Any], Any]) -> None:
        if meta.hooks is None:
            meta.hooks = {}
        self._hooks, self._key = meta.hooks, object()
        self._hooks[self._key] = hook

    def remove(self) -> None:
        """Stop calling the hook."""
        self._hooks.pop(self._key, None)
