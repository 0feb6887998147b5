"""Pictures of the graph and of its backward pass."""

from .keeping import remember
from .picture import draw

__all__ = ["draw", "remember"]
