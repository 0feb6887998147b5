"""A whole backward pass, worked by hand, for a handout or an exam."""

import math
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np

from ..saving.files import write_whole
from .model.expressions import names_in, summed
from .model.graph import Box, Graph, Limit
from .model.maths import (
    PRODUCT,
    NoShortForm,
    Tree,
    Typesetter,
    derivative,
    equations_in,
    joined,
    name_of,
    number,
    parsed,
    row,
    tight,
)
from .model.numbers import Numbers, to_host
from .model.reader import Reader
from .model.steps import NodeStep, Sent
from .model.summaries import NOT_KEPT, Record, Shape, Summary, describe
from .model.words import SUBSCRIPTS, format_number, shorten
from .model.working import digits_for, rounded
from .read import read_graph
from .read.source_names import INFIX
from .render.document import Block, Heading, latex_of, markdown_of
from .widgets.chain_rule import Concrete, is_long, loss_of
from .widgets.headlines import Headlines
from .widgets.rules import sent_record
from .widgets.tables import Tables
from .widgets.terms import TermFinder

BY_HAND = Limit(
    300, "Nobody could work it by hand. Use a smaller example, or walk this one with viz.stepper."
)
MOST_NUMBERS, MOST_COLUMNS = 64, 12  # in a value that is written out
ROUNDING = (
    "A long number is rounded to about four digits, or to more where a step's working needs them. "
    "Functions, powers, fractions and a circled dot work on each element, as in NumPy."
)
NOTATION = (
    "A brace marks a local derivative. An index such as i or j runs over all the elements of a "
    "tensor. A test in square brackets is 1 where it holds, and 0 elsewhere. A sum or a mean along "
    "an axis keeps that axis, with length 1, for as long as it is combined with other tensors."
)
LEFT_OUT = (
    "Where a value is left out, the engine did not keep it. viz.remember() keeps most, but not "
    "those that PyTorch makes within one call. An input is shown as it is now."
)
UNTOLD = "Three dots stand for any arguments that PyTorch did not keep."
# By op or by label. The operands of the last two are in minigrad's order, and not in PyTorch's.
FORMS = {"negative": "-x0", "addmm": "x0 @ x1 + x2", "masked_fill": "where(x0, x1, x2)"}
NOT_SETTINGS = ("site", "source", "ctx")
NEUTRAL = {"padding": 0, "output_padding": 0, "dilation": 1, "groups": 1, "alpha": 1, "beta": 1}


class Solution:
    """What `solution` returns. A notebook shows it, and it keeps no tensor alive."""

    def __init__(self, blocks: list[Block]) -> None:
        self.markdown, self.latex = markdown_of(blocks), latex_of(blocks)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .md file, or a .tex for pdflatex. If that fails, an older file stays whole."""
        texts = {".md": self.markdown, ".tex": self.latex}
        if (text := texts.get(Path(path).suffix.lower())) is None:
            raise ValueError(
                f"Cannot tell the format of {os.fspath(path)!r}. End the name with .md or .tex. "
                "For a PDF, run pdflatex on the .tex file."
            )
        write_whole(path, text.encode())

    def _repr_markdown_(self) -> str:
        return self.markdown

    def __repr__(self) -> str:
        return '<a pass worked by hand: .save("q.md") or .save("q.tex") writes it out>'


def solution(loss: Any, blank: bool = False) -> Solution:
    """The backward pass of the scalar `loss`, worked by hand, from either engine.

    It has the inputs, the forward values, each step's chain rule with its numbers, the sum for each
    value that is used twice, and the gradients. `blank=True` gives the inputs and the forward
    expressions, with no answer anywhere. `.save` writes it as .md or .tex.

    Like `stepper`, it runs the real pass and changes nothing, so call it before `backward()`.
    PyTorch keeps few forward values, so compute its loss inside `with viz.remember():`.

    A value with no short name is called `t₁`, `t₂` and so on. One of more than 64 elements, or of
    more than 12 in a row, is described and not written out, and its step has one element worked.
    A blank sheet needs all its inputs, so it refuses such a one. It also refuses an op of PyTorch's
    whose arguments the graph lacks, such as `sort`, `layer_norm` or `x[[0, 2]]`. The graph may have
    300 boxes, and no complex value.

    The ops are those that the engine recorded. So minigrad's `x.max(dim=1)` is `take_along_axis`,
    whose places are an input even on a blank sheet, and its `layer_norm` has a `normalize`.
    """
    if not isinstance(blank, bool):
        raise TypeError(f"blank must be True or False, not {blank!r}. The seed is always 1.")
    reader = read_graph(loss, BY_HAND)
    if shape := reader.boxes[reader.graph.output].shape:
        raise ValueError(
            f"A solution needs a loss that is one number, and this has shape {shape}. Take its "
            ".sum() or its .mean()."
        )
    for box in reader.graph.boxes:
        reader.fill(box)
        _require_writable(box, blank)
    with np.errstate(all="ignore"):
        return Solution([*_Writer(reader, blank).blocks()])


def _require_writable(box: Box, blank: bool) -> None:
    if box.dtype.startswith("complex"):
        raise ValueError(
            f"{box.name} is complex, and a solution has only real numbers. Write the real and "
            "the imaginary part as two tensors, or see the magnitudes with viz.stepper."
        )
    if box.changed:
        raise ValueError(
            f"{box.name} was changed after the forward pass, or under no_grad, so the values would "
            "not follow from the inputs. Compute the loss again, with no such write."
        )
    if not blank:
        return
    if not box.told_in_full:
        raise ValueError(
            f"Nobody could fill this sheet in, since PyTorch's graph may lack arguments of "
            f"{box.label}. Write that step with simpler ops, or compute the loss with minigrad."
        )
    if box.kind in ("leaf", "constant", "number") and box.value == NOT_KEPT:
        raise ValueError(
            f"Nobody could fill this sheet in, since its input {box.name} was not kept. Compute "
            "the loss inside viz.remember(). If one call of PyTorch's runs several ops, as l1_loss "
            "does, write those out."
        )
    if box.is_leaf and not _is_written(box.value):
        raise ValueError(
            f"Nobody could fill this sheet in, since its input {box.name}, of shape {box.shape}, "
            f"cannot be written out. Give each input at most {MOST_NUMBERS} elements, and "
            f"{MOST_COLUMNS} in a row."
        )


class _Writer:
    def __init__(self, reader: Reader, blank: bool) -> None:
        self._reader, self._blank, self._backward = reader, blank, reader.backward()
        self._graph = graph = _renamed(reader.graph)
        self._symbols = {
            box.id: number(box.name) if box.kind == "number" else name_of(box.name)
            for box in graph.boxes
        }
        self._headlines, self._finder = Headlines(graph, self._backward.expected), TermFinder()
        self._arrived: dict[str, list[Numbers]] = defaultdict(list)
        self._totals: dict[str, Numbers] = {}

    def blocks(self) -> Iterator[Block]:
        boxes = self._reader.graph.boxes
        inputs = [box for box in boxes if box.is_leaf]
        results = [box for box in boxes if box.kind == "result"]
        yield Heading(1, "The inputs")
        yield ROUNDING
        for box in inputs:
            is_renamed = box.named and self._symbols[box.id] != name_of(box.name)
            full = ["=", name_of(shorten(box.name, 60))] * is_renamed
            mask = [["mtext", " (a mask, where 1 is true)"]] * (box.dtype == "bool")
            yield [row(self._symbols[box.id], *full, *_is(box.value, exact=True), *mask)]
        yield Heading(1, "The forward pass")
        for box in results:
            yield [row(*self._definition(box), *self._answer(box, box.value, exact=True))]
        if not all(box.told_in_full for box in results):
            yield UNTOLD
        if any(box.value == NOT_KEPT for box in inputs + results * (not self._blank)):
            yield LEFT_OUT
        if not self._blank:
            yield Heading(1, "The backward pass")
            yield NOTATION
            yield [row(self._gradient(self._graph.output), "=", ["mn", "1"])]
            yield from self._steps()
        yield Heading(1, "The gradients")
        for box in (box for box in inputs if box.requires_grad):
            total = self._totals.get(box.id, Numbers(None)).summary
            yield [row(self._gradient(box.id), *self._answer(box, total))]

    def _answer(self, box: Box, value: Summary | None, exact: bool = False) -> list[Any]:
        shape = [["mtext", f" of shape {box.shape}"]] * bool(box.shape)
        return ["=", ["mspace"], *shape] if self._blank else _is(value, exact=exact)

    def _gradient(self, box: str) -> Tree:
        return derivative(self._headlines.loss, self._symbols[box])

    def _definition(self, box: Box) -> list[Any]:
        """`h = tanh(t₁)`."""
        edges = [e for e in self._graph.edges if e.target == box.id and e.kind != "ghost"]
        operands = {f"x{i}": self._reader.boxes[edge.source] for i, edge in enumerate(edges)}
        # Copies, or `W * W` would be written as a square, which looks like a product of matrices.
        symbols = {name: [*self._symbols[each.id]] for name, each in operands.items()}
        setter = Typesetter(symbols, {name: len(each.shape) for name, each in operands.items()})
        if box.op in INFIX and len(edges) == 2 and not box.settings:
            value = setter.of(parsed(f"x0 {INFIX[box.op]} x1"))
        elif form := FORMS.get(box.op) or FORMS.get(box.label):
            value = setter.of(parsed(form))
        else:
            # A layer with no bias adds the number 0, which nobody wrote.
            pairs = zip(edges, symbols.values(), strict=True)
            given = [x for edge, x in pairs if edge.role != "bias" or x != number("0")]
            given += [["mtext", each] for each in _settings(self._reader, box)]
            given += [["mi", "…"]] * (not box.told_in_full)
            value = row(["mi", box.label], row("(", joined(",", given), ")"))
        return [self._symbols[box.id], "=", value]

    def _steps(self) -> Iterator[Block]:
        numbers = count(1)
        for step in self._backward.steps:
            if step.error is not None:
                raise step.error
            if step.sent:
                yield Heading(2, f"Step {next(numbers)}")
                yield from ([row(*self._definition(self._reader.boxes[b]))] for b in step.boxes)
            for box, gradient in step.received.items():
                self._totals[box] = gradient
                yield from self._sum(box, step.before_hooks.get(box, gradient))
                if box in step.before_hooks:
                    yield "A hook has run, and this is the gradient that it left:"
                    yield [row(self._gradient(box), *_is(gradient.summary))]
            for sent, terms in zip(step.sent, self._finder.records(step), strict=True):
                yield from self._contribution(step, sent, terms)

    def _contribution(self, step: NodeStep, sent: Sent, terms: Record) -> Iterator[Block]:
        formula, gradient = step.formula(sent), sent.gradient
        rule = self._headlines.chain_rule(step, sent, formula)
        equations, remarks = equations_in(rule.tree())
        lines, worked = [row(*parts) for parts in equations], None
        if gradient.is_none:
            yield lines
            return
        self._arrived[sent.box].append(gradient)
        lines += [["mtext", f"({remark})"] for remark in remarks if formula and formula.placed]
        if formula and not formula.placed and (len(lines) > 1 or not gradient.shape):
            worked = rule.concrete and _with_numbers(rule.concrete, gradient)
            lines += [row("=", worked)] if worked else []
            lines.append(row(*_is(gradient.summary)))
        else:
            equals = "+=" if rule.is_part else "="
            value = _is(gradient.summary, equals)
            lines.append(row(["mtext", "so "], self._gradient(sent.box), *value))
        lines = lines if gradient.shape else [row(*lines)]
        if not worked:
            lines += _example(sent_record(step, sent, formula, terms, Tables()))
        yield lines

    def _sum(self, box: str, total: Numbers) -> Iterator[Block]:
        terms = self._arrived.pop(box, [])
        if len(terms) < 2:
            return
        yield f"This gradient is the sum of {len(terms)} contributions, from the steps above:"
        arrays, added = {f"n{i}": each.array for i, each in enumerate(terms)}, []
        if total.whole and _is_small(total.shape):
            extra = digits_for(" + ".join(arrays), arrays, total.array)
            written = (tight(_written(x, extra or 0), PRODUCT) for x in arrays.values())
            added = ["=", joined("+", written)] * (extra is not None)
        yield [row(self._gradient(box), *added, *_is(total.summary))]


def _settings(reader: Reader, box: Box) -> list[str]:
    """All that make a difference. A box has room for only a few."""
    settings = reader.settings(box)
    if "pattern" in settings or not settings:
        return [box.settings] * bool(box.settings)
    for name in [name for name, value in settings.items() if hasattr(value, "_asdict")]:
        settings |= settings.pop(name)._asdict()  # a window
    return [f"part {box.part}"] * (box.part is not None) + [
        f"{name}={shorten(str(value))}"
        for name, value in settings.items()
        if not (name in NOT_SETTINGS or value is None or value is False)
        if name not in NEUTRAL or np.any(np.not_equal(value, NEUTRAL[name]))
    ]


def _renamed(graph: Graph) -> Graph:
    """With a short name for each value, and no two the same."""
    loss, uses = loss_of(graph, None), Counter(box.name for box in graph.boxes)
    taken = {name.replace("_", "").translate(SUBSCRIPTS) for name in uses}  # t1 looks like t₁
    spare = (name for n in count(1) if (name := f"t{n}".translate(SUBSCRIPTS)) not in taken)

    def name_for(box: Box) -> str:
        if box.kind == "number" and box.value and "values" in box.value:
            return format_number(x := box.value["values"][0][0], _digits_to_be_exact(x))
        is_fit = box.named and uses[box.name] == 1 and not is_long(box.name)
        keeps = is_fit or box.kind not in ("leaf", "constant", "result")
        return loss.name if box.id == loss.box else box.name if keeps else next(spare)

    return replace(graph, boxes=[replace(box, name=name_for(box)) for box in graph.boxes])


def _is(value: Summary | None, equals: str = "=", exact: bool = False) -> list[Any]:
    """What follows a symbol: its numbers, or else a word on them."""
    if value is None or "shape" not in value:
        return [["mtext", " is None"]] * (value == {"kind": "none"})
    shape, elements = tuple(value["shape"]), value.get("tiles", [*chain(*value.get("values", []))])
    if not _is_written(value):
        return [equals, ["mtext", f"an array of shape {shape}: {', '.join(describe(value))}"]]
    array = np.array(elements, float).reshape(shape)
    return [equals, _written(array, _digits_to_be_exact(array) if exact else 0)]


def _digits_to_be_exact(numbers: Any) -> int:
    """The extra ones, if one or two are enough, as for a 1000.5 that somebody typed. Or else 0."""
    array = np.array(numbers, float)
    for extra in range(3):
        if np.allclose(rounded({"x": array}, extra)["x"], array, 1e-7, 0, equal_nan=True):
            return extra
    return 0


def _is_written(value: Summary | None) -> bool:
    return value is not None and "shape" in value and _is_small(tuple(value["shape"]))


def _is_small(shape: Shape) -> bool:
    return 0 < math.prod(shape) <= MOST_NUMBERS and max(shape[-1:], default=0) <= MOST_COLUMNS


def _written(array: Any, extra: int = 0) -> Tree:
    """A number or a matrix. A vector, which is neither a row nor a column, is a list."""
    if not array.ndim:
        return number(format_number(array.item() + 0, extra))
    if array.ndim != 2:
        return row("(", joined(",", (_written(np.asarray(x), extra) for x in array)), ")")
    cells = ([["mtd", _written(np.asarray(x), extra)] for x in line] for line in array)
    return row(["mtable", *(["mtr", *line] for line in cells)])


def _with_numbers(concrete: Concrete, result: Numbers) -> Tree | None:
    """The rule with numbers for its names, if they are few, and give the result as written."""
    formula, expression = concrete.formula, concrete.expression
    arrays = {name: formula.names[name] for name in names_in(expression) if name in formula.names}
    if not (result.whole and all(_is_small(np.shape(x)) for x in [result.array, *arrays.values()])):
        return None
    extra = digits_for(summed(expression, formula.shape, result.shape), arrays, result.array)
    if extra is None:
        return None
    symbols = {name: _written(to_host(x), extra) for name, x in arrays.items()}
    return concrete.typeset(symbols, result.shape)


def _example(sent: Record) -> list[Tree]:
    """One element, as the stepper works it."""
    example = sent.get("example", {"place": "", "arithmetic": ""})
    if not (found := re.fullmatch(r"(.+?)( \[.* more terms])? ([=≈]) (.+)", example["arithmetic"])):
        return []
    numbers, more, equals, result = found.groups("")
    try:
        worked = Typesetter({}, {}).of(parsed(numbers))
    except NoShortForm:
        return []
    place = ["mtext", f"{example['place'] or 'in numbers'}: "]
    return [row(place, worked, *[["mtext", more]] * bool(more), equals, ["mtext", result])]
