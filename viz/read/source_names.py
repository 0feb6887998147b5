"""Names for the boxes that no live variable holds.

Each is called by the variable that it was assigned to, or else by its expression. Where the user
wrote none, as inside a built-in layer, one is made from its op and its operands.
"""

import re
from collections import defaultdict
from functools import cache
from itertools import groupby

from ..model.graph import Box, Edge, Frame, Graph
from .written import OPERATORS, WIDTH, Written, written_at

INFIX = dict(OPERATORS.values())
STATES = {"LSTMCell": ("multiply", "add")}  # the last op of each value that it returns
CALL = r"^(\w+)\([^ ]*\)$"
SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def name_results(graph: Graph) -> None:
    """Name each result, leaf and constant whose name is empty. A variable's name sets `named`."""
    _Naming(graph).run()


class _Naming:
    def __init__(self, graph: Graph) -> None:
        self.boxes = {box.id: box for box in graph.boxes}
        self.frames = {frame.id: frame for frame in graph.frames}
        self.written = cache(written_at)
        self.operands: dict[str, list[Box]] = defaultdict(list)
        self.uses: dict[str, list[Edge]] = defaultdict(list)
        for edge in graph.edges:
            if edge.kind in ("gradient", "constant"):
                self.operands[edge.target].append(self.boxes[edge.source])
                self.uses[edge.source].append(edge)
        self.results = [box for box in graph.boxes if box.kind == "result"]
        self.first = {box.frame: box for box in reversed(self.results) if not self._is_weight(box)}
        self.last = {box.frame: box for box in self.results}  # in each frame, or within it
        places = {box: place for place, box in enumerate(self.results)} if self.frames else {}
        for frame in reversed(graph.frames):
            ends = [self.last[each] for each in (frame.id, frame.parent) if each in self.last]
            if ends:
                self.last[frame.parent] = max(ends, key=places.__getitem__)
        self.variables: dict[Box, tuple[str, str | None]] = {}  # each with the frame that has it

    def run(self) -> None:
        nameless = [box for box in self.boxes.values() if not box.name and box.kind != "number"]
        self._unpack_in_turn()
        for box in nameless:
            if box not in self.variables:
                self._from_source(box)
        self._number_variables([box for box in nameless if box in self.variables])
        for box in nameless:  # operands first
            box.name = box.name or self._from_op(box)

    def _from_source(self, box: Box) -> None:
        written, home = self.written(box.source), self.frames.get(box.frame or "")
        if home and (variable := self._state(box, written, home)):
            self.variables[box] = variable, home.parent
            return
        if box.kind == "constant":  # its source, if any, is where it was used or cut
            written = Written(returned=True)
        elif box.kind == "result" and not self._is_whole(box, written, home):
            return
        # A value that a module returns is also the value of the call.
        while home and (written.returned or home.source == box.source):
            if self.last.get(home.id) is not box:
                break
            if (call := self.written(home.source)).variable or call.returned:
                written = call._replace(expression=written.expression)
            elif home.source != box.source:
                break
            home = self.frames.get(home.parent or "")

        variable, name = written.variable, written.expression
        if box.part is not None:
            parts = written.unpacked * (not written.in_turn)
            name = (variable or name) and f"{variable or name}[{box.part}]"
            variable = parts[box.part] if box.part < len(parts) else ""
        elif written.target is not None and box.op == "put":
            variable, name = written.target, ""
        elif written.unpacked or (written.target is not None and box.op != written.op):
            return
        if not variable and written.returned and (used := self._as_operand(box)):
            variable, name = used * used.isidentifier(), name or used
        if variable:
            self.variables[box] = variable, home.id if home else None
        else:
            box.name = name

    def _is_whole(self, box: Box, written: Written, frame: Frame | None) -> bool:
        """Whether it is the value of its expression, and not one step within a call made there."""
        if frame and frame.kind == "rule":
            return False
        if frame and frame.source == box.source and frame.kind == "module":
            return self.last[self._call(frame).id] is box
        # `h = h * w` in a loop is also used at the place that made it, but by an op like itself.
        users = (self.boxes[edge.target] for edge in self.uses.get(box.id, ()))
        return all(user.op == box.op == written.op for user in users if user.source == box.source)

    def _state(self, box: Box, written: Written, frame: Frame) -> str:
        """The variable of one of the values that a built-in cell returns together."""
        ops = STATES.get(frame.label, ()) if frame.built_in else ()
        if not ops or len(ops) != len(written.unpacked) or box.op not in ops:
            return ""
        users = {self.boxes[edge.target].frame for edge in self.uses.get(box.id, ())}
        return "" if users == {frame.id} else written.unpacked[ops.index(box.op)]

    def _is_weight(self, box: Box) -> bool:
        """A layer's own, which PyTorch transposes before it multiplies."""
        return (self.operands[box.id][0] if box.op == "transpose" else box).parameter

    def _call(self, frame: Frame) -> Frame:
        """The outermost that was entered from the same place, as a `Sequential`'s layers are."""
        outer = self.frames.get(frame.parent or "")
        return self._call(outer) if outer and outer.source == frame.source else frame

    def _as_operand(self, box: Box) -> str:
        """What the first op that used it called it."""
        for edge in self.uses.get(box.id, ()):
            user = self.boxes[edge.target]
            written = self.written(user.source)
            if user.op == written.op and edge.position < len(written.operands):
                return written.operands[edge.position]
            frame = self.frames.get(user.frame or "")
            if frame and self._call(frame) is frame and self.first.get(frame.id) is user:
                inputs = [each for each in self.operands[user.id] if not self._is_weight(each)]
                if frame.source == user.source and inputs == [box]:
                    return written.argument
        return ""

    def _unpack_in_turn(self) -> None:
        """If one of `q, k, v` is not in the graph, there is no telling which, so none is named."""
        for _, on_line in groupby(self.results, lambda box: box.source[:2]):
            runs: dict[Written, list[Box]] = defaultdict(list)
            made = list(on_line)
            if made[-1].sequence - made[0].sequence >= len(made):  # a loop may make up the count
                continue
            for box in made:
                written = self.written(box.source)
                frame = self.frames.get(box.frame or "")
                if written.in_turn and self._is_whole(box, written, frame):
                    runs[written].append(box)
            for written, run in runs.items():
                if len(run) == len(written.unpacked):
                    pairs = zip(run, written.unpacked, strict=True)
                    self.variables |= {box: (name, box.frame) for box, name in pairs if name}

    def _number_variables(self, boxes: list[Box]) -> None:
        """A variable that held several values gives h₁, h₂, h, so that no step says `d_h = d_h`.

        Each call of a module counts anew, unless the name also means something outside that call.
        """
        live = {box.name for box in self.boxes.values() if box.named}
        shared, values = set(live), defaultdict(list)
        for box in boxes:
            name, frame = self.variables[box]
            operands = (self.variables.get(each, ("", "")) for each in self.operands[box.id])
            if box.is_leaf or any(other == name and home != frame for other, home in operands):
                shared.add(name)
        for box in boxes:
            name, frame = self.variables[box]
            box.name, box.named = name, True
            values[name, None if name in shared else frame].append(box)
        for (name, _), held in values.items():
            earlier = held if name in live else held[:-1]
            for number, box in enumerate(earlier, start=0 if held[0].is_leaf else 1):
                box.name += str(number).translate(SUBSCRIPTS)

    def _from_op(self, box: Box) -> str:
        if box.is_leaf:
            return "array" if box.shape else "number"
        op, operands = box.op if box.op in INFIX else box.label, self.operands[box.id]
        frame = self.frames.get(box.frame or "")
        if frame and frame.kind == "module" and frame.built_in and self.last[frame.id] is box:
            op, operands = frame.label, self.operands[self.first.get(frame.id, box).id]
        if op in INFIX and len(operands) == 2:
            start, joint, end = "", f" {INFIX[op]} ", ""
            names = [_bracketed(each, op) for each in operands]
        else:  # a layer's own weights go without saying
            start, joint, end = f"{op}(", ", ", ")"
            shown = [each for each in operands if not self._is_weight(each)] or operands
            names = [each.name for each in shown[:3]] + ["…"] * (len(shown) > 3)
        for pattern, shorter in ((CALL, r"\1(…)"), ("(?s).+", "…")):
            for longest in sorted(names, key=len, reverse=True):
                if len(start + joint.join(names)) >= WIDTH:
                    names[names.index(longest)] = re.sub(pattern, shorter, longest)
        inside = re.sub("(, …)+", ", …", joint.join(names)).replace("…, …", "…")
        return start + inside + end + f"[{box.part}]" * (box.part is not None)


def _bracketed(box: Box, outer: str) -> str:
    sums = ("add", "subtract")
    binds_less = not box.named and box.op in INFIX and (box.op in sums or outer not in sums)
    return f"({box.name})" if binds_less or box.name.startswith("-") else box.name
