"""Every box, edge and frame of the graph behind a tensor. The values wait until later.

A plain number has no value in the graph, so it gets a box of its own here. So does the arm of a
cond that did not run.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import cache
from operator import attrgetter
from typing import Any

from ....autograd.recorded import order_of
from ....autograd.several import Part
from ....autograd.views import recall
from ....core.devices import NUMBERS
from ....core.meta import AutogradMeta
from ....core.node import Node
from ....core.sites import Site
from ....core.tensor import Tensor
from ....nn.module import Module
from ...model.graph import Box, Edge, Graph, Limit, SourceLine
from ...model.words import format_number
from ..live_names import UserNames
from ..placing import place_inputs
from ..roles import ROLES, undoing, widened
from ..source_names import name_results
from ..variables import source_line
from .frames import Frames, arms_of, modules_behind
from .lending import lend
from .slots import ARRAY_OPS, array_names, is_token, record_slots

Users = dict[Any, list[Any]]  # each value, with the results that it went into


def _walk(root: AutogradMeta, others: Sequence[AutogradMeta], limit: Limit) -> Users:
    """The results in the order they were made, each after the leaves that it is first to use.

    `others` are walked too, whether or not `root` was made from them. Nothing recurses, so a chain
    may be as long as memory allows.
    """
    operands: Users = {}
    stack, boxes, edges = [*others, root], 0, 0
    while stack:
        if (meta := stack.pop()) not in operands:
            inputs = () if meta.node is None else meta.node.inputs
            operands[meta] = [each for each in inputs if not isinstance(each, NUMBERS)]
            stack += operands[meta]
            boxes += 1 + len(inputs) - len(operands[meta])
            edges += len(inputs)
            limit.check(boxes, edges)
    users: Users = {}
    for result in sorted(filter(operands.get, operands), key=attrgetter("node.sequence", "slot")):
        for operand in operands.pop(result):
            users.setdefault(operand, []).append(result)
        users[result] = []
    return {meta: [] for meta in (*others, root) if meta not in users} | users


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
        self.users = _walk(root, others, limit)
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
                self._add_exit(box, meta.slot, exits[node])
            elif not meta.is_leaf:
                self._add_operands(box, node)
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

    def _add_operands(self, box: Box, node: Node) -> None:
        """An edge for each, with its role and any broadcast to undo."""
        box.op = node.op.name
        with_gradient, shapes = (
            set(node.edges),
            [getattr(each, "shape", ()) for each in node.inputs],
        )
        for position, operand in enumerate(node.inputs):
            if isinstance(operand, AutogradMeta):
                source = self.ids[operand]
            else:
                source = f"{box.id}_{position}"
                self.graph.boxes.append(Box(source, format_number(operand), "number"))
            edge = Edge(source, box.id, position, "constant", _role(node, position))
            if position in with_gradient:
                wide = widened(box.op, operand.shape, shapes, box.shape)
                edge.kind, edge.broadcast = "gradient", undoing(wide, operand.shape)
            self.graph.edges.append(edge)

    def _add_exit(self, box: Box, slot: int, outputs: list[AutogradMeta]) -> None:
        """A block's result passes straight through. Its operands get zeros, round both arms."""
        graph, ids = self.graph, self.ids
        node: Any = outputs[0].node
        count, used = node.settings["count"], {output.slot for output in outputs}
        box.op = box.label = "cond"
        box.settings = f"result {slot}" if count > 1 else "result"
        ghost = f"{ids[outputs[0]]}_ghost"
        if slot == outputs[0].slot:
            name = arms_of(node.scope)[1]
            graph.boxes.append(Box(ghost, name, "ghost", source=box.source, frame=box.frame))
            for position, operand in enumerate(node.inputs):
                if position >= count:
                    zeros = f"zeros {operand.shape}" if operand.shape else "zero"
                    graph.edges.append(Edge(ids[operand], box.id, position, "ghost", "", zeros))
                elif position not in used and operand in ids:
                    graph.edges.append(Edge(ids[operand], box.id, position, "constant", "unused"))
        if node.inputs[slot] in ids:
            kind = "gradient" if slot in node.edges else "constant"
            graph.edges.append(Edge(ids[node.inputs[slot]], box.id, slot, kind))
        graph.edges.append(Edge(ghost, box.id, -1, "ghost"))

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


def _role(node: Node, position: int) -> str:
    op = node.op
    if len(node.inputs) == 1 or op.name in ARRAY_OPS:
        return ""
    if op.name in ROLES:
        return ROLES[op.name][position]
    name = op.input_name(position)
    return str(position) if name == op.variadic and len(op.inputs) == 1 else name
