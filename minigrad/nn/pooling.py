"""Pooling: the largest value or the mean of each window, as functions and as layers.

A sequence is an image that is one pixel high.
"""

import math
from collections.abc import Callable
from typing import Any, ClassVar

from ..autograd.signature import checks_settings
from ..core.devices import Value, module_of
from ..core.tensor import unwrap
from ..ops.conv import max_pool2d, pooling_window, unfold
from ..ops.shape import stack
from .inputs import Sizes, along, size, sizes
from .module import Module

__all__ = ["AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AvgPool1d", "AvgPool2d", "MaxPool1d"]
__all__ += ["MaxPool2d"]


def max_pool1d(
    input: Value,
    kernel_size: Sizes,
    stride: Sizes = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Value:
    """The largest value in each window along the last axis."""
    _check("max_pool1d", input, 1)
    window = *_as_2d(kernel_size, stride, padding), along("dilation", dilation)
    out = max_pool2d(input[..., None, :], *window, ceil_mode, return_indices)
    return tuple(each[..., 0, :] for each in out) if return_indices else out[..., 0, :]


def avg_pool2d(
    input: Value,
    kernel_size: Sizes,
    stride: Sizes = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Value:
    """The mean of each window. The padding's zeros count, unless `count_include_pad` is False."""
    _check("avg_pool2d", input, 2)
    window = pooling_window(kernel_size, stride, padding, 1, ceil_mode)
    total = unfold(input if input.ndim == 4 else input[None], window=window).sum(axis=2)
    total = total if input.ndim == 4 else total[0]
    if divisor_override is not None:
        return total / size("divisor_override", divisor_override)
    if count_include_pad and not ceil_mode:
        return total / math.prod(window.size)
    # Windows at the edge hold fewer cells. To count them, sum the windows of an image of ones.
    counted = input.shape
    if count_include_pad:  # then the padding is part of that image
        counted = window._replace(overhang=False).padded_shape(counted)
        window = window._replace(padding=(0, 0))
    ones = module_of(unwrap(input)).ones((1, 1, *counted[-2:]), total.dtype)
    counts = unfold(ones, window=window)
    return total / counts.sum(axis=2)[0, 0, : total.shape[-2], : total.shape[-1]]


def avg_pool1d(
    input: Value,
    kernel_size: Sizes,
    stride: Sizes = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Value:
    """The mean of each window along the last axis."""
    _check("avg_pool1d", input, 1)
    window = _as_2d(kernel_size, stride, padding)
    return avg_pool2d(input[..., None, :], *window, ceil_mode, count_include_pad)[..., 0, :]


def adaptive_avg_pool1d(input: Value, output_size: Sizes) -> Value:
    """The means of `output_size` windows that cover the last axis, however long it is."""
    _check("adaptive_avg_pool1d", input, 1)
    return _means(input, input.ndim - 1, *sizes("output_size", output_size, 1))


def adaptive_avg_pool2d(input: Value, output_size: Sizes) -> Value:
    """The means of a grid of windows that cover the image. A size of None keeps that side."""
    _check("adaptive_avg_pool2d", input, 2)
    if isinstance(output_size, (tuple, list)) and len(output_size) == 2:
        output_size = [input.shape[i - 2] if n is None else n for i, n in enumerate(output_size)]
    rows, columns = sizes("output_size", output_size, 2)
    return _means(_means(input, input.ndim - 2, rows), input.ndim - 1, columns)


def _means(x: Value, axis: int, count: int) -> Value:
    n = x.shape[axis]
    if n % count == 0:
        return x.reshape(*x.shape[:axis], count, n // count, *x.shape[axis + 1 :]).mean(axis + 1)
    # The windows' ends are rounded outwards, so neighbours may overlap.
    windows = (slice(i * n // count, math.ceil((i + 1) * n / count)) for i in range(count))
    return stack([x[(*[slice(None)] * axis, window)].mean(axis) for window in windows], axis)


def _as_2d(kernel_size: Sizes, stride: Sizes, padding: Sizes) -> tuple[Any, Any, Any]:
    stride = kernel_size if stride is None else stride
    return along("kernel_size", kernel_size), along("stride", stride), along("padding", padding, 0)


def _check(name: str, x: Value, axes: int) -> None:
    if x.ndim - axes not in (1, 2) or 0 in x.shape[-axes:]:
        sides = "length" if axes == 1 else "height, width"
        raise ValueError(f"{name} needs a filled (batch, channels, {sides}), not {x.shape}.")


class _Pool(Module):
    """Calls `_function` with the attributes that `_settings` names."""

    _function: ClassVar[Callable[..., Any]]
    _settings: ClassVar[tuple[str, ...]]

    def forward(self, x: Any) -> Any:
        return type(self)._function(x, *[getattr(self, name) for name in self._settings])

    def extra_repr(self) -> str:
        """A setting that the class also has is optional, and shows only if it differs."""
        values = {name: getattr(self, name) for name in self._settings}
        shown = (name for name in values if values[name] != getattr(type(self), name, ...))
        return ", ".join(f"{name}={values[name]}" for name in shown)


class _WindowPool(_Pool):
    _settings: ClassVar[tuple[str, ...]] = ("kernel_size", "stride", "padding")

    def __init__(self, kernel_size: Sizes, stride: Sizes, padding: Sizes) -> None:
        self.kernel_size, self.padding = kernel_size, padding
        self.stride = kernel_size if stride is None else stride


class _MaxPool(_WindowPool):
    _settings = (*_WindowPool._settings, "dilation", "ceil_mode", "return_indices")
    dilation, ceil_mode, return_indices = 1, False, False

    @checks_settings
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.dilation, self.return_indices, self.ceil_mode = dilation, return_indices, ceil_mode


class MaxPool1d(_MaxPool):
    """The largest value in each window of a sequence. By default the windows do not overlap.

    The settings and the gradient at a tie are as in `mg.max_pool2d`.
    """

    _function = max_pool1d


class MaxPool2d(_MaxPool):
    """The largest value in each window of an image. By default the windows do not overlap.

    The settings and the gradient at a tie are as in `mg.max_pool2d`.
    """

    _function = max_pool2d


class _AvgPool(_WindowPool):
    _settings = (*_WindowPool._settings, "ceil_mode", "count_include_pad")
    ceil_mode, count_include_pad = False, True

    @checks_settings
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.ceil_mode, self.count_include_pad = ceil_mode, count_include_pad


class AvgPool1d(_AvgPool):
    """The mean of each window of a sequence. By default the windows do not overlap.

    The settings are as in `AvgPool2d`.
    """

    _function = avg_pool1d


class AvgPool2d(_AvgPool):
    """The mean of each window of an image. By default the windows do not overlap.

    The padding counts as zeros, unless `count_include_pad` is False. `ceil_mode` keeps a last
    window that reaches past the end.
    """

    _function, _settings = avg_pool2d, (*_AvgPool._settings, "divisor_override")
    divisor_override: int | None = None

    @checks_settings
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding, ceil_mode, count_include_pad)
        self.divisor_override = divisor_override


class _AdaptivePool(_Pool):
    _settings = ("output_size",)

    def __init__(self, output_size: Sizes) -> None:
        self.output_size = output_size


class AdaptiveAvgPool1d(_AdaptivePool):
    """Averages a sequence of any length down to `output_size`."""

    _function = adaptive_avg_pool1d


class AdaptiveAvgPool2d(_AdaptivePool):
    """Averages an image of any size down to `output_size`. With 1, it gives each channel's mean."""

    _function = adaptive_avg_pool2d
