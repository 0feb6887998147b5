"""A stepper as one PDF, with a 16:9 slide for each step.

Graphviz draws a slide's caption and its figure apart, so that the caption stays large however
much the figure must shrink.
"""

import io
import os
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import graphviz

from ...saving.files import write_whole
from ..render.dot import FONT
from ..render.layout import render
from ..render.pieces import stack, text
from .picture import Picture

if TYPE_CHECKING:
    from pypdf import PageObject

MAX_PAGES = 300
WIDTH, HEIGHT = 960, 540  # points
CAPTION_LINES = 24
LEGIBLE, LARGEST = 0.75, 1.6  # how much 12-point text may shrink, and grow

Area = tuple[float, float, float, float]  # left, top, width and height
# The letters in a line of the caption, its place, and the figure's. It is above or beside that.
ABOVE = 100, (24, 18, 912, 205), (24, 225, 912, 300)
BESIDE = 54, (24, 18, 450, 504), (484, 18, 452, 504)


class Slide:
    """A picture whose caption can be set apart from its figure."""

    caption: list[str]

    def figures(self) -> Iterator[str]:
        """Ways to draw it with no caption, as DOT. The fullest comes first."""
        raise NotImplementedError


def wrapped(lines: list[str], letters: int) -> list[str]:
    pieces = [p for line in lines for p in textwrap.wrap(line, letters, subsequent_indent=" " * 8)]
    return pieces if len(pieces) <= CAPTION_LINES else [*pieces[: CAPTION_LINES - 1], "…"]


def text_dot(lines: list[str], font: str = FONT, bold: int = 0) -> str:
    """Lines of text, of which one is bold."""
    pieces = [text(line, style="b" * (at == bold)) for at, line in enumerate(lines)]
    dot, label = graphviz.Digraph(), f"<{stack(pieces, padding=1).markup}>"
    dot.node("text", label, shape="plain", fontname=font, fontsize="12")
    return dot.source


def save_deck(path: str | os.PathLike[str], stills: Callable[[int], Picture], count: int) -> None:
    """Write a page for each of `count` steps. If that fails, an older file stays whole."""
    from pypdf import PdfWriter  # slow to import, and needed only here

    if Path(path).suffix.lower() != ".pdf":
        raise ValueError(f"A deck of all the steps is a PDF, so end {os.fspath(path)!r} with .pdf.")
    if count > MAX_PAGES:
        raise ValueError(
            f"A deck has at most {MAX_PAGES} pages, and this would have {count:,}. Step through "
            "an earlier result, or set index and save the steps that you need one by one."
        )
    deck, file = PdfWriter(), io.BytesIO()
    for index in range(count):
        page, picture = deck.add_blank_page(WIDTH, HEIGHT), stills(index)
        assert isinstance(picture, Slide)  # only the picture of the whole graph is none
        _lay_out(page, picture)
        page.compress_content_streams()
    deck.compress_identical_objects()
    deck.write(file)
    write_whole(path, file.getvalue())


def _lay_out(page: "PageObject", slide: Slide) -> None:
    """With the first figure that is legible, or else the one that shrinks least."""
    choices = []
    for figure in map(_drawn, slide.figures()):
        choices += [(_scale(figure, layout[2]), figure, layout) for layout in (ABOVE, BESIDE)]
        if max(scale for scale, _, _ in choices) >= LEGIBLE:
            break
    _, figure, (letters, caption_area, figure_area) = max(choices, key=lambda choice: choice[0])
    _place(page, _drawn(text_dot(wrapped(slide.caption, letters))), caption_area)
    _place(page, figure, figure_area)


def _drawn(source: str) -> "PageObject":
    from pypdf import PdfReader

    source = source.replace("{", "{margin=0;", 1)  # or a PDF gets half an inch all round
    return PdfReader(io.BytesIO(render(source, "pdf"))).pages[0]


def _scale(part: "PageObject", area: Area) -> float:
    return min(area[2] / part.mediabox.width, area[3] / part.mediabox.height, LARGEST)


def _place(page: "PageObject", part: "PageObject", area: Area) -> None:
    scale = _scale(part, area)
    bottom = HEIGHT - area[1] - scale * part.mediabox.height
    page.merge_transformed_page(part, (scale, 0, 0, scale, area[0], bottom))
