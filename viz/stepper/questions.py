"""Predict mode's question about a step's gradient, with the answer that the engine gave.

A student can work out one number only from numbers on show, so for larger tensors the question is
the shape.
"""

import math

from ...autograd.steps import Step
from ...core.devices import move
from ...core.tensor import Tensor
from ..values import MAX_NUMBERS
from .drawable import Record
from .elements import sample


def ask(step: Step, records: list[Record]) -> Record | None:
    """`sent` says which gradient. The answer is its `shape`, or its `value` at `place`."""
    number = next((i for i, each in enumerate(step.sent) if each.gradient is not None), None)
    if number is None:
        return None
    sent, g = step.sent[number], step.gradient
    shapes = [sent.target.shape, g.shape]
    shapes += [getattr(value, "shape", ()) for value in sent.arguments.values()]
    element = sample(sent.gradient) if max(map(math.prod, shapes)) <= MAX_NUMBERS else None
    if element is None:
        return {"sent": number, "shape": sent.target.shape, "raw_shape": sent.raw_shape}
    # As text, since JSON has no nan or inf.
    question = {"sent": number, "place": element.place, "value": str(float(element.value))}
    one_to_one = "example" in records[number] and g.shape == sent.target.shape
    if isinstance(g, Tensor) and len(step.received) == 1 and (one_to_one or not g.shape):
        question["g"] = str(float(move(g.data[element.index if g.shape else ()], "cpu")))
    return question
