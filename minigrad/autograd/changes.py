"""Changes that must not be left half made, and changes that a checkpoint must be able to undo."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from ..core.modes import Scope, add_setting, current, finish

Change: TypeAlias = Callable[[], object]  # making it twice is the same as making it once
Snapshot: TypeAlias = Callable[[], Change]  # gives the change back to how something is now

add_setting("journal", None)


def change_each(items: Iterable[Any], prepare: Callable[[Any], Change]) -> None:
    """Change every item, even if Ctrl+C comes. `prepare` itself must change nothing."""
    todo = [[item, None] for item in items][::-1]

    def rest() -> None:
        while todo:
            todo[-1][1] = change = todo[-1][1] or prepare(todo[-1][0])
            change()
            todo.pop()

    finish(rest)


class Journal:
    """How to undo what the code in a scope has done to things that were made outside it."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.outer: Journal | None = current.mode.journal
        self.entries: list[tuple[Snapshot, Change]] = []

    def covers(self, scope: Scope | None) -> bool:
        while scope is not None and scope is not self.scope:
            scope = scope.parent
        return scope is not None

    def undoing(self) -> list[Change]:
        return [undo for _, undo in reversed(self.entries)]


def changing(made_in: Scope | None, snapshot: Snapshot) -> None:
    """Say that something is about to change, which was made in this scope."""
    journal = current.mode.journal
    while journal is not None and not journal.covers(made_in):
        journal.entries.append((snapshot, snapshot()))
        journal = journal.outer
