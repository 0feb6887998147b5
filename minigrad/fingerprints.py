"""A few numbers that tell whether an array is the one that was seen before."""

import zlib
from typing import Any

import numpy as np

from .core.devices import Array, device_of, module_of, move

_BINS = 61  # a prime, so that the rows of a matrix seldom line up with them


class Fingerprint:
    """It stays on the array's device, so that taking one never makes the host wait for a GPU."""

    def __init__(self, array: Array) -> None:
        xp, flat = module_of(array), array.reshape(-1)
        on_host = device_of(array) == "cpu"
        self.layout = array.shape, array.dtype
        self.checksum = zlib.crc32(xp.ascontiguousarray(flat)) if on_host else _mixed(xp, flat)
        # Weighted sums, which move little with rounding, and much with a change of place or sign.
        whole = len(flat) - len(flat) % _BINS
        floats = flat.astype(np.result_type(flat.dtype, np.float32), copy=False)
        weights = 2 + xp.sin(xp.arange(whole // _BINS, dtype=floats.dtype))
        with np.errstate(all="ignore"):
            self.sums = xp.concatenate(
                [weights @ floats[:whole].reshape(-1, _BINS), floats[whole:]]
            )
            self.norm = xp.sqrt(floats @ floats)

    def __eq__(self, other: object) -> bool:
        """Whether the arrays had the same bits."""
        same_kind = isinstance(other, Fingerprint) and self.layout == other.layout
        return same_kind and int(self.checksum) == int(other.checksum)  # type: ignore[attr-defined]

    def is_close(self, other: "Fingerprint") -> bool:
        """Whether they differ by no more than rounding could explain."""
        dtype, norm = self.layout[1], float(self.norm)
        if self.layout != other.layout or dtype.kind != "f":
            return False
        slack = 100 * np.finfo(dtype).eps
        first, second = move(self.sums, "cpu"), move(other.sums, "cpu")
        return np.allclose(first, second, slack, slack * norm if norm < np.inf else 0, True)


def _mixed(xp: Any, flat: Array) -> Array:
    """Scramble each element's bits with its position, and add them up. The products wrap round."""
    odd = np.uint64(0x9E3779B97F4A7C15)
    bits = flat.copy().view(f"u{flat.itemsize}").astype(np.uint64)
    bits = (bits + xp.arange(len(flat), dtype=np.uint64) * odd) * odd
    return ((bits ^ (bits // np.uint64(2**32))) * odd).sum()
