"""One run of the interpreter as plain data, fit for JSON.

Each step is summarised as it comes, so no variable outlives its last use. A recording holds:

    lines     the listing (see lines.py)
    keep      the names of the variables that must not be freed
    values    summaries, ready to draw; steps refer to them by position
    steps     the inputs, then one step per op that ran; `held` and `gone` change the scope
"""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from ...program.interpreter import Interpreter
from ...program.program import Program
from ...program.slots import Slots
from ..dot import MAX_HEAT_CELLS
from ..stepper.drawable import drawable
from ..values import summarise
from .lines import Record, record_lines

MAX_STEPS = 5000
RESULTS_SHOWN = 12  # of one op
SLOTS_SHOWN = 6  # of a tensor array: every slot at every step would make a recording quadratic


def record_run(program: Program, inputs: Sequence[Any], keep: Iterable[str] = ()) -> Record:
    lines, positions = record_lines(program)
    keep = [keep] if isinstance(keep, str) else list(keep)
    run = program.steps(*inputs, keep=keep)  # refuses inputs and names that do not fit
    recorder = Recorder()
    with np.errstate(all="ignore"):
        recorder.start(run.interpreter, len(inputs))
        while len(recorder.steps) <= MAX_STEPS + 1:
            try:
                step = next(run, None)
            except Exception as error:
                recorder.fail(positions.get(run.interpreter.path), error)
                step = None
            if step is None:
                values, steps = recorder.values, recorder.steps
                return {"lines": lines, "keep": keep, "values": values, "steps": steps}
            line = positions[step.path]
            recorder.add(line, step.results, step.freed, step.alive(), step.live_bytes)
    raise ValueError(
        f"This run takes more than {MAX_STEPS:,} steps, the most that a stepper holds. Give it "
        "inputs for which its loops take fewer turns, or use program.steps(*inputs)."
    )


class Recorder:
    """Turns each of the interpreter's steps into a record."""

    def __init__(self) -> None:
        self.steps: list[Record] = []
        self.values: list[Record] = []
        self._value_numbers: dict[str, int] = {}
        self._heat_cells = 0
        self._alive: dict[str, int] = {}
        self._visits: Counter[int | None] = Counter()

    def start(self, interpreter: Interpreter, input_count: int) -> None:
        """The scope before the first op. The inputs were bound first."""
        given = {v.name: value for v, value in islice(interpreter.values.items(), input_count)}
        self.add(None, given, [], interpreter.alive(), interpreter.live_bytes)

    def add(
        self,
        line: int | None,
        results: dict[str, Any],
        freed: list[str],
        alive: dict[str, int],
        live_bytes: int,
    ) -> None:
        before, self._alive = self._alive, alive
        self._visits[line] += 1
        gone = [name for name in before if name not in alive]
        shown = islice(results.items(), RESULTS_SHOWN)
        self.steps.append(
            {
                "line": line,
                "visit": self._visits[line],
                "results": [{"name": name, **self._result(value)} for name, value in shown],
                "result_count": len(results),
                "freed": freed,
                "gone": gone,
                "held": [[name, size] for name, size in alive.items() if before.get(name) != size],
                "live_bytes": live_bytes,
            }
        )

    def fail(self, line: int | None, error: Exception) -> None:
        self.add(line, {}, [], self._alive, self.steps[-1]["live_bytes"])
        title, *notes = f"{type(error).__name__}: {error}".split("\n")
        self.steps[-1]["failure"] = {"title": title, "notes": notes}

    def _result(self, value: Any) -> Record:
        if not isinstance(value, Slots):
            return {"value": self._value(value)}
        numbers = range(value.length)[-SLOTS_SHOWN:]
        slots = [[number, self._slot(value.get(number))] for number in numbers]
        return {"length": value.length, "slots": slots}

    def _slot(self, value: Any) -> int | str:
        if isinstance(value, Slots):
            return f"array of length {value.length}"
        return "unwritten" if value is None else self._value(value)

    def _value(self, value: Any) -> int:
        """Equal summaries are stored once. Past a budget, norm and range stand in for heat maps."""
        summary = summarise(value)
        if summary["kind"] == "heatmap" and self._heat_cells > MAX_HEAT_CELLS:
            summary["kind"] = "stats"
        record = drawable(summary)
        number = self._value_numbers.setdefault(json.dumps(record), len(self.values))
        if number == len(self.values):
            self.values.append(record)
            self._heat_cells += value.size if "heat" in record else 0
        return number
