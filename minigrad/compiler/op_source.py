"""An op that is longer than one expression is called by name. This finds its definition.

If it needs nothing but NumPy, its source is copied, with that of the functions that it calls.
"""

import ast
import builtins
import copy
import functools
import math
from types import FunctionType
from typing import Any

import numpy as np

from ..core.op import Op
from .inlining import definition
from .literals import literal


def title(op: Op) -> str:
    return op.name.replace(" ", "_")


@functools.cache
def definitions(op: Op) -> dict[str, str] | None:
    """The source of each name that the op needs, its own first. None if it needs minigrad."""
    found: dict[str, str] = {}
    waiting: list[tuple[str, Any]] = [(title(op), op)]
    objects: dict[str, Any] = {}
    for name, value in waiting:
        if objects.setdefault(name, value) is not value or hasattr(builtins, name):
            return None
        if name in found or value is np:
            continue
        function = vars(value)["__wrapped__"] if isinstance(value, Op) else value
        if value is math:
            found[name] = "import math"
        elif text := literal(value):
            found[name] = f"{name} = {text}"
        elif type(function) is FunctionType and function.__module__.startswith("minigrad.ops."):
            tree = _ForNumPy().visit(copy.deepcopy(definition(function)))
            tree.name, tree.decorator_list, tree.returns = name, [], None
            if any(isinstance(node, ast.ImportFrom) for node in ast.walk(tree)):
                return None
            if value is not op and isinstance(value, Op) and tree.args.kwonlyargs:
                return None  # an op takes its settings by position too, and a copy would not
            found[name] = ast.unparse(tree)
            read = [node.id for node in ast.walk(tree) if isinstance(node, ast.Name)]
            own = {*function.__code__.co_varnames, *function.__code__.co_cellvars, "np"}
            scope = function.__globals__
            waiting += [(each, scope[each]) for each in read if each in scope and each not in own]
        else:
            return None
    return found


class _ForNumPy(ast.NodeTransformer):
    """Takes out the annotations, and `xp`, which is now `np`."""

    def visit_arg(self, node: ast.arg) -> Any:
        return None if node.arg == "xp" else ast.arg(node.arg)

    def visit_Name(self, node: ast.Name) -> Any:
        return ast.Name("np") if node.id == "xp" else node

    def visit_Call(self, node: ast.Call) -> Any:
        if isinstance(node.func, ast.Name):
            node.args = [arg for arg in node.args if ast.unparse(arg) != "xp"]
        return self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        body: list[ast.stmt] = []
        for statement in node.body:
            on_cpu = isinstance(statement, ast.If) and ast.unparse(statement.test) == "xp is np"
            body += statement.body if on_cpu else [statement]  # type: ignore[attr-defined]
            if isinstance(body[-1], ast.Return):
                break
        node.body = body
        return self.generic_visit(node)
