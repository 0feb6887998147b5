"""One telling element of a gradient: the first that is not finite, or else one to work by hand.

An element must be taken while the pass runs, since the engine then sums away the axes that were
broadcast, and reuses the buffer.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...autograd.sparse import Scatter, SparseRows, Zeros
from ...autograd.steps import Steps
from ...core.accumulators import Gradient
from ...core.devices import NUMBERS, Shape, module_of, move
from ...core.node import Node
from ...core.tensor import Tensor, unwrap
from .formula import Index


@dataclass
class Element:
    """One number of a gradient."""

    index: Index
    shape: Shape
    value: Any

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.value))

    @property
    def place(self) -> str:
        return f"element {list(self.index)}" if self.index else ""


def sample(gradient: Gradient) -> Element | None:
    """The first element that is NaN or infinite, or else the first that is not zero."""
    sparse = isinstance(gradient, (Scatter, SparseRows))
    if isinstance(gradient, Zeros):
        return None
    array = unwrap(gradient.values if sparse else gradient)
    array = np.asarray(array) if isinstance(array, NUMBERS) else array
    if array is None or not array.size:
        return None
    faults = ~module_of(array).isfinite(array)
    if isinstance(gradient, Scatter) and faults.any():
        return sample(gradient.to_dense())
    first = int((faults if faults.any() else array != 0).argmax())
    index = tuple(map(int, np.unravel_index(first, array.shape)))
    value = move(array[index], "cpu")[()]
    if isinstance(gradient, SparseRows):
        index = (int(gradient.rows.data[index[0]]), *index[1:])
    return Element(index, gradient.shape if sparse else array.shape, value)


class SampledSteps(Steps):
    """Also notes one element of what each rule returned, before broadcasting is undone."""

    def __init__(self, output: Tensor, gradient: Any) -> None:
        super().__init__(output, gradient)
        self.samples: dict[int, Element | None] = {}  # by operand, for the latest node

    def sent(self, node: Node, position: int, raw: Gradient, fitted: Gradient, owned: bool) -> None:
        super().sent(node, position, raw, fitted, owned)
        self.samples[position] = sample(raw)


def first_fault(gradient: Gradient) -> Element | None:
    element = sample(gradient)
    return None if element is None or element.finite else element
