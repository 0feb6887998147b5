"""`draw`: the graph behind a tensor, as a picture that a notebook shows and a file keeps.

A picture is a snapshot. It holds plain records, so it neither changes the graph nor keeps it alive.
"""

import base64
import gc
import hashlib
import html
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from ..core.meta import AutogradMeta
from ..core.tensor import Tensor
from ..files import write_whole
from ..program.program import Program
from .dot import to_dot
from .focus import focus_on
from .folding import UNFOLD_LESS, Fill, check_depth, fold
from .graph import FIRST_BOXES, MAX_BOXES, Graph
from .layout import render, to_svg
from .records import DRAW_LESS, outline
from .svg import hover_areas, size_of

MAX_FOLDED = 1_000_000  # boxes in a graph, before it is folded
NOTEBOOK_WIDTH = 900
MAX_REFOLDED = 5_000  # boxes in a graph that is folded several ways, to find one that fits
MAX_PNG_SIDE = 16_000  # it is drawn at twice this, and Cairo stops at 32,767 pixels
MAX_PNG_AREA = 25_000_000


class Picture:
    """What `draw` returns. A notebook shows it."""

    def __init__(self, graph: Graph, *smaller: Graph) -> None:
        self._choices = (graph, *smaller)
        self._svg: str | None = None

    @cached_property
    def _graph(self) -> Graph:
        """The most open choice that fits the page, or the narrowest. Only a layout can tell."""
        if len(self._choices) == 1:
            return self._choices[0]
        tried = []
        for graph in self._choices:
            svg = to_svg(graph)
            tried.append((size_of(svg)[0], svg, graph))
            if tried[-1][0] <= NOTEBOOK_WIDTH:
                break
        _, self._svg, graph = min(tried, key=lambda choice: choice[0])
        return graph

    @property
    def source(self) -> str:
        """The picture in Graphviz's DOT language."""
        return to_dot(self._graph)

    @property
    def svg(self) -> str:
        """The picture as an SVG document."""
        graph = self._graph
        if self._svg is None:
            self._svg = to_svg(graph)
        return self._svg

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .svg, .png, .pdf or .dot file. If that fails, an older file stays whole."""
        format = Path(path).suffix.lower().removeprefix(".")
        if format not in ("svg", "png", "pdf", "dot"):
            raise ValueError(
                f"Cannot tell the format of {os.fspath(path)!r}. End the name with .svg, .png, "
                ".pdf or .dot."
            )
        if format == "png":
            width, height = size_of(self.svg)
            if max(width, height) > MAX_PNG_SIDE or width * height > MAX_PNG_AREA:
                raise ValueError(
                    f"At {width:,} by {height:,} pixels this picture is too large for a readable "
                    "PNG. Save it as .svg."
                )
        if format in ("png", "pdf"):
            write_whole(path, render(self.source, format))
        else:
            write_whole(path, (self.svg if format == "svg" else self.source).encode())

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> dict[str, str]:
        return {"image/svg+xml": self.svg, "text/html": self._html()}

    def _html(self) -> str:
        """The SVG at full size in a frame that scrolls.

        Viewers of untrusted notebooks strip inline SVG, and an image shows none of its own hover
        text. So this is an image, with a map that gives the hover text back.
        """
        name = "mg-" + hashlib.sha256(self.svg.encode()).hexdigest()[:12]
        areas = "".join(
            f'<area shape="rect" coords="{",".join(map(str, box))}" title="{html.escape(text)}">'
            for box, text in hover_areas(self.svg)
        )
        data, (width, height) = base64.b64encode(self.svg.encode()).decode(), size_of(self.svg)
        frame = "overflow:auto" + ";max-height:800px" * (height > 2400 or width > 1100)
        return (
            f'<div style="{frame}"><img src="data:image/svg+xml;base64,{data}" usemap="#{name}" '
            f'alt="{html.escape(repr(self))}" width="{width}" height="{height}" '
            f'style="max-width:none"><map name="{name}">{areas}</map></div>'
        )

    def __repr__(self) -> str:
        graph = self._graph
        output = next(box for box in graph.boxes if box.id == graph.output)
        name = output.hidden.last if output.hidden else output.name
        return f"<picture of {name!r}: {len(graph.boxes)} boxes, {len(graph.edges)} edges>"


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Python's collector would search the whole graph again and again while its records grow."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def draw(
    output: Tensor | Program,
    *,
    saved: bool = False,
    depth: int | Literal["all"] | None = None,
    focus: Tensor | None = None,
) -> Picture:
    """Draw the graph that leads to `output`, before or after `backward()`.

    Above 60 boxes, modules, loops and repeated ops are folded. `depth=n` opens n levels of folds,
    and `depth="all"` every one. `focus=tensor` keeps only the paths from that tensor to `output`.
    With `saved`, each box also lists what its node saved for the backward pass. Given a program,
    draw its listing.
    """
    check_depth(depth)
    if isinstance(output, Program):
        if saved:
            raise TypeError(
                "saved=True is for a tensor's graph. To see what a program holds, use "
                "viz.stepper(program, inputs=...)."
            )
        if depth is not None or focus is not None:
            raise TypeError("depth and focus are for a tensor's graph. A program is listed whole.")
        from .listing.lines import record_lines
        from .listing.picture import ProgramPicture  # it builds on this module

        return ProgramPicture(record_lines(output)[0])
    whole = depth == "all" and focus is None
    limit, way_out = (MAX_BOXES, UNFOLD_LESS) if whole else (MAX_FOLDED, DRAW_LESS)
    with _collector_paused():
        graph, ids, fill = outline(output, saved=saved, max_boxes=limit, way_out=way_out)
        if focus is not None:
            graph = focus_on(graph, ids, focus)
        if depth is None:
            return _first_picture(graph, fill)
        return Picture(fold(graph, depth, fill).graph)


def draw_marked(output: Tensor, marks: dict[AutogradMeta, str]) -> Picture:
    """The first picture, with these values lit, each under its text.

    Folds open to show them, earlier marks first. A mark that stays hidden lights its fold, and
    one that is not in the graph is left out.
    """
    with _collector_paused():
        graph, ids, fill = outline(output, max_boxes=MAX_FOLDED)
        texts = {ids[meta]: words or "look here" for meta, words in marks.items() if meta in ids}
        for box in graph.boxes:
            box.mark = texts.get(box.id, "")
        return _first_picture(graph, fill, list(texts))


def _first_picture(graph: Graph, fill: Fill, wanted: Sequence[str] = ()) -> Picture:
    """As much open as fits 60 boxes, with two less open choices in case that is too wide."""
    choices = [fold(graph, None, fill, wanted).graph]
    if FIRST_BOXES < len(graph.boxes) <= MAX_REFOLDED:
        for _ in range(2):
            count = len(choices[-1].boxes)
            smaller = fold(graph, None, fill, wanted, room=count * 3 // 4).graph
            choices += [smaller] * (len(smaller.boxes) < count)
    return Picture(*choices)
