"""What the checks of many lessons ask of an answer, besides the right numbers."""

import dis
import inspect
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

import minigrad as mg

from .marking import FILL_IN, Blank, Wrong, explain, require_answer

Function = Callable[..., Any]  # a student's answer, or anything else that a notebook hands over

NO_WORK = re.compile("RESUME|NOP|CONST|RETURN")  # each Python has its own ways to return a constant
ALL = {2: "both", 3: "all three", 6: "all six", 8: "all eight"}
CUT = "Did a step use .data, .numpy(), detach() or no_grad?"


def require_written(function: Function, *, idle: bool = False) -> None:
    """Raise `Blank` if the function has no code yet, or has a line of `...` and ran `idle`."""
    with suppress(OSError, TypeError):  # not every callable has code to read
        empty = all(NO_WORK.search(each.opname) for each in dis.get_instructions(function))
        # Python compiles a line of ... away, so only the source shows it.
        if empty or (idle and re.search(r"(?m)^\s*\.\.\.\s*$", inspect.getsource(function))):
            raise Blank(FILL_IN)


def require_filled(answer: Any) -> None:
    """For a check that has advice of its own about None."""
    if answer is ...:
        raise Blank(FILL_IN)


def require_gradients(answer: Any, names: Collection[str]) -> None:
    """The answer must hold one gradient for each name."""
    require_filled(answer)
    if not isinstance(answer, tuple | list) or len(answer) != len(names):
        count = ALL.get(len(names), f"all {len(names)}")
        raise Wrong(f"Return {count} gradients, in this order: {', '.join(names)}.")


def in_turn(answer: Any, names: Collection[str]) -> Iterator[tuple[str, Any]]:
    """Each name with its gradient, up to the first blank, where it says how many were right."""
    require_gradients(answer, names)
    for done, (name, got) in enumerate(zip(names, answer, strict=True)):
        if got is ... and done:
            raise Blank(f"{done} of {len(names)} are right. Next is {name}.")
        yield name, got


def require_tensor(result: Any) -> mg.Tensor:
    require_answer(result)
    if not isinstance(result, mg.Tensor):
        raise Wrong(
            f"This {type(result).__name__} is not a tensor, so no gradient can flow back. Return "
            "the result as a tensor, with its graph."
        )
    return result


def gradient_of(result: Any, x: mg.Tensor, name: str, g: Any = 1, advice: str = CUT) -> Any:
    """What reaches `x`, which the student calls `name`, when the result's gradient is `g`."""
    gradient = None
    if require_tensor(result).requires_grad:
        with objecting("{error}", RuntimeError):  # the engine's message names the student's lines
            (gradient,) = mg.grad((result * g).sum(), x, retain_graph=True, allow_unused=True)
    if gradient is None:
        raise Wrong(f"No gradient reaches {name}: the result is cut off from it. {advice}")
    return gradient


@contextmanager
def advising(advice: str | Mapping[str, str], *kinds: type[Exception]) -> Iterator[None]:
    """Add advice to an error of these kinds. A mapping chooses it by a part of the message."""
    try:
        yield
    except kinds as error:
        for part, text in ({"": advice} if isinstance(advice, str) else advice).items():
            if part in str(error):
                raise Wrong(f"{explain(error)}\n{text}") from None
        raise


@contextmanager
def objecting(message: str, *kinds: type[Exception]) -> Iterator[None]:
    """Say this in place of an error of these kinds. `{error}` stands for the error's own words."""
    try:
        yield
    except kinds as error:
        raise Wrong(message.replace("{error}", str(error))) from None
