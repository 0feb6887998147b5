"""How many bytes are alive after each op, through forward and backward.

Nothing is modelled. The function and the backward loop really run, each array that they make gets
a weak reference, and Python reports the moment at which it is freed.
"""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....autograd.modes import enable_grad, on_node
from ....autograd.several import Part
from ....autograd.sparse import Scatter, SparseRows
from ....autograd.watch import Watcher, as_watched_pass, pass_to_watch, watch
from ....autograd.writes import InPlaceNode
from ....checkpoints import Dropped, Region
from ....core.accumulators import EagerAccumulator, Gradient
from ....core.backward import check, keep_gradients
from ....core.devices import is_array
from ....core.meta import AutogradMeta
from ....core.node import Node
from ....core.tensor import Tensor, unwrap
from ....program.program import Program

MAX_OPS = 200_000


def count_bytes(f: Callable[..., Any], inputs: tuple[Any, ...]) -> tuple[list[int], int | None]:
    """The bytes after each op, and how many ops ran before the first gradient op."""
    if isinstance(f, Program):
        return _of_program(f, inputs)
    meter = Meter()
    turn = _run(f, inputs, meter)
    return meter.counts(), turn


def _of_program(program: Program, inputs: tuple[Any, ...]) -> tuple[list[int], int | None]:
    counts: list[int] = []
    turn = None
    for step in program.steps(*inputs):
        if turn is None and step.instruction.gradient_of is not None:
            turn = len(counts)
        counts.append(step.live_bytes)
        _check_count(len(counts))
    if not counts:
        raise ValueError("This program has no ops. Capture a function that computes something.")
    return counts, turn


def _run(f: Callable[..., Any], inputs: tuple[Any, ...], meter: "Meter") -> int:
    """Both passes. When this returns, the loss and the gradients are gone."""
    with enable_grad(), on_node(meter.recorded):
        loss = f(*inputs)
    if not isinstance(loss, Tensor) or loss.size != 1:
        found = f"shape {loss.shape}" if isinstance(loss, Tensor) else f"a {type(loss).__name__}"
        raise ValueError(
            f"live_bytes needs f to return a loss of one element, but got {found}. Return its "
            ".sum(), and leave backward() to live_bytes."
        )
    turn = meter.ops
    backward = pass_to_watch(loss, retain_graph=False)
    if any(n.op is not None and n.sequence < meter.first for n in backward.nodes.values()):
        raise ValueError(
            "The loss depends on ops that ran before f, whose saved values this pass would free. "
            "Compute them inside f, or pass in x.detach().requires_grad_()."
        )
    check(backward)
    totals = keep_gradients(backward)
    watch(backward, meter)

    def run() -> None:
        nodes = backward.run()
        while backward.ready:
            value = backward.ready[0][1]
            last_grad, node = value.last_grad, next(nodes)
            value.last_grad = last_grad  # looking changes nothing
            meter.note(totals.get(value))
            if node.op is not None and not isinstance(value, Part):
                meter.tick()

    as_watched_pass(run)
    return turn


def _check_count(ops: int) -> None:
    if ops > MAX_OPS:
        raise ValueError(
            f"live_bytes follows at most {MAX_OPS:,} ops, and this run has more. Use fewer layers "
            "or time steps."
        )


@dataclass
class Life:
    """One piece of memory, and the numbers of the ops at which it came and went."""

    size: int
    made_here: bool
    born: int
    died: int | None = None


class Meter(Watcher):
    """Is told of each op in both passes, and follows their arrays without keeping any alive."""

    def __init__(self) -> None:
        self.ops = 0
        self.first: float = np.inf  # the sequence number of the first node
        self._lives: list[Life] = []
        self._alive: dict[int, weakref.ref[Any]] = {}
        self._regions: weakref.WeakSet[Region] = weakref.WeakSet()

    def tick(self) -> None:
        self.ops += 1
        _check_count(self.ops)

    def note(self, value: Any, made_here: bool = False) -> None:
        """Follow the memory behind a tensor, an array or a sparse gradient."""
        if isinstance(value, SparseRows):
            self.note(value.rows)
        array = unwrap(value.values if isinstance(value, (SparseRows, Scatter)) else value)
        if not is_array(array):
            return
        base = array.base
        while base is not None:  # a view keeps all of its base alive, and costs nothing more
            array, made_here = base if is_array(base) else array, False
            base = getattr(base, "base", None)
        if (key := id(array)) not in self._alive:
            life = Life(array.nbytes, made_here, self.ops)
            self._lives.append(life)

            def freed(_: object) -> None:
                life.died = self.ops
                self._alive.pop(key, None)

            self._alive[key] = weakref.ref(array, freed)

    def recorded(self, node: Node, outputs: tuple[Tensor, ...]) -> None:
        assert node.op is not None
        self.first = min(self.first, node.sequence)
        for output in outputs:
            self.note(output, made_here=not (isinstance(node, InPlaceNode) or node.op.view))
        for saved in node.saved.values():
            if saved.held:
                self.note(saved.data)
        self.tick()

    def received(self, meta: AutogradMeta, gradient: Gradient) -> None:
        self.note(gradient)

    def sent(self, node: Node, position: int, raw: Gradient, fitted: Gradient, owned: bool) -> None:
        self.note(raw)
        self.note(fitted)
        for saved in node.saved.values():
            region = saved.region if isinstance(saved, Dropped) and saved.held else None
            if region is not None and region not in self._regions:  # it has just been run again
                self._regions.add(region)
                for *_, reference in region.dropped:
                    self.note(getattr(reference(), "array", None))

    def added(self, accumulator: EagerAccumulator) -> None:
        self.note(accumulator._sum)

    def counts(self) -> list[int]:
        """The bytes after each op. What no op made, and outlives the run, was there before it."""
        changes = np.zeros(self.ops + 1, dtype=np.int64)
        for life in self._lives:
            if life.made_here or life.died is not None:
                changes[life.born] += life.size
                changes[self.ops if life.died is None else life.died] -= life.size
        self._alive.clear()
        return changes.cumsum()[:-1].tolist()
