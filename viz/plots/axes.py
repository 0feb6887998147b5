"""What the plots share: their axes, names shown as plain text, and marks for what has no height.

A log scale has no place for zero, NaN or None, and matplotlib drops them in silence. Those are
the values that a student most needs to see, so each gets a mark along an edge of the plot.
"""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import font_manager, pyplot, rcParams
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from ..model.words import shorten
from ..render.palette import COLOURS
from .theme import ThemedFigure

MAX_NAME = 48  # characters of a name on an axis
MAX_LEGEND = 20
BAND = 0.12  # of the plot's height, at an edge that has marks

# Each kind's marker, and its height as a part of the plot's.
MARKS = {"None": ("s", 0.035), "zero": ("v", 0.085), "NaN": ("X", 0.965), "infinite": ("^", 0.915)}

# Matplotlib takes each character from the first of a text's families that has it.
CJK_FAMILIES = (
    "Noto Sans CJK JP",
    "Noto Sans CJK SC",
    "Source Han Sans",
    "WenQuanYi Zen Hei",
    "Droid Sans Fallback",
    "Hiragino Sans",
    "PingFang SC",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Yu Gothic",
    "Malgun Gothic",
)


def axes_for(ax: Axes | None, size: tuple[float, float] = (7.5, 4)) -> Axes:
    """The user's axes, or those of a new figure."""
    if ax is None:
        return pyplot.subplots(figsize=size, layout="constrained", FigureClass=ThemedFigure)[1]
    if not isinstance(ax, Axes):
        raise TypeError(
            f"ax must be one matplotlib Axes, not {type(ax).__name__}. Make it with "
            "fig, ax = plt.subplots(), or leave it out."
        )
    return ax


def plain_text() -> dict[str, Any]:
    """The properties of a text that holds a user's name."""
    installed = set(font_manager.get_font_names())  # naming a missing font logs a warning
    families = [*rcParams["font.family"], *(name for name in CJK_FAMILIES if name in installed)]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def name_ticks(axis: Axis, names: Sequence[str], most: int, **style: Any) -> None:
    """Name the positions 0, 1, ... If there are too many, name every n-th."""
    stride = math.ceil(len(names) / most)
    stride += stride > 1 and stride % 2 == 0  # odd, or only weights would be named, and no bias
    shown = [shorten(name, MAX_NAME, MAX_NAME // 2, MAX_NAME // 2) for name in names[::stride]]
    axis.set_ticks(range(0, len(names), stride), shown, **plain_text(), **style)


def legend(ax: Axes) -> None:
    """List the labelled lines beside the plot, where the list covers none of them."""
    lines: dict[str, Line2D] = {}
    for line in ax.lines:
        # Matplotlib calls a line that has no label _child0, _child1 and so on.
        if not re.fullmatch(r"_child\d+", label := str(line.get_label())):
            lines.setdefault(label, line)
    if not lines:
        return
    # The data first, then the dotted guides and the marks.
    labels = sorted(lines, key=lambda label: lines[label].get_linestyle() in (":", "None"))
    labels = labels[:MAX_LEGEND]
    # The labels go in afterwards, because matplotlib skips those that start with an underscore.
    box = ax.legend(
        [lines[label] for label in labels],
        ["-"] * len(labels),
        title=f"first {len(labels)} of {len(lines)}" if len(lines) > len(labels) else None,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
    )
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set(text=label, **plain_text())


def kind_of(value: float | None) -> str | None:
    """Why a log scale cannot show this value, or None if it can."""
    if value is None:
        return "None"
    if math.isfinite(value):
        return None if value else "zero"
    return "NaN" if math.isnan(value) else "infinite"


def mark(ax: Axes, kind: str, xs: Any, ys: Any = None, colour: Any = None) -> Line2D:
    """Mark values of one kind: at `ys`, or else along the kind's edge of the plot."""
    marker, height = MARKS[kind]
    edge = (0, 0 if height < 0.5 else 1 - BAND)
    if ys is None and not any(p.get_gid() == f"band{edge}" for p in ax.patches):
        band = Rectangle(edge, 1, BAND, transform=ax.transAxes, color="0.92", gid=f"band{edge}")
        ax.add_artist(band).set_zorder(1.6)  # over the grid: the scale does not hold in here
    return ax.plot(
        xs,
        np.full(len(xs), height) if ys is None else ys,
        transform=ax.get_xaxis_transform() if ys is None else ax.transData,
        linestyle="none",
        marker=marker,
        fillstyle="none" if kind == "None" else "full",
        color=colour or COLOURS["muted" if kind in ("None", "zero") else "alarm"],
        label=kind,
    )[0]


def mark_each(ax: Axes, kinds: Any, xs: Any, ys: Any = None, colour: Any = None) -> list[Line2D]:
    """The marks for these places, given the `kind_of` the value at each."""
    kinds, xs = np.asarray(kinds), np.asarray(xs)
    found = ((kind, at) for kind in MARKS if (at := kinds == kind).any())
    return [mark(ax, kind, xs[at], None if ys is None else ys[at], colour) for kind, at in found]


def far_ticks(low: float, high: float) -> list[float] | None:
    """Ticks between two powers of ten, if matplotlib's own, which go further, would overflow."""
    if high < 150:
        return None
    stride = max(1, round((high - low) / 6))
    return [10.0**power for power in range(math.ceil(low), math.floor(high) + 1, stride)]


def log_line(ax: Axes, xs: Any, values: Sequence[float | None], **style: Any) -> Line2D:
    """A line on a log scale, with a mark in its colour for each value that the scale lacks."""
    kinds = [kind_of(value) for value in values]
    heights = np.array([np.nan if k else v for k, v in zip(kinds, values, strict=True)], float)
    ax.set_autoscaley_on(False)
    ax.set_ylim(0.1, 10)
    ax.set_yscale("log")
    (line,) = ax.plot(xs, heights, **style)
    mark_each(ax, kinds, xs, colour=line.get_color())

    # Leave the edges to the marks.
    drawn = np.concatenate([e.get_ydata() for e in ax.lines if e.get_transform() == ax.transData])
    powers = np.log10(drawn[np.isfinite(drawn) & (drawn > 0)])
    if powers.size:
        room = max(0.2 * np.ptp(powers), 0.55)
        low, high = np.clip([powers.min() - room, powers.max() + room], (-323, -322), (307, 308))
        if ticks := far_ticks(low, high):
            ax.set_yticks(ticks)
            ax.set_yticks([], minor=True)
        ax.set_ylim(10.0**low, 10.0**high)
    ax.tick_params(axis="y", which="minor", labelleft=False)
    ax.tick_params(axis="y", labelleft=bool(powers.size))
    ax.grid(axis="y", alpha=0.25)
    return line
