"""Finding the op at which a gradient first becomes NaN or infinite.

By the time a NaN reaches a leaf it has lost its origin. This watches the pass, and stops it
there. It is torch.autograd.detect_anomaly, except that it also stops at infinities.
"""

from .accumulators import Gradient
from .devices import module_of
from .loop import Watcher
from .meta import AutogradMeta
from .modes import switch
from .node import Node
from .sparse import Scatter, SparseRows, Zeros
from .tensor import unwrap


class AnomalyError(RuntimeError):
    """A gradient is NaN or infinite."""


def detect_anomaly() -> switch:
    """Stop any backward pass in this `with` block at the first gradient that is not finite."""
    return switch(detect_anomaly=True)


def fault_in(gradient: Gradient) -> str | None:
    """What is wrong with a gradient: "NaN", "infinite", or None for nothing."""
    if gradient is None or isinstance(gradient, Zeros):
        return None
    array = unwrap(gradient.values if isinstance(gradient, (Scatter, SparseRows)) else gradient)
    xp = module_of(array)
    if xp.isfinite(array).all():
        return None
    return "NaN" if xp.isnan(array).any() else "infinite"


class AnomalyWatcher(Watcher):
    def received(self, node: Node, meta: AutogradMeta, total: Gradient, hooked: Gradient) -> None:
        if fault := fault_in(hooked):
            cause = "its seed, or a sum that overflowed" if fault_in(total) else "a hook"
            raise AnomalyError(
                f"The gradient that reaches {node.name} is {fault}. It comes from {cause}.\n"
                f"  made at {node.line}"
            )

    def sent(self, node: Node, position: int, raw: Gradient, fitted: Gradient, owned: bool) -> None:
        if fault := fault_in(fitted):
            raise AnomalyError(
                f"The rule of {node.name} made a gradient that is {fault}, for its input "
                f"{node.saved_name(position)!r}.\n  made at {node.line}\nKeep that input inside "
                "the op's domain. `where` runs both of its sides, so mask the input, not the "
                "result, or use mg.cond."
            )
