"""A program's listing, and one run of its interpreter, as plain data that is fit for JSON.

A row of the listing is one line of `print(program)`, and rows refer to each other by position.
Each step of a run is summarised as it comes, so no variable outlives its last use. A run holds:

    lines     the listing
    keep      the names of the variables that must not be freed
    steps     the inputs, then one step per op that ran; `held` and `gone` change what is alive
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

from ....program.interpreter import Interpreter
from ....program.program import Program
from ....program.slots import Slots
from ...model.numbers import Numbers
from ...model.summaries import Record
from ...model.words import printable
from ..variables import source_line
from .lending import lend

MAX_LINES = 2000
MAX_STEPS = 5000
RESULTS_SHOWN = 12  # of one op
SLOTS_SHOWN = 6  # of a tensor array: every slot at every step would make a recording quadratic

# Keeps what it wants of a value, and returns the number by which steps refer to that.
Store = Callable[[Numbers], int]


def read_listing(program: Program) -> tuple[list[Record], dict[Any, int]]:
    """The rows, and the position of each op's row by its path."""
    lines = program.lines()
    if len(lines) > MAX_LINES:
        raise ValueError(
            f"This program has {len(lines):,} lines, and a picture holds at most {MAX_LINES:,}. "
            "Use print(program), or capture less: mg.while_loop lists its body only once."
        )
    positions: dict[Any, int] = {each.path: i for i, each in enumerate(lines) if each.instruction}
    rows = []
    for line in lines:
        text, tie = printable(line.text.strip()), positions.get(line.gradient_of)
        row = {"depth": line.depth, "text": text, "gradient_of": tie}
        if line.instruction is not None:
            row["op"] = printable(line.instruction.name)
            if line.instruction.site is not None:
                source = source_line(line.instruction.site)
                row |= {"source": source.text, "place": source.place}
        rows.append(row)
    return rows, positions


def read_run(program: Program, inputs: Sequence[Any], keep: Iterable[str], store: Store) -> Record:
    lines, positions = read_listing(program)
    keep = [keep] if isinstance(keep, str) else list(keep)
    run = program.steps(*inputs, keep=keep)  # refuses inputs and names that do not fit
    recorder = RunRecorder(run.interpreter, store)
    bound_first = islice(run.interpreter.values.items(), len(inputs))
    recorder.add(None, {variable.name: value for variable, value in bound_first}, [])
    while len(recorder.steps) <= MAX_STEPS + 1:
        try:
            step = next(run, None)
        except Exception as error:
            recorder.fail(positions.get(run.interpreter.path), error)
            step = None
        if step is None:
            return {"lines": lines, "keep": keep, "steps": recorder.steps}
        recorder.add(positions[step.path], step.results, step.freed)
    raise ValueError(
        f"This run takes more than {MAX_STEPS:,} steps, the most that a stepper holds. Give it "
        "inputs for which its loops take fewer turns, or use program.steps(*inputs)."
    )


class RunRecorder:
    """Notes what the interpreter holds, each time that it pauses."""

    def __init__(self, interpreter: Interpreter, store: Store) -> None:
        self.steps: list[Record] = []
        self._interpreter, self._store = interpreter, store
        self._alive: dict[str, int] = {}
        self._visits: Counter[int | None] = Counter()

    def add(self, line: int | None, results: dict[str, Any], freed: list[str]) -> None:
        before, alive = self._alive, self._interpreter.alive()
        self._alive = alive
        self._visits[line] += 1
        shown = islice(results.items(), RESULTS_SHOWN)
        self.steps.append(
            {
                "line": line,
                "visit": self._visits[line],
                "results": [{"name": name, **self._result(value)} for name, value in shown],
                "result_count": len(results),
                "freed": freed,
                "gone": [name for name in before if name not in alive],
                "held": [[name, size] for name, size in alive.items() if before.get(name) != size],
                "live_bytes": self._interpreter.live_bytes,
            }
        )

    def fail(self, line: int | None, error: Exception) -> None:
        self.add(line, {}, [])
        title, *notes = f"{type(error).__name__}: {error}".split("\n")
        self.steps[-1]["failure"] = {"title": title, "notes": notes}

    def _result(self, value: Any) -> Record:
        if not isinstance(value, Slots):
            return {"value": self._store(lend(value))}
        numbers = range(value.length)[-SLOTS_SHOWN:]
        slots = [[number, self._slot(value.get(number))] for number in numbers]
        return {"length": value.length, "slots": slots}

    def _slot(self, value: Any) -> int | str:
        if isinstance(value, Slots):
            return f"array of length {value.length}"
        return "unwritten" if value is None else self._store(lend(value))
