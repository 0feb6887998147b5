"""The second half of vmap: run one sample's instructions on the whole batch.

It calls ordinary ops, so whatever is around vmap, be it a graph, a jvp or a tracer, sees those.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any

from ..autograd.define import find_op
from ..autograd.modes import no_grad, switch
from ..control_flow import cond, while_loop
from ..core.modes import current
from ..core.tensor import Tensor
from ..nested import as_tuple
from ..ops.creation import zeros
from ..ops.elementwise import where
from ..ops.shape import stack
from ..program.ir import Block, Instruction, Variable
from ..random import RANDOM_OPS
from .batching_rules import OpCall, repeated, reshaped, rule_of
from .batching_tracer import shape_varies


@dataclass(slots=True)
class Batch:
    """A value that differs between the samples. They lie along the first axis of `all`."""

    all: Any


Values = dict[Variable, Any]


@dataclass
class Replay:
    size: int
    draws_differ: bool

    def run(self, block: Block, values: Values) -> list[Any]:
        """The block's results, given its parameters and all that it reads from outside."""
        values, recording = dict(values), current.mode.grad_enabled
        for number, instruction in enumerate(block.instructions):
            step = {"cond": self.cond, "while": self.loop}.get(instruction.name, self.op)
            if recording and instruction.stops_gradient:
                results = switch(grad_enabled=False).run(step, instruction, values)
                if instruction.blocks:  # which may hand a tensor on as it is
                    results = map(_detached, results)
            else:
                results = step(instruction, values)
            values.update(zip(instruction.outputs, results, strict=True))
            for variable in block.last_uses.get(number, ()):
                del values[variable]
        return [values[variable] for variable in block.results]

    def full(self, value: Any) -> Any:
        return value.all if type(value) is Batch else repeated(value, self.size)

    def op(self, instruction: Instruction, values: Values) -> Any:
        op: Any = find_op(instruction.name)
        xs = [values[x] if type(x) is Variable else x for x in instruction.operands]
        batched = [type(x) is Batch for x in xs]
        if not (self.draws_differ if op in RANDOM_OPS else any(batched)):
            if op in RANDOM_OPS and batched[0]:  # it looks only at that operand's shape
                xs = [xs[0].all[0, ...]]
            if op.name == "detach":
                return [xs[0].detach()]
            return as_tuple(current.mode.apply(op, xs, instruction.settings))
        xs = [x.all if type(x) is Batch else x for x in xs]
        kind: Any = instruction.outputs[0].type
        call = OpCall(op, xs, batched, instruction.settings, self.size, kind.shape)
        results = rule(call) if (rule := rule_of(op)) else None
        return map(Batch, _one_by_one(call, instruction) if results is None else as_tuple(results))

    def cond(self, instruction: Instruction, values: Values) -> Any:
        pred, *operands = (values[variable] for variable in instruction.operands)
        batched = any(type(values[variable]) is Batch for variable in instruction.inputs)

        def arm(block: Block, taken: Any, *operands: Any) -> list[Any]:
            inner = values if taken is None else _only(taken, block.free, values)
            results = self.run(block, inner)
            return [self.full(x) for x in results] if batched else results

        def skipped(*operands: Any) -> list[Any]:
            return zeros_for(instruction.outputs, self.size)

        # An operand that an arm does not use gets a gradient of zeros.
        operands = [x.all if type(x) is Batch else x for x in operands]
        yes, no = instruction.blocks
        if type(pred) is not Batch:
            results = cond(pred, partial(arm, yes, None), partial(arm, no, None), operands)
            return map(Batch, results) if batched else results
        taken = reshaped(pred.all, (self.size,))
        first, second = (
            cond(mask.any(), partial(arm, block, mask), skipped, operands)
            for block, mask in ((yes, taken), (no, ~taken))
        )
        return [Batch(_choose(taken, *pair)) for pair in zip(first, second, strict=True)]

    def loop(self, instruction: Instruction, values: Values) -> Any:
        test, body = instruction.blocks
        first = [values[variable] for variable in instruction.operands]
        varying = {v for v in instruction.inputs if type(values[v]) is Batch}
        anything = bool(varying)
        varying |= {p for p, x in zip(body.parameters, first, strict=True) if type(x) is Batch}
        for _ in body.parameters:  # each round follows the batch through one more turn
            after = spread(body, varying)
            varying |= {p for p, v in zip(body.parameters, body.results, strict=True) if v in after}
        uneven = test.results[0] in spread(test, varying)  # the samples stop at different turns
        batched = [uneven or parameter in varying for parameter in body.parameters]

        def bound(state: Any) -> Values:
            state = [Batch(x) if b else x for x, b in zip(state, batched, strict=True)]
            return values | dict(zip(body.parameters, state, strict=True))

        def plain(state: list[Any]) -> list[Any]:
            return [self.full(x) if b else x for x, b in zip(state, batched, strict=True)]

        def going(*state: Any) -> Any:
            (pred,) = self.run(test, bound(state))
            return reshaped(self.full(pred), (self.size,)) if uneven else pred

        def turn(active: Any, *state: Any) -> list[Any]:
            new = plain(self.run(body, _only(active, body.parameters + body.free, bound(state))))
            new = [_choose(active, *pair) for pair in zip(new, state, strict=True)]
            return [going(*new), *new]

        state: Any = plain(first)
        if uneven:
            _, *state = while_loop(lambda active, *_: active.any(), turn, (going(*state), *state))
        else:
            state = while_loop(going, lambda *state: plain(self.run(body, bound(state))), state)
        last = bound(state)
        return [Batch(self.full(last[p])) if anything else last[p] for p in body.parameters]


def zeros_for(variables: list[Variable], size: int) -> list[Tensor]:
    kinds: list[Any] = [variable.type for variable in variables]
    return [zeros((size, *kind.shape), dtype=kind.dtype, device=kind.device) for kind in kinds]


def _detached(value: Any) -> Any:
    with no_grad():  # unlike detach, this lets a tangent through, as eager mode does
        return Batch(value.all.clone()) if type(value) is Batch else value.clone()


def _one_by_one(c: OpCall, instruction: Instruction) -> list[Tensor]:
    samples = [
        as_tuple(c.run(*[x[i, ...] if b else x for x, b in zip(c.xs, c.batched, strict=True)]))
        for i in range(c.size)
    ]
    shapes = [output.type[0] for output in instruction.outputs]
    if any([result.shape for result in results] != shapes for results in samples):
        raise shape_varies(c.op.name)
    return [stack(results) for results in zip(*samples, strict=True)]


def _choose(mask: Tensor, a: Tensor, b: Tensor) -> Any:
    return where(reshaped(mask.to(a.device), (len(mask),) + (1,) * (a.ndim - 1)), a, b)


def _only(mask: Tensor, variables: list[Variable], values: Values) -> Values:
    """The values for a block that only some samples take. The others borrow those of one that does.

    So the block meets no number that it was not meant for: no NaN is made, no index is out of
    range, and no inner loop runs for ever.
    """
    lender = mask.argmax()
    batches = {v: values[v].all for v in variables if type(values[v]) is Batch}
    return values | {
        v: Batch(_choose(mask, x, x.detach()[lender.to(x.device)])) for v, x in batches.items()
    }


def spread(block: Block, varying: set[Variable]) -> set[Variable]:
    """These variables, and all that the block computes from them."""
    varying = set(varying)
    for instruction in block.instructions:
        if not varying.isdisjoint(instruction.inputs):
            varying.update(instruction.outputs)
    return varying
