"""The expression for one instruction, and what the source must define or be given for it."""

import inspect
import sys
from functools import partial
from typing import Any

from ..autograd.modes import no_grad
from ..core.tensor import public, unwrap
from ..program.interpreter import _check_type, compute
from ..program.ir import Instruction, TensorType, Variable
from ..random import RANDOM_OPS
from .inlining import hole, inlined
from .literals import literal
from .op_source import definitions, title
from .simplify import built_in


def module_for(variables: list[Variable]) -> str:
    devices = [v.type.device for v in variables if isinstance(v.type, TensorType)]
    return "np" if devices[:1] in ([], ["cpu"]) else "cp"


class Calls:
    def __init__(self) -> None:
        self.defined: dict[str, str] = {}  # by name: an import, or a definition
        self.passed: dict[Variable, Any] = {}  # what cannot be written down is an argument
        self._variables: dict[Any, Variable] = {}

    def expression(self, instruction: Instruction) -> tuple[str, list[Any]]:
        """Text with numbered holes, and the variable or literal that belongs in each."""
        op, parts = built_in(instruction), list(map(self.part, instruction.operands))
        xp = module_for(instruction.inputs)
        if op is None:
            return self._interpreted(instruction, parts)
        settings = {k: self.part(v, k) for k, v in instruction.settings.items() if k != "in_place"}
        operands = tuple(x.type if isinstance(x, Variable) else x for x in parts)
        plain = not any(x in self.passed for x in (*parts, *settings.values()))
        may_inline = plain and op not in RANDOM_OPS and not gives_list(instruction)
        may_inline &= module_for(instruction.outputs) == xp  # an expression has one device
        keywords = tuple(settings.items())
        if may_inline and (text := inlined(inspect.unwrap(op), xp, operands, keywords)):
            return text, parts
        name = self._define(op, plain and xp == "np")
        if name is None:
            return self._interpreted(instruction, parts)
        # NumPy hands back a 0-d result as a number, where an op expects an array.
        texts = [
            f"{xp}.asarray({hole(n)})" if getattr(x, "shape", None) == () else hole(n)
            for n, x in enumerate(operands)
        ]
        texts += [f"{key}={hole(n)}" for n, key in enumerate(settings, len(parts))]
        return f"{name}({', '.join(texts)})", [*parts, *settings.values()]

    def part(self, value: Any, name: str = "value") -> Any:
        if isinstance(value, Variable):
            return value
        if text := literal(value):
            return text
        if id(value) not in self._variables:
            self._variables[id(value)] = variable = Variable(name, None)  # type: ignore[arg-type]
            self.passed[variable] = value
        return self._variables[id(value)]

    def _define(self, op: Any, copied: bool) -> str | None:
        """Copy or import the op, and return its name in the source."""
        needs = definitions(op) if copied else None
        if needs and all(self.defined.get(name, text) == text for name, text in needs.items()):
            self.defined |= needs
            return title(op)
        if id(vars(sys.modules[op.__module__]).get(op.__name__)) != id(op):
            return None
        name = f"mg_{op.name}"
        self.defined[name] = f"from {op.__module__} import {op.__name__} as {name}"
        return name

    def _interpreted(self, instruction: Instruction, parts: list[Any]) -> tuple[str, list[Any]]:
        """A user's op, or a step on a tensor array, runs as it does in the interpreter."""
        function = self.part(partial(_interpret, instruction), instruction.name)
        holes = ", ".join(hole(n) for n in range(len(parts)))
        return f"{hole(len(parts))}({holes})", [*parts, function]


def _interpret(instruction: Instruction, *values: Any) -> Any:
    operands = [
        public(value) if isinstance(operand, Variable) else value
        for operand, value in zip(instruction.operands, values, strict=True)
    ]
    results = no_grad().run(compute, instruction, operands)
    for variable, result in zip(instruction.outputs, results, strict=True):
        _check_type(variable, result)
    return list(map(unwrap, results)) if gives_list(instruction) else unwrap(results[0])


def gives_list(instruction: Instruction) -> bool:
    return instruction.several or len(instruction.outputs) != 1
