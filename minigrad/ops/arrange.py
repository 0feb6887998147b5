"""More ways to rearrange, join and cut. Each is composed of other ops, and so needs no rule."""

import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..autograd.signature import bilingual
from ..core.devices import Axis, Shape, Value, move
from .operands import alike, numbers_for_shape, operand
from .shape import broadcast_to, concatenate, expand_dims, flatten, split, transpose

__all__ = [
    "append", "array_split", "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays",
    "column_stack", "delete", "dstack", "flip", "fliplr", "flipud", "hsplit", "hstack", "meshgrid",
    "moveaxis", "repeat", "roll", "take", "tile", "unstack", "vsplit", "vstack",
]  # fmt: skip


def along(axis: int, index: Any) -> tuple[Any, ...]:
    """The index that applies `index` to this axis, which is not negative."""
    return (*[slice(None)] * axis, index)


def axis_or_flat(x: Any, axis: int | None) -> tuple[Value, int]:
    """x and its axis, counted from the front. With no axis, x is flattened."""
    x = operand(x)
    x = x.reshape(-1) if axis is None or not x.ndim else x
    return x, normalize_axis_index(axis or 0, x.ndim)


@bilingual
def moveaxis(x: Value, source: int | Sequence[int], destination: int | Sequence[int]) -> Value:
    """A view with these axes moved to new places, and the others in their old order."""
    x = operand(x)
    old, new = (normalize_axis_tuple(axes, x.ndim) for axes in (source, destination))
    if len(old) != len(new):
        raise ValueError(f"moveaxis needs one destination for each source, not {new} for {old}.")
    order = [axis for axis in range(x.ndim) if axis not in old]
    for place, axis in sorted(zip(new, old, strict=True)):
        order.insert(place, axis)
    return transpose(x, order)


@bilingual
def flip(x: Value, axis: Axis = None) -> Value:
    """A view that runs backwards along these axes, or along all."""
    x = operand(x)
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim)
    return x[(*(slice(None, None, -1 if i in axes else None) for i in range(x.ndim)), ...)]


def flipud(x: Value) -> Value:
    """A view with the rows in reverse order."""
    return flip(x, 0)


def fliplr(x: Value) -> Value:
    """A view with the columns in reverse order."""
    return flip(x, 1)


@bilingual
def roll(x: Value, shift: int | Sequence[int], axis: Axis = None) -> Value:
    """x moved `shift` places along `axis`. What falls off the end comes in at the start."""
    x = operand(x)
    if axis is None:
        return roll(x.reshape(-1), shift, 0).reshape(x.shape)
    axes = normalize_axis_tuple(axis, x.ndim, allow_duplicate=True)
    for places, each in np.broadcast(shift, axes):
        cut = -operator.index(places) % (x.shape[each] or 1)
        x = concatenate(split(x, [cut], int(each))[::-1], int(each))
    return x if axes else x.copy()


@bilingual
def tile(x: Value, reps: int | Sequence[int]) -> Value:
    """Copies of the whole of x, so many along each axis."""
    x, counts = operand(x), _counts("tile", reps).reshape(-1).tolist()
    ndim = max(x.ndim, len(counts))
    shape, counts = (1,) * (ndim - x.ndim) + x.shape, [1] * (ndim - len(counts)) + counts
    pairs = list(zip(counts, shape, strict=True))
    spaced = x.reshape([m for n in shape for m in (1, n)])
    copies = broadcast_to(spaced, tuple(itertools.chain(*pairs))).copy()
    return copies.reshape([count * n for count, n in pairs])


@bilingual
def repeat(x: Value, repeats: Any, axis: int | None = None) -> Value:
    """Each element, or each slice along `axis`, so many times: one count, or one for each."""
    (x, axis), counts = axis_or_flat(x, axis), _counts("repeat", repeats)
    if counts.size == 1:
        shape = (*x.shape[: axis + 1], counts.item(), *x.shape[axis + 1 :])
        return flatten(broadcast_to(expand_dims(x, axis + 1), shape), axis, axis + 1)
    if counts.shape != (x.shape[axis],):
        raise ValueError(f"repeat needs 1 count or {x.shape[axis]}, but got shape {counts.shape}.")
    return x[along(axis, np.arange(counts.size).repeat(counts))]


def _counts(name: str, given: Any) -> Any:
    counts = move(numbers_for_shape(name, given), "cpu")
    if counts.size and (counts.dtype.kind not in "iub" or (counts < 0).any()):
        raise ValueError(f"{name} needs whole counts of 0 or more, not {counts.tolist()}.")
    return counts.astype(int)


@bilingual
def take(x: Value, indices: Any, axis: int | None = None) -> Value:
    """x[indices], along `axis` or of all the elements in a row."""
    x, axis = axis_or_flat(x, axis)
    places = operand(indices)  # left on the host if it is there, so that its bounds are checked
    if places.dtype == bool or not places.size:  # these are positions too, and never a mask
        places = places.astype(int)
    return alike(x, places)[0][along(axis, places)]


@bilingual
def delete(x: Value, indices: Any, axis: int | None = None) -> Value:
    """A copy without the elements, or the slices along `axis`, at these places."""
    x, axis = axis_or_flat(x, axis)
    if not isinstance(indices, (slice, list)):
        indices = move(numbers_for_shape("delete", indices), "cpu")
    return x[along(axis, np.delete(np.arange(x.shape[axis]), indices))]


def broadcast_arrays(*xs: Value) -> tuple[Value, ...]:
    """Read-only views of them all, in their common shape."""
    values = alike(*xs)
    shape = np.broadcast_shapes(*(x.shape for x in values))
    return tuple(broadcast_to(x, shape) for x in values)


def meshgrid(*xs: Value, indexing: str = "xy", sparse: bool = False) -> tuple[Value, ...]:
    """Each coordinate at every point of a grid. With "xy", the first runs along the columns."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid's indexing must be 'xy' or 'ij', not {indexing!r}.")
    axes = [1, 0, *range(2, len(xs))] if indexing == "xy" and len(xs) > 1 else range(len(xs))
    shapes = [[-1 if i == axis else 1 for i in range(len(xs))] for axis in axes]
    lines = [x.reshape(shape) for x, shape in zip(alike(*xs), shapes, strict=True)]
    return tuple(x.copy() for x in (lines if sparse else broadcast_arrays(*lines)))


def _with_new_axes(xs: Sequence[Any], *new_axes: Shape) -> list[Value]:
    """`new_axes` says where to add them to a number, to a vector, and so on."""
    return [expand_dims(x, new_axes[x.ndim]) if x.ndim < len(new_axes) else x for x in alike(*xs)]


def _one_or_all(xs: list[Value]) -> Any:
    return xs[0] if len(xs) == 1 else tuple(xs)


def atleast_1d(*xs: Value) -> Any:
    """Each with at least one axis."""
    return _one_or_all(_with_new_axes(xs, (0,)))


def atleast_2d(*xs: Value) -> Any:
    """Each with at least two axes: a vector becomes a row."""
    return _one_or_all(_with_new_axes(xs, (0, 1), (0,)))


def atleast_3d(*xs: Value) -> Any:
    """Each with at least three axes: a matrix gets a last axis."""
    return _one_or_all(_with_new_axes(xs, (0, 1, 2), (0, 2), (2,)))


def vstack(tensors: Sequence[Value]) -> Value:
    """Join from top to bottom. A vector is a row."""
    return concatenate(_with_new_axes(tensors, (0, 1), (0,)))


def hstack(tensors: Sequence[Value]) -> Value:
    """Join side by side. Vectors make one longer vector."""
    parts = _with_new_axes(tensors, (0,))
    return concatenate(parts, 1 if parts and parts[0].ndim > 1 else 0)


def column_stack(tensors: Sequence[Value]) -> Value:
    """Join side by side. A vector is a column."""
    return concatenate(_with_new_axes(tensors, (0, 1), (1,)), 1)


def dstack(tensors: Sequence[Value]) -> Value:
    """Join along the third axis."""
    return concatenate(_with_new_axes(tensors, (0, 1, 2), (0, 2), (2,)), 2)


@bilingual
def append(x: Value, values: Value, axis: int | None = None) -> Value:
    """A copy of x with `values` at its end. With no axis, both are flattened."""
    return concatenate(alike(x, values), axis)


@bilingual
def unstack(x: Value, *, axis: int = 0) -> tuple[Value, ...]:
    """A view of each slice along `axis`: the reverse of `stack`."""
    x = operand(x)
    axis = normalize_axis_index(axis, x.ndim)
    return tuple(x[(*along(axis, i), ...)] for i in range(x.shape[axis]))


@bilingual
def array_split(x: Value, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Value]:
    """`split`, where the parts need not be equal: the first ones are one longer."""
    x, at = operand(x), numbers_for_shape("array_split", indices_or_sections).tolist()
    if isinstance(at, int):
        if at < 1:
            raise ValueError(f"array_split needs 1 part or more, not {at}.")
        each, extra = divmod(x.shape[normalize_axis_index(axis, x.ndim)], at)
        at = [i * each + min(i, extra) for i in range(1, at)]
    return split(x, at, axis)


def vsplit(x: Value, indices_or_sections: int | Sequence[int]) -> list[Value]:
    """`split` between rows."""
    return split(operand(x), indices_or_sections, 0)


def hsplit(x: Value, indices_or_sections: int | Sequence[int]) -> list[Value]:
    """`split` between columns, or along a vector."""
    x = operand(x)
    return split(x, indices_or_sections, 1 if x.ndim > 1 else 0)
