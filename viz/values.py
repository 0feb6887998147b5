"""What a picture can show of a value: its numbers, a heat map, or its norm and range.

A summary is a small dict that JSON can carry, so nan, inf and -inf are strings in it. It holds
no reference to the array, and a large array is reduced on the device where it lives.
"""

import math
from typing import Any, TypeAlias

import numpy as np

from ..autograd.index import coordinate_grids
from ..autograd.sparse import Scatter, SparseRows
from ..core.devices import Array, Shape, device_of, is_array, module_of, move
from ..core.tensor import unwrap
from .rows import row_tables

Summary: TypeAlias = dict[str, Any]

MAX_NUMBERS = 12
MAX_SIDE = 32  # of a heat map
NUMBERS_IN_A_ROW = 4  # a longer vector wraps
CHUNK = 1 << 18  # elements reduced at a time, so that no temporary is as large as the array


def summarise(value: Any) -> Summary:
    """Describe a number, array, Tensor, SparseRows, Scatter or None.

    `kind` is "none", "numbers", "heatmap" or "stats". All but "none" have `shape`, `zero`,
    `nonfinite` (a count), and the `norm`, `min` and `max` of the finite elements. "numbers" and
    "heatmap" have `values`, as rows; "numbers" has `cells` too, the same rows as text. That of
    SparseRows also has `rows` (see rows.py).
    """
    if value is None:
        return {"kind": "none"}
    if isinstance(value, SparseRows):
        return {**_summarise_sparse(value), "rows": row_tables(value, _row_text)}
    if isinstance(value, Scatter):
        return _summarise_sparse(value)
    array = unwrap(value)
    if not is_array(array):
        array = np.asarray(array, float if type(array) is int and abs(array) >= 2**63 else None)
    kind = kind_for(array.shape)
    if kind != "stats":
        array = move(array, "cpu")
    summary = {"kind": kind, "shape": list(array.shape), **_statistics(array)}
    if kind != "stats":
        flat, columns = array.reshape(-1).tolist(), grid_for(array.shape)[1]
        rows = [flat[start : start + columns] for start in range(0, len(flat), columns)]
        summary["values"] = [[_json_safe(number) for number in row] for row in rows]
        if kind == "numbers":
            summary["cells"] = [[format_number(number) for number in row] for row in rows]
    return summary


def kind_for(shape: Shape) -> str:
    """How a value of this shape is shown."""
    if math.prod(shape) <= MAX_NUMBERS:
        return "numbers"
    return "heatmap" if max(grid_for(shape)) <= MAX_SIDE else "stats"


def grid_for(shape: Shape) -> tuple[int, int]:
    """Rows and columns on the page: the last axis runs across, and all the others down."""
    size = math.prod(shape)
    if not size or not shape:
        return size, 1
    wraps = len(shape) == 1 and NUMBERS_IN_A_ROW < size <= MAX_NUMBERS
    columns = NUMBERS_IN_A_ROW if wraps else shape[-1]
    return math.ceil(size / columns), columns


def _summarise_sparse(value: SparseRows | Scatter) -> Summary:
    shape = tuple(value.shape)
    if isinstance(value, SparseRows):
        index, values = (value.rows.data,), value.values.data
    else:
        index, values = tuple(map(unwrap, value.index)), unwrap(value.values)
    if kind_for(shape) != "stats":
        return summarise(Scatter(index, values, shape).to_dense())
    # Add up what lands on the same element, at a cost that follows the part touched.
    xp = module_of(values)
    if isinstance(value, SparseRows):
        places = index[0]
    elif any(map(is_array, index)):
        axes = [grid[index] for grid in coordinate_grids(shape, device_of(values))]
        places = xp.ravel_multi_index(tuple(axes), shape).reshape(-1)
        values = xp.broadcast_to(values, axes[0].shape).reshape(-1)
    else:
        places = None
    if places is not None:
        unique, slots = xp.unique(places, return_inverse=True)
        values = Scatter((slots,), values, (len(unique), *values.shape[1:])).to_dense()
    statistics = _statistics(values, more_zeros=values.size < math.prod(shape))
    return {"kind": "stats", "shape": list(shape), **statistics}


def _row_text(row: Array) -> str:
    if 0 < row.size <= NUMBERS_IN_A_ROW:
        return "  ".join(map(format_number, row.reshape(-1).tolist()))
    return ", ".join(describe(_statistics(row))[::2]) or "empty"


def _statistics(array: Array, more_zeros: bool = False) -> Summary:
    xp, flat = module_of(array), array.reshape(-1)
    norm, nonfinite = 0.0, 0
    extremes = [0.0] if more_zeros else []
    for start in range(0, flat.size, CHUNK):
        chunk = flat[start : start + CHUNK]
        finite = chunk[xp.isfinite(chunk)].astype("float64", copy=False)
        nonfinite += chunk.size - finite.size
        if finite.size:
            low, high = float(finite.min()), float(finite.max())
            extremes += [low, high]
            scale = max(-low, high) or 1.0  # squares of exploding gradients would overflow
            with np.errstate(under="ignore"):
                norm = math.hypot(norm, scale * math.sqrt(float(((finite / scale) ** 2).sum())))
    return {
        "norm": _json_safe(norm if extremes or not nonfinite else math.nan),
        "min": _json_safe(min(extremes, default=math.nan)),
        "max": _json_safe(max(extremes, default=math.nan)),
        "nonfinite": nonfinite,
        "zero": bool(extremes) and not norm and not nonfinite,
    }


def _json_safe(number: Any) -> Any:
    if isinstance(number, int):
        return number
    return float(number) if math.isfinite(number) else str(float(number))


def format_number(number: Any) -> str:
    """Four significant digits, or fewer where they would be long. Whole numbers stay whole."""
    if isinstance(number, (str, int)):
        return str(number)
    number = float(number) + 0.0  # minus zero is zero
    if 1e3 <= abs(number) < 1e6:
        return f"{number:.0f}"
    digits = 4 if 0.1 <= abs(number) < 1e3 else 3
    if 0 < abs(number) < 1e-3:
        mantissa, exponent = f"{number:.2e}".split("e")
        return f"{float(mantissa):g}e{int(exponent)}"
    return f"{number:.{digits}g}".replace("e+0", "e").replace("e+", "e")


def describe(summary: Summary) -> list[str]:
    """The norm and range, as short lines."""
    if summary["zero"]:
        return ["all zero"]
    norm, low, high = (format_number(summary[key]) for key in ("norm", "min", "max"))
    same = summary["min"] == summary["max"] and not summary["nonfinite"]
    lines = [] if low == "nan" else [f"norm {norm}", f"all {low}" if same else f"{low} to {high}"]
    return lines + [f"{summary['nonfinite']} nan or inf"] * bool(summary["nonfinite"])


def as_text(summary: Summary) -> str:
    """A summary on one line: `3`, `[[1, 2], [3, 4]]` or `(40, 40): norm 12.5, -1 to 1`."""
    if summary["kind"] == "none":
        return "None"
    shape = tuple(summary["shape"])
    if summary["kind"] != "numbers":
        return f"{shape}: {', '.join(describe(summary))}"
    parts: list[str] = [cell for row in summary["cells"] for cell in row]
    for size in reversed(shape) if parts else ():
        parts = [f"[{', '.join(parts[i : i + size])}]" for i in range(0, len(parts), size)]
    return parts[0] if parts else "[]"
