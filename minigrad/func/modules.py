"""Running a module with other tensors in place of its parameters, and then putting them back.

A module's own parameters are leaves. Those that stand in for them may be computed, as the weights
after a step of training are, so a gradient can flow through that step.
"""

import copy
from collections import deque
from collections.abc import Mapping, MutableMapping, Sequence
from threading import get_ident
from typing import Any

from ..core.modes import finish
from ..core.tensor import Tensor

_users: dict[int, int] = {}  # by a module's id, the thread that has swapped its tensors


def functional_call(
    module: Any,
    parameters: Mapping[str, Any] | Sequence[Mapping[str, Any]],
    args: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    strict: bool = False,
) -> Any:
    """`module(*args, **kwargs)`, with these values for the parameters and buffers that they name.

    `parameters` is a dict, or several dicts. `args` is a tuple, or the only argument. One name of a
    tied weight replaces it everywhere. With `strict`, every parameter and buffer must be given.

    Gradients flow through your tensors, and the module gets its own back even if the call fails.
    Put any `mg.checkpoint` around this call, and not inside `forward`, where its second run would
    meet the module's own weights and raise an error.

    It swaps the module's tensors while it runs, so no other thread may use the module meanwhile,
    and another thread's `functional_call` is refused. Give each thread a `copy.deepcopy(module)`.
    """
    if not hasattr(module, "named_parameters"):
        raise TypeError(f"functional_call takes a module first, not a {type(module).__name__}.")
    dicts = parameters if isinstance(parameters, (tuple, list)) else [parameters]
    thread, owners = get_ident(), dict(module.named_modules(remove_duplicate=False))
    keys = {id(each) for each in owners.values()}
    claimed = [key for key in keys if _users.get(key) != thread]  # an outer call keeps its own

    def release() -> None:
        for key in claimed:
            if _users.get(key) == thread:
                del _users[key]

    try:
        if any(_users.setdefault(key, thread) != thread for key in claimed):
            raise RuntimeError(
                "Another thread is running functional_call on this module, or on a part of it, and "
                "has swapped its tensors. Give each thread a copy.deepcopy(module), or use a lock."
            )
        return _call_swapped(owners, dicts, args, kwargs, strict)
    finally:
        finish(release)


def _call_swapped(owners: dict[str, Any], dicts: Any, args: Any, kwargs: Any, strict: bool) -> Any:
    module, parts = owners[""], owners.values()
    weights = dict(module.named_parameters(remove_duplicate=False))
    buffers = dict(module.named_buffers(remove_duplicate=False))
    new = _replacements(weights | buffers, dicts)
    missing = [name for name, value in (weights | buffers).items() if id(value) not in new]
    if strict and missing:
        raise KeyError(f"strict=True needs every parameter and buffer, and {missing} are missing.")
    stand_ins = frozenset(id(new.get(id(weight), weight)) for weight in weights.values())

    swaps = [
        (vars(owner), name, value, swapped)
        for owner in parts
        for name, value in vars(owner).items()
        if (swapped := _swapped(value, new)) is not value
    ]
    # A module knows its parameters by their class, so it must be told of these.
    swaps += [(vars(m), "_stand_ins", m._stand_ins, stand_ins) for m in parts]

    def restore() -> None:
        for attributes, name, value, _ in swaps:
            attributes[name] = value
            if name == "_stand_ins" and not value:
                del attributes[name]

    try:
        for attributes, name, _, swapped in swaps:
            attributes[name] = swapped
        result = module(*(args if isinstance(args, tuple) else (args,)), **(kwargs or {}))
        for given in dicts:  # forward may have assigned to a buffer, and the caller must get that
            for path in given.keys() & buffers.keys():
                owner, _, name = path.rpartition(".")
                now = getattr(owners[owner], name)
                if now is not new[id(buffers[path])] and isinstance(given, MutableMapping):
                    given[path] = now
        return result
    finally:
        finish(restore)


def _replacements(own: dict[str, Tensor], dicts: Sequence[Any]) -> dict[int, Tensor]:
    """The new tensors, by the id of the one that each replaces."""
    found: dict[int, tuple[str, Any]] = {}
    for given in dicts:
        if not isinstance(given, Mapping):
            raise TypeError(
                f"functional_call takes a dict of tensors by name, not a {type(given).__name__}. "
                "Start from dict(module.named_parameters())."
            )
        for name, value in given.items():
            if name not in own:
                raise KeyError(f"The module has no parameter or buffer {name!r}, only {list(own)}.")
            first, earlier = found.setdefault(id(own[name]), (name, value))
            if earlier is not value:
                raise ValueError(
                    f"{first!r} and {name!r} are one tensor in the module, but were given two "
                    "values. Give one, as named_parameters() does."
                )
    return {
        key: value if isinstance(value, Tensor) else Tensor(value, device=own[name].device)
        for key, (name, value) in found.items()
    }


def _swapped(value: Any, new: dict[int, Tensor], above: tuple[int, ...] = ()) -> Any:
    """The replacement of a tensor, a copy of a container that holds one, or else `value` itself."""
    if not isinstance(value, (list, tuple, dict, deque)) or id(value) in above:
        return new.get(id(value), value)
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    changes = {
        key: swapped
        for key, item in pairs
        if (swapped := _swapped(item, new, (*above, id(value)))) is not item
    }
    if not changes:
        return value
    result: Any = list(value) if isinstance(value, tuple) else copy.copy(value)
    for key, item in changes.items():
        result[key] = item
    return getattr(value, "_make", type(value))(result) if isinstance(value, tuple) else result
