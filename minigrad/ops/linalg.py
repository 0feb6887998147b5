"""Linear algebra."""

from ..core.devices import NUMBERS, Array, ArrayModule, Shape
from ..core.op import Value, define_op


@define_op
def matmul(xp: ArrayModule, x: Array, y: Array) -> Array:
    """x @ y, for vectors, matrices and stacks of matrices."""
    if isinstance(x, NUMBERS) or isinstance(y, NUMBERS) or not (x.ndim and y.ndim):
        raise ValueError("matmul needs at least one axis on each side. To scale, use *.")
    if x.shape[-1] != y.shape[max(y.ndim - 2, 0)]:
        raise ValueError(
            f"matmul cannot multiply shapes {x.shape} and {y.shape}: the columns of the first "
            "must match the rows of the second. Is a .T missing?"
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
