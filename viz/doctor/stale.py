"""Gradients that earlier training steps left on the leaves.

A small leaf remembers the gradient of its latest pass, and every tensor counts its writes. That
is enough to tell a loop that clears its gradients from one that does not.
"""

from ..model.numbers import Numbers, to_host
from ..model.reader import Training
from ..model.words import format_number
from .case import Case

ROUNDING = 1e-3
CLEAR = "Call optimizer.zero_grad(), or set each .grad to None, before each backward()."


def check_stale(case: Case) -> None:
    left = {p: grad for p in case.parameters if (grad := case.reader.grad(p)) and grad.norm != 0}
    if not left:
        return
    training = {p: case.reader.training(p) for p in left}
    training = {p: each for p, each in training.items() if each.one_write_per_pass}
    latest = {p: each.latest_pass for p, each in training.items() if each.latest_pass}
    written = not training or any(each.grad_writes for each in training.values())
    if latest:
        summed = [p for p in latest if _exceeds(left[p], latest[p])]
    else:
        summed = [p for p in training if _only_added_to(training[p])]
    first = (summed or [*left])[0]
    size = format_number(left[first].norm)
    if summed:
        seen = f"Its .grad, of norm {size}, is a sum over several passes"
        seen += f": the latest alone gave {format_number(latest[first].norm)}." if latest else "."
        case.report("stale", first, seen, f"{CLEAR} Ignore this if you add up batches on purpose.")
    elif case.loss.ran:
        if not latest and (written or any(grad.sparse for grad in left.values())):
            case.unchecked.append(
                "whether .grad also holds earlier passes. To check, call diagnose just before "
                "backward()."
            )
    elif (latest or not written) and min(each.updates for each in training.values()) > 1:
        # It holds one pass after several updates, so the loop does clear it.
        case.notes.append(".grad still holds the last training step. Clear it before the next.")
    else:
        seen = (
            f"backward() has not run on this loss, but .grad is already set on "
            f"{case.names(left)}. The first has norm {size}, and the next pass "
            "will add to it."
        )
        case.report("stale", first, seen, CLEAR)


def _exceeds(grad: Numbers, latest_pass: Numbers) -> bool:
    """Clipping only moves elements toward zero. Anything else came from another pass."""
    total, latest = to_host(grad.array), to_host(latest_pass.array)
    return bool(((abs(total) > abs(latest) * (1 + ROUNDING)) | (total * latest < 0)).any())


def _only_added_to(training: Training) -> bool:
    """Zeroing in place and then adding takes two writes a step. Adding alone takes one."""
    writes, steps = training.grad_writes, training.updates
    return training.last_added and (2 < writes <= steps or not steps)
