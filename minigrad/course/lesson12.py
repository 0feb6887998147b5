"""The checks and plots of lesson 12: how does backward become a program?

The student's programs are lists of lines, and a line is `(out, op, inputs)`.
"""

import copy
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import minigrad as mg

from ..autograd.define import find_op
from ..core.node import OUT
from .figures import BLUE, GREY, ORANGE, Figure, legend_beside, subplots
from .marking import Blank, Wrong, compare, exercise, explain
from .requirements import Function, advising, require_filled, require_written

Statement = tuple[str, str, list[Any]]


def call_rules(line: Statement, g: Any) -> list[tuple[str, Any]]:
    """Call the engine's rules for one line, on symbols. Return (input, its gradient) for each."""
    out, op, inputs = line
    sent = []
    for position, name in enumerate(inputs):
        rule = find_op(op).rule_for(position)
        reads = [out if key == OUT else inputs[key] for _, key in rule.reads]
        sent.append((name, rule.function(g, *(type(g)(read, g.lines) for read in reads))))
    return sent


def listing(lines: list[Statement]) -> str:
    return "\n".join(f"{out} = {op}({', '.join(map(str, inputs))})" for out, op, inputs in lines)


def _random_lines(rng: np.random.Generator) -> list[Statement]:
    """A program in which several variables are used twice, and one line is not used at all."""
    first, unused, *names = rng.permutation(list("abcdefghpq")).tolist()
    either = ["add", "multiply"]
    steps = [("tanh", []), ("multiply", [None]), (rng.choice(either), ["x"])]
    steps += [(rng.choice(either), [first]) for _ in range(rng.integers(1, 4))]
    lines: list[Statement] = [(first, "multiply", ["x", "w"])]
    for out, pick in zip(names, rng.permutation(len(steps)), strict=False):
        (op, others), last = steps[pick], lines[-1][0]
        inputs = [last, *(other or last for other in others)]
        lines.append((out, str(op), rng.permutation(inputs).tolist()))
    lines.append(("loss", "multiply", [lines[-1][0], "w"]))
    place = int(rng.integers(1, len(lines)))
    lines.insert(place, (unused, "tanh", [lines[place - 1][0]]))
    return lines


def _unread(lines: list[Statement]) -> set[str]:
    return {out for out, _, _ in lines} - {name for _, _, inputs in lines for name in inputs}


def _evaluate(lines: list[Statement], inputs: dict[str, Any]) -> dict[str, Any]:
    scope = dict(inputs)
    for out, op, names in lines:
        scope[out] = find_op(op)(*(scope[n] if isinstance(n, str) else n for n in names))
    return scope


def _inputs(rng: np.random.Generator) -> dict[str, mg.Tensor]:
    x, w = rng.choice([-1, 1], 2) * rng.choice(np.arange(31, 90), 2, replace=False) / 100
    return {"x": mg.tensor(x), "w": mg.tensor(w)}


def _eager(lines: list[Statement], inputs: dict[str, mg.Tensor]) -> dict[str, Any]:
    """The gradients that the eager engine gives, from the loss back."""
    leaves = {name: mg.tensor(value.item(), requires_grad=True) for name, value in inputs.items()}
    scope = _evaluate(lines, leaves)
    names = [name for name in reversed(scope) if name not in _unread(lines)]
    return dict(zip(names, mg.grad(scope["loss"], [scope[name] for name in names]), strict=True))


def _appended(append_gradients: Function, lines: list[Statement]) -> Any:
    """What the answer returns. The errors that it is likely to raise become advice."""
    count, unused = len(lines), _unread(lines) - {"loss"}
    start = "The first gradient to arrive has nothing to be added to. Store it as it is."
    zero = f"A Symbol cannot be added to 0. {start}"
    pairs = "call_rules returns a list of pairs: an input's name, and then its gradient."
    by_type = {"'int'": zero, "'float'": zero, "'tuple'": pairs, "'list'": pairs}
    unknown = {"'call_rules'": "It is in the lesson's module, so write lesson12.call_rules."}
    try:
        with advising(by_type, TypeError, AttributeError), advising(unknown, NameError):
            return append_gradients(lines)
    except KeyError as error:
        if error.args[0] in unused:
            advice = "The loss does not depend on it, so skip a line that no gradient reached."
        else:
            advice = start if len(lines) > count else "Go from the last line to the first."
        raise Wrong(f"{error} has no gradient when you look for it. {advice}") from None


def _check_gradients(rng: np.random.Generator, forward: Any, lines: Any, gradients: Any) -> None:
    if not isinstance(gradients, dict):
        raise Wrong("Return the dict of gradients. Is a `return` missing?")
    inputs = _inputs(rng)
    expected = _eager(forward, inputs)
    for name in expected:
        if (symbol := gradients.get(name)) is None:
            raise Wrong(
                f"No gradient reached {name}. Go from the last line to the first, and store what "
                "each sends. A `return` inside the loop would stop it after only one line."
            )
        if not hasattr(symbol, "lines"):
            raise Wrong(f"The gradient of {name} should be a Symbol, and it is {symbol!r}.")
        if symbol.lines is not lines:
            raise Wrong("The new lines must be appended to `lines`. Give that list to the seed.")
    if lines[: len(forward)] != forward:
        raise Wrong("The forward lines have changed. Leave them in place, and only append.")
    new = lines[len(forward) :]
    if not any(op == "add" for _, op, _ in new):
        hint = "You wrote no add line. Where a variable is used twice, its gradients are added."
    elif sum("seed" in names for _, _, names in new) > 2:  # the last line's two rules read it
        hint = "Only the last line gets the seed. Each other gets the gradient of its own result."
    else:
        hint = "Each use of a variable sends it one gradient. Is each counted, and only once?"
    scope = _evaluate(lines, {**inputs, "seed": mg.tensor(1.0)})
    for name, gradient in expected.items():
        got = scope[gradients[name].name]
        compare(f"the gradient of {name}", got, gradient, given=inputs, hint=hint)


@exercise(
    "Your lines compute what backward() does, and you wrote them without seeing a number.",
    seconds=3,
)
def check_append(rng: np.random.Generator, append_gradients: Function) -> None:
    forward = _random_lines(rng)
    lines = copy.deepcopy(forward)
    with advising(f"\nThe program:\n{listing(forward)}", Wrong):
        gradients = _appended(append_gradients, lines)
        if lines == forward and isinstance(gradients, dict) and len(gradients) <= 1:
            raise Blank("No line was appended yet. Replace the ... with your loop.")
        _check_gradients(rng, forward, lines, gradients)


def with_your_gradients(append_gradients: Function, lines: list[Statement]) -> str:
    """The listing that the student's function leaves, if it passes its check."""
    if check_append(append_gradients).status != "right":
        return f"{listing(lines)}\n# Once exercise 1 passes, your gradient ops appear here."
    append_gradients(longer := list(lines))
    return listing(longer)


def _dead(lines: list[Statement], keep: Collection[str]) -> list[set[str]]:
    last = {n: i for i, (out, _, inputs) in enumerate(lines) for n in [*inputs, out]}
    freed = {n: i for n, i in last.items() if isinstance(n, str) and n not in keep}
    return [{n for n in freed if freed[n] == i} for i in range(len(lines))]


def _longer_lines(rng: np.random.Generator) -> list[Statement]:
    """These have plain numbers among their inputs too."""
    return [
        *_random_lines(rng),
        ("scaled", "multiply", ["loss", int(rng.integers(1, 10)) / 4]),
        ("result", "subtract", [int(rng.integers(1, 5)), "scaled"]),
    ]


@exercise("Each variable goes at the first moment that is safe.", seconds=3)
def check_last_uses(rng: np.random.Generator, last_uses: Function) -> None:
    require_written(last_uses)
    lines = _longer_lines(rng)
    keep = {"result", str(rng.choice(lines[rng.integers(len(lines) - 3)][2]))}
    answer, wanted = last_uses(copy.deepcopy(lines), set(keep)), _dead(lines, keep)
    require_filled(answer)
    sets = isinstance(answer, list | tuple) and all(
        isinstance(each, Collection) and not isinstance(each, str) for each in answer
    )
    if not sets or len(answer) != len(lines):
        raise Wrong("Return a list with one set for each line, even where that set is empty.")
    if [set(each) for each in answer] == [set(), *wanted[:-1]]:
        raise Wrong("Each set comes one line late. Set 0 is what to free after line 0.")
    for number, (got, due) in enumerate(zip(answer, wanted, strict=True)):
        repeated = {name for name in got if list(got).count(name) > 1}
        for name in sorted((set(got) ^ due) | repeated, key=str):
            if not isinstance(name, str):
                advice = f"{name} is a number, not a variable. Leave it out."
            elif name in keep:
                advice = f"{name} is in `keep`, so it must never be freed."
            elif name in due and name not in got:
                advice = f"Free {name} here, since no later line reads it."
                if name in _unread(lines):
                    advice = f"Nothing reads {name}, so free it right after the line that makes it."
            elif any(name in inputs for _, _, inputs in lines[number + 1 :]):
                advice = f"You free {name}, but a later line reads it."
            else:
                advice = f"You free {name} again. Each name is freed only once."
            raise Wrong(
                f"After `{listing([lines[number]])}`: {advice}\n\n"
                f"The program, with keep = {sorted(keep)}:\n{listing(lines)}"
            )


class _WatchedVariables(dict[str, Any]):
    """Notes which variables are alive each time that a result is stored."""

    def __init__(self, inputs: dict[str, Any]) -> None:
        super().__init__(inputs)
        self.alive: list[set[str]] = []

    def __setitem__(self, name: str, value: Any) -> None:
        self.update({name: value})

    def __ior__(self, values: Any) -> Any:  # type: ignore[misc]
        self.update(values)
        return self

    def update(self, *values: Any, **named: Any) -> None:
        super().update(*values, **named)
        self.alive.append(set(self))


@exercise("The result is right, and nothing lived a line longer than it had to.", seconds=3)
def check_run(rng: np.random.Generator, run: Function) -> None:
    require_written(run)
    lines = _longer_lines(rng)
    inputs, dead = _inputs(rng), _dead(lines, {"result"})
    scope = _WatchedVariables(inputs)
    try:
        run(copy.deepcopy(lines), scope, copy.deepcopy(dead))
    except KeyError as error:
        advice = "Only strings are names: pass a number as it is."
        if isinstance(error.args[0], str):
            advice = "Store a line's result, and free its variables only after it has run."
        raise Wrong(f"{error} is not in the scope. {advice}") from None
    except (TypeError, ValueError) as error:
        if scope.alive or "ellipsis" in str(error):
            raise
        advice = "Look each name up in the scope, and give the op the values as separate arguments."
        raise Wrong(f"{explain(error)}\n{advice}") from None
    stored = set().union(*scope.alive)
    if "result" not in scope or "loss" not in stored:
        raise Wrong("Store each line's result in the scope that you were given, in place.")
    right = _evaluate(lines, inputs)["result"]
    mistakes = {"Pass the inputs in their order: it matters to subtract.": -right}
    hint = f"The program:\n{listing(lines)}"
    compare("result", scope["result"], right, given=inputs, mistakes=mistakes, hint=hint)
    numbers = {out: number for number, (out, _, _) in enumerate(lines)}
    moments = [(max(numbers.get(n, 0) for n in alive), alive) for alive in scope.alive if alive]
    for number, alive in [*moments, (len(lines), set(scope))]:
        if late := alive & set().union(*dead[:number]):
            raise Wrong(f"{min(late)} outlived its last use. Delete it before the next line runs.")


@contextmanager
def _calls() -> Iterator[set[str]]:
    """The names of the Python functions that the block calls, however deep."""
    names: set[str] = set()

    def note(frame: Any, event: str, _: Any) -> None:
        if event == "call":
            names.add(frame.f_code.co_name)

    before = sys.getprofile()
    sys.setprofile(note)
    try:
        yield names
    finally:
        sys.setprofile(before)


def _take_step(step: Function, inputs: dict[str, Any]) -> Any:
    try:
        got = step(inputs["x"], inputs["w"])
    except KeyError as error:
        if not isinstance(name := error.args[0], str):
            raise Wrong("The scope's keys are names. For a Symbol, use its `.name`.") from None
        if name in ("x", "w", "seed"):
            advice = f"`{name}` is an input, so each step must put it in a new scope."
        else:
            advice = (
                "Find the last uses after the gradient ops are appended, and keep the variable "
                "that holds the gradient, or it is freed."
            )
        raise Wrong(f"{error} is not in the scope. {advice}") from None
    if isinstance(got, dict):
        raise Wrong("Return the gradient of w, not the whole scope.")
    return got


def _check_build(rng: np.random.Generator, build: Function) -> None:
    forward = _random_lines(rng)
    with _calls() as building:
        step = build(copy.deepcopy(forward))
    require_filled(step)
    if not callable(step):
        raise Wrong("Return the function `step` itself, without calling it.")
    for number in range(3):
        inputs = _inputs(rng)
        expected = _eager(forward, inputs)
        with _calls() as stepping:
            got = _take_step(step, inputs)
        if not number and not {"append_gradients", "call_rules"} & (building | stepping):
            raise Wrong("No gradient op was written. Let append_gradients write them.")
        if stepping & {"call_rules", "last_uses"} and number:
            raise Wrong("Work that needs no x or w is done again at every step. Do it in `build`.")
        mistakes = {
            "That is the gradient of x.": expected["x"],
            "Every gradient is a multiple of the seed. What is the loss's own gradient?": 0,
        }
        hint = "Each step needs a new scope, in which the seed is the loss's own gradient."
        compare("the gradient of w", got, expected["w"], given=inputs, mistakes=mistakes, hint=hint)


def _obstacle(rng: np.random.Generator, answers: dict[str, Any]) -> str | None:
    """What to mend in the earlier answers, if they could make a right `build` fail."""
    earlier = {"append_gradients": check_append, "last_uses": check_last_uses, "run": check_run}
    unfinished = [
        f"exercise {number}"
        for number, (name, check) in enumerate(earlier.items(), start=1)
        if name in answers and check(answers[name]).status != "right"
    ]
    if unfinished:
        return f"Finish {' and '.join(unfinished)} first, and run this cell again."
    lines = _longer_lines(rng)
    dead = _dead(lines, {"result"})
    for name in sorted({"last_uses", "run"} & answers.keys()):
        its_lines, its_dead = copy.deepcopy((lines, dead))
        answers[name](its_lines, *([_inputs(rng), its_dead] if name == "run" else [{"result"}]))
        if (its_lines, its_dead) != (lines, dead):
            return (
                f"Your `{name}` is right, but it changes a list that it is given, and each step "
                "needs that list again. Let it work on a copy, and run this cell again."
            )
    return None


@exercise(
    "Your program matches eager backward() at each step, and its gradient ops were written once.",
    trials=1,
    seconds=10,
)
def check_match(rng: np.random.Generator, build: Function) -> None:
    require_written(build)
    obstacle = _obstacle(rng, build.__globals__)
    try:
        for _ in range(4):
            _check_build(rng, build)
    except (Exception, KeyboardInterrupt):  # the time limit interrupts
        if not obstacle:
            raise
        raise Blank(obstacle) from None


def plot_live_bytes(forward: mg.Program, x: mg.Tensor) -> Figure:
    """The interpreter's own count, for a program with and without its gradient ops."""
    both = forward.with_gradients()
    everything = ["x", *(variable.name for op in both.ops for variable in op.outputs)]
    runs = [
        ("with gradients, nothing freed", both.run(x, keep=everything), GREY),
        ("with gradients", both.run(x), ORANGE),
        ("forward only", forward.run(x), BLUE),
    ]
    figure, axes = subplots((9, 3))
    for label, scope, colour in runs:
        arrays = np.array(scope.live_bytes) / x.data.nbytes
        label = f"{label}: peak {arrays.max():.0f}"
        axes.plot(range(1, len(arrays) + 1), arrays, ".-", color=colour, label=label)
    axes.axvspan(len(forward.ops) + 0.5, len(both.ops) + 0.5, color="#805ad5", alpha=0.08)
    axes.set(xlabel="ops run (gradient ops are shaded)", ylabel="arrays alive after the op")
    axes.set_ylim(bottom=0)
    axes.locator_params(integer=True)
    legend_beside(axes)
    return figure
