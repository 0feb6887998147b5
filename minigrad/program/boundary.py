"""Values on their way into a program, and out of it.

Inputs are checked against the variables that they are for. Results are copied, so that the caller
can never change what the program holds.
"""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from ..autograd.changes import Change, change_each
from ..autograd.modes import switch
from ..autograd.sparse import SparseRows
from ..core.devices import is_array
from ..core.modes import current
from ..core.tensor import Tensor
from ..nested import mapped
from ..tensor_array import TensorArray
from .blocks import as_variable
from .ir import ArrayType, TensorType, Variable
from .slots import Slots, from_items
from .tracer import Tracer


class Rows:
    """Among a program's results, the two variables of a `SparseRows`."""

    def __init__(self, rows: Variable, values: Variable, height: int) -> None:
        self.parts, self.height = [rows, values], height


def requires_grad(value: Any) -> bool:
    if isinstance(value, Tensor):
        return value.requires_grad
    items = value.items() if isinstance(value, Slots) else value._slots.items()
    return any(tensor.requires_grad for _, tensor in items)


def as_value(value: Any, variable: Variable | None) -> Any:
    """An input as the interpreter holds it, checked against the variable that it is for."""
    kind = variable and variable.type
    if isinstance(value, TensorArray) and not isinstance(kind, TensorType):
        return from_items(value._slots.items())
    if isinstance(value, TensorArray) or isinstance(kind, ArrayType):
        raise TypeError(
            f"The program's input {variable} must be {kind}, not {type(value).__name__}."
        )
    is_plain = not (isinstance(value, Tensor) or is_array(value))  # plain numbers take its type
    value = value if isinstance(value, Tensor) else Tensor(value)
    if isinstance(kind, TensorType):
        if is_plain and np.can_cast(value.dtype, kind.dtype, "same_kind"):
            value = Tensor(value, dtype=kind.dtype, device=kind.device)
        fits = value.ndim == len(kind.shape) if kind.dynamic else value.shape == kind.shape
        if not fits or (value.dtype, value.device) != (kind.dtype, kind.device):
            raise ValueError(
                f"The program's input {variable} was captured as {kind.dtype} of shape "
                f"{kind.shape} on {kind.device!r}, but this is {value.dtype} of shape "
                f"{value.shape} on {value.device!r}. Convert it, or capture the function again."
            )
    return value


def result_variables(tracer: Tracer, results: Any) -> Any:
    def variable(result: Any) -> Any:
        if isinstance(result, SparseRows):
            return Rows(tracer.variable(result.rows), tracer.variable(result.values), result.height)
        return None if result is None else as_variable(tracer, result, "cpu")

    return mapped(variable, results)


def result_values(results: Any, values: Iterable[Any]) -> Any:
    """Undo `result_variables`, given the value of each of those variables in turn."""
    rest = iter(values)

    def value(result: Variable | Rows | None) -> Any:
        if isinstance(result, Rows):
            return SparseRows.unchecked(next(rest), next(rest), result.height)
        return None if result is None else next(rest)

    return mapped(value, results)


def copy_out(value: Tensor | Slots) -> Any:
    """A copy for the caller, since the variable may share memory with a constant or another."""
    return value.clone() if isinstance(value, Tensor) else write_back(TensorArray(), value)


def write_all(writes: list[tuple[Any, Any, bool]]) -> None:
    """Give each target its final value, recorded or not. Ctrl+C leaves none of them out."""
    recording = current.mode.grad_enabled

    def change(write: tuple[Any, Any, bool]) -> Change:
        target, value, recorded = write
        return partial(switch(grad_enabled=recorded and recording).run, write_back, target, value)

    change_each(writes, change)


def write_back(target: Any, value: Any) -> Any:
    if isinstance(target, TensorArray):
        for slot, tensor in sorted(value.items(), key=lambda item: item[0]):
            if target._slots.get(slot) is not tensor:  # the others keep their place in the graph
                target.write(slot, tensor)
    elif isinstance(target, Tensor):
        target.copy_(value)
    elif is_array(target):
        target[...] = value._data
    return target
