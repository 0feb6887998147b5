"""Layers that have no parameters: each is a function, and the settings that it is called with."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, TypeVar, dataclass_transform

from ..autograd.signature import checks_settings
from .module import Module

Layer = TypeVar("Layer", bound="FunctionLayer")


class FunctionLayer(Module):
    """Hands its inputs to `_function`, and each of its settings under its own name."""

    _function: ClassVar[Callable[..., Any]]
    _settings: ClassVar[tuple[str, ...]]

    def _compute(self, *inputs: Any) -> Any:
        settings = {name: getattr(self, name) for name in self._settings}
        return type(self)._function(*inputs, **settings)


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def has_settings(layer: type[Layer]) -> type[Layer]:
    """As in a dataclass, the annotated attributes follow its base's as arguments of `__init__`."""
    made: Any = dataclass(layer, eq=False, repr=False)
    made.__init__ = checks_settings(made.__init__)
    made._settings = tuple(each.name for each in fields(made))
    return made
