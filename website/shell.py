"""IPython for the page's Python (see runtime.py). It sends whatever a cell shows, as parts.

live/parts.js shows them. They are those of kernel.py, but for plots, and "printed", "error",
"verdict", "file" and "clear".
"""

import errno
import io
import re
import sys
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from typing import Any

import ipywidgets
from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.formatters import DisplayFormatter
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from minigrad.course import marking, widgets
from minigrad.viz.widgets.picture import Picture
from minigrad.viz.widgets.stepper import Stepper

from . import PARTS, Part
from .controls import state_of

LIMITS = {"parts": 200, "verdicts": 200, "prints": 10_000, "letters": 200_000}  # for one run
TOO_MUCH = "That is too much to show, so the rest of the output is left out."
NO_CONTROL = "In this page, a control works only inside explore(...)."
NO_SYSTEM = "Code in this page cannot ask for input, start a program or install a package."
IMPORTS = {"mg": "import minigrad as mg", "np": "import numpy as np"}
IMPORTS |= {name: f"from minigrad import {name}" for name in ("viz", "nn", "optim", "func")}
NO_PACKAGE = (
    "This page has Python, NumPy and minigrad. Plots, mg.save, PyTorch and other packages need "
    "minigrad on your own computer: see Downloads, in the menu."
)


class Screen(io.TextIOBase):
    """One run's output. It is sent at once, so that an endless loop's first lines are seen."""

    encoding = "utf-8"

    def __init__(self, send: Callable[[Part], None]) -> None:
        self.send, self.room = send, dict(LIMITS)
        self.panels: list[Any] = []

    def write(self, text: str) -> int:
        self.show({"kind": "printed", "says": re.sub(r"\x1b\[[\d;]*m", "", text)})  # no colours
        return len(text)

    def show(self, *parts: Part) -> None:
        for part in parts:
            if part["kind"] == "verdict" and self.room["verdicts"] > 0:
                self.room["verdicts"] -= 1  # apart, so that prints in an answer cannot hide it
                self.send(part)
            elif not self.is_full:
                self.room["prints" if part["kind"] in ("printed", "clear") else "parts"] -= 1
                text, letters = part.get("says", ""), self.room["letters"]
                self.room["letters"] -= len(text)
                self.send(part | {"says": text[:letters]})
                if self.is_full:
                    self.send(error_part(TOO_MUCH))

    @property
    def is_full(self) -> bool:
        return min(self.room["parts"], self.room["prints"], self.room["letters"]) <= 0


class Formatter(DisplayFormatter):
    """`display` calls this, and so does a panel, for what it draws."""

    def format(self, obj: Any, include: Any = None, exclude: Any = None) -> Any:
        return {PARTS: self.parts_of(obj)}, {}

    def parts_of(self, thing: Any) -> list[Part]:
        if isinstance(thing, Stepper):
            state = {"recording": thing._recording, "index": thing.index, "predict": thing._predict}
            return [{"kind": "stepper", "player": thing._player, "state": state}]
        if isinstance(thing, Picture):
            return [{"kind": "picture", "html": thing._html()}]
        if isinstance(thing, marking.Verdict):
            return [{"kind": "verdict", **verdict_data(thing)}]
        if isinstance(thing, widgets.Panel):
            panels = Shell.instance().screen.panels
            panels += [thing] * (thing not in panels)
            return [panel_part(thing, panels.index(thing))]
        if isinstance(thing, ipywidgets.Box):
            return [part for child in thing.children for part in self.parts_of(child)]
        if isinstance(thing, ipywidgets.Widget):
            return [error_part(NO_CONTROL)]
        return parts_in(super().format(thing)[0])  # type: ignore[no-untyped-call]


class Publisher(DisplayPublisher):
    def publish(self, data: Any, *_: Any, **__: Any) -> None:
        Shell.instance().screen.show(*parts_in(data))

    def clear_output(self, wait: bool = False) -> None:
        Shell.instance().screen.show({"kind": "clear"})


class LastValue(DisplayHook):
    """Shows a cell's value, but does not keep it in `Out`, where it would hold on to its graph."""

    def __call__(self, result: Any = None) -> None:
        shell: Any = Shell.instance()
        if result is not None and not shell.displayhook.semicolon_at_end_of_expression(shell.code):
            shell.screen.show(*shell.display_formatter.parts_of(result))


class Shell(InteractiveShell):
    screen: Screen
    code: str

    def init_display_formatter(self) -> None:
        self.display_formatter = Formatter(parent=self)

    def showtraceback(self, *_: Any, **__: Any) -> None:
        """`run` shows a shorter one."""

    showsyntaxerror = showindentationerror = showtraceback

    def run(self, code: str, screen: Screen) -> str:
        """Return the error in a line, if there was one."""
        self.code, self.screen = code, screen
        stream: Any = screen
        with redirect_stdout(stream), redirect_stderr(stream):
            result = self.run_cell(code)  # type: ignore[no-untyped-call]
        if (error := result.error_before_exec or result.error_in_exec) is None:
            return ""
        screen.send(error_part(_explained(error)))
        return re.sub("<ipython-input.*>, ", "", f"{type(error).__name__}: {error}")[:300]


def start_shell() -> Shell:
    config = Config(HistoryManager=Config(enabled=False))
    classes = {"display_pub_class": Publisher, "displayhook_class": LastValue}
    shell = Shell.instance(config=config, ipython_dir="/tmp", **classes)
    shell.user_ns.update(exit=sys.exit, quit=sys.exit)  # IPython's own need a terminal or a kernel
    return shell


def error_part(text: str) -> Part:
    return {"kind": "error", "says": text[: LIMITS["letters"]]}


def verdict_data(verdict: marking.Verdict) -> dict[str, str]:
    """As the page shows it, and keeps it."""
    return {"status": verdict.status, "text": repr(verdict)}


def panel_part(panel: Any, number: int) -> Part:
    row, output = panel.children
    parts = []
    for each in output.outputs:
        failed = each["output_type"] == "error"
        parts += [error_part(each["traceback"][-1])] if failed else parts_in(each["data"])
    return {"kind": "panel", "number": number, "parts": parts, **state_of(row.children)}


def parts_in(data: dict[str, Any]) -> list[Part]:
    """The best of the forms that IPython has made of a thing."""
    if PARTS in data:
        return data[PARTS]
    if data.get("text/html") == widgets.CURTAIN:  # the page has its own
        return []
    if markup := data.get("text/html") or data.get("image/svg+xml"):
        return [{"kind": "html", "html": markup}]
    if "text/markdown" in data:
        return [{"kind": "markdown", "says": data["text/markdown"]}]
    return [{"kind": "text", "says": data["text/plain"]}] if "text/plain" in data else []


def _explained(error: BaseException) -> str:
    """The error, after the last few typed lines that led to it."""
    lines = [
        f"Line {frame.lineno}{f', in {frame.name}' * (frame.name != '<module>')}: {frame.line}"
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename.startswith("<ipython-input")
    ]
    said = "".join(traceback.format_exception_only(error)).rstrip()
    said = re.sub(r'^ *File "<ipython-input.*>", line', "Line", said)  # as a SyntaxError begins
    return "\n".join([*lines[-10:], said, *_advice(error)])


def _advice(error: BaseException) -> list[str]:
    if isinstance(error, NameError) and error.name in IMPORTS:
        return [f"Is this line missing? {IMPORTS[error.name]}"]
    if isinstance(error, OSError) and (error.errno == errno.EIO or str(error) == "Not available"):
        return [NO_SYSTEM]
    return [NO_PACKAGE] * isinstance(error, ModuleNotFoundError)
