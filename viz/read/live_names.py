"""The names that the user already has for their tensors and modules.

A student's `w` should be called `w` with no work, so we look through the callers' variables for
the tensors and arrays of the graph.
"""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import Any

from .variables import caller_variables, items_inside


class UserNames:
    """`key_of` says which value of a graph an object is, or gives None if it cannot be one.

    `called` are the modules that ran in the graph. Modules are asked through `module_type`, since
    a subclass's own methods are the user's code.
    """

    def __init__(
        self, module_type: Any, key_of: Callable[[Any], Hashable], called: Iterable[Any]
    ) -> None:
        self._module, self._key_of = module_type, key_of
        variables = caller_variables()
        items = [item for name, value in variables for item in items_inside(name, value)]
        self.variables = [*variables, *items]  # the nearest first, and `ws[0]` after any variable
        found: dict[int, tuple[str, Any]] = {}
        for name, value in (*self.variables, *(("", module) for module in called)):
            if issubclass(type(value), module_type):
                found.setdefault(id(value), (name, value))
        # In each module, the path to every module within it, all by their ids.
        self.paths = {
            key: {id(inner): path for path, inner in module_type.named_modules(module)}
            for key, (_, module) in found.items()
        }
        self._models = sorted(found.values(), key=lambda pair: -len(self.paths[id(pair[1])]))
        # What the callers call each: `model`, or `model.encoder`. A whole names its parts.
        self.modules: dict[int, str] = {}
        for variable, model in self._models:
            for key, path in self.paths[id(model)].items() if variable else ():
                self.modules.setdefault(key, f"{variable}.{path}" if path else variable)

    def of(self, keys: Collection[Hashable]) -> tuple[dict[Hashable, str], set[Hashable]]:
        """Names by key, a model's own before any variable's, and the keys that a model holds."""
        names = self._parameters(set(keys))
        parameters = set(names)
        for name, value in self.variables:
            if (key := self._key_of(value)) is not None:
                names.setdefault(key, name)
        return names, parameters

    def _parameters(self, unnamed: set[Hashable]) -> dict[Hashable, str]:
        """As in `state_dict`. The model's variable goes first only where that leaves a doubt."""
        models = []
        for variable, model in self._models:
            members = (*self._module.named_parameters(model), *self._module.named_buffers(model))
            paths = {key: path for path, each in members if (key := self._key_of(each)) in unnamed}
            if paths:
                unnamed -= paths.keys()
                models.append((variable, paths))
        return {
            key: f"{variable}.{path}" if variable and (len(models) > 1 or "." not in path) else path
            for variable, paths in models
            for key, path in paths.items()
        }


def trainable(model: Any, tensor_type: type[Any], module_type: type[Any]) -> list[tuple[str, Any]]:
    """The named parameters of a module, or of a list or dict of modules and tensors."""
    if isinstance(model, module_type):
        return [(name, each) for name, each in model.named_parameters() if each.requires_grad]
    if isinstance(model, tensor_type):
        return [("", model)] if model.requires_grad and model.is_leaf else []
    if isinstance(model, str) or not isinstance(model, Iterable):
        raise TypeError(
            "model must be an nn.Module, or a list or dict of modules and tensors, but it is or "
            f"holds a {type(model).__name__}."
        )
    return [
        (f"model[{key!r}]" + f".{name}" * bool(name), tensor)
        for key, item in (model.items() if isinstance(model, Mapping) else enumerate(model))
        for name, tensor in trainable(item, tensor_type, module_type)
    ]
