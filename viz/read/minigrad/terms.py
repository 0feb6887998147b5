"""How forward mode got one op's tangent: the way of func/jvp_rules.py, in words and terms."""

from functools import lru_cache
from numbers import Real
from typing import Any

from ....autograd.index import pattern_text
from ....core.node import OUT, Node
from ....core.tensor import unwrap
from ....func.forward import Pushed
from ....func.jvp_rules import Call, way_for
from ....nested import leaves
from ...model.expressions import substitute
from ...model.graph import SourceLine
from ...model.numbers import Numbers, Summarised
from ...model.tangents import TangentStep, TangentTerm
from ...model.words import format_number
from ...model.working import work_out
from ..textbook import source_of
from .lending import lend, summarise

OPERANDS_WRITTEN = 6
HOW: dict[Any, str] = {
    Call.elementwise: (
        "{op} works element by element, so its backward rule serves forward too. The engine ran "
        "it with the operand's tangent as g."
    ),
    Call.linear: "{op} is linear, so it needs no rule. The engine ran {op} itself on the tangents.",
    Call.product: (
        "{op} is linear in each operand, so it needs no rule. The engine ran {op} with a tangent "
        "in place of one factor at a time."
    ),
    Call.transposed: (
        "The backward rule of {op} multiplies g by the transposed Jacobian. The engine "
        "differentiated that rule for g, which transposes it back, and applied that to the tangent."
    ),
}
COPIED = "{op} hands its operand on, and the tangent goes with it."
BIAS = "The bias is only added, so its tangent is too."

_source_of = lru_cache(maxsize=256)(source_of)


def kept(tensor: Any) -> Numbers:
    return Summarised(summarise(tensor._data))


def step_of(pushed: Pushed, source: SourceLine) -> TangentStep:
    op = pushed.op
    way, step = way_for(op), TangentStep(op.name, source)
    for at, shares in enumerate(pushed.contributions):
        if shares is None or all(share is None for share in shares):
            continue
        term = TangentTerm(at, kept(pushed.operand_tangents[at]))
        term.part = kept(shares[0]) if len(shares) == 1 else None
        term.how, written = HOW.get(way, COPIED).format(op=op.name), f"d{at}"
        if way in (Call.elementwise, Call.transposed):
            term.rule = _source_of(op.rule_for(at).function)
            written = _read_rule(pushed, term) if way is Call.elementwise else ""
        elif way is Call.product and op.input_name(at) == "bias":
            term.how, written = BIAS, written + "[:, None, None]" * (op.name == "conv2d")
        elif way is Call.product:
            others = (i for i in range(len(pushed.operands)) if op.input_name(i) != "bias")
            written = _call(pushed, [f"d{i}" if i == at else f"x{i}" for i in others])
        step.terms.append(term)
        step.written.append(written)
    if way is Call.linear:
        values, moving = {rule.input for rule in op.rules}, {term.position for term in step.terms}
        operands = [
            f"d{i}" if i in moving else "zeros" if op.input_name(i) in values else f"x{i}"
            for i in range(len(pushed.operands))
        ]
        step.written = [_call(pushed, operands)]
    elif way not in HOW:
        step.written = [", ".join(step.written)]
    return step


def _call(pushed: Pushed, operands: list[str]) -> str:
    """The op on these operands, with the settings that are not its defaults."""
    op, settings = pushed.op, pushed.settings
    if op.name == "matmul":
        return " @ ".join(operands)
    if "pattern" in settings:
        index = pattern_text(settings["pattern"])
        if op.name in ("put", "add_at"):
            return f"{op.name}({operands[0]}, {operands[1]})  # at {index}"
        return operands[0] + index.replace("·", "{}").format(*operands[1:])
    shown = operands[:OPERANDS_WRITTEN] + ["..."] * (len(operands) > OPERANDS_WRITTEN)
    for name, value in settings.items():
        if repr(value) != repr(op.defaults.get(name)):
            plain = all(isinstance(each, (Real, str)) for each in leaves(value))
            text = repr(value) if plain and not hasattr(value, "_fields") else "..."
            shown.append(f"{name}={text}")
    return f"{op.name}({', '.join(shown)})"


def _read_rule(pushed: Pushed, term: TangentTerm) -> str:
    """An elementwise rule's expression, if it is a plain one. This also works one element out."""
    rule, source, at = pushed.op.rule_for(term.position), term.rule, term.position
    assert source is not None
    given, words = {}, {source.gradient_name: f"d{at}"}
    for name, (read, key) in zip(rule.parameters, rule.reads, strict=True):
        if read is Node.read:
            given[name] = unwrap(pushed.outputs[0] if key == OUT else pushed.operands[key])
            words[name] = "out" if key == OUT else f"x{key}"
        elif read is Node.setting:
            given[name], words[name] = pushed.settings[key], repr(pushed.settings[key])
    formula = source.formula(pushed.operand_tangents[at]._data, given, at)
    if formula is None:
        return ""
    term.line = formula.line
    if not formula.elementwise:
        return ""
    element = lend(pushed.contributions[at][0]._data).sample
    if element and (one := formula.at(element)):
        working = work_out(one.expression, one.names, element.value)
        if working.numbers != working.result:
            term.working = f"{element.place}: " * bool(element.place) + str(working)
    for name, value in formula.names.items():
        if isinstance(value, Real):
            words[name] = format_number(value, 3)
    return substitute(formula.expression, words)
