"""Comparisons and logic. They give booleans, which have no gradient, so they have no rules."""

from collections.abc import Callable
from typing import Any

from ..autograd.define import define_elementwise
from ..core.devices import NUMBERS, Array, ArrayModule, is_array
from ..core.tensor import Tensor

__all__ = [
    "bitwise_and", "bitwise_or", "bitwise_xor", "equal", "greater", "greater_equal", "invert",
    "less", "less_equal", "not_equal",
]  # fmt: skip


@define_elementwise
def equal(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x == y"""
    return xp.equal(x, y)


@define_elementwise
def not_equal(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x != y"""
    return xp.not_equal(x, y)


@define_elementwise
def less(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x < y"""
    return xp.less(x, y)


@define_elementwise
def less_equal(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x <= y"""
    return xp.less_equal(x, y)


@define_elementwise
def greater(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x > y"""
    return xp.greater(x, y)


@define_elementwise
def greater_equal(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x >= y"""
    return xp.greater_equal(x, y)


@define_elementwise
def bitwise_and(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x & y"""
    return xp.bitwise_and(x, y)


@define_elementwise
def bitwise_or(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x | y"""
    return xp.bitwise_or(x, y)


@define_elementwise
def bitwise_xor(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x ^ y"""
    return xp.bitwise_xor(x, y)


@define_elementwise
def invert(xp: ArrayModule, x: Array) -> Array:
    """~x"""
    return xp.invert(x)


def if_numeric(compare: Callable[..., Any]) -> Callable[..., Any]:
    """For `==` and `!=`, which Python also tries on other things, as in `x in (None, "all")`."""
    kinds = (Tensor, list, tuple, *NUMBERS)
    return lambda x, y: compare(x, y) if isinstance(y, kinds) or is_array(y) else NotImplemented
