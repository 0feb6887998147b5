"""The tensors and tensor arrays that a function sees while it is being captured.

They carry example values, so no op needs to infer shapes. But a program must work for other
values too, so anything that would hand the example to Python is refused.
"""

from __future__ import annotations

from collections.abc import Iterable
from threading import get_ident
from typing import Any, NoReturn

from ..autograd.modes import switch
from ..core.devices import Array, Shape
from ..core.modes import current
from ..core.tensor import Tensor, wrap
from ..tensor_array import TensorArray, empty, slot_number
from .ir import ArrayType, Block, TensorType, Type, Variable


def refuse_reading(what: str) -> NoReturn:
    raise RuntimeError(
        f"{what} needs the value of a captured tensor, but the program must work for any value. "
        "Write mg.cond in place of `if`, and mg.while_loop in place of `while` or `range`; index "
        "a tensor with x[i + mg.arange(n)], not a slice; return the values that you want to see."
    )


def inside() -> str:
    """How an error begins. It names what the user called, which may be vmap."""
    return f"Inside {getattr(current.mode.tracer, 'caller', 'capture')},"


def refuse_backward(*args: Any, **kwargs: Any) -> NoReturn:
    raise RuntimeError(
        f"{inside()} backward() cannot fill in .grad. Instead, use mg.grad, return its "
        "gradients, and run the optimiser's step outside."
    )


def escaped() -> RuntimeError:
    return RuntimeError(
        "This value escaped from capture, compile or vmap, and holds only the numbers of an "
        "example. Return it from the function, or pass it in as an input."
    )


def _tracer() -> Any:
    if current.mode.tracer is None:
        raise escaped()
    return current.mode.tracer


# Each tracer and each `jvp` that is running: its name, its thread, and the values that it follows.
following: dict[object, tuple[str, int, Any]] = {}
_stored = vars(Tensor)["_data"]


class Followed(Tensor):
    """A tensor whose ops a transform must hear of. It hears only those of its own thread."""

    __slots__ = ()

    @property
    def _data(self) -> Array:
        """Every op reads this, whatever thread it is in."""
        running, this_thread = False, get_ident()
        for caller, thread, values in tuple(following.values()):
            if thread == this_thread:
                running = True
            elif self._meta in values:
                raise RuntimeError(
                    f"{caller} cannot follow a tensor into another thread, and would take the "
                    "result for a constant. Do this work in the thread that runs the function."
                )
        if not running and isinstance(self, Captured):
            raise escaped()
        return _stored.__get__(self)

    @_data.setter
    def _data(self, value: Array) -> None:
        _stored.__set__(self, value)


class Captured(Followed):
    __slots__ = ()

    def __bool__(self) -> bool:
        return bool(wrap(_tracer().reveal(self, "A Python `if`, `while`, `and` or `or`")))

    @property
    def shape(self) -> Shape:
        if current.mode.tracer is not None:
            current.mode.tracer.variable(self).pinned = True
        return self._meta.shape

    # A program can be differentiated for any float variable, whatever the examples asked for.

    @property
    def requires_grad(self) -> bool:
        return self.dtype.kind == "f"

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if not wanted:
            raise RuntimeError(f"{inside()} stop a gradient with .detach().")
        variable = _tracer().variable(self)
        _tracer().leaves.setdefault(variable, variable)

    @property
    def is_leaf(self) -> bool:
        return False

    def register_hook(self, hook: Any = None) -> NoReturn:
        raise RuntimeError(
            f"{inside()} a tensor cannot hold register_hook or retain_grad. Use mg.grad, or an op "
            "of your own."
        )

    retain_grad, backward = register_hook, refuse_backward

    def __repr__(self) -> str:
        return f"<captured {self.dtype} tensor of shape {self._meta.shape}>"


class CapturedArray(TensorArray):
    """Each write makes a new variable, which this object then stands for."""

    def __init__(self, tensors: Iterable[Any] = (), variable: Variable | None = None) -> None:
        self._variable = variable or _tracer().empty_array()
        self.block: Block | None = _tracer().block  # the one that may write to it
        self.twins: set[CapturedArray] = set()  # those that may be this very array, in some runs
        for slot, tensor in enumerate(tensors):
            self.write(slot, tensor)

    @property
    def variable(self) -> Variable:
        if self in _tracer().outdated:
            raise may_be_outdated()
        return self._variable

    def assign(self, variable: Variable) -> None:
        if self.block is not _tracer().block or any(twin.block is None for twin in self.twins):
            raise RuntimeError(
                "A captured branch or loop cannot write to a TensorArray that it closes over, nor "
                "a program to one from outside its function. Pass the array in as an operand or "
                "as loop state, and return it in the same place."
            )
        self._variable = variable
        _tracer().outdated |= self.twins

    def may_be(self, arrays: Iterable[CapturedArray]) -> None:
        for twin in {twin for array in arrays for twin in (array, *array.twins)} - {self}:
            self.twins.add(twin)
            twin.twins.add(self)

    @property
    def _element(self) -> Any:
        assert isinstance(self.variable.type, ArrayType)
        return self.variable.type.element

    def write(self, index: Any, tensor: Any) -> TensorArray:
        tracer = _tracer()
        tensor = tensor if isinstance(tensor, Tensor) else Tensor(tensor)
        # no_grad cuts off what is written, but not what the other slots hold.
        value = tracer.variable(tensor if current.mode.grad_enabled else tensor.clone())
        kind = merged(self.variable.type, ArrayType(value.type))
        operands = [self.variable, self._slot(index), value]
        with switch(grad_enabled=True):
            self.assign(tracer.emit("array.write", operands, [kind])[0])
        return self

    def append(self, tensor: Any) -> TensorArray:
        return self.write(self._length_tensor(), tensor)

    def read(self, index: Any) -> Tensor:
        if self._element is None:
            raise IndexError(
                "No slot of this TensorArray was written before this read, so capture cannot tell "
                "its shape. Write a slot first, before the loop."
            )
        return _tracer().call("array.read", [self.variable, self._slot(index)], self._element)

    __getitem__ = read
    __setitem__ = write

    def _join(self, stacked: bool) -> Tensor:
        if self._element is None:
            raise empty(stacked)
        kind = self._element._replace(shape=(1,) * stacked + self._element.shape, dynamic=True)
        return _tracer().call("array.join", [self.variable], kind, stacked=stacked)

    def _slot(self, index: Any) -> Any:
        if type(index) is int and index < 0:
            index = self._length_tensor() + index
        if isinstance(index, Tensor) and index.dtype.kind in "iu" and index._data.size == 1:
            return _tracer().variable(index)
        return slot_number(Tensor(index._data) if isinstance(index, Tensor) else index)

    def _length_tensor(self) -> Tensor:
        return _tracer().call("array.length", [self.variable], _tracer().type_of(Tensor(0)))

    def _zeros(self) -> TensorArray:
        operands = [_tracer().empty_array(), self.variable]
        return _tracer().call("array.fill", operands, self.variable.type)

    def __len__(self) -> NoReturn:
        raise RuntimeError(
            f"{inside()} a TensorArray's length can differ from run to run, so len() is refused. "
            "Count in the loop's state, or use .append(), .read(-1) and .stack()."
        )

    def __iter__(self) -> NoReturn:
        refuse_reading("A Python loop over a TensorArray")

    def _refuse_grad(self, value: None = None) -> NoReturn:
        raise RuntimeError("A program fills in no .grad. Use program.with_gradients().")

    grad = property(_refuse_grad, _refuse_grad)

    def __repr__(self) -> str:
        return f"<captured {self.variable.type}>"


def may_be_outdated() -> RuntimeError:
    return RuntimeError(
        "Two TensorArrays here are one array in some runs and two in others, because a branch or "
        "a loop returns one in place of the other. One was written to, so a program cannot tell "
        "what the other holds. Return each array in the place where it came in."
    )


def merged(first: Type, second: Type) -> Type:
    """The type of a value that may be either. An array's slots may differ in shape."""
    if isinstance(first, ArrayType) and isinstance(second, ArrayType):
        a, b = first.element, second.element
        if isinstance(a, TensorType) and isinstance(b, TensorType) and a.shape != b.shape:
            b = b._replace(shape=a.shape, dynamic=True) if len(a.shape) == len(b.shape) else b
        return ArrayType(merged(a, b) if a and b else a or b)
    if isinstance(first, TensorType) and isinstance(second, TensorType):
        dynamic = first.dynamic or second.dynamic
        same = first.shape == second.shape or (dynamic and len(first.shape) == len(second.shape))
        if same and first[1:3] == second[1:3]:
            return first._replace(dynamic=dynamic)
    raise TypeError(
        f"{inside()} one value cannot be {first} in one place and {second} in another. Both "
        "arms of a cond, and every turn of a loop, must agree in shape, dtype and device; the "
        "slots of a TensorArray, in dtype and number of axes. A loop's counter is an int64 tensor, "
        "which widens float32: use .astype()."
    )
