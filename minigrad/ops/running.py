"""Along one axis: running totals and products, differences, areas and interpolation."""

from typing import Any

from ..autograd.define import define_op
from ..autograd.signature import bilingual
from ..core.devices import Array, ArrayModule, Value
from .arrange import along, axis_or_flat, moveaxis, unstack
from .elementwise import clip, where
from .operands import alike, as_float, operand
from .reduce import cumsum
from .shape import broadcast_to, concatenate, pad
from .sorting import searchsorted

__all__ = ["cumprod", "cumulative_prod", "cumulative_sum", "diff", "interp", "polyval", "trapezoid"]


@define_op(name="cumprod")
def cumprod_op(xp: ArrayModule, x: Array) -> Array:
    return xp.cumprod(x, axis=0)


@cumprod_op.rule("x")
def cumprod_x(g: Value, x: Value, out: Value) -> Value:
    # Row i gets the product of the rows before it, times g[i] + x[i+1] * (g[i+1] + x[i+2] * ...).
    # Each turn doubles how many terms of that are in `total`. Dividing by x would fail at a zero.
    total, factors, reach = g, x[1:], 1
    while reach < x.shape[0]:
        total = concatenate([total[:-reach] + factors * total[reach:], total[-reach:]])
        factors, reach = factors[:-reach] * factors[reach:], 2 * reach
    return concatenate([total[:1], total[1:] * out[:-1]])


@bilingual
def cumprod(x: Value, axis: int | None = None) -> Value:
    """The running product along `axis`, or through all elements. Its derivatives hold at zeros."""
    x, axis = axis_or_flat(x, axis)
    return moveaxis(cumprod_op(moveaxis(x, axis, 0)), 0, axis) if axis else cumprod_op(x)


@bilingual
def cumulative_sum(
    x: Value, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Value:
    """`cumsum`, which starts with a 0 if `include_initial`."""
    return _running(cumsum, x, axis, dtype, 0 if include_initial else None)


@bilingual
def cumulative_prod(
    x: Value, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> Value:
    """`cumprod`, which starts with a 1 if `include_initial`."""
    return _running(cumprod, x, axis, dtype, 1 if include_initial else None)


def _running(f: Any, x: Value, axis: int | None, dtype: Any, initial: int | None) -> Value:
    if axis is None and operand(x).ndim > 1:
        raise ValueError("A running sum or product of several axes needs `axis`, to choose one.")
    x, axis = axis_or_flat(x, axis)
    out = f(x, axis) if dtype is None else f(x.astype(dtype), axis).astype(dtype)
    widths = [(int(i == axis), 0) for i in range(x.ndim)]
    return out if initial is None else pad(out, widths, constant_values=initial)


@bilingual
def diff(
    x: Value, n: int = 1, axis: int = -1, prepend: Value = None, append: Value = None
) -> Value:
    """Each element less the one before it, n times over. x is first extended at either end."""
    if n < 0 or not operand(x).ndim:
        raise ValueError("diff needs at least one axis, and an n of 0 or more.")
    x, axis = axis_or_flat(x, axis)
    if n and (prepend is not None or append is not None):
        parts = alike(*(part for part in (prepend, x, append) if part is not None))
        edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        x = concatenate([p if p.ndim else broadcast_to(p, edge) for p in parts], axis)
    for _ in range(n):
        later, earlier = x[along(axis, slice(1, None))], x[along(axis, slice(-1))]
        x = later != earlier if x.dtype == bool else later - earlier
    return x


@bilingual
def trapezoid(y: Value, x: Value = None, dx: Value = 1.0, axis: int = -1) -> Value:
    """The area under straight lines through the heights y, which are at x, or `dx` apart."""
    y = moveaxis(as_float(y), axis, -1)
    if x is not None:
        y, x = map(as_float, alike(y, x))
        dx = diff(x if x.ndim == 1 else moveaxis(x, axis, -1))
    return (dx * (y[..., 1:] + y[..., :-1]) / 2).sum(axis=-1)


def interp(x: Value, xp: Value, fp: Value, left: Value = None, right: Value = None) -> Value:
    """The height at x of straight lines through the points (xp, fp). xp must rise.

    Beyond the ends it is flat, or `left` and `right`. At a point, the slope is the next line's, and
    at the last point it is the last line's. Gradients reach the points too.
    """
    x, xp, fp = map(as_float, alike(x, xp, fp))
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ValueError(f"interp needs two vectors of one length, not {xp.shape} and {fp.shape}.")
    end = clip(searchsorted(xp, x, "right"), 1, xp.size - 1)
    start = clip(end - 1, 0)
    width, before, after = xp[end] - xp[start], x < xp[0, ...], x > xp[-1, ...]
    gone = where(before | after, 0, x - xp[start])  # an infinite x must not reach a product
    inside = fp[start] + gone / where(width == 0, 1, width) * (fp[end] - fp[start])
    inside = where(width == 0, fp[end], inside)
    inside = where(after, fp[-1, ...] if right is None else right, inside)
    return where(before, fp[0, ...] if left is None else left, inside)


def polyval(p: Value, x: Value) -> Value:
    """The polynomial with coefficients p, highest power first, at x. Gradients reach both."""
    p, x = alike(p, x)
    total = where(False, x, 0)
    for coefficient in unstack(p):
        total = total * x + coefficient
    return total
