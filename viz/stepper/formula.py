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
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.devices import NUMBERS, is_array, module_of, move
from ...core.registry import OPS
from ..values import format_number

ELEMENTWISE = {f"minigrad.ops.{family}" for family in ("arithmetic", "elementwise")}
HARMLESS = {"len", "isinstance"}
UNKNOWN = object()

Index = tuple[int, ...]
Names = dict[str, Any]


class Source:
    """The text of a rule. `text` is empty if Python did not keep it, as for `exec`."""

    def __init__(self, function: Callable[..., Any]) -> None:
        function = inspect.unwrap(function)
        self.gradient_name = next(iter(inspect.signature(function).parameters))
        self.globals = getattr(function, "__globals__", {})
        self.text = ""
        self.body: list[ast.stmt] = []
        try:
            self.text = textwrap.dedent(inspect.getsource(function)).rstrip()
            definition = ast.parse(self.text).body[0]
        except (OSError, TypeError, SyntaxError, tokenize.TokenError):
            return
        if isinstance(definition, ast.FunctionDef) and function.__name__ != "<lambda>":
            self.body = definition.body

    def formula(self, g: Any, arguments: Names) -> Formula | None:
        """What the rule returns for these arguments, if reading its source can tell."""
        names = {self.gradient_name: g, **arguments}
        assigned: dict[str, ast.expr] = {}
        statements = list(self.body)
        while statements:
            match statements.pop(0):
                case ast.Expr(value=ast.Constant()):  # a docstring
                    pass
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    assigned[name] = _replace(value, assigned)
                case ast.If(test=test, body=body, orelse=otherwise):
                    holds = _evaluate(_replace(test, assigned), {**self.globals, **names})
                    if not isinstance(holds, (bool, np.bool_)):
                        return None
                    statements[:0] = body if holds else otherwise
                case ast.Return(value=ast.expr() as value, lineno=line):
                    return Formula(_replace(value, assigned), line, names, self.globals)
                case _:
                    return None
        return None


class Formula:
    """The expression that a rule returned from `line`, and the values of its parameters."""

    def __init__(self, expression: ast.expr, line: int, names: Names, globals: Names) -> None:
        self.line = line
        self.names = names
        self.globals = globals
        self.expression = _Decide({**globals, **names}).visit(expression)

    @property
    def scalar(self) -> bool:
        """Whether every parameter is a single number, or a setting."""
        return not any(map(_has_axes, self.names.values()))

    def at(self, index: Index, shape: Index) -> Formula | None:
        """The formula for one element of a result of `shape`, if it works element by element."""
        if not all(map(_elementwise, ast.walk(self.expression))):
            return None
        names = dict(self.names)
        for name, value in self.names.items():
            if is_array(value):
                try:
                    names[name] = module_of(value).broadcast_to(value, shape)[index]
                except ValueError:
                    return None
            elif _has_axes(value):
                return None
        return Formula(self.expression, self.line, names, self.globals)

    def with_numbers(self) -> str:
        """`g * y` as `1 * 6`."""
        return ast.unparse(_Numbers(self._numbers()).visit(copy.deepcopy(self.expression)))

    def first_fault(self) -> str | None:
        """The operation that first left the finite numbers, such as `0 / 0`."""
        names = {**self.globals, **self._numbers()}
        for node in reversed(list(ast.walk(self.expression))):  # the deepest first
            if isinstance(node, ast.BinOp):
                x, y, result = (_evaluate(part, names) for part in (node.left, node.right, node))
                known = all(isinstance(value, (*NUMBERS, np.generic)) for value in (x, y, result))
                if known and np.isfinite([x, y]).all() and not np.isfinite(result):
                    operation = ast.BinOp(ast.Name("x"), node.op, ast.Name("y"))
                    return ast.unparse(_Numbers({"x": x, "y": y}).visit(operation))
        return None

    def _numbers(self) -> Names:
        return {
            name: np.asarray(move(value, "cpu"))[()] if is_array(value) else value
            for name, value in self.names.items()
        }


class _Decide(ast.NodeTransformer):
    """Keeps the side of each `a if test else b` that ran."""

    def __init__(self, names: Names) -> None:
        self.names = names

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        holds = _evaluate(node.test, self.names)
        if isinstance(holds, (bool, np.bool_)):
            return self.visit(node.body if holds else node.orelse)
        return node


class _Numbers(ast.NodeTransformer):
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


def _replace(expression: ast.expr, assigned: dict[str, ast.expr]) -> ast.expr:
    """A copy of the expression, with each local variable written out."""

    class Locals(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return copy.deepcopy(assigned.get(node.id, node))

    return Locals().visit(copy.deepcopy(expression))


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


def _elementwise(node: ast.AST) -> bool:
    if isinstance(node, ast.Call):
        op = OPS.get(ast.unparse(node.func).rpartition(".")[2])
        return op is not None and op.__module__ in ELEMENTWISE
    if isinstance(node, ast.Attribute):
        return node.attr in OPS
    return not isinstance(node, (ast.MatMult, ast.Subscript, ast.comprehension))


def _has_axes(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return any(is_array(item) or _has_axes(item) for item in value)
    return bool(getattr(value, "shape", ())) and not isinstance(value, np.dtype)
