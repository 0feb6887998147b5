"""`create_graph`: a backward pass that is itself recorded, so that it can be differentiated.

Nothing changes but what the rules are given: tensors, back at their places in the graph, where a
plain pass gives arrays.
"""

from ..core.accumulators import Gradient
from ..core.loop import BackwardPass
from ..core.meta import AutogradMeta
from ..core.modes import Scope, current
from ..core.node import Node, Plan, Saved
from ..core.rules import Send
from ..core.tensor import wrap
from .several import Whole


def record_pass(backward_pass: BackwardPass) -> None:
    """Wrap the pass's `run_rules`."""
    mode, outer = current.mode, current.mode.scope
    ready, nodes, run_rules = backward_pass.ready, backward_pass.nodes, backward_pass.run_rules
    order = 1 + max(map(order_of, {node.scope for node in nodes.values()}), default=0)

    def label_next() -> None:
        """Let pictures frame what the next node's hooks and rules record."""
        mode.scope = outer
        for _, _, node, _, _ in ready[:1]:
            details = {"order": order, "sequence": int(node.sequence), "site": node.site}
            mode.scope = Scope("rule", node.name, details)

    def on_tensors(node: Node, output: AutogradMeta, g: Gradient, owned: bool, send: Send) -> None:
        if node.plan.saves and g is not None:
            node = twin_of(node, node.plan, _as_tensors(node, output))
        run_rules(node, output, g, owned, send)
        label_next()

    backward_pass.run_rules = on_tensors
    label_next()


def _as_tensors(node: Node, output: AutogradMeta) -> dict[int, Saved]:
    tensors, wanted = {}, set(node.plan.saves)
    for position, saved in node.saved.items():
        if max(position, -1) not in wanted:
            continue
        data = node.read(position)
        if position < 0:
            meta = output.part(~position, data) if isinstance(output, Whole) else output
        else:
            meta = node.inputs[position]
            if meta.requires_grad and position not in output.sender.edges:
                old, meta = meta, AutogradMeta(data, None, meta.version)  # then it was a constant
                for tangents in current.mode.tangents:
                    tangents.update({meta: tangents[old]} if old in tangents else {})
        tensors[position] = Saved(wrap(data, meta), saved.version)
    return tensors


def twin_of(node: Node, plan: Plan, saved: dict[int, Saved]) -> Node:
    """A stand-in for the node, with another plan or other saved values."""
    twin = type(node)(node.op, node.inputs, plan, node.settings, node.site, node.scope)
    twin.sequence, twin.freed, twin.saved = node.sequence, node.freed, saved
    return twin


def order_of(scope: Scope | None) -> int:
    """0 in a forward pass, and n in the backward pass of an n-th derivative."""
    while scope is not None and scope.kind != "rule":
        scope = scope.parent
    return 0 if scope is None else scope.details["order"]
