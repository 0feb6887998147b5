"""The parameters that will not learn: those that are frozen, and those that no gradient reaches.

Most of them are in no graph, so the frame of each module names its own.
"""

from typing import Any

from ..model.reader import Reader

Named = list[tuple[str, Any]]


def mark_idle(reader: Reader) -> None:
    found: dict[int, tuple[list[str], list[str]]] = {}
    for frame in reader.graph.frames:
        if frame.module and (module := frame.module()) is not None:
            if id(module) not in found:
                found[id(module)] = _idle(reader, [*reader.module_type.named_parameters(module)])
            frame.frozen, frame.unreached = found[id(module)]


def _idle(reader: Reader, parameters: Named) -> tuple[list[str], list[str]]:
    frozen, missing = [], []
    for name, parameter in parameters:
        box = reader.box_of(parameter)
        if not parameter.requires_grad:
            frozen.append(name)
            if box and box.kind == "constant":
                box.label = "frozen"
        elif box is None:
            missing.append((name, parameter))
    # The reader may know that a node hides the parameters that it uses.
    unreached = [name for name, _ in missing] if missing and reader.unreached(missing) else []
    return _layers(frozen, parameters), _layers(unreached, parameters)


def _layers(idle: list[str], parameters: Named) -> list[str]:
    """`base` stands for `base.weight` and `base.bias`, if that is all that it has."""
    busy = {path for name in dict(parameters).keys() - idle for path in _paths_to(name)}
    return list(dict.fromkeys(next(p for p in _paths_to(name) if p not in busy) for name in idle))


def _paths_to(name: str) -> list[str]:
    return [name[:at] for at, letter in enumerate(f"{name}.") if letter == "."]
