"""A student's own engine, if its values have micrograd's `_prev`, `_op` and `_backward`.

The graph is read from `_prev`. A backward pass is only watched: each `_backward` is wrapped, the
student's own `backward()` runs, and then every value is put back as it was.
"""

import inspect
import operator
import textwrap
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from copy import copy
from typing import Any

import numpy as np

from ..model.expressions import bracketed
from ..model.graph import Box, Edge, Graph, Limit, SourceLine
from ..model.numbers import Numbers
from ..model.reader import Reader
from ..model.summaries import as_text
from ..model.watched import Stretch, WatchedPass
from ..model.words import SUBSCRIPTS
from .student_code import Run, Value, attributes, is_value, line_of, values_behind, values_in
from .time_limit import TooSlow
from .variables import caller_variables, items_inside

INFIX = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
INFIX |= {"@": operator.matmul, "**": operator.pow}
LONGEST_NAME = 24
FEW = 100  # values; in a larger graph, only a call's own value and operands are looked at
SECONDS = 5
MUTABLE = (np.ndarray, list, set, dict)  # whose contents are put back after a pass


class MicrogradReader(Reader):
    tensor_type, module_type = Value, type("NoModule", (), {})

    def __init__(self, output: Any, limit: Limit) -> None:
        variables = caller_variables()
        variables += [item for pair in variables for item in items_inside(*pair)]
        self._names = {id(value): name for name, value in reversed(variables)}
        self._of: dict[int, Box] = {}  # by address, since a class with `__eq__` has no hash
        self.values: dict[str, Any] = {}
        self.boxes, edges = {}, list[Edge]()
        for value, operands in _in_order(output, limit):
            box = self._of[id(value)] = self._box(value, operands)
            self.boxes[box.id], self.values[box.id] = box, value
            for position, operand in enumerate(operands):
                edges.append(Edge(self._of[id(operand)].id, box.id, position, "gradient"))
        self.graph = Graph([*self.boxes.values()], edges, self._of[id(output)].id)

    def _box(self, value: Any, operands: list[Any]) -> Box:
        number, op = len(self.boxes), str(getattr(value._op, "__name__", value._op or ""))
        label, data = getattr(value, "label", ""), self.numbers_of(value)
        name = label if label and isinstance(label, str) else self._names.get(id(value), "")
        kind = "result" if operands else "leaf"
        box = Box(f"b{number}", name, kind, bool(name), op, op or kind, data.shape, "float64")
        box.sequence, box.source, box.requires_grad = number, SourceLine(offset=number), True
        if not name:
            names = [self._of[id(each)].name for each in operands]
            box.name = _written(op, names, value, operands) if names else as_text(data.summary)
            if len(box.name) > LONGEST_NAME:
                box.name = (op if op.isalpha() else kind) + str(number).translate(SUBSCRIPTS)
        box.note_health(data, self.grad_of(value))
        return box

    def fill(self, box: Box) -> None:
        grad = self.grad_of(self.values[box.id])
        box.value, box.gradient = self.value(box).summary, grad.summary
        box.notes = [] if grad.shape in ((), box.shape) else [f"grad has shape {grad.shape}"]

    def box_of(self, tensor: Any) -> Box | None:
        return self._of.get(id(tensor))

    def value(self, box: Box, recompute: int = 0) -> Numbers:
        return self.numbers_of(self.values[box.id])

    @staticmethod
    def remembering() -> AbstractContextManager[Any]:
        return nullcontext()

    @staticmethod
    def numbers_of(tensor: Any) -> Numbers:
        return Numbers(array_of(tensor.data))

    @staticmethod
    def grad_of(tensor: Any) -> Numbers:
        return Numbers(array_of(tensor.grad))

    def watch(self) -> WatchedPass:
        output = self.values[self.graph.output]
        if not hasattr(output, "__dict__") and "_backward" not in attributes(output):
            raise TypeError("The stepper wraps each value's `_backward`, so list it in __slots__.")
        return _Watcher(self).run()


def array_of(held: Any) -> Any:
    """A copy of a `.data` or a `.grad`, which `+=` may later change in place."""
    with suppress(TypeError, ValueError):
        return None if held is None else np.array(held.data if is_value(held) else held, float)
    raise TypeError(f".data and .grad must be numbers or arrays, not a {type(held).__name__}.")


def _in_order(output: Any, limit: Limit) -> Iterator[tuple[Any, list[Any]]]:
    """Each value with its operands, after them. A chain may be too long to recurse along."""
    operands, done, stack = dict[int, list[Any]](), set(), [output]
    while stack:
        if id(value := stack[-1]) not in operands:
            operands[id(value)] = _operands(value)
            limit.check(len(operands))
            new = [each for each in operands[id(value)] if id(each) not in done]
            if any(id(each) in operands for each in new):
                raise ValueError("A value is among its own ancestors, by way of `_prev`.")
            stack += reversed(new)
        elif id(stack.pop()) not in done:
            done.add(id(value))
            yield value, operands[id(value)]


def _operands(value: Any) -> list[Any]:
    if missing := [name for name in ("_prev", "_op", "_backward") if not hasattr(value, name)]:
        raise TypeError(
            f"This {type(value).__name__} has no {' or '.join(missing)}. To be drawn, each value "
            "needs micrograd's `_prev` (its operands), `_op` (a name such as '+') and `_backward` "
            "(a function that passes its .grad on). viz.check_engine needs none of them."
        )
    operands = [each for each in value._prev or () if is_value(each)]
    if isinstance(value._prev, set | frozenset):
        # A set has no order and no repeats, but the rule's closure still has `other` and `self`.
        held = [id(each) for each in values_in(value._backward) if each is not value][::-1]
        operands.sort(key=lambda each: ([*held, id(each)].index(id(each)), str(each.data)))
        if len(operands) == 1 and str(value._op) in INFIX and held.count(id(operands[0])) == 2:
            operands *= 2
        if len(operands) == 2 and not _gives(str(value._op), operands, value):
            operands = operands[::-1] if _gives(str(value._op), operands[::-1], value) else operands
    return operands


def _gives(op: str, operands: list[Any], value: Any) -> bool:
    """Whether `left op right` is this value."""
    with suppress(KeyError, TypeError, ValueError), np.errstate(all="ignore"):
        result, data = INFIX[op](*(array_of(each.data) for each in operands)), array_of(value.data)
        if np.shape(result) == data.shape:
            return bool((abs(result - data) <= 1e-5 * abs(data)).all())
    return False


def _written(op: str, names: list[str], value: Any, operands: list[Any]) -> str:
    if _gives(op, operands, value):
        return f" {op} ".join(map(bracketed, names))
    if len(names) == 1 and op.startswith("**") and op != "**":
        return bracketed(names[0]) + op
    return f"{op or 'op'}({', '.join(names)})"


class _Watcher:
    def __init__(self, reader: MicrogradReader) -> None:
        self._values, self._output = reader.values, reader.values[reader.graph.output]
        self._near = {box: [box] for box in self._values}
        for edge in reader.graph.edges:
            self._near[edge.target].append(edge.source)
        self._known = {box: array_of(value.grad) for box, value in self._values.items()}
        start = {box: Numbers(grad) for box, grad in self._known.items()}
        self._seen = WatchedPass(start, [Stretch()])
        self._running = [self._seen.stretches[0]]  # a rule may call its operands' rules
        self._sources: dict[Any, tuple[str, SourceLine]] = {}

    def run(self) -> WatchedPass:
        with ExitStack() as stack:
            for value in values_behind(self._output):  # more than the graph, if `_prev` lacks one
                stack.enter_context(_put_back(value))
            for box, value in self._values.items():
                if callable(value._backward):
                    object.__setattr__(value, "_backward", self._wrapped(box, value._backward))
            run = Run(type(self._output), self._output.backward, SECONDS)
            self._look([*self._values])
        self._seen.error = run.error
        if run.at:
            self._seen.error_at = line_of(run.at[-1])
        return self._seen

    def _wrapped(self, box: str, rule: Callable[..., Any]) -> Callable[..., Any]:
        def watched(*args: Any, **kwargs: Any) -> Any:
            if (count := len(self._seen.stretches)) > 200 + 4 * len(self._values):
                raise TooSlow(f"it was stopped after {count:,} steps")
            self._look(self._near[box])
            self._running.append(Stretch(box, False, *self._source(rule)))
            self._seen.stretches.append(self._running[-1])
            try:
                return rule(*args, **kwargs)
            finally:
                self._look(self._near[box])
                self._running.pop()

        return watched

    def _look(self, boxes: list[str]) -> None:
        """Put each change since the last look down to whatever is running."""
        for box in self._values if len(self._values) <= FEW else boxes:
            old, new = self._known[box], array_of(self._values[box].grad)
            if _bytes(old) != _bytes(new):
                if (now := self._running[-1]) is not self._seen.stretches[-1]:
                    self._running[-1] = Stretch(now.box, True, now.rule, now.line)
                    self._seen.stretches.append(self._running[-1])
                self._known[box], self._running[-1].after[box] = new, Numbers(new)

    def _source(self, rule: Callable[..., Any]) -> tuple[str, SourceLine]:
        if (code := getattr(rule, "__code__", None)) not in self._sources:
            self._sources[code] = "", line_of((code, code.co_firstlineno)) if code else SourceLine()
            with suppress(OSError, TypeError, SyntaxError):  # Python may not have kept it
                text = textwrap.dedent(inspect.getsource(rule)).rstrip()
                self._sources[code] = text, self._sources[code][1]
        return self._sources[code]


def _bytes(array: Any) -> Any:
    return None if array is None else (array.shape, array.tobytes())


@contextmanager
def _put_back(value: Any) -> Iterator[None]:
    """Afterwards each attribute has its old object again, and that object its old contents."""
    saved = attributes(value)
    contents = [(held, copy(held)) for held in saved.values() if isinstance(held, MUTABLE)]
    try:
        yield
    finally:
        for name in attributes(value).keys() - saved.keys():
            delattr(value, name)
        for name, held in saved.items():
            object.__setattr__(value, name, held)
        for held, old in contents:
            if isinstance(held, list):
                held[:] = old
            elif isinstance(held, np.ndarray):
                with suppress(ValueError):  # it is read-only, and so has not changed
                    held[...] = old
            elif isinstance(held, dict) or len(held) != len(old):  # or a set might change its order
                held.clear()
                held.update(old)
