"""Every op goes through `apply`: run the forward function, then record a node if one is needed.

This is all that the forward pass does for autograd. PyTorch and Paddle generate such code for
each op; here it is written once.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from weakref import ref

import numpy as np
from numpy import ndarray

from .devices import NUMBERS, Array, is_array, module_of, on_one_device, require_real
from .meta import AutogradMeta, Version
from .modes import current
from .node import OUT, Node, Saved
from .sites import user_site
from .tensor import Tensor, as_tuple, wrap

if TYPE_CHECKING:
    from .op import Op

__all__ = ["Tensor", "apply"]


def apply(op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
    """Run `op`. Tensors give tensors; arrays alone give arrays, and record nothing."""
    arrays = []  # for the forward function
    inputs: list[Any] = []  # for the node: each tensor's metadata
    edges = []  # the positions of those that need a gradient
    any_tensor, plain = False, True
    for operand in operands:
        if isinstance(operand, Tensor):
            any_tensor, meta = True, operand._meta
            if operand._seen != meta.version.count:
                meta = views.refresh(operand)
            if meta.requires_grad:
                edges.append(len(inputs))
            if type(operand._data) is not ndarray:
                plain = False
            inputs.append(meta)
            arrays.append(operand._data)
        else:  # a Python number stays one: as an array it would widen float32
            if type(operand) is not float and type(operand) is not int:
                plain = False
            inputs.append(operand)
            arrays.append(operand)
    xp = np
    if not plain:
        xp, arrays = on_one_device(op.name, arrays)

    try:
        result = op.forward(xp, *arrays, **settings) if settings else op.forward(xp, *arrays)
    except Exception:
        if current.mode.tracer is None or current.mode.tracer.exact:
            raise
        result = op.forward(xp, *current.mode.tracer.harmless(operands, arrays), **settings)
    if not any_tensor:
        return result

    single = type(result) is ndarray and result.dtype.kind == "f" and op.builtin  # the usual case
    results = () if single else _checked_results(op, result, arrays)
    mode, node = current.mode, None
    # Integers and booleans have no gradient.
    if edges and mode.grad_enabled and (single or "f" in [each.dtype.kind for each in results]):
        if not plain:
            inputs = [_as_input(input, array) for input, array in zip(inputs, arrays, strict=True)]
        plan = op.plans.get(wanted := tuple(edges)) or op.plan(wanted, len(inputs))
        node = Node(op, inputs, plan, settings, user_site(3), mode.scope)
    if single:
        output = wrap(result, AutogradMeta(result, node, Version()))
    else:
        output = _wrap_results(results, node, several=isinstance(result, (tuple, list)))
    if op.view:
        views.link(op, operands[0], settings, output)

    if node is not None:
        for position in node.plan.saves:
            if position == OUT or type(inputs[position]) is AutogradMeta:  # not a number
                _save(node, position, operands, arrays, output)
        for callback in mode.on_node:
            callback(node, as_tuple(output))
    if mode.tracer is not None:
        mode.tracer.record(op, operands, arrays, settings, output)
    return output


def _save(node: Node, position: int, operands: Any, arrays: list[Any], output: Any) -> None:
    """Keep a value that a rule will read."""
    value = output if position == OUT else operands[position]
    if isinstance(value, Tensor):
        node.saved[position] = Saved(value._data, value._meta.version)
    elif position == OUT:
        for slot, tensor in enumerate(output):
            node.saved[OUT - slot] = Saved(tensor._data, tensor._meta.version)
    else:
        # No version counter sees writes to the user's own array, so keep a copy.
        node.saved[position] = Saved(arrays[position].copy(), Version())


def _as_input(input: Any, array: Array) -> Any:
    """Give a bare array the metadata of a constant."""
    if isinstance(input, (AutogradMeta, *NUMBERS)):
        return input
    meta = AutogradMeta(array, None, Version())
    meta.copied_from = ref(array)
    meta.freeze()
    return meta


def _checked_results(op: Op, result: Any, arrays: list[Any]) -> list[Array]:
    """Each result as an array of real numbers, in memory of its own unless the op is a view."""
    results: list[Array] = []
    for array in as_tuple(result):
        if isinstance(array, NUMBERS):
            array = np.asarray(array)  # NumPy hands back 0-d results as scalars
        elif not is_array(array):
            raise TypeError(
                f"The forward function of {op.name} returned a {type(array).__name__}. It must "
                "return arrays, and take every tensor that it uses as an input."
            )
        elif not (op.builtin or op.view):  # shared memory needs a shared version counter
            others = filter(is_array, arrays + results)
            if any(module_of(array).may_share_memory(array, other) for other in others):
                array = array.copy()
        require_real(array.dtype)
        results.append(array)
    return results


def _wrap_results(results: Sequence[Array], node: Node | None, several: bool) -> Any:
    outputs = []
    for slot, array in enumerate(results):
        meta = AutogradMeta(array, node if array.dtype.kind == "f" else None, Version())
        meta.slot = slot
        outputs.append(wrap(array, meta))
    if several and node is not None:
        node.outputs = [ref(output._meta) for output in outputs]
        node.layouts = [(array.shape, array.dtype) for array in results]
    return tuple(outputs) if several else outputs[0]


from . import views  # noqa: E402  (a stale view is rebuilt by applying its ops again)
