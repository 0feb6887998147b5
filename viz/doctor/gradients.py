"""The size of every gradient, and where those that are not finite began.

If the graph is whole, the real pass runs under a watcher that keeps one number for each value.
If it is not, there is only what `backward()` left behind.
"""

import math
from typing import Any

from ...autograd.anomaly import fault_in
from ...autograd.sparse import SparseRows, Zeros
from ...autograd.watch import Watcher, pass_to_watch, watch
from ...core.accumulators import Gradient
from ...core.backward import as_pass, run_to_the_end
from ...core.meta import AutogradMeta
from ...core.node import ChangedInPlaceError, FreedGraphError, Node
from ...core.tensor import Tensor, unwrap
from .case import Case


def norm(gradient: Any) -> float:
    """Of an array, a Tensor, SparseRows or a summary. Not finite if any element is not."""
    if isinstance(gradient, dict):
        return math.nan if gradient["nonfinite"] else float(gradient["norm"])
    if isinstance(gradient, Zeros):
        return 0.0
    array = unwrap(gradient.merged().values if isinstance(gradient, SparseRows) else gradient)
    largest = float(abs(array).max()) if array.size else 0.0
    if not 0 < largest < math.inf:
        return largest
    scaled = array.astype("float64") / largest  # or the squares would overflow or underflow
    return largest * math.sqrt(float((scaled * scaled).sum()))


class Gradients(Watcher):
    def __init__(self) -> None:
        self.watched = False
        self.norms: dict[AutogradMeta, float] = {}
        # For a gradient that is not finite: the result whose rule first made it so.
        self.culprits: dict[AutogradMeta, AutogradMeta] = {}
        self._outputs: dict[Node | None, AutogradMeta] = {}

    def received(self, meta: AutogradMeta, gradient: Gradient) -> None:
        node, self.norms[meta] = meta.node, norm(gradient)
        if not math.isfinite(self.norms[meta]):
            self.culprits.setdefault(meta, meta)  # a hook, or a sum that overflowed
            self._outputs[node] = meta
        self._outputs.setdefault(node, meta)

    def sent(self, node: Node, position: int, raw: Gradient, fitted: Gradient, owned: bool) -> None:
        if fault_in(fitted):
            output = self._outputs[node]
            self.culprits.setdefault(node.inputs[position], self.culprits.get(output, output))


def measure(case: Case, loss: Tensor) -> Gradients:
    gradients = Gradients()
    backward_pass = pass_to_watch(loss)
    watch(backward_pass, gradients)
    for node in backward_pass.nodes.values():
        try:
            for position in node.saved:
                node.check(position)
        except (FreedGraphError, ChangedInPlaceError) as error:
            if not case.ran and not case.found("history"):
                meta = next(meta for meta in case.results if meta.node is node)
                *seen, fix = (part.strip() for part in str(error).splitlines())
                case.report("overwritten", meta, f"{seen[0]} It was {'; '.join(seen[1:])}", fix)
            return _left_behind(case)
    as_pass(lambda: run_to_the_end(backward_pass))
    gradients.watched = True
    return gradients


def _left_behind(case: Case) -> Gradients:
    gradients = Gradients()
    if case.ran:
        for meta in case.results:
            if meta.last_grad is not None:
                gradients.norms[meta] = norm(meta.last_grad)
        kept = {meta: norm(meta.grad) for meta in case.parameters if meta.grad is not None}
        if any(kept.values()):  # or else zero_grad() has been here
            gradients.norms.update(kept)
    return gradients
