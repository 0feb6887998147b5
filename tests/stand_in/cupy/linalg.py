"""cuSOLVER's status is not read by default, so a singular matrix gives NaN and no error."""

import numpy as _np

from . import _calls


def _without_errors(compute):
    def call(a, *others):
        if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
            return compute(a, *others)
        singular = (_np.linalg.slogdet(a).sign == 0)[..., None, None]
        return compute(_np.where(singular, _np.nan, a) if singular.any() else a, *others)

    return call


def _solve(a, b):
    if b.ndim > 1 and a.shape[:-1] != b.shape[:-1]:  # NumPy would broadcast the stacks
        raise ValueError("a must have (..., M, M) shape and b must have (..., M, K)")
    return _np.linalg.solve(a, b)


inv = _calls.function("inv(A)", _without_errors(_np.linalg.inv), "cupy.linalg")
solve = _calls.function("solve(A, B)", _without_errors(_solve), "cupy.linalg")
globals().update(
    _calls.functions("norm(X, ord, axis, keepdims) det(A) slogdet(A)", _np.linalg, "cupy.linalg")
)
