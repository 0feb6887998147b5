"""A reduction that lost its axis, and was broadcast back along another.

Broadcasting lines shapes up from the right. So in `c / c.sum(1)` each row's total divides a
column, and if `c` is square there is no error.
"""

from itertools import permutations

from ..model.graph import Box
from .case import RESHAPES, Case
from .losses import ARITHMETIC

REDUCTIONS = {"sum", "mean", "max", "min", "var", "std", "norm", "logsumexp", "prod"}
ELEMENTWISE = ARITHMETIC | {"power", "sqrt", "exp", "log", "abs", "negative", "relu", "where"}
ELEMENTWISE |= {"maximum", "clip", "astype", "clone"}
NEAR = 4  # elementwise ops that are looked through, as in sqrt(x.var(1) + 1e-5)


def check_keepdims(case: Case) -> None:
    sites = set()
    for box in case.results_of(ARITHMETIC):
        for small, whole in permutations(case.operands[box], 2):
            if len(small.shape) >= len(whole.shape):
                continue
            for total in _behind(case, small):
                axes = _moved_axes(case, total, whole)
                if axes and total.source not in sites and not _also_a_column(case, total):
                    sites.add(total.source)
                    kept = tuple(1 if a in axes else n for a, n in enumerate(whole.shape))
                    seen = (
                        f"{total.op} over axis {', '.join(map(str, axes))} made shape "
                        f"{total.shape}, which {box.op} lines up with the last axes of "
                        f"{whole.shape}. So each row gets the {total.op}s of other rows."
                    )
                    fix = f"Pass {case.reader.keepdims}=True to {total.op}, for shape {kept}."
                    case.report("keepdims", total, seen, fix)


def _behind(case: Case, box: Box) -> list[Box]:
    """This value, and those of its shape that it was made from, element by element."""
    found = [box]
    for _ in range(NEAR):
        inputs = (e for each in found if each.op in ELEMENTWISE for e in case.operands[each])
        found = list(dict.fromkeys([*found, *(e for e in inputs if e.shape == box.shape)]))
    return found


def _moved_axes(case: Case, total: Box, whole: Box) -> list[int]:
    """The axes that `total` reduced, if it is a total of `whole` that no longer lines up."""
    if total.op not in REDUCTIONS:
        return []
    source, axis = case.operands[total][0], case.reader.settings(total).get("axis")
    if axis is None or source.shape != whole.shape:
        return []
    rank = len(whole.shape)
    axes = sorted(int(a) % rank for a in (axis if isinstance(axis, (tuple, list)) else [axis]))
    kept = [a for a in range(rank) if a not in axes]
    moved = any(whole.shape[a] > 1 and a != place for place, a in enumerate(kept, len(axes)))
    return axes if moved and {*_behind(case, source)} & {*_behind(case, whole)} else []


def _also_a_column(case: Case, total: Box) -> bool:
    """Whoever writes `a / d[:, None] / d` means both."""
    near = {total}
    for _ in range(NEAR):
        near |= {user for each in near for user in case.users[each] if user.shape == total.shape}
    users = (user for each in near for user in case.users[each])
    return any(u.op in {*RESHAPES, "index"} and len(u.shape) > len(total.shape) for u in users)
