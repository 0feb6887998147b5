"""Triangular factors, determinants and the pseudo-inverse."""

import numpy as np

from ..autograd.define import define_op
from ..core.devices import Array, ArrayModule, Value
from .elementwise import abs, exp, log, where, zero_gradient
from .linalg import inv, solve
from .reduce import prod_x
from .shape import concatenate, tril
from .spectra import onto_lower, svd
from .ties import diagonal_of, eye_like, first_columns, mT, refuse_where, resolution, zeros_like

DEPENDENT = (
    "qr has no gradient here: one of the matrix's first min(m, n) columns depends on those before "
    "it, so Q is not unique. Drop that column, or use pinv or svdvals."
)


@define_op
def cholesky(xp: ArrayModule, a: Array) -> Array:
    return xp.linalg.cholesky(a)


@cholesky.rule("a")
def cholesky_a(g: Value, out: Value) -> Value:
    p = mT(out) @ g
    p = (tril(p) + tril(p, -1)) / 2  # the lower triangle, with half of the diagonal
    return onto_lower(solve(mT(out), mT(solve(mT(out), p))))


@define_op
def qr(xp: ArrayModule, a: Array, mode: str = "reduced") -> list[Array]:
    return list(xp.linalg.qr(a, mode))


@qr.rule("a")
def qr_a(g: list[Value], out: list[Value]) -> Value:
    k = min(out[1].shape[-2:])
    (q, g_q), r, g_r = first_columns(out[0], g[0], k), out[1][..., :k, :], g[1][..., :k, :]
    # Q comes from the first k columns alone. Any further column of R is Q.T times that of a.
    square = r[..., :k]
    rounding = resolution(r) * abs(square).sum(axis=-2, keepdims=True)
    square = refuse_where(eye_like(square) & (abs(square) <= rounding), square, DEPENDENT)
    g_q = g_q + q @ (r[..., k:] @ mT(g_r[..., k:]))
    m = square @ mT(g_r[..., :k]) - mT(g_q) @ q
    g_first = mT(solve(square, mT(g_q + q @ (tril(m) + mT(tril(m, -1))))))
    return concatenate([g_first, q @ g_r[..., k:]], axis=-1)


@define_op
def slogdet(xp: ArrayModule, a: Array) -> list[Array]:
    return [xp.asarray(x) for x in xp.linalg.slogdet(a)]


@slogdet.rule("a")
def slogdet_a(g: list[Value], a: Value) -> Value:
    return zeros_like(a) if g[1] is None else g[1][..., None, None] * mT(inv(a))


slogdet.fills_zeros = False  # the sign alone needs no inverse


@define_op
def det(xp: ArrayModule, a: Array) -> Array:
    return xp.linalg.det(a)


@det.rule("a")
def det_a(g: Value, a: Value) -> Value:
    # det(a) * inv(a).T would fail at a singular matrix, where the cofactors are as good as ever.
    rows = _sizes(a, -1)
    scales = rows * _sizes(a / rows, -2)  # or the small rows and columns would be lost in rounding
    return g[..., None, None] * cofactors(a / scales) / scales


def _sizes(a: Value, axis: int) -> Value:
    """Constants near the sizes of the rows, or columns, with a product of 1 so that det is kept."""
    sizes = abs(a).sum(axis=axis, keepdims=True)
    powers = log(where((sizes > 0) & (sizes < np.inf), sizes, 1)).astype(int).astype(a.dtype)
    return exp(powers - powers.sum(axis=(-2, -1), keepdims=True) / max(a.shape[-1], 1))


@define_op
def cofactors(xp: ArrayModule, a: Array) -> Array:
    """In the singular basis a is diagonal, and a cofactor is the product of the other entries."""
    finite = xp.isfinite(a).all(axis=(-2, -1), keepdims=True)  # svd would fail on the rest
    u, s, vh = svd(xp.where(finite, a, 0))
    return xp.where(finite, (u * _times_others(u, s[..., None, :], vh)) @ vh, np.nan)


@cofactors.rule("a")
def cofactors_a(g: Value, a: Value) -> Value:
    u, s, vh = svd(a)
    p, eye = mT(u) @ g @ mT(vh), eye_like(a)
    minors = where(eye, 0, _times_others(u, where(eye, 1, s[..., None, :]), vh))  # without i and j
    return u @ where(eye, minors @ diagonal_of(p)[..., None], -minors * mT(p)) @ vh


def _times_others(u: Value, rows: Value, vh: Value) -> Value:
    """For each entry, the product of the others in its row, with the sign of det(u @ vh)."""
    sign = (det(u @ vh) > 0).astype(u.dtype) * 2 - 1
    return prod_x(sign[..., None] + zeros_like(rows).sum(axis=-1), rows, -1)


@define_op
def pinv(xp: ArrayModule, a: Array, rtol: Array) -> list[Array]:
    """A tall matrix's pseudo-inverse, and the part of the matrix that the cutoff left out."""
    u, s, vh = svd(a)
    kept = s > xp.asarray(rtol)[..., None] * s[..., :1]
    inverses = xp.where(kept, 1 / xp.where(kept, s, 1), 0)
    return [mT(vh) @ (inverses[..., None] * mT(u)), (u * xp.where(kept, 0, s)[..., None, :]) @ vh]


@pinv.rule("a")
def pinv_a(g: list[Value], a: Value, out: list[Value]) -> Value:
    # With nothing left out, b is 0 and this is Golub and Pereyra's formula. It needs no vectors,
    # so ties do not matter. The terms in b are how the kept vectors turn toward the others.
    (g_x, g_b), (x, b) = g, out
    xa, xx, bb = x @ a, x @ mT(x), mT(b) @ b
    g_x = g_x - (mT(a) @ g_b) @ mT(a)  # since b = a - a @ x @ a
    left = (mT(g_x) - a @ (x @ mT(g_x)) + b @ (g_x @ mT(x))) @ xx
    right = x @ (mT(g_x) - mT(g_x) @ xa + mT(x) @ (g_x @ b))
    turns = left + b @ stein(mT(b) @ left, bb, xx) @ xx + mT(x) @ stein(right, xx, bb)
    return turns - mT(x) @ (g_x @ mT(x)) + g_b - g_b @ xa - a @ (x @ g_b)


@pinv.rule("rtol")
def pinv_rtol(g: list[Value], rtol: Value) -> Value:
    return zero_gradient(rtol)


@define_op
def stein(xp: ArrayModule, c: Array, m: Array, n: Array) -> Array:
    """The y for which y = c + m @ y @ n, where m and n are symmetric."""
    (w_m, u), (w_n, v) = xp.linalg.eigh(m), xp.linalg.eigh(n)
    return u @ (mT(u) @ c @ v / (1 - w_m[..., None] * w_n[..., None, :])) @ mT(v)


@stein.rule("c")
def stein_c(g: Value, m: Value, n: Value) -> Value:
    return stein(g, m, n)


@stein.rule("m")
def stein_m(g: Value, m: Value, n: Value, out: Value) -> Value:
    return stein(g, m, n) @ mT(out @ n)


@stein.rule("n")
def stein_n(g: Value, m: Value, n: Value, out: Value) -> Value:
    return mT(m @ out) @ stein(g, m, n)
