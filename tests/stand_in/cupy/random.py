"""CuPy's Generator has no `normal`, `choice`, `permutation` or `shuffle`, and its own streams."""

import numpy as _np

from ._array import on_device as _on_device


class Philox4x3210:
    def __init__(self, seed=None, *, size=-1):
        if not isinstance(seed, _np.random.SeedSequence):
            seed = _np.random.SeedSequence(seed)
        self._seed = seed.generate_state(1, _np.uint32)[0]  # all that CuPy keeps of it
        self._host = _np.random.Philox(int(self._seed))


class Generator:
    def __init__(self, bit_generator):
        self._host = _np.random.Generator(bit_generator._host)

    def random(self, size=None, dtype=_np.float64):
        return _on_device(_np.asarray(self._host.random(size, dtype)))

    def standard_normal(self, size=None, dtype=_np.float64):
        return _on_device(_np.asarray(self._host.standard_normal(size, dtype)))

    def integers(self, low, high=None, size=None, dtype=_np.int64):
        return _on_device(self._host.integers(low, high, size, dtype))


def default_rng(seed=None):
    return Generator(Philox4x3210(seed))
