import numpy as _np

from .._calls import functions as _functions

globals().update(
    _functions(
        "as_strided(X, shape, strides) sliding_window_view(X, window_shape, axis)",
        _np.lib.stride_tricks,
        "cupy.lib.stride_tricks",
    )
)
