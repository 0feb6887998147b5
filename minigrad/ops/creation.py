"""New tensors, made as NumPy makes arrays. Each also takes `mg.tensor`'s keywords."""

from typing import Any

import numpy as np

from ..core.devices import Shape, array_module
from ..core.tensor import Tensor


def full(shape: int | Shape, fill_value: float, dtype: Any = None, **options: Any) -> Tensor:
    """A tensor with every element equal to `fill_value`."""
    xp = array_module(options.get("device") or "cpu")
    value = Tensor(fill_value, dtype=dtype).item()
    return Tensor(xp.full(shape, value, dtype or np.result_type(value)), **options)


def zeros(shape: int | Shape, dtype: Any = None, **options: Any) -> Tensor:
    """A tensor of zeros."""
    return full(shape, 0.0, dtype, **options)


def ones(shape: int | Shape, dtype: Any = None, **options: Any) -> Tensor:
    """A tensor of ones."""
    return full(shape, 1.0, dtype, **options)


def full_like(x: Any, fill_value: float, dtype: Any = None, **options: Any) -> Tensor:
    """`full`, with the shape, dtype and device of x."""
    like = x if isinstance(x, Tensor) else Tensor(x)
    return full(like.shape, fill_value, dtype or like.dtype, **{"device": like.device, **options})


def zeros_like(x: Any, dtype: Any = None, **options: Any) -> Tensor:
    """Zeros with the shape, dtype and device of x."""
    return full_like(x, 0, dtype, **options)


def ones_like(x: Any, dtype: Any = None, **options: Any) -> Tensor:
    """Ones with the shape, dtype and device of x."""
    return full_like(x, 1, dtype, **options)
