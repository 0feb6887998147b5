"""How large the weights and the data are, and a first loss that is far worse than a guess.

A layer with n inputs multiplies the spread of its values by about sqrt(n) times that of its
weights. That factor is the layer's gain, and a network starts well when each is near 1.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

from ..model.graph import Box
from ..model.words import format_number
from .case import REARRANGES, RESHAPES, Case

LARGE = 3  # a gain. ReLU layers start at 1.4, and tanh layers at up to 1.7.
LARGE_INPUTS = 10  # their spread
WORSE = 3  # a cross-entropy this far above a guess gives the right class a twentieth of its share
FAR_OFF = 25  # a squared error, as a multiple of what predicting 0 gives
FRESH = 3  # writes to a weight that may be its initialisation

TWO_CLASSES = {"binary_cross_entropy_with_logits"}
CLASSES = {"cross_entropy", "soft_cross_entropy", "log_softmax", "softmax", "logsumexp", "exp"}
# The ways to finish a cross-entropy, by the op that starts it. `pick` takes each sample's class.
FROM_PROBABILITIES = ["pick log mean", "log pick mean", "log nll_loss"]
ENDINGS = {
    "log_softmax": ["pick mean", "nll_loss", "nll_loss mean"],
    "softmax": FROM_PROBABILITIES,
    "exp": [f"normalise {ending}" for ending in FROM_PROBABILITIES],
    "logsumexp": ["less_pick mean"],
}
NORMS = {"batch_norm", "layer_norm", "native_group_norm", "normalize"}
# The power of its operand's scale that each op's result has, where that is not 1.
POWERS = {"square": 2, "var": 2, "sqrt": 0.5, "rsqrt": -0.5, "reciprocal": -1}
POWERS |= dict.fromkeys([*NORMS, "tanh", "sigmoid"], 0)
STANDARDISE = (
    "Standardise the inputs to mean 0 and spread 1. A pretrained network, frozen or not, needs "
    "them scaled as they were in its training."
)
SCALE_TARGETS = "Scale them to about 1, or lower the learning rate: they make the gradients large."


class Scale(NamedTuple):
    weight: Box
    spread: float
    inputs: int

    @property
    def gain(self) -> float:
        return self.spread * math.sqrt(self.inputs)

    def describe(self, case: Case, gain: float = 1) -> str:
        return (
            f"{case.name(self.weight)} has a spread of {self.spread:.2g}, where its "
            f"{self.inputs:,} inputs call for about {gain / math.sqrt(self.inputs):.2g}"
        )


def spread_of(case: Case, box: Box) -> float:
    """The root of its mean square, or NaN if it is gone."""
    value = case.reader.value(box)
    return math.nan if value is None else value.norm / math.sqrt(math.prod(box.shape) or 1)


def scales_of(case: Case, layers: Iterable[Box]) -> list[Scale]:
    """One for each trainable weight of these layers."""
    scales = []
    for weight, layer in {case.layers[box]: box for box in layers if box in case.layers}.items():
        first, second = case.operands[layer][:2]
        inputs = math.prod(second.shape[1:] if layer.op == "conv2d" else first.shape[-1:])
        if weight.requires_grad and layer.op != "einsum" and inputs:
            scales.append(Scale(weight, spread_of(case, weight), inputs))
    return [scale for scale in scales if math.isfinite(scale.spread)]


def large_weights(case: Case, layers: Iterable[Box]) -> list[Scale]:
    """The largest first. One that a normalisation follows can have any size."""
    # minigrad's batch norm is several ops, of which the first subtracts a mean.
    norms = (b for b in case.results if b.op in NORMS or (b.op == "subtract" and case.depth[b]))
    normalised = {case.origin(case.operands[box][0]) for box in norms}
    scales = scales_of(case, (layer for layer in layers if layer not in normalised))
    return sorted((s for s in scales if s.gain > LARGE), key=lambda scale: -scale.gain)


def _raw_inputs(case: Case, symptom: Box) -> Box | None:
    """Data that is large, and whose scale nothing removes on the way to the symptom."""
    for layer, weight in case.layers.items():
        for box in case.operands[layer][:2]:
            if not box.requires_grad and box is not weight:
                spread, scales = spread_of(case, box), scales_of(case, [layer])
                is_raw = spread > LARGE_INPUTS and all(spread * s.gain > LARGE for s in scales)
                if is_raw and _scale_reaches(case, box, symptom):
                    return box
    return None


def _scale_reaches(case: Case, data: Box, symptom: Box) -> bool:
    """Follow the power of the data's scale in each value, since a normalisation can be many ops."""
    powers: dict[Box, float] = {data: 1}
    for box in (box for box in case.results if box is not data):
        given, settings = [powers.get(e, 0) for e in case.operands[box]], case.reader.settings(box)
        power = sum(given) if box.op == "multiply" else max(given, default=0)
        if box.op == "divide":
            power = -power if 0 in case.numbers[box] else given[0] - sum(given[1:])
        elif box.op == "power" and 1 in case.numbers[box]:
            power *= case.number(case.numbers[box][1])
        elif settings.get("training", True):  # in eval mode, a batch norm only scales and shifts
            power *= POWERS.get(box.op, 1)
        # Small weights, or averages that were learned from such data, make up for it too.
        powers[box] = 0 if power > 0 and spread_of(case, box) <= LARGE else power
    return any(powers.get(each, 0) > 0 for each in case.operands[symptom])


def _has_trained(case: Case) -> bool:
    return any(case.reader.training(p).updates > FRESH for p in case.parameters)


def against_raw_data(case: Case, box: Box) -> str:
    """Advice, if unscaled inputs or targets can be why this value is out of range."""
    if inputs := _raw_inputs(case, box):
        return f"The inputs have a spread of {spread_of(case, inputs):.3g}. {STANDARDISE}"
    if box is case.loss or _has_trained(case):  # targets reach a layer only through its updates
        for target in filter(None, (_target(case, each) for each in case.results)):
            if (spread := spread_of(case, target)) > LARGE_INPUTS:
                return f"The targets have a spread of {spread:.3g}. {SCALE_TARGETS}"
    return ""


def check_first_loss(case: Case) -> None:
    if not case.layers or not (found := _worse_than_guessing(case)):
        return
    start, seen = found
    large = large_weights(case, case.layers)
    if inputs := _raw_inputs(case, start):  # before the weights, which may be pretrained and right
        seen += f" The inputs have a spread of {spread_of(case, inputs):.3g}."
        again = " Then call diagnose again, since some weights are large too." * bool(large)
        case.report("inputs", inputs, seen, STANDARDISE + again)
    elif _has_trained(case):
        case.notes.append(f"{seen} If training made it so, lower the learning rate.")
    elif large:
        worst = large[0]
        use = next(layer for layer, weight in case.layers.items() if weight is worst.weight)
        fix = (
            f"Start {case.names(scale.weight for scale in large)} smaller: divide random "
            "weights by sqrt(inputs). If they are pretrained, check the inputs and targets instead."
        )
        case.report("initial", use, f"{seen} {worst.describe(case)}.", fix, case.name(worst.weight))
    else:
        case.notes.append(f"{seen} No large weights or inputs were seen that would explain it.")


def _worse_than_guessing(case: Case) -> tuple[Box, str] | None:
    """The op that starts such a loss, and what was seen."""
    for box in (box for box in case.results if not case.depth[box] and not box.order):
        if box.op in CLASSES | TWO_CLASSES and (classes := _classes(case, box)) > 1:
            loss, guess = _mean_loss(case, box), math.log(classes)
            if guess + WORSE < loss < math.inf:
                return box, (
                    f"The cross-entropy is {loss:.3g}, where guessing among {classes:,} classes "
                    f"gives {guess:.2g}: the network is confident, and wrong."
                )
        # A single layer fits a line from any start.
        elif len(case.layers) > 1 and (target := _target(case, box)):
            loss, guess = _mean_loss(case, box), spread_of(case, target) ** 2
            if 0 < FAR_OFF * guess < loss < math.inf:
                got, plain = format_number(loss), format_number(guess)
                return box, f"The squared error is {got}, where predicting 0 gives {plain}."
    return None


def _classes(case: Case, box: Box) -> int:
    if box.op in TWO_CLASSES:
        return 2
    shape, chooser = case.operands[box][0].shape, box
    if box.op == "exp":  # a softmax written by hand
        chooser = next((user for user in case.users[box] if user.op == "sum"), box)
    given = case.reader.settings(chooser).get("axis")
    axis = min(1, len(shape) - 1) if "entropy" in box.op else given
    axis = axis[0] if isinstance(axis, tuple) and len(axis) == 1 else axis
    return shape[axis] if shape and isinstance(axis, int) else 0


def _target(case: Case, box: Box) -> Box | None:
    """What a squared error compares the prediction with."""
    is_square = box.op == "power" and [case.number(n) for n in case.numbers[box].values()] == [2]
    box = case.operands[box][0] if is_square else box
    if box.op != ("subtract" if is_square else "mse_loss"):
        return None
    return next((each for each in case.operands[box] if not each.requires_grad), None)


def _mean_loss(case: Case, start: Box) -> float:
    """The loss of an average sample, or NaN if the ops after `start` work out anything else."""
    box, steps = start, list[str]()
    endings = ENDINGS.get(start.op, ["", "mean"])
    while box.shape and case.users[box] and len(steps) <= 4:
        box = case.users[box][-1]
        if box.op not in RESHAPES | {"negative"}:
            steps.append(_step(case, box, start))
    if box.shape or " ".join(steps) not in endings:
        return math.nan
    if box.op == "mean":
        negated = [user for user in case.users[box] if user.op == "negative"]
        return abs(case.number([box, *negated][-1]))  # the one that the user holds
    summed = case.reader.settings(box).get("reduction") == "sum"
    scores = case.operands[box][0].shape
    classes = scores[min(1, len(scores) - 1)] if box.op in ("cross_entropy", "nll_loss") else 1
    return case.number(box) * (classes / math.prod(scores) if summed else 1)


def _step(case: Case, box: Box, start: Box) -> str:
    """Its part in one of the `ENDINGS`, or else its op."""
    operands, scores = case.operands[box], case.operands[start][0]
    if box.op in ("index", "gather") and start.op in ENDINGS:
        one_each = math.prod(box.shape) * _classes(case, start) == math.prod(scores.shape)
        return "pick" if one_each else box.op
    if box.op == "divide" and [each.op for each in operands] == ["exp", "sum"]:
        return "normalise"
    others = [each for each in operands if each is not start]
    if box.op == "subtract" and [case.origin(e, REARRANGES) for e in others] == [scores]:
        return "less_pick" if others[0].shape == start.shape else box.op
    return box.op
