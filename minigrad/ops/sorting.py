"""Sorting, searching and sets.

Positions have no gradient. So each function finds positions, and then reads x there: the gradient
goes back to where each element came from.
"""

from collections import namedtuple
from typing import Any

from ..autograd.define import define_op
from ..autograd.signature import bilingual
from ..autograd.values_alone import pair_in_pytorch
from ..core.devices import Array, ArrayModule, Value, module_of
from ..core.tensor import Tensor
from .arrange import axis_or_flat, flip
from .indexing import take_along_axis
from .operands import alike, numbers_for_shape, operand

__all__ = [
    "argsort", "argwhere", "flatnonzero", "isin", "nonzero", "searchsorted", "sort", "unique",
    "unique_all", "unique_counts", "unique_inverse", "unique_values",
]  # fmt: skip


@define_op(name="argsort")
def argsort_op(xp: ArrayModule, x: Array, *, axis: int) -> Array:
    return xp.argsort(x, axis, kind="stable")


@bilingual
def argsort(
    x: Value,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Value:
    """The positions that sort x. Equal elements keep their order, whatever `kind` and `stable`."""
    if not isinstance(kind, str | None):
        raise TypeError(f"As in NumPy, the third argument is `kind`. Write descending={kind}.")
    x, axis = axis_or_flat(x, axis)
    if descending:  # -x would wrap unsigned integers
        return x.shape[axis] - 1 - flip(argsort_op(flip(x, axis), axis), axis)
    return argsort_op(x, axis)


@bilingual
@pair_in_pytorch(1)
def sort(
    x: Value,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    descending: bool = False,
    stable: bool | None = True,
) -> Value:
    """A sorted copy. NaN counts as the largest.

    Equal elements keep their order, also with `descending=True`, and each gets the gradient of the
    place where it lands.
    """
    x, axis = axis_or_flat(x, axis)
    return take_along_axis(x, argsort(x, axis, kind, descending=descending), axis)


@define_op(name="searchsorted")
def searchsorted_op(xp: ArrayModule, x: Array, values: Array, *, side: str) -> Array:
    return xp.searchsorted(x, values, side)


def searchsorted(x: Value, values: Value, side: str = "left", sorter: Value = None) -> Value:
    """Where each value would go in the sorted vector x: to this side of any equal elements."""
    x, values = alike(x, values)
    if x.ndim != 1 or side not in ("left", "right"):
        raise ValueError(
            f"searchsorted needs a vector and the side 'left' or 'right', but got shape {x.shape} "
            f"and {side!r}."
        )
    return searchsorted_op(x if sorter is None else x[sorter], values, side)


@define_op
def isin(xp: ArrayModule, x: Array, among: Array, *, invert: bool = False) -> Array:
    """Whether each element of x is one of `among`."""
    return xp.isin(xp.asarray(x), xp.asarray(among), invert=invert)


# From here on, the values decide a shape.


def _like(x: Any, arrays: Any) -> list[Value]:
    return [Tensor(array) if isinstance(x, Tensor) else array for array in arrays]


@bilingual
def nonzero(x: Value) -> tuple[Value, ...]:
    """The positions of the elements that are not 0: one vector for each axis."""
    data = numbers_for_shape("nonzero", x)
    if not data.ndim:
        raise ValueError("nonzero needs at least one axis. Pass mg.atleast_1d(x).")
    return tuple(_like(x, module_of(data).nonzero(data)))


def flatnonzero(x: Value) -> Value:
    """`nonzero` of all the elements in a row."""
    return nonzero(operand(x).reshape(-1))[0]


def argwhere(x: Value) -> Value:
    """`nonzero`, with one row for each element."""
    data = numbers_for_shape("argwhere", x)
    return _like(x, [module_of(data).argwhere(data)])[0]


UniqueAll = namedtuple("UniqueAll", ["values", "indices", "inverse_indices", "counts"])
UniqueCounts = namedtuple("UniqueCounts", ["values", "counts"])
UniqueInverse = namedtuple("UniqueInverse", ["values", "inverse_indices"])


def _unique(x: Value, equal_nan: bool) -> UniqueAll:
    data = numbers_for_shape("unique", x)
    _, first, inverse, counts = module_of(data).unique(data, True, True, True, equal_nan=equal_nan)
    first, inverse, counts = _like(x, [first, inverse.reshape(data.shape), counts])
    return UniqueAll(operand(x).reshape(-1)[first], first, inverse, counts)


def unique_all(x: Value) -> UniqueAll:
    """The distinct values in order, where each is first, which each element is, and how many.

    A value's gradient goes to the first element that has it. Every NaN is distinct.
    """
    return _unique(x, equal_nan=False)


def unique_values(x: Value) -> Value:
    """The distinct values, in order."""
    return unique_all(x).values


def unique_counts(x: Value) -> UniqueCounts:
    """The distinct values, and how often each occurs."""
    found = unique_all(x)
    return UniqueCounts(found.values, found.counts)


def unique_inverse(x: Value) -> UniqueInverse:
    """The distinct values, and the index into them that gives x back."""
    found = unique_all(x)
    return UniqueInverse(found.values, found.inverse_indices)


def unique(
    x: Value,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Any:
    """The distinct values, and those other parts of `unique_all` that are asked for.

    A value's gradient goes to the first element that has it.
    """
    wanted = (True, return_index, return_inverse, return_counts)
    parts = [part for part, keep in zip(_unique(x, equal_nan), wanted, strict=True) if keep]
    return parts[0] if len(parts) == 1 else tuple(parts)
