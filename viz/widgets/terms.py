"""The terms of every element of a step's gradients, as JSON for web/backward/terms.js.

For each result of the node there are `counts`, how many terms each element has, and then for each
term in turn its `steps` from the result's element in the term before, and `which` of the `slopes`
it has. Both repeat a great deal, so they compress well.
"""

import math
import time

import numpy as np

from ..model.numbers import Numbers, to_host
from ..model.slopes import (
    COMPLEX,
    NOT_FINITE,
    Probe,
    Terms,
    UntraceableError,
    all_terms,
    unexplained,
)
from ..model.steps import NodeStep, Sent
from ..model.summaries import Record, fits_whole
from ..model.tiles import MAX_CELLS
from ..model.words import format_number
from ..model.working import work_out
from .tables import as_json

MAX_RESULTS = 1024  # elements, in the results of one node
MAX_CALLS, MAX_TERMS, MAX_SECONDS = 40_000, 300_000, 10.0  # for all the nodes together
TERMS_WRITTEN = 9  # in one line of working

FROM_PYTHON = "viz.explain(loss, tensor, index) gives the terms of any element."
TOO_LARGE = (
    f"A stepper keeps terms only where a node's results have up to {MAX_RESULTS:,} elements, and "
    f"its operand up to {MAX_CELLS:,}. {FROM_PYTHON}"
)
BEYOND_BUDGET = (
    f"A stepper finds terms from the loss on, for up to {MAX_CALLS:,} calls of a rule, "
    f"{MAX_TERMS:,} terms or {MAX_SECONDS:g} seconds, and that ran out. {FROM_PYTHON}"
)

Parts = dict[str, Terms]  # by result


class TermFinder:
    """Is shown the steps in turn, and spends its budget on the first."""

    def __init__(self) -> None:
        self._calls, self._terms, self._seconds = MAX_CALLS, MAX_TERMS, MAX_SECONDS

    def records(self, step: NodeStep) -> list[Record]:
        """For each gradient that it sent: the `terms`, or why it is `untraced`."""
        try:
            found = self._find(step)
        except UntraceableError as error:
            return [{"untraced": str(error)} for _ in step.sent]
        return [_record(step, sent, *found) for sent in step.sent]

    def _find(self, step: NodeStep) -> tuple[dict[int, Parts], Probe | None]:
        received = {box: g for box, g in step.received.items() if math.prod(g.shape) and g.whole}
        real = [each for each in step.sent if not each.gradient.is_none and each.gradient.whole]
        positions = {each.position for each in real if fits_whole(each.gradient.shape)}
        size = sum(math.prod(g.shape) for g in step.received.values())
        gradients = [*step.received.values(), *(each.gradient for each in step.sent)]
        if any("complex" in each.summary for each in gradients):
            raise UntraceableError(COMPLEX)
        if size > MAX_RESULTS or not positions or step.probe is None:
            return {}, None
        if size * len(step.sent) > self._calls or self._seconds <= 0:
            raise UntraceableError(BEYOND_BUDGET)
        self._calls -= size * len(step.sent)
        deadline = time.monotonic() + self._seconds
        probe, found = step.probe(), {position: Parts() for position in positions}
        for box, g in received.items():
            if g.is_none:
                continue
            by_position = all_terms(probe, box, g, positions, self._terms, deadline)
            self._seconds = deadline - time.monotonic()
            if by_position is None:
                raise UntraceableError(BEYOND_BUDGET)
            for position, terms in by_position.items():
                found[position][box] = terms
                self._terms -= len(terms.slopes)
        return found, probe


def _record(step: NodeStep, sent: Sent, found: dict[int, Parts], probe: Probe | None) -> Record:
    if sent.gradient.is_none:
        return {"terms": {}}
    if probe is None or (parts := found.get(sent.position)) is None:
        return {"untraced": "The pass failed at this node." if step.error else TOO_LARGE}
    flat = to_host(sent.gradient.array).ravel()
    try:
        odd = unexplained([(t, step.received[box]) for box, t in parts.items()], flat, probe)
    except UntraceableError as error:
        return {"untraced": str(error)}
    record: Record = {"terms": {box: _packed(terms, flat.size) for box, terms in parts.items()}}
    if odd.size:
        record |= {"untraced": NOT_FINITE, "untraced_at": odd.tolist()}
    element = Numbers(flat.reshape(sent.gradient.shape)).sample
    if element and (at := np.ravel_multi_index(element.index, element.shape)) not in odd:
        pairs = [
            (to_host(step.received[box].array).flat[terms.results[n]], terms.slopes[n])
            for box, terms in parts.items()
            for n in np.flatnonzero(terms.elements == at)
        ]
        record["example"] = {"place": element.place, "arithmetic": _sum(pairs, element.value)}
    return record


def _packed(terms: Terms, size: int) -> Record:
    slopes, which = np.unique(terms.slopes, return_inverse=True)
    return {
        "counts": np.bincount(terms.elements, minlength=size).tolist(),
        "steps": np.diff(terms.results, prepend=0).tolist(),
        "slopes": as_json(slopes),
        "which": which.tolist(),
    }


def _sum(pairs: list[tuple[float, float]], total: float) -> str:
    """`0.5 * 2 + 1 * 3 = 4`. Of a long sum, the largest terms and then the rest as one number."""
    if not pairs:
        return format_number(total)
    first = pairs
    if len(pairs) > TERMS_WRITTEN:
        pairs = sorted(pairs, key=lambda pair: -abs(float(pair[0]) * pair[1]))
        first = pairs[:3]
    names = {
        f"{name}{n}": x for n, pair in enumerate(first) for name, x in zip("gs", pair, strict=True)
    }
    parts = [f"g{n} * s{n}" for n in range(len(first))]
    if rest := pairs[len(first) :]:
        names["rest"] = sum(float(g) * slope for g, slope in rest)
    working = work_out(" + ".join(parts + ["rest"] * bool(rest)), names, total)
    more = f" [{len(rest):,} more terms]" * bool(rest)
    return str(working._replace(numbers=working.numbers + more))
