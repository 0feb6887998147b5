"""minigrad's tensors, arrays and sparse gradients as `Numbers`.

The work on a sparse gradient follows the part that it touches, never its full size.
"""

import math
from functools import cached_property
from typing import Any

from ....autograd.index import coordinate_grids
from ....autograd.sparse import Scatter, SparseRows
from ....core.devices import Array, device_of, is_array, module_of
from ....core.tensor import unwrap
from ...model.numbers import Element, Numbers, Summarised, statistics_of
from ...model.summaries import NUMBERS_IN_A_ROW, Summary, describe, fits_whole
from ...model.words import format_number

ROWS_SHOWN = 8  # of the touched rows, in each table
FULL_HEIGHT = 12  # in a taller table, a run of untouched rows takes one line

TableRow = dict[str, Any]  # `row` and `text`; `lit` if touched; a `note` if repeated


def lend(value: Any) -> Numbers:
    """Of a number, an array, a Tensor, a sparse gradient, None, or a summary that was kept."""
    if isinstance(value, (SparseRows, Scatter)):
        return SparseNumbers(value)
    return Summarised(value) if isinstance(value, dict) else Numbers(unwrap(value))


def summarise(value: Any) -> Summary:
    return lend(value).summary


class SparseNumbers(Numbers):
    sparse, is_none = True, False

    def __init__(self, gradient: SparseRows | Scatter) -> None:
        self._table = gradient if isinstance(gradient, SparseRows) else None
        index = (gradient.rows,) if isinstance(gradient, SparseRows) else gradient.index
        self._index, self._values = tuple(map(unwrap, index)), unwrap(gradient.values)
        self.shape = tuple(gradient.shape)

    @cached_property
    def array(self) -> Array:
        return Scatter(self._index, self._values, self.shape).to_dense()

    @cached_property
    def statistics(self) -> Summary:
        if fits_whole(self.shape):
            return statistics_of(self.array)
        values = self._merged()
        return statistics_of(values, more_zeros=values.size < math.prod(self.shape))

    def _merged(self) -> Array:
        """The values, with those that land on the same element added up."""
        index, values, xp = self._index, self._values, module_of(self._values)
        if self._table is not None:
            places = index[0]
        elif any(map(is_array, index)):
            axes = [grid[index] for grid in coordinate_grids(self.shape, device_of(values))]
            places = xp.ravel_multi_index(tuple(axes), self.shape).reshape(-1)
            values = xp.broadcast_to(values, axes[0].shape).reshape(-1)
        else:
            return values
        unique, slots = xp.unique(places, return_inverse=True)
        return Scatter((slots,), values, (len(unique), *values.shape[1:])).to_dense()

    @cached_property
    def summary(self) -> Summary:
        rows = {} if self._table is None else {"rows": _row_tables(self._table)}
        return super().summary | rows

    @property
    def finite(self) -> bool:
        return Numbers(self._values).finite

    @property
    def sample(self) -> Element | None:
        if self._table is None and not self.finite:
            return Numbers(self.array).sample
        if (element := Numbers(self._values).sample) is None:
            return None
        index = element.index
        if self._table is not None:
            index = (int(self._index[0][index[0]]), *index[1:])
        return Element(index, self.shape, element.value)


def _row_tables(table: SparseRows) -> dict[str, Any]:
    """Two small tables: the rows as they were sent, and merged at their places."""
    rows, values = table.rows._data, table.values._data
    unique, places, counts = module_of(rows).unique(rows, return_inverse=True, return_counts=True)
    sums = Scatter((places,), values, (len(unique), *values.shape[1:])).to_dense()

    def touched(row: Array, value: Array, note: str) -> TableRow:
        return {"row": str(int(row)), "text": _row_text(value), "lit": True, "note": note}

    def untouched(start: int, stop: int) -> list[TableRow]:
        if table.height <= FULL_HEIGHT:
            return [_quiet(str(row), "0") for row in range(start, stop)]
        return [_quiet(_span(start, stop), "0")] * (start < stop)

    sent = [
        touched(rows[i], values[i], "repeat" * bool(counts[places[i]] > 1))
        for i in range(min(len(rows), ROWS_SHOWN))
    ]
    if len(rows) > ROWS_SHOWN:
        sent.append(_quiet("…", f"{len(rows) - ROWS_SHOWN:,} more"))

    shown = len(unique) if table.height <= FULL_HEIGHT else min(len(unique), ROWS_SHOWN)
    merged, start = [], 0
    for i in range(shown):
        note = f"sum of {int(counts[i])}" * bool(counts[i] > 1)
        merged += [*untouched(start, int(unique[i])), touched(unique[i], sums[i], note)]
        start = int(unique[i]) + 1
    if shown < len(unique):
        merged.append(_quiet(_span(start, table.height), f"{len(unique) - shown:,} more touched"))
    else:
        merged += untouched(start, table.height)
    return {
        "sent": {"title": f"{len(rows):,} sent", "lines": sent},
        "merged": {"title": f"merged: {len(unique):,} of {table.height:,} rows", "lines": merged},
    }


def _row_text(row: Array) -> str:
    if 0 < row.size <= NUMBERS_IN_A_ROW:
        return "  ".join(map(format_number, row.reshape(-1).tolist()))
    return ", ".join(describe(statistics_of(row))[::2]) or "empty"


def _quiet(row: str, text: str) -> TableRow:
    return {"row": row, "text": text, "lit": False, "note": ""}


def _span(start: int, stop: int) -> str:
    return str(start) if stop == start + 1 else f"{start} to {stop - 1}"
