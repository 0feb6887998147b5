"""Reading and writing with NumPy's indices.

Reading sends back a `Scatter`, not a dense array of mostly zeros, so a loop over the rows of a
tensor costs no more than the tensor.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..autograd.define import define_linear, define_op
from ..autograd.index import Pattern, coordinate_grids, join_index, split_index
from ..autograd.signature import bilingual
from ..autograd.sparse import Scatter
from ..autograd.values_alone import refuse_as_pair
from ..autograd.writes import write
from ..core.devices import NUMBERS, Array, ArrayModule, Shape, Value, module_of, move, new_array
from ..core.modes import current
from ..core.tensor import Tensor, unwrap
from ..nested import as_tuple
from .elementwise import where
from .shape import read_only

__all__ = ["take_along_axis"]


def pick(x: Tensor, key: Any) -> Tensor:
    """`x[key]`: a view, unless the key holds arrays."""
    if type(key) is int and -2 < key < 2:
        refuse_as_pair(x)
    pattern, arrays = split_index(key, x._data)
    result = current.mode.apply(gather if arrays else index, (x, *arrays), {"pattern": pattern})
    one_element = result._view is not None and not result._meta.shape
    if one_element and not any(k is ... for k in as_tuple(key)):
        if current.mode.numpy_code:  # there, one element is a number and no view
            return read_only(result.clone())
        result._view.element = x._meta.version.count, result._data.copy()
    return result


def assign(x: Tensor, key: Any, values: Value) -> None:
    """`x[key] = values`"""
    write(put, x, key, values)


def accumulate(x: Tensor, key: Any, values: Value) -> None:
    """`x[key] += values`, once for each time that the key names a place."""
    write(add_at, x, key, values)


@define_linear(view=True)
def index(xp: ArrayModule, x: Array, *, pattern: Pattern) -> Array:
    """x[2, 1:], with integers and slices only."""
    return x[pattern]


@index.rule("x")
def index_x(g: Value, x_shape: Shape, pattern: Pattern) -> Scatter:
    return Scatter(pattern, g, x_shape)


@define_linear
def gather(xp: ArrayModule, x: Array, *indices: Array, pattern: Pattern) -> Array:
    """x[picks], with index arrays or masks."""
    picked = x[join_index(pattern, indices)]
    return picked.copy() if xp.may_share_memory(picked, x) else picked  # a 0-d index gives a view


@gather.rule("x")
def gather_x(g: Value, x_shape: Shape, indices: list[Value], pattern: Pattern) -> Scatter:
    return Scatter(join_index(pattern, indices), g, x_shape)


@define_linear(name="take_along_axis")
def take_along_axis_op(xp: ArrayModule, x: Array, indices: Array, *, axis: int) -> Array:
    return xp.take_along_axis(x, indices, axis)


@take_along_axis_op.rule("x")
def take_along_axis_x(g: Value, x_shape: Shape, indices: Value, axis: int) -> Scatter:
    arange = module_of(unwrap(g)).arange
    places = [arange(n).reshape((n,) + (1,) * (g.ndim - i - 1)) for i, n in enumerate(x_shape)]
    places[axis] = indices
    return Scatter(tuple(places), g, x_shape)


@bilingual
def take_along_axis(x: Value, indices: Value, axis: int | None = -1) -> Value:
    """From each row of x along `axis`, the elements at that row's `indices`: PyTorch's gather."""
    x = x if hasattr(x, "dtype") else new_array(x)
    x, axis = (x.reshape(-1), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))
    _, arrays = split_index((*[slice(None)] * axis, indices), unwrap(x))  # checks, then uploads
    if not arrays or arrays[0].ndim != x.ndim or arrays[0].dtype == bool:
        raise ValueError(
            f"take_along_axis needs integer indices with as many axes as x, which has {x.ndim}. "
            "Add one with indices[..., None]."
        )
    return take_along_axis_op(x, arrays[0], axis)


@define_linear
def put(
    xp: ArrayModule,
    x: Array,
    values: Array,
    *indices: Array,
    pattern: Pattern,
    in_place: bool = False,
) -> Array:
    """x[index] = values. Where the index repeats, the last value stays."""
    out = x if in_place else x.copy()
    if _may_repeat(indices) and not isinstance(values, NUMBERS):
        # CuPy lets any of the repeats win, so make them all write the winner's value.
        winners = _winners(indices, pattern, x.shape)
        spread = xp.empty(winners.shape, x.dtype)
        spread[...] = values
        values = spread.reshape(-1)[xp.asarray(winners)]
    elif not isinstance(values, NUMBERS) and xp.may_share_memory(out, values):
        values = values.copy()
    out[join_index(pattern, indices)] = values
    return out


@put.rule("x", overwrites=True)
def put_x(g: Value, indices: list[Value], pattern: Pattern) -> Value:
    g[join_index(pattern, indices)] = 0  # what was overwritten had no effect
    return g


@put.rule("values")
def put_values(g: Value, values_shape: Shape, indices: list[Value], pattern: Pattern) -> Value:
    part = g[join_index(pattern, indices)].copy()
    if _may_repeat(indices):
        part = where(stayed(*indices, pattern=pattern, shape=g.shape), part, 0)
    extra = len(values_shape) - part.ndim  # NumPy lets values have extra leading axes of length 1
    return part.reshape((1,) * extra + part.shape) if extra > 0 else part


@define_op
def stayed(xp: ArrayModule, *indices: Array, pattern: Pattern, shape: Shape) -> Array:
    """Which of the values written at this index were not overwritten by a repeat."""
    winners = _winners(indices, pattern, shape)
    return xp.asarray(winners == np.arange(winners.size).reshape(winners.shape))


def _may_repeat(indices: Sequence[Value]) -> bool:
    return any(array.dtype != bool and array.ndim for array in indices)


def _winners(indices: tuple[Array, ...], pattern: Pattern, shape: Shape) -> Array:
    """Number the writes; for each, the number of the last write to the same place."""
    places = join_index(pattern, [move(array, "cpu") for array in indices])
    flat = np.ravel_multi_index([grid[places] for grid in coordinate_grids(shape, "cpu")], shape)
    _, last_first, place = np.unique(flat.ravel()[::-1], return_index=True, return_inverse=True)
    return (flat.size - 1 - last_first[place])[::-1].reshape(flat.shape)


@define_linear
def add_at(
    xp: ArrayModule,
    x: Array,
    values: Array,
    *indices: Array,
    pattern: Pattern,
    in_place: bool = False,
) -> Array:
    """x[index] += values, once for each repeat: how a recorded pass adds a Scatter."""
    out = x if in_place else x.copy()
    Scatter(join_index(pattern, indices), values, x.shape).add_to(out)
    return out


@add_at.rule("x")
def add_at_x(g: Value) -> Value:
    return g


@add_at.rule("values")
def add_at_values(g: Value, indices: list[Value], pattern: Pattern) -> Value:
    return g[join_index(pattern, indices)]
