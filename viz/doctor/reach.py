"""Parameters that the loss does not reach.

The graph cannot list what is missing from it. The list comes from `model`, or else from the
reader's guess. The reverse is a layer that the loss reaches, but that `model` does not list.
"""

from collections.abc import Iterator
from typing import Any

from ..read.live_names import trainable
from ..read.variables import caller_line, caller_variables
from .case import Case, first_few
from .report import Finding

NO_GRAPH = "The loss has no graph, so no parameter can get a gradient."
KEEP_GRAPH = (
    "Make parameters with requires_grad=True, and compute the loss outside no_grad, with no "
    "detach(), .data, .numpy() or .item() on the way. A loss made of a gradient needs "
    "create_graph=True."
)
REENTRANT = (
    " If you use checkpoint, pass use_reentrant=False: the reentrant kind keeps no graph unless "
    "one of its inputs needs a gradient."
)


def without_graph(loss: Any) -> Finding:
    """For PyTorch, which keeps nothing that a reader could read of such a loss."""
    name = next((name for name, value in caller_variables() if value is loss), "the loss")
    return Finding("unreached", name, caller_line(), NO_GRAPH, KEEP_GRAPH + REENTRANT)


def check_reach(case: Case, model: Any, given: list[tuple[str, Any]] | None) -> None:
    """`given` has the named parameters of `model`."""
    reader, loss, cuts = case.reader, case.loss, case.cuts
    if not loss.requires_grad:
        name, line = loss.name if loss.named else "the loss", loss.source if cuts else caller_line()
        case.report("unreached", loss, NO_GRAPH, KEEP_GRAPH, name, line)
        return
    _check_registered(case, model, {id(tensor) for _, tensor in given or []})
    missing = reader.unreached(given)
    if not missing:
        return
    names, total = [box.name or "model" for box in missing], len(missing) + len(case.parameters)
    seen = f"{len(missing)} of {total} parameters get no gradient: {first_few(names)}."
    meant = "If that is meant, freeze them, or pass only the rest as model=."
    if cuts:
        # A cut that feeds a layer is likelier at fault than one that only shifts or scales.
        cut = max(reversed(cuts), key=lambda box: any(u in case.layers for u in case.users[box]))
        fix = f"Remove this detach(): gradients stop at it. {meant}"
        case.report("unreached", cut, seen, fix, names[0], cut.source)
    elif case.results_of({"cond"}):
        case.unchecked.append(f"whether a branch that did not run uses {first_few(names)}.")
    else:
        fix = (
            "Use them in the forward pass, with no detach(), no_grad, .data or .numpy() between "
            f"them and the loss. {meant}"
        ) + REENTRANT * (reader.tensor_type.__module__ == "torch")
        case.report("unreached", loss, seen, fix, names[0], missing[0].source)


def _check_registered(case: Case, model: Any, registered: set[int]) -> None:
    """Only a layer that the model holds is at fault. Another may be a second model's."""
    kind = case.reader.module_type
    modules = (pair for root in _modules_in(model, kind) for pair in root.named_modules())
    for path, module in modules:
        for name, held in vars(module).items():
            layers = [] if name.startswith("_") else _modules_in(held, kind)
            hidden = [
                box
                for _, tensor in trainable(layers, case.reader.tensor_type, kind)
                if id(tensor) not in registered and (box := case.reader.box_of(tensor))
            ]
            if hidden:
                name = f"{path}.{name}".lstrip(".")
                seen = (
                    f"The loss uses layers that {name} keeps in a plain {type(held).__name__}. "
                    "model.parameters() leaves them out, so an optimizer will not train them."
                )
                fix = f"Keep them in an nn.Module{'Dict' if isinstance(held, dict) else 'List'}."
                case.report("unregistered", hidden[0], seen, fix, name)


def _modules_in(held: Any, module_type: type[Any], levels: int = 2) -> Iterator[Any]:
    if isinstance(held, module_type):
        yield held
    elif isinstance(held, (list, tuple, dict)) and levels:
        for each in held.values() if isinstance(held, dict) else held:
            yield from _modules_in(each, module_type, levels - 1)
