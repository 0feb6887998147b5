"""Running a node's rules: gather what each asks for, call it, and fit the result to its input.

Rules never deal with broadcasting or dtypes. `fit` undoes both, here and nowhere else, as
PyTorch's validate_outputs does.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any
from weakref import ref

from .accumulators import Gradient, like
from .devices import NUMBERS, Shape, array_module, device_of, is_array, module_of
from .meta import AutogradMeta, Version
from .node import OUT, Node
from .op import Rule, Value
from .sparse import Scatter, SparseRows, Zeros
from .tensor import Tensor, unwrap, wrap


def run_rules(
    node: Node, positions: Sequence[int], g: Gradient, g_owned: bool, recorded: bool
) -> list[tuple[int, Gradient, bool]]:
    """For each of these inputs: its position, its gradient, and whether that buffer is fresh."""
    if g is None:  # nothing arrived, so nothing goes on; but the inputs are waiting to hear
        return [(position, None, False) for position in positions]
    op: Any = node.op
    results = []
    for rule in op.rules:
        if positions[-1] < rule.position if rule.variadic else rule.position not in positions:
            continue  # nobody wants this gradient
        if rule.overwrites and not g_owned:
            g = g.copy()
        arguments = [g]
        for kind, key in rule.reads:
            arguments.append(argument(node, kind, key, recorded))
        try:
            gradient = rule.function(*arguments)
        except Exception as error:
            error.add_note(f"in the rule of {node.name}, made at {node.line}")
            raise
        if rule.variadic:
            check_count(rule, gradient, len(node.inputs) - rule.position, op.name)
            results += [
                (p, gradient[p - rule.position], False) for p in positions if p >= rule.position
            ]
        elif gradient is None:
            raise TypeError(f"The rule {rule.function.__name__} returned None: add `return`.")
        else:
            fresh = op.builtin and gradient is not g and getattr(gradient, "base", g) is None
            results.append((rule.position, gradient, fresh or (rule.overwrites and gradient is g)))
    return results


def check_count(rule: Rule, gradients: Any, count: int, op_name: str) -> None:
    if not isinstance(gradients, (list, tuple)) or len(gradients) != count:
        found = len(gradients) if isinstance(gradients, (list, tuple)) else "no list of them"
        raise ValueError(
            f"{op_name} had {count} operands in *{rule.input}, so its rule must return a list of "
            f"{count} gradients. {rule.function.__name__} returned {found}."
        )


def argument(node: Node, kind: str, key: Any, recorded: bool) -> Any:
    """The value of one of a rule's parameters."""
    if kind == "value":
        if type(key) is slice or (key == OUT and node.layouts):
            return [_saved(node, p) if recorded else node.read(p) for p in node.positions(key)]
        return _saved(node, key) if recorded else node.read(key)
    if kind == "setting":
        return node.settings[key]
    if type(key) is slice:
        return [getattr(meta, "shape", ()) for meta in node.inputs[key]]
    return getattr(node.inputs[key], "shape", ())  # a number has none


def _saved(node: Node, position: int) -> Value:
    """A saved array as a tensor again, back at its place in the graph."""
    data = node.read(position)
    if position not in node.saved:
        return data  # a number
    if position >= 0:
        meta = node.inputs[position]
        if meta.requires_grad and position not in node.edges:  # it was a constant at the time
            meta = AutogradMeta(data, None, meta.version)
        return wrap(data, meta)
    meta = node.outputs[~position]()
    if meta is None:  # one of several outputs, which the user has dropped
        meta = AutogradMeta(data, node if data.dtype.kind == "f" else None, Version())
        meta.slot = ~position
        node.outputs[~position] = ref(meta)
    return wrap(data, meta)


def output_gradient(node: Node, g: Gradient, recorded: bool) -> Gradient:
    """What the rules get as `g`: dense, and for several outputs a list with zeros in the gaps."""
    if isinstance(g, SparseRows):
        return like(g.to_dense(), recorded)
    if not isinstance(g, list):
        return g
    g = [output_gradient(node, each, recorded) for each in g]
    arrived = next((each for each in g if each is not None), None)
    if arrived is None:
        return None
    assert node.op is not None and node.layouts is not None
    for slot, layout in enumerate(node.layouts):
        if g[slot] is None and node.op.fills_zeros:
            g[slot] = like(module_of(unwrap(arrived)).zeros(*layout), recorded)
    return g


def fit(gradient: Gradient, shape: Shape, dtype: Any, device: str, recorded: bool) -> Gradient:
    """Give a rule's result the shape and dtype of its input."""
    if isinstance(gradient, Zeros):
        return Zeros(shape, dtype, device, recorded)
    if isinstance(gradient, (Scatter, SparseRows)):
        if gradient.shape != shape:
            raise ValueError(f"a gradient of shape {gradient.shape} for an input of shape {shape}")
        if gradient.dtype == dtype:
            return gradient
        values = gradient.values.astype(dtype)
        if isinstance(gradient, Scatter):
            return gradient._replace(values=values)
        return SparseRows.unchecked(gradient.rows, values, gradient.height)
    if isinstance(gradient, NUMBERS):
        gradient = array_module(device).asarray(gradient)
    elif not (is_array(gradient) or isinstance(gradient, Tensor)):
        raise ValueError(f"a {type(gradient).__name__}, where one gradient was expected")
    gradient = like(gradient, recorded)
    if device_of(unwrap(gradient)) != device:
        raise ValueError(f"a gradient that is not on its input's device, {device!r}")
    found = unwrap(gradient).shape
    if found != shape:
        gradient = gradient.sum(axis=broadcast_axes(found, shape), keepdims=True).reshape(shape)
    return gradient if gradient.dtype == dtype else gradient.astype(dtype)


def broadcast_axes(wide: Shape, shape: Shape) -> tuple[int, ...]:
    """The axes along which `shape` was copied to become `wide`. Copies' gradients add up."""
    padded = (1,) * (len(wide) - len(shape)) + shape
    if len(padded) > len(wide) or any(n not in (1, m) for n, m in zip(padded, wide, strict=True)):
        raise ValueError(f"a gradient of shape {wide} for an input of shape {shape}")
    new_axes = len(wide) - len(shape)
    return tuple([axis for axis, n in enumerate(wide) if axis < new_axes or padded[axis] != n])


def fit_to_input(node: Node, position: int, gradient: Gradient, recorded: bool) -> Gradient:
    meta, op = node.inputs[position], node.op
    assert op is not None
    try:
        if not op.builtin:
            outputs = node.layouts or [(node.outputs[0]().shape, None)]  # type: ignore[union-attr]
            require_explained(gradient, meta.shape, [shape for shape, _ in outputs], node.inputs)
        return fit(gradient, meta.shape, meta.dtype, meta.device, recorded)
    except ValueError as error:
        rule = op.rule_for(position)
        raise ValueError(
            f"The rule {rule.function.__name__} of {node.name} returned {error}.\n  made at "
            f"{node.line}\nIt must return the gradient of {rule.input!r}, in that input's shape."
        ) from None


def require_explained(gradient: Gradient, shape: Shape, outputs: list[Shape], inputs: Any) -> None:
    """A user's rule may return extra axes only where broadcasting accounts for them."""
    if is_array(unwrap(gradient)) and (found := unwrap(gradient).shape) != shape:
        widest = [*outputs, *(getattr(other, "shape", ()) for other in inputs)]
        for axis in broadcast_axes(found, shape):
            back = axis - len(found)  # broadcasting lines axes up from the right
            if not any(len(s) >= -back and s[back] == found[axis] for s in widest):
                raise ValueError(f"a gradient of shape {found} for an input of shape {shape}")
