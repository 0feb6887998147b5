"""Running a node's rules: gather what each asks for, call it, and fit the result to its input.

Rules never deal with broadcasting or dtypes. `fit` undoes both, here and nowhere else, as
PyTorch's validate_outputs does.
"""

import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from numpy import ndarray

from .accumulators import Gradient, Sparse
from .devices import Shape, is_array
from .meta import AutogradMeta
from .node import Node

# send(node, position, raw, gradient, owned) delivers a gradient to one of the node's inputs. `raw`
# is what the rule returned, before it was fitted.
Send: TypeAlias = Callable[[Node, int, Gradient, Gradient, bool], None]
RunRules: TypeAlias = Callable[[Node, AutogradMeta, Gradient, bool, Send], None]


def run_rules(node: Node, output: AutogradMeta, g: Gradient, owned: bool, send: Send) -> None:
    """Send the node's inputs their gradients, given `g`, the gradient of its output."""
    if g is None:  # nothing arrived, so nothing goes on; but the inputs are waiting to hear
        for position in node.edges:
            send(node, position, None, None, False)
        return
    if type(g) is not ndarray and isinstance(g, Sparse) and node.edges:
        g = g.dense()
    for rule in node.plan.rules:
        rule.run(node, g, owned, send)


class Rule:
    """A function that turns `g`, the gradient of an op's output, into that of one input."""

    def __init__(self, op: Any, input: str, function: Callable[..., Any]) -> None:
        self.function = function
        self.input = input
        self.position: int = op.inputs.index(input)
        self.parameters = tuple(inspect.signature(function).parameters)[1:]
        for name in self.parameters:
            if name not in op.readable:
                raise TypeError(
                    f"The rule {function.__name__} asks for {name!r}, which {op.name} does not "
                    f"have. After the gradient, a rule may take: {', '.join(op.readable)}."
                )
        self.reads = tuple(op.readable[name] for name in self.parameters)

    def saves(self, count: int) -> Iterable[int]:
        """The positions of the values that this reads, when the op has `count` operands."""
        return [key for read, key in self.reads if read is Node.read]

    def run(self, node: Node, g: Gradient, owned: bool, send: Send) -> None:
        """Call the function, and send its result to the input.

        A gradient is *owned* if nobody else holds it, so that its buffer may be reused. Only a rule
        that writes into `g` cares whether `g` is.
        """
        arguments = [g]
        for read, key in self.reads:
            arguments.append(read(node, key))
        try:
            raw = self.function(*arguments)
        except Exception as error:
            error.add_note(f"in the rule of {node.name}, made at {node.line}")
            raise
        input = node.inputs[self.position]
        if raw.shape == input.shape and raw.dtype is input.dtype:
            # It fits. It is owned unless it is `g` itself, a view (which has a base), or a tensor.
            send(node, self.position, raw, raw, raw is not g and getattr(raw, "base", g) is None)
        else:
            gradient = fit(raw, input)
            send(node, self.position, raw, gradient, is_new(gradient, raw, g))


def is_new(gradient: Gradient, raw: Gradient, g: Gradient) -> bool:
    """Whether the rule or `fit` has just made this array. `g` itself, or a view, is borrowed."""
    if gradient is not raw:
        return is_array(gradient)
    return raw is not g and getattr(raw, "base", g) is None


def fit(gradient: Gradient, input: AutogradMeta) -> Gradient:
    """Give a rule's result the shape and dtype of its input."""
    if isinstance(gradient, Sparse):
        return gradient.fitted(input)
    if gradient.shape != input.shape:
        axes = broadcast_axes(gradient.shape, input.shape)
        gradient = gradient.sum(axis=axes, keepdims=True).reshape(input.shape)
    return gradient if gradient.dtype == input.dtype else gradient.astype(input.dtype)


def broadcast_axes(wide: Shape, shape: Shape) -> tuple[int, ...]:
    """The axes along which `shape` was copied to become `wide`. Copies' gradients add up."""
    new_axes = len(wide) - len(shape)
    padded = (1,) * new_axes + shape
    if new_axes < 0 or any(n not in (1, m) for n, m in zip(padded, wide, strict=True)):
        raise ValueError(f"a gradient of shape {wide} for an input of shape {shape}")
    return tuple([axis for axis, n in enumerate(wide) if axis < new_axes or padded[axis] != n])
