"""What is written inside a box, as one of Graphviz's HTML-like labels.

Every piece comes with a rough size in pixels, so that the picture can choose its direction before
it is laid out. All text passes through `text`, which keeps it text.
"""

import html
import textwrap
from typing import NamedTuple

from ..model.graph import Box, Frame, Hidden, SavedValue, SlotRow
from ..model.summaries import NOT_KEPT, Summary, describe, grid_for, kind_for
from ..model.words import counted, format_number, printable, shorten
from .palette import COLOURS, heat_colours
from .style import Style

LETTER, LINE = 6.6, 16  # of 12-pixel text
NAME_WIDTH, NAME_LINES = 32, 6  # a longer name wraps, and is whole only on hover
NARROW = 24  # letters in the heading of a narrow box
BLANK_COLUMN = 56  # wide enough for "-0.00123"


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


def table(rows: list[list[Piece]], align: str = "left", gap: int = 0, padding: int = 0) -> Piece:
    """Pieces in rows and columns, with `gap` pixels between the columns."""
    spacer = f'<td width="{gap}"></td>' if gap else ""
    cells = [
        spacer.join(f'<td align="{align}" valign="top">{p.markup}</td>' for p in row)
        for row in rows
    ]
    widths = [max(row[i].width for row in rows if i < len(row)) for i in range(len(rows[0]))]
    body = "".join(f"<tr>{row}</tr>" for row in cells)
    width = sum(widths) + gap * (len(widths) - 1)
    return Piece(f'<table border="0" cellspacing="0" cellpadding="{padding}">{body}</table>', width)


def _name(box: Box) -> Piece:
    lines = [
        line[start : start + NAME_WIDTH]
        for line in printable(box.name).split("\n")
        for start in range(0, len(line), NAME_WIDTH)
    ]
    if len(lines) > NAME_LINES:
        lines[NAME_LINES - 1 :] = ["…"]
    pieces = [text(line, "ink", "b") if box.named else text(line, "muted") for line in lines]
    return pieces[0] if len(pieces) == 1 else table([[piece] for piece in pieces])


def _heat_cell(shape: tuple[int, ...]) -> tuple[int, int]:
    """The width and height of one element of a heat map, in pixels."""
    rows, columns = grid_for(shape)
    return max(3, min(16, 96 // columns)), max(3, min(12, 64 // rows))


def _swatch(colour: str, width: float, height: float) -> str:
    return f'<td bgcolor="{colour}" width="{width}" height="{height}" fixedsize="true"></td>'


def _swatches(rows: list[str], width: float, height: float) -> Piece:
    return Piece(
        f'<table border="0" cellspacing="0" cellpadding="0" align="left" fixedsize="true" '
        f'width="{width}" height="{height}">{"".join(f"<tr>{row}</tr>" for row in rows)}</table>',
        width,
    )


def _heat_map(summary: Summary) -> Piece:
    (width, height), colours = _heat_cell(tuple(summary["shape"])), heat_colours(summary)
    rows = ["".join(_swatch(colour, width, height) for colour in row) for row in colours]
    return _swatches(rows, width * len(colours[0]), height * len(colours))


def _blank(shape: tuple[int, ...]) -> Piece:
    """Room for a gradient of this shape."""
    kind, (rows, columns) = kind_for(shape), grid_for(shape)
    if kind == "numbers":
        width, height = columns * BLANK_COLUMN, max(rows, 1) * LINE
    elif kind == "heatmap":
        width, height = 112, rows * _heat_cell(shape)[1] + LINE
    else:
        width, height = 124, 3 * LINE
    return _swatches([_swatch(COLOURS["blank"], width, height)], width, height)


def _cell(piece: Piece, fill: str | None, more: str = "") -> str:
    paint = f' bgcolor="{COLOURS[fill]}"' if fill else ""
    return f"<td{paint} {more}>{piece.markup}</td>"


def _row_table(rows: Summary, height: int) -> Piece:
    """Row numbers, values, and notes on repeats. Touched rows are lit and bold."""
    body, width = [], 0.0
    for line in rows["lines"]:
        fill, colour = ("lit", "gradient") if line["lit"] else (None, "muted")
        number = text(f"{line['row']}:", *(("ink", "b") if line["lit"] else ("muted",)))
        pieces = [number, text(f" {line['text']} ", colour), text(line["note"], "ink", "i")]
        width = max(width, sum(piece.width for piece in pieces))
        body.append("<tr>" + "".join(_cell(p, fill, 'align="right"') for p in pieces) + "</tr>")
    frame = f'border="1" color="{COLOURS["faint"]}" cellborder="0" cellspacing="0" cellpadding="2"'
    grid = Piece(f"<table {frame}>{''.join(body)}</table>", width + 12) if body else text("")
    # Graphviz would stretch the shorter of two tables, so blank lines make up its height.
    filler = [[table([[text("")]], padding=2)]] * (height - len(body))
    return table([[text(rows["title"], "muted")], [grid], *filler])


def _slots(slots: SlotRow) -> Piece:
    """The slot in use is lit, bold and thickly framed. Those written by then are filled."""
    looks = {"used": ("lit", "ink", 2), "written": ("constant", "line", 1)}
    cells = []
    for number, state in slots.cells:
        fill, outline, border = looks.get(state, (None, "faint", 1))
        piece = text(number, "ink", "b") if state == "used" else text(number, "muted")
        style = ' style="dashed"' * (state == "empty")
        more = f'border="{border}" color="{COLOURS[outline]}" width="18"{style}'
        cells.append(_cell(piece, fill, more))
    markup = f'<table border="0" cellspacing="1" cellpadding="1"><tr>{"".join(cells)}</tr></table>'
    array = text(f"{'into' if slots.verb == 'write' else 'from'} {shorten(slots.array)}", "muted")
    return _spread(array, Piece(markup, 21 * len(cells)))


def frame_label(frame: Frame) -> Piece:
    pieces = [text(shorten(frame.title), "ink", "b")]
    pieces += [text(shorten(frame.detail, 2 * NAME_WIDTH), "muted")] * bool(frame.detail)
    return table([[piece] for piece in pieces])


def _summary(summary: Summary, colour: str, heat_maps: bool) -> Piece:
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
        rows = [
            [text(c, "alarm", "b") if c.endswith(("nan", "inf")) else text(c, colour) for c in row]
            for row in summary["cells"]
        ] or [[text("empty", "muted")]]
        return rows[0][0] if len(rows) == len(rows[0]) == 1 else table(rows, "right", gap=8)
    described = describe(summary)
    lines = [text(line, "alarm" if "nan" in line else colour) for line in described]
    if kind == "heatmap" and heat_maps:
        lines = [_heat_map(summary), *lines[described[0].startswith("norm") :]]
    return table([[line] for line in lines])


def _saved(value: SavedValue) -> Piece:
    size = f"{value.bytes:,} B"
    words = f"{shorten(value.name)}: {size}, v{value.version}"
    if value.freed:
        return text(f"freed {words}", "muted", "i")
    if value.version_now != value.version:
        return text(f"saved {words}, now v{value.version_now}", "alarm", "b")
    return text(f"recomputed {words}", "ink", "i") if value.recomputed else text(f"saved {words}")


def box_label(box: Box, style: Style) -> Piece:
    """What the box holds, under its mark if it has one."""
    label = _folded_label(box, box.hidden, style) if box.hidden else _plain_label(box, style)
    if not box.mark:
        return label
    lines = textwrap.wrap(f"! {box.mark}", NAME_WIDTH + 4, max_lines=NAME_LINES, placeholder=" …")
    return table([*([text(line, "alarm", "b")] for line in lines), [label]])


def _folded_label(box: Box, hidden: Hidden, style: Style) -> Piece:
    """What it hides, what comes out of it, how large its gradients are, and any nan or inf."""
    rows = [_spread(_name(box), text(counted(hidden.ops, "op") * bool(hidden.ops), "muted"))]
    rows += [text(shorten(line), "muted") for line in (box.settings, hidden.contents) if line]
    if hidden.last:
        rows.append(_spread(text(f"out {shorten(hidden.last, 16)}"), _in_brief(box, "value")))
    if hidden.leaves:
        leaves = counted(hidden.leaves, "leaf", "leaves")
        words = counted(hidden.elements, "parameter") if hidden.parameters else leaves
        rows.append(text(words))
    if style.blank_gradients:
        rows += [_spread(text("grad", "gradient"), _blank(()))] * (box.gradient is not None)
    else:
        if hidden.leaf_gradient is not None:
            norm = text(f"norm {format_number(hidden.leaf_gradient)}", "gradient")
            rows.append(_spread(text("their grad", "gradient"), norm))
        if box.gradient and ("norm" in box.gradient or not hidden.leaves):
            rows.append(_spread(text("grad of out", "gradient"), _in_brief(box, "gradient")))
    if hidden.nonfinite:
        rows.append(text(shorten(f"nan or inf in {', '.join(hidden.nonfinite)}"), "alarm", "b"))
    else:
        # The stepper paints its gradients later, so nothing is known of them here.
        what = "values" if style.blank_gradients else "all"
        verdict = f"{what} finite" if hidden.all_seen else "finite, where kept"
        rows.append(text(verdict, "muted", "i"))
    return table([[row] for row in rows], padding=1)


def _in_brief(box: Box, part: str) -> Piece:
    """A scalar in full. Of anything larger, the value's shape or the gradient's norm."""
    summary, colour = (box.value, "ink") if part == "value" else (box.gradient, "gradient")
    if summary is None or (part == "value" and box.shape):
        return text(str(box.shape))
    if box.shape and "norm" in summary:
        return text(f"norm {format_number(summary['norm'])}", colour)
    return _summary(summary, colour, heat_maps=False)


def _plain_label(box: Box, style: Style) -> Piece:
    """Name, op and shape; the value and the gradient; then any notes."""
    if box.kind == "number":
        return text(box.name)
    if box.kind == "cut":
        return _name(box)
    if box.kind == "stub":
        return table([[_name(box)], [text("from outside", "muted", "i")]])
    if box.kind == "ghost":
        return table([[text(shorten(box.name), "muted", "b")], [text("did not run", "muted", "i")]])
    if box.kind == "token":
        return table([[text(shorten(box.name), "muted")], [text("every slot", "muted", "i")]])
    about = [box.label, box.settings, str(box.shape) if box.shape else ""]
    about += [box.dtype] * (box.dtype not in ("float64", "int64", "bool"))
    about += [box.device] * (box.device != "cpu")
    heading = [_name(box), text("  ".join(filter(None, about)), "muted")]
    rows = [_spread(*heading)]
    if style.narrow and rows[0].width > NARROW * LETTER:
        rows = [_spread(heading[0], text(box.label, "muted"))]
        for words in (box.settings, "  ".join(filter(None, about[2:]))):
            rows += [text(line, "muted") for line in textwrap.wrap(words, NARROW)]
    if box.slots is not None:
        rows.append(_slots(box.slots))

    fields = []
    if box.value is not None:
        fields.append((text("value", "muted"), _summary(box.value, "ink", style.heat_maps)))
    if box.gradient is not None:
        blank = style.blank_gradients
        shown = _blank(box.shape) if blank else _summary(box.gradient, "gradient", style.heat_maps)
        fields.append((text("grad", "gradient"), shown))
    height, width = grid_for(box.shape)
    if box.gradient is not None and "rows" in box.gradient and not style.blank_gradients:
        rows += [_spread(*fields[0]), text("grad, as sparse rows", "gradient"), fields[1][1]]
    elif style.narrow and box.value == box.gradient == NOT_KEPT and not style.blank_gradients:
        rows.append(text("(not kept)", "muted"))
    elif style.narrow and kind_for(box.shape) == "stats":
        rows += [_spread(*field) for field in fields]
    elif kind_for(box.shape) != "numbers" or height > width:
        rows.append(_columns(fields))
    else:
        rows += [_spread(*field) for field in fields]
    rows += [text(note, "alarm", "i") for note in box.notes]
    if style.saved and box.saved is not None:
        rows += [_saved(value) for value in box.saved] or [text("saved nothing", "muted")]
    elif box.recomputed:
        rows.append(text(shorten(f"recomputed: {', '.join(box.recomputed)}"), "ink", "i"))
    return table([[row] for row in rows], padding=1)


def _spread(left: Piece, right: Piece) -> Piece:
    markup = (
        '<table border="0" cellspacing="0" cellpadding="0"><tr>'
        f'<td align="left" valign="top">{left.markup}</td><td width="10"></td>'
        f'<td align="right" valign="top">{right.markup}</td></tr></table>'
    )
    return Piece(markup, left.width + 10 + right.width)


def _columns(fields: list[tuple[Piece, Piece]]) -> Piece:
    """The value beside the gradient, each under its title."""
    return table([list(row) for row in zip(*fields, strict=True)], gap=14)


def repeat_label(box: Box) -> Piece:
    """A small stand-in for a box that is drawn in full elsewhere."""
    return _spread(_name(box), text("again", "muted", "i"))
