"""Appending gradient ops to a program.

Go through the instructions backward. For each, look its op up by name, and call the very rules
that the eager pass calls. They get captured tensors, so what they compute is written down as more
instructions. This is Paddle's append_backward, over its VJP interface.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ..core.accumulators import EagerAccumulator, Gradient
from ..core.backward import require_used, seed_for
from ..core.dispatch import apply
from ..core.modes import current, enable_grad, switch
from ..core.node import OUT
from ..core.op import find_op
from ..core.rules import call_guarded, check_count, fit, require_explained
from ..core.sparse import as_dense
from ..core.tensor import Tensor, as_tuple
from ..derivatives import dense_gradients
from ..ops.creation import zeros_like
from ..tensor_array import TensorArray
from . import block_gradients
from .ir import ArrayType, Instruction, TensorType, Variable

if TYPE_CHECKING:
    from .tracer import Tracer

Sent = list[tuple[Variable, Gradient]]


def grad(
    tracer: Tracer,
    outputs: list[Tensor],
    inputs: list[Any],
    seeds: list[Any],
    create_graph: bool,
    allow_unused: bool,
) -> list[Any]:
    """`mg.grad`, under capture."""
    wanted = [tracer.variable(x) for x in inputs]
    starts = [(tracer.variable(y), seed_for(y, s)) for y, s in zip(outputs, seeds, strict=True)]
    for (_, seed), given in zip(starts, seeds, strict=True):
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

    tracer.exact = False  # from here on, examples are made up from their shapes
    with switch(grad_enabled=create_graph):
        start = len(tracer.block.instructions)
        results = sweep(tracer, instructions, starts, wanted)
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
        g = [as_dense(_total(tracer, arrived[output])) for output in instruction.outputs]
        if any(each is not None for each in g):
            for variable, gradient in _vjp(tracer, instruction, g, active):
                if gradient is not None and variable in active:
                    arrived[variable].append(gradient)
                    last_sender[variable] = instruction
    totals = []
    for variable in wanted:
        tracer.gradient_of = last_sender.get(variable, outer)
        totals.append(_total(tracer, arrived[variable]) if variable in active else None)
    tracer.gradient_of = outer
    return totals


def affected(instructions: list[Instruction], sources: Iterable[Variable]) -> set[Variable]:
    """The variables whose gradient could reach one of the sources."""
    active = {source for source in sources if source.differentiable}
    for instruction in instructions:
        if not instruction.stops_gradient and not active.isdisjoint(instruction.inputs):
            active.update(output for output in instruction.outputs if output.differentiable)
    return active


def _total(tracer: Tracer, gradients: list[Gradient]) -> Gradient:
    """Sum the list, and leave the sum in it."""
    if not gradients:
        return None
    total: Gradient = gradients[0]
    if all(isinstance(gradient, (Tensor, TensorArray)) for gradient in gradients):
        for gradient in gradients[1:]:
            total = add(tracer, total, gradient)
    else:
        accumulator = EagerAccumulator(len(gradients))
        for gradient in gradients:
            accumulator.add(gradient)
        total = accumulator.total()
    gradients[:] = [total]
    return total


def add(tracer: Tracer, a: Any, b: Any) -> Any:
    if isinstance(a, Tensor):
        return a + b
    return tracer.call("array.add", [a.variable, b.variable], a.variable.type)


def or_zeros(tracer: Tracer, gradient: Gradient, like: Variable) -> Any:
    if gradient is not None:
        return as_dense(gradient)
    if isinstance(like.type, ArrayType):
        return tracer.value(tracer.empty_array())
    if like.dynamic:
        return tracer.call("shape.zeros", [like], like.type, function=_zeros_of)
    return zeros_like(tracer.value(like))


def _zeros_of(x: Tensor) -> list[Tensor]:
    return [zeros_like(x)]


def _vjp(tracer: Tracer, instruction: Instruction, g: list[Any], active: set[Variable]) -> Sent:
    if instruction.name == "cond":
        return block_gradients.cond_vjp(tracer, instruction, g, active)
    if instruction.name == "while":
        return block_gradients.while_vjp(tracer, instruction, g, active)
    if instruction.name.startswith("array."):
        return block_gradients.array_vjp(tracer, instruction, g[0], active)
    if instruction.name == "shape.zeros":
        return []
    g = [or_zeros(tracer, *pair) for pair in zip(g, instruction.outputs, strict=True)]
    operands = instruction.operands
    wanted = [n for n, x in enumerate(operands) if isinstance(x, Variable) and x in active]
    rules = _late_vjp if _shapes_unknown(tracer, instruction) else _rules_vjp
    gradients = rules(tracer, instruction, g, wanted)
    return [(operands[position], gradients[position]) for position in wanted]


def _rules_vjp(
    tracer: Tracer, instruction: Instruction, g: list[Any], wanted: list[int]
) -> dict[int, Gradient]:
    op, operands = find_op(instruction.name), instruction.operands

    def argument(kind: str, key: Any) -> Any:
        if kind == "setting":
            return instruction.settings[key]
        if key == OUT:
            outputs = [tracer.value(output) for output in instruction.outputs]
            return outputs if instruction.several else outputs[0]
        if isinstance(key, slice):
            return [argument(kind[:-1], position) for position in range(len(operands))[key]]
        if not isinstance(operands[key], Variable):
            return operands[key] if kind == "value" else ()
        return tracer.value(operands[key]) if kind == "value" else operands[key].type.shape

    raw: dict[int, Gradient] = {}
    for rule in dict.fromkeys(map(op.rule_for, wanted)):
        seed = g if instruction.several else g[0].clone() if rule.overwrites else g[0]
        result = call_guarded(rule, [seed, *(argument(*read) for read in rule.reads)])
        if rule.variadic:
            check_count(rule, result, len(operands) - rule.position, op.name)
        elif result is None:
            raise TypeError(f"The rule {rule.function.__name__} returned None: add `return`.")
        raw.update(enumerate(result if rule.variadic else [result], rule.position))
    for n in wanted:
        shape, dtype, device, _ = operands[n].type
        try:
            if not op.builtin:
                outputs = [getattr(output.type, "shape", ()) for output in instruction.outputs]
                require_explained(raw[n], shape, outputs, [v.type for v in instruction.inputs])
            raw[n] = raw[n] if raw[n] is None else fit(raw[n], shape, dtype, device, recorded=True)
        except ValueError as error:
            raise ValueError(f"A rule of {op.name} returned {error}.") from None
    return raw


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
    name, settings, operands = instruction.name, instruction.settings, instruction.operands
    forward = (
        settings["function"] if "." in name else lambda *xs: apply(find_op(name), xs, settings)
    )
    function = _pullback(forward, len(operands), wanted)
    arguments = [*operands, *map(tracer.variable, g)]
    kinds = [operands[position].type for position in wanted]
    outputs = tracer.emit(
        f"{name.removesuffix('_')}.grad", arguments, kinds, {"function": function}
    )
    return dict(zip(wanted, map(tracer.value, outputs), strict=True))


def _pullback(forward: Callable[..., Any], count: int, wanted: list[int]) -> Callable[..., Any]:
    def function(*arguments: Any) -> list[Tensor]:
        operands, seeds = list(arguments[:count]), arguments[count:]
        tensors = [x for x in arguments if isinstance(x, Tensor)]
        recorded = current.mode.grad_enabled and any(x.requires_grad for x in tensors)
        with enable_grad():
            for position in wanted:
                x = operands[position]
                connected = recorded and x.requires_grad
                operands[position] = x.clone() if connected else x.detach().clone().requires_grad_()
            xs = [operands[position] for position in wanted]
            return dense_gradients(as_tuple(forward(*operands)), xs, seeds, recorded)

    return function
