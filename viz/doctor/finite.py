"""Finding the op at which a NaN or an infinity began.

Not every one is a fault. A -inf mask leaves all gradients finite, and in `sqrt(where(...))` the
`where` is there to discard the infinite ones.
"""

import math

from ..model.graph import Box
from .case import REARRANGES, Case
from .weights import against_raw_data

FIXES = {
    "sqrt": "Keep its input above 0, as in sqrt(x + 1e-8): the slope at 0 is infinite.",
    "log": "Keep its input above 0, as in log(x + 1e-8). For the log of a probability, give the "
    "logits to log_softmax, cross_entropy or binary_cross_entropy_with_logits.",
    "log1p": "Keep its input above -1.",
    "power": "Keep its base above 0, as in (x + 1e-8) ** 0.5.",
    "divide": "Keep the divisor away from 0, as in x / (y + 1e-8). A count or a total is 0 "
    "when a mask selects nothing.",
    "std": "Give it two or more values. If they can all be equal, use sqrt(x.var() + 1e-8).",
    "exp": "Subtract the largest input first, or use softmax, logsumexp or softplus.",
}
NEGATIVE = (
    "{op} of a negative number is NaN, and a small epsilon does not cure that. Make its input "
    "positive, with softplus or exp. If only rounding took it below 0, clip it at 1e-8."
)
LOGITS = " If these are a classifier's raw scores, use log_softmax in place of log."
UNKNOWN = (
    "The cause is not certain. Common ones are a learning rate so large that numbers overflow, a "
    "mask that hides a whole row, and a mean over no samples."
)
MASK = (
    "Check the mask. It must leave a position in every row, and hide no class that a target needs. "
    "Do not multiply by -inf, since 0 times that is NaN."
)
NOTHING = "If a batch can have no sample that counts, skip that batch or this term."
WHERE = (
    "`where` runs both of its arms, and 0 times NaN is NaN. Mask the input too: "
    "where(ok, f(where(ok, x, 1)), 0)."
)

SOFTMAXES = {"softmax", "log_softmax"}
CLASS_LOSSES = {"cross_entropy", "soft_cross_entropy", "nll_loss"}
MEANS = {"mean", "var", "std", "mse_loss", "binary_cross_entropy_with_logits"} | CLASS_LOSSES
MASKING = {"where", "add", "put", "baddbmm"}


def check_finite(case: Case) -> None:
    spoiled = [p for p in case.parameters if not math.isfinite(case.norms.get(p, 0))]
    loss = case.number(case.loss)
    if not math.isfinite(loss):
        effect, starts = f"The loss is {loss}.", [case.loss]
    elif spoiled:
        effect = f"NaN or inf reaches the gradient of {case.names(spoiled)}."
        if case.watched:
            starts = [case.culprits.get(parameter, parameter) for parameter in spoiled]
        else:
            starts = [_suspect(case, spoiled)]
    else:
        effect = "Its gradient is not finite there, and only a mask further back hides that."
        culprits = (box for box in case.culprits.values() if box.op in FIXES)
        starts = [box for box in culprits if case.operands[box][0].op != "where"]

    sites, visited = set(), set[Box]()
    for start in dict.fromkeys(starts):
        if start in visited:
            continue
        box = _first_bad_value(case, start, visited) or start
        if start is case.loss and not case.watched and box.op not in FIXES and spoiled:
            box = box if box.is_leaf else _suspect(case, spoiled)
        if box.source in sites or (case.found("exploding") and box.op not in FIXES):
            continue
        sites.add(box.source)
        if not math.isfinite(loss) and (known := _nothing_counts(case, box) or _masked(case, box)):
            box, cause, fix = known
            case.report("nonfinite", box, f"{cause} {effect}", fix)
            continue
        fix = UNKNOWN if _is_harmless(case, box) else FIXES.get(box.op, UNKNOWN)
        if box.sequence < 0:
            fix = "Remove or fill in the missing and infinite values of this input."
        elif box.is_leaf:
            fix = (
                "An earlier update spoiled this parameter. Start again, and call diagnose at the "
                "first step whose loss or gradient is not finite."
            )
        elif math.isfinite(loss) and _feeds_where(case, box):
            fix = WHERE
        elif box.op in ("sqrt", "log"):
            if (negatives := _negatives(case, box)) is None:
                fix += " If the input can be negative, make it positive first, as softplus does."
            elif negatives:
                fix = NEGATIVE.format(op=box.op) + LOGITS * (box.op == "log")
        elif fix in (UNKNOWN, FIXES["exp"]):
            fix = f"{against_raw_data(case, box)} {fix}".strip()
        elif not case.watched and _bad_count(case, case.operands[box][0]) is None:
            fix = f"Its input is gone, so the fault may lie further back. If not: {fix}"
        case.report("nonfinite", box, f"{_cause(case, box)} {effect}", fix)


def _nothing_counts(case: Case, bad: Box) -> tuple[Box, str, str] | None:
    """A mean over no samples is 0 / 0. Returns that mean, what was seen, and the fix."""
    for box in case.results_of(MEANS) if math.isnan(case.number(case.loss)) else ():
        values = case.operands[box][0]
        if 0 in values.shape and case.reader.settings(box).get("reduction") != "sum":
            seen = f"{box.op} averages over no elements: it got shape {values.shape}."
            fix = f"Check what selects the samples. {NOTHING}"
        elif box.op in CLASS_LOSSES and _ignores_all(case, box, bad):
            seen = "No target counts: each is ignore_index or has weight 0, so the mean is 0 / 0."
            fix = f"Check the targets and ignore_index. {NOTHING}"
        else:
            continue
        if bad is box or bad in case.downstream([box]):
            return box, seen, fix
    return None


def _ignores_all(case: Case, box: Box, bad: Box) -> bool:
    """Either its targets show it, or a gradient reaches this cross-entropy and none leaves."""
    targets = case.array(case.operands[box][-1])
    ignored = case.reader.settings(box).get("ignore_index")
    if targets is not None and ignored is not None and (targets == ignored).all():
        return True
    # With weights or smoothing, minigrad gives the NaN by a `where`, which stops the gradient.
    reached = bool(case.norms.get(box)) or bad.op == "where"
    return reached and case.norms.get(case.operands[box][0]) == 0


def _masked(case: Case, bad: Box) -> tuple[Box, str, str] | None:
    """A mask's -inf is safe only until a softmax turns it into 0, and only in part of a row."""
    behind = {*case.operands[bad]}
    for box in reversed(case.reader.graph.boxes):
        count = _bad_count(case, box) if box in behind else 0
        if count and _is_mask(case, box):
            return bad, f"It comes from {case.name(box)}, which has a mask's infinities.", MASK
        if count is None and box.op not in ("softmax", "exp"):
            behind.update(case.operands[box])
    scores = case.operands[bad][0] if bad.op in SOFTMAXES and _bad_count(case, bad) else None
    if scores and _bad_count(case, scores) is None and _may_mask(case, scores):
        seen = f"{bad.op} gave NaN, so a row of its input is all -inf, or holds NaN or inf."
        return bad, seen, f"That input was not kept, but a mask is the usual cause. {MASK}"
    return None


def _bad_count(case: Case, box: Box) -> int | None:
    """How many of its elements are not finite, if that can be known."""
    if value := case.reader.value(box):
        return value.statistics["nonfinite"]
    if box.op == "log" and (x := case.array(case.operands[box][0])) is not None:
        return int(x.size - ((x > 0) & (x < math.inf)).sum())
    return None


def _negatives(case: Case, box: Box) -> int | None:
    """How many inputs of this sqrt or log were below 0, if that can be known."""
    if (x := case.array(case.operands[box][0])) is not None:
        return int((x < 0).sum())
    out = case.array(box)
    return None if out is None else int((out != out).sum())  # only NaN differs from itself


def _first_bad_value(case: Case, start: Box, visited: set[Box]) -> Box | None:
    """Go back from `start` until the values are finite, and take the earliest that is not."""
    by_slope = math.isfinite(case.number(case.loss)) and start.op in ("sqrt", "log")
    if by_slope and not _bad_count(case, case.operands[start][0]):
        return None
    bad, stack = [], [start]
    while stack:
        box = stack.pop()
        if box in visited:
            continue
        visited.add(box)
        count = _bad_count(case, box)
        if count and not _is_mask(case, box):
            bad.append(box)
        if count != 0 or box is start:
            stack += case.operands[box]
    return min(bad, key=lambda box: box.sequence, default=None)


def _may_mask(case: Case, box: Box) -> bool:
    if box.sequence < 0:  # data, which is no mask if a layer takes it
        return not any(user in case.layers for user in case.users[box])
    is_scores = any(user.op in SOFTMAXES | CLASS_LOSSES for user in case.users[box])
    scaling = {"multiply", "divide"} if is_scores else set()  # as by a temperature
    return case.origin(box, REARRANGES | scaling).op in MASKING | {"log_softmax"}


def _is_mask(case: Case, box: Box) -> bool:
    """Of a value that is not finite. A summary tells inf from NaN, though not from -inf."""
    value, array = case.reader.value(box), case.array(box)
    if value is None or not _may_mask(case, box):
        return False
    return value.norm == math.inf if array is None else bool((array < math.inf).all())


def _is_harmless(case: Case, box: Box) -> bool:
    """Whether it divides by a plain number that is not 0, or has an exponent of 1 or more."""
    number = case.number(case.numbers[box][1]) if 1 in case.numbers[box] else 0
    return abs(number) > 0 if box.op == "divide" else number >= 1


def _suspect(case: Case, spoiled: list[Box]) -> Box:
    """After backward(): the op that can make a NaN, and lies behind no finite gradient."""
    bad = {box for box, size in case.norms.items() if not math.isfinite(size)}
    sound = case.norms.keys() - bad
    cleared: set[Box] = set()  # a NaN from here would have spoiled a finite gradient
    reach, candidates = set(spoiled), []
    for box in case.results:
        inputs = [each for each in case.operands[box] if each.requires_grad]
        if all(each in sound or each in cleared for each in inputs):
            cleared.add(box)
        elif any(each in reach for each in inputs):
            reach.add(box)
            candidates.append(box)

    def evidence(box: Box) -> tuple[bool, ...]:
        certain = box in sound and any(e in bad and not e.is_leaf for e in case.operands[box])
        risky = box.op in FIXES and not _is_harmless(case, box)
        return certain, risky, box not in bad, box.op in ("sqrt", "log")

    return max(reversed(candidates), key=evidence, default=case.loss)


def _feeds_where(case: Case, box: Box) -> bool:
    near = [box]
    for _ in range(3):  # where(ok, x * log(x), 0) has an op in between
        near = list({user for each in near for user in case.users[each]})
        if any(user.op == "where" for user in near):
            return True
    return False


def _cause(case: Case, box: Box) -> str:
    op, size, count = box.op, math.prod(box.shape), _bad_count(case, box)
    if op in ("sqrt", "log"):
        if negatives := _negatives(case, box):
            return f"{op} got a negative number in {negatives:,} of {size:,} elements."
        x = case.array(case.operands[box][0])
        x = case.array(box) if x is None and op == "sqrt" else x  # it is 0 or NaN in those places
        if x is not None and (outside := size - int((x > 0).sum())):
            return f"{op} got 0 or less in {outside:,} of {size:,} elements."
    if count:
        return f"It is the first value known to hold NaN or inf: {count:,} of {size:,} elements."
    if case.watched:
        return f"The first gradient that is not finite comes from {box.label}."
    return f"{box.label} is the likeliest source, but its values have been freed."
