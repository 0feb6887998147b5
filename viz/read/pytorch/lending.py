"""PyTorch's tensors as `Numbers`. Their elements are copied to the host."""

import math
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import torch

from ...model.numbers import Array, Element, Numbers, Summarised, statistics_of
from ...model.summaries import Summary, fits_whole
from .private import unobserved

NUMPY_HAS = (torch.float16, torch.float32, torch.float64)


def has_own_memory(tensor: Any) -> bool:
    """False for a stand-in, as within `torch.func.vmap` or `torch.compile`."""
    if type(tensor).__torch_dispatch__ is torch.Tensor.__torch_dispatch__:
        with suppress(RuntimeError, ValueError):  # a stand-in has no address
            if tensor.layout == torch.strided:
                tensor.data_ptr()
            return torch.func.debug_unwrap(tensor) is tensor
    return False


def has_numbers(tensor: Any) -> bool:
    """Whether pictures can show its elements, or their magnitudes."""
    with unobserved():
        odd = tensor.is_meta or tensor.is_nested or tensor.is_quantized
        return not odd and has_own_memory(tensor)


def array_of(tensor: Any) -> Array:
    """A copy, since memory that NumPy has shared can never be resized again."""
    with unobserved():
        tensor = tensor.detach().to_dense()
        if tensor.is_floating_point() and tensor.dtype not in NUMPY_HAS:
            tensor = tensor.float()  # every bfloat16 is a float32 too, so nothing is rounded
        return tensor.to("cpu", copy=True).numpy(force=True)


def lend(tensor: Any) -> Numbers:
    if tensor is None:
        return Numbers(None)
    with unobserved():
        if tensor.is_complex():
            return Magnitudes(tensor)
    return CooNumbers(tensor) if tensor.is_sparse else Numbers(array_of(tensor))


class CooNumbers(Numbers):
    """A sparse gradient. The work follows the part that it touches, never its full size."""

    sparse, is_none = True, False

    def __init__(self, tensor: Any) -> None:
        self._tensor, self.shape = tensor.detach().coalesce(), tuple(tensor.shape)
        self._values = Numbers(array_of(self._tensor.values()))

    @cached_property
    def array(self) -> Array:
        return array_of(self._tensor)

    @cached_property
    def statistics(self) -> Summary:
        if fits_whole(self.shape):
            return statistics_of(self.array)
        values = self._values.array
        return statistics_of(values, more_zeros=values.size < math.prod(self.shape))

    @property
    def finite(self) -> bool:
        return self._values.finite

    @property
    def sample(self) -> Element | None:
        if (element := self._values.sample) is None:
            return None
        place = self._tensor.indices()[:, element.index[0]].tolist()
        return Element((*place, *element.index[1:]), self.shape, element.value)


class Digest(Summarised):
    """What is kept of a gradient that is let go: its summary, and its first NaN or infinity."""

    def __init__(self, numbers: Numbers) -> None:
        super().__init__(numbers.summary)
        self.array = np.broadcast_to(np.nan, self.shape)  # for those who ask only its shape
        self.sparse, self._fault = numbers.sparse, None if self.finite else numbers.fault

    @property
    def sample(self) -> None:
        return None

    @property
    def fault(self) -> Element | None:
        return self._fault


class Magnitudes(Digest):
    """Of complex numbers. Magnitudes do not add up as the numbers do, so no element is lent."""

    def __init__(self, tensor: Any) -> None:
        super().__init__(lend(tensor.detach().abs()))
        self.summary["complex"] = True
        if "cells" in self.summary:
            self.summary["cells"] = [[f"|{cell}|" for cell in row] for row in self.summary["cells"]]
