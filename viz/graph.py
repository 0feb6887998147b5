"""A graph as plain data: a box for each value, and an edge for each operand.

With its frames and slots, this is all that a picture reads of the engine. The records hold text
and numbers, so they keep no tensor alive, and later stages can filter or merge them freely.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..core.devices import Shape
from .frames import Frame
from .slots import Slots
from .values import Summary

FIRST_BOXES = 60  # a larger graph is folded
MAX_BOXES = 10_000  # in one picture, however far it is unfolded

# Besides a summary, and None's summary, a value or a gradient may be one of these.
NOT_YET: Summary = {"kind": "not computed yet"}
NOT_KEPT: Summary = {"kind": "not kept"}


@dataclass
class SavedValue:
    """Something that a node kept for its rules."""

    name: str
    bytes: int
    version: int
    version_now: int
    freed: bool
    recomputed: bool = False  # a checkpoint dropped it, and will make it again


@dataclass
class Hidden:
    """What a folded box stands for. The box's own value and gradient are those of `last`."""

    ops: int
    last: str  # the name of its last result, if it has one
    contents: str  # its commonest ops
    leaves: int
    elements: int  # of those leaves
    parameters: bool  # whether all the leaves are a module's
    leaf_gradient: float | None  # the norm of all their gradients
    nonfinite: list[str]  # the first few boxes with nan or inf, in a value or a gradient
    all_seen: bool  # False if the engine has let some value go


@dataclass(slots=True)
class Box:
    """One value. `kind` is "leaf", "result", "constant", "number", "token" (it ties a tensor
    array to a block), or one of two that are no part of the graph: "cut", what lies beyond a
    `detach`, and "ghost", the arm of a cond that did not run. Folding adds "folded", and
    "stub" for what enters a fold that is drawn on its own."""

    id: str
    name: str
    kind: str
    named: bool = True  # False if we made the name up
    op: str = ""
    settings: str = ""
    shape: Shape = ()
    dtype: str = ""
    device: str = "cpu"
    value: Summary | None = None
    gradient: Summary | None = None  # None if it takes no gradient
    line: str = ""
    notes: Sequence[str] = ()
    saved: list[SavedValue] | None = None  # None unless asked for
    sequence: int = -1  # of its node
    order: int = 0
    frame: str | None = None  # the innermost around it
    slots: Slots | None = None
    recomputed: Sequence[str] = ()  # names of saved values that are not held
    parameter: bool = False  # a module's parameter or buffer
    finite: bool | None = True  # value and gradient; None if the value is not kept
    gradient_norm: float | None = None  # of a leaf
    hidden: Hidden | None = None
    mark: str = ""  # a box with a mark is lit, and shows this text


@dataclass(slots=True)
class Edge:
    """`source` is operand number `position` of `target`. A cut is no operand, and has -1."""

    source: str
    target: str
    position: int
    kind: str  # "gradient", "constant", "cut", "token", or "ghost" to and from a skipped arm
    role: str = ""  # which operand, where the order matters
    broadcast: str = ""  # how the gradient gets back to the operand's shape
    owner: str = ""  # the box whose operand this is, if the edge ends at a ghost instead


@dataclass
class Graph:
    """The boxes stand in forward order: each comes after its operands."""

    boxes: list[Box]
    edges: list[Edge]
    output: str
    frames: list[Frame] = field(default_factory=list)  # each after its parent
    notes: list[str] = field(default_factory=list)  # what the legend says was left out
