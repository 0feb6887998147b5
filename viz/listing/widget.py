"""A program's stepper as a Jupyter widget.

It differs from the stepper of a backward pass only in its recording, and in the script that
shows it.
"""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import anywidget

from ...program.program import Program
from ..stepper.widget import FOLDER, Stepper, script
from .picture import ProgramPicture
from .recording import record_run

HERE = Path(__file__).parent
PLAYER = [FOLDER / name for name in ("dom.js", "values.js", "controls.js")]
PLAYER += [HERE / name for name in ("lines.js", "memory.js", "account.js", "player.js")]


class ProgramStepper(Stepper):
    """A recorded run of a program. `index` is the step on show: read it, set it, or link it."""

    _title = "A program's run"
    _player = script(*map(str, PLAYER))
    _esm = script(*map(str, PLAYER), "widget.js")
    _css = "".join(p.read_text("utf-8") for p in (FOLDER / "stepper.css", HERE / "listing.css"))

    def __init__(self, program: Program, inputs: Sequence[Any], keep: Iterable[str]) -> None:
        anywidget.AnyWidget.__init__(self, _recording=record_run(program, inputs, keep))

    @functools.cached_property
    def _still(self) -> str:
        return ProgramPicture(self._recording["lines"]).svg
