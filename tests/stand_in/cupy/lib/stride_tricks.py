import numpy as _np

from .._array import traffic as _traffic
from .._calls import function as _function


def _windows(x, window_shape, axis=None):
    _traffic.update(["upload", "sync"])  # CuPy checks the window's sizes on the device
    axis = sorted(a % x.ndim for a in axis) if _np.ndim(axis) else axis  # and sorts the axes
    return _np.lib.stride_tricks.sliding_window_view(x, window_shape, axis)


as_strided = _function("as_strided(X, shape, strides)", _np.lib.stride_tricks.as_strided, __name__)
sliding_window_view = _function("sliding_window_view(X, window_shape, axis)", _windows, __name__)
