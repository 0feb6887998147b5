"""The names that the user already has for their tensors.

A student's `w` should be called `w` with no work, so we look through the callers' variables for
the tensors and arrays of the graph. Only the names are kept, never a frame or a value.
"""

import inspect
import sys
from collections.abc import Collection, Iterator
from itertools import islice
from types import FrameType, ModuleType
from typing import Any

from ..core.meta import AutogradMeta
from ..core.modes import Scope
from ..core.tensor import Tensor
from ..nn.module import Module
from ..tensor_array import TensorArray

MAX_ITEMS = 1000  # looked at in one list, dict or object


def find_names(
    metas: Collection[AutogradMeta],
) -> tuple[dict[AutogradMeta, str], set[AutogradMeta]]:
    """The names, and the values that belong to a module.

    `name=` comes first, then a model's name for it, the nearest variable, or an item: `ws[0]`.
    """
    variables = caller_variables()
    items = (item for name, value in variables for item in items_inside(name, value))
    known = _parameter_names(metas)  # by the id of a meta, or of a raw array
    parameters = {meta for meta in metas if id(meta) in known}
    for pairs in (variables, items):
        for name, value in pairs:
            if issubclass(type(value), Tensor):
                known.setdefault(id(value._meta), name)  # autograd_meta could record a node
            elif type(value).__name__ == "ndarray":  # NumPy's or CuPy's
                known.setdefault(id(value), name)
    names = {}
    for meta in metas:
        array = meta.notes.copied_from() if meta.notes.copied_from is not None else None
        given = meta.name if meta.name and not meta.name.isspace() else None
        found = given or known.get(id(meta)) or known.get(id(array))
        if found:
            names[meta] = found
    return names, parameters


def _parameter_names(metas: Collection[AutogradMeta]) -> dict[int, str]:
    """As in `state_dict`. The model's variable goes first only where that leaves a doubt."""
    scopes = {meta.node.scope for meta in metas if meta.node is not None}
    called: dict[Scope, Module | None] = {}
    for scope in scopes:
        while scope is not None and scope not in called:
            called[scope], scope = module_of(scope), scope.parent
    unnamed = set(map(id, metas))
    models = []
    for variable, model in _models([module for module in called.values() if module is not None]):
        members = (*Module.named_parameters(model), *Module.named_buffers(model))
        paths = {id(t._meta): path for path, t in members if id(t._meta) in unnamed}
        if paths:
            unnamed -= paths.keys()
            models.append((variable, paths))
    return {
        key: f"{variable}.{path}" if variable and (len(models) > 1 or "." not in path) else path
        for variable, paths in models
        for key, path in paths.items()
    }


def module_of(scope: Scope) -> Module | None:
    """The module whose call this scope is, if it is one and the module still exists."""
    return scope.details["module"]() if scope.kind == "module" else None


def find_module_names() -> dict[int, str]:
    """What the callers call each module, by its id: `model`, or `model.encoder`."""
    names: dict[int, str] = {}
    for variable, model in _models([]):
        for path, module in Module.named_modules(model):
            names.setdefault(id(module), f"{variable}.{path}" if path else variable)
    return names


def _models(called: list[Module]) -> list[tuple[str, Module]]:
    """The modules in reach, each with its variable or "". A whole comes before its parts."""
    variables = caller_variables()
    items = [item for name, value in variables for item in items_inside(name, value)]
    found: dict[int, tuple[str, Module]] = {}
    for name, value in (*variables, *items, *(("", module) for module in called)):
        if issubclass(type(value), Module):
            found.setdefault(id(value), (name, value))
    return sorted(found.values(), key=lambda pair: -len(list(Module.named_modules(pair[1]))))


def find_array_names() -> dict[int, str]:
    """The nearest variable that holds each tensor array, by the array's number."""
    names: dict[int, str] = {}
    for scope in _scopes():
        for name, value in _public(scope):
            if type(value) is TensorArray:
                names.setdefault(value._number, name)
    return names


def caller_variables() -> list[tuple[str, Any]]:
    """The user's variables, nearest first. IPython's `Out` is history, and names nothing."""
    return [pair for scope in _scopes() for pair in _public(scope) if pair[0] != "Out"]


def _scopes() -> Iterator[dict[str, Any]]:
    """The variables of each caller outside minigrad, nearest first, then the nearest's globals."""
    frames = []
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if not str(frame.f_globals.get("__name__")).startswith("minigrad."):
            frames.append(frame)
            if frame.f_code.co_name == "<module>":
                break  # beyond the script or the cell lies only what runs it
        frame = frame.f_back
    yield from map(_locals, frames)
    yield from (frame.f_globals for frame in frames[:1])


def _locals(frame: FrameType) -> dict[str, Any]:
    snapshot, code = frame.f_locals, frame.f_code
    variables = dict(snapshot)
    # Before Python 3.13 a function's frame keeps this snapshot, which would keep its tensors
    # alive. Empty it, unless a debugger or the result of a locals() call is using it too.
    cached = type(snapshot) is dict and code.co_flags & inspect.CO_OPTIMIZED
    if cached and sys.getrefcount(snapshot) <= 3:
        for name in code.co_varnames + code.co_cellvars + code.co_freevars:
            snapshot.pop(name, None)
    return variables


def _public(scope: dict[Any, Any]) -> list[tuple[str, Any]]:
    """Leaves out `_`, `_3` and their like, under which IPython keeps results."""
    return [
        (name, value)
        for name, value in list(scope.items())
        if isinstance(name, str) and name.isidentifier() and not name.startswith("_")
    ]


def items_inside(name: str, value: Any) -> list[tuple[str, Any]]:
    """What a container holds. No code of the user's runs: no property, and no `__iter__`."""
    if type(value) in (list, tuple):
        return [(f"{name}[{index}]", item) for index, item in enumerate(value[:MAX_ITEMS])]
    if type(value) is dict:
        pairs = islice(value.items(), MAX_ITEMS)
        return [(f"{name}[{key!r}]", item) for key, item in pairs if type(key) in (str, int)]
    if issubclass(type(value), (type, ModuleType)):
        return []
    try:
        attributes = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return []
    return [(f"{name}.{key}", item) for key, item in _public(attributes)[:MAX_ITEMS]]
