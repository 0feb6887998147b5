"""Focus: only the paths between one tensor and the output.

Every box leads to the output, so the boxes on those paths are just the ones that the tensor
leads to.
"""

from ..core.meta import AutogradMeta
from ..core.tensor import Tensor
from .frames import frames_around
from .graph import Graph


def focus_on(graph: Graph, ids: dict[AutogradMeta, str], focus: Tensor) -> Graph:
    if not isinstance(focus, Tensor):
        raise TypeError(
            f"focus takes one tensor of the graph, such as a weight, and this is a "
            f"{type(focus).__name__}."
        )
    start = ids.get(focus.autograd_meta)
    if start is None:
        raise ValueError(
            "The output was not computed from the tensor in focus, so there is no path to draw. "
            "It may be unused, detached, or from another forward pass."
        )
    kept, edges = {start}, []
    for edge in graph.edges:  # in forward order, so one pass is enough
        if edge.source in kept:
            kept.add(edge.target)
            edges.append(edge)
    boxes = [box for box in graph.boxes if box.id in kept]
    frames = {frame.id: frame for frame in graph.frames}
    used = {f for place in {box.frame for box in boxes} for f in frames_around(place, frames)}
    name = boxes[0].name if len(boxes[0].name) <= 40 else boxes[0].name[:40] + "…"
    note = f"Only the paths from {name}: {len(boxes):,} of {len(graph.boxes):,} boxes."
    return Graph(boxes, edges, graph.output, [f for f in graph.frames if f.id in used], [note])
