"""Parameters that the loss does not reach.

The graph cannot list what is missing from it. The list comes from `model`, or else from the
modules that ran and from the parameters that the caller made along with those in the graph.
"""

import sys
from collections.abc import Iterable, Mapping
from typing import Any

from ...core.meta import AutogradMeta
from ...core.modes import Scope
from ...core.sites import Site, line_at
from ...core.tensor import Tensor
from ...nn.module import Module
from ..names import caller_variables, find_names, items_inside, module_of
from .case import Case, listed, node_of, op_of

TOGETHER = 8  # parameters were made together if fewer ops than this ran between them

Named = dict[AutogradMeta, str]


def parameters_of(model: Any) -> Named:
    """The trainable tensors of a module, or of a list or dict of modules and tensors."""
    if isinstance(model, Module):
        return {p._meta: name for name, p in model.named_parameters() if p.requires_grad}
    if isinstance(model, Tensor):
        return {model._meta: ""} if model.requires_grad and model.is_leaf else {}
    if isinstance(model, str) or not isinstance(model, Iterable):
        raise TypeError(
            "model must be an nn.Module, or a list or dict of modules and tensors, but it is or "
            f"holds a {type(model).__name__}."
        )
    pairs = model.items() if isinstance(model, Mapping) else enumerate(model)
    return {
        meta: f"model[{key!r}]" + f".{name}" * bool(name)
        for key, item in pairs
        for meta, name in parameters_of(item).items()
    }


def check_reach(case: Case, given: Named | None) -> None:
    cuts = [meta for meta in case.users if meta.notes.cut is not None]
    expected = _guess_parameters(case, bool(cuts)) if given is None else given
    missing = [meta for meta in expected if meta not in case.users]
    found = find_names(missing)[0] if missing else {}
    names = [found.get(meta) or expected[meta] or "model" for meta in missing]
    if not case.loss.requires_grad:
        cut = case.loss.notes.cut
        seen = "The loss has no graph, so no parameter can get a gradient."
        fix = (
            "Make parameters with requires_grad=True, and compute the loss outside no_grad, with "
            "no detach(), .data, .numpy() or .item() on the way."
        )
        line = line_at(cut[1] if cut else _caller())
        case.report("unreached", case.loss, seen, fix, name=_loss_name(case), line=line)
        return
    if not missing:
        return
    total = len({*expected, *case.parameters})
    seen = f"{len(missing)} of {total} parameters get no gradient: {listed(names)}."
    meant = "If that is meant, freeze them, or pass only the rest as model=."
    if cuts:
        cut = min(cuts, key=lambda meta: _cut_rank(case, meta)).notes.cut
        meta = next(each for each in cuts if each.notes.cut is cut)
        assert cut is not None
        fix = f"Remove this detach(): gradients stop at it. {meant}"
        case.report("unreached", meta, seen, fix, name=names[0], line=line_at(cut[1]))
    elif any(op_of(meta) == "block_exit" for meta in case.results):
        case.unchecked.append(f"whether a branch that did not run uses {listed(names)}.")
    else:
        fix = (
            "Use them in the forward pass, with no detach(), no_grad, .data or .numpy() between "
            f"them and the loss. {meant}"
        )
        case.report("unreached", missing[0], seen, fix, name=names[0])


def _cut_rank(case: Case, meta: AutogradMeta) -> bool:
    """A cut that feeds a layer is likelier at fault than one that only shifts or scales."""
    return not any(user in case.layers for user in case.users[meta])


def _loss_name(case: Case) -> str:
    return find_names([case.loss])[0].get(case.loss, "the loss")


def _guess_parameters(case: Case, is_cut: bool) -> Named:
    expected: Named = {}
    scopes: set[Scope] = set()
    modules: dict[int, Module] = {}
    for meta in case.results:
        scope = node_of(meta).scope
        while scope is not None and scope not in scopes:
            scopes.add(scope)
            if (module := module_of(scope)) is not None:
                modules[id(module)] = module
            scope = scope.parent
    for module in modules.values():
        expected |= parameters_of(module)

    # A notebook is full of other experiments' tensors, so a variable counts only if its
    # parameters were made along with one that the loss does reach.
    nearby: Named = {}
    for name, value in caller_variables():
        if issubclass(type(value), Module):
            members = parameters_of(value)
            if any(meta in case.users for meta in members) and not any(
                id(each) == id(value) for each in modules.values()
            ):
                expected |= members  # its forward was called directly, or only a part of it
            elif is_cut or not list(Module.children(value)):
                nearby |= {meta: f"{name}.{path}" for meta, path in members.items()}
            continue
        for label, item in [(name, value), *items_inside(name, value)]:
            if issubclass(type(item), Tensor) and item._meta.requires_grad and item._meta.is_leaf:
                nearby.setdefault(item._meta, label)
    batches: list[list[AutogradMeta]] = []
    for meta in sorted({*nearby, *case.parameters}, key=lambda meta: node_of(meta).sequence):
        node, before = node_of(meta), node_of(batches[-1][-1]) if batches else None
        if (
            before is None
            or before.site[0] is not node.site[0]
            or node.sequence - before.sequence > TOGETHER
        ):
            batches.append([])
        batches[-1].append(meta)
    for batch in batches:
        if any(meta in case.users for meta in batch):
            # One that has a gradient is trained by some other loss.
            expected |= {m: nearby[m] for m in batch if m in nearby and m.grad is None}
    return expected


def _caller() -> Site:
    frame = sys._getframe()
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith("minigrad."):
        frame = frame.f_back
    return frame.f_code, frame.f_lasti
