"""Ops with several results, such as `split`.

The loop deals with one value at a time. So each result gets a small node of its own, which only
labels the gradient with its slot and sends it on to a value that stands for them all. That value
waits for every part, as any value does, and then the op's rules run once.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ..core.accumulators import Gradient, Sparse
from ..core.devices import Array, as_array, module_of
from ..core.meta import AutogradMeta
from ..core.node import OUT, Node, Plan
from ..core.rules import Send
from ..core.tensor import Tensor, unwrap, wrap


class Results(tuple[Array, ...]):
    """What such an op's forward function returned. It has a gradient if any part is a float."""

    @property
    def dtype(self) -> Any:
        return next((array.dtype for array in self if array.dtype.kind == "f"), np.dtype(bool))


class SeveralNode(Node):
    __slots__ = ()


class Whole(AutogradMeta):
    """All the results of one node, as one value. No tensor has it."""

    def __init__(self, node: Node, results: Sequence[Array]) -> None:
        super().__init__(np.zeros(()), node)
        self.value = None
        self.layouts = [(array.shape, array.dtype) for array in results]
        self.parts: WeakValueDictionary[int, AutogradMeta] = WeakValueDictionary()

    def part(self, slot: int, data: Array) -> AutogradMeta:
        """A result's place in the graph, made again if the user has dropped that result."""
        if data.dtype.kind != "f":
            return wrap(data)._meta
        return self.parts.get(slot) or self.parts.setdefault(slot, Part(data, self, slot))


class Part(AutogradMeta):
    """One of the results."""

    def __init__(self, data: Array, whole: Whole, slot: int) -> None:
        node: Any = whole.node
        super().__init__(data, node)
        self.slot = slot
        plan = Plan([0], [_Label(slot)])
        self.sender = Node(node.op, [whole], plan, node.settings, node.site, node.scope)
        # It runs just before the node itself, and slot 0 runs first.
        self.sender.sequence = node.sequence + 1 - (slot + 1) / (len(whole.layouts) + 1)


class _Label:
    """The one rule of a part's sender."""

    def __init__(self, slot: int) -> None:
        self.slot = slot

    def run(self, node: Node, g: Gradient, owned: bool, send: Send) -> None:
        send(node, 0, g, Parts(node.inputs[0], {self.slot: as_array(g)}), True)


class Parts(Sparse):
    """The gradient of a `Whole`: those of some of its parts, by slot."""

    shape, dtype, device = (), np.dtype(float), "cpu"

    def __init__(self, whole: Whole, by_slot: dict[int, Gradient]) -> None:
        self.whole, self.by_slot = whole, by_slot

    def added_to(self, total: Parts, owned: bool) -> Parts:
        total.by_slot |= self.by_slot
        return total

    def settled(self) -> Parts:
        return self

    def dense(self) -> list[Gradient]:
        """A list, with zeros for the results that got no gradient."""
        g = [self.by_slot.get(slot) for slot in range(len(self.whole.layouts))]
        arrived = next(iter(self.by_slot.values()))
        for slot, layout in enumerate(self.whole.layouts):
            if g[slot] is None and self.whole.sender.op.fills_zeros:
                zeros = module_of(unwrap(arrived)).zeros(*layout)
                g[slot] = wrap(zeros) if isinstance(arrived, Tensor) else zeros
        return g


def wrap_results(results: Sequence[Array], node: Any) -> tuple[Tensor, ...]:
    metas = [AutogradMeta(array, None) for array in results]
    if node is not None:
        node.__class__, whole = SeveralNode, Whole(node, results)
        metas = [whole.part(slot, array) for slot, array in enumerate(results)]
    for slot, meta in enumerate(metas):
        meta.slot = slot
    return tuple(map(wrap, results, metas))


def read_out(node: Node, position: int) -> Any:
    """What a rule gets as `out`: the result, or a list of them."""
    if not isinstance(node, SeveralNode):
        return node.read(OUT)
    return [node.read(at) for at in sorted(node.saved, reverse=True) if at <= OUT]
