"""The operators: + - * / ** and their kin.

Each op is its forward function, then one rule per input. In a rule, `g` is the gradient of the
output. Rules ignore broadcasting, which the engine undoes for them.
"""

import numpy as np

from ..autograd.define import define_elementwise
from ..autograd.writes import update
from ..core.devices import NUMBERS, Array, ArrayModule, Value
from .elementwise import log, zero_gradient

__all__ = [
    "add", "divide", "floor_divide", "multiply", "negative", "power", "remainder", "subtract",
]  # fmt: skip


@define_elementwise
def add(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x + y"""
    return xp.add(x, y)


@add.rule("x")
def add_x(g: Value) -> Value:
    return g


@add.rule("y")
def add_y(g: Value) -> Value:
    return g


@define_elementwise
def subtract(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x - y"""
    return xp.subtract(x, y)


@subtract.rule("x")
def subtract_x(g: Value) -> Value:
    return g


@subtract.rule("y")
def subtract_y(g: Value) -> Value:
    return -g


@define_elementwise
def multiply(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x * y"""
    return xp.multiply(x, y)


@multiply.rule("x")
def multiply_x(g: Value, y: Value) -> Value:
    return g * y


@multiply.rule("y")
def multiply_y(g: Value, x: Value) -> Value:
    return g * x


@define_elementwise
def divide(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x / y"""
    return xp.divide(x, y)


@divide.rule("x")
def divide_x(g: Value, y: Value) -> Value:
    return g / y


@divide.rule("y")
def divide_y(g: Value, y: Value, out: Value) -> Value:
    return -g * out / y


@define_elementwise
def negative(xp: ArrayModule, x: Array) -> Array:
    """-x"""
    return xp.negative(x)


@negative.rule("x")
def negative_x(g: Value) -> Value:
    return -g


@define_elementwise
def power(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x ** y"""
    # The operator has fast paths for squares and roots, but makes complex numbers of two floats.
    return xp.power(x, y) if isinstance(x, NUMBERS) else x**y


@power.rule("x")
def power_x(g: Value, x: Value, y: Value) -> Value:
    # x ** 0 is flat even at 0, where the plain formula gives 0 * inf.
    flat = y == 0 if isinstance(y, NUMBERS) else (y == 0) & (x == 0)
    return g * y * x ** (y - 1.0 + flat)


@power.rule("y")
def power_y(g: Value, x: Value, out: Value) -> Value:
    # 0 ** y is flat too, so take log(1) there.
    return g * out * log(x + 1.0 * (x == 0))


@define_elementwise
def floor_divide(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x // y"""
    return xp.floor_divide(x, y) if xp is np else _divmod_on_gpu(xp, x, y)[0]


floor_divide.rule("x")(zero_gradient)
floor_divide.rule("y")(zero_gradient)


@define_elementwise
def remainder(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x % y"""
    return xp.remainder(x, y) if xp is np else _divmod_on_gpu(xp, x, y)[1]


@remainder.rule("x")
def remainder_x(g: Value) -> Value:
    return g


@remainder.rule("y")
def remainder_y(g: Value, x: Value, y: Value) -> Value:
    return -g * floor_divide(x, y)


def add_(x: Value, other: Value, *, alpha: Value = None) -> Value:
    """`x += alpha * other`"""
    return update(add, x, other if alpha is None else alpha * other)


def sub_(x: Value, other: Value, *, alpha: Value = None) -> Value:
    """`x -= alpha * other`"""
    return update(subtract, x, other if alpha is None else alpha * other)


def _divmod_on_gpu(xp: ArrayModule, x: Array, y: Array) -> tuple[Array, Array]:
    """NumPy's // and %. CuPy's round x / y first, so there 1.0 // 0.1 is 10 and 5 % inf is NaN."""
    if xp.result_type(x, y).kind != "f":
        return xp.floor_divide(x, y), xp.remainder(x, y)
    rest = xp.fmod(x, y)  # exact, but with the sign of x
    crossed = (rest != 0) & ((rest < 0) != (y < 0))
    whole = xp.where(xp.equal(y, 0), xp.divide(x, y), xp.rint((x - rest) / y) - crossed)
    return whole, xp.copysign(xp.where(crossed, rest + y, rest), y)
