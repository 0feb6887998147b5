"""Angles and hyperbolas. `sin`, `cos` and `tanh` are in elementwise.py.

Near the ends of a domain the rules write (1 - x) * (1 + x), which keeps the digits that 1 - x * x
would lose.
"""

import math

from ..autograd.define import define_elementwise
from ..core.devices import Array, ArrayModule, Value
from .elementwise import float_type, floats, sqrt, where
from .operands import operand
from .ties import at_corner

__all__ = [
    "arccos", "arccosh", "arcsin", "arcsinh", "arctan", "arctan2", "arctanh", "cosh", "deg2rad",
    "hypot", "rad2deg", "sinh", "tan",
]  # fmt: skip


@define_elementwise
def tan(xp: ArrayModule, x: Array) -> Array:
    """The tangent."""
    return xp.tan(floats(xp, x))


@tan.rule("x")
def tan_x(g: Value, out: Value) -> Value:
    return g * (1 + out * out)


@define_elementwise
def arcsin(xp: ArrayModule, x: Array) -> Array:
    """The angle whose sine is x."""
    return xp.arcsin(floats(xp, x))


@arcsin.rule("x")
def arcsin_x(g: Value, x: Value) -> Value:
    return g / sqrt((1 - x) * (1 + x))


@define_elementwise
def arccos(xp: ArrayModule, x: Array) -> Array:
    """The angle whose cosine is x."""
    return xp.arccos(floats(xp, x))


@arccos.rule("x")
def arccos_x(g: Value, x: Value) -> Value:
    return -g / sqrt((1 - x) * (1 + x))


@define_elementwise
def arctan(xp: ArrayModule, x: Array) -> Array:
    """The angle whose tangent is x."""
    return xp.arctan(floats(xp, x))


@arctan.rule("x")
def arctan_x(g: Value, x: Value) -> Value:
    return g / (1 + x * x)


@define_elementwise
def sinh(xp: ArrayModule, x: Array) -> Array:
    """The hyperbolic sine."""
    return xp.sinh(floats(xp, x))


@sinh.rule("x")
def sinh_x(g: Value, x: Value) -> Value:
    return g * cosh(x)


@define_elementwise
def cosh(xp: ArrayModule, x: Array) -> Array:
    """The hyperbolic cosine."""
    return xp.cosh(floats(xp, x))


@cosh.rule("x")
def cosh_x(g: Value, x: Value) -> Value:
    return g * sinh(x)


@define_elementwise
def arcsinh(xp: ArrayModule, x: Array) -> Array:
    """The inverse of sinh."""
    return xp.arcsinh(floats(xp, x))


@arcsinh.rule("x")
def arcsinh_x(g: Value, x: Value) -> Value:
    return g / hypot(x, 1)


@define_elementwise
def arccosh(xp: ArrayModule, x: Array) -> Array:
    """The inverse of cosh."""
    return xp.arccosh(floats(xp, x))


@arccosh.rule("x")
def arccosh_x(g: Value, x: Value) -> Value:
    return g / (sqrt(x - 1) * sqrt(x + 1))


@define_elementwise
def arctanh(xp: ArrayModule, x: Array) -> Array:
    """The inverse of tanh."""
    return xp.arctanh(floats(xp, x))


@arctanh.rule("x")
def arctanh_x(g: Value, x: Value) -> Value:
    return g / ((1 - x) * (1 + x))


@define_elementwise
def hypot(xp: ArrayModule, x: Array, y: Array) -> Array:
    """sqrt(x * x + y * y), without overflow, and with gradient 0 at the origin."""
    return xp.hypot(x, y, dtype=float_type(xp, x, y))


@hypot.rule("x")
def hypot_x(g: Value, x: Value, out: Value) -> Value:
    return at_corner(g * (x / never_zero(out)), x, (out == 0) & (g == 0))


@hypot.rule("y")
def hypot_y(g: Value, y: Value, out: Value) -> Value:
    return at_corner(g * (y / never_zero(out)), y, (out == 0) & (g == 0))


@define_elementwise
def arctan2(xp: ArrayModule, y: Array, x: Array) -> Array:
    """The angle of the point (x, y), with gradient 0 at the origin."""
    return xp.arctan2(y, x, dtype=float_type(xp, x, y))


@arctan2.rule("y")
def arctan2_y(g: Value, y: Value, x: Value) -> Value:
    radius = never_zero(hypot(x, y))
    return g * (x / radius / radius)


@arctan2.rule("x")
def arctan2_x(g: Value, y: Value, x: Value) -> Value:
    radius = never_zero(hypot(x, y))
    return -g * (y / radius / radius)


def never_zero(radius: Value) -> Value:
    """Dividing by this gives 0 at the origin, and not 0 / 0."""
    return where(radius == 0, math.inf, radius)


def deg2rad(x: Value) -> Value:
    """Degrees as radians."""
    return operand(x) * (math.pi / 180)


def rad2deg(x: Value) -> Value:
    """Radians as degrees."""
    return operand(x) * (180 / math.pi)
