"""The stepper's pictures: the whole graph, and the inside of each folded box.

They are laid out beforehand, within a budget, so that opening one never waits for the kernel. A
view holds its `picture`, its `title`, the `parent` view and the `box` there that it opens, and its
own `folds`: each with a `name`, its `members`, the last result `out`, and the view `inside` it.
"""

import re
import time
from collections import deque
from collections.abc import Iterator
from itertools import count

from ..fold.folding import Folded
from ..model.graph import Graph
from ..model.summaries import Record
from ..render.dot import to_dot
from ..render.layout import render_many
from ..render.style import Style
from ..render.svg import graph_svg
from .picture import GraphPicture

PANE_WIDTH = 500  # beside the explanation, in a notebook
MAX_SHOWN = 2000  # boxes in the first view
# The budget for all the insides together.
INSIDE_BOXES, INSIDE_BYTES, INSIDE_SECONDS = 2000, 4_000_000, 8.0
BEYOND_BUDGET = (
    f"The insides of folds are drawn beforehand, up to {INSIDE_BOXES:,} boxes, "
    f"{INSIDE_BYTES / 1e6:g} MB or {INSIDE_SECONDS:g} seconds, and that ran out. To go further, "
)


def record_views(top: Folded, style: Style) -> tuple[list[Record], list[Graph]]:
    """The views, and the graph that each one draws."""
    style, graphs = style._replace(width=PANE_WIDTH, blank_gradients=True), [top.graph]
    if len(top.graph.boxes) > MAX_SHOWN:
        focus = "" if style.tangents else ", or use focus=tensor"
        raise ValueError(
            f"A stepper shows at most {MAX_SHOWN:,} boxes at once, and this would be "
            f"{len(top.graph.boxes):,}. Leave depth out and click a folded box to open it, give a "
            f"smaller depth{focus}."
        )
    picture = GraphPicture([top.graph], style).svg
    view: Record = {"picture": picture, "title": "all", "parent": None}
    views = [{**view, "folds": _folds(top.graph)}]

    deadline, size = time.monotonic() + INSIDE_SECONDS, 0
    insides = list(_insides(top, deadline - INSIDE_SECONDS / 2))
    sources = [to_dot(inside.graph, style) for _, _, inside in insides]
    drawings = render_many(sources, deadline - time.monotonic())
    for (parent, box, inside), drawn in zip(insides, drawings, strict=False):
        picture = graph_svg(drawn, inside.graph)
        # The player lends every view the first one's style sheet.
        picture = re.sub("<style>.*?</style>", "", picture, count=1)
        size += len(picture)
        if size > INSIDE_BYTES:
            break
        fold = views[parent]["folds"][box]
        fold["inside"] = len(views)
        view = {"picture": picture, "title": fold["name"], "parent": parent, "box": box}
        views.append({**view, "folds": _folds(inside.graph)})
        graphs.append(inside.graph)
    return views, graphs


def _insides(top: Folded, deadline: float) -> Iterator[tuple[int, str, Folded]]:
    """The view, the box and its inside, in the order in which the budget should go to them.

    One fold of each kind comes first, then the user's other blocks and turns, and last the other
    built-in layers. Among equals, outer folds go first, in the order of the pass.
    """
    queues: list[deque[tuple[int, Folded, str]]] = [deque(), deque(), deque()]
    kinds, room, inside = set(), INSIDE_BOXES, top
    for number in count():
        for box in reversed(inside.graph.boxes):
            if hidden := box.hidden:
                kind = hidden.ops, hidden.contents, box.name.partition(": ")[2]
                queues[1 + hidden.built_in if kind in kinds else 0].append((number, inside, box.id))
                kinds.add(kind)
        if not any(queues):
            return
        parent, outer, name = next(filter(None, queues)).popleft()
        inside = outer.inside(name)
        room -= len(inside.graph.boxes)
        if room < 0 or time.monotonic() > deadline:
            return
        yield parent, name, inside


def _folds(graph: Graph) -> Record:
    folds = (box for box in graph.boxes if box.hidden)
    return {box.id: {"name": box.name, "members": box.members, "out": box.out} for box in folds}
