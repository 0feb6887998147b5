"""A value that was used several times gets several gradients. An accumulator adds them up.

A gradient is *owned* if nobody else holds it, so its buffer may be reused, or *borrowed*, and must
not change. These are Paddle's EagerGradientAccumulator and SortedGradientAccumulator; PyTorch's
InputBuffer is an eager one.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from .devices import Array, as_array, device_of, is_array, module_of, move

# An array, or for a 0-d value one of NumPy's numbers, which are ten times as quick; a tensor, if
# the pass is itself recorded; a Sparse; or None, if nothing arrived.
Gradient: TypeAlias = Any


class Sparse:
    """A gradient that is mostly zeros and does not store them, as that of `x[3]` is."""

    dense: Callable[[], Gradient]  # the same with its zeros, which is what a rule needs
    settled: Callable[[], Gradient]  # what to hand on, in memory of its own, once a sum is complete
    added_to: Callable[[Gradient, bool], Gradient]  # a sum that is owned, or is not
    fitted: Callable[[Any], Gradient]  # in an input's dtype
    adder: Callable[[Array], Callable[[], None]]  # adds in place: once, however often it is called


class EagerAccumulator:
    """Adds each gradient as it arrives."""

    def __init__(self, expected: int) -> None:
        self.expected = expected
        self.count = 0  # arrivals so far
        self.owned = False  # whether the sum's buffer is ours
        self.summed: list[tuple[int, int]] = []  # whose gradients were added, in order
        self._sum: Gradient = None

    @property
    def complete(self) -> bool:
        return self.count == self.expected

    def add(
        self, gradient: Gradient, owned: bool = False, sequence: int = 0, slot: int = 0
    ) -> None:
        """Take the gradient that node number `sequence` sends to its input `slot`."""
        self._admit(gradient)
        self._add(sequence, slot, gradient, owned)

    def _admit(self, gradient: Gradient) -> None:
        if self.count == self.expected:
            raise RuntimeError(f"This accumulator already has all {self.expected} contributions.")
        if gradient is not None and gradient.dtype.kind != "f":
            raise TypeError(f"A gradient must hold floats, not {gradient.dtype}.")
        self.count += 1

    def _add(self, sequence: int, slot: int, gradient: Gradient, owned: bool) -> None:
        if self._sum is None:
            self._sum, self.owned = gradient, owned
        elif gradient is not None:
            self._sum, self.owned = add_gradients(self._sum, gradient, self.owned, owned), True
        self.summed.append((sequence, slot))

    def total(self) -> Gradient:
        """The sum so far."""
        return self._sum.settled() if isinstance(self._sum, Sparse) else self._sum


class SortedAccumulator(EagerAccumulator):
    """Waits for all the gradients, then adds them latest op first, ties by input slot.

    Floating-point addition depends on its order. This sum does not depend on that of arrival.
    """

    def __init__(self, expected: int) -> None:
        super().__init__(expected)
        self._held: list[tuple[int, int, Gradient, bool]] = []

    def add(
        self, gradient: Gradient, owned: bool = False, sequence: int = 0, slot: int = 0
    ) -> None:
        self._admit(gradient)
        self._held.append((sequence, slot, gradient, owned))
        if self.complete:
            for entry in sorted(self._held, key=lambda entry: (-entry[0], entry[1])):
                self._add(*entry)
            self._held.clear()


ACCUMULATORS = {"eager": EagerAccumulator, "sorted": SortedAccumulator}


def add_gradients(
    total: Gradient, gradient: Gradient, total_owned: bool = False, gradient_owned: bool = False
) -> Gradient:
    """`total + gradient`, on the device of `total`, in a buffer that the caller then owns."""
    total, gradient = as_array(total), as_array(gradient)
    device = _device(total)
    if _device(gradient) != device:
        gradient = move(gradient, device) if is_array(gradient) else gradient.to(device)
    if total.shape != gradient.shape:
        raise ValueError(f"Gradients of shapes {total.shape} and {gradient.shape} cannot be added.")
    if isinstance(gradient, Sparse):
        return gradient.added_to(total, total_owned)
    if isinstance(total, Sparse):
        return total.added_to(gradient, gradient_owned)
    if not (is_array(total) and is_array(gradient)):
        return total + gradient  # of tensors, so it is recorded
    if total_owned and total.dtype == gradient.dtype:
        total += gradient
        return total
    if gradient_owned and total.dtype == gradient.dtype:
        gradient += total  # the same bits: addition commutes
        return gradient
    return module_of(total).asarray(total + gradient)


def _device(gradient: Gradient) -> str:
    if not (is_array(gradient) or hasattr(gradient, "device")):
        raise TypeError(f"A gradient must be on 'cpu' or 'cuda', not a {type(gradient).__name__}.")
    if gradient.dtype.kind != "f":
        raise TypeError(f"A gradient must hold floats, not {gradient.dtype}.")
    return device_of(gradient) if is_array(gradient) else gradient.device
