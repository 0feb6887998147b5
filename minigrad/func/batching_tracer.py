"""The first half of vmap: write down what the function does to one sample.

This is the tracer of `capture`, with two differences. It may run inside another tracer, whose
values it closes over. And its program runs once, at once, so Python may read any value that is the
same for all the samples.
"""

from collections.abc import Sequence
from typing import Any

from ..autograd.grad import behind
from ..autograd.guards import read_only
from ..autograd.index import ARRAY, join_index, split_index
from ..autograd.modes import switch
from ..core.devices import Array
from ..core.modes import current
from ..core.op import Op
from ..core.tensor import Tensor, unwrap, wrap
from ..ops.creation import zeros_like
from ..ops.elementwise import where
from ..program.captured import Captured
from ..program.interpreter import evaluate
from ..program.ir import Block, Variable
from ..program.program import Capturer
from ..random import RANDOM_OPS, rewound, stream_state


class Unbatchable(RuntimeError):
    """The function does something that has no meaning for a whole batch."""


def shape_varies(what: str) -> Unbatchable:
    return Unbatchable(
        f"vmap cannot batch {what}: the shape of the result depends on a sample's values, and all "
        "samples must agree in shape. Keep the shape fixed, as mg.where(mask, x, 0) does."
    )


def _computed_from(tensors: list[Tensor], sources: list[Any]) -> bool:
    wanted = {x.autograd_meta for x in sources if isinstance(x, Tensor)}
    seen = set(behind([x.autograd_meta for x in tensors if x.requires_grad]))
    # A TensorArray has no one place in the graph, so assume that it may be there.
    return bool(seen & wanted or (seen and not all(isinstance(x, Tensor) for x in sources)))


class Sampler(Capturer):
    caller = "vmap"

    def __init__(self, randomness: str, batches: list[Tensor]) -> None:
        super().__init__(Block())
        self.exact = self.around is None or self.around.exact
        self.randomness, self.draws = randomness, False
        self.must_loop = False  # whether only calling the function for each sample will do
        self.batches = batches
        self.varying: set[Variable] = set()  # these depend on the sample in ways that no op shows

    def first_met(self, tensor: Tensor) -> Variable:
        if self.around if isinstance(tensor, Captured) else self.maker(tensor) is None:
            variable = self.fresh(self.type_of(tensor))
            self.closed_over[variable], self.examples[variable] = tensor, wrap(tensor._data)
            return variable
        return super().first_met(tensor)

    def grad(self, outputs: Any, inputs: Any, *options: Any, **named: Any) -> Any:
        # The batch may have been computed from a shared input, by ops that this tracer never saw.
        # Under another tracer, there is no graph to ask.
        shared = [x for x in inputs if self.variable(x) in self.closed_over]
        found = super().grad(outputs, inputs, *options, **named)
        if shared and (self.around or _computed_from(self.batches, shared)):
            self.must_loop = True
            self.varying.update(self.variable(g) for g in found if isinstance(g, Tensor))
        return found

    def loop_instead(self, likes: list[Tensor]) -> list[Tensor]:
        """Stand-ins for values that only the tracer around can write down, a sample at a time."""
        self.must_loop, stand_ins = True, [zeros_like(x) for x in likes]
        self.varying.update(map(self.variable, stand_ins))
        return stand_ins

    def apply(self, op: Op, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
        if current.mode.tracer is self:
            if op in RANDOM_OPS:
                self._check_draw(op)
                with rewound(stream_state()):  # the batch makes the real draw
                    return super().apply(op, operands, settings)
            if op.name in ("gather", "put"):
                operands, settings = self._without_masks(op, operands, settings)
            self.must_loop |= "ctx" in settings  # a Function keeps one call's values in it
        return super().apply(op, operands, settings)

    def _check_draw(self, op: Op) -> None:
        self.draws = True
        if self.randomness == "error":
            raise Unbatchable(
                f"Under vmap, the function draws random numbers ({op.name}), as Dropout does. Pass "
                "randomness='different' for a draw for each sample, or 'same' for one for all."
            )
        if len(self.open) > 1:
            raise Unbatchable(
                "Under vmap, cond and while_loop cannot draw random numbers. Draw them before the "
                "block, and pass them in."
            )

    def _without_masks(self, op: Op, operands: Sequence[Any], settings: Any) -> tuple[Any, Any]:
        """The same read or write, in a form whose shapes do not depend on any values."""
        first = 1 if op.name == "gather" else 2
        x, indices, pattern = operands[0], operands[first:], settings["pattern"]
        if not any(index.dtype == bool for index in indices):
            return operands, settings
        if op.name == "put" and pattern in ((ARRAY,), (ARRAY, ...)):
            values, mask = operands[1:]
            spare = x.ndim - mask.ndim
            if getattr(values, "ndim", 0) <= spare and mask.shape == x.shape[: mask.ndim]:
                values = values.astype(x.dtype) if hasattr(values, "astype") else values
                values = values if hasattr(values, "dtype") else x.dtype.type(values)
                chosen = where(mask.reshape(mask.shape + (1,) * spare), values, x)
                return [x, chosen], {**settings, "pattern": (...,)}
        index: list[Any] = []
        for item in join_index(pattern, indices):
            if not (hasattr(item, "dtype") and item.dtype == bool):
                index.append(item)
                continue
            try:
                mask = item._numbers() if isinstance(item, Tensor) else item
            except Unbatchable:
                raise shape_varies("x[mask]") from None
            index += mask.nonzero() if mask.ndim else [mask]
        x._data[join_index(pattern, list(map(unwrap, indices)))]  # NumPy checks the masks' shapes
        pattern, indices = split_index(tuple(index), x._data)
        return [*operands[:first], *indices], {**settings, "pattern": pattern}

    def begin_write(self, base: Tensor) -> None:
        if self.maker(base) is not self.block:
            raise Unbatchable(
                "Under vmap, a function, branch or loop body can write in place only to tensors "
                "that it made itself, or to the function's batched inputs. Write x = x + 1, or "
                "write to a .clone(). BatchNorm writes to its averages: call eval(), or batch them."
            )
        super().begin_write(base)

    def reveal(self, tensor: Tensor, what: str) -> Array:
        """Compute the value from what the function closes over, if that is all it depends on."""
        variable = self.variable(tensor)
        written = [instruction for each in self.open for instruction in each.instructions]
        block = Block([], written).close_pruned([variable])
        known, random = self.constants | self.closed_over, [op.name for op in RANDOM_OPS]
        if any(v not in known for v in block.free) or any(i.name in random for i in block.walk()):
            raise Unbatchable(
                f"{what} needs one value, but under vmap this tensor may have another for each "
                "sample. Write mg.cond or mg.where in place of `if`, and mg.while_loop in place of "
                "`while` or `range`; index with x[i + mg.arange(n)], not a slice; return the "
                "values that you want to see."
            )
        with switch(tracer=self.around):
            for v in block.free:
                if v in self.closed_over and isinstance(x := known[v], Tensor):
                    # What is around vmap has its say, but a comparison loses it no derivative.
                    flat = tensor.dtype.kind != "f" and not isinstance(x, Captured)
                    self.examples[v] = wrap(self.read(x) if flat else x._numbers())
        (result,) = evaluate(block, self.examples)
        return read_only(result._data.copy())  # since a write to it would be lost

    def read(self, tensor: Tensor) -> Array:
        if self.around and not (self.maker(tensor) or isinstance(tensor, Captured)):
            return self.around.read(tensor)
        return super().read(tensor) if isinstance(tensor, Captured) else tensor._data

    def relies_on(self, question: Any) -> None:
        if self.around:
            self.around.relies_on(question)
