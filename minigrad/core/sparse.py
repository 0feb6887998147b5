"""Gradients that touch only part of their tensor.

`Scatter` is the gradient of an index: it lives only until an accumulator adds it in place.
`SparseRows` is the gradient of an embedding lookup, and can stay sparse all the way to `.grad`.
Paddle calls it SelectedRows; PyTorch uses a sparse COO tensor.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from . import views
from .devices import Shape, array_module, device_of, module_of
from .op import OPS, Value
from .tensor import Tensor, unwrap, wrap


class Scatter(NamedTuple):
    """Zeros of `shape`, but for `values` added at `index`."""

    index: Any
    values: Value
    shape: Shape

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    def add_to(self, dense: Value) -> None:
        if isinstance(dense, Tensor):
            views.write(dense, self.index, self.values, "add_at")
        elif all(item is None or isinstance(item, (int, slice, type(...))) for item in self.index):
            dense[self.index] += self.values
        else:  # an index array may repeat, and += would count a repeat only once
            module_of(dense).add.at(dense, self.index, self.values)

    def to_dense(self) -> Value:
        zeros = module_of(unwrap(self.values)).zeros(self.shape, self.dtype)
        dense = Tensor(zeros) if isinstance(self.values, Tensor) else zeros
        self.add_to(dense)
        return dense


class Zeros(NamedTuple):
    """A gradient of zeros, which is allocated only if its accumulator gets nothing else."""

    shape: Shape = ()
    dtype: Any = None
    device: str = "cpu"
    recorded: bool = False

    def to_dense(self) -> Value:
        zeros = array_module(self.device).zeros(self.shape, self.dtype)
        return Tensor(zeros) if self.recorded else zeros


ZEROS = Zeros()  # a rule may return this, and the engine fills in the rest


class SparseRows:
    """A table of `height` rows, all zero but for `values[i]` added to row `rows[i]`.

    Rows may repeat, and come in any order.
    """

    __array_ufunc__ = None  # makes `array + table` call __radd__

    def __init__(self, rows: Any, values: Any, height: int) -> None:
        self.values = values if isinstance(values, Tensor) else Tensor(values)
        self.height = operator.index(height)
        rows = Tensor(rows)
        if rows.ndim != 1 or (rows.dtype.kind not in "iu" and rows.size):
            raise TypeError(f"rows must be a list of integers, not {rows.dtype} of {rows.shape}.")
        if self.values.shape[:1] != rows.shape:
            raise ValueError(
                f"There are {len(rows)} rows, but values has shape {self.values.shape}. Give one "
                "slice of values for each row."
            )
        check_rows(rows.numpy(), self.height)
        self.rows = rows.astype(np.int64).to(self.values.device)

    @classmethod
    def unchecked(cls, rows: Value, values: Value, height: int) -> SparseRows:
        """For rows that are known to be valid: a check would make the host wait for the GPU."""
        table = cls.__new__(cls)
        table.rows, table.values = (x if isinstance(x, Tensor) else wrap(x) for x in (rows, values))
        table.height = height
        return table

    @property
    def shape(self) -> Shape:
        return (self.height, *self.values._data.shape[1:])

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    @property
    def device(self) -> str:
        return self.values.device

    def to_dense(self) -> Tensor:
        """The whole table, as a tensor."""
        dense: Tensor = Scatter((self.rows,), self.values, self.shape).to_dense()
        return dense

    def merged(self) -> SparseRows:
        """The same table with each row once, in rising order."""
        rows, places = array_module(self.device).unique(self.rows.data, return_inverse=True)
        values = Scatter((wrap(places),), self.values, (len(rows), *self.shape[1:])).to_dense()
        return SparseRows.unchecked(rows, values, self.height)

    def to(self, device: str) -> SparseRows:
        """The same table on `device`."""
        return SparseRows.unchecked(self.rows.to(device), self.values.to(device), self.height)

    def __add__(self, other: Any) -> Any:
        if isinstance(other, SparseRows):
            return join_tables([self, other])
        dense = other if isinstance(other, Tensor) else Tensor(other)
        require_same_shape(self, dense)
        return self.to_dense() + dense

    __radd__ = __add__

    def __mul__(self, factor: float) -> SparseRows:
        if np.ndim(factor):
            raise TypeError("SparseRows can be scaled by a number only. Use .to_dense() first.")
        return SparseRows.unchecked(self.rows, self.values * factor, self.height)

    __rmul__ = __mul__

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        raise TypeError("This gradient is SparseRows. Use .to_dense(), or its .rows and .values.")

    def __repr__(self) -> str:
        return f"SparseRows(rows={self.rows}, values={self.values}, height={self.height})"


def as_dense(gradient: Any) -> Any:
    """SparseRows as a tensor, and anything else as it is."""
    return gradient.to_dense() if isinstance(gradient, SparseRows) else gradient


def check_rows(rows: Any, height: int) -> None:
    if device_of(rows) == "cpu" and np.size(rows) and not 0 <= rows.min() <= rows.max() < height:
        outside = rows[(rows < 0) | (rows >= height)][0]
        raise IndexError(
            f"Row {outside} is outside a table of height {height}. Rows run from 0 to {height - 1}."
        )


def require_same_shape(first: Any, second: Any) -> None:
    if first.shape != second.shape:
        raise ValueError(
            f"Gradients of shapes {first.shape} and {second.shape} cannot be added: both must "
            "have the same height and width."
        )


def join_tables(tables: Sequence[SparseRows]) -> SparseRows:
    """The sum of sparse tables is their rows, one after another, on the first one's device."""
    first = tables[0]
    for table in tables:
        require_same_shape(first, table)
    rows = OPS["concatenate"](*(table.rows.to(first.device) for table in tables), axis=0)
    values = OPS["concatenate"](*(table.values.to(first.device) for table in tables), axis=0)
    return SparseRows.unchecked(rows, values, first.height)
