"""Reductions: many elements become one, so one gradient is spread back over many."""

import functools
import math
from typing import Any

from numpy.lib.array_utils import normalize_axis_tuple

from ..autograd.data import Data
from ..autograd.define import DefinedOp, define_linear, define_op
from ..autograd.values_alone import mark
from ..core.devices import Array, ArrayModule, Axis, Shape, Value
from ..core.tensor import Tensor
from .copies import astype
from .elementwise import maximum, minimum, where
from .shape import broadcast_to, concatenate
from .ties import at_corner

__all__ = [
    "all", "any", "argmax", "argmin", "cumsum", "max", "mean", "min", "prod", "std", "sum", "var",
]  # fmt: skip


def real_axis(x: Value, axis: Axis) -> Axis:
    """NumPy lets axis 0 or -1 of a single number mean that number. CuPy does not."""
    return None if axis in (0, -1) and not getattr(x, "ndim", 0) else axis


def reduced_axes(shape: Shape, axis: Axis) -> tuple[int, ...]:
    if axis is None or not shape:
        return tuple(range(len(shape)))
    return normalize_axis_tuple(axis, len(shape))


def with_axes(reduced: Value, shape: Shape, axis: Axis) -> Value:
    """A reduction's result with its axes back at length 1, so that it broadcasts to `shape`."""
    axes = reduced_axes(shape, axis)
    return reduced.reshape(tuple([1 if i in axes else n for i, n in enumerate(shape)]))


def count(shape: Shape, axis: Axis) -> int:
    """How many elements go into each result."""
    return math.prod([shape[i] for i in reduced_axes(shape, axis)])


@define_linear
def sum(xp: ArrayModule, x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """The sum over `axis`, or of everything."""
    return xp.asarray(x).sum(axis=real_axis(x, axis), keepdims=keepdims)


@sum.rule("x")
def sum_x(g: Value, x_shape: Shape, axis: Axis) -> Value:
    return broadcast_to(with_axes(g, x_shape, axis), x_shape)


@define_linear
def mean(xp: ArrayModule, x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """The mean over `axis`, or of everything."""
    return xp.asarray(x).mean(axis=axis, keepdims=keepdims)


@mean.rule("x")
def mean_x(g: Value, x_shape: Shape, axis: Axis) -> Value:
    # Times 1 / n: in float16 a large n would itself overflow.
    share = g * (1 / (count(x_shape, axis) or 1))
    return broadcast_to(with_axes(share, x_shape, axis), x_shape)


@define_op
def prod(xp: ArrayModule, x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """The product over `axis`, or of everything. Its derivatives of every order hold at zeros."""
    return xp.asarray(x).prod(axis=real_axis(x, axis), keepdims=keepdims)


@prod.rule("x")
def prod_x(g: Value, x: Value, axis: Axis) -> Value:
    # Each element gets g times the product of the others. `out / x` would fail at a zero.
    axes = reduced_axes(x.shape, axis)
    order = (*axes, *(i for i in range(x.ndim) if i not in axes))
    moved = x.transpose(order)
    rest = moved.shape[len(axes) :]
    rows = times_others(g.reshape((1, *rest)), moved.reshape((count(x.shape, axis), *rest)))
    return rows.reshape(moved.shape).transpose(tuple(map(order.index, range(x.ndim))))


def times_others(g: Value, rows: Value) -> Value:
    """For each row, g times all the other rows: multiply the rows in pairs, and recurse."""
    half = rows.shape[0] // 2
    if not half:
        return broadcast_to(g, rows.shape)
    a, b, odd = rows[:half], rows[half : 2 * half], rows[2 * half :]
    outer = times_others(g, concatenate([a * b, odd]))
    return concatenate([outer[:half] * b, outer[:half] * a, outer[half:]])


@define_linear
def cumsum(xp: ArrayModule, x: Array, axis: int | None = None) -> Array:
    """The running total along `axis`, or through all the elements."""
    return xp.cumsum(xp.asarray(x), axis=real_axis(x, axis))


@cumsum.rule("x")
def cumsum_x(g: Value, x_shape: Shape, axis: int | None) -> Value:
    # An element is in every total from its own onward, so sum g from the far end.
    backwards = (slice(None),) * ((axis or 0) % g.ndim) + (slice(None, None, -1),)
    return cumsum(g[backwards], axis)[backwards].reshape(x_shape)


@define_op
def var(
    xp: ArrayModule, x: Array, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False
) -> Array:
    """The variance. It divides by n - ddof: NumPy's default is 0, and PyTorch's is 1."""
    return xp.asarray(x).var(axis=axis, ddof=ddof, keepdims=keepdims)


@var.rule("x")
def var_x(g: Value, x: Value, axis: Axis, ddof: float) -> Value:
    freedom = count(x.shape, axis) - ddof
    share = with_axes(g, x.shape, axis) * (2 / freedom if freedom > 0 else math.nan)
    return (x - x.mean(axis=axis, keepdims=True)) * share


@define_op
def std(
    xp: ArrayModule, x: Array, axis: Axis = None, *, ddof: float = 0, keepdims: bool = False
) -> Array:
    """The square root of `var`, with gradient 0 where all the elements are equal."""
    return xp.asarray(x).std(axis=axis, ddof=ddof, keepdims=keepdims)


@std.rule("x")
def std_x(g: Value, x: Value, out: Value, axis: Axis, ddof: float) -> Value:
    # The mean of equal numbers may round, so `out` alone cannot tell that they are equal.
    flat = out == 0
    if count(x.shape, axis):
        flat = flat | (x.max(axis=axis) == x.min(axis=axis)).reshape(out.shape)
    gradient = var_x(where(flat, 0, g) / where(flat, 1, 2 * out), x, axis, ddof)
    return at_corner(gradient, x, with_axes(flat & (g == 0), x.shape, axis))


class Extreme(DefinedOp):
    """`max` or `min`. PyTorch's compares two tensors too, and with an axis it gives a pair."""

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if len(args) != 2 or kwargs:
            return super().__call__(*args, **kwargs)
        x, other = args
        if isinstance(other, Tensor):
            return (maximum if self is max else minimum)(x, other)
        if isinstance(x, Data):  # as in `_, best = mg.max(out.data, 1)`
            x = x._tensor()
        return mark(super().__call__(x, other), self.name)


@Extreme.define
def max(xp: ArrayModule, x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """The largest value over `axis`, or of all. Ties share the gradient evenly."""
    return xp.asarray(x).max(axis=real_axis(x, axis), keepdims=keepdims)


@Extreme.define
def min(xp: ArrayModule, x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """The smallest value over `axis`, or of all. Ties share the gradient evenly."""
    return xp.asarray(x).min(axis=real_axis(x, axis), keepdims=keepdims)


@max.rule("x")
@min.rule("x")
def extreme_x(g: Value, x: Value, out: Value, axis: Axis) -> Value:
    winners = (x == with_axes(out, x.shape, axis)) | (x != x)  # a NaN beats every number
    ties = winners.sum(axis=real_axis(winners, axis), keepdims=True)
    return where(winners, (with_axes(g, x.shape, axis) / ties).astype(g.dtype), 0)


@define_op
def argmax(xp: ArrayModule, x: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The position of the largest value."""
    return xp.argmax(x, axis=real_axis(x, axis), keepdims=keepdims)


@define_op
def argmin(xp: ArrayModule, x: Array, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The position of the smallest value."""
    return xp.argmin(x, axis=real_axis(x, axis), keepdims=keepdims)


@define_op
def any(xp: ArrayModule, x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """Whether some element is true."""
    return xp.any(x, axis=real_axis(x, axis), keepdims=keepdims)


@define_op
def all(xp: ArrayModule, x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """Whether every element is true."""
    return xp.all(x, axis=real_axis(x, axis), keepdims=keepdims)


def _in_dtype(op: DefinedOp, *args: Any, dtype: Any, **kwargs: Any) -> Value:
    """`dtype=` is a cast, so that no graph lists it as a setting."""
    (x,), settings = op.signature.bind(args, kwargs)
    out = op(astype(x, dtype, copy=False), **settings)
    return astype(out, dtype, copy=False)  # small integers are summed as int64


for _op in (sum, mean, prod, cumsum):
    _op.also_takes("dtype")(functools.partial(_in_dtype, _op))
