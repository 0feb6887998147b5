"""Forward mode: `jvp` computes each value's tangent as soon as it computes the value.

It wraps the forward seam, and keeps the tangents in a table that forgets each with its value. So
there is no graph, and memory does not grow with depth. Every call has a `Level` of its own, and
works out tangents with ordinary ops, which the levels outside it see and those inside do not.

To watch it, call `watched_jvp(f, primals, tangents, listener)`. The listener is given a `Pushed`
after each op that f runs, including those with no tangent. It runs outside the level, so it may
read any numbers. It must copy those that it keeps, since f may write to a tensor later.
"""

from collections.abc import Callable, Iterable, Sequence
from threading import get_ident
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakValueDictionary

from numpy.linalg import LinAlgError

from ..autograd.define import find_op
from ..autograd.function import Application
from ..autograd.modes import enable_grad, has_tangent, node_behind, switch
from ..core.backward import run_to_the_end
from ..core.dispatch import apply
from ..core.loop import BackwardPass
from ..core.meta import AutogradMeta
from ..core.modes import current
from ..core.node import OUT
from ..core.op import Op
from ..core.tensor import Tensor
from ..nested import as_tuple, leaves, rebuild
from ..ops.creation import ones_like, zeros_like
from ..program.captured import Followed, following
from .arguments import Function, call, float_tensors, in_kind, matching
from .jvp_rules import FLAT, Call
from .reverse import Tape


class Pushed(NamedTuple):
    """One op of a forward pass. None stands for no tangent, as a constant has."""

    op: Op
    operands: Sequence[Any]  # tensors, arrays and numbers
    settings: dict[str, Any]
    outputs: tuple[Tensor, ...]  # most ops have one
    operand_tangents: list[Any]  # one for each operand
    contributions: list[Any]  # for each operand, None, or its share of each output's tangent
    output_tangents: list[Any]  # one for each output


class Level:
    """One running call of `jvp`."""

    def __init__(self, listener: Callable[[Pushed], None] | None, earlier: Any) -> None:
        mode = current.mode
        # A tangent that cannot be found is the error that says why. It is raised if it is needed.
        self.table: WeakKeyDictionary[AutogradMeta, Any] = WeakKeyDictionary()
        self.listener, self.outer_apply, self.outer_pass = listener, mode.apply, mode.run_pass
        self.outside = switch(apply=mode.apply, run_pass=mode.run_pass, tangents=mode.tangents)
        self.kept: list[AutogradMeta] = []
        self.earlier = earlier  # the values that had tangents in `jacfwd`'s other passes
        self._followed: WeakValueDictionary[int, Tensor] = WeakValueDictionary()

    def run(self, function: Function) -> Any:
        tables = (*current.mode.tangents, self.table)
        try:
            following[self] = "jvp", get_ident(), self.table
            return switch(apply=self.apply, run_pass=self.run_pass, tangents=tables).run(function)
        finally:
            following.pop(self, None)
            for x in list(self._followed.values()):
                x.__class__ = Tensor
            if self.earlier is not None:
                self.earlier.update(self.table)
            self.table.clear()

    def follow(self, x: Any) -> None:
        if type(x) is Tensor:
            x.__class__, self._followed[id(x)] = Followed, x

    def tangent_of(self, x: Tensor) -> Any:
        if self.earlier and x._meta in self.earlier:
            return RuntimeError(
                "jacfwd calls the function once for each column, and this one uses a value that it "
                "kept from an earlier call. Compute it anew, or use jacrev, which calls it once."
            )
        return self.table.get(x.autograd_meta)

    def apply(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
        """The forward seam: run the op, and then push its operands' tangents through it."""
        tangents = {
            position: tangent
            for position, x in enumerate(operands)
            if isinstance(x, Tensor) and (tangent := self.tangent_of(x)) is not None
        }
        if isinstance(settings.get("ctx"), Application):
            _ask_for_gradients(settings["ctx"], tangents)
        result = self.outer_apply(op, operands, settings)
        if op.name in FLAT or not any(y.dtype.kind == "f" for y in as_tuple(result)):
            tangents = {}
        if tangents or self.listener:
            self.outside.run(self._push, op, operands, settings, result, tangents)
        for y in (*as_tuple(result), *operands[:1]):  # a write may give the last a tangent
            self.follow(y)
        return result

    def _push(self, op: Op, operands: Any, settings: Any, result: Any, tangents: Any) -> None:
        step = Call(op, operands, settings, result)
        try:
            lost = _first_error(tangents.values())
            found = step.push(tangents) if tangents and not lost else [lost] * len(step.outputs)
        except LinAlgError as error:
            if self.listener:
                raise
            found = [error.with_traceback(None)] * len(step.outputs)
        for y, tangent in zip(step.outputs, found, strict=True):
            if tangent is not None and y.dtype.kind == "f":
                self.table[y._meta] = tangent
        if len(found) > 1 and (node := node_behind(result)) and OUT in node.plan.saves:
            self.kept += [y._meta for y in step.outputs]  # a rule may read one that f has dropped
        if self.listener:
            given = [tangents.get(position) for position in range(len(operands))]
            shares = [
                None if t is None else found if len(tangents) == 1 else step.push({position: t})
                for position, t in enumerate(given)
            ]
            self.listener(Pushed(op, operands, settings, step.outputs, given, shares, found))

    def run_pass(self, backward_pass: BackwardPass) -> None:
        """A pass on bare arrays would drop the tangents. `mg.grad` knows, and runs on tensors."""
        mode = current.mode
        if not mode.grad_enabled and any(meta in self.table for meta in backward_pass.nodes):
            raise RuntimeError(
                "backward() inside jvp would lose the tangents. Use func.grad or mg.grad."
            )
        self.outer_pass(backward_pass)


def _first_error(tangents: Iterable[Any]) -> Exception | None:
    return next((tangent for tangent in tangents if isinstance(tangent, Exception)), None)


def _ask_for_gradients(call: Application, tangents: dict[int, Tensor]) -> None:
    """A Function's tangent comes from its `backward`, which may skip what needs no gradient."""
    if any(isinstance(x, Tensor) and has_tangent(x) for x in leaves(call.plain)):
        raise TypeError(
            f"jvp cannot follow a tensor in a list or dict given to {call.name}. Pass each as an "
            "argument of its own: apply(*tensors)."
        )
    moving = {call.places[position] for position in tangents}
    call.needs = tuple(need or place in moving for place, need in enumerate(call.needs))


def jvp(f: Function, primals: tuple[Any, ...], tangents: Any, has_aux: bool = False) -> Any:
    """`f(*primals)`, and how fast it changes as the primals move along the tangents.

    ```python
    value, slope = jvp(mg.sin, (x,), (mg.ones_like(x),))  # sin(x) and cos(x)
    ```

    With `has_aux`, f returns (output, aux), and aux is a third result.

    This is forward mode. It needs no graph, so its memory does not grow with the depth of `f`,
    though one is still recorded for tensors that require a gradient, unless you call it under
    `no_grad`. As in PyTorch, `detach()` stops a tangent and `no_grad` does not. Your own
    `define_op` or `Function` works, if its rule works on tensors and is linear in `g`.

    Whatever would lose a tangent is refused, such as `.item()` or work in another thread. The
    manual's reference page on transforms has the list.
    """
    result = in_kind((primals, tangents), lambda: watched_jvp(f, primals, tangents, None, has_aux))
    return result[: 3 if has_aux else 2]


def watched_jvp(
    f: Function,
    primals: tuple[Any, ...],
    tangents: Any,
    listener: Callable[[Pushed], None] | None,
    has_aux: bool = False,
    earlier: Any = None,
) -> tuple[Any, Any, Any]:
    """The output, its tangent and the aux, as tensors. f is given copies of the primals."""
    if not (isinstance(primals, tuple) and isinstance(tangents, tuple)):
        raise TypeError("jvp takes its primals and tangents as tuples. For one, write (x,), (v,).")
    if len(primals) != len(tangents):
        raise TypeError(
            "The tangents must be laid out like the primals, one for each, but len(primals) is "
            f"{len(primals)} and len(tangents) is {len(tangents)}. Give zeros for a primal that "
            "should stay still."
        )
    xs = float_tensors(primals)
    vs = matching(tangents, primals, xs, "tangent")
    if current.mode.tracer is not None:
        vs = [v.clone() for v in vs]  # they are pushed after f, which may write to them
        output, push, aux = linearized(f, rebuild(primals, xs), has_aux)
        return output, rebuild(output, push(vs)), aux
    writes = [v._meta.version.count for v in vs]  # cheaper than a copy
    level, inputs = Level(listener, earlier), [x.clone() for x in xs]
    for x, original, v in zip(inputs, xs, vs, strict=True):
        x.name, level.table[x._meta] = original.name, v
        level.follow(x)

    def run() -> tuple[Any, Any, list[Any]]:
        output, aux = call(f, primals, inputs, has_aux)
        return output, aux, [level.tangent_of(y) for y in leaves(output)]

    output, aux, found = level.run(run)
    if lost := _first_error(found):
        raise lost
    if writes != [v._meta.version.count for v in vs]:
        raise RuntimeError(
            "The function wrote in place to a tensor that jvp was using as a tangent. Give jvp a "
            ".clone() of that tangent."
        )
    pairs = zip(leaves(output), found, strict=True)
    slopes = [zeros_like(y) if t is None else t.clone() for y, t in pairs]
    return output, rebuild(output, slopes), aux


def linearized(f: Function, primals: Any, has_aux: bool) -> tuple[Any, Function, Any]:
    """Forward mode under capture: the output, a function that pushes tangents, and the aux.

    A program has the gradients of its blocks, and no dead lines. So f is transposed as a whole.
    """
    tracer = current.mode.tracer
    first = len(tracer.block.instructions)
    tape = Tape(f, primals, has_aux)
    _refuse_lost_tangents(tracer.block.instructions[first:], tape)
    floats = [y for y in tape.ys if y.dtype.kind == "f"]

    def pull(*seeds: Tensor) -> list[Tensor]:
        return tape.pull(list(seeds), outputs=floats)

    back = enable_grad().run(Tape, pull, tuple(map(ones_like, floats))) if floats else None

    def push(tangents: list[Tensor]) -> list[Tensor]:
        found = iter(back.pull(tangents) if back else ())
        return [next(found) if y.dtype.kind == "f" else zeros_like(y) for y in tape.ys]

    output, aux = tape.results()
    return output, push, aux


def _require_linear(instruction: Any, moving: set[Any] | None, tracer: Any) -> None:
    """Try the rules of users' ops on the examples. Inside a block, any operand may be moving."""
    for block in instruction.blocks:
        for inner in block.instructions:
            _require_linear(inner, None, tracer)
    if instruction.blocks or "." in instruction.name:
        return
    op: Any = find_op(instruction.name)
    if op.builtin or not any(v.differentiable for v in instruction.outputs):
        return
    ruled, positions = {rule.input for rule in op.rules}, []
    for at, x in enumerate(instruction.operands):
        may_move = x in (instruction.inputs if moving is None else moving)
        if may_move and x.differentiable and op.input_name(at) in ruled:
            positions.append(at)
    xs = [tracer.example(x) if x in instruction.inputs else x for x in instruction.operands]
    ys = tuple(map(tracer.example, instruction.outputs))
    with switch(tracer=None, apply=apply, run_pass=run_to_the_end, tangents=(), journal=None):
        step = Call(op, xs, instruction.settings, ys if instruction.several else ys[0])
        step.require_linear(positions)


def _refuse_lost_tangents(instructions: list[Any], tape: Tape) -> None:
    """`no_grad` stops no tangent, but it would stop the gradient that stands in for one.

    So might a rule that is not linear.
    """

    def stops(instruction: Any) -> bool:
        if instruction.name in FLAT or not any(v.differentiable for v in instruction.outputs):
            return False
        inner = (each for block in instruction.blocks for each in block.instructions)
        return instruction.stops_gradient or any(map(stops, inner))

    moving = set(map(tape.tracer.variable, tape.xs))
    lost: set[Any] = set()
    for instruction in instructions:
        if instruction.name not in FLAT and not moving.isdisjoint(instruction.inputs):
            _require_linear(instruction, moving, tape.tracer)
            outputs = [v for v in instruction.outputs if v.differentiable]
            moving.update(outputs)
            if stops(instruction) or not lost.isdisjoint(instruction.inputs):
                lost.update(outputs)
    if any(y.dtype.kind == "f" and tape.tracer.variable(y) in lost for y in tape.ys):
        raise RuntimeError(
            "Under vmap, capture or compile, a tangent cannot pass through no_grad, or through "
            "mg.grad without create_graph. Leave no_grad out, or stop the tangent with .detach()."
        )
