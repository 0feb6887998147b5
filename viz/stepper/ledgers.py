"""Ledgers: what each accumulator has been sent, and the order in which it added those terms."""

from __future__ import annotations

from collections import defaultdict
from typing import Any, NamedTuple

from ...autograd.steps import Contribution
from ...core.meta import AutogradMeta
from ...core.modes import current
from ...core.node import Node

TERMS_SHOWN = 6  # every term at every step would make a recording quadratic


class Term(NamedTuple):
    number: int  # in order of arrival, from 1
    sender: str
    text: str  # empty for an array
    owned: bool


class Ledgers:
    """The terms that have arrived so far, for every value in the pass."""

    def __init__(self) -> None:
        self.accumulator = current.mode.accumulator
        self._terms: dict[AutogradMeta, list[Term]] = defaultdict(list)
        self._by_edge: dict[tuple[int, int], Term] = {}

    def enter(self, node: Node, sent: Contribution, sender: str, text: str) -> None:
        term = self._by_edge[node.sequence, sent.position] = Term(
            sent.count, sender, text, sent.owned
        )
        self._terms[sent.target].append(term)

    def count(self, meta: AutogradMeta) -> int:
        return len(self._terms[meta])

    def record(self, last: Contribution) -> dict[str, Any]:
        """The ledger of `last.target`, just after it took `last`."""
        arrived = self._terms[last.target]
        complete = last.count == last.expected
        if complete:
            added = [self._by_edge[edge] for edge in last.summed]
        else:  # the engine lists only the first terms of an unfinished sum
            added = arrived if self.accumulator == "eager" else []
        words = [
            f"… {term} more …" if isinstance(term, int) else term.text or f"from {term.sender}"
            for term in _elided(added or arrived)
        ]
        later = (f"({word})" if word[0] == "-" else word for word in words[1:])
        return {
            "count": last.count,
            "expected": last.expected,
            "sum": " + ".join([words[0], *later]) if added else " and ".join(words),
            "held": not added and not complete,
            "arrivals": [
                {"more": term} if isinstance(term, int) else term._asdict()
                for term in _elided(arrived)
            ],
            "order": ["…" if isinstance(t, int) else f"#{t.number}" for t in _elided(added)],
        }


def _elided(terms: list[Term]) -> list[Term | int]:
    """The first and the last terms, with a count of those between."""
    return [*terms[:2], len(terms) - 5, *terms[-3:]] if len(terms) > TERMS_SHOWN else [*terms]
