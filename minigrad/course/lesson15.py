"""The checks and plots of lesson 15: why backward, and not forward?"""

import functools
import inspect
import io
import operator
import traceback
from collections.abc import Sequence
from typing import Any

import numpy as np

import minigrad as mg
from minigrad import func

from ..core.devices import Array
from ..func.jvp_rules import Call
from .figures import BLUE, ORANGE, Figure, subplots
from .marking import Blank, Wrong, compare, exercise
from .requirements import Function, advising

FORWARD, REVERSE = ORANGE, BLUE
SIZES = range(1, 13)  # the numbers of inputs and outputs that the plot of costs covers

elementwise_tangent = Call.elementwise


@exercise("Multiply, divide and sin each agree with func.jvp, and so does a chain of them.")
def check_dual(rng: np.random.Generator, dual: Any) -> None:
    a, b, da, db = rng.uniform([1.7, 3.1, 0.3, 1.2], [2.9, 4.5, 0.8, 1.6]).round(2).tolist()
    a, db = a * int(rng.choice([-1, 1])), db * int(rng.choice([-1, 1]))
    given = {"a.value": a, "a.tangent": da, "b.value": b, "b.tangent": db}
    forgot_b = "That is what a contributes. But b moves too, so add what it contributes."
    product = {
        "That is the product of the tangents. Each needs a slope, and then they add.": da * db,
        "Multiply swaps: each tangent meets the other operand's value.": da * a + db * b,
        forgot_b: da * b,
    }
    quotient = {
        "That is the quotient of the tangents. Each needs a slope, and then they add.": da / db,
        "With a above 0, a larger b makes a / b smaller. Check that sign.": (da + db * a / b) / b,
        "The subtraction is the wrong way round.": (db * a / b - da) / b,
        "Check the power of b that you divide by.": da - db * a / b,
        forgot_b: da / b,
    }
    sine = {
        "That is only the slope. How fast is a itself moving?": np.cos(a),
        "Take the slope at the value, and not at the tangent.": np.cos(da),
        "Check the sign of the slope of sin.": -da * np.cos(a),
    }
    cases: list[tuple[str, Function, dict[str, Any]]] = [
        ("a * b", operator.mul, product),
        ("a / b", operator.truediv, quotient),
        ("a.sin()", lambda a, b: a.sin(), sine),
        ("(a * a + b).sin() / b", lambda a, b: (a * a + b).sin() / b, {}),
    ]
    for done, (name, f, mistakes) in enumerate(cases):
        x, y = dual(a, da), dual(b, db)
        got = f(x, y)
        if got is ...:
            progress = f"{cases[done - 1][0]} is right. " if done else ""
            raise Blank(f"{progress}Replace the ... for {name}, and run the cell again.")
        if not isinstance(got, dual):
            raise Wrong(f"{name} should return a Dual, and not this {type(got).__name__}.")
        if [x.value, x.tangent, y.value, y.tangent] != [a, da, b, db]:
            raise Wrong(f"{name} changed an operand, which may be used again. Make a new Dual.")
        value, tangent = func.jvp(f, (np.array(a), np.array(b)), (np.array(da), np.array(db)))
        swapped = {"A Dual takes its value first, and then its tangent.": tangent}
        compare(f"the value of {name}", got.value, value, given=given, mistakes=swapped)
        hint = "Add up each operand's tangent, times the slope for that operand."
        name = f"the tangent of {name}"
        compare(name, got.tangent, tangent, given=given, mistakes=mistakes, hint=hint)

    for name, f, _ in cases[:2]:
        try:
            got = f(dual(0.0, da), dual(b, db)).tangent
        except ZeroDivisionError:
            got = np.nan
        hint = "A value may be 0, so do not divide by a.value."
        compare(f"the tangent of {name} at a.value = 0", got, da * f(1, b), hint=hint)


@exercise("Both are the Jacobian, wide or tall: one by forward mode, and one by reverse mode.")
def check_jacobians(rng: np.random.Generator, by_columns: Any, by_rows: Any) -> None:
    few = int(rng.integers(2, 4))
    many = few + int(rng.integers(1, 4))
    for name, answer in [("by_columns", by_columns), ("by_rows", by_rows)]:
        for shape in [(few, many), (many, few)]:
            _try_jacobian(rng, name, answer, shape)


def _try_jacobian(rng: np.random.Generator, name: str, answer: Any, shape: tuple[int, int]) -> None:
    weights, x = rng.uniform(-1, 1, shape), rng.uniform(-1, 1, shape[1])
    log = io.StringIO()  # the engine's functions through which f was reached. vmap lets f print.

    def f(x: Any) -> Any:
        if isinstance(x, tuple):
            raise Wrong("f was given a tuple. Only func.jvp takes tuples: func.vjp takes x itself.")
        for frame, _ in traceback.walk_stack(inspect.currentframe()):
            module = frame.f_globals.get("__name__", "")
            if module.startswith("minigrad."):
                print(module, frame.f_code.co_name, file=log)
        return mg.tanh(weights @ x)

    advice = {
        "A tangent has shape": "Each v must be as long as the input.",
        "A cotangent has shape": "Each g must be as long as the output.",
        "must be laid out": "Give v and g as NumPy arrays, and not as lists.",
        "'tuple' object is not callable": "func.vjp returns a pair: the output, and a function.",
    }
    with advising(advice, TypeError, ValueError):
        got = answer(f, x.copy())
    if got is ... and name == "by_rows":
        raise Blank("by_columns is right. Next is by_rows.")
    callers = set(log.getvalue().split())
    if callers & {"minigrad.func.jacobians", "jacobian"}:
        raise Wrong(f"{name} asks the engine for the whole Jacobian. Build it yourself.")

    out = np.tanh(weights @ x)
    jacobian = (1 - out**2)[:, None] * weights
    added = "One pass gives the {} added together. Each needs a pass of its own."
    outs, stale = np.stack([out] * len(x), 1), "A 1 is left over from the pass before."
    mistakes = {
        "That is the transpose. J has a row for each output.": jacobian.T,
        "func.jvp returns the output first, and then its tangent.": outs,
        "func.jvp returns a pair. Keep only the tangent.": np.stack([outs.T, jacobian.T]),
        f"{stale} Each v needs a single 1.": jacobian.cumsum(axis=1),
        f"{stale} Each g needs a single 1.": jacobian.cumsum(axis=0),
        "The backward function returns a tuple. Take the gradient out of it.": jacobian[:, None],
        added.format("columns"): jacobian.sum(axis=1),
        added.format("rows"): jacobian.sum(axis=0),
    }
    hint = f"This f has {shape[1]} inputs and {shape[0]} outputs."
    compare(f"{name}(f, x)", got, jacobian, mistakes=mistakes, hint=hint)
    if name == "by_columns" and "jvp" not in callers:
        raise Wrong("by_columns has the right numbers, but should use forward mode: func.jvp.")
    if name == "by_rows" and "jvp" in callers:
        raise Wrong("by_rows has the right numbers, but should use reverse mode: func.vjp.")


@exercise("Each row is one example's own gradient, and loss did not run once for each.")
def check_per_sample(rng: np.random.Generator, per_sample: Function) -> None:
    width, batch = int(rng.integers(2, 5)), int(rng.integers(5, 10))
    w, xs, ys = (rng.uniform(-1, 1, shape) for shape in [[width], [batch, width], [batch]])
    scale = rng.uniform(0.5, 2)
    log = io.StringIO()  # a dot for each call: vmap lets a function print, but not append

    def loss(w: Any, x: Any, y: Any) -> Any:
        log.write(".")
        if (w.shape, x.shape, y.shape) != ((width,), (width,), ()):
            raise Wrong(
                f"loss takes one example: w and x of shape ({width},), and y of shape (). It was "
                f"given shapes {w.shape}, {x.shape} and {y.shape}. Which arguments hold a batch?"
            )
        return scale * (mg.sin(x @ w) - y) ** 2

    advice = {
        "same number of samples": "One of the arguments is the same for every example.",
        "grad needs a function": "A batch has many losses. Which transform belongs inside?",
        "argument: 'inputs'": "mg.grad takes tensors. The one that takes a function is func.grad.",
    }
    with advising(advice, TypeError, ValueError):
        got = per_sample(loss, w.copy(), xs.copy(), ys.copy())
    if callable(got):
        raise Wrong("That is a function. Call it on the weights and the batch.")

    errors = np.sin(xs @ w) - ys
    slopes = (2 * scale * errors * np.cos(xs @ w))[:, None]
    gradients = slopes * xs
    mistakes = {
        "Those are the losses, and not their gradients.": scale * errors**2,
        "That is the sum of the examples' gradients. Keep them apart.": gradients.sum(axis=0),
        "That is the mean of the examples' gradients. Keep them apart.": gradients.mean(axis=0),
        "Each loss stands alone, so do not divide by the size of the batch.": gradients / batch,
        "Those are the gradients for x, and not for w.": slopes * w,
        "Stack the examples along axis 0.": gradients.T,
    }
    hint = f"There are {batch} examples, and w has {width} elements."
    compare("the result", got, gradients, mistakes=mistakes, hint=hint)
    if (runs := log.tell()) >= batch:
        raise Wrong(f"The numbers are right, but loss ran {runs} times for {batch} examples.")


def plot_slopes(times: Array, positions: Array, by_reverse: Any, by_forward: Array) -> Figure:
    """The spring's path, and the slope of each position as each mode found it."""
    figure, (left, right) = subplots((8.4, 2.8), 1, 2)
    left.plot(times, positions, color="grey")
    left.set(xlabel="time", title="position")
    label = f"reverse: {len(by_reverse)} passes"
    right.plot(times, by_reverse, "o", color=REVERSE, markersize=4, label=label)
    right.plot(times, by_forward, color=FORWARD, label="forward: 1 pass")
    right.set(xlabel="time", title="its slope for the stiffness")
    right.margins(y=0.35)
    right.legend(loc="upper center", ncols=2, frameon=False, fontsize="small")
    return figure


@functools.cache
def _measured(transform: Function, inputs: int, outputs: int) -> tuple[Array, int]:
    """A small network's Jacobian, and how many passes the transform made through it."""
    rng, passes = np.random.default_rng(0), []
    first, second = rng.normal(0, 0.5, (2, SIZES[-1], SIZES[-1]))

    def network(x: Any) -> Any:
        passes.append("forward")
        h = mg.tanh(first[:, :inputs] @ x)
        if h.requires_grad:
            h.register_hook(lambda g: passes.append("backward"))
        return second[:outputs] @ h

    return transform(network)(np.full(inputs, 0.1)), len(passes)


def plot_costs(inputs: int, outputs: int) -> Figure:
    """What one pass of each mode finds of a Jacobian, and the passes that all of it takes."""
    from matplotlib.patches import Rectangle

    figure, (table, by_inputs, by_outputs) = subplots((8.4, 3.1), 1, 3)
    jacobian, _ = _measured(func.jacrev, inputs, outputs)
    table.imshow(abs(jacobian), cmap="Greys", vmin=0, vmax=2 * abs(jacobian).max())
    table.set(xlabel="inputs", ylabel="outputs", xticks=[], yticks=[])
    table.set_title("one pass finds the\noutlined part of J", fontsize="medium")

    for mode, transform, colour, marker, part in [
        ("forward", func.jacfwd, FORWARD, "s", (1, outputs)),
        ("reverse", func.jacrev, REVERSE, "o", (inputs, 1)),
    ]:
        outline = Rectangle((-0.5, -0.5), *part, fill=False, color=colour, lw=2.5, zorder=3)
        table.add_patch(outline).set_clip_on(False)
        passes = _measured(transform, inputs, outputs)[1]
        by_inputs.plot(SIZES, [_measured(transform, n, outputs)[1] for n in SIZES], color=colour)
        by_outputs.plot(SIZES, [_measured(transform, inputs, n)[1] for n in SIZES], color=colour)
        by_inputs.plot(inputs, passes, marker, color=colour, label=f"{mode}: {passes} passes")
        by_outputs.plot(outputs, passes, marker, color=colour)
    by_inputs.set(xlabel=f"inputs (outputs = {outputs})", ylabel="passes")
    by_outputs.set(xlabel=f"outputs (inputs = {inputs})")
    for axes in (by_inputs, by_outputs):
        axes.set(ylim=(0, SIZES[-1] + 2), xticks=SIZES[1::2], yticks=SIZES[1::2])
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    return figure


def plot_pulls(gradients: Sequence[Array]) -> Figure:
    """The size of each example's gradient."""
    figure, axes = subplots((7, 2.4))
    examples = range(len(gradients))
    axes.bar(examples, np.linalg.norm(gradients, axis=1), color=REVERSE)
    axes.set(xlabel="example", ylabel="size of its gradient", xticks=examples)
    return figure
