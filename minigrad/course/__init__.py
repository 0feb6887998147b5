"""What the notebooks of the course need besides the engine: marking, widgets and source listings.

It serves those notebooks only, and changes with them: nothing here is public API. Each lesson
keeps its own checks and plots in `lesson01.py`, `lesson02.py` and so on.
"""

from .source import show_source
from .widgets import explore, slider

__all__ = ["explore", "show_source", "slider"]
