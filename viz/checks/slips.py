"""Saying how a gradient is wrong. A slip is named only if undoing it gives the true gradient."""

from fractions import Fraction
from itertools import combinations
from typing import Any

import numpy as np

from ..model.numbers import Array
from .truth import Truth

MAX_USES = 6


def as_numbers(value: Any) -> Array | None:
    try:
        array = np.asarray(value)
    except (ValueError, TypeError):  # parts of different shapes
        return None
    return array.astype("float64") if array.dtype.kind in "biuf" else None


def slip(got: Array, truth: Truth, of: str) -> str:
    """A sentence about `got`, which was meant as the gradient of `of`, or "" if none fits."""
    if not np.isfinite(got).all() or not got.any() or truth.is_zero:
        return ""
    if got.ndim > 1 and any(map(truth.agrees, [got.T, got.swapaxes(-1, -2)])):
        return "It is the transpose of the true gradient."
    if got.shape != truth.shape:
        return _wrong_shape(got, truth, of)
    (factor,) = _weights(got, truth, [truth.numbers])
    # One number is a multiple of any other, so then only a plain factor means something.
    is_telling = factor and (_plain(factor) or (got.size > 1 and abs(factor - 1) > 1e-3))
    if is_telling and truth.agrees(got / factor):
        return _times(factor, "It", "the true gradient")
    return _wrong_sum(got, truth, of)


def _wrong_shape(got: Array, truth: Truth, of: str) -> str:
    size = np.prod(truth.shape)
    if got.size == size and truth.agrees(got.reshape(truth.shape)):
        return "Its numbers are right. Reshape it, or change keepdims."
    for axes in (a for n in range(got.ndim) for a in combinations(range(got.ndim), n + 1)):
        summed = got.sum(axis=axes)
        if summed.size == size and truth.agrees(summed.reshape(truth.shape)):
            where = f"axis {axes[0]}" if len(axes) == 1 else f"axes {axes}"
            return f"A sum over {where} is missing, since each element of {of} was used many times."
    if _same_total(got, truth):
        return "Its total is right, so it may be summed over the wrong axis."
    return ""


def _wrong_sum(got: Array, truth: Truth, of: str) -> str:
    """Whether it has the right term for each use of the value, but not once each."""
    uses = [(name, term) for name, term in truth.uses if truth.matters(term)]
    if not 1 < len(uses) <= min(MAX_USES, got.size):
        return ""
    weights = _weights(got, truth, [truth.seen(term) for _, term in uses])
    weighted = [(weight, *use) for weight, use in zip(weights, uses, strict=True)]
    is_telling = got.size > len(uses) + 1 or all(not each or _plain(each) for each in weights)
    if not (is_telling and truth.agrees(got - sum((w - 1) * term for w, _, term in weighted))):
        return ""
    parts = [
        _times(weight, f"The part that comes through {name}", "what it should be")
        for weight, name, _ in weighted
        if abs(weight - 1) > 10 * truth.rtol
    ]
    return " ".join([f"{of} is used more than once, so its gradient is a sum.", *parts])


def _weights(got: Array, truth: Truth, terms: list[Array]) -> list[float]:
    """How much of each term comes closest to `got`."""
    weights = np.linalg.lstsq(np.transpose(terms), truth.seen(got))[0]
    return [0.0 if abs(weight) < truth.rtol / 100 else float(weight) for weight in weights]


def _plain(factor: float) -> str:
    """`4` or `1/3`, if it is that simple."""
    small = min(abs(factor), 1 / abs(factor))
    near = Fraction(small).limit_denominator(1000)
    if near.numerator > 20 or abs(near - small) > 1e-6 * small:
        return ""
    return "-" * (factor < 0) + str(near if abs(factor) < 1 else 1 / near)


def _times(factor: float, it: str, truth: str) -> str:
    if not factor:
        return f"{it} is missing."
    number = _plain(factor) or f"{factor:.7g}"
    return f"{it} has the wrong sign." if number == "-1" else f"{it} is {number} times {truth}."


def _same_total(got: Array, truth: Truth) -> bool:
    total, true = got.sum(), truth.along(np.ones(truth.shape).ravel())
    return bool(abs(total) > 1e-4 * abs(got).sum() and np.isclose(total, true, 10 * truth.rtol, 0))


def remark(got: Array, truth: Truth) -> str:
    """What can be seen, where no slip fits."""
    if not np.isfinite(got).all():
        return "It holds NaN or infinity."
    if got.shape != truth.shape:
        return ""
    if not got.any():
        return "It is all zeros."
    if abs(truth.seen(got) - truth.numbers).max() < 1e-3 * abs(truth.numbers).max():
        return "It is very close. Is a small constant, such as eps, in only one of the two passes?"
    if _same_total(got, truth):
        return "Its total is right, but is shared out wrongly, as by a wrong axis or a wrong index."
    return ""
