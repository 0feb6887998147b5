"""How large each gradient is: by layer or by time step, for one pass or over training.

A gradient's size is its Euclidean norm, the number that `clip_grad_norm_` limits. On a log scale,
one that vanishes or explodes with depth is a straight line.
"""

import math
import weakref
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from ... import TensorArray
from ..model.numbers import Numbers
from ..read import reader_for
from ..read.minigrad.slots import slot_gradients
from .axes import MAX_NAME, axes_for, far_ticks, kind_of, legend, log_line, mark_each, name_ticks

MAX_TENSORS = 100_000
MAX_RECORDED = 5_000_000  # sizes in one history

# The names along each line's axis, so that a second model laid over it lines up by name.
_names: weakref.WeakKeyDictionary[Any, list[str]] = weakref.WeakKeyDictionary()


def gradient_sizes(tensors: Any, *, label: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the Euclidean norm of each `.grad`, after `backward()`, for up to 100,000 tensors.

    A module or a dict of tensors is plotted by name; a list or a `TensorArray`, by time step. Call
    `retain_grad()` on results in a list. PyTorch's modules and tensors work too.

    Zero, None, NaN and infinity each get a mark in a grey band, and a sparse gradient is merged
    first. For a module these are the parameters' gradients, where `viz.diagnose` measures those of
    the layers' outputs.
    """
    gradients = _gradients(source := _as_source(tensors))
    sizes = [_size(gradient) for gradient in gradients.values()]
    longest = min(max(len(str(name)) for name in gradients), MAX_NAME)
    ax = axes_for(ax, (7.5, 3.6 + 0.06 * longest))  # slanted names need height
    named = isinstance(next(iter(gradients)), str)
    places = list(gradients)
    if named:
        own = [_caption(name, g.sparse) for name, g in gradients.items()]
        earlier = [name for line in ax.lines for name in _names.get(line, ())]
        order = {name: place for place, name in enumerate(dict.fromkeys(earlier + own))}
        places = [order[name] for name in own]
    line = log_line(ax, places, sizes, marker="o", markersize=4, label=label)
    if named:
        _names[line] = own
        name_ticks(ax.xaxis, list(order), 24, rotation=45, ha="right", rotation_mode="anchor")
    else:
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        ax.set_xlabel("time step")
        if sparse := [step for step, g in gradients.items() if g.sparse]:
            heights = np.asarray(line.get_ydata())[sparse]
            ax.plot(sparse, heights, "D", ms=9, fillstyle="none", c="0.3", label="sparse")
    ax.set_ylabel(_measured(source))
    legend(ax)
    return ax


class GradientHistory:
    """The gradient norms of a model, or of what else `gradient_sizes` takes, over training.

    `sizes` holds them: for each name a list, with a number or None for each call of `record`. It
    holds at most 5,000,000 sizes.
    """

    def __init__(self, tensors: Any) -> None:
        self._source = _as_source(tensors)
        self._sparse: set[Any] = set()
        self._steps = 0
        self.sizes: dict[Any, list[float | None]] = {}

    def record(self) -> None:
        """Note the size of each gradient now. Call it between `backward()` and `zero_grad()`."""
        gradients = _gradients(self._source)
        if (self._steps + 1) * len(self.sizes.keys() | gradients.keys()) > MAX_RECORDED:
            raise ValueError(
                f"A history holds {MAX_RECORDED:,} sizes, and this one is full. Record only "
                "every 100th step, or fewer tensors."
            )
        now = {name: _size(gradient) for name, gradient in gradients.items()}
        self.sizes |= {name: [None] * self._steps for name in now if name not in self.sizes}
        self._sparse |= {name for name, gradient in gradients.items() if gradient.sparse}
        for name, sizes in self.sizes.items():
            sizes.append(now.get(name))
        self._steps += 1

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """A heat map, with a row for each tensor and a column for each recorded step."""
        if not self._steps:
            raise ValueError("Nothing is recorded yet. Call .record() after each backward().")
        rows = list(self.sizes.values())
        sizes = np.array(rows, dtype=float)
        shown = np.ma.masked_where(~(np.isfinite(sizes) & (sizes > 0)), sizes)
        low, high = (shown.min(), shown.max()) if shown.count() else (1, 1)
        scale = LogNorm(min(low, high / 10), high)

        ax = axes_for(ax, (7.5, min(2.5 + 0.2 * len(rows), 7)))
        image = ax.imshow(shown, norm=scale, aspect="auto", interpolation="nearest")
        if shown.count():
            bar = ax.inset_axes((1.03, 0, 0.03, 1))
            ticks = far_ticks(math.log10(low), math.log10(high))
            with np.errstate(over="ignore"):
                ax.figure.colorbar(image, cax=bar, ticks=ticks, label=_measured(self._source))
            if ticks:
                bar.set_yticks([], minor=True)
            bar.tick_params(which="minor", labelright=False)
        # Markers, not colours: a single NaN among 10,000 steps is narrower than a pixel.
        ys, xs = np.nonzero(np.ma.getmaskarray(shown))
        kinds = [kind_of(rows[y][x]) for y, x in zip(ys.tolist(), xs.tolist(), strict=True)]
        for marks in mark_each(ax, kinds, xs, ys):
            marks.set(clip_on=False, in_layout=False)
        name_ticks(ax.yaxis, [_caption(name, name in self._sparse) for name in self.sizes], 24)
        ax.locator_params(axis="x", integer=True, min_n_ticks=1)
        ax.set_xlabel("recorded step")
        if not isinstance(next(iter(self.sizes)), str):
            ax.set_ylabel("time step")
        if ax.lines:
            ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=len(ax.lines), frameon=False)
        return ax


def _measured(source: Any) -> str:
    """Whose gradient it is. A weight's may be tiny where that of its layer's output is not."""
    return f"norm of each {'parameter' if _is_module(source) else 'tensor'}'s gradient"


def _caption(name: object, sparse: bool) -> str:
    return f"{name} (sparse)" if sparse else str(name)


def _is_module(thing: Any) -> bool:
    return (reader := reader_for(thing)) is not None and isinstance(thing, reader.module_type)


def _as_source(tensors: Any) -> Any:
    """Something that can be read at every step, as a generator cannot."""
    if _is_module(tensors) or isinstance(tensors, (Mapping, TensorArray, list)):
        return tensors
    if reader_for(tensors) or isinstance(tensors, str) or not isinstance(tensors, Iterable):
        raise TypeError(
            f"Gradient sizes need several tensors, not one {type(tensors).__name__}. Pass a "
            "module, a dict of named tensors, or a list or TensorArray with one for each step."
        )
    return list(tensors)


def _gradients(source: Any) -> dict[Any, Numbers]:
    """Each tensor's `.grad`, by its name or its number."""
    if _is_module(source):
        source = dict(source.named_parameters())
    if not 0 < len(source) <= MAX_TENSORS:
        raise ValueError(
            f"Gradient sizes need from 1 to {MAX_TENSORS:,} tensors, but got {len(source):,}. "
            "Pass the parameters or the states that you want to see."
        )
    if isinstance(source, TensorArray):
        return slot_gradients(source)
    if isinstance(source, list) and all(type(t) is tuple and len(t) == 2 for t in source):
        source = dict(source)  # as from named_parameters()
    if isinstance(source, Mapping):
        return {str(name): _grad_of(str(name), tensor) for name, tensor in source.items()}
    return {step: _grad_of(step, tensor) for step, tensor in enumerate(source)}


def _grad_of(name: object, tensor: Any) -> Numbers:
    reader = reader_for(tensor)
    if reader is None or _is_module(tensor):
        raise TypeError(
            f"Item {name!r} is a {type(tensor).__name__}. Pass the tensors themselves: their "
            ".grad is read for you."
        )
    if (grad := reader.grad_of(tensor)) is None:
        raise ValueError(
            f"Tensor {name!r} is not a leaf, so backward does not keep its gradient. Call "
            ".retain_grad() on it before backward()."
        )
    return grad


def _size(gradient: Numbers) -> float | None:
    return None if gradient.is_none else gradient.norm
