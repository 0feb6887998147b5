"""What earlier training steps left behind: gradients on the leaves, or their whole graphs.

A small leaf remembers the gradient of its latest pass, and every tensor counts its writes. That
is enough to tell a loop that clears its gradients from one that does not.
"""

import math
from collections import defaultdict

from ...autograd.recorded import order_of
from ...autograd.sparse import SparseRows, as_dense
from ...core.meta import AutogradMeta
from ...core.sites import line_at
from ...core.tensor import Tensor, unwrap
from ..values import format_number
from .case import Case, has_run, listed, node_of, op_of, operands
from .gradients import norm

MIN_TERMS = 3
ROUNDING = 1e-3
CLEAR = "Call optimizer.zero_grad(), or set each .grad to None, before each backward()."
REDUCTIONS = {"mean", "sum", "mse_loss", "cross_entropy", "binary_cross_entropy_with_logits"}
LET_GO = (
    "Keep a running total as a number: total += loss.item(). Carry a state into the next step as "
    "state.detach()."
)


def check_stale(case: Case) -> None:
    left = [p for p in case.parameters if p.grad is not None and norm(p.grad) != 0]
    if not left:
        return
    witnesses = [p for p in left if p.value is not None and p.last_grad is not None]
    if witnesses:
        summed = [p for p in witnesses if _exceeds_latest_pass(p)]
    else:
        summed = [p for p in left if _only_added_to(p)]
    if summed:
        first = summed[0]
        seen = f"Its .grad, of norm {format_number(norm(first.grad))}, is a sum over several passes"
        if witnesses:
            seen += f": the latest alone gave {format_number(norm(first.last_grad))}"
        case.report(
            "stale", first, f"{seen}.", f"{CLEAR} Ignore this if you add up batches on purpose."
        )
    elif case.ran:
        if not witnesses and any(isinstance(p.grad, SparseRows) or _writes(p) for p in left):
            case.unchecked.append(
                "whether .grad also holds earlier passes. To check, call diagnose just before "
                "backward()."
            )
    else:
        seen = (
            f"backward() has not run on this loss, but .grad is already set on "
            f"{listed(list(map(case.name, left)))}. The first has norm "
            f"{format_number(norm(left[0].grad))}, and the next pass will add to it."
        )
        one_pass = witnesses or not any(map(_writes, left))
        if one_pass and min(p.version.count for p in left) > 1:  # so the loop does clear them
            case.notes.append(".grad still holds the last training step. Clear it before the next.")
        else:
            case.report("stale", left[0], seen, CLEAR)


def _exceeds_latest_pass(parameter: AutogradMeta) -> bool:
    """Clipping only moves elements toward zero. Anything else came from another pass."""
    total, latest = (unwrap(as_dense(each)) for each in (parameter.grad, parameter.last_grad))
    return bool(((abs(total) > abs(latest) * (1 + ROUNDING)) | (total * latest < 0)).any())


def _writes(parameter: AutogradMeta) -> int:
    return parameter.grad._meta.version.count if isinstance(parameter.grad, Tensor) else 0


def _only_added_to(parameter: AutogradMeta) -> bool:
    """Zeroing in place and then adding takes two writes a step. Adding alone takes one."""
    writes, steps = _writes(parameter), parameter.version.count
    if not (2 < writes <= steps or (writes and not steps)):
        return False
    return "backward" in line_at(parameter.grad._meta.version.site).text


def check_history(case: Case) -> None:
    total, terms = _longest_running_sum(case)
    # Results that no pass has run through, though one has finished with their operands.
    joins = [
        meta
        for meta in case.results
        if not has_run(meta) and any(e.node is not None and e.node.freed for e in operands(meta))
    ]
    higher_order = any(order_of(node_of(meta).scope) for meta in case.results)
    stepped = _used_across_a_write(case)
    size = f"The graph holds {len(case.results):,} results"
    if joins or stepped:
        cause = (
            f"{case.name(stepped[0])} was updated between two of its uses"
            if stepped
            else "backward() has already run through part of it, and freed that part"
        )
        if len(terms) > 1 and (stepped or has_run(terms[-1]) or has_run(terms[0])):
            meta, size = total, f"It adds up {len(terms)} losses. {size}"
        else:
            meta = joins[0] if joins else stepped[1]  # type: ignore[index]
        case.report("history", meta, f"{size}, and {cause}.", LET_GO)
    elif len(terms) >= MIN_TERMS and not higher_order and _are_separate_batches(terms):
        seen = f"It adds up the losses of {len(terms)} separate forward passes. {size}, and grows."
        fix = f"{LET_GO} To train on the sum, call backward() on each term as you go."
        case.report("history", total, seen, fix)


def _used_across_a_write(case: Case) -> tuple[AutogradMeta, AutogradMeta] | None:
    """A parameter that the graph used both before and after an update, and its latest use."""
    for parameter in case.parameters:
        uses = sorted(case.users[parameter], key=lambda use: node_of(use).sequence)
        nodes, version = list(map(node_of, uses)), parameter.version
        counts = {s.count for node in nodes for s in node.saved.values() if s.version is version}
        if len(counts) > 1 or (nodes and nodes[0].sequence < version.sequence < nodes[-1].sequence):
            return parameter, uses[-1]
    return None


def _longest_running_sum(case: Case) -> tuple[AutogradMeta, list[AutogradMeta]]:
    """The single numbers that one line adds up again and again, and their final sum."""
    sums = defaultdict(list)
    for meta in case.results:
        if op_of(meta) == "add" and math.prod(meta.shape) == 1:
            sums[node_of(meta).site].append(meta)
    chains = [c for c in sums.values() if len(c) == 1 or c[-2] in operands(c[-1])]
    chain = max(chains, key=len, default=[])
    inside = set(chain)
    terms = [e for meta in chain for e in operands(meta) if e not in inside and not e.is_leaf]
    return chain[-1] if chain else case.loss, terms


def _are_separate_batches(terms: list[AutogradMeta]) -> bool:
    """Whether each term is a batch's loss, and they share all parameters but no result.

    The steps of a sequence share a state, and the terms of a penalty have their own parameters.
    """
    owner: dict[AutogradMeta, AutogradMeta] = {}
    parameter_sets = set()
    for term in terms:
        stack, parameters, batched = [term], set(), False
        while stack:
            meta = stack.pop()
            if meta.is_leaf:
                parameters.update([meta] if meta.requires_grad else [])
            elif meta not in owner:
                owner[meta] = term
                stack += operands(meta)
                if op_of(meta) in REDUCTIONS:
                    shape = operands(meta)[0].shape
                    is_one_sample = len(shape) == 1 and op_of(meta) in ("sum", "cross_entropy")
                    batched |= math.prod(shape[:1]) > 1 and not is_one_sample
            elif owner[meta] is not term:
                return False
        if not batched:
            return False
        parameter_sets.add(frozenset(parameters))
    return len(parameter_sets) == 1
