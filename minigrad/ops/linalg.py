"""Linear algebra: products, inverses and norms, of one matrix or of a stack of them."""

import math

import numpy as np

from ..autograd.define import define_op, define_product
from ..autograd.signature import bilingual, plain_number
from ..core.devices import NUMBERS, Array, ArrayModule, Axis, Shape, Value, new_array
from .elementwise import abs, floats, sign, where
from .reduce import max, min, reduced_axes, with_axes
from .spectra import nuclear_norm, svdvals
from .ties import at_corner

__all__ = ["matmul"]


@define_product
def matmul(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x @ y, for vectors, matrices and stacks of matrices."""
    if isinstance(x, NUMBERS) or isinstance(y, NUMBERS) or not (x.ndim and y.ndim):
        raise ValueError("matmul needs at least one axis on each side. To scale, use *.")
    if x.shape[-1] != y.shape[-2 if y.ndim > 1 else 0]:
        turn = ".swapaxes(-1, -2)" if x.ndim > 2 or y.ndim > 2 else ".T"  # .T reverses every axis
        raise ValueError(
            f"matmul cannot multiply shapes {x.shape} and {y.shape}: the columns of the first "
            f"must match the rows of the second. Is a {turn} missing?"
        )
    return xp.matmul(x, y)


@matmul.rule("x")
def matmul_x(g: Value, y: Value, x_shape: Shape) -> Value:
    if y.ndim == 1:
        return g[..., None] * y
    if len(x_shape) == 1:
        return (y @ g[..., None])[..., 0]
    return g @ y.swapaxes(-1, -2)


@matmul.rule("y")
def matmul_y(g: Value, x: Value, y_shape: Shape) -> Value:
    if len(y_shape) == 1:
        return g[..., None] * x
    if x.ndim == 1:
        return x[:, None] * g[..., None, :]
    return x.swapaxes(-1, -2) @ g


@define_op
def inv(xp: ArrayModule, a: Array) -> Array:
    """The inverse of a square matrix, or of each in a stack."""
    return xp.linalg.inv(a)


@inv.rule("a")
def inv_a(g: Value, out: Value) -> Value:
    return -out.swapaxes(-1, -2) @ g @ out.swapaxes(-1, -2)


@define_op
def solve(xp: ArrayModule, a: Array, b: Array) -> Array:
    """The x for which a @ x is b. As in NumPy 2, b is a vector only if it has one axis.

    PyTorch takes a b of shape (k, n) as a batch of vectors. For that, write
    `solve(a, b[..., None])[..., 0]`.
    """
    a, b = xp.asarray(a), xp.asarray(b)
    columns = b[:, None] if b.ndim == 1 else b
    if a.ndim < 2 or not b.ndim or a.shape[-2:] != (columns.shape[-2],) * 2:
        raise ValueError(
            f"solve needs a of shape (..., n, n) and b of shape (n,) or (..., n, k), but got "
            f"{a.shape} and {b.shape}. For a stack of vectors, pass b[..., None]."
        )
    stack = np.broadcast_shapes(a.shape[:-2], columns.shape[:-2])  # CuPy does not broadcast them
    out = xp.linalg.solve(*(xp.broadcast_to(m, stack + m.shape[-2:]) for m in (a, columns)))
    return out[..., 0] if b.ndim == 1 else out


@solve.rule("a")
def solve_a(g: Value, a: Value, out: Value, b_shape: Shape) -> Value:
    if len(b_shape) == 1:
        g, out = g[..., None], out[..., None]
    return -solve(a.swapaxes(-1, -2), g) @ out.swapaxes(-1, -2)


@solve.rule("b")
def solve_b(g: Value, a: Value, b_shape: Shape) -> Value:
    if len(b_shape) == 1:
        return solve(a.swapaxes(-1, -2), g[..., None])[..., 0]
    return solve(a.swapaxes(-1, -2), g)


@define_op(name="norm")
def norm_op(xp: ArrayModule, x: Array, *, p: float, axis: Axis, keepdims: bool) -> Array:
    x = floats(xp, x)
    wide = x.astype(np.promote_types(x.dtype, np.float32), copy=False)  # float16 overflows at 256
    with np.errstate(divide="ignore"):  # 0 ** -1 is inf, and makes the norm 0
        total = (wide * wide if p == 2 else xp.abs(wide) ** p).sum(axis=axis, keepdims=keepdims)
        return (total ** (1 / p)).astype(x.dtype)


@norm_op.rule("x")
def norm_x(g: Value, x: Value, out: Value, p: float, axis: Axis) -> Value:
    # Where the norm is 0 it has a corner, and 0 is a subgradient.
    g, out = with_axes(g, x.shape, axis), with_axes(out, x.shape, axis)
    direction = x / where(out == 0, 1, out)
    if p != 2:
        direction = sign(x) * where(x == 0, 1, abs(direction)) ** (p - 1)
    return at_corner(where(out == 0, 0, g) * direction, x, (out == 0) & (g == 0))


@bilingual
def norm(
    x: Value, ord: float | str | None = None, axis: Axis = None, keepdims: bool = False
) -> Value:
    """NumPy's norms: of vectors over one axis, and of matrices over two.

    `ord` is as in `vector_norm` and `matrix_norm`. At 0 the gradient is 0.
    """
    x = x if hasattr(x, "dtype") else new_array(x)
    x = x if x.dtype.kind == "f" else x.astype(float)
    ord = ord if ord is None or isinstance(ord, (str, *NUMBERS)) else plain_number("ord", ord)
    axes = reduced_axes(x.shape, axis)
    if ord is None or (ord == "fro" and len(axes) == 2):
        return norm_op(x, 2, axes, keepdims)
    extreme = min if ord in (-1, -2, -math.inf) else max
    if len(axes) == 1 and not isinstance(ord, str):
        if ord == 0:
            return (x != 0).sum(axis=axes, keepdims=keepdims).astype(x.dtype)
        if math.isinf(ord):
            return extreme(abs(x), axes, keepdims=keepdims)
        return norm_op(x, float(ord), axes, keepdims)
    if len(axes) == 2 and ord in (1, -1, math.inf, -math.inf):
        sums = norm_op(x, 1, axes[0] if ord in (1, -1) else axes[1], True)  # of columns, or of rows
        return extreme(sums, axes, keepdims=keepdims)
    if len(axes) == 2 and ord in (2, -2, "nuc"):
        stack = x.transpose((*(i for i in range(x.ndim) if i not in axes), *axes))
        if ord == "nuc" or not math.prod(stack.shape[-2:]):
            out = nuclear_norm(stack)
        else:
            s = svdvals(stack)
            out = extreme(where(s == 0, 0, s), axis=-1)  # at that corner, 0 is a subgradient
        return with_axes(out, x.shape, axes) if keepdims else out
    raise ValueError(
        f"norm has no ord={ord!r} over {len(axes)} axes. Over one axis, ord may be any number; "
        "over two, 'fro', 'nuc', 1, -1, 2, -2, inf or -inf. Leave ord out for the root of the sum "
        "of squares."
    )
