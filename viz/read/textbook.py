"""minigrad's rules as a textbook writes them, for the shapes and settings of one step.

A rule's source covers every case, so it is full of shape plumbing. Each function here has the name
of a rule, takes some of its parameters, and returns the expression for the case at hand, or None
if that has no short form. Any other rule is read from its source. The tests work each of these out
and compare it with the engine's gradient.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ...autograd.define import OPS, Kind
from ..model.expressions import axes_text
from ..model.formula import Arrived, Placed, RuleSource, Summed
from ..model.summaries import Shape

POINTWISE = {name for name, op in OPS.items() if op.kind is Kind.ELEMENTWISE}

Form = Callable[..., str | Placed | None]
FORMS: dict[str, Form] = {
    "zero_gradient": lambda: "0 * g",
    "array_read_blocks": lambda: "0",
    "array_slots_slots": lambda: "0",
    "to_x": lambda: "g",
    "masked_x": lambda: "where(keep, g, 0)",
    "linear_x": lambda: "g @ weight",
}


def source_of(function: Callable[..., Any]) -> RuleSource:
    """A rule of any op. A user's rule is read from its source, whatever it is called."""
    source = RuleSource.of(function, POINTWISE)
    if source.built_in:
        source.form, source.joining = FORMS.get(source.name), JOININGS.get(source.name)
    return source


def form(function: Form) -> Form:
    FORMS[function.__name__] = function
    return function


# Element by element


@form
def relu_x(g: Any, out: Any) -> str:
    # The product would turn an infinite gradient at a closed unit into NaN.
    plain = np.isfinite(g).all() and np.isfinite(out).all()
    return "g * (out > 0)" if plain else "where(out != 0, g, 0)"


@form
def power_x(y: Any) -> str:
    if np.ndim(y) or hasattr(y, "strides"):
        general = "g * y * x ** (y - 1)"
        return general if (y != 0).all() else f"where(y == 0, 0, {general})"
    less = round(y - 1, 15)
    return {0: "0 * g", 1: "g", 2: "g * 2 * x"}.get(y, f"g * y * x ** {less}")


@form
def power_y(x: Any) -> str | None:
    return "g * out * log(x)" if np.all(x != 0) else None


@form
def gelu_x(approximate: str) -> str | None:
    return "g * gelu_slope(x)" if approximate == "none" else None


# Products


def _transposed(name: str, array: Any) -> str:
    return f"{name}.T" if array.ndim == 2 else f"{name}.swapaxes(-1, -2)"


def _rows(name: str, array: Any) -> str:
    return name if array.ndim == 2 else f"{name}.reshape(-1, {array.shape[-1]})"


@form
def matmul_x(g: Any, y: Any, x_shape: Shape) -> str | None:
    if y.ndim == 1:
        return "g * y" if not g.ndim else "g[:, None] * y" if g.ndim == 1 else None
    if len(x_shape) == 1:
        return "y @ g" if y.ndim == 2 else None
    return f"g @ {_transposed('y', y)}"


@form
def matmul_y(g: Any, x: Any, y_shape: Shape) -> str | None:
    if len(y_shape) == 1:
        return "g * x" if x.ndim == 1 else Summed("x.T @ g") if x.ndim == 2 else None
    if x.ndim == 1:
        return "x[:, None] * g" if g.ndim == 1 else None
    return f"{_transposed('x', x)} @ g"


@form
def linear_weight(g: Any, x: Any) -> str:
    return "g[:, None] * x" if g.ndim == 1 else f"{_rows('g', g)}.T @ {_rows('x', x)}"


@form
def linear_bias(g: Any) -> str:
    return "g" if g.ndim == 1 else f"g.sum(axis={axes_text(range(g.ndim - 1))})"


@form
def inv_a(out: Any) -> str:
    return f"-{_transposed('out', out)} @ g @ {_transposed('out', out)}"


@form
def einsum_xs(xs_shape: list[Shape], subscripts: str, position: int) -> str | None:
    inputs, _, output = subscripts.partition("->")
    terms = inputs.split(",")
    own, others = terms[position], [i for i in range(len(terms)) if i != position]
    given = ",".join([output, *(terms[i] for i in others)])
    sizes = {pair for each in zip(terms, xs_shape, strict=True) for pair in zip(*each, strict=True)}
    if len(set(own) & set(given)) < len(own) or len(dict(sizes)) < len(sizes):
        return None  # a diagonal, a letter that only it has, or broadcasting
    return f"einsum('{given}->{own}', {', '.join(['g', *(f'xs_{i}' for i in others)])})"


# Reductions


def _axes(shape: Shape, axis: Any) -> list[int]:
    every = axis is None or not shape
    return [*range(len(shape))] if every else sorted(int(i) % len(shape) for i in np.ravel(axis))


def _count(shape: Shape, axis: Any) -> int:
    return math.prod(shape[i] for i in _axes(shape, axis))


def _kept(name: str, array: Any, shape: Shape, axis: Any) -> str:
    """A reduction's result or gradient, made to broadcast to `shape`."""
    axes = _axes(shape, axis)
    if array.ndim == len(shape) or axes == [*range(len(axes))]:
        return name
    return f"{name}[{', '.join('None' if i in axes else ':' for i in range(len(shape)))}]"


@form
def sum_x(g: Any, x_shape: Shape, axis: Any) -> str:
    return f"broadcast_to({_kept('g', g, x_shape, axis)}, {x_shape})"


@form
def mean_x(g: Any, x_shape: Shape, axis: Any) -> str:
    return f"broadcast_to({_kept('g', g, x_shape, axis)} / {_count(x_shape, axis)}, {x_shape})"


@form
def var_x(g: Any, x: Any, axis: Any, ddof: float) -> str | None:
    mean = "x.mean()" if axis is None else "x.mean(axis=axis, keepdims=True)"
    freedom = _count(x.shape, axis) - ddof
    return f"{_kept('g', g, x.shape, axis)} * 2 * (x - {mean}) / {freedom}" if freedom > 0 else None


@form
def extreme_x(g: Any, x: Any, out: Any, axis: Any) -> str | None:
    """Of max and min. The winner takes the gradient, and winners that tie share it."""
    if np.isnan(out).any():
        return None
    winners, axes = f"(x == {_kept('out', out, x.shape, axis)})", _axes(x.shape, axis)
    best = out.reshape([1 if i in axes else n for i, n in enumerate(x.shape)])
    along = "axis=axis, keepdims=True" * (axis is not None)
    ties = f" / {winners}.sum({along})" * int((x == best).sum() > out.size)
    return f"{_kept('g', g, x.shape, axis)} * {winners}{ties}"


@form
def logsumexp_x(g: Any, x: Any, axis: Any) -> str:
    return f"{_kept('g', g, x.shape, axis)} * softmax(x, axis=axis)"


@form
def normalize_x(axis: tuple[int, ...]) -> str:
    along = f"(axis={axes_text(axis)}, keepdims=True)"
    return f"(g - g.mean{along} - out * (g * out).mean{along}) / sqrt(x.var{along} + eps)"


# Losses


def _share(count: int, reduction: str) -> str:
    return f" / {count}" * (reduction == "mean" and count != 1)


@form
def mse_x(x: Any, reduction: str) -> str:
    return f"g * 2 * (x - target){_share(x.size, reduction)}"


@form
def mse_target(x: Any, reduction: str) -> str:
    return f"g * 2 * (target - x){_share(x.size, reduction)}"


@form
def binary_logits(logits: Any, pos_weight: Any, reduction: str) -> str | None:
    plain = not np.ndim(pos_weight) and pos_weight == 1
    return f"g * (sigmoid(logits) - target){_share(logits.size, reduction)}" if plain else None


@form
def cross_entropy_logits(
    g: Any, logits: Any, target: Any, ignore_index: int, reduction: str
) -> str | None:
    if logits.ndim > 2:
        return None
    error = f"(softmax(logits, axis={logits.ndim - 1}) - one_hot(target, {logits.shape[-1]}))"
    count = int(np.sum(target != ignore_index))
    if count < np.size(target):
        error += " * (target != ignore_index)" + "[:, None]" * (logits.ndim == 2)
    return f"g{'[:, None]' * g.ndim} * {error}{_share(count or 1, reduction)}"


# Moving elements


@form
def transpose_x(g: Any, axes: Any) -> str:
    if not isinstance(axes, tuple):
        return "g.T"
    back = tuple(np.argsort([axis % g.ndim for axis in axes]).tolist())
    return "g.T" if back == (1, 0) else f"g.transpose({back})"


@form
def concatenate_xs(g: Any, xs_shape: list[Shape], axis: int, position: int) -> str:
    start = sum(shape[axis] for shape in xs_shape[:position])
    return f"g[{':, ' * (axis % g.ndim)}{start}:{start + xs_shape[position][axis]}]"


@form
def stack_xs(g: Any, axis: int, position: int) -> str:
    return f"g[{':, ' * (axis % g.ndim)}{position}]"


def _places(pattern: tuple[Any, ...]) -> str:
    """An index as it was written. Its arrays are called `indices_0`, `indices_1` and so on."""
    words: list[str] = []
    for item in pattern:
        if isinstance(item, slice):
            bounds = ("" if b is None else str(b) for b in (item.start, item.stop, item.step))
            words.append(":".join(bounds).removesuffix(":"))
        elif isinstance(item, str):
            words.append(f"indices_{sum(word.startswith('indices') for word in words)}")
        else:
            words.append("..." if item is ... else str(item))
    return ", ".join(words).removesuffix(", ...") or "..."


@form
def index_x(pattern: tuple[Any, ...]) -> Placed:
    return Placed(_places(pattern), False)


@form
def gather_x(pattern: tuple[Any, ...], indices: list[Any]) -> Placed:
    return Placed(_places(pattern), any(each.dtype != bool for each in indices))


@form
def embedding_weight() -> Placed:
    return Placed("rows", True)


@form
def put_values(g: Any, values_shape: Shape, pattern: Any, indices: list[Any]) -> str | None:
    return None if indices or len(values_shape) > g.ndim else f"g[{_places(pattern)}]"


@form
def add_at_values(pattern: tuple[Any, ...]) -> str:
    return f"g[{_places(pattern)}]"


# Ops with several results


def split_x(arrived: Arrived, arguments: dict[str, Any], position: int) -> str | None:
    whole = arrived.fill_operand and "axis" in arguments
    return f"concatenate([{arrived.listed}], axis={arguments['axis']})" if whole else None


def block_exit_xs(arrived: Arrived, arguments: dict[str, Any], position: int) -> str | None:
    if position >= arguments["count"]:
        return "0"
    return arrived.names[position] if len(arrived.names) == arguments["count"] else None


JOININGS = {function.__name__: function for function in (split_x, block_exit_xs)}
