"""Figures that turn dark when JupyterLab does.

The kernel cannot know the page's theme, which may change at any time. So a figure stays as
matplotlib drew it, and the page swaps its light and dark while it keeps each hue.
"""

import base64
import io
from typing import Any

from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

# White becomes #111, which is JupyterLab's dark paper.
STYLE = '[data-jp-theme-light="false"] img.mg-plot{filter:invert(.933) hue-rotate(180deg)}'
MAX_WIDTH = 840  # pixels, in a notebook


class ThemedFigure(Figure):
    """The figures that the plots make themselves. One of the user's own may hold a photograph."""

    def _repr_html_(self) -> str | None:
        return outputs_of(self)[0].get("text/html")


def outputs_of(figure: Figure) -> tuple[dict[str, str], dict[str, Any]]:
    """A notebook's output for the figure, and that output's metadata."""
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=150)
    png = base64.b64encode(file.getvalue()).decode()
    width = min(round(100 * figure.get_figwidth()), MAX_WIDTH)
    data = {"image/png": png, "text/plain": repr(figure)}
    # With a dark style of the user's, it is dark already.
    if isinstance(figure, ThemedFigure) and min(to_rgb(figure.get_facecolor())) > 0.5:
        source = f"data:image/png;base64,{png}"
        image = f'<img class="mg-plot" alt="A plot" width="{width}" src="{source}">'
        data["text/html"] = f"{image}<style>{STYLE}</style>"
    return data, {"image/png": {"width": width}}
