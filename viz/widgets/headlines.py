"""A rule in the user's own names: as code, `d_h = d_logits @ W2.T`, and as maths."""

import math
import re
from collections import defaultdict
from itertools import islice
from numbers import Real
from typing import Any

from ..model.expressions import KNOWN_CALLS, bracketed, calls_in, names_in, substitute, summed
from ..model.formula import Arrived, Formula, is_array
from ..model.graph import Box, Graph
from ..model.maths import Tree, name_of
from ..model.numbers import Numbers
from ..model.steps import NodeStep, Sent
from ..model.words import format_number, shorten
from .chain_rule import Cast, ChainRule, Concrete, loss_of

LONGEST = 160  # letters of an expression, in the rule's own names
LINE = 80  # past this, a result that is named by its expression is called `out`
PLAIN_CALLS = {*KNOWN_CALLS, "gelu_slope", "solve"}  # others in minigrad are plumbing


def gradient_of(name: str) -> str:
    """`d_h`, or `grad[h @ Wh]` and `grad[blocks.0.fc.weight]`, which `d_` would leave in doubt."""
    return f"d_{name}" if re.fullmatch(r"\w+'*", name) else f"grad[{name}]"


class Headlines:
    """`loss` is the symbol of what is differentiated. With no `seed`, that is taken to be 1."""

    def __init__(self, graph: Graph, expected: dict[str, int], seed: Numbers | None = None) -> None:
        self._boxes, self._expected = {box.id: box for box in graph.boxes}, expected
        self._loss = loss_of(graph, seed)
        self.loss = name_of(self._loss.name)
        self._operands: dict[str, dict[int, Box]] = defaultdict(dict)
        for edge in graph.edges:
            if edge.position >= 0 and self._boxes[edge.source].kind != "ghost":
                self._operands[edge.owner or edge.target][edge.position] = self._boxes[edge.source]

    def of(self, step: NodeStep, sent: Sent, formula: Formula | None) -> str:
        names, result = self.names(step.boxes), self._boxes[step.boxes[0]]
        line = self._line(step, sent, formula, names)
        may_rename = not (result.named or "out" in names.values() or "  # " in line)
        if may_rename and len(line) > LINE and line.count(result.name) > 1:
            line = self._line(step, sent, formula, names | {result.id: "out"})
            return f"{line}  # out is {result.name}"
        return line

    def symbol(self, box: str) -> Tree:
        """A box's name as maths, fit to follow `∂` and to take a subscript."""
        return name_of(shorten(self._boxes[box].name, 24))

    def maths(self, step: NodeStep, sent: Sent, formula: Formula | None) -> Tree:
        """The chain rule for one contribution. `ChainRule.tree` says what its parts are."""
        return self.chain_rule(step, sent, formula).tree()

    def chain_rule(self, step: NodeStep, sent: Sent, formula: Formula | None) -> ChainRule:
        concrete = None
        # A rule of the user's may be wrong, or mean to be no derivative, so we vouch for none.
        if formula and formula.rule.built_in and _readable(formula):
            concrete = Concrete(formula, self._meanings(step, formula))
        cast = Cast(self._loss, self._boxes, self.names(step.boxes), step.boxes)
        return ChainRule(step, sent, concrete, cast, self._expected[sent.box] > 1)

    def _line(
        self, step: NodeStep, sent: Sent, formula: Formula | None, names: dict[str, str]
    ) -> str:
        target = gradient_of(names.get(sent.box, self._boxes[sent.box].name))
        equals = "+=" if self._expected[sent.box] > 1 else "="
        if sent.gradient.is_none:
            return f"{target} gets None"
        if formula is None or not _readable(formula):
            return f"{target} {equals} {self._unread(step, sent, names)}"
        words = self.words(step, formula, names)
        if formula.placed is None:
            whole = summed(formula.expression, formula.shape, sent.gradient.shape)
            code = re.sub(r"\.T\.T\b", "", substitute(whole, words))  # PyTorch saves `weight.T`
            return f"{target} {equals} {code}"
        places = substitute(f"_[{formula.placed.places}]", words)[2:-1]
        g, rest = words["g"], "  # 0 elsewhere" * (equals == "=")
        if not formula.placed.may_repeat:
            return f"{target}[{places}] {equals} {g}{rest}"
        # `+=` would count a repeated place only once.
        index = f"np.s_[{places}]" if re.search(r"[:,]", formula.placed.places) else places
        return f"np.add.at({target}, {index}, {g})" + "  # into zeros" * (equals == "=")

    def words(self, step: NodeStep, formula: Formula, names: dict[str, str]) -> dict[str, str]:
        """What the user would call each name in the formula, given the `names` of the boxes."""
        words = {
            name: meant if isinstance(meant, str) else names.get(meant.id, meant.name)
            for name, meant in self._meanings(step, formula).items()
        }
        if (g := formula.rule.gradient_name) in formula.names:
            words[g] = gradient_of(names[next(iter(step.received))])
        return words

    def _meanings(self, step: NodeStep, formula: Formula) -> dict[str, Box | str]:
        """The box that each name in the formula stands for, or the text of a number or setting."""
        operands, meanings = self._operands[step.boxes[0]], dict[str, Box | str]()
        for name, value in formula.names.items():
            whole, _, number = name.rpartition("_")
            box = None
            if argument := step.arguments.get(name):
                box = self._boxes.get(argument.box) or operands.get(argument.position)
                box = box or (self._boxes[step.boxes[0]] if name == "out" else None)
            elif whole in step.arguments and number.isdigit():
                box = operands.get(step.arguments[whole].position + int(number))
            single = isinstance(value, Real) or (is_array(value) and not value.shape)
            unnamed = box is None or (box.kind in ("number", "constant") and not box.named)
            if name == formula.rule.gradient_name:
                continue
            if single and (unnamed or (box and box.kind == "number")):
                meanings[name] = _constant(value)
            elif box is not None:
                meanings[name] = box
            elif not is_array(value) and not isinstance(value, list):
                meanings[name] = shorten(repr(value), 60)
        return meanings

    def names(self, results: list[str]) -> dict[str, str]:
        """Of one node's results and operands, by box. If two have one name, the later is `h'`."""
        names: dict[str, str] = {}  # the boxes, by name
        operands = [box.id for box in islice(self._operands[results[0]].values(), 8)]
        for box in dict.fromkeys([*operands, *results]):
            name = self._boxes[box].name
            while name in names:
                name = bracketed(name) + "'"
            names[name] = box
        return {box: name for name, box in names.items()}

    def _unread(self, step: NodeStep, sent: Sent, names: dict[str, str]) -> str:
        """For a rule that is no one short expression: a call of it, by name."""
        rule, came = sent.rule, [gradient_of(names[b]) for b in step.boxes if b in step.received]
        sizes = [math.prod(each.shape) for each in step.received.values() if not each.is_none]
        fill = len(sizes) == len(came) and sum(sizes) == math.prod(sent.gradient.shape)
        arrived = Arrived(came, fill)
        if rule.joining and (short := rule.joining(arrived, step.given_to(rule), sent.position)):
            return short
        more = ", …" * bool(rule.reads or not rule.name)
        call = f"{rule.name or step.op}({arrived.listed}{more})"
        others = (each for each in step.sent if each is not sent)
        shared = any(each.rule is rule or not rule.name for each in others)
        remark = "  # this operand's part" * shared
        return summed(call, sent.raw.shape, sent.gradient.shape) + remark


def _readable(formula: Formula) -> bool:
    """Whether it is short, and has no helper in it that the reader would have to look up."""
    if len(formula.expression) > LONGEST:
        return False
    if not formula.rule.built_in:
        return not any(name.startswith("_") for name in names_in(formula.expression))
    return calls_in(formula.expression) <= PLAIN_CALLS


def _constant(value: Any) -> str:
    """`0.5`, or `0.3535534`: all the digits of float32, or of a number that someone typed."""
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, int):
        return str(value)
    typed = format_number(value, 7)
    return typed if float(typed) == value else format_number(value, 3)
