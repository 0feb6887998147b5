"""Exercises that mark themselves.

A check tries the student's answer on fresh inputs, and stops at the first thing that is wrong.
It returns a verdict and never raises, so Run All gets through a blank notebook.
"""

import functools
import html
import linecache
import re
import sys
import traceback
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import FrameType
from typing import Any, Literal

import numpy as np

from minigrad import Tensor

from ..viz.checks.showing import GREEN, GREY, RED
from ..viz.read.time_limit import TooSlow, at_most
from .leftovers import name_leftovers

LOOKS = {
    "right": ("✓ Right.", GREEN),
    "wrong": ("✗ Not yet.", RED),
    "blank": ("○ Your turn.", GREY),
}
FILL_IN = "Replace the ... with your code, and run the cell again."
UNPACK = "mg.grad returns a tuple, even for one input. Unpack it, as in (slope,) = mg.grad(...)."


@dataclass(frozen=True)
class Verdict:
    """What a check returns. A notebook shows it as a coloured box.

    `status` is `"right"`, `"wrong"` or `"blank"`, and `message` is the text for the student.
    """

    status: Literal["right", "wrong", "blank"]
    message: str

    def __repr__(self) -> str:
        return f"{LOOKS[self.status][0]} {self.message}"

    def __str__(self) -> str:
        """What `print` can write. Windows may use cp1252, which has no ticks and no Greek."""
        encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
        sign, words = repr(self).split(" ", 1)
        sign_if_known = sign.encode(encoding, "ignore").decode(encoding)
        return f"{sign_if_known} {words}".lstrip().encode(encoding, "namereplace").decode(encoding)

    def _repr_html_(self) -> str:
        heading, colour = LOOKS[self.status]
        style = f"border-left: 4px solid {colour}; background: {colour}1a; padding: 8px 12px"
        message = html.escape(self.message).replace("\n", "<br>")
        return f'<div class="mg-verdict" style="{style}"><b>{heading}</b> {message}</div>'


# Each is told of every check that a notebook calls, and of its verdict. `minigrad mark` adds one.
listeners: list[Callable[[Callable[..., Verdict], Verdict], None]] = []


class Wrong(Exception):
    """Raise `Wrong(message)` inside an `exercise`, to say what is wrong with the answer.

    The check stops there, and the student reads the message, as plain text, after "Not yet."
    """


class Blank(Exception):
    """Raise `Blank(message)` inside an `exercise`, to say what is still to be filled in.

    The check stops there, and the student reads the message, as plain text, after "Your turn."
    `compare` raises it for you when an answer is still `...`.
    """


def exercise(
    praise: str, *, trials: int = 5, seconds: float = 20
) -> Callable[[Callable[..., None]], Callable[..., Verdict]]:
    """Make an exercise that marks itself, from a function that tries an answer once.

    Decorate `trial(rng, *answer)`, and you get `check(*answer)`. The trial draws its inputs from
    `rng`, a NumPy generator, and objects by raising `Wrong` or `Blank`, usually through `compare`.
    It returns nothing.

    ```python
    from minigrad.course import compare, exercise


    @exercise("That is the slope of a square.")
    def check_slope(rng, slope):
        x = rng.normal(size=rng.integers(2, 6))
        compare("slope(x)", slope(x.copy()), 2 * x)


    check_slope(lambda x: x + x)
    ```

    - `praise` is the message if no trial objects. It should claim only what was checked.
    - `trials` is how many times the answer is tried. Each call of the check draws new inputs, and
      each new kernel draws the same ones again.
    - `seconds` limits the processor time of all the trials together, so an endless loop is stopped.

    The check returns a verdict, with a `status` of `"right"`, `"wrong"` or `"blank"`, and a
    `message`. An error in the answer makes it wrong, and is not raised, so Run All goes on. If a
    wrong answer reads a variable of an earlier cell, the message names it. A constant that you
    supply is left out if the trial reads it too, or if it has a name in capitals, such as `RATE`.

    `minigrad mark` records every check that a notebook calls. Begin the name with `check_`, and
    call it on a line of its own, so that it gets a row even when that line is never reached.
    """
    if not isinstance(praise, str):
        raise TypeError('exercise takes the praise for a right answer: @exercise("Well done.")')
    if trials < 1:
        raise ValueError(f"With trials={trials} every answer would pass. Ask for 1 or more.")

    def decorate(trial: Callable[..., Any]) -> Callable[..., Verdict]:
        rng = np.random.default_rng(0)  # new inputs at each call, the same ones in each new kernel

        def try_it(*answer: Any, **named: Any) -> None:
            """Apart from `judge`, whose `try` could miss a `TooSlow` raised as this loop turns."""
            for _ in range(trials):
                if isinstance(trial(rng, *answer, **named), bool | np.bool_):
                    raise Wrong("The check is faulty: it must raise Wrong, not return.")

        def judge(*answer: Any, **named: Any) -> Verdict:
            try:
                with at_most(seconds), np.errstate(all="ignore"):  # the verdict reports a NaN
                    try_it(*answer, **named)
            except Blank as blank:
                return Verdict("blank", _sentence(blank))
            except Wrong as wrong:
                return Verdict("wrong", _sentence(wrong))
            except TooSlow:
                return Verdict("wrong", f"It was stopped after {seconds:g} s. Does each loop end?")
            except (Exception, SystemExit) as error:
                if isinstance(error, TypeError | AttributeError) and "ellipsis" in str(error):
                    return Verdict("blank", "Replace each ... with your code.")
                return Verdict("wrong", explain(error, trial))
            return Verdict("right", praise)

        @functools.wraps(trial)
        def check(*answer: Any, **named: Any) -> Verdict:
            verdict = judge(*answer, **named)
            if verdict.status == "wrong":
                with suppress(TooSlow, SystemExit), at_most(seconds):  # it may run a trial again
                    message = name_leftovers(verdict.message, trial, [*answer, *named.values()])
                    verdict = Verdict("wrong", message)
            if sys._getframe(1).f_globals.get("__name__") == "__main__":  # not a lesson's own call
                for listener in listeners:
                    listener(check, verdict)
            return verdict

        return check

    return decorate


def _sentence(objection: Exception) -> str:
    """Begin with a capital, but only in a word that cannot be the name of a variable."""
    return re.sub(r"^(the|your) ", lambda word: word[0].capitalize(), str(objection))


def explain(error: BaseException, trial: Callable[..., Any] | None = None) -> str:
    """The error, and the student's own line that led to it. No line of `trial` is the student's."""
    if isinstance(error, Wrong):  # which explains itself
        return str(error)
    what = f"{type(error).__name__}: {error}"
    frames = [
        (frame, traceback.FrameSummary(frame.f_code.co_filename, number, "").line or "")
        for frame, number in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == "__main__"
        and frame.f_code is not getattr(trial, "__code__", None)
    ]
    if not frames:  # the student's code had returned, or was never reached
        return (
            "The check could not use your answer. Does it take and return just what the exercise "
            f"describes?\nThe check met {what}"
        )
    frame, line = frames[-1]
    said = f"Your answer led to {what}" + (f"\nThe line: {line}" if line else "")
    return f"{said}\n{UNPACK}" if _uses_grads_tuple(frame, line, what) else said


def _uses_grads_tuple(frame: FrameType, line: str, what: str) -> bool:
    """Whether the line takes all that `mg.grad` returned for one gradient."""
    cell = "".join(linecache.getlines(frame.f_code.co_filename))
    whole = set(re.findall(r"(\w+) = mg\.grad\(", cell)) & set(re.findall(r"(\w+)\b(?!\[)", line))
    is_direct = "mg.grad(" in line and "'tuple'" in what
    return is_direct or any(isinstance(frame.f_locals.get(name), tuple) for name in whole)


def require_answer(got: Any, name: str = "", advice: str = "Is a `return` missing?") -> None:
    """Raise `Blank` for `...`, and `Wrong` for None."""
    if got is ...:
        raise Blank(f"Replace the ... for {name}, and run the cell again." if name else FILL_IN)
    if got is None:
        raise Wrong(f"{name or 'the result'} is None. {advice}")


def compare(
    name: str,
    got: Any,
    expected: Any,
    *,
    given: Mapping[str, Any] | None = None,
    mistakes: Mapping[str, Any] | None = None,
    hint: str = "",
    rtol: float = 1e-6,
    atol: float = 1e-12,
) -> None:
    """Inside an `exercise`, raise `Wrong` at the first element of `got` that is not as expected.

    - `name` is what the message calls the value, as in "dx[1, 0] is 3, but should be 6." A
      phrase that begins with "the" or "your" is given a capital there.
    - `got` and `expected` are numbers, lists, arrays or tensors. Their shapes must be equal, since
      nothing is broadcast. A NaN equals a NaN.
    - `given` maps names to the inputs that were tried, to repeat them in the message.
    - `mistakes` maps a piece of advice to the value that a student who needs it would get. The
      first that matches `got` is added to the message.
    - `hint` is the advice for any other wrong value.
    - `rtol` and `atol` are the tolerances of `np.isclose`.

    If `got` is `...`, or holds one, it raises `Blank`. If `got` is `None`, it asks whether a
    `return` is missing.
    """
    require_answer(got, name)
    not_numbers = Wrong(f"{name} should be a number or an array, not this {type(got).__name__}.")
    try:
        actual, wanted = as_array(got), as_array(expected)
    except ValueError:  # parts of different shapes
        raise not_numbers from None
    if actual.dtype == object and any(element is ... for element in actual.flat):
        raise Blank(f"Replace each ... in {name}, and run the cell again.")
    if actual.dtype.kind not in "biuf":
        raise not_numbers

    def matches(value: Any) -> Any:
        return np.isclose(actual, as_array(value), rtol=rtol, atol=atol, equal_nan=True)

    if actual.shape != wanted.shape:
        problem = f"{name} has shape {actual.shape}, but should have shape {wanted.shape}."
    elif matches(wanted).all():
        return
    else:
        index = tuple(np.argwhere(~matches(wanted))[0].tolist())
        element = f"{name}{list(index) if index else ''}"
        problem = f"{element} is {actual[index]:.7g}, but should be {wanted[index]:.7g}."

    for advice, value in (mistakes or {}).items():
        if as_array(value).shape == actual.shape and matches(value).all():
            hint = advice
            break
    inputs = ", ".join(f"{key} = {as_array(each).tolist()}" for key, each in (given or {}).items())
    raise Wrong("\n".join(filter(None, [problem, hint, inputs and f"Tried with {inputs}."])))


def as_array(value: Any) -> np.ndarray[Any, Any]:
    if isinstance(value, list | tuple):
        return np.array([as_array(p) if isinstance(p, Tensor | list | tuple) else p for p in value])
    return np.asarray(value.detach().numpy() if isinstance(value, Tensor) else value)
