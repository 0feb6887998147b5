"""A student's own backward pass as JSON, in the form of recording.py's, for backward/watched.js.

A step is a call of one `_backward`, or what `backward()` did by itself. What it has `sent` is no
contribution, but a `.grad` as it was `before`, and the `gradient` that the call left there. The
recording's `watched` says how each box's `.grad` is written.
"""

from collections import Counter, defaultdict

from ..fold.folding import Folded
from ..model.expressions import bracketed
from ..model.graph import NOWHERE
from ..model.numbers import Numbers
from ..model.reader import Reader
from ..model.summaries import Record
from ..model.watched import Stretch, WatchedPass
from ..render.labels import edge_id
from .forward_pass import BothPassesStills
from .recording import recording_of
from .stills import PassStills
from .tables import Tables, line_of
from .views import BEYOND_BUDGET

STALE = (
    "Some .grad is not 0 at the start, as after an earlier backward(), and this pass goes on from "
    "there. To see a first pass, make the values again."
)


class WatchedRecorder:
    def __init__(self, reader: Reader, seen: WatchedPass) -> None:
        self._reader, graph = reader, reader.graph
        self._graph, self._seen, self.tables = graph, seen, Tables()
        self._boxes, self._grads = reader.boxes, dict(seen.start)
        self._edges: dict[str, dict[str, list[str]]] = defaultdict(dict)  # by user and operand
        self._users: dict[str, dict[str, None]] = defaultdict(dict)
        for edge in graph.edges:
            self._edges[edge.target].setdefault(edge.source, []).append(edge_id(edge))
            self._users[edge.source][edge.target] = None
        self._calls, self._served = Counter[str](), Counter[str]()

    def record(self, top: Folded, views: list[Record]) -> Record:
        first, *later = map(self._step, self._seen.stretches)
        first |= {"title": "backward() starts", "boxes": [self._graph.output]}
        for box, grad in self._seen.start.items():
            start: Record = {"count": 0, "expected": len(self._users[box])}
            start["gradient"] = self._value(grad)
            start["state"] = "waiting" if self._users[box] else "ready"
            first["changes"][box] = start | first["changes"].get(box, {})
            if not grad.is_none and grad.array.any():
                first["remarks"] = [STALE]
        for step in later:
            step["unfocused"] = any(box not in top.owner for box in step["boxes"])
        values = {box.id: self._reader.value(box) for box in self._graph.boxes}
        return recording_of(self._graph, top, views, [first, *later, self._end()], self.tables) | {
            "watched": {box: f"{self._name(box)}.grad" for box in self._boxes},
            "beyond_budget": BEYOND_BUDGET + "give a larger depth=, or step an earlier result.",
            "value_of": {box: self._value(x) for box, x in values.items() if x is not None},
        }

    def _name(self, box: str) -> str:
        return bracketed(self._boxes[box].name)

    def _value(self, numbers: Numbers) -> int:
        return self.tables.value(numbers)

    def _step(self, stretch: Stretch) -> Record:
        box, changes = stretch.box, defaultdict[str, Record](dict)
        step: Record = _blank("backward() itself") | {"changes": changes, "source": stretch.rule}
        if box:
            step["title"] = f"{self._name(box)}._backward()" + ", continued" * stretch.resumed
            step["boxes"], step["op"] = [box], self._boxes[box].label
            step["own"] = self._value(self._grads[box])
            step["line"]["place"], changes[box]["state"] = stretch.line.place, "done"
        is_call = bool(box) and not stretch.resumed
        if is_call:
            step["remarks"] = self._count(box, changes)
        for other in dict.fromkeys([*(self._edges[box] if is_call else ()), *stretch.after]):
            before = self._grads[other]
            after = self._grads[other] = stretch.after.get(other, before)
            changes[other]["gradient"] = self._value(after)
            sent = {"box": other, "before": self._value(before), "gradient": self._value(after)}
            sent |= {"edges": self._edges[box].get(other, []), "changed": other in stretch.after}
            step["sent"].append(sent)
            name, shape = self._name(other), self._boxes[other].shape
            if other in stretch.after and not after.is_none and after.shape != shape:
                step["remarks"] += [f"{name}.grad has shape {after.shape}, but its data {shape}."]
        return step

    def _count(self, box: str, changes: dict[str, Record]) -> list[str]:
        """Note one call, and say what is odd about it. A leaf's does nothing, whenever it comes."""
        self._calls[box] += 1
        for operand in self._edges[box] if self._calls[box] == 1 else ():
            self._served[operand] += 1
            changes[operand]["count"] = self._served[operand]
            if self._served[operand] == len(self._users[operand]) and not self._calls[operand]:
                changes[operand]["state"] = "ready"
        if not self._edges[box]:
            return []
        name, remarks = self._boxes[box].name, []
        if late := next((user for user in self._users[box] if not self._calls[user]), None):
            changes[box]["flag"] = "ran early"
            remarks.append(f"{name} runs early: {self._boxes[late].name} uses it, and has not run.")
        if self._calls[box] > 1:
            changes[box]["flag"] = f"ran {self._calls[box]} times"
            remarks.append(f"{name} runs again: this is call {self._calls[box]} of its _backward.")
        return remarks

    def _end(self) -> Record:
        step, seen = _blank("backward() ends"), self._seen
        if seen.error:
            at = seen.error_at
            where = [f"At {at.place}", f"  {at.text}"] if at.file else []
            return step | {"failure": {"title": f"backward() failed: {seen.error}", "notes": where}}
        idle = [box for box in self._graph.boxes if not self._calls[box.id]]
        for box in idle:
            step["changes"][box.id] = {"state": "done", "flag": "never ran" * (not box.is_leaf)}
        if names := [box.name for box in idle if not box.is_leaf]:
            listed = ", ".join(names[:8] + ["…"] * (len(names) > 8))
            step["remarks"] = [f"No _backward was called for {listed}."]
        leaves = (box.id for box in self._graph.boxes if box.is_leaf)
        return step | {"leaves": [[box, self._value(self._grads[box])] for box in leaves]}


def _blank(title: str) -> Record:
    heading = {"kind": "call", "title": title, "op": "", "line": line_of(NOWHERE)}
    return heading | {"changes": {}, "boxes": [], "sent": [], "remarks": []}


class WatchedStills(PassStills):
    def _caption_lines(self, step: Record) -> list[str]:
        names, sent = self._recording["watched"], step["sent"] if self._style.values else ()
        return step["remarks"] + [f"{names[s['box']]}: {self._label([s])}" for s in sent]

    def _label(self, sent: list[Record]) -> str:
        if not (sent and self._style.values):
            return ""
        values = [self._recording["values"][sent[0][when]] for when in ("before", "gradient")]
        change = " → ".join(each.get("brief", each["text"]) for each in values)
        return change if len(sent) == 1 else f"{len(sent):,} gradients"


class BothWatchedStills(BothPassesStills, WatchedStills):
    """With the forward pass first."""
