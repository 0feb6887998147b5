"""A tensor is an array, and the metadata that places it in the graph.

It holds no maths. Its operators and methods are in methods.py, and each calls a function.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .accumulators import Sparse
from .devices import Array, Shape, as_array, is_array, new_array
from .meta import AutogradMeta
from .methods import Methods
from .modes import current
from .node import Node, Plan
from .sites import user_site


class Tensor(Methods):
    """An array that can record how it was computed. `mg.tensor` makes one.

    Basic indexing, `reshape`, `transpose`, `swapaxes`, `split` and `detach` share memory. A method
    whose name ends in `_` writes in place. Such a write gives the true gradient or an error.
    """

    __slots__ = ("__weakref__", "_data", "_meta", "_seen", "_view")
    _data: Array
    _meta: AutogradMeta
    _seen: int  # how many writes to the memory `_meta` has taken into account
    _view: Any  # how it was made from another tensor, if it shares that one's memory

    def __init__(
        self,
        data: Any,
        requires_grad: bool = False,
        dtype: Any = None,
        device: str | None = None,
        name: str | None = None,
    ) -> None:
        self._data = new_array(data._numbers() if isinstance(data, Tensor) else data, dtype, device)
        self._meta, self._seen, self._view = AutogradMeta(self._data, None), 0, None
        self._meta.version.scope = current.mode.scope
        self.name = name
        self.requires_grad = requires_grad

    @property
    def shape(self) -> Shape:
        """The length of each axis, as a tuple."""
        return self._meta.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._meta.shape)

    @property
    def nbytes(self) -> int:
        """The bytes that its elements take."""
        return self._data.nbytes

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of the elements, as a NumPy dtype."""
        return self._meta.dtype

    @property
    def device(self) -> str:
        """Either "cpu" or "cuda"."""
        return self._meta.device

    @property
    def is_cuda(self) -> bool:
        """Whether it is on the GPU."""
        return self.device == "cuda"

    @property
    def name(self) -> str | None:
        """What pictures and programs call this tensor."""
        return self._meta.name

    @name.setter
    def name(self, name: str | None) -> None:
        if name is not None and not isinstance(name, str):
            raise TypeError(f"A name must be a str, not {type(name).__name__}.")
        self._meta.name = name

    @property
    def autograd_meta(self) -> AutogradMeta:
        """The tensor's place in the graph: `requires_grad`, `node`, `slot` and `grad`.

        This tensor is result number `slot` of `node`. That is its `grad_fn`, except that a leaf
        which requires a gradient has a node too, where edges end.
        """
        if self._meta._version and self._meta._version.count != self._seen:
            self._refresh()  # it missed a write in place, as one through a view of it
        return self._meta

    @property
    def requires_grad(self) -> bool:
        """Whether a backward pass gives this tensor a gradient. Only a leaf's can be assigned."""
        return self.autograd_meta.requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        meta = self.autograd_meta
        if not isinstance(wanted, (bool, np.bool_)):
            raise TypeError(f"requires_grad must be True or False, not {wanted!r}.")
        if wanted == meta.requires_grad:
            return
        if not meta.is_leaf:
            raise RuntimeError("Only a leaf's requires_grad can change. Use tensor.detach().")
        if meta.dtype.kind != "f":
            raise TypeError(
                f"Only a float tensor can require a gradient, and this one is {meta.dtype}. "
                "Write 1.0 for 1, or pass dtype=float."
            )
        if meta.node is None:
            meta.node = meta.sender = Node(None, (), Plan(), {}, user_site(), current.mode.scope)
        meta.requires_grad = meta.keeps_grad = bool(wanted)

    @property
    def is_leaf(self) -> bool:
        """True unless a recorded op made this tensor."""
        return self.autograd_meta.is_leaf

    @property
    def grad_fn(self) -> Node | None:
        """The node that made this tensor, or None for a leaf.

        The node's `name` is its op's. Its `next_functions` has a pair for each operand: the node
        that the gradient goes to, or None, and which of that node's results the operand is.
        """
        return None if self.is_leaf else self._meta.node

    @property
    def grad(self) -> Any:
        """What backward passes have added up: None, a Tensor, or SparseRows.

        You may assign to it. After `b.grad = a.grad`, `b` has a copy.
        """
        return self._meta.grad

    @grad.setter
    def grad(self, value: Any) -> None:
        if value is not None:
            if self.dtype.kind != "f":
                raise TypeError(f"A tensor of {self.dtype} has no gradient. Use a float dtype.")
            value = as_gradient(value, self._meta, "The value assigned to .grad")
            value = self._unshared(value)  # two tensors never have the same .grad
        self._meta.grad = value


def wrap(data: Array, meta: AutogradMeta | None = None) -> Tensor:
    """A tensor around an array that the engine made, with no copy and no checks."""
    result = object.__new__(Tensor)
    result._data, result._view = data, None
    result._meta, result._seen = (
        (meta, meta.version.count) if meta else (AutogradMeta(data, None), 0)
    )
    return result


def unwrap(value: Any) -> Any:
    return value._data if isinstance(value, Tensor) else value


def public(gradient: Any) -> Any:
    """A gradient as users get it: an array becomes a tensor."""
    gradient = as_array(gradient)
    return wrap(gradient) if is_array(gradient) else gradient


def as_gradient(value: Any, meta: AutogradMeta, what: str) -> Any:
    """A gradient that the user supplied for `meta`, checked and given its dtype."""
    gradient: Any = value
    if not isinstance(value, (Tensor, Sparse)):
        gradient = Tensor(value, dtype=meta.dtype, device=None if is_array(value) else meta.device)
    if gradient.shape != meta.shape:
        raise RuntimeError(
            f"{what} has shape {gradient.shape}, but its tensor has shape {meta.shape}. A "
            "gradient has one number for each element of its tensor."
        )
    if gradient.device != meta.device:
        raise RuntimeError(
            f"{what} is on {gradient.device!r}, but its tensor is on {meta.device!r}. Move it "
            f"with .to({meta.device!r})."
        )
    return gradient if gradient.dtype == meta.dtype else gradient.astype(meta.dtype)
