"""The gradient that each arrow carries, in the backward view, from the engine's own pass."""

import math
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from ..model.graph import Box, Graph
from ..model.numbers import Numbers
from ..model.reader import Reader
from ..model.steps import NodeStep
from ..model.summaries import NOT_YET, NUMBERS_IN_A_ROW, Summary, as_text
from ..model.words import format_number, shorten
from ..render.labels import edge_id
from ..render.style import Style
from .headlines import gradient_of

NOTE_LETTERS = 84
MAX_DENSE = 1 << 16  # elements; sparse terms of a larger shape are counted, and not added up
WHOLE_PASS = (
    "Each arrow carries its own part of a gradient, and a box's grad is their sum, after any "
    "hooks. All are from one pass, run for this picture: no .grad has changed."
)
FREED = (
    "backward() has freed this graph, so some arrows are unknown (?). To see them all, draw before "
    "backward(), or call backward(retain_graph=True). Boxes show what earlier passes left."
)
KEPT = "* What a value with a single use got in its latest pass, after any hooks."


def backward_view(reader: Reader, shown: Graph, style: Style) -> tuple[Graph, Style]:
    """`shown` is the graph with its folds. Returns it, and the style that writes on its arrows."""
    traffic = Traffic(reader, shown)
    return traffic.view(style) if style.values else (shown, traffic.named(style))


class Arrows:
    """Which arrow of a picture a contribution goes along. Near a fold, several may share one.

    `owner` has the box of this picture that shows or hides each box of the graph.
    """

    def __init__(self, graph: Graph) -> None:
        self.owner = {member: box.id for box in graph.boxes for member in box.members}
        self._drawn = {edge_id(edge) for edge in graph.edges}
        merged = (edge for edge in graph.edges if edge.owner)
        self._merged = {(edge.source, self.owner.get(edge.owner)): edge_id(edge) for edge in merged}
        stubs = [box.id for box in graph.boxes if box.kind == "stub"]
        self._last_stub = stubs[-1] if stubs else ""  # it stands for all that have no stub

    def along(self, edges: Iterable[str], receiver: str) -> list[str]:
        """The arrows for these edges. A node with several results has an edge from each."""
        stub = f"{receiver}_stub"
        source = self.owner.get(receiver) or self.owner.get(stub, self._last_stub)
        arrows = []
        for edge in edges:
            user = edge.partition(":")[0]
            merged = self._merged.get((source, self.owner.get(user)))
            arrows.append(edge if edge in self._drawn else merged)
        return [arrow for arrow in dict.fromkeys(arrows) if arrow]


def gradient_name(receiver: str, is_part: bool) -> str:
    """`d_h`, or `part of d_h` if other arrows bring the rest."""
    return "part of " * is_part + gradient_of(shorten(receiver, 24))


def key_to_names(shown: Graph, output: str) -> str:
    """The legend's example, which is a box of this picture that does get a gradient."""
    receivers = {edge.source for edge in shown.edges if edge.kind == "gradient"}
    boxes = [box for box in shown.boxes if box.id in receivers and not box.hidden]
    if not boxes:
        return f"A d before a name means the gradient of {shorten(output)} for that value."
    name = shorten(min(boxes, key=lambda box: not box.named).name, 24)
    return f"{gradient_of(name)} is the gradient of {shorten(output)} for {name}."


@dataclass
class Load:
    """What has gone along one arrow. An arrow to or from a fold may stand for many edges."""

    edges: set[str] = field(default_factory=set)  # those that are still to be crossed
    count: int = 0
    sums: dict[str, Numbers | None] = field(default_factory=dict)  # by receiver
    lines: list[str] = field(default_factory=list)
    note: str = ""
    kept: bool = False

    def add(self, edges: list[str], receiver: str, gradient: Numbers) -> None:
        self.count += 1
        self.edges.difference_update(edges)
        earlier = self.sums.get(receiver, Numbers(None))
        if earlier and earlier.is_none:
            self.sums[receiver] = gradient
        elif earlier and not gradient.is_none:
            costly = (earlier.sparse or gradient.sparse) and math.prod(gradient.shape) > MAX_DENSE
            costly |= not (earlier.whole and gradient.whole)
            self.sums[receiver] = None if costly else Numbers(earlier.array + gradient.array)
        if not self.edges:
            self.lines = self.describe()
            self.sums.clear()  # so that no gradient is held for long

    def describe(self) -> list[str]:
        sums = [each for each in self.sums.values() if each is not None]
        if len(sums) < len(self.sums):
            return [f"{self.count:,} gradients"]
        if len(sums) > 1:
            norm = math.hypot(*(each.norm for each in sums if not each.is_none))
            return [f"{len(sums):,} gradients", f"norm {format_number(norm)}"]
        return _lines(sums[0].summary) + [f"sum of {self.count:,}"] * (self.count > 1)


def _lines(summary: Summary) -> list[str]:
    """A few numbers in full, or else their norm. The shape is that of the box at its head."""
    shape = tuple(summary.get("shape", ()))
    if math.prod(shape) <= NUMBERS_IN_A_ROW:
        return as_text(summary).replace("], [", "],\n [").split("\n")
    return ["all zero" if summary["zero"] else f"norm {format_number(summary['whole_norm'])}"]


class Traffic:
    """Knows the edges of each arrow. In a pass it notes what crosses those, and reaches a box."""

    def __init__(self, reader: Reader, shown: Graph) -> None:
        self._reader, self._shown, self._arrows = reader, shown, Arrows(shown)
        # A cond sends its operands zeros, along the "ghost" edges that go round its arms.
        carrying = (e for e in reader.graph.edges if e.kind in ("gradient", "token", "ghost"))
        self._edges = {edge_id(edge): edge for edge in carrying if edge.position >= 0}
        self._output = reader.boxes[reader.graph.output]
        self._loads: dict[str, Load] = defaultdict(Load)
        for name, edge in self._edges.items():
            for arrow in self._arrows.along([name], edge.source):
                self._loads[arrow].edges.add(name)
        self._wanted = {box.out for box in shown.boxes}
        self._received: dict[str, Summary] = {}
        self._norms: dict[str, float] = {}
        self._spoiled: set[str] = set()

    def named(self, style: Style) -> Style:
        """Each arrow has the name of its gradient. No pass is run."""
        uses, carried = Counter(edge.source for edge in self._edges.values()), {}
        for arrow, load in self._loads.items():
            receiver, *others = {self._edges[edge].source for edge in load.edges}
            is_part = len(load.edges) < uses[receiver]
            name = gradient_name(self._reader.boxes[receiver].name, is_part)
            carried[arrow] = [f"{1 + len(others):,} gradients" if others else name]
        return style._replace(carried=carried, notes=[key_to_names(self._shown, self._output.name)])

    @np.errstate(all="ignore")
    def view(self, style: Style) -> tuple[Graph, Style]:
        """Each arrow has what a real pass sent along it."""
        output, several = self._output, math.prod(self._output.shape) != 1
        backward = self._reader.backward(np.ones(output.shape) if several else None)
        notes = [f"{shorten(output.name)} is no scalar, so the seed is all ones, as for its sum."]
        notes, failed, same_pass = notes * several, None, True
        for step in backward.steps:
            self._follow(step)
            failed = step if step.error is not None else None
            if backward.freed_already:
                same_pass = same_pass and self._as_before(step)

        graph = self._shown
        if failed and backward.freed_already:
            if same_pass:
                self._add_kept(backward.expected)
            notes += [FREED, *[KEPT] * any(load.kept for load in self._loads.values())]
        else:
            graph = replace(graph, boxes=[self._with_gradient(box, failed) for box in graph.boxes])
            notes.append(WHOLE_PASS)
            if failed:
                name = shorten(self._reader.boxes[failed.boxes[0]].name)
                notes.append(f"The pass failed at {name}, so ? marks what it never sent.")
        carried = {arrow: self._label(load, bool(failed)) for arrow, load in self._loads.items()}
        lines = [line for note in notes for line in textwrap.wrap(note, NOTE_LETTERS)]
        return graph, style._replace(carried={a: c for a, c in carried.items() if c}, notes=lines)

    def _follow(self, step: NodeStep) -> None:
        for box in step.boxes:
            gradient = step.received.get(box, Numbers(None))
            if box in self._wanted:
                self._received[box] = gradient.summary
            if not gradient.finite:
                self._spoiled.add(box)
            if not gradient.is_none:
                self._norms[box] = gradient.norm
        for sent in step.sent:
            edges = [e for box in step.boxes if (e := f"{box}:{sent.position}") in self._edges]
            self._cross(edges, sent.box, sent.gradient)

    def _cross(self, edges: list[str], receiver: str, gradient: Numbers) -> list[str]:
        """A node with several results sends one gradient for them all. It is written once."""
        arrows = [each for each in self._arrows.along(edges, receiver) if each in self._loads]
        for arrow in arrows[:1]:
            self._loads[arrow].note = f"from all {len(edges)} results" * (len(arrows) > 1)
            self._loads[arrow].add(edges, receiver, gradient)
        for arrow in arrows[1:]:
            self._loads[arrow].edges.difference_update(edges)
        return arrows

    def _kept(self, box: Box) -> Numbers | None:
        """Its gradient in the latest pass. A leaf's `.grad` will not do: it adds up over passes."""
        reader = self._reader
        return reader.training(box).latest_pass if box.is_leaf else reader.grad(box)

    def _as_before(self, step: NodeStep) -> bool:
        """If not, the latest pass had another seed or output, and what it left tells nothing."""
        pairs = ((self._kept(self._reader.boxes[box]), g) for box, g in step.received.items())
        return all(k is None or as_text(k.summary) == as_text(g.summary) for k, g in pairs)

    def _add_kept(self, expected: dict[str, int]) -> None:
        """A value with one use got its whole gradient along one edge."""
        for arrow, load in self._loads.items():
            if len(load.edges) == 1 and not load.count:
                receiver = self._edges[next(iter(load.edges))].source
                kept = self._kept(self._reader.boxes[receiver])
                if expected.get(receiver) == 1 and kept is not None:
                    self._cross(list(load.edges), receiver, kept)
                    self._loads[arrow].kept = True

    def _label(self, load: Load, failed: bool) -> list[str]:
        if load.edges and failed:
            return ["?"]
        # In a whole pass, an edge that was never crossed leads from a result that got nothing.
        lines = load.lines or (load.describe() if load.sums else [])
        lines = [*lines[:-1], lines[-1] + " *"] if load.kept else lines
        return lines + [load.note] * bool(load.note)

    def _with_gradient(self, box: Box, failed: NodeStep | None) -> Box:
        """With this pass's gradients, in place of those that earlier ones left."""
        box = replace(box, notes=[note for note in box.notes if "grad" not in note])
        if box.gradient is not None:
            unreached = NOT_YET if failed else Numbers(None).summary
            box.gradient = self._received.get(box.out, unreached)
        if box.hidden:
            members = [self._reader.boxes[each] for each in box.members]
            norms = [self._norms.get(each.id) for each in members if each.kind == "leaf"]
            known = [norm for norm in norms if norm is not None]
            whole = known and not (failed and None in norms)
            spoiled = [each.name for each in members if each.id in self._spoiled]
            box.hidden = replace(
                box.hidden,
                leaf_gradient=math.hypot(*known) if whole else None,
                norms=[self._norms.get(each.id) for each in members],
                nonfinite=list(dict.fromkeys(box.hidden.nonfinite + spoiled))[:8],
            )
        if failed and failed.boxes[0] in box.members:
            box.mark = str(failed.error).partition("\n")[0] or type(failed.error).__name__
        return box
