"""A value that was used several times gets several gradients. An accumulator adds them up.

A contribution is *owned* if nobody else holds it, so its buffer may be reused, or *borrowed*, and
must not change. These are Paddle's EagerGradientAccumulator and SortedGradientAccumulator;
PyTorch's InputBuffer is an eager one.
"""

from __future__ import annotations

from typing import Any, TypeAlias

from numpy import ndarray

from .devices import device_of, is_array, module_of, move
from .meta import AutogradMeta
from .modes import switch
from .sparse import Scatter, SparseRows, Zeros, join_tables, require_same_shape
from .tensor import Tensor, unwrap

# An array, or a tensor if the pass is itself recorded; Scatter, SparseRows or Zeros; or None.
Gradient: TypeAlias = Any


class EagerAccumulator:
    """Adds each contribution as it arrives."""

    _zeros: Zeros | None = None
    summed: list[tuple[int, int]] | None = None  # a watcher's list, for who was added in what order

    def __init__(self, expected: int) -> None:
        self.expected = expected
        self.count = 0  # contributions so far
        self.owned = False  # whether the sum's buffer is ours
        self._sum: Gradient = None
        self._tables: list[SparseRows] | None = None

    @property
    def complete(self) -> bool:
        return self.count == self.expected

    def add(
        self, gradient: Gradient, owned: bool = False, sequence: int = 0, slot: int = 0
    ) -> None:
        """Take the gradient that node number `sequence` sends to its input `slot`."""
        if self.count or type(gradient) is not ndarray or gradient.dtype.kind != "f":
            self._admit(gradient)
            self._add(gradient, owned)
        else:  # most values are used once, and then there is nothing to add
            self._sum, self.owned = gradient, owned
        self.count += 1
        if self.summed is not None:
            self.summed.append((sequence, slot))

    def _admit(self, gradient: Gradient) -> None:
        if self.count == self.expected:
            raise RuntimeError(f"This accumulator already has all {self.expected} contributions.")
        if gradient is not None and gradient.dtype.kind != "f":
            raise TypeError(f"A gradient must hold floats, not {gradient.dtype}.")

    def _add(self, gradient: Gradient, owned: bool) -> None:
        if gradient is None:
            return
        if type(gradient) is Zeros:
            self._zeros = gradient
        elif type(gradient) is SparseRows:
            # Joined once, at the end: joining at each arrival would copy the early rows each time.
            if self._tables is None:
                self._tables = []
            else:
                require_same_shape(self._tables[0], gradient)
            self._tables.append(gradient)
        elif self._sum is not None:
            self._sum, self.owned = add_gradients(self._sum, gradient, self.owned, owned), True
        elif type(gradient) is Scatter:
            self._sum, self.owned = gradient.to_dense(), True
        else:
            self._sum, self.owned = gradient, owned

    def total(self) -> Gradient:
        """The sum so far. It is sparse only if every contribution was."""
        if self._tables is None:
            if self._sum is None and self._zeros is not None:
                return self._zeros.to_dense()
            return self._sum
        rows = join_tables(self._tables)
        if self._sum is None:
            self.owned = True
            return rows
        return add_gradients(self._sum, rows)


class SortedAccumulator(EagerAccumulator):
    """Waits for all contributions, then adds them latest op first, ties by input slot.

    Floating-point addition depends on its order. This sum does not depend on that of arrival.
    """

    def __init__(self, expected: int) -> None:
        super().__init__(expected)
        self._waiting: list[tuple[int, int, Gradient, bool]] = []

    def add(
        self, gradient: Gradient, owned: bool = False, sequence: int = 0, slot: int = 0
    ) -> None:
        self._admit(gradient)
        if gradient is not None:
            if self._waiting:
                require_same_shape(self._waiting[0][2], gradient)
            self._waiting.append((sequence, slot, gradient, owned))
        self.count += 1
        if self.complete:
            self._waiting.sort(key=lambda entry: (-entry[0], entry[1]))
            for sequence, slot, gradient, owned in self._waiting:
                self._add(gradient, owned)
                if self.summed is not None:
                    self.summed.append((sequence, slot))
            self._waiting.clear()


ACCUMULATORS = {"eager": EagerAccumulator, "sorted": SortedAccumulator}


def use_accumulator(kind: str) -> switch:
    """Sum gradients with the "eager" or the "sorted" accumulator in this `with` block."""
    if kind not in ACCUMULATORS:
        raise ValueError(f"There is no {kind!r} accumulator. Choose 'eager' or 'sorted'.")
    return switch(accumulator=kind)


def add_gradients(
    total: Gradient, gradient: Gradient, total_owned: bool = False, gradient_owned: bool = False
) -> Gradient:
    """`total + gradient`, on the device of `total`, in a buffer that the caller then owns."""
    for term in (total, gradient):
        if not (is_array(term) or isinstance(term, (Tensor, Scatter, SparseRows))):
            raise TypeError(f"A gradient must be on 'cpu' or 'cuda', not a {type(term).__name__}.")
        if term.dtype.kind != "f":
            raise TypeError(f"A gradient must hold floats, not {term.dtype}.")
    require_same_shape(total, gradient)
    device = total.device if isinstance(total, (Tensor, SparseRows)) else device_of(total)
    if isinstance(gradient, (Tensor, SparseRows)):
        gradient = gradient.to(device)
    elif is_array(gradient) and device_of(gradient) != device:
        gradient, gradient_owned = move(gradient, device), True

    if isinstance(total, SparseRows):
        if isinstance(gradient, SparseRows):
            return join_tables([total, gradient])
        total, gradient, total_owned = gradient, total, gradient_owned
    if isinstance(gradient, SparseRows):
        rows, values = gradient.rows, gradient.values
        if not isinstance(total, Tensor):
            rows, values = rows._data, values._data
        gradient = Scatter((rows,), values, gradient.shape)
    if isinstance(gradient, Scatter):
        total = total if total_owned else own(total)
        gradient.add_to(total)
        return total

    if isinstance(total, Tensor) or isinstance(gradient, Tensor):
        return total + gradient  # a recorded sum
    if total.dtype == gradient.dtype:
        if total_owned:
            total += gradient
            return total
        if gradient_owned:
            gradient += total  # the same bits: addition commutes
            return gradient
    return module_of(total).asarray(total + gradient)


def own(gradient: Gradient) -> Gradient:
    """A copy that nobody else holds."""
    if isinstance(gradient, SparseRows):
        return join_tables([gradient])
    return gradient.copy()


def like(gradient: Gradient, recorded: bool) -> Gradient:
    """The gradient as the pass wants it: a tensor if the pass is recorded, or else an array."""
    if not recorded:
        return unwrap(gradient)
    return Tensor(gradient) if is_array(gradient) else gradient


def as_gradient(value: Any, meta: AutogradMeta, what: str) -> Tensor | SparseRows:
    """A gradient that the user supplied for `meta`, checked and given its dtype."""
    if not isinstance(value, (Tensor, SparseRows)):
        value = Tensor(value, dtype=meta.dtype, device=None if is_array(value) else meta.device)
    if value.shape != meta.shape:
        raise RuntimeError(
            f"{what} has shape {value.shape}, but its tensor has shape {meta.shape}. A gradient "
            "has one number for each element of its tensor."
        )
    if value.device != meta.device:
        raise RuntimeError(
            f"{what} is on {value.device!r}, but its tensor is on {meta.device!r}. Move it with "
            f".to({meta.device!r})."
        )
    if value.dtype == meta.dtype:
        return value
    if isinstance(value, SparseRows):
        return SparseRows.unchecked(value.rows, value.values.astype(meta.dtype), value.height)
    return value.astype(meta.dtype)
