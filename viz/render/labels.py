"""What is written inside a box, on an edge and on a frame."""

import re
import textwrap
from collections.abc import Sequence

from ..model.graph import Box, Edge, Frame, Hidden, SavedValue, SlotRow
from ..model.words import counted, format_number, printable, shorten
from .bars import Scale, bar, columns, norms_inside, profile_of, size_of
from .palette import COLOURS
from .pieces import LETTER, WIDE_LETTER, Piece, cell, room, run_on, spread, stack, table, text
from .style import Style
from .values import gradient_place, norm, number, says_something, shown, value_and_gradient

NAME_WIDTH, NAME_LINES = 32, 6  # a longer name wraps, and is whole only on hover
NARROW, BRIEF = 24, 34  # letters in the heading of a narrow box, and of a brief one
BADGE_LETTERS = 10  # of "○ 10 of 12"
EXPRESSION = re.compile(r"[ (\[]")  # a variable has none of these


def _name(box: Box) -> Piece:
    is_long_title = box.hidden and len(box.name) > NAME_WIDTH
    name = re.sub("(?<=:) | (?=… )", "\n", box.name, count=1) if is_long_title else box.name
    lines = [
        line[start : start + NAME_WIDTH]
        for line in printable(name).split("\n")
        for start in range(0, len(line), NAME_WIDTH)
    ]
    if len(lines) > NAME_LINES:
        lines[NAME_LINES - 1 :] = ["…"]
    pieces = [text(line, "ink", "b" * box.named) for line in lines]
    return pieces[0] if len(pieces) == 1 else stack(pieces)


def _slots(slots: SlotRow) -> Piece:
    """The slot in use is lit, bold and thickly framed. Those written by then are filled."""
    looks = {"used": ("lit", "ink", 2), "written": ("constant", "line", 1)}
    cells = []
    for slot, state in slots.cells:
        fill, outline, border = looks.get(state, (None, "faint", 1))
        piece = text(slot, "ink", "b") if state == "used" else text(slot, "muted")
        style = ' style="dashed"' * (state == "empty")
        more = f'border="{border}" color="{COLOURS[outline]}" width="18"{style}'
        cells.append(cell(piece, fill, more))
    markup = f'<table border="0" cellspacing="1" cellpadding="1"><tr>{"".join(cells)}</tr></table>'
    array = text(f"{'into' if slots.verb == 'write' else 'from'} {shorten(slots.array)}", "muted")
    return spread(array, Piece(markup, 21 * len(cells)))


def frame_label(frame: Frame) -> Piece:
    pieces = [text(shorten(frame.title), "ink", "b")]
    pieces += [text(shorten(frame.detail, 2 * NAME_WIDTH), "muted")] * bool(frame.detail)
    return stack(pieces + _idle(frame))


def _idle(holder: Frame | Hidden) -> list[Piece]:
    """The layers that will not learn."""
    frozen = _listed("frozen", holder.frozen, "ink")
    return frozen + _listed("no gradient", holder.unreached, "alarm")


def _listed(title: str, names: Sequence[str], colour: str) -> list[Piece]:
    """One line with as many of the names as fit, or no line if there are none."""
    names = [f"layer {name}" if name.isdigit() else name for name in dict.fromkeys(names)]
    count = max(1, sum(len(", ".join(names[: at + 1])) <= NARROW for at in range(len(names[:9]))))
    more = f" and {len(names) - count:,} more" * (len(names) > count)
    words = f"{title}: {shorten(', '.join(names[:count]), NARROW)}{more}"
    return [text(words, colour, "i")] * bool(names)


def edge_id(edge: Edge) -> str:
    """What scripts and recordings call it: its user, and which operand it is."""
    return f"{edge.owner or edge.target}:{edge.position}"


def edge_label(edge: Edge, style: Style) -> Piece | None:
    """Which operand it is, how it undoes a broadcast, and what it then carries."""
    name = edge_id(edge)
    lines = [text(edge.role, "alarm" if edge.kind == "cut" else "muted")] * bool(edge.role)
    if edge.broadcast:
        parts = re.split(" (?=→)", edge.broadcast, maxsplit=1) if style.brief else [edge.broadcast]
        lines += [text(part, "gradient") for part in parts]
    lines += [text(line, "gradient", "b") for line in style.carried.get(name, ())]
    if style.moment and name in style.moment.edge_letters:
        sent = text(style.moment.crossed.get(name, ""), "running", "b")
        lines.append(room([sent], style.moment.edge_letters[name] * WIDE_LETTER + 2))
    return table([[stack(lines)]], padding=3) if lines else None


def _saved(value: SavedValue) -> Piece:
    size = f"{value.bytes:,} B"
    words = f"{shorten(value.name)}: {size}, v{value.version}"
    if value.freed:
        return text(f"freed {words}", "muted", "i")
    if value.version_now != value.version:
        return text(f"saved {words}, now v{value.version_now}", "alarm", "b")
    return text(f"recomputed {words}", "ink", "i") if value.recomputed else text(f"saved {words}")


def box_label(box: Box, style: Style, scale: Scale | None) -> Piece:
    """What the box holds, under its mark or its state if it has one."""
    label = _folded_label(box, box.hidden, style) if box.hidden else _plain_label(box, style)
    if scale and (bars := _bars(box, scale)):
        label = stack([label, *bars], padding=1)
    above = []
    if style.moment and box.id in style.moment.badges:
        state, words = style.moment.badges[box.id]
        letters = BADGE_LETTERS + 8 * bool(box.hidden)
        above = [room([text(words, state, "b")], max(letters * LETTER + 12, label.width))]
    if box.mark:
        words = f"! {box.mark}"
        lines = textwrap.wrap(words, NAME_WIDTH + 4, max_lines=NAME_LINES, placeholder=" …")
        above += [text(line, "alarm", "b") for line in lines]
    return stack([*above, label]) if above else label


def _bars(box: Box, scale: Scale) -> list[Piece]:
    """One norm could hide a gradient that vanishes within a fold, so then it shows them all."""
    if profile := profile_of(box):
        norms = norms_inside(box)
        ends = f"{format_number(min(norms))} to {format_number(max(norms))}"
        words = stack([text("grad norms inside", "gradient"), text(ends, "gradient", "b")])
        return [spread(words, columns(profile, scale))]
    size = size_of(box)
    return [] if size is None else [bar(size, scale)]


def _folded_label(box: Box, hidden: Hidden, style: Style) -> Piece:
    """What comes out of it, what it hides, how large its gradients are, and any nan or inf."""
    rows = [spread(_name(box), _out(box, hidden.last, style)) if hidden.last else _name(box)]
    rows += [text(shorten(box.settings), "muted")] * bool(box.settings)
    if hidden.ops > 3 or not hidden.leaves:  # a layer's name says more than its few ops
        ops = ": ".join(filter(None, [counted(hidden.ops, "op"), hidden.contents]))
        rows += [text(shorten(ops, BRIEF + 4), "muted")] * (hidden.ops > 1)
    if hidden.leaves:
        words = ("input", "inputs") if style.tangents else ("leaf", "leaves")
        leaves = counted(hidden.leaves, *words)
        rows.append(text(counted(hidden.elements, "parameter") if hidden.parameters else leaves))
        if hidden.leaf_gradient is not None and style.values and not style.blank_gradients:
            size = number(f"grad norm {format_number(hidden.leaf_gradient)}", "gradient")
            rows[-1] = spread(rows[-1], size)
    rows += _idle(hidden) + _listed("detached", hidden.detached, "alarm")
    title = text(f"{style.slope} of out", "gradient")
    if box.gradient is not None and style.blank_gradients:
        rows.append(spread(title, gradient_place(box.id, box.shape, style, one_line=True)))
    elif box.gradient is not None and style.values and says_something(box.gradient, style):
        large = box.shape and "norm" in box.gradient
        size = norm(box.gradient, "gradient") if large else shown(box.gradient, "gradient", style)
        rows.append(spread(title, size))
    if hidden.nonfinite and style.values:
        rows.append(text(shorten(f"nan or inf in {', '.join(hidden.nonfinite)}"), "alarm", "b"))
    return stack(rows, padding=1)


def _out(box: Box, name: str, style: Style) -> Piece:
    """A fold's last result: its name unless that is a long expression, and its shape or value."""
    words = "out" if len(name) > 10 and EXPRESSION.search(name) else f"out {shorten(name, 16)}"
    detail = f" {box.shape}" if box.shape else ""
    if not box.shape and style.values and box.value and "cells" in box.value:
        detail = f" = {box.value['cells'][0][0]}"
    return run_on(text(words, "muted"), text(detail, "muted"))


def _plain_label(box: Box, style: Style) -> Piece:
    """Name, op and shape; the value and the gradient; then any notes."""
    if box.kind == "number":
        return text(box.name)
    if box.kind == "cut":
        return _name(box)
    if box.kind == "stub":
        return stack([_name(box), text("from outside", "muted", "i")])
    if box.kind == "ghost":
        return stack([text(shorten(box.name), "muted", "b"), text("did not run", "muted", "i")])
    if box.kind == "token":
        return stack([text(shorten(box.name), "muted"), text("every slot", "muted", "i")])
    rows = _heading(box, style)
    if box.slots is not None:
        rows.append(_slots(box.slots))
    if style.values:
        rows += value_and_gradient(box, style)
        rows += [text(note, "alarm", "i") for note in box.notes]
    if style.saved and box.saved is not None:
        rows += [_saved(value) for value in box.saved] or [text("saved nothing", "muted")]
    elif box.recomputed:
        rows.append(text(shorten(f"recomputed: {', '.join(box.recomputed)}"), "ink", "i"))
    return stack(rows, padding=1)


def _heading(box: Box, style: Style) -> list[Piece]:
    """On one line if that is short enough. What is left out is in the hover text."""
    name, what = _name(box), [box.label, box.settings]
    kind = [str(box.shape) if box.shape else ""]
    kind += [box.dtype] * (box.dtype not in (style.dtype, "int64", "bool"))
    kind += [box.device] * (box.device != "cpu")

    def beside_name(words: list[str]) -> Piece:
        return spread(name, text("  ".join(filter(None, words)), "muted"))

    longest = (BRIEF if style.brief else NARROW) * LETTER + 10
    if beside_name(what + kind).width > longest:
        if not box.named and EXPRESSION.search(box.name):  # an expression spells its op out
            what = []
        elif style.brief:
            what = [box.label]
    if not style.narrow or beside_name(what + kind).width <= longest:
        return [beside_name(what + kind)]
    below = ("".join(what[1:]), "  ".join(filter(None, kind)))
    lines = [text(line, "muted") for words in below for line in textwrap.wrap(words, NARROW)]
    return [beside_name(what[:1]), *lines]


def repeat_label(box: Box) -> Piece:
    """A small stand-in for a box that is drawn in full elsewhere."""
    return spread(_name(box), text("again", "muted", "i"))
