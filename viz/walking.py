"""Finding the values behind an output, and the order in which they were made.

Nothing here recurses, so a chain may be as long as memory allows.
"""

from collections import defaultdict

from ..core.meta import AutogradMeta

Users = dict[AutogradMeta, list[AutogradMeta]]


def operands_of(meta: AutogradMeta) -> list[AutogradMeta]:
    inputs = meta.node.inputs if meta.node is not None else ()
    return [operand for operand in inputs if isinstance(operand, AutogradMeta)]


def find_users(root: AutogradMeta, max_boxes: int, way_out: str) -> Users:
    """The results that each value went into. Stops as soon as the graph proves too large."""
    users: Users = defaultdict(list, {root: []})
    stack, boxes, edges = [root], 0, 0
    while stack:
        meta = stack.pop()
        operands, count = operands_of(meta), len(meta.node.inputs) if meta.node else 0
        boxes += 1 + count - len(operands)
        edges += count
        check_size(boxes, edges, max_boxes, way_out)
        for operand in operands:
            if operand not in users:
                stack.append(operand)
            users[operand].append(meta)
    return users


def check_size(boxes: int, edges: int, max_boxes: int, way_out: str) -> None:
    if boxes > max_boxes or edges > 2 * max_boxes:
        raise ValueError(
            f"This is too large to draw: it has more than {max_boxes:,} boxes or "
            f"{2 * max_boxes:,} edges. {way_out}"
        )


def forward_order(root: AutogradMeta, users: Users) -> list[AutogradMeta]:
    """The results in the order they were made, each after the leaves that it is first to use."""
    made = {meta: (meta.node.sequence, meta.slot) for meta in users if meta.node and meta.node.op}
    order: dict[AutogradMeta, None] = {}
    for meta in sorted(made, key=made.__getitem__):
        for value in (*operands_of(meta), meta):
            order[value] = None
    return list(order) or [root]
