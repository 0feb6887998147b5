"""A graph's records, whole, for tests that look behind the picture."""

import math

import numpy as np

from minigrad.viz.model.graph import Limit
from minigrad.viz.read import read_graph
from minigrad.viz.widgets.terms import TermFinder


def record_graph(_output):
    """The graph with every box filled, and its reader. A plain `output` would name a box."""
    reader = read_graph(_output, Limit())
    for box in reader.graph.boxes:
        reader.fill(box)
    return reader.graph, reader


def jacobians_in(reader, seed):
    """The output's Jacobian for each box, multiplied out from the terms that a stepper sends."""
    finder, found = TermFinder(), {reader.graph.output: np.eye(seed.size)}
    for step in reader.backward(seed).steps:
        assert step.error is None
        for sent, record in zip(step.sent, finder.records(step), strict=True):
            assert "untraced" not in record, (step.op, record["untraced"])
            size = math.prod(reader.boxes[sent.box].shape)
            total = found.setdefault(sent.box, np.zeros((seed.size, size)))
            for result, packed in record["terms"].items():
                local = np.zeros((found[result].shape[1], size))
                places = (
                    np.cumsum(packed["steps"], dtype=int),
                    np.repeat(np.arange(size), packed["counts"]),
                )
                local[places] = [packed["slopes"][each] for each in packed["which"]]
                total += found[result] @ local
    return found
