"""Normalisation: shift and scale to mean 0 and variance 1, then by a learned weight and bias.

LayerNorm takes its statistics from each example, and BatchNorm from each channel of the batch.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..autograd.modes import no_grad
from ..autograd.signature import plain_number
from ..core.modes import finish
from ..core.tensor import Tensor
from ..ops.layers import layer_norm
from .inputs import as_input, size
from .layers import new_parameter
from .module import Module, Parameter


class LayerNorm(Module):
    """Normalises over the last axes, whose sizes are `normalized_shape`."""

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        sizes = normalized_shape if isinstance(normalized_shape, Sequence) else [normalized_shape]
        self.normalized_shape = shape = tuple(size("normalized_shape", n) for n in sizes)
        self.eps, self.elementwise_affine = plain_number("eps", eps), elementwise_affine
        self.weight = new_parameter(np.ones(shape), device, dtype) if elementwise_affine else None
        has_bias = elementwise_affine and bias
        self.bias = new_parameter(np.zeros(shape), device, dtype) if has_bias else None

    def forward(self, x: Any) -> Tensor:
        x = as_input(x, self.weight)
        return layer_norm(x, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        affine = f"elementwise_affine={self.elementwise_affine}"
        return f"{self.normalized_shape}, eps={self.eps}, {affine}"


class BatchNorm(Module):
    """Normalises each channel (axis 1): by the batch in training, by running averages in eval."""

    weight: Parameter | None
    bias: Parameter | None
    running_mean: Any
    running_var: Any
    num_batches_tracked: Any
    _ndims: Sequence[int] = range(2, 65)
    _layout = "(batch, channels, ...)"

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        self.num_features = size("num_features", num_features)
        self.eps, self.momentum = plain_number("eps", eps), momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        ones = new_parameter(np.ones(num_features), device, dtype)
        zeros = new_parameter(np.zeros(num_features), device, dtype)
        self.weight, self.bias = (ones, zeros) if affine else (None, None)
        start = {"running_mean": zeros, "running_var": ones, "num_batches_tracked": np.int64(0)}
        for name, value in start.items():
            self.register_buffer(
                name, Tensor(value, device=device) if track_running_stats else None
            )

    def forward(self, x: Any) -> Tensor:
        x = as_input(x, self.weight if self.affine else self.running_mean)
        if x.ndim not in self._ndims or x.shape[1] != self.num_features:
            raise ValueError(
                f"{type(self).__name__} takes shape {self._layout} with {self.num_features} "
                f"channels, but got {x.shape}."
            )
        per_channel = (1, self.num_features) + (1,) * (x.ndim - 2)
        if self.training or self.running_mean is None:
            count = math.prod(x.shape) // self.num_features
            if count < 2:
                raise ValueError(
                    "A batch's variance needs more than one value per channel, but the input has "
                    f"shape {x.shape}. Use a larger batch, or call model.eval() to predict."
                )
            axes = (0, *range(2, x.ndim))
            mean = x.mean(axes, keepdims=True)
            centred = x - mean
            variance = (centred * centred).mean(axes, keepdims=True)
            if self.training and self.track_running_stats:
                self._track(mean, variance, count)
        else:
            centred = x - self.running_mean.reshape(per_channel)
            variance = self.running_var.reshape(per_channel)
        scale = (variance + self.eps) ** -0.5
        if self.weight is None or self.bias is None:
            return centred * scale
        return centred * (scale * self.weight.reshape(per_channel)) + self.bias.reshape(per_channel)

    @no_grad()
    def _track(self, mean: Tensor, variance: Tensor, count: int) -> None:
        batches = self.num_batches_tracked + 1
        share = 1 / batches if self.momentum is None else self.momentum
        unbiased = variance.reshape(-1) * (count / (count - 1))
        updates = [
            (self.num_batches_tracked, batches),
            (self.running_mean, self.running_mean + share * (mean.reshape(-1) - self.running_mean)),
            (self.running_var, self.running_var + share * (unbiased - self.running_var)),
        ]
        finish(lambda: [buffer.copy_(value) for buffer, value in updates])

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, affine={self.affine}, "
            f"track_running_stats={self.track_running_stats}"
        )


class BatchNorm1d(BatchNorm):
    """BatchNorm for vectors or sequences."""

    _ndims = (2, 3)
    _layout = "(batch, channels) or (batch, channels, length)"


class BatchNorm2d(BatchNorm):
    """BatchNorm for images."""

    _ndims = (4,)
    _layout = "(batch, channels, height, width)"
