"""Ledgers: what each box has been sent, and the order in which those terms were added."""

from collections import defaultdict
from typing import NamedTuple

from ..model.steps import NodeStep, PassSteps, Sent
from ..model.summaries import Record, as_text
from .tables import Tables

TERMS_SHOWN = 6  # every term at every step would make a recording quadratic


class Term(NamedTuple):
    number: int  # in order of arrival, from 1
    sender: str
    text: str  # empty for an array
    owned: bool | None


class Ledgers:
    """The terms that have arrived so far, for every box in the pass."""

    def __init__(self, backward: PassSteps, tables: Tables) -> None:
        self._expected, self._results, self._tables = backward.expected, backward.results, tables
        self._terms: dict[str, list[Term]] = defaultdict(list)

    def enter(self, step: NodeStep, sender: str, changes: dict[str, Record]) -> list[Record]:
        """Each receiver's ledger after this step. What its box must now show goes in `changes`."""
        for sent in step.sent:
            text = "" if sent.gradient.shape else as_text(sent.gradient.summary)
            terms = self._terms[sent.box]
            terms.append(Term(len(terms) + 1, sender, text, sent.owned))
        ledgers = []
        for box, last in {sent.box: sent for sent in step.sent}.items():
            ledger, change = self._ledger(last), changes.setdefault(box, {})
            change["count"] = ledger["count"]
            if last.total is not None:
                change["gradient"] = self._tables.value(last.total)
                if last.total.shape:
                    ledger["total"] = change["gradient"]
                elif ledger["count"] > 1:
                    ledger["sum"] += f" = {as_text(last.total.summary)}"
            for sibling in self._results[box] if ledger["ready"] else ():
                changes.setdefault(sibling, {})["state"] = "ready"
            ledgers.append(ledger)
        return ledgers

    def _ledger(self, last: Sent) -> Record:
        """Its `sum` is `1 + 6 + 6`, or for arrays, who sent the terms."""
        arrived, siblings = self._terms[last.box], self._results[last.box]
        added = arrived if last.order is None else [arrived[number - 1] for number in last.order]
        words = [
            f"… {term} more …" if isinstance(term, int) else term.text or f"from {term.sender}"
            for term in _elided(added or arrived)
        ]
        later = (f"({word})" if word[0] == "-" else word for word in words[1:])
        return {
            "box": last.box,
            "count": len(arrived),
            "expected": self._expected[last.box],
            "ready": all(len(self._terms[each]) == self._expected[each] for each in siblings),
            "sum": " + ".join([words[0], *later]) if added else " and ".join(words),
            "held": not added,
            "arrivals": [
                {"more": t} if isinstance(t, int) else t._asdict() for t in _elided(arrived)
            ],
            "order": ["…" if isinstance(t, int) else f"#{t.number}" for t in _elided(added)],
        }


def _elided(terms: list[Term]) -> list[Term | int]:
    """The first and the last terms, with a count of those between."""
    return [*terms[:2], len(terms) - 5, *terms[-3:]] if len(terms) > TERMS_SHOWN else [*terms]
