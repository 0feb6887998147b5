"""New figures for the lessons' plots.

A browser has no matplotlib, and must still mark the answers. So only drawing imports it.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
    from matplotlib.figure import Figure as Figure
else:
    Axes = Figure = Any


def new_figure(width: float, height: float, layout: Any = "constrained") -> Figure:
    """An empty figure of this size in inches, which follows JupyterLab's theme."""
    from ..viz.plots.theme import ThemedFigure

    return ThemedFigure(figsize=(width, height), layout=layout)
