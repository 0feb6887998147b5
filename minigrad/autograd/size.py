"""`x.size` is a number in NumPy and a method in PyTorch, so here it is a callable number."""

import math
from typing import Any

from numpy.lib.array_utils import normalize_axis_index

from ..core.devices import Shape
from ..nested import leaves, rebuild


class Size(int):
    shape_of_tensor: Shape

    def __call__(self, dim: int | None = None) -> Any:
        shape = self.shape_of_tensor
        return shape if dim is None else shape[normalize_axis_index(dim, len(shape))]

    # NumPy takes a subclass of int for an int64, which would widen float32. So it gets a plain int.

    def __array_ufunc__(self, ufunc: Any, verb: str, *args: Any, **kwargs: Any) -> Any:
        return self.__array_function__(getattr(ufunc, verb), (), args, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        plain = [int(x) if type(x) is Size else x for x in leaves((args, kwargs))]
        args, kwargs = rebuild((args, kwargs), plain)
        return getattr(function, "__wrapped__", function)(*args, **kwargs)  # with no new dispatch

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


def size_of(x: Any) -> Size:
    size = Size(math.prod(x.shape))
    size.shape_of_tensor = x.shape
    return size
