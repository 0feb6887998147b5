"""One backward pass as plain data, fit for JSON.

The engine's steps are summarised as they come, and dropped, so no tensor is copied for long. A
recording holds:

    views     the pictures, with a blank for each gradient (see views.py)
    names     each box's name, by id
    values    summaries, ready to draw; steps refer to them by position
    rules     the source of each rule, likewise
    accumulator   which one ran
    frames    each frame's title, and the frame around it, by id
    steps     the seed, then one step per node; each lists the `changes` that it makes to boxes
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np

from ...autograd.several import SeveralNode, read_out
from ...autograd.steps import Contribution, Step
from ...core.accumulators import Gradient, add_gradients
from ...core.devices import NUMBERS, is_array
from ...core.meta import AutogradMeta
from ...core.node import FreedGraphError, Node
from ...core.rules import broadcast_axes
from ...core.tensor import Tensor, unwrap
from ..focus import focus_on
from ..folding import check_depth, fold
from ..graph import Graph
from ..records import outline
from ..values import format_number, summarise
from .drawable import Record, drawable
from .elements import Element, SampledSteps, first_fault
from .formula import Formula, Source
from .ledgers import Ledgers
from .questions import ask
from .views import beyond_budget, record_views

ITEMS_SHOWN = 8  # of a list of saved values
KEEP_THEM = "To step through this graph, call viz.stepper before backward()."
STEP_LESS = (
    "Step through an earlier result, run fewer steps, or .detach() the part that you do not need. "
    "mg.backward_steps walks a graph of any size."
)

Depth = int | Literal["all"] | None


def record_pass(
    loss: Tensor, gradient: Any, depth: Depth, focus: Tensor | None
) -> tuple[Graph, Record]:
    """The graph of `loss` as it is first shown, and the recording of its backward pass."""
    check_depth(depth)
    steps = SampledSteps(loss, gradient)
    with np.errstate(all="ignore"):
        graph, ids, fill = outline(loss, way_out=STEP_LESS)
        shown = graph if focus is None else focus_on(graph, ids, focus)
        top = fold(shown, depth, fill)
        views = record_views(shown, top)
        recorder = Recorder(steps, ids, graph)
        records = recorder.run(loss.autograd_meta)
    for record in records:
        if not any(box in top.owner for box in record["boxes"]):
            record["unfocused"] = True
    return top.graph, {
        "views": views,
        "beyond_budget": beyond_budget(),
        "names": recorder.names,
        "accumulator": recorder.ledgers.accumulator,
        "frames": {
            frame.id: {"title": frame.title, "detail": frame.detail, "parent": frame.parent}
            for frame in graph.frames
        },
        "values": recorder.values,
        "rules": [source.text for source in recorder.sources],
        "steps": records,
    }


class Recorder:
    """Turns each of the engine's steps into a record."""

    def __init__(self, steps: SampledSteps, ids: dict[AutogradMeta, str], graph: Graph) -> None:
        self.steps = steps
        self.ids = ids
        self.boxes = {box.id: box for box in graph.boxes}
        self.names = {box.id: box.name for box in graph.boxes}
        self.ledgers = Ledgers()
        self.values: list[Record] = []
        self.sources: list[Source] = []
        self._value_numbers: dict[str, int] = {}
        self._source_numbers: dict[Callable[..., Any], int] = {}
        # For each gradient that is not finite, the first step that is to blame.
        self._origins: dict[AutogradMeta, int] = {}
        self._reached_leaves: list[int] = []
        self._outputs: dict[Node | None, list[AutogradMeta]] = defaultdict(list)
        for meta in sorted(steps.expected, key=lambda meta: meta.slot):
            self._outputs[meta.node].append(meta)

    def run(self, root: AutogradMeta) -> list[Record]:
        records = [self._seed(root)]
        while "failure" not in records[-1]:
            try:
                step = next(self.steps)
            except StopIteration:
                break
            except Exception as error:
                assert self.steps.step is not None
                records.append(self._step(self.steps.step, error))
            else:
                records.append(self._step(step))
                if fault := self._not_finite(step, len(records) - 1):
                    records[-1]["warning"] = fault
        # Only now is it known whether a NaN did harm: a later `where` may have discarded it.
        if self._reached_leaves:
            del records[min(self._reached_leaves) + 1 :]
            _fail(records[-1], records[-1].pop("warning"))
        return records

    def _seed(self, root: AutogradMeta) -> Record:
        seed = self._value(self.steps.seed)
        changes = {
            self.ids[meta]: {"state": "waiting", "count": 0, "expected": expected}
            for meta, expected in self.steps.expected.items()
        }
        changes[self.ids[root]].update(state="ready", count=1, gradient=seed)
        return {
            "kind": "seed",
            "boxes": [self.ids[root]],
            "seed": seed,
            "freed_already": any(node and node.freed and node.saved for node in self._outputs),
            "queue": [[self.ids[root]]],
            "queue_length": 1,
            "changes": changes,
        }

    def _step(self, step: Step, error: Exception | None = None) -> Record:
        node = step.node
        boxes = self._boxes(node)
        # After an error, the last contribution may not have reached its accumulator.
        delivered = [each for each in step.sent if each.count]
        changes: dict[str, Record] = {box: {"state": "done"} for box in boxes}
        record: Record = {
            "kind": "leaf" if node.op is None else "op",
            "boxes": boxes,
            "op": node.name,
            "frame": self.boxes[boxes[0]].frame,
            "line": {"text": node.line.text, "place": _place(node)},
            "received": [self._received(step, meta, changes) for meta in step.received],
            "arguments": self._arguments(node, delivered),
            "sent": [self._sent(step, each) for each in delivered],
            "ledgers": self._ledgers(node, delivered, changes),
            "queue": [self._boxes(ready) for ready in step.ready],
            "queue_length": step.ready_count,
            "freed_bytes": step.freed_bytes,
            "changes": changes,
        }
        if error is None and (question := ask(step, record["sent"])):
            record["question"] = question
        if node.op is None and step.received:
            record["leaf"] = self._leaf(*next(iter(step.received.items())))
        if error is not None and node.op is not None:
            rules = [rule for rule in node.op.rules if rule.input in _wanted_inputs(node)]
            record["unfinished"] = [self._source(rule.function) for rule in rules]
        if about := self._about(node):
            record["about"] = about
        if error is not None:
            _fail(record, _explain(error))
        return record

    def _about(self, node: Node) -> str:
        """A sentence for a node that the user did not write as an op."""
        box = self.boxes[self._boxes(node)[0]]
        if node.name == "block_exit":
            return (
                "The end of a cond. Each result's gradient goes into the arm that ran. Each "
                "operand also gets zeros, so it has a gradient even if that arm did not use it."
            )
        if box.slots is not None:
            verb = "wrote" if box.slots.verb == "write" else "read"
            return f"This {verb} slot {box.slots.slot} of {box.slots.array}."
        return "This stands for the whole array, and sends every slot zeros." * (
            box.kind == "token"
        )

    def _received(self, step: Step, meta: AutogradMeta, changes: dict[str, Record]) -> Record:
        record = {"box": self.ids[meta], "gradient": self._value(step.received[meta])}
        changes[self.ids[meta]]["gradient"] = record["gradient"]
        if meta in step.before_hooks:
            record["before_hooks"] = self._value(step.before_hooks[meta])
        return record

    def _arguments(self, node: Node, sent: list[Contribution]) -> list[Record]:
        """What the rules read: saved values as numbers, and shapes and settings as text."""
        records: dict[str, Record] = {}
        for each in {each.rule: each for each in sent}.values():
            kinds = dict(zip(each.rule.parameters, each.rule.reads, strict=True))
            for name, value in each.arguments.items():
                read, position = kinds[name]
                if read not in (Node.read, read_out):
                    records[name] = {"text": _shortened(str(value))}
                elif isinstance(value, list):
                    for number, item in enumerate(value[:ITEMS_SHOWN]):
                        records[f"{name}[{number}]"] = {"value": self._value(item)}
                elif name not in records:
                    records[name] = {"value": self._value(value)}
                    if position >= 0 and isinstance(node.inputs[position], AutogradMeta):
                        records[name]["box"] = self.ids[node.inputs[position]]
                    if node.saved.get(position) in self.steps.recomputed:
                        records[name]["recomputed"] = True
        return [{"name": name, **record} for name, record in records.items()]

    def _sent(self, step: Step, sent: Contribution) -> Record:
        record: Record = {
            "box": self.ids[sent.target],
            "edges": [f"{box}:{sent.position}" for box in self._boxes(step.node)],
            "input": sent.rule.input,
            "rule": self._source(sent.rule.function),
            "gradient": self._value(sent.gradient),
        }
        if sent.raw_shape not in (None, sent.target.shape):
            axes = broadcast_axes(sent.raw_shape or (), sent.target.shape)
            over = f"{'axis' if len(axes) == 1 else 'axes'} {', '.join(map(str, axes))}"
            record["broadcast"] = f"{sent.raw_shape} → sum over {over} → {sent.target.shape}"
        if formula := self._formula(step, sent):
            record["returned_at"] = formula.line
            element = self.steps.samples[sent.position]
            if formula.scalar and not sent.target.shape:
                record["numbers"] = _shortened(formula.with_numbers())
            elif element and (one := formula.at(element.index, element.shape)):
                numbers, result = _shortened(one.with_numbers()), format_number(element.value)
                if numbers != result:
                    arithmetic = f"{numbers} = {result}"
                    record["example"] = {"place": element.place, "arithmetic": arithmetic}
        return record

    def _formula(self, step: Step, sent: Contribution) -> Formula | None:
        if (
            sent.gradient is None
            or isinstance(step.node, SeveralNode)
            or sent.rule.input == step.node.op.variadic
        ):
            return None
        source = self.sources[self._source(sent.rule.function)]
        return source.formula(unwrap(step.gradient), sent.arguments)

    def _ledgers(
        self, node: Node, sent: list[Contribution], changes: dict[str, Record]
    ) -> list[Record]:
        """Each receiver's sum so far: `1 + 6 + 6 = 13`, or for arrays, who sent the terms."""
        sender = ", ".join(self.names[box] for box in self._boxes(node)[:3])
        for each in sent:
            is_number = not each.target.shape or each.gradient is None
            term = self.values[self._value(each.gradient)]["text"] if is_number else None
            self.ledgers.enter(node, each, sender, term or "")

        ledgers = []
        for meta, last in {each.target: each for each in sent}.items():
            box, siblings = self.ids[meta], self._outputs[meta.node]
            ready = all(self.ledgers.count(each) == self.steps.expected[each] for each in siblings)
            ledger: Record = {"box": box, "ready": ready, **self.ledgers.record(last)}
            change = changes.setdefault(box, {})
            change["count"] = last.count
            if last.total is not None or last.count == last.expected:
                change["gradient"] = total = self._value(last.total)
                if meta.shape:
                    ledger["total"] = total
                elif last.count > 1:
                    ledger["sum"] += f" = {self.values[total]['text']}"
            for sibling in siblings if ready else ():
                changes.setdefault(self.ids[sibling], {})["state"] = "ready"
            ledgers.append(ledger)
        return ledgers

    def _leaf(self, meta: AutogradMeta, gradient: Gradient) -> Record:
        """What `backward` would leave in `.grad`. With nothing owned, the sum is a new array."""
        if not meta.requires_grad:
            return {"frozen": True}
        earlier = meta.grad
        total = gradient if earlier is None else add_gradients(unwrap(earlier), unwrap(gradient))
        parts = {"earlier": earlier, "this_pass": gradient, "total": total}
        return {name: self._value(value) for name, value in parts.items()}

    def _not_finite(self, step: Step, number: int) -> Record | None:
        """The first NaN or infinity that this step made: in a hook, in a rule, or in a sum.

        Those that it only passed on are followed, to see whether they reach a leaf.
        """
        faults, causes = [], []
        for meta, gradient in step.received.items():
            if element := first_fault(gradient):
                hooked = meta in step.before_hooks and not first_fault(step.before_hooks[meta])
                if hooked or meta not in self._origins:
                    cause = "A hook returned it." if hooked else "It is the seed."
                    faults.append(self._fault_record(meta, element, [cause]))
                    self._origins[meta] = number
                causes.append(self._origins[meta])
        if step.node.op is None:
            self._reached_leaves += causes
        for sent in step.sent:
            element, origin = self.steps.samples[sent.position], None
            if element and not element.finite:
                origin = min(causes, default=number)
                if not causes:
                    faults.append(self._rule_fault(step, sent, element))
            elif sent.target not in self._origins and (
                element := first_fault(sent.gradient) or first_fault(sent.total)
            ):
                cause = f"Finite terms made too large a sum for {sent.target.dtype}."
                faults.append(self._fault_record(sent.target, element, [cause]))
                origin = number
            if origin is not None:
                self._origins[sent.target] = min(origin, self._origins.get(sent.target, origin))
        return faults[0] if faults else None

    def _rule_fault(self, step: Step, sent: Contribution, element: Element) -> Record:
        formula = self._formula(step, sent)
        if formula and not formula.scalar:
            formula = formula.at(element.index, element.shape)
        notes = [
            f"The saved value {name} was already {format_number(found.value)} in the forward pass."
            for name, value in (formula.names if formula else sent.arguments).items()
            if (is_array(value) or isinstance(value, NUMBERS)) and (found := first_fault(value))
        ]
        record = self._fault_record(sent.target, element, notes)
        if formula:
            stages = [formula.with_numbers(), format_number(element.value)]
            record["arithmetic"] = " = ".join(stages)
            if (operation := formula.first_fault()) not in (None, stages[0]):
                notes.append(f"The operation at fault is {operation}.")
        return record

    def _fault_record(self, meta: AutogradMeta, element: Element, notes: list[str]) -> Record:
        name = self.names[self.ids[meta]]
        where = f" at {element.place}" if element.place else ""
        title = f"The gradient for {name} is {format_number(element.value)}{where}."
        return {"title": title, "notes": notes}

    def _boxes(self, node: Node) -> list[str]:
        return [self.ids[meta] for meta in self._outputs[node]]

    def _value(self, value: Any) -> int:
        """A gradient is sent, summed and received, but its summary is stored once."""
        record = drawable(summarise(value))
        number = self._value_numbers.setdefault(json.dumps(record), len(self.values))
        if number == len(self.values):
            self.values.append(record)
        return number

    def _source(self, function: Callable[..., Any]) -> int:
        number = self._source_numbers.setdefault(function, len(self.sources))
        if number == len(self.sources):
            self.sources.append(Source(function))
        return number


def _explain(error: Exception) -> Record:
    """The engine's own message. It indents the lines that point at the user's code."""
    title, *notes = "\n".join([str(error), *getattr(error, "__notes__", ())]).split("\n")
    if not type(error).__module__.startswith("minigrad."):
        title = f"{type(error).__name__}: {title}"
    if isinstance(error, FreedGraphError):
        notes.append(KEEP_THEM)
    return {"title": title, "notes": notes}


def _wanted_inputs(node: Node) -> Iterable[str]:
    assert node.op is not None
    return {node.op.input_name(position) for position in node.edges}


def _fail(record: Record, failure: Record) -> None:
    record["failure"] = failure
    for box in record["boxes"]:
        record["changes"][box]["state"] = "failed"


def _place(node: Node) -> str:
    return str(node.line._replace(text=""))


def _shortened(text: str, width: int = 200) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"
