"""Ops that keep the numbers, and change their dtype, device or memory."""

from typing import Any

import numpy as np

from ..autograd.define import define_elementwise, define_linear
from ..core.devices import Array, ArrayModule, Value, array_module, move
from ..core.tensor import Tensor

__all__ = ["astype", "clone"]


@define_elementwise
def astype(xp: ArrayModule, x: Array, *, dtype: Any) -> Array:
    """x in another dtype: a copy, unless copy=False. Integers and booleans carry no gradient."""
    return xp.asarray(x).astype(dtype)


@astype.rule("x")
def astype_x(g: Value) -> Value:
    return g  # the engine casts every gradient to its input's dtype


@astype.also_takes("copy", "device")
def _cast(x: Value, dtype: Any, *, copy: bool = True, device: str | None = None) -> Value:
    if copy or not hasattr(x, "dtype") or x.dtype != dtype:
        x = astype(x, dtype)
    return x if device is None else on_device(x, device)


def on_device(x: Value, device: str) -> Value:
    """A tensor or an array, moved there."""
    return x.to(device) if isinstance(x, Tensor) else move(x, device)


@define_elementwise
def clone(xp: ArrayModule, x: Array) -> Array:
    """A copy in memory of its own."""
    return xp.asarray(x).copy()


@clone.rule("x")
def clone_x(g: Value) -> Value:
    return g


@define_linear
def to(xp: ArrayModule, x: Array, *, device: str, source: str) -> Array:
    return move(x, device)


@to.rule("x")
def to_x(g: Value, device: str, source: str) -> Value:
    return to(g, device=source, source=device)


def moved(x: Tensor, device: Any = None, dtype: Any = None, non_blocking: bool = False) -> Tensor:
    """This tensor on "cpu" or "cuda", with a dtype, or like another. Gradients flow back."""
    if isinstance(device, Tensor):
        device, dtype = device.device, device.dtype
    elif isinstance(device, (type, np.dtype)):
        device, dtype = None, device
    x = x if dtype is None or x.dtype == dtype else x.astype(dtype)
    device = "cpu" if array_module(x.device if device is None else device) is np else "cuda"
    return x if device == x.device else to(x, device, x.device)
