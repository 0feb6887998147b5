"""Gradients that are exactly 0, so that training never starts.

One layer that starts at 0 is often meant, as in LoRA: its inputs differ, so it moves at the first
step, and the layers before it follow. Two in a row hold each other back.
"""

from ..model.graph import Box
from .case import Case, first_few
from .weights import spread_of

STAIRS = {"round", "floor", "ceil", "trunc", "sign"}
ACTIVATIONS = {"relu", "leaky_relu", "gelu", "silu", "elu", "tanh", "sigmoid", "softplus"}


def check_zero_weights(case: Case) -> None:
    zero = {w for w in {*case.layers.values()} if w.requires_grad and spread_of(case, w) == 0}
    layers = {box: weight for box, weight in case.layers.items() if weight in zero}
    pairs = [
        (box, after)
        for box, weight in layers.items()
        if not case.norms.get(weight) and (after := _next_layer(case, box)) in layers
    ]
    if pairs:
        names = list(dict.fromkeys(case.name(layers[box]) for pair in pairs for box in pair))
        seen = (
            f"{first_few(names)} are all 0. So the units between them compute the same thing and "
            "get the same gradient, and training can never make them differ."
        )
        fix = "Start the weights at random, with a spread of 1 / sqrt(inputs). Biases can be 0."
        case.report("symmetry", pairs[0][0], seen, fix, names[0])


def _next_layer(case: Case, layer: Box) -> Box | None:
    """The only layer that uses this one's units, if nothing on the way tells them apart."""
    box, biases = layer, case.operands[layer][2:]
    if layer.shape[1 if layer.op == "conv2d" else -1 :][:1] in ((), (1,)):
        return None  # one unit has no twin
    while len(case.users[box]) == 1:
        previous, box = box, case.users[box][0]
        if box in case.layers:
            values = [case.array(bias) for bias in biases]
            return box if all(v is not None and v.min() == v.max() for v in values) else None
        others = [each for each in case.operands[box] if each is not previous]
        if box.op not in ACTIVATIONS | {"add", "reshape"}:
            break
        biases = biases + others
    return None


def check_no_gradient(case: Case) -> None:
    if not case.watched or any(case.norms.get(parameter) for parameter in case.parameters):
        return
    seen = "Every parameter's gradient is exactly 0"
    if stairs := [box for box in case.results_of(STAIRS) if case.norms.get(box)]:
        op = stairs[-1].op
        fix = (
            f"Train without {op}, and apply it only to predictions. Or pass the gradient straight "
            f"through it: x + (x.{op}() - x).detach()."
        )
        case.report("flat", stairs[-1], f"{seen}: {op} is flat between its jumps.", fix)
    elif not case.faults:  # a hinge loss that is met, or a perfect fit, does the same
        case.notes.append(f"{seen}, so this loss would teach them nothing.")
