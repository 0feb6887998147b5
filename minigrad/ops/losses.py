"""Losses, with the layouts and meanings of torch.nn.functional.

Each takes logits, not probabilities. Joined to its softmax or sigmoid, a loss stays finite where
the probability would round to 0, and its gradient is simply prediction minus target.
"""

import math
from typing import Any

import numpy as np

from ..autograd.define import define_op
from ..autograd.signature import plain_number
from ..core.devices import NUMBERS, Array, ArrayModule, Shape, Value, device_of, is_array, new_array
from ..core.modes import current
from ..core.tensor import Tensor, unwrap
from .copies import on_device
from .elementwise import floats, maximum, sigmoid, softplus, where
from .operands import operand
from .softmax import log_softmax, softmax

__all__ = ["binary_cross_entropy_with_logits", "cross_entropy", "mse_loss"]


def reduce_losses(losses: Value, reduction: str) -> Value:
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f"reduction must be 'mean', 'sum' or 'none', not {reduction!r}.")
    if reduction == "mean" and type(losses) is np.ndarray and losses.itemsize > 2:
        return losses.sum() / losses.size  # mean() takes twice as long, but float16 needs it
    return losses if reduction == "none" else losses.sum() if reduction == "sum" else losses.mean()


def share(g: Value, shape: Shape, reduction: str) -> Value:
    """The gradient of each of the losses that were reduced."""
    return g * (1 / (math.prod(shape) or 1)) if reduction == "mean" else g


def weighted(weight: Value, loss: Value) -> Value:
    """weight * loss, where a weight of 0 silences even an infinite loss."""
    return weight * where(weight == 0, 0, loss)


# Regression


@define_op(name="mse_loss")
def mse_op(xp: ArrayModule, x: Array, target: Array, *, reduction: str) -> Array:
    return reduce_losses(xp.square(x - target), reduction)


@mse_op.rule("x")
def mse_x(g: Value, x: Value, target: Value, reduction: str) -> Value:
    return (x - target) * (2 * share(g, x.shape, reduction))


@mse_op.rule("target")
def mse_target(g: Value, x: Value, target: Value, reduction: str) -> Value:
    return (target - x) * (2 * share(g, x.shape, reduction))


def mse_loss(input: Value, target: Value, *, reduction: str = "mean") -> Value:
    """The squared error. `target` has the shape of `input`, or is one number.

    Any other shape is refused, because (n, 1) against (n,) would compare every pair. `reduction` is
    "mean", "sum" or "none".
    """
    input = operand(input)
    return mse_op(input, paired("mse_loss", input, target), reduction=reduction)


# Yes or no


@define_op(name="binary_cross_entropy_with_logits")
def binary_op(
    xp: ArrayModule, logits: Array, target: Array, pos_weight: Array, *, reduction: str
) -> Array:
    # -log(sigmoid(x)) is softplus(-x), and -log(1 - sigmoid(x)) is softplus(x).
    logits = floats(xp, logits)
    yes = weighted(pos_weight * target, softplus(-logits))
    return reduce_losses(yes + weighted(1 - target, softplus(logits)), reduction)


@binary_op.rule("logits")
def binary_logits(
    g: Value, logits: Value, target: Value, pos_weight: Value, reduction: str
) -> Value:
    slope = (1 - target) * sigmoid(logits) - pos_weight * target * sigmoid(-logits)
    return share(g, logits.shape, reduction) * slope


@binary_op.rule("target")
def binary_target(g: Value, logits: Value, pos_weight: Value, reduction: str) -> Value:
    return share(g, logits.shape, reduction) * (pos_weight * softplus(-logits) - softplus(logits))


@binary_op.rule("pos_weight")
def binary_pos_weight(g: Value, logits: Value, target: Value, reduction: str) -> Value:
    return share(g, logits.shape, reduction) * target * softplus(-logits)


def binary_cross_entropy_with_logits(
    input: Value,
    target: Value,
    weight: Value = None,
    *,
    reduction: str = "mean",
    pos_weight: Value = None,
) -> Value:
    """The loss of sigmoid(input) against targets between 0 and 1.

    `target` and `reduction` are as in `mse_loss`. `weight` scales each element's loss, and
    `pos_weight` the part of it that is due to a yes.
    """
    input = operand(input)
    target = paired("binary_cross_entropy_with_logits", input, target)
    pos_weight = 1 if pos_weight is None else element_weights("pos_weight", pos_weight, input)
    if weight is None:
        return binary_op(input, target, pos_weight, reduction)
    losses = binary_op(input, target, pos_weight, "none")
    return reduce_losses(losses * element_weights("weight", weight, input), reduction)


# One class of many


def class_axis(shape: Shape) -> int:
    """Logits have the shape (classes,) or (batch, classes, ...)."""
    return min(len(shape) - 1, 1)


def per_sample(value: Value, shape: Shape) -> Value:
    """One number for each sample, made to broadcast over the classes of logits of this shape."""
    axis = class_axis(shape)
    return value.reshape((*shape[:axis], 1, *shape[axis + 1 :]))


def check_classes(target: Array, classes: int, ignore_index: int) -> None:
    if target.size and not 0 <= target.min() <= target.max() < classes:
        for wrong in target[((target < 0) | (target >= classes)) & (target != ignore_index)][:1]:
            raise IndexError(
                f"The target {wrong} is out of range: with {classes} logits to a sample, classes "
                f"run from 0 to {classes - 1}. To skip a sample, give it {ignore_index}."
            )


def locate(xp: ArrayModule, target: Array, shape: Shape, ignore_index: int) -> tuple[Any, Array]:
    """The index of each sample's class in logits of this shape, and a mark for each sample.

    The mark is 1. On a GPU, where a check would mean a wait, it is NaN for a class out of range.
    """
    axis, target = class_axis(shape), xp.asarray(target, np.int64)
    index = [xp.arange(n).reshape((n,) + (1,) * i) for i, n in enumerate(target.shape[::-1])][::-1]
    index.insert(axis, target % shape[axis])
    if xp is np:
        check_classes(target, shape[axis], ignore_index)
        return tuple(index), 1
    return tuple(index), xp.where(index[axis] == target, 1, math.nan).astype(np.float16)


@define_op
def one_hot(
    xp: ArrayModule, target: Array, *, shape: Shape, dtype: Any, ignore_index: int
) -> Array:
    """Classes as probabilities. An ignored sample gets zeros."""
    index, marks = locate(xp, target, shape, ignore_index)
    out = xp.zeros(shape, dtype)
    out[index] = xp.where(target != ignore_index, marks, 0)
    return out


def surprise(
    xp: ArrayModule, log_p: Array, target: Array, ignore_index: int, reduction: str
) -> Array:
    """Minus the log-probability of each sample's class."""
    index, marks = locate(xp, target, log_p.shape, ignore_index)
    picked, counted = log_p[index], target != ignore_index
    losses = xp.where(counted, picked * -marks, 0)
    if reduction != "mean":
        return reduce_losses(losses, reduction)
    with np.errstate(invalid="ignore"):  # the mean of no samples is NaN, as in PyTorch
        return (losses.sum(dtype=np.float64) / counted.sum()).astype(losses.dtype)


@define_op(name="cross_entropy")
def cross_entropy_op(
    xp: ArrayModule, logits: Array, target: Array, *, ignore_index: int, reduction: str
) -> Array:
    log_p = log_softmax(logits, class_axis(logits.shape))
    return surprise(xp, log_p, target, ignore_index, reduction)


@cross_entropy_op.rule("logits")
def cross_entropy_logits(
    g: Value, logits: Value, target: Value, ignore_index: int, reduction: str
) -> Value:
    shape, counted = logits.shape, target != ignore_index
    if reduction == "mean":
        g = (g / maximum(counted.sum(), 1)).astype(g.dtype)
    error = softmax(logits, class_axis(shape)) - one_hot(target, shape, g.dtype, ignore_index)
    return error * per_sample(where(counted, g, 0), shape)


@define_op
def soft_cross_entropy(xp: ArrayModule, logits: Array, target: Array) -> Array:
    """Each sample's loss, where `target` gives every class a share."""
    axis = class_axis(logits.shape)
    return weighted(target, -log_softmax(logits, axis)).sum(axis=axis)


@soft_cross_entropy.rule("logits")
def soft_cross_entropy_logits(g: Value, logits: Value, target: Value) -> Value:
    axis = class_axis(logits.shape)
    error = softmax(logits, axis) * target.sum(axis=axis, keepdims=True) - target
    return error * per_sample(g, logits.shape)


@soft_cross_entropy.rule("target")
def soft_cross_entropy_target(g: Value, logits: Value) -> Value:
    return -log_softmax(logits, class_axis(logits.shape)) * per_sample(g, logits.shape)


def cross_entropy(
    input: Value,
    target: Value,
    weight: Value = None,
    *,
    ignore_index: int = -100,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Value:
    """The loss of softmax(input), for logits of shape (classes,) or (batch, classes, ...).

    `target` holds each sample's class, or probabilities in the shape of `input`. A class out of
    range is refused, unless the target is already on the GPU. `weight` has a number for each class.
    `label_smoothing` spreads that share of each target over all classes. `reduction` is "mean",
    "sum" or "none".

    A logit of -inf costs nothing unless the target gives it a share, as label smoothing does. Then
    the loss is inf, and the logits' gradient is still finite. If every sample's class is
    `ignore_index`, the mean is NaN and the gradient is 0.
    """
    logits = operand(input)
    target = class_target(logits, target, ignore_index)
    if not 0 <= label_smoothing <= 1:
        raise ValueError(f"label_smoothing must be between 0 and 1, not {label_smoothing}.")
    indices = target.dtype.kind != "f"
    if not indices and ignore_index != -100:
        raise ValueError(
            "ignore_index needs classes. To skip a sample, give it probabilities of 0."
        )
    if indices and weight is None and not label_smoothing:
        return cross_entropy_op(logits, target, ignore_index, reduction)

    shape, axis = logits.shape, class_axis(logits.shape)
    dtype = np.result_type(logits.dtype, 1.0)
    smoothing = plain_number("label_smoothing", label_smoothing)
    exact = one_hot(target, shape, dtype, ignore_index) if indices else target
    shares = exact
    if smoothing:
        counted = exact.sum(axis=axis, keepdims=True) if indices else 1
        shares = exact * (1 - smoothing) + counted * (smoothing / shape[axis])
    if weight is not None:
        weight = class_weights(weight, logits)
        exact, shares = exact * weight, shares * weight
    losses = soft_cross_entropy(logits, shares)
    return (
        reduce_by_class(losses, exact, reduction) if indices else reduce_losses(losses, reduction)
    )


def reduce_by_class(losses: Value, weights: Value, reduction: str) -> Value:
    """In the mean, each sample counts as much as its class weighs."""
    if reduction != "mean":
        return reduce_losses(losses, reduction)
    total = weights.sum()
    return where(total == 0, math.nan, losses.sum() / where(total == 0, 1, total))


# Checking the arguments


def _like(value: Value, input: Value) -> Value:
    """Lists and integers take the input's dtype, which they would otherwise widen."""
    has_dtype = isinstance(value, Tensor) or is_array(value)
    if has_dtype and value.dtype.kind == "f":
        return value
    if isinstance(value, NUMBERS):
        return float(value)
    dtype = np.result_type(input.dtype, 1.0)
    return value.astype(dtype) if has_dtype else new_array(value, dtype, device_of(unwrap(input)))


def paired(name: str, input: Value, target: Value) -> Value:
    target = _like(target, input)
    if getattr(target, "shape", ()) not in (input.shape, ()):
        raise ValueError(
            f"{name} got an input of shape {input.shape} and a target of shape {target.shape}. "
            "Broadcasting would compare the wrong pairs: reshape one to match the other."
        )
    return target


def element_weights(name: str, weight: Value, input: Value) -> Value:
    weight = _like(weight, input)
    shape = getattr(weight, "shape", ())
    if np.broadcast_shapes(shape, input.shape) != input.shape:
        raise ValueError(f"{name} has shape {shape}, which does not broadcast to {input.shape}.")
    return weight


def class_weights(weight: Value, logits: Value) -> Value:
    """A number for each class, made to broadcast against the logits."""
    weight, axis = _like(weight, logits), class_axis(logits.shape)
    if np.shape(weight) != (logits.shape[axis],):
        raise ValueError(
            f"weight needs a number for each of {logits.shape[axis]} classes, but has shape "
            f"{np.shape(weight)}."
        )
    return weight.reshape((-1,) + (1,) * (logits.ndim - axis - 1))


def class_target(logits: Value, target: Value, ignore_index: int) -> Value:
    """The target, checked against the logits and ready to use with them."""
    given, target = target, operand(target)
    shape, axis = logits.shape, class_axis(logits.shape)
    if not shape or not shape[axis]:
        raise ValueError(f"This loss needs an axis of classes, but got an input of shape {shape}.")
    if target.dtype.kind == "f" and target.shape == shape:
        return _like(given, logits)
    samples = shape[:axis] + shape[axis + 1 :]
    if target.dtype.kind not in "iu" or target.shape != samples:
        raise ValueError(
            f"Logits of shape {shape} have their classes on axis {axis}, so the target must be "
            f"integer classes of shape {samples}, or float probabilities of shape {shape}. It is "
            f"{target.dtype} of shape {target.shape}. Use .astype(int) for classes, and "
            "logits.reshape(-1, classes) if they are on the last axis."
        )
    target = target if target.dtype == np.int64 else target.astype(np.int64)  # it must hold -100
    if (device_of(unwrap(logits)), device_of(unwrap(target))) != ("cuda", "cpu"):
        return target
    if current.mode.tracer is None or not isinstance(target, Tensor):  # not just an example
        check_classes(unwrap(target), shape[axis], ignore_index)
    return on_device(target, "cuda")
