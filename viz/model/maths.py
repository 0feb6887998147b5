"""A rule's expression as maths: `g * (1 - out * out)` as a tree that reads `g ⊙ (1 − h²)`.

A tree is MathML as JSON: `[tag, *children]`, where a child is a tree or text, and a dict of
attributes may come first. Trees share their parts, so nobody may change one.

As in NumPy, functions, powers and fractions work on each element, and operands broadcast.
"""

import ast
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import Any, NamedTuple, TypeAlias

from .expressions import SCALAR_FUNCTIONS, bracketed, called

Tree: TypeAlias = list[Any]

LOCAL = {"class": "mg-local"}  # marks a local derivative
NEW_LINE, NOTE = {"class": "mg-line"}, {"class": "mg-note"}  # a further equation, and a remark
MATMUL = "\N{INVISIBLE TIMES}"
SUM, PRODUCT, MATRICES, POWER, ATOM = range(5)  # from the loosest binding to the tightest
BINDINGS = dict.fromkeys("+−", SUM) | dict.fromkeys("·⊙⊗×∑", PRODUCT) | {MATMUL: MATRICES}
TESTS: dict[type, str] = {ast.Lt: "<", ast.LtE: "≤", ast.Gt: ">", ast.GtE: "≥", ast.Eq: "="}
TESTS |= {ast.NotEq: "≠", ast.BitAnd: "and", ast.BitOr: "or"}
RENAMED = {"log": "ln", "maximum": "max", "minimum": "min", "gelu_slope": "gelu′"}
RENAMED |= {"inf": "∞", "nan": "NaN", "pi": "π"}


class NoShortForm(Exception):
    """The expression has a part that maths has no way to write."""


def row(*parts: Any) -> Tree:
    """Parts side by side. A string is an operator."""
    return ["mrow", *[_sign(part) if type(part) is str else part for part in parts]]


@cache
def _sign(sign: str) -> Tree:
    return ["mo", sign]


def children(tree: Tree) -> list[Any]:
    return [child for child in tree[1:] if not isinstance(child, dict)]


def joined(sign: str, parts: Iterable[Tree]) -> Tree:
    return row(*[each for part in parts for each in (sign, part)][1:])


def equations_in(tree: Tree) -> tuple[list[list[Tree]], list[str]]:
    """The parts of each equation in a row, and its remarks."""
    equations: list[list[Tree]] = [[]]
    for part in children(tree):
        equations += [[]] * (part[1] == NEW_LINE)
        equations[-1] += [part] * (part[1] != NOTE)
    return equations, [part[2] for part in children(tree) if part[1] == NOTE]


@lru_cache(maxsize=1024)
def name_of(name: str) -> Tree:
    """A name stays text. One that is an expression gets brackets, so that `∂` takes all of it."""
    is_word = bracketed(name) == name and not name[0].isdigit()  # `0.bias` is no number
    return ["mi", name] if is_word else row("(", ["mtext", name], ")")


def number(text: str) -> Tree:
    """`-1e-05` as `−1 × 10⁻⁵`."""
    if text.startswith("-"):
        return row("−", number(text[1:]))
    digits, _, power = text.partition("e")
    if power.lstrip("+-").isdigit():
        ten = ["msup", ["mn", "10"], number(str(int(power)))]
        return ten if digits == "1" else row(["mn", digits], "×", ten)
    return ["mn", RENAMED.get(text, text)]


def derivative(top: Tree, bottom: Tree) -> Tree:
    return ["mfrac", ["mrow", _sign("∂"), top], ["mrow", _sign("∂"), bottom]]


def tight(tree: Tree, least: int) -> Tree:
    """In brackets, if it binds more loosely than this."""
    binding = POWER if tree[0] in ("mfrac", "msup") else ATOM
    if tree[0] == "mrow":
        signs = (each[1] if each[0] == "munder" else each for each in children(tree))
        binding = min((BINDINGS.get(s[1], ATOM) for s in signs if s[0] == "mo"), default=ATOM)
    return tree if binding >= least else row("(", tree, ")")


@lru_cache(maxsize=1024)
def parsed(expression: str) -> ast.expr:
    try:
        return ast.parse(expression, mode="eval").body
    except SyntaxError:  # a long setting was cut short
        raise NoShortForm from None


class Typesetter(NamedTuple):
    """`symbols` says what to write for each name, and `ranks` how many axes it has."""

    symbols: Mapping[str, Tree]
    ranks: Mapping[str, int]

    def of(self, node: ast.expr) -> Tree:
        match node:
            case ast.Name(name) | ast.Attribute(ast.Name("math"), name):
                return self.symbols.get(name) or ["mi", RENAMED.get(name, name)]
            case ast.Constant(int() | float() as value):
                return number(str(value + 0).removesuffix(".0"))  # True is 1
            case ast.UnaryOp(ast.USub(), inner):
                return row("−", tight(self.of(inner), PRODUCT))
            case ast.Compare() | ast.BinOp(_, ast.BitAnd() | ast.BitOr()):
                return row("[", self._test(node), "]")
            case ast.BinOp():
                return self._operation(node)
            case ast.Attribute(inner, "T") if self._rank(inner) <= 2:
                return self._transposed(inner)
            case ast.Subscript(inner, _) if not _has(node.slice):
                places = ast.unparse(ast.Subscript(ast.Name(""), node.slice))
                return row(tight(self.of(inner), ATOM), ["mtext", places])
            case ast.Call():
                return self._call(node)
        raise NoShortForm

    def _rank(self, node: ast.AST) -> int:
        """Enough to tell single numbers, vectors and matrices from the rest."""
        if isinstance(node, ast.Name):
            return self.ranks.get(node.id, 0)
        if isinstance(node, ast.Call) and called(node) in ("reshape", "broadcast_to"):
            return len(getattr(node.args[-1], "elts", node.args))
        return max(map(self._rank, ast.iter_child_nodes(node)), default=0)

    def _test(self, node: ast.expr) -> Tree:
        match node:
            case ast.Compare(left, [sign], [right]) if type(sign) in TESTS:
                return row(self.of(left), TESTS[type(sign)], self.of(right))
            case ast.BinOp(left, ast.BitAnd() | ast.BitOr() as word, right):
                return row(self._test(left), ["mtext", f" {TESTS[type(word)]} "], self._test(right))
        return self.of(node)

    def _transposed(self, node: ast.expr) -> Tree:
        match inner := self.of(node):
            case ["mi", str(name)] if name.endswith(".T"):  # PyTorch saves `weight.T`
                return ["mi", name.removesuffix(".T")]
        return ["msup", tight(inner, ATOM), ["mo", "⊤"]]

    def _operation(self, node: ast.BinOp) -> Tree:
        left, right = self.of(node.left), self.of(node.right)
        if isinstance(node.op, ast.Add | ast.Sub):
            return row(left, "+" if isinstance(node.op, ast.Add) else "−", tight(right, PRODUCT))
        if isinstance(node.op, ast.Pow):
            return ["msup", tight(left, ATOM), right]
        if self.is_outer(node):
            return row(self.of(node.left.value), "⊗", right)  # type: ignore[attr-defined]
        is_negative = len(left) == 3 and left[1] == ["mo", "−"]  # the sign goes before it all
        left = left[2] if is_negative else left
        match node.op:
            case ast.Div():
                whole = ["mfrac", left, right]
            case ast.MatMult():
                whole = row(tight(left, MATRICES), MATMUL, tight(right, MATRICES))
            case ast.Mult() if left is right and left[0] != "mrow":
                whole = ["msup", left, ["mn", "2"]]
            case ast.Mult():
                sign = "⊙" if self._rank(node.left) and self._rank(node.right) else "·"
                least = MATRICES if isinstance(node.left, ast.Call) else PRODUCT  # it may be a ∑
                whole = row(tight(left, least), sign, tight(right, PRODUCT))
            case _:
                raise NoShortForm
        return row("−", whole) if is_negative else whole

    def is_outer(self, node: ast.expr) -> bool:
        """Whether it is a column times a vector: `a[:, None] * b`."""
        match node:
            case ast.BinOp(ast.Subscript(ast.Name(), places), ast.Mult(), ast.Name(name)):
                return self.ranks.get(name) == 1 and ast.unparse(places) == "(:, None)"
        return False

    def _call(self, node: ast.Call) -> Tree:
        name, given = called(node), list(node.args)
        if isinstance(node.func, ast.Attribute) and ast.unparse(node.func.value) != "math":
            given.insert(0, node.func.value)
        match name, given:
            case "local", [inner]:
                return ["mrow", LOCAL, tight(self.of(inner), MATRICES)]
            case "sqrt", [inner]:
                return ["msqrt", self.of(inner)]
            case "abs", [inner]:
                return row("|", self.of(inner), "|")
            case "where", [test, ast.Constant(1), ast.Constant(0)]:
                return row("[", self._test(test), "]")
            case "where", [test, yes, no]:
                cases = self.of(yes), ["mtext", " if "], self._test(test), ["mtext", ", else "]
                return row("(", row(*cases, self.of(no)), ")")
            case "swapaxes", [inner, *axes] if {*map(ast.unparse, axes)} == {"-1", "-2"}:
                return self._transposed(inner)
            case "broadcast_to", [inner, ast.Tuple(sizes)]:
                ones = ["msub", ["mn", "𝟏"], ["mtext", "×".join(map(ast.unparse, sizes))]]
                with_ones = Typesetter({**self.symbols, "_": ones}, {**self.ranks, "_": 1})
                return with_ones.of(_times(inner, ast.Name("_")) if sizes else inner)
        # An argument with no name in it is a setting, and is written small, unless all are numbers.
        inputs = [x for x in given if name in SCALAR_FUNCTIONS or _has(x)] or given
        settings = [ast.unparse(x).strip("'()") for x in given if x not in inputs]
        settings += [
            f"{k.arg} {ast.unparse(k.value)}" for k in node.keywords if k.arg != "keepdims"
        ]
        small = ["mtext", ", ".join(each for each in settings if each != "axis None")]
        if name == "sum":
            sign = ["munder", ["mo", "∑"], small] if small[1] else "∑"
            return row(sign, tight(self.of(inputs[0]), MATRICES))
        function = ["mi", RENAMED.get(name, name)]
        brackets = row("(", joined(",", map(self.of, inputs)), ")")
        return row(["msub", function, small] if small[1] else function, brackets)


def _has(node: ast.expr, name: str | None = None) -> bool:
    """Whether it has this name in it, or any name."""
    return any(isinstance(each, ast.Name) and name in (None, each.id) for each in ast.walk(node))


def _times(left: ast.expr, right: ast.expr) -> ast.expr:
    """A product, with no factor of 1."""
    match left, right:
        case (ast.Constant(1), other) | (other, ast.Constant(1)):
            return other
        case ast.UnaryOp(ast.USub(), ast.Constant(1)), other:
            return ast.UnaryOp(ast.USub(), other)
    return ast.BinOp(left, ast.Mult(), right)


@lru_cache(maxsize=1024)
def factored(expression: str) -> ast.BinOp | None:
    """`-g * sin(x)` as `g * local(-sin(x))`, if `g` is a factor of it, element by element.

    Then each element of the other factor is the slope of one result for one operand. That is not
    so of `y.T` in `g @ y.T`, nor of any part of softmax's rule, so those have no such form.
    """
    gradients: list[ast.expr] = []

    def rest(node: ast.expr) -> ast.expr:
        match node:
            case ast.Name("g") | ast.Subscript(ast.Name("g")) if _only_adds_axes(node):
                gradients.append(node)
                return ast.Constant(1)
            case ast.Constant(0):
                return node
            case ast.UnaryOp(ast.USub(), inner):
                return ast.UnaryOp(ast.USub(), rest(inner))
            case ast.BinOp(left, ast.Div(), right) if not _has(right, "g"):
                return ast.BinOp(rest(left), ast.Div(), right)
            case ast.BinOp(left, ast.Mult(), right) if not _has(right, "g"):
                return _times(rest(left), right)
            case ast.BinOp(left, ast.Mult(), right) if not _has(left, "g"):
                return _times(left, rest(right))
            case ast.Call(ast.Name("where"), [test, yes, no]) if not _has(test, "g"):
                return ast.Call(node.func, [test, rest(yes), rest(no)], [])
            case ast.Call(ast.Name("broadcast_to"), [inner, shape]):
                return ast.Call(node.func, [rest(inner), shape], [])
        raise NoShortForm

    try:
        local = ast.Call(ast.Name("local"), [rest(parsed(expression))], [])
    except NoShortForm:
        return None
    return ast.BinOp(gradients[0], ast.Mult(), local) if gradients else None


def _only_adds_axes(node: ast.expr) -> bool:
    return not ast.unparse(node).replace("None", "").strip("g[:, .]")
