"""Running a node's rules: gather what each asks for, call it, and fit the result to its input.

Rules never deal with broadcasting or dtypes. `fit` undoes both, here and nowhere else, as
PyTorch's validate_outputs does.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from weakref import ref

from numpy import ndarray

from .accumulators import Gradient, like
from .devices import NUMBERS, Shape, array_module, device_of, is_array, module_of, read_only
from .meta import AutogradMeta, Version
from .node import OUT, Node, Plan
from .op import Rule, Value
from .sparse import Scatter, SparseRows, Zeros
from .tensor import Tensor, as_tuple, unwrap, wrap

# An input's position; its gradient as the rule made it, and as fitted; whether that is owned.
Sent = tuple[int, Gradient, Gradient, bool]


def run_rules(
    node: Node, plan: Plan, output: AutogradMeta, g: Gradient, g_owned: bool, recorded: bool
) -> list[Sent]:
    """The gradients of the plan's inputs, given `g`, the gradient of `output`."""
    if type(g) is not ndarray and (g := output_gradient(node, g, recorded)) is None:
        # Nothing arrived, so nothing goes on. But the inputs are waiting to hear.
        return [(position, None, None, False) for position in plan.edges]
    sent = []
    for rule in plan.rules:
        arguments = [g.copy() if rule.overwrites and not g_owned else g]
        for kind, key in rule.reads:
            if kind == "value" and not recorded and node.layouts is None:
                arguments.append(node.read(key))  # the usual case, without the detour
            else:
                arguments.append(argument(node, kind, key, output if recorded else None))
        try:
            raw = rule.function(*arguments) if rule.simple else call_guarded(rule, arguments)
        except Exception as error:
            error.add_note(f"in the rule of {node.name}, made at {node.line}")
            raise

        meta = node.inputs[rule.position] if rule.simple else None
        if meta and type(raw) is ndarray and raw.shape == meta.shape and raw.dtype is meta.dtype:
            sent.append((rule.position, raw, raw, raw is not g and raw.base is None))  # it fits
        else:
            sent += _fitted(node, plan, rule, output, raw, arguments[0], recorded)
    return sent


def call_guarded(rule: Rule, arguments: list[Any]) -> Any:
    """Other nodes may hold the same gradient and saved values, so a rule must not write to them."""
    if rule.overwrites:
        return rule.function(arguments[0], *read_only(arguments[1:]))
    tensors = [x for each in arguments for x in as_tuple(each) if isinstance(x, Tensor)]
    before = [tensor._meta.version.count for tensor in tensors]
    try:
        result = rule.function(*read_only(arguments))
        if before != [tensor._meta.version.count for tensor in tensors]:
            raise ValueError("a tensor that the rule was given is read-only")
    except ValueError as error:
        if "read-only" in str(error):
            error.add_note("A rule must not change its arguments in place. Write to a .copy().")
        raise
    return result


def _fitted(
    node: Node, plan: Plan, rule: Rule, output: AutogradMeta, raw: Any, g: Gradient, recorded: bool
) -> Iterator[Sent]:
    """Check a rule's result, and fit it to its input, or each of several to theirs."""
    op: Any = node.op
    if rule.variadic:
        check_count(rule, raw, len(node.inputs) - rule.position, op.name)
        results = [(p, raw[p - rule.position], False) for p in plan.edges if p >= rule.position]
    elif raw is None:
        raise TypeError(f"The rule {rule.function.__name__} returned None: add `return`.")
    else:
        fresh = rule.overwrites if raw is g else op.builtin and getattr(raw, "base", g) is None
        results = [(rule.position, raw, fresh)]

    for position, raw, fresh in results:
        meta, gradient = node.inputs[position], None
        try:
            if not op.builtin:
                outputs = [shape for shape, _ in node.layouts or [(output.shape, None)]]
                require_explained(raw, meta.shape, outputs, node.inputs)
            if raw is not None:
                gradient = fit(raw, meta.shape, meta.dtype, meta.device, recorded)
        except ValueError as error:
            raise ValueError(
                f"The rule {rule.function.__name__} of {node.name} returned {error}.\n  made at "
                f"{node.line}\nIt must return the gradient of {rule.input!r}, in its shape."
            ) from None
        summed = is_array(raw) and is_array(gradient) and gradient is not raw  # so a new array
        yield position, raw, gradient, fresh or summed


def check_count(rule: Rule, gradients: Any, count: int, op_name: str) -> None:
    if not isinstance(gradients, (list, tuple)) or len(gradients) != count:
        found = len(gradients) if isinstance(gradients, (list, tuple)) else "no list of them"
        raise ValueError(
            f"{op_name} had {count} operands in *{rule.input}, so its rule must return a list of "
            f"{count} gradients. {rule.function.__name__} returned {found}."
        )


def argument(node: Node, kind: str, key: Any, output: AutogradMeta | None = None) -> Any:
    """The value of one of a rule's parameters: arrays, or, given the node's output, tensors."""
    if kind == "setting":
        return node.settings[key]
    if kind == "shape":
        return getattr(node.inputs[key], "shape", ())  # a number has none
    if kind == "shapes":
        return [getattr(meta, "shape", ()) for meta in node.inputs[key]]
    values = [_saved(node, p, output) if output else node.read(p) for p in node.positions(key)]
    return values if kind == "values" or (key == OUT and node.layouts) else values[0]


def _saved(node: Node, position: int, output: AutogradMeta) -> Value:
    """A saved array as a tensor again, back at its place in the graph."""
    data = node.read(position)
    if position not in node.saved:
        return data  # a number
    if position >= 0:
        meta = node.inputs[position]
        if meta.requires_grad and position not in node.edges:  # it was a constant at the time
            meta = AutogradMeta(data, None, meta.version)
        return wrap(data, meta)
    meta = output if node.layouts is None else node.outputs[~position]()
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


def require_explained(gradient: Gradient, shape: Shape, outputs: list[Shape], inputs: Any) -> None:
    """A user's rule may return extra axes only where broadcasting accounts for them."""
    if is_array(unwrap(gradient)) and (found := unwrap(gradient).shape) != shape:
        widest = [*outputs, *(getattr(other, "shape", ()) for other in inputs)]
        for axis in broadcast_axes(found, shape):
            back = axis - len(found)  # broadcasting lines axes up from the right
            if not any(len(s) >= -back and s[back] == found[axis] for s in widest):
                raise ValueError(f"a gradient of shape {found} for an input of shape {shape}")
