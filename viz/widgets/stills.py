"""One step of a pass as a picture, for slides.

These only replay a recording, by the rules that web/backward/graph.js paints it by.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from ..model.expressions import bracketed
from ..model.graph import Graph
from ..model.summaries import Record
from ..model.words import shorten
from ..render.notation import plain_lines
from ..render.style import Direction, Moment, Style
from ..render.svg import size_of
from ..render.tiles import with_cells
from .carried import Arrows, gradient_name, key_to_names
from .deck import Slide, wrapped
from .picture import GraphPicture, Picture

STATE_MARKS = {"waiting": "○", "ready": "●", "running": "▶", "done": "✓", "failed": "✕"}
CAPTION_LETTERS = 72
LONGEST_SIDE = 1600  # pixels; in a folded graph, a larger view gives way to a close-up
NEIGHBOURS = 4  # in a close-up
BOXES_ON_A_SLIDE = 24
DIRECTIONS: list[Direction] = ["LR", "TB"]
CLOSE_UP = "A close-up: this step, and the boxes next to it."


Room = tuple[tuple[int, int], dict[str, int]]  # for a caption, and on each arrow


class Still(GraphPicture, Slide):
    """The picture of one step. `close_up` has only the boxes around that step."""

    def __init__(self, graph: Graph, style: Style, caption: list[str], close_up: Slide | None):
        super().__init__([graph], style)
        self.caption, self._close_up = caption, close_up

    def figures(self) -> Iterator[str]:
        if not self._close_up or len(self.graph.boxes) <= BOXES_ON_A_SLIDE:
            moment, chosen = self._style.moment, self._style.direction
            bare = moment and moment._replace(caption=[" "], caption_size=(1, 1))
            for direction in [chosen] if chosen else DIRECTIONS:
                style = self._style._replace(moment=bare, direction=direction)
                yield with_cells(self._dot(self.graph, style))
        if self._close_up:
            yield from self._close_up.figures()

    def __repr__(self) -> str:
        return f"<picture of {self.caption[0]!r}>"


class PassStills:
    """`graphs` has the graph of each view in the recording, and `whole` the graph with no folds."""

    def __init__(
        self, recording: Record, graphs: list[Graph], style: Style, whole: Graph | None = None
    ) -> None:
        self._recording, self._graphs, self._style = recording, graphs, style
        self._steps, self._views = recording["steps"], recording["views"]
        self._whole, self._unfolded = GraphPicture(graphs[:1], style), whole
        self._rooms: dict[int, Room] = {}  # by view

    def __call__(self, index: int | None) -> Picture:
        if index is None:
            return self._whole
        number, step = self._view_of(index), self._steps[index]
        graph, arrows, close_up = self._graphs[number], self._arrows[number], None
        if not step.get("unfocused") and (near := _around(step["boxes"], self._unfolded or graph)):
            close_up = self._still(index, near, self._room([index], Arrows(near)), None)
            is_hidden = index and self._fold_around(step["boxes"][0], number)
            is_large = max(size_of(self._views[number]["picture"])) > LONGEST_SIDE
            if is_hidden or (is_large and self._views[0]["folds"]):
                return close_up
        if number not in self._rooms:
            fellows = [each for each in range(len(self._steps)) if self._view_of(each) == number]
            self._rooms[number] = self._room(fellows, arrows)
        return self._still(index, graph, self._rooms[number], close_up)

    def _room(self, indices: list[int], arrows: Arrows) -> Room:
        """The most that any of these steps writes: in its caption, and on each arrow."""
        captions = [wrapped(self._caption(each), CAPTION_LETTERS) for each in indices]
        size = max(len(line) for lines in captions for line in lines), max(map(len, captions))
        letters: dict[str, int] = {}
        for each in indices:
            for arrow, words in self._crossed(each, arrows).items():
                letters[arrow] = max(letters.get(arrow, 0), len(words))
        return size, letters

    def _still(self, index: int, graph: Graph, room: Room, close_up: Slide | None) -> Still:
        caption, crossed = self._caption(index), self._crossed(index, Arrows(graph))
        lines = wrapped(caption, CAPTION_LETTERS)
        moment = Moment(lines, room[0], *self._states(index, graph), crossed, room[1])
        style = self._style._replace(blank_gradients=self._style.values, moment=moment)
        if not style.values:
            style = style._replace(notes=[self._key(graph)])
        return Still(graph, style, caption, close_up)

    def _key(self, graph: Graph) -> str:
        return key_to_names(graph, self._recording["names"][self._steps[0]["boxes"][0]])

    @cached_property
    def _arrows(self) -> list[Arrows]:
        return [*map(Arrows, self._graphs)]

    def _fold_around(self, box: str, view: int) -> Record:
        """Empty if no fold of that view hides the box."""
        folds: dict[str, Record] = self._views[view]["folds"]
        return folds.get(self._arrows[view].owner.get(box, ""), {})

    def _view_of(self, index: int) -> int:
        """The innermost view that was drawn around this step. The seed's is the first."""
        number, box = 0, next(iter(self._steps[index]["boxes"]), "")
        while index and "inside" in (fold := self._fold_around(box, number)):
            number = fold["inside"]
        return number

    def _caption(self, index: int) -> list[str]:
        step, path = self._steps[index], list[str]()
        names = ", ".join(shorten(self._recording["names"][box]) for box in step["boxes"][:3])
        what = f"the seed of {names}" if step["kind"] == "seed" else step.get("title", names)
        place = step.get("path")
        while place is not None:
            path.insert(0, self._recording["paths"][place]["title"])
            place = self._recording["paths"][place]["parent"]
        lines = [f"Step {index} of {len(self._steps) - 1}: {what}"]
        lines += ["in " + " › ".join(path)] * bool(path)
        lines += ["This step is out of focus."] * bool(step.get("unfocused"))
        lines += [step[card]["title"] for card in ("failure", "warning") if card in step]
        lines += self._caption_lines(step)
        # Forward mode's recording has its arithmetic written out.
        worked = [*(sent.get("working") for sent in step.get("sent", ())), step.get("sum")]
        return lines + [f"    {line}" for line in worked if line and self._style.values]

    def _caption_lines(self, step: Record) -> list[str]:
        """Each contribution's chain rule, code and numbers. Then the sums, and the remarks."""
        lines, remarks = [], []
        for sent in step.get("sent", ()):
            equations, notes = plain_lines(sent["maths"]) if "maths" in sent else ([], [])
            lines += [*equations, *(f"    {line}" for line in self._working(sent))]
            remarks += notes
        for ledger in step.get("ledgers", ()) if self._style.values else ():
            if ledger["count"] > 1 and not ledger["held"]:
                name = gradient_name(self._recording["names"][ledger["box"]], False)
                so_far = ", so far" * (ledger["count"] < ledger["expected"])
                total = f" = {self._text(ledger['total'])}" if "total" in ledger else ""
                lines.append(f"{name} = {ledger['sum']}{total}{so_far}")
        lines += [self._leaf_line(step)] if "leaf" in step else []
        if self._style.values and "total" in (leaf := step.get("leaf", {})):
            earlier, new = self._text(leaf["earlier"]), self._text(leaf["this_pass"])
            added = f"{earlier} + {bracketed(new)} {leaf.get('equals', '=')} "
            added *= "None" not in (earlier, new)
            lines.append(f"    .grad = {added}{self._text(leaf['total'])}")
        return lines + ["; ".join(dict.fromkeys(remarks))] * bool(remarks)

    def _working(self, sent: Record) -> list[str]:
        code, result = sent["headline"], self._text(sent["gradient"])
        if not self._style.values or result == "None":
            return [code]
        if (example := sent.get("example", {})).get("place"):
            return [code, f"{example['place']}: {example['arithmetic']}"]
        numbers = f"{sent['numbers']} {sent['equals']} {result}" if "numbers" in sent else result
        numbers = example.get("arithmetic", numbers)
        return [code, f"= {numbers}"] if "  # " in code else [f"{code} = {numbers}"]

    def _text(self, value: int) -> str:
        return str(self._recording["values"][value]["text"])

    def _leaf_line(self, step: Record) -> str:
        name = shorten(self._recording["names"][step["boxes"][0]], 24)
        if "frozen" in step["leaf"]:
            return f"{name} is frozen, so its .grad stays as it is."
        if all(self._text(each["gradient"]) == "None" for each in step["received"]):
            return f"No gradient arrived, so {name}.grad stays as it is."
        return f"backward() adds {gradient_name(name, False)} to {name}.grad."

    def _crossed(self, index: int, arrows: Arrows) -> dict[str, str]:
        terms: dict[str, list[Record]] = {}
        for sent in self._steps[index].get("sent", ()):
            for place, arrow in enumerate(arrows.along(sent["edges"], sent["box"])):
                # A node with several results sends one gradient for them all.
                terms.setdefault(arrow, []).extend([sent] * (place == 0))
        return {arrow: self._label(sent) for arrow, sent in terms.items()}

    def _label(self, sent: list[Record]) -> str:
        if len(sent) != 1:
            return f"{len(sent):,} gradients" if sent else ""
        box, value = sent[0]["box"], self._recording["values"][sent[0]["gradient"]]
        if self._style.values:
            return str(value.get("brief", value["text"]))
        is_part = self._steps[0]["changes"][box]["expected"] > 1
        return gradient_name(self._recording["names"][box], is_part)

    def _states(self, index: int, graph: Graph) -> tuple[dict[str, tuple[str, str]], Record]:
        """The badge and the gradient of each box in this graph, after this step."""
        now: dict[str, Record] = defaultdict(dict)
        for step in self._steps[: index + 1]:
            for box, change in step["changes"].items():
                now[box] |= change
        # No later picture could show that the last step is done.
        running = set(self._steps[index]["boxes"] if 0 < index < len(self._steps) - 1 else ())
        badges, gradients = {}, {}
        for box in graph.boxes:
            states = [now[member]["state"] for member in box.members if member in now]
            if not states:
                continue
            states = [each for each in states if each != "given"]  # forward mode's inputs never run
            state = words = _state_of(states, not running.isdisjoint(box.members))
            if not states:
                state, words = "done", "given"
            elif state == "waiting" and box.hidden:
                words = f"{states.count('done')} of {len(states)} run"
            elif state == "waiting" and "count" in now[box.id]:
                words = f"{now[box.id]['count']} of {now[box.id]['expected']}"
            flags = [now[each]["flag"] for each in box.members if now.get(each, {}).get("flag")]
            if flags and state != "running":  # what was odd in a student's engine
                state, words = "failed", flags[0]
            badges[box.id] = state, f"{STATE_MARKS[state]} {words}"
            if "gradient" in now.get(box.out, ()):
                gradients[box.id] = self._recording["values"][now[box.out]["gradient"]]
        return badges, gradients


def _around(centre: list[str], graph: Graph) -> Graph | None:
    """These boxes and their first operands. A leaf has none, so it gets its first users."""
    centre = centre[:NEIGHBOURS]
    near = [edge.source for edge in graph.edges if edge.target in centre]
    near = near or [edge.target for edge in graph.edges if edge.source in centre]
    kept = {*centre, *[*dict.fromkeys(near)][:NEIGHBOURS]}
    boxes = [replace(box, frame=None) for box in graph.boxes if box.id in kept]
    edges = [edge for edge in graph.edges if edge.source in kept and edge.target in kept]
    is_part = graph.is_part or graph.output not in kept
    return Graph(boxes, edges, boxes[-1].id, notes=[CLOSE_UP], is_part=is_part) if boxes else None


def _state_of(members: list[str], is_running: bool) -> str:
    if "failed" in members:
        return "failed"
    if is_running:
        return "running"
    if set(members) == {"done"}:
        return "done"
    return "ready" if "ready" in members else "waiting"
