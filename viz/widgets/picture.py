"""Pictures that a notebook shows and a file keeps.

A picture is a snapshot. It holds plain records, so it neither changes the graph nor keeps it alive.
"""

import base64
import hashlib
import html
import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from ...saving.files import write_whole
from ..model.graph import Graph
from ..model.summaries import Record
from ..render.dot import to_dot
from ..render.layout import render
from ..render.listing import Progress, listing_dot, listing_svg
from ..render.style import Style
from ..render.svg import graph_svg, hover_areas, size_of
from ..render.tiles import with_cells

NOTEBOOK_WIDTH = 900
MAX_PNG_SIDE = 16_000  # it is drawn at twice this, and Cairo stops at 32,767 pixels
MAX_PNG_AREA = 25_000_000


class Picture(ABC):
    """What `draw` returns. A notebook shows it in its own theme, and never shrinks it."""

    @property
    @abstractmethod
    def source(self) -> str:
        """The picture in Graphviz's DOT language. The same graph gives the same text."""

    @cached_property
    @abstractmethod
    def svg(self) -> str:
        """The picture as an SVG document."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a .svg, .png, .pdf or .dot file. If that fails, an older file stays whole.

        A PNG is drawn at double size. Before that it may have 16,000 pixels a side, and 25,000,000
        in all. Save a larger picture as SVG.

        An SVG file follows the reader's colour scheme, and PNG and PDF are light. An SVG placed
        inline in your own page is dark inside an element of class `mg-dark`, and takes its colours
        from CSS variables such as `--mg-graph-leaf`, which viz/render/palette.py lists.
        """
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


class GraphPicture(Picture):
    """The picture of a tensor's graph, in the first folding that fits, or else the narrowest.

    **Names.** A box takes the first that it has of: its `name=` or its place in a module, a
    variable that holds it, the variable that it was assigned to, its expression, and its layer or
    op. The last is all there is where Python kept no source, as under `exec`. A variable that held
    several values gives `h₁`, `h₂` and at last `h`, and a long expression becomes `add₃`. Hover
    over a box for its op, its settings, its line and its whole name, which the box cuts at 6 lines
    of 32 characters.

    **Values.** Up to 12 elements are shown as numbers, to four digits at most. More are tiles on
    their own scale, one for each matrix in the last two axes: blue is negative, orange positive,
    grey zero, and black (yellow in a dark theme) NaN or infinite. What does not fit is shown as its
    first tiles or as the means of blocks, and the box says so. The range is that of all the finite
    elements. The legend names the usual dtype, unless that is float64.

    **Gradients.** A leaf shows its `.grad`, which adds up over passes, and a result shows what it
    got in the latest pass. A sparse gradient is two tables: the rows as they were sent, and the
    merged table, of which the first 8 touched rows are listed.

    - *not yet* means that no pass has computed this gradient. **None** means that a pass has run,
      but nothing arrived, or `.grad` was reset.
    - *(not kept)* marks a large result that was made outside `viz.remember()`. A model's picture
      says this, and *not yet*, only once, in its legend.
    - *changed since it was used* marks a leaf that was written to after the forward pass, and shows
      its value now. A write to your own NumPy array of more than 64 elements shows without
      this note.
    - *grad is from before* means that no pass has run through this graph.
    - *again* marks a repeat of a box that is drawn in full elsewhere: a leaf with more than 3 uses,
      or a result with more than 12 uses.

    A bar shows a gradient's norm, on one log scale for the whole picture, and is empty for zero or
    None. A fold's bar is for its parameters. If the gradients inside it differ more than 1,000
    times, it has upright bars from its start to its end. `frozen`, `detached` and `no gradient`
    mark what backward cannot reach.

    **Edges.** Each operand has an arrow, which is pale if no gradient goes back along it. A
    broadcast shows the sum that undoes it, and `detach()` is a red dashed line that ends in a bar.

    **Frames** nest up to 20 deep. One holds a call of a module with the parameters that only it
    uses, a turn of a `while_loop`, a checkpoint, what a rule made under `create_graph=True` (tinted
    by order, up to the third), or the arm of a `cond` that ran. The other arm is a dashed ghost.
    A dashed edge from an operand to the result marks the zeros that it is sent. In a checkpoint,
    `recomputed: h` means that a rule needs `h`, which is not held.

    **A fold** gives its last result, the ops that it hides, and its parameters with the norm of all
    their gradients together. It names the first boxes inside that hold NaN or an infinity, other
    than one that you put there, as in an attention mask.

    **A tensor array** shows up to 6 slots at each read and write. The one in use is lit, and those
    not yet written are dashed, as is one whose write does not lead to the output. A small dotted
    box is a whole array as it enters or leaves a `cond`.
    """

    def __init__(self, choices: Sequence[Graph], style: Style) -> None:
        self._choices, self._style = choices, style

    def _dot(self, graph: Graph, style: Style) -> str:
        return to_dot(graph, style)

    @cached_property
    def _chosen(self) -> tuple[Graph, str]:
        tried = []
        for graph in self._choices:  # only a layout can tell how wide it is
            tried.append((graph, graph_svg(render(self._dot(graph, self._style), "svg"), graph)))
            if size_of(tried[-1][1])[0] <= NOTEBOOK_WIDTH:
                break
        return min(tried, key=lambda choice: size_of(choice[1])[0])

    @property
    def graph(self) -> Graph:
        """The choice that is drawn."""
        return self._choices[0] if len(self._choices) == 1 else self._chosen[0]

    @property
    def source(self) -> str:
        return with_cells(self._dot(self.graph, self._style))

    @cached_property
    def svg(self) -> str:
        """The picture as an SVG document."""
        return self._chosen[1]

    def __repr__(self) -> str:
        graph = self.graph
        output = next(box for box in graph.boxes if box.id == graph.output)
        name = output.hidden.last if output.hidden else output.name
        return f"<picture of {name!r}: {len(graph.boxes)} boxes, {len(graph.edges)} edges>"


class ProgramPicture(Picture):
    """The picture of a program: the lines of `print(program)`, numbered.

    Gradient ops are purple, and the tag `∂ 3 tanh` stands beside those of line 3. Hover over an op
    for the line of your code that made it.
    """

    def __init__(self, rows: list[Record], progress: Progress | None = None) -> None:
        self._rows, self._progress = rows, progress

    @property
    def source(self) -> str:
        return listing_dot(self._rows, self._progress)

    @cached_property
    def svg(self) -> str:
        """The picture as an SVG document."""
        return listing_svg(render(self.source, "svg"), self._rows)

    def __repr__(self) -> str:
        ops = [row for row in self._rows if "op" in row]
        gradients = sum(row["gradient_of"] is not None for row in ops)
        return f"<picture of a program: {len(ops)} ops, {gradients} of them for gradients>"
