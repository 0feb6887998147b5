"""What an edge says: which operand it is, and how broadcasting is undone along it.

Both follow from shapes, and from minigrad's name for the op.
"""

from collections.abc import Sequence

from ...core.rules import broadcast_axes
from ..model.summaries import Shape

COMMUTATIVE = {"add", "multiply", "maximum", "minimum"}
BROADCASTING = COMMUTATIVE | {"subtract", "divide", "power", "remainder", "floor_divide", "where"}
ROLES = {
    **dict.fromkeys(COMMUTATIVE, ("", "")),
    **dict.fromkeys(["subtract", "matmul", "remainder"], ("left", "right")),
    **dict.fromkeys(["divide", "floor_divide"], ("top", "bottom")),
    "power": ("base", "exponent"),
    "where": ("if", "then", "else"),
}


def widened(op: str, shape: Shape, operands: Sequence[Shape], result: Shape) -> Shape:
    """The shape that an operand of `shape` was broadcast to."""
    if op == "matmul":  # only the axes before the matrices broadcast
        return (*result[: max(max(map(len, operands)) - 2, 0)], *shape[-2:])
    return result if op in BROADCASTING or op == "broadcast_to" else shape


def undoing(wide: Shape, shape: Shape) -> str:
    """How a gradient gets back to its operand's shape, if that differs."""
    if wide == shape:
        return ""
    axes = broadcast_axes(wide, shape)
    over = f"{'axis' if len(axes) == 1 else 'axes'} {', '.join(map(str, axes))}"
    return f"{wide} → sum over {over} → {shape}"
