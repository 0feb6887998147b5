"""A tensor array while a program runs, and the instructions that work on one.

A program assigns each variable once, so a write makes a new array. It is a binary tree that
shares all but one path with the old array, and so a write copies no slots. In the gradient of an
array, a slot that was never written stands for zeros.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any, NamedTuple

from ..core.tensor import Tensor
from ..ops.creation import zeros_like
from ..ops.shape import split
from ..tensor_array import joined, slot_number, unwritten


class Slots(NamedTuple):
    """Slot 0, and two arrays for the rest: slots 1, 3, 5, ... and slots 2, 4, 6, ..."""

    first: Any = None
    odd: Slots | None = None
    even: Slots | None = None
    length: int = 0
    nbytes: int = 0

    def get(self, slot: int) -> Any:
        if slot == 0:
            return self.first
        rest = self.odd if slot % 2 else self.even
        return None if rest is None else rest.get((slot - 1) // 2)

    def put(self, slot: int, value: Any) -> Slots:
        first, odd, even = self[:3]
        if slot == 0:
            first = value
        elif slot % 2:
            odd = (odd or Slots()).put((slot - 1) // 2, value)
        else:
            even = (even or Slots()).put((slot - 1) // 2, value)
        return _join(first, odd, even, max(self.length, slot + 1))

    def items(self, start: int = 0, step: int = 1) -> Iterator[tuple[int, Any]]:
        if self.first is not None:
            yield start, self.first
        for offset, rest in ((step, self.odd), (2 * step, self.even)):
            if rest is not None:
                yield from rest.items(start + offset, 2 * step)


def _join(first: Any, odd: Slots | None, even: Slots | None, length: int) -> Slots:
    return Slots(first, odd, even, length, nbytes(first) + nbytes(odd) + nbytes(even))


def nbytes(value: Tensor | Slots | None) -> int:
    return 0 if value is None else (value._data if isinstance(value, Tensor) else value).nbytes


def from_items(items: Any) -> Slots:
    slots = Slots()
    for slot, value in items:
        slots = slots.put(slot, value)
    return slots


def array_write(array: Slots, index: Any, value: Any) -> Slots:
    return array.put(slot_number(index), value)


def array_read(array: Slots, index: Any) -> Any:
    value = array.get(slot_number(index))
    if value is None:
        raise unwritten(slot_number(index), array.length)
    return value


def array_length(array: Slots) -> Tensor:
    return Tensor(array.length)


def array_join(array: Slots, *, stacked: bool) -> Tensor:
    return joined([array_read(array, slot) for slot in range(array.length)], stacked)


# The rest are for gradients.


def array_split(whole: Tensor, like: Slots, *, stacked: bool) -> Slots:
    """Undo `array_join(like)`."""
    tensors = [like.get(slot) for slot in range(like.length)]
    ends = list(accumulate(1 if stacked else len(tensor) for tensor in tensors))
    parts = zip(split(whole, ends[:-1]), tensors, strict=True)
    return from_items(enumerate(part.reshape(x.shape).astype(x.dtype) for part, x in parts))


def array_take(array: Slots, index: Any, like: Any) -> Any:
    value = array.get(slot_number(index))
    if value is None:
        return Slots() if isinstance(like, Slots) else zeros_like(like)
    return value


def array_erase(array: Slots, index: Any) -> Slots:
    return array.put(slot_number(index), None)


def array_add(a: Any, b: Any) -> Any:
    """The slot-by-slot sum. It visits only the parts that both arrays have."""
    if a is None or b is None:
        return b if a is None else a
    if isinstance(a, Tensor):
        return a + b
    first, odd, even = (array_add(x, y) for x, y in zip(a[:3], b[:3], strict=True))
    return _join(first, odd, even, max(a.length, b.length))


def array_fill(array: Slots, like: Slots) -> Slots:
    """Spell the zeros out: give the array every slot that `like` has."""
    return from_items((slot, array_take(array, slot, value)) for slot, value in like.items())


ARRAY_INSTRUCTIONS: dict[str, Callable[..., Any]] = {
    "array.write": array_write,
    "array.read": array_read,
    "array.length": array_length,
    "array.join": array_join,
    "array.split": array_split,
    "array.take": array_take,
    "array.erase": array_erase,
    "array.add": array_add,
    "array.fill": array_fill,
}
