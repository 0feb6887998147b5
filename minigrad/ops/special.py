"""More powers and logarithms, and the error function."""

import math

import numpy as np

from ..autograd.define import define_elementwise
from ..core.devices import Array, ArrayModule, Value
from .elementwise import abs, exp, float_type, floats, sigmoid, where
from .operands import as_float, operand

__all__ = [
    "cbrt",
    "erf",
    "erfc",
    "exp2",
    "fabs",
    "log2",
    "log10",
    "logaddexp",
    "reciprocal",
    "square",
]  # fmt: skip


def square(x: Value) -> Value:
    """x * x"""
    return operand(x) ** 2


def reciprocal(x: Value) -> Value:
    """1 / x. Integers give floats, where NumPy's gives integers."""
    return 1 / operand(x)


def fabs(x: Value) -> Value:
    """The absolute value, as a float."""
    return abs(as_float(x))


@define_elementwise
def cbrt(xp: ArrayModule, x: Array) -> Array:
    """The cube root, of negative numbers too."""
    return xp.cbrt(floats(xp, x))


@cbrt.rule("x")
def cbrt_x(g: Value, out: Value) -> Value:
    return g / (3 * out * out)


@define_elementwise
def exp2(xp: ArrayModule, x: Array) -> Array:
    """2 ** x"""
    return xp.exp2(floats(xp, x))


@exp2.rule("x")
def exp2_x(g: Value, out: Value) -> Value:
    return g * out * math.log(2)


@define_elementwise
def log2(xp: ArrayModule, x: Array) -> Array:
    """The logarithm to base 2."""
    return xp.log2(floats(xp, x))


@log2.rule("x")
def log2_x(g: Value, x: Value) -> Value:
    return g / x / math.log(2)


@define_elementwise
def log10(xp: ArrayModule, x: Array) -> Array:
    """The logarithm to base 10."""
    return xp.log10(floats(xp, x))


@log10.rule("x")
def log10_x(g: Value, x: Value) -> Value:
    return g / x / math.log(10)


@define_elementwise
def logaddexp(xp: ArrayModule, x: Array, y: Array) -> Array:
    """log(exp(x) + exp(y)), without overflow. Two equal infinities share the gradient evenly."""
    return xp.logaddexp(x, y, dtype=float_type(xp, x, y))


@logaddexp.rule("x")
def logaddexp_x(g: Value, x: Value, y: Value) -> Value:
    return g * sigmoid(lead(x, y))


@logaddexp.rule("y")
def logaddexp_y(g: Value, x: Value, y: Value) -> Value:
    return g * sigmoid(lead(y, x))


def lead(x: Value, y: Value) -> Value:
    """x - y, where two equal infinities are a tie."""
    gap = x - y
    return where((x == y) & (gap != 0), 0, gap)


@define_elementwise
def erf(xp: ArrayModule, x: Array) -> Array:
    """The error function: erf(x / sqrt(2)) is the chance that a normal number is within x of 0."""
    return _special(xp, "erf", floats(xp, x))


@erf.rule("x")
def erf_x(g: Value, x: Value) -> Value:
    return g * exp(-x * x) * (2 / math.sqrt(math.pi))


@define_elementwise
def erfc(xp: ArrayModule, x: Array) -> Array:
    """1 - erf(x), accurate for large x."""
    return _special(xp, "erfc", floats(xp, x))


@erfc.rule("x")
def erfc_x(g: Value, x: Value) -> Value:
    return -g * exp(-x * x) * (2 / math.sqrt(math.pi))


def _special(xp: ArrayModule, name: str, x: Array) -> Array:
    """NumPy has neither function, so on the CPU they come from Python's `math`."""
    if xp is np:
        values = map(getattr(math, name), x.ravel().tolist())
        return np.fromiter(values, x.dtype, x.size).reshape(x.shape)
    from cupyx.scipy import special

    return getattr(special, name)(x).astype(x.dtype, copy=False)
