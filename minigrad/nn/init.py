"""Starting values, with PyTorch's names. Each function fills a tensor in place, and returns it.

Nothing is recorded. The numbers come from the stream that `mg.manual_seed` restarts, so they have
PyTorch's distribution but are not PyTorch's numbers. They are drawn on the host, so a seed gives
the same on every device. To start a whole model, call these in a function that you give to
`model.apply`.
"""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from ..autograd.modes import no_grad
from ..autograd.signature import plain_number
from ..core.devices import device_of, is_array, move
from ..core.tensor import unwrap
from ..random import generator

__all__ = [
    "calculate_gain",
    "constant_",
    "dirac_",
    "eye_",
    "kaiming_normal_",
    "kaiming_uniform_",
    "normal_",
    "ones_",
    "orthogonal_",
    "sparse_",
    "trunc_normal_",
    "uniform_",
    "xavier_normal_",
    "xavier_uniform_",
    "zeros_",
]

_LINEAR = ["linear", *(f"conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3))]
_GAINS = {**dict.fromkeys(_LINEAR, 1), "sigmoid": 1, "tanh": 5 / 3, "relu": 2**0.5, "selu": 3 / 4}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """How much to widen the weights, to make up for the variance that this function takes away."""
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + plain_number("param", 0.01 if param is None else param) ** 2))
    if nonlinearity not in _GAINS:
        raise ValueError(f"There is no gain for {nonlinearity!r}, only {[*_GAINS, 'leaky_relu']}.")
    return _GAINS[nonlinearity]


def constant_(tensor: Any, val: float) -> Any:
    """The number `val`, everywhere."""
    return _fill(tensor, np.full((), plain_number("val", val)))


def zeros_(tensor: Any) -> Any:
    """Zeros, everywhere."""
    return constant_(tensor, 0)


def ones_(tensor: Any) -> Any:
    """Ones, everywhere."""
    return constant_(tensor, 1)


def eye_(tensor: Any) -> Any:
    """Ones on the diagonal, so that a linear layer passes its input on."""
    return _fill(tensor, np.eye(*_shape(tensor, 2, 2)))


def dirac_(tensor: Any, groups: int = 1) -> Any:
    """A one at the centre of each filter's own channel, so that a convolution passes it on."""
    outputs, inputs, *window = _shape(tensor, 3, 5)
    if groups < 1 or outputs % groups:
        raise ValueError(f"{outputs} output channels do not divide into {groups} groups.")
    values = np.zeros(tensor.shape)
    values[..., *(n // 2 for n in window)] = np.tile(np.eye(outputs // groups, inputs), (groups, 1))
    return _fill(tensor, values)


def uniform_(tensor: Any, a: float = 0.0, b: float = 1.0) -> Any:
    """Uniform numbers from a to b."""
    a, b = plain_number("a", a), plain_number("b", b)
    if not a <= b:
        raise ValueError(f"uniform_ needs a <= b, but got {a} and {b}.")
    return _fill(tensor, generator().uniform(a, b, _shape(tensor)))


def normal_(tensor: Any, mean: float = 0.0, std: float = 1.0) -> Any:
    """Normal numbers with this mean and standard deviation."""
    mean, std = plain_number("mean", mean), plain_number("std", std)
    if not std >= 0:
        raise ValueError(f"std must be at least 0, not {std}.")
    return _fill(tensor, generator().normal(mean, std, _shape(tensor)))


def trunc_normal_(
    tensor: Any, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0
) -> Any:
    """Normal numbers that lie between a and b. These are values, not multiples of `std`."""
    if not (std > 0 and a < b):
        raise ValueError(f"trunc_normal_ needs std > 0 and a < b, but got {std}, {a} and {b}.")
    # Draw a probability, and find its quantile. Floats are finest near 0, so use the left tail.
    scale = -std if a > mean else std
    low, high = sorted(math.erfc((mean - end) / scale / math.sqrt(2)) / 2 for end in (a, b))
    if not low < high:
        raise ValueError(f"Next to no numbers of mean {mean} and std {std} lie from {a} to {b}.")
    drawn = generator().uniform(low, high, _shape(tensor)).clip(5e-324, 1 - 2**-53)
    quantiles = np.vectorize(NormalDist().inv_cdf, [float])(drawn)
    return _fill(tensor, np.clip(mean + scale * quantiles, a, b))


def xavier_normal_(tensor: Any, gain: float = 1.0) -> Any:
    """A variance of gain ** 2 over the mean of the two fans, which suits both passes."""
    return normal_(tensor, 0, _xavier(tensor, gain))


def xavier_uniform_(tensor: Any, gain: float = 1.0) -> Any:
    """Uniform numbers with the variance of `xavier_normal_`."""
    bound = math.sqrt(3) * _xavier(tensor, gain)
    return uniform_(tensor, -bound, bound)


def kaiming_normal_(
    tensor: Any, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Any:
    """A variance of gain ** 2 over one fan. `a` is the slope of the leaky relu."""
    return normal_(tensor, 0, _kaiming(tensor, a, mode, nonlinearity))


def kaiming_uniform_(
    tensor: Any, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Any:
    """Uniform numbers with the variance of `kaiming_normal_`."""
    bound = math.sqrt(3) * _kaiming(tensor, a, mode, nonlinearity)
    return uniform_(tensor, -bound, bound)


def orthogonal_(tensor: Any, gain: float = 1) -> Any:
    """Orthonormal rows, or columns if those are fewer. All axes but the first count as one."""
    rows, *rest = _shape(tensor, 2)
    columns = math.prod(rest)
    q, r = np.linalg.qr(generator().standard_normal((max(rows, columns), min(rows, columns))))
    q *= np.sign(r.diagonal())  # or QR's own choice of signs would favour some matrices
    values = (q.T if rows < columns else q).reshape(tensor.shape)
    return _fill(tensor, plain_number("gain", gain) * values)


def sparse_(tensor: Any, sparsity: float, std: float = 0.01) -> Any:
    """Normal numbers, but for the share `sparsity` of each column, which is 0."""
    rows, columns = _shape(tensor, 2, 2)
    if not 0 <= sparsity <= 1:
        raise ValueError(f"sparsity is a share, from 0 to 1, and cannot be {sparsity}.")
    ranks = generator().random((rows, columns)).argsort(axis=0)
    values = normal_(np.empty((rows, columns)), 0, std)
    return _fill(tensor, np.where(ranks < math.ceil(sparsity * rows), 0, values))


def _fans(tensor: Any) -> dict[str, int]:
    """How many inputs each output sums, and how many outputs each input reaches."""
    outputs, inputs, *window = _shape(tensor, 2)
    return {"fan_in": inputs * math.prod(window) or 1, "fan_out": outputs * math.prod(window) or 1}


def _xavier(tensor: Any, gain: float) -> float:
    return gain * math.sqrt(2 / sum(_fans(tensor).values()))


def _kaiming(tensor: Any, a: float, mode: str, nonlinearity: str) -> float:
    if mode not in ("fan_in", "fan_out"):
        raise ValueError(f"mode must be 'fan_in' or 'fan_out', not {mode!r}.")
    return calculate_gain(nonlinearity, a) / math.sqrt(_fans(tensor)[mode])


def _shape(tensor: Any, least: int = 0, most: int = 64) -> Any:
    if not is_array(unwrap(tensor)) or tensor.dtype.kind != "f":
        found = getattr(tensor, "dtype", type(tensor).__name__)
        raise TypeError(f"nn.init fills a tensor of floats, such as layer.weight, not {found}.")
    if not least <= tensor.ndim <= most:
        wanted = f"at least {least}" if tensor.ndim < least else f"at most {most}"
        raise ValueError(f"These starting values need {wanted} axes, not shape {tensor.shape}.")
    return tensor.shape


@no_grad()
def _fill(tensor: Any, values: Any) -> Any:
    if not is_array(unwrap(tensor)):
        _shape(tensor)
    tensor[...] = move(np.asarray(values, tensor.dtype), device_of(unwrap(tensor)))
    return tensor
