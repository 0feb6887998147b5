"""Units that pass no gradient: a ReLU that is never on, a tanh or sigmoid stuck at its ends.

The uses of one layer are judged together, so a recurrent net is judged over all its steps.
"""

from collections import defaultdict
from typing import Any

from ..model.graph import Box
from ..model.numbers import Array
from ..model.words import format_number
from .case import Case
from .weights import LARGE, against_raw_data, large_weights, scales_of, spread_of

DEAD = 0.9
SATURATED = 0.75
FLAT = 0.01  # of the steepest slope
MIN_SAMPLES = 8
FITTED = 0.1  # below this loss, an output at its limit is a confident right answer
RECOMPUTED_OPS = 4  # enough for tanh(x @ w.T + b), and few enough to keep the time linear

REVIVE = "If the units died in training, lower the learning rate, or use LeakyReLU."


def check_units(case: Case) -> None:
    feeding: dict[Box, Box] = {}  # the latest layer behind each value
    groups: dict[Any, list[Box]] = defaultdict(list)
    for box in case.results:
        behind = [feeding[each] for each in case.operands[box] if each in feeding]
        if box in case.layers or behind:
            feeding[box] = box if box in case.layers else max(behind, key=lambda x: x.sequence)
        if kind := _activation(case, box):
            weight = case.layers[feeding[box]] if box in feeding else None
            groups[kind, box.source, weight, box.shape[1:]].append(box)

    stuck, unseen = {}, []
    for (kind, *_), uses in groups.items():
        values = [case.array(case.operands[b][0] if b.op == "maximum" else b) for b in uses]
        again = len(uses) == 1 and values[0] is None and uses[0].op != "maximum"
        values = [case.array(uses[0], RECOMPUTED_OPS)] if again else values
        held = [value for value in values if value is not None and value.size]
        if not held:
            unseen += [uses[0]] if kind == "relu" and uses[0] in feeding else []
        elif seen := _dead(held) if kind == "relu" else _saturated(kind, held, len(groups) == 1):
            seen += " They were computed again, with the weights as they are now." * again
            stuck[uses[0]] = "dead" if kind == "relu" else "saturated", seen

    after = case.downstream(stuck)  # what follows a stuck layer is stuck because of it
    for box in sorted(stuck.keys() - after, key=lambda box: box.sequence):
        kind, seen = stuck[box]
        advice = _against_death if kind == "dead" else _against_saturation
        fix = against_raw_data(case, box) or advice(case, box, feeding.get(box, box))
        case.report(kind, box, seen, fix)
    if not stuck and not case.watched:
        _dead_by_gradient(case, {box: feeding[box] for box in unseen})


def _bias_of(case: Case, unit: Box, layer: Box) -> Box | None:
    terms = [*case.operands[layer][2:], *case.operands[case.operands[unit][0]][-1:]]
    return next((t for t in terms if t.is_leaf and t is not case.layers.get(layer)), None)


def _against_death(case: Case, unit: Box, layer: Box) -> str:
    bias = _bias_of(case, unit, layer)
    if bias and (value := case.array(bias)) is not None and value.mean() < 0:
        return f"Start {case.name(bias)} at 0. {REVIVE}"
    if any(not scale.spread for scale in scales_of(case, [layer])):
        return "Start the weights before it at random, and not at 0."
    return f"Centre its inputs on 0. {REVIVE}"


def _against_saturation(case: Case, unit: Box, layer: Box) -> str:
    if large := large_weights(case, [layer]):
        return f"Start the weights smaller: {large[0].describe(case)}."
    bias = _bias_of(case, unit, layer)
    if bias and bias.requires_grad and spread_of(case, bias) > LARGE:
        return f"Start {case.name(bias)} at 0."
    return f"Keep what goes into {unit.op} near 0: scale it down, or normalise it."


def _activation(case: Case, box: Box) -> str | None:
    op, hidden = box.op, case.depth[box] > 0
    if op == "maximum" and any(case.number(x) == 0 for x in case.numbers[box].values()):
        op = "relu"
    if op == "relu":  # a hinge loss is a ReLU too, and is meant to end up at zero
        return op if hidden or case.operands[box][0] in case.layers else None
    if op in ("tanh", "sigmoid"):
        return None if not hidden and abs(case.number(case.loss)) < FITTED else op
    return None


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


def _dead_by_gradient(case: Case, relus: dict[Box, Box]) -> None:
    """The outputs are freed, but a dead unit leaves an exact zero in its bias's gradient."""
    if any((w := case.reader.value(each)) and not w.norm for each in {*case.layers.values()}):
        return  # a weight that starts at zero leaves the same zeros
    suspects = []
    for relu, layer in relus.items():
        bias = _bias_of(case, relu, layer)
        if bias not in case.norms or not (grad := case.reader.grad(bias)) or grad.sparse:
            continue
        dead, units = int((grad.array == 0).sum()), grad.array.size
        if dead >= DEAD * units and (value := case.array(bias)) is not None:
            suspects.append((float(value.mean()), relu, bias, f"{dead:,} of {units:,}"))
    if suspects:  # layers before a dead one get zeros too, so take the lowest bias
        mean, relu, bias, count = min(suspects, key=lambda suspect: suspect[0])
        name, average = case.name(bias), format_number(mean)
        seen = f"{count} ReLU units passed exactly no gradient to {name}, whose mean is {average}."
        fix = against_raw_data(case, relu) or _against_death(case, relu, relus[relu])
        case.report("dead", relu, seen, fix)
