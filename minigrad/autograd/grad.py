"""`grad`: a pass that returns the gradients of some inputs, and runs only what leads to them.

It is torch.autograd.grad.
"""

from collections import deque
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from ..core.backward import as_pass, collect, seeded
from ..core.devices import is_array
from ..core.loop import BackwardPass
from ..core.meta import AutogradMeta
from ..core.modes import current
from ..core.node import Node, Plan, clock
from ..core.sites import user_site
from ..core.tensor import Tensor, public
from .modes import no_grad
from .recorded import record_pass, twin_of

# The latest calls without `create_graph`, for the doctor. They keep no graph or array alive.
unrecorded_calls: deque[tuple[Any, ...]] = deque(maxlen=16)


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

    Only the nodes that lead to `inputs` run.
    """
    ys, seeds = paired(outputs, grad_outputs)
    xs = as_tensors(inputs, "inputs")
    if current.mode.tracer is not None:
        return tuple(current.mode.tracer.grad(ys, xs, seeds, create_graph, allow_unused))
    retain = create_graph if retain_graph is None else retain_graph
    if current.mode.tangents and not create_graph:  # only a pass on tensors carries tangents along
        recorded = run_grad(ys, xs, seeds, retain, True, allow_unused)
        return tuple(no_grad().run(g.clone) if isinstance(g, Tensor) else g for g in recorded)
    gradients = run_grad(ys, xs, seeds, retain, create_graph, allow_unused)
    if not create_graph:
        _note_call(ys[0]._meta.sender, xs[0]._meta, gradients[0])
    return gradients


def run_grad(
    ys: list[Tensor],
    xs: list[Tensor],
    seeds: list[Any],
    retain: bool,
    create_graph: bool,
    allow_unused: bool,
) -> tuple[Any, ...]:
    """The pass itself, over the graph that eager mode recorded."""
    for number, x in enumerate(xs):
        if not x.requires_grad:
            raise RuntimeError(
                f"Input {number} does not require a gradient. Make it with requires_grad=True, "
                "before the forward pass."
            )
    targets = [x.autograd_meta for x in xs]
    wanted, required = set(targets), [] if allow_unused else targets

    def run() -> tuple[Any, ...]:
        starts = [seeded(*pair) for pair in zip(ys, seeds, strict=True)]
        nodes = leading_to(wanted, [root for root, _ in starts])
        starts = [(root, seed) for root, seed in starts if root in nodes]
        backward_pass = BackwardPass(starts, retain, nodes.__getitem__)
        require_used([meta in backward_pass.nodes for meta in required])
        try:
            totals = collect(backward_pass, wanted, record_pass if create_graph else None)
        finally:
            for value, node in nodes.items():  # a twin shares its node's saved values
                value.sender.freed |= node.freed
        require_used([meta in totals for meta in required])
        results, seen = [], set()
        for meta in targets:  # an input that is listed twice gets two gradients
            total = totals.get(meta)
            results.append(public(total.copy() if meta in seen and total is not None else total))
            seen.add(meta)
        return tuple(results)

    gradients: tuple[Any, ...] = as_pass(run, create_graph)
    return gradients


def _note_call(last: Node, x: AutogradMeta, g: Any) -> None:
    """The first output's node, the first input, and the version that views of `g` share."""
    version = g._meta.version if type(g) is Tensor else None
    call = user_site(3), next(clock), last.sequence, x.sender.sequence, version
    unrecorded_calls.append(call)


def behind(roots: list[AutogradMeta], earliest: float = -1) -> Iterator[AutogradMeta]:
    """The roots, and each value that they were computed from, back to that time on the clock."""
    seen, stack = set(), list(roots)
    while stack:
        value = stack.pop()
        if value not in seen and value.sender.sequence >= earliest:
            seen.add(value)
            yield value
            stack += [value.sender.inputs[position] for position in value.sender.edges]


def leading_to(
    targets: Collection[AutogradMeta], roots: list[AutogradMeta]
) -> dict[AutogradMeta, Node]:
    """The values between the roots and the targets, each with only its edges to the others."""
    seen = behind(roots, min(meta.sender.sequence for meta in targets))
    nodes: dict[AutogradMeta, Node] = {}
    for value in sorted(seen, key=lambda value: value.sender.sequence):  # inputs before their users
        node = value.sender
        useful = tuple([position for position in node.edges if node.inputs[position] in nodes])
        if len(useful) < len(node.edges) and (useful or value in targets):
            plan = node.op.plan(useful, len(node.inputs)) if useful else Plan()
            nodes[value] = twin_of(node, plan, node.saved)
        elif useful or value in targets:
            nodes[value] = node
    return nodes


def require_used(used: list[bool]) -> None:
    if not all(used):
        raise RuntimeError(
            f"The outputs do not depend on input {used.index(False)}. If that is intended, pass "
            "allow_unused=True, and its gradient will be None."
        )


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
