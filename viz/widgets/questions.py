"""Predict mode's question about a step's gradient, with the answer that the engine gave.

A student can work out one number only from numbers on show, so for larger tensors the question is
the shape.
"""

import math

from ..model.numbers import to_host
from ..model.steps import NodeStep
from ..model.summaries import MAX_NUMBERS, Record


def ask(step: NodeStep, records: list[Record]) -> Record | None:
    """`sent` says which gradient. The answer is its `shape`, or its `value` at `place`."""
    number = next((i for i, each in enumerate(step.sent) if not each.gradient.is_none), None)
    if number is None:
        return None
    sent, g, shape = step.sent[number], step.gradient, step.sent[number].gradient.shape
    shapes = [shape, g.shape, *(getattr(x, "shape", ()) for x in step.given_to(sent.rule).values())]
    element = sent.gradient.sample if max(map(math.prod, shapes)) <= MAX_NUMBERS else None
    if element is None:
        return {"sent": number, "shape": shape, "raw_shape": sent.raw.shape}
    # As text, since JSON has no nan or inf.
    question = {"sent": number, "place": element.place, "value": str(float(element.value))}
    one_to_one = "example" in records[number] and g.shape == shape
    if len(step.received) == 1 and (one_to_one or not g.shape):
        question["g"] = str(float(to_host(g.array)[element.index if g.shape else ()]))
    return question
