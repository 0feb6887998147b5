"""What the notebooks of the course need besides the engine: marking, widgets and source listings.

Students keep their copies of the notebooks, so all that a notebook takes from here is promised:

    explore, slider        controls that redraw a picture
    show_source            the engine's real source, by topic
    saved_values, rule_of  what a node saved, and an op's rule as a function
    lesson01, lesson02...  each lesson's checks and plots, as far as its notebook uses them

The rest, such as `marking`, may change.
"""

from .inside import rule_of, saved_values
from .source import show_source
from .widgets import explore, slider

__all__ = ["explore", "rule_of", "saved_values", "show_source", "slider"]
