"""The forward pass, as steps to play before the backward ones. See web/forward/pass.js.

Nothing runs again: the graph says which op came when, and the recording has the values it gave.
The first step lists the `inputs`. Each later one has the `boxes` that one op made, and its
`operands`. The first also lists the inputs that were `changed` later, whose values are no longer
those that were used. These steps go in the recording's `forward_steps`.

In the pictures of such a stepper, both passes share one layout.
"""

from collections import defaultdict
from itertools import groupby

from ..fold.folding import Folded
from ..model.graph import Box, Graph
from ..model.summaries import Record
from ..model.words import shorten
from ..render.labels import edge_id
from ..render.layout import render
from ..render.pieces import stack, text
from ..render.style import Style
from .deck import Slide
from .picture import Picture
from .stills import STATE_MARKS, PassStills, Room, Still
from .tables import Tables, line_of


def forward_steps(graph: Graph, top: Folded, tables: Tables) -> list[Record]:
    """`top` is the graph as it is first shown. A turn or block that `tables` lacks is added."""
    numbers, operands = {box.id for box in graph.boxes if box.kind == "number"}, defaultdict(list)
    for edge in graph.edges:
        if edge.kind in ("gradient", "constant"):
            operand = {"box": edge.source, "role": edge.role, "edges": [edge_id(edge)]}
            operands[edge.target].append(operand | {"is_number": edge.source in numbers})

    inputs = [box.id for box in graph.boxes if box.is_leaf and box.id in top.owner]
    changed = [box.id for box in graph.boxes if box.changed]
    start = {"inputs": inputs, "changed": changed, "in_sight": inputs[:4]}
    steps: list[Record] = [{"boxes": [], "operands": [], **start}]
    results = (box for box in graph.boxes if box.kind == "result")
    for _, (box, *others) in groupby(results, key=lambda box: box.sequence):
        made = [each.id for each in (box, *others)]
        step: Record = {"boxes": made, "op": box.label, "settings": box.settings}
        step |= {"line": line_of(box.source), "operands": operands[box.id]}
        step["path"] = tables.path(top.path_to(box.id))
        step["unfocused"] = not any(each in top.owner for each in made)
        steps.append(step)
    return steps


class VeiledStill(Still):
    """`veils` has a label to stand in for each box that is not computed yet."""

    veils: dict[str, str]

    def _dot(self, graph: Graph, style: Style) -> str:
        """A first layout finds the size of each box, which it keeps, so that nothing moves."""
        source = super()._dot(graph, style)
        rows = (line.split(None, 6) for line in render(source, "plain").decode().split("\n"))
        nodes = [
            f"{row[1]} [label=<{self.veils[row[1]]}> fixedsize=true width={row[4]} height={row[5]}]"
            for row in rows
            if row[:1] == ["node"] and row[1] in self.veils
        ]
        return "\n".join([source.rstrip().removesuffix("}"), *nodes, "}\n"])


class BothPassesStills(PassStills):
    """Here the forward steps stand after the backward ones, which so keep their numbers."""

    def __init__(self, recording: Record, graphs: list[Graph], style: Style, whole: Graph) -> None:
        forward = [
            step | {"kind": "forward", "changes": {}, "sent": step["operands"]}
            for step in recording["forward_steps"]
        ]
        super().__init__(recording | {"steps": recording["steps"] + forward}, graphs, style, whole)
        self._start = len(recording["steps"])
        self._made_at = {
            box: index for index, step in enumerate(forward, self._start) for box in step["boxes"]
        }

    def __call__(self, index: int | None) -> Picture:
        return super().__call__(None if index is None else (index + self._start) % len(self._steps))

    def _still(self, index: int, graph: Graph, room: Room, close_up: Slide | None) -> Still:
        still = super()._still(index, graph, room, close_up)
        if index < self._start or not self._style.values:
            return still
        veiled = VeiledStill(graph, still._style, still.caption, close_up)
        veiled.veils, (badges, _) = {}, self._states(index, graph)
        for box in graph.boxes:
            if any(step > index for step in self._steps_of(box)):
                state, words = badges.get(box.id, ("waiting", ""))
                lines = [text(words, state, "b"), text(shorten(box.name), "ink", "b" * box.named)]
                veiled.veils[box.id] = stack([*lines, text("not computed", "muted", "i")]).markup
        return veiled

    def _steps_of(self, box: Box) -> list[int]:
        """Those that compute this box, or all that it hides."""
        return [self._made_at[each] for each in box.members if each in self._made_at]

    def _states(self, index: int, graph: Graph) -> tuple[dict[str, tuple[str, str]], Record]:
        badges, gradients = super()._states(index, graph)
        for box in (box for box in graph.boxes if box.id in badges):
            if index >= self._start:
                steps = self._steps_of(box)
                state = "done" if max(steps, default=0) <= index else "waiting"
                state = "running" if index in steps else state
                badges[box.id] = state, f"{STATE_MARKS[state]} {state if steps else 'given'}"
            elif index == self._start - 1 and badges[box.id][0] == "running":
                badges[box.id] = "done", f"{STATE_MARKS['done']} done"  # no later picture says so
        return badges, gradients if index < self._start else {}

    def _caption(self, index: int) -> list[str]:
        title, *lines = super()._caption(index)
        what = title.partition(": ")[2] or "the inputs"
        if index < self._start:
            return [f"Backward step {index} of {self._start - 1}: {what}", *lines]
        last = len(self._steps) - self._start - 1
        return [f"Forward step {index - self._start} of {last}: {what}", *lines]

    def _caption_lines(self, step: Record) -> list[str]:
        if step["kind"] != "forward":
            return super()._caption_lines(step)
        names, value_of = self._recording["names"], self._recording["value_of"]
        boxes = dict.fromkeys([*(each["box"] for each in step["operands"]), *step["boxes"]])
        changed = self._steps[self._start]["changed"]
        shown = [box for box in boxes if box in value_of and box not in changed]
        lines = [f"    {shorten(names[box])} = {self._text(value_of[box])}" for box in shown]
        return [step["line"]["text"], *lines * self._style.values] if step["boxes"] else []

    def _label(self, sent: list[Record]) -> str:
        return super()._label(sent) if sent and "gradient" in sent[0] else ""
