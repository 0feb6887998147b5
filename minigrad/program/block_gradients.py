"""The gradients of a program's branches, loops and tensor arrays.

The gradient of a cond is a cond, and that of a loop is a loop that counts down. Each repeats as
much of its forward block as it needs. Being ordinary instructions, they can be differentiated
again. They are Paddle's conditional_block_grad and while_grad.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from .ir import ArrayType, Block, Instruction, Variable, affected, needed_for
from .sums import Sent, add, or_zeros
from .tracer import Tracer

Sweep = Callable[..., list[Any]]  # `gradient.sweep`, which calls these for each block that it meets


def cond_vjp(
    tracer: Tracer, cond: Instruction, g: list[Any], active: set[Variable], sweep: Sweep
) -> Sent:
    wanted = [variable for variable in dict.fromkeys(cond.inputs) if variable in active]
    arms = []
    for forward in cond.blocks:
        with tracer.sub_block([]) as arm:
            starts = [pair for pair in zip(forward.results, g, strict=True) if pair[1] is not None]
            _close(tracer, arm, _through(tracer, forward, starts, wanted, sweep))
        arms.append(arm)
    outputs = tracer.emit("cond", cond.operands[:1], [v.type for v in wanted], blocks=tuple(arms))
    return list(zip(wanted, map(tracer.value, outputs), strict=True))


def _through(
    tracer: Tracer, forward: Block, starts: Sent, wanted: list[Variable], sweep: Sweep
) -> list[Any]:
    """Repeat a forward block in the current one, then go back through it. Unused means zeros."""
    tracer.block.instructions += forward.instructions
    found = sweep(tracer, forward.instructions, starts, wanted)
    return [or_zeros(tracer, *pair) for pair in zip(found, wanted, strict=True)]


def _close(tracer: Tracer, block: Block, values: list[Any]) -> None:
    results = [tracer.variable(value) for value in values]
    block.instructions = needed_for(block.instructions, results)
    block.close(results)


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

    with tracer.sub_block([left, *so_far]) as test:
        _close(tracer, test, [tracer.value(left) > 0])
    with tracer.sub_block([left, *so_far]) as back:
        turn = tracer.value(left) - 1
        for variable, tape in zip(state, tapes, strict=True):
            tracer.append(Instruction("array.read", [tape, tracer.variable(turn)], [variable]))
        values = [tracer.value(variable) for variable in so_far]
        starts = [(body.results[n], value) for n, value in zip(carried, values, strict=False)]
        found = _through(tracer, body, starts, wanted, sweep)
        for n in range(len(carried), len(wanted)):  # every turn adds to what it closes over
            found[n] = add(tracer, values[n], found[n])
        _close(tracer, back, [turn, *found])

    taped = {v: tape for v, tape in zip(state, tapes, strict=True) if tape in back.free}
    _add_tapes(tracer, loop, zero, turns, taped)
    initial = [or_zeros(tracer, g[n], loop.outputs[n]) for n in carried]
    initial += [or_zeros(tracer, None, variable) for variable in outside]
    operands = [turns, *map(tracer.variable, initial)]
    outputs = tracer.emit("while", operands, [v.type for v in back.parameters], blocks=(test, back))
    sources = [loop.operands[n] for n in carried] + outside
    return list(zip(sources, map(tracer.value, outputs[1:]), strict=True))


def _carried(loop: Instruction, g: list[Any], active: set[Variable]) -> list[int]:
    """The places in the state that lie between a wanted variable and a result with a gradient."""
    body = loop.blocks[1]
    places = range(len(body.parameters))
    reached = {n for n in places if loop.operands[n] in active}
    needed = {n for n in places if g[n] is not None}
    while True:  # each round follows one more turn
        sources = [body.parameters[n] for n in reached] + [v for v in body.free if v in active]
        moved = affected(body.instructions, sources)
        results = [body.results[n] for n in needed]
        read = {v for each in needed_for(body.instructions, results) for v in each.inputs}
        more_reached = reached | {n for n in places if body.results[n] in moved}
        more_needed = needed | {n for n in places if body.parameters[n] in {*read, *results}}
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
    new_test = Block(parameters, test.instructions)
    new_test.close(test.results)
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
