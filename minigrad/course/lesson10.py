"""The checks of lesson 10: what about the branch not taken?"""

from collections.abc import Callable
from typing import Any

import numpy as np

import minigrad as mg

from ..autograd.anomaly import AnomalyError
from .marking import Blank, Wrong, compare, exercise


@exercise("No NaN is made anywhere. Mask the input so that the op is safe, and then the result.")
def check_safe_sqrt(rng: np.random.Generator, safe_sqrt: Callable[..., Any]) -> None:
    a, b = rng.uniform(1.5, 9, 2).round(1)
    values = np.array([a, -b, 0, 1e-10])
    positive, roots = values > 0, np.sqrt(np.where(values > 0, values, 1))
    x, given = mg.tensor(values, requires_grad=True), {"x": values}
    with np.errstate(all="ignore"):
        y = safe_sqrt(x)
        mistakes = {
            "A mask cannot multiply a NaN away: 0 * nan is nan.": np.sqrt(values) * positive,
            "The stand-in's root has reached the result. Mask the result too.": roots,
        }
    hint = "Keep the values exact: sqrt(x) for every positive x, however small, and 0 elsewhere."
    compare("y", y, roots * positive, given=given, mistakes=mistakes, hint=hint)
    if not (isinstance(y, mg.Tensor) and y.requires_grad):
        raise Wrong("Return a tensor that is still connected to x.")

    expected = positive / (2 * roots)
    at_zero = np.where(values == 0, np.nan, expected)
    mistakes = {
        "sqrt still sees the negative x. Mask its input.": np.where(positive, expected, np.nan),
        "sqrt still sees the 0, where its rule computes 0 / 0.": at_zero,
    }
    (gradient,) = mg.grad(y.sum(), x, retain_graph=True)
    compare("x.grad", gradient, expected, given=given, mistakes=mistakes)
    try:
        with mg.detect_anomaly():
            mg.grad(y.sum(), x)
    except AnomalyError:
        raise Wrong(
            "x.grad is right, but a rule still made a NaN or an infinity on the way, so "
            "detect_anomaly stops there. Give sqrt a stand-in at which its slope is finite."
        ) from None


@exercise("An operand gets zeros if it is unused. What the other arm closes over is never seen.")
def check_gradients(rng: np.random.Generator, gradients: Callable[..., Any]) -> None:
    values = rng.choice(np.arange(2.0, 10), 4, replace=False).tolist()
    a, b, c, d = tensors = [mg.tensor(value, requires_grad=True) for value in values]
    mg.cond(a > 0, lambda a, b: a * c, lambda a, b: b * d, (a, b)).backward()
    answer, given = gradients(*values), dict(zip("abcd", values, strict=True))
    if not isinstance(answer, dict) or answer.keys() != given.keys():
        raise Wrong('Return a dict with the keys "a", "b", "c" and "d".')
    reasons = {
        "a": "The arm that ran computes a * c, and multiply swaps.",
        "b": "b is an operand, so the cond has an edge to it, though the arm did not use it.",
        "c": "c is no operand, but the arm that ran used it, and that was recorded as usual.",
        "d": "d is no operand, and the only code that names it never ran. No edge leads to it.",
    }
    for (name, reason), tensor in zip(reasons.items(), tensors, strict=True):
        got = answer[name]
        if got is not ... and (got is None) != (tensor.grad is None):
            raise Wrong(f"{name}.grad is not {got}.\n{reason}")
        if got is not None:
            compare(f"{name}.grad", got, tensor.grad, given=given, hint=reason)


@exercise("Run or skipped, used or not: each slot gets a gradient of its own shape.")
def check_array_gradient(rng: np.random.Generator, array_gradient: Callable[..., Any]) -> None:
    count = int(rng.integers(3, 6))
    slots = [rng.integers(1, 9, (i + 1, i + 2)).astype(float) for i in range(count)]
    k = int(rng.integers(count))
    for ran in (False, True):
        answer = array_gradient([slot.copy() for slot in slots], k, ran)
        if answer is ...:
            raise Blank("Replace the ... with your code, and run the cell again.")
        if not isinstance(answer, list) or len(answer) != count:
            raise Wrong(f"With ran = {ran}, return a list of {count} arrays: one for each slot.")

        array = mg.TensorArray(mg.tensor(slot, requires_grad=True) for slot in slots)
        pred, skipped = mg.tensor([ran]), mg.tensor(0.0)
        mg.conditional_block(pred, lambda a: (a[k] ** 2).sum(), (array,), skipped).backward()
        gradients = array.grad
        assert gradients is not None
        for i, got in enumerate(answer):
            name = f"with ran = {ran} and k = {k}, gradients[{i}]"
            if got is None:
                raise Wrong(f"{name} is None. An unused slot gets zeros, not a missing gradient.")
            mistakes = {
                "Each slot's zeros have that slot's own shape.": 0,
                "The block did not read this slot." if ran else "The block did not run.": (
                    2 * slots[i]
                ),
                "The slope of a square is twice the value.": slots[i],
            }
            hint = "Start from zeros like each slot. Only slot k can get more, if the block ran."
            compare(name, got, gradients[i], mistakes=mistakes, hint=hint)
