"""The chain rule for one contribution, as maths: `∂L/∂x = ∂L/∂h · ∂h/∂x = ∂L/∂h · (1 − h²)`."""

import ast
import re
from contextlib import suppress
from typing import NamedTuple

from ..model.expressions import axes_text, bracketed, substitute, summed_axes
from ..model.formula import Formula
from ..model.graph import Box, Graph
from ..model.maths import (
    LOCAL,
    NEW_LINE,
    NOTE,
    NoShortForm,
    Tree,
    Typesetter,
    derivative,
    factored,
    name_of,
    parsed,
    row,
)
from ..model.numbers import Numbers
from ..model.steps import NodeStep, Sent
from ..model.summaries import Shape
from ..model.words import shorten

LONGEST_LOSS, LONGEST_NAME, LONGEST_EXPRESSION = 8, 18, 9  # a longer one gets a short name
RESULTS_SHOWN = 3  # of an op with several


class Loss(NamedTuple):
    """What is differentiated. Its `box` is the output, unless a seed weighs that."""

    box: str | None
    name: str
    note: str = ""


def loss_of(graph: Graph, seed: Numbers | None) -> Loss:
    output = next(box for box in graph.boxes if box.id == graph.output)
    is_plain = not output.shape and (seed is None or bool(seed.array == 1))
    if is_plain and re.fullmatch(rf"\w{{1,{LONGEST_LOSS}}}", output.name):
        return Loss(output.id, output.name)
    name, whole, taken = "L", shorten(output.name), {box.name for box in graph.boxes}
    while name in taken:
        name += "'"
    if is_plain:
        return Loss(output.id, name, f"{name} is {whole}")
    weighed = f"{'the sum of ' * bool(output.shape)}seed * {bracketed(whole)}"
    return Loss(None, name, f"{name} is {weighed}")


def is_long(name: str) -> bool:
    return len(name) > (LONGEST_NAME if bracketed(name) == name else LONGEST_EXPRESSION)


class Cast:
    """The symbols of one equation. A long name gives way to a short one, and a note says so."""

    def __init__(
        self, loss: Loss, boxes: dict[str, Box], names: dict[str, str], results: list[str]
    ) -> None:
        self.loss, self.notes = name_of(loss.name), [loss.note] * bool(loss.note)
        self._boxes, self._names, self._results = boxes, names, results
        self._given: dict[str | None, str] = {loss.box: loss.name}

    def __getitem__(self, box: str) -> Tree:
        if box not in self._given:
            name = self._names.get(box, self._boxes[box].name)
            if is_long(name) or name in self._given.values():
                name = self._stand_in(box, name)
            self._given[box] = name
        return name_of(self._given[box])

    def _stand_in(self, box: str, meaning: str) -> str:
        """An operand's goes by its place, so that it is the same in each equation of a step."""
        place = [*self._names, box].index(box)
        name = "out" if box in self._results else "uvw"[place] if place < 3 else f"u{place + 1}"
        while name in (*self._names.values(), *self._given.values()):
            name += "'"
        self.notes.append(f"{name} is {shorten(meaning, 40)}")
        return name


class Concrete(NamedTuple):
    """A rule with a short form. Each name in it means a box, or is a number or a setting."""

    formula: Formula
    meanings: dict[str, Box | str]

    @property
    def expression(self) -> str:
        texts = {name: meant for name, meant in self.meanings.items() if isinstance(meant, str)}
        return substitute(self.formula.expression, texts) if texts else self.formula.expression

    def typeset(self, symbols: dict[str, Tree], shape: Shape) -> Tree:
        """With these symbols for its names, and summed down to this shape."""
        names, wide = self.formula.names, self.formula.shape
        setter = Typesetter(symbols, {n: len(getattr(x, "shape", ())) for n, x in names.items()})
        node = parsed(expression := self.expression)
        node = node if setter.is_outer(node) else factored(expression) or node
        if wide != shape:
            axes = parsed(axes_text(summed_axes(wide, shape)) if shape else "None")
            node = ast.Call(ast.Attribute(node, "sum"), [], [ast.keyword("axis", axes)])
        return setter.of(node)


class ChainRule(NamedTuple):
    """`is_part` says that the operand gets other contributions too."""

    step: NodeStep
    sent: Sent
    concrete: Concrete | None
    cast: Cast
    is_part: bool

    def tree(self) -> Tree:
        """A row of short parts, and a line may break between any two.

        A part of class `mg-line` starts a second equation, and one of class `mg-note` is a remark.
        """
        sent, cast, equals = self.sent, self.cast, "+=" if self.is_part else "="
        x = cast[sent.box]
        if sent.gradient.is_none:
            return row(row(x, ["mtext", " gets no gradient from this step."]), *self._notes())
        first, *later = self._terms()
        parts = [derivative(cast.loss, _at(x, "i", sent.gradient.shape)), row(equals, first)]
        parts += [row("+", term) for term in later]
        with suppress(NoShortForm):
            parts += self._concrete(equals) if self.concrete and not later else []
        return row(*parts, *self._notes())

    def _notes(self) -> list[Tree]:
        return [["mtext", NOTE, note] for note in self.cast.notes]

    def _terms(self) -> list[Tree]:
        """For each result, `∑ⱼ ∂L/∂hⱼ · ∂hⱼ/∂xᵢ`."""
        sent, cast, terms = self.sent, self.cast, []
        uses = [each.position for each in self.step.sent if each.box == sent.box]
        came = [(box, g.shape) for box, g in self.step.received.items() if not g.is_none]
        for box, shape in came[:RESULTS_SHOWN]:
            index = "i" if self._is_elementwise(shape) else "j"
            h, x = _at(cast[box], index, shape), _at(cast[sent.box], "i", sent.gradient.shape)
            slope = derivative(h, x)
            if len(uses) > 1:  # in `x * x`, each use has only its share of the derivative
                use = ["mtext", f"use {sorted(uses).index(sent.position) + 1}"]
                slope = ["msub", row("(", slope, ")"), use]
            over = [["munder", ["mo", "∑"], ["mi", "j"]]] * bool(shape and index == "j")
            terms.append(row(*over, derivative(cast.loss, h), "·", ["mrow", LOCAL, slope]))
        return (terms or [["mn", "0"]]) + [["mi", "…"]] * (len(came) > RESULTS_SHOWN)

    def _is_elementwise(self, shape: Shape) -> bool:
        if not (shape and self.concrete) or self.concrete.formula.placed:
            return False
        product = factored(self.concrete.expression)
        same = shape == self.sent.gradient.shape == self.concrete.formula.shape
        return same and product is not None and isinstance(product.left, ast.Name)

    def _concrete(self, equals: str) -> list[Tree]:
        assert self.concrete
        (formula, meanings), cast, shape = self.concrete, self.cast, self.sent.gradient.shape
        symbols = {n: cast[meant.id] for n, meant in meanings.items() if isinstance(meant, Box)}
        symbols["g"] = derivative(cast.loss, cast[next(iter(self.step.received))])
        whole = derivative(cast.loss, cast[self.sent.box])
        if formula.placed:
            words = {n: m if isinstance(m, str) else m.name for n, m in meanings.items()}
            places = shorten(substitute(f"_[{formula.placed.places}]", words)[1:], 24)
            whole, value = row(row("(", whole, ")"), ["mtext", places]), symbols["g"]
            cast.notes += ["0 elsewhere"] * (not self.is_part)
            cast.notes += ["a place that repeats gets the sum"] * formula.placed.may_repeat
        else:
            value = self.concrete.typeset(symbols, shape)
            is_test = bool(re.search("[<>=]|where", formula.expression)) and "'['" in repr(value)
            cast.notes += ["[…] is 1 where it holds, and 0 elsewhere"] * is_test
        if not shape and not formula.placed:
            return [row("=", value)]
        return [["mrow", NEW_LINE, ["mtext", "so "], whole], row(equals, value)]


def _at(symbol: Tree, index: str, shape: Shape) -> Tree:
    return ["msub", symbol, ["mi", index]] if shape else symbol
