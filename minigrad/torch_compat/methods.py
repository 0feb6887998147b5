"""The methods of PyTorch's tensors that are no functions too."""

import builtins
from typing import Any

import numpy as np

from .. import ops
from ..core.devices import Shape, Value
from ..core.tensor import Tensor
from ..ops.creation import full
from ..ops.shape import read_only
from ..random import sizes
from . import ordering, shapes
from .functions import FloatTensor, LongTensor
from .sampling import bernoulli, normal, rand_like


def view(x: Tensor, *shape: Any) -> Tensor:
    """The same memory in another shape, or a read-only copy where its layout allows no view."""
    if shape and isinstance(shape[0], (builtins.type, np.dtype)):
        raise TypeError("view takes a shape. To change the dtype, write x.to(dtype).")
    result = x.reshape(sizes(shape))
    # PyTorch refuses to copy, but lays some results out differently. A write must not get lost.
    copied = result._view is None and result._data.size
    return read_only(result) if copied else result


def view_as(x: Tensor, other: Value) -> Tensor:
    """A view in the other's shape."""
    return view(x, other.shape)


def reshape_as(x: Tensor, other: Value) -> Tensor:
    """The same elements in the other's shape."""
    return x.reshape(other.shape)


def expand(x: Tensor, *shape: Any) -> Tensor:
    """A read-only view that repeats axes of length 1. A size of -1 leaves its axis as it is."""
    wanted = sizes(shape)
    own: Shape = (-1,) * (len(wanted) - x.ndim) + x.shape
    pairs = [(m if n == -1 else n, m) for n, m in zip(wanted, own, strict=False)]
    if len(wanted) < x.ndim or any(n < 0 or m not in (-1, 1, n) for n, m in pairs):
        raise ValueError(
            f"expand cannot turn shape {x.shape} into {wanted}. It only lengthens axes of length "
            "1, and adds axes in front. To repeat a longer axis, use x.tile(...)."
        )
    return x.broadcast_to([n for n, _ in pairs])


def expand_as(x: Tensor, other: Value) -> Tensor:
    """`expand`, to the other's shape."""
    return x.broadcast_to(other.shape)


def is_contiguous(x: Tensor) -> builtins.bool:
    """Whether the elements lie in memory row by row, with no gaps."""
    return builtins.bool(x._data.flags.c_contiguous)


def contiguous(x: Tensor) -> Tensor:
    """This tensor if its elements lie row by row, or else a copy in which they do."""
    return x if is_contiguous(x) else x.clone()


def dim(x: Tensor) -> builtins.int:
    """The number of axes."""
    return x.ndim


def element_size(x: Tensor) -> builtins.int:
    """The bytes in one element."""
    return x.dtype.itemsize


def flip(x: Tensor, *axes: Any, dims: Any = None, axis: Any = None) -> Value:
    """A copy that is reversed along these axes, or along all."""
    return shapes.flip(x, sizes(axes or [dims]) if axes or dims is not None else axis)


def tile(x: Tensor, *counts: Any, dims: Any = None) -> Value:
    """The whole tensor, repeated so many times along each axis: PyTorch's `repeat`."""
    return ops.tile(x, sizes(counts if dims is None else [dims]))


def repeat(x: Tensor, *counts: Any, **numpy: Any) -> Value:
    """NumPy's repeat, of each element, or PyTorch's. A call that both would take is refused."""
    if numpy or not counts:
        return ops.repeat(x, *counts, **numpy)
    if isinstance(counts[0], (tuple, list)) and len(counts) == 1:
        numpy_takes, torch_takes = len(counts[0]) in (1, x.size), len(counts[0]) >= x.ndim
    else:
        is_axis = len(counts) == 2 and (counts[1] is None or -x.ndim <= counts[1] < x.ndim)
        numpy_takes = len(counts) == 1 or is_axis
        torch_takes = len(counts) >= x.ndim and all(np.isscalar(n) and n > 0 for n in counts)  # type: ignore[operator]
    if torch_takes and not numpy_takes:
        return ops.tile(x, sizes(counts))
    if torch_takes and x.size > 1:
        raise TypeError(
            "Here NumPy's repeat would repeat each element, and PyTorch's the whole tensor. For "
            "NumPy's, write axis=. For PyTorch's, write x.tile(...)."
        )
    return ops.repeat(x, *counts)


def sort(x: Tensor, *args: Any, **keywords: Any) -> Any:
    """PyTorch's sort, which gives values and indices. It needs `dim=` or `descending=`."""
    if not keywords.keys() & {"dim", "descending"}:
        raise TypeError(
            "x.sort() sorts in place in NumPy, and returns values and indices in PyTorch. Write "
            "mg.sort(x) for the values, or x.sort(dim=-1) for both."
        )
    return ordering.sort(x, *args, **keywords)


def add(x: Tensor, other: Value, *, alpha: Any = 1) -> Tensor:
    """x + alpha * other"""
    return x + (other if isinstance(alpha, builtins.int) and alpha == 1 else alpha * other)


def equal(x: Tensor, other: Value) -> builtins.bool:
    """Whether the shapes and all elements are equal. `mg.equal` is NumPy's, element by element."""
    return x.shape == other.shape and builtins.bool((x == other).all())


def type(x: Tensor, dtype: Any) -> Tensor:
    """This tensor if it has that dtype, or else a copy that has."""
    if dtype is FloatTensor or dtype is LongTensor:
        dtype = dtype().dtype
    return x if x.dtype == dtype else x.astype(dtype)


def type_as(x: Tensor, other: Tensor) -> Tensor:
    """With the other's dtype, on its device."""
    return x.to(other)


def cpu(x: Tensor) -> Tensor:
    """`x.to("cpu")`"""
    return x.to("cpu")


def cuda(x: Tensor) -> Tensor:
    """`x.to("cuda")`"""
    return x.to("cuda")


def _cast(dtype: Any) -> Any:
    def cast(x: Tensor) -> Tensor:
        return type(x, dtype)

    cast.__doc__ = f"This tensor as {np.dtype(dtype)}."
    return cast


half, float, double = map(_cast, (np.float16, np.float32, np.float64))
int, long, bool, byte = map(_cast, (np.int32, np.int64, np.bool_, np.uint8))


def new_tensor(x: Tensor, data: Any, **options: Any) -> Tensor:
    """A new tensor with this one's dtype and device."""
    return Tensor(data, **{"dtype": x.dtype, "device": x.device, **options})


def new_full(x: Tensor, size: Any, fill_value: Any, **options: Any) -> Tensor:
    """`mg.full`, with this tensor's dtype and device."""
    return full(size, fill_value, **{"dtype": x.dtype, "device": x.device, **options})


def new_zeros(x: Tensor, *shape: Any, size: Any = (), **options: Any) -> Tensor:
    """Zeros, with this tensor's dtype and device."""
    return new_full(x, sizes(shape or [size]), 0, **options)


def new_ones(x: Tensor, *shape: Any, size: Any = (), **options: Any) -> Tensor:
    """Ones, with this tensor's dtype and device."""
    return new_full(x, sizes(shape or [size]), 1, **options)


def fill_diagonal_(x: Tensor, fill_value: Any) -> Tensor:
    """Write this number where all the indices are equal."""
    if x.ndim < 2:
        raise ValueError(f"fill_diagonal_ needs a matrix, and this has shape {x.shape}.")
    x[(np.arange(min(x.shape)),) * x.ndim] = fill_value
    return x


def uniform_(x: Tensor, a: Any = 0, b: Any = 1, *, generator: Any = None) -> Tensor:
    """Overwrite with uniform numbers from a to b."""
    if a > b:
        raise ValueError(f"uniform_ needs its bounds in rising order, but got {a} and {b}.")
    return x.copy_(a + (b - a) * rand_like(x, generator=generator))


def normal_(x: Tensor, mean: Any = 0, std: Any = 1, *, generator: Any = None) -> Tensor:
    """Overwrite with normal numbers."""
    return x.copy_(normal(mean, std, x.shape, dtype=x.dtype, device=x.device, generator=generator))


def bernoulli_(x: Tensor, p: Any = 0.5, *, generator: Any = None) -> Tensor:
    """Overwrite with ones, each with probability p, and otherwise zeros."""
    return x.copy_(bernoulli(x.new_zeros(x.shape, dtype=np.float64) + p, generator=generator))
