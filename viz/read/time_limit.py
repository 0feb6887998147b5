"""A time limit for a student's code, so that an endless loop does not hold up the notebook."""

import ctypes
import itertools
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class TooSlow(BaseException):
    """Not an Exception, so that the student's own `except Exception` lets it through."""


if sys.platform != "emscripten":

    @contextmanager
    def at_most(seconds: float) -> Iterator[None]:
        """Raise `TooSlow` inside the block, once it has worked that long.

        Time counts only if it passes both on the clock and on the processor. So neither a busy
        machine nor many threads use it up early.
        """
        clock, processor = time.monotonic(), time.process_time()
        worker, done = ctypes.c_ulong(threading.get_ident()), threading.Event()

        def watch() -> None:
            while not done.wait(0.1):
                if min(time.monotonic() - clock, time.process_time() - processor) > seconds:
                    # A signal would not do: Windows has no alarm, and Ctrl+C may be switched off.
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(worker, ctypes.py_object(TooSlow))
                    return

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            done.set()
            watcher.join()

else:  # a browser, whose Python has no threads
    TOOL, JUMP = 4, sys.monitoring.events.JUMP  # no debugger or profiler has this number
    deadlines: list[float] = []  # of the blocks that are open
    jumps = itertools.count()

    def look_at_the_clock(code: object, start: int, end: int) -> object:
        if end > start:  # not a loop, so Python need not tell of this jump again
            return sys.monitoring.DISABLE
        if next(jumps) % 16 == 0 and time.monotonic() > (first := min(deadlines)):  # it is slow
            deadlines[deadlines.index(first)] = float("inf")  # so that tidying up can finish
            raise TooSlow
        return None

    sys.monitoring.use_tool_id(TOOL, "minigrad")
    sys.monitoring.register_callback(TOOL, JUMP, look_at_the_clock)

    @contextmanager
    def at_most(seconds: float) -> Iterator[None]:
        """The same, by looking at the clock as loops turn. A browser has no processor time."""
        deadlines.append(time.monotonic() + seconds)
        sys.monitoring.set_events(TOOL, JUMP)
        try:
            yield
        finally:
            sys.monitoring.set_events(TOOL, JUMP if len(deadlines) > 1 else 0)
            deadlines.pop()
