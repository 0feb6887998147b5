"""A value or a gradient within a label: numbers, a heat map, sparse rows, or norm and range."""

import math

from ..model.graph import Box
from ..model.summaries import (
    NOT_KEPT,
    NOT_YET,
    Record,
    Shape,
    Summary,
    describe,
    grid_for,
    kind_for,
    listed,
)
from ..model.words import format_number
from .palette import COLOURS, heat_colours
from .pieces import LINE, Piece, cell, fixed, room, spread, stack, table, text
from .style import Style

COLUMN = 58  # of a gradient that is yet to come: wide enough for "-1.23e-10"
NORM_WIDTH = 92  # and for "norm 1.23e-10"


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
    if above or (style.narrow and kind == "stats") or not fields:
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
    return math.prod(summary["shape"]) if summary["kind"] == "heatmap" else 0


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
    described = describe(summary)
    if kind == "stats" and style.brief and not summary["nonfinite"]:
        described = described[:1]
    lines = [number(line, colour) for line in described]
    if kind == "heatmap" and style.heat_maps:
        heat_map = _heat_map(tuple(summary["shape"]), heat_colours(summary))
        lines = [heat_map, *lines[described[0].startswith("norm") :]]
    return stack(lines) if len(lines) > 1 else lines[0]


def number(words: str, colour: str) -> Piece:
    return text(words, "alarm", "b") if "nan" in words or "inf" in words else text(words, colour)


def number_rows(summary: Summary, colour: str) -> list[list[Piece]]:
    rows = [[number(each, colour) for each in row] for row in listed(summary)]
    return rows or [[text("empty", "muted")]]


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
    if shape and (one_line or (kind == "stats" and style.brief)):
        kind, width, height = "norm", NORM_WIDTH, LINE
    elif kind == "numbers":
        width, height = columns * _column(shape), max(rows, 1) * LINE
    elif kind == "heatmap":
        width, height = 124, rows * _heat_cell(shape)[1] + LINE
    else:
        width, height = 124, 3 * LINE
    if style.moment is None:
        return fixed([_swatch(COLOURS["blank"], width, height)], width, height, "right")
    value = style.moment.gradients.get(box)
    piece = _painted(value, kind, shape) if value else text("not yet", "muted", "i")
    return fixed([cell(piece, None, f'align="right" width="{width}"')], width, height, "right")


def _painted(value: Record, kind: str, shape: Shape) -> Piece:
    """What `paintValue` in values.js would draw, of a value as a recording stores it."""
    if "norm" not in value:  # a scalar, or None
        return number(value["text"], "gradient")
    if kind == "norm":
        return number(f"norm {value['norm']}", "gradient")
    if kind == "numbers":
        return in_columns(number_rows(value, "gradient"), shape)
    lines = [number(line, "gradient") for line in value["lines"][1:]]
    if kind == "stats":
        return room(lines, 124, 3)
    if "heat" not in value:
        return lines[-1]
    colours = {at: colour for colour, cells in value["heat"]["colours"].items() for at in cells}
    rows, columns = grid_for(shape)
    grid = [[colours[row * columns + column] for column in range(columns)] for row in range(rows)]
    return stack([_heat_map(shape, grid), lines[-1]])


def _heat_cell(shape: tuple[int, ...]) -> tuple[int, int]:
    """The width and height of one element of a heat map, in pixels."""
    rows, columns = grid_for(shape)
    return max(3, min(16, 96 // columns)), max(3, min(12, 64 // rows))


def _swatch(colour: str, width: float, height: float) -> str:
    return f'<td bgcolor="{colour}" width="{width}" height="{height}" fixedsize="true"></td>'


def _heat_map(shape: Shape, colours: list[list[str]]) -> Piece:
    width, height = _heat_cell(shape)
    rows = ["".join(_swatch(colour, width, height) for colour in row) for row in colours]
    return fixed(rows, width * len(colours[0]), height * len(colours))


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
