"""How many bytes are alive after each op, through forward and backward, as really measured."""

from collections.abc import Callable
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from ..read.minigrad.memory import count_bytes
from .axes import axes_for, legend


def live_bytes(
    f: Callable[..., Any], *inputs: Any, label: str | None = None, ax: Axes | None = None
) -> Axes:
    """Run `f(*inputs)`, which gives a loss, and its backward pass. Plot the bytes after each op.

    It counts the results, saved values and gradients that Python has not freed, for up to 200,000
    ops in the two passes. Views count once, and a checkpoint's second run counts by what it
    restores. Inputs, parameters and the temporaries inside an op are left out. If `f` is a program,
    this plots its interpreter's own count, which includes inputs and parameters.
    """
    if not callable(f):
        raise TypeError(
            f"live_bytes runs the forward pass itself, so it needs a function or a program, not a "
            f"{type(f).__name__}. Write live_bytes(lambda: model(x).sum())."
        )
    counts, turn = count_bytes(f, inputs)
    ax = axes_for(ax)
    peak = f"peak {EngFormatter('B', places=0 if max(counts) < 1000 else 1)(max(counts))}"
    name = peak if label is None else f"{label}\n{peak}"
    ax.plot(range(1, len(counts) + 1), counts, drawstyle="steps-post", label=name)
    if turn is not None:
        ax.axvline(turn + 1, color="0.45", linestyle=":", label="backward starts")
    ax.update_datalim([(1, 0)])
    ax.autoscale_view()
    ax.yaxis.set_major_formatter(EngFormatter("B"))
    ax.locator_params(integer=True, min_n_ticks=1)
    ax.set(xlabel="ops run", ylabel="live bytes")
    ax.grid(axis="y", alpha=0.25)
    legend(ax)
    return ax
