"""The tree of groups that a graph can fold into: frames, repeats, and plain stretches of ops.

Each group is an unbroken stretch of the forward pass, so folding one never ties a knot. What only
feeds ops (leaves, numbers, a loop's slices) sinks to the smallest group that holds all its users.
A group is divided only when someone looks inside, and never into more parts than fit a picture.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import cast

from ..model.graph import Box, Edge, Frame, Graph, frames_around
from .repeats import find_repeats

MAX_STEPS, MAX_FEEDS = 32, 16  # parts of one group
MAX_TURNS = 12  # a longer repeat is not laid out turn by turn
SLICES = ("index", "split", "array_read")
FILLS = ("masked_fill",)  # a reader may not show the number that these fill in
SPECIAL = {*SLICES, *FILLS}
MAX_PICKED = 3  # turns that are taken out of a repeat, because something in them is wanted
NEAR = 2  # steps on each side of what is wanted, which a close-up leaves in sight
MIN_SLICES = 5  # of one value, before they count as a loop's feed


@dataclass(eq=False, slots=True)
class Group:
    """`kind` is "frame", "repeat", "turns" (some of a repeat's), "turn", "stretch" or "feeds"."""

    kind: str
    title: str
    steps: list[Member]  # in forward order
    feeds: list[Box] = field(default_factory=list)
    detail: str = ""
    frame: Frame | None = None
    period: int = 1  # steps in a turn
    turns: range = range(0)
    body: str = ""  # what a turn is called
    id: str = "g"
    parts: list[Member] | None = None

    def and_within(self) -> list[Group]:
        """Itself, and the groups among its steps, at any depth."""
        groups = [self]
        for group in groups:
            groups += [step for step in group.steps if isinstance(step, Group)]
        return groups

    def boxes(self) -> list[Box]:
        """In no order. Its own feeds include those that have sunk into its parts."""
        return self.feeds + [s for g in self.and_within() for s in g.steps if isinstance(s, Box)]

    def frames(self) -> list[Frame]:
        """Its own, and all those within it."""
        return [group.frame for group in self.and_within() if group.frame]

    def holds(self, kind: str) -> bool:
        """Whether one of its own steps is a frame of this kind."""
        return any(isinstance(s, Group) and s.frame and s.frame.kind == kind for s in self.steps)


Member = Box | Group


def ids_in(part: Member) -> set[str]:
    """Of its boxes and its frames."""
    if isinstance(part, Box):
        return {part.id}
    return {box.id for box in part.boxes()} | {frame.id for frame in part.frames()}


class Tree:
    """A repeat divides round the turns that hold the `wanted` boxes, or the graph's focus.

    In a `close_up`, as in a focus, whatever is far from those is gathered into stretches.
    """

    def __init__(self, graph: Graph, wanted: Sequence[str] = (), close_up: bool = False) -> None:
        # A large graph does not fit the processor's caches, so each pass over it costs dearly.
        self._graph, self.place = graph, {box.id: index for index, box in enumerate(graph.boxes)}
        self.output = self.box(graph.output)
        self.in_focus, self.wanted = bool(graph.in_focus), [*wanted, *graph.in_focus]
        self.frames = {frame.id: frame for frame in graph.frames}
        self.close_up = close_up or self.in_focus
        rare = [box for box in graph.boxes if box.kind != "result" or box.op in SPECIAL]
        # The inputs of a focus are results whose past is left out.
        results = (box for box in graph.boxes if box.kind == "result") if graph.in_focus else ()
        entering = {box: None for box in results if not self._operands(box)}
        self.masked = self._find_masked(rare)
        self._reach = self._find_feeds(rare, [*entering])
        feeds = [*entering, *(b for b in rare if b.id in self._reach and b not in entering)]
        self.root = Group("stretch", "", self._nest(graph), feeds)
        # The user's own inputs and weights stay in sight, if they are few.
        own = [*entering, *(b for b in feeds if b.is_leaf and b.named and not b.parameter)]
        if len(own) > MAX_FEEDS // 2:
            own = [box for box in own if len(set(self._reach[box.id])) > 1]
        self._in_sight = {box.id for box in own} if len(own) <= MAX_FEEDS // 2 else set()

    def box(self, name: str) -> Box:
        return self._graph.boxes[self.place[name]]

    def _operands(self, box: Box) -> list[Edge]:
        edges, place = self._graph.edges, self.place[box.id]
        start = bisect_left(edges, place, key=self._target)
        return edges[start : bisect_right(edges, place, key=self._target)]

    def _target(self, edge: Edge) -> int:
        return self.place[edge.target]

    def _find_masked(self, rare: list[Box]) -> set[str]:
        """The boxes whose infinities the user put there on purpose, as an attention mask does."""
        given = (box for box in rare if box.kind in ("constant", "number") or box.op in FILLS)
        masked = {box.id for box in given if box.infinite or box.name in ("inf", "-inf")}
        for edge in self._graph.edges if masked else ():
            target = self.box(edge.target)
            if edge.source in masked and (target.infinite or target.finite is None):
                masked.add(target.id)
        return masked - {self.output.id}

    def _find_feeds(self, rare: list[Box], entering: list[Box]) -> dict[str, tuple[int, int]]:
        """For each box that only feeds others, the places of the first and last that it feeds."""
        graph, reach = self._graph, dict[str, tuple[int, int]]()
        cuts = [edge for box in rare if box.op in SLICES for edge in self._operands(box)]
        counts = Counter(edge.source for edge in cuts)
        feeding = {edge.target for edge in cuts if counts[edge.source] >= MIN_SLICES}
        feeding.update(box.id for box in rare if box.kind in ("leaf", "constant", "number", "cut"))
        feeding.update(box.id for box in entering)
        for edge in reversed(graph.edges):
            if (source := edge.source) in feeding:
                first, last = reach.get(edge.target) or (self.place[edge.target],) * 2
                if source in reach:
                    first, last = min(first, reach[source][0]), max(last, reach[source][1])
                reach[source] = first, last
        # A ghost with no edges stands with its cond's first result.
        ghosts = [box for box in rare if box.kind == "ghost" and box.id == f"{box.frame}_ghost"]
        if ghosts:
            starts = {box.frame: box for box in reversed(graph.boxes) if box.kind == "result"}
            for box in (box for box in ghosts if box.frame in starts):
                reach[box.id] = (self.place[starts[box.frame].id],) * 2
        return reach

    def _nest(self, graph: Graph) -> list[Member]:
        top: list[Member] = []
        path: list[tuple[str, list[Member]]] = []
        current = None
        for box in graph.boxes:
            if box.id in self._reach:
                continue
            if box.frame != current:
                current = box.frame
                around = frames_around(current, self.frames)
                path = [level for level, f in zip(path, around, strict=False) if level[0] == f]
                for frame in (self.frames[f] for f in around[len(path) :]):
                    group = Group("frame", frame.title, [], detail=frame.detail, frame=frame)
                    (path[-1][1] if path else top).append(group)
                    path.append((frame.id, group.steps))
            (path[-1][1] if path else top).append(box)
        return top

    def parts(self, group: Group) -> list[Member]:
        """What opening this group shows."""
        if group.parts is None:
            steps = self._divide(group)
            starts = [self._start(step) for step in steps]
            sunk: dict[Group, list[Box]] = {}
            feeds = []
            for box in group.feeds:
                first, last = (bisect_right(starts, place) - 1 for place in self._reach[box.id])
                step = steps[first] if first == last >= 0 else None
                if isinstance(step, Group) and box.id not in self._in_sight:
                    sunk.setdefault(step, []).append(box)
                else:
                    feeds.append(box)
            for step, boxes in sunk.items():
                step.feeds = boxes
            group.parts = [*self._bundle(feeds, group), *steps]
            for index, part in enumerate(group.parts):
                if isinstance(part, Group):
                    part.id = f"{group.id}_{index}"
        return group.parts

    def _start(self, part: Member) -> int:
        return self.place[part.id] if isinstance(part, Box) else self._start(part.steps[0])

    def _holding(self, steps: list[Member]) -> list[int]:
        """Which of these hold something that is wanted. A feed counts where it is first used."""
        users = (self._reach[each][0] for each in self.wanted if each in self._reach)
        sought = {*self.wanted, *(self._graph.boxes[place].id for place in users)}
        return [at for at, step in enumerate(steps) if ids_in(step) & sought] if sought else []

    def _close_in(self, steps: list[Member]) -> list[Member]:
        """Fold what is far from all that is wanted, but for the last step, which is the result."""
        if not (holding := self._holding(steps)):
            return steps
        start, stop = max(holding[0] - NEAR, 0), holding[-1] + NEAR + 1
        before, after = self._gathered(steps[:start]), self._gathered(steps[stop:-1])
        return [*before, *steps[start:stop], *after, *steps[stop:][-1:]]

    def _bundle(self, feeds: list[Box], group: Group) -> list[Member]:
        shared = [box for box in feeds if box.parameter] if group.kind == "repeat" else []
        if len(shared) > 2:  # each would have an edge to every turn in sight
            others = [box for box in feeds if not box.parameter]
            return [*self._bundle(others, group), _feeds(shared)]
        if len(feeds) <= MAX_FEEDS:
            return list(feeds)
        if group.kind == "feeds":
            size = _piece_size(len(feeds))
            return [_feeds(feeds[i : i + size]) for i in range(0, len(feeds), size)]
        in_sight = [box for box in feeds if box.id in self._in_sight]
        return [*in_sight, _feeds([box for box in feeds if box.id not in self._in_sight])]

    def _divide(self, group: Group) -> list[Member]:
        if group.turns:
            steps = group.steps[: len(group.turns) * group.period] * (group.kind == "repeat")
            picked = {at // group.period for at in self._holding(steps)}
            return _divide_turns(group, picked if len(picked) <= MAX_PICKED else set())
        steps, found, done = group.steps, list[Member](), 0
        for start, period, turns in find_repeats([_signature(step) for step in steps]):
            if start < done:  # its first step went to the repeat before it
                start, turns = start + period, turns - 1
            stop = start + period * turns
            after = steps[stop] if stop < len(steps) else None
            is_stack = isinstance(after, Box) and len(self._operands(after)) >= max(turns, 3)
            stop += is_stack
            body = _body_name(steps[start : start + period])
            found += steps[done:start]
            found.append(_turns("repeat", body, steps[start:stop], period, range(turns)))
            done = stop
        found += steps[done:]
        if self.close_up and not (group.frame and group.frame.id in self.wanted):
            found = self._close_in(found)
        if len(found) <= MAX_STEPS:
            return found
        last, size = found.pop(), _piece_size(len(found))
        pieces = [found[start : start + size] for start in range(0, len(found), size)]
        return [*(part for piece in pieces for part in self._gathered(piece)), last]

    def _gathered(self, steps: list[Member]) -> list[Member]:
        """As one stretch, if there are several."""
        if len(steps) < 2:
            return steps
        ends: list[Member] = [steps[0], steps[-1]]
        for side in (0, -1):
            while isinstance(end := ends[side], Group):
                ends[side] = end.steps[side]
        return [Group("stretch", " … ".join(_name(end) for end in ends), steps)]


def _divide_turns(group: Group, picked: set[int]) -> list[Member]:
    """A long repeat shows its first turn, its last, and those between, which open by tens."""
    count, period = len(group.turns), group.period
    if picked:
        starts = sorted({0, *picked, *(turn + 1 for turn in picked)} - {count})
    elif count <= MAX_TURNS:
        starts = list(range(count))
    elif group.kind == "repeat" and (period > 1 or isinstance(group.steps[0], Group)):
        starts = [0, 1, count - 1]
    else:
        starts = list(range(0, count, _piece_size(count)))
    parts: list[Member] = []
    for start, stop in zip(starts, [*starts[1:], count], strict=True):
        steps, turns = group.steps[start * period : stop * period], group.turns[start:stop]
        if len(turns) > 1:
            parts.append(_turns("turns", group.body, steps, period, turns))
        elif period > 1:
            parts.append(Group("turn", f"turn {turns[0]:,}", steps))
        else:
            parts += steps
    return parts + group.steps[count * period :]


def is_loop(repeat: Group) -> bool:
    """Whether its turns run the same modules again. Those of a stack of layers each have others."""
    first, second = (repeat.steps[at : at + repeat.period] for at in (0, repeat.period))
    return [_module(step) for step in first] == [_module(step) for step in second]


def _module(step: Member) -> str:
    is_module = isinstance(step, Group) and step.frame and step.frame.kind == "module"
    return _name(step) if is_module else ""


def likeness(group: Group) -> Hashable:
    """The same for two calls of a module, or two turns, that ran the same ops."""
    is_call = bool(_module(group)) and _label(group) != "Sequential"
    if is_call or "turn" in (group.kind, group.frame and group.frame.kind):
        return is_call and _label(group), *map(_signature, group.steps)
    return group


def _turns(kind: str, body: str, steps: list[Member], period: int, turns: range) -> Group:
    detail = f"turns {turns[0]:,} to {turns[-1]:,}" * (kind == "turns")
    title = f"{body} \N{MULTIPLICATION SIGN} {len(turns):,}"
    group = Group(kind, title, steps, detail=detail, period=period, turns=turns, body=body)
    if kind == "repeat" and period == 1 and _module(steps[0]) and is_loop(group):
        for turn, step in zip(turns, steps, strict=False):  # or the calls would all look the same
            cast(Group, step).detail = f"turn {turn:,}"
    return group


def _feeds(boxes: list[Box]) -> Group:
    kinds = {box.label or box.kind for box in boxes}
    kind = kinds.pop() if len(kinds) == 1 else "input"
    if all(box.parameter for box in boxes):
        kind = "parameter"
    names = ", ".join(box.name for box in boxes[:8] if box.named and box.name)
    return Group("feeds", f"{kind} \N{MULTIPLICATION SIGN} {len(boxes):,}", [], boxes, names)


def _piece_size(count: int) -> int:
    """The power of ten that cuts so many things into at most a dozen pieces."""
    size = 10
    while count > MAX_TURNS * size:
        size *= 10
    return size


def _signature(step: Member) -> Hashable:
    if isinstance(step, Box):
        return step.label, step.source.place, step.source.text
    return (step.frame.kind, _label(step)) if step.frame else step


def _name(part: Member) -> str:
    return part.name if isinstance(part, Box) else part.title


def _label(step: Member) -> str:
    if isinstance(step, Box):
        return step.label or step.kind
    if step.frame is None:
        return step.title
    kind, label = step.frame.kind, step.frame.label
    return label if kind in ("module", "while") else f"rule of {label}" if kind == "rule" else kind


def _body_name(steps: list[Member]) -> str:
    """A turn is named for its modules and loops, or else for its ops."""
    named = [step for step in steps if isinstance(step, Group)] or steps
    names = list(dict.fromkeys(map(_label, named)))
    if len(names) > 3:
        names = [names[0], "…", names[-1]]
    return names[0] if len(names) == 1 else f"({', '.join(names)})"
