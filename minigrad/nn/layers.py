"""Layers: each keeps its parameters, and calls one function with them.

Shapes and starting values are PyTorch's. They are drawn on the host, so a seed gives the same
model on every device.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..autograd.signature import checks_settings, plain_number
from ..core.devices import Shape
from ..core.tensor import Tensor
from ..migrations import LEFT_LAYERS
from ..ops.creation import default_dtype
from ..ops.embedding import embedding_op, padded_embedding, row_numbers
from ..ops.layers import linear
from ..ops.shape import reshape
from ..random import generator, uniform_like
from .inputs import as_input, computed, size
from .module import Module, Parameter

__all__ = ["Dropout", "Dropout2d", "Embedding", "Flatten", "Identity", "Linear", "Unflatten"]

__getattr__ = LEFT_LAYERS


def new_parameter(values: Any, device: str | None, dtype: Any) -> Parameter:
    """Its dtype is float32, unless `mg.set_default_dtype` has chosen another."""
    dtype = default_dtype(dtype)
    return Parameter(Tensor(values, dtype=np.float32 if dtype is None else dtype, device=device))


def _uniform(shape: Shape, fan_in: int, device: str | None, dtype: Any) -> Parameter:
    """An output sums `fan_in` terms. With this bound, its variance does not grow with them."""
    bound = 1 / math.sqrt(fan_in)
    return new_parameter(generator().uniform(-bound, bound, shape), device, dtype)


class Linear(Module):
    """`x @ weight.T + bias`, with a weight of shape (out_features, in_features)."""

    @checks_settings
    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        self.in_features = size("in_features", in_features)
        self.out_features = size("out_features", out_features)
        self.weight = _uniform((out_features, in_features), in_features, device, dtype)
        self.bias = _uniform((out_features,), in_features, device, dtype) if bias else None

    def forward(self, x: Any) -> Tensor:
        weight = self.weight
        return linear(as_input(x, weight), weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"


@checks_settings
def embedding(
    input: Any, weight: Any, padding_idx: int | None = None, *, sparse: bool = False
) -> Any:
    """The rows of `weight` at `input`. Row `padding_idx` is left out of the gradient."""
    if getattr(weight, "ndim", 0) < 1 or weight.dtype.kind != "f":
        raise TypeError("This embedding takes the row numbers first, and then a table of floats.")
    rows = row_numbers(weight, input)
    if padding_idx is None:
        return embedding_op(weight, rows, sparse=bool(sparse))
    return padded_embedding(weight, rows, _row(padding_idx, weight.shape[0]), bool(sparse))


def _row(padding_idx: int, height: int) -> int:
    if size("padding_idx", padding_idx, -height) >= height:
        raise ValueError(f"padding_idx must be below {height}, not {padding_idx}.")
    return int(padding_idx) % height


class Embedding(Module):
    """A table with one row for each token. Row `padding_idx` starts at 0, and gets no gradient.

    With `sparse=True` the gradient is `mg.SparseRows`. It leaves the padding row out, so weight
    decay does not shrink that row. On a GPU, leaving it out makes the host wait.
    """

    @checks_settings
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        *,
        sparse: bool = False,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        self.num_embeddings = size("num_embeddings", num_embeddings)
        self.embedding_dim = size("embedding_dim", embedding_dim)
        table = generator().standard_normal((num_embeddings, embedding_dim), dtype=np.float32)
        if padding_idx is not None:
            padding_idx = _row(padding_idx, num_embeddings)
            table[padding_idx] = 0
        self.padding_idx, self.sparse = padding_idx, sparse
        self.weight = new_parameter(table, device, dtype)

    def forward(self, indices: Any) -> Tensor:
        return embedding(indices, self.weight, self.padding_idx, sparse=self.sparse)

    def extra_repr(self) -> str:
        padding = f", padding_idx={self.padding_idx}" * (self.padding_idx is not None)
        sparse = ", sparse=True" if self.sparse else ""
        return f"{self.num_embeddings}, {self.embedding_dim}{padding}{sparse}"


class Flatten(Module):
    """Joins the axes from `start_dim` to `end_dim`: by default, all but the batch's."""

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, x: Any) -> Any:
        shape = x.shape if isinstance(x, Tensor) else np.shape(x)
        start, end = (axis + len(shape) * (axis < 0) for axis in (self.start_dim, self.end_dim))
        if not 0 <= start <= end < len(shape):
            raise ValueError(f"{self!r} does not fit shape {shape}. Is the batch axis missing?")
        return reshape(x, (*shape[:start], math.prod(shape[start : end + 1]), *shape[end + 1 :]))

    def extra_repr(self) -> str:
        return f"start_dim={self.start_dim}, end_dim={self.end_dim}"


class Unflatten(Module):
    """Splits the axis `dim` into several, of which one may have the size -1."""

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        self.dim = dim
        self.unflattened_size = tuple(size("unflattened_size", n, -1) for n in unflattened_size)

    def forward(self, x: Any) -> Any:
        axis = normalize_axis_index(self.dim, x.ndim)
        try:
            sizes = np.broadcast_to(0, x.shape[axis]).reshape(self.unflattened_size).shape
        except ValueError:
            raise ValueError(f"{self!r} does not fit shape {x.shape}.") from None
        return reshape(x, (*x.shape[:axis], *sizes, *x.shape[axis + 1 :]))

    def extra_repr(self) -> str:
        return f"dim={self.dim}, unflattened_size={self.unflattened_size}"


@checks_settings
def dropout(input: Any, p: float = 0.5, training: bool = True, inplace: bool = False) -> Any:
    """In training, zero each element with probability `p`, and scale up the rest to match."""
    return _dropout(input, p, training, inplace, 0)


@checks_settings
def dropout2d(input: Any, p: float = 0.5, training: bool = True, inplace: bool = False) -> Any:
    """`dropout` of whole channels, for images of shape (batch, channels, height, width)."""
    if input.ndim != 4:
        raise ValueError(f"dropout2d takes (batch, channels, height, width), not {input.shape}.")
    return _dropout(input, p, training, inplace, 2)


def _dropout(x: Any, p: float, training: bool, inplace: bool, shared_axes: int) -> Any:
    p = _probability(p)

    def drop(x: Any) -> Any:
        tensor = x if isinstance(x, Tensor) else Tensor(x)
        tensor = tensor if tensor.dtype.kind == "f" else tensor.astype(np.float32)
        places = tensor.detach()[(..., *[slice(1)] * shared_axes)] if shared_axes else tensor
        kept = (uniform_like(places) >= p).astype(tensor.dtype)
        result = tensor * (kept / (1 - p) if p < 1 else kept * 0)
        return result if isinstance(x, Tensor) else result._data  # as with ops: array in, array out

    return computed(drop, x, inplace) if training and p else x


def _probability(p: float) -> float:
    if not 0 <= p <= 1:
        raise ValueError(f"p is a probability, from 0 to 1, and cannot be {p}.")
    return plain_number("p", p)


class Dropout(Module):
    """In training, zeroes each element with probability `p`, and scales up the rest to match."""

    inplace = False

    @checks_settings
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        self.p, self.inplace = _probability(p), inplace

    def forward(self, x: Any) -> Any:
        return dropout(x, self.p, self.training, self.inplace)

    def extra_repr(self) -> str:
        return f"p={self.p}" + ", inplace=True" * self.inplace


class Dropout2d(Dropout):
    """Dropout of whole channels of images."""

    def forward(self, x: Any) -> Any:
        return dropout2d(x, self.p, self.training, self.inplace)


class Identity(Module):
    """Returns its input. It takes any arguments, so that it can stand in for any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def forward(self, x: Any) -> Any:
        return x
