"""Where a box is, in words: `model › blocks.1 › mlp`, or `turns 21 to 30 › turn 28`."""

from .groups import Group, Tree, is_loop

Path = list[str]


def paths_in(tree: Tree) -> dict[str, Path]:
    """Of every box and every fold, by id."""
    paths, pending = {}, [(tree.root, Path(), False)]
    for group, path, looping in pending:
        paths[group.id] = path
        looping = is_loop(group) if group.kind == "repeat" else looping
        turns = dict(zip(group.steps, group.turns, strict=False)) if group.period == 1 else {}
        for part in tree.parts(group):
            is_own_turn = isinstance(part, Group) and part.frame and part.frame.kind == "turn"
            is_turn = looping and part in turns and not is_own_turn
            here = [*path, f"turn {turns[part]:,}"] if is_turn else path
            if isinstance(part, Group):
                pending.append((part, _within(here, part, group, looping), looping))
            else:
                paths[part.id] = here
    return paths


def _within(path: Path, group: Group, parent: Group, looping: bool) -> Path:
    if frame := group.frame:
        if frame.kind != "module":
            return [*path, f"{frame.title}: {frame.detail}" if frame.detail else frame.title]
        name = frame.title.partition(": ")[0]
        in_sequence = path and name.isdigit()
        return [*path[:-1], f"{path[-1]}.{name}"] if in_sequence else [*path, name]
    if looping and group.kind == "turn" and not group.holds("turn"):
        return [*path, group.title]
    # "All turns but the first and the last" tells nobody where they are.
    if looping and group.kind == "turns" and len(group.turns) < len(parent.turns) - 2:
        return [*path, group.detail]
    return path
