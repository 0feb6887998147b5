"""A graph as plain data: a box for each value, and an edge for each operand.

With its frames and slots, this is all that a picture reads of the engine. The records hold text
and numbers, so they keep no tensor alive, and later stages can filter or merge them freely.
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
from ..core.tensor import Tensor
from .frames import Frame, Frames, arms_of
from .names import find_array_names, find_names
from .slots import ARRAY_OPS, Slots, array_names, record_slots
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
    recomputed: bool = False  # a checkpoint dropped it, and will make it again


@dataclass
class Box:
    """One value. `kind` is "leaf", "result", "constant", "number", "token" (it ties a tensor
    array to a block), or one of two that are no part of the graph: "cut", what lies beyond a
    `detach`, and "ghost", the arm of a cond that did not run."""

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
    frame: str | None = None  # the innermost around it
    slots: Slots | None = None
    recomputed: list[str] = field(default_factory=list)  # names of saved values that are not held


@dataclass
class Edge:
    """`source` is operand number `position` of `target`. A cut is no operand, and has -1."""

    source: str
    target: str
    position: int
    kind: str  # "gradient", "constant", "cut", "token", or "ghost" to and from a skipped arm
    role: str = ""  # which operand, where the order matters
    broadcast: str = ""  # how the gradient gets back to the operand's shape
    owner: str = ""  # the box whose operand this is, if the edge ends at a ghost instead


@dataclass
class Graph:
    """The boxes stand in forward order: each comes after its operands."""

    boxes: list[Box]
    edges: list[Edge]
    output: str
    frames: list[Frame] = field(default_factory=list)  # each after its parent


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

    nodes = list(dict.fromkeys(meta.node for meta in metas if meta.node is not None))
    has_arrays = any(node.name in ARRAY_OPS for node in nodes)
    arrays = array_names(nodes, find_array_names() if has_arrays else {})
    slots = record_slots(nodes, arrays)
    tokens = {meta for meta in metas if _is_token(meta, users[meta])}
    exits: dict[Node | None, list[AutogradMeta]] = defaultdict(list)
    for meta in metas:
        if meta.node is not None and meta.node.name == "block_exit":
            exits[meta.node].append(meta)
    hidden = {meta.node.inputs[meta.slot] for meta in tokens if meta.node and meta.node in exits}
    by_sequence: dict[int, str] = {}
    frames = Frames(by_sequence)

    graph = Graph([], [], ids[output.autograd_meta], frames.all)
    for meta in metas:
        if meta in hidden:  # the constant that a token is made from
            continue
        box, node = Box(ids[meta], names.get(meta, ""), "result", meta in names), meta.node
        box.shape, box.dtype, box.device = tuple(meta.shape), str(meta.dtype), meta.device
        if node is not None and meta in tokens:
            box.name = f"{arrays[node.settings['array']]}[:]" if node not in exits else "arrays"
        elif node is not None and node in slots:
            box.slots = row = slots[node]
            box.name = box.name or f"{row.array}[{row.slot}]" * (row.verb == "write")
        box.name = box.name or next(spare_names)
        if node is not None:
            box.line, box.sequence, box.order = lines[node.site], node.sequence, node.order
            by_sequence.setdefault(node.sequence, box.name)
            frame = frames.of(node.scope)
            box.frame = frame.id if frame else None
        if meta.is_leaf:
            _fill_leaf(box, meta, users[meta])
        else:
            _fill_result(box, meta, output_ran)
            if node in exits:
                _add_exit(graph, box, meta, exits[node], ids, hidden)
            else:
                _add_operands(graph, box, meta, ids)
        if meta in tokens:
            box.kind, box.value, box.gradient = "token", None, None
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
    boxes = {box.id: box for box in graph.boxes}
    for meta in metas:
        if not meta.is_leaf:
            box, values = boxes[ids[meta]], _saved_values(meta, boxes, ids)
            box.recomputed = list(dict.fromkeys(v.name for v in values if v.recomputed))
            box.saved = values if saved else None
    _finish_frames(graph, boxes)
    return graph, ids


def _is_token(meta: AutogradMeta, users: list[AutogradMeta]) -> bool:
    """Whether this scalar only stands for a tensor array, on its way into or out of a block."""
    node = meta.node
    if node is None or node.name != "block_exit":
        return node is not None and node.name == "array_slots"
    return any(user.node and user.node.name in ("array_read", "array_slots") for user in users)


def _add_exit(
    graph: Graph,
    box: Box,
    meta: AutogradMeta,
    outputs: list[AutogradMeta],
    ids: dict[AutogradMeta, str],
    hidden: set[AutogradMeta],
) -> None:
    """A block's result passes straight through. Its operands get zeros by way of the ghost."""
    node = meta.node
    assert node is not None and node.scope is not None
    count, used = node.settings["count"], {output.slot for output in outputs}
    box.op, box.settings = "cond", f"result {meta.slot}" if count > 1 else "result"
    ghost = f"{ids[outputs[0]]}_ghost"
    if meta is outputs[0]:
        name = arms_of(node.scope)[1]
        graph.boxes.append(Box(ghost, name, "ghost", line=box.line, frame=box.frame))
        for position, operand in enumerate(node.inputs):
            if position >= count:
                edge = Edge(ids[operand], ghost, position, "ghost", owner=box.id)
                edge.broadcast = f"zeros {operand.shape}" if operand.shape else "zero"
                graph.edges.append(edge)
            elif position not in used and operand not in hidden:
                graph.edges.append(Edge(ids[operand], box.id, position, "constant", "unused"))
    if node.inputs[meta.slot] not in hidden:
        kind = "gradient" if meta.slot in node.edges else "constant"
        graph.edges.append(Edge(ids[node.inputs[meta.slot]], box.id, meta.slot, kind))
    graph.edges.append(Edge(ghost, box.id, -1, "ghost"))


def _finish_frames(graph: Graph, boxes: dict[str, Box]) -> None:
    """Place what has no scope of its own, and quieten the edges of tokens."""
    used_in = defaultdict(set)
    for edge in graph.edges:
        used_in[edge.source].add(boxes[edge.target].frame)
        if edge.kind != "ghost" and "token" in (boxes[edge.source].kind, boxes[edge.target].kind):
            edge.kind, edge.role = "token", ""
    for box in graph.boxes:
        nameless = box.kind == "number" or (box.kind == "constant" and not box.named)
        if nameless and len(used_in[box.id]) == 1:
            (box.frame,) = used_in[box.id]
    # A cond with no exit in this graph still had an arm that did not run.
    haunted = {box.frame for box in graph.boxes if box.kind == "ghost"}
    graph.boxes[:0] = [
        Box(f"{frame.id}_ghost", frame.skipped, "ghost", line=frame.line, frame=frame.id)
        for frame in graph.frames
        if frame.skipped and frame.id not in haunted
    ]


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
        if meta.grad is not None and not ran and all(u.value is not None for u in users):
            box.notes.append("grad is from before")


def _fill_result(box: Box, meta: AutogradMeta, output_ran: bool) -> None:
    node = meta.node
    assert node is not None
    box.op, box.settings = node.name, "" if node.name in ARRAY_OPS else _settings(node)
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


def _add_operands(graph: Graph, box: Box, meta: AutogradMeta, ids: dict[AutogradMeta, str]) -> None:
    node, target = meta.node, box.id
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
    if len(node.inputs) == 1 or op.name in COMMUTATIVE or op.name in ARRAY_OPS:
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
            value = SavedValue(name, size, saved.count, saved.version.count, node.freed)
            value.recomputed = not saved.held and not node.freed
            values.append(value)
    return values
