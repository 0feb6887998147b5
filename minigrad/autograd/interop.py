"""What happens when a tensor is handed to NumPy.

`np.exp(x)` and `array * x` become our op of the same name. A function that we lack gets the plain
numbers, unless that would drop a gradient. These are NumPy's protocols NEP 13 and NEP 18.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..core.modes import current
from ..core.registry import method
from ..core.tensor import Tensor
from .guards import read_only

FUNCTIONS: dict[str, Callable[..., Any]] = {}  # ours, by NumPy's name; `ops` fills it in

# Their results are no smooth function of the values, so there is no gradient to lose.
_NO_GRADIENT = {
    *("allclose", "isclose", "array_equal", "isfinite", "isinf", "isnan", "all", "any"),
    *("argsort", "nonzero", "count_nonzero", "zeros_like", "ones_like", "empty_like"),
}
_ATTRIBUTES = ("shape", "ndim")


@method
def numpy_array(tensor: Tensor, dtype: Any, copy: bool | None) -> Any:
    return np.array(to_numpy(tensor, "array"), dtype=dtype, copy=copy)


@method
def numpy_ufunc(ufunc: Any, verb: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name = ufunc.__name__ if verb == "__call__" else f"{ufunc.__name__}.{verb}"
    if verb == "at" and isinstance(args[0], Tensor):  # it ignores the read-only flag
        raise TypeError(f"NumPy's {name} cannot write to a tensor. Use x[index] += values.")
    return call(getattr(ufunc, verb), name, args, kwargs)


@method
def numpy_function(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
    return call(function, name, args, kwargs)


def to_numpy(tensor: Tensor, user: str) -> Any:
    """The tensor's numbers, read-only, since no version counter would see a write to them."""
    if tensor.requires_grad and current.mode.grad_enabled and user not in _NO_GRADIENT:
        raise TypeError(
            f"NumPy's {user} would drop this tensor's gradient. Use minigrad's own functions "
            "(mg.stack makes one tensor of a list of them), or pass tensor.detach()."
        )
    if tensor.device != "cpu":
        raise TypeError(f"NumPy's {user} cannot read a tensor on the GPU. Pass tensor.numpy().")
    return read_only(tensor.data)


def call(function: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run a NumPy function, one of whose arguments is a tensor."""
    if name in _ATTRIBUTES and args:
        return getattr(args[0], name)
    if name in FUNCTIONS and "out" not in kwargs:
        # NumPy passes the scalar of `np.float64(2) * x` as a 0-d array, which has a device.
        args = tuple(a[()] if isinstance(a, np.ndarray) and not a.ndim else a for a in args)
        return FUNCTIONS[name](*args, **kwargs)

    def plain(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(plain, value))
        return to_numpy(value, name) if isinstance(value, Tensor) else value

    return function(*plain(args), **{key: plain(value) for key, value in kwargs.items()})
