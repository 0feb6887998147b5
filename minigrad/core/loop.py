"""The backward loop. There is only one, it knows no particular op, and it never recurses.

Count the gradients that each node must wait for. Then, until none is left: take the latest-made
node that has them all, run its rules, and hand the results to its inputs' accumulators. This is
PyTorch's Engine::execute and Paddle's RunBackward.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from heapq import heappop, heappush
from typing import Any

from numpy import ndarray

from . import views
from .accumulators import ACCUMULATORS, EagerAccumulator, Gradient, as_gradient, like, own
from .devices import is_array
from .meta import AutogradMeta
from .modes import Scope, current, switch
from .node import Node
from .rules import fit_to_input, output_gradient, run_rules
from .sparse import SparseRows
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
        self.ready: list[tuple[int, Node]] = []  # a heap, with the latest-made node on top
        self.accumulators: dict[AutogradMeta, EagerAccumulator] = {}
        self.edges: dict[Node, Sequence[int]] = {}  # the nodes to run, and which edges to follow
        self.waiting: dict[Node, int] = {}  # for nodes with several outputs: how many are unsummed

        useful = None if targets is None else _edges_toward(roots, targets)
        starts = [
            (root, seed)
            for root, seed in zip(roots, seeds, strict=True)
            if useful is None or root.node in useful or root in (targets or ())
        ]
        self._count([root for root, _ in starts], useful)
        self.order = 1 + max([n.order for n in self.edges], default=0) if create_graph else 0
        for slot, (root, seed) in enumerate(starts):
            self._deliver(root, seed, False, SEED, slot)

    def _count(self, stack: list[AutogradMeta], useful: dict[Node, list[int]] | None) -> None:
        """Follow every edge once, and tell each accumulator how many gradients to expect."""
        new_accumulator = ACCUMULATORS[current.mode.accumulator]
        accumulators, edges = self.accumulators, self.edges
        while stack:
            meta = stack.pop()
            if meta in accumulators:
                accumulators[meta].expected += 1
                continue
            accumulators[meta] = new_accumulator(1)
            node: Any = meta.node
            if node.layouts is not None:
                self.waiting[node] = self.waiting.get(node, 0) + 1
                if node in edges:
                    continue
            edges[node] = positions = node.edges if useful is None else useful.get(node, ())
            for position in positions:
                stack.append(node.inputs[position])

    def check(self) -> None:
        """Find a freed or overwritten value now, while a refusal still leaves the graph whole."""
        last_write = views.last_write.sequence
        for node, positions in self.edges.items():
            if (node.freed or node.sequence < last_write) and node.op is not None:
                for key in node.op.saved_for(positions, len(node.inputs)):
                    for position in node.positions(key):
                        node.check(position)

    def run(self) -> Iterator[Node]:
        """Run the nodes in turn. If there is a watcher, pause after each."""
        while self.ready:
            node = heappop(self.ready)[1]
            if self.create_graph:
                scope = Scope("rule", node.name, self.order, sequence=node.sequence, site=node.site)
                with switch(scope=scope):
                    self._run_node(node)
            else:
                self._run_node(node)
            if self.watcher is not None:
                yield node

    def _run_node(self, node: Node) -> None:
        recorded = self.create_graph
        if node.layouts is None:
            g, owned = self._receive(node, node.outputs[0]())
        else:
            g, owned = [self._receive(node, output())[0] for output in node.outputs], False
        positions = self.edges[node]
        if not positions:
            return
        if type(g) is not ndarray:
            g = output_gradient(node, g, recorded)

        for position, raw, fresh in run_rules(node, positions, g, owned, recorded):
            meta, gradient = node.inputs[position], raw
            fits = type(raw) is ndarray and raw.shape == meta.shape and raw.dtype is meta.dtype
            if raw is not None and (recorded or not fits or meta.device != "cpu"):
                gradient = fit_to_input(node, position, raw, recorded)
                fresh = fresh or (is_array(raw) and is_array(gradient) and gradient is not raw)
            if self.watcher is not None:
                self.watcher.sent(node, position, raw, gradient, fresh)
            self._deliver(meta, gradient, fresh, node.sequence, position)
        if not self.retain_graph:
            node.free()

    def _deliver(
        self, meta: AutogradMeta, gradient: Gradient, owned: bool, sequence: int, slot: int
    ) -> None:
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
            heappush(self.ready, (-node.sequence, node))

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
            _remember(meta, gradient)
        if self.targets is not None:
            wanted = meta in self.targets
        else:
            wanted = meta.requires_grad if node.op is None else meta.retains_grad
        if wanted:
            self.results[meta] = gradient if owned else own(gradient)
        return gradient, owned and not wanted

    def _run_hooks(self, meta: AutogradMeta, gradient: Gradient) -> Gradient:
        assert meta.hooks is not None
        gradient = own(gradient)  # a hook may write to it, or keep it
        gradient = wrap(gradient) if is_array(gradient) else gradient
        for hook in list(meta.hooks.values()):
            result = hook(gradient)
            if result is not None:
                gradient = as_gradient(result, meta, f"The result of the hook {hook!r}")
        return like(gradient, self.create_graph)


def _remember(meta: AutogradMeta, gradient: Gradient) -> None:
    if meta.value is not None:
        meta.last_grad = gradient if type(gradient) is SparseRows else unwrap(gradient).copy()
    elif meta.summarise is not None:
        meta.last_grad = meta.summarise(unwrap(gradient))


def _edges_toward(
    roots: Sequence[AutogradMeta], targets: Collection[AutogradMeta]
) -> dict[Node, list[int]]:
    """For each node between the roots and the targets, the edges that lead to a target."""
    earliest = min(meta.node.sequence for meta in targets if meta.node is not None)
    seen: set[Node] = set()
    stack = [root.node for root in roots]
    while stack:
        node = stack.pop()
        if node is not None and node not in seen and node.sequence > earliest:
            seen.add(node)
            stack += [node.inputs[position].node for position in node.edges]

    edges: dict[Node, list[int]] = {}
    for node in sorted(seen, key=lambda node: node.sequence):  # inputs come before their users
        inputs = node.inputs
        useful = [p for p in node.edges if inputs[p] in targets or inputs[p].node in edges]
        if useful:
            edges[node] = useful
    return edges
