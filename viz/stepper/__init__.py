"""The stepper: a backward pass that you walk one node at a time.

`recording` runs the engine's pass once and keeps plain data. `player.js` shows that data in any
page, and `widget` puts it in a notebook.
"""

from .widget import stepper

__all__ = ["stepper"]
