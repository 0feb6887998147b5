"""Calling an op's rules where no graph has a node for it, as programs and forward mode must.

Rules read what they need from a node. So this makes the node that eager mode would have made, with
tensors as its saved values.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from ..core.accumulators import Gradient
from ..core.node import OUT, Node, Saved
from ..core.op import Op
from ..core.sites import Site, user_site
from ..core.tensor import Tensor
from ..nested import as_tuple
from .several import SeveralNode


def node_for(
    op: Op,
    operands: Sequence[Any],
    settings: dict[str, Any],
    result: Any,
    wanted: Iterable[int],
    site: Site | None = None,
) -> Node:
    """`wanted` has the positions of the operands whose gradients will be asked for."""
    inputs, edges = [x._meta if isinstance(x, Tensor) else x for x in operands], tuple(wanted)
    plan = op.plans.get(edges) or op.plan(edges, len(inputs))
    kind = Node if isinstance(result, Tensor) else SeveralNode
    node = kind(op, inputs, plan, settings, site or user_site())
    values = [*enumerate(operands), *((OUT - n, y) for n, y in enumerate(as_tuple(result)))]
    node.saved = {at: Saved(x, x._meta.version) for at, x in values if isinstance(x, Tensor)}
    return node


def vjp_of(node: Node, g: list[Any]) -> dict[int, Gradient]:
    """What its rules send to each wanted operand, given a gradient for each result."""
    sent = {}

    def send(node: Node, position: int, raw: Gradient, gradient: Gradient, owned: bool) -> None:
        if gradient is not None:
            sent[position] = gradient

    for rule in node.plan.rules:
        rule.run(node, g if isinstance(node, SeveralNode) else g[0], False, send)
    return sent
