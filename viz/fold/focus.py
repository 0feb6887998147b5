"""Focus: only the paths between one tensor and the output.

Every box leads to the output, so the boxes on those paths are just the ones that the tensor
leads to.
"""

from typing import Any

from ..model.graph import Box, Graph, frames_around
from ..model.reader import Reader
from ..model.words import shorten


def focused(reader: Reader, focus: Any) -> Graph:
    if focus is None:
        return reader.graph
    if not isinstance(focus, reader.tensor_type):
        raise TypeError(
            f"focus takes one tensor of the graph, such as a weight, and this is a "
            f"{type(focus).__name__}."
        )
    if (start := reader.box_of(focus)) is None:
        raise ValueError(
            "The output was not computed from the tensor in focus, so there is no path to draw. "
            "It may be unused, detached, or from another forward pass."
        )
    return focus_on(reader.graph, start)


def focus_on(graph: Graph, start: Box) -> Graph:
    kept, edges = {start.id}, []
    for edge in graph.edges:  # in forward order, so one pass is enough
        if edge.source in kept:
            kept.add(edge.target)
            edges.append(edge)
    boxes = [box for box in graph.boxes if box.id in kept]
    frames = {frame.id: frame for frame in graph.frames}
    used = {f for place in {box.frame for box in boxes} for f in frames_around(place, frames)}
    name = shorten(boxes[0].name, 40)
    note = f"Only the paths from {name}: {len(boxes):,} of {len(graph.boxes):,} boxes."
    return Graph(boxes, edges, graph.output, [f for f in graph.frames if f.id in used], [note])
