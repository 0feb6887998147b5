"""Convolutions, as functions and as layers. All are built on the ops in ops/conv.py.

A sequence is an image that is one pixel high. A transposed convolution is the gradient of a
convolution, used as a forward function.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, ClassVar

from ..autograd.signature import checks_settings
from ..core.devices import Shape, Value
from ..core.tensor import Tensor
from ..ops.conv import as_pair, check_groups, conv2d, conv2d_x, new_window
from ..ops.shape import pad
from .inputs import Sizes, along, as_input, size, sizes
from .layers import _uniform
from .module import Module

__all__ = ["Conv1d", "Conv2d", "ConvTranspose1d", "ConvTranspose2d"]

BORDERS = {"zeros": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def conv1d(
    input: Value,
    weight: Value,
    bias: Value = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Value:
    """Slide `weight`, of shape (out channels, channels / groups, width), along the sequences."""
    check_groups(groups, weight)
    if input.ndim not in (2, 3) or weight.ndim != 3 or input.shape[-2] != weight.shape[1] * groups:
        raise ValueError(
            f"conv1d got sequences of shape {input.shape} and a weight of shape {weight.shape}. It "
            "needs (batch, channels, length) and (out channels, channels / groups, width)."
        )
    margin: Any = padding if padding in ("same", "valid") else along("padding", padding, 0)
    steps = along("stride", stride), margin, along("dilation", dilation)
    return conv2d(input[..., None, :], weight[:, :, None], bias, *steps, groups)[..., 0, :]


def conv_transpose2d(
    input: Value,
    weight: Value,
    bias: Value = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Value:
    """Each pixel adds a scaled copy of its filters to a larger image, `stride` from the next.

    `weight` has shape (channels, out channels / groups, height, width). `padding` is cut from each
    side of the result, and `output_padding` lengthens its far sides.
    """
    if input.ndim == 3:
        settings = stride, padding, output_padding, groups, dilation
        return conv_transpose2d(input[None], weight, bias, *settings)[0]
    if input.ndim != 4 or weight.ndim != 4 or input.shape[1] != len(weight):
        raise ValueError(
            f"conv_transpose2d got images of shape {input.shape} and a weight of shape "
            f"{weight.shape}. It needs (batch, channels, height, width) and (channels, out "
            "channels / groups, height, width)."
        )
    check_groups(groups, weight)
    channels = weight.shape[1] * groups
    if bias is not None and bias.shape != (channels,):
        raise ValueError(f"The bias must have shape {(channels,)}, not {bias.shape}.")
    window = new_window(weight.shape[2:], stride, padding, dilation)
    extra = as_pair(output_padding, "output_padding", 0)
    if any(extra[i] >= max(window.stride[i], window.dilation[i]) for i in (0, 1)):
        raise ValueError(f"output_padding must be below the stride or the dilation, not {extra}.")
    spans = window.span(0), window.span(1)
    height, width = map(_spread, input.shape[2:], spans, window.stride, window.padding)
    shape = (len(input), channels, height + extra[0], width + extra[1])
    if min(shape[2:]) < 1:
        raise ValueError(f"The padding {padding} cuts away the whole result. Use less.")
    below, beside = map(operator.sub, window.places(shape), input.shape[2:])
    if below or beside:  # the output padding made room for more windows
        input = pad(input, [(0, 0), (0, 0), (0, below), (0, beside)])
    out = conv2d_x(input, weight, shape, window)
    return out if bias is None else out + bias[:, None, None]


def conv_transpose1d(
    input: Value,
    weight: Value,
    bias: Value = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Value:
    """`conv_transpose2d` for sequences. `weight` is (channels, out channels / groups, width)."""
    if input.ndim not in (2, 3) or weight.ndim != 3 or input.shape[-2] != len(weight):
        raise ValueError(
            f"conv_transpose1d got sequences of shape {input.shape} and a weight of shape "
            f"{weight.shape}. It needs (batch, channels, length) and (channels, out channels / "
            "groups, width)."
        )
    margins = along("padding", padding, 0), along("output_padding", output_padding, 0)
    settings = along("stride", stride), *margins, groups, along("dilation", dilation)
    return conv_transpose2d(input[..., None, :], weight[:, :, None], bias, *settings)[..., 0, :]


def _spread(n: int, span: int, stride: int, padding: int) -> int:
    """The least length in which a window takes `n` places."""
    return (n - 1) * stride + span - 2 * padding


class _Filters(Module):
    """What all four layers share: their settings, their weights, and how they print."""

    _axes: ClassVar[int]
    _function: ClassVar[Callable[..., Any]]
    _transposed = False
    # The defaults. A pickled layer may have no value of its own for these.
    dilation: Shape = (1, 1)
    output_padding: Shape = (0, 0)
    groups, padding_mode = 1, "zeros"

    @checks_settings
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        self.in_channels = size("in_channels", in_channels)
        self.out_channels = size("out_channels", out_channels)
        self.kernel_size = sizes("kernel_size", kernel_size, self._axes)
        self.stride = sizes("stride", stride, self._axes)
        named = padding in ("same", "valid") and not self._transposed
        self.padding: Any = padding if named else sizes("padding", padding, self._axes, 0)
        self.dilation = sizes("dilation", dilation, self._axes)
        self.groups, self.padding_mode = size("groups", groups), padding_mode
        if in_channels % groups or out_channels % groups:
            raise ValueError(
                f"groups must divide both in_channels, {in_channels}, and out_channels, "
                f"{out_channels}. It is {groups}."
            )
        if padding == "same" and max(self.stride) > 1:
            raise ValueError(f"padding='same' needs stride 1, not {stride}.")
        if padding_mode not in (modes := ["zeros"] if self._transposed else list(BORDERS)):
            raise ValueError(f"padding_mode must be one of {modes}, not {padding_mode!r}.")
        first, second = (out_channels, in_channels)[:: -1 if self._transposed else 1]
        shape = (first, second // groups, *self.kernel_size)
        fan_in = math.prod(shape[1:])
        self.weight = _uniform(shape, fan_in, device, dtype)
        self.bias = _uniform((out_channels,), fan_in, device, dtype) if bias else None

    def _spans(self) -> list[int]:
        return [(k - 1) * d + 1 for k, d in zip(self.kernel_size, self.dilation, strict=True)]

    def extra_repr(self) -> str:
        unusual = {
            "padding": any(self.padding),
            "dilation": max(self.dilation) > 1,
            "output_padding": any(self.output_padding),
            "groups": self.groups > 1,
            "padding_mode": self.padding_mode != "zeros",
        }
        shown = ["kernel_size", "stride", *(name for name in unusual if unusual[name])]
        settings = ", ".join(f"{name}={getattr(self, name)}" for name in shown)
        bias = ", bias=False" * (self.bias is None)
        return f"{self.in_channels}, {self.out_channels}, {settings}{bias}"


class _Convolution(_Filters):
    def forward(self, x: Any) -> Tensor:
        x, padding = as_input(x, self.weight), self.padding
        if self.padding_mode != "zeros" and padding != "valid":
            same = [((span - 1) // 2, span // 2) for span in self._spans()]
            widths = same if padding == "same" else [(n, n) for n in padding]
            x = pad(x, [(0, 0)] * (x.ndim - self._axes) + widths, BORDERS[self.padding_mode])
            padding = 0
        settings = self.stride, padding, self.dilation, self.groups
        return type(self)._function(x, self.weight, self.bias, *settings)


class Conv1d(_Convolution):
    """Slides filters along sequences of shape (batch, channels, length).

    The weight has shape (out channels, channels / groups, width). The settings are as in `Conv2d`.
    """

    _axes, _function = 1, conv1d


class Conv2d(_Convolution):
    """Slides filters over images of shape (batch, channels, height, width).

    The weight has shape (out channels, channels / groups, height, width).

    - `stride` is how far a filter moves at a time, and `dilation` is how far apart its cells lie.
    - `padding` is added on each side. "valid" adds none, and "same" keeps the size at stride 1.
    - `padding_mode` fills it with "zeros", or with copies: "reflect", "replicate" or "circular".
    - `groups` splits the channels, so that each filter sees only one group.
    """

    _axes, _function = 2, conv2d


class _Transposed(_Filters):
    _transposed = True

    @checks_settings
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        settings = kernel_size, stride, padding, dilation, groups, bias, padding_mode
        super().__init__(in_channels, out_channels, *settings, device, dtype)
        self.output_padding = sizes("output_padding", output_padding, self._axes, 0)

    def forward(self, x: Any, output_size: Shape | None = None) -> Tensor:
        """With a stride, several sizes would do. `output_size` chooses one."""
        x, extra = as_input(x, self.weight), self.output_padding
        if output_size is not None:
            lengths = x.shape[-self._axes :]
            least = tuple(map(_spread, lengths, self._spans(), self.stride, self.padding))
            wanted = sizes("output_size", output_size[-self._axes :], self._axes)
            extra = tuple(n - low for n, low in zip(wanted, least, strict=True))
            if not all(0 <= n < stride for n, stride in zip(extra, self.stride, strict=True)):
                raise ValueError(
                    f"output_size must be {least}, or larger by less than the stride, not {wanted}."
                )
        settings = self.stride, self.padding, extra, self.groups, self.dilation
        return type(self)._function(x, self.weight, self.bias, *settings)


class ConvTranspose1d(_Transposed):
    """Lengthens sequences: it undoes the change of shape that a `Conv1d` makes.

    The weight has shape (channels, out channels / groups, width). See `ConvTranspose2d`.
    """

    _axes, _function = 1, conv_transpose1d


class ConvTranspose2d(_Transposed):
    """Enlarges images: it undoes the change of shape that a `Conv2d` makes.

    It is the gradient of a convolution, used as a forward function. The weight has shape (channels,
    out channels / groups, height, width). `padding` takes only numbers, and is cut from each side
    of the result. `output_padding` lengthens the far sides, and so can `output_size` in the call.
    """

    _axes, _function = 2, conv_transpose2d
