"""What a reader's graph becomes before it is folded: its idle layers marked, and its focus taken.

A focus keeps only the paths from one tensor, or from one module, to the output. Every box leads to
the output, so the boxes on those paths are just the ones that the focus leads to.
"""

from typing import Any

from ..model.graph import Graph, frames_around
from ..model.reader import Reader
from ..model.words import counted, shorten

MAX_OPEN = 24  # results in all the calls of a module; past this, only its first and last call open
Named = list[tuple[str, Any]]


def focused(reader: Reader, focus: Any) -> Graph:
    """The graph to draw: all of it, if there is no focus."""
    _mark_idle(reader)
    if focus is None:
        return reader.graph
    if isinstance(focus, reader.module_type):
        return _on_module(reader, focus)
    if not isinstance(focus, reader.tensor_type):
        raise TypeError(
            "focus takes one tensor of the graph, such as a weight, or one module of the same "
            f"engine, and this is a {type(focus).__name__}."
        )
    if (start := reader.box_of(focus)) is None:
        raise ValueError(
            "The output was not computed from the tensor in focus, so there is no path to draw. "
            "It may be unused, detached, or from another forward pass."
        )
    return _paths(reader.graph, {start.id}, set(), shorten(start.name, 40))


def _on_module(reader: Reader, module: Any) -> Graph:
    graph, frames = reader.graph, {frame.id: frame for frame in reader.graph.frames}
    called = {frame.id: id(frame.module()) for frame in graph.frames if frame.module}
    # A ModuleList is never called, but its members are.
    members = [inner for _, inner in reader.module_type.named_modules(module)]
    ours = {id(module)} if id(module) in called.values() else set(map(id, members))
    call_around = {
        frame: next((f for f in frames_around(frame, frames) if called.get(f) in ours), None)
        for frame in (None, *frames)
    }
    inside = {
        b.id: call for b in graph.boxes if b.kind == "result" and (call := call_around[b.frame])
    }
    if not inside:  # its weights may be used without it, as in `x @ layer.weight`
        boxes = (reader.box_of(each) for _, each in reader.module_type.named_parameters(module))
        weights = {box.id for box in boxes if box}
        inside = {edge.target: edge.target for edge in graph.edges if edge.source in weights}
    name = type(module).__name__
    if not inside:
        raise ValueError(
            f"No gradient goes through the {name} in focus, so there is no path to draw. It may be "
            "unused, detached, from another model, or frozen with an input that needs no gradient. "
            "PyTorch keeps no trace of a module that has nothing to train, unless the forward pass "
            "runs inside viz.remember()."
        )
    inputs = {edge.source for edge in graph.edges if edge.target in inside}
    calls = list(dict.fromkeys(inside.values()))
    name += f" ({counted(len(calls), 'call')})" * (len(calls) > 1 and id(module) in called.values())
    result = _paths(graph, set(inside), inputs, f"this {name}")
    result.in_focus = calls if len(inside) <= MAX_OPEN else [calls[0], calls[-1]]
    return result


def _paths(graph: Graph, starts: set[str], inputs: set[str], name: str) -> Graph:
    """The `inputs` are kept too, with their edges to the `starts`, but not their past."""
    kept, edges = set(starts), []
    for edge in graph.edges:  # in forward order, so one pass is enough
        if edge.source in kept or (edge.source in inputs and edge.target in starts):
            kept.add(edge.target)
            edges.append(edge)
    boxes = [box for box in graph.boxes if box.id in kept or box.id in inputs]
    frames = {frame.id: frame for frame in graph.frames}
    used = {f for place in {box.frame for box in boxes} for f in frames_around(place, frames)}
    note = f"Only the paths from {name}: {len(boxes):,} of {len(graph.boxes):,} boxes."
    around = [frame for frame in graph.frames if frame.id in used]
    return Graph(boxes, edges, graph.output, around, [*graph.notes, note], is_trimmed=True)


def _mark_idle(reader: Reader) -> None:
    """Name the parameters that will not learn: the frozen, and those that no gradient reaches.

    Most of them are in no graph, so the frame of each module names its own.
    """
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
