"""An op is a forward function on arrays, and one gradient rule for each input.

Here are two, as they stand in ops/arithmetic.py. `xp` is NumPy or CuPy, and `g` is the gradient of
the output.

    @define_elementwise
    def add(xp, x, y):
        return xp.add(x, y)

    @add.rule("x")
    def add_x(g):
        return g

    @add.rule("y")
    def add_y(g):
        return g

    @define_elementwise
    def multiply(xp, x, y):
        return xp.multiply(x, y)

    @multiply.rule("x")
    def multiply_x(g, y):
        return g * y

    @multiply.rule("y")
    def multiply_y(g, x):
        return g * x

The first decorator makes an `Op` of the function. It is `@define_op`, and a note of the op's kind.
`@op.rule("x")` does `op.add_rule(Rule(op, "x", function))`. Rules run in the order of their inputs.

A rule's parameters say what to save: `y` is kept only if `x` needs a gradient. And a rule is
ordinary code. Given arrays it is the fast backward pass; given tensors it records a graph, which
is why derivatives of every order work. PyTorch keeps its rules in derivatives.yaml.
"""

from collections.abc import Callable, Sequence
from typing import Any

from numpy import asarray, generic, ndarray

from .devices import Array, on_one_device, require_real
from .meta import AutogradMeta
from .modes import current
from .node import OUT, Node, Plan
from .rules import Rule
from .tensor import Tensor


class Op:
    """A differentiable function."""

    def __init__(self, forward: Callable[..., Any], name: str, signature: Any) -> None:
        self.forward = self.on_arrays = forward  # they differ only for a user's op: it is checked
        self.name = name
        self.signature = signature  # of the forward function: it sorts a call's arguments
        self.inputs: tuple[str, ...] = signature.inputs  # these may get a gradient,
        self.defaults: dict[str, Any] = signature.defaults  # and settings, such as `axis`, may not
        self.rules: list[Rule] = []
        self.plans: dict[tuple[int, ...], Plan] = {}  # by which inputs need a gradient

        # Every name that a rule's parameter may have, and how a node finds its value. For `y` in
        # `multiply_x(g, y)` that is (Node.read, 1): the rule will be given `node.read(1)`.
        self.readable: dict[str, tuple[Any, Any]] = {"out": (Node.read, OUT)}
        for position, input in enumerate(self.inputs):
            self.readable[input] = (Node.read, position)
            self.readable[f"{input}_shape"] = (Node.shape, position)
        self.readable |= {name: (Node.setting, name) for name in self.defaults}

    def run(self, operands: Sequence[Any], settings: dict[str, Any]) -> Any:
        """Tensors give tensors. Arrays alone give arrays, and record nothing.

        This is `mg.multiply(a, b)`. The operator in `a * b` goes straight to `mode.apply`.
        """
        for operand in operands:
            if isinstance(operand, Tensor):
                return current.mode.apply(self, operands, settings)
        xp, arrays = on_one_device(self.name, operands)
        return self.on_arrays(xp, *arrays, **settings) if settings else self.on_arrays(xp, *arrays)

    def output(self, result: Array, node: Node | None, operands: Any, settings: Any) -> Any:
        """The forward function's result as a tensor, at its place in the graph.

        An op that returns a view, or several results, overrides this, and needs the last two.
        """
        if type(result) is not ndarray and isinstance(result, generic):
            result = asarray(result)  # NumPy hands back a 0-d result as a number
        if node is None:
            require_real(result.dtype)
        tensor = object.__new__(Tensor)
        tensor._data, tensor._seen, tensor._view = result, 0, None
        tensor._meta = AutogradMeta(result, node)
        return tensor

    def add_rule(self, new: Rule) -> None:
        self.rules = [rule for rule in self.rules if rule.input != new.input] + [new]
        self.plans.clear()

    def rule_for(self, position: int) -> Rule:
        input = self.input_name(position)
        for rule in self.rules:
            if rule.input == input:
                return rule
        raise RuntimeError(
            f"{self.name} has no rule for its input {input!r}, which needs a gradient. Add one "
            f"with @{self.name}.rule({input!r}), or pass {input}.detach()."
        )

    def plan(self, edges: tuple[int, ...], count: int) -> Plan:
        """What to run and save, if of `count` operands those at `edges` need a gradient."""
        needed = set(map(self.rule_for, edges))
        saves = {position for rule in needed for position in rule.saves(count)}
        plan = Plan(edges, [rule for rule in self.rules if rule in needed], sorted(saves))
        if not self.signature.variadic:
            self.plans[edges] = plan
        return plan

    def input_name(self, position: int) -> str:
        return self.inputs[min(position, len(self.inputs) - 1)]

    def __repr__(self) -> str:
        return f"<op {self.signature}>"
