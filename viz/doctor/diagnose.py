"""`diagnose`: run every check on the graph behind a loss, and keep the root causes.

One fault sets off others: a dead layer starves those before it, and huge weights also saturate.
So the checks run in order of cause, and a later one stays quiet about what an earlier explains.
"""

from typing import Any

import numpy as np

from ...core.tensor import Tensor
from ..picture import Picture, draw_marked
from .case import Case
from .depth import check_depth
from .finite import check_finite
from .gradients import Gradients, measure
from .leftovers import check_history, check_stale
from .losses import check_broadcasts, check_logits
from .reach import check_reach, parameters_of
from .report import Diagnosis
from .units import check_units


def diagnose(loss: Tensor, model: Any = None) -> Diagnosis:
    """Look for the reasons why a network does not learn. Nothing is changed.

    Returns a sequence of findings, empty for a healthy network. Call it before `backward()`:
    afterwards it sees less, and `.unchecked` says what. `model` is a module, or a list or dict
    of modules and tensors: the parameters that the loss should reach.
    """
    if not isinstance(loss, Tensor):
        raise TypeError(
            f"diagnose needs the loss as a tensor, not a {type(loss).__name__}. Call it as "
            "diagnose(loss, model), without .item()."
        )
    if loss.size != 1:
        raise ValueError(
            f"diagnose needs a loss of one number, but this tensor has shape {loss.shape}. Reduce "
            "it first, with .mean() or .sum()."
        )
    given = None if model is None else parameters_of(model)
    case = Case(loss.autograd_meta)
    check_reach(case, given)
    if loss.requires_grad:
        with np.errstate(all="ignore"):
            _examine(case, loss)
    else:
        case.unchecked.append("everything else, until the loss has a graph.")
    findings = [fault.finding for fault in case.faults]
    return Diagnosis(findings, case.unchecked, case.notes, _picture(case, loss))


def _examine(case: Case, loss: Tensor) -> None:
    check_history(case)
    check_broadcasts(case)
    check_logits(case)
    if not case.found("history"):
        check_stale(case)
    gradients = measure(case, loss)
    check_depth(case, gradients)
    if not case.found("exploding"):
        check_units(case, gradients)
    if case.found("dead", "saturated"):
        case.faults = [fault for fault in case.faults if fault.finding.kind != "vanishing"]
    check_finite(case, gradients)
    if not gradients.watched:
        case.unchecked.append(_what_is_missing(case, gradients))


def _what_is_missing(case: Case, gradients: Gradients) -> str:
    if not case.ran or case.found("history"):
        return (
            "the gradients, and units whose values are gone, since backward cannot run through "
            "this graph. Repair it, and call diagnose again."
        )
    if any(parameter in gradients.norms for parameter in case.parameters):
        what = "the gradients inside the graph, and dead or saturated units in large layers"
        why = "so these were judged only by .grad and the values that remain"
    else:
        what = "the gradients, and dead or saturated units in large layers"
        why = "and .grad is empty"
    return (
        f"{what}. backward() or an update has taken the saved values, {why}. For a full check, "
        "compute the loss again and call diagnose before backward()."
    )


def _picture(case: Case, loss: Tensor) -> Picture | None:
    marks: dict[Any, str] = {}
    for number, (finding, meta) in enumerate(case.faults, 1):
        shown = meta if meta in case.users else case.loss  # what is unreached has no box
        marks[shown] = ", ".join(filter(None, [marks.get(shown), f"{number}. {finding.kind}"]))
    if not marks:
        return None
    try:
        return draw_marked(loss, marks)
    except ValueError as refusal:  # too large to draw: the findings stand without it
        case.notes.append(f"No picture: {refusal}")
        return None
