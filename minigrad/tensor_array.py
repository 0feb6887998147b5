"""A list of tensors that loops and branches can carry, and that programs can hold.

Writing a slot never copies the others, so n writes cost n, where n writes into one growing tensor
would cost n squared. Paddle and TensorFlow also call it TensorArray.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterable
from functools import partial
from typing import Any

from .autograd.changes import Change, changing
from .autograd.modes import no_grad
from .autograd.sparse import as_dense
from .core.modes import current
from .core.tensor import Tensor
from .ops.blocks import array_read, array_slots, array_write
from .ops.creation import zeros_like
from .ops.shape import concatenate, stack

_numbers = itertools.count()


class TensorArray:
    """Numbered slots, each holding a copy of a tensor. Their shapes may differ.

    It collects a tensor in each turn of a loop without copying the earlier ones. It may be an
    operand of `cond`, or part of the state of `while_loop`.
    """

    def __new__(cls, *args: Any, **kwargs: Any) -> TensorArray:
        tracer = current.mode.tracer
        return super().__new__(cls if tracer is None else tracer.array_class)

    def __init__(self, tensors: Iterable[Any] = ()) -> None:
        self._number = next(_numbers)  # tells pictures one array from another
        self._slots: dict[int, Tensor] = {}
        self._length = 0
        self._scope = current.mode.scope
        self._untied: dict[Any, Tensor] = {}  # what `_token` does not stand for yet, by slot
        self._exit: Tensor | None = None  # stands for the blocks that returned this array
        for tensor in tensors:
            self.append(tensor)

    def write(self, index: Any, tensor: Any) -> TensorArray:
        """Put a copy of `tensor` in a slot, and return this array. It grows as needed."""
        if current.mode.tracer is not None:
            raise RuntimeError(
                "A program cannot write to a TensorArray from outside the captured function. "
                "Make it inside, or pass it in as an input and return it."
            )
        slot = self._slot(index)
        tensor = tensor if isinstance(tensor, Tensor) else Tensor(tensor)
        changing(self._scope, partial(self._slot_now, slot))
        self._untied.pop(slot, None)
        stored = self._slots[slot] = array_write(tensor, array=self._number, slot=slot)
        self._length = max(self._length, slot + 1)
        if stored.requires_grad:
            stored.retain_grad()
            self._untied[slot] = stored
        return self

    def append(self, tensor: Any) -> TensorArray:
        """Write the slot after the last, and return this array."""
        return self.write(self._length, tensor)

    def read(self, index: Any) -> Tensor:
        """A copy of the tensor in a slot. A negative Python int counts from the end.

        A slot that was never written is refused.
        """
        if current.mode.tracer is not None:
            return current.mode.tracer.outside_array(self).read(index)
        slot = self._slot(index)
        if slot not in self._slots:
            raise unwritten(slot, self._length)
        blocks = () if self._exit is None else (self._exit.to(self._slots[slot].device),)
        return array_read(self._slots[slot], *blocks, array=self._number, slot=slot)

    __getitem__ = read
    __setitem__ = write

    def stack(self) -> Tensor:
        """The slots along a new first axis."""
        return self._join(stacked=True)

    def concatenate(self) -> Tensor:
        """The slots joined along their first axis."""
        return self._join(stacked=False)

    def __len__(self) -> int:
        if current.mode.tracer is not None:
            current.mode.tracer.relies_on(partial(len, self))
        return self._length

    @property
    def grad(self) -> TensorArray | None:
        """Each slot's gradient, zeros where it got none. None until some slot has one.

        It adds up over backward passes. Assign None to clear it.
        """
        if all(tensor.grad is None for tensor in self._slots.values()):
            return None
        gradients = TensorArray()
        for slot, tensor in self._slots.items():
            gradient = zeros_like(tensor) if tensor.grad is None else as_dense(tensor.grad)
            no_grad().run(gradients.write, slot, gradient)
        return gradients

    @grad.setter
    def grad(self, value: None) -> None:
        if value is not None:
            raise TypeError("A TensorArray's grad can only be cleared: assign None.")
        for tensor in self._slots.values():
            tensor.grad = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_scope": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _scope=current.mode.scope, _untied={})

    def __repr__(self) -> str:
        shown = [str(self._slots.get(slot, "unwritten")) for slot in range(min(self._length, 10))]
        return f"TensorArray([{', '.join(shown)}{', ...' * (self._length > 10)}])"

    def _slot(self, index: Any) -> int:
        if type(index) is int and -self._length <= index < 0:
            return index + self._length
        return slot_number(index)

    def _join(self, stacked: bool) -> Tensor:
        return joined([self.read(slot) for slot in range(self._length)], stacked)

    def _zeros(self) -> TensorArray:
        zeros = TensorArray()
        for slot, tensor in self._slots.items():
            zeros.write(slot, zeros_like(tensor))
        return zeros

    def _token(self) -> Tensor | None:
        """One scalar, such that a zero sent to it reaches every slot."""
        if self._untied and current.mode.grad_enabled:
            device = next(iter(self._untied.values())).device
            tied = (tensor.to(device) for tensor in self._untied.values())
            self._untied = {"token": array_slots(*tied, array=self._number)}
            return self._untied["token"]
        return None

    def _left_block(self, exit: Tensor) -> None:
        self._exit = self._untied["exit"] = exit

    def _slot_now(self, slot: int) -> Change:
        """The change back to this slot as it is now."""
        length, stored = self._length, self._slots.get(slot)

        def restore() -> None:
            self._length = length
            self._slots.pop(slot, None)
            self._untied.pop(slot, None)
            if stored is not None:
                self._slots[slot] = stored
                self._untied |= {slot: stored} if stored.requires_grad else {}

        return restore


def slot_number(index: Any) -> int:
    if isinstance(index, Tensor) and index.size == 1:
        index = index.item()
    if isinstance(index, bool) or not hasattr(index, "__index__"):
        raise TypeError(f"A slot's number must be one integer, not {index!r}.")
    if index < 0:
        raise IndexError(f"There is no slot {index}. Slots are numbered from 0.")
    return operator.index(index)


def unwritten(slot: int, length: int) -> IndexError:
    return IndexError(
        f"Slot {slot} of this TensorArray of length {length} was never written. Write it before "
        "you read it."
    )


def joined(tensors: list[Tensor], stacked: bool) -> Tensor:
    if not tensors:
        raise empty(stacked)
    return stack(tensors) if stacked else concatenate(tensors)


def empty(stacked: bool) -> ValueError:
    verb = "stack" if stacked else "concatenate"
    return ValueError(f"An empty TensorArray has nothing to {verb}. Did its loop run no turns?")
