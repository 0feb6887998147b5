"""Folding: drawing each group that is not open as one box.

Nothing is dropped. Every box is shown or has a fold that owns it, and every edge that crosses
from one owner to another is drawn.
"""

import math
import numbers
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, Literal, NamedTuple

from ..model.graph import FIRST_BOXES, Box, Edge, Frame, Graph, Hidden
from ..model.words import counted, shorten
from .groups import Group, Tree
from .opening import UNFOLDED, has_large_layer, open_levels, open_what_fits
from .paths import Path, paths_in

MAX_STUBS = 10
MAX_REFOLDED = 5_000  # boxes in a graph that is folded several ways, to find one that fits

Depth = int | Literal["all"] | None
Fill = Callable[[Box], None]  # completes a box that is shown


class Folded(NamedTuple):
    graph: Graph  # what to draw
    owner: dict[str, str]  # for each box, the visible box that shows or hides it
    paths: Callable[[], dict[str, Path]]  # only a stepper asks, so the work waits until then
    inside: Any = None  # if it has folds, `inside(id)` gives one of them on its own

    def path_to(self, box: str) -> Path:
        """Where any box or fold is."""
        return self.paths().get(box, [])


def require_depth(depth: Any) -> None:
    whole = isinstance(depth, numbers.Integral) and not isinstance(depth, bool)
    if not (depth is None or (whole and depth >= 0) or (isinstance(depth, str) and depth == "all")):
        error = ValueError if whole or isinstance(depth, str) else TypeError
        raise error(f'depth is a number of levels to open, from 0 up, or "all", not {depth!r}.')


def choices_for(graph: Graph, depth: Depth, fill: Fill, wanted: Sequence[str] = ()) -> list[Graph]:
    """With no depth: as much open as fits 60 boxes, then less, in case that is too wide."""
    choices = [fold(graph, depth, fill, wanted, backward=False).graph]
    has_layers = any(frame.built_in for frame in graph.frames)
    if depth is None and FIRST_BOXES * (not has_layers) < len(graph.boxes) <= MAX_REFOLDED:
        for share in (1, 0.75, 0.75):
            count, tree = len(choices[-1].boxes), Tree(graph, wanted)
            opened = open_what_fits(tree, tree.root, int(count * share), open_layers=False)
            smaller = _View(graph, tree, fill).folded(tree.root, opened).graph
            choices += [smaller] * (len(smaller.boxes) < count)
    return choices


def fold(
    graph: Graph, depth: Depth, fill: Fill, wanted: Sequence[str] = (), backward: bool = True
) -> Folded:
    """Open `depth` levels, or else what fits in 60 boxes, starting with the `wanted` ones.

    For a stepper's `backward` pass, the last of several like blocks opens, since the pass reaches
    it first, and a step that is wanted gets a close-up. Otherwise the first block opens.
    """
    small = depth is None and len(graph.boxes) <= FIRST_BOXES and not graph.in_focus
    if depth == "all" or (small and not (graph.frames and has_large_layer(Tree(graph)))):
        UNFOLDED.check(len(graph.boxes), len(graph.edges))
        for box in graph.boxes:
            fill(box)
        owner = {box.id: box.id for box in graph.boxes}
        return Folded(graph, owner, cache(lambda: paths_in(Tree(graph))))
    tree = Tree(graph, wanted, close_up=backward)
    if depth is None:
        opened = open_what_fits(tree, tree.root, FIRST_BOXES, backward=backward)
    else:
        opened = open_levels(tree, depth)
    return _View(graph, tree, fill, backward).folded(tree.root, opened)


class _View:
    """Builds the graph that shows some groups open, and the others as folds."""

    def __init__(self, whole: Graph, tree: Tree, fill: Fill, backward: bool = False) -> None:
        self.whole, self.tree, self.fill, self.backward = whole, tree, fill, backward
        self.folds: dict[str, Group] = {}
        self._owner: dict[str, str] = {}
        self._boxes: list[Box] = []
        self._frames: dict[str, Frame] = {}

    def folded(self, top: Group, opened: set[Group]) -> Folded:
        self._add(top, opened, None, {})
        stubs = self._add_stubs()
        edges = self._edges(self._owner | stubs if stubs else self._owner)
        UNFOLDED.check(len(self._boxes), len(edges))
        output = self._owner.get(self.whole.output, self._boxes[-1].id)
        graph = Graph(self._boxes, edges, output, [*self._frames.values()], [*self.whole.notes])
        graph.is_part = self.whole.output not in self._owner
        kinds = [frame.kind for frame in graph.frames] + [each.kind for each in self.folds.values()]
        if self.whole.is_trimmed and "repeat" in kinds:
            graph.notes.append("A repeat counts only the turns on those paths, from 0.")
        if self.folds:
            ops = sum(box.hidden.ops if box.hidden else box.kind == "result" for box in self._boxes)
            note = f"Folded: {counted(ops, 'op')} in {counted(len(self._boxes), 'box', 'boxes')}."
            graph.notes.append(note + ' Set depth=0, 1, 2, … or "all".' * (top.id == "g"))
        return Folded(graph, self._owner, cache(lambda: paths_in(self.tree)), self._inside)

    def _inside(self, folded_id: str) -> Folded:
        """That fold, opened. Its `owner` has only the boxes that the fold hid."""
        group = self.folds[folded_id]
        opened = open_what_fits(self.tree, group, FIRST_BOXES - MAX_STUBS, backward=self.backward)
        return _View(self.whole, self.tree, self.fill, self.backward).folded(group, opened)

    def _add(
        self, group: Group, opened: set[Group], around: Frame | None, homes: dict[str | None, Any]
    ) -> None:
        """`homes` has, for each real frame that we are in, the innermost frame drawn for it."""
        real = group.frame.id if group.frame else next(reversed(homes), None)
        if group.frame or group.kind in ("repeat", "turn"):
            kind, title = group.kind, group.title
            frame = group.frame or Frame(f"f{group.id}", kind, title, None, 0, title)
            parent, depth = (around.id, around.depth + 1) if around else (None, 1)
            frame = replace(frame, parent=parent, depth=depth, detail=group.detail)
            around = self._frames.setdefault(frame.id, frame)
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
        fold.hidden = _hidden(boxes, group, self.tree.masked)
        last = self.tree.box(fold.out)
        if last.kind == "result" and group.steps:
            self.fill(last)
            fold.shape, fold.value, fold.gradient = last.shape, last.value, last.gradient
            fold.source, fold.order, fold.sequence = last.source, last.order, last.sequence
            fold.hidden.last = last.name
        if marked := [box for box in boxes if box.mark]:
            fold.mark = f"{marked[0].name}: {marked[0].mark}"
            fold.mark += f" (and {len(marked) - 1:,} more)" * (len(marked) > 1)
        self._boxes.append(fold)

    def _add_stubs(self) -> dict[str, str]:
        """A stub for each value that enters from outside. Past ten, the rest share one."""
        if len(self._owner) == len(self.whole.boxes):
            return {}
        entering = (e.source for e in self.whole.edges if e.target in self._owner)
        sources = [self.tree.box(s) for s in dict.fromkeys(entering) if s not in self._owner]
        stubs = [Box(f"{b.id}_stub", b.name, "stub", b.named, source=b.source) for b in sources]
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
        edges, shown = [], {box.id: box for box in self._boxes}
        for (source, target), bundle in bundles.items():
            # A layer may give several values, and its fold names only the last.
            hidden, value = shown[source].hidden, self.tree.box(bundle[0].source)
            is_other = hidden and hidden.built_in and value.named and value.name != hidden.last
            name = shorten(value.name, 16) * bool(is_other and len(bundle) == 1)
            if target not in self.folds and (len(bundle) <= 2 or source == bundle[0].source):
                edges += [replace(edge, source=source, role=name or edge.role) for edge in bundle]
                continue
            edge = next((edge for edge in bundle if edge.kind == "gradient"), bundle[0])
            count = f"\N{MULTIPLICATION SIGN} {len(bundle):,}" * (target not in self.folds)
            role = edge.role if edge.kind == "cut" else count or name
            user = edge.owner or edge.target
            edges.append(Edge(source, target, edge.position, edge.kind, role, owner=user))
        order = {box.id: index for index, box in enumerate(self._boxes)}
        return sorted(edges, key=lambda edge: (order[edge.target], edge.position))


def _hidden(boxes: list[Box], group: Group, masked: set[str]) -> Hidden:
    ops = Counter(box.label for box in boxes if box.kind == "result")
    common = [op for op, _ in ops.most_common(3)]
    obvious = ops.total() == 1 or all(op in group.title for op in ops)
    rare = [box for box in boxes if box.is_leaf or not box.finite]
    leaves = [box for box in rare if box.kind == "leaf"]
    norms = [box.gradient_norm for box in leaves if box.gradient_norm is not None]
    frames = _outer_modules(group)
    return Hidden(
        members=[box.id for box in boxes],
        out=next((box for box in reversed(boxes) if box.kind == "result"), boxes[0]).id,
        ops=ops.total(),
        last="",
        contents="" if obvious else ", ".join(common + ["…"] * (len(ops) > 3)),
        leaves=len(leaves),
        elements=sum(math.prod(box.shape) for box in leaves),
        parameters=all(box.parameter for box in leaves),
        leaf_gradient=math.hypot(*norms) if norms else None,
        nonfinite=[box.name for box in rare if box.finite is False and box.id not in masked][:8],
        masked=any(box.finite is False for box in rare if box.id in masked),
        all_seen=all(box.finite is not None for box in rare),
        norms=[box.gradient_norm for box in boxes],
        detached=[box.name for box in rare if box.label == "detached"],
        frozen=[name for frame in frames for name in frame.frozen],
        unreached=[name for frame in frames for name in frame.unreached],
        built_in=bool(group.frame and group.frame.built_in),
    )


def _outer_modules(group: Group) -> list[Frame]:
    """A module's frame speaks for all those within it."""
    if group.frame and group.frame.module:
        return [group.frame]
    return [f for step in group.steps if isinstance(step, Group) for f in _outer_modules(step)]
