"""`x.max(1)` gives values in NumPy, and the pair of values and indices in PyTorch.

Here it gives NumPy's, which refuse to be taken apart like PyTorch's pair: `x.max(1)[0]` would be
the first row's maximum, in silence. `min`, `median` and `sort` have the same trap.
"""

import functools
from collections.abc import Callable
from typing import Any, cast
from weakref import WeakKeyDictionary

from ..core.meta import AutogradMeta
from ..core.tensor import Tensor
from .modes import Decorated

UNSURE: WeakKeyDictionary[AutogradMeta, str] = WeakKeyDictionary()  # with the function's name


def mark(result: Any, name: str) -> Any:
    if isinstance(result, Tensor):
        UNSURE[result._meta] = name
    return result


def pair_in_pytorch(arguments: int) -> Callable[[Decorated], Decorated]:
    """For a function that there gives a pair, if it gets at least so many arguments by position."""

    def decorate(function: Decorated) -> Decorated:
        @functools.wraps(function)
        def run(*args: Any, **kwargs: Any) -> Any:
            result = function(*args, **kwargs)
            unsure = len(args) >= arguments and not kwargs.keys() & {"axis", "dim", "keepdims"}
            return mark(result, function.__name__) if unsure else result

        return cast(Decorated, run)

    return decorate


def refuse_as_pair(tensor: Tensor) -> None:
    if name := UNSURE.get(tensor._meta):
        raise TypeError(
            f"As in NumPy, this {name} gave only values, where PyTorch's gives values and indices. "
            "Say which you mean: write axis= for the values, or dim= for the pair."
        )
