"""`define_op`, and the ops that need more than the core's `Op` and `Rule`.

Those are ops with any number of inputs, ops with several results, views, and every op of a user's.
"""

from __future__ import annotations

import difflib
import enum
import functools
from collections import Counter
from collections.abc import Callable, Iterable
from inspect import Parameter
from typing import Any, cast, overload

from ..core.accumulators import Gradient
from ..core.devices import ArrayModule, as_array
from ..core.methods import NO_SETTINGS, from_pytorch
from ..core.node import OUT, Node, Saved
from ..core.op import Op
from ..core.rules import Rule, Send, fit, is_new
from ..core.tensor import Tensor
from ..nested import as_tuple, leaves
from .guards import call_guarded, checked_gradient, checked_results, read_only
from .modes import Decorated, switch
from .several import Results, read_out, wrap_results
from .signature import Signature
from .views import link

OPS: dict[str, DefinedOp] = {}  # by name, which is how a program's instructions refer to them
_definitions: Counter[str] = Counter()
_BUILT_IN = ("minigrad.ops", "minigrad.random", "minigrad.autograd.writes")


class Kind(enum.Enum):
    """What an op is like. Forward mode, `vmap` and the pictures take a shorter way for each."""

    ELEMENTWISE = "each result comes from the operands at its own place"
    LINEAR = "it is linear in all its inputs together"
    PRODUCT = "it is linear in each input by itself, but for a bias"
    COPY = "each result is the input with the same number"


@overload
def define_op(forward: Callable[..., Any], /) -> DefinedOp: ...
@overload
def define_op(*, name: str | None = None, view: bool = False) -> Callable[..., DefinedOp]: ...
def define_op(forward: Any = None, /, *, name: str | None = None, view: bool = False) -> Any:
    """Register a function on arrays as an op. Then give it one rule for each input.

    ```python
    @define_op
    def cube(x):
        return x**3


    @cube.rule("x")
    def cube_x(g, x):
        return g * 3 * x**2
    ```

    Parameters with no default are inputs. Those with a default, or after `*`, are settings, which
    get no gradient. `*xs` takes any number of inputs, whose one rule returns a list of gradients. A
    first parameter called `xp` receives NumPy or CuPy, whichever holds the data.

    The function must not change its inputs, which are read-only on the CPU. It may return a tuple,
    and then a rule's `g` and `out` are lists. `view=True` declares that its result may share the
    first input's memory. The op takes the function's name, or `name`. A name that is taken gets a
    number, as in `cube_2`, so no op is ever replaced.

    A rule's first parameter is the gradient of the output. The names of the others say what to
    save: an input, `out`, a setting, or an input's shape as `x_shape`. What no wanted rule names is
    not kept. A rule gets arrays in a plain pass, and tensors under `create_graph` or `capture`, so
    write it with operators, methods and minigrad's functions. The engine sums and casts its result
    to fit the input.

    A rule must not change `g` or a saved value in place. On the CPU that is refused, but CuPy has
    no read-only arrays. One that is declared with `rule("x", overwrites=True)` may change `g`: it
    runs last, and gets a copy if `g` is shared.
    """
    if forward is None:
        return functools.partial(define_op, name=name, view=view)
    return (ViewOp if view else DefinedOp).define(forward, name)


def _of_kind(kind: Kind, define: Decorated) -> Decorated:
    def run(forward: Any = None, /, **options: Any) -> Any:
        if forward is None:
            return functools.partial(run, **options)
        op = define(**options)(forward)
        op.kind = kind
        return op

    return cast(Decorated, run)


# `define_op`, for a built-in op of each kind.
define_elementwise = _of_kind(Kind.ELEMENTWISE, define_op)
define_linear = _of_kind(Kind.LINEAR, define_op)
define_product = _of_kind(Kind.PRODUCT, define_op)
define_copy = _of_kind(Kind.COPY, define_op)


def find_op(name: str) -> DefinedOp:
    """The op of that name. An in-place op, such as "add_", shares the plain op's rules."""
    op = OPS.get(name) or OPS.get(name.removesuffix("_"))
    if op is None:
        nearest = difflib.get_close_matches(name, OPS, n=1, cutoff=0)[0]
        raise LookupError(f"No op is called {name!r}. Did you mean {nearest!r}?")
    return op


class DefinedOp(Op):
    """A differentiable function. `define_op` makes one."""

    kind: Kind | None = None
    view = False  # whether the result may share the first operand's memory
    fills_zeros = True  # whether an unused result's gradient arrives as zeros, or as None

    def __init__(self, forward: Callable[..., Any], name: str) -> None:
        functools.update_wrapper(self, forward, updated=())
        super().__init__(forward, name, signature := Signature(name, forward))
        self.__signature__, self.variadic = signature.public, signature.variadic
        self.builtin = (forward.__module__ or "").startswith(_BUILT_IN)
        self._variants: dict[str, Callable[..., Any]] = {}  # see `also_takes`
        # A built-in op says so if it returns a list. Of a user's op we assume nothing.
        self.maybe_several = not self.builtin or str(signature.returns).startswith("list")
        if not self.builtin:
            self.on_arrays = functools.partial(self._guarded, forward)
        if self.maybe_several:
            self.forward, self.readable["out"] = self._checked, (read_out, OUT)
            self.output = self._outputs  # type: ignore[method-assign]
        if self.variadic:
            first = self.inputs.index(self.variadic)
            self.readable[self.variadic] = (read_rest, first)
            self.readable[f"{self.variadic}_shape"] = (_shapes_of_rest, first)

    @classmethod
    def define(cls, forward: Callable[..., Any], name: str | None = None) -> DefinedOp:
        # A name that is taken gets a number, so that programs keep the op they were made with.
        unique = name = name or forward.__name__
        while unique in OPS:
            _definitions[name] += 1
            unique = f"{name}_{_definitions[name] + 1}"
        OPS[unique] = cls(forward, unique)
        return OPS[unique]

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Sort the arguments into operands and settings, and run the op."""
        if not (kwargs or self.defaults) and len(args) == len(self.inputs):
            return self.run(args, NO_SETTINGS)
        if self.builtin and not self.signature.fits(args, kwargs):
            others = {key: x for key, x in kwargs.items() if key not in self._variants}
            if not self.signature.fits(args, others):
                meant, args, kwargs = from_pytorch(self, args, kwargs)
                if meant is not self:
                    return meant(*args, **kwargs)
            for keyword, variant in self._variants.items():
                if (value := kwargs.pop(keyword, None)) is not None:
                    return variant(*args, **kwargs, **{keyword: value})
        return self.run(*self.signature.bind(args, kwargs))

    def _guarded(self, forward: Any, xp: ArrayModule, /, *arrays: Any, **settings: Any) -> Any:
        guarded = arrays if self.view else read_only(list(arrays))
        return forward(*[xp] * self.signature.takes_xp, *guarded, **settings)

    def _checked(self, xp: ArrayModule, /, *arrays: Any, **settings: Any) -> Any:
        result = self.on_arrays(xp, *arrays, **settings)
        if self.builtin:
            return Results(result)
        results = checked_results(self.name, result, arrays, self.view)
        return Results(results) if isinstance(result, (tuple, list)) else results[0]

    def _outputs(self, result: Any, node: Any, operands: Any, settings: Any) -> Any:
        if not isinstance(result, Results):
            return type(self).output(self, result, node, operands, settings)
        outputs = wrap_results(result, node)
        if self.view:
            link(self, operands[0], settings, outputs)
        for slot, output in enumerate(outputs if node and OUT in node.plan.saves else ()):
            node.saved[OUT - slot] = Saved(output._data, output._meta.version)
        return outputs

    def rule(self, input: str, *, overwrites: bool = False) -> Callable[[Decorated], Decorated]:
        """Decorate the function that gives the gradient of `input`.

        Its first parameter is the output's gradient. The others name what it needs: an input,
        `out`, a setting, or an input's shape as `x_shape`. With `overwrites`, it may change the
        gradient in place and return it.
        """
        if input not in self.inputs:
            raise ValueError(f"{self.name} has no input {input!r}. Its inputs are {self.inputs}.")

        def register(function: Decorated) -> Decorated:
            if self.maybe_several or self.variadic or overwrites:
                self.add_rule(GeneralRule(self, input, function, overwrites))
            else:
                self.add_rule(Rule(self, input, function))
            # A rule that overwrites the gradient must be the last to see it.
            self.rules.sort(key=lambda rule: (getattr(rule, "overwrites", False), rule.position))
            return function

        return register

    def also_takes(self, *keywords: str) -> Callable[[Decorated], Decorated]:
        """Decorate the function that serves calls with these keywords, which are no settings."""

        def register(function: Decorated) -> Decorated:
            self._variants |= dict.fromkeys(keywords, function)
            extra = [Parameter(word, Parameter.KEYWORD_ONLY, default=None) for word in keywords]
            known = self.signature.public.parameters.values()
            self.__signature__ = self.signature.public.replace(parameters=[*known, *extra])
            return function

        return register

    def __reduce__(self) -> Any:
        """By name. A user's op is found where it was defined, as a function is."""
        return (find_op, (self.name,)) if self.builtin else self.__qualname__  # type: ignore[attr-defined]


class ViewOp(DefinedOp):
    view = True

    def output(self, result: Any, node: Any, operands: Any, settings: Any) -> Tensor:
        output: Tensor = super().output(result, node, operands, settings)
        link(self, operands[0], settings, output)
        return output


def read_rest(node: Node, first: int) -> list[Any]:
    return [node.read(position) for position in range(first, len(node.inputs))]


def _shapes_of_rest(node: Node, first: int) -> list[Any]:
    return [node.shape(position) for position in range(first, len(node.inputs))]


class GeneralRule(Rule):
    """A rule that may serve many inputs at once, may overwrite `g`, or is a user's."""

    def __init__(self, op: DefinedOp, input: str, function: Any, overwrites: bool) -> None:
        super().__init__(op, input, function)
        self.variadic, self.overwrites, self.trusted = input == op.variadic, overwrites, op.builtin

    def saves(self, count: int) -> Iterable[int]:
        rest = [at for read, first in self.reads if read is read_rest for at in range(first, count)]
        return [*super().saves(count), *rest, *[OUT] * ("out" in self.parameters)]

    def run(self, node: Node, g: Gradient, owned: bool, send: Send) -> None:
        g = as_array(g)
        # Another rule of a user's may have sent `g` itself on, so theirs always get a copy.
        if self.overwrites and not (owned and self.trusted):
            g = [each.copy() for each in g] if isinstance(g, list) else g.copy()
        reads: list[Tensor] = []
        if self.trusted or not isinstance(as_tuple(g)[0], Tensor):
            raw = self._call(node, g)
        else:
            raw = switch(reads=reads).run(self._call, node, g)
        if any(x.dtype.kind == "f" for x in reads):  # so it computed outside the graph
            send = functools.partial(self._send_tied, send, g)
        name = self.function.__name__
        if not self.variadic:
            if raw is None:
                raise TypeError(f"The rule {name} returned None: add `return`.")
            return send(node, self.position, raw, *self._fitted(node, self.position, raw, g))
        count = len(node.inputs) - self.position
        if not isinstance(raw, (list, tuple)) or len(raw) != count:
            found = len(raw) if isinstance(raw, (list, tuple)) else "no list of them"
            raise ValueError(
                f"{node.op.name} had {count} operands in *{self.input}, so its rule must return a "
                f"list of {count} gradients. {name} returned {found}."
            )
        for position in node.edges:
            if position >= self.position:
                each = raw[position - self.position]
                send(node, position, each, *self._fitted(node, position, each, g))

    def _send_tied(self, send: Send, g: Any, node: Node, position: int, *sent: Any) -> None:
        raw, gradient, owned = sent
        given = leaves([g, *(read(node, key) for read, key in self.reads)])
        if isinstance(gradient, Tensor):
            sources = [x for x in given if isinstance(x, Tensor) and x.requires_grad]
            gradient = left_the_graph(gradient, *sources, name=node.name)
        send(node, position, raw, gradient, owned)

    def _call(self, node: Node, g: Gradient) -> Any:
        arguments = [read(node, key) for read, key in self.reads]
        try:
            if self.trusted:
                return self.function(g, *arguments)
            if self.overwrites:
                return call_guarded(functools.partial(self.function, g), *arguments)
            return call_guarded(self.function, g, *arguments)
        except Exception as error:
            error.add_note(f"in the rule of {node.name}, made at {node.line}")
            raise

    def _fitted(self, node: Node, position: int, raw: Any, g: Gradient) -> tuple[Gradient, bool]:
        """The gradient to send, and whether it is owned."""
        if raw is None:
            return None, False
        input, gradient, gs = node.inputs[position], raw, as_tuple(g)
        try:
            if not self.trusted:
                others = [*gs, *node.inputs]
                gradient = checked_gradient(raw, input, others, isinstance(gs[0], Tensor))
            fitted = fit(gradient, input)
        except ValueError as error:
            raise ValueError(
                f"The rule {self.function.__name__} of {node.name} returned {error}.\n  made at "
                f"{node.line}\nIt must return the gradient of {self.input!r}, in its shape."
            ) from None
        if raw is g:
            return fitted, self.overwrites or is_new(fitted, gradient, g)
        fresh = self.trusted and not self.variadic  # one of many may be a part of `g`
        return fitted, is_new(fitted, gradient, g if fresh else gradient)


@define_op
def left_the_graph(x: Any, *sources: Any, name: str) -> Any:
    """A gradient that a user's rule computed from plain numbers, and all that the rule got."""
    return x


@left_the_graph.rule("x")
def left_the_graph_x(g: Any) -> Any:
    return g


@left_the_graph.rule("sources")
def left_the_graph_sources(g: Any, name: str) -> Any:
    raise RuntimeError(
        f"The rule of {name} left the graph: it works on plain numbers, such as those of .numpy(), "
        ".data or .item(). So it has no derivative, as second order and forward mode need. "
        "Write it with tensors, and save tensors for it."
    )
