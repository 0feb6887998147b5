"""A gradient that is trained on, but was taken without `create_graph`.

Such a gradient is a constant, and so is all that is computed from it alone. That is often meant:
an adversarial example or a first-order step goes back into the network. It is a slip when the
constant goes straight into the loss. A constant has no history, so we follow the user's variables
from the gradient to the term. Where that trail is lost, there is only a note.
"""

import itertools

from ..model.graph import Box
from ..model.reader import ConstantGradient
from ..read.flow import flows_into
from .case import Case
from .weights import spread_of

SUMS = {"add", "subtract"}
LINEAR = SUMS | {"negative", "sum", "mean", "astype", "reshape"}
FIX = "Pass create_graph=True, so that the gradient has a graph of its own."


def check_create_graph(case: Case) -> None:
    calls = case.reader.constant_gradients() or []
    for call in reversed(calls):
        if (freed := call.output) and freed.freed and not case.loss.ran:
            seen = f"This call freed the graph behind {case.name(freed)}, which the loss needs."
            fix = f"{FIX} If you want only its numbers, pass retain_graph=True."
            return case.report("create_graph", freed, seen, fix, line=call.line)
        if used := next((box for box in call.results if _is_compared(case, box, call)), None):
            seen = "This gradient goes into the loss as a constant, so no parameter learns from it."
            fix = f"{FIX} If a constant is meant, say so with .detach()."
            return case.report("create_graph", used, seen, fix, line=call.line)
    shifts = _shifts(case) if calls else []
    for user, call in itertools.product(shifts, reversed(calls)):
        constants = (at for at, each in enumerate(case.operands[user]) if not each.requires_grad)
        flows = (flows_into(call.line, user.source, position) for position in constants)
        if call.sequence < user.sequence and any(flows):
            seen = "A term of the loss is made from this gradient, but it is a constant, so no "
            seen += "parameter learns from it."
            return case.report("create_graph", user, seen, FIX, line=call.line)
    for user in shifts:
        if earlier := [call for call in calls if call.sequence < user.sequence]:
            place = str(user.source) or f"in {case.name(user)}"
            return case.notes.append(
                f"The loss adds a term that has no graph ({place}). If it is made from the "
                f"gradient at {earlier[-1].line.place}, that call needs create_graph=True."
            )


def _shifts(case: Case) -> list[Box]:
    """The ops that add a constant tensor to the loss, latest first."""
    spine, shifts = {case.loss}, []
    for box in reversed(case.results):
        if box not in spine:
            continue
        live = [each for each in case.operands[box] if each.requires_grad]
        if box.op in LINEAR or (box.op in ("multiply", "divide") and len(live) == 1):
            spine.update(live)
        constants = (e for e in case.operands[box] if e not in live and e not in case.cuts)
        if box.op in SUMS and any(spread_of(case, each) != 0 for each in constants):
            shifts.append(box)
    return shifts


def _is_compared(case: Case, gradient: Box, call: ConstantGradient) -> bool:
    """Whether it meets the network's output, as in the residual of a differential equation."""
    if gradient in case.cuts:
        return False
    sums = [user for user in case.users[gradient] if user.op in SUMS and not case.depth[user]]
    return any(call.input not in case.operands[user] for user in sums)
