"""Two looks inside the engine, so that a notebook need not know how nodes and ops are built."""

from collections.abc import Callable
from typing import Any

from ..core.devices import Array
from ..core.op import Op
from ..core.tensor import Tensor


def saved_values(result: Tensor) -> dict[str, Array]:
    """What the node behind `result` holds for its rules, under the names that they use.

    These are the node's own arrays, not copies. A leaf has none, nor has a node that was freed.
    """
    if (node := result.grad_fn) is None:
        return {}
    held = [(node.saved_name(at), saved.data) for at, saved in node.saved.items() if saved.held]
    names = [name for name, _ in held]  # an op with any number of inputs has one name for them all
    return {
        name if names.count(name) == 1 else f"{name}[{names[:number].count(name)}]": data
        for number, (name, data) in enumerate(held)
    }


def rule_of(op: Op, input: str) -> Callable[..., Any]:
    """The very function that backward calls for the gradient of this input of `op`."""
    if not isinstance(op, Op):
        raise TypeError(f"rule_of takes an op, such as mg.tanh, and {op!r} is not one.")
    rules = {rule.input: rule.function for rule in op.rules}
    if input not in rules:
        raise ValueError(f"{op.name} has no rule for {input!r}. It has rules for {list(rules)}.")
    return rules[input]
