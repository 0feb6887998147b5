"""How far finite differences are from backward, for each size of step.

A large step measures the curve and not its slope, and a small one is lost in rounding. So a right
rule draws a V, whose depth depends on the dtype. A wrong rule draws a flat line.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ...autograd.modes import enable_grad
from ...checks import as_arguments, backward_jacobians, float_outputs, numeric_jacobians
from ...core.tensor import Tensor
from ...random import generator, rewound
from .axes import axes_for, legend, log_line

if TYPE_CHECKING:
    from matplotlib.axes import Axes

STEPS = 10.0 ** np.linspace(-13, -1, 25)
MAX_INPUT = 256  # elements; each costs two calls of f for each step
MAX_OUTPUT = 1024


def gradcheck_error(
    f: Callable[..., Any],
    inputs: Any,
    *,
    dtypes: Sequence[Any] = ("float64", "float32"),
    label: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Plot the largest difference that `gradcheck(f, inputs, eps=step)` meets, against the step.

    There is a line for each of `dtypes`, for which f gets copies of the float inputs.
    """
    if not callable(f):
        raise TypeError("gradcheck_error takes a function and then its inputs, as gradcheck does.")
    listed: Sequence[Any] = dtypes if isinstance(dtypes, (list, tuple)) else [dtypes]
    kinds = [np.dtype(dtype) for dtype in listed]
    if not kinds or any(kind.kind != "f" for kind in kinds):
        raise TypeError(f"dtypes must list floats, such as ['float64'], but is {dtypes!r}.")
    arguments = as_arguments(inputs)
    errors = {kind: _errors(f, [_copy(x, kind) for x in arguments]) for kind in kinds}

    ax = axes_for(ax)
    ax.set_xscale("log")
    for kind, line in errors.items():
        name = kind.name if label is None else f"{label}, {kind.name}"
        log_line(ax, STEPS, line, marker="o", markersize=3, label=name)
    ax.axvline(1e-6, color="0.45", linestyle=":", label="gradcheck's step")
    ax.set(xlabel="← rounding          step size          truncation →", ylabel="largest error")
    legend(ax)
    return ax


def _copy(x: Any, dtype: np.dtype[Any]) -> Any:
    if isinstance(x, Tensor) and x.dtype.kind == "f":
        return Tensor(x.data, x.requires_grad, dtype)
    return x.astype(dtype) if isinstance(x, np.ndarray) and x.dtype.kind == "f" else x


@enable_grad()
def _errors(f: Callable[..., Any], inputs: list[Any]) -> list[float]:
    checked = [x for x in inputs if isinstance(x, Tensor) and x.requires_grad and x.size]
    if not checked:
        raise ValueError("There is nothing to check: no input has requires_grad=True.")
    _check_size(checked, MAX_INPUT, "inputs")
    state = generator().bit_generator.state

    def run() -> list[Tensor]:
        with rewound(state):  # dropout must drop the same elements on both sides of a step
            return float_outputs(f, inputs)

    outputs = run()
    _check_size(outputs, MAX_OUTPUT, "results")
    by_output = [backward_jacobians(y, checked) for y in outputs]
    analytic = np.concatenate([j.ravel() for each in zip(*by_output, strict=True) for j in each])
    errors = []
    with np.errstate(all="ignore"):  # a step may leave the function's domain; that is plotted
        for step in STEPS.tolist():
            blocks = [j.ravel() for x in checked for j in numeric_jacobians(run, x, outputs, step)]
            errors.append(float(np.abs(np.concatenate(blocks) - analytic).max(initial=0)))
    if not analytic.any() and not any(errors):
        raise ValueError(
            "The result of f does not change with its arguments here, so there is no error to "
            "plot. f gets copies of the inputs: use those, not tensors that it closes over."
        )
    return errors


def _check_size(tensors: list[Tensor], limit: int, what: str) -> None:
    if (size := sum(tensor.size for tensor in tensors)) > limit:
        raise ValueError(
            f"The {what} have {size:,} elements, and gradcheck_error takes at most {limit:,}. "
            "Use smaller tensors: a rule that is wrong is wrong on those too."
        )
