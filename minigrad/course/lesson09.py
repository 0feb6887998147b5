"""The checks and plots of lesson 9: can backward be differentiated?"""

from typing import Any

import numpy as np

import minigrad as mg

from .figures import BLUE, ORANGE, Figure, legend_beside, subplots
from .marking import Wrong, compare, exercise
from .requirements import Function, gradient_of, in_turn, require_filled


def _one_number(value: Any) -> Any:
    """A result of shape (1,) or (1, 1) is as good as a scalar."""
    is_one = isinstance(value, mg.Tensor | np.ndarray) and value.size == 1
    return value.reshape(()) if is_one else value


@exercise("That is where the parabola is flat, for functions that you never saw.")
def check_newton_step(rng: np.random.Generator, newton_step: Function) -> None:
    for sign in (1, -1):  # a valley, and a hill
        _try_newton(rng, newton_step, sign)


def _try_newton(rng: np.random.Generator, newton_step: Function, sign: int) -> None:
    a, start = rng.uniform(0.5, 0.9, 2).round(2).tolist()
    formula = f"exp({a} * x) + x ** 4" if sign > 0 else f"-exp({a} * x) - x ** 4"
    height = sign * (np.exp(a * start) + start**4)
    first = sign * (a * np.exp(a * start) + 4 * start**3)
    second = sign * (a * a * np.exp(a * start) + 12 * start**2)
    mistakes = {
        "That is the right distance, but the wrong way.": start + first / second,
        "That is gradient descent. The second derivative should set the distance.": start - first,
        "That finds where f is 0. We want where its slope is 0.": start - height / first,
        "You differentiated f twice over. Differentiate the first derivative.": start - 1,
        "The fraction is upside down. A steeper slope means a longer jump.": start - second / first,
        "That is the jump alone. Return the place where it lands.": -first / second,
        "A sharper bend means a shorter jump. Divide by it.": start - first * second,
    }
    hint = f"There, the first derivative is {first:.4g}, and the second is {second:.4g}."
    got = _one_number(newton_step(lambda x: sign * (mg.exp(a * x) + x**4), start))
    given = {"f(x)": formula, "start": start}
    compare("the new x", got, start - first / second, given=given, mistakes=mistakes, hint=hint)


@exercise("The penalty is right, and so is the gradient that it sends to the weights.")
def check_penalty(rng: np.random.Generator, penalty: Function) -> None:
    for count in (3, int(rng.integers(4, 9))):
        _try_penalty(rng, penalty, count)


def _try_penalty(rng: np.random.Generator, penalty: Function, count: int) -> None:
    points = rng.choice(np.arange(-15, 16, 2) / 10, (count, 1), replace=False)
    a = round(rng.uniform(1.2, 1.9), 2)
    w = mg.tensor(a, requires_grad=True)
    result = _one_number(penalty(lambda x: mg.sin(w * x), mg.tensor(points, requires_grad=True)))
    outputs, slopes = np.sin(a * points), a * np.cos(a * points)
    squares, given = slopes**2, {"model(x)": "sin(w * x)", "w": a, "x": points}
    mistakes = {
        "Take the mean of the squares, not their sum.": squares.sum(),
        "Square the slopes before you take their mean.": slopes.mean(),
        "Square the slopes: that is the mean of their sizes.": abs(slopes).mean(),
        "That is the square of the mean, in which rising and falling slopes cancel.": (
            slopes.mean() ** 2
        ),
        "Differentiate the outputs' sum: their mean shrinks each slope.": squares.mean() / count**2,
        "That is one square for each example. A loss needs one number.": squares,
        "That squares the outputs. The penalty is on their slopes.": (outputs**2).mean(),
    }
    hint = "A slope is the gradient of one output, for its own row of x."
    compare("the penalty", result, squares.mean(), given=given, mistakes=mistakes, hint=hint)
    constant = "The number is right, but it is a constant, so training would ignore it."
    advice = f"{constant} Was the backward pass that found the slopes recorded?"
    gradient = gradient_of(result, w, "the weight w", advice=advice)
    if w.grad is not None:
        raise Wrong("backward() has already added to the weights' .grad. Use mg.grad.")
    expected = (2 * slopes * (np.cos(a * points) - a * points * outputs)).mean()
    hint = "Part of the penalty is cut off from the weights. Is there a detach() or a .data?"
    compare("w.grad", gradient, expected, given=given, hint=hint)


@exercise("All three agree with the engine, which got them by differentiating its own two rules.")
def check_double_gradients(rng: np.random.Generator, answer: Function) -> None:
    # From 10 to 20, so that no two terms nearly cancel, and none is lost beside another.
    _try_division(answer, rng.choice(np.arange(10.0, 21), (5, 2), replace=False))
    _try_division(answer, rng.uniform(10, 20, (5, *rng.integers(2, 6, 2))))
    _try_division(answer, rng.uniform(10, 20, (5, 32, 64)).astype(np.float32))


def _try_division(answer: Function, arrays: Any) -> None:
    results = answer(*arrays.copy())
    results = list(results) if isinstance(results, np.ndarray) and results.ndim else results

    y, out, g = (mg.tensor(array, requires_grad=True) for array in arrays[:3])
    g_a, g_b = arrays[3:]
    rule_x, rule_y = (rule.function for rule in mg.divide.rules)
    a, b = rule_x(g, y), rule_y(g, y, out)
    expected = mg.grad([a, b], [g, out, y], [g_a, g_b])

    no_a = "Both outputs use it. The term from the first, g / y, is missing."
    no_b = "Both outputs use it. The term from the second, -g * out / y, is missing."
    sign = "A sign is wrong. The second output has a minus, and the slope of 1 / y is negative."
    alone = "That is the slope alone. Each output's slope is multiplied by its gradient."
    mistakes = {
        "for_g": {
            no_b: g_a / y,
            no_a: -g_b * out / y,
            sign: (g_a + out * g_b) / y,
            alone: (1 - out) / y,
        },
        "for_out": {sign: a * g_b, alone: -a},
        "for_y": {
            no_b: -a / y * g_a,
            no_a: a / y * out * g_b,
            sign: a / y * (g_a - out * g_b),
            f"{sign} Look at the first term.": a / y * (out * g_b + g_a),
            f"{sign} Look at the second term.": -a / y * (out * g_b + g_a),
            alone: a / y * (out - 1),
            "Hold out fixed: its own path to y comes later.": a / y * (2 * out * g_b - g_a),
        },
    }
    swapped = {
        f"That is {name}. Return them in the order for_g, for_out, for_y.": value
        for name, value in zip(mistakes, expected, strict=True)
    }
    names = ["y", "out", "g", "the first output's gradient", "the second's"]
    given = dict(zip(names, arrays, strict=True)) if y.ndim == 1 else {}
    hint = "Each output that uses it sends one term: that output's gradient, times its slope."
    for (name, got), wanted in zip(in_turn(results, mistakes), expected, strict=True):
        require_filled(got)  # or compare would ask for "the ... for for_g"
        advice = mistakes[name] | swapped
        compare(name, got, wanted, given=given, mistakes=advice, hint=hint, rtol=1e-4)


def _newton_step(f: Function, start: float) -> Any:
    x = mg.tensor(start)
    return x - mg.jacobian(f, x) / mg.hessian(f, x)


def print_race(newton_step: Function) -> None:
    """Gradient descent against Newton on exp(x) - 2x. The student's step runs if it is right."""
    passes = check_newton_step(newton_step).status == "right"
    step = newton_step if passes else _newton_step
    print("With your Newton step." if passes else "With our Newton step, until yours passes.")
    print("\ndistance from the minimum\nstep   descent    Newton")
    newton = descent = 1.0
    for turn in range(1, 5):
        descent -= 0.2 * (np.exp(descent) - 2)
        landed = step(lambda x: mg.exp(x) - 2 * x, newton)
        newton = landed.item() if hasattr(landed, "item") else float(landed)
        print(f"{turn:4} {abs(descent - np.log(2)):9.0e} {abs(newton - np.log(2)):9.0e}")


def plot_parabola(f: Function, start: float) -> Figure:
    """f, the parabola with the engine's two derivatives at `start`, and where that is flat."""
    x = mg.tensor(float(start), requires_grad=True)
    (first,) = mg.grad(f(x), x, create_graph=True)
    height, slope, bend = f(x).item(), first.item(), mg.grad(first, x)[0].item()
    step = -slope / bend

    def parabola(distance: Any) -> Any:
        return height + slope * distance + bend * distance**2 / 2

    figure, axes = subplots((8, 3))
    xs = np.linspace(-2.6, 2.6, 200)
    axes.plot(xs, f(xs), color=BLUE, label="f")
    axes.plot(xs, parabola(xs - start), color=ORANGE, label="the parabola")
    axes.plot(start, height, "o", color=BLUE, label="start")
    axes.plot(start + step, parabola(step), "v", color=ORANGE, label="where it is flat")
    axes.axvline(start + step, color=ORANGE, linestyle=":")
    axes.set(xlabel="x", xlim=(-2.6, 2.6), ylim=(-2.5, 3))
    axes.set_title(f"slope {slope:.3g},  bend {bend:.3g},  next x = {start + step:.3f}", size=11)
    legend_beside(axes)
    return figure


def _penalty(model: Function, x: mg.Tensor) -> Any:
    (slopes,) = mg.grad(model(x).sum(), x, create_graph=True)
    return (slopes**2).mean()


def plot_fits(
    fit: Function, penalty: Function, strength: float, inputs: mg.Tensor, targets: mg.Tensor
) -> Figure:
    """Train with no penalty, with a right one, and with the student's once it passes."""
    passes = check_penalty(penalty).status == "right"
    runs = [("no penalty", _penalty, 0.0, "0.6", ":")] if strength else []
    runs.append(("the solution", _penalty, strength, ORANGE, "-"))
    if passes:
        runs.append(("your penalty", penalty, strength, BLUE, "--"))
    figure, axes = subplots((8, 3))
    xs = np.linspace(-1, 1, 200)[:, None]
    axes.plot(inputs.numpy(), targets.numpy(), "o", color="0.3", label="noisy data")
    for label, each, weight, colour, style in runs:
        model = fit(each, weight)
        ys = model(mg.tensor(xs, dtype=inputs.dtype, device=inputs.device)).numpy()
        axes.plot(xs, ys, style, color=colour, label=label)
    axes.set(xlabel="x", ylim=(-1.8, 1.8))
    axes.set_title(f"loss = error + {strength:g} × penalty", size=11)
    legend_beside(axes)
    return figure
