"""Units that pass no gradient: a ReLU that is never on, a tanh or sigmoid stuck at its ends.

The uses of one layer are judged together, so a recurrent net is judged over all its steps.
"""

from collections import defaultdict
from typing import Any

from ...core.devices import Array
from ...core.meta import AutogradMeta
from ...core.tensor import Tensor
from ..values import format_number
from .case import Case, node_of, op_of, operands
from .gradients import Gradients, norm

DEAD = 0.9
SATURATED = 0.75
FLAT = 0.01  # of the steepest slope
MIN_SAMPLES = 8
FITTED = 0.1  # below this loss, an output at its limit is a confident right answer
RECOMPUTED_OPS = 4  # enough for tanh(x @ w.T + b), and few enough to keep the time linear
RECOMPUTABLE = {"linear", "matmul", "conv2d", "add", "transpose", "relu", "tanh", "sigmoid"}

REVIVE = (
    "Start the bias before it at 0. If the units died in training, lower the learning rate, or "
    "use LeakyReLU."
)
RESCALE = (
    "Standardise the inputs to mean 0 and spread 1, and start the weights before it at about "
    "1 / sqrt(inputs)."
)


def check_units(case: Case, gradients: Gradients) -> None:
    feeding: dict[AutogradMeta, AutogradMeta] = {}  # the latest layer behind each value
    groups: dict[Any, list[AutogradMeta]] = defaultdict(list)
    for meta in case.results:
        behind = [feeding[each] for each in operands(meta) if each in feeding]
        if meta in case.layers or behind:
            latest = max(behind, key=lambda layer: node_of(layer).sequence, default=meta)
            feeding[meta] = meta if meta in case.layers else latest
        if kind := _activation(case, meta):
            weight = case.layers[feeding[meta]] if meta in feeding else None
            groups[kind, node_of(meta).site, weight, meta.shape[1:]].append(meta)

    stuck, unseen = {}, []
    for (kind, *_), uses in groups.items():
        values = [case.value(operands(m)[0] if op_of(m) == "maximum" else m) for m in uses]
        again = len(uses) == 1 and values[0] is None and op_of(uses[0]) != "maximum"
        values = [_recomputed(case, uses[0], RECOMPUTED_OPS)] if again else values
        held = [value for value in values if value is not None and value.size]
        if not held:
            unseen += [uses[0]] if kind == "relu" and uses[0] in feeding else []
        elif seen := _dead(held) if kind == "relu" else _saturated(kind, held, len(groups) == 1):
            seen += " They were computed again, with the weights as they are now." * again
            stuck[uses[0]] = (
                ("dead", seen, REVIVE) if kind == "relu" else ("saturated", seen, RESCALE)
            )

    after: set[AutogradMeta] = set()  # what follows a stuck layer is stuck because of it
    for meta in case.results:
        if any(each in after for each in operands(meta)):
            after.add(meta)
        elif meta in stuck:
            after.add(meta)
            kind, seen, fix = stuck[meta]
            case.report(kind, meta, seen, fix)
    if not stuck and not gradients.watched:
        _dead_by_gradient(case, gradients, {meta: feeding[meta] for meta in unseen})


def _activation(case: Case, meta: AutogradMeta) -> str | None:
    op, hidden = op_of(meta), case.depth[meta] > 0
    if op == "maximum" and any(type(x) in (int, float) and x == 0 for x in node_of(meta).inputs):
        op = "relu"
    if op == "relu":  # a hinge loss is a ReLU too, and is meant to end up at zero
        return op if hidden or operands(meta)[0] in case.layers else None
    if op in ("tanh", "sigmoid"):
        return None if not hidden and abs(case.loss.value.item()) < FITTED else op
    return None


def _recomputed(case: Case, meta: Any, ops: int) -> Array | None:
    """A freed value, if a few ops lead to it from values that remain, as from the inputs."""
    value = case.value(meta) if isinstance(meta, AutogradMeta) else meta
    if value is not None or not ops or op_of(meta) not in RECOMPUTABLE:
        return value
    node: Any = meta.node
    inputs = [_recomputed(case, each, ops - 1) for each in node.inputs]
    return None if any(each is None for each in inputs) else node.op(*inputs, **node.settings)


def _dead(values: list[Array]) -> str | None:
    shape = values[0].shape
    axis = 1 if len(shape) == 4 else len(shape) - 1  # an image's units are its channels
    others = tuple(each for each in range(len(shape)) if each != axis)
    alive: Any = sum((~(v <= 0)).any(axis=others) for v in values if v.shape == shape)
    units, size = alive.size, sum(value.size for value in values)
    dead, samples = int((alive == 0).sum()), size // units
    if size >= MIN_SAMPLES and dead >= units * (DEAD if samples >= MIN_SAMPLES else 1):
        count = f"{dead:,} of {units:,}"
        return f"{count} ReLU units are 0 on all {samples:,} samples, and pass no gradient."
    return None


def _saturated(kind: str, values: list[Array], alone: bool) -> str | None:
    slopes = (1 - out * out if kind == "tanh" else 4 * out * (1 - out) for out in values)
    flat, size = sum(int((slope < FLAT).sum()) for slope in slopes), sum(v.size for v in values)
    if (alone or size >= MIN_SAMPLES) and flat >= SATURATED * size:
        return (
            f"{flat / size:.0%} of {size:,} outputs of {kind} are at its limits, where the slope "
            f"is under {FLAT:.0%} of its steepest."
        )
    return None


def _dead_by_gradient(
    case: Case, gradients: Gradients, relus: dict[AutogradMeta, AutogradMeta]
) -> None:
    """The outputs are freed, but a dead unit leaves an exact zero in its bias's gradient."""
    if any((w := case.value(each)) is not None and not norm(w) for each in {*case.layers.values()}):
        return  # a weight that starts at zero leaves the same zeros
    suspects = []
    for relu, layer in relus.items():
        terms = [*operands(layer)[2:], *operands(operands(relu)[0])[-1:]]
        bias = next((t for t in terms if t.is_leaf and t is not case.layers[layer]), None)
        if bias is None or bias not in gradients.norms or not isinstance(bias.grad, Tensor):
            continue
        dead, units = int((bias.grad.data == 0).sum()), bias.grad.size
        if dead >= DEAD * units and (value := case.value(bias)) is not None:
            suspects.append((float(value.mean()), relu, bias, f"{dead:,} of {units:,}"))
    if suspects:  # layers before a dead one get zeros too, so take the lowest bias
        mean, relu, bias, count = min(suspects, key=lambda suspect: suspect[0])
        seen = (
            f"{count} ReLU units passed exactly no gradient to {case.name(bias)}, whose mean is "
            f"{format_number(mean)}."
        )
        case.report("dead", relu, seen, REVIVE)
