"""The checks and pictures of lesson 7: what is an embedding's gradient?"""

import html
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from IPython.display import HTML

import minigrad as mg

from ..core.accumulators import add_gradients
from ..core.devices import Array
from .marking import Blank, Wrong, compare, exercise

ORANGE = "#dd6b20"
MOST_WORDS = 16
OVERWRITTEN = (
    "A repeated row kept only its last gradient. With an index array, both = and += do that: "
    "use a loop, or np.add.at."
)


def _lookups(rng: np.random.Generator, height: int) -> tuple[Array, Array]:
    """Five rows and their gradients. Some repeat, and the last row of the table is not there."""
    a, b, c = rng.choice(height - 1, 3, replace=False)
    return np.array([a, b, a, c, a]), rng.integers(1, 10, (5, 2)).astype(float)


def _last_only(start: Array, rows: Array, values: Array) -> Array:
    result = start.copy()
    result[rows] += values
    return result


@exercise("Each row has the sum of its uses, and the rest are zero, as in the engine.")
def check_dense_gradient(rng: np.random.Generator, dense_gradient: Callable[..., Any]) -> None:
    height = int(rng.integers(5, 8))
    tokens, g = _lookups(rng, height)
    table = mg.zeros((height, 2), requires_grad=True)
    expected = mg.grad(mg.embedding(table, tokens), table, mg.tensor(g))[0].numpy()
    uses = np.bincount(tokens, minlength=height).clip(1)[:, None]
    mistakes = {
        OVERWRITTEN: _last_only(np.zeros((height, 2)), tokens, g),
        "That is the mean of a row's uses. Each use counts in full: take the sum.": expected / uses,
        "The table has `height` rows, whether they were used or not.": expected[: tokens.max() + 1],
    }
    compare(
        "the gradient",
        dense_gradient(tokens.copy(), g.copy(), height),
        expected,
        given={"tokens": tokens, "g": g, "height": height},
        mistakes=mistakes,
        hint="Start from zeros, and add g[i] to row tokens[i].",
    )


@exercise("Each row once, in rising order, with its sum: the same as merged().")
def check_merge(rng: np.random.Generator, merge: Callable[..., Any]) -> None:
    height = 10**15  # no dense table is possible
    rows, values = _lookups(rng, 9)
    rows[:2] = np.sort(rows[:2])[::-1]  # so that the order of first use is not the rising one
    for labels in (rows, rows + height // 2):
        try:
            answer = merge(labels.copy(), values.copy())
        except MemoryError:
            raise Wrong("The table is far too tall to build. Hold only the rows used.") from None
        if answer is ...:
            raise Blank("Replace the ... with your code, and run the cell again.")
        if not isinstance(answer, tuple) or len(answer) != 2:
            raise Wrong("Return two things: the rows, and their values.")
        expected = mg.SparseRows(labels, values, height).merged()
        given = {"rows": labels, "values": values}
        mistakes: dict[str, Any] = {
            "Those are in order of first use. Sort them.": list(dict.fromkeys(labels.tolist())),
            "Each row must appear only once.": np.sort(labels),
        }
        hint = "List each row that was used once, in rising order."
        compare("rows", answer[0], expected.rows, given=given, mistakes=mistakes, hint=hint, rtol=0)
        places = np.searchsorted(expected.rows.numpy(), labels)
        mistakes = {OVERWRITTEN: _last_only(np.zeros(expected.values.shape), places, values)}
        hint = "Each row's value is the sum of all the values that were sent to it."
        compare("values", answer[1], expected.values, given=given, mistakes=mistakes, hint=hint)


def _parts(gradient: Any) -> list[Array]:
    if isinstance(gradient, mg.SparseRows):
        return [gradient.rows.numpy(), gradient.values.numpy()]
    return [gradient.copy()]


class _RowsWithoutPlus(mg.SparseRows):
    """The exercise is to write `+`, so the engine's own is switched off."""

    def __add__(self, other: Any) -> Any:
        raise Wrong("That uses the engine's + for SparseRows. Build the sum from rows and values.")

    __radd__ = __add__


def _random_gradient(rng: np.random.Generator, kind: str) -> Any:
    """10 x 20, of whole numbers, so that every order of addition is exact."""
    count = 10 if kind == "dense" else int(rng.integers(11, 101))
    values = rng.integers(-10, 11, (count, 20)).astype(np.float32)
    rows = rng.integers(10, size=count)
    return values if kind == "dense" else _RowsWithoutPlus(rows, values, 10)


def _dense(gradient: Any) -> Any:
    return gradient.to_dense().numpy() if isinstance(gradient, mg.SparseRows) else gradient


@exercise("All four sums match the engine's, sparse + sparse stays sparse, and no input changed.")
def check_add(rng: np.random.Generator, add: Callable[..., Any]) -> None:
    for done, kinds in enumerate(itertools.product(["dense", "sparse"], repeat=2)):
        name = " + ".join(kinds)
        a, b = (_random_gradient(rng, kind) for kind in kinds)
        expected, before = add_gradients(a, b), _parts(a) + _parts(b)
        mistakes = {}
        if kinds[0] != kinds[1]:
            dense, sparse = (a, b) if kinds[0] == "dense" else (b, a)
            mistakes[OVERWRITTEN] = _last_only(dense, *_parts(sparse))

        got = add(a, b)
        if got is ... and done:
            raise Blank(f"{done} of 4 are right. Next is {name}.")
        if not all(map(np.array_equal, before, _parts(a) + _parts(b))):
            raise Wrong(f"{name} changed one of its inputs. They are borrowed: add into a copy.")
        hint = "Every value of both gradients must reach its row."
        compare(f"({name})", _dense(got), _dense(expected), mistakes=mistakes, hint=hint)
        if isinstance(got, mg.SparseRows) != isinstance(expected, mg.SparseRows):
            due = "stay sparse" if isinstance(expected, mg.SparseRows) else "be a dense array"
            raise Wrong(f"The numbers are right, but {name} should {due}.")


def show_gradients(text: str, words: Sequence[str], height: int) -> Any:
    """One lookup's gradient from the engine: dense, sparse and merged. Word i sends [i, 10 i]."""
    typed = text.lower().split()
    unknown = [word for word in typed if word not in words]
    if unknown or len(typed) > MOST_WORDS:
        problem = f"“{unknown[0]}” has no row." if unknown else "That is too long to show."
        advice = f"{problem} Use up to {MOST_WORDS} of these words: {', '.join(words)}."
        return HTML(html.escape(advice))  # type: ignore[no-untyped-call]

    tokens = [words.index(word) for word in typed]
    table = mg.zeros((height, 2), requires_grad=True)
    g = mg.tensor(np.outer(np.arange(1, len(tokens) + 1), [1.0, 10.0]))
    dense: Any = mg.grad(mg.embedding(table, tokens), table, g)[0].numpy()
    sparse: Any = mg.grad(mg.embedding(table, tokens, sparse=True), table, g)[0]

    def card(title: str, rows: Any, values: Array, size: int, footer: str = "") -> str:
        cells = "<i>row</i><i>word</i><i>gradient</i>"
        for row, value in zip(rows, values, strict=True):
            looks = {0: "opacity: 0.5", 1: ""}.get(tokens.count(row), f"background: {ORANGE}55")
            texts = [row, html.escape(words[row]), f"[{value[0]:g}, {value[1]:g}]"]
            cells += "".join(
                f'<span style="padding-right: 14px; {looks}">{t}</span>' for t in texts
            )
        grid = "display: grid; grid-template-columns: repeat(3, auto); row-gap: 2px; margin: 6px 0"
        box = "border: 1px solid #8886; padding: 8px 12px; min-width: 190px"
        body = f'<b>{title}</b>: {size:,} bytes<div style="{grid}">{cells}</div>{footer}'
        return f'<div style="{box}">{body}</div>'

    rest = f"and {height - len(words):,} more rows of zeros"
    cards = [card("dense", range(len(words)), dense[: len(words)], dense.nbytes, rest)]
    for title, each in [("sparse", sparse), ("merged", sparse.merged())]:
        rows, values = _parts(each)
        cards.append(card(title, rows.tolist(), values, rows.nbytes + values.nbytes))
    row = "display: flex; flex-wrap: wrap; gap: 16px; align-items: start; margin: 8px 0"
    return HTML(f'<div style="{row}">{"".join(cards)}</div>')  # type: ignore[no-untyped-call]
