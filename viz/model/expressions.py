"""A rule's expression as text: putting words in place of its names, and working it out.

Working out uses NumPy alone. It never calls a function of the user's, so a rule that prints or
draws random numbers still runs just once.
"""

import ast
import math
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from types import CodeType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from .summaries import Shape

Names = dict[str, Any]
UNKNOWN: Any = object()


def _softmax(x: Any, axis: Any) -> Any:
    powers = np.exp(x - x.max(axis=axis, keepdims=True))
    return powers / powers.sum(axis=axis, keepdims=True)


_NUMPYS = ["abs", "cos", "exp", "log", "maximum", "minimum", "sign", "sin", "sqrt", "tanh", "where"]
SCALAR_FUNCTIONS: Names = {name: getattr(np, name) for name in _NUMPYS} | {
    "sigmoid": lambda x: np.exp(-np.logaddexp(0, -x)),
    "softplus": lambda x: np.logaddexp(0, x),
}
FUNCTIONS: Names = SCALAR_FUNCTIONS | {
    "broadcast_to": np.broadcast_to,
    "einsum": np.einsum,
    "one_hot": lambda classes, count: 1.0 * (np.asarray(classes)[..., None] == np.arange(count)),
    "softmax": _softmax,
    "tril": np.tril,
    "triu": np.triu,
}
KNOWN_CALLS = {*FUNCTIONS, "mean", "reshape", "sum", "swapaxes", "transpose", "var"}  # and methods
_MODULES = dict.fromkeys(["np", "mg"], SimpleNamespace(**FUNCTIONS))
_SCOPE = {"__builtins__": {}, "inf": math.inf, "nan": math.nan, **FUNCTIONS, **_MODULES}


class UsersOwn:
    """Stands for a function of the user's, so that none of ours is taken for it by its name."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return self._name


def is_users_own(name: str, value: Any) -> bool:
    """Whether it is a function or a module, and not what NumPy or minigrad means by that name."""
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0] not in ("numpy", "minigrad")
    home, own_name = (str(getattr(value, key, "")) for key in ("__module__", "__name__"))
    ours = value is vars(np).get(name) or (home.startswith("minigrad.") and own_name == name)
    return (callable(value) or name in _MODULES) and not ours


def called(call: ast.Call) -> str:
    """`exp` for `exp(x)` and `mg.exp(x)`, and `sum` for `x.sum()`."""
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


@lru_cache(maxsize=1024)
def calls_in(expression: str) -> set[str]:
    return {called(node) for node in ast.walk(ast.parse(expression)) if isinstance(node, ast.Call)}


@lru_cache(maxsize=1024)
def _compiled(expression: str) -> CodeType | None:
    return compile(expression, "<rule>", "eval") if calls_in(expression) <= KNOWN_CALLS else None


def evaluate(expression: str, names: Names) -> Any:
    """Its value, or UNKNOWN if it needs more than these names and NumPy."""
    if (code := _compiled(expression)) is None:
        return UNKNOWN
    try:
        with np.errstate(all="ignore"):
            return eval(code, _SCOPE | names)
    except Exception:  # it reads a closure's variable, say
        return UNKNOWN


@lru_cache(maxsize=1024)
def _pieces(expression: str) -> list[tuple[str, str, bool]]:
    """Each name in turn: the text before it, the name, and whether it is an operator's operand."""
    tree, source = ast.parse(expression, mode="eval"), expression.encode()
    operators = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Attribute, ast.Subscript)
    found = [
        (node, isinstance(parent, operators) and node is not getattr(parent, "slice", None))
        for parent in ast.walk(tree)
        for node in ast.iter_child_nodes(parent)
        if isinstance(node, ast.Name)
    ]
    pieces, end = [], 0
    for node, is_operand in sorted(found, key=lambda pair: pair[0].col_offset):
        pieces.append((source[end : node.col_offset].decode(), node.id, is_operand))
        end = node.end_col_offset or 0
    return [*pieces, (source[end:].decode(), "", False)]


def names_in(expression: str) -> list[str]:
    return list(dict.fromkeys(name for _, name, _ in _pieces(expression) if name))


def substitute(expression: str, words: Mapping[str, str]) -> str:
    """`g * y` as `d_z * (a + b)`, or as `1 * (-6)`: in brackets where it would be misread."""
    written = ""
    for before, name, is_operand in _pieces(expression):
        word = words.get(name, name)
        written += before + (bracketed(word) if is_operand else word)
    return written


@lru_cache(maxsize=1024)
def bracketed(word: str) -> str:
    """Fit to be an operand: `w`, `1e-5`, `blocks.0.w` and `tanh(a + b)` are so already."""
    outside, inner = word, 1
    while inner:
        outside, inner = re.subn(r"\([^()]*\)|\[[^][]*]", "_", outside)
    return word if re.fullmatch(r"[\w.']+|[\d.]+e-\d+", outside) else f"({word})"


def axes_text(axes: Iterable[int]) -> str:
    """`0` or `(0, 1)`."""
    axes = tuple(axes)
    return str(axes[0] if len(axes) == 1 else axes)


def summed_axes(wide: Shape, shape: Shape) -> list[int]:
    """Those along which `shape` was broadcast to `wide`."""
    new = len(wide) - len(shape)
    return [axis for axis, size in enumerate(wide) if axis < new or shape[axis - new] != size]


def summed(expression: str, wide: Shape, shape: Shape) -> str:
    """The expression, and then the sum that undoes broadcasting."""
    if wide == shape:
        return expression
    new, axes, whole = len(wide) - len(shape), summed_axes(wide, shape), bracketed(expression)
    if not shape:
        return f"{whole}.sum()"
    if not new:
        return f"{whole}.sum(axis={axes_text(axes)}, keepdims=True)"
    reshape = f".reshape({shape})" * (len(axes) != new)
    return f"{whole}.sum(axis={axes_text(axes)}){reshape}"
