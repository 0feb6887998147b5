"""What stands above a graph: a key to what this picture holds, and to nothing else."""

from ..model.graph import Graph
from ..model.summaries import NOT_KEPT
from .bars import Scale, profile_of
from .palette import COLOURS, LOOKS, tint
from .pieces import WIDE_LETTER, Piece, room, run_on, stack, table, text
from .style import Style

HEAT_WORDS = {"minus": "negative", "plus": "positive"}
NOT_YET_HINT = "not yet: backward has not computed it"
NO_GRAD_YET = "Where a box has no grad, backward has not computed it yet."
NOT_KEPT_HINT = "not kept: too large; see viz.remember()"
LEFT_OUT = "Where a box has no value{}, it was not kept: see viz.remember()."


def legend(graph: Graph, style: Style, scale: Scale | None) -> Piece:
    kinds = {graph.look_of(box).replace("number", "constant") for box in graph.boxes}
    entries = [
        _key(*LOOKS[kind][:2], "input" if style.tangents and kind == "leaf" else kind)
        for kind in ("leaf", "constant", "result", "folded", "output")
        if kind in kinds
    ]
    summaries = [box.value for box in graph.boxes]
    summaries += [box.gradient for box in graph.boxes if not style.blank_gradients]
    shown = {summary["kind"] for summary in summaries if summary and style.values}
    if "heatmap" in shown and style.heat_maps:
        entries += [_key(f"heat-{sign}-8", None, word) for sign, word in HEAT_WORDS.items()]
    rows = [table([entries], gap=12)]
    rows += [text(note, "ink") for note in (*graph.notes, *style.notes)]
    for order in sorted({box.order for box in graph.boxes} - {0}):
        made_by = "a backward pass" + f" through order {order - 1}" * (order > 1)
        rows.append(_key(tint(order), "line", f"order {order}: made by {made_by}"))
    if any(box.recomputed for box in graph.boxes):
        rows.append(text("recomputed: not held; backward runs its frame again", "muted", "i"))
    not_yet = "not computed yet" in shown
    lost = not style.blank_gradients and any(box.gradient == NOT_KEPT for box in graph.boxes)
    no_grad = NO_GRAD_YET.replace(".", ", or it was not kept.") if lost else NO_GRAD_YET
    hints = [no_grad if style.narrow else NOT_YET_HINT] * not_yet
    if "not kept" in shown and not any("remember()" in note for note in graph.notes):
        left_out = LEFT_OUT.format("" if style.blank_gradients or not_yet else " or grad")
        hints.append(left_out if style.narrow else NOT_KEPT_HINT)
    hints += [f"Floats are {style.dtype}, unless marked."] * (style.dtype != "float64")
    hints += ["Too many heat maps to draw: norm and range stand in."] * (not style.heat_maps)
    if scale:
        ends = f"1e{scale.low} to 1e{scale.high}"
        hints.append(f"Bars: grad norm, {ends} on a log scale. Empty is zero or None.")
        uneven = any(map(profile_of, graph.boxes))
        hints += ["A fold's upright bars run from its start to its end."] * uneven
    rows += [text(hint, "muted", "i") for hint in hints]
    rows += _finite(graph, style)
    if style.moment:
        letters, count = style.moment.caption_size
        title, *lines = style.moment.caption
        caption = [text(title, "ink", "b"), *map(text, lines)]
        rows.insert(0, room(caption, letters * WIDE_LETTER, count))
    return table([[stack(rows, padding=2)]], padding=4)


def _finite(graph: Graph, style: Style) -> list[Piece]:
    """A fold names any nan or inf inside it. This says what the silence of the others means."""
    quiet = [box.hidden for box in graph.boxes if box.hidden and not box.hidden.nonfinite]
    if not quiet or not style.values:
        return []
    # The stepper paints its gradients later, so nothing is known of them here.
    what = "values" if style.blank_gradients else "all"
    verdict = f"{what} finite" if all(each.all_seen for each in quiet) else "finite, where kept"
    verdict += ", but for a mask" * any(each.masked for each in quiet)
    return [run_on(text("Folds with no warning: ", "muted", "i"), text(verdict, "muted", "i"))]


def _key(fill: str, outline: str | None, word: str) -> Piece:
    border = f'border="1" color="{COLOURS[outline]}"' if outline else ""
    markup = (
        '<table border="0" cellspacing="0" cellpadding="0"><tr>'
        f'<td {border} bgcolor="{COLOURS[fill]}" width="14" height="11" fixedsize="true"></td>'
        f'<td align="left">{text(" " + word, "muted").markup}</td></tr></table>'
    )
    return Piece(markup, 18 + text(word).width)
