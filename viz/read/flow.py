"""Whether one line's result is used on a later line, as far as the source can tell.

A value with no gradient has no history in the graph, so its variables are all there is to go by.
"""

import ast

from ...autograd.user_code import index, tree_of
from ..model.graph import SourceLine

CUTS = {"detach", "item", "data", "numpy", "shape"}  # these say that a constant is meant


def flows_into(start: SourceLine, end: SourceLine, position: int) -> bool:
    """Whether what was assigned at `start` reaches this operand of the operator at `end`."""
    first, last = _around(_node_at(start), start, (ast.stmt,)), _node_at(end)
    if not isinstance(first, ast.Assign) or not isinstance(last, ast.BinOp | ast.AugAssign):
        return False
    carriers, home = _names(*first.targets), _home(first, start)
    steps = [each for each in _statements(home) if each.lineno > first.lineno]
    if (there := _home(last, end)) is not home:  # another cell, or the function's caller
        _follow(steps, carriers, home)
        carriers &= {home.name} if isinstance(home, ast.FunctionDef) else carriers
        steps = _statements(there)
    _follow([each for each in steps if (each.end_lineno or 0) < last.lineno], carriers, there)
    operands = (last.left, last.right) if isinstance(last, ast.BinOp) else (last.target, last.value)
    return _carries(operands[position], carriers)


def _follow(statements: list[ast.stmt], carriers: set[str], home: ast.AST) -> None:
    for statement in statements:
        match statement, home:
            case ast.Assign(targets, value), _ if _carries(value, carriers):
                carriers |= _names(*targets)
            case ast.Assign(targets), _:
                carriers -= _names(*targets)
            case ast.Return(ast.expr() as value), ast.FunctionDef(name):
                carriers.update([name] * _carries(value, carriers))


def _carries(value: ast.AST, carriers: set[str]) -> bool:
    if isinstance(value, ast.Attribute) and value.attr in CUTS:
        return False
    name = getattr(value, "id", getattr(value, "attr", None))
    return name in carriers or any(_carries(part, carriers) for part in ast.iter_child_nodes(value))


def _names(*targets: ast.AST) -> set[str]:
    names = (node for target in targets for node in ast.walk(target) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _statements(home: ast.AST) -> list[ast.stmt]:
    inside = (node for node in ast.walk(home) if isinstance(node, ast.stmt))
    return sorted(inside, key=lambda statement: statement.lineno)


def _node_at(place: SourceLine) -> ast.AST | None:
    ending, _ = index(tree_of(place.file))
    span = place.span or (0, 0, 0, 0)
    return next((n for n in ending.get(span[2:], ()) if (n.lineno, n.col_offset) == span[:2]), None)


def _around(node: ast.AST | None, place: SourceLine, kinds: tuple[type, ...]) -> ast.AST | None:
    _, parents = index(tree_of(place.file))
    while node is not None and not isinstance(node, kinds):
        node = parents.get(node)
    return node


def _home(node: ast.AST, place: SourceLine) -> ast.AST:
    """The function that holds it, or else the file."""
    return _around(node, place, (ast.FunctionDef, ast.Module)) or node
