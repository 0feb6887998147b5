"""What layers are given: sizes when they are made, and data when they are called."""

import numbers
import weakref
from collections.abc import Callable
from typing import Any

from ..core.devices import Shape, is_array
from ..core.meta import Notes
from ..core.tensor import Tensor

Sizes = Any  # of a sliding window: one whole number for all the axes, or one for each


def size(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, numbers.Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}.")
    return int(value)


def sizes(name: str, value: Sizes, axes: int, least: int = 1) -> Shape:
    values = value if isinstance(value, (tuple, list)) else [value] * axes
    if len(values) != axes:
        allowed = "one number" + ", or two for height and width" * (axes == 2)
        raise ValueError(f"{name} must be {allowed}, not {value!r}.")
    return tuple(size(name, each, least) for each in values)


def along(name: str, value: Sizes, least: int = 1) -> tuple[int, int]:
    """A sequence's setting, as that of an image which is one pixel high."""
    return least, sizes(name, value, 1, least)[0]


def as_input(x: Any, like: Tensor | None = None) -> Tensor:
    """A tensor as it is. Other data takes the dtype and device of the layer's parameter."""
    if isinstance(x, Tensor):
        return x if like is None or x._meta.dtype.kind == "f" else x.astype(like.dtype)
    tensor = Tensor(x) if like is None else Tensor(x, dtype=like.dtype, device=like.device)
    if is_array(x):
        tensor._meta.notes = Notes(copied_from=weakref.ref(x))
    return tensor


def computed(f: Callable[[Any], Any], x: Any, inplace: bool) -> Any:
    """`f(x)`, which `inplace` also writes into x. Then f gets a copy, for its rule to read."""
    if not inplace:
        return f(x)
    if x.dtype.kind != "f":
        raise TypeError(f"inplace=True needs floats to write into, not {x.dtype}.")
    x[...] = f(x.copy())
    return x
