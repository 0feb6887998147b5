"""Checks around the functions of a user's own op.

The core trusts an op to leave its arguments alone, and to return fresh arrays of the right shape.
`define_op` wraps a user's functions in these guards once, so that the same is true of them.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..core.accumulators import Gradient, Sparse
from ..core.devices import NUMBERS, Array, device_of, is_array, module_of, require_real
from ..core.rules import broadcast_axes
from ..core.tensor import Tensor, unwrap
from ..nested import as_tuple


def read_only(value: Any) -> Any:
    """For code that must not write: NumPy arrays, alone or in lists, as views that refuse to."""
    if isinstance(value, list):
        return [read_only(item) for item in value]
    if isinstance(value, np.ndarray):  # CuPy has no such flag
        value = value.view()
        value.flags.writeable = False
    return value


def checked_results(name: str, result: Any, operands: Sequence[Any], view: bool) -> list[Array]:
    """Each result as an array of real numbers, in memory of its own unless the op is a view."""
    results: list[Array] = []
    for array in as_tuple(result):
        if isinstance(array, NUMBERS):
            array = np.asarray(array)
        elif not is_array(array):
            raise TypeError(
                f"The forward function of {name} returned a {type(array).__name__}. It must "
                "return arrays, and take every tensor that it uses as an input."
            )
        elif not view:  # shared memory needs a shared version counter
            others = filter(is_array, [*operands, *results])
            if any(module_of(array).may_share_memory(array, other) for other in others):
                array = array.copy()
        require_real(array.dtype)
        results.append(array)
    return results


def call_guarded(function: Callable[..., Any], *arguments: Any) -> Any:
    """Other nodes may hold the same gradient and saved values, so a rule must not write to them."""
    tensors = [x for each in arguments for x in as_tuple(each) if isinstance(x, Tensor)]
    before = [tensor._meta.version.count for tensor in tensors]
    try:
        result = function(*read_only(list(arguments)))
        if before != [tensor._meta.version.count for tensor in tensors]:
            raise ValueError("a tensor that the rule was given is read-only")
    except ValueError as error:
        if "read-only" in str(error):
            error.add_note("A rule must not change its arguments in place. Write to a .copy().")
        raise
    return result


def checked_gradient(gradient: Any, input: Any, others: Sequence[Any], recorded: bool) -> Gradient:
    """What a rule returned for `input`, as a tensor if the pass is recorded, or else an array."""
    if isinstance(gradient, Sparse):
        return gradient
    if isinstance(gradient, NUMBERS):
        gradient = Tensor(gradient, device=input.device)
    array = unwrap(gradient)
    if not is_array(array):
        raise ValueError(f"a {type(gradient).__name__}, where one gradient was expected")
    if device_of(array) != input.device:
        raise ValueError(f"a gradient that is not on its input's device, {input.device!r}")
    # It may have extra axes only where broadcasting against the others accounts for them.
    shapes = [getattr(unwrap(other), "shape", ()) for other in others]
    for axis in broadcast_axes(array.shape, input.shape):
        back = axis - array.ndim  # broadcasting lines axes up from the right
        if not any(len(shape) >= -back and shape[back] == array.shape[axis] for shape in shapes):
            raise ValueError(
                f"a gradient of shape {array.shape} for an input of shape {input.shape}"
            )
    return array if not recorded else gradient if isinstance(gradient, Tensor) else Tensor(array)
