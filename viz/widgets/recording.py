"""One backward pass as JSON, for web/backward/player.js.

The reader's steps are summarised as they come, and dropped. A recording holds:

    views         the pictures, with a blank for each gradient (see views.py)
    names         each box's name, by id
    symbols       the same as maths, for the boxes of the pass; `loss` is what is differentiated
    values        summaries, ready to draw; steps refer to them by position
    value_of      for each box whose forward value is still known, the position of that
    rules         the source of each rule, likewise
    accumulator   which one ran
    leaves_first  whether a leaf that is ready goes to the head of the queue, as in PyTorch
    paths         turns and blocks: each has a title, and the position of the one around it
    steps         the seed, then one step per node; each lists the `changes` that it makes to boxes
"""

from typing import Any

import numpy as np

from ..fold.folding import Folded
from ..model.graph import Box, Graph
from ..model.numbers import Numbers, Summarised
from ..model.origins import Origins
from ..model.reader import Reader
from ..model.steps import NodeStep
from ..model.summaries import NOT_KEPT, Record
from .headlines import Headlines
from .ledgers import Ledgers, leaf_sum
from .questions import ask
from .rules import argument_records, error_card, origin_card, sent_record
from .tables import Tables, line_of
from .terms import TermFinder
from .views import BEYOND_BUDGET


def recording_of(
    graph: Graph, top: Folded, views: list[Record], steps: list[Record], tables: Tables
) -> Record:
    """What the recordings of both modes hold. It also gives each step and each fold its path."""
    for record in (record for record in steps[1:] if record["boxes"]):
        record["path"] = tables.path(top.path_to(record["boxes"][0]))
    for view in views:
        for box, fold in view["folds"].items():
            fold["path"] = tables.path(top.path_to(box))
    return {
        "views": views,
        "names": {box.id: box.name for box in graph.boxes},
        "paths": tables.paths,
        "values": tables.values,
        "rules": [rule.text for rule in tables.rules],
        "steps": steps,
    }


class PassRecorder:
    def __init__(self, reader: Reader, gradient: Any) -> None:
        self._reader, self._backward, self.tables = reader, reader.backward(gradient), Tables()
        self._ledgers = Ledgers(self._backward, self.tables)
        self._headlines = Headlines(reader.graph, self._backward.expected, self._backward.seed)
        self._terms = TermFinder()

    def record(self, top: Folded, views: list[Record]) -> Record:
        """`top` is the graph as it is first shown, and `views` are its pictures."""
        steps = self._run()
        for record in steps:
            if not any(box in top.owner for box in record["boxes"]):
                record["unfocused"] = True
        values = ((box.id, self._value(box)) for box in reversed(self._reader.graph.boxes))
        value_of = {box: self.tables.value(x) for box, x in values if x is not None}
        return recording_of(self._reader.graph, top, views, steps, self.tables) | {
            "beyond_budget": BEYOND_BUDGET
            + "call viz.stepper with a larger depth=, with focus=tensor, or on an earlier result.",
            "symbols": {box: self._headlines.symbol(box) for box in self._backward.expected},
            "loss": self._headlines.loss,
            "value_of": value_of,
            "accumulator": self._backward.accumulator,
            "leaves_first": self._backward.leaves_first,
        }

    def _value(self, box: Box) -> Numbers | None:
        """What the forward pass made, if a summary was remembered or anything still holds it."""
        if box.kind not in ("leaf", "constant", "result"):
            return None
        self._reader.fill(box)
        if box.value is None or box.value == NOT_KEPT:
            return self._reader.value(box) if box.kind == "result" else None
        return None if box.changed else Summarised(box.value)

    @np.errstate(all="ignore")
    def _run(self) -> list[Record]:
        records, origins, boxes = [self._seed()], Origins(), self._reader.boxes
        harmful = []  # the steps whose NaN reached a leaf
        for step in self._backward.steps:
            records.append(record := self._step(step))
            if step.error is not None:
                _fail(record, error_card(step.error))
                continue
            if made := origins.follow(step):
                record["warning"] = origin_card(step, made[0], boxes[made[0].box])
            if boxes[step.boxes[0]].is_leaf and not step.gradient.finite:
                harmful.append(origins.of[step.boxes[0]].step)
        # Only now is it known whether a NaN did harm: a later `where` may have discarded it.
        if harmful:
            del records[min(harmful) + 1 :]
            _fail(records[-1], records[-1].pop("warning"))
        return records

    def _seed(self) -> Record:
        output, seed = self._reader.graph.output, self.tables.value(self._backward.seed)
        changes = {
            box: {"state": "waiting", "count": 0, "expected": expected}
            for box, expected in self._backward.expected.items()
        }
        changes[output].update(state="ready", count=1, gradient=seed)
        return {
            "kind": "seed",
            "boxes": [output],
            "seed": seed,
            "freed_already": self._backward.freed_already,
            "queue": [[output]],
            "queue_length": 1,
            "changes": changes,
        }

    def _step(self, step: NodeStep) -> Record:
        box = self._reader.boxes[step.boxes[0]]
        sender = ", ".join(self._reader.boxes[each].name for each in step.boxes[:3])
        changes: dict[str, Record] = {each: {"state": "done"} for each in step.boxes}
        formulas = [step.formula(each) for each in step.sent]
        found, sent = self._terms.records(step), []
        for each, formula, terms in zip(step.sent, formulas, found, strict=True):
            sent.append(sent_record(step, each, formula, terms, self.tables))
            sent[-1]["headline"] = self._headlines.of(step, each, formula)
            sent[-1]["maths"] = self._headlines.maths(step, each, formula)
        record: Record = {
            "kind": "leaf" if box.is_leaf else "op",
            "boxes": step.boxes,
            "op": step.op,
            "about": step.about or _about(box),
            "line": line_of(box.source),
            "received": [self._received(step, each, changes) for each in step.received],
            "arguments": list(argument_records(step, self.tables)),
            "sent": sent,
            "ledgers": self._ledgers.enter(step, sender, changes),
            "queue": step.ready,
            "queue_length": step.ready_count,
            "freed_bytes": step.freed_bytes,
            "changes": changes,
            "unfinished": [self.tables.rule(rule) for rule in step.unfinished],
        }
        if step.error is None and (question := ask(step, formulas, sent, self._headlines)):
            record["question"] = question
        if step.grad_after is not None:
            earlier = self._reader.grad(box) or Numbers(None)
            sums = leaf_sum(earlier, step.gradient, step.grad_after, self.tables)
            record["leaf"] = sums if box.requires_grad else {"frozen": True}
        return record

    def _received(self, step: NodeStep, box: str, changes: dict[str, Record]) -> Record:
        record = {"box": box, "gradient": self.tables.value(step.received[box])}
        changes[box]["gradient"] = record["gradient"]
        if box in step.before_hooks:
            record["before_hooks"] = self.tables.value(step.before_hooks[box])
        return record


def _about(box: Box) -> str:
    """A sentence for a node that the user did not write as an op."""
    if box.slots is not None:
        verb = "wrote" if box.slots.verb == "write" else "read"
        return f"This {verb} slot {box.slots.slot} of {box.slots.array}."
    return "This stands for the whole array, and sends every slot zeros." * (box.kind == "token")


def _fail(record: Record, failure: Record) -> None:
    record["failure"] = failure
    for box in record["boxes"]:
        record["changes"][box]["state"] = "failed"
