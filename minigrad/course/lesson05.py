"""The checks and pictures of lesson 5: what undoes broadcasting?"""

import math
from collections.abc import Mapping
from typing import Any

import ipywidgets
import numpy as np
from IPython.display import HTML

import minigrad as mg

from ..core.devices import Array, Shape
from .figures import BLUE, ORANGE, Figure, subplots
from .marking import Blank, Wrong, compare, exercise, explain
from .requirements import Function, in_turn, require_gradients

MEAN = "That is the mean. Every copy moves the loss by its full gradient: take the sum."
BROADCASTS = [
    ((3,), (4, 3)),
    ((4, 1), (4, 3)),
    ((), (4, 3)),
    ((3, 1), (2, 3, 4)),
    ((2, 1, 4), (2, 3, 4)),
]


def _whole_numbers(rng: np.random.Generator, shape: Shape) -> Array:
    return rng.integers(1, 10, shape).astype(float)


def _engine_gradient(g: Array, shape: Shape) -> Array:
    x = mg.zeros(shape, requires_grad=True)
    return mg.grad(mg.broadcast_to(x, g.shape), x, mg.tensor(g))[0].numpy()


@exercise("Each element gets the sum over its own copies, in its own shape.")
def check_three_shapes(rng: np.random.Generator, three_shapes: Function) -> None:
    g = np.zeros((3, 3))  # the size that the exercise states, where a wrong axis fits too
    while (g.sum(axis=0) == g.sum(axis=1)).any():
        g = _whole_numbers(rng, (3, 3))
    answer = three_shapes(g.copy())
    shapes: dict[str, Shape] = {"g_row": (3,), "g_column": (3, 1), "g_number": ()}
    across = "That is the wrong axis. A column is copied across, along axis 1"
    extra = "The numbers are right, but keepdims=True keeps an axis that this input does not have."
    mistakes: dict[str, dict[str, Any]] = {
        "g_row": {
            MEAN: g.mean(axis=0),
            "That is the wrong axis. A row is copied down, along axis 0.": g.sum(axis=1),
            "That is the gradient of one copy. The row was used three times.": g[0],
            extra: g.sum(axis=0, keepdims=True),
        },
        "g_column": {
            MEAN: g.mean(axis=1, keepdims=True),
            f"{across}.": g.sum(axis=0).reshape(3, 1),
            f"{across}, not down.": g.sum(axis=0, keepdims=True),
            "The numbers are right. Keep the axis, with keepdims=True.": g.sum(axis=1),
        },
        "g_number": {
            MEAN: g.mean(),
            extra: g.sum(keepdims=True),
            "The number was copied to every cell. Those are its copies' gradients.": g,
        },
    }
    for name, got in in_turn(answer, shapes):
        hint = "Along which axes was it copied? Sum over those."
        expected = _engine_gradient(g, shapes[name])
        compare(name, got, expected, given={"g": g}, mistakes=mistakes[name], hint=hint)


@exercise(
    "It agrees with the engine on new axes, stretched axes, both, neither, and scalars.", seconds=4
)
def check_unbroadcast(rng: np.random.Generator, unbroadcast: Function) -> None:
    a, b, c = rng.choice(range(2, 6), 3, replace=False).tolist()
    wide = tuple(rng.integers(1, 5, 4).tolist())
    narrow = tuple(int(rng.choice([1, n])) for n in wide[rng.integers(3) :])
    cases: list[tuple[Shape, Shape, str]] = [
        ((a, b), (b,), "Sum over the new axis in front, and drop it."),
        ((a, b), (a, 1), "An axis of size 1 was stretched. Sum over it, and keep it."),
        ((a, b), (a, b), "Nothing was copied, so there is nothing to sum."),
        ((a, b, c), (c,), "There may be more than one new axis in front."),
        ((a, b, c), (b, 1), "Shapes line up from the right, so drop the new axes first."),
        ((a, b, c), (1, b, 1), "More than one axis may have been stretched."),
        ((a, a, a), (a, 1), "Axes of the same size are told apart by position, from the right."),
        ((1, b), (b,), "A new axis may have size 1. It must go all the same."),
        ((a, 1, c), (1, 1), "An axis of size 1 in `shape` stays, even if it was not stretched."),
        ((a, b), (), "A scalar was copied to every element."),
        (wide, narrow, "Sum over each axis that is new, or that has size 1 in `shape`."),
    ]
    for wide, shape, hint in cases:
        g = _whole_numbers(rng, wide)
        expected = _engine_gradient(g, shape)
        mistakes = {
            MEAN: expected * expected.size / g.size,
            "The numbers are right, but an axis of size 1 must stay: keepdims=True.": (
                expected.squeeze()
            ),
        }
        if expected.size > 1:
            everything = g.sum().reshape((1,) * len(shape))
            mistakes["That also sums along an axis that was not copied."] = everything
        try:
            result = unbroadcast(g.copy(), shape)
            compare("the result", result, expected, mistakes=mistakes, hint=hint)
        except (Wrong, ValueError, IndexError) as error:
            said = explain(error)
            if "cannot reshape" in said:
                said += f"\nA reshape only rearranges. {hint}"
            raise Wrong(f"{said}\nTried with g of shape {wide}, and shape = {shape}.") from None


@exercise("Both gradients agree with the engine's, on matrices of several shapes.")
def check_normalise(rng: np.random.Generator, normalise_backward: Function) -> None:
    # Square first: there a wrong axis still runs, and its numbers show which mistake it is.
    for shape in [(3, 3), tuple(rng.choice([2, 4, 5, 6], 2, replace=False).tolist())]:
        x, g = _whole_numbers(rng, shape), 1 + _whole_numbers(rng, shape)
        _compare_normalise(x, g, normalise_backward(x.copy(), g.copy()))


def _compare_normalise(x: Array, g: Array, answer: Any) -> None:
    require_gradients(answer, ["g_total", "g_x"])
    leaf = mg.tensor(x, requires_grad=True)
    sums = leaf.sum(axis=1, keepdims=True)
    g_total, g_x = (each.numpy() for each in mg.grad(leaf / sums, [sums, leaf], mg.tensor(g)))
    total, given = sums.numpy(), {"x": x, "g": g}
    slope, average = -x / total**2, g_total / x.shape[1]
    mistakes = {
        "That is one gradient for each copy of total. Add up each row's copies.": g * slope,
        "The numbers are right. Keep the axis, with keepdims=True.": g_total.ravel(),
        "A larger total makes p smaller, so the slope is negative.": -g_total,
        MEAN: average,
        "That is the wrong axis. total was copied along each row.": (g * slope).sum(axis=0)[None],
        "Rule first, then sum: each copy of total met a different x.": (
            g.sum(axis=1, keepdims=True) * slope
        ),
        "That is the slope alone. Multiply by g.": slope.sum(axis=1, keepdims=True),
    }
    hint = "Apply the rule for the divisor to every copy, and only then sum."
    compare("g_total", answer[0], g_total, given=given, mistakes=mistakes, hint=hint)
    if answer[1] is ...:
        raise Blank("g_total is right. Next is g_x.")
    direct = g / total
    mistakes = {
        "x is used twice. The gradient that comes through total is missing.": direct,
        "x is used twice. The gradient from the division is missing.": g_total + 0 * x,
        "A sum does not share its gradient out: each term gets all of it.": direct + average,
        "The gradients of two uses are added. g_total has its sign already.": direct - g_total,
        "The division's part is its slope alone. Multiply by g.": 1 / total + g_total,
    }
    hint = "Add the gradient from the division to the one from the sum."
    compare("g_x", answer[1], g_x, given=given, mistakes=mistakes, hint=hint)


def plot_descents(loss_at: Function, paths: Mapping[str, list[float]]) -> Figure:
    """The loss at every b, and the steps that each way of descending took on it."""
    figure, panels = subplots((8, 2.8), 1, 2, sharey=True)
    bs = np.linspace(-0.2, 3.4, 73)
    for axes, (name, path), colour in zip(panels, paths.items(), [ORANGE, BLUE], strict=True):
        axes.plot(bs, [loss_at(b) for b in bs], color="grey")
        axes.plot(path, [loss_at(b) for b in path], "o", color=colour, markersize=4)
        axes.plot(path[-1], loss_at(path[-1]), "*", color=colour, markersize=16)
        axes.set_title(f"{name}: stops at b = {path[-1]:.2f}, loss {loss_at(path[-1]):.1f}")
        axes.set(xlabel="b")
    panels[0].set(ylabel="loss")
    return figure


def cell_picker() -> dict[str, Any]:
    """Two controls: a broadcast, and one button for each cell of its operand."""
    shapes = ipywidgets.Dropdown(options=[(f"{a} → {b}", (a, b)) for a, b in BROADCASTS])
    cell = ipywidgets.ToggleButtons(style={"button_width": "auto"}, layout={"width": "100%"})

    def offer_cells(change: object = None) -> None:
        indices = np.ndindex(*shapes.value[0])
        cell.options = [(_cell_name("b", index), n) for n, index in enumerate(indices)]
        cell.value = 0

    offer_cells()
    shapes.observe(offer_cells, "value")
    return {"shapes": shapes, "cell": cell}


def _cell_name(name: str, index: Any) -> str:
    return f"{name}{[int(i) for i in index]}" if index else name


def show_copies(shapes: tuple[Shape, Shape], cell: int) -> Any:
    """A broadcast and its real backward pass, with one cell, its copies and their gradients lit."""
    shape, wide = shapes
    values = 10.0 * np.arange(1, math.prod(shape) + 1).reshape(shape)
    copies = np.broadcast_to(values, wide)
    g = np.arange(1.0, math.prod(wide) + 1).reshape(wide)
    gradient = _engine_gradient(g, shape)

    index = np.unravel_index(cell, shape)
    picked, lit = values == values[index], copies == values[index]
    forward = [_grid("b", values, picked), "→ copy →", _grid("its copies", copies, lit)]
    backward = [_grid("b.grad", gradient, picked), "← sum ←", _grid("g", g, lit)]
    parts = "".join(f"<div>{part}</div>" for part in forward + backward)
    layout = "display: grid; grid-template: auto auto / repeat(3, max-content); gap: 12px 24px"
    terms = " + ".join(f"{term:g}" for term in g[lit])
    equation = f"{_cell_name('b.grad', index)} = {terms} = <b>{gradient[index]:g}</b>"
    page = f'<div style="{layout}; align-items: center; margin: 8px 2px">{parts}</div>{equation}'
    return HTML(page)  # type: ignore[no-untyped-call]


def _grid(name: str, values: Array, lit: Array) -> str:
    """An array of up to three axes, as matrices side by side."""
    shape = (1,) * (3 - values.ndim) + values.shape
    box = "padding: 3px 0; text-align: center; outline: 1px solid #8886"
    looks = {True: f"background: {ORANGE}66; font-weight: bold", False: ""}
    columns = f"display: grid; grid-template-columns: repeat({shape[2]}, 38px); gap: 1px"
    matrices = ""
    for matrix, lights in zip(values.reshape(shape), np.reshape(lit, shape), strict=True):
        cells = "".join(
            f'<div style="{box}; {looks[bool(on)]}">{value:g}</div>'
            for value, on in zip(matrix.flat, lights.flat, strict=True)
        )
        matrices += f'<div style="{columns}">{cells}</div>'
    row = "display: flex; gap: 12px; margin-top: 4px"
    return f'<b>{name}</b> {values.shape}<div style="{row}">{matrices}</div>'
