"""A graph's records, whole, for tests that look behind the picture."""

from minigrad.viz.model.graph import Limit
from minigrad.viz.read import read_graph


def record_graph(_output):
    """The graph with every box filled, and its reader. A plain `output` would name a box."""
    reader = read_graph(_output, Limit())
    for box in reader.graph.boxes:
        reader.fill(box)
    return reader.graph, reader
