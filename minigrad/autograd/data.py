"""`x.data`: a tensor's array, through which no write goes unseen.

It is a read-only view. The usual ways of writing to it tell autograd, and then write to the memory
behind it. NumPy refuses the others. As in PyTorch, such a write is no step of the graph.
"""

import functools
from collections.abc import Callable
from typing import Any
from weakref import ref

import numpy as np

from ..core.devices import Array, is_array, module_of, new_array
from ..core.meta import AutogradMeta
from ..core.modes import current
from ..core.node import Version
from ..core.tensor import Tensor, unwrap, wrap
from .convert import numbers, refuse_leaving_transform
from .size import size_of
from .views import freeze_base, is_writable, view_of
from .writes import announce, set_aside


def _writing(name: str) -> Callable[..., Any]:
    """The array's own method of this name, which changes it."""

    def method(self: "Data", *args: Any, **kwargs: Any) -> Any:
        result = getattr(self._opened(), name)(*args, **kwargs)
        return result if result is None or result is NotImplemented else self

    return method


class Data:
    """What `x.data` adds to an array of NumPy's or of CuPy's. A view of it is a `Data` too."""

    _memory: Array = None  # the tensor's own array
    _version: Version | None = None  # None if that must not be written to
    _base: Any = None  # a weak reference to the tensor that owns the memory
    _whole = False  # whether this is `x.data` itself

    def __array_finalize__(self, source: Any) -> None:
        if isinstance(source, Data):
            self._memory, self._version, self._base = source._memory, source._version, source._base

    def _plain(self: Any) -> Array:
        return self.view(type=module_of(self).ndarray)

    def _tensor(self) -> Tensor:
        """The same memory as a tensor with no graph, which is what PyTorch's `.data` is."""
        array, version = self._memory if self._whole else self._plain(), self._version
        if version is None or not module_of(array).may_share_memory(array, self._memory):
            return wrap(array)  # a copy, so no graph has saved it
        if isinstance(array, np.ndarray):
            array.flags.writeable = True
        return wrap(array, AutogradMeta(array, None, version))

    def _spared(self) -> Tensor:
        """`_tensor`, for a write. The graphs that have saved a leaf get a copy first."""
        tensor = self._tensor()
        version = tensor._meta.version
        if version is self._version:
            _refuse_in_trace(tensor)
        for reference in list(version.savers or ()):
            saved = reference()
            if saved and saved.held and (saved.version, saved.count) == (version, version.count):
                set_aside(saved)
        return tensor

    def _opened(self) -> Array:
        """Count a write, and return the plain array to make it on."""
        tensor = self._spared()
        announce(tensor, (...,), [])
        before = tensor._meta.version.count
        tensor._meta.version.count_write()
        self._keep_in_graph(before)
        return tensor._data

    def _keep_in_graph(self, before: int) -> None:
        """The tensor keeps its place in the graph, so a gradient passes straight through."""
        if (base := self._base and self._base()) is not None and base._seen == before:
            base._seen = base._meta.version.count

    __setitem__ = _writing("__setitem__")
    __iadd__, __isub__ = _writing("__iadd__"), _writing("__isub__")
    __imul__, __itruediv__ = _writing("__imul__"), _writing("__itruediv__")
    __ipow__, __imod__ = _writing("__ipow__"), _writing("__imod__")
    fill, sort, put = _writing("fill"), _writing("sort"), _writing("put")

    size = property(size_of)

    def zero_(self) -> Tensor:
        """Training loops call this for each weight, so it skips the tensor's slower way."""
        self._opened().fill(0)
        return self._tensor()

    def __getattr__(self, name: str) -> Any:
        """What only tensors have, such as `x.data.norm()` and `x.data.add_(1)`."""
        if name.startswith("_") or name == "to_numpy" or not hasattr(Tensor, name):
            raise AttributeError(f"Neither an array nor a tensor has the attribute {name!r}.")
        if not name.endswith("_"):
            return getattr(self._tensor(), name)

        def write(*args: Any, **kwargs: Any) -> Any:
            for value in args:
                refuse_leaving_transform(value, "Writing to .data")
            tensor = self._spared()
            before = tensor._meta.version.count
            getattr(tensor, name)(*args, **kwargs)
            self._keep_in_graph(before)
            return tensor

        return write

    def max(self, *args: Any, **kwargs: Any) -> Any:
        return self._asked(args, kwargs).max(*args, **kwargs)

    def min(self, *args: Any, **kwargs: Any) -> Any:
        return self._asked(args, kwargs).min(*args, **kwargs)

    def _asked(self, args: Any, kwargs: Any) -> Any:
        """`x.data.max(1)[1]` may mean indices, and only a tensor can give those, or refuse."""
        for_pytorch = "dim" in kwargs or (args and kwargs.keys() <= {"keepdim"})
        return self._tensor() if for_pytorch else self._plain()

    def transpose(self: Any, *axes: Any) -> Array:
        if len(axes) == 2 and self._whole:
            self._tensor().transpose(*axes)  # refuses if PyTorch's would mean something else
        return module_of(self).ndarray.transpose(self, *axes)

    def repeat(self, *args: Any, **kwargs: Any) -> Array:
        if self._whole and not kwargs:
            return self._tensor().repeat(*args)._data  # likewise
        return self._plain().repeat(*args, **kwargs)

    def copy(self, *args: Any, **kwargs: Any) -> Array:
        return self._plain().copy(*args, **kwargs)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.copy().__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(self._plain())


class ndarray(Data, np.ndarray[Any, Any]):
    """On the CPU. NumPy also tells us when one of its functions is about to write."""

    def __array_ufunc__(self, ufunc: Any, method: Any, *args: Any, **kwargs: Any) -> Any:
        given = kwargs.get("out", ())
        if given:
            kwargs["out"] = tuple(map(_writable, given))
        first = _writable(args[0]) if method == "at" else args[0]  # `at` ignores the read-only flag
        operands = [x._plain() if isinstance(x, Data) else x for x in (first, *args[1:])]
        if isinstance(kwargs.get("where"), Data):
            kwargs["where"] = kwargs["where"]._plain()
        result = getattr(ufunc, method)(*operands, **kwargs)
        return given[0] if len(given) == 1 else result

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if args and function in (np.copyto, np.fill_diagonal, np.place, np.putmask):
            args = (_writable(args[0]), *args[1:])
        kwargs = {key: _writable(x) if key in ("out", "dst") else x for key, x in kwargs.items()}
        return super().__array_function__(function, types, args, kwargs)


def _writable(array: Any) -> Any:
    return array._opened() if isinstance(array, Data) else array


@functools.cache
def _on_gpu(cupy: Any) -> type:
    return type("ndarray", (Data, cupy.ndarray), {})


def data_of(tensor: Any) -> Array:
    memory = numbers(tensor)
    freeze_base(tensor)
    writable = memory is tensor._data and is_writable(tensor)
    if isinstance(memory, np.ndarray):
        data: Any = memory.view(ndarray)
        writable, data.flags.writeable = writable and memory.flags.writeable, False
    else:
        data = memory.view(type=_on_gpu(module_of(memory)))
    if writable:
        data._memory, data._version, data._whole = memory, tensor._meta.version, True
        data._base = ref(tensor if (view := view_of(tensor)) is None else view.base)
    return data


def replace_data(tensor: Any, value: Any) -> None:
    """`tensor.data = value`: other memory. The graphs that have saved the old keep it."""
    if isinstance(value, Data) and value._whole and value._memory is tensor._data:
        return  # `x.data -= step` assigns the same array back
    refuse_leaving_transform(value, "Assigning to .data")
    _refuse_in_trace(tensor)
    array = numbers(value) if isinstance(value, Tensor) else value
    array = new_array(array, device=None if is_array(unwrap(value)) else tensor.device)
    old, meta = tensor._meta, AutogradMeta(array, None)
    meta.version.scope = old.version.scope
    if (meta.shape, meta.dtype, meta.device) == (old.shape, old.dtype, old.device):
        old._version, old.value, old.array = meta.version, meta.value, ref(array)
        meta = old
    elif not old.is_leaf:
        raise RuntimeError("Only a leaf's .data may change its shape, dtype or device.")
    else:  # graphs that were recorded earlier keep the old leaf
        meta.name, meta.hooks = old.name, old.hooks
        wrap(array, meta).requires_grad = old.requires_grad
    tensor._data, tensor._meta, tensor._seen, tensor._view = array, meta, 0, None


def _refuse_in_trace(tensor: Tensor) -> None:
    tracer = current.mode.tracer
    if tracer is not None and (tracer.maker(tensor) is None or tensor._meta in tracer.variables):
        raise RuntimeError(
            f"Inside {tracer.caller}, a write to .data would happen only once. Write to the tensor "
            "itself, under mg.no_grad()."
        )
