"""The losses, as modules that remember their settings.

Each is called with a prediction and a target, and hands them to the function of the same name.
"""

from typing import Any

from ..ops import losses
from .inputs import as_input
from .module import Module


class MSELoss(Module):
    """The squared error. See `mg.mse_loss`."""

    def __init__(self, *, reduction: str = "mean") -> None:
        self.reduction = reduction

    def forward(self, input: Any, target: Any) -> Any:
        input = as_input(input)
        return losses.mse_loss(input, as_input(target, input), reduction=self.reduction)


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
        input = as_input(input)
        target = as_input(target, input)
        return losses.binary_cross_entropy_with_logits(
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
        return losses.cross_entropy(
            as_input(input),
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )
