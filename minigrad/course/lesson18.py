"""The checks and pictures of lesson 18: what does a convolution send back?"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from IPython.display import HTML

import minigrad as mg
from minigrad import func, viz

from ..core.devices import Array, Shape
from ..ops.conv import conv2d_op as conv2d_op  # the notebook shows its rules
from .marking import Wrong, compare, exercise
from .requirements import Function, advising, in_turn

# Each stride and padding brings one new difficulty, so the first that fails points to the mistake.
SETTINGS = [(1, 0), (1, 1), (2, 0), (2, 1), (3, 2)]
UNCROPPED = "That is the gradient of the padded image. Cut the border off."
EMPTY = "With padding = 0, a slice that ends at -padding is empty. End it at padding + the size."
CORNER = "The numbers are shifted by the padding. Cut the same border off all four sides."
OVERWRITES = "Each window overwrites the ones before it. Where they overlap, add."
NO_G = "Those are the slopes alone. Multiply each by its output's gradient."
WINDOWS = "Take each window from the padded image, as conv does, and move by the stride."
FRAME = "Reverse both axes of w. On each axis, the frame of zeros is one less than w's size."
BORDER = "Find the gradient of the whole padded image first, and then cut the border off."
SPREAD = "Spread g over zeros of the shape that stride 1 would give. Then convolve with stride 1."
POOLINGS = [  # a size, a stride, and a hint. The last is tried on an image with ties.
    (2, 2, "Find the winner's row and column in its window, and then in the image."),
    (2, 3, "Do your windows move by the stride, and not by their size?"),
    (3, 1, "Here a pixel wins several windows. Does it get the sum of their gradients?"),
    (3, 2, "Here there are ties. The first of the equal pixels, row by row, gets it all."),
]
WRONG_SLOPES: dict[str, Callable[[Array], Any]] = {  # of a maximum, for the pixels v of its window
    "That is the rule for a mean. Only the largest pixel moves a maximum.": lambda v: 1 / v.size,
    "That sends the gradient to every pixel. Only the largest moves a maximum.": lambda v: 1,
    "A maximum's slope is 1, and not the pixel's value.": lambda v: v * (v == v.max()),
    "In a tie, that sends the gradient more than once. The first gets it.": lambda v: v == v.max(),
}
PICKED = "font-weight: bold; outline: 2px solid currentColor; outline-offset: -2px"


def _conv(x: Any, w: Any, stride: int, padding: int) -> Any:
    return mg.conv2d(x[None, None], w[None, None], stride=stride, padding=padding)[0, 0]


def _engine(f: Function, g: Array, *arrays: Array) -> Any:
    return func.vjp(f, *arrays)[1](g)


def _example(rng: np.random.Generator, stride: int, padding: int) -> list[Array]:
    """g, x and w. Neither g nor w is square, and a stride above 1 leaves pixels over."""
    size, places = rng.permutation([3, 4]), rng.permutation([3, int(rng.integers(5, 7))])
    shape = size + (places - 1) * stride + rng.integers(stride > 1, stride, 2) - 2 * padding
    return [rng.permutation(np.prod(each)).reshape(each) + 1.5 for each in (places, shape, size)]


def _stamped(g: Array, x: Array, size: Shape, stride: int, slopes: Any, add: bool = True) -> Array:
    """A student's loop: each window of x gets its output's gradient times its slopes."""
    d_x = np.zeros(x.shape)
    for (i, j), gradient in np.ndenumerate(g):
        window = np.s_[i * stride : i * stride + size[0], j * stride : j * stride + size[1]]
        stamp = slopes(x[window]) if callable(slopes) else slopes
        d_x[window] = add * d_x[window] + gradient * stamp
    return d_x


def _border_mistakes(g: Array, x: Array, w: Array, stride: int, padding: int) -> dict[str, Array]:
    whole = _stamped(g, np.pad(x, padding), w.shape, stride, w)
    return {UNCROPPED: whole, EMPTY: np.zeros((0, 0)), CORNER: whole[: len(x), : x.shape[1]]}


def _trying(x: Array, size: Any, stride: int, padding: int = 0) -> Any:
    tried = f"an image of shape {x.shape}, windows of {size}, stride {stride} and padding {padding}"
    return advising(f"Tried with {tried}.", Wrong, ValueError, IndexError)


@exercise("Both gradients agree with the engine's, for strides up to 3 and paddings up to 2.")
def check_loops(rng: np.random.Generator, conv_backward: Function) -> None:
    for stride, padding in SETTINGS:
        g, x, w = _example(rng, stride, padding)
        f = partial(_conv, stride=stride, padding=padding)
        true, last = _engine(f, g, x, w), np.pad(g[-1:, -1:], [(n - 1, 0) for n in g.shape])
        pairs = {
            NO_G: _engine(f, np.ones(g.shape), x, w),
            "The loops need no flip: a pixel gets the weight it met.": _engine(f, g, x, np.flip(w)),
            "That is the last window's term alone. Add up all of them.": _engine(f, last, x, w),
            "That is the mean. Each term counts in full.": _engine(f, g / g.size, x, w),
            "Return d_x first, and then d_w.": true[::-1],
        }
        mistakes = [{advice: pair[n] for advice, pair in pairs.items()} for n in (0, 1)]
        overwritten = _stamped(g, np.pad(x, padding), w.shape, stride, w, add=False)
        mistakes[0] |= _border_mistakes(g, x, w, stride, padding) | {OVERWRITES: overwritten}
        with _trying(x, w.shape, stride, padding):
            answer = conv_backward(g.copy(), x.copy(), w.copy(), stride, padding)
            for n, (name, got) in enumerate(in_turn(answer, ["d_x", "d_w"])):
                compare(name, got, true[n], mistakes=mistakes[n], hint=WINDOWS)


@exercise("With one call of conv, it agrees with the engine for strides to 3 and paddings to 2.")
def check_one_convolution(rng: np.random.Generator, send_back: Function) -> None:
    def conv(x: Any, w: Any, stride: int = 1, padding: int = 0) -> Array:
        calls.append(stride)
        return _conv(mg.tensor(np.array(x, float)), np.array(w, float), stride, padding).numpy()

    for stride, padding in SETTINGS:
        g, x, w = _example(rng, stride, padding)
        f, calls = partial(_conv, stride=stride, padding=padding), list[int]()
        mistakes = _border_mistakes(g, x, w, stride, padding)
        for axes, how in [((0, 1), "at all"), ((0,), "top to bottom"), ((1,), "left to right")]:
            mistakes[f"The kernel is not flipped {how}."] = _engine(f, g, x, np.flip(w, axes))[0]
        with _trying(x, w.shape, stride, padding):
            answer = send_back(conv, g.copy(), w.copy(), x.shape, stride, padding)
            hint = BORDER if padding else SPREAD if stride > 1 else FRAME
            compare("d_x", answer, _engine(f, g, x, w)[0], mistakes=mistakes, hint=hint)
        if len(calls) != 1:
            raise Wrong(f"d_x is right, but call the given conv once, not {len(calls)} times.")


@exercise("It agrees with the engine, with gaps between the windows, with overlaps, and with ties.")
def check_pooling(rng: np.random.Generator, pool_backward: Function) -> None:
    for size, stride, hint in POOLINGS:
        g = rng.uniform(2, 9, rng.permutation([3, 4])).round(1)
        shape = size + (np.array(g.shape) - 1) * stride + (stride > 1)
        x = rng.permutation(np.prod(shape)).reshape(shape) - 50.0
        x = x % 2 + 2 if hint == POOLINGS[-1][2] else x
        f = partial(_pool, size=size, stride=stride)
        mistakes = {a: _stamped(g, x, (size, size), stride, s) for a, s in WRONG_SLOPES.items()}
        mistakes[NO_G] = _engine(f, np.ones(g.shape), x)[0]
        with _trying(x, (size, size), stride):
            answer = pool_backward(g.copy(), x.copy(), size, stride)
            compare("d_x", answer, _engine(f, g, x)[0], mistakes=mistakes, hint=hint)


def _pool(x: Any, size: int, stride: int) -> Any:
    return mg.max_pool2d(x[None], size, stride)[0]


def show_terms(x: Array, w: Array, of: str, at: Shape, stride: int, padding: int) -> Any:
    """The engine's terms for one element of "x" or of "w". A term's two factors share a colour."""
    image, kernel = (mg.tensor(each[None, None], requires_grad=True) for each in (x, w))
    out = mg.conv2d(image, kernel, stride=stride, padding=padding)
    leaf = image if of == "x" else kernel
    g = np.arange(1.0, np.prod(out.shape) + 1).reshape(out.shape)
    found = viz.explain(out, leaf, (0, 0, *at), gradient=g)
    gradient = mg.grad(out, leaf, mg.tensor(g))[0].numpy()[0, 0]

    outputs, partners, products = {}, {}, []
    for number, term in enumerate(found.terms):
        tint = f"background: hsl({30 + 137 * number} 80% 50% / 0.35)"
        corner = np.multiply(term.index[2:], stride)  # of its window, in the padded image
        partner = np.add(at, padding) - corner if of == "x" else np.add(at, corner)
        outputs[term.index[2:]] = partners[tuple(partner)] = tint
        products.append(f'<span style="{tint}">{term.gradient:g}&nbsp;×&nbsp;{term.slope:g}</span>')
    picked = {tuple(np.add(at, padding * (of == "x"))): PICKED}
    x_looks, w_looks = (picked, partners) if of == "x" else (partners, picked)
    grids = _grid("padded x" if padding else "x", np.pad(x, padding), x_looks)
    grids += _grid("w", w, w_looks) + _grid("g", g[0, 0], outputs)
    grids += _grid(f"d_{of}", gradient, {at: PICKED})
    terms = " + ".join(products) or "a sum of no terms"
    row = "display: flex; flex-wrap: wrap; gap: 12px 24px; margin: 8px 2px"
    page = f'<div style="{row}">{grids}</div>d_{of}{list(at)} = {terms} = '
    return HTML(f"{page}<b>{found.total:g}</b>")  # type: ignore[no-untyped-call]


def _grid(name: str, values: Array, looks: Mapping[Any, str]) -> str:
    box = "min-width: 34px; padding: 3px; text-align: center; outline: 1px solid #8886"
    cells = ""
    for at, value in np.ndenumerate(values):
        cells += f'<div style="{box}; {looks.get(at, "")}">{value:g}</div>'
    columns = f"display: grid; grid-template-columns: repeat({values.shape[1]}, 1fr); gap: 1px"
    return f'<div><b>{name}</b><div style="{columns}; margin-top: 4px">{cells}</div></div>'
