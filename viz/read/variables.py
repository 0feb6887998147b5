"""The user's variables and lines, found by looking at who called us. No code of theirs runs."""

import inspect
import sys
from itertools import islice
from types import FrameType, ModuleType
from typing import Any

from ...autograd.user_code import span_at, user_callers
from ...core.sites import Site, line_at
from ..model.graph import SourceLine

MAX_ITEMS = 1000  # looked at in one list, dict or object

Named = list[tuple[str, Any]]


def source_line(site: Site) -> SourceLine:
    """Of a code object and an offset into it, which are `f_code` and `f_lasti` of a caller."""
    (code, offset), line = site, line_at(site)
    return SourceLine(*line, str(line._replace(text="")), offset, span_at(code, offset))


def caller_line() -> SourceLine:
    caller = next(user_callers())
    return source_line((caller.f_code, caller.f_lasti))


def caller_variables() -> Named:
    """Those of each caller, nearest first, and then the nearest's globals."""
    callers = list(user_callers())
    namespaces = [*map(_locals, callers), *(caller.f_globals for caller in callers[:1])]
    # IPython's `Out` is history, and names nothing.
    return [pair for each in namespaces for pair in _public(each) if pair[0] != "Out"]


def _locals(caller: FrameType) -> dict[str, Any]:
    snapshot, code = caller.f_locals, caller.f_code
    variables = dict(snapshot)
    # Before Python 3.13 a running function keeps this snapshot, which would keep its tensors
    # alive. Empty it, unless a debugger or the result of a locals() call is using it too.
    cached = type(snapshot) is dict and code.co_flags & inspect.CO_OPTIMIZED
    if cached and sys.getrefcount(snapshot) <= 3:
        for name in code.co_varnames + code.co_cellvars + code.co_freevars:
            snapshot.pop(name, None)
    return variables


def _public(namespace: dict[Any, Any]) -> Named:
    """Leaves out `_`, `_3` and their like, under which IPython keeps results."""
    return [
        (name, value)
        for name, value in list(namespace.items())
        if isinstance(name, str) and name.isidentifier() and not name.startswith("_")
    ]


def items_inside(name: str, value: Any) -> Named:
    """What a container holds. It reads no property, and calls no `__iter__`."""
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
