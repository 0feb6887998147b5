"""Comparisons and logic. They give booleans, which have no gradient, so they have no rules."""

from ..autograd.define import define_op
from ..core.devices import Array, ArrayModule


@define_op
def equal(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x == y"""
    return xp.equal(x, y)


@define_op
def not_equal(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x != y"""
    return xp.not_equal(x, y)


@define_op
def less(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x < y"""
    return xp.less(x, y)


@define_op
def less_equal(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x <= y"""
    return xp.less_equal(x, y)


@define_op
def greater(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x > y"""
    return xp.greater(x, y)


@define_op
def greater_equal(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x >= y"""
    return xp.greater_equal(x, y)


@define_op
def bitwise_and(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x & y"""
    return xp.bitwise_and(x, y)


@define_op
def bitwise_or(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x | y"""
    return xp.bitwise_or(x, y)


@define_op
def bitwise_xor(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x ^ y"""
    return xp.bitwise_xor(x, y)


@define_op
def invert(xp: ArrayModule, x: Array) -> Array:
    """~x"""
    return xp.invert(x)
