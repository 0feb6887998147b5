"""Reading and writing at the places that an index or a mask gives, in PyTorch's words."""

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from .. import ops
from ..autograd.writes import write
from ..core.devices import NUMBERS, Value
from ..core.tensor import Tensor
from ..ops.elementwise import where
from ..ops.indexing import add_at, put, take_along_axis
from .shapes import index_along

__all__ = ["gather", "index_add", "index_select", "masked_fill", "masked_select"]
__all__ += ["repeat_interleave", "scatter", "scatter_add"]


def _covered(name: str, x: Value, index: Value, but: int | None = None) -> Value:
    """The corner of x that an index of its shape covers, along every axis but one."""
    pairs = list(enumerate(zip(index.shape, x.shape, strict=False)))
    if index.ndim != x.ndim or any(n > m for axis, (n, m) in pairs if axis != but):
        raise ValueError(
            f"{name} got an index of shape {index.shape} for a tensor of shape {x.shape}. It "
            "needs as many axes, and none longer. Add an axis with index.unsqueeze(dim)."
        )
    if index.dtype.kind not in "iu":
        raise TypeError(f"{name} needs an index of integers, not {index.dtype}. Use index.long().")
    corner = tuple(slice(None if axis == but or n == m else n) for axis, (n, m) in pairs)
    return x if all(part.stop is None for part in corner) else x[corner]


def gather(input: Value, dim: int, index: Value) -> Value:
    """With dim=1, `out[i, j] = input[i, index[i, j]]`."""
    dim = normalize_axis_index(dim, input.ndim)
    return take_along_axis(_covered("gather", input, index, dim), index, dim)


def _scattered(name: str, x: Value, dim: int, index: Value, src: Value, op: Any) -> Value:
    dim = normalize_axis_index(dim, x.ndim)
    _covered(name, x, index, dim)
    places: list[Any] = list(np.indices(index.shape, sparse=True))
    places[dim] = index
    src = src if isinstance(src, NUMBERS) else _covered(name, src, index)
    return _written(x, tuple(places), src, op)


def _written(x: Value, index: Any, values: Value, op: Any) -> Value:
    if not any(isinstance(each, Tensor) for each in (x, values, *index)):
        return _written(Tensor(x), index, values, op)._data  # arrays alone give an array
    out = x.clone() if isinstance(x, Tensor) else Tensor(x)
    write(op, out, index, values)
    return out


def scatter(input: Value, dim: int, index: Value, src: Value = None, *, value: Any = None) -> Value:
    """A copy in which, with dim=1, `out[i, index[i, j]] = src[i, j]`."""
    if (src is None) == (value is None):
        raise TypeError("scatter needs either src, a tensor, or value, a number.")
    return _scattered("scatter", input, dim, index, value if src is None else src, put)


def scatter_add(input: Value, dim: int, index: Value, src: Value) -> Value:
    """As `scatter`, but it adds, once for each time that a place is named."""
    return _scattered("scatter_add", input, dim, index, src, add_at)


def _vector(name: str, index: Value) -> Value:
    if index.ndim > 1 or index.dtype.kind not in "iu":
        raise ValueError(f"{name} needs a vector of integers, not {index.dtype} {index.shape}.")
    return index.reshape(-1)


def index_select(input: Value, dim: int, index: Value) -> Value:
    """The slices at these places along `dim`."""
    return input[index_along(input, dim, _vector("index_select", index))]


def index_add(input: Value, dim: int, index: Value, source: Value, *, alpha: float = 1) -> Value:
    """A copy with the slices of `source` added at these places along `dim`."""
    places = index_along(input, dim, _vector("index_add", index))
    return _written(input, places, source * alpha, add_at)


def _mask(name: str, mask: Value) -> Value:
    if mask.dtype != bool:
        raise TypeError(f"{name} needs a mask of booleans, not {mask.dtype}. Use mask.bool().")
    return mask


def masked_fill(input: Value, mask: Value, value: Any) -> Value:
    """A copy with `value` where the mask is true."""
    if isinstance(value, NUMBERS):
        value = input.dtype.type(value)  # an integer tensor refuses -inf here
    result = where(_mask("masked_fill", mask), value, input)
    return result if result.dtype == input.dtype else result.astype(input.dtype)


def masked_select(input: Value, mask: Value) -> Value:
    """The elements where the mask is true, in one row."""
    input, mask = ops.broadcast_arrays(input, _mask("masked_select", mask))
    return input[mask]


def nonzero(input: Value, *, as_tuple: bool) -> Value:
    return ops.nonzero(input) if as_tuple else ops.argwhere(input)


def repeat_interleave(input: Value, repeats: Any, dim: int | None = None) -> Value:
    """Each element, so many times in a row: NumPy's `repeat`."""
    return ops.repeat(input, repeats, axis=dim)
