"""Where the things that earlier releases pickled are to be found today.

A pickle names the module of each class and function in it. A setting that a layer did not have
then falls back on the default of its class. The safetensors formats and the optimisers' states are
read as they were written.
"""

import importlib
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

# Modules that are gone, and the module that has their contents now.
MOVED = {
    "minigrad.core.sparse": "minigrad.autograd.sparse",
    "minigrad.habits.function": "minigrad.autograd.function",
    "minigrad.habits.functions": "minigrad",
    "minigrad.habits.ordering": "minigrad.torch_compat.ordering",
    "minigrad.habits.places": "minigrad",
    "minigrad.habits.sampling": "minigrad",
    "minigrad.habits.shapes": "minigrad",
    "minigrad.program.outside": "minigrad.program.closure_gradients",
}


def found_in(home: str, *names: str) -> Callable[[str], Any]:
    """A module's `__getattr__` that finds these names, or any, in `home`."""

    def find(name: str) -> Any:
        if name.startswith("__") or (names and name not in names):
            raise AttributeError(f"The module has no attribute {name!r}")
        return getattr(importlib.import_module(home), name)

    return find


LEFT_LAYERS = found_in("minigrad.nn", "Conv2d", "MaxPool2d")  # for nn/layers.py

for old, new in MOVED.items():
    sys.modules[old] = ModuleType(old)
    vars(sys.modules[old]).update(__getattr__=found_in(new), __file__=__file__)
