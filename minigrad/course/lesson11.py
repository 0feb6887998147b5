"""The checks and plots of lesson 11: how does a loop run backward?"""

from itertools import accumulate
from numbers import Real
from typing import Any

import numpy as np

import minigrad as mg

from .figures import BLUE, ORANGE, Figure, legend_beside, subplots
from .marking import Wrong, compare, exercise, explain, require_answer
from .requirements import Function, advising, require_filled, require_written


def _unwind_mistakes(w: float, hs: list[float]) -> dict[str, tuple[float, float]]:
    """Advice, and the (g_h, g_w) of a student who needs it."""
    back = range(len(hs) - 2, -1, -1)

    def unwind(turn: Function, order: Any = back, output: int = 1) -> Any:
        g_h, g_w = 1.0, 0.0
        for t in order:
            g_h, g_w = turn(g_h, g_w, g_h * (1 - hs[t + output] ** 2), t)
        return g_h, g_w

    def right(g_h: float, g_w: float, g_z: float, t: int) -> tuple[float, float]:
        return g_z * w, g_w + g_z * hs[t]

    turns: dict[str, Function] = {
        "That is one turn's share. Every turn uses w: add them up.": (
            lambda g_h, g_w, g_z, t: (g_z * w, g_z * hs[t])
        ),
        "w was multiplied by the state that went in, not by the one that came out.": (
            lambda g_h, g_w, g_z, t: (g_z * w, g_w + g_z * hs[t + 1])
        ),
        "The gradient also passes through w * h. Multiply swaps.": (
            lambda g_h, g_w, g_z, t: (g_z, g_w + g_z * hs[t])
        ),
        "The two products have changed places. Each factor's gradient uses the other factor.": (
            lambda g_h, g_w, g_z, t: (g_z * hs[t], g_w + g_z * w)
        ),
        "Each state is used once, so its gradient replaces g_h. Nothing is added to it.": (
            lambda g_h, g_w, g_z, t: (g_h + g_z * w, g_w + g_z * hs[t])
        ),
        "g_z holds the old g_h already, so you multiply by it twice.": (
            lambda g_h, g_w, g_z, t: (g_h * g_z * w, g_w + g_z * hs[t])
        ),
        "The gradient reaches w through tanh. Start from g_z.": (
            lambda g_h, g_w, g_z, t: (g_z * w, g_w + g_h * hs[t])
        ),
        "The gradient reaches the earlier state through tanh. Start from g_z.": (
            lambda g_h, g_w, g_z, t: (g_h * w, g_w + g_z * hs[t])
        ),
    }
    return {advice: unwind(turn) for advice, turn in turns.items()} | {
        "The slope of tanh uses its output, hs[t + 1].": unwind(right, output=0),
        "Go from the last turn to the first.": unwind(right, back[::-1]),
        "That is only one turn. Is `return` inside the loop?": unwind(right, back[:1]),
        "Turn 0 is left out. A range stops before its end.": unwind(right, back[:-1]),
        "The last turn is left out. It made the last state.": unwind(right, back[1:]),
        "Both are right, but return them in the other order.": unwind(right)[::-1],
        "Neither has changed. Each turn must update both.": (1, 0),
    }


@exercise(
    "That is backpropagation through time: lesson 1's rules, in a loop that counts down.", seconds=3
)
def check_unwind(rng: np.random.Generator, unwind: Function) -> None:
    for turns in (rng.integers(3, 5), rng.integers(5, 9)):
        weight = round(1 + rng.choice([-1, 1]) * rng.uniform(0.1, 0.4), 2)
        start = round(rng.choice([-1, 1]) * rng.uniform(0.2, 0.45), 2)
        w, first = (mg.tensor(value, requires_grad=True) for value in (weight, start))
        states = [first]
        for _ in range(turns):
            states.append(mg.tanh(w * states[-1]))
        hs = [h.item() for h in states]
        with advising("There is one turn fewer than states.", IndexError):
            answer = unwind(w.item(), hs.copy())
        pair = list(answer) if np.iterable(answer) else []
        if len(pair) != 2:
            raise Wrong("Return two numbers: g_h, g_w.")
        hint = "Try one turn on paper: g_z comes back to the product w * hs[t]."
        for advice, values in _unwind_mistakes(w.item(), hs).items():
            if all(isinstance(g, Real) for g in pair) and np.allclose(pair, values, 1e-9, 0):
                hint = advice
        given = {"w": w, "hs": np.round(hs, 4)}
        wanted = mg.grad(states[-1], [first, w])
        for name, got, gradient in zip(("g_h", "g_w"), pair, wanted, strict=True):
            compare(name, got, gradient, given=given, hint=hint)


def rnn(xs: mg.Tensor, length: Any, W: mg.Tensor, h0: mg.Tensor, keep: float = 0) -> Any:
    """The solution of exercise 2. Each turn may also `keep` a share of the old state."""

    def body(t: Any, states: mg.TensorArray) -> tuple[Any, mg.TensorArray]:
        h = states.read(t)
        new = mg.tanh(h @ W + xs[t])
        return t + 1, states.write(t + 1, keep * h + (1 - keep) * new if keep else new)

    return mg.while_loop(lambda t, states: t < length, body, (0, mg.TensorArray([h0])))[1]


def _rnn_mistakes(xs: Any, length: int, W: Any, h0: Any) -> dict[str, Any]:
    """Advice, and the states of a student who needs it."""
    turns: dict[str, Function] = {
        "Every turn read the first row of xs. Turn t reads row t.": (
            lambda h, t: np.tanh(h @ W + xs[0])
        ),
        "The first row of xs was never read. Turn t reads row t.": (
            lambda h, t: np.tanh(h @ W + xs[t + 1])
        ),
        "In the formula, the state is on the left of W.": lambda h, t: np.tanh(W @ h + xs[t]),
        "Every turn started from h0. Start from what the turn before wrote.": (
            lambda h, t: np.tanh(h0 @ W + xs[t])
        ),
        "The tanh is missing.": lambda h, t: h @ W + xs[t],
        "The row of xs is added inside the tanh.": lambda h, t: np.tanh(h @ W) + xs[t],
    }
    return {why: list(accumulate(range(length), turn, initial=h0)) for why, turn in turns.items()}


def _check_slots(states: Any, length: int, h0: mg.Tensor) -> None:
    require_filled(states)
    if isinstance(states, tuple):
        raise Wrong("while_loop returns the whole state. Return only its TensorArray.")
    if not isinstance(states, mg.TensorArray):
        raise Wrong(f"Return the TensorArray of states, not a {type(states).__name__}.")
    if len(states) != length + 1:
        many = "Stop at `length`, and ignore the rest of xs."
        few = "That is too few: each of the first `length` rows of xs writes a new slot."
        raise Wrong(
            f"With length = {length} there should be {length + 1} states, h0 and one for each "
            f"turn, but there are {len(states)}. {many if len(states) > length else few}"
        )
    if (shape := states.read(1).shape) != h0.shape:
        advice = "* works element by element, and the formula has a matrix product."
        if shape != 2 * h0.shape:
            advice = "Each turn takes one state, and one row of xs."
        raise Wrong(f"Slot 1 has shape {shape}, but h0 has shape {h0.shape}. {advice}")


@exercise(
    "The states and gradients agree, and one captured program ran on other lengths too.", seconds=3
)
def check_rnn(rng: np.random.Generator, answer: Function) -> None:
    length, size = int(rng.integers(2, 6)), int(rng.integers(2, 5))
    rows = length + int(rng.integers(5, 8))
    xs = mg.tensor(rng.normal(size=(rows, size)))
    W, h0 = (mg.tensor(rng.normal(0, 0.7, s), requires_grad=True) for s in [(size, size), (size,)])
    advice = "Turn t reads slot t and writes the next slot, while t is below `length`."
    with advising(advice, IndexError):
        states = answer(xs.clone(), mg.tensor(length), W, h0)
    _check_slots(states, length, h0)
    expected = rnn(xs, length, W, h0)
    mistakes = _rnn_mistakes(xs.numpy(), length, W.numpy(), h0.numpy())
    hint = "Slot 0 holds h0. Compare your turn with the formula, part by part."
    compare("states", states.stack(), expected.stack(), mistakes=mistakes, hint=hint)

    hint = (
        "The gradient must go back through the slots, and to W. Read each state from the array, "
        "and leave out .detach(), .data and .numpy()."
    )
    if not states.read(-1).requires_grad:
        raise Wrong(f"The states are right, but they have no gradient. {hint}")
    found = []
    for each in (states, expected):
        W.grad = None
        each.read(-1).sum().backward()
        found.append((each.grad.stack(), np.zeros(W.shape) if W.grad is None else W.grad))
    for name, got, wanted in zip(("states.grad", "W.grad"), *found, strict=True):
        compare(name, got, wanted, hint=hint)

    hint = "Let mg.while_loop run the turns, and keep `length` a tensor in its test."
    try:
        program = mg.capture(lambda xs, n: answer(xs, n, W, h0).stack(), xs, mg.tensor(length))
    except (RuntimeError, TypeError) as error:
        problem = "The states are right, but the loop cannot be written down."
        raise Wrong(f"{problem} {hint}\n{explain(error)}") from None
    for n in (0, rows):
        compare(f"states at length {n}", program(xs, n), rnn(xs, n, W, h0).stack(), hint=hint)


def remembered(gain: float, keep: float = 0, length: int = 40, seed: int = 0) -> Any:
    """The states of an RNN whose W stretches every vector by `gain`, after a backward pass."""
    rng = np.random.default_rng(seed)
    rotation = np.linalg.qr(rng.normal(size=(32, 32)))[0]
    xs = mg.tensor(0.1 * rng.normal(size=(length, 32)))
    states = rnn(xs, length, mg.tensor(gain * rotation), mg.zeros(32, requires_grad=True), keep)
    states.read(-1).sum().backward()
    return states


def _norms(slots: Any) -> Any:
    """From the last slot back."""
    return np.linalg.norm(slots.stack().detach().numpy(), axis=1)[::-1]


def _first_below(sizes: Any, limit: float) -> int:
    return int(np.argmax(sizes < limit))


def _horizon(sizes: Any, fraction: float) -> int:
    return _first_below(sizes, fraction * sizes[0])


def horizon(states: mg.TensorArray, fraction: float) -> int:
    """The solution of exercise 3."""
    return _horizon(_norms(states.grad), fraction)


def _fading(rng: np.random.Generator, fraction: float) -> mg.TensorArray:
    """Slots whose gradients fade going back, and rise once more after they first fall short."""
    before = np.geomspace(1, 1.1 * fraction, rng.integers(3, 8))
    before[1] = rng.choice([before[1], 3])  # so that the last slot's is not always the largest
    rises, falls = [1.2] * rng.integers(1, 4), 0.5 ** np.arange(1, rng.integers(2, 4))
    after = fraction * np.array([0.9, *rises, *falls])
    sizes = rng.choice([0.2, 0.5, 1.5]) * np.concatenate([before, after])[::-1, None]
    values, directions = rng.normal(size=(2, len(sizes), rng.integers(2, 5)))
    values *= 0.2 ** np.arange(len(sizes))[::-1, None]
    gradients = sizes * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    states = mg.TensorArray(mg.tensor(value, requires_grad=True) for value in values)
    states.stack().backward(mg.tensor(gradients))
    return states


def _horizon_mistakes(states: mg.TensorArray, fraction: float) -> dict[str, int]:
    sizes, values, back = _norms(states.grad), _norms(states), horizon(states, fraction)
    limit = "The limit is a fraction of the last slot's norm"
    not_below = int((sizes >= fraction * sizes[0]).sum())
    return {
        "The last slot itself is 0 turns back.": back + 1,
        "That is the last slot that is not below. Find the first one that is below.": back - 1,
        "That is the slot's number. Count back from the last slot.": len(sizes) - 1 - back,
        "Start from the last slot, and look for a norm below the limit, not above it.": 0,
        f"{limit}.": _first_below(sizes, fraction),
        f"{limit}, which need not be the largest.": _first_below(sizes, fraction * sizes.max()),
        "Those are squared norms. Take the square root.": _horizon(sizes**2, fraction),
        "Those are the norms of the states, not of their gradients.": _horizon(values, fraction),
        "A norm can rise again. Stop at the first that is below.": not_below,
    }


@exercise(
    "Each time, you found the first slot whose gradient is below the limit.", trials=1, seconds=3
)
def check_horizon(rng: np.random.Generator, answer: Function) -> None:
    require_written(answer)
    # One whole number can match a mistake by chance, so the advice rests on many.
    cases = [(_fading(rng, f), f) for f in rng.choice([0.1, 0.03, 0.01, 0.001], 12).tolist()]
    mistakes = [_horizon_mistakes(*case) for case in cases]
    answers = [answer(*case) for case in cases]
    hint = "Take one norm for each slot's gradient, and count from the last slot."
    for got in answers:
        require_answer(got, advice=f"Either no norm was small enough, or no `return` ran. {hint}")
        numeric = isinstance(got, Real | np.ndarray | mg.Tensor)
        if not numeric or np.shape(got) or not float(got).is_integer():
            raise Wrong(f"Return one whole number, the number of turns. It returned {got}.")
    for advice in mistakes[0]:
        if [int(got) for got in answers] == [each[advice] for each in mistakes]:
            hint = advice
    for got, (states, fraction) in zip(answers, cases, strict=True):
        given = {"gradient norms": _norms(states.grad)[::-1].round(6), "fraction": fraction}
        compare("the horizon", got, horizon(states, fraction), given=given, hint=hint)


def yours_or_ours(answer: Function) -> Function:
    """The student's horizon if it passes its check, so that the lesson runs either way."""
    if check_horizon(answer).status == "right":
        print("Using your horizon.")
        return answer
    print("Your horizon does not pass yet, so the solution stands in for it.")
    return horizon


def plot_pieces(grow: Function, x: float, gradient: float) -> Figure:
    """What the loop returns for every x, and the line that the gradient predicts from this one."""
    figure, axes = subplots((8, 2.6))
    xs, near = np.linspace(1.5, 4, 501), np.array([-0.15, 0.15])
    results = np.array([grow(each) for each in xs])
    results[1:][np.diff(results) < 0] = np.nan  # leave a gap at each jump
    axes.plot(xs, results, color=BLUE, label="grow(x), for every x")
    label = f"a line of slope x.grad = {gradient:.3g}"
    axes.plot(x + near, grow(x) + gradient * near, color=ORANGE, label=label)
    axes.plot(x, grow(x), "o", color=ORANGE)
    axes.set(xlabel="x", ylabel="grow(x)", ylim=(5, 36))
    legend_beside(axes)
    return figure


def plot_memory(states: mg.TensorArray) -> Figure:
    """The size of each state, and of its gradient."""
    figure, axes = subplots((8, 3))
    values, sizes = _norms(states)[::-1], _norms(states.grad)[::-1]
    axes.semilogy(range(1, len(values)), values[1:], color=BLUE, label="the state")
    axes.semilogy(sizes, ".-", color=ORANGE, label="its gradient")
    axes.set(xlabel="slot (the gradient travels from right to left)", ylabel="norm")
    axes.set_ylim(1e-13, 1e8)
    share = sizes[0] / sizes[-1]
    axes.set_title(f"slot 0 gets {share:.2g} times the last slot's gradient", size=10)
    legend_beside(axes)
    return figure
