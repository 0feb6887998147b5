"""The choices that change how a graph is drawn, and not which boxes it has."""

from typing import NamedTuple


class Style(NamedTuple):
    width: int = 880  # of the page, in pixels
    saved: bool = False  # each box lists what its node saved
    blank_gradients: bool = False  # their places stay empty, for the stepper to paint

    # `to_dot` decides these from the graph.
    heat_maps: bool = True
    narrow: bool = False  # a real model needs narrow boxes
