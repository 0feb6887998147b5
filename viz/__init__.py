"""Pictures of the graph and of its backward pass."""

from importlib import import_module
from typing import TYPE_CHECKING

from .doctor import diagnose
from .keeping import remember
from .picture import draw
from .stepper import stepper

__all__ = ["diagnose", "draw", "plots", "remember", "stepper"]

if TYPE_CHECKING:
    from . import plots
else:

    def __getattr__(name):
        if name == "plots":  # on first use, because matplotlib is slow to import
            return import_module(".plots", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})
