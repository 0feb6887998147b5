"""The numbers of one value or gradient, as a reader lends them.

Each fact about them is worked out when it is first asked for, and a large array is reduced on the
device where it lives. `Numbers` keep their array alive, so a picture stores only their summary.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from .summaries import Shape, Summary, fits_whole, grid_for, kind_for
from .tiles import MAX_CELLS, tiles_of, tiling_for
from .words import format_number

Array: TypeAlias = Any  # NumPy's or CuPy's. NumPy's functions hand CuPy's arrays on to CuPy.

CHUNK = 1 << 18  # elements reduced at a time, so that no temporary is as large as the array


@dataclass
class Element:
    """One number of an array of `shape`."""

    index: tuple[int, ...]
    shape: Shape
    value: Any

    @property
    def place(self) -> str:
        return f"element {list(self.index)}" if self.index else ""


class Numbers:
    """An array, a plain number, or None for a gradient that is None.

    A reader may subclass it for what is costly to turn into an array, such as a sparse gradient.
    """

    sparse = False
    whole = True  # False if only a summary is left, so that there are no elements to compute with

    def __init__(self, array: Any) -> None:
        if type(array) is int and abs(array) >= 2**63:
            array = float(array)
        if array is not None and getattr(array, "size", 1) <= MAX_CELLS:
            array = to_host(array)  # one copy costs less than several waits for a GPU
        self.array: Array = array
        self.shape: Shape = getattr(array, "shape", ())
        self.is_none = array is None

    @cached_property
    def statistics(self) -> Summary:
        return statistics_of(self.array)

    @cached_property
    def summary(self) -> Summary:
        if self.is_none:
            return {"kind": "none"}
        kind = "stats" if self.sparse and not fits_whole(self.shape) else kind_for(self.shape)
        summary = {"kind": kind, "shape": list(self.shape), **self.statistics}
        if kind == "heatmap":
            summary["tiles"] = to_host(tiles_of(self.array, tiling_for(self.shape))).copy()
        elif kind == "numbers":
            flat, columns = to_host(self.array).reshape(-1).tolist(), grid_for(self.shape)[1]
            rows = [flat[start : start + columns] for start in range(0, len(flat), columns)]
            summary["values"] = [[json_safe(number) for number in row] for row in rows]
            summary["cells"] = [[format_number(number) for number in row] for row in rows]
        return summary

    @property
    def norm(self) -> float:
        """The Euclidean norm. It is not finite if any element is not."""
        return float(self.statistics["whole_norm"])

    @property
    def finite(self) -> bool:
        if not self.shape:  # a tenth of NumPy's time, and scalar graphs are the longest
            return self.is_none or math.isfinite(self.array)
        return bool(np.isfinite(self.array).all())

    @property
    def sample(self) -> Element | None:
        """The first element that is NaN or infinite, or else the first that is not zero."""
        if self.is_none or not self.array.size:
            return None
        first = int((self.array != 0 if self.finite else ~np.isfinite(self.array)).argmax())
        index = tuple(map(int, np.unravel_index(first, self.shape)))
        return Element(index, self.shape, to_host(self.array[index])[()])

    @property
    def fault(self) -> Element | None:
        """The first element that is NaN or infinite."""
        return None if self.finite else self.sample


class Summarised(Numbers):
    """Numbers whose array is gone, as after `viz.remember`. They have no sample."""

    whole = False

    def __init__(self, summary: Summary) -> None:
        self.summary = self.statistics = summary
        self.shape, self.is_none = tuple(summary["shape"]), False

    @property
    def finite(self) -> bool:
        return not self.summary["nonfinite"]


def to_host(array: Any) -> Array:
    return array.get() if hasattr(array, "get") else np.asarray(array)


def statistics_of(array: Array, more_zeros: bool = False) -> Summary:
    """The norms and the range. `more_zeros` says that the array is part of one that is sparse."""
    flat = array.reshape(-1)
    norm, beyond, nonfinite = 0.0, 0.0, 0
    extremes = [0.0] if more_zeros else []
    for start in range(0, flat.size, CHUNK):
        chunk = flat[start : start + CHUNK].astype("float64", copy=False)
        low, high = float(chunk.min()), float(chunk.max())
        if not (math.isfinite(low) and math.isfinite(high)):
            beyond += abs(low) + abs(high)
            size, chunk = chunk.size, chunk[np.isfinite(chunk)]
            nonfinite += size - chunk.size
            if not chunk.size:
                continue
            low, high = float(chunk.min()), float(chunk.max())
        extremes += [low, high]
        scale = max(-low, high) or 1.0  # or the squares would overflow, or round to zero
        with np.errstate(under="ignore"):
            norm = math.hypot(norm, scale * math.sqrt(float(((chunk / scale) ** 2).sum())))
    return {
        "norm": json_safe(norm if extremes or not nonfinite else math.nan),
        "whole_norm": json_safe(norm + beyond),
        "min": json_safe(min(extremes, default=math.nan)),
        "max": json_safe(max(extremes, default=math.nan)),
        "nonfinite": nonfinite,
        "zero": bool(extremes) and not norm and not nonfinite,
    }


def json_safe(number: Any) -> Any:
    if isinstance(number, int):
        return number
    return float(number) if math.isfinite(number) else str(float(number))
