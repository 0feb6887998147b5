"""Runs in the page's Python (see runtime.py): it runs cells in IPython, and sends what they show.

A cell runs as if after Run All: those above it have run before it, in order, as they now read.
"""

import ast
import base64
import io
import json
import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ipywidgets
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.formatters import DisplayFormatter
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from minigrad.course import marking, widgets
from minigrad.viz.render import layout
from minigrad.viz.widgets.picture import Picture
from minigrad.viz.widgets.stepper import Stepper

from . import PARTS, Part
from .controls import go_to, state_of

# A cell's last line that only looks, or marks. No later cell needs it, and it is the slow one.
ONLY_SHOWS = re.compile(r"(explore|show_source|viz\.[\w.]+|lesson\d+\.(check_\w+|keep))\(")
MOST_PARTS, MOST_PRINTS, MOST_LETTERS, MOST_BYTES = 200, 10_000, 200_000, 20_000_000  # for a run
TOO_MUCH = {
    "kind": "error",
    "says": "That is too much to show. The rest of the output is left out.",
}


class Formatter(DisplayFormatter):
    """Leaves a thing as it is, for `Session.parts_of`. A panel's outputs pass through here too."""

    def format(self, obj: Any, include: Any = None, exclude: Any = None) -> Any:
        return {PARTS: Shell.instance().session.parts_of(obj)}, {}


class Publisher(DisplayPublisher):
    def publish(self, data: Any, *_: Any, **__: Any) -> None:
        Shell.instance().session.show(*_parts_in(data))

    def clear_output(self, wait: bool = False) -> None:
        Shell.instance().session.show({"kind": "clear"})


class LastValue(DisplayHook):
    """Shows a cell's value, but does not keep it in `Out`, where it would hold its graph."""

    def __call__(self, result: Any = None) -> None:
        session = Shell.instance().session
        if result is not None and not self.semicolon_at_end_of_expression(session.source):
            session.show(*session.parts_of(result))


class Shell(InteractiveShell):
    session: "Session"

    def init_display_formatter(self) -> None:
        self.display_formatter = Formatter(parent=self)

    def showtraceback(self, *_: Any, **__: Any) -> None:
        """The session shows a shorter one."""

    showsyntaxerror = showindentationerror = showtraceback


class Printer(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, show: Callable[[Part], None]) -> None:
        self.show = show

    def write(self, text: str) -> int:
        plain = re.sub(r"\x1b\[[\d;]*m", "", text[: MOST_LETTERS + 1])  # no terminal's colours
        self.show({"kind": "printed", "says": plain})
        return len(text)


@dataclass
class Ran:
    """A cell that has run."""

    source: str
    names: dict[str, Any] = field(default_factory=dict)  # all that there were after it
    failure: str = ""
    panels: list[Any] = field(default_factory=list)


class Session:
    """`send` takes each message to the page, as JSON, and `to_svg` is the page's Graphviz."""

    def __init__(self, send: Callable[[str], None], to_svg: Callable[[str], str]) -> None:
        layout.draw_with(to_svg)
        marking.listeners.append(self._tell_verdict)
        config = Config(HistoryManager=Config(enabled=False))
        classes = {"display_pub_class": Publisher, "displayhook_class": LastValue}
        self._shell = Shell.instance(config=config, ipython_dir="/tmp", **classes)
        self._shell.session = self
        self._usual_format = DisplayFormatter(parent=self._shell).format
        self._send, self._first_names = send, dict(self._shell.user_ns)
        self._above: list[Ran] = []  # the page's first cells, each run after the one before
        self._shown: dict[int, tuple[list[str], Ran]] = {}  # by place: the cells up to it, its run
        self._cell, self._room = Ran(""), {"parts": 0, "prints": 0, "letters": 0}

    @property
    def source(self) -> str:
        return self._cell.source

    def answer(self, job: str) -> None:
        match json.loads(job):
            case {"cells": cells, "panel": number, "settings": settings}:
                self.move(cells, number, settings)
            case {"cells": cells}:
                self.run(cells)

    def run(self, cells: list[str], *, quietly: bool = False) -> None:
        """Run the last of these cells, and before it those above that have not run as they read."""
        *above, source = cells
        same = [ran.source == now for ran, now in zip(self._above, above, strict=False)]
        del self._above[[*same, False].index(False) :]
        for earlier in above[len(self._above) :]:
            self._execute(earlier, _without_showing(earlier), quietly=True)
        for place, ran in enumerate(self._above):
            if ran.failure:
                self._tell({"kind": "failed", "cell": place, "says": ran.failure})

        files = _files()
        self._shown[len(above)] = cells, self._execute(source, source, quietly=quietly)
        for name, (_, size) in sorted(_files().items() - files.items()):
            data = base64.b64encode(Path(name).read_bytes()) if size <= MOST_BYTES else None
            too_large = {"kind": "error", "says": f"{name} is too large to download from here."}
            self.show(
                too_large if data is None else {"kind": "file", "name": name, "data": data.decode()}
            )

    def move(self, cells: list[str], number: int, settings: list[Any]) -> None:
        """Move the controls of a panel of the last cell. It redraws itself, as in Jupyter."""
        place = len(cells) - 1
        if place not in self._shown or self._shown[place][0] != cells:
            self.run(cells, quietly=True)
        self._tell({"kind": "running", "cell": place})
        ran = self._cell = self._shown[place][1]
        if number >= len(ran.panels):
            return self._tell({"kind": "failed", "cell": place, "says": ran.failure})
        self._room = {}  # what it prints has no place in the panel
        self._use_names(ran.names)
        for control, setting in zip(
            ran.panels[number].children[0].children, settings, strict=False
        ):
            with suppress(Exception):  # the panel shows it
                go_to(control, setting)
        self._tell(self.parts_of(ran.panels[number])[0])

    def _execute(self, source: str, code: str, *, quietly: bool) -> Ran:
        self._tell({"kind": "running", "cell": len(self._above)})
        self._use_names(self._above[-1].names if self._above else self._first_names)
        self._room = (
            {} if quietly else {"parts": MOST_PARTS, "prints": MOST_PRINTS, "letters": MOST_LETTERS}
        )
        ran = self._cell = Ran(source)
        printer: Any = Printer(self.show)
        with redirect_stdout(printer), redirect_stderr(printer):
            result = self._shell.run_cell(code)
        if error := result.error_before_exec or result.error_in_exec:
            ran.failure = f"{type(error).__name__}: {error}"[:300]
            if not quietly:
                self._tell({"kind": "error", "says": _explained(error)[-MOST_LETTERS:]})
        ran.names = dict(self._shell.user_ns)
        self._above.append(ran)
        return ran

    def _use_names(self, names: dict[str, Any]) -> None:
        self._shell.user_ns.clear()  # the same dict, since each function holds on to it
        self._shell.user_ns.update(names)

    def _tell(self, message: Part) -> None:
        self._send(json.dumps(message))

    def _tell_verdict(self, check: Callable[..., Any], verdict: marking.Verdict) -> None:
        if self._room:
            self._tell({"kind": "marked", "check": check.__name__, "verdict": _verdict(verdict)})

    def show(self, *parts: Part) -> None:
        """Send them at once, so that an endless loop's first lines are seen, but not all of it."""
        for part in parts:
            if not self._room:
                return
            self._room["prints" if part["kind"] in ("printed", "clear") else "parts"] -= 1
            self._room["letters"] -= len(part.get("says", ""))
            if min(self._room.values()) < 0:
                part, self._room = TOO_MUCH, {}
            self._tell(part)

    def parts_of(self, thing: Any) -> list[Part]:
        if isinstance(thing, Stepper):
            state = {"recording": thing._recording, "index": thing.index, "predict": thing._predict}
            return [{"kind": "stepper", "player": thing._player, "state": state}]
        if isinstance(thing, Picture):
            return [{"kind": "picture", "html": thing._html()}]
        if isinstance(thing, marking.Verdict):
            return [{"kind": "verdict", **_verdict(thing)}]
        if isinstance(thing, widgets.Panel):
            if thing not in self._cell.panels:
                self._cell.panels.append(thing)
            row, output = thing.children
            parts = [part for each in output.outputs for part in _parts_in_output(each)]
            number = self._cell.panels.index(thing)
            return [{"kind": "panel", "number": number, "parts": parts, **state_of(row.children)}]
        if isinstance(thing, ipywidgets.Box):
            return [part for child in thing.children for part in self.parts_of(child)]
        if isinstance(thing, ipywidgets.Widget):
            return [
                {"kind": "error", "says": "In this page, a control works only in explore(...)."}
            ]
        return _parts_in(self._usual_format(thing)[0])


def _verdict(verdict: marking.Verdict) -> dict[str, str]:
    return {"status": verdict.status, "text": repr(verdict)}


def _parts_in(data: dict[str, Any]) -> list[Part]:
    if PARTS in data:
        return data[PARTS]
    if data.get("text/html") == widgets.CURTAIN:  # the page has its own
        return []
    if markup := data.get("text/html") or data.get("image/svg+xml"):
        return [{"kind": "html", "html": markup}]
    if "text/markdown" in data:
        return [{"kind": "markdown", "says": data["text/markdown"]}]
    return [{"kind": "text", "says": data["text/plain"]}] if "text/plain" in data else []


def _parts_in_output(output: dict[str, Any]) -> list[Part]:
    if output["output_type"] == "error":
        return [{"kind": "error", "says": f"{output['ename']}: {output['evalue']}"}]
    return _parts_in(output["data"])


def _without_showing(source: str) -> str:
    with suppress(SyntaxError, ValueError, IndexError):  # running it will say what is wrong
        last = ast.parse(source).body[-1]
        if last.col_offset == 0 and ONLY_SHOWS.match(ast.unparse(last)):
            return "\n".join(source.split("\n")[: last.lineno - 1])
    return source


def _files() -> dict[str, tuple[int, int]]:
    """When each file in the current folder was written, and its size."""
    found = {path.name: path.stat() for path in Path().iterdir() if path.is_file()}
    return {name: (about.st_mtime_ns, about.st_size) for name, about in found.items()}


def _explained(error: BaseException) -> str:
    """The error, after the lines of the cells that led to it."""
    lines = list(_typed_lines(error))[-10:]
    said = "".join(traceback.format_exception_only(error))
    said = re.sub(r'^ *File "<ipython-input.*>", line', "Line", said).rstrip()
    if isinstance(error, ModuleNotFoundError):
        said += (
            "\nThis page has Python, NumPy and minigrad. For matplotlib's plots, mg.save, PyTorch "
            "or any other package, install minigrad: the page of downloads has the command."
        )
    return "\n".join([*lines, said])


def _typed_lines(error: BaseException) -> Iterator[str]:
    for frame in traceback.extract_tb(error.__traceback__):
        if frame.filename.startswith("<ipython-input"):
            where = "" if frame.name == "<module>" else f", in {frame.name}"
            yield f"Line {frame.lineno}{where}: {frame.line}"
