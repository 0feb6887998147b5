"""The checks of lesson 10: what about the branch not taken?"""

from typing import Any

import numpy as np

import minigrad as mg

from ..autograd.anomaly import AnomalyError
from .marking import Wrong, compare, exercise, require_answer
from .requirements import Function, gradient_of, objecting, require_filled


@exercise("The values are exact, and no rule made a NaN or an infinity on the way back.")
def check_safe_sqrt(rng: np.random.Generator, safe_sqrt: Function) -> None:
    a, b = rng.uniform(1.5, 9, 2).round(1)
    _try_roots(safe_sqrt, np.array([a, -b, 0]))
    tiny = float(f"1e-{rng.integers(20, 30)}")
    others = rng.uniform(-2, 2, rng.integers(1, 4)).round(1)
    _try_roots(safe_sqrt, rng.permutation([tiny, -tiny, 0, *others]))


def _try_roots(safe_sqrt: Function, values: Any) -> None:
    positive, roots = values > 0, np.sqrt(np.where(values > 0, values, 1))
    x, given = mg.tensor(values, requires_grad=True), {"x": values}
    try:
        y = safe_sqrt(x)
    except ValueError as error:
        if "one-element" not in str(error):
            raise
        raise Wrong(
            "x was used as one number, as in `if x > 0`. Each element needs a choice of its own."
        ) from None
    zero = "0 is not positive, and the slope of sqrt is infinite there. Look at each comparison."
    mistakes = {
        "A mask cannot multiply a NaN away: 0 * nan is nan.": np.sqrt(values) * positive,
        "The stand-in's root has reached the result. Mask the result too.": roots,
        zero: roots * (values >= 0),
    }
    hint = "Keep the values exact: sqrt(x) for every positive x, however tiny, and 0 elsewhere."
    compare("y", y, roots * positive, given=given, mistakes=mistakes, hint=hint, atol=0)

    expected = positive / (2 * roots)
    mistakes = {
        "sqrt still sees a bad number where x is not positive. Choose what it sees there.": (
            np.where(positive, expected, np.nan)
        ),
        "sqrt still sees the 0, where its rule computes 0 / 0.": (
            np.where(values == 0, np.nan, expected)
        ),
        zero: np.where(values == 0, np.inf, expected),
    }
    hint = "Where x is not positive, sqrt must see a number at which its slope is finite."
    gradient = gradient_of(y, x, "x")
    compare("x.grad", gradient, expected, given=given, mistakes=mistakes, hint=hint)
    hidden = (
        "x.grad is right, but a rule still made a NaN or an infinity on the way, so "
        "detect_anomaly stops there. Give sqrt a stand-in at which its slope is finite."
    )
    with objecting(hidden, AnomalyError), mg.detect_anomaly():
        mg.grad(y.sum(), x)


@exercise("An unused operand gets zeros. A tensor that only the losing arm names gets None.")
def check_gradients(rng: np.random.Generator, gradients: Function) -> None:
    values = rng.choice(np.arange(2.0, 10), 4, replace=False).tolist()
    a, b, c, d = tensors = [mg.tensor(value, requires_grad=True) for value in values]
    mg.cond(a > 0, lambda a, b: a * c, lambda a, b: b * d, (a, b)).backward()
    answer, given = gradients(*values), dict(zip("abcd", values, strict=True))
    require_filled(answer)
    if not isinstance(answer, dict) or answer.keys() != given.keys():
        raise Wrong('Return a dict with an entry for each of "a", "b", "c" and "d".')
    reasons = {
        "a": "a is positive, so the first arm ran. Remember that multiply swaps.",
        "b": "b is an operand, so the cond has an edge to it, though the arm did not use it.",
        "c": "c is not an operand, but the arm that ran used it, and that was recorded as usual.",
        "d": "d is not an operand, and the arm that names it never ran. Does an edge lead to it?",
    }
    mistakes: dict[str, dict[str, Any]] = {
        "a": {"That is the value of the arm, and not its slope.": a * c},
        "b": {"That is the slope of b * d, in the arm that did not run.": d},
    }
    for (name, hint), tensor in zip(reasons.items(), tensors, strict=True):
        got = answer[name]
        if isinstance(got, str):
            raise Wrong(f"{name}.grad is given as text. Write it without the quotes.")
        if got is not ... and (got is None) != (tensor.grad is None):
            raise Wrong(f"You give {got} for {name}.grad, and the engine does not.\n{hint}")
        if got is not None:
            advice = mistakes.get(name)
            compare(f"{name}.grad", got, tensor.grad, given=given, mistakes=advice, hint=hint)


@exercise("Run or skipped, used or not: each slot gets a gradient of its own shape.")
def check_array_gradient(rng: np.random.Generator, array_gradient: Function) -> None:
    for count in (2, int(rng.integers(3, 7))):
        shapes = [rng.integers(1, 4, rng.integers(1, 3)) for _ in range(count)]
        slots = [rng.integers(3, 10, shape) + 0.5 for shape in shapes]
        for k in rng.permutation(count).tolist():
            for ran in (False, True):
                _try_block(array_gradient, slots, k, ran)


def _try_block(array_gradient: Function, slots: list[Any], k: int, ran: bool) -> None:
    answer = array_gradient([slot.copy() for slot in slots], k, ran)
    case, missing = f"With ran = {ran} and k = {k}", "Unused means zeros, not a missing gradient."
    require_answer(answer, advice=f"{case}, is a `return` left out? {missing}")
    if not isinstance(answer, list | tuple | mg.TensorArray) or len(answer) != len(slots):
        raise Wrong(f"{case}, return a list of {len(slots)} arrays: one for each slot.")

    array = mg.TensorArray(mg.tensor(slot, requires_grad=True) for slot in slots)
    pred, skipped = mg.tensor([ran]), mg.tensor(0.0)
    mg.conditional_block(pred, lambda a: (a[k] ** 2).sum(), (array,), skipped).backward()
    gradients = array.grad
    assert gradients is not None
    for i, slot in enumerate(slots):
        name, got = f"{case}, gradients[{i}]", answer[i]
        if got is None:
            raise Wrong(f"{name} is None. {missing}")
        if np.isscalar(got):
            raise Wrong(f"{name} is one number. Each slot's gradient has that slot's own shape.")
        if ran and i == k:
            square = "The slope of a square is twice the value."
            mistakes, hint = {"The block ran, and it read slots[k].": 0 * slot}, square
        else:
            unread = "The block reads only slots[k]." if ran else "The block did not run."
            mistakes, hint = {}, f"{unread} A slot that was not read gets zeros of its own shape."
        given = {f"slots[{i}]": slot}
        compare(name, got, gradients[i], given=given, mistakes=mistakes, hint=hint)
