"""What a picture can show of a value: its numbers or its tiles, and its norm and range.

A summary is a small dict, in which nan, inf and -inf are strings, as JSON needs them. It holds no
reference to the array. Its `kind` is "none", "numbers", "heatmap", or "stats" for a large sparse
gradient.

    shape, zero      in all but "none"
    nonfinite        how many elements are nan or inf
    norm, min, max   of the finite elements
    whole_norm       of all the elements, so nan or inf if any of them is
    tiles            in "heatmap": a NumPy array, as tiles.py makes it
    values           in "numbers": the elements, as rows
    cells            in "numbers": the same rows, as text
    rows             of a sparse gradient: its touched rows, as "sent" and as "merged"
"""

import math
from typing import Any, TypeAlias

from .tiles import MAX_CELLS
from .words import format_number

Record: TypeAlias = dict[str, Any]  # anything that goes to the browser as JSON
Summary: TypeAlias = Record
Shape: TypeAlias = tuple[int, ...]

MAX_NUMBERS = 12
NUMBERS_IN_A_ROW = 4  # a longer vector wraps

# A box may also hold one of these, in place of a value or a gradient.
NOT_YET: Summary = {"kind": "not computed yet"}
NOT_KEPT: Summary = {"kind": "not kept"}


def kind_for(shape: Shape) -> str:
    """How a value of this shape is shown."""
    return "numbers" if math.prod(shape) <= MAX_NUMBERS else "heatmap"


def fits_whole(shape: Shape) -> bool:
    """Whether a summary has every element."""
    return math.prod(shape) <= MAX_CELLS


def grid_for(shape: Shape) -> tuple[int, int]:
    """Rows and columns of numbers: the last axis runs across, and all the others down."""
    size = math.prod(shape)
    if not size or not shape:
        return size, 1
    wraps = len(shape) == 1 and NUMBERS_IN_A_ROW < size <= MAX_NUMBERS
    columns = NUMBERS_IN_A_ROW if wraps else shape[-1]
    return math.ceil(size / columns), columns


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
