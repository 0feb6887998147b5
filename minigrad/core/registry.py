"""Ops and methods by name, so that `Tensor` can reach code that itself makes tensors.

`a * b` looks up the op called "multiply", and `loss.backward()` the method called "backward".
"""

from collections.abc import Callable
from typing import Any, TypeVar

from .modes import current

Function = TypeVar("Function", bound=Callable[..., Any])
Self = TypeVar("Self")

OPS: dict[str, Any] = {}
METHODS: dict[str, Callable[..., Any]] = {}
NO_SETTINGS: dict[str, Any] = {}


def method(function: Function) -> Function:
    """Register what the tensor's method of this name does."""
    METHODS[function.__name__] = function
    return function


def operator(name: str, reflected: bool = False) -> Callable[[Self, Any], Self]:
    """The method behind `x * y`, or, if reflected, behind `y * x`. It leads to dispatch.py."""

    def run(x: Any, y: Any) -> Any:
        try:
            return current.mode.apply(OPS[name], (y, x) if reflected else (x, y), NO_SETTINGS)
        except TypeError:
            # A class of someone else's may know what to do with a tensor, so let Python ask it.
            if hasattr(y, "_meta") or type(y).__module__.startswith(("builtins", "numpy")):
                raise
            return NotImplemented

    return run


def find(name: str) -> Callable[..., Any]:
    return METHODS.get(name) or OPS[name]


def unary(name: str, *more: Any, doc: str | None = None) -> Callable[[Self], Self]:
    """The method `x.name()`."""

    def run(self: Self) -> Self:
        return find(name)(self, *more)

    run.__doc__ = doc
    return run


def binary(name: str, *more: Any) -> Callable[[Self, Any], Self]:
    """The method `x.name(other)`."""
    return lambda self, other: find(name)(self, *more, other)
