"""Names for the boxes that no live variable holds.

Each is called by the variable that it was assigned to, or else by its expression. Where the user
wrote none, as inside a built-in layer, one is made from its op and its operands, or else from its
op and a number.
"""

import re
from collections import Counter, defaultdict
from functools import cache, cached_property
from itertools import groupby

from ..model.graph import Box, Edge, Frame, Graph, frames_around
from ..model.words import SUBSCRIPTS
from .written import OPERATORS, WIDTH, Written, written_at

INFIX = dict(OPERATORS.values())
STATES = {"LSTMCell": ("multiply", "add")}  # the last op of each value that it returns
WEIGHTED = ("linear", "conv2d", "layer_norm", "batch_norm")  # these take x, a weight and a bias
DROPPING = re.compile("(?i)dropout|attention|transformer|rnn|gru|lstm")
UNCLEAR = re.compile(r"^…|… [-+*/@]|[-+*/@] …")  # as `… + …`, which could be anything
UNKNOWN = ("data", "constant", "mask")  # what a reader may call data that has no name


def name_results(graph: Graph) -> None:
    """Name each result, leaf and constant whose name is empty. A variable's name sets `named`."""
    _Naming(graph).run()


class _Naming:
    def __init__(self, graph: Graph) -> None:
        self.boxes = {box.id: box for box in graph.boxes}
        self.frames = {frame.id: frame for frame in graph.frames}
        self.written = cache(written_at)
        self.edges = [edge for edge in graph.edges if edge.kind in ("gradient", "constant")]
        self.used_in_place: dict[Box, set[str]] = defaultdict(set)  # by ops of the same expression
        for edge in self.edges:
            box, user = self.boxes[edge.source], self.boxes[edge.target]
            if box.source == user.source:
                self.used_in_place[box].add(user.op)
        self.results = [box for box in graph.boxes if box.kind == "result"]
        framed = self.results if self.frames else []
        self.first = {box.frame: box for box in reversed(framed) if not self._is_weight(box)}
        self.last = {box.frame: box for box in framed}  # in each frame, or within it
        places = {box: place for place, box in enumerate(framed)}
        for frame in reversed(graph.frames):
            ends = [self.last[each] for each in (frame.id, frame.parent) if each in self.last]
            if ends:
                self.last[frame.parent] = max(ends, key=places.__getitem__)
        self.variables: dict[Box, tuple[str, str | None]] = {}  # each with the frame that has it
        self.leaving = self._find_leaving()
        self.counts = Counter[str]()

    def run(self) -> None:
        boxes = (box for box in self.boxes.values() if box.kind != "number")
        nameless = [box for box in boxes if not box.name or _is_unknown(box)]
        self._unpack_in_turn()
        self._unpack_calls()
        for box in nameless:
            if not box.name and box not in self.variables:
                self._from_source(box)
        self._number_variables([box for box in nameless if box in self.variables])
        is_unclear = cache(UNCLEAR.search)
        for box in nameless:  # operands first
            if _is_unknown(box):
                box.name = self._for_data(box)
            elif not box.name or (box.kind == "result" and not box.named and is_unclear(box.name)):
                box.name = self._from_op(box)

    # These tables are as large as the graph, and one whose source names every box needs none.

    @cached_property
    def operands(self) -> dict[str, list[Box]]:
        operands = defaultdict(list)
        for edge in self.edges:
            operands[edge.target].append(self.boxes[edge.source])
        return operands

    @cached_property
    def uses(self) -> dict[str, list[Edge]]:
        uses = defaultdict(list)
        for edge in self.edges:
            uses[edge.source].append(edge)
        return uses

    @cached_property
    def taken(self) -> set[str]:
        """The names in use, once the source has given all that it can."""
        return {box.name for box in self.boxes.values() if not _is_unknown(box)}

    def _find_leaving(self) -> dict[str, dict[Box, list[Box]]]:
        """For each frame, the results made in it that are used outside it, with those users."""
        around = {each: set(frames_around(each, self.frames)) for each in (None, *self.frames)}
        leaving: dict[str, dict[Box, list[Box]]] = defaultdict(dict)
        for box in self.results if self.frames else ():
            for user in (self.boxes[edge.target] for edge in self.uses.get(box.id, ())):
                for frame in around[box.frame] - around[user.frame]:
                    leaving[frame].setdefault(box, []).append(user)
        return leaving

    def _unpack_calls(self) -> None:
        """After `states, last = self.gru(x)`, the lines that use each value tell which it is."""
        for frame in self.frames.values():
            call, possible = self.written(frame.source), {}
            if not (call.targets and frame.built_in and self._call(frame) is frame):
                continue
            for box, users in self.leaving[frame.id].items():
                uses = (self.written(user.source) for user in users)
                given = (use.given for use in uses if use.given and use.function is call.function)
                possible[box] = call.targets.intersection(*given)
            sure = Counter(name for names in possible.values() if len(names) == 1 for name in names)
            for box, names in possible.items():  # the last may be known by what is left
                left = [name for name in names if sure[name] == (len(names) == 1)]
                if len(left) == 1 and (len(names) == 1 or len(possible) == len(sure) + 1):
                    self.variables[box] = left[0], frame.parent

    def _from_source(self, box: Box) -> None:
        written, home = self.written(box.source), self.frames.get(box.frame or "")
        if box.kind == "cut":
            box.name = next(iter(written.operands), "…")
            return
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
        return all(op == box.op == written.op for op in self.used_in_place.get(box, ()))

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
            inputs = self.operands[box.id] if self.frames else ()
            operands = (self.variables.get(each, ("", "")) for each in inputs)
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

    def _for_data(self, box: Box) -> str:
        """Nobody named it, so it is called after what it is for."""
        for edge in self.uses.get(box.id, ())[:1]:
            user = self.boxes[edge.target]
            if box.name == "mask" or (user.op == "multiply" and self._may_drop(user)):
                return self._own("mask", "mask")
            if user.op in WEIGHTED and edge.position in (1, 2):
                role = ("weight", "bias")[edge.position - 1]
                return self._own(role, role)
        if box.kind == "leaf" and not box.name:  # two gradients must not go by one name
            used = self._as_operand(box)
            return self._own(used if used.isidentifier() else "", "leaf")
        return box.name or ("array" if box.shape else "number")

    def _may_drop(self, product: Box) -> bool:
        """Whether it is in a call whose only products with data are dropout's."""
        layer = self._layer_of(product)
        if "LSTM" in layer and any(each.op == "sigmoid" for each in self.operands[product.id]):
            return False  # a gate times the first state
        return bool(DROPPING.search(layer)) or "dropout" in self.written(product.source).op

    def _layer_of(self, box: Box) -> str:
        """The class of the module that made it, if that is a built-in layer."""
        frame = self.frames.get(box.frame or "")
        while frame and frame.kind != "module":
            frame = self.frames.get(frame.parent or "")
        return frame.label if frame and frame.is_layer else ""

    def _from_op(self, box: Box) -> str:
        """Its expression, or where that would be long or taken, a name such as `add₃`."""
        op, operands = box.op if box.op in INFIX else box.label, self.operands[box.id]
        frame, layer = self.frames.get(box.frame or ""), self._layer_of(box)
        if frame and frame.is_layer and box in (self.last[frame.id], *self.leaving[frame.id]):
            op, operands = layer, self.operands[self.first.get(frame.id, box).id]
        if op in INFIX and len(operands) == 2:
            name = f" {INFIX[op]} ".join(_bracketed(each, op) for each in operands)
        else:  # a layer's own weights go without saying
            shown = [each for each in operands if not self._is_weight(each)] or operands
            shown = shown[:1] if op.startswith("Dropout") else shown  # and so does its mask
            name = f"{op}({', '.join(each.name for each in shown[:WIDTH])})"
        name += f"[{box.part}]" * (box.part is not None)
        # A layer's inner steps are many, and its slices all look alike.
        is_tangled = layer not in ("", op) and (name.count("(") > 1 or box.op == "index")
        is_clear = len(name) <= WIDTH and "…" not in name and not is_tangled
        return self._own(name if is_clear else "", op)

    def _own(self, name: str, stem: str) -> str:
        """The name, if there is one and it is free. Otherwise the stem, with the next number."""
        while not name or name in self.taken:
            self.counts[stem] += 1
            name = stem + str(self.counts[stem]).translate(SUBSCRIPTS)
        self.taken.add(name)
        return name


def _is_unknown(box: Box) -> bool:
    return box.is_leaf and not box.named and box.name in ("", *UNKNOWN)


def _bracketed(box: Box, outer: str) -> str:
    sums = ("add", "subtract")
    is_infix = box.op in INFIX and f" {INFIX[box.op]} " in box.name and not box.named
    binds_less = is_infix and (box.op in sums or outer not in sums)
    return f"({box.name})" if binds_less or box.name.startswith("-") else box.name
