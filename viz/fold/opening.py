"""Choosing which groups of a large graph to open."""

from collections import deque
from functools import cache

from ..model.graph import FIRST_BOXES, MAX_BOXES, Box, Limit
from .groups import MAX_STEPS, Group, Tree, ids_in, likeness

WITH_LAYERS = 36  # boxes: the insides of built-in layers would bury a larger picture's own ops
LARGE_LAYER = 12  # ops
UNFOLDED = Limit(
    MAX_BOXES,
    "Leave depth out for a folded picture, or give a smaller one, such as depth=1. To see one "
    "part whole, draw an earlier result, or use focus=tensor with a late one.",
)


def _inner(tree: Tree, group: Group) -> list[Group]:
    return [part for part in tree.parts(group) if isinstance(part, Group)]


def open_levels(tree: Tree, depth: int) -> set[Group]:
    opened, level, count = set[Group](), [tree.root], 1
    while level and depth >= 0:
        for group in level:
            count += len(tree.parts(group)) - 1
            UNFOLDED.check(count)
        opened.update(level)
        level, depth = [part for group in level for part in _inner(tree, group)], depth - 1
    return opened


def open_what_fits(
    tree: Tree, top: Group, room: int, open_layers: bool = True, backward: bool = False
) -> set[Group]:
    """The ways to what is wanted, then level by level, and last the small built-in layers.

    Of several like blocks or turns, only one opens, and it explains the others. That is the first,
    or with `backward` the last. Outside a focus, nothing else opens.
    """
    opened, wanted = {top}, tree.wanted[:FIRST_BOXES] if top is tree.root else []
    # What is wanted may always fill the picture.
    spare = max(FIRST_BOXES - room, 0) if wanted else 0
    room += spare - len(tree.parts(top))

    def open_all(groups: list[Group], anyway: bool = False) -> bool:
        nonlocal room
        cost = sum(len(tree.parts(group)) - 1 for group in groups if group not in opened)
        if cost > room and not anyway:
            return False
        room -= cost
        opened.update(groups)
        return True

    def to_open(group: Group) -> list[Group]:
        parts = [p for p in _inner(tree, group) if p in opened or not _stays_folded(tree, p)]
        return parts[::-1] if backward else parts

    ends, members = [], cache(ids_in)
    for name in wanted:
        path = [top]
        for group in path:
            path += [part for part in _inner(tree, group) if name in members(part)]
        ends += path[-1:] * open_all(path, anyway=name == wanted[0])
    if ends and tree.close_up and not tree.in_focus:
        return opened

    room, layers, seen = max(room - spare, 0), [], {likeness(group) for group in opened}
    starts = ends if tree.in_focus and ends else [top]
    queue = deque(part for group in dict.fromkeys(starts) for part in to_open(group))
    while queue:
        group = queue.popleft()
        if _is_monotonous(group):
            if group in opened:
                queue += [part for part in _inner(tree, group) if part in opened]
        elif _is_layer(group) and group.steps[-1] is not tree.output:
            layers.append(group)
        elif group in opened or (likeness(group) not in seen and open_all([group])):
            seen.add(likeness(group))
            queue += to_open(group)
    if open_layers:
        room = min(room, WITH_LAYERS - 1 - sum(len(tree.parts(group)) - 1 for group in opened))
        open_all(layers)  # all or none, so that like layers look alike
    return opened


def has_large_layer(tree: Tree) -> bool:
    """Whether even a small graph has something to fold."""
    return any(_stays_folded(tree, group) for group in tree.root.and_within())


def _stays_folded(tree: Tree, group: Group) -> bool:
    """Whether it is a large built-in layer, such as a GRU, within the user's own model."""
    caller = tree.frames.get(group.frame.parent or "") if group.frame else None
    if not (group.frame and group.frame.is_layer and caller) or caller.is_layer:
        return False
    modules = (frame for frame in group.frames() if frame.kind == "module")
    ops = sum(box.kind == "result" for box in group.boxes())
    return ops > LARGE_LAYER and all(frame.built_in for frame in modules)


def _is_layer(group: Group) -> bool:
    """Whether it is a built-in one, with no others inside."""
    return group.frame is not None and group.frame.built_in and not group.holds("module")


def _is_monotonous(group: Group) -> bool:
    """Whether opening it would only show more of the same."""
    one_op = group.kind == "repeat" and group.period == 1 and isinstance(group.steps[0], Box)
    long = group.kind == "stretch" and len(group.steps) > MAX_STEPS
    return one_op or long or group.kind in ("turns", "feeds")
