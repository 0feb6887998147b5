"""Normalisation: shift and scale to mean 0 and variance 1, then by a learned weight and bias.

LayerNorm takes its statistics from each example, GroupNorm from each group of an example's
channels, and BatchNorm from each channel of the batch. RMSNorm scales and does not shift.
"""

import math
from collections.abc import Sequence
from operator import setitem
from typing import Any, NamedTuple

import numpy as np

from ..autograd.modes import no_grad
from ..autograd.signature import checks_settings, plain_number
from ..core.devices import Shape
from ..core.modes import finish
from ..core.tensor import Tensor
from ..ops import layers
from .inputs import as_input, size
from .layers import new_parameter
from .module import Module, Parameter

__all__ = ["BatchNorm", "BatchNorm1d", "BatchNorm2d", "GroupNorm", "LayerNorm", "RMSNorm"]


@checks_settings
def layer_norm(
    input: Any,
    normalized_shape: int | Sequence[int],
    weight: Any = None,
    bias: Any = None,
    eps: float = 1e-5,
) -> Any:
    """Normalise over the last axes, which have `normalized_shape`; then scale and shift."""
    shape = _sizes(normalized_shape)
    _check_shapes(shape, weight=weight, bias=bias)
    return _layer_norm(input, shape, weight, bias, eps)


def _layer_norm(x: Any, shape: Shape, weight: Any, bias: Any, eps: float) -> Any:
    out = layers.normalize(x, axis=_last_axes("layer_norm", x, shape), eps=eps)
    out = out if weight is None else out * weight
    return out if bias is None else out + bias


@checks_settings
def rms_norm(
    input: Any, normalized_shape: int | Sequence[int], weight: Any = None, eps: float | None = None
) -> Any:
    """Divide by the root of the mean square over the last axes; then scale."""
    shape = _sizes(normalized_shape)
    axes = _last_axes("rms_norm", input, shape)
    _check_shapes(shape, weight=weight)
    narrow = input.dtype == np.float16  # whose squares overflow from 256
    x = input.astype(np.float32) if narrow else input
    eps = float(np.finfo(np.result_type(x.dtype, 1.0)).eps) if eps is None else eps
    out = x * ((x * x).mean(axes, keepdims=True) + eps) ** -0.5
    out = out.astype(np.float16) if narrow else out
    return out if weight is None else out * weight


@checks_settings
def group_norm(
    input: Any, num_groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Any:
    """Normalise each of so many groups of an example's channels; then scale and shift."""
    if input.ndim < 2 or input.shape[1] % size("num_groups", num_groups):
        raise ValueError(
            f"group_norm takes shape (batch, channels, ...), with channels that divide into "
            f"{num_groups} groups, but got {input.shape}."
        )
    _check_shapes(input.shape[1:2], weight=weight, bias=bias)
    groups = input.reshape((input.shape[0], num_groups, math.prod(input.shape[1:]) // num_groups))
    out = layers.normalize(groups, axis=(-1,), eps=eps).reshape(input.shape)
    out = out if weight is None else out * _per_channel(weight, input)
    return out if bias is None else out + _per_channel(bias, input)


@checks_settings
def batch_norm(
    input: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any = None,
    bias: Any = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    """Normalise each channel by running averages. Training uses the batch, and updates them."""
    running = _Running(running_mean, running_var, momentum)
    return _batch_norm(input, running, weight, bias, training, eps)


class _Running(NamedTuple):
    """The running averages. With no momentum, each of the `batches` counts the same."""

    mean: Any
    var: Any
    momentum: float | None
    batches: Any = None

    @no_grad()
    def track(self, mean: Any, variance: Any, count: int) -> None:
        """Move the averages toward this batch, and count it: all three, or none."""
        share = 1 / (self.batches + 1) if self.momentum is None else self.momentum
        unbiased = variance.reshape(-1) * (count / (count - 1))
        updates = [
            (self.mean, self.mean + share * (mean.reshape(-1) - self.mean)),
            (self.var, self.var + share * (unbiased - self.var)),
            *([] if self.batches is None else [(self.batches, self.batches + 1)]),
        ]
        finish(lambda: [setitem(buffer, ..., value) for buffer, value in updates])


def _batch_norm(
    x: Any, running: _Running, weight: Any, bias: Any, training: bool, eps: float
) -> Any:
    if x.ndim < 2:
        raise ValueError(f"batch_norm takes shape (batch, channels, ...), but got {x.shape}.")
    _check_shapes(x.shape[1:2], weight=weight, bias=bias)
    _check_shapes(x.shape[1:2], running_mean=running.mean, running_var=running.var)
    if (running.mean is None) != (running.var is None) or (running.mean is None and not training):
        raise ValueError("batch_norm needs running_mean and running_var, or in training neither.")
    if training:
        count = math.prod((x.shape[0], *x.shape[2:]))
        if count < 2:
            raise ValueError(
                "A batch's variance needs more than one value per channel, but the input has "
                f"shape {x.shape}. Use a larger batch, or call model.eval() to predict."
            )
        axes = (0, *range(2, x.ndim))
        mean = x.mean(axes, keepdims=True)
        centred = x - mean
        variance = (centred * centred).mean(axes, keepdims=True)
        if running.mean is not None:
            running.track(mean, variance, count)
    else:
        centred, variance = x - _per_channel(running.mean, x), _per_channel(running.var, x)
    scale = (variance + eps) ** -0.5
    out = centred * (scale if weight is None else scale * _per_channel(weight, x))
    return out if bias is None else out + _per_channel(bias, x)


def _per_channel(value: Any, x: Any) -> Any:
    return value.reshape((1, -1) + (1,) * (x.ndim - 2))


def _sizes(shape: int | Sequence[int]) -> Shape:
    sizes = shape if isinstance(shape, Sequence) else [shape]
    return tuple(size("normalized_shape", n) for n in sizes)


def _last_axes(name: str, x: Any, shape: Shape) -> tuple[int, ...]:
    if not shape or x.shape[-len(shape) :] != shape:
        raise ValueError(f"{name} needs an input that ends in {shape}, but got {x.shape}.")
    return tuple(range(-len(shape), 0))


def _check_shapes(shape: Shape, **values: Any) -> None:
    for name, value in values.items():
        if value is not None and value.shape != shape:
            raise ValueError(f"{name} must have shape {shape} for this input, not {value.shape}.")


class LayerNorm(Module):
    """Normalises over the last axes, whose sizes are `normalized_shape`."""

    @checks_settings
    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        self.normalized_shape = shape = _sizes(normalized_shape)
        self.eps, self.elementwise_affine = plain_number("eps", eps), elementwise_affine
        self.weight = new_parameter(np.ones(shape), device, dtype) if elementwise_affine else None
        has_bias = elementwise_affine and bias
        self.bias = new_parameter(np.zeros(shape), device, dtype) if has_bias else None

    def forward(self, x: Any) -> Tensor:
        x = as_input(x, self.weight)
        return _layer_norm(x, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        affine = f"elementwise_affine={self.elementwise_affine}"
        return f"{self.normalized_shape}, eps={self.eps}, {affine}"


class RMSNorm(Module):
    """Scales the last axes, whose sizes are `normalized_shape`, to a mean square of 1."""

    @checks_settings
    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        self.normalized_shape = shape = _sizes(normalized_shape)
        self.eps = None if eps is None else plain_number("eps", eps)
        self.elementwise_affine = elementwise_affine
        self.weight = new_parameter(np.ones(shape), device, dtype) if elementwise_affine else None

    def forward(self, x: Any) -> Tensor:
        return rms_norm(as_input(x, self.weight), self.normalized_shape, self.weight, self.eps)

    extra_repr: Any = LayerNorm.extra_repr


class GroupNorm(Module):
    """Normalises each example's channels (axis 1) in `num_groups` groups."""

    @checks_settings
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        if size("num_channels", num_channels) % size("num_groups", num_groups):
            raise ValueError(f"{num_channels} channels do not divide into {num_groups} groups.")
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = plain_number("eps", eps), affine
        self.weight = new_parameter(np.ones(num_channels), device, dtype) if affine else None
        self.bias = new_parameter(np.zeros(num_channels), device, dtype) if affine else None

    def forward(self, x: Any) -> Tensor:
        x = as_input(x, self.weight)
        return group_norm(x, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return f"{self.num_groups}, {self.num_channels}, eps={self.eps}, affine={self.affine}"


class BatchNorm(Module):
    """Normalises each channel (axis 1): by the batch in training, by running averages in eval.

    It takes any number of axes after the channels. Training writes to the running averages, so
    `mg.capture` takes it only after `eval()`.
    """

    weight: Parameter | None
    bias: Parameter | None
    running_mean: Any
    running_var: Any
    num_batches_tracked: Any
    _ndims: Sequence[int] = range(2, 65)
    _layout = "(batch, channels, ...)"

    @checks_settings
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
            buffer = Tensor(value, device=device) if track_running_stats else None
            self.register_buffer(name, buffer)

    def forward(self, x: Any) -> Tensor:
        x = as_input(x, self.weight if self.affine else self.running_mean)
        if x.ndim not in self._ndims or x.shape[1] != self.num_features:
            raise ValueError(
                f"{type(self).__name__} takes shape {self._layout} with {self.num_features} "
                f"channels, but got {x.shape}."
            )
        by_batch = self.training or self.running_mean is None
        uses_running = self.track_running_stats or not self.training
        mean, var = (self.running_mean, self.running_var) if uses_running else (None, None)
        running = _Running(mean, var, self.momentum, self.num_batches_tracked)
        return _batch_norm(x, running, self.weight, self.bias, by_batch, self.eps)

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
