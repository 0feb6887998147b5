"""What the user wrote at a place: the expression there, and the variable that it went into.

Python knows the columns of every instruction, so the source can tell this long after a function
has returned and its variables are gone. It costs the forward pass nothing.
"""

import ast
import copy
from typing import NamedTuple

from ...autograd.user_code import operation_at, target_of
from ..model.graph import SourceLine

WIDTH = 28  # of a name that is an expression
OPERATORS: dict[type[ast.AST], tuple[str, str]] = {
    ast.Add: ("add", "+"),
    ast.Sub: ("subtract", "-"),
    ast.Mult: ("multiply", "*"),
    ast.Div: ("divide", "/"),
    ast.Pow: ("power", "**"),
    ast.MatMult: ("matmul", "@"),
}
LIBRARIES = {"mg", "minigrad", "np", "numpy", "torch"}
UNSAID = LIBRARIES | {"self"}  # `mg.tanh(self.fc(x))` is called `tanh(fc(x))`
COLLECTORS = {"list", "tuple", "dict", "map", "zip", "sorted"}  # they run ops, but return none


class Written(NamedTuple):
    expression: str = ""
    variable: str = ""
    unpacked: tuple[str, ...] = ()  # the variables that its parts went into
    in_turn: bool = False  # it ran once for each of those, as in `a, b = (f(x) for x in xs)`
    returned: bool = False
    target: str | None = None  # of a write: the variable whose elements it changes, if known
    op: str = ""  # the one op that it seems to be
    operands: tuple[str, ...] = ()  # of that op
    argument: str = ""  # of a call that has just one
    targets: frozenset[str] = frozenset()  # as `unpacked`, at any depth: `out, (h, c) = ...`
    given: frozenset[str] = frozenset()  # the variables that it takes as they are
    function: ast.AST | None = None  # the one whose variables those are


def written_at(source: SourceLine) -> Written:
    """Nothing is known where Python kept no source, as for `exec`."""
    if source.span is None:
        return Written()
    node, parents = operation_at(source.file, source.span)
    try:
        if node is None or isinstance(node, ast.Compare):
            return Written()
        function = node
        while function in parents and not isinstance(function, ast.FunctionDef | ast.Lambda):
            function = parents[function]
        return _read(node, parents)._replace(function=function)
    except RecursionError:  # hundreds of terms in one expression
        return Written()


def _read(node: ast.AST, parents: dict[ast.AST, ast.AST]) -> Written:
    match node:
        case ast.Tuple() | ast.List():  # `a, b = rows`
            return Written(unpacked=_unpacked(node), in_turn=True)
        case ast.Subscript(ctx=ast.Store()):  # `out[i] = v` makes a new `out`
            return Written(_brief(node), op="index", target=_variable(node.value))
        case ast.Call(ast.Name(function)) if function in COLLECTORS:
            return Written()
        case ast.AugAssign():
            written = _operation(ast.BinOp(node.target, node.op, node.value))
            base = node.target.value if isinstance(node.target, ast.Subscript) else None
            target = _variable(base) if base else ""  # of a view, we do not know the base
            return written._replace(variable=_variable(node.target), target=target)
    written, parent, in_turn = _operation(node), parents[node], False
    assigned = target_of(node, parents)
    if assigned is not None and not isinstance(assigned, ast.Tuple | ast.List):
        return written._replace(variable=_variable(assigned))
    while isinstance(parent, ast.IfExp) and node is not parent.test:
        node, parent = parent, parents[parent]
    if isinstance(parent, ast.ListComp | ast.GeneratorExp):
        parent, in_turn = parents[parent], True
    match parent:
        case ast.Return() | ast.Lambda():
            return written._replace(returned=not in_turn)
        case ast.Assign(targets=[ast.Tuple() | ast.List() as several, *_]):
            targets = _variables_in([several]) - {"_"}
            return written._replace(unpacked=_unpacked(several), in_turn=in_turn, targets=targets)
    return written


def _operation(node: ast.AST) -> Written:
    op, operands, arguments = "", list[ast.expr](), list[ast.expr]()
    match node:
        case ast.BinOp(left, operator, right) if type(operator) in OPERATORS:
            op, operands = OPERATORS[type(operator)][0], [left, right]
        case ast.UnaryOp(ast.USub(), operand):
            op, operands = "negative", [operand]
        case ast.Subscript(value):
            op, operands = "index", [value]
        case ast.Call(ast.Name(op), arguments):
            operands = arguments
        case ast.Call(ast.Attribute(ast.Name("F"), op), arguments):  # a library, or a tensor
            pass
        case ast.Call(ast.Attribute(owner, op), arguments):
            is_method = not (isinstance(owner, ast.Name) and owner.id in LIBRARIES)
            operands = [owner] * is_method + arguments[: 0 if is_method else None]
    given = _variables_in([*operands, *arguments])
    if any(isinstance(each, ast.Starred | ast.List | ast.Tuple) for each in operands):
        operands = []
    argument = _brief(arguments[0]) if len(arguments) == 1 else ""
    texts = tuple(map(_brief, operands))
    return Written(_brief(node), op=op, operands=texts, argument=argument, given=given)


def _variables_in(nodes: list[ast.expr]) -> frozenset[str]:
    """Those that stand alone, or in lists and tuples."""
    inner = (_variables_in(each.elts) for each in nodes if isinstance(each, ast.Tuple | ast.List))
    return frozenset(each.id for each in nodes if isinstance(each, ast.Name)).union(*inner)


def _variable(target: ast.AST) -> str:
    name = _brief(target)
    return name if name.removeprefix("self.").isidentifier() and name != "_" else ""


def _unpacked(target: ast.Tuple | ast.List) -> tuple[str, ...]:
    starred = any(isinstance(each, ast.Starred) for each in target.elts)
    return () if starred else tuple(map(_variable, target.elts))


def _brief(node: ast.AST) -> str:
    """Its text, with as many of the inner parts as fit."""
    texts = (ast.unparse(_cut(node, depth)) for depth in (5, 4, 3, 2, 1))
    if fitting := next((text for text in texts if len(text) <= WIDTH), None):
        return fitting
    if isinstance(node, ast.Call):
        return ast.unparse(_cut(node.func, 1)) + "(…)"
    return ast.unparse(_cut(node, 1))


def _cut(node: ast.AST, depth: int) -> ast.AST:
    """A copy in which all that lies deeper than `depth` is `…`."""
    match node:
        case ast.Call(ast.Attribute(ast.Name(owner), name)) if owner in UNSAID:
            return _cut(ast.Call(ast.Name(name), node.args, node.keywords), depth)
        case ast.Attribute(ast.Name("self")):
            return node
        case ast.Constant(str() | bytes() as text) if len(text) > WIDTH:
            return ast.Name("…")
        case ast.Name() | ast.Constant() | ast.UnaryOp(operand=ast.Constant()):
            return node
    if isinstance(node, ast.expr):
        if depth <= 0:
            return ast.Name("…")
        depth -= 1
    cut = copy.copy(node)
    for field, value in ast.iter_fields(node):
        if isinstance(value, ast.AST):  # a method's name belongs to its call
            setattr(cut, field, _cut(value, depth + (field == "func")))
        elif isinstance(value, list):
            setattr(cut, field, [_cut(v, depth) if isinstance(v, ast.AST) else v for v in value])
    return cut
