"""Runs inside a lesson's kernel, and turns whatever is displayed into parts.

A part is a dict of plain data. Its `kind` is "text", "markdown", "html", "picture", "plot",
"stepper" or "panel". What it `says` is all that it shows, without the layout (see gist.py).
"""

import dataclasses
import functools
import json
import re
from collections.abc import Callable
from typing import Any

import ipywidgets
import numpy as np
from IPython.core.interactiveshell import InteractiveShell
from matplotlib.collections import PathCollection, QuadMesh
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from tqdm.notebook import TqdmHBox  # type: ignore[import-untyped, unused-ignore]

from minigrad import course
from minigrad.course import widgets
from minigrad.viz.doctor.report import Diagnosis
from minigrad.viz.plots import theme, training
from minigrad.viz.widgets.picture import GraphPicture, Picture
from minigrad.viz.widgets.stepper import Stepper

from . import PARTS, Part, frames
from .controls import state_of

shell: Any = InteractiveShell.instance()
usual_format = shell.display_formatter.format
usual_outputs_of, usual_explore = theme.outputs_of, widgets.explore
panels: list[Any] = []


def install() -> None:
    shell.display_formatter.format = bundle
    for module in (theme, training, widgets):  # a plot that redraws itself is not formatted
        vars(module)["outputs_of"] = bundle
    vars(course)["explore"] = vars(widgets)["explore"] = explore
    vars(course)["hide_output"] = lambda: None  # a still stays in view, and a page has its own fold


def bundle(thing: Any, **_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    return {PARTS: parts_of(thing)}, {}


def parts_of(thing: Any) -> list[Part]:
    if isinstance(thing, Picture):
        shown = {"html": thing._html(), "title": repr(thing), "says": drawn(thing)}
        return [{"kind": "picture", **shown}]
    if isinstance(thing, Figure):
        return [plot(thing)]
    if isinstance(thing, Stepper):
        return [stepper(thing)]
    if isinstance(thing, Diagnosis) and thing._picture is not None:
        return parts_of(dataclasses.replace(thing, _picture=None)) + parts_of(thing._picture)
    if isinstance(thing, widgets.Panel):
        return [panel(thing)]
    if isinstance(thing, TqdmHBox):  # a progress bar, which has only a time left to tell
        return []
    if isinstance(thing, ipywidgets.Box):
        return [part for child in thing.children for part in parts_of(child)]
    if isinstance(thing, ipywidgets.Widget):
        raise TypeError(f"A {type(thing).__name__} has no still. Pass it to explore as a control.")
    data = usual_format(thing)[0]
    if "text/html" in data:
        words = re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", data["text/html"])
        plain = words if " object" in data["text/plain"] else data["text/plain"]
        return [{"kind": "html", "html": data["text/html"], "text": plain, "says": words}]
    if "text/markdown" in data:
        return [{"kind": "markdown", "says": data["text/markdown"]}]
    return [{"kind": "text", "says": data["text/plain"]}]


def drawn(picture: Picture) -> str:
    """Its labels, edges and tiles, before Graphviz and the fonts have had their say."""
    more = []
    if isinstance(picture, GraphPicture):
        graph = picture._choices[0]
        picture = GraphPicture([graph], picture._style)
        more = [f"{edge.source}>{edge.target}" for edge in graph.edges]
        summaries = [each or {} for box in graph.boxes for each in (box.value, box.gradient)]
        more += [str(summary.get("values", "")) for summary in summaries]
        more += [f"{x:e}" for summary in summaries for x in np.ravel(summary.get("tiles", ()))]
    return " ".join([*re.findall(r"(?i)>([^<>]+)(?=</|<br)", picture.source), *more])


def plot(figure: Figure) -> Part:
    data, metadata = usual_outputs_of(figure)
    titles = [text.get_text() for text in figure.texts]
    words, arrays = list[str](), list[Any]()
    legends = [*figure.legends, *filter(None, (ax.get_legend() for ax in figure.axes))]
    words += [text.get_text() for legend in legends for text in legend.get_texts()]
    for ax in (ax for ax in figure.axes if ax.get_label() != "<colorbar>"):
        titles += [ax.get_title("left"), ax.get_title()]
        words += [ax.get_xlabel(), ax.get_ylabel(), ax.get_xscale(), ax.get_yscale()]
        words += [text.get_text() for text in ax.texts]
        arrays += [line.get_xydata() for line in ax.lines]
        arrays += [image.get_array() for image in ax.images]
        arrays += [bar.get_bbox().bounds for bar in ax.patches if isinstance(bar, Rectangle)]
        for each in ax.collections:
            if isinstance(each, PathCollection):
                arrays.append(each.get_offsets())
            elif isinstance(each, QuadMesh):
                arrays.append(each.get_array())
            elif isinstance(each, ContourSet):  # its paths are matplotlib's choice
                arrays.append([vars(each)["zmin"], vars(each)["zmax"]])
    numbers = [f"{number:e}" for each in arrays for number in np.asarray(each, float).flat]
    title = "; ".join(filter(None, titles))
    return {
        "kind": "plot",
        "png": data["image/png"],
        "width": (width := metadata["image/png"]["width"]),
        "height": round(width * figure.get_figheight() / figure.get_figwidth()),
        "themed": "text/html" in data,
        "title": f"A plot: {title}" if title else "A plot",
        "says": " ".join([title, *words, *numbers]),
    }


def stepper(widget: Stepper) -> Part:
    state = {"recording": widget._recording, "index": widget.index, "predict": widget._predict}
    steps = {key: value for key, value in widget._recording.items() if key != "views"}
    told = json.dumps([widget.index, widget._predict, steps], ensure_ascii=False)
    return {
        "kind": "stepper",
        "title": widget._title,
        "player": widget._player,
        "css": str(widget._css),
        "state": state,
        "says": f"{drawn(widget._stills(None))} {told}",
    }


def explore(show: Callable[..., Any], **controls: Any) -> Any:
    """The real one, but its controls can be moved without drawing."""
    drawing = True

    @functools.wraps(show)
    def show_once(**values: Any) -> Any:
        return show(**values) if drawing else ()

    made = usual_explore(show_once, **controls)
    drawing = False
    made.show, made.controls = show, controls
    made.parts = [part for output in made.children[1].outputs for part in output["data"][PARTS]]
    panels.append(made)
    return made


def panel(made: Any) -> Part:
    state = state_of(list(made.controls.values()))
    pairs = zip(state["controls"], state["settings"], strict=True)
    says = ", ".join(f"{name} = {label}" for (name, _), (_, label) in pairs)
    return {
        "kind": "panel",
        "number": panels.index(made),
        "parts": made.parts,
        "says": says,
        **state,
    }


def publish_frames(wishes: str) -> None:
    """Draw each panel at other settings: after the last cell, so that no cell feels it."""
    pairs = zip(list(panels), json.loads(wishes), strict=True)
    shell.display_pub.publish({PARTS: [_frames_of(made, wish) for made, wish in pairs]})


def _frames_of(made: Any, wish: dict[str, Any]) -> dict[str, Any]:
    def draw() -> list[Part]:
        result = made.show(**{name: control.value for name, control in made.controls.items()})
        things = result if isinstance(result, tuple) else (result,)
        return [part for thing in things for part in parts_of(thing)]

    return frames.record(made.controls, draw, wish)
