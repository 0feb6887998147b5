"""Focus: only the paths between one tensor and the output.

Every box leads to the output, so the boxes on those paths are just the ones that the tensor
leads to.
"""

from ..model.graph import Box, Graph, frames_around
from ..model.words import shorten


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
