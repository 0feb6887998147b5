"""Writing a program as the source of one Python function.

A value that is used once and has no name is written where it is used. A large array is deleted
after its last use, or else its memory takes the result of that use.
"""

import ast
import builtins
import math
import re
from collections import ChainMap, Counter
from dataclasses import dataclass, field
from typing import Any

from ..core.sites import line_at
from ..core.tensor import Tensor, unwrap
from ..program.ir import Block, Instruction, TensorType, Variable
from ..program.program import Program
from ..program.slots import Slots
from .calls import Calls, gives_list, module_for
from .inlining import OPERATORS, hole
from .literals import array_literal, literal
from .names import STEMS, Names, flowing, given_names, gradients
from .simplify import ARITHMETIC, Simplifier, built_in, has_effect, pruned

HOLE = re.compile("\0(\\d+)\1")
LARGE = 2**15  # bytes; to free or reuse less than this saves no time
LONGEST = 6  # ops in one expression
IN_PLACE = {*ARITHMETIC, "negative", "exp", "log", "sqrt", "tanh", "relu", "masked"}


@dataclass
class Text:
    """Source with a hole for each variable, since names are chosen last."""

    text: str
    reads: list[Variable] = field(default_factory=list)
    ops: int = 0


@dataclass
class Statement:
    instruction: Instruction
    lines: list[tuple[int, str]]  # each with its depth
    reads: list[Variable]
    operands: list[Text] = field(default_factory=list)


class Writer:
    """`source` defines the function `name`, which takes the inputs and then `outside`."""

    def __init__(self, program: Program, name: str, hints: dict[Variable, str]) -> None:
        main, closed_over = program._main, list(program._closed_over)
        simplifier = Simplifier(program._constants)
        block = simplifier.block(main, ChainMap())
        block = pruned(block, block.results)
        self.makers, self.calls = simplifier.makers, Calls()

        def new(variable: Variable) -> Variable:
            return simplifier.new.get(variable, variable)

        self.given: dict[Variable, str] = {}
        wishes = given_names(main, closed_over) | hints
        for variable in (*main.parameters, *closed_over, *wishes):  # a copy renames no original
            if variable in wishes and new(variable) not in simplifier.constants:
                self.given.setdefault(new(variable), wishes[variable])
        self.roles = {  # for a tensor with no name: what the first op to read it calls it
            x: op.input_name(position)
            for each in reversed(main.instructions)
            if not each.gradient_of and (op := built_in(each))
            for position, x in enumerate(each.operands)
            if isinstance(x, Variable) and len(op.input_name(position)) > 2
        }
        # The gradient of a copy is only a part of its original's, unless `mg.grad` asked for it.
        made = [v for each in main.walk() for v in each.outputs]
        originals = {new(v): v for v in reversed(made) if new(v) in self.makers}
        self.gradient_of = {
            new(g): new(x)
            for g, x in gradients(main, closed_over).items()
            if ".grad" in g.name or originals.get(new(x)) is x
        }
        self.flowing = flowing(self.makers, self.gradient_of)
        self.numbers: dict[Variable, int] = {}  # of the holes
        self.expressions = {e: self.calls.expression(e) for e in block.walk() if not e.blocks}
        self.uses = self._find_uses(block)
        self.shared: set[Variable] = set()  # another variable may hold the same memory
        self.becomes: dict[Variable, Variable] = {}  # overwritten by it, so under its name
        self._find_shared(block)

        self.returned = set(block.results)
        body, _ = self._block(block)
        body.append((0, "return " + self._returned(block.results)))

        constants = {}
        self.written_out: dict[Variable, str] = {}  # where each is used
        for variable in filter(self.uses.__contains__, simplifier.constants):
            value, xp = simplifier.constants[variable], module_for([variable])
            # A NumPy number keeps its dtype in arithmetic, as a Python number would not.
            is_number = isinstance(value, Tensor) and not value.ndim and xp == "np"
            if is_number and (text := literal(value._data[()])):
                self.written_out[variable] = text
            elif isinstance(value, Tensor) and (text := array_literal(value._data, xp)):
                constants[variable] = text
            else:
                self.calls.passed[variable] = unwrap(value)
        self.passed = list(self.calls.passed.values())
        parameters = [*main.parameters, *closed_over, *self.calls.passed]
        self._finish(name, parameters, constants, body)

    def _find_uses(self, block: Block) -> Counter[Variable]:
        uses = Counter(result for each in block.all_blocks() for result in each.results)
        for instruction in block.walk():
            if instruction.blocks:
                uses.update(instruction.inputs)  # twice, if a block reads it: it stays outside
            else:
                text, parts = self.expressions[instruction]
                uses.update(parts[int(number)] for number in HOLE.findall(text))
        return uses

    def _find_shared(self, block: Block) -> None:
        for instruction in block.walk():
            # The reshape of an array that nothing else reads is that memory's only holder.
            alone = instruction.name == "reshape" and all(
                self.uses[x] == 1 and self._is_own(x) for x in instruction.inputs
            )
            if not (alone or _makes_new_memory(instruction)):
                self.shared.update(instruction.inputs + instruction.outputs)
        self.shared.update(result for each in block.all_blocks() for result in each.results)

    def _is_own(self, variable: Variable) -> bool:
        return variable in self.makers and variable not in self.shared

    def _hole(self, variable: Variable) -> str:
        return hole(self.numbers.setdefault(variable, len(self.numbers)))

    def _holes(self, variables: list[Variable]) -> str:
        return ", ".join(map(self._hole, variables))

    # Statements

    def _block(self, block: Block, inner: bool = False) -> tuple[list[tuple[int, str]], list[Text]]:
        """Its lines, and an expression for each result."""
        waiting: dict[Variable, Text] = {}
        users = {v: each for each in block.instructions for v in each.inputs}

        def read(x: Any) -> Text:
            if not isinstance(x, Variable):
                return Text(f"({x})")
            return waiting.pop(x, None) or Text(self._hole(x), [x])

        statements = []
        for instruction in block.instructions:
            if instruction.blocks:
                operands = [read(self.calls.part(x)) for x in instruction.operands]
                reads = instruction.inputs + [v for each in operands for v in each.reads]
                lines = self._control(instruction, operands)
                statements.append(Statement(instruction, lines, reads))
                continue
            form, parts = self.expressions[instruction]
            operands = list(map(read, parts))
            text = HOLE.sub(lambda match: operands[int(match[1])].text, form)  # noqa: B023
            reads, ops = [v for x in operands for v in x.reads], 1 + sum(x.ops for x in operands)
            output = instruction.outputs[0]
            user = users.get(output, instruction if inner else None)
            if ops < LONGEST and user and self._is_temporary(instruction, user, users):
                waiting[output] = Text(f"({text})", reads, ops)
            else:
                if any(map(self.uses.get, instruction.outputs)):
                    targets = self._holes(instruction.outputs) + "," * gives_list(instruction)
                    text = f"{targets} = {text}"
                statements.append(Statement(instruction, [(0, text)], reads, operands))
        results = list(map(read, block.results))
        return self._with_memory(statements, [v for x in results for v in x.reads]), results

    def _is_named(self, variable: Variable) -> bool:
        return variable in self.given or self.gradient_of.get(variable) in self.given

    def _is_temporary(self, instruction: Instruction, user: Instruction, users: Any) -> bool:
        output = instruction.outputs[0]
        if self.uses[output] != 1 or gives_list(instruction) or has_effect(instruction):
            return False
        if self._is_named(output):
            return False
        for each, operands in ((user, [output]), (instruction, instruction.inputs)):
            if _is_large(output) and _ufunc(each) and each.outputs[0].type == output.type:
                spare = (x for x in operands if self._is_own(x) and users.get(x) is each)
                if any(x.type == output.type for x in spare):
                    return False  # on a line of its own, it can work in place
        if (op := built_in(instruction)) and op.view:
            return True
        return _comment(instruction) == _comment(user)

    def _control(self, instruction: Instruction, operands: list[Text]) -> list[tuple[int, str]]:
        def assign(values: list[Text]) -> list[tuple[int, str]]:
            pairs = zip(map(self._hole, instruction.outputs), values, strict=True)
            changed = [(target, x.text) for target, x in pairs if target != x.text]
            sides = (", ".join(side) for side in zip(*changed, strict=True))
            return [(0, " = ".join(sides))] if changed else []

        def indented(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
            return [(depth + 1, text) for depth, text in lines or [(0, "pass")]]

        (first, a), (second, b) = (self._block(block, True) for block in instruction.blocks)
        if instruction.name == "cond":
            yes, no = indented(first + assign(a)), indented(second + assign(b))
            return [(0, f"if {operands[0].text}:"), *yes, (0, "else:"), *no]
        test = [*first, (0, f"if not {a[0].text}:"), (1, "break")] if first else []
        heading = f"while {'True' if first else a[0].text}:"
        return [*assign(operands), (0, heading), *indented(test + second + assign(b))]

    def _with_memory(self, statements: list[Statement], kept: list[Variable]) -> list[Any]:
        """The statements' lines, with each large array reused or deleted after its last use."""
        own = {v for each in statements for v in each.instruction.outputs}.difference(kept)
        last = {v: each for each in statements for v in each.reads if v in own}
        lines: list[tuple[int, str]] = []
        backward = False
        for statement in statements:
            instruction = statement.instruction
            dead = [v for v in dict.fromkeys(statement.reads) if last.get(v) is statement]
            dead = list(filter(_is_large, dead))
            (depth, text), *rest = statement.lines
            text = self._reusing(statement, [v for v in dead if v not in self.shared]) or text
            dead = [v for v in dead if v not in self.becomes]
            if lines and backward != bool(instruction.gradient_of):
                lines.append((0, ""))
            backward = bool(instruction.gradient_of)
            lines += [(depth, text + _comment(instruction)), *rest]
            if dead and not (statement is statements[-1] and self.returned.issuperset(kept)):
                lines.append((0, f"del {self._holes(dead)}"))
        return lines

    def _reusing(self, statement: Statement, spare: list[Variable]) -> str | None:
        """The statement, with its result written over an operand that nothing needs any more."""
        instruction, new = statement.instruction, statement.instruction.outputs[0]
        old = next((x for x in instruction.inputs if x in spare and x.type == new.type), None)
        if old is None or new.dynamic:
            return None
        ufunc = _ufunc(instruction)
        is_first = old is instruction.operands[0]
        if not (ufunc or (is_first and instruction.name in ("put", "add_at"))):
            return None
        if ufunc == "masked" and not (is_first and module_for([old]) == "np"):
            return None
        same_pass = bool(self.makers[old].gradient_of) == bool(instruction.gradient_of)
        if same_pass and not self._is_named(old):
            self.becomes[old] = new
        if not ufunc:
            return statement.lines[0][1].removesuffix(")") + ", in_place=True)"
        if ufunc == "masked":  # as in the op itself: the bits, times 1 or 0
            kind: Any = old.type
            bits = f"{self._hole(old)}.view('i{kind.dtype.itemsize}')"
            product = f"np.multiply({bits}, {statement.operands[1].text}, out={bits})"
            return f"{self._hole(new)} = {product}.view({self._hole(old)}.dtype)"
        if is_first and old in self.becomes and ufunc in ARITHMETIC:
            return f"{self._hole(new)} {OPERATORS[ufunc]}= {statement.operands[1].text}"
        if ufunc == "relu":  # this takes a third of the time that maximum(x, 0) does
            return f"{self._hole(new)} = {self._hole(old)}.clip(0, np.inf, out={self._hole(old)})"
        operands = ", ".join(x.text for x in statement.operands)
        return f"{self._hole(new)} = {module_for([old])}.{ufunc}({operands}, out={self._hole(old)})"

    def _returned(self, results: list[Variable]) -> str:
        """A result is copied, unless its memory is new and no other result has it."""
        texts, taken = [], set()
        for result in results:
            base, maker = result, self.makers.get(result)
            while maker and maker.name in ("reshape", "transpose", "swapaxes"):
                base, maker = maker.operands[0], self.makers.get(maker.operands[0])
            new = maker and _makes_new_memory(maker) and base not in taken
            texts.append(self._hole(result) + ".copy()" * (not new and _is_tensor(result)))
            taken.add(base)
        return ", ".join(texts) or "()"

    # Names, and the text around the function

    def _finish(self, name: str, parameters: list[Variable], constants: Any, body: Any) -> None:
        defined = self.calls.defined
        names = Names([*defined, "np", "cp", "slice"])
        self.name = Names([*names.taken, *dir(builtins)]).new(name)
        chosen = dict(self.written_out)

        shown = {*parameters, *self.numbers}.difference(self.becomes, constants, chosen)

        def name_of(v: Variable) -> str:
            v = self.becomes.get(v, v)
            if v not in chosen:
                chosen[v] = "t"  # in case it is its own gradient
                if v in constants:  # it is global, where it could hide what a definition needs
                    chosen[v] = names.new("constant")
                elif v in self.given or (x := self.gradient_of.get(v, v)) is v:
                    chosen[v] = names.new(self.given.get(v) or self._stem(v))
                elif x in shown:
                    chosen[v] = names.gradient(name_of(x))
                else:  # it takes a name all the same, so that no other variable has that name
                    chosen[v] = names.gradient(names.new(self.given.get(x) or self._stem(x)))
            return chosen[v]

        names.taken |= {self.name} if self.name.startswith("constant") else set()
        variables = list(self.numbers)
        for old in reversed(self.becomes):  # straight to the end of each chain
            self.becomes[old] = self.becomes.get(self.becomes[old], self.becomes[old])
        named = [v for v in variables if v in self.given]
        forward = [v for v in variables if self.becomes.get(v, v) not in self.gradient_of]
        for variable in (*parameters, *named, *constants, *forward, *variables):
            name_of(variable)
        lines = []
        for depth, text in body:
            code, _, comment = text.partition("\2")
            code = HOLE.sub(lambda match: name_of(variables[int(match[1])]), code)
            code = "    " * (depth + 1) + _tidy(code)
            lines.append(f"{code:<58}  # {comment}" if comment else code.rstrip())
        heading = f"def {self.name}({', '.join(map(name_of, parameters))}):"

        imports = sorted(text for text in defined.values() if text.startswith(("import", "from")))
        on_gpu = any(_is_tensor(v) and module_for([v]) == "cp" for v in (*chosen, *self.makers))
        parts = [
            "\n".join(["import cupy as cp"] * on_gpu + ["import numpy as np", *imports]),
            "\n".join(f"{name_of(v)} = {text}" for v, text in constants.items()),
            "\n" + "\n".join([heading, *lines]),
            *("\n" + text for text in defined.values() if text not in imports),
        ]
        self.source = "\n\n".join(filter(None, parts)) + "\n"

    def _stem(self, variable: Variable) -> str:
        if variable.type is None:
            return variable.name
        if (maker := self.makers.get(variable)) is None:
            if isinstance(slots := self.calls.passed.get(variable), Slots) and not slots.length:
                return "empty_tensor_array"
            return "constant" if variable in self.calls.passed else self.roles.get(variable, "w")
        if variable in self.flowing:
            return "g"
        if maker.name == "add" and (first := self.makers.get(maker.operands[0])):
            maker = first if first.name == "matmul" else maker
        if maker.name == "gelu":
            return "h" if variable is maker.outputs[0] else "slope"
        plain = maker.name in OPERATORS or maker.blocks
        stem = STEMS.get(maker.name, "t" if plain else maker.name)
        return "result" if variable in self.returned else stem


def _makes_new_memory(instruction: Instruction) -> bool:
    op = built_in(instruction)
    return op is not None and not op.view and op.name != "to" and not instruction.several


def _is_tensor(variable: Variable) -> bool:
    return isinstance(variable.type, TensorType)


def _is_large(variable: Any) -> bool:
    kind = variable.type
    return _is_tensor(variable) and math.prod(kind.shape) * kind.dtype.itemsize >= LARGE


def _ufunc(instruction: Instruction) -> str | None:
    """Its name, if it can write its result over an operand."""
    kind: Any = instruction.outputs[0].type if instruction.name in IN_PLACE else None
    return instruction.name if kind and kind.dtype.kind == "f" else None


def _comment(instruction: Instruction) -> str:
    """For a gradient, its forward line."""
    if not (instruction.gradient_of and instruction.site):
        return ""
    text = line_at(instruction.site).text or instruction.gradient_of.name
    return "\2" + "".join(c if c.isprintable() else " " for c in text)


def _tidy(code: str) -> str:
    """Without the parentheses that it does not need."""
    if "(" not in code:
        return code
    if code.endswith(":"):
        return ast.unparse(ast.parse(code + " pass")).partition("\n")[0]
    text = ast.unparse(statement := ast.parse(code).body[0])
    if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Tuple):
        return text.replace(" = (", " = ", 1).removesuffix(")")
    return text
