"""The decompositions' entries for test_every_op.py."""

import numpy as np
from op_cases import Case, on

from minigrad import linalg
from minigrad.ops import factors, spectra, ties

TALL, WIDE, STACK = (3, 2), (2, 3), (2, 2, 2)


def definite(a):
    """Positive definite by either triangle, and not symmetric."""
    return np.where(np.eye(a.shape[-1], dtype=bool).tolist(), a + 7, a)


def both(f, *shapes):
    return Case(lambda *xs: f(linalg, *xs), list(shapes), numpy=lambda *xs: f(np.linalg, *xs))


# Squares and projections, since a vector's sign is up to the device.
def eigh(la, a, triangle="L"):
    w, v = la.eigh(a, triangle)
    return w, v * v


def svd(la, a, full=False):
    u, s, vh = la.svd(a, full)
    k = s.shape[-1]
    return u[..., :k] ** 2, s, vh[..., :k, :] ** 2, u[..., :1] @ vh[..., :1, :]


def complete(la, a):
    q, r = la.qr(a, "complete")
    return q[:, 2:] @ q[:, 2:].T, q[:, :2], r


def stein(c, m, n):
    return factors.stein(c, (m + m.T) / 9, (n + n.T) / 9)


def numpy_stein(c, m, n):
    return np.linalg.solve(np.eye(4) - np.kron(m + m.T, n + n.T) / 81, c.ravel()).reshape(2, 2)


TABLE = {
    "cholesky": [
        both(lambda la, a: la.cholesky(definite(a)), (3, 3)),
        both(lambda la, a: la.cholesky(definite(a), upper=True), STACK),
    ],
    "qr": [
        *[both(lambda la, a: la.qr(a), shape) for shape in (TALL, WIDE, STACK)],
        both(complete, (4, 2)),
    ],
    "det": [both(lambda la, a: la.det(a), shape) for shape in [(3, 3), STACK, (1, 1)]],
    "slogdet": [both(lambda la, a: la.slogdet(a)[::-1], STACK)],
    "cofactors": [
        Case(factors.cofactors, [(3, 3)], numpy=lambda a: np.linalg.det(a) * np.linalg.inv(a).T)
    ],
    "pinv": [
        both(lambda la, a: la.pinv(a), WIDE),
        both(lambda la, a: la.pinv(a, 0.9), TALL),  # it leaves out a singular value that is not 0
        both(lambda la, a: la.pinv(a, hermitian=True), STACK),
    ],
    "stein": [Case(stein, [(2, 2)] * 3, numpy=numpy_stein)],
    "eigh": [both(eigh, (3, 3)), both(lambda la, a: eigh(la, a, "U"), STACK)],
    "eigvalsh": [both(lambda la, a: la.eigvalsh(a), shape) for shape in [(3, 3), STACK]],
    "with_eigenvalues": [on(spectra.with_eigenvalues, (3, 3), (3,))],
    "svd": [
        *[both(svd, shape) for shape in (TALL, STACK)],
        both(lambda la, a: svd(la, a, full=True), WIDE),
        both(lambda la, a: la.svd(a).Vh[-1] ** 2, WIDE),  # the null space
    ],
    "svdvals": [both(lambda la, a: la.svdvals(a), shape) for shape in (TALL, WIDE, STACK)],
    "with_singular_values": [on(spectra.with_singular_values, TALL, (2,))],
    "nuclear_norm": [both(lambda la, a: la.norm(a, "nuc", (2, 0), True), (2, 2, 3))],
    "over_gaps": [Case(ties.over_gaps, [(2, 2), (2,)], 0.5, np.divide)],
    "doubted": [Case(lambda x: ties.doubted(x, x > 9, x, "Too large."), [(2,)], numpy=np.copy)],
    "vouch": [Case(lambda x: ties.refuse_where(x > 9, x, "Too large."), [(2,)], numpy=np.copy)],
}
