"""Decides what the page's Python runs for each job that live/cell.js sends (see runtime.py).

A cell runs as if after Run All: those above it have run before it, in order, as they now read.
"""

import ast
import base64
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import minigrad as mg
from minigrad.course import marking
from minigrad.ops.creation import DEFAULT
from minigrad.viz.render import layout

from . import Part
from .controls import go_to
from .shell import Screen, error_part, panel_part, start_shell, verdict_data

# A cell's last line that only looks, or marks. No later cell needs it, and it is the slow one.
ONLY_SHOWS = re.compile(r"(explore|show_source|viz\.[\w.]+|lesson\d+\.(check_\w+|keep))\(")
LARGEST_FILE = 20_000_000  # bytes


@dataclass
class State:
    """What a cell leaves to the next, so that it need not run again for that one's sake."""

    names: dict[str, Any]
    grad_enabled: bool = field(default_factory=mg.is_grad_enabled)
    dtype: Any = field(default_factory=lambda: DEFAULT.dtype)


@dataclass
class Ran:
    cells: list[str]  # the text of those above it, and its own
    state: State
    failure: str
    panels: list[Any]


class Session:
    """`send` takes each message to the page, as JSON, and `to_svg` is the page's Graphviz."""

    def __init__(self, send: Callable[[str], None], to_svg: Callable[[str], str]) -> None:
        layout.draw_with(to_svg)
        marking.listeners.append(self._tell_verdict)
        self._send, self._shell = send, start_shell()
        self._first = State(dict(self._shell.user_ns))
        self._above: list[Ran] = []  # the page's first cells, each run after the one before
        self._whole: dict[int, Ran] = {}  # by place, each cell's latest run with its last line

    def answer(self, job: str) -> None:
        match json.loads(job):
            case {"cells": cells, "panel": number, "settings": settings}:
                self._move(cells, number, settings)
            case {"cells": cells}:
                before = _files()
                self._run(cells, self._tell)
                for name, _ in sorted(_files().items() - before.items()):
                    self._tell(_file_part(Path(name)))

    def _run(self, cells: list[str], tell: Callable[[Part], None]) -> None:
        """Run the last of these cells, after those above it that have not run as they now read."""
        place = len(cells) - 1
        self._above = [ran for ran in self._above[:place] if ran.cells == cells[: len(ran.cells)]]
        for n in range(len(self._above), place):
            self._execute(cells[: n + 1], _without_showing(cells[n]), _unseen)
        for n, ran in enumerate(self._above):
            if ran.failure:
                self._tell({"kind": "failed", "cell": n, "says": ran.failure})
        self._whole[place] = self._execute(cells, cells[place], tell)

    def _move(self, cells: list[str], number: int, settings: list[Any]) -> None:
        """Move the controls of a panel of the last cell. It redraws itself, as in Jupyter."""
        place = len(cells) - 1
        if place not in self._whole or self._whole[place].cells != cells:
            self._run(cells, _unseen)
        ran = self._whole[place]
        if number >= len(ran.panels):
            return self._tell({"kind": "failed", "cell": place, "says": ran.failure})
        self._begin(place, ran.state)
        self._shell.screen = Screen(_unseen)
        controls = ran.panels[number].children[0].children
        for control, setting in zip(controls, settings, strict=False):
            with suppress(Exception):  # the panel shows it
                go_to(control, setting)
        self._tell(panel_part(ran.panels[number], number))

    def _execute(self, cells: list[str], code: str, tell: Callable[[Part], None]) -> Ran:
        self._begin(len(cells) - 1, self._above[-1].state if self._above else self._first)
        failure = self._shell.run(code, screen := Screen(tell))
        self._above.append(Ran(cells, State(dict(self._shell.user_ns)), failure, screen.panels))
        return self._above[-1]

    def _begin(self, place: int, state: State) -> None:
        self._tell({"kind": "running", "cell": place})
        self._shell.user_ns.clear()  # the same dict, since each function holds on to it
        self._shell.user_ns.update(state.names)
        mg.set_grad_enabled(state.grad_enabled)
        mg.set_default_dtype(state.dtype)

    def _tell(self, message: Part) -> None:
        self._send(json.dumps(message))

    def _tell_verdict(self, check: Callable[..., Any], verdict: marking.Verdict) -> None:
        said = verdict_data(verdict)
        self._shell.screen.send({"kind": "marked", "check": check.__name__, "verdict": said})


def _unseen(part: Part) -> None:
    """Where the output goes of a cell that runs only for another's sake."""


def _without_showing(source: str) -> str:
    with suppress(SyntaxError, ValueError, IndexError):  # running it will say what is wrong
        last = ast.parse(source).body[-1]
        if last.col_offset == 0 and ONLY_SHOWS.match(ast.unparse(last)):
            return "\n".join(source.split("\n")[: last.lineno - 1])
    return source


def _files() -> dict[str, int]:
    """When each file in the current folder was last written."""
    return {path.name: path.stat().st_mtime_ns for path in Path().iterdir() if path.is_file()}


def _file_part(path: Path) -> Part:
    if path.stat().st_size > LARGEST_FILE:
        return error_part(f"{path.name} is over {LARGEST_FILE:,} bytes, so it cannot be offered.")
    return {"kind": "file", "name": path.name, "data": base64.b64encode(path.read_bytes()).decode()}
