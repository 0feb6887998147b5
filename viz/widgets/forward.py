"""One run of forward mode as JSON, in the form of a backward pass's (see recording.py).

A box's `gradient` is here its tangent, and what a step has `sent` along an edge is that operand's
term. The first step shows the inputs, and the last the outputs or the error. Neither has `boxes`.
"""

from typing import Any

from ..fold.folding import Folded
from ..model.expressions import bracketed, substitute
from ..model.graph import Graph
from ..model.numbers import Numbers
from ..model.summaries import Record
from ..model.tangents import ForwardRun, TangentStep, TangentTerm
from ..model.words import format_number, shorten
from ..model.working import work_out
from .headlines import Headlines
from .recording import recording_of
from .rules import error_card
from .stills import PassStills
from .tables import Tables, line_of
from .views import BEYOND_BUDGET

INPUTS = (
    "A tangent says how fast a value changes as the inputs move in this direction. That of x is "
    "written dx. Each op works out its result's tangent as soon as it has the result."
)
OUTPUTS = "This is the Jacobian times the inputs' tangents. It took one forward pass."
TERMS_WRITTEN = 4  # in a headline


def tangent_name(name: str) -> str:
    """`dh`, or `d(h @ W)`."""
    return f"d{name}" if name.rstrip("'").replace("_", "").isalnum() else f"d({name})"


class ForwardRecorder:
    def __init__(self, run: ForwardRun) -> None:
        self._run, self._tables = run, Tables()
        self._boxes = {box.id: box for box in run.graph.boxes}
        self._headlines = Headlines(run.graph, {})

    def record(self, top: Folded, views: list[Record]) -> Record:
        run = self._run
        first = self._end("The inputs' tangents", INPUTS, [*run.inputs.items()])
        first["changes"] = {box: {"state": "waiting"} for step in run.steps for box in step.made}
        for each in first["made"]:
            first["changes"][each["box"]] = {"state": "given", "gradient": each["tangent"]}
        if run.error is None:
            last = self._end("The output's tangent", OUTPUTS, run.outputs)
        else:
            last = self._end("An error", "", []) | {"failure": error_card(run.error), "op": ""}
            last |= {"line": line_of(run.error_at), "headlines": []}
        steps = [first, *map(self._step, run.steps), last]
        return recording_of(run.graph, top, views, steps, self._tables) | {
            "forward": run.name,
            "beyond_budget": BEYOND_BUDGET + "give a larger depth=, or step through a part of f.",
        }

    def _name(self, box: str) -> str:
        return self._boxes[box].name if box else "…"

    def _named(self, box: str, tangent: Numbers, name: str = "") -> Record:
        name = tangent_name(name or self._name(box))
        return {"box": box, "name": name, "tangent": self._tables.value(tangent)}

    def _end(self, title: str, about: str, tangents: list[tuple[str, Numbers]]) -> Record:
        record: Record = {"kind": "end", "title": title, "about": about, "boxes": [], "sent": []}
        made = [self._named(*each) for each in tangents]
        return record | {"made": made, "in_sight": [box for box, _ in tangents[:4]], "changes": {}}

    def _step(self, step: TangentStep) -> Record:
        results = list(step.made)
        names = self._headlines.names(results)
        made = [self._named(box, tangent, names[box]) for box, tangent in step.made.items()]
        operands = [names.get(box) or self._name(box) for box in step.operands]
        sent = [self._term(term, step, operands[term.position]) for term in step.terms]
        total = self._total(step, operands, names[results[0]])
        record: Record = {
            "kind": "op",
            "boxes": results,
            "op": step.op,
            "line": line_of(step.source),
            "headlines": [f"{', '.join(each['name'] for each in made[:4])} = {total}"],
            "sent": sent,
            "made": made,
            "summed": sum(term.part is not None for term in step.terms) > 1,
            "changes": {m["box"]: {"state": "done", "gradient": m["tangent"]} for m in made},
        }
        tangent = step.made[results[0]]
        if record["summed"] and len(results) == 1 and not tangent.shape and len(sent) <= 8:
            parts = {f"n{i}": _number(term.part) for i, term in enumerate(step.terms)}
            working = work_out(" + ".join(parts), parts, _number(tangent))
            record["sum"] = f"{made[0]['name']} = {working}"
        if all(term.tangent.finite for term in step.terms):
            for each, out in zip(made, step.made.values(), strict=True):
                if not out.finite:
                    what = "holds nan or inf" if out.shape else f"is {format_number(_number(out))}"
                    title = f"{each['name']} {what}, though the tangents that came in are finite."
                    record["warning"] = {"title": title}
        return record

    def _term(self, term: TangentTerm, step: TangentStep, name: str) -> Record:
        record = self._named(step.operands[term.position], term.tangent, name)
        record["edges"] = [f"{box}:{term.position}" for box in step.made]
        if term.part is not None:
            record["gradient"] = self._tables.value(term.part)
        if term.rule is not None:
            record["rule"], record["returned_at"] = self._tables.rule(term.rule), term.line
        return record | {"how": term.how, "working": term.working}

    def _total(self, step: TangentStep, operands: list[str], out: str) -> str:
        """The terms in the user's names. One with no short form is a Jacobian times a tangent."""
        words = {"out": out}
        for at, name in enumerate(operands):
            words[f"x{at}"], words[f"d{at}"] = name, tangent_name(name)
        result, terms = self._boxes[next(iter(step.made))], []
        of = bracketed(out) if result.named and len(step.made) == 1 else step.op
        for written, term in zip(step.written[:TERMS_WRITTEN], step.terms, strict=False):
            name = operands[term.position]
            unread = f"(∂{of}/∂{bracketed(name)}) {tangent_name(name)}"
            terms.append(substitute(written, words) if written else unread)
        terms += ["…"] * (len(step.written) > TERMS_WRITTEN)
        total = terms[0] + "".join(f" - {t[1:]}" if t[0] == "-" else f" + {t}" for t in terms[1:])
        alone = step.terms[0].tangent.shape if total.lstrip("-") in words.values() else result.shape
        return total + "  # broadcast" * (alone != result.shape)


def _number(scalar: Any) -> float:
    return float(scalar.summary["values"][0][0])


class ForwardStills(PassStills):
    def _key(self, graph: Graph) -> str:
        return "A d before a name means the tangent of that value."

    def _caption_lines(self, step: Record) -> list[str]:
        if step["kind"] == "op":
            return list(step["headlines"])
        if not self._style.values:
            return [", ".join(each["name"] for each in step["made"])]
        return [f"{m['name']} = {self._text(m['tangent'])}" for m in step["made"]]

    def _label(self, sent: list[Record]) -> str:
        if len(sent) != 1:
            return f"{len(sent):,} terms" if sent else ""
        if not self._style.values:
            return shorten(sent[0]["name"], 24)
        return super()._label(sent) if "gradient" in sent[0] else ""
