"""The losses, as modules that remember their settings.

Each is called with a prediction and a target, and hands them to the function of the same name.
"""

from typing import Any

from ..autograd.signature import checks_settings
from . import functional
from .inputs import as_input
from .module import Module

__all__ = ["BCELoss", "BCEWithLogitsLoss", "CosineEmbeddingLoss", "CrossEntropyLoss", "HuberLoss"]
__all__ += ["KLDivLoss", "L1Loss", "MSELoss", "MarginRankingLoss", "NLLLoss", "SmoothL1Loss"]
__all__ += ["TripletMarginLoss"]


class MSELoss(Module):
    """The squared error. See `mg.mse_loss`."""

    def __init__(self, *, reduction: str = "mean") -> None:
        self.reduction = reduction

    def forward(self, input: Any, target: Any) -> Any:
        return functional.mse_loss(*_inputs(input, target), reduction=self.reduction)


class BCEWithLogitsLoss(Module):
    """For yes or no, from logits. See `mg.binary_cross_entropy_with_logits`."""

    weight: Any
    pos_weight: Any

    def __init__(
        self, weight: Any = None, *, reduction: str = "mean", pos_weight: Any = None
    ) -> None:
        self.register_buffer("weight", weight)
        self.register_buffer("pos_weight", pos_weight)
        self.reduction = reduction

    def forward(self, input: Any, target: Any) -> Any:
        input, target = _inputs(input, target)
        return functional.binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )


class CrossEntropyLoss(Module):
    """For one class of many, from logits. See `mg.cross_entropy`."""

    weight: Any

    def __init__(
        self,
        weight: Any = None,
        *,
        ignore_index: int = -100,
        reduction: str = "mean",
        label_smoothing: float = 0.0,
    ) -> None:
        self.register_buffer("weight", weight)
        self.ignore_index, self.reduction = ignore_index, reduction
        self.label_smoothing = label_smoothing

    def forward(self, input: Any, target: Any) -> Any:
        return functional.cross_entropy(
            as_input(input),
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )


class NLLLoss(Module):
    """For one class of many, from log-probabilities."""

    weight: Any

    def __init__(
        self, weight: Any = None, *, ignore_index: int = -100, reduction: str = "mean"
    ) -> None:
        self.register_buffer("weight", weight)
        self.ignore_index, self.reduction = ignore_index, reduction

    def forward(self, input: Any, target: Any) -> Any:
        settings: Any = {"ignore_index": self.ignore_index, "reduction": self.reduction}
        return functional.nll_loss(as_input(input), target, self.weight, **settings)


class BCELoss(Module):
    """For yes or no, from probabilities."""

    weight: Any

    def __init__(self, weight: Any = None, *, reduction: str = "mean") -> None:
        self.register_buffer("weight", weight)
        self.reduction = reduction

    def forward(self, input: Any, target: Any) -> Any:
        input, target = _inputs(input, target)
        return functional.binary_cross_entropy(input, target, self.weight, reduction=self.reduction)


class L1Loss(Module):
    """The absolute error."""

    def __init__(self, *, reduction: str = "mean") -> None:
        self.reduction = reduction

    def forward(self, input: Any, target: Any) -> Any:
        return functional.l1_loss(*_inputs(input, target), reduction=self.reduction)


class SmoothL1Loss(Module):
    """The absolute error, rounded into a parabola within `beta` of 0."""

    def __init__(self, *, reduction: str = "mean", beta: float = 1.0) -> None:
        self.reduction, self.beta = reduction, beta

    def forward(self, input: Any, target: Any) -> Any:
        input, target = _inputs(input, target)
        return functional.smooth_l1_loss(input, target, reduction=self.reduction, beta=self.beta)


class HuberLoss(Module):
    """Half the squared error, which goes on as a straight line beyond `delta`."""

    def __init__(self, reduction: str = "mean", delta: float = 1.0) -> None:
        self.reduction, self.delta = reduction, delta

    def forward(self, input: Any, target: Any) -> Any:
        input, target = _inputs(input, target)
        return functional.huber_loss(input, target, reduction=self.reduction, delta=self.delta)


class KLDivLoss(Module):
    """How far log-probabilities are from a target's probabilities."""

    @checks_settings
    def __init__(self, *, reduction: str = "mean", log_target: bool = False) -> None:
        self.reduction, self.log_target = reduction, log_target

    def forward(self, input: Any, target: Any) -> Any:
        input, target = _inputs(input, target)
        return functional.kl_div(
            input, target, reduction=self.reduction, log_target=self.log_target
        )


class MarginRankingLoss(Module):
    """For putting pairs in order: the target is 1 where the first should be higher, or else -1."""

    def __init__(self, margin: float = 0.0, *, reduction: str = "mean") -> None:
        self.margin, self.reduction = margin, reduction

    def forward(self, input1: Any, input2: Any, target: Any) -> Any:
        input1, input2, target = _inputs(input1, input2, target)
        return functional.margin_ranking_loss(
            input1, input2, target, margin=self.margin, reduction=self.reduction
        )


class CosineEmbeddingLoss(Module):
    """For pairs of vectors: the target is 1 where they should point alike, or else -1."""

    def __init__(self, margin: float = 0.0, *, reduction: str = "mean") -> None:
        self.margin, self.reduction = margin, reduction

    def forward(self, input1: Any, input2: Any, target: Any) -> Any:
        input1, input2, target = _inputs(input1, input2, target)
        return functional.cosine_embedding_loss(
            input1, input2, target, margin=self.margin, reduction=self.reduction
        )


class TripletMarginLoss(Module):
    """For drawing each anchor nearer to its positive than to its negative."""

    @checks_settings
    def __init__(
        self,
        margin: float = 1.0,
        p: float = 2.0,
        eps: float = 1e-6,
        swap: bool = False,
        *,
        reduction: str = "mean",
    ) -> None:
        self.margin, self.p, self.eps, self.swap, self.reduction = margin, p, eps, swap, reduction

    def forward(self, anchor: Any, positive: Any, negative: Any) -> Any:
        anchor, positive, negative = _inputs(anchor, positive, negative)
        return functional.triplet_margin_loss(
            anchor,
            positive,
            negative,
            margin=self.margin,
            p=self.p,
            eps=self.eps,
            swap=self.swap,
            reduction=self.reduction,
        )


def _inputs(input: Any, *others: Any) -> list[Any]:
    """As tensors. Other data takes the dtype and device of the first."""
    input = as_input(input)
    like = input if input.dtype.kind == "f" else None
    return [input, *(as_input(other, like) for other in others)]
