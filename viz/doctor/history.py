"""A graph that reaches back into earlier training steps, through a running total or a state."""

import math
from collections import defaultdict

from ..model.graph import Box
from .case import Case

MIN_TERMS = 3
OF_ONE_SAMPLE = {"sum", "cross_entropy", "nll_loss"}  # given a vector, these take it for no batch
REDUCTIONS = OF_ONE_SAMPLE | {"mean", "mse_loss", "binary_cross_entropy_with_logits"}
LET_GO = (
    "Keep a running total as a number: total += loss.item(). Carry a state into the next step as "
    "state.detach()."
)


def check_history(case: Case) -> None:
    total, terms = _longest_running_sum(case)
    # Results that no pass has run through, though one has finished with their operands.
    joins = [b for b in case.results if not b.ran and any(e.freed for e in case.operands[b])]
    higher_order = any(box.order for box in case.results)
    stepped = [p for p in case.parameters if case.reader.training(p).updated_between_uses]
    size = f"The graph holds {len(case.results):,} results"
    if joins or stepped:
        cause, fix = "backward() has already run through part of it, and freed that part", LET_GO
        if stepped:
            cause = f"{case.name(stepped[0])} was updated between two of its uses"
        elif case.reader.constant_gradients() is None:
            fix += " If a call of grad freed it, pass create_graph=True to that call."
        if len(terms) > 1 and (stepped or terms[-1].ran or terms[0].ran):
            box, size = total, f"It adds up {len(terms)} losses. {size}"
        else:
            box = joins[0] if joins else case.users[stepped[0]][-1]
        case.report("history", box, f"{size}, and {cause}.", fix)
    elif len(terms) >= MIN_TERMS and not higher_order and _are_separate_batches(case, terms):
        seen = f"It adds up the losses of {len(terms)} separate forward passes. {size}, and grows."
        fix = f"{LET_GO} To train on the sum, call backward() on each term as you go."
        case.report("history", total, seen, fix)


def _longest_running_sum(case: Case) -> tuple[Box, list[Box]]:
    """The single numbers that one line adds up again and again, and their final sum."""
    sums = defaultdict(list)
    for box in case.results_of({"add"}):
        if math.prod(box.shape) == 1:
            sums[box.source].append(box)
    chains = [c for c in sums.values() if len(c) == 1 or c[-2] in case.operands[c[-1]]]
    chain = max(chains, key=len, default=[])
    inside = set(chain)
    terms = [e for box in chain for e in case.operands[box] if e not in inside and not e.is_leaf]
    return chain[-1] if chain else case.loss, terms


def _are_separate_batches(case: Case, terms: list[Box]) -> bool:
    """Whether each term is a batch's loss, and they share all parameters but no result.

    The steps of a sequence share a state, and the terms of a penalty have their own parameters.
    """
    owner: dict[Box, Box] = {}
    parameter_sets = set()
    for term in terms:
        stack, parameters, batched = [term], set(), False
        while stack:
            box = stack.pop()
            if box.is_leaf:
                parameters.update([box] if box.requires_grad else [])
            elif box not in owner:
                owner[box] = term
                stack += case.operands[box]
                if box.op in REDUCTIONS:
                    shape = case.operands[box][0].shape
                    is_one_sample = len(shape) == 1 and box.op in OF_ONE_SAMPLE
                    batched |= math.prod(shape[:1]) > 1 and not is_one_sample
            elif owner[box] is not term:
                return False
        if not batched:
            return False
        parameter_sets.add(frozenset(parameters))
    return len(parameter_sets) == 1
