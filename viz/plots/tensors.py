"""A tensor of any rank as tiles: one for each channel or head, and its gradient beside it."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import LinearSegmentedColormap

from ..model.numbers import Numbers, to_host
from ..model.summaries import Shape
from ..model.tiles import Tiling, side_by_side, tiles_of, whole_tiling
from ..model.words import format_number
from ..read import reader_for
from ..render.palette import COLOURS
from ..render.tiles import ROLES
from .axes import axes_for, mark

MAX_TILES, MAX_SIDE = 64, 256  # past these: the first tiles, and block means
IN_A_ROW = 8  # tiles
MARKED = 20  # cells with NaN or infinity that also get a cross
NUMBERED = 6  # a single tile with up to this many rows and columns shows its numbers


def tiles(x: Any, *, ax: Axes | None = None) -> Axes:
    """Plot an array, or a tensor of either engine. The last two axes are a tile.

    If the tensor has a `.grad`, that stands beside the value. Each has its own scale, centred on 0,
    and NaN and infinity are marked. Past 64 tiles it shows the first, and past 256 rows or columns
    it shows block means. The title says so.
    """
    shown = _value_and_gradient(x)
    shape = shown["value"].shape
    if not math.prod(shape):
        raise ValueError(f"A tensor of shape {shape} has no elements to plot.")
    whole = whole_tiling(shape)
    tiling = whole._replace(kept=min(whole.total, MAX_TILES)).coarser(MAX_SIDE, MAX_SIDE)
    corners, width, height = _arranged(shape, tiling)
    stride, count = 1.3 * width, len(shown)
    tall = np.clip(7.5 * height / (stride * count), 0.6, 6)
    ax = axes_for(ax, (7.5, tall + 1))
    for place, (title, numbers) in enumerate(shown.items()):
        cells = to_host(tiles_of(numbers.array, tiling)).astype("float64")
        faults = numbers.statistics["nonfinite"]  # of all the elements, drawn or not
        title += f": {faults:,} nan or inf" * bool(faults)
        shifted = corners + np.array([place * stride, 0])
        _draw(ax, cells, shifted, shape, title, place / count, count)
    ax.set(xlim=(0, stride * count), ylim=(height, 0))
    ax.set_aspect("equal" if 1 / 8 < height / width < 8 else "auto", anchor="N")
    ax.set(frame_on=False, xticks=[], yticks=[])
    if tiling.total == 1:
        _number(ax.xaxis, tiling.columns, tiling.block[1])
        _number(ax.yaxis, tiling.rows * (len(shape) > 1), tiling.block[0])
    hint = ["for colour channels, use np.moveaxis(x, -1, 0)"] * (shape[2:] == (3,) and shape[0] > 8)
    ax.set_title(", ".join([f"shape {shape}", *tiling.caveats, *hint]), fontsize="medium", pad=18)
    return ax


def _number(axis: Axis, cells: int, block: int) -> None:
    """Indices along the value's tile."""
    places = np.arange(0, cells, math.ceil(cells / 10) or 1)
    axis.set_ticks(places + 0.5, [str(each * block) for each in places], size="x-small")


def _value_and_gradient(x: Any) -> dict[str, Numbers]:
    if (reader := reader_for(x)) and isinstance(x, reader.tensor_type):
        both = {"value": reader.numbers_of(x), "gradient": reader.grad_of(x)}
        return {title: each for title, each in both.items() if each and not each.is_none}
    array = x if hasattr(x, "strides") else np.asarray(x)
    if array.dtype.kind not in "biuf":
        raise TypeError(
            f"tiles takes one tensor or array of real numbers, and this {type(x).__name__} holds "
            f"{array.dtype}. For a module, pass a parameter, such as layer.weight."
        )
    return {"value": Numbers(array)}


def _arranged(shape: Shape, tiling: Tiling) -> tuple[Any, float, float]:
    """The top left corner of each tile, and the width and height of them all, in cells."""
    group = side_by_side(shape)
    across = group if group <= IN_A_ROW and group < tiling.kept else min(tiling.kept, IN_A_ROW)
    across = math.ceil(math.sqrt(group)) if group == tiling.kept > 4 else across
    lines, places = np.divmod(np.arange(tiling.kept), across)
    gap = 0.03 * across * tiling.columns * (tiling.kept > 1)
    step = np.array([tiling.columns + gap, tiling.rows + 3 * gap])
    corners = np.stack([places, lines], axis=1) * step + [0, 3 * gap]
    return corners, *(corners.max(axis=0) + np.array([tiling.columns, tiling.rows]))


def _draw(
    ax: Axes, cells: Any, corners: Any, shape: Shape, title: str, left: float, count: int
) -> None:
    finite, (_, rows, columns) = np.isfinite(cells), cells.shape
    scale = np.abs(cells[finite]).max(initial=0) or 1.0
    unit = 1.0 if 1e-100 < scale < 1e100 else scale  # matplotlib cannot work at either extreme
    title += f", in units of {format_number(unit)}" * bool(unit != 1)
    shades = LinearSegmentedColormap.from_list("", [COLOURS[role] for role in ROLES[:-1]], 255)
    colours = shades.with_extremes(bad=COLOURS["heat-nonfinite"])
    for tile, (x, y) in enumerate(corners):
        image = ax.imshow(
            np.ma.masked_invalid(cells[tile]) / unit,
            cmap=colours,
            vmin=-scale / unit,
            vmax=scale / unit,
            extent=(x, x + columns, y + rows, y),
            interpolation="nearest",
        )
        if len(shape) > 2 and (tile == 0 or rows <= 4 * columns):  # a thin one has no room
            index = ",".join(map(str, np.unravel_index(tile, shape[:-2])))
            ax.text(x, y, index, va="bottom", size="x-small", color=COLOURS["muted"])
    if cells.size == rows * columns and max(rows, columns) <= NUMBERED:
        for (row, column), value in np.ndenumerate(cells[0]):
            ink = COLOURS["ink" if abs(value) <= 0.6 * scale else "paper"]
            x, y = corners[0] + [column + 0.5, row + 0.5]
            ax.text(x, y, format_number(value), ha="center", va="center", size="small", color=ink)
    elif not finite.all():  # one cell of thousands would be too small to see
        which, down, across = np.nonzero(~finite)
        xs, ys = corners[which].T + np.array([across, down]) + 0.5
        crosses = mark(ax, "NaN", xs[:MARKED], ys[:MARKED], COLOURS["heat-nonfinite"])
        crosses.set(markersize=8, markeredgecolor=COLOURS["paper"], markeredgewidth=0.7)
    ax.text(left, 1.01, title, transform=ax.transAxes, va="bottom")
    bar = ax.inset_axes((left + 0.8 / count, 0, 0.025 / count, 1))
    ax.figure.colorbar(image, cax=bar).ax.tick_params(labelsize="x-small")
