"""A tensor as something else: an array, a Python number, text, or a pickle."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np

from ..core.devices import Array, move
from ..core.modes import add_setting, current
from ..core.node import clock
from ..core.tensor import Tensor
from .modes import has_tangent, switch
from .values_alone import refuse_as_pair

add_setting("reads", None)  # a list, while someone needs to know whose numbers Python reads
add_setting("taken_out", None)  # the same, for the tensors that a transform is differentiating


def numbers(tensor: Tensor) -> Array:
    """Its own array. Every way of reading a tensor's numbers out comes through here."""
    mode = current.mode
    if mode.tangents and has_tangent(tensor):
        raise RuntimeError(
            "Reading numbers out inside jvp, as .item(), .data, float() and mg.tensor() do, would "
            "drop this tensor's tangent. Keep it a tensor, or call .detach() first."
        )
    if mode.reads is not None:
        mode.reads.append(tensor)
    elif mode.taken_out is not None and _is_followed(tensor):
        mode.taken_out.append(tensor)
    return tensor._data if mode.tracer is None else mode.tracer.read(tensor)


def differentiating(inputs: Sequence[Tensor], **more: Any) -> switch:
    """The mode in which a transform calls its function."""
    began = current.mode.transform_began
    times = [x._meta.sender.sequence - 1 for x in inputs if x._meta.node]
    began = min(times, default=next(clock)) if began is None else began
    return switch(transform_began=began, **more)


def _is_followed(tensor: Tensor) -> bool:
    """Whether it was computed from the arguments of a transform that is running."""
    began, meta = current.mode.transform_began, tensor.autograd_meta
    recording = began is not None and current.mode.grad_enabled
    return recording and meta.requires_grad and meta.sender.sequence > began


def refuse_leaving_transform(value: Any, how: str) -> None:
    """A transform is there to find gradients, so a value that it follows must stay in the graph."""
    if not isinstance(value, Tensor) or current.mode.reads is not None:
        return
    if has_tangent(value) or _is_followed(value):
        raise RuntimeError(
            f"{how} would drop a gradient that this transform is taking. Go on with the tensor, "
            "and give a module other weights with func.functional_call. If you mean a constant, "
            "call .detach() first."
        )


def numpy(tensor: Tensor) -> Array:
    """A NumPy copy of the numbers. Unlike PyTorch's, it needs no `detach()` or `cpu()`."""
    refuse_leaving_transform(tensor, ".numpy()")
    return np.array(move(numbers(tensor), "cpu"))


def tolist(tensor: Tensor) -> Any:
    """The numbers as nested Python lists."""
    return numbers(tensor).tolist()


def item(tensor: Tensor) -> Any:
    """The one element, as a Python number."""
    if tensor._data.size != 1:
        raise ValueError(
            f"Only a one-element tensor is a number, and this has shape {tensor.shape}. Reduce it "
            "first, with .sum(), .any() or .all()."
        )
    return numbers(tensor).item()


def truth(tensor: Tensor) -> bool:
    return bool(item(tensor))


def whole(tensor: Tensor) -> int:
    return int(item(tensor))


def integer(tensor: Tensor) -> int:
    """For an index or a count, where `int(x)` would round in silence."""
    if tensor.dtype.kind not in "iu" or tensor.ndim:
        raise TypeError(f"A {tensor.dtype} tensor of shape {tensor.shape} is not an integer.")
    return int(item(tensor))


def length(tensor: Tensor) -> int:
    if not tensor.ndim:
        raise TypeError("A 0-d tensor has no length, and nothing to loop over.")
    return tensor.shape[0]


def rows(tensor: Tensor) -> Iterator[Tensor]:
    if tensor.shape[:1] in ((), (2,)):
        refuse_as_pair(tensor)
    return (tensor[(row,)] for row in range(len(tensor)))


def contains(tensor: Tensor, value: Any) -> bool:
    return bool((tensor == value).any())


def formatted(tensor: Tensor, spec: str) -> str:
    return format(item(tensor), spec) if spec else repr(tensor)


def describe(tensor: Tensor) -> str:
    parts = [np.array2string(move(tensor._data, "cpu"), separator=", ", prefix="tensor(")]
    if tensor.dtype not in (np.float64, np.int64, np.bool_):
        parts.append(f"dtype={tensor.dtype}")
    if tensor.device != "cpu":
        parts.append(f"device={tensor.device!r}")
    if tensor.requires_grad:
        parts.append("requires_grad=True" if tensor.is_leaf else f"grad_fn={tensor.grad_fn}")
    if tensor.name is not None:
        parts.append(f"name={tensor.name!r}")
    return f"tensor({', '.join(parts)})"


def recipe(tensor: Tensor) -> tuple[Any, ...]:
    """How `copy` and `pickle` make the tensor again, with whatever a subclass added to it."""
    if not tensor.is_leaf:
        raise RuntimeError(
            f"Only a leaf can be copied or pickled, and this is the result of {tensor.grad_fn}. "
            "Use .detach(), also on a .grad that you assign, or on what a program closes over."
        )
    attributes, slots = cast(Any, object.__getstate__(tensor))
    slots = {name: value for name, value in slots.items() if name not in Tensor.__slots__}
    state = attributes, {**slots, "name": tensor.name, "grad": tensor.grad}
    return restore, (type(tensor), numbers(tensor), tensor.requires_grad), state


def restore(kind: type[Tensor], data: Array, requires_grad: bool) -> Tensor:
    """Pickles name this function. It passes over a subclass's __init__, which may take anything."""
    tensor = object.__new__(kind)
    Tensor.__init__(tensor, data, requires_grad)
    return tensor
