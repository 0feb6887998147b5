"""Statistics that are composed of other ops. Means and variances are in reduce.py."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..autograd.signature import bilingual
from ..autograd.values_alone import pair_in_pytorch
from ..core.devices import Axis, Value, move
from .arrange import atleast_2d, moveaxis
from .elementwise import sqrt, where
from .logic import isnan
from .operands import alike, as_float, numbers_for_shape, operand
from .products import diagonal
from .reduce import count, max, mean, min, reduced_axes, sum, with_axes
from .shape import broadcast_to, concatenate, expand_dims, squeeze, stack
from .sorting import sort

__all__ = [
    "average", "corrcoef", "cov", "median", "nanmean", "nansum", "percentile", "ptp", "quantile",
]  # fmt: skip


@bilingual
def average(x: Value, axis: Axis = None, weights: Value = None, *, keepdims: bool = False) -> Value:
    """The weighted mean. `weights` has the shape of x, or of its axes in `axis`."""
    if weights is None:
        return mean(x, axis, keepdims=keepdims)
    x, weights = alike(x, weights)
    x = x if weights.dtype.kind == "f" else as_float(x)  # products of small integers would wrap
    if weights.shape != x.shape:
        axes = () if axis is None else normalize_axis_tuple(axis, x.ndim)
        if axis is None or weights.shape != tuple(x.shape[i] for i in axes):
            raise ValueError(
                f"average needs weights in the shape of x, {x.shape}, or of its axes in `axis`. "
                f"They have shape {weights.shape}, and axis is {axis}."
            )
        weights = expand_dims(weights, tuple(range(len(axes), x.ndim)))
        weights = broadcast_to(moveaxis(weights, range(len(axes)), axes), x.shape)
    return sum(x * weights, axis, keepdims=keepdims) / sum(weights, axis, keepdims=keepdims)


@bilingual
def ptp(x: Value, axis: Axis = None, *, keepdims: bool = False) -> Value:
    """The largest value less the smallest."""
    return max(x, axis, keepdims=keepdims) - min(x, axis, keepdims=keepdims)


@bilingual
def quantile(x: Value, q: Any, axis: Axis = None, *, keepdims: bool = False) -> Value:
    """The value that a share q of the elements lie below. Several q give a new first axis.

    It is interpolated along a straight line. Ties get their gradients as in `sort`.
    """
    x, shares = as_float(x), _plain(q)
    axes, n = reduced_axes(x.shape, axis), count(x.shape, axis)
    if not n or not shares.size or not ((shares >= 0) & (shares <= 1)).all():
        raise ValueError("A quantile needs some elements, and a q from 0 to 1 (0 to 100 percent).")
    rows = moveaxis(x, axes, range(len(axes)))
    rows = sort(rows.reshape((n, *rows.shape[len(axes) :])), axis=0)
    found = [_between(rows, share * (n - 1)) for share in shares.reshape(-1).tolist()]
    found = [with_axes(each, x.shape, axis) if keepdims else each for each in found]
    return stack(found).reshape(shares.shape + found[0].shape) if shares.ndim else found[0]


def _plain(q: Any) -> Any:
    if getattr(q, "requires_grad", False):
        raise TypeError("q is a setting, and no gradient reaches a setting. Pass plain numbers.")
    return move(numbers_for_shape("quantile", q), "cpu")


def _between(rows: Value, place: float) -> Value:
    """Sorted rows, read at a place that need not be whole. A NaN among them is the last row."""
    below, part = math.floor(place), place % 1
    value = rows[below] * (1 - part) + rows[below + 1] * part if part else rows[below]
    return where(isnan(rows[-1]), rows[-1], value)


@bilingual
def percentile(x: Value, q: Any, axis: Axis = None, *, keepdims: bool = False) -> Value:
    """`quantile`, with q from 0 to 100."""
    return quantile(x, _plain(q) / 100, axis, keepdims=keepdims)


@bilingual
@pair_in_pytorch(2)
def median(x: Value, axis: Axis = None, *, keepdims: bool = False) -> Value:
    """The middle value, or the mean of the middle two. Ties get their gradients as in `sort`."""
    return quantile(x, 0.5, axis, keepdims=keepdims)


@bilingual
def nansum(x: Value, axis: Axis = None, *, keepdims: bool = False) -> Value:
    """The sum of the elements that are not NaN."""
    return sum(where(isnan(x), 0, x), axis, keepdims=keepdims)


@bilingual
def nanmean(x: Value, axis: Axis = None, *, keepdims: bool = False) -> Value:
    """The mean of the elements that are not NaN."""
    x = as_float(x)
    wide = x.astype(np.promote_types(x.dtype, np.float32))  # a count overflows float16
    present = sum(~isnan(x), axis, keepdims=keepdims).astype(wide.dtype)
    return (nansum(wide, axis, keepdims=keepdims) / present).astype(x.dtype)


def cov(
    m: Value, y: Value = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None
) -> Value:
    """The covariance of each pair of variables: the rows of m and y, or else their columns."""
    parts = [as_float(part) for part in alike(m, *[y] * (y is not None))]
    if any(part.ndim > 2 for part in parts):
        raise ValueError(f"cov needs vectors or matrices, but got shape {operand(m).shape}.")
    rows = concatenate([atleast_2d(part if rowvar else part.T) for part in parts])
    centred = rows - rows.mean(axis=1, keepdims=True)
    freedom = rows.shape[1] - (int(not bias) if ddof is None else ddof)
    return squeeze(centred @ centred.T * (1 / freedom if freedom > 0 else math.nan))


def corrcoef(x: Value, y: Value = None, rowvar: bool = True) -> Value:
    """`cov`, scaled so that each variable has variance 1."""
    c = cov(x, y, rowvar)
    spread = sqrt(diagonal(atleast_2d(c)))
    return (c / spread[:, None] / spread).reshape(c.shape)
