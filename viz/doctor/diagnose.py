"""`diagnose`: run every check on the graph behind a loss, and keep the root causes.

One fault sets off others: a dead layer starves those before it, and huge weights also saturate.
So the checks run in order of cause, and a later one stays quiet about what an earlier explains.
"""

import math
from typing import Any

import numpy as np

from ..fold.folding import choices_for
from ..model.graph import FOLDABLE, Limit
from ..read import collector_paused, read_graph
from ..read.live_names import trainable
from ..render.style import Style
from ..widgets.picture import GraphPicture, Picture
from .axes import check_keepdims
from .case import Case
from .depth import check_depth
from .derivatives import check_create_graph
from .finite import check_finite
from .history import check_history
from .losses import check_broadcasts, check_logits, check_nll
from .optimizers import check_held, check_step, optimizers_in
from .reach import check_reach, without_graph
from .report import Diagnosis
from .stale import check_stale
from .units import check_units
from .weights import check_first_loss
from .zeros import check_no_gradient, check_zero_weights

THE_REST = "everything else, until the loss has a graph."


def diagnose(loss: Any, model: Any = None, optimizer: Any = None) -> Diagnosis:
    """Look for the reasons why a network does not learn. Call it just before `backward()`.

    ```python
    loss = mg.cross_entropy(model(x), y)
    print(viz.diagnose(loss, model, optimizer=optimizer))
    ```

    It returns a sequence of findings. If that is empty, none of the faults that it looks for was
    seen, and the network may still have another. `.unchecked` lists what it could not look at. It
    changes no `.grad`, frees nothing and keeps no graph alive. But it runs the real backward pass,
    so hooks run, checkpoints recompute, and a GPU is waited for at each node.

    `model` is a module, or a list or dict of modules and tensors: the parameters that the loss
    should reach. If a part is cut off on purpose, as a GAN's generator is, pass only the part that
    this loss trains. The default is the modules that ran, and the tensors in your variables that
    have no `.grad` and were made within 8 ops of a parameter in the graph, in the same function or
    cell.

    `optimizer` is an optimiser, or a list of those that train `model`. It is checked for parameters
    that it lacks, and for a step too small to matter. It takes no step.

    Each finding has a `kind`, such as `dead`, `vanishing` or `stale`, and says what to change. The
    manual's reference page on the doctor lists the kinds, their thresholds, and what can still be
    told after `backward()` or for PyTorch.
    """
    optimizers = optimizers_in(optimizer)
    with collector_paused(), np.errstate(all="ignore"):
        try:
            reader = read_graph(loss, Limit())
        except ValueError:
            if loss.requires_grad:
                raise
            return Diagnosis((without_graph(loss),), (THE_REST,), (), None)
        case = Case(reader)
        if math.prod(case.loss.shape) != 1:
            raise ValueError(
                "diagnose needs a loss of one number, but this tensor has shape "
                f"{case.loss.shape}. Reduce it first, with .mean() or .sum()."
            )
        case.unchecked += [f"some faults, since {each}" for each in reader.blind_spots]
        given = None if model is None else trainable(model, reader.tensor_type, reader.module_type)
        check_reach(case, model, given)
        if case.loss.requires_grad:
            _examine(case)
            check_held(case, optimizers, given)
            for each in optimizers:
                check_step(case, each)
        else:
            case.unchecked.append(THE_REST)
        picture = _picture(case) if case.faults else None
    findings = tuple(finding for finding, _ in case.faults)
    return Diagnosis(findings, tuple(case.unchecked), tuple(case.notes), picture, bool(optimizers))


def _examine(case: Case) -> None:
    check_create_graph(case)
    if not case.found("create_graph"):
        check_history(case)
    check_broadcasts(case)
    check_keepdims(case)
    check_logits(case)
    check_nll(case)
    if not case.found("history"):
        check_stale(case)
    case.measure()
    check_depth(case)
    if not case.found("exploding", "broadcast", "keepdims", "history", "batch_axis"):
        check_first_loss(case)
    check_zero_weights(case)
    if not case.found("exploding", "initial", "inputs", "symmetry"):
        check_units(case)
    if case.found("dead", "saturated", "initial", "inputs"):
        case.faults = [fault for fault in case.faults if fault[0].kind != "vanishing"]
    check_finite(case)
    check_no_gradient(case)
    if not case.watched:
        case.unchecked.append(_what_is_missing(case))


def _what_is_missing(case: Case) -> str:
    if not case.loss.ran or case.found("history"):
        return (
            "the gradients, and units whose values are gone, since backward cannot run through "
            "this graph. Repair it, and call diagnose again."
        )
    if any(parameter in case.norms for parameter in case.parameters):
        what = "the gradients inside the graph, and dead or saturated units in large layers"
        why = "so these were judged only by .grad and the values that remain"
    else:
        what = "the gradients, and dead or saturated units in large layers"
        why = "and .grad is empty"
    return (
        f"{what}. backward() or an update has taken the saved values, {why}. For a full check, "
        "compute the loss again and call diagnose before backward()."
    )


def _picture(case: Case) -> Picture | None:
    """Folds open to show the faults, earlier ones first. One that stays hidden lights its fold."""
    for number, (finding, box) in enumerate(case.faults, 1):
        box.mark += ", " * bool(box.mark) + f"{number}. {finding.kind}"
    graph, wanted = case.reader.graph, [box.id for _, box in case.faults]
    try:
        FOLDABLE.check(len(graph.boxes), len(graph.edges))
        return GraphPicture(choices_for(graph, None, case.reader.fill, wanted), Style())
    except ValueError as refusal:  # too large to draw: the findings stand without it
        case.notes.append(f"No picture: {refusal}")
        return None
