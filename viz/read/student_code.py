"""Running a student's engine: quietly, not for ever, and with a note of each line that ran.

Python's tracing does this with no thread, so it works in a browser too. The other half of this
file finds what a value holds, whatever the engine calls its attributes.
"""

import dis
import gc
import io
import linecache
import math
import sys
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import lru_cache
from types import CodeType, FrameType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ...core.sites import Line
from ..model.graph import SourceLine
from .time_limit import TooSlow

LIBRARIES = {*sys.stdlib_module_names, "numpy", "minigrad"}
PLAIN = (str, int, float, type(None), np.generic, np.ndarray, type, ModuleType)  # hold no values
TURNS = 16  # the clock starts when a line has run this often, so that a slow import is no loop

Place = tuple[CodeType, int]  # a function, and the number of a line in it


@runtime_checkable
class Value(Protocol):
    """The least that a student's class has."""

    data: Any
    grad: Any

    def backward(self) -> Any: ...


def is_value(thing: Any) -> bool:
    """As `isinstance(thing, Value)`, which takes a hundred times as long."""
    return hasattr(type(thing), "backward") and hasattr(thing, "data") and hasattr(thing, "grad")


def line_of(place: Place) -> SourceLine:
    file, number = place[0].co_filename, place[1]
    text = linecache.getline(file, number).rstrip()
    return SourceLine(file, number, text, str(Line(file, number, "")))


@contextmanager
def silently() -> Iterator[None]:
    """A student's code then prints nothing, warns of nothing, and stops at no breakpoint."""
    hook, sys.breakpointhook = sys.breakpointhook, lambda *_, **__: None
    quiet, sink = warnings.catch_warnings(action="ignore"), io.StringIO()
    try:
        with redirect_stdout(sink), redirect_stderr(sink), quiet, np.errstate(all="ignore"):
            yield
    finally:
        sys.breakpointhook = hook


class Run:
    """One call into the engine. If that fails, `error` says how, and `at` says where."""

    def __init__(
        self, engine: type, call: Callable[[], Any], seconds: float, deepest: float = math.inf
    ) -> None:
        self.lines = Counter[Place]()  # how often each ran
        self.error, self.at = "", list[Place]()  # the outermost call is first
        self.stopped = False
        self.raised: type[BaseException] | None = None
        self.depth = self._calls = 0  # the most calls that were open at once, and those now
        self._engine, self._seconds, self._deepest, self._start = engine, seconds, deepest, 0.0
        earlier = sys.gettrace()  # a debugger's, perhaps
        with silently():
            try:
                sys.settrace(self._trace)
                call()
            except TooSlow as stop:
                self.error, self.stopped = str(stop) or "it was stopped in an endless loop", True
            except (Exception, SystemExit) as error:
                self.error, self.raised = f"{type(error).__name__}: {error}"[:300], type(error)
                calls = traceback.walk_tb(error.__traceback__)
                self.at = [(f.f_code, number) for f, number in calls if is_students(f, engine)]
                if self.raised is RecursionError:  # where it goes round, and not where it ran out
                    self.at = [place for place, n in Counter(self.at).items() if n > 10] or self.at
            finally:
                sys.settrace(earlier)

    def _trace(self, frame: FrameType, event: str, _: Any) -> Any:
        if event == "call":
            if not is_students(frame, self._engine):
                return None
            frame.f_trace_opcodes = _spins(frame.f_code)
            self._calls += 1
            self.depth = max(self.depth, self._calls)
            if self._calls > self._deepest and frame.f_code.co_name == "backward":
                raise RecursionError("backward() calls itself, over and over")
        elif event == "return":
            self._calls -= 1
        place = frame.f_code, frame.f_lineno
        if event in ("line", "opcode"):
            self.lines[place] += 1
        if self.lines[place] >= TURNS:
            self._start = self._start or time.process_time()
            spent = time.process_time() - self._start
            if self.lines[place] < 4 * TURNS and _is_swollen(frame):
                spent = math.inf
            if spent > self._seconds:
                # Wait for the head of the loop, where a bare `except:` in it cannot catch us.
                self.at = self.at or [self._loop(frame)]
                if [place] == self.at or spent > 1.5 * self._seconds:
                    raise TooSlow
        return self._trace

    def _loop(self, frame: FrameType) -> Place:
        """The first busy line of the outermost function that has one."""
        busy = [place for place, runs in self.lines.items() if runs > max(self.lines.values()) / 10]
        codes = [code for code, _ in stack_at(frame, self._engine)]
        return next((place for code in codes for place in busy if place[0] is code), busy[0])


@lru_cache(maxsize=256)
def _spins(code: CodeType) -> bool:
    """`while True: pass` is one jump to itself, so Python never says that a new line has begun."""
    return any(
        each.opcode in dis.hasjrel and each.argval == each.offset
        for each in dis.get_instructions(code)
    )


def _is_swollen(frame: FrameType) -> bool:
    """A list that doubles at each turn would use up the memory before the time."""
    return any(type(x) in (list, tuple, str) and len(x) > 10**7 for x in frame.f_locals.values())


def is_students(frame: FrameType, engine: type) -> bool:
    module = str(frame.f_globals.get("__name__"))
    installed = module.split(".")[0] in LIBRARIES or module.startswith("namedtuple_")
    installed = installed or "site-packages" in frame.f_code.co_filename
    return not installed or any(module == each.__module__ for each in engine.__mro__)


def stack_at(frame: FrameType | None, engine: type) -> list[Place]:
    """The student's lines that led here, from the start of the run on."""
    places = []
    while frame and frame.f_code is not Run.__init__.__code__:
        places += [(frame.f_code, frame.f_lineno)] if is_students(frame, engine) else []
        frame = frame.f_back
    return places[::-1]


def attributes(thing: Any) -> dict[str, Any]:
    """What it stores, in its `__dict__` or in slots."""
    kind: type = type(thing)
    stored = {name: getattr(thing, name) for name in _slots(kind) if hasattr(thing, name)}
    return stored | getattr(thing, "__dict__", {})


@lru_cache(maxsize=8)
def _slots(kind: type) -> list[str]:
    members = (pair for each in kind.__mro__ for pair in vars(each).items())
    return [name for name, member in members if isinstance(member, MemberDescriptorType)]


def values_in(thing: Any, depth: int = 5) -> Iterator[Any]:
    """The values that this is or holds: in a container, in a closure, or in a small object."""
    if isinstance(thing, PLAIN):
        return
    if is_value(thing):
        yield thing
        return
    if isinstance(thing, FunctionType):
        parts = [*(thing.__defaults__ or ()), *(thing.__closure__ or ())]
    else:  # the collector knows what anything holds, and runs none of its code
        parts = gc.get_referents(thing)
    for part in parts if depth else ():
        yield from values_in(part, depth - 1)


def values_behind(*roots: Any) -> list[Any]:
    """These, and every value that they hold, however far back."""
    found, stack = {}, list(roots)
    while stack:
        if id(value := stack.pop()) not in found:
            found[id(value)] = value
            stack += (x for held in attributes(value).values() for x in values_in(held))
    return list(found.values())
