"""The case before the doctor: the graph behind a loss, and what the checks have made of it.

A layer is a product with a weight, and a value's depth is the largest number of layers between it
and the loss.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable

from ..model.graph import Box, SourceLine
from ..model.numbers import Array
from ..model.origins import Origins
from ..model.reader import Reader
from .report import Finding

PRODUCTS = {"linear", "matmul", "conv2d", "einsum"}
RESHAPES = {"reshape", "transpose", "swapaxes", "squeeze", "flatten", "ravel", "expand_dims"}
REARRANGES = RESHAPES | {"index", "gather", "astype", "clone", "to", "stack", "concatenate"}


class Case:
    def __init__(self, reader: Reader) -> None:
        boxes, graph = reader.boxes, reader.graph
        self.reader, self.loss = reader, boxes[graph.output]
        self.operands: dict[Box, list[Box]] = defaultdict(list)  # in order, less plain numbers,
        self.numbers: dict[Box, dict[int, Box]] = defaultdict(dict)  # which are here, by position
        self.users: dict[Box, list[Box]] = defaultdict(list)  # in forward order
        for edge in (edge for edge in graph.edges if edge.position >= 0):
            operand, user = boxes[edge.source], boxes[edge.owner or edge.target]
            if operand.kind == "number":
                self.numbers[user][edge.position] = operand
            else:
                self.operands[user].append(operand)
                self.users[operand].append(user)
        self.cuts = dict.fromkeys(boxes[edge.target] for edge in graph.edges if edge.kind == "cut")
        self.results = [box for box in graph.boxes if box.kind in ("result", "token")]
        leaves = (box for box in graph.boxes if box.kind == "leaf")
        self.parameters = sorted(leaves, key=lambda box: box.sequence)
        self.layers = {box: weight for box in self.results if (weight := self._weight_of(box))}
        self.depth = self.depths(self.layers)

        # `measure` fills these in.
        self.watched = False  # whether the real pass ran
        self.norms: dict[Box, float] = {}  # of gradients
        self.culprits: dict[Box, Box] = {}  # of one that is not finite, the result that made it so

        self.faults: list[tuple[Finding, Box]] = []  # each with the box to light in the picture
        self.unchecked: list[str] = []
        self.notes: list[str] = []

    def measure(self) -> None:
        """Find the size of every gradient, and where those that are not finite began.

        If the graph is whole, the real pass runs, and one number is kept for each value. If it is
        not, there is only what `backward()` left behind.
        """
        reader, boxes, origins = self.reader, self.reader.boxes, Origins()
        if not (obstacle := reader.obstacle()):
            for step in reader.backward().steps:
                if step.error is not None:
                    raise step.error
                self.norms |= {boxes[box]: gradient.norm for box, gradient in step.received.items()}
                origins.follow(step)
            self.watched = True
            self.culprits = {boxes[box]: boxes[each.culprit] for box, each in origins.of.items()}
        elif self.loss.ran:
            self.norms = {box: grad.norm for box in self.results if (grad := reader.grad(box))}
            kept = {box: grad.norm for box in self.parameters if (grad := reader.grad(box))}
            if any(kept.values()):  # or else zero_grad() has been here
                self.norms |= kept
        elif not self.found("history", "create_graph"):
            self.report("overwritten", *obstacle)

    def results_of(self, ops: Collection[str]) -> list[Box]:
        return [box for box in self.results if box.op in ops]

    def origin(self, box: Box, through: set[str] = RESHAPES) -> Box:
        """The value that this one only rearranges."""
        while box.op in through:
            box = self.operands[box][0]
        return box

    def _weight_of(self, box: Box) -> Box | None:
        factors = self.operands[box][1::-1] if box.op in PRODUCTS else []
        leaves = [each for each in map(self.origin, factors) if each.is_leaf]
        return max(leaves, key=lambda leaf: leaf.requires_grad, default=None)

    def depths(self, layers: Collection[Box]) -> dict[Box, int]:
        depth: dict[Box, int] = defaultdict(int)
        for box in reversed(self.results):
            for operand in self.operands[box]:
                depth[operand] = max(depth[operand], depth[box] + (box in layers))
        return depth

    def downstream(self, starts: Collection[Box]) -> set[Box]:
        """The results that were computed from any of these."""
        found: set[Box] = set()
        for box in self.results:
            if any(each in starts or each in found for each in self.operands[box]):
                found.add(box)
        return found

    def array(self, box: Box, recompute: int = 0) -> Array | None:
        """What the forward pass computed, if it is still to be had."""
        value = self.reader.value(box, recompute)
        return getattr(value, "array", None)  # of some, only a summary is left

    def number(self, box: Box) -> float:
        """The value of a box with one element, or NaN if it is gone."""
        value = self.reader.value(box)
        if value is None or value.is_none:
            return math.nan
        return float(value.statistics["max"] if value.finite else value.summary["values"][0][0])

    def name(self, box: Box) -> str:
        """The user's name for it, or else its expression and its module."""
        if box.named:
            return box.name
        if box.is_leaf:
            return f"the {'parameter' if box.requires_grad else 'input'} of shape {box.shape}"
        path = next((frame.path for frame in self.reader.graph.frames if frame.id == box.frame), "")
        return box.name + f" in {path}" * bool(path)

    def names(self, boxes: Iterable[Box]) -> str:
        return first_few([self.name(box) for box in boxes])

    def report(
        self,
        kind: str,
        box: Box,
        seen: str,
        fix: str,
        name: str = "",
        line: SourceLine | None = None,
    ) -> None:
        """Data has no line of its own, so it gets that of its last use."""
        line = line or (box if box.sequence >= 0 else self.users[box][-1]).source
        self.faults.append((Finding(kind, name or self.name(box), line, seen, fix), box))

    def found(self, *kinds: str) -> bool:
        return any(finding.kind in kinds for finding, _ in self.faults)


def first_few(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
