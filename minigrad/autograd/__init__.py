"""What a real engine adds to the core. Each file is one feature, and the core imports none of them.

A feature wraps one of the two seams, subclasses `Op`, `Rule` or `Sparse`, or registers one of the
tensor's methods. Importing this package registers those.
"""

# ruff: noqa: F401
from ..core import backward, dispatch
from . import convert, hooks, index, interop, modes, recorded, writes
