"""GELU: x times Phi(x), the chance that a normal number is below x.

NumPy has no erf. But Phi(x) = (1 + tanh(u(x))) / 2 for an odd function u that is nearly a cubic.
Two terms of u give the well-known "tanh" approximation, and seven give Phi itself in float32.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ..autograd.define import define_elementwise
from ..core.devices import Array, ArrayModule, Value
from .elementwise import clip, exp, floats, tanh
from .special import erfc

__all__ = ["gelu"]

# The coefficients of x, x**3, x**5... in u. SEVEN is a minimax fit: Phi is off by under 3e-8.
TWO = (math.sqrt(2 / math.pi), 0.044715 * math.sqrt(2 / math.pi))
SEVEN = (
    *(0.797884941, 0.0363330846, -3.25949734e-05, -5.53061947e-05),
    *(3.96474462e-06, -1.32263357e-07, 1.75617126e-09),
)
FAR = 40  # beyond it Phi is 0 or 1 in every dtype; stopping there keeps inf * 0 out
DENSITY = 1 / math.sqrt(2 * math.pi)  # of the normal distribution, at 0
BLOCK = 2**15


@define_elementwise
def gelu(xp: ArrayModule, x: Array, *, approximate: str = "none") -> Array:
    """x * Phi(x): a smooth relu. With approximate="tanh", the formula of GPT-2."""
    return _in_blocks(xp, _value, x, approximate)


@gelu.rule("x")
def gelu_x(g: Value, x: Value, approximate: str) -> Value:
    return g * gelu_slope(x, approximate=approximate)


@define_elementwise
def gelu_slope(xp: ArrayModule, x: Array, *, approximate: str = "none") -> Array:
    """The derivative of gelu: Phi(x) + x * Phi'(x)."""
    return _in_blocks(xp, _slope, x, approximate)


@gelu_slope.rule("x")
def gelu_slope_x(g: Value, x: Value, approximate: str) -> Value:
    x = clip(x, -FAR, FAR)
    if approximate == "none":
        return g * DENSITY * exp(-x * x / 2) * (2 - x * x)
    a, b = TWO
    t, du = tanh(x * (a + b * x * x)), a + 3 * b * x * x
    return g * (1 - t * t) * (du + 3 * b * x * x - x * t * du * du)


def gelu_and_slope(xp: ArrayModule, x: Array, *, approximate: str = "none") -> list[Array]:
    """Both at once, for a compiled program: most of their work is the same Phi(x)."""
    flat, value, slope = x.reshape(-1), xp.empty(x.size, x.dtype), xp.empty(x.size, x.dtype)
    for start in range(0, x.size, BLOCK):
        part = slice(start, start + BLOCK)
        near = flat[part].clip(-FAR, FAR)
        phi = _phi(xp, near, approximate)
        xp.multiply(phi, flat[part].clip(-FAR, math.inf), out=value[part])
        xp.add(phi, _bump(xp, near, phi, approximate), out=slope[part])
    return [value.reshape(x.shape), slope.reshape(x.shape)]


def _value(xp: ArrayModule, x: Array, approximate: str) -> Array:
    out = _phi(xp, x.clip(-FAR, FAR), approximate)
    out *= x.clip(-FAR, math.inf)
    return out


def _slope(xp: ArrayModule, x: Array, approximate: str) -> Array:
    x = x.clip(-FAR, FAR)
    phi = _phi(xp, x, approximate)
    return phi + _bump(xp, x, phi, approximate)


def _bump(xp: ArrayModule, x: Array, phi: Array, approximate: str) -> Array:
    """x * Phi'(x)."""
    if approximate == "none":
        return xp.exp(-0.5 * x * x) * x * DENSITY
    return phi * (1 - phi) * _odd_polynomial(x, (2 * TWO[0], 6 * TWO[1]))


def _phi(xp: ArrayModule, x: Array, approximate: str) -> Array:
    if approximate == "none" and x.dtype != np.float32:
        return erfc(x * -math.sqrt(0.5)) / 2
    # (1 + tanh(u)) / 2 is 1 / (1 + exp(-2u)), and NumPy's exp takes half the time of its tanh.
    out = _odd_polynomial(x, [-2 * c for c in (TWO if approximate == "tanh" else SEVEN)])
    with np.errstate(over="ignore"):
        xp.exp(out, out=out)
    out += 1
    return xp.divide(1, out, out=out)


def _odd_polynomial(x: Array, coefficients: Sequence[float]) -> Array:
    """Horner's rule, in place."""
    square = x * x
    out = square * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        out += coefficient
        out *= square
    out += coefficients[0]
    out *= x
    return out


def _in_blocks(xp: ArrayModule, f: Callable[..., Array], x: Array, approximate: str) -> Array:
    """f makes some twenty passes, so give it a piece at a time that stays in a CPU's cache."""
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate must be 'none' or 'tanh', not {approximate!r}.")
    x = floats(xp, x)
    flat = x.reshape(-1).astype(np.promote_types(x.dtype, np.float32), copy=False)
    out = xp.empty(x.shape, x.dtype)
    block = BLOCK if xp is np else x.size or 1
    for start in range(0, x.size, block):
        out.reshape(-1)[start : start + block] = f(xp, flat[start : start + block], approximate)
    return out
