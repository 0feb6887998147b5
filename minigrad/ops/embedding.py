"""Looking rows up in a table, whose gradient may stay sparse."""

import math

from ..autograd.define import define_linear, define_op
from ..autograd.sparse import Scatter, SparseRows, check_rows
from ..core.devices import Array, ArrayModule, Shape, Value, device_of, is_array
from ..core.tensor import Tensor, unwrap
from .elementwise import where

__all__ = ["embedding"]


@define_linear(name="embedding")
def embedding_op(xp: ArrayModule, weight: Array, rows: Array, *, sparse: bool) -> Array:
    check_rows(rows, len(weight))
    return weight[rows.reshape(-1)].reshape(rows.shape + weight.shape[1:])


@embedding_op.rule("weight")
def embedding_weight(g: Value, rows: Value, weight_shape: Shape, sparse: bool) -> Value:
    count = math.prod(rows.shape)
    rows, values = rows.reshape(count), g.reshape((count, *weight_shape[1:]))
    if sparse:
        return SparseRows.unchecked(rows, values, weight_shape[0])
    return Scatter((rows,), values, weight_shape)


@define_op
def padded_embedding(
    xp: ArrayModule, weight: Array, rows: Array, *, padding_idx: int, sparse: bool
) -> Array:
    return embedding_op(weight, rows, sparse=sparse)


@padded_embedding.rule("weight")
def padded_embedding_weight(
    g: Value, rows: Value, weight_shape: Shape, padding_idx: int, sparse: bool
) -> Value:
    kept = rows != padding_idx
    if sparse:  # a row of zeros would still count as touched, and weight decay would shrink it
        return SparseRows.unchecked(rows[kept], g[kept], weight_shape[0])
    kept = kept.reshape(rows.shape + (1,) * (len(weight_shape) - 1))
    return embedding_weight(where(kept, g, 0), rows, weight_shape, sparse)


def embedding(weight: Value, indices: Value, sparse: bool = False) -> Value:
    """The rows of `weight` at `indices`. With `sparse`, its gradient is `SparseRows`.

    That costs time and memory only for the rows that were looked up. If the table is also used
    densely, as with tied weights, its gradient is dense.
    """
    return embedding_op(weight, row_numbers(weight, indices), sparse=bool(sparse))


def row_numbers(weight: Value, indices: Value) -> Value:
    """`indices`, checked and on the table's device."""
    if not isinstance(indices, Tensor) and not is_array(indices):
        indices = Tensor(indices)
        indices = indices if indices.size else indices.astype(int)
    if indices.dtype.kind not in "iu":
        raise TypeError(f"Row numbers must be integers, not {indices.dtype}. Use .astype(int).")
    table, rows = unwrap(weight), unwrap(indices)
    if not is_array(table) or not table.ndim:
        raise TypeError("embedding takes the table first, as a tensor, and then the row numbers.")
    if (device_of(table), device_of(rows)) == ("cuda", "cpu"):
        check_rows(rows, len(table))  # while they are on the host, where that costs no wait
        indices = indices.to("cuda") if isinstance(indices, Tensor) else Tensor(rows, device="cuda")
    return indices
