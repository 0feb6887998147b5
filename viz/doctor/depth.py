"""Gradients that shrink or grow from layer to layer.

Each layer multiplies the gradient by some factor, so a modest factor becomes a huge one with
depth. The gradient at each depth is compared with that at the layer nearest the loss.
"""

import math
from collections import Counter

from ..model.graph import Box
from ..model.words import format_number
from .case import Case
from .weights import against_raw_data, scales_of

MIN_LAYERS = 4
VANISHED = 1e-6
EXPLODED = 1e3
HUGE = 1e6
FORGETFUL = 0.25  # the share of the gradient that survives one step of a recurrence

SMALL = 0.7  # of the gain that a layer needs

CLIP = "Clip with nn.utils.clip_grad_norm_(parameters, 1.0)."


def check_depth(case: Case) -> None:
    layers, depth = case.layers, case.depth
    if not layers:  # a chain of single numbers has no matrix products
        layers = {box: w for box in case.results if (w := _scalar_weight(case, box))}
        depth = case.depths(layers)
    if max((depth[box] + 1 for box in layers), default=0) < MIN_LAYERS:
        return
    direct = case.watched or all(box in case.norms for box in layers)
    sizes: dict[int, tuple[float, Box]] = {}
    for box in layers if direct else case.parameters:
        size = case.norms.get(box, math.nan)
        level = depth[box] if direct else max(depth[u] for u in case.users[box])
        if math.isfinite(size) and size > sizes.get(level, (0.0, box))[0]:
            sizes[level] = size, box
    if not sizes:
        return
    first, last = min(sizes), max(sizes)
    near = sizes[first][0]

    carriers = (w for box, w in layers.items() if all(e.requires_grad for e in case.operands[box]))
    shared = [weight for weight, uses in Counter(carriers).items() if uses >= MIN_LAYERS]

    def report(kind: str, box: Box, seen: str, fix: str = "") -> None:
        """Name the weight at fault, and the line that uses it."""
        weight = layers.get(box, box)
        if shared and len(case.users[weight]) >= MIN_LAYERS:
            weight = shared[0]  # the one that carries the gradient from step to step
        use = box if box in layers else case.users[weight][0]
        if kind == "vanishing":
            fix = _against_shrinking(case, weight in shared)
        case.report(kind, use, seen, fix or _against_growth(case, weight), case.name(weight))

    def describe(level: int, more: str = "") -> str:
        size = sizes[level][0]
        factor = (size / near) ** (1 / (level - first))
        whose = "The gradient of each layer's output" if direct else "The parameters' .grad"
        seen = (
            f"{whose} goes from a norm of {format_number(near)} near the loss to "
            f"{format_number(size)} at {level - first} layers back: "
            f"about {factor:.2g} times per layer.{more}"
        )
        ends = dict.fromkeys(layers.get(sizes[each][1]) for each in (first, level))
        if weights := [weight for weight in ends if weight in case.norms]:
            norms = (f"{format_number(case.norms[w])} for {case.name(w)}" for w in weights)
            seen += f" The gradients of the weights have the norms {' and '.join(norms)}."
        return seen

    peak = max(sizes, key=lambda level: sizes[level][0])
    if sizes[peak][0] > EXPLODED * near and peak - first >= MIN_LAYERS - 1:
        report("exploding", sizes[peak][1], describe(peak))
    elif not direct and sizes[peak][0] > HUGE:
        seen = f"A parameter's .grad has norm {format_number(sizes[peak][0])}."
        unknown = f"Check the scale of the inputs, the targets and the weights. {CLIP}"
        report("exploding", sizes[peak][1], seen, against_raw_data(case, case.loss) or unknown)
    elif sizes[last][0] < VANISHED * near and last - first >= MIN_LAYERS - 1:
        size, box = sizes[last]
        lost = min(level for level in sizes if sizes[level][0] < VANISHED * near)
        seen = describe(last, f" From {lost - first} layers back, under a millionth is left.")
        if shared and (size / near) ** (1 / (last - first)) > FORGETFUL:
            seen += " The weights still learn from recent steps, but not from earlier ones."
            case.notes.append(seen)
        else:
            report("vanishing", box, seen)


def _against_growth(case: Case, weight: Box) -> str:
    scales = scales_of(case, case.layers)
    large = [scale for scale in scales if scale.gain > math.sqrt(2)]
    if not large:
        return f"{CLIP} Look for a factor that each layer multiplies by, or add normalisation."
    worst = max(large, key=lambda scale: (scale.weight is weight, scale.gain))
    return f"Start the weights smaller: {worst.describe(case)}. {CLIP}"


def _against_shrinking(case: Case, recurrent: bool) -> str:
    """Only the remedies that this network does not have already."""
    hidden = {box.op for box in case.results if case.depth[box]}
    needed = math.sqrt(2) if hidden & {"relu", "maximum", "where", "gelu"} else 1
    scales = sorted(scales_of(case, case.layers), key=lambda scale: scale.gain)
    fixes = []
    if "sigmoid" in hidden and not recurrent:
        fixes.append("Use ReLU in place of sigmoid, whose slope is at most 0.25.")
    if scales and (typical := scales[(len(scales) - 1) // 2]).gain < SMALL * needed:
        fixes.append(f"Start the weights larger: {typical.describe(case, needed)}.")
    if recurrent:
        fixes.append("Gates that start open, as an LSTM's can, carry a gradient across more steps.")
    else:
        fixes.append("Residual connections, as in h = h + layer(h), carry a gradient past a layer.")
    return " ".join(fixes)


def _scalar_weight(case: Case, box: Box) -> Box | None:
    factors = case.operands[box] if box.op == "multiply" else []
    return next((each for each in factors if each.kind == "leaf"), None)
