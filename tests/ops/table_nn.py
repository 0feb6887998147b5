"""The ops that only `nn` uses."""

import numpy as np
from op_cases import Case

import minigrad as mg
from minigrad.nn import functional as F
from minigrad.ops.blocks import hooked


def padded(x):
    """Dense: a sparse gradient, which makes the host wait, is in tests/nn/test_functional.py."""
    return F.embedding(mg.tensor([[2, 0]], device=x.device), x, 1)


def picking(x):
    return F.nll_loss(x, mg.tensor([2, -100, 0], device=x.device))


def numpy_binary(x, y):
    p, target = x / 5 + 0.5, y / 5 + 0.5
    return -target * np.log(p) - (1 - target) * np.log(1 - p)


TABLE = {
    "padded_embedding": [Case(padded, [(3, 2)], numpy=lambda x: x[np.array([[2, 0]])])],
    "nll_loss": [Case(picking, [(3, 3)], numpy=lambda x: -(x[0, 2] + x[2, 0]) / 2)],
    "binary_cross_entropy": [
        Case(
            lambda x, y: F.binary_cross_entropy(x / 5 + 0.5, y / 5 + 0.5, reduction="none"),
            [(2, 3), (2, 3)],
            numpy=numpy_binary,
        )
    ],
    "hooked": [
        Case(lambda *xs: mg.multiply(*hooked(*xs, hook=list)), [(3,), (3,)], numpy=np.multiply)
    ],
}
