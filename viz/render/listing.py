"""A program's listing as a picture: one table, with a row for each line.

A forward op's number sits on a coloured tag, and the same tag stands beside its gradient ops.
Lines between them would need a lane for each op, and would not fit the page.
"""

import itertools
import textwrap
from xml.etree.ElementTree import Element

import graphviz

from ..model.summaries import Record
from ..model.words import shorten
from .labels import LETTER, Piece, table, text
from .palette import COLOURS
from .svg import Parts, finish_svg, hover

FONT = "Liberation Mono,Menlo,Consolas,monospace"
FIXED_LETTER = 7.3  # pixels, of 12-pixel text in any of those fonts
COLUMNS = 92  # a longer line wraps
TAG_COLUMNS = 18
MAX_INDENT = 16  # levels; deeper blocks would leave no room for their text
TAGS = [colour for role, colour in COLOURS.items() if role.startswith("tag")]


def listing_dot(rows: list[Record]) -> str:
    tied = sorted({row["gradient_of"] for row in rows} - {None})
    tags = {number: TAGS[i % len(TAGS)] for i, number in enumerate(tied)}
    markup = []
    for forward, group in itertools.groupby(enumerate(rows), lambda pair: pair[1]["gradient_of"]):
        cells = [_number(number, tags) + _code(number, row) for number, row in group]
        if forward is not None:
            words = shorten(f"∂ {forward + 1} {rows[forward]['op']}", TAG_COLUMNS, TAG_COLUMNS - 1)
            cells[0] = _cell([text(words)], bgcolor=tags[forward], rowspan=len(cells)) + cells[0]
        elif tied:
            cells[0] = f'<td rowspan="{len(cells)}"></td>{cells[0]}'
        markup += cells
    if tied:
        markup.append(_cell([text("∂ n marks the gradient ops of line n.", "muted")], colspan=3))

    dot = graphviz.Digraph(graph_attr={"pad": "0.1", "bgcolor": COLOURS["paper"]})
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


def _number(number: int, tags: dict[int, str]) -> str:
    colour, fill = ("ink", tags[number]) if number in tags else ("muted", COLOURS["paper"])
    return _cell([text(f"{number + 1:>3}", colour)], align="right", bgcolor=fill)


def _code(number: int, row: Record) -> str:
    indent = " " + "│  " * min(row["depth"], MAX_INDENT)
    guides = text(indent, "faint")
    glued = row["text"].replace(": ", ":\0")  # so that a name stays with its type
    lines = textwrap.wrap(glued, COLUMNS - len(indent), subsequent_indent="    ")
    colour = "ink" if row["gradient_of"] is None else "gradient"
    pieces = [text(line.replace("\0", " "), colour) for line in lines]
    pieces = [Piece(guides.markup + each.markup, guides.width + each.width) for each in pieces]
    # Graphviz keeps the id of a cell that has a tooltip, and outlines a cell that has a colour.
    return _cell(pieces, id=f"row {number}", tooltip=f"line {number + 1}", bgcolor=COLOURS["paper"])


def _cell(lines: list[Piece], **attributes: object) -> str:
    """The width is stated, since Graphviz may measure with another font than the reader's."""
    width = round(max(line.width for line in lines) * FIXED_LETTER / LETTER) + 8
    settings = {"align": "left", "valign": "top", "width": width, **attributes}
    opening = " ".join(f'{name}="{value}"' for name, value in settings.items())
    content = lines[0] if len(lines) == 1 else table([[line] for line in lines])
    return f"<td {opening}>{content.markup}</td>"
