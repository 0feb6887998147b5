"""Checking rules against finite differences, as torch.autograd.gradcheck does.

Nudging one input element at a time gives the Jacobian column by column. Backward gives it row by
row. The two must agree.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .autograd.grad import as_tensors
from .autograd.modes import enable_grad
from .core.tensor import Tensor
from .derivatives import dense_gradients

# Not 1, so that a rule which ignores its g, or the sign of g, is caught.
_SEED = -2.0


class GradcheckError(RuntimeError):
    """Backward and finite differences disagree."""


@enable_grad()
def gradcheck(
    f: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """Check the gradient of `f(*inputs)` for each float64 input that requires one.

    It compares backward with finite differences of step `eps`. It returns True, or raises an error
    that names the first element to differ by more than `atol` and `rtol` allow. Without
    `raise_exception`, it returns False instead.
    """
    inputs = as_arguments(inputs)
    checked = _checked(inputs)
    outputs = float_outputs(f, inputs)
    analytic = [backward_jacobians(output, list(checked.values())) for output in outputs]
    for column, (number, x) in enumerate(checked.items()):
        numeric = numeric_jacobians(lambda: float_outputs(f, inputs), x, outputs, eps)
        for slot, output in enumerate(outputs):
            got, expected = analytic[slot][column], numeric[slot]
            wrong = np.argwhere(~np.isclose(got, expected, rtol=rtol, atol=atol))
            if len(wrong) and not raise_exception:
                return False
            if len(wrong):
                i, j = wrong[0]
                raise GradcheckError(
                    f"The derivative of output {slot}{_element(i, output)} with respect to input "
                    f"{number}{_element(j, x)} is {got[i, j]:.8g} by backward, but "
                    f"{expected[i, j]:.8g} by finite differences. {len(wrong)} of {got.size} "
                    "entries differ. Check the rule, and that f is smooth at this point."
                )
    return True


def gradgradcheck(
    f: Callable[..., Any], inputs: Any, grad_outputs: Any = None, **options: Any
) -> bool:
    """Check second derivatives: `gradcheck` on the backward pass of f, with the same options."""
    inputs = as_arguments(inputs)
    checked = list(_checked(inputs).values())
    if grad_outputs is None:
        random = np.random.default_rng(0)
        grad_outputs = [
            Tensor(random.uniform(0.5, 1.5, y.shape), requires_grad=True, device=y.device)
            for y in float_outputs(f, inputs)
        ]
    seeds = as_tensors(grad_outputs, "grad_outputs")

    def gradients(*_: Any) -> list[Tensor]:
        return dense_gradients(float_outputs(f, inputs), checked, seeds, create_graph=True)

    return gradcheck(gradients, [*inputs, *seeds], **options)


def as_arguments(inputs: Any) -> list[Any]:
    return list(inputs) if isinstance(inputs, (list, tuple)) else as_tensors(inputs, "inputs")


def _checked(inputs: Sequence[Any]) -> dict[int, Tensor]:
    checked = {n: x for n, x in enumerate(inputs) if isinstance(x, Tensor) and x.requires_grad}
    if not checked:
        raise ValueError("There is nothing to check: no input has requires_grad=True.")
    for number, x in checked.items():
        if x.dtype != np.float64:
            raise TypeError(
                f"Input {number} is {x.dtype}, which is too coarse for finite differences. Make "
                "it with dtype='float64'."
            )
    return checked


def float_outputs(f: Callable[..., Any], inputs: Sequence[Any]) -> list[Tensor]:
    outputs = [y for y in as_tensors(f(*inputs), "The result of f") if y.dtype.kind == "f"]
    if not outputs:
        raise ValueError("There is nothing to check: f returns no float tensor.")
    return outputs


def backward_jacobians(y: Tensor, xs: list[Tensor]) -> list[Any]:
    jacobians = [np.zeros((y.size, x.size)) for x in xs]
    for row in range(y.size):
        seed = Tensor(_SEED * (np.arange(y.size) == row).reshape(y.shape), device=y.device)
        gradients = dense_gradients([y], xs, [seed], create_graph=False, retain_graph=True)
        for jacobian, g in zip(jacobians, gradients, strict=True):
            jacobian[row] = g.numpy().ravel() / _SEED
    return jacobians


def numeric_jacobians(
    run: Callable[[], list[Tensor]], x: Tensor, outputs: list[Tensor], eps: float
) -> list[Any]:
    jacobians = [np.zeros((y.size, x.size)) for y in outputs]
    # x is nudged in place, so that f may also reach it another way, as a model's parameter.
    for column, element in enumerate(np.ndindex(x.shape)):
        original = float(x._data[element])
        try:
            x._data[element] = original + eps
            above = [y.numpy() for y in run()]
            x._data[element] = original - eps
            below = [y.numpy() for y in run()]
        finally:
            x._data[element] = original
        for jacobian, high, low in zip(jacobians, above, below, strict=True):
            jacobian[:, column] = np.ravel(high - low) / (2 * eps)
    return jacobians


def _element(flat: int, tensor: Tensor) -> str:
    return str([int(i) for i in np.unravel_index(flat, tensor.shape)]) if tensor.ndim else ""
