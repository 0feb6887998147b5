"""What to call each variable: what the user did, and `d_h` for the gradient of `h`."""

import itertools
import keyword
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from ..autograd.user_code import operation_at, span_at, target_of
from ..program.ir import Block, Instruction, TensorType, Variable

STEMS = {
    "matmul": "z",
    "relu": "h",
    "tanh": "h",
    "gelu": "h",
    "reshape": "t",
    "power": "t",
    "log_softmax": "log_p",
}


class Names:
    """Hands out identifiers, each only once. Any text at all may be asked for."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.taken = {*taken, *keyword.kwlist}
        self._counts: Counter[str] = Counter()

    def new(self, wish: str) -> str:
        text = unicodedata.normalize("NFKC", wish)[:40]  # as Python does before it compares names
        text = "".join(c if f"_{c}".isidentifier() else "_" for c in text)
        text = re.sub("_+", "_", text).strip("_")
        name = stem = text if text.isidentifier() else f"t{text}"
        while (name := unicodedata.normalize("NFKC", name)) in self.taken:
            self._counts[stem] += 1
            name = f"{stem}_{self._counts[stem] + 1}"
        self.taken.add(name)
        return name

    def gradient(self, name: str) -> str:
        """`d_x` for `x`. If that is taken it is `d_x_2`, and then nothing is called `x_2`."""
        stem = name
        while f"d_{name}" in self.taken:
            name = self.new(stem)
        self.taken.add(f"d_{name}")
        return f"d_{name}"


def given_names(main: Block, outside: Iterable[Variable]) -> dict[Variable, str]:
    """The name of each tensor that has one, or else the variable that its line assigns."""
    names = {}
    for block in main.all_blocks():
        forward = [each for each in block.instructions if not each.gradient_of]
        for site, group in itertools.groupby(forward, lambda each: each.site):
            *_, last = group  # one call may run many ops, and the last makes its result
            if site and len(last.outputs) == 1 and (name := _assigned_at(*site)).strip("_"):
                names[last.outputs[0]] = name
    inner = [v for block in main.all_blocks() for v in block.parameters]
    for v in (*outside, *inner, *(v for each in main.walk() for v in each.outputs)):
        if not re.fullmatch(r"[vc]\d+|.*\.grad(_\d+)?", v.name, re.DOTALL) or v in main.parameters:
            names[v] = v.name
    for loop in _gradient_loops(main):  # their `d_x` means the program's x, not the source's
        for v in loop.blocks[0].parameters:
            if v.name.startswith("d_"):
                names.pop(v, None)
    return names


def _assigned_at(code: Any, offset: int) -> str:
    """For the call in `h = f(x)` or `self.h = f(x)` it is "h". If there is none, it is ""."""
    span = span_at(code, offset)
    target = span and target_of(*operation_at(code.co_filename, span))
    return getattr(target, "id", None) or getattr(target, "attr", "")


def _gradient_loops(main: Block) -> list[Instruction]:
    return [each for each in main.walk() if each.name == "while" and each.gradient_of]


def gradients(main: Block, outside: Iterable[Variable]) -> dict[Variable, Variable]:
    """For each variable that is the whole gradient of another, that other."""
    instructions = list(main.walk())
    makers = {v: each for each in instructions for v in each.outputs}
    users = defaultdict(list)
    for each in instructions:
        for variable in () if each.gradient_of else each.inputs:
            users[variable].append(each)

    found: dict[Variable, Variable] = {}
    for forward, group in itertools.groupby(instructions, lambda each: each.gradient_of):
        if forward and len(forward.outputs) == 1 and (g := _arriving(forward, group, makers)):
            value = forward.outputs[0]
            # A sum hands its gradient on as it is, so this is the gradient of the sum too.
            if [each.name for each in users[value]] == ["add"]:
                total = users[value][0].outputs[0]
                value = total if total.type == value.type else value
            if g.type == value.type:
                found.setdefault(g, value)
    by_name = {v.name: v for v in (*main.parameters, *outside, *makers)}
    for variable in makers:  # `mg.grad` names its results
        if match := re.fullmatch(r"(.*)\.grad(_\d+)?", variable.name, re.DOTALL):
            found[variable] = by_name.get(match[1], variable)
    for loop in _gradient_loops(main):  # each turn reads the state from its tapes
        body = loop.blocks[1]
        reads = [each.outputs[0] for each in body.instructions if each.name == "array.read"]
        state = {f"d_{x.name}": x for x in reads}
        for v in body.parameters:  # beside an x, `d_x_2` may be a second gradient of that x
            if v.name in state and v.name.rpartition("_")[0] not in state:
                found[v] = state[v.name]
    return found


def flowing(makers: dict[Variable, Instruction], known: Iterable[Variable]) -> set[Variable]:
    """The known gradients, and what the rules make of them. A rule's masks and slopes are not."""
    found = set(known)
    for variable, maker in makers.items():
        is_float = isinstance(variable.type, TensorType) and variable.type.dtype.kind == "f"
        if is_float and maker.gradient_of and not found.isdisjoint(maker.inputs):
            found.add(variable)
    return found


def _arriving(
    forward: Instruction, rules: Iterable[Instruction], makers: dict[Variable, Instruction]
) -> Variable | None:
    """The `g` of these rules: what later ops sent, once it has been added up."""
    saved, g = {*forward.inputs, *forward.outputs}, None

    def is_sent(v: Variable) -> bool:
        return v not in saved and v in makers and makers[v].gradient_of not in (None, forward)

    for each in rules:
        sent = [v for v in each.inputs if v is g or is_sent(v)]
        if sent and each.name in ("add", "add_at", "add_at_"):
            g = each.outputs[0]
        elif sent:
            return sent[0]
    return g
