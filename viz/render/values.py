"""A value or a gradient within a label: numbers, tiles, sparse rows, or norm and range."""

import math

from ..model.graph import Box
from ..model.summaries import NOT_KEPT, NOT_YET, Shape, Summary, describe, grid_for, kind_for
from ..model.words import format_number
from .palette import COLOURS
from .pieces import LINE, Piece, cell, fixed, spread, stack, swatch, table, text
from .style import Style
from .tiles import letters_of, thumbnail_for, tiles_blank

COLUMN = 58  # of a gradient that is yet to come: wide enough for "-1.23e-10"
NORM_WIDTH = 92  # and for "norm 1.23e-10"
RANGE_WIDTH = 124  # and for "-0.00123 to 0.00123"


def value_and_gradient(box: Box, style: Style) -> list[Piece]:
    """The value and the gradient: side by side if they are tall, or one above the other."""
    value, gradient = box.value, box.gradient
    titles = text("value", "muted"), text(style.slope, "gradient")
    kind, (height, width) = kind_for(box.shape), grid_for(box.shape)
    above = kind == "numbers" and height <= width
    fields = []
    if value is not None and says_something(value, style):
        fields.append((titles[0], shown(value, "ink", style)))
    if gradient is not None and style.blank_gradients:
        if above and box.shape and value and "cells" in value:
            fields = [(titles[0], in_columns(number_rows(value, "ink"), box.shape))]
        fields.append((titles[1], gradient_place(box.id, box.shape, style)))
    elif gradient is not None and "rows" in gradient:
        sparse = [text("grad, as sparse rows", "gradient"), shown(gradient, "gradient", style)]
        return [*(spread(*field) for field in fields), *sparse]
    elif above and box.shape and value and gradient and "cells" in value and "cells" in gradient:
        return [_one_table(titles, number_rows(value, "ink"), number_rows(gradient, "gradient"))]
    elif gradient is not None and says_something(gradient, style):
        fields.append((titles[1], shown(gradient, "gradient", style)))
    if above or not fields:
        return [spread(*field) for field in fields]
    return [table([list(row) for row in zip(*fields, strict=True)], gap=14)]


def _one_table(titles: tuple[Piece, Piece], *grids: list[list[Piece]]) -> Piece:
    """Two grids that share their columns, so that each gradient stands under its value."""
    rows = [
        [text("") if place else title, *row]
        for title, grid in zip(titles, grids, strict=True)
        for place, row in enumerate(grid)
    ]
    return table(rows, "right", gap=8, first="left")


def says_something(summary: Summary, style: Style) -> bool:
    """Nearly every box of a real model would repeat these, so its legend says them once."""
    return not (style.narrow and summary in (NOT_KEPT, NOT_YET))


def cells_in(summary: Summary) -> int:
    """How many coloured cells a box draws for it."""
    return math.prod(thumbnail_for(tuple(summary["shape"])).grid) if "tiles" in summary else 0


def shown(summary: Summary, colour: str, style: Style) -> Piece:
    kind = summary["kind"]
    if kind == "none":
        return text("None", colour, "b")
    if kind == "not computed yet":
        return text("not yet", "muted", "i")
    if kind == "not kept":
        return text("(not kept)", "muted")
    if "rows" in summary:
        parts = summary["rows"].values()
        height = max(len(part["lines"]) for part in parts)
        return table([[_row_table(part, height) for part in parts]], gap=10)
    if kind == "numbers":
        rows = number_rows(summary, colour)
        return rows[0][0] if len(rows) == len(rows[0]) == 1 else table(rows, "right", gap=8)
    lines = [number(line, colour) for line in describe(summary)]
    if kind == "heatmap" and style.heat_maps:
        return _tiles(letters_of(summary), tuple(summary["shape"]), lines[-1])
    return stack(lines) if len(lines) > 1 else lines[0]


def number(words: str, colour: str) -> Piece:
    return text(words, "alarm", "b") if "nan" in words or "inf" in words else text(words, colour)


def number_rows(summary: Summary, colour: str) -> list[list[Piece]]:
    """A vector that wraps is punctuated as a list, or it would read as a matrix."""
    rows = summary["cells"]
    if len(summary["shape"]) == 1 and len(rows) > 1:
        rows = [[f"{each}," for each in row] for row in rows]
        rows[0][0], rows[-1][-1] = f"[{rows[0][0]}", f"{rows[-1][-1][:-1]}]"
    return [[number(each, colour) for each in row] for row in rows] or [[text("empty", "muted")]]


def norm(summary: Summary, colour: str) -> Piece:
    return number(f"norm {format_number(summary['whole_norm'])}", colour)


def in_columns(rows: list[list[Piece]], shape: Shape) -> Piece:
    """Numbers in the columns that a blank has, so that a gradient lines up under its value."""
    height, width = grid_for(shape)
    column = _column(shape)
    size = f'align="right" width="{column}" height="{LINE}" fixedsize="true"'
    cells = ["".join(cell(piece, None, size) for piece in row) for row in rows]
    return fixed(cells, width * column, max(height, 1) * LINE, "right")


def _column(shape: Shape) -> int:
    return COLUMN + 6 * (len(shape) == 1 and grid_for(shape)[0] > 1)  # for a list's commas


def gradient_place(box: str, shape: Shape, style: Style, one_line: bool = False) -> Piece:
    """Room for a gradient: blank for a script to paint, or with what a `Moment` has for it."""
    kind, (rows, columns) = kind_for(shape), grid_for(shape)
    if shape and one_line:
        kind, width, height = "norm", NORM_WIDTH, LINE
    elif kind == "numbers":
        width, height = columns * _column(shape), max(rows, 1) * LINE
    else:
        thumbnail = thumbnail_for(shape)
        width, height = RANGE_WIDTH, thumbnail.size[1] + LINE * (1 + len(thumbnail.tiling.caveats))
    if style.moment is None:
        return fixed([swatch("blank", width, height)], width, height, "right")
    value = style.moment.gradients.get(box)
    piece = _painted(value, kind, shape) if value else text("not yet", "muted", "i")
    return fixed([cell(piece, None, f'align="right" width="{width}"')], width, height, "right")


def _painted(value: Summary, kind: str, shape: Shape) -> Piece:
    """What `paintValue` in values.js would draw, of a value as a recording stores it."""
    if "norm" not in value:  # a scalar, or None
        return number(value["text"], "gradient")
    if kind == "norm":
        return number(f"norm {value['norm']}", "gradient")
    if kind == "numbers":
        return in_columns(number_rows(value, "gradient"), shape)
    last = number(value["lines"][-1], "gradient")
    return _tiles(value["letters"], shape, last) if "letters" in value else last


def _tiles(letters: str, shape: Shape, range_: Piece) -> Piece:
    caveats = [text(each, "muted", "i") for each in thumbnail_for(shape).tiling.caveats]
    return stack([tiles_blank(letters), range_, *caveats])


def _row_table(rows: Summary, height: int) -> Piece:
    """Row numbers, values, and notes on repeats. Touched rows are lit and bold."""
    body, width = [], 0.0
    for line in rows["lines"]:
        fill, colour = ("lit", "gradient") if line["lit"] else (None, "muted")
        row = text(f"{line['row']}:", *(("ink", "b") if line["lit"] else ("muted",)))
        pieces = [row, text(f" {line['text']} ", colour), text(line["note"], "ink", "i")]
        width = max(width, sum(piece.width for piece in pieces))
        body.append("<tr>" + "".join(cell(p, fill, 'align="right"') for p in pieces) + "</tr>")
    frame = f'border="1" color="{COLOURS["faint"]}" cellborder="0" cellspacing="0" cellpadding="2"'
    grid = Piece(f"<table {frame}>{''.join(body)}</table>", width + 12) if body else text("")
    # Graphviz would stretch the shorter of two tables, so blank lines make up its height.
    filler = [[table([[text("")]], padding=2)]] * (height - len(body))
    return table([[text(rows["title"], "muted")], [grid], *filler])
