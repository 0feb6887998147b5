"""A Jacobian as a heat map: a row for each output element, and a column for each input element.

One backward pass gives one row. The colours are those of the graph's picture: orange above zero,
blue below, and grey only for zero itself.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap

from ... import Tensor, jacobian as jacobian_of
from ..render.palette import COLOURS, SHADES
from .axes import axes_for, mark_each, name_ticks, plain_text

MAX_SIDE = 1024  # elements of the input, and of the output
NUMBERED = 8  # up to this many rows and columns, each cell shows its number


def jacobian(f: Callable[[Tensor], Tensor], x: Tensor, *, ax: Axes | None = None) -> Axes:
    """Plot the derivative of each element of `f(x)` with respect to each element of `x`.

    Each may have 1,024 elements. A Jacobian of up to 8 by 8 shows its numbers.
    """
    if not callable(f):
        raise TypeError("jacobian takes a function and then its input: jacobian(mg.tanh, x).")
    _checked(x, "x")
    found = jacobian_of(lambda x: _checked(f(x), "The result of f"), x).numpy()
    out_shape = found.shape[: found.ndim - x.ndim]
    matrix = found.reshape(-1, x.size).astype(np.float64)
    finite = np.isfinite(matrix)
    scale = np.abs(matrix[finite]).max(initial=0) or 1.0

    height = np.clip(1.2 + 4.6 * len(matrix) / x.size, 2.5, 5)
    ax = axes_for(ax, (7.5 if x.size > 5 else 6, height))
    shades = [f"heat-minus-{n}" for n in range(SHADES, 0, -1)]
    shades += [f"heat-plus-{n}" for n in range(1, SHADES + 1)]
    colours = ListedColormap([COLOURS[shade] for shade in shades])
    ax.set_facecolor(COLOURS["constant"])
    image = ax.imshow(
        np.ma.masked_where(~finite | (matrix == 0), matrix),
        cmap=colours,
        vmin=-scale,
        vmax=scale,
        aspect="auto",
        interpolation="nearest" if max(matrix.shape) <= 200 else "antialiased",
    )
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.03, 1)), label="∂ output / ∂ input")
    if max(matrix.shape) <= NUMBERED:
        digits = 3 if x.size <= 6 else 2
        for (row, column), value in np.ndenumerate(matrix):
            ink = "paper" if abs(value) > 0.75 * scale else "ink" if value else "muted"
            colour = COLOURS[ink if finite[row, column] else "alarm"]
            text = f"{value + 0:.{digits}g}".replace("e-0", "e-").replace("e+0", "e")
            ax.text(column, row, text.replace("nan", "NaN"), ha="center", va="center", c=colour)
    elif not finite.all():
        rows, columns = np.nonzero(~finite)
        kinds = np.where(np.isnan(matrix[~finite]), "NaN", "infinite")
        mark_each(ax, kinds, columns, rows, COLOURS["heat-nonfinite"])
        ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    name_ticks(ax.xaxis, _elements(x.shape), 12 if x.ndim <= 2 and x.size <= 100 else 6)
    name_ticks(ax.yaxis, _elements(out_shape), 16)
    ax.set_xlabel(f"element of {x.name or 'the input'}", **plain_text())
    ax.set_ylabel("element of the output")
    return ax


def _elements(shape: tuple[int, ...]) -> list[str]:
    return [",".join(map(str, index)) for index in np.ndindex(shape)]


def _checked(tensor: Any, what: str) -> Tensor:
    if not isinstance(tensor, Tensor) or tensor.dtype.kind != "f":
        found = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
        raise TypeError(
            f"{what} must be one float tensor, not {found}. Use mg.tensor(data, dtype=float), "
            "and mg.concatenate to join several."
        )
    if not 0 < tensor.size <= MAX_SIDE:
        raise ValueError(
            f"{what} has {tensor.size:,} elements, and a Jacobian's plot takes from 1 to "
            f"{MAX_SIDE:,} a side. Plot a slice of it."
        )
    return tensor
