"""The losses, as modules that remember their settings.

Each is called with a prediction and a target, and hands them to the function of the same name.
"""

from dataclasses import field
from typing import Any

from . import functional
from .inputs import as_input
from .settings import FunctionLayer, has_settings

__all__ = ["BCELoss", "BCEWithLogitsLoss", "CosineEmbeddingLoss", "CrossEntropyLoss", "HuberLoss"]
__all__ += ["KLDivLoss", "L1Loss", "MSELoss", "MarginRankingLoss", "NLLLoss", "SmoothL1Loss"]
__all__ += ["TripletMarginLoss"]


@has_settings
class _Loss(FunctionLayer):
    reduction: str = field(default="mean", kw_only=True)


class _AgainstTarget(_Loss):
    def forward(self, input: Any, target: Any) -> Any:
        input = as_input(input)
        return self._compute(input, _beside(input, target))


class MSELoss(_AgainstTarget):
    """The squared error. See `mg.mse_loss`."""

    _function = functional.mse_loss


class L1Loss(_AgainstTarget):
    """The absolute error."""

    _function = functional.l1_loss


@has_settings
class SmoothL1Loss(_AgainstTarget):
    """The absolute error, rounded into a parabola within `beta` of 0."""

    _function = functional.smooth_l1_loss
    beta: float = field(default=1.0, kw_only=True)


@has_settings
class HuberLoss(_AgainstTarget):
    """Half the squared error, which goes on as a straight line beyond `delta`."""

    _function = functional.huber_loss
    reduction: str = "mean"  # here it may be passed by position
    delta: float = 1.0


@has_settings
class KLDivLoss(_AgainstTarget):
    """How far log-probabilities are from a target's probabilities."""

    _function = functional.kl_div
    log_target: bool = field(default=False, kw_only=True)


@has_settings
class _Weighted(_AgainstTarget):
    weight: Any = None

    def __post_init__(self) -> None:
        """Weights become buffers, so that they move with the module and are saved with it."""
        for name in ("weight", "pos_weight"):
            if name in self._settings:
                self.register_buffer(name, vars(self).pop(name))


class BCELoss(_Weighted):
    """For yes or no, from probabilities."""

    _function = functional.binary_cross_entropy


@has_settings
class BCEWithLogitsLoss(_Weighted):
    """For yes or no, from logits. See `mg.binary_cross_entropy_with_logits`."""

    _function = functional.binary_cross_entropy_with_logits
    pos_weight: Any = field(default=None, kw_only=True)


@has_settings
class _OfClasses(_Weighted):
    ignore_index: int = field(default=-100, kw_only=True)

    def forward(self, input: Any, target: Any) -> Any:
        return self._compute(as_input(input), target)  # classes must stay integers


class NLLLoss(_OfClasses):
    """For one class of many, from log-probabilities."""

    _function = functional.nll_loss


@has_settings
class CrossEntropyLoss(_OfClasses):
    """For one class of many, from logits. See `mg.cross_entropy`."""

    _function = functional.cross_entropy
    label_smoothing: float = field(default=0.0, kw_only=True)


@has_settings
class _OfPairs(_Loss):
    margin: float = 0.0

    def forward(self, input1: Any, input2: Any, target: Any) -> Any:
        input1 = as_input(input1)
        return self._compute(input1, _beside(input1, input2), _beside(input1, target))


class MarginRankingLoss(_OfPairs):
    """For putting pairs in order: the target is 1 where the first should be higher, or else -1."""

    _function = functional.margin_ranking_loss


class CosineEmbeddingLoss(_OfPairs):
    """For pairs of vectors: the target is 1 where they should point alike, or else -1."""

    _function = functional.cosine_embedding_loss


@has_settings
class TripletMarginLoss(_Loss):
    """For drawing each anchor nearer to its positive than to its negative."""

    _function = functional.triplet_margin_loss
    margin: float = 1.0
    p: float = 2.0
    eps: float = 1e-6
    swap: bool = False

    def forward(self, anchor: Any, positive: Any, negative: Any) -> Any:
        anchor = as_input(anchor)
        return self._compute(anchor, _beside(anchor, positive), _beside(anchor, negative))


def _beside(input: Any, other: Any) -> Any:
    """`other` as a tensor. Plain data takes the dtype and device of the input."""
    return as_input(other, input if input.dtype.kind == "f" else None)
