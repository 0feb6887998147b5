"""New tensors, made as NumPy makes arrays. Each also takes `tensor`'s keywords."""

import functools
import operator
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from ..autograd.convert import refuse_leaving_transform
from ..autograd.modes import has_tangent
from ..autograd.signature import bilingual
from ..core.devices import NUMBERS, ArrayModule, Shape, array_module
from ..core.tensor import Tensor
from ..nested import leaves

__all__ = [
    "arange", "eye", "full", "full_like", "get_default_dtype", "linspace", "ones", "ones_like",
    "set_default_dtype", "tensor", "zeros", "zeros_like",
]  # fmt: skip

DEFAULT = SimpleNamespace(dtype=None)  # None until the user sets one


def set_default_dtype(dtype: Any) -> None:
    """Make new float tensors with this dtype from now on. None goes back to how it was at first.

    It holds on all threads, for tensors made from Python's floats, for the creation and random
    functions, and for new layers. Arrays keep their own dtype. At first tensors are float64, and
    the parameters of layers are float32.
    """
    if dtype is not None and np.dtype(dtype).kind != "f":
        raise TypeError(f"The default dtype must be a float, such as mg.float32, not {dtype}.")
    DEFAULT.dtype = None if dtype is None else np.dtype(dtype)


def get_default_dtype() -> Any:
    """The dtype of `mg.tensor(1.0)` and `mg.zeros(3)`: float64, until another is set."""
    return np.dtype(DEFAULT.dtype)


def default_dtype(dtype: Any = None, data: Any = 0.0) -> Any:
    """`dtype` if it is given. Or else the one that was set, if the data is Python's floats."""
    if dtype is not None or DEFAULT.dtype is None:
        return dtype
    kinds = set(map(type, leaves(data)))
    return DEFAULT.dtype if float in kinds and kinds <= {float, int, bool} else None


def tensor(
    data: Any,
    requires_grad: bool = False,
    dtype: Any = None,
    device: str | None = None,
    name: str | None = None,
) -> Tensor:
    """A new leaf with a copy of `data`: a number, nested lists, an array or a tensor.

    `dtype` is NumPy's, `device` is "cpu" or "cuda", and `name` is what pictures and programs call
    the tensor. `zeros`, `arange` and the other functions that create a tensor take these keywords
    too, and `requires_grad`. Python's floats give float64, unless `set_default_dtype` was called.
    """
    refuse_leaving_transform(data, "mg.tensor")
    return Tensor(data, requires_grad, default_dtype(dtype, data), device, name)


def full(shape: int | Shape, fill_value: Any, dtype: Any = None, **options: Any) -> Tensor:
    """A tensor with every element equal to `fill_value`. Gradients reach one that is a tensor."""
    xp = _module(options)
    if isinstance(fill_value, Tensor) and (fill_value.requires_grad or has_tangent(fill_value)):
        result = Tensor(xp.zeros(shape, default_dtype(dtype)), **options)
        if result.dtype.kind == "f" and not result.requires_grad:  # or a new leaf was asked for
            return result.copy_(fill_value.reshape(()))
    dtype = default_dtype(dtype, fill_value)
    value = Tensor(fill_value, dtype=dtype).item()
    return Tensor(xp.full(shape, value, dtype or np.result_type(value)), **options)


def _takes_sizes(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Let it take `(3, 4)`, as `randn` does, beside NumPy's `((3, 4), dtype)`."""

    @functools.wraps(make)
    def run(*args: Any, **options: Any) -> Tensor:
        if "size" in options:
            args = (options.pop("size"), *args)
        if len(args) > 1 and isinstance(args[1], (int, np.integer, Tensor)):
            args = (tuple(map(operator.index, args)),)
        return make(*args, **options)

    return run


@_takes_sizes
def zeros(shape: int | Shape, dtype: Any = None, **options: Any) -> Tensor:
    """A tensor of zeros. Takes `zeros(3, 4)` or `zeros((3, 4))`. `empty` gives zeros too."""
    return Tensor(_module(options).zeros(shape, np.dtype(default_dtype(dtype))), **options)


@_takes_sizes
def ones(shape: int | Shape, dtype: Any = None, **options: Any) -> Tensor:
    """A tensor of ones. Called like `zeros`."""
    return Tensor(_module(options).ones(shape, np.dtype(default_dtype(dtype))), **options)


def full_like(x: Any, fill_value: Any, dtype: Any = None, **options: Any) -> Tensor:
    """`full`, with the shape, dtype and device of x."""
    like = x if isinstance(x, Tensor) else Tensor(x)
    return full(like.shape, fill_value, dtype or like.dtype, **{"device": like.device, **options})


def zeros_like(x: Any, dtype: Any = None, **options: Any) -> Tensor:
    """Zeros with the shape, dtype and device of x."""
    return full_like(x, 0, dtype, **options)


def ones_like(x: Any, dtype: Any = None, **options: Any) -> Tensor:
    """Ones with the shape, dtype and device of x."""
    return full_like(x, 1, dtype, **options)


@bilingual
def arange(
    start: float, stop: float | None = None, step: float = 1, dtype: Any = None, **options: Any
) -> Tensor:
    """From `start` up to, but not including, `stop`. With one bound, it starts at 0."""
    start, stop = (0, start) if stop is None else (start, stop)
    numbers = _numbers("arange", start, stop, step)
    values = _module(options).arange(*numbers, dtype=dtype)
    return Tensor(values, dtype=default_dtype(dtype, numbers), **options)


@bilingual
def linspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: Any = None,
    **options: Any,
) -> Tensor:
    """`num` evenly spaced numbers from `start` to `stop`."""
    xp = _module(options)
    ends = _numbers("linspace", start, stop)
    return Tensor(xp.linspace(*ends, num, endpoint=endpoint, dtype=default_dtype(dtype)), **options)


@bilingual
def eye(n: int, m: int | None = None, k: int = 0, dtype: Any = None, **options: Any) -> Tensor:
    """A matrix of n rows and m (or n) columns, with ones on its k-th diagonal."""
    return Tensor(_module(options).eye(n, m, k, dtype=np.dtype(default_dtype(dtype))), **options)


def _module(options: dict[str, Any]) -> ArrayModule:
    """That of the device which the keywords ask for."""
    return array_module(options.get("device") or "cpu")


def _numbers(name: str, *values: Any) -> tuple[Any, ...]:
    if not all(isinstance(value, NUMBERS) for value in values):
        raise TypeError(
            f"{name} takes plain numbers, and no gradient reaches them. Pass tensor.item(), or "
            "scale the result: start + (stop - start) * mg.linspace(0, 1, n)."
        )
    return values
