"""The checks and plots of lesson 1: what does `backward()` do?"""

from functools import partial
from typing import Any

import numpy as np

import minigrad as mg

from .figures import BLUE, ORANGE, Figure, legend_beside, subplots
from .marking import Wrong, compare, exercise
from .requirements import Function, advising, in_turn, require_written


def _numbers(rng: np.random.Generator, count: int) -> list[float]:
    """Short numbers, all different in size and none 0 or 1, so that no mistake can hide."""
    sizes = rng.choice([*range(25, 90), *range(110, 145)], count, replace=False) / 100
    return (sizes * rng.choice([-1, 1], count)).tolist()


@exercise("Each input moves the loss by its gradient times its nudge, and the effects add up.")
def check_prediction(rng: np.random.Generator, predict: Function) -> None:
    loss, grad_a, grad_b, *nudges = _numbers(rng, 5)
    loss, nudge_a, nudge_b = abs(loss), *(round(size / 100, 4) for size in nudges)
    if np.isclose(grad_a * nudge_a, -grad_b * nudge_b):  # or doing nothing would be right
        nudge_b = -nudge_b
    given = {
        "loss": loss,
        "grad_a": grad_a,
        "grad_b": grad_b,
        "nudge_a": nudge_a,
        "nudge_b": nudge_b,
    }
    from_a, from_b = grad_a * nudge_a, grad_b * nudge_b
    pair = "Multiply each gradient by its own input's nudge"
    new_loss, moves = loss + from_a + from_b, nudge_a + nudge_b
    mistakes = {
        "That is the change. Add it to the old loss.": from_a + from_b,
        "That counts only a. The nudge to b moves the loss too.": loss + from_a,
        "That counts only b. The nudge to a moves the loss too.": loss + from_b,
        "A positive gradient means that the loss rises: add.": loss - from_a - from_b,
        "A gradient is a rate. Multiply it by the nudge.": loss + grad_a + grad_b,
        "That adds how far the inputs move, not how far the loss does.": loss + moves,
        f"{pair}, not the other's.": loss + grad_a * nudge_b + grad_b * nudge_a,
        f"{pair}, before you add.": loss + (grad_a + grad_b) * moves,
        "You multiplied the two effects. Small effects add up.": loss + from_a * from_b,
        "That is rounded. Return every digit.": round(new_loss, 4),
    }
    hint = "Work out what each nudge does alone, then add both to the loss."
    got = predict(*given.values())
    compare("the new loss", got, new_loss, given=given, mistakes=mistakes, hint=hint)


@exercise("All six agree with the engine. That is backpropagation, by hand.")
def check_by_hand(rng: np.random.Generator, by_hand: Function) -> None:
    given = dict(zip(["w1", "w2", "x", "y"], _numbers(rng, 4), strict=True))
    answer = by_hand(*given.values())

    w1, w2, x, y = (mg.tensor(n, dtype=np.float64, requires_grad=True) for n in given.values())
    z = w1 * x
    h = mg.tanh(z)
    out = w2 * h + h
    error = out - y
    tensors = {"g_error": error, "g_out": out, "g_w2": w2, "g_h": h, "g_z": z, "g_w1": w1}
    g = dict(zip(tensors, mg.grad(error**2, list(tensors.values())), strict=True))

    swap = "Multiply swaps: each input gets g times the other input."
    chain = "That is the local slope alone. Multiply it by the gradient that came in."
    twice = "h is used twice, and that is only one of its two gradients. Add them."
    shortcut = "The gradient through the shortcut is off. What does an add send to each input?"
    mistakes: dict[str, dict[str, Any]] = {
        "g_error": {
            "The slope of a square has a factor of 2.": error,
            "The slope of a square uses what was squared, not the result.": 2 * error**2,
        },
        "g_out": {
            "In out - y, only y gets the minus sign.": -g["g_out"],
            "Subtracting y does not change the slope: it copies the gradient, as adding does.": (
                g["g_out"] - y
            ),
            chain: 1,
        },
        "g_w2": {
            swap: g["g_out"] * w2,
            chain: h,
            "The shortcut, + h, does not involve w2.": g["g_out"] * (h + 1),
        },
        "g_h": {
            f"{twice} The one from + h is missing.": g["g_out"] * w2,
            f"{twice} The one from w2 * h is missing.": g["g_out"],
            f"{shortcut} Not its slope of 1 alone.": g["g_out"] * w2 + 1,
            f"{shortcut} Not the input's value.": g["g_out"] * w2 + h,
            chain: w2 + 1,
        },
        "g_z": {
            "The slope of tanh uses its output h, not its input z.": g["g_h"] * (1 - z * z),
            "The rule's `out` is the tanh's own result: its output h.": g["g_h"] * (1 - out * out),
            "h is already tanh(z). That takes tanh twice.": g["g_h"] * (1 - mg.tanh(h) ** 2),
            chain: 1 - h * h,
        },
        "g_w1": {
            swap: g["g_z"] * w1,
            chain: x,
            "That skips a step. The gradient comes back through tanh first.": g["g_h"] * x,
        },
    }
    if isinstance(answer, np.ndarray | mg.Tensor) and answer.ndim:
        answer = list(answer)
    for name, got in in_turn(answer, g):
        hint = f"Find where {name[2:]} is used. Apply that op's rule to the gradient of its result."
        compare(name, got, g[name], given=given, mistakes=mistakes[name], hint=hint)


def _step(descend: Function, parameters: list[mg.Tensor], rate: float) -> None:
    """One call of the student's function, which must leave backward() able to run again."""
    handed = list(parameters)
    advice = {
        "NoneType": "Use each .grad before you clear it.",
        "assigned to .grad": "To clear a gradient, set it to None.",
    }
    with mg.enable_grad():  # which also puts the mode back, for the rest of the notebook
        with advising(advice, Exception):
            descend(handed, rate)
        if not mg.is_grad_enabled():
            raise Wrong("Recording is still off afterwards. A `with` block turns it back on.")
    if list(map(id, handed)) != list(map(id, parameters)):
        raise Wrong("That makes a new tensor for the list. Change the old one, in place.")
    if not all(p.requires_grad for p in parameters):
        raise Wrong("That leaves requires_grad off, so the next backward() would give no gradient.")


@exercise("Two steps in a row went against the gradient. Now train the network with it, below.")
def check_descend(rng: np.random.Generator, descend: Function) -> None:
    require_written(descend)
    shapes = [rng.integers(2, 5, rng.integers(1, 3)) for _ in range(rng.integers(2, 6))]
    parameters = [mg.tensor(rng.normal(size=shape), requires_grad=True) for shape in shapes]
    rate = round(rng.uniform(0.15, 0.45), 2)
    left_over = [np.zeros(p.shape) for p in parameters]
    for _ in range(2):  # a gradient that was not cleared shows only in the second step
        before = [p.data.copy() for p in parameters]
        gradients = [rng.normal(size=p.shape) for p in parameters]
        for p, g in zip(parameters, gradients, strict=True):
            (p * g).sum().backward()
        _step(descend, parameters, rate)
        moved = any((p.data != old).any() for p, old in zip(parameters, before, strict=True))
        still = "It did not move. p = p - ... makes a new tensor; p -= ... changes this one."
        if moved:
            still = "It did not move, though another did. Do the same for every parameter."
        stale = "The second step used the first step's gradient too. Clear every .grad."
        for i, (p, old, g) in enumerate(zip(parameters, before, gradients, strict=True)):
            mistakes = {
                still: old,
                "That is uphill. The gradient points to a higher loss: subtract.": old + rate * g,
                "Scale the gradient by the learning rate.": old - g,
                "The step must depend on the gradient too.": old - rate,
                "That is the step alone. Move the parameter from where it was.": -rate * g,
                stale: old - rate * (g + left_over[i]),
            }
            hint = "The step is this parameter's gradient, times the learning rate that is passed."
            given = {"learning_rate": rate}
            name = f"parameters[{i}]"
            compare(name, p, old - rate * g, given=given, mistakes=mistakes, hint=hint)
        left_over = gradients


def plot_tangent(loss_at: Function, w: float, gradient: float) -> Figure:
    """The loss at every w, and the line that the gradient predicts from this one."""
    figure, axes = subplots((8, 2.6))
    ws, near = np.linspace(-3, 3, 121), np.array([-0.7, 0.7])
    axes.plot(ws, [loss_at(each) for each in ws], color=BLUE, label="the loss, for every w")
    label = f"a line of slope w.grad = {gradient:z.3g}"
    axes.plot(w + near, loss_at(w) + gradient * near, color=ORANGE, label=label)
    axes.plot(w, loss_at(w), "o", color=ORANGE)
    axes.set(xlabel="w", ylabel="loss", xlim=(-3, 3), ylim=(-0.3, 4.3))
    legend_beside(axes)
    return figure


def plot_errors(nudged: Function, exact: float, backward: float, size: float) -> Figure:
    """How far nudges of every size, and backward(), are from the exact derivative."""

    def error(estimate: float) -> float:
        return max(abs(estimate - exact), 1e-17)  # a log axis has no zero

    figure, axes = subplots((8, 3.2))
    sizes = np.logspace(-17, 0, 69)
    axes.loglog(sizes, [error(nudged(each)) for each in sizes], color=BLUE, label="nudging")
    axes.plot(size, error(nudged(size)), "o", color=BLUE, markersize=9)
    axes.axhline(error(backward), color=ORANGE, linestyle="--", label="backward()")
    axes.annotate("no error", (1e-17, 1e-17), (0, 4), textcoords="offset points", color="grey")
    axes.set(xlabel="size of the nudge", ylabel="error", ylim=(1e-18, 1e2))
    title = f"nudge by {size:.0e}: {nudged(size):+z.15f}\nbackward(): {backward:+.15f}"
    axes.set_title(f"{title}\ncalculus: {exact:+.15f}", loc="right", family="monospace", size=10)
    legend_beside(axes)
    return figure


def _descend(parameters: list[mg.Tensor], learning_rate: float) -> None:
    with mg.no_grad():
        for p in parameters:
            p -= learning_rate * p.grad
            p.grad = None


def plot_training(
    train: Function,
    descend: Function,
    learning_rate: float,
    network: Function,
    inputs: mg.Tensor,
    targets: mg.Tensor,
) -> Figure:
    """Train twice from the same start: with the student's step, and with a right one."""
    figure, (curve, plane) = subplots((9, 3.2), 1, 2, width_ratios=[3, 2])
    yours = partial(_step, descend)
    runs = [("your descend", yours, BLUE, "-"), ("a correct one", _descend, ORANGE, "--")]
    with np.errstate(all="ignore"):  # a rate that is too large overflows, which is the lesson
        for label, step, colour, style in runs:
            try:
                losses, parameters = train(step, learning_rate)
            except Exception:
                if step is not yours:
                    raise
                curve.plot([], color=colour, label=f"{label} failed: see exercise 3")
                continue
            shown = np.clip(np.nan_to_num(losses, nan=np.inf), 1e-9, 1e5)
            curve.semilogy(shown, style, color=colour, label=f"{label}: ends at {losses[-1]:.2g}")
        side = np.linspace(-1.5, 1.5, 60)
        grid = np.stack(np.meshgrid(side, side), axis=-1).reshape(-1, 2)
        answers = network(mg.tensor(grid), *parameters).detach().numpy().reshape(60, 60)
    curve.set(xlabel="step", ylabel="loss", ylim=(1e-8, 1e4))
    curve.legend(loc="upper right")

    colours: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -1.5, "vmax": 1.5}
    image = plane.imshow(answers, extent=(-1.5, 1.5, -1.5, 1.5), origin="lower", **colours)
    plane.scatter(*inputs.numpy().T, c=targets.numpy().ravel(), s=90, edgecolors="k", **colours)
    plane.set_title("after the dashed run (dots: targets)", size=10)
    figure.colorbar(image)
    return figure
