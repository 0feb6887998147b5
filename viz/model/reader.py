"""What an engine must supply, to be drawn, stepped through, diagnosed and plotted.

A reader is made from one output, answers questions about the graph behind it, and is then dropped.
Unlike its records, it keeps that graph alive. It changes no `.grad`, and frees nothing.

To add an engine, write a `Reader` under read/, and list it in `read.readers`.
"""

from collections.abc import Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from .graph import Box, Graph, Limit, SourceLine
from .numbers import Numbers
from .steps import PassSteps


@dataclass
class Training:
    """What earlier training steps have left on a parameter. The defaults say "not known"."""

    updates: int = 0  # writes to the parameter
    updated_between_uses: bool = False  # within this graph
    latest_pass: Numbers | None = None  # its gradient in the latest pass alone
    grad_writes: int = 0  # writes to its `.grad`, after the pass that made it
    last_added: bool = False  # whether the last of those was by backward()
    one_write_per_pass: bool = True  # or else each use of the parameter may count as a write


@dataclass
class ConstantGradient:
    """One call of `grad`, by its first output and input. Only what is in the graph has a box.

    It had no `create_graph`, so its result is a constant in any later graph.
    """

    line: SourceLine
    sequence: int  # every node up to this one came before the call
    output: Box | None
    input: Box | None
    results: list[Box]  # that input's gradient, and views of it


class Reader(Protocol):
    # Of a tensor, others use only `requires_grad` and `is_leaf`. Of a module, they use only
    # `named_parameters`, `named_buffers` and `named_modules`.
    tensor_type: ClassVar[type[Any]]
    module_type: ClassVar[type[Any]]
    keepdims: ClassVar[str] = "keepdims"  # how the engine spells this argument, for advice

    blind_spots: Collection[str] = ()  # what this version of the engine hides, as sentences

    graph: Graph
    boxes: dict[str, Box]  # the graph's, by id

    def __init__(self, output: Any, limit: Limit) -> None:
        """Make every box, edge and frame, and stop as soon as the graph passes the limit."""

    # For pictures

    def fill(self, box: Box) -> None:
        """Give a box its slow fields. Only the boxes that are shown are filled."""

    def box_of(self, tensor: Any) -> Box | None:
        """None if the output was not computed from this tensor."""

    @staticmethod
    def remembering() -> AbstractContextManager[Any]:
        """Within this, a forward pass keeps whatever more the engine's pictures can use."""

    # For the stepper and the doctor

    def backward(self, gradient: Any = None, whole: Collection[str] = ()) -> PassSteps:
        """The engine's own pass, from this seed. An error within the pass is its last step.

        The gradients of the boxes in `whole` are kept whole, however large they are.
        """

    def grad(self, box: Box) -> Numbers | None:
        """What earlier passes left: a leaf's `.grad`, or a result's gradient if it was kept."""

    # For the doctor

    def obstacle(self) -> tuple[Box, str, str] | None:
        """If a saved value is freed or overwritten: whose it is, what happened, and the fix."""

    def value(self, box: Box, recompute: int = 0) -> Numbers | None:
        """What the forward pass computed, if anything still holds it, as a saved value may.

        A reader may run up to `recompute` cheap ops again, to get back a value that was freed.
        """

    def settings(self, box: Box) -> dict[str, Any]:
        """Those of the op that made it, under minigrad's names: `axis`, `keepdims`."""

    def training(self, parameter: Box) -> Training:
        """What the engine can tell of the steps before this one."""

    def constant_gradients(self) -> list[ConstantGradient] | None:
        """The calls of `grad` without `create_graph` since the parameters changed, earliest first.

        None if the engine notes no such calls. A graph itself has no trace of them.
        """

    def unreached(self, expected: list[tuple[str, Any]] | None) -> list[Box]:
        """A box, outside the graph, for each of these named tensors that is not in it.

        With None, the reader guesses which parameters the output was meant to reach.
        """

    # For the plots

    @staticmethod
    def numbers_of(tensor: Any) -> Numbers:
        """Its value."""

    @staticmethod
    def grad_of(tensor: Any) -> Numbers | None:
        """Its `.grad`, even if that is None. None itself means that backward does not keep one."""
