"""Ledgers: what each box has been sent, and the order in which those terms were added."""

from collections import defaultdict
from typing import Any, NamedTuple

from ..model.numbers import Numbers
from ..model.steps import NodeStep, PassSteps, Sent
from ..model.summaries import Record, as_text
from ..model.working import digits_for, work_out
from .tables import Tables

TERMS_SHOWN = 6  # every term at every step would make a recording quadratic


class Term(NamedTuple):
    number: int  # in order of arrival, from 1
    sender: str
    text: str  # empty for an array
    owned: bool | None
    value: Any  # None for an array, and for a gradient that is None


class Ledgers:
    """The terms that have arrived so far, for every box in the pass."""

    def __init__(self, backward: PassSteps, tables: Tables) -> None:
        self._expected, self._results, self._tables = backward.expected, backward.results, tables
        self._terms: dict[str, list[Term]] = defaultdict(list)

    def enter(self, step: NodeStep, sender: str, changes: dict[str, Record]) -> list[Record]:
        """Each receiver's ledger after this step. What its box must now show goes in `changes`."""
        for sent in step.sent:
            is_number = sent.gradient.whole and not sent.gradient.shape
            text = as_text(sent.gradient.summary) if is_number else ""
            terms = self._terms[sent.box]
            value = sent.gradient.array[()] if text and not sent.gradient.is_none else None
            terms.append(Term(len(terms) + 1, sender, text, sent.owned, value))
        ledgers = []
        for box, last in {sent.box: sent for sent in step.sent}.items():
            ledger, change = self._ledger(last), changes.setdefault(box, {})
            change["count"] = ledger["count"]
            if last.total is not None:
                change["gradient"] = self._tables.value(last.total)
                if last.total.shape:
                    ledger["total"] = change["gradient"]
            for sibling in self._results[box] if ledger["ready"] else ():
                changes.setdefault(sibling, {})["state"] = "ready"
            ledgers.append(ledger)
        return ledgers

    def _ledger(self, last: Sent) -> Record:
        """Its `sum` is `1 + 6 + 6`, or for arrays, who sent the terms."""
        arrived, siblings = self._terms[last.box], self._results[last.box]
        added = arrived if last.order is None else [arrived[number - 1] for number in last.order]
        return {
            "box": last.box,
            "count": len(arrived),
            "expected": self._expected[last.box],
            "ready": all(len(self._terms[each]) == self._expected[each] for each in siblings),
            "sum": _sum(added, last.total) if added else " and ".join(_words(arrived)),
            "held": not added,
            "arrivals": [*map(_arrival, _elided(arrived))],
            "order": ["…" if isinstance(t, int) else f"#{t.number}" for t in _elided(added)],
        }


def _arrival(term: Term | int) -> Record:
    if isinstance(term, int):
        return {"more": term}
    return {"number": term.number, "sender": term.sender, "text": term.text, "owned": term.owned}


def _words(terms: list[Term]) -> list[str]:
    return [
        f"… {term} more …" if isinstance(term, int) else term.text or f"from {term.sender}"
        for term in _elided(terms)
    ]


def _sum(terms: list[Term], total: Numbers | None) -> str:
    """A term that is None adds nothing."""
    end = ""
    if total is not None and total.whole and not total.shape and len(terms) > 1:
        end = f" = {as_text(total.summary)}"
        known = terms if len(terms) <= TERMS_SHOWN else []
        if numbers := {f"n{t.number}": t.value for t in known if t.value is not None}:
            working = work_out(" + ".join(numbers), numbers, total.array[()])
            terms = [t._replace(text=working.words.get(f"n{t.number}", t.text)) for t in terms]
            end = f" {working.equals} {working.result}"
    first, *later = _words(terms)
    return " + ".join([first, *(f"({w})" if w[0] == "-" else w for w in later)]) + end


def _elided(terms: list[Term]) -> list[Term | int]:
    """The first and the last terms, with a count of those between."""
    return [*terms[:2], len(terms) - 5, *terms[-3:]] if len(terms) > TERMS_SHOWN else [*terms]


def leaf_sum(earlier: Numbers, this_pass: Numbers, total: Numbers, tables: Tables) -> Record:
    """Earlier passes + this pass, with the digits that make it true."""
    extra: int | None = 0
    if not (earlier.is_none or this_pass.is_none) and total.summary["kind"] == "numbers":
        extra = digits_for("a + b", {"a": earlier.array, "b": this_pass.array}, total.array)
    return {
        "earlier": tables.value(earlier, extra or 0),
        "this_pass": tables.value(this_pass, extra or 0),
        "total": tables.value(total),
        **({"equals": "≈"} if extra is None else {}),
    }
