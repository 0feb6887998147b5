"""A node is one run of an op, remembered for the backward pass.

It points at its inputs' metadata, and saves only the values that its rules will read. Nothing
points forward, so a graph has no cycles and dies with its last tensor. PyTorch calls a node a
grad_fn, and Paddle a GradNode.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import ref

from .devices import Array, Shape
from .modes import Scope
from .sites import Line, Site, line_at, user_site

OUT = -1  # the position of the output, among the values that a node saves

clock = itertools.count()  # numbers nodes and writes, so a node is always later than its inputs


class FreedGraphError(RuntimeError):
    """An earlier backward pass freed the values that this one needs."""


class ChangedInPlaceError(RuntimeError):
    """A value that the backward pass needs was overwritten."""


class Version:
    """Counts the in-place writes to one piece of memory. A tensor shares it with its views."""

    __slots__ = ("count", "owner", "savers", "scope", "sequence", "site")

    def __init__(self, savers: set[ref[Saved]] | None = None) -> None:
        self.count = 0
        self.sequence = -1  # the time of the last write, on the clock
        self.scope: Scope | None = None  # where the user made this memory
        self.owner: Any = None  # if it is a .grad, a weak reference to the metadata that holds it
        self.savers = savers  # of a leaf: what live nodes have saved, for writes through `.data`

    def count_write(self) -> None:
        self.count += 1
        self.site: Any = user_site()
        self.sequence = last_write.sequence = next(clock)


# Its `sequence` is the time of the latest write to any tensor. What a later node saved is intact.
last_write = Version()


class Saved:
    """An array that a rule will read, and how often its memory had been written by then."""

    __slots__ = ("__weakref__", "count", "data", "version")

    def __init__(self, data: Array, version: Version) -> None:
        self.data = data
        self.version = version
        self.count = version.count
        if version.savers is not None:
            version.savers.add(ref(self, version.savers.discard))

    @property
    def held(self) -> bool:
        return self.data is not None


@dataclass(slots=True)
class Plan:
    """What a node must do, given which of its inputs need a gradient."""

    edges: Sequence[int] = ()  # the positions of those inputs
    rules: Sequence[Any] = ()  # the rules that give their gradients
    saves: Sequence[int] = ()  # the positions of the values that those rules read


class Node:
    """`op` ran on `inputs`: the metadata of each operand, or a plain number.

    A leaf's node has no op and an empty plan: gradients end there.
    """

    __slots__ = (
        *("op", "inputs", "plan", "settings", "saved", "freed", "sequence", "scope"),
        *("_code", "_offset", "__weakref__"),
    )

    def __init__(
        self,
        op: Any,
        inputs: Sequence[Any],
        plan: Plan,
        settings: Any = None,
        site: Any = (None, 0),
        scope: Scope | None = None,
    ) -> None:
        self.op = op
        self.inputs = inputs
        self.plan = plan
        self.settings = settings
        self.saved: dict[int, Saved] = {}  # by position
        self.freed = False
        self.sequence = next(clock)
        self._code, self._offset = site  # apart, so the collector has one object fewer to walk
        self.scope = scope

    @property
    def edges(self) -> Sequence[int]:
        return self.plan.edges

    @property
    def name(self) -> str:
        return "leaf" if self.op is None else self.op.name

    @property
    def site(self) -> Site:
        return self._code, self._offset

    @property
    def line(self) -> Line:
        """The user's line that made this node."""
        return line_at(self.site)

    @property
    def next_functions(self) -> tuple[tuple[Node | None, int], ...]:
        """For each operand, the node and output slot that its gradient goes to."""
        ends = {at: (self.inputs[at].node, self.inputs[at].slot) for at in self.edges}
        return tuple(ends.get(at, (None, 0)) for at in range(len(self.inputs)))

    # What a rule may ask for: a saved value, an input's shape, or a setting.

    def read(self, position: int) -> Any:
        """A saved value, provided that it is still what the forward pass saw."""
        saved = self.saved.get(position)
        if self.freed or (saved is not None and saved.version.count != saved.count):
            self.check(position)
        return self.inputs[position] if saved is None else saved.data  # numbers are not saved

    def shape(self, position: int) -> Shape:
        return getattr(self.inputs[position], "shape", ())  # a number has none

    def setting(self, name: str) -> Any:
        return self.settings[name]

    def saved_name(self, position: int) -> str:
        return "out" if position < 0 else self.op.input_name(position)

    def check(self, position: int) -> None:
        if self.freed:
            raise FreedGraphError(
                f"Backward cannot go through {self.name} a second time: the first pass freed the "
                f"values that it had saved.\n  made at {self.line}\nRun the forward pass again, "
                "or pass retain_graph=True to the first backward()."
            )
        saved = self.saved.get(position)
        if saved is not None and saved.version.count != saved.count:
            raise ChangedInPlaceError(
                f"{self.name} saved {self.saved_name(position)!r} for the backward pass, and it "
                f"was then changed in place.\n  saved as version {saved.count} at {self.line}\n"
                f"  now version {saved.version.count}, written at {line_at(saved.version.site)}\n"
                "Write to a .clone(), use the out-of-place form (y = y + 1), or write after "
                "backward()."
            )

    def free(self) -> None:
        """Let go of the saved values."""
        self.freed = True
        if self.saved:
            for saved in self.saved.values():
                saved.data = None

    def __repr__(self) -> str:
        return f"<{self.name} node>"
