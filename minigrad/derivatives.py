"""Derivatives of whole functions, as in torch.autograd.functional.

All are made of `grad`. A backward pass gives one row of the Jacobian, and differentiating a
backward pass with respect to its seed gives one column.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .autograd.convert import differentiating
from .autograd.grad import as_tensors, grad
from .autograd.modes import enable_grad
from .autograd.sparse import as_dense
from .core.tensor import Tensor
from .ops.creation import ones_like, zeros, zeros_like
from .ops.shape import stack

Function = Callable[..., Any]


@enable_grad()
def vjp(f: Function, inputs: Any, v: Any = None, create_graph: bool = False) -> tuple[Any, Any]:
    """`f(*inputs)`, and v times its Jacobian: how the inputs move the sum of outputs times v."""
    xs, result, ys = _called(f, inputs, create_graph)
    gradients = dense_gradients(ys, xs, _vectors(v, ys), create_graph)
    return _like(result, _released(ys, create_graph)), _like(inputs, gradients)


@enable_grad()
def jvp(f: Function, inputs: Any, v: Any = None, create_graph: bool = False) -> tuple[Any, Any]:
    """`f(*inputs)`, and its Jacobian times v: how the outputs move as the inputs move along v."""
    xs, result, ys = _called(f, inputs, create_graph)
    # The vjp is linear in its seed, so any seed will do, and its own vjp is the jvp.
    seeds = [ones_like(y, requires_grad=y.dtype.kind == "f") for y in ys]
    rows = dense_gradients(ys, xs, seeds, create_graph=True)
    columns = dense_gradients(rows, seeds, _vectors(v, xs), create_graph)
    return _like(result, _released(ys, create_graph)), _like(result, columns)


@enable_grad()
def jacobian(f: Function, inputs: Any, create_graph: bool = False) -> Any:
    """Every output element's derivative for every input element, shaped (*out.shape, *x.shape).

    With several outputs or inputs, `result[i][j]` is that of output i for input j.

    It costs one backward pass for each row. Like `hessian`, `vjp`, `jvp` and `hvp`, it follows
    `torch.autograd.functional`: `inputs` is a tensor or a tuple, and with `create_graph` the result
    can be differentiated again.
    """
    xs, result, ys = _called(f, inputs, create_graph)
    return _like(result, [_like(inputs, _jacobians(y, xs, create_graph)) for y in ys])


def _jacobians(y: Tensor, xs: list[Tensor], create_graph: bool) -> list[Tensor]:
    picks = ((np.arange(y.size) == row).reshape(y.shape) for row in range(y.size))
    rows = [
        dense_gradients([y], xs, [Tensor(p, device=y.device)], create_graph, True) for p in picks
    ]
    return [block_of([row[n] for row in rows], 0, y, x) for n, x in enumerate(xs)]


def block_of(parts: list[Tensor], axis: int, y: Tensor, x: Tensor) -> Tensor:
    """The derivative of y for x, from its rows if `axis` is 0, or its columns if it is -1."""
    shape = y.shape + x.shape
    return stack(parts, axis).reshape(shape) if parts else zeros(shape, x.dtype, device=x.device)


def hessian(f: Function, inputs: Any, create_graph: bool = False) -> Any:
    """All second derivatives of a function with a one-element result, by a pass for each row."""

    def gradient(*xs: Tensor) -> Any:
        return _like(inputs, dense_gradients([_scalar(f(*xs))], xs, [None], create_graph=True))

    return jacobian(gradient, inputs, create_graph)


@enable_grad()
def hvp(f: Function, inputs: Any, v: Any = None, create_graph: bool = False) -> tuple[Any, Any]:
    """`f(*inputs)`, which has one element, and its Hessian times v. No Hessian is built."""
    xs, y, _ = _called(lambda *xs: _scalar(f(*xs)), inputs, create_graph)
    gradients = dense_gradients([y], xs, [None], create_graph=True)
    products = dense_gradients(gradients, xs, _vectors(v, xs), create_graph)  # it is symmetric
    return _released([y], create_graph)[0], _like(inputs, products)


def dense_gradients(
    ys: Sequence[Tensor],
    xs: Sequence[Tensor],
    seeds: Sequence[Any],
    create_graph: bool,
    retain_graph: bool | None = None,
) -> list[Tensor]:
    """`grad`, with a tensor for every input: zeros for one that the outputs do not depend on."""
    pairs = [(y, seed) for y, seed in zip(ys, seeds, strict=True) if y.requires_grad]
    wanted = [x for x in xs if x.requires_grad]
    found = {}
    if pairs and wanted:
        outputs, weights = zip(*pairs, strict=True)
        gradients = grad(outputs, wanted, weights, retain_graph, create_graph, allow_unused=True)
        found = {id(x): g for x, g in zip(wanted, gradients, strict=True) if g is not None}
    return [as_dense(found[id(x)]) if id(x) in found else zeros_like(x) for x in xs]


def _called(f: Function, inputs: Any, create_graph: bool) -> tuple[list[Tensor], Any, list[Tensor]]:
    """Stand-ins for the inputs, f's result for those, and the tensors in that result.

    With stand-ins, only the paths through f's arguments count.
    """
    xs = [
        x.clone() if create_graph and x.requires_grad else x.detach().clone().requires_grad_()
        for x in as_tensors(inputs, "inputs")
    ]
    result = differentiating(xs).run(f, *xs)
    return xs, result, as_tensors(result, "The result of f")


def _vectors(v: Any, tensors: list[Tensor]) -> list[Any]:
    of_tensors = isinstance(v, list) and all(isinstance(t, Tensor) for t in v)
    several = of_tensors or isinstance(v, tuple)
    vectors = list(v) if several else [v] * (len(tensors) if v is None else 1)
    if len(vectors) != len(tensors):
        raise ValueError(f"v must be a tuple of {len(tensors)} tensors, but has {len(vectors)}.")
    for vector, tensor in zip(vectors, tensors, strict=True):
        if tensor._data.size != 1 if vector is None else np.shape(vector) != tensor._data.shape:
            found = "was left out" if vector is None else f"has shape {np.shape(vector)}"
            raise ValueError(f"v must have shape {tensor.shape}, but {found}.")
    return vectors


def _scalar(y: Any) -> Tensor:
    if not isinstance(y, Tensor) or y.size != 1:
        raise ValueError("A Hessian needs f to return one tensor of one element. Use .sum().")
    return y


def _released(ys: list[Tensor], create_graph: bool) -> list[Tensor]:
    return ys if create_graph else [y.detach() for y in ys]


def _like(given: Any, results: list[Any]) -> Any:
    """One result for one tensor, and a tuple for several."""
    return results[0] if isinstance(given, Tensor) else tuple(results)
