"""Ops that rearrange elements. Each rule puts the gradient's elements back where they came from."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..autograd.define import define_linear, define_op
from ..autograd.signature import bilingual
from ..core.devices import NUMBERS, Array, ArrayModule, Axis, Shape, Value, new_array
from ..core.tensor import unwrap

__all__ = [
    "broadcast_to", "concatenate", "expand_dims", "flatten", "pad", "ravel", "reshape", "split",
    "squeeze", "stack", "swapaxes", "transpose", "tril", "triu",
]  # fmt: skip


@define_linear(view=True)
def reshape(xp: ArrayModule, x: Array, *, shape: int | Shape) -> Array:
    """The same elements in another shape: a view, where the memory's layout allows one."""
    return xp.asarray(x).reshape(shape)


@reshape.rule("x")
def reshape_x(g: Value, x_shape: Shape) -> Value:
    return g.reshape(x_shape)


@reshape.also_takes("copy")
def _reshape_or_copy(x: Value, shape: int | Shape, *, copy: bool | None) -> Value:
    out = reshape(x, shape)
    if copy is False and out.size and not np.may_share_memory(unwrap(out), unwrap(x)):
        raise ValueError("reshape needs a copy of memory in this layout. Leave out copy=False.")
    return out.copy() if copy else out


def reshaped(x: Value, *shape: Any) -> Value:
    """Takes `reshape(2, 3)` or `reshape((2, 3))`."""
    return reshape(x, shape=shape[0] if len(shape) == 1 else shape)


def transposed(x: Value, *axes: Any, **named: Any) -> Value:
    """The new order of all axes, reversed if none is given. Two, of more, are swapped."""
    if named:
        return transpose(x, *axes, **named)
    if len(axes) == 2 and x.ndim != 2:
        return swapaxes(x, *axes)
    if len(axes) == 2 and axes[0] in (0, -2) and axes[1] in (1, -1):
        raise ValueError(
            f"transpose{axes} swaps a matrix's axes in PyTorch, and changes nothing in NumPy. To "
            f"swap them, write .T or .swapaxes{axes}. To keep their order, pass the tuple {axes}."
        )
    return transpose(x, axes=axes[0] if len(axes) == 1 else axes or None)


@define_linear(view=True)
def transpose(xp: ArrayModule, x: Array, axes: Sequence[int] | None = None) -> Array:
    """A view with the axes in this order, or reversed."""
    return xp.transpose(x, axes)


@transpose.rule("x")
def transpose_x(g: Value, axes: Sequence[int] | None) -> Value:
    if not isinstance(axes, tuple):
        return g.T
    return g.transpose(tuple(sorted(range(g.ndim), key=lambda place: axes[place] % g.ndim)))


@define_linear(view=True)
def swapaxes(xp: ArrayModule, x: Array, *, axis1: int, axis2: int) -> Array:
    """A view with two axes exchanged."""
    return x.swapaxes(axis1, axis2)


@swapaxes.rule("x")
def swapaxes_x(g: Value, axis1: int, axis2: int) -> Value:
    return g.swapaxes(axis1, axis2)


@define_linear(view=True)
def broadcast_to(xp: ArrayModule, x: Array, *, shape: int | Shape) -> Array:
    """A read-only view that repeats x to fill `shape`."""
    return xp.broadcast_to(xp.asarray(x), shape)


@broadcast_to.rule("x")
def broadcast_to_x(g: Value) -> Value:
    return g  # the engine undoes broadcasting


@define_linear(name="concatenate")
def concatenate_op(xp: ArrayModule, *xs: Array, axis: int) -> Array:
    return xp.concatenate([xp.asarray(x) for x in xs], axis=axis)


@concatenate_op.rule("xs")
def concatenate_xs(g: Value, xs_shape: list[Shape], axis: int) -> list[Value]:
    ends = list(itertools.accumulate(shape[axis] for shape in xs_shape))
    return split(g, ends[:-1], axis)


@bilingual
def concatenate(tensors: Sequence[Value], axis: int | None = 0) -> Value:
    """Join tensors along an axis that they have; with axis=None, flattened."""
    if axis is None:
        tensors, axis = [reshape(x, -1) for x in tensors], 0
    return concatenate_op(*tensors, axis=axis)


@define_linear(name="split", view=True)
def split_op(xp: ArrayModule, x: Array, *, at: int | Sequence[int], axis: int) -> list[Array]:
    if isinstance(at, tuple):  # CuPy would read outside the array
        at = [max(place, -x.shape[axis]) for place in at]
    parts: list[Array] = xp.split(x, at, axis=axis)
    if sum(math.prod(part.shape) for part in parts) != x.size:
        raise ValueError(f"split needs its places in rising order, but got {list(at)}.")  # type: ignore[arg-type]
    return parts


@split_op.rule("x")
def split_x(g: list[Value], axis: int) -> Value:
    return concatenate(g, axis)


def read_only(x: Value) -> Value:
    """For a copy where the user may expect a view: a write to it is refused, and not lost."""
    return broadcast_to(x, x.shape)


@bilingual
def split(x: Value, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Value]:
    """Views of x: so many equal parts, or the parts between these places."""
    at = indices_or_sections
    return list(split_op(x, at.tolist() if hasattr(at, "tolist") else at, axis))


@define_linear(name="stack")
def stack_op(xp: ArrayModule, *xs: Array, axis: int) -> Array:
    dtype = xp.result_type(*xs) if xs else None  # plain numbers must not widen float32
    return xp.stack([xp.asarray(x, dtype) for x in xs], axis=axis)


@stack_op.rule("xs")
def stack_xs(g: Value, axis: int) -> list[Value]:
    before = (slice(None),) * (axis % g.ndim)
    return [g[(*before, i, ...)] for i in range(g.shape[axis])]


@bilingual
def stack(tensors: Sequence[Value], axis: int = 0) -> Value:
    """Join tensors of one shape along a new axis."""
    return stack_op(*tensors, axis=axis)


@define_linear(view=True)
def squeeze(xp: ArrayModule, x: Array, axis: Axis = None) -> Array:
    """A view without these axes of length 1, or without all of them."""
    return xp.squeeze(xp.asarray(x), axis)


@define_linear(view=True)
def expand_dims(xp: ArrayModule, x: Array, *, axis: int | Shape) -> Array:
    """A view with new axes of length 1 in these places."""
    return xp.expand_dims(xp.asarray(x), axis)


@define_linear(view=True)
def ravel(xp: ArrayModule, x: Array) -> Array:
    """The elements in one row: a view, where the memory's layout allows one."""
    return xp.asarray(x).reshape(-1)


@define_linear
def flatten(xp: ArrayModule, x: Array, start_axis: int = 0, end_axis: int = -1) -> Array:
    """A copy with these axes, and those between them, merged into one."""
    x = xp.asarray(x)
    start, end = (normalize_axis_index(axis, x.ndim or 1) for axis in (start_axis, end_axis))
    if start > end:
        raise ValueError(f"flatten's start_axis, {start_axis}, is after its end_axis, {end_axis}.")
    merged = math.prod(x.shape[start : end + 1])
    return x.copy().reshape((*x.shape[:start], merged, *x.shape[end + 1 :]))


squeeze.rule("x")(reshape_x)
expand_dims.rule("x")(reshape_x)
ravel.rule("x")(reshape_x)
flatten.rule("x")(reshape_x)


@define_linear
def tril(xp: ArrayModule, x: Array, k: int = 0) -> Array:
    """x with zeros above its k-th diagonal."""
    return xp.tril(x, k)


@tril.rule("x")
def tril_x(g: Value, k: int) -> Value:
    return tril(g, k)


@define_linear
def triu(xp: ArrayModule, x: Array, k: int = 0) -> Array:
    """x with zeros below its k-th diagonal."""
    return xp.triu(x, k)


@triu.rule("x")
def triu_x(g: Value, k: int) -> Value:
    return triu(g, k)


@define_op(name="pad")
def pad_op(xp: ArrayModule, x: Array, *, widths: Sequence[Shape], value: float = 0) -> Array:
    out = xp.full([n + sum(pair) for n, pair in zip(x.shape, widths, strict=True)], value, x.dtype)
    out[_inside(x.shape, widths)] = x
    return out


@pad_op.rule("x")
def pad_x(g: Value, x_shape: Shape, widths: Sequence[Shape]) -> Value:
    return g[_inside(x_shape, widths)]


def _inside(shape: Shape, widths: Sequence[Shape]) -> tuple[Any, ...]:
    return (*(slice(before, before + n) for n, (before, _) in zip(shape, widths, strict=True)), ...)


def pad(x: Value, pad_width: Any, mode: str = "constant", *, constant_values: float = 0) -> Value:
    """NumPy's pad: `pad_width` is one number, one (before, after), or a pair for each axis.

    The border holds one constant, or copies of x: "edge", "reflect", "symmetric" or "wrap".
    """
    x = x if hasattr(x, "dtype") else new_array(x)
    given = np.asarray(pad_width)
    shapes = [(), (1,), (2,), (1, 1), (1, 2), (x.ndim, 1), (x.ndim, 2)]
    if given.dtype.kind not in "iu" or given.shape not in shapes or (given < 0).any():
        raise ValueError(
            f"pad_width must be a whole number of 0 or more, a pair (before, after), or a pair for "
            f"each of the {x.ndim} axes, not {pad_width!r}."
        )
    if not isinstance(constant_values, NUMBERS):
        raise TypeError("constant_values must be one plain number. For more, use mg.concatenate.")
    widths = np.broadcast_to(given, (x.ndim, 2)).tolist()
    if mode == "constant":
        return pad_op(x, widths, value=constant_values)
    if mode not in ("edge", "reflect", "symmetric", "wrap") or constant_values:
        raise ValueError(
            "pad's mode must be 'constant', or, without constant_values, 'edge', 'reflect', "
            f"'symmetric' or 'wrap'. It is {mode!r}."
        )
    # Pad the positions instead, and read x there.
    places = [np.pad(np.arange(n), w, mode) for n, w in zip(x.shape, widths, strict=True)]  # type: ignore[call-overload]
    return x[np.ix_(*places)] if places else x.copy()
