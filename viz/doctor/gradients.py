"""The size of every gradient, and where those that are not finite began.

If the graph is whole, the real pass runs under a watcher that keeps one number for each value.
If it is not, there is only what `backward()` left behind.
"""

import math
from typing import Any

import numpy as np

from ...core.accumulators import Gradient
from ...core.anomaly import fault_in
from ...core.backward import start
from ...core.loop import Watcher
from ...core.meta import AutogradMeta
from ...core.modes import switch
from ...core.node import ChangedInPlaceError, FreedGraphError, Node
from ...core.sparse import SparseRows, Zeros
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
        self._outputs: dict[Node, AutogradMeta] = {}

    def received(self, node: Node, meta: AutogradMeta, total: Gradient, hooked: Gradient) -> None:
        self.norms[meta] = norm(hooked)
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
    backward_pass = start([loss], [None], None, retain_graph=True, create_graph=False)
    backward_pass.remember, backward_pass.watcher = False, gradients
    for node in backward_pass.plans:
        try:
            for position in node.saved:
                node.check(position)
        except (FreedGraphError, ChangedInPlaceError) as error:
            if not case.ran and not case.found("history"):
                meta = next(meta for meta in case.results if meta.node is node)
                *seen, fix = (part.strip() for part in str(error).splitlines())
                case.report("overwritten", meta, f"{seen[0]} It was {'; '.join(seen[1:])}", fix)
            return _left_behind(case)
    with switch(grad_enabled=False), np.errstate(all="ignore"):
        for _ in backward_pass.run():
            backward_pass.results.clear()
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
