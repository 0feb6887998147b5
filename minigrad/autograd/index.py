"""An index such as `[2, :, picks]`, taken apart into a fixed pattern and its arrays.

The arrays become operands of the op, so they are saved, guarded and captured like any others.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from ..core.devices import (
    Array,
    ArrayModule,
    Shape,
    array_module,
    device_of,
    is_array,
    move,
    new_array,
)
from ..core.tensor import Tensor

Pattern: TypeAlias = tuple[Any, ...]

ARRAY = "array"  # in a pattern, the place of the next array


def split_index(index: Any, data: Array) -> tuple[Pattern, list[Any]]:
    """The pattern of `data[index]`, and the arrays or tensors that fill it."""
    pattern: list[Any] = []
    arrays = []
    for item in index if isinstance(index, tuple) else (index,):
        if isinstance(item, slice):
            bounds = (item.start, item.stop, item.step)
            pattern.append(slice(*(b if b is None else operator.index(b) for b in bounds)))
        elif item is None or item is Ellipsis:
            pattern.append(item)
        elif isinstance(item, (int, np.integer)) and not isinstance(item, bool):
            pattern.append(int(item))
        else:
            pattern.append(ARRAY)
            arrays.append(_index_array(item))
    if not arrays and Ellipsis not in pattern:
        pattern.append(Ellipsis)  # makes x[0] of a vector a view too, not a scalar copy
    if arrays and device_of(data) == "cuda":
        _check_bounds(pattern, arrays, data)
        arrays = [a.to("cuda") if isinstance(a, Tensor) else move(a, "cuda") for a in arrays]
    return tuple(pattern), arrays


def join_index(pattern: Pattern, arrays: Sequence[Any]) -> tuple[Any, ...]:
    remaining = iter(arrays)
    return tuple([next(remaining) if item == ARRAY else item for item in pattern])


def pattern_text(pattern: Pattern) -> str:
    """An index as it was written, with a dot for each array."""

    def text(item: Any) -> str:
        if isinstance(item, slice):
            bounds = (item.start, item.stop, item.step)
            return ":".join("" if b is None else str(b) for b in bounds).removesuffix(":")
        return "..." if item is ... else "·" if item == ARRAY else str(item)

    items = pattern[:-1] if len(pattern) > 1 and pattern[-1] is ... else pattern
    return f"[{', '.join(map(text, items))}]"


def coordinate_grids(shape: Shape, device: str) -> list[Array]:
    """For each axis, every element's coordinate along it. They are broadcasts, so cost nothing."""
    xp = array_module(device)
    return [
        xp.broadcast_to(_count_to(n, xp).reshape((n,) + (1,) * (len(shape) - axis - 1)), shape)
        for axis, n in enumerate(shape)
    ]


@functools.lru_cache(maxsize=8)  # or a loop of n writes would count to n each time
def _count_to(n: int, xp: ArrayModule) -> Array:
    return xp.arange(n)


def _index_array(item: Any) -> Any:
    if isinstance(item, (list, tuple)) and any(isinstance(part, Tensor) for part in item):
        item = np.stack(item)  # of tensors, so it is a tensor
    elif not isinstance(item, Tensor) and not is_array(item):
        item = new_array(item)
        if item.size == 0:
            item = item.astype(np.intp)  # an empty list has no dtype of its own
    if item.dtype.kind not in "iub":
        raise IndexError(
            f"An index must hold integers or booleans, not {item.dtype}. Use .astype(int)."
        )
    return item


def _check_bounds(pattern: list[Any], arrays: list[Any], data: Array) -> None:
    """CuPy wraps an index that is out of range, so check those that are still on the host."""
    arrays = [array._data if isinstance(array, Tensor) else array for array in arrays]
    items = [item for item in join_index(tuple(pattern), arrays) if item is not None]
    widths = [item.ndim if is_array(item) and item.dtype == bool else 1 for item in items]
    axis = 0
    for item, width in zip(items, widths, strict=True):
        if isinstance(item, np.ndarray) and item.dtype != bool and axis < data.ndim:
            size = data.shape[axis]
            for outside in item[(item < -size) | (item >= size)][:1]:
                raise IndexError(
                    f"index {outside} is out of bounds for axis {axis} with size {size}"
                )
        axis += data.ndim - sum(widths) + 1 if item is Ellipsis else width
