"""Products and diagonals. Each rearranges its operands until `@` or `*` does the work."""

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..autograd.signature import bilingual
from ..core.devices import Value
from .arrange import moveaxis, unstack
from .elementwise import where
from .operands import alike, count_to, operand
from .shape import pad, read_only, stack, swapaxes

__all__ = [
    "cross", "diag", "diagonal", "dot", "inner", "kron", "matrix_transpose", "outer", "tensordot",
    "trace", "vdot", "vecdot",
]  # fmt: skip


def matrix_transpose(x: Value) -> Value:
    """A view with the last two axes exchanged."""
    x = operand(x)
    if x.ndim < 2:
        raise ValueError(f"matrix_transpose needs at least two axes, but got shape {x.shape}.")
    return swapaxes(x, -1, -2)


@bilingual
def tensordot(a: Value, b: Value, axes: Any = 2) -> Value:
    """Sum products over a's last and b's first so many axes, or over (a's axes, b's axes)."""
    a, b = alike(a, b)
    if isinstance(axes, (int, np.integer)):
        if axes < 0:
            raise ValueError(f"tensordot needs a count of axes of 0 or more, not {axes}.")
        axes = range(-axes, 0), range(axes)
    left, right = (normalize_axis_tuple(i, x.ndim) for i, x in zip(axes, (a, b), strict=True))
    summed = [a.shape[i] for i in left]
    if summed != [b.shape[i] for i in right]:
        raise ValueError(
            f"Axes {left} of shape {a.shape} are to be summed against axes {right} of shape "
            f"{b.shape}, but their lengths differ."
        )
    k, n = len(left), math.prod(summed)
    a, b = moveaxis(a, left, range(-k, 0)), moveaxis(b, right, range(k))
    rows, columns = a.shape[: a.ndim - k], b.shape[k:]
    product = a.reshape((math.prod(rows), n)) @ b.reshape((n, math.prod(columns)))
    return product.reshape(rows + columns)


def dot(a: Value, b: Value) -> Value:
    """a @ b for vectors and matrices, and a * b for a number. Stacks pair all with all."""
    a, b = alike(a, b)
    if not (a.ndim and b.ndim):
        return a * b
    return a @ b if b.ndim <= 2 else tensordot(a, b, (-1, -2))


def inner(a: Value, b: Value) -> Value:
    """The dot product of every row of a with every row of b."""
    a, b = alike(a, b)
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


def vdot(a: Value, b: Value) -> Value:
    """The dot product of the two, flattened."""
    a, b = alike(a, b)
    return a.reshape(-1) @ b.reshape(-1)


@bilingual
def vecdot(a: Value, b: Value, *, axis: int = -1) -> Value:
    """The dot product of each pair of vectors along `axis`. The other axes broadcast."""
    a, b = (moveaxis(x, axis, -1) for x in alike(a, b))
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"vecdot got vectors of {a.shape[-1]} and of {b.shape[-1]} elements.")
    return (a[..., None, :] @ b[..., None])[..., 0, 0]


def outer(a: Value, b: Value) -> Value:
    """The matrix of every element of a times every element of b."""
    a, b = alike(a, b)
    return a.reshape((a.size, 1)) * b.reshape(-1)


def kron(a: Value, b: Value) -> Value:
    """The Kronecker product: one copy of b for each element of a, scaled by it."""
    a, b = alike(a, b)
    ndim = max(a.ndim, b.ndim)
    blocks, block = ((1,) * (ndim - x.ndim) + x.shape for x in (a, b))
    a = a.reshape([m for n in blocks for m in (n, 1)])
    b = b.reshape([m for n in block for m in (1, n)])
    return (a * b).reshape([m * n for m, n in zip(blocks, block, strict=True)])


@bilingual
def cross(a: Value, b: Value, *, axis: int = -1) -> Value:
    """The cross product of each pair of 3-vectors along `axis`."""
    a, b = (moveaxis(x, axis, 0) for x in alike(a, b))
    if (a.shape[0], b.shape[0]) != (3, 3):
        raise ValueError(f"cross needs vectors of 3 elements, not {a.shape[0]} and {b.shape[0]}.")
    (x, y, z), (u, v, w) = unstack(a), unstack(b)
    return stack([y * w - z * v, z * u - x * w, x * v - y * u], axis)


@bilingual
def diagonal(x: Value, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    """The diagonal that these two axes span, as the last axis. Above it, offset > 0.

    It is a read-only copy. To write to a diagonal, use `x.fill_diagonal_` or `x[i, i] = values`.
    """
    return read_only(_diagonal(x, offset, axis1, axis2))


def _diagonal(x: Value, offset: int, axis1: int, axis2: int) -> Value:
    x = operand(x)
    if x.ndim < 2:
        raise ValueError(f"A diagonal needs at least two axes, but got shape {x.shape}.")
    x = moveaxis(x, (axis1, axis2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    places = count_to(min(x.shape[-2:]), x)
    return x[..., places, places]


@bilingual
def trace(x: Value, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Value:
    """The sum of `diagonal`."""
    return _diagonal(x, offset, axis1, axis2).sum(axis=-1)


@bilingual
def diag(x: Value, k: int = 0) -> Value:
    """A copy of a matrix's k-th diagonal, or the matrix that has a vector as its k-th diagonal."""
    x = operand(x)
    if x.ndim == 2:
        return _diagonal(x, k, 0, 1)
    if x.ndim != 1:
        raise ValueError(f"diag needs a vector or a matrix, but got shape {x.shape}.")
    places, above, below = count_to(x.size, x), max(k, 0), max(-k, 0)
    square = where(places[:, None] == places, x, False)  # False is a 0 that keeps any dtype
    return pad(square, [(below, above), (above, below)]) if k else square
