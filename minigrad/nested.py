"""Functions take and return tensors in tuples, lists and dicts. This takes those apart.

JAX and PyTorch call such a structure a pytree.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any


def leaves(value: Any) -> list[Any]:
    """Everything inside the containers, in order."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def rebuild(like: Any, items: Sequence[Any]) -> Any:
    """The containers of `like`, around these leaves."""
    return _rebuild(like, iter(items))


def mapped(change: Callable[[Any], Any], value: Any) -> Any:
    """The same containers, around what `change` makes of each leaf."""
    return rebuild(value, [change(leaf) for leaf in leaves(value)])


def outline(value: Any) -> Any:
    """The containers alone: two values have the same structure if their outlines are equal."""
    return rebuild(value, [None] * len(leaves(value)))


def aligned(value: Any, like: Any) -> Any:
    """The contents of `value` in the order of `like`, which has the same outline."""
    if isinstance(like, dict):
        return {key: aligned(value[key], item) for key, item in like.items()}
    if isinstance(like, (tuple, list)):
        ours, theirs = getattr(value, "_fields", ()), getattr(like, "_fields", ())
        if ours != theirs and set(ours) == set(theirs):
            raise TypeError(f"Two named tuples have the fields {theirs} and {ours}. Use one order.")
        return [aligned(*pair) for pair in zip(value, like, strict=True)]
    return value


def _rebuild(like: Any, items: Iterator[Any]) -> Any:
    if isinstance(like, dict):
        return {key: _rebuild(item, items) for key, item in like.items()}
    if isinstance(like, (tuple, list)):
        make = getattr(like, "_make", type(like))  # a named tuple has _make
        return make([_rebuild(item, items) for item in like])
    return next(items)


def as_tuple(value: Any) -> tuple[Any, ...]:
    """One result or several, as several."""
    return tuple(value) if isinstance(value, (tuple, list)) else (value,)
