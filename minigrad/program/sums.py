"""Adding up the gradients of a program's variable, and the zeros that stand in for none."""

import functools
from typing import Any, NamedTuple

from ..autograd.sparse import as_dense
from ..core.accumulators import EagerAccumulator, Gradient
from ..core.tensor import Tensor
from ..ops.creation import zeros_like
from ..tensor_array import TensorArray
from .ir import ArrayType, Variable
from .tracer import Tracer

Sent = list[tuple[Variable, Gradient]]


class Maybe(NamedTuple):
    """A gradient that in some runs does not arrive, since the block that sends it does not run.

    Eager mode then has None. A program has zeros, which must not go on into a rule: 0 * inf is NaN.
    """

    gradient: Gradient
    arrived: Tensor


def surely(gradient: Gradient) -> Gradient:
    return gradient.gradient if isinstance(gradient, Maybe) else gradient


def any_arrived(gradients: list[Gradient]) -> Tensor | None:
    """Whether one of them arrives, or None if one always does."""
    if not all(isinstance(gradient, Maybe) for gradient in gradients):
        return None
    flags = {id(gradient.arrived): gradient.arrived for gradient in gradients}
    return functools.reduce(lambda a, b: a | b.to(a.device), flags.values())


def summed(tracer: Tracer, gradients: list[Gradient]) -> Gradient:
    """Sum the list, and leave the sum in it."""
    if not gradients:
        return None
    arrived = any_arrived(gradients)
    gradients[:] = map(surely, gradients)
    if all(isinstance(gradient, (Tensor, TensorArray)) for gradient in gradients):
        total = functools.reduce(functools.partial(add, tracer), gradients)
    else:
        accumulator = EagerAccumulator(len(gradients))
        for gradient in gradients:
            accumulator.add(gradient)
        total = accumulator.total()
    gradients[:] = [total if arrived is None else Maybe(total, arrived)]
    return gradients[0]


def add(tracer: Tracer, a: Any, b: Any) -> Any:
    if isinstance(a, Tensor):
        return a + b
    return tracer.call("array.add", [a.variable, b.variable], a.variable.type)


def or_zeros(tracer: Tracer, gradient: Gradient, like: Variable) -> Any:
    if gradient is not None:
        return as_dense(surely(gradient))
    if isinstance(like.type, ArrayType):
        return tracer.value(tracer.empty_array())
    if like.dynamic:
        return tracer.call("shape.zeros", [like], like.type, function=_zeros_of)
    return zeros_like(tracer.value(like))


def _zeros_of(x: Tensor) -> list[Tensor]:
    return [zeros_like(x)]
