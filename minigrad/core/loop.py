"""The backward loop. There is only one, it knows no particular op, and it never recurses.

Count the gradients that each node must wait for. Then, until none is left: take the latest-made
node that has them all, run its rules, and hand the results to its inputs' accumulators. This is
PyTorch's Engine::execute and Paddle's RunBackward.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from heapq import heappop, heappush

import numpy as np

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
        self.waiting: dict[Node, int] = {}  # how many gradients each node still expects
        self.edges = None if targets is None else _edges_toward(roots, targets)

        wanted = [(r, s) for r, s in zip(roots, seeds, strict=True) if self._wants(r)]
        self._count([root for root, _ in wanted])
        self.order = (
            1 + max([node.order for node in self.waiting], default=0) if create_graph else 0
        )
        for slot, (root, seed) in enumerate(wanted):
            self._deliver(root, seed, False, SEED, slot)

    def _wants(self, meta: AutogradMeta) -> bool:
        return self.edges is None or meta.node in self.edges or meta in (self.targets or ())

    def edges_of(self, node: Node) -> Sequence[int]:
        return node.edges if self.edges is None else self.edges.get(node, ())

    def _count(self, roots: list[AutogradMeta]) -> None:
        """Follow every edge once, and tell each accumulator and node how many to expect."""
        new_accumulator = ACCUMULATORS[current.mode.accumulator]
        accumulators, waiting, stack = self.accumulators, self.waiting, list(roots)
        while stack:
            meta = stack.pop()
            if meta in accumulators:
                accumulators[meta].expected += 1
            else:
                accumulators[meta] = new_accumulator(1)
            node = meta.node
            assert node is not None
            if node in waiting:
                waiting[node] += 1
            else:
                waiting[node] = 1
                for position in self.edges_of(node):
                    stack.append(node.inputs[position])

    def check(self) -> None:
        """Find a freed or overwritten value now, while a refusal still leaves the graph whole."""
        last_write = views.last_write.sequence
        for node in self.waiting:
            if node.op is not None and (node.freed or node.sequence < last_write):
                for position in node.needed(self.edges_of(node)):
                    node.check(position)

    def run(self) -> Iterator[Node]:
        """Run the nodes in turn. If there is a watcher, pause after each."""
        while self.ready:
            node = heappop(self.ready)[1]
            if self.create_graph:
                scope = Scope("rule", node.name, sequence=node.sequence, site=node.site)
                with switch(scope=scope, order=self.order):
                    self._run_node(node)
            else:
                self._run_node(node)
            if self.watcher is not None:
                yield node

    def _run_node(self, node: Node) -> None:
        gradients, owned = self._receive(node)
        positions = self.edges_of(node)
        if not positions:
            return
        if gradients is None:  # nothing arrived, so nothing goes on, but the inputs must be told
            sends = [(position, None, False) for position in positions]
        else:
            g = gradients[0]
            if node.layouts is not None or type(g) is SparseRows:
                g = output_gradient(node, gradients, self.create_graph)
            sends = run_rules(node, positions, g, owned, self.create_graph)

        for position, raw, owned in sends:
            meta, gradient = node.inputs[position], raw
            if raw is not None and (
                self.create_graph
                or type(raw) is not np.ndarray
                or raw.shape != meta.shape
                or raw.dtype != meta.dtype
                or meta.device != "cpu"
            ):
                gradient = fit_to_input(node, position, raw, self.create_graph)
                # Summing or casting made a new array.
                owned = owned or (is_array(raw) and is_array(gradient) and gradient is not raw)
            if self.watcher is not None:
                self.watcher.sent(node, position, raw, gradient, owned)
            self._deliver(meta, gradient, owned, node.sequence, position)
        if not self.retain_graph:
            node.free()

    def _deliver(
        self, meta: AutogradMeta, gradient: Gradient, owned: bool, sequence: int, slot: int
    ) -> None:
        accumulator = self.accumulators[meta]
        accumulator.add(gradient, owned, sequence, slot)
        if self.watcher is not None:
            self.watcher.added(accumulator)
        node = meta.node
        assert node is not None
        self.waiting[node] -= 1
        if not self.waiting[node]:
            heappush(self.ready, (-node.sequence, node))

    def _receive(self, node: Node) -> tuple[list[Gradient] | None, bool]:
        """The complete gradient of each of the node's outputs, and whether it may be changed."""
        gradients: list[Gradient] = []
        arrived = owned = False
        for output in node.outputs:
            meta = output()
            accumulator = self.accumulators.pop(meta, None)  # type: ignore[arg-type]
            gradient = total = None if accumulator is None else accumulator.total()
            if gradient is not None:
                assert meta is not None and accumulator is not None
                arrived, owned = True, accumulator.owned
                if meta.hooks and meta.requires_grad:
                    gradient, owned = self._run_hooks(meta, gradient), False
                if self.watcher is not None:
                    self.watcher.received(node, meta, total, gradient)
                if self.remember:
                    _remember(meta, gradient)
                if self._collects(node, meta):
                    self.results[meta] = gradient if owned else own(gradient)
                    owned = False
            gradients.append(gradient)
        return gradients if arrived else None, owned

    def _collects(self, node: Node, meta: AutogradMeta) -> bool:
        if self.targets is not None:
            return meta in self.targets
        return meta.requires_grad if node.op is None else meta.retains_grad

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
