"""Appending gradient ops to a program.

Go through the instructions backward. For each, look its op up by name, and call the very rules
that the eager pass calls. They get captured tensors, so what they compute is written down as more
instructions. This is Paddle's append_backward, over its VJP interface.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from ..autograd.define import Kind, find_op
from ..autograd.grad import require_used
from ..autograd.modes import enable_grad, no_grad, switch
from ..autograd.sparse import as_dense
from ..autograd.vjp import node_for, vjp_of
from ..core.accumulators import Gradient
from ..core.backward import seed_for
from ..core.modes import current
from ..core.tensor import Tensor, public
from ..derivatives import dense_gradients
from .block_gradients import array_vjp, branched, cond_vjp, while_vjp
from .closure_gradients import entangled, no_more_entangled, through_outside
from .interpreter import compute
from .ir import ArrayType, Instruction, TensorType, Variable, affected
from .sums import Maybe, Sent, any_arrived, or_zeros, summed, surely
from .tracer import Tracer


def grad(
    tracer: Tracer,
    outputs: list[Tensor],
    inputs: list[Any],
    seeds: list[Any],
    create_graph: bool,
    allow_unused: bool,
) -> list[Any]:
    """`mg.grad`, under capture."""
    # A leaf that was written under no_grad is still one leaf, with uses before and after.
    wanted = [tracer.leaves.get(v, v) for v in map(tracer.variable, inputs)]
    starts: Sent = []
    for y, given in zip(outputs, seeds, strict=True):
        starts.append((tracer.variable(y), seed := public(seed_for(y, given))))
        if given is None:
            tracer.created(seed)  # a constant, and nothing that the function closes over
    # Earlier turns of a loop are not in the program, so nothing can be followed through them.
    first = max((n for n, block in enumerate(tracer.open) if n and block.parameters), default=0)
    blocks = tracer.open[first:]
    instructions = [instruction for block in blocks for instruction in block.instructions]
    known = {*blocks[0].parameters, *(v for each in instructions for v in each.outputs)}
    if first and not known.issuperset(wanted):
        raise RuntimeError(
            "Inside a captured loop, mg.grad can only take a tensor of that turn. Differentiate "
            "for x.clone(), and use the clone."
        )

    tracer.wanted.update(wanted)
    tracer.exact = False  # from here on, examples are made up from their shapes
    with switch(grad_enabled=create_graph):
        start = len(tracer.block.instructions)
        tied = switch(tracer=None).run(entangled, tracer.closed_over, wanted)
        if any(variable in tracer.closed_over for variable in wanted):
            tracer.relies_on(partial(no_more_entangled, dict(tracer.closed_over), wanted, tied))
        sources = list(dict.fromkeys(wanted + tied))
        totals = map(surely, sweep(tracer, instructions, starts, sources))
        found = dict(zip(sources, totals, strict=True))
        found |= through_outside(tracer, found, tied, wanted)
        results = [found[variable] for variable in wanted]
        if not allow_unused:
            require_used([result is not None for result in results])
        for number, (variable, result) in enumerate(zip(wanted, results, strict=True)):
            if result is not None and isinstance(variable.type, ArrayType):
                operands = [tracer.variable(result), variable]
                results[number] = tracer.call("array.fill", operands, variable.type)
            elif isinstance(result, Tensor):
                results[number] = result = result.clone()
                tracer.variable(result).name = tracer.unique(f"{variable.name}.grad")
                _skip_clone(tracer, result, start)
    return results


def _skip_clone(tracer: Tracer, result: Tensor, start: int) -> None:
    """Keep the listing short: if the sweep itself made the variable, just give it the name."""
    instructions = tracer.block.instructions
    (source,), (copy,) = instructions[-1].operands, instructions[-1].outputs
    made_here = any(source in each.outputs for each in instructions[start:-1])
    if made_here and ".grad" not in source.name:
        source.name = copy.name
        tracer.variables[result._meta] = source
        instructions.pop()


def sweep(
    tracer: Tracer, instructions: list[Instruction], starts: Sent, wanted: Sequence[Variable]
) -> list[Gradient]:
    """Write the instructions that compute the gradient of each wanted variable, or give None."""
    active = affected(instructions, wanted)
    arrived: dict[Variable, list[Gradient]] = defaultdict(list)
    for variable, seed in starts:
        arrived[variable].append(seed)

    outer = tracer.gradient_of
    last_sender: dict[Variable, Instruction] = {}
    for instruction in reversed(instructions):
        if instruction.stops_gradient or active.isdisjoint(instruction.inputs):
            continue  # no wanted variable lies behind it, so its gradient ops are left out
        tracer.gradient_of = instruction
        g = [summed(tracer, arrived[output]) for output in instruction.outputs]
        if any(each is not None for each in g):
            for variable, gradient in _vjp(tracer, instruction, g, active):
                if gradient is not None and variable in active:
                    arrived[variable].append(gradient)
                    last_sender[variable] = instruction
    totals = []
    for variable in wanted:
        tracer.gradient_of = last_sender.get(variable, outer)
        totals.append(summed(tracer, arrived[variable]) if variable in active else None)
    tracer.gradient_of = outer
    return totals


def _vjp(tracer: Tracer, instruction: Instruction, g: list[Any], active: set[Variable]) -> Sent:
    """The gradients of its operands. If `g` may not arrive, neither may they."""
    arrived = any_arrived([each for each in g if each is not None])
    doubts = [each.arrived if isinstance(each, Maybe) else None for each in g]
    g = [as_dense(surely(each)) for each in g]
    if instruction.blocks and len(g) > 1:  # the gradient of one result may arrive without another's
        g = [each if at is None else Maybe(each, at) for each, at in zip(g, doubts, strict=True)]
    if arrived is None:
        return _sure_vjp(tracer, instruction, g, active)
    if not _reads_floats(instruction):  # zeros stay zeros
        sent = _sure_vjp(tracer, instruction, g, active)
        return [(v, Maybe(each, arrived)) for v, each in sent if each is not None]
    wanted = [variable for variable in dict.fromkeys(instruction.inputs) if variable in active]

    def run() -> list[Gradient]:
        sent = [pair for pair in _sure_vjp(tracer, instruction, g, active) if pair[1] is not None]
        return [summed(tracer, [each for v, each in sent if v is to]) for to in wanted]

    return branched(tracer, tracer.variable(arrived), [run, lambda: [None] * len(wanted)], wanted)


def _reads_floats(instruction: Instruction) -> bool:
    if instruction.blocks or "." in instruction.name:
        return not instruction.name.startswith("array.")
    op = find_op(instruction.name)
    saves = any(rule.reads for rule in op.rules)
    return not op.builtin or (saves and op.kind not in (Kind.LINEAR, Kind.COPY))


def _sure_vjp(
    tracer: Tracer, instruction: Instruction, g: list[Any], active: set[Variable]
) -> Sent:
    if instruction.name == "cond":
        return cond_vjp(tracer, instruction, g, active, sweep)
    if instruction.name == "while":
        return while_vjp(tracer, instruction, g, active, sweep)
    if instruction.name.startswith("array."):
        return array_vjp(tracer, instruction, g[0], active)
    if instruction.name == "shape.zeros":
        return []
    if instruction.name == "outside.grad" and not instruction.settings["linear"]:
        raise RuntimeError(
            "The function closes over a result of a wanted tensor, or over one with a hook, and a "
            "program cannot take a second derivative through that. Compute it inside the function, "
            "or remove the hook."
        )
    rules = _late_vjp if _shapes_unknown(tracer, instruction) else _rules_vjp
    if rules is _late_vjp or getattr(find_op(instruction.name), "fills_zeros", True):
        g = [or_zeros(tracer, *pair) for pair in zip(g, instruction.outputs, strict=True)]
    operands = instruction.operands
    wanted = [n for n, x in enumerate(operands) if isinstance(x, Variable) and x in active]
    gradients = rules(tracer, instruction, g, wanted)
    return [(operands[position], gradients.get(position)) for position in wanted]


def _rules_vjp(
    tracer: Tracer, instruction: Instruction, g: list[Any], wanted: list[int]
) -> dict[int, Gradient]:
    xs = [tracer.value(x) if isinstance(x, Variable) else x for x in instruction.operands]
    ys = [tracer.value(output) for output in instruction.outputs]
    op, result = find_op(instruction.name), ys if instruction.several else ys[0]
    return vjp_of(node_for(op, xs, instruction.settings, result, wanted, instruction.site), g)


def _shapes_unknown(tracer: Tracer, instruction: Instruction) -> bool:
    """Rules have shapes written into what they compute, so they must not run on mere examples."""
    if "." in instruction.name or any(v.dynamic for v in instruction.inputs + instruction.outputs):
        return True
    masks = (v for v in instruction.inputs[1:] if v not in tracer.constants)
    indexes = "pattern" in instruction.settings
    return indexes and any(isinstance(v.type, TensorType) and v.type.dtype == bool for v in masks)


def _late_vjp(
    tracer: Tracer, instruction: Instruction, g: list[Any], wanted: list[int]
) -> dict[int, Gradient]:
    """One instruction that runs the rules when the program does, and the shapes are known."""
    name, operands = instruction.name.removesuffix("_"), instruction.operands
    function = partial(_pullback, instruction, wanted)
    arguments = [*operands, *map(tracer.variable, g)]
    kinds = [operands[position].type for position in wanted]
    outputs = tracer.emit(f"{name}.grad", arguments, kinds, function=function)
    return dict(zip(wanted, map(tracer.value, outputs), strict=True))


def _pullback(instruction: Instruction, wanted: list[int], *arguments: Any) -> list[Tensor]:
    count = len(instruction.operands)
    operands, seeds = list(arguments[:count]), arguments[count:]
    tensors = [x for x in arguments if isinstance(x, Tensor)]
    recorded = current.mode.grad_enabled and any(x.requires_grad for x in tensors)

    @enable_grad()
    def pull() -> list[Tensor]:
        for position in wanted:
            x = operands[position]
            connected = recorded and x.requires_grad
            operands[position] = x.clone() if connected else no_grad().run(x.clone).requires_grad_()
        xs = [operands[position] for position in wanted]
        return dense_gradients(compute(instruction, operands), xs, seeds, recorded)

    return pull()
