"""Which arrow of a picture a contribution goes along. Near a fold, several may share one."""

from collections.abc import Iterable

from ..model.graph import Graph
from ..render.labels import edge_id


class Arrows:
    """`owner` has the box of this picture that shows or hides each box of the graph."""

    def __init__(self, graph: Graph) -> None:
        self.owner = {member: box.id for box in graph.boxes for member in box.members}
        self._drawn = {edge_id(edge) for edge in graph.edges}
        merged = (edge for edge in graph.edges if edge.owner)
        self._merged = {(edge.source, self.owner.get(edge.owner)): edge_id(edge) for edge in merged}
        stubs = [box.id for box in graph.boxes if box.kind == "stub"]
        self._last_stub = stubs[-1] if stubs else ""  # it stands for all that have no stub

    def along(self, edges: Iterable[str], receiver: str) -> list[str]:
        """The arrows for these edges. A node with several results has an edge from each."""
        stub = f"{receiver}_stub"
        source = self.owner.get(receiver) or self.owner.get(stub, self._last_stub)
        arrows = []
        for edge in edges:
            user = edge.partition(":")[0]
            merged = self._merged.get((source, self.owner.get(user)))
            arrows.append(edge if edge in self._drawn else merged)
        return [arrow for arrow in dict.fromkeys(arrows) if arrow]
