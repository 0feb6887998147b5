"""Two layers as single ops: fewer nodes, fewer temporaries, and one box each in a picture."""

import math

from ..autograd.define import define_op, define_product
from ..core.devices import Array, ArrayModule, Value


def _rows(x: Value) -> Value:
    """As one matrix, since one large product is faster than a stack of small ones."""
    return x if x.ndim == 2 else x.reshape(math.prod(x.shape[:-1]), x.shape[-1])


@define_product(name="linear")
def linear_op(xp: ArrayModule, x: Array, weight: Array, bias: Array) -> Array:
    if weight.ndim != 2 or not x.ndim or x.shape[-1] != weight.shape[1]:
        raise ValueError(
            f"A linear layer with a weight of shape {weight.shape} needs an input whose last axis "
            f"is {weight.shape[-1]} long, but this one has shape {x.shape}."
        )
    out = _rows(x).dot(weight.T)
    if not isinstance(bias, int):
        if bias.ndim != 1 or len(bias) != len(weight):
            raise ValueError(f"The bias must have shape {weight.shape[:1]}, not {bias.shape}.")
        out = xp.add(out, bias, out=out if out.dtype == bias.dtype else None)
    return out if x.ndim == 2 else out.reshape(*x.shape[:-1], len(weight))


@linear_op.rule("x")
def linear_x(g: Value, weight: Value) -> Value:
    return g @ weight if g.ndim < 3 else (_rows(g) @ weight).reshape(*g.shape[:-1], weight.shape[1])


@linear_op.rule("weight")
def linear_weight(g: Value, x: Value) -> Value:
    return g.T @ x if g.ndim == 2 else _rows(g).T @ _rows(x)


@linear_op.rule("bias")
def linear_bias(g: Value) -> Value:
    return _rows(g).sum(axis=0)


def linear(input: Value, weight: Value, bias: Value = None) -> Value:
    """input @ weight.T + bias"""
    return linear_op(input, weight, 0 if bias is None else bias)


@define_op
def normalize(xp: ArrayModule, x: Array, *, axis: tuple[int, ...], eps: float = 1e-5) -> Array:
    """x, shifted and scaled to mean 0 and variance 1 over `axis`."""
    centred = x - x.mean(axis=axis, keepdims=True)
    centred /= _spread(centred, axis, eps)
    return centred


@normalize.rule("x")
def normalize_x(g: Value, x: Value, out: Value, axis: tuple[int, ...], eps: float) -> Value:
    # Shifting or stretching x changes nothing, so those two directions are taken out of g.
    shift, stretch = g.mean(axis=axis, keepdims=True), (g * out).mean(axis=axis, keepdims=True)
    return (g - shift - out * stretch) / _spread(x - x.mean(axis=axis, keepdims=True), axis, eps)


def _spread(centred: Value, axis: tuple[int, ...], eps: float) -> Value:
    return ((centred * centred).mean(axis=axis, keepdims=True) + eps) ** 0.5
