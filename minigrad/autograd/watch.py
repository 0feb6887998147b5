"""Watching a backward pass from its seam. The steps, anomaly detection and the doctor all do."""

from collections.abc import Callable
from typing import Any

from ..core.accumulators import EagerAccumulator, Gradient
from ..core.backward import as_pass, seeded
from ..core.loop import BackwardPass
from ..core.meta import AutogradMeta
from ..core.modes import current
from ..core.node import Node
from ..core.rules import Send
from ..core.tensor import Tensor
from .modes import switch
from .several import Part, Whole


class Watcher:
    """Is told what a pass does, as it does it. The arrays that it sees may be reused later."""

    def received(self, meta: AutogradMeta, gradient: Gradient) -> None:
        """A value's complete gradient, after its hooks."""

    def sent(self, node: Node, position: int, raw: Gradient, fitted: Gradient, owned: bool) -> None:
        """A gradient for one of the node's inputs, as the rule made it and as it is delivered."""

    def added(self, accumulator: EagerAccumulator) -> None:
        """The accumulator that has just taken what was sent, if that input has one."""


def watch(backward_pass: BackwardPass, watcher: Watcher) -> None:
    """Wrap the pass's `run_rules`. The watcher sees an op with several results as one node."""
    run_rules, accumulators = backward_pass.run_rules, backward_pass.accumulators

    def watched(node: Node, value: AutogradMeta, g: Gradient, owned: bool, send: Send) -> None:
        def send_and_tell(sender: Node, position: int, *gradient: Any) -> None:
            accumulator = accumulators.get(sender.inputs[position])
            watcher.sent(value.sender, position, *gradient)
            send(sender, position, *gradient)
            if accumulator is not None:
                watcher.added(accumulator)

        if g is not None and not isinstance(value, Whole):
            watcher.received(value, g)
        run_rules(node, value, g, owned, send if isinstance(value, Part) else send_and_tell)

    backward_pass.run_rules = watched


def pass_to_watch(output: Tensor, gradient: Any = None, retain_graph: bool = True) -> BackwardPass:
    """A pass that has not begun, and will change no `.grad`. Run it in `as_watched_pass`."""
    if current.mode.tracer is not None:
        raise RuntimeError("A program cannot fill in .grad. Inside capture, use mg.grad.")
    return as_pass(lambda: BackwardPass([seeded(output, gradient)], retain_graph))


def as_watched_pass(run: Callable[[], Any]) -> Any:
    """Like `as_pass`, but if a rule or a hook calls `backward()`, take back what that stored."""
    before: dict[AutogradMeta, tuple[Any, Any]] = {}
    run_pass = current.mode.run_pass

    def note_and_run(inner: BackwardPass) -> None:
        for meta in inner.nodes.keys() - before.keys():
            before[meta] = meta.grad, meta.last_grad
            if isinstance(meta.grad, Tensor):  # backward adds into it, so it gets a copy
                meta.grad = meta.grad.detach().clone()
        run_pass(inner)

    try:
        return switch(run_pass=note_and_run).run(as_pass, run)
    finally:
        for meta, grads in before.items():
            meta.grad, meta.last_grad = grads
