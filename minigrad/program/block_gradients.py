"""The gradients of a program's branches, loops and tensor arrays.

The gradient of a cond is a cond, and that of a loop is a loop that counts down. Each repeats as
much of its forward block as it needs. Being ordinary instructions, they can be differentiated
again. They are Paddle's conditional_block_grad and while_grad.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..core.devices import move
from .ir import ArrayType, Block, Instruction, Variable, affected, needed_for
from .sums import Maybe, Sent, or_zeros, summed
from .tracer import Tracer

Sweep = Callable[..., list[Any]]  # `gradient.sweep`, which calls these for each block that it meets


def cond_vjp(
    tracer: Tracer, cond: Instruction, g: list[Any], active: set[Variable], sweep: Sweep
) -> Sent:
    wanted = [variable for variable in dict.fromkeys(cond.inputs) if variable in active]

    def arm(block: Block) -> list[Any]:
        starts = [pair for pair in zip(block.results, g, strict=True) if pair[1] is not None]
        return _through(tracer, block, starts, wanted, sweep)

    arms = [partial(arm, block) for block in cond.blocks]
    # An operand gets zeros in eager mode too.
    return branched(tracer, cond.operands[0], arms, wanted, sure=cond.operands)


def branched(
    tracer: Tracer,
    pred: Variable,
    arms: Sequence[Callable[[], list[Any]]],
    wanted: list[Variable],
    sure: Sequence[Variable] = (),
) -> Sent:
    """Write a cond, each of whose arms finds a gradient, or None, for each wanted variable."""
    blocks, found, values, flags = [], [], [], []
    for arm in arms:
        with tracer.sub_block([]) as block:
            found.append(arm())
            values.append([or_zeros(tracer, *pair) for pair in zip(found[-1], wanted, strict=True)])
            flags.append([_arrived(tracer, gradient, pred) for gradient in found[-1]])
        blocks.append(block)
    doubtful = [
        n
        for n, variable in enumerate(wanted)
        if variable not in sure and _is_computed(tracer, variable)
        if any(each[n] is None or isinstance(each[n], Maybe) for each in found)
    ]
    for block, results, arrived in zip(blocks, values, flags, strict=True):
        block.close_pruned([tracer.variable(x) for x in results + [arrived[n] for n in doubtful]])
    kinds = [result.type for result in blocks[0].results[len(wanted) :]]
    outputs = tracer.emit("cond", [pred], [v.type for v in wanted] + kinds, *blocks)
    return _sent(tracer, wanted, outputs, doubtful)


def _is_computed(tracer: Tracer, variable: Variable) -> bool:
    """Whether a rule may lie behind it. None does behind an input of the program."""
    return variable not in tracer.open[0].parameters and variable not in tracer.closed_over


def _arrived(tracer: Tracer, gradient: Any, pred: Any) -> Any:
    """Whether the gradient arrives, as a tensor on the device of the block's predicate."""
    if isinstance(gradient, Maybe):
        return gradient.arrived.to(pred.type.device)
    return tracer.value(tracer.constant(move(np.array(gradient is not None), pred.type.device)))


def _sent(tracer: Tracer, to: list[Variable], outputs: list[Variable], doubtful: list[int]) -> Sent:
    """A block's outputs are the gradients, and then whether each doubtful one arrived."""
    values = list(map(tracer.value, outputs))
    for n, arrived in zip(doubtful, values[len(to) :], strict=True):
        values[n] = Maybe(values[n], arrived)
    return list(zip(to, values, strict=False))


def _through(
    tracer: Tracer, forward: Block, starts: Sent, wanted: list[Variable], sweep: Sweep
) -> list[Any]:
    """Repeat a forward block in the current one, then go back through it."""
    tracer.block.instructions += forward.instructions
    return sweep(tracer, forward.instructions, starts, wanted)


def while_vjp(
    tracer: Tracer, loop: Instruction, g: list[Any], active: set[Variable], sweep: Sweep
) -> Sent:
    body = loop.blocks[1]
    state, outside = body.parameters, [variable for variable in body.free if variable in active]
    carried = _carried(loop, g, active)
    if not carried:
        return []
    zero = tracer.constant(np.array(0))
    # One array for each piece of state, in which the forward loop will note every turn's value.
    tapes = [tracer.fresh(ArrayType(variable.type), f"{variable.name}.tape") for variable in state]
    turns, left = tracer.fresh(zero.type, "turns"), tracer.fresh(zero.type, "turns_left")
    wanted = [state[n] for n in carried] + outside
    so_far = [tracer.fresh(variable.type, f"d_{variable.name}") for variable in wanted]
    initial = [g[n] for n in carried] + [None] * len(outside)
    sure = _sure(body, {n for n in carried if not isinstance(g[n], Maybe | None)})
    doubtful = [at for at, n in enumerate(carried) if n not in sure]
    doubtful += [at for at in range(len(carried), len(wanted)) if _is_computed(tracer, wanted[at])]
    pred = loop.blocks[0].results[0]
    flags = [tracer.variable(_arrived(tracer, initial[at], pred)) for at in doubtful]
    so_far += [tracer.fresh(variable.type, "arrived") for variable in flags]

    with tracer.sub_block([left, *so_far]) as test:
        test.close_pruned([tracer.variable(tracer.value(left) > 0)])
    with tracer.sub_block([left, *so_far]) as back:
        turn = tracer.value(left) - 1
        for variable, tape in zip(state, tapes, strict=True):
            tracer.append(Instruction("array.read", [tape, tracer.variable(turn)], [variable]))
        values = [value for _, value in _sent(tracer, wanted, so_far, doubtful)]
        starts = [(body.results[n], value) for n, value in zip(carried, values, strict=False)]
        found = _through(tracer, body, starts, wanted, sweep)
        for at in range(len(carried), len(wanted)):  # every turn adds to what it closes over
            found[at] = summed(tracer, [x for x in (values[at], found[at]) if x is not None])
        arrived = [_arrived(tracer, found[at], pred) for at in doubtful]
        found = [or_zeros(tracer, *pair) for pair in zip(found, wanted, strict=True)]
        back.close_pruned([tracer.variable(x) for x in (turn, *found, *arrived)])

    taped = {v: tape for v, tape in zip(state, tapes, strict=True) if tape in back.free}
    _add_tapes(tracer, loop, zero, turns, taped)
    likes = [loop.outputs[n] for n in carried] + outside
    initial = [or_zeros(tracer, *pair) for pair in zip(initial, likes, strict=True)]
    operands = [turns, *map(tracer.variable, initial), *flags]
    outputs = tracer.emit("while", operands, [v.type for v in back.parameters], test, back)
    sources = [loop.operands[n] for n in carried] + outside
    return _sent(tracer, sources, outputs[1:], doubtful)


def _feeding(body: Block, instructions: list[Instruction], places: set[int]) -> set[int]:
    """The places in the state from which one turn computes these places, by these instructions."""
    results = [body.results[n] for n in places]
    read = {*results, *(v for each in needed_for(instructions, results) for v in each.inputs)}
    return {n for n, parameter in enumerate(body.parameters) if parameter in read}


def _sure(body: Block, places: set[int]) -> set[int]:
    """Of the places in the state that start with a gradient, those that get one in every turn."""
    plain = [each for each in body.instructions if not (each.blocks or each.stops_gradient)]
    kept = places & _feeding(body, plain, places)
    return places if kept == places else _sure(body, kept)


def _carried(loop: Instruction, g: list[Any], active: set[Variable]) -> list[int]:
    """The places in the state that lie between a wanted variable and a result with a gradient."""
    body = loop.blocks[1]
    places = range(len(body.parameters))
    reached = {n for n in places if loop.operands[n] in active}
    needed = {n for n in places if g[n] is not None}
    while True:  # each round follows one more turn
        sources = [body.parameters[n] for n in reached] + [v for v in body.free if v in active]
        moved = affected(body.instructions, sources)
        more_reached = reached | {n for n in places if body.results[n] in moved}
        more_needed = needed | _feeding(body, body.instructions, needed)
        if (more_reached, more_needed) == (reached, needed):
            return sorted(reached & needed)
        reached, needed = more_reached, more_needed


def _add_tapes(
    tracer: Tracer,
    loop: Instruction,
    zero: Variable,
    turns: Variable,
    tapes: dict[Variable, Variable],
) -> None:
    """Replace the forward loop with one that also counts its turns and fills the tapes."""
    test, body = loop.blocks
    count = tracer.fresh(zero.type, "turn")
    notes = [tracer.fresh(tape.type) for tape in tapes.values()]
    parameters = [*body.parameters, count, *notes]
    new_test = Block(parameters, test.instructions).close(test.results)
    with tracer.sub_block(parameters) as new_body:
        written = [
            tracer.emit("array.write", [note, count, variable], [note.type])[0]
            for variable, note in zip(tapes, notes, strict=True)
        ]
        next_count = tracer.variable(tracer.value(count) + 1)
        new_body.instructions += body.instructions
        new_body.close([*body.results, next_count, *written])
    taped = dataclasses.replace(
        loop,
        operands=[*loop.operands, zero, *(tracer.empty_array() for _ in notes)],
        outputs=[*loop.outputs, turns, *tapes.values()],
        blocks=(new_test, new_body),
    )
    for block in tracer.open:
        block.instructions[:] = [taped if each is loop else each for each in block.instructions]


def array_vjp(tracer: Tracer, instruction: Instruction, g: Any, active: set[Variable]) -> Sent:
    name, settings, (out,) = instruction.name, instruction.settings, instruction.outputs
    first, *rest = instruction.operands
    d = tracer.variable(g)

    def send(to: Variable, name: str, *operands: Any, **settings: Any) -> Sent:
        return [(to, tracer.call(name, [*operands], to.type, **settings))] if to in active else []

    if name == "array.write":
        slot, value = rest
        return send(value, "array.take", d, slot, value) + send(first, "array.erase", d, slot)
    if name in ("array.read", "array.take"):
        return send(first, "array.write", tracer.empty_array(), rest[0], d)
    if name == "array.erase":
        return send(first, "array.erase", d, rest[0])
    if name == "array.join":
        return send(first, "array.split", d, first, **settings)
    if name == "array.split":
        full = tracer.variable(tracer.call("array.fill", [d, out], out.type))
        return send(first, "array.join", full, **settings)
    if name == "array.fill":
        return [(first, g)]
    assert name == "array.add"
    return [(first, g), (rest[0], g)]
