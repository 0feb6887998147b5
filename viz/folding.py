"""Folding: choosing which groups of a large graph to open, and drawing the rest as one box each.

Nothing is dropped. Every box is shown or has a fold that owns it, and every edge that crosses
from one owner to another is drawn.
"""

from __future__ import annotations

import math
import numbers
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

from .. import nn
from .frames import Frame
from .graph import FIRST_BOXES, MAX_BOXES, Box, Edge, Graph, Hidden
from .groups import MAX_STEPS, Group, Tree
from .labels import counted
from .walking import check_size

MAX_STUBS = 10
UNFOLD_LESS = (
    "Leave depth out for a folded picture, or give a smaller one, such as depth=1. To see one "
    "part whole, draw an earlier result, or use focus=tensor with a late one."
)

Fill = Callable[[Box], None]


class Folded:
    """`graph` is what to draw. `owner` maps each box to the visible box that shows or hides it."""

    def __init__(self, graph: Graph, owner: dict[str, str], view: _View | None = None) -> None:
        self.graph, self.owner, self._view = graph, owner, view

    def inside(self, folded_id: str) -> Folded:
        """One folded box on its own, opened. Its `owner` has only the boxes that the fold hid."""
        view = self._view
        if view is None or folded_id not in view.folds:
            raise KeyError(f"{folded_id!r} is not a folded box of this picture.")
        group = view.folds[folded_id]
        opened = _open_what_fits(view.tree, group, FIRST_BOXES - MAX_STUBS)
        return _View(view.whole, view.tree, view.fill).folded(group, opened)


def check_depth(depth: Any) -> None:
    whole = isinstance(depth, numbers.Integral) and not isinstance(depth, bool)
    if not (depth is None or (whole and depth >= 0) or (isinstance(depth, str) and depth == "all")):
        error = ValueError if whole or isinstance(depth, str) else TypeError
        raise error(f'depth is a number of levels to open, from 0 up, or "all", not {depth!r}.')


def fold(
    graph: Graph,
    depth: int | Literal["all"] | None = None,
    fill: Fill = lambda box: None,
    wanted: Sequence[str] = (),
    room: int = FIRST_BOXES,
) -> Folded:
    """Open `depth` levels, or else what fits in `room` boxes, starting with the `wanted` ones.

    `fill` completes each box that is shown, if the graph is only an outline.
    """
    if depth == "all" or (depth is None and len(graph.boxes) <= FIRST_BOXES):
        check_size(len(graph.boxes), len(graph.edges), MAX_BOXES, UNFOLD_LESS)
        for box in graph.boxes:
            fill(box)
        return Folded(graph, {box.id: box.id for box in graph.boxes})
    tree = Tree(graph)
    if depth is None:
        opened = _open_what_fits(tree, tree.root, room, wanted)
    else:
        opened = _open_levels(tree, depth)
    return _View(graph, tree, fill).folded(tree.root, opened)


def _inner(tree: Tree, group: Group) -> list[Group]:
    return [part for part in tree.parts(group) if isinstance(part, Group)]


def _open_levels(tree: Tree, depth: int) -> set[Group]:
    opened, level, count = set[Group](), [tree.root], 1
    while level and depth >= 0:
        for group in level:
            count += len(tree.parts(group)) - 1
            check_size(count, 0, MAX_BOXES, UNFOLD_LESS)
        opened.update(level)
        level, depth = [part for group in level for part in _inner(tree, group)], depth - 1
    return opened


def _open_what_fits(tree: Tree, top: Group, room: int, wanted: Sequence[str] = ()) -> set[Group]:
    """The ways to the wanted boxes, then level by level, and last the built-in layers."""
    opened = {top}
    # The wanted boxes may always fill the picture.
    spare = max(FIRST_BOXES - room, 0) if wanted else 0
    room += spare - len(tree.parts(top))

    def open_all(groups: list[Group]) -> bool:
        nonlocal room
        cost = sum(len(tree.parts(group)) - 1 for group in groups if group not in opened)
        if cost > room:
            return False
        room -= cost
        opened.update(groups)
        return True

    members: dict[Group, set[str]] = {}
    for name in wanted[:FIRST_BOXES]:
        path = [top]
        for group in path:
            for part in _inner(tree, group):
                if part not in members:
                    members[part] = {box.id for box in part.boxes()}
                if name in members[part]:
                    path.append(part)
        open_all(path)

    room = max(room - spare, 0)
    queue, layers = deque(_inner(tree, top)), []
    while queue:
        group = queue.popleft()
        if _is_monotonous(group):
            queue += (
                [part for part in _inner(tree, group) if part in opened] if group in opened else []
            )
        elif _is_layer(group) and group.steps[-1] is not tree.output:
            layers.append(group)
        elif open_all([group]):
            queue += _inner(tree, group)
    open_all(layers)  # all or none, so that like layers look alike
    return opened


def _is_layer(group: Group) -> bool:
    """Whether it is one of minigrad's own, whose name says more than its ops do."""
    built_in = group.frame and group.frame.kind == "module" and group.frame.label in vars(nn)
    return bool(built_in) and all(isinstance(step, Box) for step in group.steps)


def _is_monotonous(group: Group) -> bool:
    """Whether opening it would only show more of the same."""
    one_op = group.kind == "repeat" and group.period == 1 and isinstance(group.steps[0], Box)
    long = group.kind == "stretch" and len(group.steps) > MAX_STEPS
    return one_op or long or group.kind in ("turns", "feeds")


class _View:
    """Builds the graph that shows some groups open, and the others as folds."""

    def __init__(self, whole: Graph, tree: Tree, fill: Fill) -> None:
        self.whole, self.tree, self.fill = whole, tree, fill
        self.folds: dict[str, Group] = {}
        self._owner: dict[str, str] = {}
        self._boxes: list[Box] = []
        self._frames: dict[str, Frame] = {}

    def folded(self, top: Group, opened: set[Group]) -> Folded:
        self._add(top, opened, None, {})
        stubs = self._add_stubs()
        edges = self._edges(self._owner | stubs if stubs else self._owner)
        check_size(len(self._boxes), len(edges), MAX_BOXES, UNFOLD_LESS)
        output = self._owner.get(self.whole.output, self._boxes[-1].id)
        graph = Graph(self._boxes, edges, output, [*self._frames.values()], [*self.whole.notes])
        if self.folds:
            ops = sum(self.tree.boxes[name].kind == "result" for name in self._owner)
            note = f"Folded: {counted(ops, 'op')} in {counted(len(self._boxes), 'box', 'boxes')}."
            graph.notes.append(note + ' Set depth=0, 1, 2, … or "all".' * (top.id == "g"))
        return Folded(graph, self._owner, self)

    def _add(
        self, group: Group, opened: set[Group], around: Frame | None, homes: dict[str | None, Any]
    ) -> None:
        """`homes` has, for each real frame that we are in, the innermost frame drawn for it."""
        real = group.frame.id if group.frame else next(reversed(homes), None)
        if group.frame or group.kind in ("repeat", "turn"):
            frame = group.frame or Frame(
                f"f{group.id}", group.kind, group.title, None, 0, group.title
            )
            parent, depth = (around.id, around.depth + 1) if around else (None, 1)
            around = self._frames.setdefault(frame.id, replace(frame, parent=parent, depth=depth))
        here = around.id if around else None
        homes = {**homes, real: here}
        for part in self.tree.parts(group):
            if isinstance(part, Box):
                self.fill(part)
                # A slice sinks towards its user, but is drawn in the frame that made it.
                home = homes.get(part.frame, here) if part.kind == "result" else here
                self._boxes.append(replace(part, frame=home))
                self._owner[part.id] = part.id
            elif part in opened:
                self._add(part, opened, around, homes)
            else:
                self._add_fold(part, here)

    def _add_fold(self, group: Group, frame: str | None) -> None:
        boxes = sorted(group.boxes(), key=lambda box: self.tree.place[box.id])
        self.folds[group.id] = group
        self._owner.update((box.id, group.id) for box in boxes)
        fold = Box(group.id, group.title, "folded", settings=group.detail, frame=frame)
        fold.hidden = _hidden(boxes, group.title)
        results = [box for box in boxes if box.kind == "result"]
        if results and group.steps:
            last = results[-1]
            self.fill(last)
            fold.shape, fold.value, fold.gradient = last.shape, last.value, last.gradient
            fold.line, fold.order, fold.sequence = last.line, last.order, last.sequence
            fold.hidden.last = last.name
        marked = [box for box in boxes if box.mark]
        if marked:
            fold.mark = f"{marked[0].name}: {marked[0].mark}"
            fold.mark += f" (and {len(marked) - 1:,} more)" * (len(marked) > 1)
        self._boxes.append(fold)

    def _add_stubs(self) -> dict[str, str]:
        """A stub for each value that enters from outside. Past ten, the rest share one."""
        if len(self._owner) == len(self.whole.boxes):
            return {}
        entering = (e.source for e in self.whole.edges if e.target in self._owner)
        sources = [self.tree.boxes[s] for s in dict.fromkeys(entering) if s not in self._owner]
        stubs = [Box(f"{b.id}_stub", b.name, "stub", b.named, line=b.line) for b in sources]
        if len(stubs) > MAX_STUBS:
            stubs[MAX_STUBS - 1].name = f"{len(stubs) - MAX_STUBS + 1:,} more values"
        self._boxes[:0] = stubs[:MAX_STUBS]
        return {box.id: stubs[min(i, MAX_STUBS - 1)].id for i, box in enumerate(sources)}

    def _edges(self, owner: dict[str, str]) -> list[Edge]:
        """Edges that join the same two boxes merge, unless they are an op's few operands."""
        bundles: dict[tuple[str, str], list[Edge]] = {}
        for edge in self.whole.edges:
            if edge.target in self._owner and owner[edge.source] != owner[edge.target]:
                bundles.setdefault((owner[edge.source], owner[edge.target]), []).append(edge)
        edges = []
        for (source, target), bundle in bundles.items():
            if target not in self.folds and (len(bundle) <= 2 or source == bundle[0].source):
                edges += [replace(edge, source=source) for edge in bundle]
                continue
            edge = next((edge for edge in bundle if edge.kind == "gradient"), bundle[0])
            role = f"\N{MULTIPLICATION SIGN} {len(bundle):,}" * (
                len(bundle) > 2 and target not in self.folds
            )
            role = edge.role if edge.kind == "cut" else role
            user = edge.owner or edge.target
            edges.append(Edge(source, target, edge.position, edge.kind, role, owner=user))
        order = {box.id: index for index, box in enumerate(self._boxes)}
        return sorted(edges, key=lambda edge: (order[edge.target], edge.position))


def _hidden(boxes: list[Box], title: str) -> Hidden:
    ops = Counter(box.op for box in boxes if box.kind == "result")
    common = [op for op, _ in ops.most_common(3)]
    obvious = ops.total() == 1 or all(op in title for op in ops)
    leaves = [box for box in boxes if box.kind == "leaf"]
    norms = [box.gradient_norm for box in leaves if box.gradient_norm is not None]
    return Hidden(
        ops=ops.total(),
        last="",
        contents="" if obvious else ", ".join(common + ["…"] * (len(ops) > 3)),
        leaves=len(leaves),
        elements=sum(math.prod(box.shape) for box in leaves),
        parameters=all(box.parameter for box in leaves),
        leaf_gradient=math.hypot(*norms) if norms else None,
        nonfinite=[box.name for box in boxes if box.finite is False][:8],
        all_seen=all(box.finite is not None for box in boxes),
    )
