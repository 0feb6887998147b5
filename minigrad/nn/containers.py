"""Modules that hold a row of other modules.

Each item is an attribute named by its position, so its parameters are `0.weight` and so on.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from .module import Module


class _Row(Module):
    def _items(self) -> list[tuple[str, Module]]:
        return [pair for pair in vars(self).items() if isinstance(pair[1], Module)]

    def _put(self, name: str, module: Module) -> None:
        if not isinstance(module, Module):
            raise TypeError(
                f"{type(self).__name__} holds modules, but item {name} is {module!r}. Write "
                "nn.ReLU() with its brackets, unpack a list with *, and make a function a Module."
            )
        if not isinstance(getattr(self, name, module), Module):
            raise ValueError(
                f"{name!r} is an attribute of {type(self).__name__}. Use another name."
            )
        setattr(self, name, module)

    def append(self, module: Module) -> Self:
        return self.extend([module])

    def extend(self, modules: Iterable[Module]) -> Self:
        position = len(self)
        for module in list(modules):
            while str(position) in vars(self):  # a slice keeps its items' names
                position += 1
            self._put(str(position), module)
        return self

    def __len__(self) -> int:
        return len(self._items())

    def __iter__(self) -> Iterator[Module]:
        return iter([module for _, module in self._items()])

    def __setitem__(self, index: int, module: Module) -> None:
        self._put(self._items()[index][0], module)


class ModuleList(_Row):
    """A list of modules, for your own `forward` to loop over."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        for position, module in enumerate(() if modules is None else modules):
            self._put(str(position), module)

    def __getitem__(self, index: int | slice) -> Any:
        return ModuleList(list(self)[index]) if isinstance(index, slice) else list(self)[index]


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
