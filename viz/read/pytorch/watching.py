"""Running PyTorch's own backward pass with a hook on every node, and leaving no trace of it.

PyTorch's loop cannot pause, so the whole pass runs at once. Its first gradients are kept as they
are. After those, a large one is summarised as it goes by, and only the open sums are held.
"""

import threading
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any

import torch
from torch.autograd.graph import GradientEdge

from ....nested import as_tuple
from ...model.graph import Box
from ...model.numbers import Numbers
from . import private
from .lending import Digest, lend
from .nodes import NodeFacts
from .outline import TorchOutline
from .remembering import node_of

ROOM = 1 << 24  # elements, in all the large gradients that are kept as they are
SMALL = 1 << 12  # elements of one that is always kept
COMPILED = (
    "Look at the uncompiled model: compute the loss with the module that you gave to "
    "torch.compile, which has the same parameters. Once a compiled model has been trained, its "
    "backward pass overwrites its saved values, so it cannot be run just to look."
)
UNSURE = "This PyTorch does not say whose hook failed, so it may be that of another tensor."


@dataclass
class NodeRun:
    """What one node was seen to do. `raw`, `sent` and `totals` are by edge."""

    facts: NodeFacts
    received: dict[str, Numbers] = field(default_factory=dict)
    before_hooks: dict[str, Numbers] = field(default_factory=dict)
    raw: dict[int, Numbers] = field(default_factory=dict)  # before broadcasting was undone
    sent: dict[int, Numbers] = field(default_factory=dict)
    totals: dict[int, Numbers] = field(default_factory=dict)
    grad_after: Numbers | None = None
    error: Exception | None = None


class HookedPass:
    """`runs` has the nodes in the order in which they ran, and then the leaves.

    The gradients of the boxes whose ids are in `whole` are never let go, however large they are.
    """

    def __init__(
        self, outline: TorchOutline, output: Any, seed: Any, whole: Collection[str] = ()
    ) -> None:
        self.runs: dict[NodeFacts, NodeRun] = {}
        self._outline, self._lock = outline, threading.Lock()  # each device has its own thread
        self._room, self._whole = ROOM, whole
        self._in_hook: NodeFacts | None = None  # a leaf whose hook has begun, and not ended well
        self._sums = {outline.output: (seed, self._keep(seed, outline.output))}
        leaves = [facts for facts in outline.nodes.values() if not facts.edges]
        try:
            with self._hooked(), undone(outline):
                ends = [GradientEdge(facts.node, 0) for facts in leaves]
                found = torch.autograd.grad(
                    output, ends, seed, retain_graph=True, allow_unused=True
                )
        except Exception as error:
            self._blame(error)
            return
        for facts, gradient in zip(leaves, found, strict=True):
            self._before(facts, (gradient,))
            if facts.leaf is not None and gradient is not None:
                run, earlier = self.runs[facts], facts.leaf.grad
                run.grad_after = run.received[facts.boxes[0].id]
                if earlier is not None:
                    run.grad_after = self._keep(_add(earlier, gradient), facts.boxes[0])

    @contextmanager
    def _hooked(self) -> Iterator[None]:
        with ExitStack() as stack:
            for facts in (each for each in self._outline.nodes.values() if each.edges):
                stack.enter_context(facts.node.register_prehook(partial(self._before, facts)))
                stack.enter_context(facts.node.register_hook(partial(self._after, facts)))
                if facts.memo:
                    stack.callback(setattr, facts.memo, "only_looking", False)
                    facts.memo.only_looking = True
            for facts in (each for each in self._outline.nodes.values() if each.leaf is not None):
                hooks = private.hooks_of(facts.leaf)
                stack.callback(_put_back, hooks, dict(hooks))
                hooks.update({key: self._watched(facts, hook) for key, hook in hooks.items()})
            yield

    def _watched(self, leaf: NodeFacts, hook: Any) -> Any:
        """A leaf's node does not run in this pass, so only its hook can tell that its turn came."""

        @wraps(hook)
        def watched(gradient: Any) -> Any:
            self._in_hook = leaf
            result = hook(gradient)
            if result is None or _layout(result) == _layout(gradient):  # or PyTorch will refuse it
                self._in_hook = None
            return result

        return watched

    def _before(self, facts: NodeFacts, gradients: tuple[Any, ...]) -> None:
        with self._lock:
            run = self.runs[facts] = NodeRun(facts)
            for slot, box in facts.boxes.items():
                total, kept = self._sums.pop(box, (None, None))
                if (gradient := gradients[slot]) is None:
                    continue
                if kept is None or not _same(total, gradient):
                    run.before_hooks |= {box.id: kept} if kept else {}
                    kept = self._keep(gradient, box)
                run.received[box.id] = kept

    def _after(self, facts: NodeFacts, sent: tuple[Any, ...], received: tuple[Any, ...]) -> None:
        with self._lock:
            run = self.runs[facts]
            for index, (node, slot) in enumerate(facts.edges):
                if node is None:
                    continue
                box, gradient = self._outline.nodes[node].boxes[slot], sent[index]
                run.sent[index] = kept = self._keep(gradient, box)
                if gradient is not None and box in self._sums:
                    total = _add(self._sums[box][0], gradient)
                    self._sums[box] = total, self._keep(total, box)
                elif gradient is not None:
                    self._sums[box] = gradient, kept
                run.totals[index] = self._sums.get(box, (None, kept))[1]
            self._find_raw(run, received)
            # Where a NaN begins, the stepper works out the arithmetic, and needs the elements.
            if _all_finite(run.received) and not _all_finite(run.sent):
                for slot, box in facts.boxes.items():
                    if box.id in run.received:
                        run.received[box.id] = lend(received[slot].clone())

    def _find_raw(self, run: NodeRun, received: tuple[Any, ...]) -> None:
        """PyTorch undoes broadcasting before a hook sees the gradient, so ask the node again."""
        facts, again = run.facts, None
        for index in facts.broadcasts if run.received else ():
            if facts.kind.op in ("add", "linear", "broadcast_to") and not facts.is_scaled:
                run.raw[index] = run.received[facts.boxes[0].id]
            elif not facts.may_be_packed:  # a checkpoint gives each value out only once
                again = again or as_tuple(facts.node(*received))
                node, slot = facts.edges[index]
                run.raw[index] = self._keep(again[index], self._outline.nodes[node].boxes[slot])

    def _keep(self, gradient: Any, box: Box) -> Numbers:
        """Numbers that stay as they are, whatever the pass goes on to do with the tensor."""
        if gradient is None:
            return Numbers(None)
        if (size := gradient.numel()) > SMALL and box.id not in self._whole:
            self._room -= size
            if self._room < 0:
                return Digest(lend(gradient))
        return lend(gradient.clone() if gradient.is_sparse else gradient)

    def _blame(self, error: Exception) -> None:
        """The node that had begun, or else the leaf or the next node, whose tensor had a hook."""
        if "donated buffer" in str(error):
            error = RuntimeError(COMPILED)
        unfinished = [run for run in self.runs.values() if not run.sent]
        if not unfinished:
            nodes = self._outline.nodes
            waiting = [each for each in reversed(nodes.values()) if each not in self.runs]
            facts = self._in_hook or next((each for each in waiting if each.edges), waiting[0])
            unfinished = [self.runs.setdefault(facts, NodeRun(facts))]
            if not (private.HAS_HOOKS and private.HAS_ORDER):
                error.add_note(UNSURE)
        unfinished[-1].error = error


def _put_back(hooks: dict[int, Any], originals: dict[int, Any]) -> None:
    """But not one that has removed itself."""
    hooks.update({key: hook for key, hook in originals.items() if key in hooks})


def _layout(gradient: Any) -> list[Any]:
    return [getattr(gradient, name, None) for name in ("shape", "dtype", "device")]


def _all_finite(gradients: dict[Any, Numbers]) -> bool:
    return all(each.finite for each in gradients.values())


def _add(total: Any, gradient: Any) -> Any:
    """PyTorch adds a sparse tensor to a dense one, but not the other way round."""
    total, gradient = total.detach(), gradient.detach()
    return gradient + total if total.is_sparse and not gradient.is_sparse else total + gradient


def _same(total: Any, gradient: Any) -> bool:
    if total is gradient:
        return True
    if total.layout != gradient.layout or total.dtype != gradient.dtype:
        return False
    if total.is_sparse:
        total, gradient = total.coalesce().values(), gradient.coalesce().values()
    total, gradient = total.to_dense(), gradient.to_dense()
    return total.shape == gradient.shape and torch.allclose(total, gradient, 0, 0, equal_nan=True)


def _set_grads(grads: list[tuple[Any, Any]]) -> None:
    with private.unobserved():
        for tensor, grad in grads:
            tensor.grad = grad


@contextmanager
def undone(outline: TorchOutline) -> Iterator[None]:
    """Take back what even `torch.autograd.grad` changes.

    It fills the `.grad` of a tensor that retains it. A custom function may call `backward()`, or
    draw random numbers. A checkpoint runs its code again, which moves a BatchNorm's averages.
    """
    nodes = outline.nodes.values()
    custom = any(facts.function or facts.may_hide_function for facts in nodes)
    with private.unobserved():
        holders = [x for x in outline.alive if x.retains_grad or (custom and x.requires_grad)]
        grads = [(x, x.grad) for x in holders if x.retains_grad or node_of(x) is None]
    models = outline.models if any(facts.may_be_packed for facts in nodes) else []
    buffers = [(x, x.clone()) for model in models for x in torch.nn.Module.buffers(model)]
    devices = {torch.device(box.device) for box in outline.facts} - {torch.device("cpu")}
    with torch.random.fork_rng(devices, device_type=next((d.type for d in devices), "cuda")):
        try:
            _set_grads([(tensor, None) for tensor, _ in grads])
            yield
        finally:
            _set_grads(grads)
            for tensor, copy in buffers:
                tensor.data.copy_(copy)
