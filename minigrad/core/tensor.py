"""A tensor is an array, and the metadata that places it in the graph.

Its methods hold no maths: each finds its op in the registry. They are written out so that
editors and `help()` can find them.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .devices import Array, Shape, array_module, is_array, move, new_array
from .meta import AutogradMeta, HookHandle, Version
from .methods import Methods
from .modes import current, switch
from .node import NOTHING, Node
from .sites import user_site


class Tensor(Methods):
    """An array that can record how it was computed. `mg.tensor` makes one."""

    # _seen is the version count up to which _meta tells the story of _data.
    __slots__ = ("__weakref__", "_data", "_meta", "_seen", "_view")
    _data: Array
    _meta: AutogradMeta
    _seen: int
    _view: views.View | None

    def __init__(
        self,
        data: Any,
        requires_grad: bool = False,
        dtype: Any = None,
        device: str | None = None,
        name: str | None = None,
    ) -> None:
        self._data = new_array(data.data if isinstance(data, Tensor) else data, dtype, device)
        self._meta = AutogradMeta(self._data, None, Version())
        self._seen = 0
        self._view = None
        self.name = name
        self.requires_grad = requires_grad
        if current.mode.tracer is not None:
            current.mode.tracer.created(self)

    # The array

    @property
    def data(self) -> Array:
        """The NumPy or CuPy array. Autograd does not see what you write to it."""
        return self._data

    @data.setter
    def data(self, value: Any) -> None:
        if value is self._data:  # `x.data -= step` assigns the same array back
            return
        array = new_array(unwrap(value), device=None if is_array(unwrap(value)) else self.device)
        old, new = self._meta, AutogradMeta(array, None, Version())
        if (new.shape, new.dtype, new.device) == (old.shape, old.dtype, old.device):
            old.version, old.value, old.array = new.version, new.value, new.array
        elif not old.is_leaf:
            raise RuntimeError("Only a leaf's .data may change its shape, dtype or device.")
        else:  # graphs that were recorded earlier keep the old leaf
            new.name, new.hooks = old.name, old.hooks
            self._meta = wrap(array, new).requires_grad_(old.requires_grad)._meta
        self._data, self._seen, self._view = array, 0, None

    @property
    def shape(self) -> Shape:
        return self._meta.shape

    @property
    def ndim(self) -> int:
        return len(self._meta.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return self._data.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._meta.dtype

    @property
    def device(self) -> str:
        """Either "cpu" or "cuda"."""
        return self._meta.device

    def numpy(self) -> np.ndarray[Any, Any]:
        """A NumPy copy of the numbers, from any device."""
        return np.array(move(self.data, "cpu"))

    def tolist(self) -> Any:
        return self.data.tolist()

    def item(self) -> Any:
        """The one element, as a Python number."""
        if self._data.size != 1:
            raise ValueError(
                f"Only a one-element tensor is a number, and this has shape {self.shape}. Reduce "
                "it first, with .sum(), .any() or .all()."
            )
        return self.data.item()

    # Autograd

    @property
    def autograd_meta(self) -> AutogradMeta:
        """The tensor's place in the graph: `requires_grad`, `node`, `slot` and `grad`."""
        return views.refresh(self)

    @property
    def name(self) -> str | None:
        """What pictures call this tensor."""
        return self._meta.name

    @name.setter
    def name(self, name: str | None) -> None:
        if name is not None and not isinstance(name, str):
            raise TypeError(f"A name must be a str, not {type(name).__name__}.")
        self._meta.name = name

    @property
    def requires_grad(self) -> bool:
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
        meta.requires_grad = bool(wanted)
        if self._view is not None and self._view.writable:
            self._view = None  # a leaf answers to no base
        if meta.node is None:
            meta.node = Node(None, (), NOTHING, {}, user_site(), current.mode.scope)

    def requires_grad_(self, requires_grad: bool = True) -> Tensor:
        """Set `requires_grad`, and return this tensor."""
        self.requires_grad = requires_grad
        return self

    @property
    def is_leaf(self) -> bool:
        """True unless a recorded op made this tensor."""
        return self.autograd_meta.is_leaf

    @property
    def grad_fn(self) -> Node | None:
        """The node that made this tensor, or None for a leaf."""
        return None if self.is_leaf else self._meta.node

    @property
    def grad(self) -> Any:
        """What backward passes have added up: None, a Tensor, or SparseRows."""
        return self._meta.grad

    @grad.setter
    def grad(self, value: Any) -> None:
        if value is not None:
            if self.dtype.kind != "f":
                raise TypeError(f"A tensor of {self.dtype} has no gradient. Use a float dtype.")
            value = accumulators.as_gradient(value, self._meta, "The value assigned to .grad")
        self._meta.grad = value

    def backward(
        self, gradient: Any = None, retain_graph: bool | None = None, create_graph: bool = False
    ) -> None:
        """Add this tensor's gradient to the `.grad` of every leaf that it depends on.

        A tensor of several elements needs `gradient`, which weights them. The pass frees the
        graph's saved values unless `retain_graph`, and is itself recorded if `create_graph`.
        """
        backward.backward(self, gradient, retain_graph, create_graph)

    def retain_grad(self) -> None:
        """Fill in this tensor's `.grad` too, although it is no leaf."""
        self._recorded_meta("retain_grad").retains_grad = True

    def register_hook(self, hook: Callable[[Any], Any]) -> HookHandle:
        """Call `hook` with this tensor's complete gradient. It may return a replacement."""
        return HookHandle(self._recorded_meta("register_hook"), hook)

    def _recorded_meta(self, method: str) -> AutogradMeta:
        if not self.requires_grad:
            raise RuntimeError(f"{method} needs a tensor with requires_grad=True.")
        return self._meta

    def detach(self) -> Tensor:
        """The same memory, cut off from the graph."""
        with switch(grad_enabled=False):
            result: Tensor = OPS["detach"](self)
        result._meta.cut = (weakref.ref(self._meta), user_site())
        if result._view is not None and result._view.writable:
            result._view = None
        return result

    def to(self, device: str) -> Tensor:
        """This tensor on "cpu" or "cuda". Gradients flow back."""
        device = "cpu" if array_module(device) is np else "cuda"
        return (
            self if device == self.device else self._call("to", device=device, source=self.device)
        )

    # Arithmetic and indexing. The other operators and methods are in methods.py.

    def __add__(self, other: Any) -> Tensor:
        return apply(OPS["add"], (self, other), _NO_SETTINGS)

    def __radd__(self, other: Any) -> Tensor:
        return apply(OPS["add"], (other, self), _NO_SETTINGS)

    def __sub__(self, other: Any) -> Tensor:
        return apply(OPS["subtract"], (self, other), _NO_SETTINGS)

    def __rsub__(self, other: Any) -> Tensor:
        return apply(OPS["subtract"], (other, self), _NO_SETTINGS)

    def __mul__(self, other: Any) -> Tensor:
        return apply(OPS["multiply"], (self, other), _NO_SETTINGS)

    def __rmul__(self, other: Any) -> Tensor:
        return apply(OPS["multiply"], (other, self), _NO_SETTINGS)

    def __truediv__(self, other: Any) -> Tensor:
        return apply(OPS["divide"], (self, other), _NO_SETTINGS)

    def __rtruediv__(self, other: Any) -> Tensor:
        return apply(OPS["divide"], (other, self), _NO_SETTINGS)

    def __pow__(self, other: Any) -> Tensor:
        return apply(OPS["power"], (self, other), _NO_SETTINGS)

    def __rpow__(self, other: Any) -> Tensor:
        return apply(OPS["power"], (other, self), _NO_SETTINGS)

    def __matmul__(self, other: Any) -> Tensor:
        return apply(OPS["matmul"], (self, other), _NO_SETTINGS)

    def __rmatmul__(self, other: Any) -> Tensor:
        return apply(OPS["matmul"], (other, self), _NO_SETTINGS)

    def __neg__(self) -> Tensor:
        return apply(OPS["negative"], (self,), _NO_SETTINGS)

    def __getitem__(self, index: Any) -> Tensor:
        pattern, arrays = split_index(index, self._data)
        return apply(OPS["gather" if arrays else "index"], (self, *arrays), {"pattern": pattern})

    def __setitem__(self, index: Any, values: Any) -> None:
        views.write(self, index, values)

    def copy_(self, values: Any) -> Tensor:
        """Overwrite every element with `values`, broadcast."""
        self[...] = values.to(self.device) if isinstance(values, Tensor) else values
        return self

    fill_ = copy_

    def zero_(self) -> Tensor:
        return self.fill_(0)

    def _call(self, name: str, *args: Any, **kwargs: Any) -> Any:
        return (interop.FUNCTIONS.get(name) or OPS[name])(self, *args, **kwargs)

    def _reflected(self, name: str, other: Any) -> Tensor:
        return OPS[name](other, self)

    def _update(self, name: str, *others: Any) -> Tensor:
        return views.update(name, self, *others)

    # Python's and NumPy's protocols

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("A 0-d tensor has no length, and nothing to loop over.")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __bool__(self) -> bool:
        return bool(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __index__(self) -> int:
        if self.dtype.kind not in "iu" or self.ndim:
            raise TypeError(f"A {self.dtype} tensor of shape {self.shape} is not an integer.")
        return int(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __repr__(self) -> str:
        parts = [np.array2string(move(self._data, "cpu"), separator=", ", prefix="tensor(")]
        if self.dtype not in (np.float64, np.int64, np.bool_):
            parts.append(f"dtype={self.dtype}")
        if self.device != "cpu":
            parts.append(f"device={self.device!r}")
        if self.requires_grad:
            parts.append("requires_grad=True" if self.is_leaf else f"grad_fn={self.grad_fn}")
        if self.name is not None:
            parts.append(f"name={self.name!r}")
        return f"tensor({', '.join(parts)})"

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.is_leaf:
            raise RuntimeError("Only a leaf can be copied or pickled. Use .clone() or .detach().")
        state = {"name": self.name, "grad": self.grad}
        return type(self), (self.data, self.requires_grad), (None, state)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(interop.to_numpy(self, "array"), dtype=dtype, copy=copy)

    def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        name = ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}"
        if method == "at" and isinstance(args[0], Tensor):  # it ignores the read-only flag
            raise TypeError(f"NumPy's {name} cannot write to a tensor. Use x[index] += values.")
        return interop.call(getattr(ufunc, method), name, args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
        return interop.call(function, name, args, kwargs)


def tensor(
    data: Any,
    requires_grad: bool = False,
    dtype: Any = None,
    device: str | None = None,
    name: str | None = None,
) -> Tensor:
    """A new leaf with a copy of `data`: a number, nested lists, an array or a tensor."""
    return Tensor(data, requires_grad, dtype, device, name)


def wrap(data: Array, meta: AutogradMeta | None = None) -> Tensor:
    """A tensor around an array that the engine made, with no copy and no checks."""
    result = _new(Tensor)
    result._data = data
    result._view = None
    if meta is None:
        meta = AutogradMeta(data, None, Version())
    result._meta = meta
    result._seen = meta.version.count
    return result


def unwrap(value: Any) -> Any:
    return value._data if isinstance(value, Tensor) else value


def as_tuple(value: Any) -> tuple[Any, ...]:
    """One result or several, as several."""
    return tuple(value) if isinstance(value, (tuple, list)) else (value,)


_NO_SETTINGS: dict[str, Any] = {}
_new = object.__new__

# These modules make tensors, and a tensor's methods call them: so they come last.
# ruff: noqa: E402
from .op import OPS  # isort: skip
from . import accumulators, backward, interop, views
from .dispatch import apply
from .index import split_index
