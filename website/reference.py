"""The API reference, as Markdown, from the docstrings. It needs no Sphinx.

A docstring is Markdown already, so the site and `help` show the same text.
"""

import dataclasses
import functools
import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterator
from types import FunctionType, SimpleNamespace
from typing import Any

import minigrad as mg
from minigrad.core.methods import Method

MODULES = ["mg", "linalg", "nn", "nn.functional", "nn.init", "nn.utils", "optim"]
MODULES += ["optim.lr_scheduler", "func", "viz", "viz.plots", "course"]
LEFT_OUT_OF_ALL = list(mg._EASY_TO_HIDE)  # of `mg`

# Classes that are returned, and never imported: by the page that has them, and where they live.
RETURNED = {
    "mg": [
        "autograd.steps:Step",
        "autograd.steps:Contribution",
        "compiler.function:CompiledFunction",
        "compiler.compiled:CompiledProgram",
        "program.program:FinishedRun",
    ],
    "viz": [
        "viz.widgets.picture:Picture",
        "viz.widgets.picture:GraphPicture",
        "viz.widgets.picture:ProgramPicture",
        "viz.widgets.stepper:Stepper",
        "viz.doctor.report:Diagnosis",
        "viz.doctor.report:Finding",
    ],
    "course": ["course.marking:Verdict"],
}
# What the reference shows is promised, and these are only for the engine's own use.
INTERNAL = {
    "mg.SparseRows": ["added_to", "adder", "dense", "fitted", "settled", "unchecked"],
    "mg.set_grad_enabled": ["run"],
    "GraphPicture": ["graph"],
}


def pages() -> dict[str, str]:
    """Each page by its name: one for each public module, and one for `Tensor`."""
    found = {short: "\n\n".join(filter(None, _module(short))) + "\n" for short in MODULES}
    tensor = "\n\n".join(filter(None, _entry("Tensor", mg.Tensor, 1))) + "\n"
    return {"mg": found["mg"], "Tensor": tensor} | found


def _import(short: str) -> Any:
    return mg if short == "mg" else importlib.import_module(f"minigrad.{short}")


def _module(short: str) -> Iterator[str]:
    module = _import(short)
    yield f"# `{module.__name__}`"
    yield _doc(module)
    for name in sorted([*module.__all__, *LEFT_OUT_OF_ALL * (module is mg)], key=str.casefold):
        value = getattr(module, name)
        if inspect.ismodule(value) or value is mg.Tensor:
            page = "Tensor" if value is mg.Tensor else value.__name__.removeprefix("minigrad.")
            yield f"## `{short}.{name}`\n\nIt has [a page of its own]({page}.md)."
        else:
            yield from _entry(f"{short}.{name}", value, 2)
    if short in RETURNED:
        yield "## What these return"
    for place in RETURNED.get(short, ()):
        kind = pkgutil.resolve_name(f"minigrad.{place}")
        yield f"### `{kind.__name__}`"
        if dataclasses.is_dataclass(kind):
            names = [f"`{each.name}`" for each in dataclasses.fields(kind) if each.name[0] != "_"]
            yield f"Its attributes are {', '.join(names)}."
        yield _doc(kind)
        yield from _members(kind.__name__, kind, 4)


def _entry(name: str, value: Any, level: int, *, bound: bool = False) -> Iterator[str]:
    yield f"{'#' * level} `{name}`"
    if isinstance(value, SimpleNamespace | property | functools.cached_property):
        yield _doc(value)
    elif not callable(value):
        yield f"The constant `{value!r}`."
    elif value.__module__.startswith("numpy"):
        yield f"NumPy's `{value.__name__}`."
    else:
        if not (inspect.isclass(value) and issubclass(value, Exception)):
            yield f"```python\n{_signature(name, value, bound)}\n```"
        yield _doc(value)
        if inspect.isclass(value):
            yield from _members(name, value, level + 1)


def _members(name: str, kind: type, level: int) -> Iterator[str]:
    """Its public methods and properties, but for those that a public base class shows."""
    bases = [base for base in kind.__mro__[1:] if base in _public_classes()]
    for member in (member for member in dir(kind) if member[0] != "_"):
        owner = next(base for base in kind.__mro__ if member in vars(base))
        if any(issubclass(base, owner) for base in bases) or "minigrad" not in owner.__module__:
            continue
        value = getattr(kind, member)
        inherited = any(hasattr(base, member) for base in bases) and not value.__doc__
        if inherited or member in INTERNAL.get(name, ()):
            continue
        if callable(value) or isinstance(value, property | functools.cached_property):
            bound = isinstance(inspect.getattr_static(kind, member), FunctionType | Method)
            yield from _entry(f"{name}.{member}", value, level, bound=bound)


@functools.cache
def _public_classes() -> set[type]:
    values = (getattr(module, name) for module in map(_import, MODULES) for name in module.__all__)
    returned = (f"minigrad.{place}" for places in RETURNED.values() for place in places)
    return {*filter(inspect.isclass, values), *map(pkgutil.resolve_name, returned)}


def _signature(name: str, function: Any, bound: bool) -> str:
    """How it is called, with no annotations: most of them would only say `Any`."""
    if inspect.isclass(function) and inspect.isfunction(function.__init__):
        function, bound = function.__init__, True  # a `__new__` may take anything
    found = inspect.signature(function)
    arguments = [each.replace(annotation=each.empty) for each in found.parameters.values()]
    if bound and arguments[0].kind is not inspect.Parameter.VAR_POSITIONAL:
        del arguments[0]  # which is `self`, by whatever name
    text = str(found.replace(parameters=arguments, return_annotation=found.empty))
    return name + re.sub(r"<(?:function|class|op) '?([\w.]+)[^>]*>", r"\1", text)


def _doc(thing: Any) -> str:
    return inspect.cleandoc(thing.__doc__ or "")
