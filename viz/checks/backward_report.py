"""What `check_backward` returns: plain data, which shows as text or as HTML."""

import math
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from ..model.numbers import Array
from ..model.words import format_number, prose
from ..render.palette import COLOURS, SHADES
from .comparing import Gradient
from .showing import GREEN, GREY, RED, Shown

ROWS, COLUMNS = 6, 5  # of the numbers that are shown

# A sign for the terminal, and a sign and a colour for the notebook.
LOOKS = {
    "right": ("ok", "✓", f"{GREEN}22"),
    "wrong": (">>", "✗", f"{RED}44"),
    "suspect": ("?", "?", f"{RED}22"),
    "": ("", "", "none"),
}
CODE = "font:13px/1.6 var(--jp-code-font-family,monospace)"
ROW = "display:flex;flex-wrap:wrap;padding:0 4px;max-width:860px"
PLAIN = f"{CODE};white-space:pre-wrap;color:inherit;background:none;padding:0"


class Mark(NamedTuple):
    """One line of the student's source."""

    number: int
    code: str
    look: str
    words: str


class Window(NamedTuple):
    title: str
    numbers: Array  # a matrix
    stars: Any = False  # which of them are wrong

    def cells(self) -> Array:
        words = np.vectorize(format_number)(self.numbers)
        return np.char.add(np.where(self.stars, "*", ""), words)


def windows_on(wrong: Gradient) -> list[Window]:
    """The student's numbers and the true ones, round the first element that differs."""
    name, got, truth, place = wrong.assigned.name, wrong.got, wrong.truth, wrong.first_difference

    def window(title: str, shape: tuple[int, ...], at: Callable[[Any], Any]) -> Window:
        index: list[Any] = [int(n) for n in np.unravel_index(place, shape)]
        for axis, room in [(-1, COLUMNS), (-2, ROWS)][: len(shape)]:
            start = max(0, min(index[axis], shape[axis] - room))
            index[axis] = slice(start, min(start + room, shape[axis]))
        places = np.atleast_2d(np.arange(math.prod(shape)).reshape(shape)[tuple(index)])
        words = ", ".join(f"{i.start}:{i.stop}" if isinstance(i, slice) else str(i) for i in index)
        part = f"[{words}]" if places.size < math.prod(shape) else ""
        return Window(f"{title} {name}{part}", np.vectorize(at, [float])(places))

    yours, true = window("your", got.shape, got.item), window("the true", truth.shape, truth.at)
    if wrong.fits:
        stars = ~(abs(yours.numbers - true.numbers) <= truth.rtol * abs(true.numbers).max())
        yours = Window(f"{yours.title} (* is wrong)", yours.numbers, stars)
    return [yours, true]


@dataclass(eq=False, repr=False)
class BackwardReport(Shown):
    """What `check_backward` found. It is true if `ok` is.

    - `ok` says whether every gradient that `backward` gave is right.
    - `first` is the name, in `backward`, of the first wrong gradient, or None.
    - `lines` has the numbers of the lines that may be at fault, in their file or cell.
    - `verdict` has the sentences that say what is wrong, and `notes` those on how it was checked.
    """

    ok: bool
    first: str | None
    lines: list[int]
    verdict: list[str]
    notes: list[str]
    _marks: list[Mark]
    _windows: list[Window]

    def colour(self) -> str:
        is_at_fault = any(mark.look in ("wrong", "suspect") for mark in self._marks)
        return GREEN if self.ok else RED if is_at_fault else GREY  # grey if it is unfinished

    def text(self) -> str:
        verdict = [each if each[0] == " " else textwrap.fill(each, 88) for each in self.verdict]
        width = min(56, max((len(mark.code) for mark in self._marks), default=0))
        listing = [
            f"{LOOKS[look][0]:>2} {number:>4}  {code:{width}}  {words and '<-'} {words}"
            for number, code, look, words in self._marks
        ]
        blocks = []
        for window in self._windows:
            title, rows = window.title, ["".join(f"{x:>10}" for x in row) for row in window.cells()]
            blocks.append([f"{row:{max(len(title), len(rows[0]))}}" for row in [title, *rows]])
        gap = " " * len(blocks[0][0]) if blocks else ""
        beside = [f"{yours or gap}  |  {true or ''}" for yours, true in zip_longest(*blocks)]
        notes = [textwrap.fill(f"Note: {note}", 88) for note in self.notes]
        parts = filter(None, [verdict, listing, beside, notes])
        return "\n\n".join("\n".join(line.rstrip() for line in part) for part in parts)

    def html(self) -> str:
        title, *rest = (
            f'<code style="white-space:pre-wrap">{escape(each.strip())}</code>'
            if each[0] == " "
            else prose(each)
            for each in self.verdict
        )
        rows = ""
        for number, code, look, words in self._marks:
            _, sign, tint = LOOKS[look]
            cells = f'<code style="{PLAIN}">{sign:1} {number:>3}  {escape(code)}</code>'
            cells += f'<span style="margin-left:auto;padding-left:2em">{prose(words)}</span>'
            rows += f'<div style="{ROW};background:{tint}">{cells}</div>'
        numbers = np.concatenate([[0], *(window.numbers.ravel() for window in self._windows)])
        largest = abs(numbers[np.isfinite(numbers)]).max() or 1.0
        tiles = "".join(_tiles(window, largest) for window in self._windows)
        notes = "".join(f'<div style="opacity:.75">{prose(note)}</div>' for note in self.notes)
        return (
            f"<div>{'<br>'.join([f'<b>{title}</b>', *rest])}</div>"
            f'<div style="margin:8px 0">{rows}</div>'
            f'<div style="display:flex;flex-wrap:wrap;gap:0 24px">{tiles}</div>{notes}'
        )


def _tiles(window: Window, largest: float) -> str:
    """Both windows share one scale, so equal numbers have equal colours."""
    cells = ""
    for number, words in zip(window.numbers.flat, window.cells().flat, strict=True):
        colour = COLOURS[f"heat-{'plus' if number > 0 else 'minus'}-{SHADES}"]
        strength = round(160 * abs(number) / largest) if np.isfinite(number) else 0
        style = f"background:{colour}{strength:02x};outline:1px solid #8883;padding:2px 4px"
        cells += f'<div style="{style};text-align:right">{words}</div>'
    grid = f"display:grid;grid-template-columns:repeat({window.numbers.shape[1]},auto);{CODE}"
    grid += ";white-space:nowrap;width:max-content;margin-bottom:8px"
    return f'<div>{prose(window.title)}<div style="{grid}">{cells}</div></div>'
