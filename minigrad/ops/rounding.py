"""Whole numbers, signs and the last bit. A step is flat, so its gradient is 0."""

import numpy as np

from ..autograd.define import define_elementwise
from ..core.devices import Array, ArrayModule, Value
from .elementwise import float_type, floats, sign, zero_gradient
from .operands import as_float

__all__ = ["ceil", "copysign", "floor", "fmod", "nextafter", "rint", "round", "signbit", "trunc"]


@define_elementwise
def floor(xp: ArrayModule, x: Array) -> Array:
    """The whole number at or below x."""
    return xp.floor(x) if xp.result_type(x).kind == "f" else xp.asarray(x).copy()


@define_elementwise
def ceil(xp: ArrayModule, x: Array) -> Array:
    """The whole number at or above x."""
    return xp.ceil(x) if xp.result_type(x).kind == "f" else xp.asarray(x).copy()


@define_elementwise
def trunc(xp: ArrayModule, x: Array) -> Array:
    """x without its fraction."""
    return xp.trunc(x) if xp.result_type(x).kind == "f" else xp.asarray(x).copy()


@define_elementwise
def round(xp: ArrayModule, x: Array, decimals: int = 0) -> Array:
    """The nearest number with so many decimals. A half goes to the even side."""
    x = xp.asarray(x)
    return x.copy() if x.dtype.kind != "f" and decimals >= 0 else xp.round(x, decimals)


for step in (floor, ceil, trunc, round):
    step.rule("x")(zero_gradient)


def rint(x: Value) -> Value:
    """The nearest whole number, as a float."""
    return round(as_float(x))


@define_elementwise
def fmod(xp: ArrayModule, x: Array, y: Array) -> Array:
    """The remainder of x / y with the sign of x, where x % y has the sign of y."""
    if xp is np or xp.result_type(x, y).kind == "f":
        return xp.fmod(x, y)
    return xp.sign(x) * (abs(x) % abs(y))  # CuPy's takes integers through a double, and rounds


@fmod.rule("x")
def fmod_x(g: Value) -> Value:
    return g


@fmod.rule("y")
def fmod_y(g: Value, x: Value, y: Value, out: Value) -> Value:
    return -g * round((x - out) / y)


@define_elementwise
def signbit(xp: ArrayModule, x: Array) -> Array:
    """Whether x is negative, or -0.0."""
    return xp.signbit(floats(xp, x))


@define_elementwise
def copysign(xp: ArrayModule, x: Array, y: Array) -> Array:
    """The size of x with the sign of y."""
    return xp.copysign(x, y, dtype=float_type(xp, x, y))


@copysign.rule("x")
def copysign_x(g: Value, x: Value, out: Value) -> Value:
    return g * sign(x) * sign(out)


copysign.rule("y")(zero_gradient)


@define_elementwise
def nextafter(xp: ArrayModule, x: Array, y: Array) -> Array:
    """The float next to x, on the side of y."""
    return xp.nextafter(x, y, dtype=float_type(xp, x, y))


@nextafter.rule("x")
def nextafter_x(g: Value) -> Value:
    return g


nextafter.rule("y")(zero_gradient)
