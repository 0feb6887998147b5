"""Views share memory, and in-place writes change it. This keeps gradients true through both.

A view remembers its base and the ops that made it. A write through it becomes one `put` node on
the base. Other views notice from the version counter, and rebuild their edge when next used.
PyTorch's names for these are DifferentiableViewMeta and CopySlices.
"""

from __future__ import annotations

import weakref
from typing import Any, NamedTuple

import numpy as np

from . import dispatch
from .devices import module_of
from .index import coordinate_grids, split_index
from .meta import AutogradMeta, Version
from .modes import current, switch
from .node import clock
from .op import OPS, Op
from .sites import user_site
from .tensor import Tensor, as_tuple, unwrap, wrap

last_write = Version()  # of any tensor: a node made after this has nothing to fear


class View(NamedTuple):
    """The last step on the way from `base` to a view."""

    base: Tensor
    parent: View | None
    op: Op
    settings: dict[str, Any]
    slot: int | None  # which output, if the op has several
    recorded: bool  # False if any step ran under no_grad
    writable: bool


def link(op: Op, source: Any, settings: dict[str, Any], result: Any) -> None:
    """Make views of the outputs that share memory with `source` (a reshape may have copied)."""
    parent = _view_of(source)
    recorded = current.mode.grad_enabled and (parent is None or parent.recorded)
    # In a broadcast, many elements share one address.
    writable = op.name != "broadcast_to" and (parent is None or parent.writable)
    base = source if parent is None else parent.base
    version = source._meta.version
    if op.name == "detach" and not base._meta.is_leaf:
        base._meta.freeze()  # a write through the result will not know its base
    for slot, output in enumerate(as_tuple(result)):
        if module_of(source._data).may_share_memory(output._data, source._data):
            step = None if output is result else slot
            output._view = View(base, parent, op, settings, step, recorded, writable)
            output._meta.version = version
            if not output._meta.is_leaf:
                output._meta.freeze()  # which also lets go of a large base
            output._meta.writes_before = output._seen = version.count


def _view_of(tensor: Tensor) -> View | None:
    view = tensor._view
    # Assigning to the base's .data gives it other memory, and sets its views free.
    return view if view and view.base._meta.version is tensor._meta.version else None


def _replay(view: View, value: Any) -> Any:
    """Take the steps that made the view again, starting from `value`."""
    steps: list[View] = []
    step: View | None = view
    while step is not None:
        steps.append(step)
        step = step.parent
    for step in reversed(steps):
        value = dispatch.apply(step.op, (value,), step.settings)
        if step.slot is not None:
            value = value[step.slot]
    return value


def refresh(tensor: Tensor) -> AutogradMeta:
    """Bring the tensor's place in the graph up to date with the writes to its memory."""
    meta, view = tensor._meta, _view_of(tensor)
    if tensor._seen == meta.version.count:
        return meta
    seen, tensor._seen = tensor._seen, meta.version.count
    if view is not None and (view.recorded or current.mode.tracer is not None):
        with switch(grad_enabled=view.recorded):
            _succeed(tensor, _replay(view, view.base)._meta)
    elif not meta.is_leaf:
        # The graph missed this write, so it no longer leads to what the tensor holds.
        with switch(grad_enabled=True):
            settings = {"site": meta.version.site}
            changed = dispatch.apply(OPS["unrecorded_write"], (tensor,), settings)
        _succeed(tensor, changed._meta)
    if current.mode.tracer is not None:
        current.mode.tracer.refreshed(tensor, meta, seen)
    return tensor._meta


def _succeed(tensor: Tensor, meta: AutogradMeta) -> None:
    """Let `meta` stand for the tensor from now on. Nodes that used the old value keep the old."""
    old = tensor._meta
    meta.name, meta.version = old.name, old.version
    meta.writes_before = tensor._seen = old.version.count
    if old.retains_grad:
        meta.retains_grad, meta.grad = True, old.grad
    if meta.array is not None:
        meta.array = weakref.ref(tensor._data)
    meta.freeze()
    tensor._meta = meta


def mark_written(tensor: Tensor) -> None:
    """Count a write to the tensor's memory, so that whoever saved it finds out."""
    version = tensor._meta.version
    version.count += 1
    version.site = user_site()
    version.sequence = last_write.sequence = next(clock)


def _begin_write(target: Tensor, operands: tuple[Any, ...]) -> bool:
    """Refuse a write that would spoil a gradient. Return whether the graph must record it."""
    mode, view = current.mode, _view_of(target)
    base = target if view is None else view.base
    if target._view is not None and not target._view.writable:
        raise RuntimeError("A broadcast tensor is read-only. Write to its .clone().")
    tensors = [value for value in (base, *operands) if isinstance(value, Tensor)]
    recorded = mode.grad_enabled and any(tensor.requires_grad for tensor in tensors)
    if recorded and base.requires_grad and base.is_leaf:
        raise RuntimeError(
            "A leaf that needs a gradient cannot be changed in place, itself or through a view. "
            "Update parameters inside `with mg.no_grad():`, or write to a .clone()."
        )
    if recorded and view is not None and not view.recorded:
        raise RuntimeError(
            "This view was made under no_grad, so a write through it cannot be recorded. Make the "
            "view and the write both inside no_grad, or both outside."
        )
    if recorded and target.dtype.kind != "f":
        raise TypeError(
            f"Writing into a tensor of {target.dtype} would lose the value's gradient. Make the "
            "target a float tensor, or write value.detach()."
        )
    if mode.tracer is not None:
        mode.tracer.begin_write(base)
        recorded = True
    if recorded or not base._meta.is_leaf:  # a picture shows history, but a leaf as it is now
        base._meta.freeze()
    return recorded


def write(target: Tensor, index: Any, values: Any, op_name: str = "put") -> None:
    """`target[index] = values`, in time proportional to the part written."""
    recorded = _begin_write(target, (values,))
    view = _view_of(target)
    if recorded and view is not None:
        if view.base.ndim == 0:  # it has no coordinates to look up
            pattern, indices = split_index(index, target._data)
            values = OPS[op_name](target, values, *indices, pattern=pattern).reshape(())
            index, op_name = ..., "put"
        else:
            index = _coordinates(view, index)
        target = view.base

    pattern, indices = split_index(index, target._data)
    operands = [target, values, *indices]
    settings = {"pattern": pattern, "in_place": True}
    if recorded:
        _finish_write(target, dispatch.apply(OPS[op_name], operands, settings))
    else:
        dispatch.apply(OPS[op_name], [unwrap(operand) for operand in operands], settings)
        mark_written(target)


def _coordinates(view: View, index: Any) -> tuple[Any, ...]:
    """Where `view[index]` lies in the base: replay the view on each axis's coordinates."""
    if index is ... and view.parent is None and view.op.name == "index":
        return view.settings["pattern"]  # the usual case, out[i] += v
    grids = coordinate_grids(view.base.shape, view.base.device)
    return tuple(wrap(_replay(view, grid))[index] for grid in grids)


def update(op_name: str, target: Tensor, *others: Any) -> Tensor:
    """`target = op(target, *others)` in place, with the plain op's rules."""
    recorded = _begin_write(target, others)
    result = OPS[op_name](target, *others)
    if result._data.shape != target._data.shape:
        raise ValueError(
            f"The result of {op_name} has shape {result._data.shape}, and does not fit in place "
            f"into shape {target._data.shape}. Use the out-of-place form (x = x + y)."
        )
    if not np.can_cast(result.dtype, target.dtype, "same_kind"):
        raise TypeError(
            f"The result of {op_name} is {result.dtype}, and does not fit in place into "
            f"{target.dtype}. Use the out-of-place form (x = x + y)."
        )
    node = result._meta.node
    if node is not None:
        for saved in node.saved.values():
            if saved.version is target._meta.version:  # about to be overwritten by its own op
                saved.keep_private_copy()
    if _view_of(target) is not None or result.dtype != target.dtype:
        write(target, ..., result)
        return target
    target._data[...] = result._data
    if recorded:
        _finish_write(target, result)
    else:
        mark_written(target)
    return target


def _finish_write(target: Tensor, result: Tensor) -> None:
    mark_written(target)
    if result._meta.node is not None:
        result._meta.node.in_place = True
    if current.mode.tracer is not None:
        current.mode.tracer.finish_write(target, result)
    _succeed(target, result._meta)
