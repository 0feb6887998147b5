"""Reading a forward function's parameters, and sorting a call's arguments by them.

A parameter with no default is an input, which may get a gradient. One with a default, or after
`*`, is a setting. A first parameter called `xp` is neither: it gets the array module.
"""

import functools
import inspect
import numbers
from collections.abc import Callable
from inspect import Parameter
from typing import Any, cast

from ..core.devices import is_array
from ..core.methods import from_pytorch
from ..core.tensor import Tensor
from ..nested import leaves
from .modes import Decorated

_UNCHANGING = {type(None), int, float, bool, str}


class Signature:
    def __init__(self, name: str, forward: Callable[..., Any]) -> None:
        self.name = name
        declared = inspect.signature(forward)
        parameters, self.returns = list(declared.parameters.values()), declared.return_annotation
        self.takes_xp = bool(parameters) and parameters[0].name == "xp"
        parameters = parameters[self.takes_xp :]
        for p in parameters:
            if p.name == "out" or p.kind is p.VAR_KEYWORD:
                raise TypeError(
                    f"The op {name} cannot take {p}: rules use 'out' for the result, and ask for "
                    "every setting by name. Rename or spell out that parameter."
                )
        settings = [p for p in parameters if p.kind is p.KEYWORD_ONLY or p.default is not p.empty]
        inputs = [p for p in parameters if p not in settings]
        self.inputs = tuple(p.name for p in inputs)
        self.variadic = next((p.name for p in inputs if p.kind is p.VAR_POSITIONAL), None)
        self.defaults = {p.name: p.default for p in settings}

        if not self.variadic:  # a required setting may be passed by position: reshape(x, shape)
            either = Parameter.POSITIONAL_OR_KEYWORD
            settings = [p.replace(kind=either) if p.default is p.empty else p for p in settings]
            settings.sort(key=lambda p: (p.kind, p.default is not p.empty))
        self.public = inspect.Signature(inputs + settings)
        self._by_position = [p.name for p in inputs + settings if p.kind is not p.KEYWORD_ONLY]
        self._names = {*self.inputs, *self.defaults}

    def fits(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
        """Whether it has a place for each of these arguments."""
        if len(args) > len(self._by_position) and not self.variadic:
            return False
        return not kwargs or kwargs.keys() <= self._names

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """A call's operands and settings. `inspect`'s own bind would double a small op's time."""
        settings = self.defaults | kwargs
        if len(args) != len(self.inputs) or len(settings) > len(self.defaults):
            args, kwargs = self._by_name(args, kwargs)
            settings = self.defaults | kwargs
        for name, value in settings.items():
            if type(value) not in _UNCHANGING:
                settings[name] = self._frozen(name, value)
        return args, settings

    def _by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        if not self.variadic:
            given = len(args) + len(kwargs)
            kwargs = {**dict(zip(self._by_position, args, strict=False)), **kwargs}
            if len(kwargs) < given:
                raise self._misuse("It got too many arguments.")
            args = tuple([kwargs.pop(input) for input in self.inputs if input in kwargs])
        if unknown := kwargs.keys() - self.defaults.keys():
            raise self._misuse(f"It has no argument {min(unknown)!r}.")
        if len(args) < len(self.inputs) - bool(self.variadic):
            raise self._misuse("An input is missing.")
        return args, kwargs

    def _frozen(self, name: str, value: Any) -> Any:
        """A setting that its owner cannot change between forward and backward."""
        if type(value) in _UNCHANGING:
            return value
        if value is Parameter.empty:
            raise self._misuse(f"{name!r} is missing.")
        if type(value) in (list, tuple):
            return tuple([self._frozen(name, item) for item in value])
        if isinstance(value, Tensor) or any(map(_needs_gradient, leaves(value))):
            raise TypeError(
                f"{name!r} is a setting of {self.name}, and no gradient reaches a setting. Pass a "
                "plain number, or make it an input: a parameter with no default."
            )
        return value.copy() if is_array(value) or isinstance(value, dict) else value

    def _misuse(self, cause: str) -> TypeError:
        return TypeError(f"Call {self.name} as {self}. {cause}")

    def __str__(self) -> str:
        bare = [p.replace(annotation=p.empty) for p in self.public.parameters.values()]
        return f"{self.name}{inspect.Signature(bare)}"


def bilingual(function: Decorated) -> Decorated:
    """Let a function with NumPy's keywords take PyTorch's too, such as `dim=` for `axis=`."""
    code = inspect.unwrap(function).__code__
    own = frozenset(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        if len(args) <= code.co_argcount and own.issuperset(kwargs):
            return function(*args, **kwargs)
        meant, args, kwargs = from_pytorch(run, args, kwargs)
        return (function if meant is run else meant)(*args, **kwargs)

    return cast(Decorated, run)


def checks_settings(function: Decorated) -> Decorated:
    """Refuse what would pass in silence: text for a flag, as "False" is true, or eps below 0."""
    parameters = functools.cache(lambda: inspect.signature(function).parameters)

    @functools.wraps(function)
    def run(*args: Any, **kwargs: Any) -> Any:
        for name, value in (*zip(parameters(), args, strict=False), *kwargs.items()):
            known = parameters().get(name)
            if isinstance(value, str) and known and known.annotation in (bool, "bool"):
                raise TypeError(f"{name} must be True or False, not the text {value!r}.")
            if name == "eps" and isinstance(value, numbers.Real) and not float(value) >= 0:
                raise ValueError(f"eps must be at least 0, not {value}.")
        return function(*args, **kwargs)

    return cast(Decorated, run)


def plain_number(name: str, value: Any) -> float:
    """A setting that is no op's. `float` alone would drop a tensor's gradient in silence."""
    if _needs_gradient(value):
        raise TypeError(
            f"{name} is a setting, and no gradient reaches a setting. Pass a plain number, or "
            "write the formula out with the tensor in it."
        )
    return float(value)


def _needs_gradient(value: Any) -> bool:
    return isinstance(value, Tensor) and value.requires_grad
