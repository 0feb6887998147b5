"""The edges into a result: one for each operand, with its role and any broadcast to undo.

A plain number has no value in the graph, so it gets a box of its own here. So does the arm of a
cond that did not run.
"""

from ..core.devices import Shape
from ..core.meta import AutogradMeta
from ..core.node import Node
from ..core.rules import broadcast_axes
from .frames import arms_of
from .graph import Box, Edge, Graph
from .slots import ARRAY_OPS

COMMUTATIVE = {"add", "multiply", "maximum", "minimum"}
BROADCASTING = COMMUTATIVE | {"subtract", "divide", "power", "remainder", "floor_divide", "where"}
ROLES = {
    "subtract": ("left", "right"),
    "matmul": ("left", "right"),
    "divide": ("top", "bottom"),
    "floor_divide": ("top", "bottom"),
    "remainder": ("left", "right"),
    "power": ("base", "exponent"),
    "where": ("if", "then", "else"),
}


def add_operands(graph: Graph, box: Box, meta: AutogradMeta, ids: dict[AutogradMeta, str]) -> None:
    node, target = meta.node, box.id
    assert node is not None
    with_gradient = set(node.edges)
    for position, operand in enumerate(node.inputs):
        if isinstance(operand, AutogradMeta):
            source = ids[operand]
        else:
            source = f"{target}_{position}"
            graph.boxes.append(Box(source, "", "number"))
        edge = Edge(source, target, position, "constant", _role(node, position))
        if position in with_gradient:
            edge.kind, edge.broadcast = "gradient", _broadcast(node, position, meta.shape)
        graph.edges.append(edge)


def _role(node: Node, position: int) -> str:
    op = node.op
    assert op is not None
    if len(node.inputs) == 1 or op.name in COMMUTATIVE or op.name in ARRAY_OPS:
        return ""
    if op.name in ROLES:
        return ROLES[op.name][position]
    name = op.input_name(position)
    if name != op.variadic:
        return name
    return str(position) if len(op.inputs) == 1 else name


def _broadcast(node: Node, position: int, result: Shape) -> str:
    """What the engine does to this operand's gradient, if the operand was broadcast."""
    assert node.op is not None
    shape = node.inputs[position].shape
    if node.op.name == "matmul":  # only the axes before the matrices broadcast
        batch = max(len(operand.shape) for operand in node.inputs) - 2
        wide = (*result[: max(batch, 0)], *shape[-2:])
    elif node.op.name in BROADCASTING or node.op.name == "broadcast_to":
        wide = result
    else:
        return ""
    if wide == shape:
        return ""
    axes = broadcast_axes(wide, shape)
    over = f"axis {axes[0]}" if len(axes) == 1 else f"axes {', '.join(map(str, axes))}"
    return f"{wide} → sum over {over} → {shape}"


def add_exit(
    graph: Graph,
    box: Box,
    meta: AutogradMeta,
    outputs: list[AutogradMeta],
    ids: dict[AutogradMeta, str],
    hidden: set[AutogradMeta],
) -> None:
    """A block's result passes straight through. Its operands get zeros by way of the ghost."""
    node = meta.node
    assert node is not None and node.scope is not None
    count, used = node.settings["count"], {output.slot for output in outputs}
    box.op, box.settings = "cond", f"result {meta.slot}" if count > 1 else "result"
    ghost = f"{ids[outputs[0]]}_ghost"
    if meta is outputs[0]:
        name = arms_of(node.scope)[1]
        graph.boxes.append(Box(ghost, name, "ghost", line=box.line, frame=box.frame))
        for position, operand in enumerate(node.inputs):
            if position >= count:
                edge = Edge(ids[operand], ghost, position, "ghost", owner=box.id)
                edge.broadcast = f"zeros {operand.shape}" if operand.shape else "zero"
                graph.edges.append(edge)
            elif position not in used and operand not in hidden:
                graph.edges.append(Edge(ids[operand], box.id, position, "constant", "unused"))
    if node.inputs[meta.slot] not in hidden:
        kind = "gradient" if meta.slot in node.edges else "constant"
        graph.edges.append(Edge(ids[node.inputs[meta.slot]], box.id, meta.slot, kind))
    graph.edges.append(Edge(ghost, box.id, -1, "ghost"))
