"""Values as source text. Only plain data is ever written, so no value can turn into code."""

import math
from typing import Any

import numpy as np

from ..autograd.size import Size
from ..core.devices import Array, move

FEW = 16  # the numbers of a constant up to this size are written out


def literal(value: Any) -> str | None:
    """Text that evaluates to the value, or None if it is not plain data."""
    kind = type(value)
    if kind is float and not math.isfinite(value):
        return "np.nan" if math.isnan(value) else "np.inf" if value > 0 else "-np.inf"
    if value is None or kind in (bool, int, Size, float, str):
        return repr(value)
    if value is ...:
        return "..."
    if kind in (tuple, list, slice):
        items = (value.start, value.stop, value.step) if kind is slice else value
        texts = [text for item in items if (text := literal(item))]
        form = {tuple: "({},)" if texts else "()", list: "[{}]", slice: "slice({})"}[kind]
        return form.format(", ".join(texts)) if len(texts) == len(items) else None
    if isinstance(value, np.dtype) or (kind is type and issubclass(value, np.generic)):
        return f"np.{np.dtype(value).name}" if np.dtype(value).kind in "biuf" else None
    if isinstance(value, np.generic) and value.dtype.kind in "biuf" and value.itemsize <= 8:
        return f"{literal(value.dtype)}({literal(value.item())})"
    return None


def is_uniform(array: Array) -> bool:
    """Whether it holds one number throughout. Bytes tell 0.0 from -0.0, and match NaN."""
    content = move(array, "cpu").tobytes()
    return bool(content) and content == content[: array.itemsize] * array.size


def array_literal(array: Array, xp: str) -> str | None:
    """Text that makes the array, if that is short."""
    host, dtype = move(array, "cpu"), literal(array.dtype)
    if host.itemsize > 8:
        return None
    if not host.size:
        return f"{xp}.zeros({host.shape}, {dtype})"
    if host.ndim and is_uniform(host):
        return f"{xp}.full({host.shape}, {literal(host.flat[0].item())}, {dtype})"
    return f"{xp}.array({literal(host.tolist())}, {dtype})" if host.size <= FEW else None
