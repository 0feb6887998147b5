"""For functions that are composed of ops, and so must look at their arguments' shapes first."""

from typing import Any

import numpy as np

from ..core.devices import NUMBERS, Array, Value, device_of, is_array, module_of, move, new_array
from ..core.modes import current
from ..core.tensor import Tensor, unwrap


def alike(*values: Any) -> list[Value]:
    """All as tensors if one is a tensor, or else all as arrays.

    Lists and numbers go to the device of the others, and a number does not widen their dtype.
    """
    held = [unwrap(x) for x in values if isinstance(x, Tensor) or is_array(x)]
    device = device_of(held[0]) if held else "cpu"
    recorded = any(isinstance(x, Tensor) for x in values)

    def convert(x: Any) -> Value:
        if isinstance(x, NUMBERS):
            x = move(np.asarray(x, np.result_type(*{each.dtype for each in held}, x)), device)
        elif not isinstance(x, Tensor) and not is_array(x):
            x = new_array(x, device=device)
        return Tensor(x) if recorded and not isinstance(x, Tensor) else x

    return list(map(convert, values))


def operand(x: Any) -> Value:
    """x as a tensor or an array."""
    return x if isinstance(x, Tensor) or is_array(x) else alike(x)[0]


def as_float(x: Any) -> Value:
    """`operand`, with integers and booleans as float64."""
    x = operand(x)
    return x if x.dtype.kind == "f" else x.astype(float)


def count_to(n: int, like: Value) -> Array:
    """0, 1, ... n - 1, on the device of `like`."""
    return module_of(unwrap(like)).arange(n)


def numbers_for_shape(name: str, x: Any) -> Array:
    """The numbers of x, for a function whose result's shape depends on them."""
    try:
        return x._numbers() if isinstance(x, Tensor) else operand(x)
    except RuntimeError:
        if current.mode.tracer is None:
            raise
        raise RuntimeError(
            f"{name} cannot be captured: the shape of its result depends on the values of a "
            "captured tensor, and a program must work for any values. Call it before the "
            "capture, or keep the shape fixed with a mask and mg.where."
        ) from None
