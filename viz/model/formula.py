"""A rule's source, and its return expression with real numbers in place of the names.

Results always come from the engine. This module never calls a rule, or a function that a rule
calls, so a rule that prints or draws random numbers still runs just once.
"""

from __future__ import annotations

import ast
import copy
import inspect
import textwrap
import tokenize
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .numbers import Element, to_host
from .words import format_number

HARMLESS = {"len", "isinstance"}
UNKNOWN = object()

Names = dict[str, Any]


@dataclass(eq=False)
class RuleSource:
    """A gradient rule. One that is not written in Python needs only its `text` and `reads`."""

    text: str  # empty if Python did not keep it, as for `exec`
    reads: Collection[str] = ()  # its parameters, after the gradient
    gradient_name: str = "g"
    body: list[ast.stmt] = field(default_factory=list)
    globals: Names = field(default_factory=dict)
    elementwise: Collection[str] = ()  # the functions that work element by element

    @classmethod
    def of(cls, function: Callable[..., Any], elementwise: Collection[str]) -> RuleSource:
        function = inspect.unwrap(function)
        gradient_name, *reads = inspect.signature(function).parameters
        rule = cls("", reads, gradient_name, [], getattr(function, "__globals__", {}), elementwise)
        with suppress(OSError, TypeError, SyntaxError, tokenize.TokenError):
            rule.text = textwrap.dedent(inspect.getsource(function)).rstrip()
            definition = ast.parse(rule.text).body[0]
            if isinstance(definition, ast.FunctionDef) and function.__name__ != "<lambda>":
                rule.body = definition.body
        return rule

    def formula(self, g: Any, arguments: Names) -> Formula | None:
        """What the rule returns for these arguments, if reading its source can tell."""
        names = {self.gradient_name: g, **arguments}
        resolve, statements = _Resolve({**self.globals, **names}), list(self.body)
        while statements:
            match statements.pop(0):
                case ast.Expr(value=ast.Constant()):  # a docstring
                    pass
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    resolve.assigned[name] = resolve.of(value)
                case ast.If(test=test, body=body, orelse=otherwise):
                    holds = _evaluate(resolve.of(test), resolve.names)
                    if not isinstance(holds, (bool, np.bool_)):
                        return None
                    statements[:0] = body if holds else otherwise
                case ast.Return(value=ast.expr() as value, lineno=line):
                    return Formula(self, resolve.of(value), line, names)
                case _:
                    return None
        return None


@dataclass
class Formula:
    """The expression that a rule returned from `line`, and the values of its parameters."""

    rule: RuleSource
    expression: ast.expr
    line: int
    names: Names

    @property
    def scalar(self) -> bool:
        """Whether every parameter is a single number, or a setting."""
        return not any(map(_has_axes, self.names.values()))

    def at(self, element: Element) -> Formula | None:
        """The formula for one element of the rule's result, if it works element by element."""
        if not all(_elementwise(node, self.rule.elementwise) for node in ast.walk(self.expression)):
            return None
        names = dict(self.names)
        for name, value in self.names.items():
            if _is_array(value):
                try:
                    names[name] = np.broadcast_to(value, element.shape)[element.index]
                except ValueError:
                    return None
            elif _has_axes(value):
                return None
        decided = _Resolve({**self.rule.globals, **names}).of(self.expression)
        return Formula(self.rule, decided, self.line, names)

    def with_numbers(self) -> str:
        """`g * y` as `1 * 6`."""
        return ast.unparse(_WriteNumbers(self._numbers()).visit(copy.deepcopy(self.expression)))

    def first_fault(self) -> str | None:
        """The operation that first left the finite numbers, such as `0 / 0`."""
        names = {**self.rule.globals, **self._numbers()}
        for node in reversed(list(ast.walk(self.expression))):  # the deepest first
            if isinstance(node, ast.BinOp):
                x, y, result = (_evaluate(part, names) for part in (node.left, node.right, node))
                known = all(isinstance(value, (int, float, np.generic)) for value in (x, y, result))
                if known and np.isfinite([x, y]).all() and not np.isfinite(result):
                    operation = ast.BinOp(ast.Name("x"), node.op, ast.Name("y"))
                    return ast.unparse(_WriteNumbers({"x": x, "y": y}).visit(operation))
        return None

    def _numbers(self) -> Names:
        return {name: to_host(x)[()] if _is_array(x) else x for name, x in self.names.items()}


@dataclass
class _Resolve(ast.NodeTransformer):
    """Writes out each local variable, and keeps the side of each `a if test else b` that ran."""

    names: Names
    assigned: dict[str, ast.expr] = field(default_factory=dict)

    def of(self, expression: ast.expr) -> ast.expr:
        return self.visit(copy.deepcopy(expression))

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return copy.deepcopy(self.assigned.get(node.id, node))

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        holds = _evaluate(node.test, self.names)
        if isinstance(holds, (bool, np.bool_)):
            return node.body if holds else node.orelse
        return node


class _WriteNumbers(ast.NodeTransformer):
    """Writes values in place of names, with brackets where a minus sign would mislead."""

    def __init__(self, names: Names) -> None:
        self.names = names
        self.operands: set[ast.AST] = set()

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, (ast.BinOp, ast.UnaryOp, ast.Attribute)):
            self.operands.update(ast.iter_child_nodes(node))
        return super().generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.Name:
        if node.id not in self.names:
            return node
        value = self.names[node.id]
        is_float = isinstance(value, (float, np.floating))
        text = format_number(value) if is_float else str(value)
        return ast.Name(f"({text})" if text[:1] == "-" and node in self.operands else text)


def _evaluate(expression: ast.expr, names: Names) -> Any:
    """The value of an expression that calls nothing, or else UNKNOWN."""
    calls = (node for node in ast.walk(expression) if isinstance(node, ast.Call))
    if any(ast.unparse(call.func) not in HARMLESS for call in calls):
        return UNKNOWN
    try:
        with np.errstate(all="ignore"):
            return eval(ast.unparse(expression), dict(names))
    except Exception:  # it reads a closure's variable, say: the numbers are then left out
        return UNKNOWN


def _elementwise(node: ast.AST, functions: Collection[str]) -> bool:
    if isinstance(node, (ast.Call, ast.Attribute)):
        name = ast.unparse(node.func if isinstance(node, ast.Call) else node)
        return name.rpartition(".")[2] in functions
    return not isinstance(node, (ast.MatMult, ast.Subscript, ast.comprehension))


def _is_array(value: Any) -> bool:
    return hasattr(value, "strides") and not isinstance(value, np.generic)


def _has_axes(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(_is_array(item) or _has_axes(item) for item in value)
    return bool(getattr(value, "shape", ())) and not isinstance(value, np.dtype)
