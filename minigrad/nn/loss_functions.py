"""The losses beyond the three of ops/losses.py. Most are made of other ops."""

from typing import Any

from ..ops import losses, probabilities
from ..ops.elementwise import clip, exp, log, minimum, where
from ..ops.losses import paired, reduce_losses, weighted
from ..ops.operands import as_float, operand
from .vectors import cosine_similarity, pairwise_distance


def l1_loss(input: Any, target: Any, *, reduction: str = "mean") -> Any:
    """The absolute error."""
    return reduce_losses(abs(_error("l1_loss", input, target)), reduction)


def smooth_l1_loss(input: Any, target: Any, *, reduction: str = "mean", beta: float = 1.0) -> Any:
    """The absolute error, rounded into a parabola within `beta` of 0."""
    if not beta >= 0:
        raise ValueError(f"beta must be at least 0, not {beta}.")
    error = _error("smooth_l1_loss", input, target)
    return reduce_losses(_huber(error, beta) / beta if beta > 0 else abs(error), reduction)


def huber_loss(input: Any, target: Any, reduction: str = "mean", delta: float = 1.0) -> Any:
    """Half the squared error, which goes on as a straight line beyond `delta`."""
    if not delta > 0:
        raise ValueError(f"delta must be above 0, not {delta}.")
    return reduce_losses(_huber(_error("huber_loss", input, target), delta), reduction)


def _error(name: str, input: Any, target: Any) -> Any:
    input = as_float(input)
    return input - paired(name, input, target)


def _huber(error: Any, delta: float) -> Any:
    near = clip(error, -delta, delta)
    return near * (error - near / 2)


def binary_cross_entropy(
    input: Any, target: Any, weight: Any = None, *, reduction: str = "mean"
) -> Any:
    """The loss of probabilities against targets between 0 and 1. From logits, it is more exact."""
    input = operand(input)
    each = probabilities.binary_cross_entropy(input, paired("binary_cross_entropy", input, target))
    if weight is not None:
        each = each * losses.element_weights("weight", weight, input)
    return reduce_losses(each, reduction)


def nll_loss(
    input: Any,
    target: Any,
    weight: Any = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Any:
    """Minus the log-probability of each sample's class. Shapes are those of `cross_entropy`."""
    input, target = operand(input), operand(target)
    if target.dtype.kind not in "iu":
        raise TypeError(f"nll_loss takes integer classes, not {target.dtype}. Use .astype(int).")
    target = losses.class_target(input, target, ignore_index)
    if weight is None:
        return probabilities.nll_loss(input, target, ignore_index, reduction)
    weight = losses.class_weights(weight, input)
    each = probabilities.nll_loss(weighted(weight, input), target, ignore_index, "none")
    marks = losses.one_hot(target, input.shape, each.dtype, ignore_index)
    return losses.reduce_by_class(each, marks * weight, reduction)


def kl_div(input: Any, target: Any, *, reduction: str = "mean", log_target: bool = False) -> Any:
    """target * (log(target) - input). The divergence of a batch is `reduction="batchmean"`."""
    input = operand(input)
    target = paired("kl_div", input, target)
    if log_target:
        each = weighted(exp(target), target - input)
    else:
        each = weighted(target, log(where(target == 0, 1, target)) - input)
    if reduction == "batchmean":
        return each.sum() / (input.shape[0] if input.ndim else 1)
    return reduce_losses(each, reduction)


def margin_ranking_loss(
    input1: Any, input2: Any, target: Any, margin: float = 0, *, reduction: str = "mean"
) -> Any:
    """For putting pairs in order: the target is 1 where the first should be higher, or else -1."""
    lead = _error("margin_ranking_loss", input1, input2)
    target = paired("margin_ranking_loss", lead, target)
    return reduce_losses(clip(margin - target * lead, 0), reduction)


def cosine_embedding_loss(
    input1: Any, input2: Any, target: Any, margin: float = 0, *, reduction: str = "mean"
) -> Any:
    """For pairs of vectors: the target is 1 where they should point alike, or else -1."""
    cosine = cosine_similarity(input1, input2, -1)
    target = paired("cosine_embedding_loss", cosine, target)
    apart = where(target == -1, clip(cosine - margin, 0), 0)
    return reduce_losses(where(target == 1, 1 - cosine, apart), reduction)


def triplet_margin_loss(
    anchor: Any,
    positive: Any,
    negative: Any,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    *,
    reduction: str = "mean",
) -> Any:
    """How far each anchor is from being `margin` nearer to its positive than to its negative."""
    near, far = (pairwise_distance(anchor, other, p, eps) for other in (positive, negative))
    far = minimum(far, pairwise_distance(positive, negative, p, eps)) if swap else far
    return reduce_losses(clip(margin + near - far, 0), reduction)
