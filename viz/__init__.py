"""Pictures of the graph and of its backward pass."""

from .keeping import remember
from .picture import draw
from .stepper import stepper

__all__ = ["draw", "remember", "stepper"]
