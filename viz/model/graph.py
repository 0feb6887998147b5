"""A graph as plain data: a box for each value, an edge for each operand, and frames around them.

These records hold text and numbers, so they keep no tensor alive, and later stages can filter or
merge them freely.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .numbers import Numbers
from .summaries import Shape, Summary

FIRST_BOXES = 60  # a larger graph is folded
MAX_BOXES = 10_000  # in one picture, however far it is unfolded
CHANGED = "changed since it was used"  # a note on a box
FEW = 64  # elements, whose norm plain Python finds sooner than NumPy


class Limit(NamedTuple):
    """How large a graph may be, and what to tell someone whose graph is larger."""

    boxes: float = math.inf
    way_out: str = ""

    def check(self, boxes: int, edges: int = 0) -> None:
        if boxes > self.boxes or edges > 2 * self.boxes:
            raise ValueError(
                f"This is too large to draw: it has more than {self.boxes:,} boxes or "
                f"{2 * self.boxes:,} edges. {self.way_out}"
            )


FOLDABLE = Limit(
    1_000_000,
    "Draw an earlier result, run fewer steps, or .detach() the part that you do not need to see.",
)


class SourceLine(NamedTuple):
    """A place in the user's code.

    The doctor takes ops with equal places for turns of one loop. So a reader that does not know an
    op's place should leave the rest empty, and give each op an `offset` of its own.
    """

    file: str = ""
    number: int = 0
    text: str = ""
    place: str = ""  # "line 3 of a cell"
    offset: int = 0  # tells two calls on one line apart
    span: tuple[int, ...] | None = None  # the line and column at which the call starts, and ends

    def __str__(self) -> str:
        return f"{self.place}: {self.text}" if self.text else self.place


NOWHERE = SourceLine()


@dataclass
class Frame:
    """A stretch of the forward pass that has a border drawn around it.

    `kind` is "module", "cond", "while", "turn", "checkpoint", or "rule" for one run of a gradient
    rule. Folding adds "repeat". `title` and `detail` are what the picture says.
    """

    id: str
    kind: str
    label: str  # the same for every call: a module's class, or a rule's op
    parent: str | None
    depth: int
    title: str
    detail: str = ""
    source: SourceLine = NOWHERE
    path: str = ""  # of a module, from the user's variable: "model.encoder"
    built_in: bool = False  # one of the engine's own layers, whose name says more than its ops
    skipped: str = ""  # of a cond: the arm that did not run
    module: Callable[[], Any] | None = None  # a weak reference to the one that was called

    # A reader leaves these alone. They name the module's layers that will not learn.
    frozen: Sequence[str] = ()
    unreached: Sequence[str] = ()

    @property
    def is_layer(self) -> bool:
        """Whether the engine chose the ops in it. The user chooses what is in a Sequential."""
        return self.built_in and self.label != "Sequential"


def frames_around(frame: str | None, frames: dict[str, Frame]) -> list[str]:
    """From the outermost to `frame` itself."""
    return [] if frame is None else [*frames_around(frames[frame].parent, frames), frame]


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
class SlotRow:
    """A tensor array, at the moment of one write or read."""

    array: str
    slot: int
    verb: str
    cells: list[tuple[str, str]]  # text, and "used" (by this node), "written" or "empty"


@dataclass
class Hidden:
    """What a folded box stands for. The box's own value and gradient are those of `out`."""

    members: list[str]  # the boxes that it hides, in the order of the forward pass
    out: str  # the last result among those, or else the first of them
    ops: int
    last: str  # the name of its last result, if it has one
    contents: str  # its commonest ops
    leaves: int
    elements: int  # of those leaves
    parameters: bool  # whether all the leaves are a module's
    leaf_gradient: float | None  # the norm of all their gradients
    nonfinite: list[str]  # the first few boxes with nan or inf, in a value or a gradient
    masked: bool  # whether some infinities come from a mask, and so are no fault
    all_seen: bool  # False if the engine has let some value go
    norms: list[float | None]  # of the gradient of each member
    detached: list[str]  # the values that were cut off from their past
    frozen: Sequence[str] = ()  # as in a frame
    unreached: Sequence[str] = ()
    built_in: bool = False


@dataclass(slots=True, eq=False)
class Box:
    """One value. Its `id` is a word of letters, digits and underscores that does not start with g.

    `kind` is "leaf", "result", "constant", "number", "token" (it ties a tensor array to a block),
    or one of two that are no part of the graph: "cut", what lies beyond a `detach`, and "ghost",
    the arm of a cond that did not run. Folding adds "folded", and "stub" for what enters a fold
    that is drawn on its own.
    """

    id: str
    name: str
    kind: str
    named: bool = True  # False if the name is an expression, and not a variable
    op: str = ""  # minigrad's name for what it does, which folds and the doctor go by: "add"
    label: str = ""  # what the picture calls that: "add_", "AddBackward0", or "leaf"
    shape: Shape = ()
    dtype: str = ""
    device: str = "cpu"
    source: SourceLine = NOWHERE
    sequence: int = -1  # when its node was made, or -1 for data that never had one
    part: int | None = None  # which of its node's results it is, if there are several
    told_in_full: bool = True  # False if its op may have had arguments that the graph lacks
    order: int = 0  # n, if the backward pass of an n-th derivative made it
    frame: str | None = None  # the innermost around it
    slots: SlotRow | None = None
    parameter: bool = False  # a module's parameter or buffer
    requires_grad: bool = False
    ran: bool = False  # of a result: a backward pass is known to have gone through it
    freed: bool = False  # and freed what it saved
    finite: bool | None = True  # value and gradient; None if the value is not kept
    infinite: bool = False  # its value has an infinity, and it has no other fault
    gradient_norm: float | None = None  # None if it has no gradient, or that was not kept

    # These are slow to find, so they wait for `Reader.fill`.
    settings: str = ""
    value: Summary | None = None
    gradient: Summary | None = None  # None if it takes no gradient
    notes: Sequence[str] = ()
    saved: list[SavedValue] | None = None  # None if it is not a result

    # A reader leaves these alone.
    hidden: Hidden | None = None
    mark: str = ""  # a box with a mark is lit, and shows this text

    @property
    def line(self) -> str:
        return str(self.source)

    @property
    def changed(self) -> bool:
        """Whether its value is not the one that was used, after a write that made no node."""
        return CHANGED in self.notes

    @property
    def is_leaf(self) -> bool:
        return self.kind in ("leaf", "constant")

    @property
    def members(self) -> list[str]:
        """The boxes that it stands for: those that it hides, or else itself."""
        return self.hidden.members if self.hidden else [self.id]

    @property
    def out(self) -> str:
        """The box whose value and gradient it shows."""
        return self.hidden.out if self.hidden else self.id

    @property
    def recomputed(self) -> list[str]:
        """The names of its saved values that are not held."""
        return list(dict.fromkeys(each.name for each in self.saved or () if each.recomputed))

    def note_health(self, value: Numbers | None, gradient: Numbers | None) -> None:
        """Set all that a fold needs to know of its numbers."""
        self.finite = None if value is None else value.finite
        self.infinite = value is not None and not self.finite and value.norm == math.inf
        if gradient is not None and not gradient.finite:
            self.finite = self.infinite = False
        if gradient is None or gradient.is_none:
            return
        if gradient.whole and not gradient.sparse and math.prod(self.shape) <= FEW:
            self.gradient_norm = math.hypot(*gradient.array.ravel().tolist())
        else:
            self.gradient_norm = gradient.norm


@dataclass(slots=True)
class Edge:
    """`source` is operand number `position` of `target`. A cut is no operand, and has -1.

    Operands stand in the order of minigrad's op: for "linear", the input, the weight and the bias.
    """

    source: str
    target: str
    position: int
    kind: str  # "gradient", "constant", "cut", "token", or "ghost" from or round a skipped arm
    role: str = ""  # which operand, where the order matters
    broadcast: str = ""  # how the gradient gets back to the operand's shape
    owner: str = ""  # the box whose operand this is, if the edge ends at a fold instead


@dataclass
class Graph:
    """Each box stands after its operands, and the edges stand in the order of their targets."""

    boxes: list[Box]
    edges: list[Edge]
    output: str
    frames: list[Frame] = field(default_factory=list)  # each after its parent
    notes: list[str] = field(default_factory=list)  # what the legend says was left out
    is_part: bool = False  # of a larger graph, so `output` is only its last box
    is_trimmed: bool = False  # by a focus
    in_focus: list[str] = field(default_factory=list)  # frames to open, or boxes to show

    def look_of(self, box: Box) -> str:
        return "output" if box.id == self.output and not self.is_part else box.kind
