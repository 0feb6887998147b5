"""`backward_steps` as records."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from ....autograd.define import read_rest
from ....autograd.several import SeveralNode, read_out
from ....autograd.steps import Contribution, Step, Steps
from ....core.accumulators import Gradient, Sparse, add_gradients
from ....core.meta import AutogradMeta
from ....core.modes import current
from ....core.node import FreedGraphError, Node
from ....core.rules import Rule
from ....core.tensor import Tensor, unwrap
from ...model.formula import RuleSource
from ...model.steps import Argument, NodeStep, PassSteps, Sent
from ..roles import undoing
from ..textbook import source_of
from ..untouched import UsersRules
from .lending import lend
from .probing import probe_for, watch_rules

KEEP_THEM = "To step through this graph, call viz.stepper before backward()."
BLOCK_EXIT = (
    "The end of a cond. Each result's gradient goes into the arm that ran. Each operand also gets "
    "zeros, so it has a gradient even if that arm did not use it."
)


class PassReader(Steps):
    """Also keeps what each rule returned, which the engine sums or casts, and then reuses."""

    def __init__(self, output: Tensor, gradient: Any, ids: dict[AutogradMeta, str]) -> None:
        super().__init__(output, gradient)
        self._ids, self._accumulator = ids, current.mode.accumulator
        self._raw: dict[int, Any] = {}  # by operand, for the latest node
        self._arrivals: dict[tuple[int, int], int] = {}  # by the sender's sequence and the operand
        self._sources: dict[Any, RuleSource] = {}  # by function
        self._boxes: dict[Any, list[str]] = defaultdict(list)  # by node
        for meta in sorted(self.expected, key=lambda meta: meta.slot):
            self._boxes[meta.node].append(ids[meta])
        rules = UsersRules()
        self._own = {node: own for node in self._boxes if (own := watch_rules(node, rules))}

    def sent(self, node: Node, position: int, raw: Gradient, fitted: Gradient, owned: bool) -> None:
        super().sent(node, position, raw, fitted, owned)
        if raw is not fitted and not isinstance(raw, Sparse):
            self._raw[position] = lend(raw).array.copy()

    def read(self) -> PassSteps:
        expected = {self._ids[meta]: count for meta, count in self.expected.items()}
        results = {box: boxes for boxes in self._boxes.values() for box in boxes}
        freed = any(node.freed and node.saved for node in self._boxes)
        return PassSteps(lend(self.seed), expected, results, self._run(), self._accumulator, freed)

    def _run(self) -> Iterator[NodeStep]:
        while True:
            try:
                step = next(self)
            except StopIteration:
                return
            except Exception as error:
                if isinstance(error, FreedGraphError):
                    error.add_note(KEEP_THEM)
                assert self.step is not None
                yield self._record(self.step, error)
            else:
                yield self._record(step)

    def _record(self, step: Step, error: Exception | None = None) -> NodeStep:
        node, ids = step.node, self._ids
        received = {ids[meta]: lend(g) for meta, g in step.received.items()}
        record = NodeStep(self._boxes[node], received, op=node.name, error=error)
        record.before_hooks = {ids[meta]: lend(g) for meta, g in step.before_hooks.items()}
        # After an error, the last contribution may not have reached its accumulator.
        delivered = [each for each in step.sent if each.count]
        record.sent = [self._sent(node, each) for each in delivered]
        for each in {each.rule: each for each in delivered}.values():
            record.arguments |= self._arguments(node, each)
        record.ready = [self._boxes[ready] for ready in step.ready]
        record.ready_count, record.freed_bytes = step.ready_count, step.freed_bytes
        record.about = BLOCK_EXIT * (node.name == "block_exit")
        if node.op is None:
            for meta, g in step.received.items():  # with nothing owned, a sum is a new array
                total = g if meta.grad is None else add_gradients(unwrap(meta.grad), unwrap(g))
                record.grad_after = lend(total)
        elif error is not None:
            wanted = {node.op.input_name(position) for position in node.edges}
            rules = (rule for rule in node.op.rules if rule.input in wanted)
            record.unfinished = [self._source(node, rule) for rule in rules]
        else:
            results = {ids[meta]: meta for meta in step.received}
            record.probe = partial(probe_for, node, results, self._own.get(node, []))
        return record

    def _source(self, node: Node, rule: Rule) -> RuleSource:
        if rule.function not in self._sources:
            source = self._sources[rule.function] = source_of(rule.function)
            if isinstance(node, SeveralNode) or rule.input == node.op.variadic:
                source.body = []  # it takes or returns a list, which has no one formula
        return self._sources[rule.function]

    def _arguments(self, node: Node, sent: Contribution) -> dict[str, Argument]:
        arguments, reads = {}, dict(zip(sent.rule.parameters, sent.rule.reads, strict=True))
        for name, value in sent.arguments.items():
            read, position = reads[name]
            arguments[name] = argument = Argument(value, read in (Node.read, read_out, read_rest))
            if read is read_rest:
                argument.position = position
            elif argument.saved:
                argument.box = self._ids.get(node.inputs[position], "") if position >= 0 else ""
                argument.position = position
                argument.recomputed = node.saved.get(position) in self.recomputed
        return arguments

    def _sent(self, node: Node, each: Contribution) -> Sent:
        rule, gradient = each.rule, lend(each.gradient)
        raw = lend(self._raw.pop(each.position)) if each.position in self._raw else gradient
        source, target = self._source(node, rule), self._ids[each.target]
        sent = Sent(target, each.position, rule.input, source, gradient, raw, owned=each.owned)
        sent.broadcast = undoing(raw.shape, gradient.shape)
        self._arrivals[node.sequence, each.position] = each.count
        if each.count == each.expected:
            sent.total, sent.order = lend(each.total), [self._arrivals[e] for e in each.summed]
        else:
            sent.total = None if each.total is None else lend(each.total)
            sent.order = None if self._accumulator == "eager" else []
        return sent
