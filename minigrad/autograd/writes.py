"""Writing into a tensor, so that its gradient stays true or the write is refused.

A write through a view becomes one `put` node on the base, which PyTorch calls CopySlices. Every
write is counted, so that views and saved values find out.
"""

from collections.abc import Callable
from functools import partial
from typing import Any
from weakref import ref

import numpy as np

from ..core.accumulators import Sparse
from ..core.devices import Array, ArrayModule, Value, module_of, on_one_device
from ..core.modes import current, finish
from ..core.node import ChangedInPlaceError, Node, Saved, Version
from ..core.sites import line_at, user_site
from ..core.tensor import Tensor, unwrap, wrap
from .changes import Change, changing
from .define import DefinedOp, define_op
from .index import Pattern, join_index, split_index
from .modes import has_tangent, switch
from .views import (
    View,
    coordinates,
    freeze,
    freeze_base,
    is_writable,
    place_now,
    rebuilt,
    succeed,
    view_of,
)


class InPlaceNode(Node):
    """The node of a write. It has the plain op's rules, and its name ends in an underscore."""

    __slots__ = ()

    @property
    def name(self) -> str:
        return self.op.name + "_"


def write(op: DefinedOp, target: Tensor, index: Any, values: Any) -> None:
    """`target[index] = values` if `op` is `put`, in time proportional to the part written."""
    values = _dense(values)
    _refuse_overwritten_element(target, index, values)
    recorded = _begin(target, (values,))
    view = view_of(target)
    if recorded and view is not None:
        if view.base.ndim == 0:  # it has no coordinates to look up
            pattern, indices = split_index(index, target._data)
            view.base[...] = op(target, values, *indices, pattern=pattern).reshape(())
            return
        target, index = view.base, _index_in_base(view, index)
    if _shares(values, target):
        values = wrap(values._data.copy(), values.autograd_meta)  # the write would change them

    pattern, indices = split_index(index, target._data)
    operands = [target, values, *indices]
    settings = {"pattern": pattern, "in_place": True}
    announce(target, pattern, indices)
    if recorded:
        _commit(target, lambda: current.mode.apply(op, operands, settings), recorded)
    else:
        xp, arrays = on_one_device(op.name, [unwrap(operand) for operand in operands])
        _commit(target, lambda: op.forward(xp, *arrays, **settings), recorded)


def _refuse_overwritten_element(target: Tensor, index: Any, values: Any) -> None:
    """`x[0], x[1] = x[1], x[0]` swaps in NumPy. Here `x[0]` is a view, which would duplicate."""
    if not (_shares(values, target) and values._view and values._view.element):
        return
    count, number = values._view.element
    changed = count != values._meta.version.count
    if changed and (current.mode.tracer is not None or number != values._data):
        pattern, indices = split_index(index, target._data)
        # `x[0] += 1` ends by writing the element to its own place.
        if indices or not module_of(number).shares_memory(target._data[pattern], values._data):
            raise RuntimeError(
                "This element is a view, and its tensor was written to since it was taken. To keep "
                "the old number, take x[i].clone(). To swap two, write x[[i, j]] = x[[j, i]]."
            )


def overwrite(target: Tensor, values: Any) -> Tensor:
    """Overwrite every element with `values`, broadcast."""
    target[...] = values.to(target.device) if isinstance(values, Tensor) else values
    return target


def zero_(target: Tensor) -> Tensor:
    """Overwrite every element with 0."""
    return overwrite(target, 0)


def in_place(function: Callable[..., Any]) -> Callable[..., Tensor]:
    def method(target: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        return update(function, target, *args, **kwargs)

    method.__doc__ = f"`mg.{function.__name__}`, in place."
    return method


def augmented(op: DefinedOp) -> Callable[[Tensor, Any], Tensor]:
    def method(target: Tensor, other: Any) -> Tensor:
        number = current.mode.numpy_code and not (target.ndim or is_writable(target))
        return op(target, other) if number else update(op, target, other)  # as on NumPy's numbers

    return method


def update(function: Any, target: Tensor, *others: Any, **settings: Any) -> Tensor:
    """`target = function(target, *others)` in place. An op's node is kept, with its rules."""
    others = tuple(map(_dense, others))
    recorded = _begin(target, (*others, *settings.values()))
    one_op = isinstance(function, DefinedOp)
    operands = [target, *others]
    if recorded and (current.mode.tangents or not one_op):  # more nodes may save the old values
        operands = [x.clone() if _shares(x, target) else x for x in operands]
    result = function(*operands, **settings)
    if result._data.shape != target._data.shape:
        raise ValueError(
            f"The result of {function.__name__} has shape {result._data.shape}, and does not fit "
            f"in place into shape {target._data.shape}. Use the out-of-place form (x = x + y)."
        )
    if not np.can_cast(result.dtype, target.dtype, "same_kind"):
        raise TypeError(
            f"The result of {function.__name__} is {result.dtype}, and does not fit in place into "
            f"{target.dtype}. Use the out-of-place form (x = x + y)."
        )
    for saved in result._meta.node.saved.values() if result._meta.node else ():
        if saved.version is target._meta.version:  # about to be overwritten by its own op
            set_aside(saved)
    if not one_op or view_of(target) is not None or result.dtype != target.dtype:
        return overwrite(target, result)

    def copy_in() -> Tensor:
        target._data[...] = result._data
        return result

    announce(target, (...,), [])
    _commit(target, copy_in, recorded)
    return target


def set_aside(saved: Saved) -> None:
    """Give a saved value memory of its own, which no write will reach."""
    if saved.held:  # if not, it was freed, or a checkpoint's second run will make the copy
        saved.data = saved.data.copy()
    saved.version, saved.count = Version(), 0


def refresh(tensor: Tensor) -> None:
    """Bring the tensor's place in the graph up to date with the writes to its memory."""
    meta, view, tracer = tensor._meta, view_of(tensor), current.mode.tracer
    if tracer is not None:
        tracer.begin_refresh(tensor)
    changing(meta.version.scope, partial(place_now, ref(tensor)))
    if view is not None and (view.recorded or tracer is not None or current.mode.tangents):
        succeed(tensor, switch(grad_enabled=view.recorded, journal=None).run(rebuilt, view)._meta)
    elif not meta.is_leaf:  # the graph missed this write, so it no longer leads to this value
        missed = switch(grad_enabled=True, tracer=None, journal=None)
        site = str(line_at(meta.version.site))
        succeed(tensor, missed.run(unrecorded_write, wrap(tensor._data, meta), site=site)._meta)
    else:
        tensor._seen = meta.version.count


@define_op
def unrecorded_write(xp: ArrayModule, x: Array, *new: Array, site: str | None) -> Array:
    """Stands in for a write that the graph did not see. In a program, `new` is x after it."""
    return (x, *new)[-1].copy()


@unrecorded_write.rule("x")
def unrecorded_write_x(g: Value, site: str | None) -> Value:
    if site is None:  # x is a leaf, which is the same leaf whatever it holds
        return g
    raise ChangedInPlaceError(
        "A result was changed in place under no_grad, or through detach(), and then used, "
        f"so its graph no longer leads to its value.\n  written at {site}\nWrite to a .clone(), or "
        "make the write outside no_grad so that it is recorded."
    )


@define_op(name="detach", view=True)
def detach_op(xp: ArrayModule, x: Array) -> Array:
    return x  # it needs no rule, since it runs under no_grad


def detach(tensor: Tensor) -> Tensor:
    """The same memory, cut off from the graph."""
    freeze_base(tensor)
    result: Tensor = switch(grad_enabled=False).run(detach_op, tensor)
    result._meta.notes = result._meta.notes._replace(cut=(ref(tensor._meta), user_site()))
    if is_writable(result):
        result._view = None
    return result


def unshared(tensor: Tensor, grad: Any) -> Any:
    """`grad`, or a copy if its memory is another tensor's .grad: passes add to one in place."""
    if isinstance(grad, Sparse):
        return grad.copy()  # type: ignore[attr-defined]
    version = grad._meta.version
    owner = version.owner and version.owner()
    taken = owner not in (None, tensor._meta) and isinstance(owner.grad, Tensor)
    grad = grad.clone() if taken and owner.grad._meta.version is version else grad
    grad._meta.version.owner = ref(tensor._meta)
    return grad


def _shares(value: Any, target: Tensor) -> bool:
    return isinstance(value, Tensor) and value._meta.version is target._meta.version


def _dense(value: Any) -> Any:
    return value.to_dense() if isinstance(value, Sparse) else value  # type: ignore[attr-defined]


def _index_in_base(view: View, index: Any) -> tuple[Any, ...]:
    if index is ... and view.parent is None and view.op.name == "index":
        return view.settings["pattern"]  # the usual case, out[i] += v
    return tuple(grid[index] for grid in coordinates(view))


def _begin(target: Tensor, operands: tuple[Any, ...]) -> bool:
    """Refuse a write that would spoil a gradient. Return whether the graph must record it."""
    mode, view = current.mode, view_of(target)
    base = target if view is None else view.base
    if not is_writable(target):
        raise RuntimeError(
            "This tensor is read-only, as a broadcast or a diagonal is. Write to its .clone(), or "
            "to the tensor that it came from."
        )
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
    if mode.tangents and not recorded and any(map(has_tangent, tensors)):
        if base.requires_grad:
            raise RuntimeError(
                "Inside jvp, a tensor that needs a gradient cannot take or change a tangent under "
                "no_grad. Make the write outside no_grad, or write to a .clone()."
            )
        recorded = True  # so that it passes the forward seam, and the tangent is written too
    if recorded and target.dtype.kind != "f":
        raise TypeError(
            f"Writing into a tensor of {target.dtype} would lose the value's gradient. Make the "
            "target a float tensor, or write value.detach()."
        )
    if mode.tracer is not None:
        mode.tracer.begin_write(base)
        recorded = True
    if recorded or not base._meta.is_leaf:  # a picture shows history, but a leaf as it is now
        freeze(base._meta)
    return recorded


def announce(target: Tensor, pattern: Pattern, indices: list[Any]) -> None:
    """Let a checkpoint note how to undo this write."""
    if current.mode.journal is None:
        return
    data, version, tensor = target._data, target._meta.version, ref(target)
    index = join_index(pattern, [unwrap(each).copy() for each in indices])

    def snapshot() -> Change:
        part, place = data[index].copy(), place_now(tensor)
        written = version.count, version.sequence

        def restore() -> None:
            data[index] = part
            version.count, version.sequence = written
            place()

        return restore

    changing(version.scope, snapshot)


def _commit(target: Tensor, change: Callable[[], Any], recorded: bool) -> None:
    """Change the memory and tell the graph, both or neither. `change` returns the new value."""
    results: list[Any] = []

    def both() -> None:
        results[:] = results or [change()]
        target._meta.version.count_write()
        if recorded:
            (result,), tracer = results, current.mode.tracer
            if result._meta.node is not None:
                result._meta.node.__class__ = InPlaceNode
            succeed(target, (tracer.finish_write(target, result) if tracer else result)._meta)

    finish(both)
