"""Convolution and pooling, on images laid out as (batch, channels, height, width).

`unfold` copies every window into a column, which turns a convolution into a matrix product.
`fold` adds the columns back into place. Each is the other's gradient.
"""

import math
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..autograd.define import define_op
from ..core.devices import Array, ArrayModule, Shape, Value
from .elementwise import masked

Pair = int | tuple[int, int]


class Window(NamedTuple):
    """How a window slides over an image. Each field is (down, across)."""

    size: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]

    def places(self, shape: Shape) -> tuple[int, ...]:
        """How many places it takes, down and across."""
        sides = zip(shape[-2:], self.size, self.stride, self.padding, strict=True)
        places = tuple([(n + 2 * pad - size) // stride + 1 for n, size, stride, pad in sides])
        if min(places) < 1:
            raise ValueError(
                f"A window of {self.size} does not fit into an image of {shape[-2:]}. Use a "
                "smaller kernel, or more padding."
            )
        return places

    def cells(self, shape: Shape) -> Iterator[tuple[Any, ...]]:
        """For each cell of the window, the index of all that it sees in the padded image."""
        (rows, columns), (down, across) = self.places(shape), self.stride
        for i in range(self.size[0]):
            for j in range(self.size[1]):
                yield ..., slice(i, i + rows * down, down), slice(j, j + columns * across, across)

    def padded(self, xp: ArrayModule, x: Array, fill: float) -> Array:
        if not any(self.padding):
            return x
        padded = xp.full(self.padded_shape(x.shape), fill, x.dtype)
        padded[self.inside(x.shape)] = x
        return padded

    def padded_shape(self, shape: Shape) -> Shape:
        return (*shape[:-2], shape[-2] + 2 * self.padding[0], shape[-1] + 2 * self.padding[1])

    def inside(self, shape: Shape) -> tuple[Any, ...]:
        top, left = self.padding
        return ..., slice(top, top + shape[-2]), slice(left, left + shape[-1])


@define_op
def unfold(xp: ArrayModule, x: Array, *, window: Window) -> Array:
    """(batch, channels, height, width) becomes (batch, channels, cells, rows, columns)."""
    padded = window.padded(xp, x, 0)
    return xp.stack([padded[cell] for cell in window.cells(x.shape)], axis=2)


@unfold.rule("x")
def unfold_x(g: Value, x_shape: Shape, window: Window) -> Value:
    return fold(g, window=window, shape=x_shape)


@define_op
def fold(xp: ArrayModule, x: Array, *, window: Window, shape: Shape) -> Array:
    """Undo `unfold`, adding where windows overlap."""
    image = xp.zeros(window.padded_shape(shape), x.dtype)
    for number, cell in enumerate(window.cells(shape)):
        image[cell] += x[:, :, number]
    return image[window.inside(shape)].copy() if any(window.padding) else image


@fold.rule("x")
def fold_x(g: Value, window: Window) -> Value:
    return unfold(g, window=window)


@define_op(name="conv2d")
def conv2d_op(xp: ArrayModule, x: Array, weight: Array, bias: Array, *, window: Window) -> Array:
    columns = _matrices(unfold(x, window=window))
    out = weight.reshape(len(weight), -1) @ columns
    out = out.astype(xp.result_type(out, bias), copy=False)
    out += bias if isinstance(bias, int) else bias[:, None]
    return out.reshape(*out.shape[:2], *window.places(x.shape))


@conv2d_op.rule("x")
def conv2d_x(g: Value, weight: Value, x_shape: Shape, window: Window) -> Value:
    columns = weight.reshape(len(weight), -1).T @ _matrices(g)
    cells = window.size[0] * window.size[1]
    return fold(columns.reshape(*x_shape[:2], cells, *g.shape[2:]), window=window, shape=x_shape)


@conv2d_op.rule("weight")
def conv2d_weight(g: Value, x: Value, weight_shape: Shape, window: Window) -> Value:
    columns = _matrices(unfold(x, window=window))  # made again: saved, it would dwarf x
    return (_matrices(g) @ columns.swapaxes(1, 2)).sum(axis=0).reshape(weight_shape)


@conv2d_op.rule("bias")
def conv2d_bias(g: Value) -> Value:
    return g.sum(axis=(0, 2, 3))


def _matrices(x: Value) -> Value:
    """One matrix for each image, with a column for each place of the window."""
    return x.reshape(x.shape[0], math.prod(x.shape[1:-2]), math.prod(x.shape[-2:]))


def conv2d(
    x: Value, weight: Value, bias: Value = None, stride: Pair = 1, padding: Pair | str = 0
) -> Value:
    """Slide `weight`, of shape (out channels, in channels, height, width), over the images.

    `padding` may also be "valid", or "same" for a kernel with odd sides and stride 1.
    """
    if x.ndim == 3:
        return conv2d(x[None], weight, bias, stride, padding)[0]
    if x.ndim != 4 or weight.ndim != 4 or x.shape[1] != weight.shape[1]:
        raise ValueError(
            f"conv2d got images of shape {x.shape} and a weight of shape {weight.shape}. It needs "
            "(batch, channels, height, width) and (out channels, channels, height, width)."
        )
    if bias is not None and bias.shape != weight.shape[:1]:
        raise ValueError(f"The bias must have shape {weight.shape[:1]}, not {bias.shape}.")
    size, strides = weight.shape[2:], _pair(stride, "stride", 1)
    if padding == "same" and (strides != (1, 1) or not size[0] % 2 or not size[1] % 2):
        raise ValueError("padding='same' needs stride 1 and a kernel with odd sides. Use mg.pad.")
    named = {"valid": 0, "same": (size[0] // 2, size[1] // 2)}
    margin = named.get(padding, padding) if isinstance(padding, str) else padding
    window = Window(size, strides, _pair(margin, "padding", 0))
    return conv2d_op(x, weight, 0 if bias is None else bias, window=window)


@define_op(name="max_pool2d")
def max_pool2d_op(xp: ArrayModule, x: Array, *, window: Window) -> Array:
    padded = window.padded(xp, x, -xp.inf if x.dtype.kind == "f" else xp.iinfo(x.dtype).min)
    first, *others = (padded[cell] for cell in window.cells(x.shape))
    out = first.copy()
    for cell in others:
        xp.maximum(out, cell, out=out)
    return out


@max_pool2d_op.rule("x")
def max_pool2d_x(g: Value, x: Value, out: Value, window: Window) -> Value:
    routed = masked(g[:, :, None], pool_winners(x, out, window=window))
    return fold(routed, window=window, shape=x.shape)


@define_op
def pool_winners(xp: ArrayModule, x: Array, largest: Array, *, window: Window) -> Array:
    """Which cell of each window gave its maximum. As in PyTorch, the first of a tie wins."""
    padded = window.padded(xp, x, -xp.inf)
    open_ = xp.ones(largest.shape, bool)
    winners = []
    for cell in window.cells(x.shape):
        seen = padded[cell].copy()  # compared twice, and faster so
        winners.append(open_ & ((seen == largest) | (seen != seen)))
        open_ ^= winners[-1]
    return xp.stack(winners, axis=2)


def max_pool2d(x: Value, kernel_size: Pair, stride: Pair | None = None, padding: Pair = 0) -> Value:
    """The largest value in each window. By default the windows lie side by side."""
    if x.ndim == 3:
        return max_pool2d(x[None], kernel_size, stride, padding)[0]
    if x.ndim != 4:
        raise ValueError(f"max_pool2d needs (batch, channels, height, width), not {x.shape}.")
    size = _pair(kernel_size, "kernel_size", 1)
    window = Window(
        size, size if stride is None else _pair(stride, "stride", 1), _pair(padding, "padding", 0)
    )
    if any(2 * pad > side for pad, side in zip(window.padding, size, strict=True)):
        raise ValueError(f"The padding {padding} may be at most half of the kernel {kernel_size}.")
    return max_pool2d_op(x, window=window)


def _pair(value: Any, name: str, least: int) -> tuple[int, ...]:
    pair = tuple(value) if isinstance(value, (tuple, list)) else (value, value)
    if len(pair) != 2 or not all(hasattr(n, "__index__") and n >= least for n in pair):
        raise ValueError(f"{name} must be one or two integers of at least {least}, not {value!r}.")
    return tuple(map(operator.index, pair))
