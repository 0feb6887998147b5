"""Lengths of vectors, and the distances and angles between them."""

import math
from typing import Any

import numpy as np

from ..autograd.signature import plain_number
from ..core.devices import Axis
from ..ops.elementwise import clip, where
from ..ops.linalg import norm_op
from ..ops.shape import broadcast_to


def normalize(input: Any, p: float = 2.0, dim: Axis = 1, eps: float = 1e-12) -> Any:
    """Scale the vectors along `dim` to length 1. One that is shorter than `eps` stays short."""
    zero = (input == 0).all(axis=dim, keepdims=True)  # kept from the norm, which has a corner there
    length = where(zero, 0, _length(where(zero, 1, input), p, dim, True))
    return input / clip(length, max(eps, float(np.finfo(length.dtype).smallest_subnormal)))


def cosine_similarity(x1: Any, x2: Any, dim: int = 1, eps: float = 1e-8) -> Any:
    """The cosine of the angle between each pair of vectors along `dim`."""
    shape = np.broadcast_shapes(x1.shape, x2.shape)
    x1, x2 = (x if x.shape == shape else broadcast_to(x, shape) for x in (x1, x2))
    return (normalize(x1, 2, dim, eps) * normalize(x2, 2, dim, eps)).sum(axis=dim)


def pairwise_distance(
    x1: Any, x2: Any, p: float = 2.0, eps: float = 1e-6, keepdim: bool = False
) -> Any:
    """The length of x1 - x2 + eps, along the last axis."""
    return _length(x1 - x2 + eps, p, -1, keepdim)


def _length(x: Any, p: float, axis: Axis, keepdims: bool) -> Any:
    if not (p := plain_number("p", p)) > 0:
        raise ValueError(f"p must be above 0, not {p}.")
    if p == math.inf:
        return abs(x * 1.0).max(axis=axis, keepdims=keepdims)
    return norm_op(x, p, axis, keepdims)
