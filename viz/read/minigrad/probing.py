"""Running one node's rules again, with a gradient of our own choosing. See model/slopes.py."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from ....autograd.function import Application
from ....autograd.recorded import twin_of
from ....autograd.several import Part, Parts
from ....autograd.vjp import vjp_of
from ....autograd.watch import as_watched_pass
from ....core.accumulators import Sparse
from ....core.backward import as_pass, collect
from ....core.devices import Array, move
from ....core.loop import BackwardPass
from ....core.meta import AutogradMeta
from ....core.node import Node, Saved
from ....core.tensor import Tensor, unwrap, wrap
from ...model.slopes import Probe
from ..untouched import UsersRules, Watched, quietly


def watch_rules(node: Node, rules: UsersRules) -> list[Watched]:
    """Empty, unless the node's rules are the user's own."""
    if node.op is None or str(node.op.__module__).startswith("minigrad."):
        return []
    if isinstance(call := node.settings.get("ctx"), Application):
        return rules.watch([call.function.backward], vars(call.ctx))
    return rules.watch((rule.function for rule in node.op.rules), dict(node.settings))


def probe_for(node: Node, results: dict[str, AutogradMeta], own: list[Watched]) -> Probe:
    def as_result(result: str, g: Array) -> Array:
        return move(g.astype(results[result].dtype), results[result].device)

    def ask(result: str, g: Array, positions: Collection[int]) -> dict[int, Array]:
        run = partial(_sent, node, results[result], as_result(result, g))
        sent = quietly(partial(as_watched_pass, run)) if own else as_pass(run)
        return {at: unwrap(_dense(sent[at])) for at in positions if at in sent}

    def transposed(result: str, position: int, seed: Array) -> Array | None:
        if own:  # it may be plain NumPy, or close over tensors that have hooks
            return None
        g = Tensor(as_result(result, np.ones(results[result].shape)), requires_grad=True)
        read = {at: Saved(wrap(node.read(at)), saved.version) for at, saved in node.saved.items()}
        twin = twin_of(node, node.plan, read)
        sent = as_pass(lambda: _dense(_sent(twin, results[result], g).get(position)), True)
        if not getattr(sent, "requires_grad", False):
            return None
        seeds = [(sent.autograd_meta, move(seed.astype(sent.dtype), sent.device))]
        return _dense(as_pass(lambda: collect(BackwardPass(seeds, False), [g._meta])).get(g._meta))

    for watched in own:
        watched.require_unchanged()
    floats = [*results.values(), *(node.inputs[at] for at in node.edges)]
    return Probe(ask, transposed, max(float(np.finfo(each.dtype).eps) for each in floats), not own)


def _sent(node: Node, result: AutogradMeta, g: Any) -> dict[int, Any]:
    if isinstance(result, Part):
        return vjp_of(node, Parts(result.sender.inputs[0], {result.slot: g}).dense())
    return vjp_of(node, [g])


def _dense(gradient: Any) -> Any:
    return gradient.dense() if isinstance(gradient, Sparse) else gradient
