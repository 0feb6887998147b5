"""Finding the op at which a NaN or an infinity began.

Not every one is a fault. A -inf mask leaves all gradients finite, and in `sqrt(where(...))` the
`where` is there to discard the infinite ones.
"""

import math

from ...core.devices import module_of
from ...core.meta import AutogradMeta
from .case import Case, listed, node_of, op_of, operands
from .gradients import Gradients

FIXES = {
    "sqrt": "Keep its input above 0, as in sqrt(x + 1e-8): the slope at 0 is infinite.",
    "log": "Keep its input above 0, as in log(x + 1e-8). For the log of a probability, give the "
    "logits to log_softmax, cross_entropy or binary_cross_entropy_with_logits.",
    "log1p": "Keep its input above -1.",
    "power": "Keep its base above 0, as in (x + 1e-8) ** 0.5.",
    "divide": "Keep the divisor away from 0, as in x / (y + 1e-8).",
    "std": "Use sqrt(x.var() + 1e-8).",
    "exp": "Subtract the largest input first, or use softmax, logsumexp or softplus.",
}
OVERFLOW = "Look for a learning rate, weights or inputs so large that numbers overflow."
WHERE = (
    "`where` runs both of its arms, and 0 times NaN is NaN. Mask the input too: "
    "where(ok, f(where(ok, x, 1)), 0)."
)


def check_finite(case: Case, gradients: Gradients) -> None:
    spoiled = [p for p in case.parameters if not math.isfinite(gradients.norms.get(p, 0))]
    loss = float(case.loss.value.item())
    if not math.isfinite(loss):
        effect, starts = f"The loss is {loss}.", [case.loss]
    elif spoiled:
        effect = f"NaN or inf reaches the gradient of {listed(list(map(case.name, spoiled)))}."
        if gradients.watched:
            starts = [gradients.culprits[parameter] for parameter in spoiled]
        else:
            starts = [_suspect(case, gradients, spoiled)]
    else:
        effect = "Its gradient is not finite there, and only a mask further back hides that."
        culprits = (meta for meta in gradients.culprits.values() if op_of(meta) in FIXES)
        starts = [meta for meta in culprits if op_of(operands(meta)[0]) != "where"]

    sites, visited = set(), set[AutogradMeta]()
    for start in dict.fromkeys(starts):
        if start in visited:
            continue
        meta = _first_bad_value(case, start, visited) or start
        if start is case.loss and not gradients.watched and op_of(meta) not in FIXES and spoiled:
            meta = meta if meta.is_leaf else _suspect(case, gradients, spoiled)
        op, site = op_of(meta), meta.node and meta.node.site
        if site in sites or (case.found("exploding") and op not in FIXES):
            continue
        sites.add(site)
        fix = FIXES.get(op, OVERFLOW)
        if meta.node is None:
            fix = "Remove or fill in the missing and infinite values of this input."
        elif meta.is_leaf:
            fix = (
                "An earlier update spoiled this parameter. Start again, and call diagnose at the "
                "first step whose loss or gradient is not finite."
            )
        elif math.isfinite(loss) and _feeds_where(case, meta):
            fix = WHERE
        case.report("nonfinite", meta, f"{_cause(case, gradients, meta)} {effect}", fix)


def _bad_count(case: Case, meta: AutogradMeta) -> int | None:
    """How many of its elements are not finite, if that can be known."""
    if (value := case.value(meta)) is not None:
        return int(value.size - module_of(value).isfinite(value).sum())
    if op_of(meta) == "log" and (x := case.value(operands(meta)[0])) is not None:
        return int(x.size - ((x > 0) & (x < math.inf)).sum())
    return None


def _first_bad_value(
    case: Case, start: AutogradMeta, visited: set[AutogradMeta]
) -> AutogradMeta | None:
    """Go back from `start` until the values are finite, and take the earliest that is not."""
    by_slope = math.isfinite(case.loss.value.item()) and op_of(start) in ("sqrt", "log")
    if by_slope and not _bad_count(case, operands(start)[0]):
        return None
    bad, stack = [], [start]
    while stack:
        meta = stack.pop()
        if meta in visited:
            continue
        visited.add(meta)
        count = _bad_count(case, meta)
        if count and not _is_mask(case, meta):
            bad.append(meta)
        if count != 0 or meta is start:
            stack += operands(meta)
    return min(bad, key=lambda meta: meta.node.sequence if meta.node else -1, default=None)


def _is_mask(case: Case, meta: AutogradMeta) -> bool:
    value = case.value(meta)
    masking = meta.node is None or op_of(meta) in ("where", "add", "put")
    return masking and value is not None and bool((value < math.inf).all())


def _suspect(case: Case, gradients: Gradients, spoiled: list[AutogradMeta]) -> AutogradMeta:
    """After backward(): the op that can make a NaN, and lies behind no finite gradient."""
    bad = {meta for meta, size in gradients.norms.items() if not math.isfinite(size)}
    sound = gradients.norms.keys() - bad
    cleared: set[AutogradMeta] = set()  # a NaN from here would have spoiled a finite gradient
    reach: dict[AutogradMeta, int] = dict.fromkeys(spoiled, 1)
    candidates = []
    for meta in case.results:
        inputs = [each for each in operands(meta) if each.requires_grad]
        if all(each in sound or each in cleared for each in inputs):
            cleared.add(meta)
        elif any(each in reach for each in inputs):
            reach[meta] = 1
            candidates.append(meta)

    def evidence(meta: AutogradMeta) -> tuple[bool, ...]:
        certain = meta in sound and any(each in bad and not each.is_leaf for each in operands(meta))
        op, exponent = op_of(meta), node_of(meta).inputs[-1]
        harmless = isinstance(exponent, int | float) and (op == "divide" or exponent >= 1)
        return certain, op in FIXES and not harmless, meta not in bad, op in ("sqrt", "log")

    return max(reversed(candidates), key=evidence, default=case.loss)


def _feeds_where(case: Case, meta: AutogradMeta) -> bool:
    near = [meta]
    for _ in range(3):  # where(ok, x * log(x), 0) has an op in between
        near = list({user for each in near for user in case.users[each]})
        if any(op_of(user) == "where" for user in near):
            return True
    return False


def _cause(case: Case, gradients: Gradients, meta: AutogradMeta) -> str:
    op, size, count = op_of(meta), math.prod(meta.shape), _bad_count(case, meta)
    if op in ("sqrt", "log"):
        x = case.value(operands(meta)[0])
        x = case.value(meta) if x is None and op == "sqrt" else x  # it is 0 or NaN in those places
        if x is not None and (outside := size - int((x > 0).sum())):
            return f"{op} got 0 or less in {outside:,} of {size:,} elements."
    if count:
        return f"It is the first value known to hold NaN or inf: {count:,} of {size:,} elements."
    if gradients.watched:
        return f"The first gradient that is not finite comes from {node_of(meta).name}."
    return f"{node_of(meta).name} is the likeliest source, but its values have been freed."
