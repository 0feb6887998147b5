"""Whose code a function or a class is, and which names it uses.

reach.py follows the user's code into all that it names. It trusts a library to keep no setting of
the user's in its own globals.
"""

import dis
import sys
import sysconfig
from functools import cache, lru_cache
from itertools import pairwise
from types import CodeType, FunctionType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

_INSTALLED = tuple(sysconfig.get_path(folder) for folder in ("purelib", "platlib"))
_NEUTRAL = ("builtins", "types", "argparse", "abc", "typing")  # their classes read no attribute
_MAKERS = {"default_rng", "RandomState", "Random", "SystemRandom"}  # of random streams
_READERS = {"open", "input", "globals"}
_WRITTEN_IN_PYTHON = 1 << 9  # a flag of classes


def is_trusted(module: Any) -> bool:
    package = str(module).partition(".")[0]
    return package in sys.stdlib_module_names or package in ("minigrad", "numpy", "cupy")


@cache
def is_users(module: Any) -> bool:
    """An installed package is a library, unless it is itself written with minigrad."""
    if is_trusted(module):
        return False
    scope = vars(sys.modules[module]) if module in sys.modules else {}
    if not str(scope.get("__file__")).startswith(_INSTALLED):
        return True
    homes = (
        x.__name__ if isinstance(x, ModuleType) else getattr(x, "__module__", "")
        for x in scope.values()
    )
    return any(str(home).startswith("minigrad") for home in homes)


def is_users_class(kind: type) -> bool:
    by_exec = kind.__module__ == "builtins" and kind.__flags__ & _WRITTEN_IN_PYTHON
    return bool(by_exec) or is_users(kind.__module__)


def is_third_party(x: Any) -> bool:
    """Whether it is an installed library's module, or an instance of such a library's class."""
    module = x.__name__ if isinstance(x, ModuleType) else type(x).__module__
    return not (is_trusted(module) or is_users(module))


def is_used_by_library(owner: Any) -> bool:
    """Whether code that we do not read may use its attributes, as `nn.Module`'s own does."""
    kind = owner if isinstance(owner, type) else type(owner)
    if isinstance(owner, (ModuleType, FunctionType)):
        return False
    return not all(is_users_class(base) or base.__module__ in _NEUTRAL for base in kind.__mro__)


@lru_cache(maxsize=256)
def slots_of(kind: type) -> list[str]:
    members = [pair for base in kind.__mro__ for pair in vars(base).items()]
    return [w for w, x in members if isinstance(x, MemberDescriptorType) and w[:2] != "__"]


class Names(NamedTuple):
    globals: set[str]
    imports: set[str]
    attributes: set[str]  # those that it reads
    before_grad: set[Any]  # the `x` of each `x.grad`, or None if that is no global
    called_bare: set[Any]  # the `f` of each `f()` and `x.f()`


@lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    """With those of the functions and classes that it defines."""
    names = Names(set(), set(), set(), set(), set())
    listing = (i for i in dis.get_instructions(code) if i.opname not in ("PRECALL", "PUSH_NULL"))
    for before, this in pairwise(listing):
        if this.opname == "CALL" and not this.arg:
            names.called_bare.add(before.argval)
        if this.opname == "MATCH_CLASS":  # it reads attributes that no instruction names
            names.attributes.add("getattr")
        elif this.opname.endswith("_GLOBAL") or this.opname == "LOAD_NAME":
            names.globals.add(this.argval)
        elif this.opname == "IMPORT_NAME":
            names.imports.add(this.argval)
        elif this.opname in ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"):
            names.attributes.add(this.argval)
            if this.argval == "grad":
                names.before_grad.add(before.argval if before.opname == "LOAD_GLOBAL" else None)
    for inner in (names_in(each) for each in code.co_consts if isinstance(each, CodeType)):
        for ours, theirs in zip(names, inner, strict=True):
            ours.update(theirs)
    return names


def unrepeatable(f: FunctionType) -> list[str]:
    """Its calls that may give something else each time, though no variable has changed."""
    names = names_in(f.__code__)
    defaults = [*(f.__defaults__ or ()), *(f.__kwdefaults__ or {}).values()]
    seedless = any(x is None for x in defaults)  # as in `def noise(seed=None)`
    makers = names.attributes | names.globals if seedless else names.called_bare
    return [f"{word}()" for word in (makers & _MAKERS) | (names.globals & _READERS)]
