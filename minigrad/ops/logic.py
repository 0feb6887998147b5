"""Questions about each element, and the choices that follow from them."""

import math

import numpy as np

from ..autograd.define import define_elementwise
from ..autograd.signature import bilingual
from ..core.devices import Array, ArrayModule, Axis, Value
from .compare import equal, not_equal
from .elementwise import abs, maximum, minimum, where
from .operands import alike, as_float, operand
from .reduce import sum

__all__ = [
    "allclose", "array_equal", "count_nonzero", "fmax", "fmin", "isclose", "isfinite", "isinf",
    "isnan", "left_shift", "logical_and", "logical_not", "logical_or", "logical_xor", "nan_to_num",
    "right_shift",
]  # fmt: skip


def isnan(x: Value) -> Value:
    """Whether x is NaN, the one number that differs from itself."""
    return not_equal(x, x)


def isinf(x: Value) -> Value:
    """Whether x is inf or -inf."""
    return abs(x) == math.inf


def isfinite(x: Value) -> Value:
    """Whether x is neither infinite nor NaN."""
    return abs(x) < math.inf


def isclose(
    a: Value, b: Value, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Value:
    """Whether a is within atol + rtol * abs(b) of b."""
    a, b = map(as_float, alike(a, b))
    finite = where(isfinite(b), b, 0)  # inf - inf would warn
    close = ((abs(a - finite) <= atol + rtol * abs(finite)) & isfinite(b)) | (a == b)
    return close | (isnan(a) & isnan(b)) if equal_nan else close


def allclose(
    a: Value, b: Value, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds everywhere."""
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


def array_equal(a: Value, b: Value) -> bool:
    """Whether the two have one shape and the same numbers."""
    a, b = alike(a, b)
    return a.shape == b.shape and bool((a == b).all())


def logical_not(x: Value) -> Value:
    """Whether x is 0."""
    return equal(x, 0)


def logical_and(x: Value, y: Value) -> Value:
    """Whether neither is 0."""
    x, y = alike(x, y)
    return (x != 0) & (y != 0)


def logical_or(x: Value, y: Value) -> Value:
    """Whether at least one is not 0."""
    x, y = alike(x, y)
    return (x != 0) | (y != 0)


def logical_xor(x: Value, y: Value) -> Value:
    """Whether exactly one is not 0."""
    x, y = alike(x, y)
    return (x != 0) ^ (y != 0)


@define_elementwise
def left_shift(xp: ArrayModule, x: Array, y: Array) -> Array:
    """The integer x, with its bits moved y places up."""
    return xp.left_shift(x, y)


@define_elementwise
def right_shift(xp: ArrayModule, x: Array, y: Array) -> Array:
    """The integer x, with its bits moved y places down."""
    return xp.right_shift(x, y)


@bilingual
def count_nonzero(x: Value, axis: Axis = None, *, keepdims: bool = False) -> Value:
    """How many elements are not 0."""
    return sum(not_equal(x, 0), axis, keepdims=keepdims)


def nan_to_num(x: Value, *, nan: Value = 0.0, posinf: Value = None, neginf: Value = None) -> Value:
    """x with NaN replaced by 0, and infinities by the largest floats, or each by what is given."""
    x = operand(x)
    if x.dtype.kind != "f":
        return x.copy()
    largest = np.finfo(x.dtype).max
    out = where(x == math.inf, largest if posinf is None else posinf, where(isnan(x), nan, x))
    return where(x == -math.inf, -largest if neginf is None else neginf, out)


def fmax(x: Value, y: Value) -> Value:
    """`maximum`, where a NaN loses to any number."""
    x, y = alike(x, y)
    return maximum(where(isnan(x), y, x), where(isnan(y), x, y))


def fmin(x: Value, y: Value) -> Value:
    """`minimum`, where a NaN loses to any number."""
    x, y = alike(x, y)
    return minimum(where(isnan(x), y, x), where(isnan(y), x, y))
