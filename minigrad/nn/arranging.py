"""Getting data into shape for a layer: classes as vectors, and borders in PyTorch's order."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..autograd.signature import plain_number
from ..core.modes import current
from ..ops import losses, shape
from ..ops.operands import operand

MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def one_hot(tensor: Any, num_classes: int = -1) -> Any:
    """Each class as a 1 among zeros, on a new last axis. By default the largest class is last."""
    classes = operand(tensor)
    if classes.dtype.kind not in "iu":
        raise TypeError(f"one_hot takes integer classes, not {classes.dtype}. Use .astype(int).")
    if num_classes == -1:
        if not classes.size or current.mode.tracer is not None:
            raise ValueError("one_hot needs num_classes for an empty tensor, and in a program.")
        num_classes = int(classes.max()) + 1
    if current.mode.tracer is None and ((classes < 0) | (classes >= num_classes)).any():
        raise IndexError(
            f"With num_classes={num_classes}, classes run from 0 to {num_classes - 1}, but these "
            f"run from {int(classes.min())} to {int(classes.max())}."
        )
    flat, none = classes.reshape(-1).astype(np.int64), np.iinfo(np.int64).min
    rows = losses.one_hot(flat, (classes.size, operator.index(num_classes)), np.int64, none)
    return rows.reshape((*classes.shape, num_classes))


def pad(input: Any, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Any:
    """PyTorch's pad: (before, after) for the last axis, then the one before it, and so on.

    A negative width cuts. The border holds `value`, or copies: "reflect", "replicate", "circular".
    """
    if np.ndim(pad) != 1 or len(pad) % 2 or len(pad) > 2 * input.ndim:
        raise ValueError(
            f"pad takes two numbers for each axis that it pads, the last axis first, but got "
            f"{pad!r} for shape {input.shape}. mg.pad takes NumPy's pairs."
        )
    if mode not in MODES or (value and mode != "constant"):
        raise ValueError(f"mode must be one of {list(MODES)}, and only 'constant' takes a value.")
    widths = np.zeros((input.ndim, 2), int)
    widths[::-1][: len(pad) // 2] = np.reshape([operator.index(n) for n in pad], (-1, 2))
    added, cut = np.maximum(widths, 0), np.maximum(-widths, 0).tolist()
    for n, (before, after) in zip(input.shape, widths.tolist(), strict=True):
        widest = {"reflect": max(n - 1, 0), "circular": n}.get(mode, np.inf)
        if max(before, after) > widest or n + min(before, 0) + min(after, 0) < 0:
            raise ValueError(
                f"An axis of length {n} is too short to pad by {before, after} ({mode})."
            )

    def trimmed(x: Any) -> Any:
        places = (slice(start, n - end) for n, (start, end) in zip(x.shape, cut, strict=True))
        return x[tuple(places)] if (widths < 0).any() else x

    if mode == "circular":  # it wraps around what the cut leaves
        return shape.pad(trimmed(input), added, "wrap")
    fill = plain_number("value", 0 if value is None else value)
    return trimmed(shape.pad(input, added, MODES[mode], constant_values=fill))
