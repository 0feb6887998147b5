"""The one way to wait for the device: `cupy.cuda.Device().synchronize()`."""

from ._array import traffic as _traffic


class Device:
    def synchronize(self):
        _traffic["sync"] += 1
