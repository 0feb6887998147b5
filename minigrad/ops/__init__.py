"""The built-in ops, one family to a file. Importing this package registers them."""

# ruff: noqa: F401
import numpy as np

from ..core.interop import FUNCTIONS
from ..core.op import OPS
from . import (
    arithmetic,
    blocks,
    compare,
    conv,
    copies,
    elementwise,
    embedding,
    gelu,
    indexing,
    layers,
    linalg,
    losses,
    reduce,
    shape,
    softmax,
)

# An op that has a NumPy function's name stands in for it, so np.exp(tensor) is recorded.
FUNCTIONS.update({name: op for name, op in OPS.items() if hasattr(np, name) and name != "put"})
FUNCTIONS.update(
    absolute=elementwise.abs,
    amax=reduce.max,
    amin=reduce.min,
    clip=elementwise.clip,
    concatenate=shape.concatenate,
    copy=copies.clone,
    split=shape.split,
    stack=shape.stack,
)
