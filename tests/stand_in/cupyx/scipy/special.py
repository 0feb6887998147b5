import math as _math

import numpy as _np
from cupy import _array


def _special(compute):
    def call(x, /):
        x = _np.asarray(_array.resident(x))
        result = _np.vectorize(compute, otypes=[float])(x)
        return _array.on_device(result.astype(x.dtype if x.dtype == _np.float32 else float))

    return call


erf, erfc = _special(_math.erf), _special(_math.erfc)
