"""Sparse rows as two small tables: the rows as they were sent, and merged at their places.

The work follows the rows touched, never the table's height.
"""

from typing import Any

from ....autograd.sparse import Scatter, SparseRows
from ....core.devices import Array, module_of
from ...model.numbers import statistics_of
from ...model.summaries import NUMBERS_IN_A_ROW, describe
from ...model.words import format_number

ROWS_SHOWN = 8  # of the touched rows, in each table
FULL_HEIGHT = 12  # in a taller table, a run of untouched rows takes one line

TableRow = dict[str, Any]  # `row` and `text`; `lit` if touched; a `note` if repeated


def row_tables(table: SparseRows) -> dict[str, Any]:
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
