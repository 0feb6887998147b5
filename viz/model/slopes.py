"""Where each element of a gradient comes from, found by asking the real rule.

A rule is linear in `g`. So if it is given a 1 at one element of the result and 0 elsewhere, it
returns that element's slope for each element of the operand: a row of the Jacobian. An element's
gradient is then the sum of `g[j] * slope[j]`. Nothing here knows any op.

Terms count only if they add up to what the rule sent in the real pass.
"""

import math
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .numbers import Array, Numbers, to_host

NOT_LINEAR = (
    "Its rule is not linear in g, as when it clips, so terms do not add up to what it sent."
)
NOT_FINITE = (
    "Its terms cannot be written: a slope is NaN or beyond the range of its dtype, or a NaN or an "
    "infinity met a slope of 0."
)
COMPLEX = "It works on complex numbers, and terms are only for real ones."


class UntraceableError(ValueError):
    """The terms cannot be found. The message says why."""


@dataclass
class Probe:
    """How to run one node's rules again, with no hook and with nothing changed."""

    # ask(result, g, positions): what goes to those operands, if that result alone gets `g`.
    ask: Callable[[str, Array, Collection[int]], dict[int, Array]]
    # transposed(result, position, seed): the derivative of (sent * seed).sum() for that `g`. It
    # gives None if the rule cannot be differentiated.
    transposed: Callable[[str, int, Array], Array | None]
    rounding: float  # the epsilon of the coarsest float that the rules work in
    is_linear: bool  # known to be, as an engine's own rules are


class Terms(NamedTuple):
    """Term n adds `g[results[n]] * slopes[n]` to `elements[n]`. Both indices are flat."""

    elements: Array
    results: Array
    slopes: Array


@contextmanager
def _refusals() -> Iterator[None]:
    """A rule may refuse a gradient that the real pass never gave it, as eigh does at a tie."""
    try:
        yield
    except UntraceableError:
        raise
    except Exception as error:
        said = str(error).partition("\n")[0]
        raise UntraceableError(
            f"Asked for one element's slopes, its rule refused: {said}"
        ) from error


@_refusals()
def all_terms(
    probe: Probe, result: str, g: Numbers, positions: Collection[int], room: int, deadline: float
) -> dict[int, Terms] | None:
    """For each of these operands, by element. None if there are more than `room`, or time is up."""
    rows: dict[int, list[tuple[Array, Array]]] = {position: [] for position in positions}
    _require_linear(probe, result, g, positions)
    for j, unit in enumerate(units := _units(g)):
        one_hot = np.zeros(len(units))
        one_hot[j] = unit
        sent = probe.ask(result, one_hot.reshape(g.shape), positions)
        for position, found in rows.items():
            row = to_host(sent.get(position, 0.0)).ravel()
            found.append((elements := _real_slopes(row), row[elements] / unit))
            room -= len(elements)
        if room < 0 or time.monotonic() > deadline:
            return None
    return {position: _by_element(found) for position, found in rows.items()}


def _units(g: Numbers) -> Array:
    """In place of each 1, a power of two near that `g`. A float16 slope may itself not fit."""
    return 2.0 ** np.frexp(to_host(g.array).ravel().astype("float64"))[1].clip(-14, 14)


def _require_linear(probe: Probe, result: str, g: Numbers, positions: Collection[int]) -> None:
    """A factor of -2 passes through a linear rule with no rounding."""
    if probe.is_linear:
        return
    given = np.array(to_host(g.array), "float64")
    plain, scaled = (probe.ask(result, np.asarray(given * k), positions) for k in (1, -2))
    for position in positions:
        a, b = (to_host(each.get(position, 0.0)).astype("float64") for each in (plain, scaled))
        if (np.isfinite(b) & (abs(a + b / 2) > math.sqrt(probe.rounding) * abs(a))).any():
            raise UntraceableError(NOT_LINEAR)


def _real_slopes(row: Array) -> Array:
    """Where it is not 0. Nor NaN, which is what our zeros make of an infinite slope elsewhere."""
    return (abs(row) > 0).nonzero()[0]


def _by_element(rows: list[tuple[Array, Array]]) -> Terms:
    elements, slopes = map(np.concatenate, zip(*rows, strict=True))
    results = np.repeat(np.arange(len(rows)), [len(each) for each, _ in rows])
    order = np.argsort(elements, kind="stable")
    return Terms(elements[order], results[order], slopes[order].astype("float64"))


@_refusals()
def terms_of_one(
    probe: Probe, result: str, g: Numbers, position: int, sent: Numbers, element: int, until: float
) -> Terms:
    """One column of a Jacobian of any size. Its `elements` are all 0."""
    _require_linear(probe, result, g, [position])
    seed = np.zeros(sent.shape, "float32")
    seed.flat[element] = 1
    is_half = g.array.dtype == "float16"  # too narrow to hold the slopes themselves
    if (column := None if is_half else probe.transposed(result, position, seed)) is None:
        column, units = np.zeros(math.prod(g.shape)), _units(g)
        # Give a whole stretch of g at once, and halve only those that move the element. Uneven
        # weights keep slopes from cancelling.
        weights = np.random.default_rng(0).uniform(0.5, 1, column.size) * units
        stretches = [(0, column.size)]
        while stretches:
            if time.monotonic() > until:
                raise UntraceableError(
                    "Its rule cannot be differentiated, so it is asked for one term at a time, "
                    "and that took too long. Use a smaller batch."
                )
            (start, stop), given = stretches.pop(), np.zeros(column.size)
            given[start:stop] = weights[start:stop] if stop - start > 1 else units[start]
            answer = probe.ask(result, given.reshape(g.shape), [position]).get(position)
            moved = 0.0 if answer is None else float(answer.reshape(-1)[element])
            if stop - start == 1:
                column[start] = moved / units[start]
            elif moved:
                stretches += [(start, (start + stop) // 2), ((start + stop) // 2, stop)]
    results = _real_slopes(column := to_host(column).ravel())
    return Terms(np.zeros_like(results), results, column[results].astype("float64"))


def unexplained(parts: list[tuple[Terms, Numbers]], sent: Array, probe: Probe) -> Array:
    """The elements of flat `sent` that lack a term, as where a slope was NaN or underflowed.

    `parts` has the terms and the gradient of each result. A finite sum that is off is an error.
    """
    sums, sizes, largest = np.zeros(sent.size), np.zeros(sent.size), 0.0
    for terms, gradient in parts:
        g = to_host(gradient.array).ravel().astype("float64")
        products = g[terms.results] * terms.slopes
        sums += np.bincount(terms.elements, products, sent.size)
        sizes += np.bincount(terms.elements, abs(products), sent.size)
        largest = max(largest, abs(g).max(initial=0, where=np.isfinite(g)))
    finite = np.isfinite(sums) & np.isfinite(sent)
    # In a linear rule any gap is rounding. In another, a large element must not excuse a small one.
    widest = sizes.max(initial=0, where=finite)
    allowed = math.sqrt(probe.rounding) * (widest if probe.is_linear else sizes)
    # This is for a rule whose own sums cancel, as those of a saturated softmax do.
    allowed += 4 * probe.rounding * max(largest, widest)
    is_off = abs(sums - sent) > allowed
    if is_off[finite & (sizes > 0)].any():
        raise UntraceableError(NOT_LINEAR)
    same = (sums == sent) | (np.isnan(sums) & np.isnan(sent))
    return np.flatnonzero(~(same | (finite & ~is_off)))
