"""A call with PyTorch's keywords, turned into the call with NumPy's that means the same."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from .. import ops
from . import ordering, places, shapes

# PyTorch's keyword, and ours: the first of them that the function has.
RENAMED = {
    "dim": ("axis",),
    "dims": ("axis", "axes", "reps"),
    "keepdim": ("keepdims",),
    "dim0": ("axis1",),
    "dim1": ("axis1",),
    "dim2": ("axis2",),
    "start_dim": ("start_axis",),
    "end_dim": ("end_axis",),
    "diagonal": ("k", "offset"),
    "shifts": ("shift",),
    "steps": ("num",),
    "end": ("stop",),
    "p": ("ord",),
    "size": ("shape",),
    "other": ("y", "b"),
    "exponent": ("y", "other"),
    "correction": ("ddof",),
}
_THEIRS = {*RENAMED, "unbiased", "split_size", "split_size_or_sections", "as_tuple"}

# With one of those keywords, and no `axis=`, these do something else than in NumPy.
OWN_MEANING: dict[Any, Callable[..., Any]] = {
    ops.max: ordering.max,
    ops.min: ordering.min,
    ops.sort: ordering.sort,
    ops.argsort: ordering.argsort,
    ops.median: ordering.median,
    ops.split: shapes.split,
    ops.flip: shapes.flip,
    ops.nonzero: places.nonzero,
    ops.transpose: shapes.transpose,
}

_parameters = functools.cache(lambda function: inspect.signature(function).parameters)


def translated(function: Any, args: Any, kwargs: Any) -> tuple[Any, Any, Any]:
    """The function and arguments that are meant. What has no translation stays, to be refused."""
    ours, kwargs = _parameters(function), dict(kwargs)
    if "input" in kwargs and "input" not in ours and not args:
        args = (kwargs.pop("input"),)
    if len(args) == 3 and isinstance(args[2], bool) and "keepdims" in ours:  # x.sum(1, True)
        kwargs |= {"dim": args[1], "unbiased" if "ddof" in ours else "keepdim": args[2]}
        args = args[:1]
    theirs = "axis" not in kwargs and kwargs.keys() & _THEIRS
    if function in OWN_MEANING and (theirs or (function is ops.transpose and len(args) == 3)):
        spelled = {"keepdims": "keepdim", "split_size": "split_size_or_sections"}
        return OWN_MEANING[function], args, {spelled.get(k, k): x for k, x in kwargs.items()}
    if "dim" in kwargs and "keepdims" in ours and function not in (ops.any, ops.all):
        kwargs["dim"] = shapes.reduced(kwargs["dim"])
    if function in (ops.var, ops.std) and theirs and not kwargs.keys() & {"ddof", "correction"}:
        kwargs["ddof"] = int(kwargs.pop("unbiased", True))
    elif function is ops.squeeze and args and kwargs.get("dim") is not None:
        kwargs["dim"] = shapes.of_length_one(args[0], kwargs["dim"])
    elif function is ops.swapaxes and "dim0" in kwargs and "dim1" in kwargs:
        kwargs["dim2"] = kwargs.pop("dim1")
    return function, args, _renamed(function.__name__, ours, kwargs)


def _renamed(name: str, ours: Any, kwargs: dict[str, Any]) -> dict[str, Any]:
    for theirs in [key for key in kwargs if key in RENAMED and key not in ours]:
        if word := next((word for word in RENAMED[theirs] if word in ours), None):
            if word in kwargs:
                raise TypeError(f"{name} got both {theirs}= and {word}=, which are one argument.")
            value = kwargs.pop(theirs)
            kwargs[word] = tuple(value) if isinstance(value, list) else value
    return kwargs
