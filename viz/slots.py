"""A tensor array as a row of slots, at the moment of one write or read.

The row holds what the graph knows: a write that never leads to the output is no part of it.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ..core.node import Node

SLOTS_SHOWN = 6  # around the one in use
ARRAY_OPS = ("array_write", "array_read", "array_slots")


@dataclass
class Slots:
    """`cells` are (text, state), and a state is "used" (by this node), "written" or "empty"."""

    array: str
    slot: int
    verb: str
    cells: list[tuple[str, str]]


def array_names(nodes: Iterable[Node], known: dict[int, str]) -> dict[int, str]:
    """The user's name for each array. The rest are counted within this graph, from 1."""
    numbers = dict.fromkeys(node.settings["array"] for node in nodes if node.name in ARRAY_OPS)
    return {number: known.get(number, f"array{i}") for i, number in enumerate(numbers, 1)}


def record_slots(nodes: Iterable[Node], names: dict[int, str]) -> dict[Node, Slots]:
    """The row for each write and read among `nodes`, which stand in forward order."""
    uses = [node for node in nodes if node.name in ("array_write", "array_read")]
    lengths: dict[int, int] = defaultdict(int)
    for node in uses:
        array = node.settings["array"]
        lengths[array] = max(lengths[array], node.settings["slot"] + 1)

    rows, written = {}, set()
    for node in uses:
        array, slot = node.settings["array"], node.settings["slot"]
        written.add((array, slot))
        start = max(0, min(slot - SLOTS_SHOWN // 2, lengths[array] - SLOTS_SHOWN))
        stop = min(start + SLOTS_SHOWN, lengths[array])
        cells = [
            (str(i), "used" if i == slot else "written" if (array, i) in written else "empty")
            for i in range(start, stop)
        ]
        more = [("…", "empty")]
        cells = more * (start > 0) + cells + more * (stop < lengths[array])
        rows[node] = Slots(names[array], slot, node.name.removeprefix("array_"), cells)
    return rows
