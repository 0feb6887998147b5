"""An op is a forward function on arrays, and one gradient rule per input, kept in a registry.

A rule is ordinary code. Given arrays it is the fast backward pass; given tensors it records a
graph, which is why derivatives of every order work. PyTorch keeps its rules in derivatives.yaml,
and Paddle behind its VJP interface.
"""

from __future__ import annotations

import functools
import inspect
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, overload

from .devices import read_only
from .node import OUT, Plan
from .signature import Signature

Value: TypeAlias = Any  # what ops and rules work on: a tensor, an array or a number
Function = TypeVar("Function", bound=Callable[..., Any])

OPS: dict[str, Op] = {}
_definitions: Counter[str] = Counter()


class Rule:
    """Turns `g`, the gradient of an op's output, into the gradient of one input."""

    def __init__(self, op: Op, input: str, function: Callable[..., Any], overwrites: bool) -> None:
        self.function = function
        self.input = input
        self.position = op.inputs.index(input)
        self.variadic = input == op.variadic
        self.overwrites = overwrites
        # A simple rule returns one array, which is new or is g, and it changes nothing.
        self.simple = op.builtin and not (self.variadic or overwrites)
        self.parameters = tuple(inspect.signature(function).parameters)[1:]
        for name in self.parameters:
            if name not in op.readable:
                raise TypeError(
                    f"The rule {function.__name__} asks for {name!r}, which {op.name} does not "
                    f"have. After the gradient, a rule may take: {', '.join(op.readable)}."
                )
        # The parameter names say what to save: what no wanted rule reads is never kept.
        self.reads = tuple(op.readable[name] for name in self.parameters)
        self.saves = tuple(key for kind, key in self.reads if kind in ("value", "values"))


class Op:
    """A differentiable function. `define_op` makes one."""

    def __init__(self, forward: Callable[..., Any], name: str, view: bool) -> None:
        functools.update_wrapper(self, forward)
        self.name = name
        self.view = view  # whether the result may share the first operand's memory
        self.rules: list[Rule] = []
        self.plans: dict[tuple[int, ...], Plan] = {}
        # Built-in ops return fresh arrays, or say that they are views. Of others we assume nothing.
        self.builtin = (forward.__module__ or "").startswith(("minigrad.ops", "minigrad.random"))
        self.fills_zeros = True  # whether an unused output's gradient arrives as zeros, or None

        self._signature = signature = Signature(name, forward)
        self.__signature__ = signature.public
        self.inputs, self.variadic = signature.inputs, signature.variadic
        self.defaults = signature.defaults

        def foreign(xp: Any, *arrays: Any, **settings: Any) -> Any:
            guarded = arrays if view else read_only(list(arrays))
            return forward(*[xp] * signature.takes_xp, *guarded, **settings)

        self.forward = forward if self.builtin else foreign

        # Every name that a rule's parameter may have, and where a node finds its value.
        self.readable: dict[str, tuple[str, Any]] = {"out": ("value", OUT)}
        for position, input in enumerate(self.inputs):
            if input == self.variadic:
                rest = slice(position, None)
                self.readable |= {input: ("values", rest), f"{input}_shape": ("shapes", rest)}
            else:
                self.readable |= {input: ("value", position), f"{input}_shape": ("shape", position)}
        self.readable |= {name: ("setting", name) for name in self.defaults}

    def rule(self, input: str, *, overwrites: bool = False) -> Callable[[Function], Function]:
        """Decorate the function that gives the gradient of `input`.

        Its first parameter is the output's gradient. The others name what it needs: an input,
        `out`, a setting, or an input's shape as `x_shape`. With `overwrites`, it may change the
        gradient in place and return it.
        """
        if input not in self.inputs:
            raise ValueError(f"{self.name} has no input {input!r}. Its inputs are {self.inputs}.")

        def register(function: Function) -> Function:
            rules = [rule for rule in self.rules if rule.input != input]
            rules.append(Rule(self, input, function, overwrites))
            # A rule that overwrites the gradient must be the last to see it.
            self.rules = sorted(rules, key=lambda rule: (rule.overwrites, rule.position))
            self.plans.clear()
            return function

        return register

    def rule_for(self, position: int) -> Rule:
        input = self.input_name(position)
        for rule in self.rules:
            if rule.input == input:
                return rule
        raise RuntimeError(
            f"{self.name} has no rule for its input {input!r}, which needs a gradient. Add one "
            f"with @{self.name}.rule({input!r}), or pass {input}.detach()."
        )

    def plan(self, wanted: tuple[int, ...], count: int) -> Plan:
        """What to save and run for the gradients of the `wanted` ones among `count` operands."""
        if wanted in self.plans:
            return self.plans[wanted]
        needed, saves = set(map(self.rule_for, wanted)), set[int]()
        for key in (key for rule in needed for key in rule.saves):
            saves.update(range(count)[key] if isinstance(key, slice) else [key])
        plan = Plan(wanted, [rule for rule in self.rules if rule in needed], sorted(saves))
        if not self.variadic:
            self.plans[wanted] = plan
        return plan

    def input_name(self, position: int) -> str:
        return self.inputs[min(position, len(self.inputs) - 1)]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs or self.defaults or len(args) != len(self.inputs):
            args, kwargs = self._signature.bind(args, kwargs)
        return dispatch.apply(self, args, kwargs)

    def __repr__(self) -> str:
        return f"<op {self._signature}>"


@overload
def define_op(forward: Callable[..., Any], /) -> Op: ...
@overload
def define_op(*, name: str | None = None, view: bool = False) -> Callable[..., Op]: ...
def define_op(forward: Any = None, /, *, name: str | None = None, view: bool = False) -> Any:
    """Register a function on arrays as an op. Then give it rules:

        @define_op
        def cube(x):
            return x**3

        @cube.rule("x")
        def cube_x(g, x):
            return g * 3 * x**2

    Parameters with no default are inputs. Those with a default, or after `*`, are settings.
    A first parameter called `xp` receives NumPy or CuPy, whichever holds the data.
    """
    if forward is None:
        return functools.partial(define_op, name=name, view=view)
    # A name that is taken gets a number, so graphs and programs keep the op they were made with.
    unique = name = name or forward.__name__
    while unique in OPS:
        _definitions[name] += 1
        unique = f"{name}_{_definitions[name] + 1}"
    OPS[unique] = Op(forward, unique, view)
    return OPS[unique]


def find_op(name: str) -> Op:
    """The op of that name. An in-place op, such as "add_", shares the plain op's rules."""
    op = OPS.get(name) or OPS.get(name.removesuffix("_"))
    if op is None:
        import difflib

        nearest = difflib.get_close_matches(name, OPS, n=1, cutoff=0)[0]
        raise LookupError(f"No op is called {name!r}. Did you mean {nearest!r}?")
    return op


from . import dispatch  # noqa: E402  (calling an op makes tensors, whose methods call ops)
