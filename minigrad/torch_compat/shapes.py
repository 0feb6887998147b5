"""PyTorch's ways to cut up and rearrange a tensor."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..core.devices import Shape, Value
from ..ops import shape as ops
from ..ops.arrange import along, flip as numpy_flip
from ..random import sizes

__all__ = ["cat", "chunk", "narrow", "numel", "permute", "select", "t", "unbind", "unflatten"]
__all__ += ["unsqueeze"]


def reduced(dim: Any) -> Any:
    """A reduction's `dim` as an `axis`. An empty one means all axes, where NumPy's means none."""
    return (tuple(dim) or None) if isinstance(dim, (tuple, list)) else dim


def length_along(x: Value, dim: int) -> int:
    return x.shape[normalize_axis_index(dim, x.ndim)]


def index_along(x: Value, dim: int, index: Any) -> tuple[Any, ...]:
    """The index that applies `index` to this axis of x."""
    return along(normalize_axis_index(dim, x.ndim), index)


def of_length_one(x: Value, dim: Any) -> Shape:
    """PyTorch's squeeze passes over the others."""
    return tuple(d for d in normalize_axis_tuple(dim, x.ndim or 1) if x.shape[d : d + 1] == (1,))


def transpose(input: Value, dim0: int, dim1: int) -> Value:
    return ops.swapaxes(input, dim0, dim1)


def flip(input: Value, dims: Any) -> Value:
    """PyTorch's gives a copy, where NumPy's gives a view."""
    return numpy_flip(input, dims).copy()


def cat(tensors: Sequence[Value], dim: int = 0, *, axis: int | None = None) -> Value:
    """Join tensors along an axis that they have. Empty vectors, to start a loop, are left out."""
    kept = [x for x in tensors if getattr(x, "shape", None) != (0,)]
    return ops.concatenate(kept or tensors, dim if axis is None else axis)


def split(tensor: Value, split_size_or_sections: Any, dim: int = 0) -> tuple[Value, ...]:
    """Parts of this size, of which the last may be shorter, or parts of these sizes."""
    size, length = split_size_or_sections, length_along(tensor, dim)
    if isinstance(size, (tuple, list)):
        fits, places = sum(size) == length and min(size) >= 0, [*itertools.accumulate(size[:-1])]
    else:
        fits, places = size > 0, [*range(size, length, size or 1)]
    if not fits:
        raise ValueError(
            f"With dim=, split takes a size above 0, or sizes that add up to {length}, not {size}."
        )
    return tuple(ops.split(tensor, places, dim))


def chunk(input: Value, chunks: int, dim: int = 0) -> tuple[Value, ...]:
    """At most so many parts, all of one size but the last."""
    if chunks < 1:
        raise ValueError(f"chunk needs 1 or more chunks, not {chunks}.")
    length = length_along(input, dim)
    return split(input, math.ceil(length / chunks) if length else [0] * chunks, dim)


def unbind(input: Value, dim: int = 0) -> tuple[Value, ...]:
    """The slices along `dim`, without that axis."""
    return tuple(select(input, dim, i) for i in range(length_along(input, dim)))


def select(input: Value, dim: int, index: int) -> Value:
    """The slice at `index` along `dim`."""
    return input[(*index_along(input, dim, index), ...)]


def narrow(input: Value, dim: int, start: int, length: int) -> Value:
    """`length` slices along `dim`, from `start`."""
    n = length_along(input, dim)
    first = start + n if start < 0 else start
    if not 0 <= first <= first + length <= n:
        raise IndexError(f"narrow cannot take {length} from place {start} of {n} along dim {dim}.")
    return input[index_along(input, dim, slice(first, first + length))]


def permute(input: Value, *order: Any, dims: Sequence[int] | None = None) -> Value:
    """A view with the axes in this order."""
    return ops.transpose(input, sizes(order if dims is None else dims))


def unsqueeze(input: Value, dim: int) -> Value:
    """A view with a new axis of length 1."""
    return ops.expand_dims(input, dim)


def unflatten(input: Value, dim: int, sizes: Sequence[int]) -> Value:
    """One axis, reshaped into several."""
    dim = normalize_axis_index(dim, input.ndim)
    return input.reshape((*input.shape[:dim], *sizes, *input.shape[dim + 1 :]))


def t(input: Value) -> Value:
    """The transpose of a matrix."""
    if input.ndim > 2:
        raise ValueError(f"t() takes a matrix, and this has shape {input.shape}. Use .mT.")
    return input.T


def numel(input: Value) -> int:
    """The number of elements."""
    return math.prod(input.shape)
