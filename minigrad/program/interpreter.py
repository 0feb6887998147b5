"""Running a program: each instruction in turn, in a scope of named variables.

A variable is freed right after its last use, which the program knows in advance. Each run of a
sub-block has a scope of its own. These are Paddle's InterpreterCore and Scope.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Collection, Generator, Iterator
from dataclasses import dataclass
from typing import Any

from ..autograd.define import find_op
from ..autograd.modes import switch
from ..core.modes import current
from ..core.sites import line_at
from ..core.tensor import Tensor
from ..nested import as_tuple
from .ir import Block, Instruction, TensorType, Variable
from .slots import ARRAY_INSTRUCTIONS, nbytes

Path = tuple[int, ...]  # an instruction's number; in a sub-block, (outer, block, inner, ...)


@dataclass
class Step:
    """One instruction has run, and the variables that it was the last to read are freed."""

    path: Path
    instruction: Instruction
    results: dict[str, Any]
    freed: list[str]  # since the step before, so also what a block freed at its end
    live_bytes: int
    alive: Callable[[], dict[str, int]]  # each live variable's bytes; ask before the next step


class Interpreter:
    def __init__(self, keep: Collection[Variable] = (), grad_enabled: bool = False) -> None:
        self.keep = keep
        self.grad_enabled = grad_enabled
        self.values: dict[Variable, Any] = {}  # no two scopes that are open share a variable
        self.live_bytes = 0
        self.path: Path | None = None  # of the instruction that is running, or that failed
        self._ended: dict[Variable, None] = {}  # freed by blocks since the last step
        self._holders: Counter[int] = Counter()  # by piece of memory, so that views count once
        self._sizes: dict[int, int] = {}

    def bind(self, variables: list[Variable], values: Any) -> None:
        for variable, value in zip(variables, values, strict=True):
            _check_type(variable, value)
            self._free(variable)
            self.values[variable] = value
            memory = memory_of(value)
            if not self._holders[memory]:
                self._sizes[memory] = nbytes(value)
                self.live_bytes += self._sizes[memory]
            self._holders[memory] += 1

    def _free(self, variable: Variable) -> None:
        if variable in self.values:
            memory = memory_of(self.values.pop(variable))
            self._holders[memory] -= 1
            if not self._holders[memory]:
                del self._holders[memory]
                self.live_bytes -= self._sizes.pop(memory)

    def run(self, block: Block, path: Path = ()) -> Iterator[Step]:
        """Run a block whose parameters are bound, pausing after each instruction."""
        for number, instruction in enumerate(block.instructions):
            here = self.path = (*path, number)
            # A block runs outside the `try`, since its own instructions say where they failed.
            state = (yield from self._control(instruction, here)) if instruction.blocks else None
            try:
                results = self._compute(instruction) if state is None else state
                self.bind(instruction.outputs, results)
            except Exception as error:
                if site := instruction.site:
                    error.add_note(f"in the program's {instruction.name}, from {line_at(site)}")
                raise
            named = {v.name: self.values[v] for v in instruction.outputs}
            dead = [v for v in block.last_uses.get(number, ()) if v not in self.keep]
            for variable in dead:
                self._free(variable)
            ended, self._ended = self._ended, {}
            freed = [v.name for v in ended | dict.fromkeys(dead) if v not in self.values]
            yield Step(here, instruction, named, freed, self.live_bytes, self.alive)
            del state, results, named

    def finish(self, block: Block) -> list[Any]:
        """Run the block with no pause, and return its results."""
        deque(self.run(block), maxlen=0)  # it keeps no step, and so no value that was freed
        return self.read(block.results)

    def alive(self) -> dict[str, int]:
        return {variable.name: nbytes(value) for variable, value in self.values.items()}

    def read(self, operands: list[Any]) -> list[Any]:
        return [self.values[x] if isinstance(x, Variable) else x for x in operands]

    def _compute(self, instruction: Instruction) -> tuple[Any, ...]:
        recording = self.grad_enabled and not instruction.stops_gradient
        operands = self.read(instruction.operands)
        if recording == current.mode.grad_enabled:
            return compute(instruction, operands)
        return switch(grad_enabled=recording).run(compute, instruction, operands)

    def _control(self, instruction: Instruction, path: Path) -> Generator[Step, None, list[Any]]:
        state = self.read(instruction.operands)
        if instruction.name == "cond":
            arm = 0 if state[0].item() else 1
            state = yield from self._call(instruction.blocks[arm], [], (*path, arm))
        else:
            test, body = instruction.blocks
            while (yield from self._call(test, state, (*path, 0)))[0].item():
                state = yield from self._call(body, state, (*path, 1))
        if instruction.stops_gradient and self.grad_enabled:
            with switch(grad_enabled=False):  # unlike detach, this lets a tangent through
                state = [x.clone() if isinstance(x, Tensor) else x for x in state]
        return state

    def _call(self, block: Block, arguments: list[Any], path: Path) -> Generator[Step, None, Any]:
        caller = self.path
        self.bind(block.parameters, arguments)
        yield from self.run(block, path)
        results, self.path = self.read(block.results), caller
        outer = set(block.free)
        for variable in (*block.parameters, *block.results):
            if variable in self.values and variable not in outer and variable not in self.keep:
                self._ended[variable] = None
                self._free(variable)
        return results


class Run(Iterator[Step]):
    """The steps of one run. Its `interpreter` tells what is alive, and where a failure was."""

    def __init__(self, interpreter: Interpreter, block: Block) -> None:
        self.interpreter = interpreter
        self._steps = interpreter.run(block)

    def __next__(self) -> Step:
        return next(self._steps)


def compute(instruction: Instruction, operands: list[Any]) -> tuple[Any, ...]:
    """Run an instruction that has no sub-blocks."""
    if "function" in instruction.settings and "." in instruction.name:
        return tuple(instruction.settings["function"](*operands))
    if instruction.name in ARRAY_INSTRUCTIONS:
        return (ARRAY_INSTRUCTIONS[instruction.name](*operands, **instruction.settings),)
    return as_tuple(current.mode.apply(find_op(instruction.name), operands, instruction.settings))


def evaluate(block: Block, known: dict[Variable, Any]) -> list[Any]:
    """The block's results, computed from the known values with nobody watching."""
    interpreter = Interpreter()
    interpreter.values = {variable: known[variable] for variable in block.free if variable in known}
    with switch(tracer=None, grad_enabled=False):
        return interpreter.finish(block)


def memory_of(value: Any) -> int:
    """A number that is the same for a tensor and all its views."""
    return id(value._meta.version if isinstance(value, Tensor) else value)


def _check_type(variable: Variable, value: Any) -> None:
    """Later instructions may have this variable's shape written into them."""
    kind = variable.type
    if isinstance(kind, TensorType):
        fixed = variable.pinned or not kind.dynamic
        fits = value.shape == kind.shape if fixed else value.ndim == len(kind.shape)
        if not fits or value.dtype != kind.dtype:
            raise ValueError(
                f"{variable.name} was captured as {kind.dtype} of shape {kind.shape}, and is now "
                f"{value.dtype} of shape {value.shape}. The program relies on that"
                + (", because the function read its shape. " if variable.pinned else ". ")
                + "Keep the shape fixed, with a mask and mg.where, or capture the function again."
            )
