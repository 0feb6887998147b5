"""Convolution and pooling, on images laid out as (batch, channels, height, width).

`unfold` copies every window into a column, which turns a convolution into a matrix product.
`fold` adds the columns back into place. Each is the other's gradient.
"""

import math
import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..autograd.define import define_linear, define_op, define_product
from ..core.devices import Array, ArrayModule, Shape, Value, module_of
from ..core.tensor import unwrap
from .elementwise import masked
from .shape import pad

__all__ = ["conv2d", "max_pool2d"]

Pair = int | tuple[int, int]


class Window(NamedTuple):
    """How a window slides over an image. Each field is (down, across)."""

    size: tuple[int, ...]
    stride: tuple[int, ...]
    padding: tuple[int, ...]
    dilation: tuple[int, ...] = (1, 1)  # the distance between its cells
    overhang: bool = False  # whether its last place may reach past the end: PyTorch's ceil_mode

    def span(self, axis: int) -> int:
        """How many pixels it covers, with the gaps between its cells."""
        return (self.size[axis] - 1) * self.dilation[axis] + 1

    def places(self, shape: Shape) -> tuple[int, ...]:
        """How many places it takes, down and across."""
        places = self._places(shape[-2], 0), self._places(shape[-1], 1)
        if min(places) < 1:
            raise ValueError(
                f"A window of {self.span(0), self.span(1)} does not fit into an image of "
                f"{shape[-2:]}. Use a smaller kernel, or more padding."
            )
        return places

    def _places(self, n: int, axis: int) -> int:
        stride, margin = self.stride[axis], self.padding[axis]
        last_start = n + 2 * margin - self.span(axis)
        if self.overhang:  # it must still start before the image ends
            last_start = min(last_start + stride, n + margin) - 1
        return last_start // stride + 1

    def cells(self, shape: Shape) -> Iterator[tuple[Any, ...]]:
        """For each cell of the window, the index of all that it sees in the padded image."""
        (rows, columns), (down, across) = self.places(shape), self.stride
        for i in range(0, self.span(0), self.dilation[0]):
            for j in range(0, self.span(1), self.dilation[1]):
                yield ..., slice(i, i + rows * down, down), slice(j, j + columns * across, across)

    @property
    def has_border(self) -> bool:
        return any(self.padding) or self.overhang

    def padded(self, xp: ArrayModule, x: Array, fill: float) -> Array:
        if not self.has_border:
            return x
        padded = xp.full(self.padded_shape(x.shape), fill, x.dtype)
        padded[self.inside(x.shape)] = x
        return padded

    def padded_shape(self, shape: Shape) -> Shape:
        sides = zip(shape[-2:], self.padding, self.stride, strict=True)
        return (*shape[:-2], *[n + 2 * p + (stride - 1) * self.overhang for n, p, stride in sides])

    def inside(self, shape: Shape) -> tuple[Any, ...]:
        top, left = self.padding
        return ..., slice(top, top + shape[-2]), slice(left, left + shape[-1])


@define_linear
def unfold(xp: ArrayModule, x: Array, *, window: Window) -> Array:
    """(batch, channels, height, width) becomes (batch, channels, cells, rows, columns)."""
    padded = window.padded(xp, x, 0)
    return xp.stack([padded[cell] for cell in window.cells(x.shape)], axis=2)


@unfold.rule("x")
def unfold_x(g: Value, x_shape: Shape, window: Window) -> Value:
    return fold(g, window=window, shape=x_shape)


@define_linear
def fold(xp: ArrayModule, x: Array, *, window: Window, shape: Shape) -> Array:
    """Undo `unfold`, adding where windows overlap."""
    image = xp.zeros(window.padded_shape(shape), x.dtype)
    for number, cell in enumerate(window.cells(shape)):
        image[cell] += x[:, :, number]
    return image[window.inside(shape)].copy() if window.has_border else image


@fold.rule("x")
def fold_x(g: Value, window: Window) -> Value:
    return unfold(g, window=window)


@define_product(name="conv2d")
def conv2d_op(xp: ArrayModule, x: Array, weight: Array, bias: Array, *, window: Window) -> Array:
    groups = x.shape[1] // weight.shape[1]
    out = _filters(weight, groups) @ _matrices(unfold(x, window=window), groups)
    out = out.reshape(len(x), len(weight), *window.places(x.shape))
    out = out.astype(xp.result_type(out, bias), copy=False)
    out += bias if isinstance(bias, int) else bias[:, None, None]
    return out


@conv2d_op.rule("x")
def conv2d_x(g: Value, weight: Value, x_shape: Shape, window: Window) -> Value:
    groups = x_shape[1] // weight.shape[1]
    columns = _filters(weight, groups).swapaxes(1, 2) @ _matrices(g, groups)
    cells = window.size[0] * window.size[1]
    return fold(columns.reshape(*x_shape[:2], cells, *g.shape[2:]), window=window, shape=x_shape)


@conv2d_op.rule("weight")
def conv2d_weight(g: Value, x: Value, weight_shape: Shape, window: Window) -> Value:
    groups = x.shape[1] // weight_shape[1]
    columns = _matrices(unfold(x, window=window), groups)  # made again: saved, it would dwarf x
    return (_matrices(g, groups) @ columns.swapaxes(2, 3)).sum(axis=0).reshape(weight_shape)


@conv2d_op.rule("bias")
def conv2d_bias(g: Value) -> Value:
    return g.sum(axis=(0, 2, 3))


def _matrices(x: Value, groups: int) -> Value:
    """One matrix for each image and group of channels, with a column for each window's place."""
    return x.reshape(len(x), groups, math.prod(x.shape[1:-2]) // groups, math.prod(x.shape[-2:]))


def _filters(weight: Value, groups: int) -> Value:
    """One matrix for each group, with a row for each filter."""
    return weight.reshape(groups, len(weight) // groups, -1)


def conv2d(
    x: Value,
    weight: Value,
    bias: Value = None,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    groups: int = 1,
) -> Value:
    """Slide `weight`, of shape (out channels, channels / groups, height, width), over the images.

    `padding` may also be "valid", or "same" if the stride is 1. `dilation` spreads the cells of a
    filter apart. With `groups`, each filter sees only its own share of the channels.
    """
    if x.ndim == 3:
        return conv2d(x[None], weight, bias, stride, padding, dilation, groups)[0]
    check_groups(groups, weight)
    if x.ndim != 4 or weight.ndim != 4 or x.shape[1] != weight.shape[1] * groups:
        raise ValueError(
            f"conv2d got images of shape {x.shape} and a weight of shape {weight.shape}. It needs "
            "(batch, channels, height, width) and (out channels, channels / groups, height, width)."
        )
    if bias is not None and bias.shape != weight.shape[:1]:
        raise ValueError(f"The bias must have shape {weight.shape[:1]}, not {bias.shape}.")
    margin = 0 if padding in ("valid", "same") else padding
    window = new_window(weight.shape[2:], stride, margin, dilation)
    if padding == "same":
        if window.stride != (1, 1):
            raise ValueError(f"padding='same' needs stride 1, not {stride}.")
        (top, below), (left, beside) = (divmod(window.span(axis) - 1, 2) for axis in (0, 1))
        window = window._replace(padding=(top, left))
        if below or beside:  # an even span has no middle, so the far side gets one more
            x = pad(x, [(0, 0), (0, 0), (0, below), (0, beside)])
    return conv2d_op(x, weight, 0 if bias is None else bias, window=window)


def check_groups(groups: Any, weight: Value) -> None:
    if not hasattr(groups, "__index__") or groups < 1 or (weight.ndim and len(weight) % groups):
        raise ValueError(
            "groups must be a whole number that divides the first axis of the weight, whose shape "
            f"is {weight.shape}. It is {groups!r}."
        )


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
    padded, real = window.padded(xp, x, 0), window.padded(xp, xp.ones(x.shape[-2:], bool), False)
    open_ = xp.ones(largest.shape, bool)
    winners = []
    for cell in window.cells(x.shape):
        seen = padded[cell].copy()  # compared twice, and faster so
        wins = open_ & ((seen == largest) | (seen != seen))
        winners.append(wins & real[cell].copy() if window.has_border else wins)  # never the border
        open_ ^= winners[-1]
    return xp.stack(winners, axis=2)


def max_pool2d(
    x: Value,
    kernel_size: Pair,
    stride: Pair | None = None,
    padding: Pair = 0,
    dilation: Pair = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Value:
    """The largest value in each window. By default the windows lie side by side.

    With `return_indices`, it also returns where each one was, as row * width + column. `ceil_mode`
    keeps a last window that reaches past the end. The first of several equal values gets the whole
    gradient, and the padding never wins, even against -inf.
    """
    if x.ndim not in (3, 4):
        raise ValueError(f"max_pool2d needs (batch, channels, height, width), not {x.shape}.")
    window = pooling_window(kernel_size, stride, padding, dilation, ceil_mode)
    images = x if x.ndim == 4 else x[None]
    results = [max_pool2d_op(images, window=window)]
    if return_indices:
        pixels = module_of(unwrap(x)).arange(math.prod(x.shape[-2:])).reshape(1, 1, *x.shape[-2:])
        winners = pool_winners(images, results[0], window=window)
        results.append((winners * unfold(pixels, window=window)).sum(axis=2))
    results = results if x.ndim == 4 else [each[0] for each in results]
    return tuple(results) if return_indices else results[0]


def new_window(size: Any, stride: Any, padding: Any, dilation: Any) -> Window:
    return Window(
        as_pair(size, "kernel_size", 1),
        as_pair(stride, "stride", 1),
        as_pair(padding, "padding", 0),
        as_pair(dilation, "dilation", 1),
    )


def pooling_window(size: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool) -> Window:
    window = new_window(size, size if stride is None else stride, padding, dilation)
    if any(2 * margin > side for margin, side in zip(window.padding, window.size, strict=True)):
        raise ValueError(f"The padding {padding} may be at most half of the kernel {size}.")
    return window._replace(overhang=True) if ceil_mode else window


def as_pair(value: Any, name: str, least: int) -> tuple[int, ...]:
    pair = tuple(value) if isinstance(value, (tuple, list)) else (value, value)
    if len(pair) != 2 or not all(hasattr(n, "__index__") and n >= least for n in pair):
        raise ValueError(f"{name} must be one or two integers of at least {least}, not {value!r}.")
    return tuple(map(operator.index, pair))
