"""Bars that show at a glance how large each gradient is. All in one picture share a log scale."""

import math
from typing import NamedTuple

from ..model.graph import Box, Graph
from .pieces import Piece, fixed, swatch, table
from .style import Style

LENGTH, THICKNESS = 72, 4  # of a bar, in pixels
COLUMNS, COLUMN, HEIGHT = 12, 5, 16  # of a fold's profile
MIN_DECADES = 4  # or small differences would look large
UNEVEN = 1000  # gradients that differ this many times are worth pointing at


class Scale(NamedTuple):
    """The powers of ten at the two ends of a bar."""

    low: int
    high: int

    def pixels(self, norm: float, length: int) -> int:
        """Only zero has none."""
        if not norm or not math.isfinite(norm):
            return length if norm else 0
        return max(1, round(length * (math.log10(norm) - self.low) / (self.high - self.low)))


def size_of(box: Box) -> float | None:
    """The norm of its gradient, or for a fold its parameters'. None if that is not known."""
    if box.hidden and box.hidden.leaf_gradient is not None:
        return box.hidden.leaf_gradient
    if box.gradient and box.gradient["kind"] == "none":
        return 0.0
    return float(box.gradient["whole_norm"]) if box.gradient and "shape" in box.gradient else None


def profile_of(box: Box) -> list[float]:
    """Of a fold whose gradients are uneven: the largest in each stretch, from its start to its end.

    A stretch has at least two, since a bias may rightly get nothing, as before a batch norm.
    """
    known = norms_inside(box)
    count = min(COLUMNS, len(known) // 2)
    stretches = (
        known[i * len(known) // count : (i + 1) * len(known) // count] for i in range(count)
    )
    profile = [*map(max, stretches)]
    return profile if _is_uneven(profile) else []


def norms_inside(box: Box) -> list[float]:
    norms = box.hidden.norms if box.hidden else []
    return [norm for norm in norms if norm is not None and math.isfinite(norm)]


def scale_for(graph: Graph, style: Style) -> Scale | None:
    """None if bars would add nothing, as to a few numbers of much the same size."""
    if style.blank_gradients or not style.values:
        return None
    sizes = [size_of(box) for box in graph.boxes]
    sizes += [size for box in graph.boxes for size in profile_of(box)]
    if not (known := [size for size in sizes if size and math.isfinite(size)]):
        return None
    gradients = (box.gradient for box in graph.boxes if box.gradient and "shape" in box.gradient)
    spelled_out = all("cells" in gradient for gradient in gradients)
    if spelled_out and not any(box.hidden for box in graph.boxes) and not _is_uneven(known):
        return None
    high = math.ceil(math.log10(max(known)))
    return Scale(min(math.floor(math.log10(min(known))), high - MIN_DECADES), high)


def _is_uneven(norms: list[float]) -> bool:
    return bool(norms) and max(norms) > UNEVEN * min(norms)


def bar(norm: float, scale: Scale) -> Piece:
    full, colour = scale.pixels(norm, LENGTH), "gradient" if math.isfinite(norm) else "alarm"
    parts = ((colour, full), ("track", LENGTH - full))
    blocks = "".join(swatch(paint, width, THICKNESS) for paint, width in parts if width)
    return fixed([blocks], LENGTH, THICKNESS, "right")


def columns(norms: list[float], scale: Scale) -> Piece:
    """Upright bars, side by side."""
    drawn = []
    for norm in norms:
        full = scale.pixels(norm, HEIGHT)
        parts = (("track", HEIGHT - full), ("gradient", full))
        drawn.append(fixed([swatch(paint, COLUMN, h) for paint, h in parts if h], COLUMN, HEIGHT))
    return table([drawn], gap=1)
