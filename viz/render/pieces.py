"""Text and tables, the parts of Graphviz's HTML-like labels.

Every piece comes with a rough width in pixels, so that the picture can choose its direction before
it is laid out. All text passes through `text`, which keeps it text.
"""

import html
from typing import NamedTuple

from ..model.words import printable
from .palette import COLOURS

LETTER, LINE = 6.6, 16  # of 12-pixel text
WIDE_LETTER = 7.8  # enough in any font, for a place that cannot grow


class Piece(NamedTuple):
    markup: str
    width: float


def text(words: str, colour: str = "ink", style: str = "") -> Piece:
    """One line. `style` is "b" or "i"."""
    words = printable(words).replace("\n", " ") or " "  # Graphviz refuses an empty element
    markup = html.escape(words).replace("\\", "\\\\").replace("]", "&#93;")
    if style:
        markup = f"<{style}>{markup}</{style}>"
    return Piece(f'<font color="{COLOURS[colour]}">{markup}</font>', LETTER * len(words))


def table(
    rows: list[list[Piece]], align: str = "left", gap: int = 0, padding: int = 0, first: str = ""
) -> Piece:
    """Pieces in rows and columns, `gap` pixels apart. The first column aligns by `first`."""
    spacer = f'<td width="{gap}"></td>' if gap else ""
    cells = [
        spacer.join(
            f'<td align="{align if i else first or align}" valign="top">{p.markup}</td>'
            for i, p in enumerate(row)
        )
        for row in rows
    ]
    widths = [max(row[i].width for row in rows if i < len(row)) for i in range(len(rows[0]))]
    body = "".join(f"<tr>{row}</tr>" for row in cells)
    width = sum(widths) + gap * (len(widths) - 1)
    return Piece(f'<table border="0" cellspacing="0" cellpadding="{padding}">{body}</table>', width)


def spread(left: Piece, right: Piece) -> Piece:
    markup = (
        '<table border="0" cellspacing="0" cellpadding="0"><tr>'
        f'<td align="left" valign="top">{left.markup}</td><td width="10"></td>'
        f'<td align="right" valign="top">{right.markup}</td></tr></table>'
    )
    return Piece(markup, left.width + 10 + right.width)


def stack(pieces: list[Piece], padding: int = 0) -> Piece:
    return table([[piece] for piece in pieces], padding=padding)


def run_on(*pieces: Piece) -> Piece:
    """Texts on one line."""
    return Piece("".join(each.markup for each in pieces), sum(each.width for each in pieces))


def fixed(rows: list[str], width: float, height: float, align: str = "left") -> Piece:
    """Rows of cells in a table whose size does not depend on what they hold."""
    return Piece(
        f'<table border="0" cellspacing="0" cellpadding="0" align="{align}" fixedsize="true" '
        f'width="{width:.0f}" height="{height}">{"".join(f"<tr>{r}</tr>" for r in rows)}</table>',
        width,
    )


def room(lines: list[Piece], width: float, count: int = 1) -> Piece:
    """A place for `count` lines, whether or not there are that many."""
    lines = lines + [text("")] * (count - len(lines))
    return fixed([f'<td align="left">{line.markup}</td>' for line in lines], width, count * LINE)


def swatch(fill: str, width: float, height: float, more: str = "") -> str:
    """A cell of one colour, with nothing in it."""
    size = f'width="{width}" height="{height}" fixedsize="true"'
    return f'<td {more}bgcolor="{COLOURS[fill]}" {size}></td>'


def cell(piece: Piece, fill: str | None, more: str = "") -> str:
    paint = f' bgcolor="{COLOURS[fill]}"' if fill else ""
    return f"<td{paint} {more}>{piece.markup}</td>"
