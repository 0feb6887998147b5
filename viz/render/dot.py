"""Records as DOT, the language that Graphviz lays out.

The DOT is the whole picture, with its tiles as letters (see tiles.py), so all formats agree.
Arrows follow the forward pass, or in the backward view the gradients. Both have the same ranks.
"""

from collections import Counter, defaultdict

import graphviz

from ..model.graph import FIRST_BOXES, Box, Frame, Graph
from .bars import scale_for
from .labels import box_label, edge_id, edge_label, frame_label, repeat_label
from .legend import legend
from .palette import COLOURS, LOOKS, tint
from .pieces import Piece
from .style import Style
from .values import cells_in

FONT = "Arial,Helvetica,Liberation Sans,sans-serif"
# Long edges are what layout costs, so a value with more users than this is repeated beside each.
MAX_LEAF_USERS, MAX_RESULT_USERS = 3, 12
MAX_HEAT_CELLS = 100_000  # in one picture; past it, norm and range stand in for heat maps

BAR = "teenonetee"
EDGE_LOOKS = {
    "constant": {"color": COLOURS["faint"], "penwidth": "1"},
    "token": {"penwidth": "1", "style": "dotted"},
    "ghost": {"penwidth": "1", "style": "dashed"},
    "cut": {"color": COLOURS["alarm"], "style": "dashed", "arrowhead": BAR, "arrowtail": BAR},
}


def to_dot(graph: Graph, style: Style) -> str:
    boxes, style = {box.id: box for box in graph.boxes}, _fitted(graph, style)
    scale = scale_for(graph, style)
    labels = {box.id: box_label(box, style, scale) for box in graph.boxes}
    homes = {box.id: box.frame for box in graph.boxes}
    tails = _tails(graph, boxes)
    for edge, tail in zip(graph.edges, tails, strict=True):
        if tail not in boxes:
            boxes[tail] = boxes[edge.source]
            labels[tail], homes[tail] = repeat_label(boxes[tail]), homes[edge.target]

    chosen = style.direction
    across = chosen == "LR" if chosen else _runs_across(graph, tails, labels, style)
    font = {"fontname": FONT, "fontsize": "12", "fontcolor": COLOURS["ink"]}
    dot = graphviz.Digraph(
        graph_attr={
            "rankdir": "LR" if across else "TB",
            "ranksep": _rank_gap(style, across),
            "nodesep": "0.22" if across else "0.14" if style.narrow else "0.3",
            "pad": "0.14",
            "bgcolor": COLOURS["paper"],
            "label": f"<{legend(graph, style, scale).markup}>",
            "labelloc": "t",
            "labeljust": "l",
            **font,
        },
        node_attr={"shape": "box", "margin": "0.1,0.06", "width": "0.3", "height": "0.3", **font},
        edge_attr={"arrowsize": "0.65", "color": COLOURS["line"], "penwidth": "1.2", **font},
    )
    if len(boxes) > 200:  # the last few pixels of straightness cost most of the time
        dot.attr(nslimit="1", mclimit="0.3")
    clusters: dict[str | None, graphviz.Digraph] = {None: dot}
    clusters.update((frame.id, _cluster(frame, style.narrow)) for frame in graph.frames)
    for name, box in boxes.items():
        fill, outline, thickness, stroke = LOOKS[graph.look_of(box)]
        if box.order and box.kind in ("result", "folded"):
            fill = tint(box.order)
        if box.mark:
            fill, outline, thickness = "marked", "alarm", "2.4"
        if style.moment and name == box.id and name in style.moment.badges:
            state = style.moment.badges[name][0]
            if state in ("running", "failed"):
                fill, outline = "current" if state == "running" else "marked", state
        look = {"id": f"box {name}", "fillcolor": COLOURS[fill], "color": COLOURS[outline]}
        look |= {"penwidth": thickness, "style": stroke}
        if box.kind == "folded":  # a stack of boxes, so that colour is not its only sign
            look |= {"shape": "box3d", "margin": "0.14,0.08", "style": "filled"}
        clusters[homes[name]].node(name, f"<{labels[name].markup}>", **look)
    for frame in reversed(graph.frames):  # a cluster is copied into its parent, so inner first
        clusters[frame.parent].subgraph(clusters[frame.id])
    if graph.frames:
        dot.attr(newrank="true")  # ranks across frames, where the default ranks each on its own
    spine = _spine(graph, tails)
    for edge, tail in zip(graph.edges, tails, strict=True):
        look = {"id": f"edge {edge_id(edge)}"}
        if (tail, edge.target) in spine:
            look["weight"] = "20"
        look |= EDGE_LOOKS.get(edge.kind, {})
        if style.moment and edge_id(edge) in style.moment.crossed:
            look |= {"color": COLOURS["running"], "penwidth": "2.6"}
        elif edge_id(edge) in style.carried:
            look["color"] = COLOURS["gradient"]
        if style.backward:
            look["dir"] = "none" if edge.kind == "constant" else "back"
        if label := edge_label(edge, style):
            look["label"] = f"<{label.markup}>"
        dot.edge(tail, edge.target, **look)
    return dot.source


def _fitted(graph: Graph, style: Style) -> Style:
    """The style, with the choices that depend on how much there is to draw."""
    summaries = [each for box in graph.boxes for each in (box.value, box.gradient) if each]
    cells = sum(map(cells_in, summaries))
    brief = any(box.kind in ("folded", "stub") for box in graph.boxes)
    narrow = brief or bool(graph.notes) or any(frame.kind == "module" for frame in graph.frames)
    floats = Counter(box.dtype for box in graph.boxes if "float" in box.dtype)
    said_once = floats.total() > (0 if narrow else 1)
    return style._replace(
        heat_maps=cells <= MAX_HEAT_CELLS or not style.values,
        narrow=narrow,
        brief=brief,
        dtype=floats.most_common()[0][0] if said_once else "float64",
    )


def _rank_gap(style: Style, across: bool) -> str:
    """In inches. The stepper's script needs room to write on the edge that is being crossed."""
    if style.blank_gradients and not style.moment:
        return "0.6" if across else "0.5"
    return "0.22" if style.brief else "0.3"


def _cluster(frame: Frame, narrow: bool) -> graphviz.Digraph:
    look = {
        "id": f"frame {frame.id}",
        "label": f"<{frame_label(frame).markup}>",
        "style": "rounded,filled",
        "fillcolor": COLOURS["frame" if frame.depth % 2 else "paper"],
        "color": COLOURS["faint" if frame.kind in ("turn", "rule") else "frame-line"],
        "margin": "8" if narrow else "12",
    }
    return graphviz.Digraph(f"cluster_{frame.id}", graph_attr=look)


def _tails(graph: Graph, boxes: dict[str, Box]) -> list[str]:
    """Where each edge starts: at its source, or at a repeat of it, named `source@user`."""
    if graph.notes and len(boxes) <= FIRST_BOXES:  # repeats would undo the folding
        return [edge.source for edge in graph.edges]
    users: dict[str, dict[str, None]] = defaultdict(dict)
    for edge in graph.edges:
        users[edge.source][edge.target] = None
    first = {source: next(iter(targets)) for source, targets in users.items()}
    # A loop's writes are read after it ends: an edge from each turn, past all the later ones.
    writes = {box.id for box in graph.boxes if box.slots and box.slots.verb == "write"}
    far = writes if len(writes) > MAX_RESULT_USERS else set()
    tails = []
    for edge in graph.edges:
        limit = MAX_RESULT_USERS if boxes[edge.source].kind == "result" else MAX_LEAF_USERS
        repeat = len(users[edge.source]) > limit and edge.target != first[edge.source]
        repeat = repeat or edge.source in far
        tails.append(f"{edge.source}@{edge.target}" if repeat else edge.source)
    return tails


def _spine(graph: Graph, tails: list[str]) -> set[tuple[str, str]]:
    """Each box's edge from its longest chain of operands.

    Keeping these straight stops a chain from drifting sideways, a little with every leaf.
    """
    lengths: dict[str, int] = defaultdict(int)
    longest: dict[str, set[str]] = defaultdict(set)
    for edge, tail in zip(graph.edges, tails, strict=True):
        if lengths[tail] + 1 > lengths[edge.target]:
            lengths[edge.target], longest[edge.target] = lengths[tail] + 1, set()
        if lengths[tail] + 1 == lengths[edge.target]:
            longest[edge.target].add(tail)
    return {(tail, head) for head, best in longest.items() if len(best) == 1 for tail in best}


def _runs_across(graph: Graph, tails: list[str], labels: dict[str, Piece], style: Style) -> bool:
    """Left to right if that fits the page. Otherwise the narrower way: pages scroll downward."""
    depths: dict[str, int] = defaultdict(int)  # from the output
    gaps: dict[int, float] = defaultdict(float)
    for edge, tail in reversed(list(zip(graph.edges, tails, strict=True))):
        depths[tail] = max(depths[tail], depths[edge.target] + 1)
        label = edge_label(edge, style)
        gaps[depths[edge.target]] = max(gaps[depths[edge.target]], label.width if label else 0)
    widest: dict[int, float] = defaultdict(float)
    total: Counter[int] = Counter()
    for name, label in labels.items():
        widest[depths[name]] = max(widest[depths[name]], label.width + 40)
        total[depths[name]] += round(label.width + 40)
    borders = 24 * min(len(graph.frames), len(widest))
    return sum(widest.values()) + sum(gaps.values()) + borders <= max(style.width, *total.values())
