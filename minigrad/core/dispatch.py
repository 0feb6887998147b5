"""Every op goes through `apply`: run the forward function, then record a node if one is needed.

This is all that the forward pass does for autograd. PyTorch and Paddle generate such code for
each op; here it is written once.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from weakref import ref

import numpy as np

from .devices import NUMBERS, Array, is_array, module_of, on_one_device, require_real
from .meta import AutogradMeta, Version
from .modes import Mode, current
from .node import Node, Saved
from .sites import user_site
from .tensor import Tensor, wrap

if TYPE_CHECKING:
    from .op import Op

__all__ = ["Tensor", "apply", "record"]

_PLAIN = {np.ndarray, float, int, bool}  # what NumPy takes as it is


def apply(op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
    """Run `op`. Tensors give tensors; arrays alone give arrays, and record nothing."""
    arrays = []
    any_tensor, plain = False, True
    for operand in operands:
        if isinstance(operand, Tensor):
            any_tensor = True
            operand = operand._data
        if type(operand) not in _PLAIN:
            plain = False
        arrays.append(operand)
    xp = np
    if not plain:
        xp, arrays = on_one_device(op.name, arrays)

    result = op.forward(xp, *arrays, **settings)
    if not any_tensor:
        return result

    several = isinstance(result, (tuple, list))
    results = list(result) if several else [result]
    if type(result) is not np.ndarray or not op.builtin:
        results = _as_results(op, results, arrays)
    outputs = record(op, operands, arrays, settings, results, several)
    if op.view:
        views.link(op, operands[0], settings, outputs, several)
    return tuple(outputs) if several else outputs[0]


def _as_results(op: Op, results: list[Any], arrays: list[Any]) -> list[Array]:
    """Make each result an array, which shares memory with nothing unless the op is a view."""
    checked = []
    for result in results:
        if isinstance(result, NUMBERS):
            result = np.asarray(result)  # NumPy hands back 0-d results as scalars
        elif not is_array(result):
            raise TypeError(
                f"The forward function of {op.name} returned a {type(result).__name__}. It must "
                "return arrays, and take every tensor that it uses as an input."
            )
        elif not (op.builtin or op.view):
            overlaps = module_of(result).may_share_memory
            if any(is_array(other) and overlaps(result, other) for other in arrays + checked):
                result = result.copy()
        checked.append(result)
    return checked


def record(
    op: Op,
    operands: Sequence[Any],
    arrays: Sequence[Any],
    settings: dict[str, Any],
    results: Sequence[Array],
    several: bool = False,
) -> list[Tensor]:
    """Wrap an op's results as tensors, under a new node if any operand needs a gradient."""
    mode = current.mode
    node = _new_node(op, operands, arrays, settings, mode) if mode.grad_enabled else None

    outputs = []
    any_float = False
    for result in results:
        if result.dtype.kind == "f":
            any_float = True
            outputs.append(wrap(result, AutogradMeta(result, node, Version())))
        else:  # integers and booleans have no gradient
            require_real(result.dtype)
            outputs.append(wrap(result, AutogradMeta(result, None, Version())))

    if node is not None and any_float:
        if several:
            node.layouts = [(result.shape, result.dtype) for result in results]
            node.outputs = [ref(output._meta) for output in outputs]
            for slot, output in enumerate(outputs):
                output._meta.slot = slot
        else:
            node.outputs = [ref(outputs[0]._meta)]
        _save(node, op, operands, arrays, outputs)
        for callback in mode.on_node:
            callback(node, outputs)
    if mode.tracer is not None:
        mode.tracer.record(op, operands, arrays, settings, outputs, several)
    return outputs


def _new_node(
    op: Op, operands: Sequence[Any], arrays: Sequence[Any], settings: dict[str, Any], mode: Mode
) -> Node | None:
    inputs: list[Any] = []
    edges = []
    for position, operand in enumerate(operands):
        if isinstance(operand, Tensor):
            meta = operand._meta
            if operand._seen != meta.version.count:
                meta = views.refresh(operand)
            if meta.requires_grad:
                edges.append(position)
            inputs.append(meta)
        elif isinstance(operand, NUMBERS):
            inputs.append(operand)  # left as it is: as an array it would widen float32
        else:
            inputs.append(_constant(arrays[position]))
    return Node(op, inputs, edges, settings, user_site(5), mode) if edges else None


def _constant(array: Array) -> AutogradMeta:
    meta = AutogradMeta(array, None, Version())
    meta.array = ref(array)  # lets a picture find the user's name for it
    if meta.value is not None:
        meta.value = array.copy()
    return meta


def _save(
    node: Node, op: Op, operands: Sequence[Any], arrays: Sequence[Any], outputs: list[Tensor]
) -> None:
    """Keep what the wanted rules will read, and nothing else."""
    for position in node.needed(node.edges):
        value = operands[position] if position >= 0 else outputs[~position]
        if isinstance(value, Tensor):
            node.saved[position] = Saved(value._data, value._meta.version)
        elif not isinstance(value, NUMBERS) and position not in node.saved:
            # No version counter sees writes to the user's own array, so keep a copy.
            node.saved[position] = Saved(arrays[position].copy(), Version())


from . import views  # noqa: E402  (a stale view is rebuilt by applying its ops again)
