"""The checks and pictures of lesson 17: can I read my own backward pass?"""

import html
import inspect
import timeit
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from IPython.display import HTML

import minigrad as mg
from minigrad import viz

from ..compiler.function import compile
from ..core.devices import Array
from ..core.node import clock
from ..func import vjp
from ..nested import leaves, rebuild
from ..ops import layers
from .figures import BLUE, GREEN, ORANGE, Figure, subplots
from .lesson14 import pytorch_is_installed as pytorch_is_installed
from .marking import FILL_IN, Blank, Wrong, compare, exercise, require_answer
from .requirements import Function, require_gradients

BUDGET = 10  # sweeps
LINES = ["beta", "gamma", "xhat", "std", "variance", "centred", "mean", "x"]  # in backward's order
TINTS = [BLUE, ORANGE, GREEN, "#b83280", "#d6b400", "#805ad5", "#00a3c4"]
UNCOUNTED = (
    "The gradients are right, but their sweeps could not be counted. Work on the arrays as they "
    "are given: do not convert them, or loop over single numbers."
)

normalize = layers.normalize


def _batch_norm(x: Any, gamma: Any, beta: Any) -> tuple[Any, dict[str, Any]]:
    """The output, and a cache. It takes arrays or tensors."""
    mean = x.mean(axis=0)
    centred = x - mean
    variance = (centred**2).mean(axis=0)
    std = np.sqrt(variance + 1e-5)
    xhat = centred / std
    return gamma * xhat + beta, {"x": x, "gamma": gamma, "xhat": xhat, "std": std}


def _example(rng: np.random.Generator, rows: int) -> tuple[Array, dict[str, Any]]:
    """A gradient of y, and the forward pass's values."""
    columns = int(rng.integers(2, 4))
    # The rows stay well apart, and g is not level, so that no term of the gradient is negligible.
    x = rng.permuted(np.tile(np.linspace(0, 1, rows), (columns, 1)), axis=1).T
    x, g = x + rng.uniform(0.1, 0.2, x.shape), rng.uniform(0.5, 2, x.shape).round(2)
    gamma, beta = rng.uniform(1.2, 2, (2, columns))
    return g, _batch_norm(x, gamma, beta)[1] | {"beta": beta}


def _by_hand(answer: Function, *arrays: Array) -> Any:
    before = next(clock)  # each node that the engine records moves the clock on
    result = answer(*arrays)
    if next(clock) > before + 1:
        raise Wrong("That asks the engine to record a graph. Write it with NumPy alone.")
    return result


def _require_right(backward: Callable[..., Mapping[str, Any]], values: Mapping[str, Any]) -> None:
    """`backward` gives gradients by name, in the order in which the student works them out."""

    def as_arrays(g: Array, x: Array, gamma: Array, xhat: Array, std: Array) -> dict[str, Array]:
        gradients = backward(g, x, gamma, xhat, std)
        return {name: np.array(got, float) for name, got in gradients.items()}

    inputs = [values[name] for name in ("x", "gamma", "beta")]
    report = viz.check_backward(_batch_norm, as_arrays, *inputs)
    if not report.ok:
        how, name = " ".join(report.verdict[1:]), (report.first or "").removeprefix("d_")
        hint = f"Find each forward line that reads {name}, and apply its rule."
        if "belongs" in how:  # it is the gradient of another value
            hint = "Is the order as asked? Does a later line change it in place?"
        raise Wrong(f"{how}\n{hint}" if " raised " not in how else how.partition(" raised ")[2])


@exercise("All eight agree with the engine. You have written batch norm's backward pass.")
def check_line_by_line(rng: np.random.Generator, backward: Function) -> None:
    g, values = _example(rng, int(rng.integers(4, 7)))
    names = [f"d_{name}" for name in LINES]
    answer = _by_hand(backward, g, values["x"].copy(), values["gamma"].copy())
    require_gradients(answer, names)
    done = next((at for at, got in enumerate(answer) if got is ...), len(names))
    for name, got in zip(names[:done], answer, strict=False):
        require_answer(got, name, "Give it a value.")

    def so_far(g: Array, x: Array, gamma: Array, *_: Array) -> dict[str, Any]:
        return dict(zip(names[:done], backward(g, x, gamma), strict=False))

    if done:
        _require_right(so_far, values)
    if done < len(names):
        raise Blank(f"{done} of 8 are right. Next is {names[done]}." if done else FILL_IN)


@exercise(f"All three agree with the engine, within the budget of {BUDGET} sweeps.")
def check_short(rng: np.random.Generator, short_backward: Function) -> None:
    _try_short(rng, short_backward, int(rng.integers(4, 7)))
    g, values = _example(rng, int(rng.integers(200, 300)))
    count = _sweeps(short_backward, g, values["xhat"], values["std"], values["gamma"])
    if count < 3:  # each gradient takes at least one
        raise Wrong(UNCOUNTED)
    if count > BUDGET:
        raise Wrong(
            f"The gradients are right, but they took {count} sweeps, and the budget is {BUDGET}.\n"
            "Is a sum over the batch computed twice? Can two small arrays be combined first?"
        )


def _try_short(rng: np.random.Generator, short_backward: Function, n: int) -> None:
    g, values = _example(rng, n)
    xhat, std, gamma = values["xhat"], values["std"], values["gamma"]
    inputs = {"g": g, "xhat": xhat, "std": std, "gamma": gamma}
    copies = [array.copy() for array in inputs.values()]
    answer = _by_hand(short_backward, *copies)
    require_gradients(answer, ["d_x", "d_gamma", "d_beta"])
    for (name, array), copy in zip(inputs.items(), copies, strict=True):
        if not np.array_equal(array, copy):
            raise Wrong(f"That changed {name} in place. Other rules may still need it.")

    def of_the_weights(g: Array, x: Array, gamma: Array, xhat: Array, std: Array) -> dict[str, Any]:
        _, d_gamma, d_beta = short_backward(g, xhat, std, gamma)
        return {"d_beta": d_beta, "d_gamma": d_gamma}

    for name, got in [("d_beta", answer[2]), ("d_gamma", answer[1])]:
        require_answer(got, name)
    _require_right(of_the_weights, values)
    given = {name: array.round(4) for name, array in inputs.items()}
    (true,) = vjp(lambda x: _batch_norm(x, gamma, 0)[0], values["x"])[1](g)
    d_xhat, tempting = g * gamma, g * gamma / std
    shift, stretch = tempting.mean(axis=0), xhat * (tempting * xhat).mean(axis=0)
    rows = "Each mean is over axis 0, so it divides by the number of rows."
    overall = (d_xhat.mean() + xhat * (d_xhat * xhat).mean()) / std
    mistakes = {
        "That is the tempting answer, with mean and std as constants.": tempting,
        "The stretch is still to be taken out.": tempting - shift,
        "The shift is still to be taken out.": tempting - stretch,
        "Those are sums, where the formula has means.": tempting - (shift + stretch) * n,
        f"That divides by the columns. {rows}": tempting - (shift + stretch) * n / len(std),
        f"That divides by all the elements. {rows}": tempting - (shift + stretch) / len(std),
        "Those means are over the whole array. Each needs axis=0.": tempting - overall,
        "The shift and the stretch need gamma too.": tempting - (shift + stretch) / gamma,
        "gamma is missing. The formula has d_xhat, and not g.": true / gamma,
        "The division by std is missing.": true * std,
    }
    hint = "Write the formula as it stands first, and then shorten it a step at a time."
    compare("d_x", answer[0], true, given=given, mistakes=mistakes, hint=hint)


def _sweeps(f: Function, *arrays: Array) -> int:
    """The elements that NumPy's operations go through in f, in units of the first array's size."""
    elements = 0

    class Watched(np.ndarray[Any, Any]):
        def __array_ufunc__(self, ufunc: Any, method: str, *args: Any, **settings: Any) -> Any:
            return run(getattr(ufunc, method), args, settings)

        def __array_function__(self, function: Any, types: Any, args: Any, settings: Any) -> Any:
            return run(function, args, settings)

    def viewed(kind: type, value: Any) -> Any:
        parts: Any = [x.view(kind) if isinstance(x, np.ndarray) else x for x in leaves(value)]
        return rebuild(value, parts)

    def run(operation: Any, args: Any, settings: Any) -> Any:
        nonlocal elements
        plain = [x for x in leaves(args) if type(x) is np.ndarray and x.size == arrays[0].size]
        if any(np.array_equal(x, array) for x in plain for array in arrays):
            raise Wrong(UNCOUNTED)  # np.asarray has taken it out of sight
        args, settings = viewed(np.ndarray, (args, settings))
        result = operation(*args, **settings)
        read = [x for x in leaves(args) if isinstance(x, np.ndarray)]
        is_view = not settings.get("out") and any(np.may_share_memory(result, x) for x in read)
        if isinstance(result, np.ndarray | np.floating) and not is_view:
            elements += max(x.size for x in [result, *read])
        return viewed(Watched, result)

    f(*viewed(Watched, arrays))
    return round(elements / arrays[0].size)


def _our_short_backward(g: Array, xhat: Array, std: Array, gamma: Array) -> Any:
    d_beta, d_gamma = g.sum(axis=0), (g * xhat).sum(axis=0)
    return (g - d_beta / len(g) - xhat * (d_gamma / len(g))) * (gamma / std), d_gamma, d_beta


def race(batch_norm: Function, short_backward: Function) -> Figure:
    """The sweeps and the time of a hand-written backward pass, beside the generated one's."""
    passed = check_short(short_backward).status == "right"
    short = short_backward if passed else _our_short_backward
    rng = np.random.default_rng(0)
    (x, g), (gamma, beta) = rng.normal(size=(2, 256, 256)), rng.normal(size=(2, 256))

    def both_passes(x: Any, gamma: Any, beta: Any, g: Any) -> Any:
        y = batch_norm(x, gamma, beta)
        return y, mg.grad(y, [x, gamma, beta], g)

    def by_hand(x: Array, gamma: Array, beta: Array, g: Array) -> Any:
        y, cache = _batch_norm(x, gamma, beta)
        return y, short(g, cache["xhat"], cache["std"], gamma)

    arrays, namespace = (x, gamma, beta, g), dict[str, Any]()
    exec(compile(both_passes).source(*arrays), namespace)
    tensors = [mg.tensor(array, requires_grad=array is not g) for array in arrays]
    runners = {
        "the engine": lambda: both_passes(*tensors),
        "generated NumPy": lambda: namespace["both_passes"](*arrays),
        "the short way: " + ("yours" if passed else "ours"): lambda: by_hand(*arrays),
    }
    # They take turns, so that a busy moment does not fall on one alone.
    laps = [[timeit.timeit(run, number=1) for run in runners.values()] for _ in range(30)]
    forward = _sweeps(_batch_norm, x, gamma, beta)
    sweeps = [_sweeps(f, *arrays) - forward for f in (namespace["both_passes"], by_hand)]

    figure, (times, counts) = subplots((8.4, 2.2), 1, 2, sharey=True)
    colours = ["grey", *TINTS[:2]]
    bars = times.barh(list(runners), 1000 * np.min(laps, axis=0), color=colours)
    times.bar_label(bars, fmt="%.2f", padding=3)
    counts.bar_label(counts.barh(list(runners)[1:], sweeps, color=colours[1:]), padding=3)
    counts.text(0.3, 0, "not counted", color="grey", va="center")
    times.set(title="both passes, in ms (best of 30)")
    counts.set(title="sweeps in the backward pass")
    times.invert_yaxis()
    for axes in (times, counts):
        axes.margins(x=0.15)
        axes.set(xticks=[])
    return figure


def beside(model: Function, source: str) -> Any:
    """A model beside its generated source, whose comments become the model's line numbers."""
    written = inspect.getsource(model).splitlines()
    numbers = {line.strip(): number for number, line in enumerate(written)}
    generated = []
    for line in source.strip().replace("\n\n\n", "\n\n").splitlines():
        code, _, comment = line.partition("  # ")
        number = numbers.get(comment) if comment else None
        generated.append((code.rstrip() if number else line, number))
    used = {number for _, number in generated}
    left = [(line, number if number in used else None) for number, line in enumerate(written)]
    listings = _listing("what you wrote", left) + _listing("what mg.compile wrote", generated)
    page = f'<div style="display: flex; flex-wrap: wrap; gap: 12px 24px">{listings}</div>'
    return HTML(page)  # type: ignore[no-untyped-call]


def _listing(title: str, lines: list[tuple[str, int | None]]) -> str:
    rows = ""
    for code, number in lines:
        tint = f"; background: {TINTS[(number - 1) % len(TINTS)]}38" if number else ""
        text = f"{number or '':>2}  {html.escape(code)}"
        rows += f'<div style="white-space: pre; padding-right: 8px{tint}">{text}</div>'
    font = "font: 13px/1.5 var(--jp-code-font-family, monospace); width: max-content"
    box = "max-width: 100%; overflow-x: auto"
    return f'<div style="{box}"><b>{title}</b><div style="{font}">{rows}</div></div>'
