"""The checks and plots of lesson 16: what if there is no derivative?"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import minigrad as mg
from minigrad import func

from ..core.devices import Array, Shape
from .figures import BLUE, GREEN, ORANGE, Figure, subplots
from .marking import Blank, Wrong, compare, exercise
from .requirements import Function, gradient_of, require_gradients, require_tensor

OWN_NOISE = "Each element needs noise of its own."


def _some_shape(rng: np.random.Generator) -> Shape:
    return tuple(rng.integers(3, 5, rng.integers(1, 3)).tolist())


@exercise("It rounds in the forward pass, and hands the gradient on unchanged in backward.")
def check_snap(rng: np.random.Generator, snap: Function) -> None:
    shape, step = _some_shape(rng), float(rng.choice([0.15, 0.3, 0.35, 0.45, 0.7]))
    # No value is near a tie. The first two must round opposite ways, and the first is no integer.
    stairs, gaps = rng.integers(-9, 10, shape), rng.uniform(-0.4, 0.4, shape)
    stairs.flat[:2], gaps.flat[:2] = (3, -7), rng.uniform([-0.4, 0.1], [-0.1, 0.4])
    values, rounded = ((stairs + gaps) * step).round(2), stairs * step
    x, given = mg.tensor(values, requires_grad=True), {"x": values, "step": step}
    result = require_tensor(snap(x, step))
    if not np.array_equal(x.data, values):
        raise Wrong("That changed x itself, so small steps could never add up in it.")
    mistakes = {
        "That is x, not rounded at all.": values,
        "That is the nearest whole number, and not the nearest multiple of step.": values.round(),
        "That is the number of steps. How far do so many steps go?": stairs,
        "That is the nearest multiple of 1 / step.": (values * step).round() / step,
        "That always rounds down. Round to the nearest.": np.floor(values / step) * step,
        "The correction moves x away from its rounded value.": 2 * values - rounded,
        "That holds both x and its rounded value. Take one x away again.": values + rounded,
    }
    compare("the result", result, rounded, given=given, mistakes=mistakes, atol=1e-9)

    g = rng.uniform(0.5, 2, shape).round(2)
    advice = "The values are right, but they have no gradient. Is too much detached?"
    gradient = gradient_of(result, x, "x", g, advice)
    mistakes = {
        "That is what the rule of round gives. x needs a path that nothing cancels.": 0 * g,
        "The gradient has the wrong sign.": -g,
        "The gradient was scaled by step. It should arrive unchanged.": g * step,
        "The gradient was divided by step. It should arrive unchanged.": g / step,
    }
    given = {"the result's gradient": g, "step": step}
    hint = "On its way to x, the gradient must not be multiplied by anything."
    compare("x.grad", gradient, g, given=given, mistakes=mistakes, hint=hint)


@exercise("The draws look new, independent and normal, and both gradients are right.", trials=3)
def check_sample(rng: np.random.Generator, sample: Function) -> None:
    means, log_vars = rng.uniform([1.5, -3], [3, -1.5]), rng.uniform([2.2, -2.5], [3, -1.8])
    _try_distribution(sample, means.round(1), log_vars.round(1), int(rng.integers(5000, 6000)))
    for shape in [(int(rng.integers(2, 5)),), tuple(rng.integers(2, 4, 3).tolist())]:
        _try_gradients(rng, sample, shape)


def _draw(sample: Function, mu: mg.Tensor, log_var: mg.Tensor) -> mg.Tensor:
    z = require_tensor(sample(mu, log_var))
    if z.shape != mu.shape:
        raise Wrong(f"The result has shape {z.shape}, but mu has shape {mu.shape}. {OWN_NOISE}")
    return z


def _try_distribution(sample: Function, means: Array, log_vars: Array, n: int) -> None:
    """Draw n times for each mean. Every bound is over 7 standard errors, so luck cannot fail it."""

    def draws() -> Array:
        tiled = (mg.tensor(np.tile(each, (n, 1)), requires_grad=True) for each in (means, log_vars))
        return _draw(sample, *tiled).detach().numpy()

    z = draws()
    if not np.isfinite(z).all():
        raise Wrong("Some draws are not numbers. log_var is a logarithm, and may be negative.")
    if not np.ptp(z, axis=0).all() or abs(np.corrcoef(z.T)[0, 1]) > 0.1:
        raise Wrong(f"Different elements were not drawn independently. {OWN_NOISE}")
    if np.allclose(z.std(axis=0), 1, rtol=0.08):
        raise Wrong("Every draw has the spread of the noise itself. Multiply it, to stretch it.")
    for column, mu, log_var in zip(z.T, means, log_vars, strict=True):
        std, variance = np.exp(log_var / 2), np.exp(log_var)
        tried = {"mu": mu, "log_var": log_var, "this many draws": n}
        mistakes = {
            "That is the variance. How is a standard deviation related to it?": variance,
            "log_var is a logarithm. Undo that first.": abs(log_var),
            "That is half the variance, and not its square root.": variance / 2,
            "Is the noise uniform between 0 and 1? It should be normal.": std / 12**0.5,
        }
        hint = "log_var is the logarithm of the square of the standard deviation."
        name = "the standard deviation"
        compare(name, column.std(), std, given=tried, mistakes=mistakes, hint=hint, rtol=0.08)
        hint = "Stretch only the noise, and then shift it by mu."
        compare("the mean", column.mean(), mu, given=tried, hint=hint, atol=0.1 * std)
        if abs(np.mean(abs(column - mu) < std) - 0.683) > 0.05:
            raise Wrong("The mean and the spread are right, but the draws are not normal.")
    if np.array_equal(z, draws()):
        raise Wrong("Two calls gave the same draws. Do not set a seed inside the function.")


def _try_gradients(rng: np.random.Generator, sample: Function, shape: Shape) -> None:
    means, log_vars, g = rng.uniform([-2, -2, 0.5], 2, (*shape, 3)).T.round(2)
    mu, log_var = mg.tensor(means, requires_grad=True), mg.tensor(log_vars, requires_grad=True)
    z = _draw(sample, mu, log_var)
    advice = (
        "Draw noise that depends on neither input, and then bring them in with ordinary ops, and "
        "without detach()."
    )
    # Whatever the noise was, z - mu is proportional to exp(log_var / 2).
    for name, x, slope in [("mu", mu, 1), ("log_var", log_var, (z.data - means) / 2)]:
        gradient = gradient_of(z, x, name, g, advice)
        hint = "The noise should be the only constant. Is anything else detached?"
        compare(f"{name}.grad", gradient, g * slope, hint=hint, rtol=1e-5)


@exercise("Both agree with a solver that was unrolled until its gradient had settled too.")
def check_settle(rng: np.random.Generator, settle_backward: Function) -> None:
    shape = _some_shape(rng)
    x, w = (rng.uniform(0.2, 0.6, (2, *shape)) * rng.choice([-1, 1], (2, *shape))).round(2)
    g = rng.uniform(1.2, 3, shape).round(2)

    def settle(x: Any, w: Any) -> Any:
        z = x
        for _ in range(60):  # each turn leaves at most 0.6 of the error
            z = mg.tanh(w * z + x)
        return z

    z, pull_back = func.vjp(settle, x, w)
    g_x, g_w = pull_back(g)
    answer = settle_backward(g.copy(), z.copy(), w.copy())
    require_gradients(answer, ["g_x", "g_w"])

    b, twice, given = 1 - z**2, 1 - np.tanh(z) ** 2, {"g": g, "z": z.round(4), "w": w}
    one_turn = "That is the gradient of one turn. z also feeds back into itself."
    mistakes = {
        one_turn: g * b,
        "That is the slope alone. The chain rule also needs the gradient of z.": g_x / g,
        "Check the sign of a, when you move it to the other side.": g * b / (1 + w * b),
        "a is the slope of the whole update for z, so it goes through tanh too.": g * b / (1 - w),
        "Inside the update, z is multiplied by w. That belongs in a.": g * b / (1 - b),
        "The feedback is now w, and no longer 0.9.": g * b / (1 - 0.9 * b),
        "z is already the output of tanh.": g * twice / (1 - w * twice),
        "b is not 1, since x goes through tanh too.": g_x / b,
        "That is g_w. Return them in this order: g_x, g_w.": g_w,
    }
    hint = "Find the update's slope for z, which is a, and its slope for x, which is b."
    compare("g_x", answer[0], g_x, given=given, mistakes=mistakes, hint=hint)
    if answer[1] is ...:
        raise Blank("g_x is right. Next is g_w.")
    mistakes = {
        one_turn: g * b * z,
        "Multiply swaps: the slope of w * z for w is not w.": g_x * w,
        "That is g_x. Multiply swaps: what does w meet inside the update?": g_x,
        "That is the slope alone. The chain rule also needs the gradient of z.": g_w / g,
        "That has g in it twice.": g * g_w,
        "Each element has a w of its own, so there is nothing to sum.": g_w.sum(),
    }
    hint = "a is the same as before, and b is now the update's slope for w."
    compare("g_w", answer[1], g_w, given=given, mistakes=mistakes, hint=hint)


def ramp_round(x: mg.Tensor) -> Any:
    """`round` in the forward pass, with a slope of 1 in the backward pass."""
    return x + (mg.round(x) - x).detach()


def plot_slopes(functions: Mapping[str, Function]) -> Figure:
    """Each function above the slope that the engine gives it, with a dot where it has none."""
    figure, panels = subplots(
        (8.4, 3.4), 2, len(functions), sharex=True, sharey="row", squeeze=False
    )
    x = np.arange(-200, 201) / 100
    for (top, bottom), (name, f) in zip(panels.T, functions.items(), strict=True):
        y, slope = func.jvp(f, (x,), (np.ones_like(x),))
        rough = abs(f(x + 1e-3) - 2 * y + f(x - 1e-3)) > 1e-4  # its two sides disagree
        for axes, values, colour in [(top, y, BLUE), (bottom, slope, ORANGE)]:
            axes.plot(x, np.where(rough, np.nan, values), color=colour)
            axes.plot(x[rough], values[rough], "o", color=colour)
        top.set(title=name)
        bottom.set(xlabel="x", yticks=[-1, 0, 1])
    panels[0, 0].set(ylabel="value")
    panels[1, 0].set(ylabel="the engine's slope")
    return figure


def plot_weights(paths: Mapping[str, Array]) -> Figure:
    """The three weights at each step of each descent, and what they round to."""
    figure, panels = subplots((8.4, 2.9), 1, len(paths), sharey=True)
    for axes, (name, path) in zip(panels, paths.items(), strict=True):
        for weight, colour in zip(path.T, [BLUE, ORANGE, GREEN], strict=True):
            axes.plot(weight, "--", color=colour, linewidth=1)
            axes.plot(weight.round(), color=colour, drawstyle="steps-post")
        axes.set(title=f"{name}: rounds to {path[-1].round().astype(int).tolist()}", xlabel="step")
    panels[0].set(ylabel="weights", yticks=range(-2, 4))
    return figure


def plot_estimates(cost: Function, estimates: Mapping[str, mg.Tensor]) -> Figure:
    """Each estimator's results, round the true slope of the average cost at mu = 1."""
    z = np.linspace(-7, 9, 16001)

    def average(mu: float) -> float:
        return float(np.average(cost(z), weights=np.exp(-((z - mu) ** 2) / 2)))

    truth = (average(1.01) - average(0.99)) / 0.02
    figure, panels = subplots((8.4, 3.2), 2, sharex=True)
    # One scale for every setting, so that a change of spread shows.
    edges = np.linspace(-8.1, 12.1, 102)
    for axes, (name, found), colour in zip(panels, estimates.items(), [BLUE, ORANGE], strict=True):
        values = found.numpy().ravel()
        label = f"{name}\nmean {values.mean():.2f}, spread {values.std():.2f}"
        if outside := np.count_nonzero((values < edges[0]) | (values > edges[-1])):
            label += f"\n{outside} off the scale"
        axes.hist(values, edges, color=colour, label=label)
        axes.axvline(truth, color="black", linestyle="--", linewidth=1)
        axes.legend(loc="upper left", frameon=False)
        axes.set(ylabel="repeats", ylim=(0, max(axes.get_ylim()[1], 80)))  # room for the legend
    panels[0].set(title=f"the true slope is {truth:.2f} (dashed)")
    panels[1].set(xlabel="estimated slope", xlim=edges[[0, -1]], xticks=range(-8, 13, 2))
    return figure


def plot_unrolled(unrolled: Sequence[tuple[Any, Any]], answer: Any, implicit: Any) -> Figure:
    """A solver's value and gradient after each turn, beside those of the fixed point."""
    figure, panels = subplots((8.4, 3), 1, 2)
    values, slopes = np.transpose(unrolled)
    parts = [("z", values, answer, "the answer"), ("dz/dx", slopes, implicit, "implicit")]
    for axes, (name, found, truth, label) in zip(panels, parts, strict=True):
        axes.axhline(truth, color=BLUE, linestyle="--", label=f"{label}: {truth:.3f}")
        turns = range(1, len(found) + 1)
        axes.plot(turns, found, "o-", color=ORANGE, label=f"unrolled: {found[-1]:.3f}")
        axes.set(title=name, xlabel="turns", xlim=(0, 21), xticks=[1, 5, 10, 15, 20])
        axes.set(ylim=(0, 1.15 * max(truth, *found)))
        axes.legend(loc="lower right", frameon=False)
    return figure
