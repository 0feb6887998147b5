"""The checks and pictures of lesson 7: what is an embedding's gradient?"""

import html
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from IPython.display import HTML

import minigrad as mg

from ..core.accumulators import add_gradients
from ..core.devices import Array
from .figures import ORANGE
from .marking import Blank, Wrong, compare, exercise, require_answer
from .requirements import Function, objecting, require_filled

MOST_WORDS = 16
TALL = 10**15  # no dense table of this height is possible
OVERWRITTEN = (
    "A repeated row kept only its last gradient. A plain = does that, and so does += with an "
    "array of indices. Each use must be added in its turn."
)
MEAN = "That is the mean of a row's uses. Each use counts in full."
NO_RESULT = "Is a `return` missing? Or is it np.add.at's result? np.add.at returns None."


def _many_lookups(rng: np.random.Generator, height: int) -> tuple[Array, Array]:
    """More lookups than the table has rows, so some repeat, and their gradients."""
    count, width = height + rng.integers(1, 5), rng.integers(3, 6)
    return rng.integers(height, size=count), rng.integers(-19, 20, (count, width)) / 4


def _five_gradients(rng: np.random.Generator) -> Array:
    return rng.permutation(np.arange(2.0, 12)).reshape(5, 2)


def _last_only(start: Array, rows: Array, values: Array) -> Array:
    result = start.copy()
    result[rows] += values
    return result


@exercise("Each row has the sum of its uses, and the rest are zero, as in the engine.")
def check_dense_gradient(rng: np.random.Generator, dense_gradient: Function) -> None:
    height = int(rng.integers(6, 8))
    a, b, c = rng.choice(height - 1, 3, replace=False)  # the last row is not used
    _try_lookup(dense_gradient, np.array([a, b, a, c, a]), _five_gradients(rng), height)
    height = int(rng.integers(2, 10))
    _try_lookup(dense_gradient, *_many_lookups(rng, height), height)


def _try_lookup(dense_gradient: Function, tokens: Array, g: Array, height: int) -> None:
    table = mg.zeros((height, g.shape[1]), requires_grad=True)

    def engines(tokens: Array, g: Array) -> Any:
        return mg.grad(mg.embedding(table, tokens), table, mg.tensor(g))[0].numpy()

    got = dense_gradient(tokens.copy(), g.copy(), height)
    require_answer(got, "the gradient", NO_RESULT)
    expected, uses = engines(tokens, g), engines(tokens, np.ones_like(g))
    mistakes = {
        OVERWRITTEN: _last_only(table.numpy(), tokens, g),
        MEAN: expected / uses.clip(1),
        "The table has `height` rows, whether they were used or not.": expected[: tokens.max() + 1],
        "That counts the uses. Each one brings a gradient of its own, in g.": uses,
        "That is only the first token's. Is the `return` inside the loop?": (
            engines(tokens[:1], g[:1])
        ),
    }
    hint = "Each use of a word brings its own row of g: the row at that place in the sentence."
    if np.any(expected % 1) and np.issubdtype(getattr(got, "dtype", float), np.integer):
        hint = "The fractions were lost. Is your table made of integers?"
    given = {"tokens": tokens, "g": g, "height": height}
    compare("the gradient", got, expected, given=given, mistakes=mistakes, hint=hint)


@exercise("Each row once, in rising order, with its sum: the same as merged().", seconds=5)
def check_merge(rng: np.random.Generator, merge: Function) -> None:
    # Python's small sets go by the remainder after 8, so a set of these is never in rising order.
    a, b, c = rng.integers([5, 8, 10], [8, 10, 13])
    rows, values = np.array([c, a, c, b, c]), _five_gradients(rng)
    _try_merge(merge, rows, values)
    _try_merge(merge, rows + TALL // 2, values)
    few = rng.integers(TALL, size=rng.integers(2, 8))
    places, values = _many_lookups(rng, len(few))
    _try_merge(merge, few[places], values)


def _try_merge(merge: Function, rows: Array, values: Array) -> None:
    lent = rows.copy(), values.copy()
    with objecting("The table is far too tall to build. Hold only the rows used.", MemoryError):
        answer = merge(*lent)
    require_filled(answer)
    if isinstance(answer, mg.SparseRows):
        answer = answer.rows, answer.values
    if not isinstance(answer, tuple | list) or len(answer) != 2:
        raise Wrong("Return two things: the rows, and their values.")
    if answer[1] is None:
        raise Wrong("The values are None. np.add.at returns None, since it adds in place.")

    unique, sums = _parts(mg.SparseRows(rows, values, TALL).merged())
    places, given = np.searchsorted(unique, rows), {"rows": rows, "values": values}
    mistakes: dict[str, Any] = {
        "Those are in order of first use. Sort them.": list(dict.fromkeys(rows.tolist())),
        "Those are the right rows, but a set does not keep them in rising order.": list(set(rows)),
        "Each row must appear only once.": np.sort(rows),
        "Return the rows first, and then their values.": sums,
        "Those are places in the short table. Return the row numbers.": np.unique(places),
    }
    hint = "List each row that was used once, in rising order."
    compare("rows", answer[0], unique, given=given, mistakes=mistakes, hint=hint, rtol=0)
    mistakes = {
        OVERWRITTEN: _last_only(np.zeros_like(sums), places, values),
        MEAN: sums / np.bincount(places)[:, None],
        "The columns were added together too. Sum over the uses only, on axis 0.": sums.sum(axis=1),
    }
    hint = "Each row gets the sum of all that was sent to it. Keep the sums in the rows' order."
    compare("values", answer[1], sums, given=given, mistakes=mistakes, hint=hint)
    if not all(map(np.array_equal, lent, (rows, values))):
        raise Wrong(
            "The result is right, but an input was changed, and both are borrowed. A row taken "
            "from an array shares its memory, so += on it writes to that array."
        )


def _parts(gradient: Any) -> list[Array]:
    if isinstance(gradient, mg.SparseRows):
        return [gradient.rows.numpy(), gradient.values.numpy()]
    return [gradient.copy()]


class _RowsWithoutPlus(mg.SparseRows):
    """The exercise is to write `+`, so the engine's own is switched off."""

    def __add__(self, other: Any) -> Any:
        raise Wrong("That uses the engine's + for SparseRows. Build the sum from rows and values.")

    __radd__ = __add__


def _random_gradient(rng: np.random.Generator, kind: str, height: int, width: int) -> Any:
    """Of quarters, so that every order of addition is exact. Sparse rows always have repeats."""
    count = height if kind == "dense" else int(rng.integers(height + 1, 10 * height + 1))
    values = (rng.integers(-40, 41, (count, width)) / 4).astype(np.float32)
    rows = rng.integers(height - 1, size=count)  # the last row is not used
    return values if kind == "dense" else _RowsWithoutPlus(rows, values, height)


def _dense(gradient: Any) -> Any:
    return gradient.to_dense().numpy() if isinstance(gradient, mg.SparseRows) else gradient


@exercise("All four sums match the engine's, sparse + sparse stays sparse, and no input changed.")
def check_add(rng: np.random.Generator, add: Function) -> None:
    for shape in [(10, 20), rng.integers(3, 10, 2).tolist()]:
        for done, kinds in enumerate(itertools.product(["dense", "sparse"], repeat=2)):
            name = " + ".join(kinds)
            try:
                _try_sum(add, name, *(_random_gradient(rng, kind, *shape) for kind in kinds))
            except Blank:
                raise Blank(f"{done} of 4 are right. Next, replace the ... for {name}.") from None


def _try_sum(add: Function, name: str, a: Any, b: Any) -> None:
    expected, before = add_gradients(a, b), _parts(a) + _parts(b)
    stays_sparse = isinstance(expected, mg.SparseRows)
    mistakes = {}
    if stays_sparse:
        a_rows, a_values, b_rows, b_values = before
        rows, values = np.concatenate([a_rows, b_rows]), np.concatenate([b_values, a_values])
        crossed = _dense(mg.SparseRows(rows, values, a.height))
        mistakes["The rows and the values must be joined in the same order."] = crossed
    elif "sparse" in name:
        dense, rows, values = before if name.startswith("dense") else _parts(b) + _parts(a)
        mistakes[OVERWRITTEN] = _last_only(dense, rows, values)
        overwritten = dense.copy()
        overwritten[rows] = values
        mistakes["The dense rows were overwritten. Their values count too."] = overwritten

    got = add(a, b)
    require_answer(got, name, NO_RESULT)
    if not all(map(np.array_equal, before, _parts(a) + _parts(b))):
        raise Wrong(f"{name} changed one of its inputs. They are borrowed: add into a copy.")
    if stays_sparse and isinstance(got, tuple | list) and len(got) == 2:
        raise Wrong(f"{name} gave a pair. Put its parts into an mg.SparseRows(...).")
    if isinstance(got, mg.SparseRows) and got.height != a.shape[0]:
        raise Wrong(f"{name} has height {got.height}, but a and b each have height {a.shape[0]}.")
    hint = "Every value of both gradients must reach its row."
    compare(f"({name})", _dense(got), _dense(expected), mistakes=mistakes, hint=hint)
    if isinstance(got, mg.SparseRows) != stays_sparse:
        due = "stay sparse" if stays_sparse else "be a dense array"
        raise Wrong(f"The numbers are right, but {name} should {due}.")
    if stays_sparse and a.height - 1 in got.rows.numpy():
        raise Wrong(f"The numbers are right, but {name} lists a row that neither a nor b lists.")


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
            for text in texts:
                cells += f'<span style="padding-right: 14px; {looks}">{text}</span>'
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
