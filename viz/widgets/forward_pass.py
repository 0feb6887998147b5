"""The forward pass, as steps to play before the backward ones. See web/forward/pass.js.

Nothing runs again: the graph says which op came when, and the recording has the values it gave.
The first step lists the `inputs`. Each later one has the `boxes` that one op made, and its
`operands`. The first also lists the inputs that were `changed` later, whose values are no longer
those that were used. These steps go in the recording's `forward_steps`.
"""

from collections import defaultdict
from itertools import groupby

from ..fold.folding import Folded
from ..model.graph import Graph
from ..model.summaries import Record
from ..render.labels import edge_id


def forward_steps(graph: Graph, top: Folded, paths: list[Record]) -> list[Record]:
    """`top` is the graph as it is first shown. A turn or block that `paths` lacks is added."""
    numbers, operands = {box.id for box in graph.boxes if box.kind == "number"}, defaultdict(list)
    for edge in graph.edges:
        if edge.kind in ("gradient", "constant"):
            operand = {"box": edge.source, "role": edge.role, "edges": [edge_id(edge)]}
            operands[edge.target].append(operand | {"is_number": edge.source in numbers})

    places = {(path["parent"], path["title"]): place for place, path in enumerate(paths)}
    inputs = [box.id for box in graph.boxes if box.is_leaf and box.id in top.owner]
    changed = [box.id for box in graph.boxes if box.changed]
    start = {"inputs": inputs, "changed": changed, "in_sight": inputs[:4]}
    steps: list[Record] = [{"boxes": [], "operands": [], **start}]
    results = (box for box in graph.boxes if box.kind == "result")
    for _, (box, *others) in groupby(results, key=lambda box: box.sequence):
        made, path = [each.id for each in (box, *others)], None
        for title in top.path_to(box.id):
            path = places.setdefault((path, title), len(places))
        steps.append(
            {
                "boxes": made,
                "op": box.label,
                "settings": box.settings,
                "line": {"text": box.source.text, "place": box.source.place},
                "operands": operands[box.id],
                "path": path,
                "unfocused": not any(each in top.owner for each in made),
            }
        )
    paths[:] = [{"parent": parent, "title": title} for parent, title in places]
    return steps
