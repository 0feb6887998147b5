"""Gradient clipping, which keeps one bad batch from throwing the weights far away.

Call it between `backward()` and `step()`. The module's name is PyTorch's.
"""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from ..autograd.changes import change_each
from ..autograd.modes import no_grad
from ..autograd.sparse import SparseRows
from ..core.tensor import Tensor

__all__ = ["clip_grad_norm_", "clip_grad_value_"]


@no_grad()
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Scale the gradients, as one long vector, down to `max_norm`. Return the norm they had."""
    power = float(norm_type)
    if not (max_norm >= 0 and power > 0):
        raise ValueError(
            f"max_norm must be at least 0, and norm_type above 0, not {max_norm} and {norm_type}."
        )
    grads = _gradients(parameters)
    if not grads:
        return Tensor(0.0, dtype=np.float32)
    total: Any = 0.0
    for grad in grads:
        # In float64, because exploding gradients are the ones whose squares overflow.
        sizes = abs(grad).astype(np.float64)
        if power == math.inf:
            total = sizes.max().to(grads[0].device).maximum(total)
        else:
            total = (sizes**power).sum().to(grads[0].device) + total
    norm: Tensor = total if power == math.inf else total ** (1 / power)
    if error_if_nonfinite and not math.isfinite(norm.item()):
        raise RuntimeError(
            f"The gradients' norm is {norm.item()}, so they cannot be clipped. Find the cause "
            "with mg.detect_anomaly()."
        )
    scale = (max_norm / (norm + 1e-6)).minimum(1.0)  # an `if` would wait for the GPU
    change_each(grads, lambda g: partial(g.copy_, g * scale.astype(g.dtype).to(g.device)))
    return norm.astype(grads[0].dtype)


@no_grad()
def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Hold each element of each gradient between `-clip_value` and `clip_value`."""
    if not clip_value >= 0:
        raise ValueError(f"clip_value must be at least 0, not {clip_value}.")
    grads = _gradients(parameters)
    change_each(grads, lambda g: partial(g.copy_, g.maximum(-clip_value).minimum(clip_value)))


def _gradients(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    """The tensors to clip. A sparse gradient's repeated rows must be added up first."""
    several = isinstance(parameters, Iterable) and not isinstance(parameters, Tensor)
    grads = []
    for parameter in dict.fromkeys(parameters) if several else [parameters]:
        if not isinstance(parameter, Tensor):
            raise TypeError(f"Pass model.parameters(), not a {type(parameter).__name__}.")
        grad = parameter.grad
        if isinstance(grad, SparseRows):
            parameter.grad = grad.merged()
            grad = parameter.grad.values
        if grad is not None and grad.size:
            grads.append(grad)
    return grads
