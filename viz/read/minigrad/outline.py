"""Every box, edge and frame of the graph behind a tensor. The values wait until later."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

from ....autograd.recorded import order_of
from ....autograd.several import Part
from ....autograd.views import recall
from ....core.meta import AutogradMeta
from ....core.node import Node
from ....core.sites import Site
from ....core.tensor import Tensor
from ....nn.module import Module
from ...model.graph import Box, Edge, Graph, Limit, SourceLine
from ..live_names import UserNames
from ..placing import place_inputs
from ..source_names import name_results
from ..variables import source_line
from ..walk import walk
from .edges import add_exit, add_operands
from .frames import Frames, modules_behind
from .lending import lend
from .slots import ARRAY_OPS, array_names, is_token, record_slots


def _inputs_of(meta: AutogradMeta) -> Sequence[Any]:
    return () if meta.node is None else meta.node.inputs


def has_run(meta: AutogradMeta) -> bool:
    """Whether a backward pass is known to have reached this value."""
    return meta.last_grad is not None or (meta.node is not None and meta.node.freed)


def gradient_left(meta: AutogradMeta) -> Any:
    """A leaf's `.grad`, or a result's gradient in the latest pass, if it was kept."""
    return meta.grad if meta.is_leaf or meta.last_grad is None else meta.last_grad


def _key_of(value: Any) -> Hashable:
    if issubclass(type(value), Tensor):
        return value._meta  # autograd_meta could record a node
    return id(value) if type(value).__name__ == "ndarray" else None  # NumPy's or CuPy's


class Outline:
    """`ids` has the box of each value, and `users` the results that it went into."""

    def __init__(
        self,
        root: AutogradMeta,
        limit: Limit,
        others: Sequence[AutogradMeta] = (),
        lines: Callable[[Site], SourceLine] = source_line,
    ) -> None:
        self.users = walk(root, _inputs_of, attrgetter("node.sequence", "slot"), limit, others)
        self.metas = list(self.users)
        self.ids = {meta: f"b{index}" for index, meta in enumerate(self.metas)}
        self.user_names = UserNames(Module, _key_of, modules_behind(self.metas))
        # A loop makes many nodes of one site and one dtype, and both are slow to put into words.
        self._lines, self._dtypes = cache(lines), cache(str)
        self._frames = Frames(self.user_names, self._lines)
        self.graph = Graph([], [], self.ids[root], self._frames.all)
        self._add_boxes()
        self.boxes = {box.id: box for box in self.graph.boxes}
        self._finish()

    def names_of(self, metas: Collection[AutogradMeta]) -> tuple[dict[Any, str], set[Any]]:
        """The user's names, of which `name=` comes first, and the values that a module holds."""
        names, parameters = self.user_names.of(metas)
        for meta in metas:
            if meta.name and not meta.name.isspace():
                names[meta] = meta.name
            elif meta.notes.copied_from and (name := names.get(id(meta.notes.copied_from()))):
                names.setdefault(meta, name)
        return {meta: names[meta] for meta in metas if meta in names}, parameters

    def _add_boxes(self) -> None:
        graph, metas, ids = self.graph, self.metas, self.ids
        cut_from = {meta: meta.notes.cut[0]() for meta in metas if meta.notes.cut}
        names, parameters = self.names_of([*metas, *filter(None, cut_from.values())])

        nodes = (meta.node for meta in metas if meta.node is not None)
        rare = dict.fromkeys(node for node in nodes if node.name in (*ARRAY_OPS, "block_exit"))
        arrays = array_names(rare, self.user_names.variables)
        slots = record_slots(rare, arrays)
        of_rare = [meta for meta in metas if meta.node in rare] if rare else []
        tokens = {meta for meta in of_rare if is_token(meta, self.users[meta])}
        exits: dict[Node, list[AutogradMeta]] = defaultdict(list)
        for meta in of_rare:
            if meta.node.name == "block_exit":
                exits[meta.node].append(meta)
        # The constants that tokens are made from get no box.
        for meta in (meta for meta in tokens if meta.node in exits):
            ids.pop(meta.node.inputs[meta.slot], None)

        for meta in ids:
            box, node = Box(ids[meta], names.get(meta, ""), "result", meta in names), meta.node
            if meta in tokens:
                box.kind = "token"
                box.name = "arrays" if node in exits else f"{arrays[node.settings['array']]}[:]"
            elif node in slots:
                box.slots = row = slots[node]
                box.name = box.name or f"{row.array}[{row.slot}]" * (row.verb == "write")
            box.parameter = meta.is_leaf and meta in parameters
            self._describe(box, meta)
            if node in exits:
                add_exit(graph, box, meta.slot, exits[node], ids)
            elif not meta.is_leaf:
                add_operands(graph, box, node, ids)
            if meta.notes.cut:
                box.source = self._lines(meta.notes.cut[1])
                box.label = "detached" if box.kind == "constant" else box.label
                beyond = ids.get(cut_from[meta], f"{box.id}_cut")
                if cut_from[meta] not in ids:
                    name = names.get(cut_from[meta], "")
                    graph.boxes.append(Box(beyond, name, "cut", source=box.source))
                graph.edges.append(Edge(beyond, box.id, -1, "cut", "detach"))
            graph.boxes.append(box)

    def _describe(self, box: Box, meta: AutogradMeta) -> None:
        """What a box takes straight from its value and its node."""
        box.shape, box.dtype, box.device = tuple(meta.shape), self._dtypes(meta.dtype), meta.device
        box.requires_grad = meta.requires_grad
        if node := meta.node:
            box.label, box.source, box.sequence = node.name, self._lines(node.site), node.sequence
            self._frames.results.setdefault(node.sequence, box)
            if isinstance(meta, Part) and len(meta.sender.inputs[0].layouts) > 1:
                box.part = meta.slot
            box.order, box.frame = order_of(node.scope), self._frames.id_of(node.scope)
            box.ran, box.freed = not meta.is_leaf and has_run(meta), node.freed
        if meta.is_leaf:
            box.kind = box.label = "leaf" if meta.requires_grad else "constant"
        value, gradient = meta.notes.summary or recall(meta), gradient_left(meta)
        box.note_health(*(None if each is None else lend(each) for each in (value, gradient)))

    def _finish(self) -> None:
        graph, boxes = self.graph, self.boxes
        name_results(graph)
        self._frames.name_rules()
        place_inputs(graph, boxes)
        rare = [box for box in graph.boxes if box.kind in ("token", "ghost")]
        tokens = {box.id for box in rare if box.kind == "token"}
        for edge in graph.edges if tokens else ():
            if edge.kind != "ghost" and (edge.source in tokens or edge.target in tokens):
                edge.kind, edge.role = "token", ""
        # A cond with no exit in this graph still had an arm that did not run.
        with_ghost = {box.frame for box in rare if box.kind == "ghost"}
        ghosts = [
            Box(f"{frame.id}_ghost", frame.skipped, "ghost", source=frame.source, frame=frame.id)
            for frame in graph.frames
            if frame.skipped and frame.id not in with_ghost
        ]
        graph.boxes[:0] = ghosts
        boxes.update((ghost.id, ghost) for ghost in ghosts)
