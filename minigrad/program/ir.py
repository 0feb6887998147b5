"""What a program is made of: variables, instructions that each assign some, and blocks of those.

Every variable is assigned once. A sub-block may read the variables of the blocks around it.
Paddle calls this its IR, with Value, Operation and Block.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..core.devices import Shape
from ..core.sites import Site, line_at


class TensorType(NamedTuple):
    shape: Shape
    dtype: Any
    device: str
    dynamic: bool = False  # whether the shape depends on the data, so that this is only an example

    def __str__(self) -> str:
        sizes = ", ".join("?" if self.dynamic else str(size) for size in self.shape)
        return f"{self.dtype}[{sizes}]"


class ArrayType(NamedTuple):
    element: TensorType | ArrayType | None = None  # None until something is written

    def __str__(self) -> str:
        return f"array of {self.element or 'nothing yet'}"


Type = TensorType | ArrayType


@dataclass(eq=False)
class Variable:
    name: str
    type: Type
    pinned: bool = False  # Python code read its shape, which therefore must never change

    @property
    def differentiable(self) -> bool:
        kind: Type | None = self.type
        while isinstance(kind, ArrayType):
            kind = kind.element
        return kind is None or kind.dtype.kind == "f"

    @property
    def dynamic(self) -> bool:
        return isinstance(self.type, TensorType) and self.type.dynamic

    def __repr__(self) -> str:
        return self.name


@dataclass(eq=False)
class Instruction:
    """`outputs = name(*operands, **settings)`. An operand is a variable or a plain number."""

    name: str
    operands: list[Any]
    outputs: list[Variable]
    settings: dict[str, Any] = field(default_factory=dict)
    blocks: tuple[Block, ...] = ()
    site: Site | None = None
    several: bool = False  # whether the op returns a list, even if it is a list of one
    stops_gradient: bool = False  # it ran under no_grad
    gradient_of: Instruction | None = None

    def __getstate__(self) -> dict[str, Any]:
        """A site holds code, which cannot be pickled. Its line can."""
        return {**vars(self), "site": self.site and (line_at(self.site), 0)}

    @property
    def inputs(self) -> list[Variable]:
        """Every variable that it reads, in its sub-blocks too."""
        own = [operand for operand in self.operands if isinstance(operand, Variable)]
        return own + [v for block in self.blocks for v in block.free] if self.blocks else own


@dataclass(eq=False)
class Block:
    parameters: list[Variable] = field(default_factory=list)
    instructions: list[Instruction] = field(default_factory=list)
    results: list[Variable] = field(default_factory=list)
    free: list[Variable] = field(default_factory=list)  # what it reads from outside
    last_uses: dict[int, list[Variable]] = field(default_factory=dict)  # by instruction number

    def close(self, results: Iterable[Variable]) -> Block:
        """Finish the block: find what it reads from outside, and where each of its own dies."""
        self.results = list(results)
        last = dict.fromkeys(self.parameters, 0)
        free: dict[Variable, None] = {}
        for number, instruction in enumerate(self.instructions):
            for variable in instruction.inputs:
                if variable in last:
                    last[variable] = number
                else:
                    free[variable] = None
            last.update(dict.fromkeys(instruction.outputs, number))
        self.free = list(free | {result: None for result in self.results if result not in last})
        self.last_uses, returned = {}, set(self.results)
        for variable, number in last.items():
            if variable not in returned:
                self.last_uses.setdefault(number, []).append(variable)
        return self

    def close_pruned(self, results: list[Variable]) -> Block:
        """`close`, after dropping the instructions that the results do not need."""
        self.instructions = needed_for(self.instructions, results)
        return self.close(results)

    def walk(self) -> Iterator[Instruction]:
        for instruction in self.instructions:
            yield instruction
            for block in instruction.blocks:
                yield from block.walk()

    def all_blocks(self) -> list[Block]:
        """This one, and those inside it at any depth."""
        return [self, *(block for instruction in self.walk() for block in instruction.blocks)]


def needed_for(instructions: list[Instruction], results: Iterable[Variable]) -> list[Instruction]:
    """Those of the instructions that the results depend on."""
    wanted, kept = set(results), []
    for instruction in reversed(instructions):
        if not wanted.isdisjoint(instruction.outputs):
            wanted.update(instruction.inputs)
            kept.append(instruction)
    return kept[::-1]


def affected(instructions: list[Instruction], sources: Iterable[Variable]) -> set[Variable]:
    """The variables whose gradient could reach one of the sources."""
    active = {source for source in sources if source.differentiable}
    for instruction in instructions:
        if not instruction.stops_gradient and not active.isdisjoint(instruction.inputs):
            active.update(output for output in instruction.outputs if output.differentiable)
    return active
