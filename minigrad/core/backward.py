"""`loss.backward()`: start from a gradient of 1, and add what reaches each leaf to its `.grad`.

The whole pass runs before anything is stored, so one that fails changes no `.grad`. This is
torch.autograd.backward.
"""

import threading
from collections.abc import Callable, Collection
from functools import partial
from operator import setitem
from typing import Any, TypeAlias
from weakref import ref

import numpy as np

from .accumulators import Gradient, Sparse, add_gradients
from .devices import module_of
from .loop import BackwardPass
from .meta import AutogradMeta
from .modes import add_setting, current, finish
from .node import Node, last_write
from .rules import Send
from .tensor import Tensor, as_gradient, public, unwrap

# For `create_graph`: what changes a pass so that its rules get tensors, and so record a graph.
Record: TypeAlias = Callable[[BackwardPass], None] | None

_adding = threading.RLock()  # or two threads that share a leaf would each miss the other's sum


def backward(output: Tensor, gradient: Any, retain_graph: bool, record: Record = None) -> None:
    def run() -> None:
        totals = collect(BackwardPass([seeded(output, gradient)], retain_graph), record=record)
        with _adding:
            _add_to_grads(totals)

    as_pass(run, create_graph=record is not None)


def as_pass(run: Callable[[], Any], create_graph: bool = False) -> Any:
    """Call `run` with recording off, unless the pass is itself to be differentiated."""
    mode = current.mode
    before = mode.grad_enabled, mode.scope
    try:
        mode.grad_enabled = create_graph
        with np.errstate(all="ignore"):  # a warning would point into a rule, not at the user's line
            return run()
    finally:
        mode.grad_enabled, mode.scope = before


def seeded(output: Tensor, gradient: Any) -> tuple[AutogradMeta, Gradient]:
    """The value that a pass starts from, and its gradient."""
    if not output.requires_grad:
        raise RuntimeError(
            "This tensor does not require a gradient, so it has no graph to go back through. Make "
            "an input with requires_grad=True, and compute it outside no_grad and without "
            "detach(). To differentiate a gradient, compute it with create_graph=True. If an "
            "interrupt has left no_grad on, call mg.set_grad_enabled(True)."
        )
    seed = seed_for(output, gradient)
    if gradient is not None and output._meta.value is not None:
        seed = seed.copy()  # a small value remembers its gradient, which must then stay as it is
    # A pass that is to be recorded runs on tensors. Any other runs on arrays, which is faster.
    return output._meta, public(seed) if current.mode.grad_enabled else unwrap(seed)


def seed_for(output: Tensor, gradient: Any) -> Gradient:
    if gradient is not None:
        seed = as_gradient(gradient, output.autograd_meta, "The gradient passed to backward")
        return seed if isinstance(seed, Tensor) else seed.to_dense()
    if output._data.size != 1:
        raise RuntimeError(
            f"Backward needs a scalar to start from, but this tensor has shape {output.shape}. "
            "Reduce it first, with .sum() or .mean(), or pass a gradient of that shape."
        )
    return module_of(output._data).ones(output._data.shape, output._data.dtype)


def collect(
    backward_pass: BackwardPass, targets: Collection[AutogradMeta] = (), record: Record = None
) -> dict[AutogradMeta, Gradient]:
    """Run the pass. Return the gradients of the targets, or else of all that keep a `.grad`."""
    check(backward_pass)
    totals = keep_gradients(backward_pass, targets)
    if record is not None:
        record(backward_pass)
    current.mode.run_pass(backward_pass)
    return totals


def keep_gradients(
    backward_pass: BackwardPass, targets: Collection[AutogradMeta] = ()
) -> dict[AutogradMeta, Gradient]:
    """Wrap the pass's `run_rules`, so that the dict returned fills up as the pass runs."""
    totals, run_rules = {}, backward_pass.run_rules

    def keep_and_run(node: Node, meta: AutogradMeta, g: Gradient, owned: bool, send: Send) -> None:
        if g is not None:
            # For pictures, a small value remembers its last gradient, and a large one a summary.
            if meta.value is not None:
                meta.last_grad, owned = g if type(g) is np.ndarray else unwrap(g), False
            elif meta.notes.summarise:
                meta.last_grad = meta.notes.summarise(unwrap(g))
            # A leaf's gradient is caught here. If others hold it too, we need a copy.
            if meta in targets if targets else meta.keeps_grad:
                totals[meta], owned = g if owned else g.copy(), False
        if node.op is not None:
            run_rules(node, meta, g, owned, send)

    backward_pass.run_rules = keep_and_run
    return totals


def check(backward_pass: BackwardPass) -> None:
    """Find a freed or overwritten value now, while a refusal still leaves the graph whole."""
    written = last_write.sequence
    for node in backward_pass.nodes.values():
        if node.freed or node.sequence < written:
            for position in node.plan.saves:
                node.check(position)


def run_to_the_end(backward_pass: BackwardPass) -> None:
    for _ in backward_pass.run():
        pass


def _add_to_grads(totals: dict[AutogradMeta, Gradient]) -> None:
    """Add this pass's totals to what earlier passes left in `.grad`: for every leaf, or none."""
    new_grads, writes = {}, {}
    for meta, total in totals.items():
        earlier = meta.grad
        if earlier is None:
            new_grads[meta] = total
        elif current.mode.grad_enabled:  # create_graph, so this sum is recorded too
            new_grads[meta] = add_gradients(earlier, total)
        elif not isinstance(earlier, Tensor) or earlier.requires_grad or earlier._view:
            # It is sparse, in a graph, or shares its memory, so it is replaced and not written to.
            new_grads[meta] = add_gradients(unwrap(earlier), total, gradient_owned=True)
        elif isinstance(total, Sparse):  # from here on it is in place, as in PyTorch
            writes[earlier] = total.adder(earlier._data)
        else:
            total = add_gradients(earlier._data, total, gradient_owned=True)
            writes[earlier] = partial(setitem, earlier._data, ..., total)

    def store() -> None:
        for meta, total in new_grads.items():
            meta.grad = grad = public(total)
            if isinstance(grad, Tensor):
                grad._meta.version.owner = ref(meta)
        for grad, write in writes.items():
            write()
            grad._meta.version.count_write()

    finish(store)


add_setting("run_pass", run_to_the_end)
