"""Two slips in writing a loss that raise no error: a stray broadcast, and a second softmax.

Both show in the graph's ops and shapes, so they are found even when its values are freed.
"""

from ...core.meta import AutogradMeta
from .case import REARRANGES, Case, node_of, op_of, operands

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
    suspects = [meta for meta in case.results if _crosses(meta)]
    tables = set(suspects)
    for meta in case.results:
        if any(each in tables for each in operands(meta)):
            tables.add(meta)
    averaged = {case.loss}
    for meta in reversed(case.results):
        matrices = [each for each in operands(meta) if sum(n > 1 for n in each.shape) > 1]
        pointwise = op_of(meta) in AVERAGING and all(each in tables for each in matrices)
        if meta in averaged and (pointwise or all(e.shape == () for e in operands(meta))):
            averaged.update(operands(meta))
    for meta in [meta for meta in suspects if meta in averaged][:1]:
        x, y = operands(meta)
        case.report(
            "broadcast",
            meta,
            f"{op_of(meta)} got shapes {x.shape} and {y.shape}, and made {meta.shape}: every "
            "prediction is paired with every target, not just its own.",
            "Give both the same shape, with .reshape(-1) on the one that is a column.",
        )


def _crosses(meta: AutogradMeta) -> bool:
    """Whether it pairs a column with a vector, one a prediction and the other a target."""
    pair = operands(meta)
    if op_of(meta) not in ARITHMETIC or len(pair) != 2:
        return False
    vector, column = sorted(pair, key=lambda each: len(each.shape))
    if column.shape != (*vector.shape, 1) or vector.shape[-1:] in ((), (1,)):
        return False
    prediction, target = sorted(pair, key=lambda each: not each.requires_grad)
    by_hand = op_of(column) in ("index", "expand_dims") or (
        op_of(column) == "reshape" and op_of(meta) != "subtract"
    )
    by_hand = by_hand and len(operands(column)[0].shape) < len(column.shape)
    return not (by_hand or prediction.is_leaf or target.requires_grad)


def check_logits(case: Case) -> None:
    sites = set()
    for meta in case.results:
        if op_of(meta) not in TAKES_LOGITS or node_of(meta).site in sites:
            continue
        source = operands(meta)[0]
        while op_of(source) in REARRANGES:
            source = operands(source)[0]
        made_by = "softmax" if _is_written_softmax(source) else op_of(source)
        if made_by in ("softmax", "sigmoid"):
            sites.add(node_of(meta).site)
            loss = op_of(meta).removeprefix("soft_")
            case.report(
                "probabilities",
                source,
                f"These outputs of {made_by} go into {loss}, which applies "
                f"{TAKES_LOGITS[op_of(meta)]} itself. As logits they span only 0 to 1, so the "
                "model can never be confident.",
                f"Remove the {made_by}, and give {loss} the raw scores.",
            )


def _is_written_softmax(meta: AutogradMeta) -> bool:
    return op_of(meta) == "divide" and list(map(op_of, operands(meta))) == ["exp", "sum"]
