"""From logits to probabilities, without overflow.

Adding one number to a whole row changes none of its probabilities, so each row is first shifted to
peak at 0. A logit of -inf masks its place out. A row that is all masked has probabilities of 0.
"""

import numpy as np

from ..autograd.define import define_op
from ..core.devices import Array, ArrayModule, Axis, Value
from .elementwise import exp, floats
from .reduce import real_axis, with_axes

__all__ = ["log_softmax", "logsumexp", "softmax"]


def peak(xp: ArrayModule, x: Array, axis: Axis) -> Array:
    """Each row's largest value, kept finite: inf - inf would be NaN."""
    if not x.size:
        return x.sum(axis=axis, keepdims=True)
    limit = np.finfo(x.dtype).max
    return xp.minimum(xp.maximum(x.max(axis=real_axis(x, axis), keepdims=True), -limit), limit)


def total(xp: ArrayModule, powers: Array, axis: Axis) -> Array:
    """Each row's sum. Its peak alone gives exp(0), so the floor of 1 meets only masked rows."""
    return xp.maximum(powers.sum(axis=real_axis(powers, axis), keepdims=True), 1)


@define_op
def softmax(xp: ArrayModule, x: Array, axis: Axis = -1) -> Array:
    """exp(x), scaled to sum to 1 over `axis`.

    A logit of -inf has probability 0. A row that is all -inf gives zeros and finite gradients,
    where PyTorch gives NaN.
    """
    x = floats(xp, x)
    out = xp.asarray(x - peak(xp, x, axis))
    xp.exp(out, out=out)
    out /= total(xp, out, axis)
    return out


@softmax.rule("x")
def softmax_x(g: Value, out: Value, axis: Axis) -> Value:
    axis = axis if g.ndim else None  # CuPy gives a single number no axis
    return (g - (g * out).sum(axis=axis, keepdims=True)) * out


@define_op
def log_softmax(xp: ArrayModule, x: Array, axis: Axis = -1) -> Array:
    """log(softmax(x)), right even where the probability rounds to 0.

    A row that is all -inf gives -inf, and finite gradients.
    """
    x = floats(xp, x)
    out = x - peak(xp, x, axis)
    out -= xp.log(total(xp, xp.exp(out), axis))
    return out


@log_softmax.rule("x")
def log_softmax_x(g: Value, out: Value, axis: Axis) -> Value:
    axis = axis if g.ndim else None  # CuPy gives a single number no axis
    return g - exp(out) * g.sum(axis=axis, keepdims=True)


@define_op
def logsumexp(xp: ArrayModule, x: Array, axis: Axis = None, *, keepdims: bool = False) -> Array:
    """log(sum(exp(x))) over `axis`, or of everything: a smooth maximum.

    A row that is all -inf gives -inf, and finite gradients.
    """
    x = floats(xp, x)
    shift = peak(xp, x, axis)
    with np.errstate(divide="ignore"):  # a masked row gives log(0), and -inf is its answer
        out = xp.log(xp.exp(x - shift).sum(axis=real_axis(x, axis), keepdims=keepdims))
    return out + shift.reshape(out.shape)


@logsumexp.rule("x")
def logsumexp_x(g: Value, x: Value, axis: Axis) -> Value:
    return with_axes(g, x.shape, axis) * softmax(x, axis)
