"""Gradients that touch only part of their tensor.

`Scatter` is the gradient of an index: it lives only until an accumulator adds it in place.
`SparseRows` is the gradient of an embedding lookup, and can stay sparse all the way to `.grad`.
Paddle calls it SelectedRows; PyTorch uses a sparse COO tensor.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..core.accumulators import Gradient, Sparse
from ..core.devices import Array, Shape, Value, array_module, device_of, module_of
from ..core.modes import current
from ..core.tensor import Tensor, public, unwrap, wrap
from .modes import switch


@dataclass(eq=False)
class Scatter(Sparse):
    """Zeros of `shape`, but for `values` added at `index`."""

    index: Any
    values: Value
    shape: Shape

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    @property
    def device(self) -> str:
        return device_of(unwrap(self.values))

    def add_to(self, dense: Value) -> None:
        if isinstance(dense, Tensor):
            dense._add_at(self.index, self.values)
        elif all(item is None or isinstance(item, (int, slice, type(...))) for item in self.index):
            dense[self.index] += self.values
        else:  # an index array may repeat, and += would count a repeat only once
            module_of(dense).add.at(dense, self.index, self.values)

    def to_dense(self) -> Value:
        zeros = module_of(unwrap(self.values)).zeros(self.shape, self.dtype)
        dense = Tensor(zeros) if isinstance(self.values, Tensor) else zeros
        self.add_to(dense)
        return dense

    dense = settled = to_dense

    def added_to(self, total: Gradient, owned: bool) -> Gradient:
        if isinstance(total, (Zeros, SparseRows)):
            return total.added_to(self, False)
        total = total.to_dense() if isinstance(total, Scatter) else total if owned else total.copy()
        self.add_to(total)
        return total

    def fitted(self, input: Any) -> Scatter:
        _require_shape(self, input)
        same = self.dtype == input.dtype
        return self if same else replace(self, values=self.values.astype(input.dtype))


@dataclass
class Zeros(Sparse):
    """A gradient of zeros, which is allocated only if its value gets nothing else."""

    shape: Shape = ()
    dtype: Any = None
    device: str = "cpu"

    def dense(self) -> Value:
        zeros = array_module(self.device).zeros(self.shape, self.dtype)
        return wrap(zeros) if current.mode.grad_enabled else zeros

    settled = dense

    def added_to(self, total: Gradient, owned: bool) -> Gradient:
        return total if owned or isinstance(total, Sparse) else total.copy()

    def fitted(self, input: Any) -> Zeros:
        return Zeros(input.shape, input.dtype, input.device)


ZEROS = Zeros()  # a rule may return this, and the engine fills in the rest


class SparseRows(Sparse):
    """A table of `height` rows, all zero but for `values[i]` added to row `rows[i]`.

    Rows may repeat, and come in any order. They run from 0 to `height - 1`, and a negative one is
    refused. The table can be added to a tensor or to another table, and multiplied or divided by a
    number. Every optimiser takes it as a gradient.
    """

    __array_ufunc__ = None  # makes `array + table` call __radd__
    # A sum is joined only when it is read: joining at each arrival would copy the early rows each
    # time. Until then this holds its terms, as (the terms before, the last table).
    _terms: Any = None
    _recorded = False  # whether the pass that made that sum was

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
        vars(table).update(rows=public(rows), values=public(values), height=height)
        return table

    @cached_property
    def rows(self) -> Tensor:
        """The row numbers, as a tensor."""
        return self._joined().rows

    @cached_property
    def values(self) -> Tensor:
        """What is added to each of `rows`, as a tensor."""
        return self._joined().values

    def _joined(self) -> SparseRows:
        table = switch(grad_enabled=self._recorded, tracer=None).run(self.copy)
        vars(self).update(rows=table.rows, values=table.values, _terms=None)
        return self

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self._joined() if self._terms else self)[name] = value

    @property
    def _some_values(self) -> Tensor:
        return terms[1].values if (terms := self._terms) else self.values

    @property
    def shape(self) -> Shape:
        """The shape of the whole table."""
        return (self.height, *self._some_values._data.shape[1:])

    @property
    def dtype(self) -> Any:
        """The dtype of `values`."""
        return self._some_values.dtype

    @property
    def device(self) -> str:
        """The device of `values`."""
        return self._some_values.device

    def copy(self) -> SparseRows:
        """The same table, in memory of its own."""
        tables, terms = [], self._terms or (None, self)
        while terms:
            terms, table = terms
            tables.append(table)
        return join_tables(tables[::-1])

    def to_dense(self) -> Tensor:
        """The whole table, as a tensor."""
        dense: Tensor = Scatter((self.rows,), self.values, self.shape).to_dense()
        return dense

    def astype(self, dtype: Any) -> SparseRows:
        """The same table with values of `dtype`."""
        return SparseRows.unchecked(self.rows, self.values.astype(dtype), self.height)

    def merged(self) -> SparseRows:
        """The same table with each row once, in rising order."""
        rows, places = array_module(self.device).unique(self.rows._numbers(), return_inverse=True)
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

    def __sub__(self, other: Any) -> Any:
        return self + (other if isinstance(other, (Tensor, SparseRows)) else Tensor(other)) * -1

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __neg__(self) -> SparseRows:
        return self * -1

    def __mul__(self, factor: Any) -> SparseRows:
        return SparseRows.unchecked(self.rows, self.values * _one_number(factor), self.height)

    __rmul__ = __mul__

    def __truediv__(self, divisor: Any) -> SparseRows:
        return SparseRows.unchecked(self.rows, self.values / _one_number(divisor), self.height)

    # What the engine asks of a sparse gradient

    settled = copy

    def dense(self) -> Value:
        """For the engine: the whole table, as an array unless the pass is recorded."""
        return self.to_dense() if current.mode.grad_enabled else self.to_dense()._data

    def added_to(self, total: Gradient, owned: bool) -> Gradient:
        """For the engine: `total` plus this table. It may change a `total` that is owned."""
        if isinstance(total, Zeros):
            return self
        if isinstance(total, SparseRows):
            borrowed = not (owned or total._terms or current.mode.grad_enabled)
            both = SparseRows.__new__(SparseRows)
            earlier = total._terms or (None, total.copy() if borrowed else total)
            both.height, both._recorded = self.height, current.mode.grad_enabled
            both._terms = earlier, self
            return both
        rows, values = self.rows, self.values
        if not isinstance(getattr(total, "values", total), Tensor):  # this pass runs on arrays
            rows, values = rows._data, values._data
        return Scatter((rows,), values, self.shape).added_to(total, owned)

    def adder(self, dense: Array) -> Callable[[], None]:
        """For the engine: a function that adds this table to `dense` once, however often run."""
        before = dense[self.rows._data]

        def add() -> None:
            dense[self.rows._data] = before
            self.added_to(dense, owned=True)

        return add

    def fitted(self, input: Any) -> SparseRows:
        """For the engine: this table in the dtype of `input`, whose shape it must have."""
        _require_shape(self, input)
        return self if self.dtype == input.dtype else self.astype(input.dtype)

    def __getstate__(self) -> dict[str, Any]:
        return {"rows": self.rows, "values": self.values, "height": self.height}

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        raise TypeError("This gradient is SparseRows. Use .to_dense(), or its .rows and .values.")

    def __repr__(self) -> str:
        return f"SparseRows(rows={self.rows}, values={self.values}, height={self.height})"


def as_dense(gradient: Any) -> Any:
    """SparseRows as a tensor, and anything else as it is."""
    return gradient.to_dense() if isinstance(gradient, SparseRows) else gradient


def _one_number(value: Any) -> Any:
    if np.ndim(value):
        raise TypeError("SparseRows can be scaled by a number only. Use .to_dense() first.")
    return value


def _require_shape(gradient: Scatter | SparseRows, input: Any) -> None:
    if gradient.shape != input.shape:
        raise ValueError(
            f"a gradient of shape {gradient.shape} for an input of shape {input.shape}"
        )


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
    rows = np.concatenate([table.rows.to(first.device) for table in tables])
    values = np.concatenate([table.values.to(first.device) for table in tables])
    return SparseRows.unchecked(rows, values, first.height)
