"""Making a program shorter: fold constants, compute nothing twice, and drop what is dead.

No variable is ever changed, so a copy can be its original, and two instructions that look the same
are the same.
"""

import math
from collections import ChainMap
from dataclasses import replace
from typing import Any

import numpy as np

from ..autograd.define import DefinedOp, find_op
from ..core.devices import move
from ..core.tensor import Tensor, wrap
from ..nested import as_tuple
from ..ops.gelu import gelu_and_slope
from ..program.interpreter import compute
from ..program.ir import Block, Instruction, TensorType, Variable
from ..random import RANDOM_OPS
from .literals import FEW, is_uniform, literal
from .lowering import lowered

COPIES = {"clone", "detach", "unrecorded_write", "doubted"}
RESHAPES = {"reshape", "ravel", "flatten", "squeeze", "expand_dims"}
ARITHMETIC = {"add", "subtract", "multiply", "divide"}
BOTH = DefinedOp(gelu_and_slope, "gelu and slope")  # in a program: a gelu with two outputs


def built_in(instruction: Instruction) -> Any:
    """Its op, if it is one of minigrad's own."""
    if instruction.blocks or "." in instruction.name:
        return None
    both = instruction.name == "gelu" and len(instruction.outputs) == 2
    op: Any = BOTH if both else find_op(instruction.name)
    return op if op.builtin else None


def has_effect(instruction: Instruction) -> bool:
    """A draw moves the random stream on, so it stays, and stays in its place."""
    inner = (each for block in instruction.blocks for each in block.instructions)
    checks = instruction.name == "shape.check"
    return checks or built_in(instruction) in RANDOM_OPS or any(map(has_effect, inner))


class Simplifier:
    def __init__(self, constants: dict[Variable, Any]) -> None:
        self.new: dict[Variable, Variable] = {}  # what stands for each variable of the program
        self.constants: dict[Variable, Any] = {}
        self.makers: dict[Variable, Instruction] = {}
        self._by_content: dict[Any, Variable] = {}
        for variable, value in constants.items():
            self.new[variable] = self._constant(variable, value)

    def _constant(self, variable: Variable, value: Any) -> Variable:
        content = move(value._data, "cpu").tobytes() if isinstance(value, Tensor) else None
        variable = self._by_content.setdefault((variable.type, content), variable)
        self.constants.setdefault(variable, value)
        return variable

    def block(self, block: Block, seen: ChainMap[Any, list[Variable]]) -> Block:
        """`seen` has the outputs of every instruction that is sure to have run by now."""
        made = self._checks(block.parameters)
        for original in block.instructions:
            for instruction in lowered(original):
                outputs = self._add(instruction, made, seen)
                self.new.update(zip(instruction.outputs, outputs, strict=True))
            made += self._checks(original.outputs)
        return Block([], made, [self.new.get(result, result) for result in block.results])

    def _checks(self, variables: list[Variable]) -> list[Instruction]:
        """If Python read a shape that depends on the data, later lines rely on it."""
        return [
            Instruction("shape.check", [self.new.get(v, v)], [replace(v)], {"function": as_tuple})
            for v in variables
            if v.pinned and v.dynamic
        ]

    def _add(self, old: Instruction, made: list[Instruction], seen: Any) -> list[Variable]:
        operands = [self.new.get(x, x) if isinstance(x, Variable) else x for x in old.operands]
        new = replace(old, operands=operands, outputs=[replace(v) for v in old.outputs])
        if old.name == "while":  # one set of variables is its state, inside it and after it
            for block in old.blocks:
                for parameter, state in zip(block.parameters, new.outputs, strict=True):
                    state.type = parameter.type if parameter.dynamic else state.type
                    self.new[parameter] = state
        new.blocks = tuple(self.block(block, seen.new_child()) for block in old.blocks)
        if (op := built_in(new)) and op not in RANDOM_OPS:
            new.name = op.name
            if known := self._folded(new) or self._shortened(new):
                return known
            parts = [x if isinstance(x, Variable) else repr(x) for x in new.operands]
            settings = [(name, _key(value)) for name, value in new.settings.items()]
            if (key := (new.name, *parts, *settings)) in seen:
                return seen[key]
            seen[key] = list(new.outputs)
            if known := self._shared(new, key, seen):
                return known
        made.append(new)
        self.makers.update(dict.fromkeys(new.outputs, new))
        return new.outputs

    def _shared(self, new: Instruction, key: Any, seen: Any) -> Any:
        """Let a gradient use what the forward op has nearly computed already."""
        x = new.operands[0] if new.operands else None
        kind: Any = new.outputs[0].type
        logs = new.name == "softmax" and seen.get(("log_softmax", *key[1:]))
        if logs and kind.dtype != np.float16:  # which would lose too many digits
            new.name, new.operands, new.settings = "exp", logs[:], {}
        if new.name == "gelu_slope" and (value := seen.maps[0].get(("gelu", *key[1:]))):
            forward = self.makers[value[0]]
            if _has_type(x, kind) and kind[1:3] == (np.float32, "cpu"):
                forward.outputs = value + new.outputs
                self.makers[new.outputs[0]] = forward
                return new.outputs
        return None

    def _folded(self, new: Instruction) -> list[Variable] | None:
        """Run it now, if it reads only constants, and its results are short to write down."""
        if not all(v in self.constants for v in new.inputs) or any(v.dynamic for v in new.outputs):
            return None
        operands = [self.constants[x] if isinstance(x, Variable) else x for x in new.operands]
        try:
            with np.errstate(all="raise"):
                arrays = [result._data for result in compute(new, operands)]
        except (ArithmeticError, LookupError, ValueError):
            return None  # it may be in a branch that never runs
        if not all(array.size <= FEW or is_uniform(array) for array in arrays):
            return None
        return [self._constant(v, wrap(a.copy())) for v, a in zip(new.outputs, arrays, strict=True)]

    def _shortened(self, new: Instruction) -> list[Variable] | None:
        """Rewrite the instruction more simply, or return the operand that it leaves as it is."""
        if new.name in COPIES:
            return [new.operands[-1]]
        if len(new.outputs) != 1 or any(v.dynamic for v in new.inputs + new.outputs):
            return None
        kind: Any = new.outputs[0].type
        x = new.operands[0] if new.operands else None
        if new.name in RESHAPES and isinstance(x, Variable):
            while x in self.makers and self.makers[x].name == "reshape" and x.type != kind:
                if not isinstance(source := self.makers[x].operands[0], Variable):
                    break
                x = source
            new.name, new.operands, new.settings = "reshape", [x], {"shape": kind.shape}
            self._drop_kept_axes(new, self.makers.get(x))
        if new.name == "put" and new.settings["pattern"] == (...,):
            return new.operands[1:] if _has_type(new.operands[1], kind) else None
        if new.name in ("reshape", "broadcast_to", "astype") and _has_type(x, kind):
            return [x]  # type: ignore[list-item]
        if new.name in ARITHMETIC or new.name == "power":
            for side in (0, 1):
                other = new.operands[1 - side]
                if _has_type(other, kind) and kind.dtype.kind == "f":
                    narrow = new.name in ARITHMETIC
                    y = self._narrowed(new.operands[side], kind) if narrow else new.operands[side]
                    new.operands[side] = y
                    neutral = new.name == "multiply" or (side and new.name in ("divide", "power"))
                    if neutral and not isinstance(y, Variable) and y == 1:
                        return [other]
        return None

    def _drop_kept_axes(self, reshape: Instruction, maker: Instruction | None) -> None:
        """`g.sum(axis=0, keepdims=True).reshape(n)` is `g.sum(axis=0)`."""
        if maker and maker.name == "sum" and maker.settings.get("keepdims"):
            axes, shape = maker.settings.get("axis"), maker.outputs[0].type[0]
            if isinstance(axes, tuple) and min(axes, default=-1) >= 0:
                rest = tuple(n for axis, n in enumerate(shape) if axis not in axes)  # type: ignore[arg-type]
                if rest == reshape.settings["shape"]:
                    reshape.name, reshape.operands = "sum", list(maker.operands)
                    reshape.settings = {"axis": axes[0] if len(axes) == 1 else axes}

    def _narrowed(self, x: Any, kind: TensorType) -> Any:
        """Arithmetic broadcasts by itself, so one number can stand for an array of them."""
        if not isinstance(x, Variable):
            return x
        if x in self.makers and self.makers[x].name == "broadcast_to":
            source = self.makers[x].operands[0]
            return source if isinstance(source, Variable) else x
        if x in self.constants and x.type[1] == kind.dtype:  # type: ignore[misc]
            array = move(self.constants[x]._data, "cpu")
            if is_uniform(array) and math.isfinite(number := array.flat[0]):
                short = float(str(number))  # 0.1, where .item() gives 0.10000000149011612
                return short if type(number)(short) == number else number.item()
        return x


def _has_type(x: Any, kind: TensorType) -> bool:
    return isinstance(x, Variable) and x.type == kind


def _key(setting: Any) -> Any:
    if isinstance(setting, tuple):
        return type(setting), *map(_key, setting)
    return literal(setting) or id(setting)


def pruned(block: Block, results: list[Variable], state: Any = ()) -> Block:
    """The block, with only what these results need."""
    wanted, kept = set(results), []
    for instruction in reversed(block.instructions):
        if not wanted.isdisjoint(instruction.outputs) or has_effect(instruction):
            kept.append(_pruned_blocks(instruction, wanted) if instruction.blocks else instruction)
            wanted.update(kept[-1].inputs)
    return Block(list(state), kept[::-1]).close(results)


def _pruned_blocks(instruction: Instruction, wanted: set[Variable]) -> Instruction:
    def live(items: list[Any]) -> list[Any]:
        return [x for x, output in zip(items, instruction.outputs, strict=True) if output in needed]

    needed = wanted.intersection(instruction.outputs)
    if instruction.name == "cond":
        arms = tuple(pruned(arm, live(arm.results)) for arm in instruction.blocks)
        return replace(instruction, outputs=live(instruction.outputs), blocks=arms)
    test, body = instruction.blocks
    while True:  # a turn may read more of the state than is wanted after the loop
        state = live(instruction.outputs)
        blocks = pruned(test, test.results, state), pruned(body, live(body.results), state)
        more = {v for block in blocks for v in block.free}.intersection(instruction.outputs)
        if not more:
            operands = live(instruction.operands)
            return replace(instruction, operands=operands, outputs=state, blocks=blocks)
        needed |= more
