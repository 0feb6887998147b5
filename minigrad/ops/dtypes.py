"""Questions about dtypes, and the remaining ways to make a tensor."""

from typing import Any

import numpy as np

from ..core.devices import NUMBERS
from ..core.tensor import Tensor
from . import creation

__all__ = [
    "asarray", "can_cast", "empty_like", "finfo", "from_dlpack", "identity", "iinfo", "logspace",
    "result_type",
]  # fmt: skip


def _dtype_of(x: Any) -> Any:
    return x if isinstance(x, (type, *NUMBERS)) else getattr(x, "dtype", x)


def result_type(*values: Any) -> np.dtype[Any]:
    """The dtype of an op on these tensors, dtypes and numbers."""
    return np.result_type(*map(_dtype_of, values))


def can_cast(from_: Any, to: Any, casting: Any = "safe") -> bool:
    """Whether the second dtype can hold every value of the first."""
    return np.can_cast(_dtype_of(from_), to, casting)


def finfo(x: Any) -> Any:
    """The limits of a float dtype, or of a tensor's: `eps`, `max`, `min` and others."""
    return np.finfo(_dtype_of(x))


def iinfo(x: Any) -> Any:
    """The limits of an integer dtype, or of a tensor's: `max`, `min` and `bits`."""
    return np.iinfo(_dtype_of(x))


def asarray(
    x: Any, dtype: Any = None, *, device: str | None = None, copy: bool | None = None
) -> Tensor:
    """x as a tensor. One that is a tensor already keeps its graph, and is copied only if needed.

    Anything else is copied.
    """
    out = x if isinstance(x, Tensor) else Tensor(x, dtype=dtype, device=device)
    out = out.to(device or out.device)
    out = out if dtype is None or out.dtype == dtype else out.astype(dtype)
    if copy is False and out is not x:
        raise ValueError("asarray needs a copy to make this tensor. Leave out copy=False.")
    return out.clone() if copy and out is x else out


def from_dlpack(x: Any, *, device: str | None = None, copy: bool | None = None) -> Tensor:
    """A tensor with a copy of another library's array, which is on the CPU."""
    return asarray(x if isinstance(x, Tensor) else np.from_dlpack(x), device=device, copy=copy)


def empty_like(x: Any, dtype: Any = None, **options: Any) -> Tensor:
    """`empty`, with the shape, dtype and device of x."""
    return creation.zeros_like(x, dtype, **options)


def identity(n: int, dtype: Any = None, **options: Any) -> Tensor:
    """The identity matrix with n rows."""
    return creation.eye(n, dtype=dtype, **options)


def logspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: Any = None,
    **options: Any,
) -> Tensor:
    """`num` numbers from base ** start to base ** stop, each the same multiple of the last."""
    powers = base ** creation.linspace(start, stop, num, endpoint)
    return Tensor(powers, dtype=dtype, **options)
