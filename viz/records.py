"""A graph as plain data: a box for each value, and an edge for each operand.

This is the only part of a picture that reads the engine. The records hold text and numbers, so
they keep no tensor alive, and later stages can filter or merge them freely.
"""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from ..core.devices import Shape, is_array
from ..core.index import ARRAY
from ..core.meta import AutogradMeta
from ..core.node import Node
from ..core.rules import broadcast_axes
from ..core.sites import Site, line_at
from ..core.sparse import SparseRows
from ..core.tensor import Tensor
from .names import find_names
from .values import Summary, as_text, summarise

MAX_BOXES = 10_000
MAX_EDGES = 20_000

# Besides a summary, and None's summary, a value or a gradient may be one of these.
NOT_YET: Summary = {"kind": "not computed yet"}
NOT_KEPT: Summary = {"kind": "not kept"}

COMMUTATIVE = {"add", "multiply", "maximum", "minimum"}
BROADCASTING = COMMUTATIVE | {"subtract", "divide", "power", "remainder", "floor_divide", "where"}
ROLES = {
    "subtract": ("left", "right"),
    "matmul": ("left", "right"),
    "divide": ("top", "bottom"),
    "floor_divide": ("top", "bottom"),
    "remainder": ("left", "right"),
    "power": ("base", "exponent"),
    "where": ("if", "then", "else"),
}


@dataclass
class SavedValue:
    """Something that a node kept for its rules."""

    name: str
    bytes: int
    version: int
    version_now: int
    freed: bool


@dataclass
class Box:
    """One value. `kind` is "leaf", "result", "constant", "number", or "cut": what lies beyond a
    `detach`, where that is no part of the graph."""

    id: str
    name: str
    kind: str
    named: bool = True  # False if we made the name up
    op: str = ""
    settings: str = ""
    shape: Shape = ()
    dtype: str = ""
    device: str = "cpu"
    value: Summary | None = None
    gradient: Summary | None = None  # None if it takes no gradient
    line: str = ""
    notes: list[str] = field(default_factory=list)
    saved: list[SavedValue] | None = None  # None unless asked for
    sequence: int = -1  # of its node
    order: int = 0


@dataclass
class Edge:
    """`source` is operand number `position` of `target`. A cut is no operand, and has -1."""

    source: str
    target: str
    position: int
    kind: str  # "gradient", "constant" or "cut"
    role: str = ""  # which operand, where the order matters
    broadcast: str = ""  # how the gradient gets back to the operand's shape


@dataclass
class Graph:
    """The boxes stand in forward order: each comes after its operands."""

    boxes: list[Box]
    edges: list[Edge]
    output: str


def record_graph(output: Tensor, *, saved: bool = False) -> tuple[Graph, dict[AutogradMeta, str]]:
    """The records of all that leads to `output`, and the id of each value's box."""
    if not isinstance(output, Tensor):
        raise TypeError(
            f"A picture starts from one tensor, such as the loss, and this is a "
            f"{type(output).__name__}. Pass the tensor itself, not its .item() or .data."
        )
    users = _find_users(output.autograd_meta)
    metas = _forward_order(output.autograd_meta)
    ids = {meta: f"b{index}" for index, meta in enumerate(metas)}
    sources = {meta: meta.cut[0]() for meta in metas if meta.cut}
    names = find_names([*metas, *filter(None, sources.values())])
    taken = set(names.values())
    spare_names = (name for n in itertools.count(1) if (name := f"t{n}") not in taken)
    lines = _Lines()
    output_ran = _has_run(output.autograd_meta)

    graph = Graph([], [], ids[output.autograd_meta])
    for meta in metas:
        box = Box(ids[meta], names.get(meta) or next(spare_names), "result", meta in names)
        box.shape, box.dtype, box.device = tuple(meta.shape), str(meta.dtype), meta.device
        if meta.node is not None:
            box.line, box.sequence = lines[meta.node.site], meta.node.sequence
            box.order = meta.node.order
        if meta.is_leaf:
            _fill_leaf(box, meta, users[meta])
        else:
            _fill_result(box, meta, output_ran)
            _add_operands(graph, meta, ids)
        if meta.cut:
            source, box.line = sources[meta], lines[meta.cut[1]]
            beyond = f"{box.id}_cut"
            if source in ids:
                beyond = ids[source]
            else:
                name = names.get(source, "…") if source else "…"
                graph.boxes.append(Box(beyond, name, "cut", line=box.line))
            graph.edges.append(Edge(beyond, box.id, -1, "cut", "detach"))
        graph.boxes.append(box)
    if saved:
        boxes = {box.id: box for box in graph.boxes}
        for meta in metas:
            if not meta.is_leaf:
                boxes[ids[meta]].saved = _saved_values(meta, boxes, ids)
    return graph, ids


class _Lines(dict[Site, str]):
    """A loop makes many nodes at one site, and looking a line up is slow."""

    def __missing__(self, site: Site) -> str:
        return self.setdefault(site, str(line_at(site)))


def _operands(meta: AutogradMeta) -> list[AutogradMeta]:
    inputs = meta.node.inputs if meta.node is not None else ()
    return [operand for operand in inputs if isinstance(operand, AutogradMeta)]


def _find_users(root: AutogradMeta) -> dict[AutogradMeta, list[AutogradMeta]]:
    """The results that each value went into. Stops as soon as the graph proves too large."""
    users: dict[AutogradMeta, list[AutogradMeta]] = defaultdict(list)
    stack, boxes, edges = [root], 0, 0
    while stack:
        meta = stack.pop()
        operands, count = _operands(meta), len(meta.node.inputs) if meta.node else 0
        boxes += 1 + count - len(operands)
        edges += count
        if boxes > MAX_BOXES or edges > MAX_EDGES:
            raise ValueError(
                f"This graph is too large to draw: it has more than {MAX_BOXES:,} boxes or "
                f"{MAX_EDGES:,} edges. Draw an earlier result, run fewer steps, or .detach() "
                "the part that you do not need to see."
            )
        for operand in operands:
            if operand not in users:
                stack.append(operand)
            users[operand].append(meta)
    return users


def _forward_order(root: AutogradMeta) -> list[AutogradMeta]:
    """The results in the order they were made, each after the leaves that it is first to use."""
    seen, stack = {root}, [root]
    while stack:
        fresh = set(_operands(stack.pop())) - seen
        seen |= fresh
        stack += fresh
    made = {meta: (meta.node.sequence, meta.slot) for meta in seen if meta.node and meta.node.op}
    order: dict[AutogradMeta, None] = {}
    for meta in sorted(made, key=made.__getitem__):
        order.update(dict.fromkeys([*_operands(meta), meta]))
    return list(order) or [root]


def _has_run(meta: AutogradMeta) -> bool:
    """Whether a backward pass is known to have reached this value."""
    return meta.last_grad is not None or (meta.node is not None and meta.node.freed)


def _fill_leaf(box: Box, meta: AutogradMeta, users: list[AutogradMeta]) -> None:
    box.kind = box.op = "leaf" if meta.requires_grad else "constant"
    value, nodes = meta.recall(), [user.node for user in users if user.node is not None]
    if any(node.in_place and node.inputs[0] is meta for node in nodes):
        value = meta.value  # a recorded write took over its memory: only a copy is still true
    elif any(meta.version.sequence > node.sequence for node in nodes):
        box.notes.append("changed since it was used")
    box.value = NOT_KEPT if value is None else summarise(value)
    if meta.requires_grad:
        ran = any(map(_has_run, users or [meta]))
        box.gradient = summarise(meta.grad) if ran or meta.grad is not None else NOT_YET
        if isinstance(meta.grad, SparseRows):
            box.notes.append("grad is sparse rows")
        if meta.grad is not None and not ran and all(u.value is not None for u in users):
            box.notes.append("grad is from before")


def _fill_result(box: Box, meta: AutogradMeta, output_ran: bool) -> None:
    node = meta.node
    assert node is not None
    box.op, box.settings = node.name, _settings(node)
    if node.layouts:
        box.settings = f"part {meta.slot} {box.settings}".strip()
    value = meta.recall()
    box.value = meta.summary or (NOT_KEPT if value is None else summarise(value))
    if isinstance(meta.last_grad, dict):
        box.gradient = meta.last_grad
    elif meta.last_grad is not None or meta.grad is not None:
        box.gradient = summarise(meta.grad if meta.last_grad is None else meta.last_grad)
    elif meta.value is None and meta.summarise is None:
        box.gradient = NOT_KEPT if node.freed or output_ran else NOT_YET
    else:  # it would have kept a gradient, had one come
        box.gradient = summarise(None) if node.freed else NOT_YET


def _settings(node: Node) -> str:
    """The settings that tell the reader something: `axis=0`, or an index as it was written."""
    assert node.op is not None
    parts = []
    for name, value in node.settings.items():
        if name == "pattern" and node.op.builtin:
            items = value[:-1] if len(value) > 1 and value[-1] is ... else value
            parts.append(f"[{', '.join(map(_index_item, items))}]")
        elif not (node.op.builtin and name in ("shape", "site", "source")):
            text = "array" if is_array(value) else str(getattr(value, "__name__", value))
            if text != str(node.op.defaults[name]):
                parts.append(f"{name}={text if len(text) <= 20 else text[:19] + '…'}")
    return " ".join(parts)


def _index_item(item: Any) -> str:
    if isinstance(item, slice):
        bounds = (item.start, item.stop, item.step)
        return ":".join("" if b is None else str(b) for b in bounds).removesuffix(":")
    return "..." if item is ... else "·" if item == ARRAY else str(item)


def _add_operands(graph: Graph, meta: AutogradMeta, ids: dict[AutogradMeta, str]) -> None:
    node, target = meta.node, ids[meta]
    assert node is not None
    with_gradient = set(node.edges)
    for position, operand in enumerate(node.inputs):
        if isinstance(operand, AutogradMeta):
            source = ids[operand]
        else:
            source, value = f"{target}_{position}", summarise(operand)
            graph.boxes.append(Box(source, as_text(value), "number", value=value))
        edge = Edge(source, target, position, "constant", _role(node, position))
        if position in with_gradient:
            edge.kind, edge.broadcast = "gradient", _broadcast(node, position, meta.shape)
        graph.edges.append(edge)


def _role(node: Node, position: int) -> str:
    op = node.op
    assert op is not None
    if len(node.inputs) == 1 or op.name in COMMUTATIVE:
        return ""
    if op.name in ROLES:
        return ROLES[op.name][position]
    name = op.input_name(position)
    if name != op.variadic:
        return name
    return str(position) if len(op.inputs) == 1 else name


def _broadcast(node: Node, position: int, result: Shape) -> str:
    """What the engine does to this operand's gradient, if the operand was broadcast."""
    assert node.op is not None
    shape = node.inputs[position].shape
    if node.op.name == "matmul":  # only the axes before the matrices broadcast
        batch = max(len(operand.shape) for operand in node.inputs) - 2
        wide = (*result[: max(batch, 0)], *shape[-2:])
    elif node.op.name in BROADCASTING or node.op.name == "broadcast_to":
        wide = result
    else:
        return ""
    if wide == shape:
        return ""
    axes = broadcast_axes(wide, shape)
    over = f"axis {axes[0]}" if len(axes) == 1 else f"axes {', '.join(map(str, axes))}"
    return f"{wide} → sum over {over} → {shape}"


def _saved_values(
    meta: AutogradMeta, boxes: dict[str, Box], ids: dict[AutogradMeta, str]
) -> list[SavedValue]:
    node = meta.node
    assert node is not None
    values = []
    for position, saved in node.saved.items():
        if position >= 0 or ~position == meta.slot:
            of = node.inputs[position] if position >= 0 else meta
            size, name = math.prod(of.shape) * of.dtype.itemsize, boxes[ids[of]].name
            values.append(SavedValue(name, size, saved.count, saved.version.count, not saved.held))
    return values
