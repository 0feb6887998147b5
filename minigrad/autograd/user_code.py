"""The user's own code: who is calling, and the variable that an expression is assigned to.

Python knows the columns of every instruction, so the source can tell the latter long after a
function has returned. Pictures and the compiler take their names from it.
"""

import ast
import linecache
import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any, TypeAlias

Span: TypeAlias = tuple[int, int, int, int]  # the first line and column, and the last
Parents: TypeAlias = dict[ast.AST, ast.AST]

OPERATIONS = (ast.Call, ast.BinOp, ast.Compare, ast.UnaryOp, ast.Subscript, ast.Attribute)


def user_callers() -> Iterator[FrameType]:
    """Each caller outside minigrad, nearest first, as far as the script or the cell."""
    caller: FrameType | None = sys._getframe(1)
    while caller is not None:
        if not str(caller.f_globals.get("__name__")).startswith("minigrad."):
            yield caller
            if caller.f_code.co_name == "<module>":
                return  # beyond it lies only what runs it
        caller = caller.f_back


def span_at(code: Any, offset: int) -> Span | None:
    """Where the instruction at this offset stands in the source, if Python kept that."""
    span = _spans(code)[max(offset, 0) // 2] if isinstance(code, CodeType) else (None,)
    return None if None in span else span  # type: ignore[return-value]


@lru_cache(maxsize=64)
def _spans(code: CodeType) -> list[Any]:
    return [(line, left, last, right) for line, last, left, right in code.co_positions()]


def tree_of(file: str) -> ast.Module:
    """The user's file or cell, parsed. It is the same object for as long as the text is."""
    return _parsed("".join(linecache.getlines(file)))


@lru_cache(maxsize=16)
def _parsed(text: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):  # the user saw these when it first ran
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):  # the file has been edited since
        return ast.Module([], [])


@lru_cache(maxsize=16)
def index(tree: ast.Module) -> tuple[dict[Any, list[Any]], Parents]:
    """The operations that end at each place, outermost first, and each node's parent."""
    ending, parents = defaultdict(list), Parents()
    for node in ast.walk(tree):
        parents |= dict.fromkeys(ast.iter_child_nodes(node), node)
        stored = isinstance(getattr(node, "ctx", None), ast.Store)
        if stored or isinstance(node, (*OPERATIONS, ast.AugAssign)):
            ending[node.end_lineno, node.end_col_offset].append(node)  # type: ignore[attr-defined]
    return ending, parents


def operation_at(file: str, span: Any) -> tuple[ast.AST | None, Parents]:
    ending, parents = index(tree_of(file))
    # A method call that runs over several lines is said to start at the method's name.
    around = [
        node for node in ending.get(span[2:], ()) if (node.lineno, node.col_offset) <= span[:2]
    ]
    return around[-1] if around else None, parents


def target_of(node: Any, parents: Parents) -> ast.AST | None:
    """What the operation's result is assigned to: the `h` of `h = f(x)`."""
    if isinstance(node, ast.AugAssign):
        return node.target
    parent: Any = parents.get(node)
    while isinstance(parent, ast.IfExp) and node is not parent.test:
        node, parent = parent, parents[parent]
    match parent:
        case ast.Assign([to, *_], value) | ast.AnnAssign(to, _, value) | ast.NamedExpr(to, value):
            return to if node is value else None
    match parent, parents.get(parent):
        case ast.Tuple(values), ast.Assign([ast.Tuple(names)]):  # `a, b = f(x), g(x)`
            starred = any(isinstance(each, ast.Starred) for each in (*values, *names))
            return None if starred else dict(zip(values, names, strict=False)).get(node)
    return None
