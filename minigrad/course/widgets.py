"""Controls that redraw a picture as they move, and one that keeps a result out of view.

`ipywidgets.interact` catches a callback's errors, so a broken lesson would still pass its tests.
Here an error replaces the picture, and is raised too.
"""

import html
import sys
import traceback
from collections.abc import Callable
from typing import Any

import ipywidgets
from IPython.core.interactiveshell import InteractiveShell
from IPython.display import display

from ..viz.widgets.keeper import STILL_NOTE, keep_in_notebook, widget_metadata

# The steppers that each panel shows, held so that a reloaded page finds them in the kernel.
# A cell that runs again replaces its entry.
_on_show: dict[tuple[str, ...], list[Any]] = {}

# JupyterLab opens a collapsed output whenever its cell runs, so a style hides the outputs instead.
# They keep their width, which a stepper measures, and an error is never hidden. Other programs lay
# a notebook out differently. There the curtain would do nothing, so it does not appear.
CURTAIN = """<style>
.jp-OutputArea .mg-curtain { display: block !important; }
.mg-curtain summary { cursor: pointer; color: var(--jp-content-link-color); }
.jp-OutputArea-child:has(.mg-curtain:not([open])) ~ :not(:has([data-mime-type$="stderr"])) {
  display: block; height: 0; overflow: hidden; visibility: hidden;
}
</style><details class="mg-curtain" style="display: none">
<summary>Think first, and then click here to see the output.</summary></details>"""


class Panel(ipywidgets.VBox):  # type: ignore[misc]
    """A row of controls above an output."""

    _ipython_display_ = None  # ipywidgets 7 has one, which would leave out the picture

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """Where widgets do not run, as on GitHub or in an untrusted notebook, show the picture."""
        row, output = self.children
        settings = ", ".join(
            f"{control.description} = {getattr(control, 'label', control.value)}"
            for control in row.children
        )
        parts = "".join(f"<div>{_as_html(part)}</div>" for part in output.outputs)
        note = STILL_NOTE.format("some controls and what they show")
        data = {
            "application/vnd.jupyter.widget-view+json": self.get_view_spec(),
            "text/html": f"{note}<p>{html.escape(settings)}</p>{parts}",
            "text/plain": f"<controls: {settings}>",
        }
        return data, widget_metadata()


def slider(value: float, low: float, high: float, step: float = 0.1) -> Any:
    """A slider that reports when it is let go. With a whole `step` it gives integers."""
    kind = ipywidgets.IntSlider if isinstance(step, int) else ipywidgets.FloatSlider
    return kind(value=value, min=low, max=high, step=step, continuous_update=False)


def explore(show: Callable[..., Any], **controls: Any) -> Any:
    """Display what `show(**values)` returns, below its controls, and again when one changes.

    A control is any ipywidget with a `value`. `show` returns a picture, a matplotlib figure or
    anything else that a cell could end with, or a tuple of these.
    """
    output = ipywidgets.Output()
    key = (getattr(show, "__name__", ""), *controls)

    def redraw(change: object = None) -> None:
        try:
            result = show(**{name: control.value for name, control in controls.items()})
            parts = result if isinstance(result, tuple) else (result,)
            output.outputs = tuple(_as_output(part) for part in parts)
            _on_show[key] = [part for part in parts if isinstance(part, ipywidgets.Widget)]
        except Exception as error:
            failure = {"ename": type(error).__name__, "evalue": str(error)}
            lines = traceback.format_exc().splitlines()
            output.outputs = ({"output_type": "error", "traceback": lines, **failure},)
            raise

    redraw()
    for name, control in controls.items():
        control.description = control.description or name.replace("_", " ")
        control.style.description_width = "initial"
        control.observe(redraw, "value")
    row = ipywidgets.HBox(list(controls.values()), layout={"flex_flow": "row wrap"})
    panel = Panel([row, output])
    keep_in_notebook(panel)
    return panel


def hide_output() -> None:
    """Keep what the rest of this cell shows out of view in JupyterLab, until the reader clicks.

    Call it first in a cell that answers a question, so that Run All does not give the answer away.
    """
    display({"text/html": CURTAIN, "text/plain": ""}, raw=True)  # type: ignore[no-untyped-call]


def outputs_of(thing: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    """A notebook's output for a figure or for anything else, and that output's metadata."""
    figures = sys.modules.get("matplotlib.figure")  # without matplotlib, nothing is a figure
    if figures and isinstance(thing, figures.Figure):
        from ..viz.plots import theme

        return theme.outputs_of(thing)
    shell: Any = InteractiveShell.instance()
    return shell.display_formatter.format(thing)


def _as_output(thing: Any) -> dict[str, Any]:
    data, metadata = outputs_of(thing)
    return {"output_type": "display_data", "data": data, "metadata": metadata}


def _as_html(output: dict[str, Any]) -> str:
    data = output.get("data", {"text/plain": output.get("evalue")})
    if "text/html" in data:
        return data["text/html"].removeprefix(STILL_NOTE.format("a stepper"))  # said once
    if isinstance(png := data.get("image/png"), str):
        width = output["metadata"].get("image/png", {}).get("width", "")
        return f'<img src="data:image/png;base64,{png}" width="{width}">'
    return f"<pre>{html.escape(data.get('text/markdown') or data.get('text/plain', ''))}</pre>"
