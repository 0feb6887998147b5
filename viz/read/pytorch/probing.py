"""Calling one of PyTorch's nodes with a gradient of our own choosing. See model/slopes.py.

A node that is called directly runs no hook, frees nothing, and leaves broadcasting to the caller.
"""

from collections.abc import Collection
from functools import partial
from typing import Any

import torch

from ....nested import as_tuple
from ...model.numbers import Array
from ...model.slopes import Probe, UntraceableError
from ..untouched import UsersRules, Watched, quietly
from . import private
from .lending import array_of
from .nodes import NodeFacts
from .outline import TorchOutline
from .watching import undone


def watch_rules(facts: NodeFacts, rules: UsersRules) -> list[Watched]:
    """Empty, unless it is the node of a `Function`."""
    if not facts.function:
        return []
    saved = [each.tensor.detach() for each in facts.saved.values() if each.tensor is not None]
    return rules.watch([facts.function.backward], vars(facts.node), saved)


def probe_for(outline: TorchOutline, facts: NodeFacts, own: list[Watched]) -> Probe:
    slots = {box.id: slot for slot, box in facts.boxes.items()}
    layouts = private.results_of(facts.node)
    operands = {at: each for at, each in enumerate(facts.operands) if each.edge is not None}

    def as_result(result: str, g: Array) -> Any:
        layout = layouts[slots[result]]
        return torch.from_numpy(g).to(layout.device, layout.dtype)

    def sent(result: str, g: Any, positions: Collection[int]) -> dict[int, Any]:
        given = [
            g if slot == slots[result] else g.new_zeros(each.shape, dtype=each.dtype)
            for slot, each in enumerate(layouts)
        ]
        call = partial(_call_function, outline, facts, given)
        by_edge = as_tuple(quietly(call) if own else facts.node(*given))
        found = ((at, by_edge[operands[at].edge or 0]) for at in positions)
        return {
            at: x.to_dense().sum_to_size(operands[at].box.shape) for at, x in found if x is not None
        }

    def ask(result: str, g: Array, positions: Collection[int]) -> dict[int, Array]:
        # For a small convolution, setting oneDNN up costs several times more than the work.
        was_on, torch.backends.mkldnn.enabled = torch.backends.mkldnn.enabled, False
        try:
            with torch.no_grad(), private.unobserved():
                found = sent(result, as_result(result, g), positions)
        finally:
            torch.backends.mkldnn.enabled = was_on
        return {at: array_of(x) for at, x in found.items()}

    def transposed(result: str, position: int, seed: Array) -> Array | None:
        if own:  # it may be plain NumPy
            return None
        with torch.inference_mode(False), torch.enable_grad(), private.unobserved():
            layout = layouts[slots[result]]
            g = torch.ones(
                layout.shape, dtype=layout.dtype, device=layout.device, requires_grad=True
            )
            try:
                x = sent(result, g, [position])[position]
                return array_of(torch.autograd.grad(x, g, torch.from_numpy(seed).to(x))[0])
            except RuntimeError:  # PyTorch has no second derivative of some ops, such as attention
                return None

    if facts.has("packed"):
        raise UntraceableError(
            "A checkpoint or a hook has packed what it saved, and would run again for each term. "
            "Leave that out to see its terms."
        )
    if facts.may_be_packed:
        raise UntraceableError("This PyTorch hides what it saved, so it was not run again.")
    if facts.may_hide_function:
        raise UntraceableError(
            "This write into a view may be that of a Function, which PyTorch then hides, so it was "
            "not run again. Give the Function a clone of the view to see its terms."
        )
    for watched in own:
        watched.require_unchanged()
    boxes = [*facts.boxes.values(), *(each.box for each in operands.values())]
    dtypes = [getattr(torch, box.dtype) for box in boxes]
    return Probe(ask, transposed, max(torch.finfo(dtype).eps for dtype in dtypes), not own)


def _call_function(outline: TorchOutline, facts: NodeFacts, given: list[Any]) -> tuple[Any, ...]:
    """A `Function` answers for each of its arguments, and has edges only for the tensors."""
    with undone(outline):
        answers = as_tuple(facts.node.apply(*given))
    needed = (x for x, needs in zip(answers, facts.node.needs_input_grad, strict=False) if needs)
    return tuple(None if node is None else next(needed) for node, _ in facts.edges)
