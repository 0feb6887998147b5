"""Widgets that outlive their kernel, because JupyterLab saves them in the notebook.

The work is done in the browser, by web/keeper.js.
"""

from typing import Any, ClassVar

import anywidget

from .bundle import script, text_of

# Above the picture that stands in for a widget, where widgets do not run.
STILL_NOTE = (
    "<p><em>This is a still picture of {}. To use it, open the notebook in Jupyter and run it as "
    "far as this cell.</em></p>"
)


class Keeper(anywidget.AnyWidget):
    """Takes the script to the browser. One is enough, and it is never displayed."""

    _esm = script("keeper.js")
    _css = text_of("keeper.css")
    current: ClassVar["Keeper | None"] = None


def keep_in_notebook(widget: Any) -> None:
    """Have this ipywidget saved with any notebook that shows it, along with any box around it."""
    widget.add_class("mg-kept")
    if Keeper.current is None or Keeper.current.comm is None:
        Keeper.current = Keeper()


def widget_metadata() -> dict[str, Any]:
    """What anywidget adds to an output. Colab needs it on any box that has a stepper inside."""
    bundle = Keeper.current and Keeper.current._repr_mimebundle_()
    return bundle[1] if bundle else {}
