"""Functions of one element at a time, and choices between two.

Where there is no derivative, as for `abs` at 0, the rule gives a finite subgradient, and ties
share it evenly, as in PyTorch.
"""

import math
from typing import Any

import numpy as np

from ..autograd.define import define_elementwise
from ..autograd.signature import bilingual
from ..core.devices import Array, ArrayModule, Value, new_array

__all__ = [
    "abs", "clip", "cos", "exp", "expm1", "log", "log1p", "maximum", "minimum", "relu", "sigmoid",
    "sign", "sin", "softplus", "sqrt", "tanh", "where",
]  # fmt: skip


def zero_gradient(g: Value) -> Value:
    """The rule of a step function."""
    return where(False, g, 0)


def floats(xp: ArrayModule, x: Array) -> Array:
    """x as an array of floats. Integers of any width become float64: float16 would overflow."""
    x = xp.asarray(x)
    return x if x.dtype.kind == "f" else x.astype(float)


def float_type(xp: ArrayModule, x: Array, y: Array) -> Any:
    """The dtype of a float function of two operands, by the same rule."""
    dtype = xp.result_type(x, y)
    return dtype if dtype.kind == "f" else np.dtype(float)


@define_elementwise
def exp(xp: ArrayModule, x: Array) -> Array:
    """e ** x"""
    return xp.exp(floats(xp, x))


@exp.rule("x")
def exp_x(g: Value, out: Value) -> Value:
    return g * out


@define_elementwise
def log(xp: ArrayModule, x: Array) -> Array:
    """The natural logarithm."""
    return xp.log(floats(xp, x))


@log.rule("x")
def log_x(g: Value, x: Value) -> Value:
    return g / x


@define_elementwise
def expm1(xp: ArrayModule, x: Array) -> Array:
    """exp(x) - 1, accurate near 0."""
    return xp.expm1(floats(xp, x))


@expm1.rule("x")
def expm1_x(g: Value, x: Value) -> Value:
    return g * exp(x)  # out + 1 would round to 0 far to the left


@define_elementwise
def log1p(xp: ArrayModule, x: Array) -> Array:
    """log(1 + x), accurate near 0."""
    return xp.log1p(floats(xp, x))


@log1p.rule("x")
def log1p_x(g: Value, x: Value) -> Value:
    return g / (1 + x)


@define_elementwise
def sqrt(xp: ArrayModule, x: Array) -> Array:
    """The square root."""
    return xp.sqrt(floats(xp, x))


@sqrt.rule("x")
def sqrt_x(g: Value, out: Value) -> Value:
    return g / (2 * out)


@define_elementwise
def tanh(xp: ArrayModule, x: Array) -> Array:
    """The hyperbolic tangent."""
    return xp.tanh(floats(xp, x))


@tanh.rule("x")
def tanh_x(g: Value, out: Value) -> Value:
    return g * (1 - out * out)


@define_elementwise
def sigmoid(xp: ArrayModule, x: Array) -> Array:
    """1 / (1 + exp(-x))"""
    with np.errstate(over="ignore"):  # 1 / inf is the 0 that we want
        return 1 / (1 + xp.exp(-floats(xp, x)))


@sigmoid.rule("x")
def sigmoid_x(g: Value, out: Value) -> Value:
    return g * out * (1 - out)


@define_elementwise
def relu(xp: ArrayModule, x: Array) -> Array:
    """max(x, 0), with gradient 0 at 0."""
    return xp.maximum(x, 0)


@relu.rule("x")
def relu_x(g: Value, out: Value) -> Value:
    return masked(g, out != 0)


@define_elementwise
def softplus(xp: ArrayModule, x: Array) -> Array:
    """log(1 + exp(x)): a smooth relu."""
    x = floats(xp, x)
    return xp.maximum(x, 0) + xp.log1p(xp.exp(-xp.abs(x)))


@softplus.rule("x")
def softplus_x(g: Value, x: Value) -> Value:
    return g * sigmoid(x)


@define_elementwise
def abs(xp: ArrayModule, x: Array) -> Array:
    """The absolute value, with gradient 0 at 0."""
    return xp.abs(x)


@abs.rule("x")
def abs_x(g: Value, x: Value) -> Value:
    return g * sign(x)


@define_elementwise
def sign(xp: ArrayModule, x: Array) -> Array:
    """-1, 0 or 1."""
    return xp.sign(x)


sign.rule("x")(zero_gradient)


@define_elementwise
def sin(xp: ArrayModule, x: Array) -> Array:
    """The sine."""
    return xp.sin(floats(xp, x))


@sin.rule("x")
def sin_x(g: Value, x: Value) -> Value:
    return g * cos(x)


@define_elementwise
def cos(xp: ArrayModule, x: Array) -> Array:
    """The cosine."""
    return xp.cos(floats(xp, x))


@cos.rule("x")
def cos_x(g: Value, x: Value) -> Value:
    return -g * sin(x)


@define_elementwise
def where(xp: ArrayModule, condition: Array, x: Array, y: Array) -> Array:
    """x where the condition holds, and y elsewhere. Both have been computed in full."""
    return xp.where(xp.asarray(condition), x, y)


# These select. Multiplying by a mask would turn an infinite g into NaN on the side not chosen.
@where.rule("x")
def where_x(g: Value, condition: Value) -> Value:
    return where(condition, g, 0)


@where.rule("y")
def where_y(g: Value, condition: Value) -> Value:
    return where(condition, 0, g)


where.rule("condition")(zero_gradient)


@define_elementwise
def masked(xp: ArrayModule, x: Array, keep: Array) -> Array:
    """where(keep, x, 0), in a tenth of the time: `where` branches on every element."""
    if xp is not np or x.itemsize > 8:
        return xp.where(keep, x, 0)
    # As integers, the bits times 1 or 0 are exactly x or 0.0, even if x is infinite.
    return xp.multiply(x.view(f"i{x.itemsize}"), keep).view(x.dtype)


@masked.rule("x")
def masked_x(g: Value, keep: Value) -> Value:
    return masked(g, keep)


@define_elementwise
def maximum(xp: ArrayModule, x: Array, y: Array) -> Array:
    """The larger of each pair. A tie shares the gradient evenly."""
    return xp.maximum(x, y)


@maximum.rule("x")
def maximum_x(g: Value, x: Value, y: Value) -> Value:
    return where(x < y, 0, where(x == y, g / 2, g))


@maximum.rule("y")
def maximum_y(g: Value, x: Value, y: Value) -> Value:
    return where(y < x, 0, where(x == y, g / 2, g))


@define_elementwise
def minimum(xp: ArrayModule, x: Array, y: Array) -> Array:
    """The smaller of each pair. A tie shares the gradient evenly."""
    return xp.minimum(x, y)


@minimum.rule("x")
def minimum_x(g: Value, x: Value, y: Value) -> Value:
    return where(x > y, 0, where(x == y, g / 2, g))


@minimum.rule("y")
def minimum_y(g: Value, x: Value, y: Value) -> Value:
    return where(y > x, 0, where(x == y, g / 2, g))


@define_elementwise(name="clip")
def clip_op(xp: ArrayModule, x: Array, low: Array, high: Array) -> Array:
    return xp.minimum(xp.maximum(x, low), high)


@clip_op.rule("x")
def clip_x(g: Value, x: Value, low: Value, high: Value) -> Value:
    return where((x < low) | (x > high), 0, g)


@clip_op.rule("low")
def clip_low(g: Value, x: Value, low: Value, high: Value) -> Value:
    return where((x < low) & (low <= high), g, 0)


@clip_op.rule("high")
def clip_high(g: Value, x: Value, low: Value, high: Value) -> Value:
    return where((x > high) | (low > high), g, 0)


@bilingual
def clip(x: Value, min: Value = None, max: Value = None) -> Value:
    """x, held between two bounds, each of which may be a tensor or None.

    At a bound, x gets the whole gradient, as in PyTorch.
    """
    x = x if hasattr(x, "dtype") else new_array(x)
    low, high = (-math.inf, math.inf) if x.dtype.kind == "f" else _whole_range(x.dtype)
    # A whole number beyond the dtype's range is no bound, and would not fit into the dtype.
    no_min = min is None or (type(min) is int and min < low and x.dtype != bool)
    no_max = max is None or (type(max) is int and max > high and x.dtype != bool)
    return clip_op(x, low if no_min else min, high if no_max else max)


def _whole_range(dtype: np.dtype[Any]) -> tuple[int, int]:
    return (False, True) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
