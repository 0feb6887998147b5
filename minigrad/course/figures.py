"""The colours and figures of the lessons' plots.

A browser has no matplotlib, and must still mark the answers. So only drawing imports it.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
    from matplotlib.figure import Figure as Figure
else:
    Axes = Figure = Any

BLUE, ORANGE, GREEN, GREY = "#2b6cb0", "#dd6b20", "#2e9e5b", "#8a8f98"


def subplots(size: tuple[float, float], *grid: int, **options: Any) -> tuple[Figure, Any]:
    """As pyplot's, for a figure of this size in inches that follows JupyterLab's theme."""
    from ..viz.plots.theme import ThemedFigure

    figure = ThemedFigure(figsize=size, layout=options.pop("layout", "constrained"))
    return figure, figure.subplots(*grid, **options)


def legend_beside(axes: Axes) -> None:
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
