"""The case before the doctor: the graph behind a loss, and what the checks have made of it.

The graph is walked once. A layer is a product with a weight, and a value's depth is the largest
number of layers between it and the loss.
"""

from collections import defaultdict
from typing import Any, NamedTuple

from ...autograd.remembered import recall
from ...core.devices import Array
from ...core.meta import AutogradMeta
from ...core.node import OUT, Node
from ...core.sites import Line
from ..names import find_module_names, find_names, module_of
from .report import Finding

PRODUCTS = {"linear", "matmul", "conv2d", "einsum"}
RESHAPES = {"reshape", "transpose", "swapaxes", "squeeze", "flatten", "ravel", "expand_dims"}
REARRANGES = RESHAPES | {"index", "gather", "astype", "clone", "to", "stack", "concatenate"}


class Fault(NamedTuple):
    """A finding, and the value to light in the picture."""

    finding: Finding
    meta: AutogradMeta


def node_of(meta: AutogradMeta) -> Node:
    assert meta.node is not None
    return meta.node


def op_of(meta: Any) -> str:
    """The name of the op that made it, or "" for a leaf, a constant or a number."""
    node = getattr(meta, "node", None)
    return "" if node is None or node.op is None else node.op.name


def operands(meta: AutogradMeta) -> list[AutogradMeta]:
    inputs = () if meta.node is None else meta.node.inputs
    return [each for each in inputs if isinstance(each, AutogradMeta)]


def origin(meta: AutogradMeta, through: set[str] = RESHAPES) -> AutogradMeta:
    """The value that this one only rearranges."""
    while op_of(meta) in through:
        meta = operands(meta)[0]
    return meta


def weight_of(meta: AutogradMeta) -> AutogradMeta | None:
    """The weight, if a layer made this value."""
    if op_of(meta) not in PRODUCTS:
        return None
    leaves = [each for each in map(origin, operands(meta)[1::-1]) if each.is_leaf]
    return max(leaves, key=lambda leaf: leaf.requires_grad, default=None)


class Case:
    def __init__(self, loss: AutogradMeta) -> None:
        self.loss = loss
        self.users: dict[AutogradMeta, list[AutogradMeta]] = {loss: []}
        stack, seen = [loss], set()
        while stack:
            meta = stack.pop()
            if meta.node in seen:  # another output of the same op
                continue
            seen.add(meta.node)
            for operand in operands(meta):
                if operand not in self.users:
                    stack.append(operand)
                self.users.setdefault(operand, []).append(meta)
        results = (meta for meta in self.users if not meta.is_leaf)
        self.results = sorted(results, key=lambda meta: node_of(meta).sequence)
        leaves = (meta for meta in self.users if meta.is_leaf and meta.requires_grad)
        self.parameters = sorted(leaves, key=lambda meta: node_of(meta).sequence)
        self.layers = {m: weight for m in self.results if (weight := weight_of(m)) is not None}
        self.depth = self.depths(set(self.layers))
        self.ran = has_run(loss)

        self.faults: list[Fault] = []
        self.unchecked: list[str] = []
        self.notes: list[str] = []
        self._names: dict[AutogradMeta, str] | None = None

    def depths(self, layers: set[AutogradMeta]) -> dict[AutogradMeta, int]:
        depth: dict[AutogradMeta, int] = defaultdict(int)
        for meta in reversed(self.results):
            for operand in operands(meta):
                depth[operand] = max(depth[operand], depth[meta] + (meta in layers))
        return depth

    def value(self, meta: AutogradMeta) -> Array | None:
        """What the forward pass computed, if the engine or the user still holds it."""
        if (value := recall(meta)) is not None:
            return value
        places = [] if meta.node is None else [meta.node.saved.get(OUT - meta.slot)]
        for node in map(node_of, self.users.get(meta, ())):
            places += [s for at, s in node.saved.items() if at >= 0 and node.inputs[at] is meta]
        held = (s for s in places if s is not None and s.held and s.count == s.version.count)
        return next((saved.data for saved in held), None)

    def name(self, meta: AutogradMeta) -> str:
        """The user's name for it, or else what made it."""
        if self._names is None:
            self._names, _ = find_names(self.users)
        if meta in self._names:
            return self._names[meta]
        if meta.is_leaf:
            return f"the {'parameter' if meta.requires_grad else 'input'} of shape {meta.shape}"
        node = node_of(meta)
        module = None if node.scope is None else module_of(node.scope)
        place = None if module is None else find_module_names().get(id(module))
        return f"the result of {node.name}" + (f" in {place}" if place else "")

    def report(
        self,
        kind: str,
        meta: AutogradMeta,
        seen: str,
        fix: str,
        name: str | None = None,
        line: Line | None = None,
    ) -> None:
        line = line or node_of(meta if meta.node else self.users[meta][0]).line
        self.faults.append(Fault(Finding(kind, name or self.name(meta), line, seen, fix), meta))

    def found(self, *kinds: str) -> bool:
        return any(fault.finding.kind in kinds for fault in self.faults)


def has_run(meta: AutogradMeta) -> bool:
    """Whether a backward pass is known to have gone through this result."""
    return not meta.is_leaf and (node_of(meta).freed or meta.last_grad is not None)


def listed(names: list[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")
