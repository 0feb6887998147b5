"""Slips in writing a loss that raise no error: a stray broadcast, or a misplaced softmax.

They show in the graph's ops and shapes, so they are found even when its values are freed.
"""

from ..model.graph import Box
from .case import REARRANGES, Case

ARITHMETIC = {"add", "subtract", "multiply", "divide"}
# What the loss of each sample is made of. A table that goes through anything else was meant.
POINTWISE = ARITHMETIC | {"power", "abs", "negative", "relu", "maximum", "softplus", "where"}
AVERAGING = POINTWISE | {"sum", "mean", "norm"}
TAKES_LOGITS = {
    "cross_entropy": "softmax",
    "soft_cross_entropy": "softmax",
    "log_softmax": "softmax",
    "binary_cross_entropy_with_logits": "sigmoid",
}


def check_broadcasts(case: Case) -> None:
    suspects = [box for box in case.results if _crosses(case, box)]
    tables = {*suspects, *case.downstream(set(suspects))}
    averaged = {case.loss}
    for box in reversed(case.results):
        matrices = [each for each in case.operands[box] if sum(n > 1 for n in each.shape) > 1]
        pointwise = box.op in AVERAGING and all(each in tables for each in matrices)
        if box in averaged and (pointwise or all(e.shape == () for e in case.operands[box])):
            averaged.update(case.operands[box])
    for box in [box for box in suspects if box in averaged][:1]:
        x, y = case.operands[box]
        seen = (
            f"{box.op} got shapes {x.shape} and {y.shape}, and made {box.shape}: every "
            "prediction is paired with every target, not just its own."
        )
        fix = "Give both the same shape, with .reshape(-1) on the one that is a column."
        case.report("broadcast", box, seen, fix)


def _crosses(case: Case, box: Box) -> bool:
    """Whether it pairs a column with a vector, one a prediction and the other a target."""
    pair = case.operands[box]
    if box.op not in ARITHMETIC or len(pair) != 2:
        return False
    vector, column = sorted(pair, key=lambda each: len(each.shape))
    if column.shape != (*vector.shape, 1) or vector.shape[-1:] in ((), (1,)):
        return False
    prediction, target = sorted(pair, key=lambda each: not each.requires_grad)
    adds_axis = {"index", "expand_dims"} | ({"reshape"} if box.op != "subtract" else set())
    by_hand = column.op in adds_axis and len(case.operands[column][0].shape) < len(column.shape)
    return not (by_hand or prediction.is_leaf or target.requires_grad)


def check_logits(case: Case) -> None:
    sites = set()
    for box in case.results_of(TAKES_LOGITS):
        source = case.origin(case.operands[box][0], REARRANGES)
        written = source.op == "divide" and [e.op for e in case.operands[source]] == ["exp", "sum"]
        made_by = "softmax" if written else source.op
        if made_by in ("softmax", "sigmoid") and box.source not in sites:
            sites.add(box.source)
            loss = box.op.removeprefix("soft_")
            if any(user.op == "nll_loss" for user in case.users[box]):
                loss = "cross_entropy"  # which PyTorch records as these two
            seen = (
                f"These outputs of {made_by} go into {loss}, which applies {TAKES_LOGITS[box.op]} "
                "itself. As logits they span only 0 to 1, so the model can never be confident."
            )
            fix = f"Remove the {made_by}, and give {loss} the raw scores."
            case.report("probabilities", source, seen, fix)


def check_nll(case: Case) -> None:
    """`nll_loss` only picks each sample's class. It takes the rest on trust."""
    for box in case.results_of({"nll_loss"}):
        given = case.operands[box][0]
        source = case.origin(given, REARRANGES)
        softmax = case.operands[given][0] if given.op == "log" else given
        # It also serves to pick scores for a loss that is written by hand.
        is_loss = not box.shape and all(user.op == "add" for user in case.users[box])
        raw = source in case.layers and len(case.users[source]) == len(case.users[given]) == 1
        if is_loss and (raw or source.op in ("softmax", "sigmoid")):
            what = "the raw scores of a layer" if raw else f"the outputs of {source.op}"
            seen = f"nll_loss got {what}. It takes no log itself, so this is no cross-entropy."
            fix = "Give cross_entropy the raw scores, or give nll_loss their log_softmax."
            return case.report("nll", source, seen, fix)
        if softmax.op not in ("softmax", "log_softmax") or len(shape := softmax.shape) != 2:
            continue
        # A contrastive loss normalises its square table both ways.
        if case.reader.settings(softmax).get("axis") in (0, -2) and shape[0] != shape[1]:
            seen = (
                f"{softmax.op} runs over axis 0 of {shape}, which nll_loss takes for the batch. "
                "So the samples compete with each other, and the classes do not."
            )
            return case.report("batch_axis", softmax, seen, f"Use {softmax.op}(1).")
