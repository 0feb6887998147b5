"""Arithmetic that is true as written.

Rounded numbers can make nonsense of a sum that cancels: `1 - 0.9993 * 0.9993` is 4% off. So each
equation gets as many digits as it takes for the numbers on show to give the result on show.
"""

from __future__ import annotations

import ast
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from .expressions import UNKNOWN, Names, evaluate, substitute
from .formula import Formula, is_array
from .numbers import to_host
from .words import format_number

ALL_DIGITS = 14  # this many more give a float64 exactly


class Working(NamedTuple):
    """An expression with `numbers` for its names, what joins it to the `result`, and the result."""

    numbers: str
    equals: str
    result: str
    words: dict[str, str]  # what was written for each name

    def __str__(self) -> str:
        plain = self.numbers == self.result
        return self.result if plain else f"{self.numbers} {self.equals} {self.result}"


def work_out(expression: str, names: Names, result: Any) -> Working:
    """`names` hold single numbers, and `result` is what the engine made of them."""
    names = {name: to_host(x)[()] if is_array(x) else x for name, x in names.items()}
    equals, extra = "=", digits_for(expression, names, result)
    if extra is None:
        own = evaluate(expression, rounded(names, ALL_DIGITS))
        if isinstance(own, Real):
            small = _is_rounding(expression, names, own, result)
            link = "which the engine's rounding makes" if small else "but the engine's result is"
            equals = f"= {format_number(own)}, {link}"
            extra = digits_for(expression, names, own)
        else:
            equals = "≈"  # it calls a function that only the engine may run
    words = {name: _written(x, extra or 0) for name, x in names.items()}
    return Working(substitute(expression, words), equals, format_number(result), words)


def _written(x: Any, extra: int) -> str:
    if _is_float(x):
        return format_number(x, extra)
    return str(x) if np.isscalar(x) and not isinstance(x, str) else repr(x)


def _is_rounding(expression: str, names: Names, own: Any, result: Any) -> bool:
    """Whether the gap is within the last few bits of the largest number on the way."""
    floats = [np.asarray(x).dtype for x in (1.0, result, *names.values()) if _is_float(x)]
    coarsest, exact = np.finfo(min(floats, key=lambda d: d.itemsize)), rounded(names, ALL_DIGITS)
    nodes = (node for node in ast.walk(ast.parse(expression)) if isinstance(node, ast.expr))
    parts = (evaluate(ast.unparse(node), exact) for node in nodes)
    largest = max(abs(float(part)) for part in (own, *parts) if isinstance(part, Real))
    gap = abs(float(own) - float(result))
    return gap <= 16 * float(coarsest.eps) * largest + float(coarsest.tiny)


def digits_for(expression: str, names: Names, result: Any) -> int | None:
    """The fewest extra digits in `names` that give the digits shown of `result`, if any do."""
    wanted = [*map(format_number, np.ravel(result))]

    def suffice(extra: int) -> bool:
        found = evaluate(expression, rounded(names, extra))
        return found is not UNKNOWN and [*map(format_number, np.ravel(found))] == wanted

    if suffice(0):
        return 0
    return next(filter(suffice, range(1, ALL_DIGITS + 1))) if suffice(ALL_DIGITS) else None


def rounded(names: Names, extra: int = 0) -> Names:
    """The values as someone would read them off the page."""

    def read(x: Any) -> Any:
        if not _is_float(x):
            return to_host(x) if is_array(x) else x
        if not is_array(x):
            return np.float64(format_number(x, extra))
        return np.reshape([float(format_number(n, extra)) for n in to_host(x).flat], x.shape)

    return {name: read(x) for name, x in names.items()}


def _is_float(x: Any) -> bool:
    return isinstance(x, float) or getattr(getattr(x, "dtype", None), "kind", "") == "f"


def first_fault(formula: Formula) -> str | None:
    """The operation that first left the finite numbers, such as `0 / 0`."""
    names = {n: np.asarray(to_host(x))[()] if _is_float(x) else x for n, x in formula.names.items()}
    for node in reversed(list(ast.walk(ast.parse(formula.expression)))):  # the deepest first
        if isinstance(node, ast.BinOp):
            x, y, result = (evaluate(ast.unparse(n), names) for n in (node.left, node.right, node))
            known = all(isinstance(value, Real) for value in (x, y, result))
            if known and np.isfinite([x, y]).all() and not np.isfinite(result):
                operation = ast.unparse(ast.BinOp(ast.Name("x"), node.op, ast.Name("y")))
                return substitute(operation, {"x": format_number(x), "y": format_number(y)})
    return None
