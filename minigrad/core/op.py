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
from inspect import Parameter
from typing import Any, TypeAlias, TypeVar, overload

from .devices import is_array
from .node import OUT, Plan

Value: TypeAlias = Any  # what ops and rules work on: a tensor, an array or a number
Function = TypeVar("Function", bound=Callable[..., Any])

_UNCHANGING = {type(None), int, float, bool, str}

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
        self.simple = op.builtin and not (
            self.variadic or overwrites
        )  # returns one new array, or g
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
        self.builtin = (forward.__module__ or "").startswith("minigrad.")
        self.fills_zeros = True  # whether an unused output's gradient arrives as zeros, or None

        parameters = list(inspect.signature(forward).parameters.values())
        self.forward = forward
        if parameters and parameters[0].name == "xp":
            del parameters[0]
        else:
            self.forward = lambda xp, *arrays, **settings: forward(*arrays, **settings)
        settings = [p for p in parameters if p.kind is p.KEYWORD_ONLY or p.default is not p.empty]
        operands = [p for p in parameters if p not in settings]
        self.inputs = tuple(p.name for p in operands)
        self.variadic = next((p.name for p in operands if p.kind is p.VAR_POSITIONAL), None)
        self.defaults = {p.name: p.default for p in settings}
        self._signature(operands, settings)

        # Every name that a rule's parameter may have, and where a node finds its value.
        self.readable: dict[str, tuple[str, Any]] = {"out": ("value", OUT)}
        for position, input in enumerate(self.inputs):
            s, key = ("s", slice(position, None)) if input == self.variadic else ("", position)
            self.readable[input] = (f"value{s}", key)
            self.readable[f"{input}_shape"] = (f"shape{s}", key)
        self.readable.update({name: ("setting", name) for name in self.defaults})

    def _signature(self, operands: list[Parameter], settings: list[Parameter]) -> None:
        if not self.variadic:  # a required setting may be passed by position: reshape(x, shape)
            either = Parameter.POSITIONAL_OR_KEYWORD
            settings = [p.replace(kind=either) if p.default is p.empty else p for p in settings]
            settings.sort(key=lambda p: (p.kind, p.default is not p.empty))
        self.__signature__ = inspect.Signature(operands + settings)
        self._by_position = [p.name for p in operands + settings if p.kind is not p.KEYWORD_ONLY]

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
        if len(args) != len(self.inputs) or (kwargs and not kwargs.keys() <= self.defaults.keys()):
            args, kwargs = self._by_name(args, kwargs)
        if not self.defaults:
            return dispatch.apply(self, args, self.defaults)
        settings = {**self.defaults, **kwargs}
        for name, value in settings.items():
            if type(value) not in _UNCHANGING:
                settings[name] = self._frozen(name, value)
        return dispatch.apply(self, args, settings)

    def _by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Sort a call's arguments into operands and settings. `Signature.bind` is too slow."""
        named = {} if self.variadic else dict(zip(self._by_position, args, strict=False))
        settings = {**named, **kwargs}
        if not self.variadic and len(settings) == len(args) + len(kwargs):
            args = tuple([settings.pop(input) for input in self.inputs if input in settings])
        elif not self.variadic:
            raise self._misuse("It got too many arguments.")
        for name in settings.keys() - self.defaults.keys():
            raise self._misuse(f"It has no argument {name!r}.")
        if len(args) < len(self.inputs) - bool(self.variadic):
            raise self._misuse("An input is missing.")
        return args, settings

    def _misuse(self, cause: str) -> TypeError:
        return TypeError(f"Call {self.name} as {self.name}{self._usage()}. {cause}")

    def _usage(self) -> inspect.Signature:
        parameters = self.__signature__.parameters.values()
        return inspect.Signature([p.replace(annotation=p.empty) for p in parameters])

    def _frozen(self, name: str, value: Any) -> Any:
        """A setting that its owner cannot change between forward and backward."""
        if type(value) in _UNCHANGING:
            return value
        if value is Parameter.empty:
            raise self._misuse(f"{name!r} is missing.")
        if type(value) in (list, tuple):
            return tuple([self._frozen(name, item) for item in value])
        if isinstance(value, dispatch.Tensor):
            raise TypeError(
                f"{name!r} is a setting of {self.name}, and no gradient reaches a setting. Pass a "
                "plain number, or make it an input: a parameter with no default."
            )
        return value.copy() if is_array(value) or isinstance(value, dict) else value

    def __repr__(self) -> str:
        return f"<op {self.name}{self._usage()}>"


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
