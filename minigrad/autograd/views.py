"""A view shares its base's memory, so a write to either changes both.

A view remembers its base and the ops that made it. When the version counter shows that the memory
has been written, the view rebuilds its edge from the base as it is now. PyTorch calls this record
DifferentiableViewMeta.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any
from weakref import ref

from ..core.devices import Array, module_of
from ..core.meta import AutogradMeta
from ..core.modes import current
from ..core.op import Op
from ..core.tensor import Tensor, wrap
from ..nested import as_tuple
from .changes import Change
from .index import coordinate_grids

MAX_REPLAYED = 8  # steps; a loop of `h = h[1:]` would otherwise repeat them all at every turn


@dataclass(slots=True, eq=False, repr=False)
class View:
    """The last step on the way from `base` to a view."""

    base: Tensor
    parent: View | None
    op: Op
    settings: dict[str, Any]
    slot: int | None  # which result, if the op has several
    recorded: bool  # False if any step ran under no_grad
    writable: bool
    depth: int
    grids: list[Array] | None = None  # see `coordinates`
    element: tuple[int, Array] | None = None  # of `x[i]`: the version's count and the number then

    def take(self, value: Any) -> Any:
        """Take this step again, from a tensor or an array."""
        if isinstance(value, Tensor):
            result = current.mode.apply(self.op, (value,), self.settings)
        else:
            result = self.op.on_arrays(module_of(value), value, **self.settings)
        return result if self.slot is None else result[self.slot]


def link(op: Op, source: Tensor, settings: dict[str, Any], result: Any) -> None:
    """Make views of the results that share memory with `source` (a reshape may have copied)."""
    parent, version = view_of(source), source._meta.version
    recorded = current.mode.grad_enabled and (parent is None or parent.recorded)
    writable = op.name != "broadcast_to" and is_writable(source)
    base, depth = (source, 1) if parent is None else (parent.base, parent.depth + 1)
    for slot, output in enumerate(as_tuple(result)):
        if module_of(source._data).may_share_memory(output._data, source._data):
            step = None if output is result else slot
            output._view = View(base, parent, op, settings, step, recorded, writable, depth)
            output._meta._version, output._seen = version, version.count
            if not output._meta.is_leaf:
                freeze(output._meta)  # which also lets go of a large base
                date(output._meta)


def view_of(tensor: Tensor) -> View | None:
    view, meta = tensor._view, tensor._meta
    if view is None or (meta.node is not None and meta.is_leaf):  # a leaf answers to no base
        return None
    # Assigning to the base's .data gives it other memory, and sets its views free.
    return view if view.base._meta.version is meta.version else None


def is_writable(tensor: Tensor) -> bool:
    """A broadcast is not, because many of its elements share one address. Nor is a diagonal."""
    return tensor._view is None or tensor._view.writable


def coordinates(view: View) -> list[Tensor]:
    """For each axis of the base, where along it each of the view's elements lies."""
    steps: list[View] = []
    known: View | None = view
    while known is not None and known.grids is None:
        steps.append(known)
        known = known.parent
    grids: Any = known.grids if known else coordinate_grids(view.base.shape, view.base.device)
    for step in reversed(steps):
        grids = step.grids = [step.take(grid) for grid in grids]
    tensors = [wrap(grid) for grid in grids]
    for tensor in tensors:  # so that a program takes them for constants
        tensor._meta.version.scope = current.mode.scope
    return tensors


def rebuilt(view: View) -> Tensor:
    """The view, taken again from its base as that is now."""
    if view.depth > MAX_REPLAYED and view.base.ndim:
        return view.base[tuple(coordinates(view))]
    steps = [view]
    while steps[-1].parent is not None:
        steps.append(steps[-1].parent)
    tensor = view.base
    for step in reversed(steps):
        tensor = step.take(tensor)
    return tensor


def place_now(reference: ref[Tensor]) -> Change:
    """The change that puts a tensor back at its present place in the graph."""
    if (tensor := reference()) is None:
        return lambda: None
    meta, seen = tensor._meta, tensor._seen
    retained = meta.keeps_grad, meta.grad

    def restore() -> None:
        if (tensor := reference()) is not None:
            if tensor._meta is not meta:
                meta.keeps_grad, meta.grad = retained
            tensor._meta, tensor._seen = meta, seen

    return restore


def succeed(tensor: Tensor, meta: AutogradMeta) -> None:
    """Let `meta` stand for the tensor from now on. Nodes that used the old value keep the old."""
    old = tensor._meta
    meta.name, meta._version = old.name, old.version
    if meta.value is None:
        meta.array = ref(tensor._data)
    freeze(meta)
    date(meta)
    tensor._meta, tensor._seen = meta, old.version.count
    if old.keeps_grad and old is not meta:  # retain_grad follows the tensor, and not the old value
        meta.keeps_grad, meta.grad, old.keeps_grad, old.grad = True, old.grad, False, None
        if isinstance(meta.grad, Tensor):
            meta.grad._meta.version.owner = ref(meta)


# The graph remembers small values for pictures. These keep them true through writes in place.


def freeze(meta: AutogradMeta) -> None:
    """Copy the remembered value, which a write is about to change, or could."""
    if meta.value is not None:
        meta.value = meta.value.copy()


def freeze_base(tensor: Tensor) -> None:
    """For when the tensor's memory is handed to something that will not know its base."""
    view = view_of(tensor)
    meta = (tensor if view is None else view.base)._meta
    if not meta.is_leaf:
        freeze(meta)


def date(meta: AutogradMeta) -> None:
    """Note that the writes to its memory so far came before this value."""
    if meta.value is None:
        meta.notes = meta.notes._replace(writes_before=meta.version.count)


def recall(meta: AutogradMeta) -> Array | None:
    """The value, if it is still to be had."""
    if meta.value is not None:
        return meta.value
    overwritten = meta.version.count != meta.notes.writes_before
    return None if overwritten and not meta.is_leaf else meta.array()
