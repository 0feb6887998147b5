"""What the current thread is doing: whether it records a graph, and who wraps the two seams.

PyTorch calls the first part grad mode.
"""

import threading
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any


class Scope:
    """A labelled stretch of the forward pass: a module's call, a branch, one turn of a loop."""

    __slots__ = ("details", "kind", "label", "parent")

    def __init__(self, kind: str, label: str, details: dict[str, Any]) -> None:
        self.kind, self.label, self.details = kind, label, details
        self.parent: Scope | None = current.mode.scope


# Each thread's settings start as these. dispatch.py adds `apply`, and backward.py `run_pass`.
DEFAULTS: dict[str, Any] = {"grad_enabled": True, "scope": None, "accumulator": "eager"}


class _Current(threading.local):
    def __init__(self) -> None:  # runs once in each thread
        self.mode = SimpleNamespace(**DEFAULTS)


current = _Current()


def add_setting(name: str, default: Any) -> None:
    DEFAULTS[name] = vars(current.mode)[name] = default


def finish(change: Callable[[], object]) -> None:
    """Make a change that is safe to make twice, and see it through even if Ctrl+C comes."""
    try:
        change()
    except (KeyboardInterrupt, SystemExit):
        finish(change)
        raise
