"""The non-linear functions, as modules.

They have no parameters. They exist so that `Sequential` can hold them.
"""

from typing import Any

from ..autograd.signature import plain_number
from ..ops import elementwise
from ..ops.gelu import gelu
from ..ops.softmax import log_softmax, softmax
from .module import Module


class ReLU(Module):
    """max(x, 0)"""

    def forward(self, x: Any) -> Any:
        return elementwise.relu(x)


class LeakyReLU(Module):
    """x where it is positive, and `negative_slope * x` elsewhere."""

    def __init__(self, negative_slope: float = 0.01) -> None:
        self.negative_slope = plain_number("negative_slope", negative_slope)

    def forward(self, x: Any) -> Any:
        return elementwise.where(x > 0, x, self.negative_slope * x)

    def extra_repr(self) -> str:
        return f"negative_slope={self.negative_slope}"


class Tanh(Module):
    """Squashes to between -1 and 1."""

    def forward(self, x: Any) -> Any:
        return elementwise.tanh(x)


class Sigmoid(Module):
    """Squashes to between 0 and 1."""

    def forward(self, x: Any) -> Any:
        return elementwise.sigmoid(x)


class SiLU(Module):
    """x * sigmoid(x)"""

    def forward(self, x: Any) -> Any:
        return x * elementwise.sigmoid(x)


class Softplus(Module):
    """log(1 + exp(x))"""

    def forward(self, x: Any) -> Any:
        return elementwise.softplus(x)


class GELU(Module):
    """x times the chance that a standard normal number is below x. See `mg.gelu`."""

    def __init__(self, approximate: str = "none") -> None:
        self.approximate = approximate

    def forward(self, x: Any) -> Any:
        return gelu(x, approximate=self.approximate)

    def extra_repr(self) -> str:
        return f"approximate={self.approximate!r}"


class Softmax(Module):
    """Turns scores into probabilities along the axis `dim`."""

    def __init__(self, dim: int = -1) -> None:
        self.dim = dim

    def forward(self, x: Any) -> Any:
        return softmax(x, axis=self.dim)

    def extra_repr(self) -> str:
        return f"dim={self.dim}"


class LogSoftmax(Softmax):
    """Turns scores into log-probabilities along the axis `dim`."""

    def forward(self, x: Any) -> Any:
        return log_softmax(x, axis=self.dim)
