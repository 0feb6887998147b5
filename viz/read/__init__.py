"""Turning an engine's graphs, passes and programs into records. Only this folder looks inside one.

Each engine has a folder with a `Reader` (see model/reader.py). The files beside those folders know
no engine, and hold what all readers need: `source_names`, for one, finds the user's names.

A student's own engine is read by micrograd.py, and run by student_code.py.

To add an engine, write its `Reader` and list it in `readers`. tests/viz/test_another_engine.py does
that for a toy engine.
"""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ..model.graph import Limit
from ..model.reader import Reader
from .micrograd import MicrogradReader
from .minigrad.reader import MinigradReader


def readers() -> list[type[Reader]]:
    """One for each engine that is in use. PyTorch is imported only by the user.

    A student's engine comes last, since any tensor has what that is known by.
    """
    if sys.modules.get("torch") is None:
        return [MinigradReader, MicrogradReader]
    from .pytorch.reader import TorchReader

    return [MinigradReader, TorchReader, MicrogradReader]


def reader_for(thing: Any) -> type[Reader] | None:
    """That of the engine whose tensor or module this is."""
    return next((r for r in readers() if isinstance(thing, (r.tensor_type, r.module_type))), None)


def read_graph(output: Any, limit: Limit, only_to_show: bool = False) -> Reader:
    """A student's own engine can be shown, but its rules cannot be asked any questions."""
    if isinstance(output, type):
        raise TypeError(f"{output.__name__} is the class itself. Pass a result, such as a * b.")
    reader = reader_for(output)
    if reader is None or not isinstance(output, reader.tensor_type):
        raise TypeError(
            f"The output must be a tensor, such as the loss, and this is a "
            f"{type(output).__name__}. Pass the tensor itself, not its .item() or .data."
        )
    if reader is MicrogradReader and not only_to_show:
        raise TypeError(
            f"This needs minigrad's or PyTorch's tensor, and this is a {type(output).__name__}. "
            "For an engine of your own there are viz.check_engine(Value), viz.stepper(value), and "
            "viz.draw(value) in the forward view."
        )
    return reader(output, limit)


@contextmanager
def collector_paused() -> Iterator[None]:
    """Python's collector would search the whole graph again and again while its records grow."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
