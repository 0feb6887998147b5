"""The built-in ops, one family to a file. Each file's `__all__` lists what becomes `mg.name`.

A built-in op must return a fresh array, or be declared with `view=True`. Its decorator says which
`Kind` it is, if any. It also needs an entry in one of the tables of tests/ops/test_every_op.py,
which fails without one.
"""

# ruff: noqa: F401, F403, F405
from types import ModuleType
from typing import TYPE_CHECKING

from numpy import broadcast_shapes, e, inf, isdtype, nan, newaxis, pi

from . import blocks, factors, layers, linalg, probabilities
from .arithmetic import *
from .arrange import *
from .compare import *
from .conv import *
from .copies import *
from .creation import *
from .dtypes import *
from .einsum import *
from .elementwise import *
from .embedding import *
from .gelu import *
from .indexing import *
from .linalg import *
from .logic import *
from .losses import *
from .products import *
from .reduce import *
from .rounding import *
from .running import *
from .shape import *
from .softmax import *
from .sorting import *
from .special import *
from .statistics import *
from .trigonometry import *

# The array API standard's names for what NumPy has long had.
acos, asin, atan, atan2 = arccos, arcsin, arctan, arctan2
acosh, asinh, atanh = arccosh, arcsinh, arctanh
bitwise_invert, bitwise_left_shift, bitwise_right_shift = invert, left_shift, right_shift
concat, permute_dims, pow = concatenate, transpose, power

# NumPy's second names.
absolute, around, mod, true_divide = abs, round, remainder, divide
degrees, radians = rad2deg, deg2rad

# A real number is its own real part, and its own conjugate.
copy = positive = real = conj = conjugate = clone

if not TYPE_CHECKING:  # type checkers follow the stars themselves
    __all__ = [n for n, x in vars().items() if n[0].islower() and not isinstance(x, ModuleType)]
