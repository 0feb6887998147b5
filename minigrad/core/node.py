"""A node is one run of an op, remembered for the backward pass.

It points at its inputs' metadata, and saves only the values that its rules will read. Nothing
points forward, so a graph has no cycles and dies with its last tensor. PyTorch calls a node a
grad_fn, and Paddle a GradNode.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from .devices import Array, Shape
from .meta import AutogradMeta, Version
from .modes import Scope
from .sites import Line, Site, line_at

if TYPE_CHECKING:
    from .op import Op, Rule

OUT = -1  # the position of the output, among the values that a node saves

clock = itertools.count()  # numbers nodes and writes, so a node is always later than its inputs


class FreedGraphError(RuntimeError):
    """An earlier backward pass freed the values that this one needs."""


class ChangedInPlaceError(RuntimeError):
    """A value that the backward pass needs was overwritten."""


class Saved:
    """An array that a rule will read, and how often its memory had been written by then."""

    __slots__ = ("count", "data", "version")
    region: Any = None  # the checkpoint that makes the array again when it is read, if any

    def __init__(self, data: Array, version: Version) -> None:
        self.data = data
        self.version = version
        self.count = version.count

    @property
    def held(self) -> bool:
        """Whether the array is in memory now."""
        return self.data is not None

    def keep_private_copy(self) -> None:
        self.data, self.version, self.count = self.data.copy(), Version(), 0


class Plan:
    """The inputs that want a gradient, the rules that give it, and the values that those read."""

    __slots__ = ("edges", "rules", "saves")

    def __init__(self, edges: Sequence[int], rules: Sequence[Rule], saves: Sequence[int]) -> None:
        self.edges, self.rules, self.saves = edges, rules, saves


NOTHING = Plan((), (), ())


class Node:
    """`op` ran on `inputs`: the metadata of each operand, or a plain number.

    `edges` are the positions of the inputs that need a gradient. `saved` is keyed by position
    too, with -1, -2, ... for the outputs. A leaf's node has no op: gradients end there.
    """

    in_place = False
    outputs: list[weakref.ref[AutogradMeta]]  # if it has several; weak, because they point here

    def __init__(
        self,
        op: Op | None,
        inputs: Sequence[Any],
        plan: Plan,
        settings: dict[str, Any],
        site: Site,
        scope: Scope | None,
    ) -> None:
        self.op = op
        self.inputs = inputs
        self.plan = plan
        self.settings = settings
        self.saved: dict[int, Saved] = {}
        self.sequence = next(clock)
        self.site = site
        self.scope = scope
        self.layouts: list[tuple[Shape, Any]] | None = None  # of each output, if it has several
        self.freed = False

    @property
    def edges(self) -> Sequence[int]:
        return self.plan.edges

    @property
    def order(self) -> int:
        """0 for a forward op, and n if the backward pass of an n-th derivative made it."""
        return 0 if self.scope is None else self.scope.order

    @property
    def name(self) -> str:
        return "leaf" if self.op is None else self.op.name + "_" * self.in_place

    @property
    def line(self) -> Line:
        """The user's line that made this node."""
        return line_at(self.site)

    @property
    def next_functions(self) -> tuple[tuple[Node | None, int], ...]:
        """For each operand, the node and output slot that its gradient goes to."""
        targets = {position: self.inputs[position] for position in self.edges}
        return tuple(
            (targets[position].node, targets[position].slot) if position in targets else (None, 0)
            for position in range(len(self.inputs))
        )

    def positions(self, key: int | slice) -> Sequence[int]:
        """The entries of `saved` that one parameter of a rule stands for."""
        if isinstance(key, slice):
            return range(len(self.inputs))[key]
        return range(OUT, OUT - len(self.layouts), -1) if key == OUT and self.layouts else (key,)

    def saved_name(self, position: int) -> str:
        assert self.op is not None
        return "out" if position < 0 else self.op.input_name(position)

    def read(self, position: int) -> Any:
        """A saved value, provided that it is still what the forward pass saw."""
        saved = self.saved.get(position)
        if self.freed or (saved is not None and saved.version.count != saved.count):
            self.check(position)
        return self.inputs[position] if saved is None else saved.data  # numbers are not saved

    def check(self, position: int) -> None:
        if self.freed:
            raise FreedGraphError(
                f"Backward cannot go through {self.name} a second time: the first pass freed the "
                f"values that it had saved.\n  made at {self.line}\nRun the forward pass again, "
                "or pass retain_graph=True to the first backward()."
            )
        saved = self.saved.get(position)
        if saved is not None and saved.version.count != saved.count:
            assert saved.version.site is not None
            raise ChangedInPlaceError(
                f"{self.name} saved {self.saved_name(position)!r} for the backward pass, and it "
                f"was then changed in place.\n  saved as version {saved.count} at {self.line}\n"
                f"  now version {saved.version.count}, written at {line_at(saved.version.site)}\n"
                "Write to a .clone(), use the out-of-place form (y = y + 1), or write after "
                "backward()."
            )

    def free(self) -> None:
        self.freed = True
        if self.saved:
            for saved in self.saved.values():
                saved.data = None

    def __repr__(self) -> str:
        return f"<{self.name} node>"
