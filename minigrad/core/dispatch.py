"""Every op on tensors ends up in `apply`: run the forward function, and record a node if needed.

This is all that the forward pass does for autograd. PyTorch and Paddle generate such code for
each op; here it is written once.
"""

from collections.abc import Sequence
from sys import modules
from typing import Any
from weakref import ref

import numpy as np

from .devices import NUMBERS, Array, on_one_device
from .meta import AutogradMeta, Notes
from .modes import add_setting, current
from .node import OUT, Node, Saved, Version
from .op import Op
from .sites import user_site
from .tensor import Tensor


def apply(op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
    """Run `op` on operands that are tensors, arrays or numbers, and return a tensor."""
    arrays: Any = []  # for the forward function
    inputs: list[Any] = []  # for the node
    edges = []  # the positions of the operands that need a gradient
    bare = False  # whether one is an array, with no tensor around it
    for operand in operands:
        if isinstance(operand, Tensor):
            meta = operand._meta
            if meta._version and meta._version.count != operand._seen:  # it was written in place
                meta = operand.autograd_meta  # brought up to date
            if meta.requires_grad:
                edges.append(len(inputs))
            arrays.append(operand._data)
            inputs.append(meta)
        else:  # a number stays one: as an array it would widen float32
            bare = bare or not isinstance(operand, NUMBERS)
            arrays.append(operand)
            inputs.append(operand)

    # Unless CuPy is in use or an operand needs converting, it is all NumPy already.
    xp, arrays = on_one_device(op.name, arrays) if bare or "cupy" in modules else (np, arrays)
    result = op.forward(xp, *arrays, **settings) if settings else op.forward(xp, *arrays)

    mode = current.mode
    node: Any = None
    if edges and mode.grad_enabled and result.dtype.kind == "f":  # only floats have slopes
        inputs = list(map(_as_input, inputs, arrays)) if bare else inputs
        plan = op.plans.get(wanted := tuple(edges)) or op.plan(wanted, len(inputs))
        node = Node(op, inputs, plan, settings, user_site(3), mode.scope)
    output = op.output(result, node, operands, settings)

    for position in node.plan.saves if node else ():  # what the node's rules will read
        value = output if position == OUT else operands[position]
        if isinstance(value, Tensor):
            node.saved[position] = Saved(value._data, value._meta.version)
        elif bare and position != OUT and not isinstance(value, NUMBERS):
            # No counter sees a write to the user's own array, so keep a copy.
            node.saved[position] = Saved(arrays[position].copy(), Version())
    return output


def _as_input(input: Any, array: Array) -> Any:
    """Give a bare array the metadata of a constant."""
    if isinstance(input, (AutogradMeta, *NUMBERS)):
        return input
    meta = AutogradMeta(array, None)
    meta.value = None if meta.value is None else array.copy()
    meta.notes = Notes(copied_from=ref(array))
    return meta


add_setting("apply", apply)  # the forward seam
