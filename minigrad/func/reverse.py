"""Reverse mode as a transform: `vjp`, and `grad`, which is a `vjp` that starts from 1.

The function runs on fresh stand-ins for its arguments, and `mg.grad` asks for their gradients.
Each call has stand-ins of its own, so nested derivatives never confuse their variables.
"""

from typing import Any
from weakref import WeakSet

from ..autograd.grad import behind, grad as gradients_of, run_grad
from ..autograd.modes import enable_grad, no_grad, switch
from ..autograd.sparse import as_dense
from ..core.backward import run_to_the_end
from ..core.meta import AutogradMeta
from ..core.modes import current
from ..core.node import clock
from ..core.tensor import Tensor
from ..nested import leaves, rebuild
from ..ops.creation import zeros_like
from .arguments import (
    Argnums,
    Function,
    as_arrays,
    call,
    each_tensor,
    float_tensors,
    in_kind,
    inside_transform,
    matching,
    transformed,
    wants_arrays,
)

_stand_ins: WeakSet[AutogradMeta] = WeakSet()  # the leaves that transforms made for themselves


class Tape:
    """One recorded call of a function, through which gradients can be pulled back."""

    def __init__(self, f: Function, primals: tuple[Any, ...], has_aux: bool = False) -> None:
        self.start, self.tracer, self.primals = next(clock), current.mode.tracer, primals
        self.nested = inside_transform()  # then the outer one's stand-ins count as outside
        self.xs = [_stand_in(x) for x in float_tensors(primals)]
        # A leaf cannot be written to, and a write would move a tensor in the graph.
        inputs = enable_grad().run(lambda: [x.clone() for x in self.xs])
        self.output, self.aux = enable_grad().run(call, f, primals, inputs, has_aux)
        self.ys: list[Tensor] = leaves(self.output)
        self.connected = self._leads_outside(self.ys)

    def _leads_outside(self, values: Any) -> bool:
        """Whether their graph reaches a tensor that someone else may want the gradient of."""
        if self.tracer is not None:  # a program can be differentiated for any of its variables
            return True
        for meta in behind(_in_graph(values)):
            older = self.nested and meta.sender.sequence < self.start
            if older or (meta.sender.op is None and meta not in _stand_ins):
                return True
        return False

    def results(self) -> tuple[Any, Any]:
        """The output and the aux, with a graph only if it leads beyond the stand-ins."""
        recording = current.mode.grad_enabled
        return (
            self.output if recording and self.connected else _cut(self.output),
            self.aux if recording and self._leads_outside(self.aux) else _cut(self.aux),
        )

    def pull(self, seeds: list[Any], retain: bool = True, outputs: Any = None) -> list[Tensor]:
        """The gradient of each stand-in, given one for each output. It is zeros if unused."""
        mode = current.mode
        given = zip(outputs or self.ys, seeds, strict=True)
        pairs = [(y, seed) for y, seed in given if y.requires_grad]
        ys, seeds = [y for y, _ in pairs], [seed for _, seed in pairs]
        outside = self.connected or self.tracer is not mode.tracer or bool(_in_graph(seeds))
        record = mode.grad_enabled and outside
        if not ys:
            found: Any = [None] * len(self.xs)
        elif mode.tracer is self.tracer:
            found = gradients_of(ys, self.xs, seeds, retain or record, record, allow_unused=True)
        elif self.tracer is None:  # an eager graph, under vmap: the tracer hears its rules run
            eager = switch(run_pass=run_to_the_end)
            found = eager.run(run_grad, ys, self.xs, seeds, True, True, True)
            found = found if record else _cut(found)
        elif mode.tracer is not None and mode.tracer.is_within(self.tracer):
            found = mode.tracer.loop_instead(self.xs)
        else:
            raise RuntimeError(
                "This function came from a vjp inside another vmap, capture or compile. Call vjp "
                "and the function that it returns inside the same one."
            )
        return [
            zeros_like(x) if g is None else as_dense(g) for x, g in zip(self.xs, found, strict=True)
        ]


def _in_graph(values: Any) -> list[AutogradMeta]:
    """Those that need a gradient, among the tensors and their tangents in outer jvps."""
    tensors = [x for x in leaves(values) if isinstance(x, Tensor)]
    for table in reversed(current.mode.tangents):
        tensors += [t for x in tensors if isinstance(t := table.get(x.autograd_meta), Tensor)]
    return [x.autograd_meta for x in tensors if x.requires_grad]


def _stand_in(x: Tensor) -> Tensor:
    x = x.clone()  # an op, so that outer transforms follow it
    if not x.requires_grad:
        x.requires_grad = True
        _stand_ins.add(x._meta)
    return x


def _cut(value: Any) -> Any:
    """Without a graph. Unlike `detach`, this keeps the tangents of an outer jvp."""
    return each_tensor(lambda x: no_grad().run(x.clone) if x.requires_grad else x, value)


def vjp(f: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`f(*primals)`, and a function from a gradient of that output to a tuple of the primals'.

    With `has_aux`, f returns (output, aux), and aux is a third result.
    """
    tape, arrays = in_kind(primals, lambda: Tape(f, primals, has_aux)), wants_arrays(primals)
    # The caller may write to the output, and that would move it in the graph.
    tape.ys = [enable_grad().run(y.clone) for y in tape.ys]

    def pull_back(cotangents: Any) -> Any:
        seeds = matching(cotangents, tape.output, tape.ys, "cotangent")
        gradients = rebuild(primals, tape.pull(seeds))
        return as_arrays(gradients) if arrays and wants_arrays(cotangents) else gradients

    output, aux = as_arrays(tape.results()) if arrays else tape.results()
    return (output, pull_back, aux) if has_aux else (output, pull_back)


def _gradient(f: Function, x: Any, has_aux: bool) -> tuple[Tape, Any]:
    tape = Tape(f, (x,), has_aux)
    if not isinstance(tape.output, Tensor) or tape.output.ndim:
        found = getattr(tape.output, "shape", type(tape.output).__name__)
        raise ValueError(
            f"grad needs a function that returns one tensor of shape (), and got {found}. Reduce "
            "it with .sum(), use jacrev, or return (output, aux) and pass has_aux=True."
        )
    return tape, rebuild(x, tape.pull([None], retain=False))


def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The function that gives the gradient of `f` for the arguments at `argnums`.

    With `has_aux`, f returns (value, aux), and the result is (gradient, aux).
    """

    def run(f: Function, x: Any) -> Any:
        tape, gradient = _gradient(f, x, has_aux)
        return (gradient, tape.results()[1]) if has_aux else gradient

    return transformed(f, argnums, run)


def value_and_grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """Like `grad`, but the result is (value, gradient), or ((value, aux), gradient)."""

    def run(f: Function, x: Any) -> Any:
        tape, gradient = _gradient(f, x, has_aux)
        return tape.results() if has_aux else tape.results()[0], gradient

    return transformed(f, argnums, run)
