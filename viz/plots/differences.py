"""How far finite differences are from backward, for each size of step.

A large step measures the curve and not its slope, and a small one is lost in rounding. So a right
rule draws a V, whose depth depends on the dtype. A wrong rule draws a flat line.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..read.minigrad.differences import largest_errors
from .axes import axes_for, legend, log_line

STEPS = 10.0 ** np.linspace(-13, -1, 25)


def gradcheck_error(
    f: Callable[..., Any],
    inputs: Any,
    *,
    dtypes: Sequence[Any] = ("float64", "float32"),
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the largest difference that `gradcheck(f, inputs, eps=step)` meets, against the step.

    A right rule draws a V, with rounding on the left and truncation on the right, and a wrong rule
    draws a flat line. There is a line for each of `dtypes`, for which `f` gets copies of the float
    inputs. It takes up to 256 input and 1,024 output elements.
    """
    if not callable(f):
        raise TypeError("gradcheck_error takes a function and then its inputs, as gradcheck does.")
    given: Sequence[Any] = dtypes if isinstance(dtypes, (list, tuple)) else [dtypes]
    kinds = [np.dtype(dtype) for dtype in given]
    if not kinds or any(kind.kind != "f" for kind in kinds):
        raise TypeError(f"dtypes must list floats, such as ['float64'], but is {dtypes!r}.")
    errors = {kind: largest_errors(f, inputs, kind, STEPS.tolist()) for kind in kinds}

    ax = axes_for(ax)
    ax.set_xscale("log")
    for kind, line in errors.items():
        name = kind.name if label is None else f"{label}, {kind.name}"
        log_line(ax, STEPS, line, marker="o", markersize=3, label=name)
    ax.axvline(1e-6, color="0.45", linestyle=":", label="gradcheck's step")
    ax.set(xlabel="← rounding          step size          truncation →", ylabel="largest error")
    legend(ax)
    return ax
