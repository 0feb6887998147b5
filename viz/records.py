"""Turning the engine's graph into records, in two stages.

`outline` makes every box and edge, which is quick. Values are summarised afterwards, box by box,
so a picture of a large graph pays only for those that it shows.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from ..autograd.recorded import order_of
from ..core.meta import AutogradMeta
from ..core.node import Node
from ..core.sites import line_at
from ..core.tensor import Tensor
from .contents import fill_leaf, fill_result, glance, has_run, saved_values
from .frames import Frames, common_frame
from .graph import MAX_BOXES, Box, Edge, Graph
from .names import find_array_names, find_names
from .operands import add_exit, add_operands
from .slots import ARRAY_OPS, array_names, record_slots
from .values import as_text, summarise
from .walking import find_users, forward_order

__all__ = ["MAX_BOXES", "Box", "Edge", "Graph", "Outline", "outline", "record_graph"]

DRAW_LESS = (
    "Draw an earlier result, run fewer steps, or .detach() the part that you do not need to see."
)


class Outline(NamedTuple):
    """Unlike its graph, this keeps the engine's graph alive."""

    graph: Graph
    ids: dict[AutogradMeta, str]  # of each value's box
    fill: Callable[[Box], None]  # gives a box its value, gradient and settings


def record_graph(output: Tensor, *, saved: bool = False) -> tuple[Graph, dict[AutogradMeta, str]]:
    """The full records of all that leads to `output`, and the id of each value's box."""
    graph, ids, fill = outline(output, saved=saved)
    for box in graph.boxes:
        fill(box)
    return graph, ids


def outline(
    output: Tensor, *, saved: bool = False, max_boxes: int = MAX_BOXES, way_out: str = DRAW_LESS
) -> Outline:
    if not isinstance(output, Tensor):
        raise TypeError(
            f"A picture starts from one tensor, such as the loss, and this is a "
            f"{type(output).__name__}. Pass the tensor itself, not its .item() or .data."
        )
    users = find_users(output.autograd_meta, max_boxes, way_out)
    metas = forward_order(output.autograd_meta, users)
    ids = {meta: f"b{index}" for index, meta in enumerate(metas)}
    sources = {meta: meta.notes.cut[0]() for meta in metas if meta.notes.cut}
    names, parameters = find_names([*metas, *filter(None, sources.values())])
    taken = set(names.values())
    spare_names = (name for n in itertools.count(1) if (name := f"t{n}") not in taken)
    # A loop makes many nodes of one site and one dtype, and both are slow to put into words.
    lines, dtypes = cache(lambda site: str(line_at(site))), cache(str)
    output_ran = has_run(output.autograd_meta)

    nodes = (meta.node for meta in metas if meta.node is not None)
    rare = dict.fromkeys(node for node in nodes if node.name in (*ARRAY_OPS, "block_exit"))
    arrays = array_names(rare, find_array_names() if rare else {})
    slots = record_slots(rare, arrays)
    tokens = {meta for meta in metas if meta.node in rare and _is_token(meta, users[meta])}
    exits: dict[Node | None, list[AutogradMeta]] = defaultdict(list)
    for meta in metas:
        if meta.node in rare and meta.node.name == "block_exit":
            exits[meta.node].append(meta)
    hidden = {meta.node.inputs[meta.slot] for meta in tokens if meta.node and meta.node in exits}
    by_sequence: dict[int, str] = {}
    frames = Frames(by_sequence)

    graph = Graph([], [], ids[output.autograd_meta], frames.all)
    for meta in metas:
        if meta in hidden:  # the constant that a token is made from
            continue
        box, node = Box(ids[meta], names.get(meta, ""), "result", meta in names), meta.node
        box.shape, box.dtype, box.device = tuple(meta.shape), dtypes(meta.dtype), meta.device
        if node is not None and meta in tokens:
            box.name = f"{arrays[node.settings['array']]}[:]" if node not in exits else "arrays"
        elif node is not None and node in slots:
            box.slots = row = slots[node]
            box.name = box.name or f"{row.array}[{row.slot}]" * (row.verb == "write")
        box.name = box.name or next(spare_names)
        if node is not None:
            box.line, box.sequence, box.order = (
                lines(node.site),
                node.sequence,
                order_of(node.scope),
            )
            by_sequence.setdefault(node.sequence, box.name)
            frame = frames.of(node.scope)
            box.frame = frame.id if frame else None
        if meta.is_leaf:
            box.kind = box.op = "leaf" if meta.requires_grad else "constant"
            box.parameter = meta in parameters
        elif node in exits:
            add_exit(graph, box, meta, exits[node], ids, hidden)
        elif node is not None:
            box.op = node.name
            add_operands(graph, box, meta, ids)
        glance(box, meta)
        if meta in tokens:
            box.kind = "token"
        if meta.notes.cut:
            source, box.line = sources[meta], lines(meta.notes.cut[1])
            beyond = f"{box.id}_cut"
            if source in ids:
                beyond = ids[source]
            else:
                name = names.get(source, "…") if source else "…"
                graph.boxes.append(Box(beyond, name, "cut", line=box.line))
            graph.edges.append(Edge(beyond, box.id, -1, "cut", "detach"))
        graph.boxes.append(box)
    boxes = {box.id: box for box in graph.boxes}
    _finish_frames(graph, boxes)

    def fill(box: Box) -> None:
        if box.kind in ("cut", "ghost"):
            return
        index, _, position = box.id.removeprefix("b").partition("_")
        meta = metas[int(index)]
        if box.kind == "number":
            assert meta.node is not None
            box.value = summarise(meta.node.inputs[int(position)])
            box.name = as_text(box.value)
        elif meta.is_leaf:
            fill_leaf(box, meta, users[meta])
        else:
            if box.kind != "token":
                fill_result(box, meta, output_ran)
            values = saved_values(meta, boxes, ids)
            box.recomputed = list(dict.fromkeys(v.name for v in values if v.recomputed))
            box.saved = values if saved else None

    return Outline(graph, ids, fill)


def _is_token(meta: AutogradMeta, users: list[AutogradMeta]) -> bool:
    """Whether this scalar only stands for a tensor array, on its way into or out of a block."""
    node = meta.node
    if node is None or node.name != "block_exit":
        return node is not None and node.name == "array_slots"
    return any(user.node and user.node.name in ("array_read", "array_slots") for user in users)


def _finish_frames(graph: Graph, boxes: dict[str, Box]) -> None:
    """Place what has no scope of its own, and quieten the edges of tokens."""
    frames = {frame.id: frame for frame in graph.frames}
    used_in = defaultdict(set)
    for edge in graph.edges:
        if frames and boxes[edge.source].kind != "result":
            used_in[edge.source].add(boxes[edge.target].frame)
        if edge.kind != "ghost" and "token" in (boxes[edge.source].kind, boxes[edge.target].kind):
            edge.kind, edge.role = "token", ""
    for source, places in used_in.items():
        box = boxes[source]
        nameless = box.kind == "number" or (box.kind == "constant" and not box.named)
        if nameless and len(places) == 1:
            (box.frame,) = places
        elif box.parameter:
            box.frame = common_frame(places, frames)
    # A cond with no exit in this graph still had an arm that did not run.
    haunted = {box.frame for box in graph.boxes if box.kind == "ghost"}
    graph.boxes[:0] = [
        Box(f"{frame.id}_ghost", frame.skipped, "ghost", line=frame.line, frame=frame.id)
        for frame in graph.frames
        if frame.skipped and frame.id not in haunted
    ]
