"""What happens when a tensor is handed to NumPy.

`np.exp(x)` and `array * x` become our op of the same name. A function that we lack gets the plain
numbers, unless that would drop a gradient. These are NumPy's protocols NEP 13 and NEP 18.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import linalg, ops
from .autograd.guards import read_only
from .autograd.modes import has_tangent
from .autograd.values_alone import UNSURE
from .core.modes import current
from .core.tensor import Tensor
from .nested import leaves


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    """NumPy has two names for each bound."""
    return ops.clip(a, min if a_min is None else a_min, max if a_max is None else a_max)


# Our functions, by NumPy's names.
FUNCTIONS: dict[str, Callable[..., Any]] = {name: vars(ops)[name] for name in vars(ops)["__all__"]}
FUNCTIONS |= {f"linalg.{name}": vars(linalg)[name] for name in vars(linalg)["__all__"]}
FUNCTIONS |= {"clip": _clip, "amax": FUNCTIONS["max"], "amin": FUNCTIONS["min"]}

# These always give tensors. NumPy computes the others itself, if no gradient is at stake.
_COMMONEST = set(
    """add subtract multiply divide floor_divide remainder power negative matmul einsum absolute
    sign exp expm1 log log1p sqrt sin cos tanh maximum minimum clip where equal not_equal less
    less_equal greater greater_equal invert bitwise_and bitwise_or bitwise_xor sum prod mean var std
    max min amax amin argmax argmin any all cumsum copy astype full_like reshape ravel transpose
    swapaxes squeeze expand_dims broadcast_to concatenate stack split pad tril triu take_along_axis
    linalg.inv linalg.norm linalg.solve""".split()  # noqa: SIM905
)
# These look at shapes and dtypes alone.
_ATTRIBUTES = {"shape", "ndim", "size", "triu_indices_from", "tril_indices_from"}
_ATTRIBUTES |= {"diag_indices_from", "result_type", "can_cast", "iscomplexobj", "isrealobj"}
# Their results are no smooth function of the values, so there is no gradient to lose.
_NO_GRADIENT = {
    *("allclose", "isclose", "array_equal", "isfinite", "isinf", "isnan", "signbit"),
    *("argsort", "searchsorted", "isin", "nonzero", "flatnonzero", "argwhere", "count_nonzero"),
    *("logical_and", "logical_or", "logical_xor", "logical_not", "all", "any"),
    *("zeros_like", "ones_like", "empty_like"),
}


def numpy_array(tensor: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    advice = (
        "If another library asked, as SciPy's logsumexp does, use minigrad's function instead. "
        "Write array @ tensor for array.dot(tensor), mg.stack to join a list of tensors, and "
        "tensor.to(dtype) to change the dtype."
    )
    return np.array(to_numpy(tensor, "array", advice), dtype=dtype, copy=copy)


def numpy_ufunc(_: Tensor, ufunc: Any, verb: str, *args: Any, **kwargs: Any) -> Any:
    name = ufunc.__name__ if verb == "__call__" else f"{ufunc.__name__}.{verb}"
    if verb == "at" and isinstance(args[0], Tensor):  # it ignores the read-only flag
        raise TypeError(f"NumPy's {name} cannot write to a tensor. Use x[index] += values.")
    return call(getattr(ufunc, verb), name, args, kwargs)


def numpy_function(_: Tensor, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
    name = f"{function.__module__}.{function.__name__}".removeprefix("numpy.")
    if name in _ATTRIBUTES:
        return function(*map(_blank, args), **{key: _blank(x) for key, x in kwargs.items()})
    result = call(function, "nonzero" if name == "where" and len(args) == 1 else name, args, kwargs)
    if isinstance(result, Tensor):
        UNSURE.pop(result._meta, None)  # `np.max(x, 1)` can only mean NumPy's
    return result


def _blank(x: Any) -> Any:
    """An array with a tensor's shape and dtype, which takes no memory."""
    return np.broadcast_to(np.zeros((), x.dtype), x.shape) if isinstance(x, Tensor) else x


def _loses_gradient(tensor: Tensor, user: str) -> bool:
    needed = tensor.requires_grad and current.mode.grad_enabled
    return (needed or has_tangent(tensor)) and user not in _NO_GRADIENT


def to_numpy(tensor: Tensor, user: str, advice: str) -> Any:
    """The tensor's numbers, read-only, since no version counter would see a write to them."""
    if _loses_gradient(tensor, user):
        raise TypeError(
            f"NumPy's {user} would drop this tensor's gradient. {advice} For the numbers alone, "
            "pass tensor.detach()."
        )
    if tensor.device != "cpu":
        raise TypeError(f"NumPy's {user} cannot read a tensor on the GPU. Pass tensor.numpy().")
    return read_only((tensor.detach() if has_tangent(tensor) else tensor)._numbers())


def call(function: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run a NumPy function, one of whose arguments is a tensor."""
    kwargs = {key: x for key, x in kwargs.items() if x is not None or key not in ("out", "dtype")}
    if name not in _COMMONEST and _numpy_may(name, args, kwargs):
        return _on_numbers(function, name, args, kwargs)
    if (ours := FUNCTIONS.get(name)) is None:
        advice = "minigrad lacks it: write it with other functions, or add it with mg.define_op."
        return _on_numbers(function, name, args, kwargs, advice)
    if "out" in kwargs:
        advice = "An array cannot hold one: leave out `out=`, and write a = a + x for a += x."
        return _on_numbers(function, name, args, kwargs, advice)
    like = name == "full_like" and _numpy_may("zeros_like", args[:1])  # it reads only the shape
    if like and _numpy_may(name, args[1:], kwargs):
        return _on_numbers(function, "zeros_like", args, kwargs)
    # NumPy passes the scalar of `np.float64(2) * x` as a 0-d array, which has a device.
    operands = [a[()] if isinstance(a, np.ndarray) and not a.ndim else a for a in args]
    return ours(*operands, **kwargs)


def _numpy_may(name: str, *arguments: Any) -> bool:
    """Whether NumPy's own function can have these tensors' numbers, with nothing lost."""
    tensors = [x for x in leaves(arguments) if isinstance(x, Tensor)]
    tracer = current.mode.tracer
    readable = all(x.device == "cpu" and not (tracer and tracer.follows(x)) for x in tensors)
    return readable and not any(_loses_gradient(x, name) for x in tensors)


def _on_numbers(function: Any, name: str, args: Any, kwargs: Any, advice: str = "") -> Any:
    def plain(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(plain, value))
        return to_numpy(value, name, advice) if isinstance(value, Tensor) else value

    return function(*plain(args), **{key: plain(value) for key, value in kwargs.items()})
