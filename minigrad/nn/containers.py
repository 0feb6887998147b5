"""Modules that hold other modules, or parameters, in a row or by name.

Each item is an attribute named by its key or position, so its parameters are `0.weight` and so on.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from ..core.tensor import Tensor
from .module import Module, Parameter, not_a_parameter

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]


class _Holder(Module):
    def _items(self) -> list[tuple[str, Any]]:
        return [pair for pair in vars(self).items() if isinstance(pair[1], Module)]

    def __len__(self) -> int:
        return len(self._items())

    def _put(self, name: str, module: Module) -> None:
        if not isinstance(module, Module):
            raise TypeError(
                f"{type(self).__name__} holds modules, but item {name} is {module!r}. Write "
                "nn.ReLU() with its brackets, unpack a list with *, and make a function a Module."
            )
        free = name in ("half", "float", "double", "cpu", "cuda")  # nothing here calls these
        if not free and not isinstance(getattr(self, name, module), Module):
            raise ValueError(
                f"{name!r} is an attribute of {type(self).__name__}. Use another name."
            )
        setattr(self, name, module)


class _ParameterHolder(_Holder):
    def _items(self) -> list[tuple[str, Any]]:
        return list(self._members(Parameter))

    def _put(self, name: str, value: Any) -> None:
        if isinstance(value, Tensor) and value.requires_grad and not value.is_leaf:
            raise not_a_parameter(name, value)
        self.register_parameter(name, value if isinstance(value, Parameter) else Parameter(value))

    def extra_repr(self) -> str:
        return "\n".join(f"({name}): Parameter of shape {p.shape}" for name, p in self._items())


class _Row(_Holder):
    def append(self, module: Any) -> Self:
        """Add one item at the end."""
        return self.extend([module])

    def extend(self, modules: Iterable[Any]) -> Self:
        """Add these items at the end."""
        position = len(self)
        for module in list(modules):
            while str(position) in vars(self):  # a slice keeps its items' names
                position += 1
            self._put(str(position), module)
        return self

    def __iter__(self) -> Iterator[Any]:
        return iter([module for _, module in self._items()])

    def __setitem__(self, index: int, module: Any) -> None:
        self._put(self._items()[index][0], module)


class ModuleList(_Row):
    """A list of modules, for your own `forward` to loop over."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        for position, module in enumerate(() if modules is None else modules):
            self._put(str(position), module)

    def __getitem__(self, index: int | slice) -> Any:
        return ModuleList(list(self)[index]) if isinstance(index, slice) else list(self)[index]

    def insert(self, index: int, module: Module) -> None:
        """Put a module before position `index`, and number them all anew."""
        modules = list(self)
        modules.insert(index, module)
        renumbered = ModuleList(modules)
        for name, _ in self._items():
            delattr(self, name)
        self.extend(renumbered)


class ParameterList(_ParameterHolder, _Row):
    """A list of parameters. Other data is copied into a new parameter."""

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        self.extend(() if values is None else values)

    def __getitem__(self, index: int | slice) -> Any:
        return ParameterList(list(self)[index]) if isinstance(index, slice) else list(self)[index]


class Sequential(_Row):
    """Feeds each module's output to the next. Takes modules, or one dict of them by name."""

    def __init__(self, *modules: Any) -> None:
        named = len(modules) == 1 and isinstance(modules[0], Mapping)
        for name, module in modules[0].items() if named else enumerate(modules):
            self._put(str(name), module)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Sequential(dict(self._items()[index]))
        return self._items()[index][1]

    def forward(self, x: Any) -> Any:
        for module in list(vars(self).values()):
            if isinstance(module, Module):
                x = module(x)
        return x


class _Dict(_Holder):
    def update(self, items: Any) -> None:
        """Add the items of a dict, or pairs of a key and an item."""
        for key, item in dict(items).items():
            self[key] = item

    def __getitem__(self, key: str) -> Any:
        return dict(self._items())[key]

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def __setitem__(self, key: str, item: Any) -> None:
        self._put(key, item)

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def pop(self, key: str) -> Any:
        """Remove the item under this key, and return it."""
        item = self[key]
        delattr(self, key)
        return item

    def keys(self) -> Iterable[str]:
        """The names, in order."""
        return dict(self._items()).keys()

    def values(self) -> Iterable[Any]:
        """The items, in order."""
        return dict(self._items()).values()

    def items(self) -> Iterable[tuple[str, Any]]:
        """Pairs of a name and its item, in order."""
        return dict(self._items()).items()


class ModuleDict(_Dict):
    """Modules by name, in the order in which they were added."""

    def __init__(self, modules: Any = None) -> None:
        self.update(() if modules is None else modules)

    def _put(self, name: str, module: Module) -> None:
        self.add_module(name, module)


class ParameterDict(_ParameterHolder, _Dict):
    """Parameters by name. Other data is copied into a new parameter."""

    def __init__(self, parameters: Any = None) -> None:
        self.update(() if parameters is None else parameters)

    def update(self, items: Any) -> None:
        plain = isinstance(items, Mapping) and not isinstance(items, OrderedDict)
        super().update(sorted(items.items()) if plain else items)  # PyTorch's order
