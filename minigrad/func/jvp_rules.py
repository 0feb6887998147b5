"""The tangent of one op's output, worked out from the gradient rules that the op already has.

A gradient rule multiplies by the transpose of the op's Jacobian, and forward mode needs the
Jacobian itself. There are three ways from one to the other:

- An elementwise op's Jacobian is diagonal, so it is its own transpose: run the rule on the tangent.
- A linear op is its own Jacobian: run the op on the tangent. A product is linear in each factor.
- Any rule is linear in `g`, so its own gradient for `g` is the transpose of the transpose.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..autograd.define import Kind
from ..autograd.modes import enable_grad
from ..autograd.sparse import as_dense
from ..autograd.vjp import node_for, vjp_of
from ..autograd.writes import unrecorded_write
from ..core.accumulators import Sparse
from ..core.devices import NUMBERS
from ..core.modes import current
from ..core.node import Node
from ..core.op import Op
from ..core.tensor import Tensor
from ..nested import as_tuple
from ..ops.creation import ones_like, zeros_like
from ..ops.shape import broadcast_to
from .arguments import differ
from .reverse import Tape

Tangents: TypeAlias = dict[int, Tensor]  # by the operand's position


class Call:
    """One run of an op. Its methods give a tangent for each output, or None if it has none."""

    def __init__(self, op: Op, operands: Sequence[Any], settings: Any, result: Any) -> None:
        self.op, self.settings, self.result, self.outputs = op, settings, result, as_tuple(result)
        device = self.outputs[0].device
        self.operands = [
            x if x is None or isinstance(x, (Tensor, *NUMBERS)) else Tensor(x, device=device)
            for x in operands
        ]

    def push(self, tangents: Tangents) -> list[Any]:
        """The outputs' tangents, given those of some operands."""
        found = way_for(self.op)(self, tangents)
        return [
            _like(t, y) if t is not None and y.dtype.kind == "f" else None
            for t, y in zip(found, self.outputs, strict=True)
        ]

    def copied(self, tangents: Tangents) -> list[Any]:
        return [tangents.get(slot) for slot in range(len(self.outputs))]

    def rewritten(self, tangents: Tangents) -> list[Any]:
        return [tangents.get(len(self.operands) - 1)]

    def elementwise(self, tangents: Tangents) -> list[Any]:
        node, terms = self._node(tangents), []
        for position, t in tangents.items():
            rule = self.op.rule_for(position)
            saved = [read(node, key) for read, key in rule.reads]
            terms.append(rule.function(_like(t, self.result), *saved))
        return [_total(terms)]

    def linear(self, tangents: Tangents) -> list[Any]:
        values = {rule.input for rule in self.op.rules}  # the other operands are indices
        still = [at for at in range(len(self.operands)) if self.op.input_name(at) in values]
        return list(as_tuple(self._again(tangents, zeroed=still)))

    def product(self, tangents: Tangents) -> list[Any]:
        """The product rule. `linear` and `conv2d` also add a bias, along the output's channels."""
        bias = [at for at, name in enumerate(self.op.inputs) if name == "bias"]
        terms = [self._again({at: t}, bias) for at, t in tangents.items() if at not in bias]
        for t in (tangents[at] for at in bias if at in tangents):
            terms.append(t.reshape(-1, 1, 1) if self.op.name == "conv2d" else t)
        return [_total(terms)]

    def transposed(self, tangents: Tangents) -> list[Any]:
        node = self._node(tangents)
        ones = [ones_like(y) for y in self.outputs if y.dtype.kind == "f"]
        tape = Tape(lambda *seeds: self._gradients(node, seeds), tuple(ones))
        if any(not g.requires_grad and g._data.any() for g in tape.ys):
            raise RuntimeError(
                f"Forward mode differentiates the rule of {self.op.name}, and that rule left the "
                "graph. Write it with minigrad's functions and without .data, or use jacrev."
            )
        if not self.op.builtin:  # type: ignore[attr-defined]
            self.require_linear(tangents, tape.output)
        found = iter(tape.pull([tangents[position] for position in tape.output], retain=False))
        return [next(found) if y.dtype.kind == "f" else None for y in self.outputs]

    def require_linear(self, positions: Iterable[int], at_one: Tangents | None = None) -> None:
        """Refuse a user's rule, such as one that clips, whose result does not scale with `g`."""
        node, floats = self._node(positions), [y for y in self.outputs if y.dtype.kind == "f"]
        # A power of two scales a linear rule's result without any rounding.
        scale = -(2.0 ** (4 if any(y.dtype.itemsize < 4 for y in floats) else 30))

        def gradients(g: float) -> Tangents:
            return enable_grad().run(self._gradients, node, [ones_like(y) * g for y in floats])

        with np.errstate(all="ignore"):
            near, far = at_one or gradients(1.0), gradients(scale)
            linear = near.keys() == far.keys() and not any(
                differ(near[at]._data, far[at]._data / scale, 1e-3) for at in near
            )
        if not linear:
            raise RuntimeError(
                f"Forward mode needs the gradient rule of {self.op.name} to be linear in g, and it "
                "is not: a rule that clips g has no tangent. Use jacrev, and jacrev(jacrev(f)) in "
                "place of hessian(f)."
            )

    def _gradients(self, node: Node, seeds: Sequence[Tensor]) -> Tangents:
        """What the rules give the operands, from a gradient for each float output."""
        rest = iter(seeds)
        g = [next(rest) if y.dtype.kind == "f" else zeros_like(y) for y in self.outputs]
        return {at: _dense(gradient) for at, gradient in vjp_of(node, g).items()}

    def _again(self, tangents: Tangents, zeroed: list[int]) -> Any:
        """Run the op with tangents in place of some operands, and zeros in place of others."""
        operands = [
            tangents[at] if at in tangents else _zero(x) if at in zeroed else x
            for at, x in enumerate(self.operands)
        ]
        settings = self.settings
        if "in_place" in settings:  # other values may share this tangent, so it is never written to
            settings = {**settings, "in_place": False}
        return current.mode.apply(self.op, operands, settings)

    def _node(self, positions: Iterable[int]) -> Node:
        return node_for(self.op, self.operands, self.settings, self.result, positions)


def _dense(gradient: Any) -> Any:
    return as_dense(gradient.settled() if isinstance(gradient, Sparse) else gradient)


def _zero(x: Any) -> Any:
    return zeros_like(x) if isinstance(x, Tensor) else x if x is None else type(x)(0)


def _total(terms: list[Tensor]) -> Tensor:
    return sum(terms[1:], start=terms[0])


def _like(t: Tensor, y: Tensor) -> Tensor:
    """`t` with the dtype and shape of `y`. Under no_grad it leaves its graph, as `y` has."""
    if t.dtype != y.dtype or (t.requires_grad and not current.mode.grad_enabled):
        t = t.astype(y.dtype)
    return t if t.shape == y.shape else broadcast_to(t, y.shape)


def way_for(op: Any) -> Callable[[Call, Tangents], list[Any]]:
    return Call.rewritten if op is unrecorded_write else _WAYS.get(op.kind, Call.transposed)


_WAYS = {
    Kind.COPY: Call.copied,
    Kind.ELEMENTWISE: Call.elementwise,
    Kind.LINEAR: Call.linear,
    Kind.PRODUCT: Call.product,
}
FLAT = {"array_slots", "detach", "rand", "randn"}  # their results never have a tangent
