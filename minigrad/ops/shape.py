"""Ops that rearrange elements. Each rule puts the gradient's elements back where they came from."""

import itertools
import math
from collections.abc import Sequence

from ..core.devices import Array, ArrayModule, Shape
from ..core.op import Value, define_op


@define_op(view=True)
def reshape(xp: ArrayModule, x: Array, *, shape: int | Shape) -> Array:
    """The same elements in another shape: a view, where the memory's layout allows one."""
    return xp.asarray(x).reshape(shape)


@reshape.rule("x")
def reshape_x(g: Value, x_shape: Shape) -> Value:
    return g.reshape(x_shape)


@define_op(view=True)
def transpose(xp: ArrayModule, x: Array, axes: Sequence[int] | None = None) -> Array:
    """A view with the axes in this order, or reversed."""
    return xp.transpose(x, axes)


@transpose.rule("x")
def transpose_x(g: Value, axes: Sequence[int] | None) -> Value:
    if not isinstance(axes, tuple):
        return g.T
    return g.transpose(tuple(sorted(range(g.ndim), key=lambda place: axes[place] % g.ndim)))


@define_op(view=True)
def swapaxes(xp: ArrayModule, x: Array, *, axis1: int, axis2: int) -> Array:
    """A view with two axes exchanged."""
    return x.swapaxes(axis1, axis2)


@swapaxes.rule("x")
def swapaxes_x(g: Value, axis1: int, axis2: int) -> Value:
    return g.swapaxes(axis1, axis2)


@define_op(view=True)
def broadcast_to(xp: ArrayModule, x: Array, *, shape: int | Shape) -> Array:
    """A read-only view that repeats x to fill `shape`."""
    return xp.broadcast_to(xp.asarray(x), shape)


@broadcast_to.rule("x")
def broadcast_to_x(g: Value) -> Value:
    return g  # the engine undoes broadcasting


@define_op(name="concatenate")
def concatenate_op(xp: ArrayModule, *xs: Array, axis: int) -> Array:
    return xp.concatenate([xp.asarray(x) for x in xs], axis=axis)


@concatenate_op.rule("xs")
def concatenate_xs(g: Value, xs_shape: list[Shape], axis: int) -> list[Value]:
    ends = list(itertools.accumulate(shape[axis] for shape in xs_shape))
    return split(g, ends[:-1], axis)


def concatenate(tensors: Sequence[Value], axis: int | None = 0) -> Value:
    """Join tensors along an axis that they have; with axis=None, flattened."""
    if axis is None:
        tensors, axis = [reshape(x, -1) for x in tensors], 0
    return concatenate_op(*tensors, axis=axis)


@define_op(name="split", view=True)
def split_op(xp: ArrayModule, x: Array, *, at: int | Sequence[int], axis: int) -> list[Array]:
    parts: list[Array] = xp.split(x, at, axis=axis)
    if sum(math.prod(part.shape) for part in parts) != x.size:
        raise ValueError(f"split needs its places in rising order, but got {list(at)}.")  # type: ignore[arg-type]
    return parts


@split_op.rule("x")
def split_x(g: list[Value], axis: int) -> Value:
    return concatenate(g, axis)


def split(x: Value, indices_or_sections: int | Sequence[int], axis: int = 0) -> list[Value]:
    """Views of x: so many equal parts, or the parts between these places."""
    at = indices_or_sections
    return list(split_op(x, at.tolist() if hasattr(at, "tolist") else at, axis))


@define_op(name="stack")
def stack_op(xp: ArrayModule, *xs: Array, axis: int) -> Array:
    dtype = xp.result_type(*xs) if xs else None  # plain numbers must not widen float32
    return xp.stack([xp.asarray(x, dtype) for x in xs], axis=axis)


@stack_op.rule("xs")
def stack_xs(g: Value, axis: int) -> list[Value]:
    before = (slice(None),) * (axis % g.ndim)
    return [g[(*before, i, ...)] for i in range(g.shape[axis])]


def stack(tensors: Sequence[Value], axis: int = 0) -> Value:
    """Join tensors of one shape along a new axis."""
    return stack_op(*tensors, axis=axis)
