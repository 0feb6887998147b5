"""The errors that `gradcheck` would meet with each size of step, by its own arithmetic."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ....autograd.modes import enable_grad
from ....checks import as_arguments, backward_jacobians, float_outputs, numeric_jacobians
from ....core.tensor import Tensor
from ....random import rewound, stream_state

MAX_INPUT = 256  # elements; each costs two calls of f for each step
MAX_OUTPUT = 1024


def _copy(x: Any, dtype: np.dtype[Any]) -> Any:
    if isinstance(x, Tensor) and x.dtype.kind == "f":
        return Tensor(x, x.requires_grad, dtype)
    return x.astype(dtype) if isinstance(x, np.ndarray) and x.dtype.kind == "f" else x


@enable_grad()
def largest_errors(
    f: Callable[..., Any], given: Any, dtype: np.dtype[Any], steps: list[float]
) -> list[float]:
    """`f` gets copies of its float inputs, in this dtype."""
    inputs = [_copy(x, dtype) for x in as_arguments(given)]
    checked = [x for x in inputs if isinstance(x, Tensor) and x.requires_grad and x.size]
    if not checked:
        raise ValueError("There is nothing to check: no input has requires_grad=True.")
    _check_size(checked, MAX_INPUT, "inputs")
    state = stream_state()

    def run() -> list[Tensor]:
        with rewound(state):  # dropout must drop the same elements on both sides of a step
            return float_outputs(f, inputs)

    outputs = run()
    _check_size(outputs, MAX_OUTPUT, "results")
    by_output = [backward_jacobians(y, checked) for y in outputs]
    analytic = np.concatenate([j.ravel() for each in zip(*by_output, strict=True) for j in each])
    errors = []
    with np.errstate(all="ignore"):  # a step may leave the function's domain; that is plotted
        for step in steps:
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
