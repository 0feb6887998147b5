"""`Function`: an op written as PyTorch writes it, with `forward`, `backward` and a `ctx`.

Each subclass becomes one op of `define_op`. What `forward` saves on `ctx` leaves that op as further
results, so the engine guards it, frees it and replays it like any saved value.
"""

from __future__ import annotations

import copy
import gc
from dataclasses import dataclass
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from ..core import dispatch
from ..core.devices import Array, Value, is_array, move
from ..core.modes import current
from ..core.tensor import Tensor, public, unwrap, wrap
from ..nested import aligned, as_tuple, leaves, mapped, outline
from .define import define_op
from .modes import switch


class Context:
    """The `ctx` that `forward` hands on to `backward`. It takes any attribute."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()
        self._constant: tuple[Any, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep these for `backward`, as `saved_tensors`."""
        if not all(isinstance(each, Tensor | None) for each in tensors):
            raise TypeError("save_for_backward takes tensors. Keep anything else as ctx.name.")
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *results: Tensor) -> None:
        """No gradient flows through these results."""
        self._constant = results

    def mark_dirty(self, *inputs: Tensor) -> None:
        raise RuntimeError(
            "A Function cannot change its inputs. Write to a .clone(), and return it."
        )


class Function:
    """Subclass it with static methods `forward(ctx, ...)` and `backward(ctx, *gradients)`.

    `backward` returns one gradient, or None, for each argument of `forward`. Call it as `apply`.

    Both methods get tensors, and `backward` gets one gradient for each result. `ctx` has
    `save_for_backward`, `saved_tensors`, `needs_input_grad` and `mark_non_differentiable`, and a
    class may have `setup_context`. Each subclass becomes one op of `define_op`, so it works in
    programs and checkpoints too.

    - Unlike PyTorch's, it keeps all its inputs and results, saved or not, so do not change them in
      place before the backward pass. `forward` cannot write to an input: there is no `mark_dirty`.
    - For a second derivative, write `backward` with tensors, and save only inputs and results. A
      second derivative through NumPy, or through anything else that `forward` made, is refused.
    - `ctx` may hold tensors and arrays in tuples, lists and dicts. One that `forward` puts inside
      any other object is refused.
    - A program refuses to run if a number on `ctx` is not what it was at capture. Keep whatever
      depends on the data as a tensor.
    """

    forward: Any
    backward: Any
    setup_context: Any = None
    _op: Any

    def __init_subclass__(cls) -> None:
        cls._op = _op_of(cls)

    def __init__(self) -> None:
        name = type(self).__name__
        raise TypeError(f"A Function has no instances. Call {name}.apply(x), not {name}()(x).")

    @classmethod
    def apply(cls, *args: Any) -> Any:
        """Run `forward`, and record it."""
        if not hasattr(cls, "forward") or not hasattr(cls, "backward"):
            raise NotImplementedError(f"{cls.__name__} needs static methods forward and backward.")
        others = [each for each in args if not isinstance(each, Tensor)]
        capturing = current.mode.tracer is not None
        if any(isinstance(x, Tensor) and (x.requires_grad or capturing) for x in leaves(others)):
            raise TypeError(
                f"Autograd cannot follow a tensor in a list or dict given to {cls.__name__}. Pass "
                "each as an argument of its own: apply(*tensors)."
            )
        call = Application(cls, args)
        tensors = [each for each in args if isinstance(each, Tensor)] or [Tensor(0.0)]
        results = cls._op(*tensors, ctx=call)[: call.count]
        results = [y.detach() if n in call.constant else y for n, y in enumerate(results)]
        return tuple(results) if call.several else results[0]


class Application:
    """One call of a Function: its plain arguments, and where its saved tensors are to be found."""

    def __init__(self, function: type[Function], args: tuple[Any, ...]) -> None:
        self.function, self.name = function, function.__name__
        self.places = [n for n, each in enumerate(args) if isinstance(each, Tensor)]
        self.plain: list[Any] = [None if isinstance(each, Tensor) else each for each in args]
        self.plain = [each.copy() if is_array(each) else each for each in self.plain]
        capturing = current.mode.tracer is not None  # a program may later be asked for any gradient
        self.needs = tuple(
            isinstance(x, Tensor) and (x.requires_grad or (capturing and x.dtype.kind == "f"))
            for x in args
        )
        self.ctx: Any = None
        self.made: list[Any] = []

    def forward(self, arrays: tuple[Array, ...]) -> list[Array]:
        inputs, args = [wrap(array) for array in arrays], list(self.plain)
        for place, tensor in zip(self.places, inputs, strict=False):
            args[place] = tensor
        ctx, function, given = Context(self.needs), self.function, _hidden(self.plain)
        # The inside is one step to the engine: no graph, program or checkpoint hears of it.
        reads: list[Tensor] = []
        alone = {"apply": dispatch.apply, "tracer": None, "journal": None, "reads": reads}
        with switch(grad_enabled=False, **alone):
            result = function.forward(*[ctx] * (function.setup_context is None), *args)
            if function.setup_context is not None:
                function.setup_context(ctx, tuple(args), result)
        results = list(as_tuple(result))
        if not all(isinstance(each, Tensor) for each in results):
            raise TypeError(f"{self.name}.forward must return tensors. Wrap arrays in mg.tensor.")
        self.count, self.several = len(results), isinstance(result, (tuple, list))
        self.constant = {n for n, y in enumerate(results) if any(y is c for c in ctx._constant)}
        values = self._take_saved(ctx, [*inputs, *results], given)
        # If forward read numbers out, any plain value that it made and kept may depend on them.
        kept = leaves([value for name, value in vars(ctx).items() if name != "needs_input_grad"])
        passed = {*map(id, leaves(self.plain))}
        self.made = [x for x in kept if reads and not isinstance(x, Place) and id(x) not in passed]
        return [unwrap(each) for each in values[len(inputs) :]]

    def _take_saved(self, ctx: Context, values: list[Any], given: dict[int, Any]) -> list[Any]:
        """Move the tensors and arrays out of `ctx` into `values`, and leave the place of each."""
        places = {id(each): n for n, each in reversed([*enumerate(values)])}

        def take(value: Any) -> Any:
            if not _has_numbers(value):
                return value
            device = wrap(value).device if is_array(value) else None
            if places.setdefault(id(value), len(values)) == len(values):
                values.append(move(value, values[0].device) if device else value)
            return Place(places[id(value)], device)

        ctx._constant = ()
        for name, value in vars(ctx).items():
            if any(map(_has_numbers, leaves(value))):
                vars(ctx)[name] = mapped(take, value)
        if _hidden(vars(ctx)).keys() - given.keys():
            raise TypeError(
                f"{self.name}.forward kept a tensor or array inside an object on ctx, where "
                "autograd cannot follow it. Keep it on ctx itself, or in a tuple, list or dict."
            )
        if self.ctx is not None and not _same(vars(ctx), vars(self.ctx)):
            raise RuntimeError(
                f"{self.name}.forward kept other values on ctx than under capture. Keep what "
                "depends on the data as tensors, with save_for_backward."
            )
        self.ctx = ctx
        return values

    def backward(self, g: list[Value], inputs: list[Value], out: list[Value]) -> list[Value]:
        recorded = isinstance(g[0], Tensor)
        made_inside = [saved_in_forward(each, name=self.name) for each in out[self.count :]]
        values = [public(each) for each in (*inputs, *out[: self.count], *made_inside)]
        # A kept float, or a closure that may hold one, has left the graph, so a second derivative
        # must be refused. A program must run forward again for any kept value, to check it.
        if current.mode.reads is not None and self.made:
            floats = any(isinstance(x, (float, np.floating)) or callable(x) for x in self.made)
            current.mode.reads += values if floats or current.mode.tracer is not None else []
        ctx = copy.copy(self.ctx)
        for name, value in vars(self.ctx).items():
            if any(isinstance(each, Place) for each in leaves(value)):
                vars(ctx)[name] = mapped(lambda x: x.find(values) if type(x) is Place else x, value)
        with switch(grad_enabled=recorded and current.mode.grad_enabled):
            grads = as_tuple(self.function.backward(ctx, *map(public, g[: self.count])))
        if len(grads) < len(self.plain) or any(x is not None for x in grads[len(self.plain) :]):
            raise RuntimeError(
                f"{self.name}.backward returned {len(grads)} gradients for {len(self.plain)} "
                "arguments. Return one for each argument of forward: None if it has none."
            )
        return [grads[place] for place in self.places]

    def __repr__(self) -> str:
        return "<ctx>"


@dataclass
class Place:
    """Stands on `ctx` for a tensor or an array, since each run of a program has its own."""

    index: int
    array_on: str | None  # its device, which may not be that of the op; None for a tensor

    def find(self, values: list[Tensor]) -> Value:
        value = values[self.index]
        return move(value._numbers(), self.array_on) if self.array_on else value


def _has_numbers(value: Any) -> bool:
    return isinstance(value, Tensor) or is_array(value)


def _hidden(root: Any) -> dict[int, Any]:
    """The tensors and arrays that an object holds at any depth, by id. Globals do not count."""
    seen, waiting = {}, [root]
    while waiting:
        value = waiting.pop()
        if id(value) in seen or isinstance(value, (type, ModuleType)):
            continue
        seen[id(value)] = value
        if isinstance(value, FunctionType):
            waiting += [value.__closure__, value.__defaults__, value.__kwdefaults__]
        elif not _has_numbers(value):
            waiting += gc.get_referents(value)
    return {key: value for key, value in seen.items() if _has_numbers(value)}


def _same(a: Any, b: Any) -> bool:
    return outline(a) == outline(b) and all(
        x is y or (type(x) is type(y) and (x == y or (x != x and y != y)))  # NaN is like NaN
        for x, y in zip(leaves(a), leaves(aligned(b, a)), strict=True)
    )


def _op_of(function: type[Function]) -> Any:
    @define_op(name=function.__name__)
    def op(*inputs: Array, ctx: Application) -> list[Array]:
        return ctx.forward(inputs)

    @op.rule("inputs")
    def backward(g: list[Value], inputs: list[Value], out: list[Value], ctx: Any) -> Any:
        return ctx.backward(g, inputs, out)

    vars(op).update(__module__=function.__module__, __qualname__=f"{function.__qualname__}._op")
    return op  # which pickle finds by that name


@define_op(view=True)
def saved_in_forward(x: Array, *, name: str) -> Array:
    """Stands before a value made inside `forward`. PyTorch takes it for a constant, in silence."""
    return x


@saved_in_forward.rule("x")
def saved_in_forward_x(g: Value, name: str) -> Value:
    raise RuntimeError(
        f"A second derivative of {name} needs to know how a saved tensor was made, and nothing "
        "inside forward is recorded. Save only inputs and results, and compute the rest from them "
        "in backward."
    )
