"""`explain`: one element of a gradient, as the sum of its terms."""

import operator
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from .model.expressions import bracketed
from .model.graph import FOLDABLE, Box
from .model.numbers import Numbers, to_host
from .model.reader import Reader
from .model.slopes import COMPLEX, NOT_FINITE, UntraceableError, terms_of_one, unexplained
from .model.steps import NodeStep, Sent
from .model.words import counted, format_number, printable
from .read import read_graph

MAX_SECONDS = 60  # for the rules that cannot be differentiated
TERMS_PRINTED = 20

Index = tuple[int, ...]


@dataclass(slots=True)
class Term:
    """What one element of a result contributes: its `gradient` times its `slope`."""

    op: str  # which made the result
    result: str  # its name
    index: Index  # of the element, in the result
    gradient: float  # of the loss, for that element
    slope: float  # of that element, for the one that is being explained
    _further: Callable[[Index], "Explanation"] = field(repr=False, compare=False)

    def explain(self) -> "Explanation":
        """Go one node toward the loss: where this term's own `gradient` comes from."""
        found = self._further(self.index)
        if not np.isclose(found.after_hooks, self.gradient, rtol=1e-3, atol=0, equal_nan=True):
            raise ValueError(
                f"The pass ran again, and gave another gradient for {self.result}. Take out any "
                "hook or rule that draws random numbers, or use viz.stepper, which runs it once."
            )
        return found


@dataclass(repr=False)
class Explanation:
    """`total` is the engine's own sum of the `terms`. Print it to see them as a table."""

    name: str
    index: Index
    total: float
    terms: list[Term]
    after_hooks: float  # the same as `total`, unless a hook then changed it

    def __repr__(self) -> str:
        shown = sorted(self.terms, key=lambda term: -abs(term.gradient * term.slope))
        shown = self.terms if len(shown) <= TERMS_PRINTED else shown[:TERMS_PRINTED]
        rows = [["from", "op", "gradient", "× slope", "= term"]] * bool(shown)
        for term in shown:
            numbers = map(format_number, (term.gradient, term.slope, term.gradient * term.slope))
            rows.append([_element(term.result, term.index), term.op, *numbers])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  " + "  ".join(map(str.rjust, row, widths)) for row in rows]
        if len(shown) < len(self.terms):
            lines.append(f"  and {counted(len(self.terms) - len(shown), 'smaller term')}")
        what = f"{_element(self.name, self.index)} is {format_number(self.total)}"
        if format_number(self.after_hooks) != format_number(self.total):
            what += " before its hooks"
            lines.append(f"A hook then made it {format_number(self.after_hooks)}.")
        title = f"The gradient of {what}, from {counted(len(self.terms), 'term')}."
        return "\n".join([title, *lines])


def _element(name: str, index: Index) -> str:
    return printable(f"{bracketed(name)}{list(index)}" if index else name)


def explain(
    loss: Any, tensor: Any, index: int | Index = (), *, gradient: Any = None
) -> Explanation:
    """Say where one element of a tensor's gradient comes from, for minigrad or for PyTorch.

    ```python
    x = mg.tensor([[1.0, 2.0]], requires_grad=True)
    found = viz.explain((x @ mg.ones(2, 3)).sum(), x, (0, 1))
    assert found.total == sum(term.gradient * term.slope for term in found.terms) == 3
    ```

    There is a term for each element of each result that the tensor went into, unless its slope is
    0. `term.explain()` goes one node further, so the answer keeps the graph alive.

    It runs the real pass, so call it before `backward()`. Hooks run, but no `.grad` changes and
    nothing is freed. `gradient` is the seed. The slopes come from the real rules, at any size.
    If the terms do not add up to the engine's gradient, it raises `ValueError`. So it does after 60
    seconds with a rule that must be asked for each term in turn, as one of your own must.
    """
    reader = read_graph(loss, FOLDABLE)
    if not isinstance(tensor, reader.tensor_type):
        raise TypeError(
            f"explain takes the loss, a tensor of its graph, and an index, as in explain(loss, w, "
            f"(0, 1)). The second is a {type(tensor).__name__}."
        )
    if (box := reader.box_of(tensor)) is None or not tensor.requires_grad:
        raise ValueError(
            "This tensor gets no gradient from that loss. Make it with requires_grad=True, and "
            "pass the very tensor that the loss was computed from, not a slice or a copy of it."
        )
    return _explain(reader, gradient, box, _checked(index, box))


def _checked(index: Any, box: Box) -> Index:
    """With each negative number counted from the end."""
    given = index if isinstance(index, tuple | list) else (index,)
    try:
        return tuple(range(n)[operator.index(i)] for i, n in zip(given, box.shape, strict=True))
    except (IndexError, TypeError, ValueError):
        raise IndexError(
            f"{index!r} is not one element of {box.name}, which has shape {box.shape}. Give a "
            f"whole number for each axis, such as {(0,) * len(box.shape)}."
        ) from None


@np.errstate(all="ignore")
def _explain(reader: Reader, seed: Any, box: Box, index: Index) -> Explanation:
    users = {edge.target for edge in reader.graph.edges if edge.source == box.id}
    terms, deadline = list[Term](), time.monotonic() + MAX_SECONDS
    for step in reader.backward(seed, {box.id, *users}).steps:
        if box.id in step.boxes and (box.id in step.received or step.error is None):
            after = step.received.get(box.id, Numbers(None))
            before = step.before_hooks.get(box.id, after)
            return Explanation(box.name, index, _at(before, index), terms, _at(after, index))
        if step.error is not None:
            raise step.error
        for sent in (sent for sent in step.sent if sent.box == box.id):
            try:
                terms += _terms(reader, seed, step, sent, index, deadline)
            except UntraceableError as error:
                name = reader.boxes[step.boxes[0]].name
                raise ValueError(f"What {name} sends to {box.name} has no terms. {error}") from None
    raise ValueError(f"No gradient reaches {box.name}: it is cut off from the loss.")


def _at(gradient: Numbers, index: Index) -> float:
    if not gradient.whole:
        raise UntraceableError(COMPLEX)
    return 0.0 if gradient.is_none else float(gradient.array[index])


def _terms(
    reader: Reader, seed: Any, step: NodeStep, sent: Sent, index: Index, deadline: float
) -> list[Term]:
    if sent.gradient.is_none:
        return []
    assert step.probe is not None
    if not all(each.whole for each in (sent.gradient, *step.received.values())):
        raise UntraceableError(COMPLEX)
    probe, element = step.probe(), int(np.ravel_multi_index(index, sent.gradient.shape))
    parts = {
        result: (terms_of_one(probe, result, g, sent.position, sent.gradient, element, deadline), g)
        for result, g in step.received.items()
        if not g.is_none
    }
    if unexplained([*parts.values()], np.array([_at(sent.gradient, index)]), probe).size:
        raise UntraceableError(NOT_FINITE)
    found = []
    for result, (terms, g) in parts.items():
        box, gradients = reader.boxes[result], to_host(g.array).ravel()[terms.results].tolist()
        indices = np.transpose(np.unravel_index(terms.results, g.shape or (1,))).tolist()
        further = partial(_explain, reader, seed, box)
        for at, gradient, slope in zip(indices, gradients, terms.slopes.tolist(), strict=True):
            place = tuple(at) if g.shape else ()
            found.append(Term(box.op, box.name, place, gradient, slope, further))
    return found
