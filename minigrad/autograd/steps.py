"""The backward pass, one node at a time.

`backward_steps` runs the real loop with a watcher that takes notes, and pauses it after each
node. It frees nothing and changes no `.grad`. PyTorch and Paddle have nothing like it.
"""

from __future__ import annotations

import math
import weakref
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ..core.accumulators import ACCUMULATORS, EagerAccumulator, Gradient
from ..core.devices import Shape
from ..core.meta import AutogradMeta
from ..core.modes import current
from ..core.node import Node
from ..core.rules import Rule
from ..core.tensor import Tensor, public, unwrap
from .grad import as_tensors
from .several import Part, Whole
from .sparse import Scatter, Zeros
from .watch import Watcher, as_watched_pass, pass_to_watch, watch

QUEUE_SHOWN = 8
RUNNING_TOTAL_SIZE = 1024  # copying a larger sum at each arrival would make a loop quadratic


@dataclass
class Contribution:
    """A gradient that a node sent along one edge."""

    position: int  # which operand
    target: AutogradMeta
    rule: Rule
    arguments: dict[str, Any]  # what the rule was given besides `g`, by name; not copies
    gradient: Any  # a Tensor, SparseRows, a Scatter for an index, or None
    raw_shape: Shape | None  # as the rule returned it, before broadcasting was undone
    owned: bool
    count: int = 0  # this was the target's count-th contribution,
    expected: int = 0  # of so many
    total: Any = None  # their sum, once complete; for a small tensor, the sum so far
    summed: list[tuple[int, int]] = field(default_factory=list)  # (sequence, position) of its terms


@dataclass
class Step:
    """What one node received and sent. The gradients are copies, so they stay as they were."""

    node: Node
    received: dict[AutogradMeta, Any] = field(default_factory=dict)  # by output, after hooks
    before_hooks: dict[AutogradMeta, Any] = field(default_factory=dict)  # if it has hooks
    sent: list[Contribution] = field(default_factory=list)
    ready: list[Node] = field(default_factory=list)  # the head of the queue, after this step
    ready_count: int = 0
    freed_bytes: int = 0  # of saved results that no later node needs

    @property
    def gradient(self) -> Any:
        """The gradient that came in; for an op with several outputs, the first that did."""
        return next(iter(self.received.values()), None)

    def __repr__(self) -> str:
        sent = ", ".join(f"{each.rule.input}: {each.gradient}" for each in self.sent)
        return f"<step {self.node.name}: received {self.gradient}, sent {{{sent}}}>"


def _snapshot(gradient: Gradient) -> Any:
    if isinstance(gradient, Zeros):
        return public(gradient.dense())
    if isinstance(gradient, Scatter):
        return replace(gradient, values=public(gradient.values.copy()))
    return None if gradient is None else public(gradient.copy())


class Steps(Watcher):
    """An iterator over the steps of one pass. After a failure, `step` is the unfinished one."""

    def __init__(self, output: Tensor, gradient: Any = None) -> None:
        self._output = as_tensors(output, "The output")[0]  # keeps the graph alive
        self._pass = pass_to_watch(output, gradient)
        watch(self._pass, weakref.proxy(self))  # no cycle, so stopping early frees it all
        self._nodes = self._pass.run()
        ((_, root, _, seed, _),) = self._pass.ready
        self.seed = _snapshot(seed)
        self.expected: dict[AutogradMeta, int] = {}
        new_accumulator = ACCUMULATORS[current.mode.accumulator]
        for value in self._pass.nodes:
            if not isinstance(value, Whole):  # for its ledger, a value used once gets one too
                accumulator = self._pass.accumulators.setdefault(value, new_accumulator(1))
                self.expected[value] = accumulator.expected
        self._unsummed = Counter(value.node for value in self.expected if value is not root)
        self._ready_count = 1
        nodes = set(self._pass.nodes.values())
        self._savers = Counter(key for node in nodes for key in _saved_results(node))
        self.step: Step | None = None
        # Looking must not undo a checkpoint's saving, even if the caller stops early.
        regions = {getattr(each, "region", None) for node in nodes for each in node.saved.values()}
        self.recomputed = {saved for region in regions if region for saved in region.missing()}
        self._restore = weakref.finalize(self, _drop_again, self.recomputed)

    def __iter__(self) -> Iterator[Step]:
        return self

    def __next__(self) -> Step:
        queue: Any = self._pass.ready
        if not queue:
            self._restore()
            raise StopIteration
        step = self.step = Step(queue[0][1].node)
        try:
            as_watched_pass(self._run_node)  # afresh: a mode held across a pause would leak
        except BaseException:
            queue.clear()
            self._restore()
            raise
        # The k first of a heap lie within its first 2**k entries.
        head = dict.fromkeys(entry[1].node for entry in sorted(queue[: 2**QUEUE_SHOWN]))
        step.ready = [node for node in head if not self._unsummed[node]][:QUEUE_SHOWN]
        step.ready_count = self._ready_count = self._ready_count - 1
        for key, size in _saved_results(step.node).items():
            self._savers[key] -= 1
            step.freed_bytes += 0 if self._savers[key] else size
        return step

    def _run_node(self) -> None:
        value = None
        while value is None or isinstance(value, Part):  # several results come one after another
            _, value, _, self._before_hooks, _ = self._pass.ready[0]
            next(self._nodes)

    def received(self, meta: AutogradMeta, gradient: Gradient) -> None:
        assert self.step is not None
        self.step.received[meta] = _snapshot(gradient)
        if meta.hooks:
            self.step.before_hooks[meta] = _snapshot(self._before_hooks)

    def sent(self, node: Node, position: int, raw: Gradient, fitted: Gradient, owned: bool) -> None:
        assert self.step is not None and node.op is not None
        rule, sent = node.op.rule_for(position), self.step.sent
        if sent and sent[-1].rule is rule:
            arguments = sent[-1].arguments
        else:
            reads = zip(rule.parameters, rule.reads, strict=True) if self.step.received else ()
            arguments = {name: read(node, key) for name, (read, key) in reads}
        target, gradient = node.inputs[position], _snapshot(fitted)
        raw_shape = None if raw is None else getattr(unwrap(raw), "shape", ())
        if isinstance(raw, Zeros):
            raw_shape = target.shape
        sent.append(Contribution(position, target, rule, arguments, gradient, raw_shape, owned))

    def added(self, accumulator: EagerAccumulator) -> None:
        assert self.step is not None
        last = self.step.sent[-1]
        last.count, last.expected = accumulator.count, accumulator.expected
        if accumulator.complete or math.prod(last.target.shape) <= RUNNING_TOTAL_SIZE:
            last.total = _snapshot(accumulator.total())
            last.summed = accumulator.summed[: None if accumulator.complete else 100]
        if accumulator.complete:
            self._unsummed[last.target.node] -= 1
            self._ready_count += not self._unsummed[last.target.node]


def _drop_again(recomputed: set[Any]) -> None:
    for saved in recomputed:
        saved.drop_again()


def _saved_results(node: Node) -> dict[int, int]:
    """The bytes that a node holds, by array. Leaves are left out: their owner keeps them alive."""
    sizes = {}
    for position, saved in node.saved.items():
        is_input = position >= 0 and saved.version is node.inputs[position].version
        if saved.held and not (is_input and node.inputs[position].is_leaf):
            sizes[id(saved.data)] = saved.data.nbytes
    return sizes


def backward_steps(output: Tensor, gradient: Any = None) -> Iterator[Step]:
    """Walk the backward pass of `output` node by node. Stopping early is safe.

    It frees nothing and changes no `.grad`. Each step has its `node`, the `gradient` that came in,
    the contributions that it `sent`, the head of the `ready` queue, and `freed_bytes`. Each
    contribution has its `rule`, `gradient` and `target`. It is number `count` of the `expected`
    contributions to that target, whose sum is `total`.
    """
    return Steps(output, gradient)
