"""What a real engine adds to the core. Each file is one feature.

A feature wraps one of the two seams, subclasses `Op`, `Rule` or `Sparse`, or is the function behind
one of the tensor's methods. As in PyTorch, `Function`, `backward`, `detect_anomaly` and `grad` can
be imported from here.
"""

# ruff: noqa: F401
from typing import Any

from ..core import backward as core, dispatch
from ..core.tensor import Tensor
from . import convert, data, floats, hooks, size, writes
from .anomaly import detect_anomaly as detect_anomaly
from .function import Function as Function
from .grad import grad as grad
from .recorded import record_pass


def run_backward(
    output: Tensor,
    gradient: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
) -> None:
    """Add this tensor's gradient to the `.grad` of every leaf that it depends on.

    A tensor of several elements needs `gradient`, which weights them. The pass frees the graph's
    saved values unless `retain_graph`, and is itself recorded if `create_graph`.

    A pass that fails changes no `.grad`, and an interrupted one changes all or none. Threads may
    run passes that share a leaf. NumPy's floating-point warnings are off during a pass.
    `create_graph` makes a reference cycle through `.grad`, which `mg.grad` does not.
    """
    retain = create_graph if retain_graph is None else retain_graph
    core.backward(output, gradient, retain, record_pass if create_graph else None)


def backward(
    tensors: Tensor,
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
) -> None:
    """PyTorch's other spelling of `loss.backward()`, for one tensor."""
    if not isinstance(tensors, Tensor):
        raise TypeError("backward takes one tensor. For several, write (a + b).backward().")
    tensors.backward(grad_tensors, retain_graph, create_graph)
