"""The functions that only PyTorch has. Each is `mg.f`, and most are `x.f` too."""

# ruff: noqa: RUF022
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy import float16, float32, float64, int8, int16, int32, int64, uint8

from .. import linalg
from ..autograd.modes import no_grad as inference_mode
from ..core.devices import Value, array_module
from ..core.tensor import Tensor
from ..ops import reduce
from ..ops.arithmetic import multiply as mul, negative as neg, subtract
from ..ops.compare import (
    equal as eq,
    greater as gt,
    greater_equal as ge,
    less as lt,
    less_equal as le,
    not_equal as ne,
)
from ..ops.creation import default_dtype, zeros
from ..ops.elementwise import clip, sqrt
from ..random import manual_seed
from .shapes import reduced

__all__ = [
    "inference_mode",
    "float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8",
    "half", "double", "long", "device", "cuda", "is_tensor", "is_floating_point",
    "as_tensor", "from_numpy", "FloatTensor", "LongTensor", "empty",
    "sub", "mul", "div", "neg", "eq", "ne", "gt", "ge", "lt", "le",
    "clamp", "clamp_min", "clamp_max", "rsqrt", "lerp", "addcmul", "addcdiv",
    "mm", "bmm", "mv", "addmm", "inverse", "norm", "dist", "cdist", "amax", "amin",
]  # fmt: skip

half, double, long = float16, float64, int64


def device(name: str) -> str:
    """A device is its name: "cpu" or "cuda"."""
    if name not in ("cpu", "cuda", "cuda:0"):
        raise ValueError(f"The device {name!r} is not supported. Use 'cpu' or 'cuda'.")
    return name.removesuffix(":0")


def _has_gpu() -> bool:
    try:
        return array_module("cuda") is not np
    except RuntimeError:
        return False


cuda = SimpleNamespace(is_available=_has_gpu, device_count=lambda: int(_has_gpu()))
cuda.manual_seed = cuda.manual_seed_all = manual_seed
cuda.__doc__ = """`cuda.is_available()` says whether CuPy is installed and finds a GPU.

`cuda.device_count()` is then 1. `cuda.manual_seed` and `cuda.manual_seed_all` are `mg.manual_seed`,
since one stream serves both devices.
"""


def is_tensor(value: Any) -> bool:
    """Whether this is a tensor."""
    return isinstance(value, Tensor)


def is_floating_point(input: Value) -> bool:
    """Whether its dtype is a float."""
    return bool(input.dtype.kind == "f")


def as_tensor(data: Any, dtype: Any = None, device: str | None = None) -> Tensor:
    """A tensor as it is, with its graph, or a new tensor of anything else."""
    if isinstance(data, Tensor):
        return data.to(device or data.device, dtype)
    return Tensor(data, False, default_dtype(dtype, data), device)


def from_numpy(array: Any) -> Tensor:
    """A tensor with a copy of the array. Autograd would miss a write to shared memory."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"from_numpy takes an array, not a {type(array).__name__}. Use mg.tensor.")
    return Tensor(array)


def FloatTensor(*data: Any) -> Tensor:
    """A float32 tensor of this data, or of zeros in these sizes."""
    return _typed(data, float32)


def LongTensor(*data: Any) -> Tensor:
    """An int64 tensor of this data, or of zeros in these sizes."""
    return _typed(data, int64)


def _typed(data: tuple[Any, ...], dtype: Any) -> Tensor:
    if len(data) == 1 and not isinstance(data[0], int):
        return Tensor(data[0], dtype=dtype)
    return zeros(data or (0,), dtype)


empty = zeros


def sub(input: Value, other: Value, *, alpha: float = 1) -> Value:
    """input - alpha * other"""
    return subtract(input, other if alpha == 1 else alpha * other)


def div(input: Value, other: Value, *, rounding_mode: str | None = None) -> Value:
    """input / other, which may be rounded: "floor" or "trunc"."""
    if rounding_mode not in (None, "floor", "trunc"):
        raise ValueError(f"rounding_mode is None, 'floor' or 'trunc', not {rounding_mode!r}.")
    if rounding_mode is None:
        return input / other
    floor = input // other
    return floor if rounding_mode == "floor" else floor + ((floor < 0) & (input % other != 0))


def clamp(input: Value, min: Value = None, max: Value = None) -> Value:
    """The input, held between two bounds: `clip`."""
    if min is None and max is None:
        raise TypeError("clamp needs min, max or both.")
    return clip(input, min, max)


def clamp_min(input: Value, min: Value) -> Value:
    """The input, or `min` where that is larger."""
    return clip(input, min, None)


def clamp_max(input: Value, max: Value) -> Value:
    """The input, or `max` where that is smaller."""
    return clip(input, None, max)


def rsqrt(input: Value) -> Value:
    """1 / sqrt(input)"""
    return 1 / sqrt(input)


def lerp(input: Value, end: Value, weight: Value) -> Value:
    """input + weight * (end - input)"""
    return input + weight * (end - input)


def addcmul(input: Value, tensor1: Value, tensor2: Value, *, value: float = 1) -> Value:
    """input + value * tensor1 * tensor2"""
    return input + value * tensor1 * tensor2


def addcdiv(input: Value, tensor1: Value, tensor2: Value, *, value: float = 1) -> Value:
    """input + value * tensor1 / tensor2"""
    return input + value * tensor1 / tensor2


def _product(name: str, a: Value, b: Value, ndims: tuple[int, int]) -> Value:
    if (a.ndim, b.ndim) != ndims or a.shape[:-2] != b.shape[:-2]:
        raise ValueError(
            f"{name} takes tensors of {ndims[0]} and {ndims[1]} axes, and does not broadcast. It "
            f"got shapes {a.shape} and {b.shape}. Use a @ b."
        )
    return a @ b


def mm(input: Value, mat2: Value) -> Value:
    """The product of two matrices."""
    return _product("mm", input, mat2, (2, 2))


def bmm(input: Value, mat2: Value) -> Value:
    """The products of two batches of matrices."""
    return _product("bmm", input, mat2, (3, 3))


def mv(input: Value, vec: Value) -> Value:
    """The product of a matrix and a vector."""
    return _product("mv", input, vec, (2, 1))


def addmm(input: Value, mat1: Value, mat2: Value, *, beta: float = 1, alpha: float = 1) -> Value:
    """beta * input + alpha * mat1 @ mat2"""
    return alpha * mm(mat1, mat2) + (beta * input if beta else 0)


def inverse(input: Value) -> Value:
    """`linalg.inv`"""
    return linalg.inv(input)


def norm(input: Value, p: Any = "fro", dim: Any = None, keepdim: bool = False) -> Value:
    """The p-norm over `dim`, or of all elements as one vector. Only "nuc" is a matrix norm."""
    dim = reduced(dim)
    if p == "nuc":
        return linalg.norm(input, p, dim, keepdim)
    p = 2 if p in ("fro", None) else p
    return linalg.vector_norm(input, ord=p, axis=dim, keepdims=keepdim)


def dist(input: Value, other: Value, p: float = 2) -> Value:
    """The p-norm of input - other."""
    return norm(input - other, p)


def cdist(x1: Value, x2: Value, p: float = 2) -> Value:
    """The distance from each row of x1 to each row of x2."""
    return norm(x1[..., :, None, :] - x2[..., None, :, :], p, -1)


def amax(input: Value, dim: Any = None, keepdim: bool = False, **numpy: Any) -> Value:
    """The largest values, without their indices."""
    return reduce.max(input, **{"axis": reduced(dim), "keepdims": keepdim, **numpy})


def amin(input: Value, dim: Any = None, keepdim: bool = False, **numpy: Any) -> Value:
    """The smallest values, without their indices."""
    return reduce.min(input, **{"axis": reduced(dim), "keepdims": keepdim, **numpy})
