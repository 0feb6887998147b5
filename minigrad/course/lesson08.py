"""The checks and plots of lesson 8: what does backward remember?"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import minigrad as mg
from minigrad import viz

from ..core.node import ChangedInPlaceError
from ..viz.read.minigrad.memory import count_bytes
from .figures import Figure, subplots
from .marking import Wrong, compare, exercise, require_answer
from .requirements import Function, gradient_of, objecting

KEEP = "Keep what it computes: only its backward pass was broken."


def _numbers(rng: np.random.Generator, *shape: int) -> Any:
    return (rng.uniform(0.2, 0.9, shape) * rng.choice([-1, 1], shape)).round(2)


@exercise("The shares are the same, and backward now runs and gives their true gradient.")
def check_shares(rng: np.random.Generator, shares: Function) -> None:
    for count in (3, int(rng.integers(4, 8))):
        values, g = _numbers(rng, count), _numbers(rng, count)
        p = np.exp(values) / np.exp(values).sum()
        scores = mg.tensor(values, requires_grad=True)
        result = shares(scores)
        mistakes = {"Those do not add up to one. Is the division's result kept?": np.exp(values)}
        compare("the result", result, p, given={"scores": values}, mistakes=mistakes, hint=KEEP)
        mistakes = {
            "The sum depends on the scores too, and no gradient went through it. Using "
            ".data, .item() or detach() cuts it out of the graph.": p * g
        }
        hint = "Every step must be recorded. Did one use .data, detach() or no_grad?"
        given = {"scores": values, "the result's gradient": g}
        got = gradient_of(result, scores, "scores", g)
        compare("scores.grad", got, p * (g - g @ p), given=given, mistakes=mistakes, hint=hint)


@exercise("The loss is the same, and every row now has its own part in the gradient.")
def check_total(rng: np.random.Generator, total: Function) -> None:
    for count in (2, int(rng.integers(3, 7))):
        values, rows = _numbers(rng, 2), _numbers(rng, count, 2)  # the exercise's buffer holds 2
        w, out = mg.tensor(values, requires_grad=True), np.tanh(values * rows)
        given = {"w": values, "rows": rows}
        loss = total(w, rows.copy())
        if w.grad is not None:
            raise Wrong("Return the loss, and leave backward() to whoever calls this function.")
        mistakes = {
            "That is the first row's loss. Is the `return` inside the loop?": out[0].sum(),
            "The loss should be one number: the sum over the elements too.": out.sum(axis=0),
        }
        compare("the loss", loss, out.sum(), given=given, mistakes=mistakes, hint=KEEP)
        expected = ((1 - out**2) * rows).sum(axis=0)
        compare("w.grad", gradient_of(loss, w, "w"), expected, given=given)


@exercise("That is one step against both gradients, each taken before w moved.")
def check_step(rng: np.random.Generator, step: Function) -> None:
    for count in (2, int(rng.integers(3, 7))):
        old, x = _numbers(rng, 2, count)
        w = mg.tensor(old, requires_grad=True)
        with objecting("{error}", ChangedInPlaceError):
            step(w, mg.tensor(x))
        fit, size = 2 * (old * x - 1) * x, 2 * old
        moved = old - 0.1 * fit
        twice = "That is two steps, and the second starts from a w that has moved. Take one."
        mistakes = {
            "The caller's w did not move. w = w - ... makes a new tensor; keep the -=.": old,
            "That step left out size. Its gradient must be there before the update.": moved,
            "That step left out fit. Both gradients must be in w.grad.": old - 0.1 * size,
            twice: moved - 0.1 * 2 * moved,
            f"{twice} It also counts fit twice.": moved - 0.1 * (fit + 2 * moved),
            "That is two steps, and both count fit. Take one.": moved - 0.1 * (fit + size),
            "That is uphill. Move against the gradient.": old + 0.1 * (fit + size),
            "Keep the learning rate of 0.1.": old - (fit + size),
        }
        given, hint = {"w": old, "x": x}, "Keep both losses, and the learning rate of 0.1."
        compare("w", w, old - 0.1 * (fit + size), given=given, mistakes=mistakes, hint=hint)


@exercise("The same gradient, and within budget: 400 layers fit in 42 arrays.", trials=2)
def check_thrifty(rng: np.random.Generator, thrifty: Function) -> None:
    root = int(rng.integers(6, 10))
    uneven = root**2 + int(rng.integers(1, root))  # so that some layers are left over
    for depth in (25, 100, uneven, 400):
        _try_depth(rng, thrifty, depth)


def _try_depth(rng: np.random.Generator, thrifty: Function, depth: int) -> None:
    calls = [0] * depth

    def make_layer(number: int, shift: float) -> Callable[[mg.Tensor], mg.Tensor]:
        def layer(h: mg.Tensor) -> Any:
            calls[number] += 1
            return mg.tanh(h + shift)

        return layer

    # Small shifts, so that the gradient is still measurable after hundreds of layers.
    layers = [make_layer(*pair) for pair in enumerate(rng.normal(0, 0.01, depth).tolist())]
    h = mg.tensor(rng.normal(0, 0.1, 125), requires_grad=True)
    result = thrifty(list(layers), h)
    require_answer(result)
    if 0 in calls:
        raise Wrong(f"With {depth} layers, layers[{calls.index(0)}] never ran.")
    if max(calls) > 1:
        raise Wrong(
            f"With {depth} layers, layers[{calls.index(max(calls))}] ran more than once in the "
            "forward pass. Do the segments overlap?"
        )
    gradient, most_runs = gradient_of(result, h, "h"), max(calls)
    if most_runs > 2:
        raise Wrong(f"A layer ran {most_runs} times. Twice is enough: do not nest checkpoints.")

    plain = h
    for layer in layers:
        plain = layer(plain)
    hint = "Run the layers in order, each on the result of the one before."
    compare("the result", result, plain, hint=hint)
    compare("h.grad", gradient, gradient_of(plain, h, "h"))

    counts, _ = count_bytes(lambda: thrifty(list(layers), h).sum(), ())
    peak = max(counts)
    peak -= peak % h.data.nbytes  # the few bytes of this check's own sum are not the answer's
    budget = int((2 * math.sqrt(depth) + 2) * h.data.nbytes)
    if peak > budget:
        advice = (
            "Nothing was computed again, so every layer's value was kept. Use mg.checkpoint."
            if most_runs == 1
            else "Short segments keep many inputs, and long ones bring back many values at once. "
            "The best length depends on the depth."
        )
        raise Wrong(
            f"With {depth} layers of {h.data.nbytes:,} bytes, the peak is {peak:,} bytes, and the "
            f"budget is {budget:,}.\n{advice}"
        )


def plot_memory(**losses: Callable[[], mg.Tensor]) -> Figure:
    """The live bytes of each function's forward and backward pass, on one scale."""
    figure, axes = subplots((9, 3.4))
    for label, loss in losses.items():
        viz.plots.live_bytes(loss, label=label, ax=axes)
    return figure
