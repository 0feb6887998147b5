"""An optimiser that lacks the parameters of this loss, or whose step is too small to move them.

Both engines list parameters and their settings in `param_groups`, and only that is read.
"""

import math
from collections.abc import Iterable
from typing import Any

from ..model.graph import Box
from .case import Case
from .weights import spread_of

NEGLIGIBLE = 1e-6  # a step, as a share of its parameter: a million would be needed to change it
SMALLEST_SPREAD = 0.01  # a bias that starts at 0 is measured against this
LOW_RATE = 1e-5  # from here up, a small step comes of a small gradient, as at a minimum
# These divide by the gradient's size, so each element moves by about the learning rate.
ADAPTIVE = {"Adam", "AdamW", "Adamax", "NAdam", "RAdam", "SparseAdam", "RMSprop", "Adagrad"}


def optimizers_in(given: Any) -> list[Any]:
    optimizers = [*given] if isinstance(given, (list, tuple)) else [given] * (given is not None)
    for each in optimizers:
        if not isinstance(getattr(each, "param_groups", None), list):
            raise TypeError(
                "optimizer must be an optimiser or a list of them, but it is or holds a "
                f"{type(each).__name__}. Pass the one whose step() you call, as in "
                "optimizer=optim.SGD(model.parameters(), lr=0.1)."
            )
    return optimizers


def _boxes(case: Case, tensors: Iterable[Any]) -> list[Box]:
    """Those of these tensors that the loss trains."""
    ours = (each for each in tensors if isinstance(each, case.reader.tensor_type))
    return [box for each in ours if (box := case.reader.box_of(each)) and box.requires_grad]


def check_held(case: Case, optimizers: list[Any], given: list[tuple[str, Any]] | None) -> None:
    tensors = [p for each in optimizers for group in each.param_groups for p in group["params"]]
    held = _boxes(case, tensors)
    if given is None:  # beside a module's parameters, another leaf is likely to be an input
        wanted = [box for box in case.parameters if box.parameter] or case.parameters
    else:
        wanted = _boxes(case, (tensor for _, tensor in given))
    missing = sorted({*wanted} - {*held}, key=lambda box: box.sequence)
    if not optimizers or not missing:
        return
    unused = sum(each.requires_grad for each in tensors) - len(held)
    seen = (
        f"The optimiser lacks {len(missing)} of the {len(wanted)} parameters that get a gradient: "
        f"{case.names(missing)}."
    ) + f" It holds {unused} that this loss does not use." * (unused > 0)
    if given is None and held and not unused:
        case.notes.append(f"{seen} That is right if another one trains them, as in a GAN.")
    else:
        fix = (
            "Make the optimiser from this model's parameters(), after any copy of the model or "
            "change to its layers. If it is meant to lack them, freeze them, pass only the rest as "
            "model=, or pass all your optimisers in a list."
        )
        case.report("optimizer", missing[0], seen, fix)


def check_step(case: Case, optimizer: Any) -> None:
    """One group may be held still on purpose, and a schedule may pass through any rate."""
    kinds = {kind.__name__ for kind in type(optimizer).__mro__}
    groups = [(g, boxes) for g in optimizer.param_groups if (boxes := _boxes(case, g["params"]))]
    still = []
    for group, boxes in groups:
        rate = math.inf if group.get("lr") is None else float(group["lr"])
        if rate >= LOW_RATE:
            continue
        reach = [_step_at_rate_1(case, kinds, group, box) for box in boxes]
        if rate and any(map(math.isnan, reach)):
            case.unchecked.append(f"how far {type(optimizer).__name__} steps at lr={rate:.3g}.")
        elif not rate or rate * max(reach) < NEGLIGIBLE:
            seen = f"At lr={rate:.3g}, a step changes {case.names(boxes)} by under a millionth."
            peak = max(float(group.get(key, rate)) for key in ("initial_lr", "max_lr"))
            if peak >= LOW_RATE or peak * max(reach) >= NEGLIGIBLE:
                case.notes.append(f"{seen} A schedule set that rate, as in a warm-up or a decay.")
            else:
                still.append((boxes[0], seen))
    if still and len(still) == len(groups):
        fix = (
            "Raise the learning rate. Adam often starts at 0.001, and SGD at 0.01 to 0.1. Ignore "
            "this if a warm-up of your own is about to raise it."
        )
        case.report("step", *still[0], fix)
    else:
        case.notes += [f"{seen} Other groups have other rates." for _, seen in still]


def _step_at_rate_1(case: Case, kinds: set[str], group: dict[str, Any], box: Box) -> float:
    """As a share of the parameter. It is NaN if the formula or the gradient is not known."""
    step = 1.0 if kinds & ADAPTIVE else math.nan
    if "SGD" in kinds:
        step = case.norms.get(box, math.nan) / math.sqrt(math.prod(box.shape) or 1)
    momentum = min(float(group.get("momentum", 0)), 0.999)  # it adds up 1 / (1 - momentum) steps
    return step / (1 - momentum) / max(spread_of(case, box), SMALLEST_SPREAD)
