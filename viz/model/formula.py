"""A rule's source, and the one expression that it came to at a step.

Results always come from the engine. This module only reads a rule, and never calls it.
"""

from __future__ import annotations

import ast
import copy
import inspect
import textwrap
import tokenize
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .expressions import SCALAR_FUNCTIONS, Names, UsersOwn, called, calls_in, is_users_own, names_in
from .numbers import Element
from .summaries import Shape

HARMLESS = {"len", "isinstance"}


class Placed(NamedTuple):
    """Zeros, with `g` added at this index. An index that has arrays may repeat a place."""

    places: str
    may_repeat: bool


class Summed(str):
    """An expression that has the operand's shape, where the rule leaves a sum to the engine."""


class Arrived(NamedTuple):
    """The gradients that came to an op's results, as a headline calls them."""

    names: list[str]
    fill_operand: bool  # none is None, and together they have as many elements as the operand

    @property
    def listed(self) -> str:
        return ", ".join(self.names[:8] + ["…"] * (len(self.names) > 8))


@dataclass(eq=False)
class RuleSource:
    """A gradient rule. One that is not written in Python needs only its `text` and `reads`."""

    text: str  # empty if Python did not keep it, as for `exec`
    reads: Collection[str] = ()  # its parameters, after the gradient
    gradient_name: str = "g"
    body: list[ast.stmt] = field(default_factory=list)
    globals: Names = field(default_factory=dict)
    elementwise: Collection[str] = ()  # the functions that work element by element
    name: str = ""  # of its function
    closure: Names = field(default_factory=dict)
    # A reader may know shorter ways to write it. `form` takes some of the rule's parameters, and
    # `joining` takes what arrived, the arguments and the operand's position. None means no way.
    form: Callable[..., str | Placed | None] | None = None
    joining: Callable[[Arrived, Names, int], str | None] | None = None

    @classmethod
    def of(cls, function: Callable[..., Any], elementwise: Collection[str]) -> RuleSource:
        function = inspect.unwrap(function)
        gradient_name, *reads = inspect.signature(function).parameters
        rule = cls("", reads, gradient_name, [], getattr(function, "__globals__", {}), elementwise)
        rule.name = name if (name := getattr(function, "__name__", "")).isidentifier() else ""
        with suppress(TypeError, ValueError):  # it is no plain function, or a variable is unset
            rule.closure = dict(inspect.getclosurevars(function).nonlocals)
        with suppress(OSError, TypeError, SyntaxError, tokenize.TokenError):
            rule.text = textwrap.dedent(inspect.getsource(function)).rstrip()
            rule.text = _without_annotations(rule.text)
            definition = ast.parse(rule.text).body[0]
            if isinstance(definition, ast.FunctionDef) and rule.name:
                rule.body = definition.body
        return rule

    @property
    def built_in(self) -> bool:
        return str(self.globals.get("__name__")).startswith("minigrad.")

    def formula(self, g: Any, arguments: Names, position: int = 0) -> Formula | None:
        """What the rule returns for the operand at `position`, if reading it can tell."""
        names = {self.gradient_name: g, **arguments}
        line, returned = self._returned(names)
        form = self._textbook(names | {"position": position}) or returned
        if form is None:
            return None
        placed = form if isinstance(form, Placed) else None
        expression = form if isinstance(form, str) else "g"
        used = names_in(f"g[{placed.places}]" if placed else expression)
        outer = {n: scope[n] for scope in (self.globals, self.closure) for n in used if n in scope}
        known: Names = {n: x for n, x in outer.items() if isinstance(x, Real)}
        if not self.built_in:
            known |= {n: UsersOwn(n) for n, x in outer.items() if is_users_own(n, x)}
        known |= names
        for name in used:  # `xs_1` is an item of the list `xs`
            whole, _, number = name.rpartition("_")
            if number.isdigit() and isinstance(names.get(whole), list):
                known.setdefault(name, names[whole][int(number)])
        return Formula(self, expression, line, {n: known[n] for n in used if n in known}, placed)

    def _textbook(self, names: Names) -> str | Placed | None:
        if (form := self.form) is None:
            return None
        wanted = form.__code__.co_varnames[: form.__code__.co_argcount]
        return form(*map(names.get, wanted)) if {*self.reads, *wanted} <= names.keys() else None

    def _returned(self, names: Names) -> tuple[int | None, str | None]:
        """The line that returned, and its expression with the local variables written out."""
        resolve, statements = _Resolve({**self.globals, **names}), list(self.body)
        while statements:
            match statements.pop(0):
                case ast.Expr(value=ast.Constant()):  # a docstring
                    pass
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    resolve.assigned[name] = resolve.of(value)
                case ast.Assign(targets=[ast.Tuple(elts=targets)], value=ast.Tuple(elts=values)):
                    pairs = zip(map(ast.unparse, targets), map(resolve.of, values), strict=False)
                    resolve.assigned |= dict(pairs)
                case ast.If(test=test, body=body, orelse=otherwise):
                    if (holds := _decide(resolve.of(test), resolve.names)) is None:
                        break
                    statements[:0] = body if holds else otherwise
                case ast.Return(value=ast.expr() as value, lineno=line):
                    return line, ast.unparse(resolve.of(value))
                case _:
                    break
        return None, None


@dataclass
class Formula:
    """The expression that a rule returned from `line`, and the values of the names in it."""

    rule: RuleSource
    expression: str
    line: int | None
    names: Names
    placed: Placed | None = None  # where the expression goes, if the rest is zeros
    shape: Shape = ()  # of the expression, before broadcasting is undone

    @property
    def scalar(self) -> bool:
        """Whether every name stands for a single number, or a setting."""
        return not self.placed and not any(map(_has_axes, self.names.values()))

    @property
    def elementwise(self) -> bool:
        if self.placed or any(isinstance(value, UsersOwn) for value in self.names.values()):
            return False
        return _is_elementwise(self.expression, frozenset(self.rule.elementwise))

    def at(self, element: Element) -> Formula | None:
        """The formula for one element of the rule's result, if it works element by element."""
        tree = ast.parse(self.expression, mode="eval").body
        if isinstance(tree, ast.Call) and called(tree) == "broadcast_to":
            tree = tree.args[0]
        if not replace(self, expression=ast.unparse(tree)).elementwise:
            return None
        names = dict(self.names)
        for name, value in self.names.items():
            if is_array(value):
                try:
                    names[name] = np.broadcast_to(value, element.shape)[element.index]
                except ValueError:
                    return None
            elif _has_axes(value):
                return None
        decided = _Resolve({**self.rule.globals, **names}).visit(tree)
        return replace(self, expression=ast.unparse(decided), names=names)


@dataclass
class _Resolve(ast.NodeTransformer):
    """Writes out each local variable, and keeps the side of each `a if test else b` that ran."""

    names: Names
    assigned: dict[str, ast.expr] = field(default_factory=dict)

    def of(self, expression: ast.expr) -> ast.expr:
        return self.visit(copy.deepcopy(expression))

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return copy.deepcopy(self.assigned[node.id]) if node.id in self.assigned else node

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        holds = _decide(node.test, self.names)
        return node if holds is None else node.body if holds else node.orelse


def _decide(test: ast.expr, names: Names) -> bool | None:
    """Whether a test holds, if it calls nothing."""
    calls = (node for node in ast.walk(test) if isinstance(node, ast.Call))
    if all(ast.unparse(call.func) in HARMLESS for call in calls):
        with suppress(Exception), np.errstate(all="ignore"):  # it reads a closure's variable, say
            return bool(eval(ast.unparse(test), dict(names)))
    return None


def _without_annotations(source: str) -> str:
    """`def exp_x(g, out):`, since the types say nothing about the gradient."""
    definition = ast.parse(source).body[0]
    if not isinstance(definition, ast.FunctionDef):
        return source
    lines = source.encode().splitlines(keepends=True)
    parameters = [node for node in ast.walk(definition.args) if isinstance(node, ast.arg)]
    marked = [(b":", each.annotation) for each in parameters] + [(b" ->", definition.returns)]
    for mark, node in sorted(marked, key=lambda pair: -getattr(pair[1], "col_offset", 0)):
        if node is not None and node.lineno == node.end_lineno:
            line = lines[node.lineno - 1]
            if (before := line[: node.col_offset].rstrip()).endswith(mark):
                lines[node.lineno - 1] = before.removesuffix(mark) + line[node.end_col_offset :]
    return b"".join(lines).decode()


@lru_cache(maxsize=1024)
def _is_elementwise(expression: str, known: frozenset[str]) -> bool:
    nodes = list(ast.walk(ast.parse(expression)))
    used = calls_in(expression) | {node.attr for node in nodes if isinstance(node, ast.Attribute)}
    mixes = any(isinstance(node, (ast.MatMult, ast.Subscript, ast.comprehension)) for node in nodes)
    return used <= {*SCALAR_FUNCTIONS, *known} and not mixes


def is_array(value: Any) -> bool:
    return hasattr(value, "strides") and not isinstance(value, np.generic)


def _has_axes(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(is_array(item) or _has_axes(item) for item in value)
    return bool(getattr(value, "shape", ())) and not isinstance(value, np.dtype)
