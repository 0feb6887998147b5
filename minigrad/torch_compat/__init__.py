"""PyTorch's spellings, each with the meaning that it has in PyTorch. No rule uses them.

The functions here become `mg.name`, `methods` has what only tensors offer, and `keywords` turns a
call with `dim=` into one with `axis=`. The engine runs without this package.
"""

# ruff: noqa: F401, F403
from typing import TYPE_CHECKING

from . import functions, keywords, methods, ordering, places, sampling, shapes
from .functions import *
from .ordering import *
from .places import *
from .sampling import *
from .shapes import *

if not TYPE_CHECKING:  # type checkers follow the stars themselves
    __all__ = [n for file in (functions, ordering, places, sampling, shapes) for n in file.__all__]
