"""Adding up the gradients of a program's variable, and the zeros that stand in for none."""

from typing import Any

from ..autograd.sparse import as_dense
from ..core.accumulators import EagerAccumulator, Gradient
from ..core.tensor import Tensor
from ..ops.creation import zeros_like
from ..tensor_array import TensorArray
from .ir import ArrayType, Variable
from .tracer import Tracer

Sent = list[tuple[Variable, Gradient]]


def summed(tracer: Tracer, gradients: list[Gradient]) -> Gradient:
    """Sum the list, and leave the sum in it."""
    if not gradients:
        return None
    total: Gradient = gradients[0]
    if all(isinstance(gradient, (Tensor, TensorArray)) for gradient in gradients):
        for gradient in gradients[1:]:
            total = add(tracer, total, gradient)
    else:
        accumulator = EagerAccumulator(len(gradients))
        for gradient in gradients:
            accumulator.add(gradient)
        total = accumulator.total()
    gradients[:] = [total]
    return total


def add(tracer: Tracer, a: Any, b: Any) -> Any:
    if isinstance(a, Tensor):
        return a + b
    return tracer.call("array.add", [a.variable, b.variable], a.variable.type)


def or_zeros(tracer: Tracer, gradient: Gradient, like: Variable) -> Any:
    if gradient is not None:
        return as_dense(gradient)
    if isinstance(like.type, ArrayType):
        return tracer.value(tracer.empty_array())
    if like.dynamic:
        return tracer.call("shape.zeros", [like], like.type, function=_zeros_of)
    return zeros_like(tracer.value(like))


def _zeros_of(x: Tensor) -> list[Tensor]:
    return [zeros_like(x)]
