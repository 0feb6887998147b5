"""Frames for the boxes that no op made, and that so have none of their own."""

from collections import defaultdict

from ..model.graph import Box, Graph, frames_around


def place_inputs(graph: Graph, boxes: dict[str, Box]) -> None:
    """A parameter goes in the innermost frame that holds all its uses, and a number with its op."""
    frames = {frame.id: frame for frame in graph.frames}
    used_in = defaultdict(set)
    for edge in graph.edges if frames else ():
        if boxes[edge.source].kind != "result":
            used_in[boxes[edge.source]].add(boxes[edge.target].frame)
    for box, places in used_in.items():
        nameless = box.kind == "number" or (box.kind == "constant" and not box.named)
        if nameless and len(places) == 1:
            (box.frame,) = places
        elif box.parameter:
            levels = zip(*(frames_around(place, frames) for place in places), strict=False)
            box.frame = next((each[0] for each in [*levels][::-1] if len(set(each)) == 1), None)
