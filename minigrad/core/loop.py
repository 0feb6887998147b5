"""The backward loop. There is only one, it knows no particular op, and it never recurses.

Count the gradients that each node must wait for. Then, until none is left: take the latest-made
node that has them all, run its rules, and hand the results to its inputs' accumulators. This is
PyTorch's Engine::execute and Paddle's RunBackward.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from heapq import heappop, heappush
from typing import Any

from . import views
from .accumulators import ACCUMULATORS, EagerAccumulator, Gradient, as_gradient, like, own
from .devices import is_array
from .meta import AutogradMeta
from .modes import Scope, current
from .node import NOTHING, Node, Plan
from .rules import run_rules
from .tensor import unwrap, wrap

SEED = 2**63  # the sequence number of a seed: it comes from beyond the last node


class Watcher:
    """Is told what a pass does, as it does it. The arrays that it sees may be reused later."""

    def received(self, node: Node, meta: AutogradMeta, total: Gradient, hooked: Gradient) -> None:
        """The complete gradient of one of the node's outputs, before and after its hooks."""

    def sent(self, node: Node, position: int, raw: Gradient, fitted: Gradient, owned: bool) -> None:
        """A gradient for one of the node's inputs, as the rule made it and as it is delivered."""

    def added(self, accumulator: EagerAccumulator) -> None:
        """The accumulator that has just taken what was sent."""


class BackwardPass:
    """One walk from `roots` toward the leaves. It changes no `.grad`, but collects `results`.

    With `targets`, it collects their gradients, and visits only the nodes that lead to them.
    """

    def __init__(
        self,
        roots: Sequence[AutogradMeta],
        seeds: Sequence[Gradient],
        targets: Collection[AutogradMeta] | None = None,
        retain_graph: bool = False,
        create_graph: bool = False,
    ) -> None:
        self.targets = targets
        self.retain_graph = retain_graph
        self.create_graph = create_graph
        self.remember = True  # whether small results keep their gradient, for pictures
        self.watcher: Watcher | None = None
        self.results: dict[AutogradMeta, Gradient] = {}
        self.ready: list[tuple[int, Node, AutogradMeta]] = []  # a heap: latest-made node on top
        self.accumulators: dict[AutogradMeta, EagerAccumulator] = {}
        self.plans: dict[Node, Plan] = {}  # the nodes to run, and which of their rules
        self.waiting: dict[Node, int] = {}  # for nodes with several outputs: how many are unsummed

        pruned = None if targets is None else _plans_toward(roots, targets)
        starts = [
            (root, seed)
            for root, seed in zip(roots, seeds, strict=True)
            if pruned is None or root.node in pruned or root in (targets or ())
        ]
        self._count([root for root, _ in starts], pruned)
        self.order = 1 + max([n.order for n in self.plans], default=0) if create_graph else 0
        self._outer_mode = current.mode
        for slot, (root, seed) in enumerate(starts):
            self._deliver(root, seed, False, SEED, slot)

    def _count(self, stack: list[AutogradMeta], pruned: dict[Node, Plan] | None) -> None:
        """Follow every edge once, and tell each accumulator how many gradients to expect."""
        new_accumulator = ACCUMULATORS[current.mode.accumulator]
        accumulators, plans = self.accumulators, self.plans
        while stack:
            meta = stack.pop()
            if meta in accumulators:
                accumulators[meta].expected += 1
                continue
            accumulators[meta] = new_accumulator(1)
            node: Any = meta.node
            if node.layouts is not None:
                self.waiting[node] = self.waiting.get(node, 0) + 1
                if node in plans:
                    continue
            plans[node] = plan = node.plan if pruned is None else pruned.get(node, NOTHING)
            for position in plan.edges:
                stack.append(node.inputs[position])

    def run(self) -> Iterator[Node]:
        """Run the nodes in turn. If there is a watcher, pause after each."""
        ready, watcher, recorded = self.ready, self.watcher, self.create_graph
        while ready:
            _, node, output = heappop(ready)
            if recorded:
                self._enter_scope_of(node)
            if node.layouts is None:
                g, owned = self._receive(node, output)
            else:
                g, owned = [self._receive(node, each())[0] for each in node.outputs], False

            plan = self.plans[node]
            if plan is not NOTHING:
                for position, raw, sent, fresh in run_rules(node, plan, output, g, owned, recorded):
                    if watcher is not None:
                        watcher.sent(node, position, raw, sent, fresh)
                    self._deliver(node.inputs[position], sent, fresh, node.sequence, position)
                if not self.retain_graph:
                    node.free()
            if watcher is not None:
                yield node
        if recorded:
            current.mode = self._outer_mode

    def _deliver(
        self, meta: AutogradMeta, gradient: Gradient, owned: bool, sequence: int, slot: int
    ) -> None:
        """Add a gradient to its accumulator. With the last one, the node behind it is ready."""
        accumulator = self.accumulators[meta]
        accumulator.add(gradient, owned, sequence, slot)
        if self.watcher is not None:
            self.watcher.added(accumulator)
        if accumulator.count == accumulator.expected:
            node: Any = meta.node
            if node.layouts is not None:
                self.waiting[node] -= 1
                if self.waiting[node]:
                    return
            heappush(self.ready, (-node.sequence, node, meta))

    def _receive(self, node: Node, meta: Any) -> tuple[Gradient, bool]:
        """The complete gradient of one of the node's outputs, and whether it may be changed."""
        accumulator = self.accumulators.pop(meta, None)
        if accumulator is None or (total := accumulator.total()) is None:
            return None, False
        gradient, owned = total, accumulator.owned
        if meta.hooks and meta.requires_grad:
            gradient, owned = self._run_hooks(meta, total), False
        if self.watcher is not None:
            self.watcher.received(node, meta, total, gradient)
        if self.remember:
            if meta.value is not None:
                meta.last_grad, owned = unwrap(gradient) if self.create_graph else gradient, False
            elif meta.summarise is not None:
                meta.last_grad = meta.summarise(unwrap(gradient))
        if self.targets is None:
            wanted = meta.requires_grad if node.op is None else meta.retains_grad
        else:
            wanted = meta in self.targets
        if wanted:
            self.results[meta] = gradient if owned else own(gradient)
            return gradient, False
        return gradient, owned

    def _run_hooks(self, meta: AutogradMeta, gradient: Gradient) -> Gradient:
        assert meta.hooks is not None
        gradient = own(gradient)  # a hook may write to it, or keep it
        gradient = wrap(gradient) if is_array(gradient) else gradient
        for hook in list(meta.hooks.values()):
            result = hook(gradient)
            if result is not None:
                gradient = as_gradient(result, meta, f"The result of the hook {hook!r}")
        return like(gradient, self.create_graph)

    def _enter_scope_of(self, node: Node) -> None:
        """Label the nodes that this node's rules make."""
        current.mode = self._outer_mode
        scope = Scope("rule", node.name, self.order, sequence=node.sequence, site=node.site)
        current.mode = self._outer_mode._replace(scope=scope)

    def check(self) -> None:
        """Find a freed or overwritten value now, while a refusal still leaves the graph whole."""
        last_write = views.last_write.sequence
        for node, plan in self.plans.items():
            if node.freed or node.sequence < last_write:
                for key in plan.saves:
                    for position in node.positions(key):
                        node.check(position)


def _plans_toward(
    roots: Sequence[AutogradMeta], targets: Collection[AutogradMeta]
) -> dict[Node, Plan]:
    """For each node between the roots and the targets, a plan with only the edges to those."""
    earliest = min(meta.node.sequence for meta in targets if meta.node is not None)
    seen: set[Node] = set()
    stack = [root.node for root in roots]
    while stack:
        node = stack.pop()
        if node is not None and node not in seen and node.sequence > earliest:
            seen.add(node)
            stack += [node.inputs[position].node for position in node.edges]

    plans: dict[Node, Plan] = {}
    for node in sorted(seen, key=lambda node: node.sequence):  # inputs come before their users
        inputs = node.inputs
        useful = tuple([p for p in node.edges if inputs[p] in targets or inputs[p].node in plans])
        if useful and node.op is not None:
            plans[node] = node.plan if useful == node.edges else node.op.plan(useful, len(inputs))
    return plans
