"""Predict mode's question about a step's gradient, with the answer that the engine gave.

A question is fair if what is on show is enough to answer it, and none of that is the answer. So it
asks for one element. Where large tensors hide their numbers, it lists those that the element needs;
and if the element is a long sum, it asks how many terms that has.
"""

import ast
import math

import numpy as np

from ..model.expressions import UNKNOWN, evaluate, summed
from ..model.formula import Formula, is_array
from ..model.numbers import Element, to_host
from ..model.steps import NodeStep, Sent
from ..model.summaries import MAX_NUMBERS, Record
from ..model.words import format_number
from ..model.working import rounded, work_out
from .headlines import Headlines


def ask(
    step: NodeStep, formulas: list[Formula | None], records: list[Record], headlines: Headlines
) -> Record | None:
    """`sent` says which gradient. The answer is a number of `terms`, or its `value` at `place`."""
    # A rule with no name is one that we cannot read, as in C++: nobody knows what it needs.
    known = [(i, each) for i, each in enumerate(step.sent) if formulas[i] or each.rule.name]
    real = [i for i, each in known if not each.gradient.is_none]
    if not real:
        return None
    # The first, unless another has broadcasting to undo: there is more to work out in that.
    wide = [i for i in real if (f := formulas[i]) and f.shape != step.sent[i].gradient.shape]
    number = (wide or real)[0]
    sent, formula, g = step.sent[number], formulas[number], step.gradient
    read = formula.names if formula else step.given_to(sent.rule)
    shapes = [sent.gradient.shape, g.shape, *(getattr(x, "shape", ()) for x in read.values())]
    small = max(map(math.prod, shapes)) <= MAX_NUMBERS
    if not small and formula and (terms := _terms(sent, formula)):
        return {"sent": number, **terms}
    if not (small or (formula and not formula.placed)) or not (element := sent.gradient.sample):
        return None
    # As text, since JSON has no nan or inf.
    question: Record = {"sent": number, "place": element.place, "value": str(float(element.value))}
    question["working"] = _working(records[number], element)
    one = formula.at(element) if formula and formula.shape == element.shape else None
    if not small:
        if not (formula and one):
            return None
        digits = work_out(one.expression, one.names, element.value).words
        labels = headlines.words(step, formula, headlines.names(step.boxes))
        hidden = [name for name, x in formula.names.items() if is_array(x) and x.shape]
        question["given"] = [f"{labels.get(name, name)} is {digits[name]}" for name in hidden]
    elif formula and math.prod(formula.shape) <= MAX_NUMBERS and not formula.placed:
        whole = summed(formula.expression, formula.shape, element.shape)
        by_hand = evaluate(whole, rounded(formula.names))
        if by_hand is not UNKNOWN and np.shape(by_hand) == element.shape:
            question["by_hand"] = str(float(np.asarray(by_hand)[element.index]))
    if len(step.received) == 1 and (not g.shape or (one and g.shape == element.shape)):
        question["g"] = format_number(to_host(g.array[element.index if g.shape else ()]))
    return question


def _working(record: Record, element: Element) -> str:
    result = format_number(element.value)
    if "numbers" in record:
        return f"{record['numbers']} {record['equals']} {result}"
    example = record.get("example", {})
    return str(example["arithmetic"]) if example.get("place") == element.place else result


def _terms(sent: Sent, formula: Formula) -> Record | None:
    """How many terms are added to make one element, if the formula is a product or a sum."""
    shape, reasons, terms = sent.gradient.shape, [], 1
    if not (size := math.prod(shape)):
        return None
    # These stand in for the arrays, and take no memory.
    blanks = {n: np.broadcast_to(0.0, x.shape) for n, x in formula.names.items() if is_array(x)}
    match ast.parse(formula.expression, mode="eval").body:
        case ast.BinOp(left, ast.MatMult(), right) if formula.expression.count("@") == 1:
            a, b = (np.shape(evaluate(ast.unparse(side), blanks)) for side in (left, right))
            if not (a and b):
                return None
            terms = a[-1]
            reasons.append(f"{a} @ {b} sums over the {terms} that they share")
        case ast.Call(ast.Attribute(ast.Name(name), "sum")) if name in blanks:
            terms = blanks[name].size // size
            reasons.append(f"{blanks[name].shape} is summed down to {shape}")
        case _ if formula.shape == shape or not formula.elementwise:
            return None
    if formula.shape != shape:
        terms *= math.prod(formula.shape) // size
        reasons.append(f"{formula.shape} is summed down to {shape}, which undoes broadcasting")
    return {"terms": terms, "working": ", and then ".join(reasons)}
