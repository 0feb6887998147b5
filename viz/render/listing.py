"""A program's listing as a picture: one table, with a row for each line.

A forward op's number sits on a coloured tag, and the same tag stands beside its gradient ops.
Lines between them would need a lane for each op, and would not fit the page.
"""

import itertools
import textwrap
from typing import NamedTuple
from xml.etree.ElementTree import Element

import graphviz

from ..model.summaries import Record
from ..model.words import shorten
from .palette import COLOURS
from .pieces import LETTER, Piece, room, run_on, table, text
from .svg import Parts, finish_svg, hover

FONT = "Liberation Mono,Menlo,Consolas,monospace"
FIXED_LETTER = 7.3  # pixels, of 12-pixel text in any of those fonts
COLUMNS = 92  # a longer line wraps
TAG_COLUMNS = 18
MAX_INDENT = 16  # levels; deeper blocks would leave no room for their text
TAGS = [colour for role, colour in COLOURS.items() if role.startswith("tag")]
STATES = {  # of a row: its sign, the sign's colour, and the row's
    None: ("", "ink", "paper"),
    "running": ("▶", "running", "current"),
    "failed": ("✕", "failed", "marked"),
    "tied": ("∂", "gradient", "lit"),
}


class Progress(NamedTuple):
    """One step of a program's run. Its parts have a fixed size, so that the rows never move."""

    line: int | None
    failed: bool
    caption: list[str]
    caption_lines: int  # the most that any step needs


def listing_dot(rows: list[Record], progress: Progress | None = None) -> str:
    tied = sorted({row["gradient_of"] for row in rows} - {None})
    tags = {number: TAGS[i % len(TAGS)] for i, number in enumerate(tied)}
    markup, states = [], _states(rows, progress)
    for forward, group in itertools.groupby(enumerate(rows), lambda pair: pair[1]["gradient_of"]):
        cells = [
            _sign(states.get(number)) * bool(progress)
            + _number(number, tags)
            + _code(number, row, states.get(number))
            for number, row in group
        ]
        if forward is not None:
            words = shorten(f"∂ {forward + 1} {rows[forward]['op']}", TAG_COLUMNS, TAG_COLUMNS - 1)
            cells[0] = _cell([text(words)], bgcolor=tags[forward], rowspan=len(cells)) + cells[0]
        elif tied:
            cells[0] = f'<td rowspan="{len(cells)}"></td>{cells[0]}'
        markup += cells
    if tied:
        key = text("∂ n marks the gradient ops of line n.", "muted")
        markup.append(_cell([key], colspan=3 + bool(progress)))

    dot = graphviz.Digraph(graph_attr={"pad": "0.1", "bgcolor": COLOURS["paper"]})
    if progress:
        title, *lines = progress.caption
        width = COLUMNS * FIXED_LETTER + 8
        caption = room([text(title, "ink", "b"), *map(text, lines)], width, progress.caption_lines)
        dot.attr(label=f"<{caption.markup}>", labelloc="t", fontname=FONT, fontsize="12")
    body = "".join(f"<tr>{row}</tr>" for row in markup)
    label = f'<<table border="0" cellspacing="1" cellpadding="2">{body}</table>>'
    dot.node("listing", label, shape="plain", fontname=FONT, fontsize="12")
    return dot.source


def listing_svg(drawn: bytes, rows: list[Record]) -> str:
    """Each op gets the user's line as its hover text."""

    def mark(drawing: Element, parts: Parts) -> None:
        for (number,), group in parts["a_row"]:  # Graphviz makes a link of a cell with a tooltip
            row = rows[int(number)]
            line = ": ".join(filter(None, [row.get("place"), row.get("source")]))
            group[:] = [hover(line), *group.findall("a")[0]]
            group.set("data-box", number)

    return finish_svg(drawn, "The listing of a program", FONT, mark)


def _states(rows: list[Record], progress: Progress | None) -> dict[int | None, str]:
    if progress is None or progress.line is None:
        return {}
    state = "failed" if progress.failed else "running"
    return {rows[progress.line]["gradient_of"]: "tied", progress.line: state}


def _sign(state: str | None) -> str:
    sign, colour, _ = STATES[state]
    return f"<td>{room([text(sign, colour, 'b')], 16).markup}</td>"


def _number(number: int, tags: dict[int, str]) -> str:
    colour, fill = ("ink", tags[number]) if number in tags else ("muted", COLOURS["paper"])
    return _cell([text(f"{number + 1:>3}", colour)], align="right", bgcolor=fill)


def _code(number: int, row: Record, state: str | None) -> str:
    indent = " " + "│  " * min(row["depth"], MAX_INDENT)
    guides = text(indent, "faint")
    glued = row["text"].replace(": ", ":\0")  # so that a name stays with its type
    lines = textwrap.wrap(glued, COLUMNS - len(indent), subsequent_indent="    ")
    colour = "ink" if row["gradient_of"] is None else "gradient"
    pieces = [text(line.replace("\0", " "), colour) for line in lines]
    pieces = [run_on(guides, each) for each in pieces]
    # Graphviz keeps the id of a cell that has a tooltip, and outlines a cell that has a colour.
    fill = COLOURS[STATES[state][2]]
    return _cell(pieces, id=f"row {number}", tooltip=f"line {number + 1}", bgcolor=fill)


def _cell(lines: list[Piece], **attributes: object) -> str:
    """The width is stated, since Graphviz may measure with another font than the reader's."""
    width = round(max(line.width for line in lines) * FIXED_LETTER / LETTER) + 8
    settings = {"align": "left", "valign": "top", "width": width, **attributes}
    opening = " ".join(f'{name}="{value}"' for name, value in settings.items())
    content = lines[0] if len(lines) == 1 else table([[line] for line in lines])
    return f"<td {opening}>{content.markup}</td>"
