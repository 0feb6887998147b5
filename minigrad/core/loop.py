"""The backward loop. There is only one, it knows no particular op, and it never recurses.

Count the gradients that each value must wait for. Then, until none is left: take the latest-made
value that has them all, run the rules of the node that made it, and hand the results to that
node's inputs. This is PyTorch's Engine::execute and Paddle's RunBackward.
"""

from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from operator import attrgetter

from numpy import ndarray

from .accumulators import ACCUMULATORS, EagerAccumulator, Gradient, Sparse
from .meta import AutogradMeta
from .modes import current
from .node import Node, Plan
from .rules import RunRules, run_rules


class BackwardPass:
    """One walk toward the leaves, from values whose gradients, the `seeds`, are given.

    `mg.grad` passes its own `sender_of`, which leaves out the edges that it does not need.
    """

    def __init__(
        self,
        seeds: list[tuple[AutogradMeta, Gradient]],
        retain_graph: bool,
        sender_of: Callable[[AutogradMeta], Node] = attrgetter("sender"),
    ) -> None:
        self.run_rules: RunRules = run_rules  # the seam: wrap it to watch or change the pass
        self.retain_graph = retain_graph
        self.nodes: dict[AutogradMeta, Node] = {}  # each value in the pass, and its node
        self.accumulators: dict[AutogradMeta, EagerAccumulator] = {}  # of those used twice or more
        # The values that have all their gradients, leaves included, as a heap with the latest-made
        # on top. Each entry is (-sequence, value, its node, its gradient, whether that is owned).
        self.ready: list[tuple[int, AutogradMeta, Node, Gradient, bool]] = []
        roots = [root for root, _ in seeds]
        start = Node(None, roots, Plan())  # never runs: it only stands in as the seeds' sender
        self._count(roots.copy(), sender_of)
        for position, (_, seed) in enumerate(seeds):
            self._deliver(start, position, seed, seed, False)

    def _count(self, stack: list[AutogradMeta], sender_of: Callable[[AutogradMeta], Node]) -> None:
        """Follow every edge once, and tell each accumulator how many gradients to expect."""
        nodes, accumulators = self.nodes, self.accumulators
        while stack:
            value = stack.pop()
            if value not in nodes:
                nodes[value] = node = sender_of(value)
                for position in node.plan.edges:
                    stack.append(node.inputs[position])
            elif value not in accumulators:
                accumulators[value] = ACCUMULATORS[current.mode.accumulator](expected=2)
            else:
                accumulators[value].expected += 1

    def run(self) -> Iterator[Node]:
        """Run the nodes in turn, and pause after each."""
        ready, run_rules, deliver = self.ready, self.run_rules, self._deliver
        while ready:
            _, value, node, g, owned = heappop(ready)
            if value.hooks:
                g, owned = value.hooks(value, g), False
            run_rules(node, value, g, owned, deliver)  # calls deliver once for each edge
            if node.plan.edges and not self.retain_graph:
                node.free()
            yield node

    def _deliver(
        self, sender: Node, position: int, raw: Gradient, g: Gradient, owned: bool
    ) -> None:
        """Hand one of the sender's inputs a gradient. With its last, that value is ready.

        `raw` is `g` as its rule made it, before `fit`. Only those who watch a pass look at it.
        """
        value = sender.inputs[position]
        if value in self.accumulators:
            accumulator = self.accumulators[value]
            accumulator.add(g, owned, sender.sequence, position)
            if accumulator.count == accumulator.expected:
                g, owned = self.accumulators.pop(value).total(), accumulator.owned
            else:
                return
        elif type(g) is not ndarray and isinstance(g, Sparse):
            g, owned = g.settled(), True
        node = self.nodes[value]
        heappush(self.ready, (-node.sequence, value, node, g, owned))
