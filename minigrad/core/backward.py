"""The ways into the backward loop: `backward` adds to `.grad`, and `grad` returns its results.

Both finish the whole pass before they store anything, so a pass that fails changes no `.grad`.
They are torch.autograd.backward and torch.autograd.grad.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from . import views
from .accumulators import Gradient, add_gradients, as_gradient, like
from .anomaly import AnomalyWatcher
from .devices import is_array, module_of
from .loop import BackwardPass
from .meta import SMALL, AutogradMeta
from .modes import current, switch
from .sparse import SparseRows
from .tensor import Tensor, unwrap, wrap


def backward(
    output: Tensor,
    gradient: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
) -> None:
    with switch(grad_enabled=create_graph):
        for meta, total in _run([output], [gradient], None, retain_graph, create_graph).items():
            _add_to_grad(meta, total, create_graph)


def grad(
    outputs: Tensor | Iterable[Tensor],
    inputs: Tensor | Iterable[Tensor],
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    allow_unused: bool = False,
) -> tuple[Any, ...]:
    """The gradient of `outputs` for each of `inputs`, as a tuple. No `.grad` changes.

    `grad_outputs` weights the outputs' elements, and may be left out for one-element outputs.
    With `create_graph`, the results can be differentiated again. An input that the outputs do
    not depend on is an error, or None with `allow_unused`.
    """
    outputs, seeds = paired(outputs, grad_outputs)
    inputs = as_tensors(inputs, "inputs")
    if current.mode.tracer is not None:
        return tuple(current.mode.tracer.grad(outputs, inputs, seeds, create_graph, allow_unused))
    for number, tensor in enumerate(inputs):
        if not tensor.requires_grad:
            raise RuntimeError(
                f"Input {number} does not require a gradient. Make it with requires_grad=True, "
                "before the forward pass."
            )
    targets = [tensor.autograd_meta for tensor in inputs]
    with switch(grad_enabled=create_graph):
        results = _run(outputs, seeds, targets, retain_graph, create_graph, allow_unused)
    return tuple(public(results.get(meta)) for meta in targets)


def as_tensors(values: Any, what: str) -> list[Tensor]:
    several = isinstance(values, Iterable) and not isinstance(values, Tensor)
    tensors = list(values) if several and not is_array(values) else [values]
    if not tensors or not all(isinstance(tensor, Tensor) for tensor in tensors):
        found = ", ".join(type(tensor).__name__ for tensor in tensors[:5]) or "nothing"
        raise TypeError(f"{what} must be a tensor or several, but got {found}. Use mg.tensor().")
    return tensors


def paired(outputs: Any, seeds: Any) -> tuple[list[Tensor], list[Any]]:
    """The outputs as a list, and a list with a seed or None for each."""
    tensors = as_tensors(outputs, "outputs")
    if seeds is None:
        return tensors, [None] * len(tensors)
    # For a single output, a list of plain numbers is the seed itself.
    is_list = isinstance(seeds, (list, tuple))
    if is_list and isinstance(outputs, Tensor):
        is_list = any(s is None or isinstance(s, Tensor) or is_array(s) for s in seeds)
    seeds = list(seeds) if is_list else [seeds]
    if len(seeds) != len(tensors):
        raise ValueError(f"There are {len(tensors)} outputs but {len(seeds)} grad_outputs.")
    return tensors, seeds


def seed_for(output: Tensor, gradient: Any) -> Tensor:
    """The gradient that the pass starts from."""
    if gradient is not None:
        seed = as_gradient(gradient, output.autograd_meta, "The gradient passed to backward")
        if isinstance(seed, SparseRows):
            return seed.to_dense()
        # A small output remembers its gradient, which must not change with the user's tensor.
        return seed.clone() if seed._data.size <= SMALL and not current.mode.tracer else seed
    if output._data.size != 1:
        raise RuntimeError(
            f"Backward needs a scalar to start from, but this tensor has shape {output.shape}. "
            "Reduce it first, with .sum() or .mean(), or pass a gradient of that shape."
        )
    return wrap(module_of(output._data).ones(output._data.shape, output.dtype))


def start(
    outputs: list[Tensor],
    gradients: list[Any],
    targets: list[AutogradMeta] | None,
    retain_graph: bool,
    create_graph: bool,
) -> BackwardPass:
    if current.mode.tracer is not None:
        raise RuntimeError("A program cannot fill in .grad. Inside capture, use mg.grad.")
    for output in outputs:
        if not output.requires_grad:
            raise RuntimeError(
                "This tensor does not require a gradient, so it has no graph to go back through. "
                "Make an input with requires_grad=True, and compute it outside no_grad and "
                "without detach(). To differentiate a gradient, compute it with create_graph=True."
            )
    seeds = [like(seed_for(*pair), create_graph) for pair in zip(outputs, gradients, strict=True)]
    roots = [output.autograd_meta for output in outputs]
    wanted = None if targets is None else set(targets)
    return BackwardPass(roots, seeds, wanted, retain_graph, create_graph)


def _run(
    outputs: list[Tensor],
    gradients: list[Any],
    targets: list[AutogradMeta] | None,
    retain_graph: bool | None,
    create_graph: bool,
    allow_unused: bool = True,
) -> dict[AutogradMeta, Gradient]:
    retain_graph = create_graph if retain_graph is None else retain_graph
    # NumPy's warnings would point into a rule. detect_anomaly points at the user's line.
    with np.errstate(all="ignore"):
        backward_pass = start(outputs, gradients, targets, retain_graph, create_graph)
        required = [] if allow_unused else targets or []
        require_used([meta in backward_pass.accumulators for meta in required])
        backward_pass.check()
        if current.mode.detect_anomaly:
            backward_pass.watcher = AnomalyWatcher()
            backward_pass.retain_graph = True  # a failure leaves the graph there to look at
        for _ in backward_pass.run():
            pass
        if backward_pass.retain_graph and not retain_graph:
            for node, plan in backward_pass.plans.items():
                if plan.edges:
                    node.free()
    require_used([meta in backward_pass.results for meta in required])
    return backward_pass.results


def require_used(used: list[bool]) -> None:
    if not all(used):
        raise RuntimeError(
            f"The outputs do not depend on input {used.index(False)}. If that is intended, pass "
            "allow_unused=True, and its gradient will be None."
        )


def public(gradient: Gradient) -> Tensor | SparseRows | None:
    return wrap(gradient) if is_array(gradient) else gradient


def _add_to_grad(meta: AutogradMeta, total: Gradient, recorded: bool) -> None:
    """A leaf's second stage: add this pass's complete sum to what earlier passes left."""
    earlier = meta.grad
    if earlier is None:
        meta.grad = public(total)
    elif recorded:
        meta.grad = add_gradients(earlier, total)
    elif isinstance(earlier, Tensor) and not earlier.requires_grad and earlier._view is None:
        add_gradients(earlier._data, total, total_owned=True)  # in place, as in PyTorch
        views.mark_written(earlier)
    else:
        meta.grad = public(add_gradients(unwrap(earlier), total, gradient_owned=True))
