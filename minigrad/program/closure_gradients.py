"""The gradient of a tensor that a captured function closes over.

To the program that tensor is a plain input. But in the eager graph it may have hooks, and other
closed-over tensors may have been computed from it, as `w.T` is from `w`. So one last instruction
hands the program's gradients to an eager pass through that graph.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Any

from ..autograd.grad import leading_to
from ..autograd.sparse import as_dense
from ..core.modes import current
from ..core.tensor import Tensor
from ..derivatives import dense_gradients
from .ir import Variable
from .tracer import Tracer


def entangled(closed_over: dict[Variable, Any], wanted: list[Variable]) -> list[Variable]:
    """The closed-over variables whose gradients that pass would need, or would change."""
    tensors = {v: x for v, x in closed_over.items() if isinstance(x, Tensor) and x.requires_grad}
    targets = {tensors[variable]._meta for variable in wanted if variable in tensors}
    if not targets:
        return []
    arrays = [x for x in closed_over.values() if not isinstance(x, Tensor)]
    slots = [x._meta for array in arrays for x in array._slots.values() if x.requires_grad]
    nodes = leading_to(targets, [x._meta for x in tensors.values()] + slots)
    if any(slot in nodes for slot in slots):
        raise RuntimeError(
            "The function closes over a TensorArray that was computed from a tensor whose "
            "gradient is wanted, and a program cannot follow that. Fill the array inside it."
        )
    ends = {node.inputs[position] for node in nodes.values() for position in node.edges}
    tied = {meta for meta, node in nodes.items() if node.edges or meta.hooks} | ends
    return [variable for variable, tensor in tensors.items() if tensor._meta in tied]


def no_more_entangled(
    closed_over: dict[Variable, Any], wanted: list[Variable], tied: list[Variable]
) -> bool:
    return set(entangled(closed_over, wanted)) <= set(tied)


def has_history(inputs: Sequence[Any], closed_over: Iterable[Any]) -> bool:
    """Whether a gradient may go on past an input. A program takes each for a leaf of its own."""
    live = [x for x in inputs if isinstance(x, Tensor) and x.requires_grad]
    if not live:
        return False
    repeated = len({*map(id, live)} - {*map(id, closed_over)}) < len(live)
    return repeated or any(not x.is_leaf or x._meta.hooks for x in live)


def refuse_history(
    inputs: dict[Variable, Any], closed_over: dict[Variable, Any], wanted: Collection[Variable]
) -> None:
    """Refuse a run in which that would change one of the wanted gradients."""
    tensors = {v: x for v, x in inputs.items() if isinstance(x, Tensor) and x.requires_grad}
    tied = entangled(tensors | closed_over, list(wanted))
    shared = {id(x) for variable, x in closed_over.items() if variable in wanted}
    for variable, x in tensors.items():
        if variable in tied or id(x) in shared:
            raise RuntimeError(
                f"A gradient in this program would miss what lies behind its input {variable}: a "
                "hook, or another tensor whose gradient is wanted. Compute that input inside the "
                f"function, or pass {variable}.detach() to leave it out."
            )


def lies_behind(closed_over: dict[Variable, Any], tensor: Tensor) -> bool:
    """Whether something that the function closes over was computed from this tensor."""
    roots = [x._meta for x in closed_over.values() if isinstance(x, Tensor) and x.requires_grad]
    return tensor.requires_grad and bool(leading_to({tensor._meta}, roots))


def through_outside(
    tracer: Tracer, found: dict[Variable, Any], tied: list[Variable], wanted: list[Variable]
) -> dict[Variable, Any]:
    """Given the program's own gradients of the `tied` variables, the wanted ones' totals."""
    tensors = tracer.closed_over
    roots = [variable for variable in tied if found[variable] is not None]
    targets = [variable for variable in tied if variable in wanted]
    if not roots:
        return {}
    nodes = leading_to({tensors[v]._meta for v in targets}, [tensors[v]._meta for v in roots])
    targets = [variable for variable in targets if tensors[variable]._meta in nodes]
    function = partial(_pull, [tensors[v] for v in roots], [tensors[v] for v in targets])
    operands = [tracer.variable(as_dense(found[variable])) for variable in roots] + targets
    # With no saved value or hook out there, the pass depends on nothing but its seeds.
    linear = not any(node.saved or meta.hooks for meta, node in nodes.items())
    kinds = [variable.type for variable in targets]
    outputs = tracer.emit("outside.grad", operands, kinds, function=function, linear=linear)
    return dict(zip(targets, map(tracer.value, outputs), strict=True))


def _pull(roots: list[Tensor], targets: list[Tensor], *operands: Tensor) -> list[Tensor]:
    seeds = operands[: len(roots)]
    return dense_gradients(roots, targets, seeds, current.mode.grad_enabled, retain_graph=True)
