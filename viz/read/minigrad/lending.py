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
from ...model.summaries import Summary, fits_whole
from .sparse_rows import row_tables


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
        rows = {} if self._table is None else {"rows": row_tables(self._table)}
        return super().summary | rows

    @property
    def finite(self) -> bool:
        return Numbers(self._values).finite

    @property
    def sample(self) -> Element | None:
        if self._table is None and not self.finite:
            return Numbers(self.array).sample
        element = Numbers(self._values).sample
        if element is None:
            return None
        index = element.index
        if self._table is not None:
            index = (int(self._index[0][index[0]]), *index[1:])
        return Element(index, self.shape, element.value)
