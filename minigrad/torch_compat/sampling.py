"""PyTorch's random functions, made of `rand` and `randn`."""

from typing import Any

import numpy as np

from .. import ops
from ..core.devices import Value
from ..core.modes import current
from ..core.tensor import Tensor
from ..ops.elementwise import log1p, maximum, where
from ..random import rand, randn
from .ordering import topk

__all__ = ["bernoulli", "multinomial", "normal", "rand_like", "randn_like"]


def _like(x: Value, options: dict[str, Any]) -> dict[str, Any]:
    x = x if isinstance(x, Tensor) else Tensor(x)
    return {"size": x.shape, "dtype": x.dtype, "device": x.device, **options}


def rand_like(input: Value, **options: Any) -> Tensor:
    """`rand`, with the shape, dtype and device of the input."""
    return rand(**_like(input, options))


def randn_like(input: Value, **options: Any) -> Tensor:
    """`randn`, with the shape, dtype and device of the input."""
    return randn(**_like(input, options))


def normal(mean: Value = 0.0, std: Value = 1.0, size: Any = None, **options: Any) -> Tensor:
    """Normal numbers with this mean and standard deviation. No gradient reaches either."""
    mean, std = (x.detach() if isinstance(x, Tensor) else x for x in (mean, std))
    if not isinstance(std, Tensor) and np.any(std < 0):
        raise ValueError(f"normal needs a std of 0 or more, not {std}.")
    if size is None and not isinstance(mean + std, Tensor):
        raise TypeError("normal needs a size, unless mean or std is a tensor.")
    noise = randn_like(mean + std, **options) if size is None else randn(size, **options)
    return noise * std + mean


def _check(name: str, fine: Tensor, rule: str) -> None:
    """Only on the CPU: a GPU would have to stop for the answer, and a program cannot give one."""
    if fine.device == "cpu" and current.mode.tracer is None and not fine.all():
        raise ValueError(f"{name} needs {rule}.")


def bernoulli(input: Tensor, *, generator: Any = None) -> Tensor:
    """Ones with these probabilities, and otherwise zeros.

    The probabilities are checked only on the CPU, and not in a program.
    """
    _check("bernoulli", (input >= 0) & (input <= 1), "probabilities from 0 to 1")
    return (rand_like(input, generator=generator) < input).astype(input.dtype)


def multinomial(
    input: Tensor, num_samples: int, replacement: bool = False, *, generator: Any = None
) -> Tensor:
    """For each row of weights, so many indices, drawn in proportion to the weights.

    The weights are checked only on the CPU, and not in a program.
    """
    if input.ndim not in (1, 2) or num_samples < 1:
        raise ValueError(
            "multinomial needs a vector or a matrix of weights, and 1 or more samples. It got "
            f"shape {input.shape} and {num_samples}."
        )
    p = input.detach().astype(np.float64)
    _check("multinomial", (p >= 0) & (p < np.inf), "finite weights of 0 or more, not logits")
    needed = 1 if replacement else num_samples
    _check(
        "multinomial", (p > 0).sum(-1) >= needed, f"{needed} or more weights above 0 in each row"
    )
    if not replacement or num_samples == 1:  # a race: each index arrives at the rate of its weight
        times = maximum(-log1p(-rand_like(p, generator=generator)), 1e-300)
        return topk(where(p > 0, p / p.max(-1, keepdims=True) / times, -1), num_samples).indices
    # Row r's running share runs from r to r + 1, so that one search serves all rows.
    totals = p.reshape(-1, p.shape[-1]).cumsum(1)
    row = Tensor(np.arange(len(totals))[:, None], device=p.device)
    draws = rand_like(p, size=(len(totals), num_samples), generator=generator) + row
    found = ops.searchsorted((totals / totals[:, -1:] + row).ravel(), draws, side="right")
    return (found - row * p.shape[-1]).reshape((*p.shape[:-1], num_samples))
