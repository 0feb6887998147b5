"""Comparisons that take tensors, sparse rows and arrays of any device, and mind their shapes."""

import numpy as np

from minigrad.autograd.sparse import SparseRows
from minigrad.core.devices import move
from minigrad.core.tensor import Tensor


def host(value):
    assert value is not None
    if isinstance(value, SparseRows):
        value = value.to_dense()
    return value.numpy() if isinstance(value, Tensor) else np.asarray(move(value, "cpu"))


def assert_close(got, expected, rtol=1e-9, atol=1e-12):
    got, expected = host(got), host(expected)
    assert got.shape == expected.shape
    np.testing.assert_allclose(got, expected, rtol=rtol, atol=atol)


def assert_same(got, expected):
    assert_close(got, expected, rtol=0, atol=0)
