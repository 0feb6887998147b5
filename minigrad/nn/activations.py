"""The non-linear functions, and modules that call them, so that `Sequential` can hold them.

At a corner, each function has the gradient that PyTorch gives it.
"""

from typing import Any

import numpy as np

from ..autograd.signature import checks_settings, plain_number
from ..core.tensor import Tensor
from ..ops import elementwise
from ..ops.elementwise import expm1, where
from ..ops.gelu import gelu as gelu_op
from ..ops.shape import split
from ..ops.softmax import log_softmax as log_softmax_op, softmax as softmax_op
from .inputs import as_input, computed, size
from .layers import new_parameter
from .module import Module

__all__ = ["ELU", "GELU", "GLU", "SELU", "Hardsigmoid", "Hardswish", "Hardtanh", "LeakyReLU"]
__all__ += ["LogSigmoid", "LogSoftmax", "Mish", "PReLU", "ReLU", "ReLU6", "SiLU", "Sigmoid"]
__all__ += ["Softmax", "Softplus", "Softsign", "Tanh"]

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805  # keep mean 0 and variance 1


def relu(input: Any, inplace: bool = False) -> Any:
    """max(x, 0)"""
    if inplace and isinstance(input, Tensor):
        return input.relu_()
    return computed(elementwise.relu, input, inplace)


def leaky_relu(input: Any, negative_slope: float = 0.01, inplace: bool = False) -> Any:
    """x where it is positive, and `negative_slope * x` elsewhere."""
    return computed(lambda x: where(x > 0, x, negative_slope * x), input, inplace)


def prelu(input: Any, weight: Any) -> Any:
    """`leaky_relu` with a learned slope: one in all, or one for each channel (axis 1)."""
    if weight.size != 1 and weight.shape != input.shape[1:2]:
        raise ValueError(
            f"prelu needs one slope, or one for each channel of shape {input.shape}, but got "
            f"shape {weight.shape}."
        )
    shape = () if weight.size == 1 else (-1,) + (1,) * (input.ndim - 2)
    return leaky_relu(input, weight.reshape(shape))


def hardtanh(input: Any, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Any:
    """x, held between two bounds."""
    low, high = plain_number("min_val", min_val), plain_number("max_val", max_val)
    if low > high:
        raise ValueError(f"min_val, {low}, must not be above max_val, {high}.")
    return computed(lambda x: where(x <= low, low, where(x >= high, high, x)), input, inplace)


def relu6(input: Any, inplace: bool = False) -> Any:
    """x, held between 0 and 6."""
    return hardtanh(input, 0, 6, inplace)


def hardsigmoid(input: Any, inplace: bool = False) -> Any:
    """A straight line from 0 at -3 to 1 at 3."""
    return computed(lambda x: relu6(x + 3) / 6, input, inplace)


def hardswish(input: Any, inplace: bool = False) -> Any:
    """x * hardsigmoid(x)"""
    return computed(lambda x: x * hardsigmoid(x), input, inplace)


def elu(input: Any, alpha: float = 1.0, inplace: bool = False) -> Any:
    """x where it is positive, and alpha * (exp(x) - 1) elsewhere."""
    # The inner `where` keeps the side that is not chosen from overflowing.
    return computed(lambda x: where(x > 0, x, alpha * expm1(where(x > 0, 0, x))), input, inplace)


def selu(input: Any, inplace: bool = False) -> Any:
    """`elu`, scaled so that a deep network keeps mean 0 and variance 1."""
    return computed(lambda x: SELU_SCALE * elu(x, SELU_ALPHA), input, inplace)


def gelu(input: Any, approximate: str = "none") -> Any:
    """x times the chance that a standard normal number is below x. See `mg.gelu`."""
    return gelu_op(input, approximate=approximate)


def silu(input: Any, inplace: bool = False) -> Any:
    """x * sigmoid(x)"""
    return computed(lambda x: x * sigmoid(x), input, inplace)


def mish(input: Any, inplace: bool = False) -> Any:
    """x * tanh(softplus(x))"""
    return computed(lambda x: x * tanh(softplus(x)), input, inplace)


def softplus(input: Any, beta: float = 1.0, threshold: float = 20.0) -> Any:
    """log(1 + exp(beta * x)) / beta, or x where beta * x is above `threshold`."""
    if beta == 0:
        raise ValueError("softplus divides by beta, so it cannot be 0.")
    plain = not isinstance(beta, Tensor) and beta == 1
    smooth = elementwise.softplus(input) if plain else elementwise.softplus(input * beta) / beta
    # The op cannot overflow, and beyond 20 it is within 3e-9 of x anyway.
    return smooth if threshold >= 20 else where(input * beta > threshold, input, smooth)


def softsign(input: Any) -> Any:
    """x / (1 + |x|)"""
    return input / (1 + abs(input))


def sigmoid(input: Any) -> Any:
    """1 / (1 + exp(-x))"""
    return elementwise.sigmoid(input)


def logsigmoid(input: Any) -> Any:
    """log(sigmoid(x)), right even where the sigmoid rounds to 0."""
    return -elementwise.softplus(input * -1.0)


def tanh(input: Any) -> Any:
    """The hyperbolic tangent."""
    return elementwise.tanh(input)


def glu(input: Any, dim: int = -1) -> Any:
    """The first half of the axis `dim`, times the sigmoid of its second half."""
    if input.shape[dim] % 2:
        raise ValueError(f"glu halves axis {dim}, but in shape {input.shape} its length is odd.")
    values, gates = split(input, 2, dim)
    return values * sigmoid(gates)


def softmax(input: Any, dim: int | None = None, *, dtype: Any = None) -> Any:
    """Scores as probabilities along the axis `dim`, which an input of over two axes needs."""
    return softmax_op(input if dtype is None else input.astype(dtype), _axis(input, dim))


def log_softmax(input: Any, dim: int | None = None, *, dtype: Any = None) -> Any:
    """Scores as log-probabilities along the axis `dim`, which an input of over two axes needs."""
    return log_softmax_op(input if dtype is None else input.astype(dtype), _axis(input, dim))


def _axis(input: Any, dim: int | None) -> int:
    if dim is None and np.ndim(input) > 2:
        raise TypeError(f"Say which axis of shape {input.shape} holds the scores, as with dim=-1.")
    return -1 if dim is None else dim


class Activation(Module):
    """Prints its settings."""

    def extra_repr(self) -> str:
        shown = (
            f"{name}={value!r}"
            for name, value in vars(self).items()
            if isinstance(value, (int, float, str)) and name != "training" and value is not False
        )
        return ", ".join(shown)


class Overwriting(Activation):
    """With `inplace`, writes its result into its input."""

    inplace = False

    @checks_settings
    def __init__(self, inplace: bool = False) -> None:
        self.inplace = inplace


class ReLU(Overwriting):
    """max(x, 0)"""

    def forward(self, x: Any) -> Any:
        return relu(x, True) if self.inplace else elementwise.relu(x)


class LeakyReLU(Overwriting):
    """x where it is positive, and `negative_slope * x` elsewhere."""

    @checks_settings
    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        self.negative_slope, self.inplace = plain_number("negative_slope", negative_slope), inplace

    def forward(self, x: Any) -> Any:
        return leaky_relu(x, self.negative_slope, self.inplace)


class PReLU(Activation):
    """LeakyReLU with a learned slope: one in all, or one for each channel."""

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        self.num_parameters = size("num_parameters", num_parameters)
        slopes = np.full(num_parameters, plain_number("init", init))
        self.weight = new_parameter(slopes, device, dtype)

    def forward(self, x: Any) -> Any:
        return prelu(as_input(x, self.weight), self.weight)


class Hardtanh(Overwriting):
    """Holds x between two bounds."""

    @checks_settings
    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        self.min_val, self.max_val, self.inplace = min_val, max_val, inplace

    def forward(self, x: Any) -> Any:
        return hardtanh(x, self.min_val, self.max_val, self.inplace)


class ELU(Overwriting):
    """x where it is positive, and alpha * (exp(x) - 1) elsewhere."""

    @checks_settings
    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        self.alpha, self.inplace = plain_number("alpha", alpha), inplace

    def forward(self, x: Any) -> Any:
        return elu(x, self.alpha, self.inplace)


class Softplus(Activation):
    """log(1 + exp(beta * x)) / beta"""

    beta, threshold = 1.0, 20.0

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        self.beta, self.threshold = plain_number("beta", beta), plain_number("threshold", threshold)

    def forward(self, x: Any) -> Any:
        return softplus(x, self.beta, self.threshold)


class GELU(Activation):
    """x times the chance that a standard normal number is below x. See `mg.gelu`."""

    def __init__(self, approximate: str = "none") -> None:
        self.approximate = approximate

    def forward(self, x: Any) -> Any:
        return gelu(x, self.approximate)


class Softmax(Activation):
    """Turns scores into probabilities along the axis `dim`."""

    def __init__(self, dim: int = -1) -> None:
        self.dim = dim

    def forward(self, x: Any) -> Any:
        return softmax_op(x, self.dim)


class LogSoftmax(Softmax):
    """Turns scores into log-probabilities along the axis `dim`."""

    def forward(self, x: Any) -> Any:
        return log_softmax_op(x, self.dim)


class GLU(Activation):
    """The first half of the axis `dim`, times the sigmoid of its second half."""

    def __init__(self, dim: int = -1) -> None:
        self.dim = dim

    def forward(self, x: Any) -> Any:
        return glu(x, self.dim)


class ReLU6(Overwriting):
    """Holds x between 0 and 6."""

    def forward(self, x: Any) -> Any:
        return relu6(x, self.inplace)


class Hardsigmoid(Overwriting):
    """A straight line from 0 at -3 to 1 at 3."""

    def forward(self, x: Any) -> Any:
        return hardsigmoid(x, self.inplace)


class Hardswish(Overwriting):
    """x * hardsigmoid(x)"""

    def forward(self, x: Any) -> Any:
        return hardswish(x, self.inplace)


class SELU(Overwriting):
    """ELU, scaled so that a deep network keeps mean 0 and variance 1."""

    def forward(self, x: Any) -> Any:
        return selu(x, self.inplace)


class SiLU(Overwriting):
    """x * sigmoid(x)"""

    def forward(self, x: Any) -> Any:
        return silu(x, self.inplace)


class Mish(Overwriting):
    """x * tanh(softplus(x))"""

    def forward(self, x: Any) -> Any:
        return mish(x, self.inplace)


class Tanh(Module):
    """Squashes to between -1 and 1."""

    def forward(self, x: Any) -> Any:
        return elementwise.tanh(x)


class Sigmoid(Module):
    """Squashes to between 0 and 1."""

    def forward(self, x: Any) -> Any:
        return elementwise.sigmoid(x)


class LogSigmoid(Module):
    """log(sigmoid(x))"""

    def forward(self, x: Any) -> Any:
        return logsigmoid(x)


class Softsign(Module):
    """x / (1 + |x|)"""

    def forward(self, x: Any) -> Any:
        return softsign(x)
