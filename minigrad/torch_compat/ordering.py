"""Sorting and picking the largest, which in PyTorch give the values and where they were."""

from collections import namedtuple
from typing import Any

from numpy.lib.array_utils import normalize_axis_index

from .. import ops
from ..core.devices import Value
from ..ops import reduce
from ..ops.indexing import take_along_axis
from .shapes import index_along, length_along

__all__ = ["topk"]


ValuesAndIndices = namedtuple("ValuesAndIndices", ["values", "indices"])


def _at(x: Value, indices: Value, dim: int, keepdim: bool = True) -> ValuesAndIndices:
    """Only the element at each index gets a gradient, even if another ties with it."""
    pair = take_along_axis(x, indices, dim), indices
    return ValuesAndIndices(*(pair if keepdim else (each.squeeze(dim) for each in pair)))


def _one(name: str, dim: Any) -> int:
    if dim is None or isinstance(dim, (tuple, list)):
        raise TypeError(
            f"{name} with PyTorch's keywords gives indices too, so it needs one dim, not {dim!r}. "
            "For the values alone, write axis= and keepdims=."
        )
    return int(dim)


def max(input: Value, dim: Any = None, keepdim: bool = False) -> ValuesAndIndices:
    return _at(input, reduce.argmax(input, _one("max", dim), keepdims=True), dim, keepdim)


def min(input: Value, dim: Any = None, keepdim: bool = False) -> ValuesAndIndices:
    return _at(input, reduce.argmin(input, _one("min", dim), keepdims=True), dim, keepdim)


def argsort(input: Value, dim: int = -1, descending: bool = False, stable: bool = True) -> Value:
    axis = normalize_axis_index(dim, input.ndim) if descending else dim
    return ops.argsort(input, axis=axis, descending=descending)


def sort(input: Value, dim: int = -1, descending: bool = False, stable: bool = True) -> Any:
    return _at(input, argsort(input, dim, descending), dim)


def median(input: Value, dim: Any = None, keepdim: bool = False) -> ValuesAndIndices:
    """The lower of the two middle values, where NumPy takes their mean. A NaN wins."""
    middle = (length_along(input, _one("median", dim)) - 1) // 2
    indices = argsort(input, dim)[index_along(input, dim, slice(middle, middle + 1))]
    nans = input != input
    first_nan, any_nan = reduce.argmax(nans, dim, keepdims=True), nans.any(dim, keepdims=True)
    return _at(input, indices + any_nan * (first_nan - indices), dim, keepdim)


def topk(
    input: Value, k: int, dim: int = -1, largest: bool = True, sorted: bool = True
) -> ValuesAndIndices:
    """The k largest values along `dim`, in order, and their indices."""
    length = length_along(input, dim)
    if not 0 <= k <= length:
        raise ValueError(f"topk cannot take {k} of the {length} elements along dim {dim}.")
    return _at(input, argsort(input, dim, largest)[index_along(input, dim, slice(k))], dim)
