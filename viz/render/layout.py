"""Running Graphviz, which pygraphviz bundles, so that none need be installed.

It runs in a child process: there it can be stopped when it takes too long, and if it crashes the
student's kernel lives on. Starting a process costs more than a small layout, so one is kept.
A browser has no processes, so there the page brings a Graphviz of its own, to `draw_with`.
"""

import atexit
import base64
import errno
import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from time import monotonic
from typing import Any

TIME_LIMIT = 60  # seconds
HERE = Path(__file__).absolute().parent


@contextmanager
def _allowing_a_dead_child() -> Iterator[None]:
    """Writing to a process that has ended is a broken pipe, or on Windows, an invalid argument."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise


class Worker:
    """The process that runs worker.py. It starts when it is needed, and again after it ends."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.process: Any = None

    def start(self) -> None:
        # The child finds packages where we do, but not in the folder with the student's own files.
        paths = [os.path.abspath(path) for path in sys.path if path not in ("", ".")]
        paths.sort(key=lambda path: not path.startswith((sys.prefix, sys.base_prefix)))
        matplotlib: Any = find_spec("matplotlib")
        self.process = subprocess.Popen(
            [sys.executable, "-I", HERE / "worker.py", *paths],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=Path(matplotlib.origin).parent,  # where spare-fonts.conf looks for DejaVu
            env=os.environ | {"FONTCONFIG_FILE": str(HERE / "spare-fonts.conf")},
        )

    def draw(self, source: str, format: str, deadline: float) -> bytes | None:
        """None if the time ran out."""
        if (seconds := deadline - monotonic()) <= 0:
            return None
        try:
            if self.process is None or self.process.poll() is not None:
                self.stop()
                self.start()
            with _allowing_a_dead_child():  # its output says why it ended
                self.process.stdin.write(json.dumps([source, format, seconds]).encode() + b"\n")
                self.process.stdin.flush()
            said = []
            for line in self.process.stdout:
                if line.startswith(b"\0") and line.endswith(b"\n"):
                    return base64.b64decode(line[1:])
                said.append(line)
            status = self.process.wait()
        except BaseException:  # or the next graph would get this one's drawing
            self.stop()
            raise
        if monotonic() >= deadline:
            return None
        reason = b"".join(said).decode(errors="replace").strip()[-1000:]
        raise RuntimeError(f"Graphviz could not draw this (exit {status}).\n{reason}")

    def stop(self) -> None:
        process, self.process = self.process, None
        if process is not None:
            process.kill()
            with _allowing_a_dead_child(), process:  # closes its pipes, and waits for it
                pass

    def disown(self) -> None:
        """After a fork, the process is still the parent's, and so is whoever held the lock."""
        process, self.process, self.lock = self.process, None, threading.Lock()
        if process is not None:
            process.stdin.raw.close()  # with no flush: half a request may be in the buffer
            process.stdout.raw.close()
            process.poll()  # it learns that it has no child to wait for


class InProcess(Worker):
    """A Graphviz that is a function from DOT to SVG. A layout that has begun cannot be stopped."""

    def __init__(self, to_svg: Callable[[str], str]) -> None:
        super().__init__()
        self.to_svg = to_svg

    def draw(self, source: str, format: str, deadline: float) -> bytes | None:
        if format != "svg":
            raise ValueError(f"Graphviz cannot make a .{format} in a browser. Save it as .svg.")
        # With no fonts, it has widths for a few common names, but cannot choose from a list.
        source = re.sub(r'\b(fontname="[^",]*),[^"]*"', r'\1"', source)
        return self.to_svg(source).encode() if monotonic() < deadline else None


_worker = Worker()
atexit.register(_worker.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_worker.disown)


def draw_with(to_svg: Callable[[str], str]) -> None:
    global _worker
    _worker = InProcess(to_svg)


def render(source: str, format: str) -> bytes:
    """Lay out DOT, and draw it as "svg", "png" or "pdf"."""
    drawings = render_many([source], TIME_LIMIT, format)
    if not drawings:
        raise TimeoutError(
            f"Graphviz did not finish laying out this graph in {TIME_LIMIT} seconds. Many long "
            "edges are the usual cause. Draw an earlier result, or run fewer steps."
        )
    return drawings[0]


def render_many(sources: list[str], seconds: float, format: str = "svg") -> list[bytes]:
    """A drawing of each DOT source in turn, for as many as were finished in time."""
    drawings = []
    with _worker.lock:
        deadline = monotonic() + seconds
        for source in sources:
            if (drawing := _worker.draw(source, format, deadline)) is None:
                break
            drawings.append(drawing)
    return drawings
