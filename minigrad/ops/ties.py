"""Refusing to guess where a rule meets 0 / 0: at tied eigenvalues, and at the corner of a norm.

An eigenvector turns at a rate of 1 / gap, so at a tie its rule meets 0 / 0. The limit depends on
the rest of the graph, which a rule cannot see: for V f(w) V.T it is f'(w). Taking it as 0 would
be wrong in silence, so these ops raise an error. On a GPU, where a check would wait, they give NaN.
"""

import math

import numpy as np

from ..autograd.define import define_elementwise
from ..core.devices import Array, ArrayModule, Value, module_of
from ..core.tensor import Tensor, unwrap
from .elementwise import abs, where

TIED = (
    "Two eigenvalues or singular values are equal, or a singular value is 0, and this derivative "
    "depends on their vectors, which are not unique. Part them, as by adding a small diagonal "
    "whose entries differ. Tied values alone have a gradient in reverse mode only."
)
CORNER = (
    "A norm or a standard deviation is 0 here, where it has a corner, so this second derivative "
    "cannot be found through it. For its square, write (x * x).sum() or x.var()."
)
ARBITRARY = (
    "The extra vectors of svd(full_matrices=True) and qr(mode='complete') are one basis of many, "
    "and the result depends on which, so it has no gradient. Use full_matrices=False or "
    "mode='reduced', or use those vectors only through their projection, Q @ Q.T."
)


@define_elementwise
def vouch(xp: ArrayModule, x: Array, sure: Array, *, reason: str) -> Array:
    """x, provided that `sure` is nowhere 0."""
    if xp is np and not sure.all():
        raise np.linalg.LinAlgError(reason)
    return xp.where(sure != 0, x, math.nan)


@vouch.rule("x")
def vouch_x(g: Value) -> Value:
    return g


def refuse_where(doubt: Value, x: Value, reason: str) -> Value:
    # As floats, so that capture can make up an example that passes.
    return vouch(x, (~doubt).astype(x.dtype), reason)


@define_elementwise
def doubted(xp: ArrayModule, source: Array, doubt: Array, x: Array, *, reason: str) -> Array:
    """x, whose derivative with respect to `source` is not known where there is `doubt`."""
    return x.copy()


@doubted.rule("source")
def doubted_source(g: Value, doubt: Value, reason: str) -> Value:
    # At a tie even a gradient of 0 proves nothing: try log(identity)[0, 1].
    return refuse_where(doubt if reason == TIED else doubt & (g != 0), where(False, g, 0), reason)


@doubted.rule("x")
def doubted_x(g: Value) -> Value:
    return g


def at_corner(gradient: Value, x: Value, doubt: Value) -> Value:
    """A length has a corner at 0. Its square has none, but the chain rule then gives 0 * inf."""
    return doubted(x, doubt, gradient, CORNER) if isinstance(x, Tensor) else gradient


@define_elementwise
def over_gaps(xp: ArrayModule, x: Array, gaps: Array) -> Array:
    """x / gaps. Across a gap of 0 it lets only 0 pass, and so do its rules."""
    return refuse_where((gaps == 0) & (x != 0), x / xp.where(gaps == 0, 1, gaps), TIED)


@over_gaps.rule("x")
def over_gaps_x(g: Value, gaps: Value) -> Value:
    return over_gaps(g, gaps)


@over_gaps.rule("gaps")
def over_gaps_gaps(g: Value, gaps: Value, out: Value) -> Value:
    return -over_gaps(g * out, gaps)


def resolution(x: Value) -> float:
    """The relative gap below which rounding leaves too few digits of a difference to divide by."""
    return float(np.finfo(x.dtype).eps) ** 0.75


def pairs(values: Value, sign: int) -> Value:
    """values[j] + sign * values[i], at [i, j]. A value is no pair with itself: that gap is inf."""
    both = values[..., None, :] + sign * values[..., None]
    return where(eye_like(both), math.inf, both)


def snapped(gaps: Value, values: Value) -> Value:
    """The gaps, with 0 for those that are only rounding beside the largest of the values."""
    if not values.shape[-1]:
        return gaps
    largest = abs(values).max(axis=-1)[..., None, None]
    return where(abs(gaps) <= resolution(values) * largest, 0, gaps)


def turn(x: Value, gaps: Value, values: Value, used: Value, g_values: Value) -> Value:
    """x / gaps, in a rule for vectors. A tie is harmless only if nothing is `used` there."""
    if g_values is not None:  # at an exact tie even zeros prove nothing: try log(identity)[0, 1]
        used = used | (gaps == 0)
    gaps = snapped(gaps, values)
    return over_gaps(refuse_where((gaps == 0) & used, x, TIED), gaps)


def in_use(g_vectors: Value, g_values: Value) -> Value:
    """For each column, as a row: whether it or its value got a gradient."""
    used = (g_vectors != 0).any(axis=-2, keepdims=True)
    return used if g_values is None else used | (g_values != 0)[..., None, :]


def first_columns(q: Value, g: Value, k: int) -> tuple[Value, Value]:
    """An orthogonal q's first k columns, and their gradient. The other columns only follow them."""
    if g is None:
        return q[..., :k], zeros_like(q[..., :k])
    if q.shape[-1] == k:
        return q, g
    q, extra, g, g_extra = q[..., :k], q[..., k:], g[..., :k], g[..., k:]
    # If turning those columns together changes nothing, extra.T @ g_extra is symmetric. Trying
    # that on one irregular vector costs far less than the whole product.
    xp = module_of(unwrap(q))
    probe = xp.cos(xp.arange(extra.shape[-1])).astype(q.dtype)[:, None]
    skew = mT(extra) @ (g_extra @ probe) - mT(g_extra) @ (extra @ probe)
    rounding = np.finfo(q.dtype).eps ** 0.5 * abs(g_extra).max(axis=(-2, -1), keepdims=True)
    doubt = (abs(skew) > rounding).any(axis=(-2, -1), keepdims=True)
    return q, refuse_where(doubt, g - extra @ (mT(g_extra) @ q), ARBITRARY)


def mT(a: Value) -> Value:
    """Each matrix of a stack, transposed."""
    return a.swapaxes(-1, -2)


def eye_like(a: Value) -> Array:
    """A mask of the diagonal."""
    return module_of(unwrap(a)).eye(a.shape[-2], a.shape[-1], dtype=bool)


def zeros_like(a: Value) -> Value:
    """For arrays and tensors alike, on their device. `a * 0` would keep a NaN."""
    return (a != a).astype(a.dtype) * 0


def diagonal_of(a: Value) -> Value:
    return where(eye_like(a), a, 0).sum(axis=-1)


def require_matrices(name: str, a: Value, square: bool) -> None:
    if a.ndim < 2 or (square and a.shape[-1] != a.shape[-2]):
        shape = "(..., n, n)" if square else "(..., m, n)"
        raise np.linalg.LinAlgError(f"{name} needs matrices, of shape {shape}, but got {a.shape}.")
