"""What a step can show of a node's rule, and of the values that the rule reads.

PyTorch's own rules are C++. Where one of minigrad's is the same maths, that one is shown, and the
step says so. A custom function has its own `backward`. The numbers are PyTorch's in every case.
"""

import sys
from functools import cache
from typing import Any, NamedTuple

import torch

from ....autograd.define import OPS
from ...model.formula import RuleSource
from ...model.steps import Argument
from ...model.summaries import as_text
from ..textbook import source_of
from . import private
from .lending import array_of, has_numbers, lend
from .nodes import NodeFacts
from .private import leaf_of
from .remembering import node_of

SAME = "PyTorch computes this in C++. The rule shown is minigrad's, which is the same maths."
ROWS_ADDED = " For the vector, the rows that it returns are then added up."
CUSTOM = "This is a torch.autograd.Function, and the rule shown is its own backward."
HIDDEN = (
    "This is a write to part of a tensor. PyTorch does not show what the write saved, so that "
    "is not counted as freed."
)
COMPLEX = (
    "Complex numbers are shown by their magnitudes, as in |5|. PyTorch computes with the numbers "
    "themselves, and its chain rule for them also takes conjugates."
)
# addmm is a product and a sum. Its second operand is the weight, already transposed.
ADDMM = (("matmul", 0), ("matmul", 1), ("add", 1))
REDUCTION_BY_CODE = ("none", "mean", "sum")

_our_source = cache(source_of)


class Explained(NamedTuple):
    about: str
    rules: list[tuple[str, RuleSource]]  # for each operand: its name, and its rule
    arguments: dict[str, Argument]


def explain(facts: NodeFacts) -> Explained:
    # minigrad's rules are for real numbers: they take no conjugates.
    if facts.kind.same_rules and not facts.is_complex and (borrowed := _borrow(facts)):
        return borrowed
    if facts.function and facts.function.backward:
        about, rule = CUSTOM, RuleSource(RuleSource.of(facts.function.backward, ()).text)
    elif facts.function:
        about, rule = "", RuleSource("# This PyTorch does not lead to the function's backward.")
    else:
        about, rule = HIDDEN * (facts.kind.label == "copy_slices"), _in_cpp(facts.name)
    about = " ".join([about, *[COMPLEX] * facts.is_complex, *private.LOST]).strip()
    arguments = {name: Argument(value, False) for name, value in plain_settings(facts).items()}
    arguments |= _left_on_ctx(facts.node) if facts.function else {}
    for name, saved in facts.saved.items():
        if saved.state == "packed":
            arguments[name] = Argument("packed by a checkpoint or a hook", False)
        elif saved.state == "held" and has_numbers(saved.tensor):
            arguments[name] = _saved(saved.tensor, _operand(facts, name))
    return Explained(about, [(operand.name, rule) for operand in facts.operands], arguments)


def _saved(tensor: Any, box: str = "") -> Argument:
    if tensor.is_complex():
        return Argument(f"complex, with magnitudes {as_text(lend(tensor).summary)}", False)
    return Argument(array_of(tensor), True, box)


def _left_on_ctx(ctx: Any) -> dict[str, Argument]:
    """What a custom function's `forward` kept by writing `ctx.k = k`. Its node is its `ctx`."""
    kept = {f"ctx.{name}": x for name, x in vars(ctx).items() if not name.startswith("_")}
    return {
        name: _saved(x) if isinstance(x, torch.Tensor) and has_numbers(x) else Argument(x, False)
        for name, x in kept.items()
    }


def _operand(facts: NodeFacts, saved: str) -> str:
    """The box of the operand that this saved tensor is, if it is one."""
    tensor = facts.held(saved)
    for name, index, box in facts.operands:
        if name == saved:
            return box.id
        if index is not None:
            edge = facts.edges[index]
            if leaf_of(edge[0]) is tensor or (node_of(tensor), tensor.output_nr) == edge:
                return box.id
    return ""


def plain_settings(facts: NodeFacts) -> dict[str, Any]:
    """Those that the user could have written, and not the sizes that PyTorch notes for itself."""
    return {name: value for name, value in facts.settings.items() if "_sym_" not in name}


def our_settings(facts: NodeFacts) -> dict[str, Any]:
    """Under minigrad's names."""
    theirs, ours = facts.settings, dict[str, Any]()
    if facts.kind.op in ("sum", "mean", "transpose"):
        ours = {"axes": None} if facts.kind.op == "transpose" else {"axis": None}
    names = {"dim": "axis", "keepdim": "keepdims", "dim0": "axis1", "dim1": "axis2", "dims": "axes"}
    ours |= {names.get(name, name): value for name, value in plain_settings(facts).items()}
    if ours.get("axis") == () or (facts.operands and not facts.operands[0].box.shape):
        ours["axis"] = None  # PyTorch lets a single number have a dimension 0
    if ours.get("end") == sys.maxsize:  # as in x[1:]
        ours["end"] = None
    if type(theirs.get("reduction")) is int:
        ours["reduction"] = REDUCTION_BY_CODE[theirs["reduction"]]
    return ours


def _borrow(facts: NodeFacts) -> Explained | None:
    """minigrad's rules, if all that they read is at hand."""
    if facts.is_scaled:
        return None
    explained = Explained(SAME + ROWS_ADDED * (facts.kind.label == "mv"), [], {})
    for position, operand in enumerate(facts.operands):
        name, index = ADDMM[position] if facts.kind.op == "linear" else (facts.kind.op, position)
        op = OPS[name]
        rule = next(each for each in op.rules if each.position == index)
        explained.rules.append((rule.input, _our_source(rule.function)))
        for parameter in rule.parameters if operand.edge is not None else ():
            if (argument := _argument(facts, op.inputs, parameter)) is None:
                return None
            explained.arguments[parameter] = argument
    return explained


def _argument(facts: NodeFacts, inputs: Any, parameter: str) -> Argument | None:
    operands = dict(zip(inputs, facts.operands, strict=False))
    if parameter.removesuffix("_shape") in operands and parameter not in operands:
        return Argument(operands[parameter.removesuffix("_shape")].box.shape, False)
    if parameter != "out" and parameter not in operands:
        return Argument(our_settings(facts)[parameter], False)
    name, box = "result", ""
    if parameter in operands:
        name, box = operands[parameter].name, operands[parameter].box.id
    if name in facts.settings:
        return Argument(facts.settings[name], True, box)
    if (tensor := facts.held(name)) is not None:
        return Argument(array_of(tensor), True, box)
    if parameter == "out" and facts.kind.op == "divide":  # PyTorch divides again, and saves less
        top, bottom = (_argument(facts, inputs, each) for each in inputs)
        return Argument(top.value / bottom.value, True, recomputed=True) if top and bottom else None
    return None


@cache
def _in_cpp(name: str) -> RuleSource:
    return RuleSource(f"# PyTorch computes {name.rpartition('::')[2]} in C++.")
