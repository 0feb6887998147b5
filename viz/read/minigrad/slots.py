"""A tensor array as a row of slots, at the moment of one write or read.

The row holds what the graph knows: a write that never leads to the output is no part of it.
"""

from collections import defaultdict
from collections.abc import Iterable

from ....core.meta import AutogradMeta
from ....core.node import Node
from ....tensor_array import TensorArray
from ...model.graph import SlotRow
from ...model.numbers import Numbers
from ..variables import Named
from .lending import lend

SLOTS_SHOWN = 6  # around the one in use
ARRAY_OPS = ("array_write", "array_read", "array_slots")


def is_token(meta: AutogradMeta, users: list[AutogradMeta]) -> bool:
    """Whether this scalar only stands for a tensor array, on its way into or out of a block."""
    if meta.sender.name != "block_exit":
        return meta.sender.name == "array_slots"
    return any(user.sender.name in ("array_read", "array_slots") for user in users)


def slot_gradients(array: TensorArray) -> dict[int, Numbers]:
    slots = {} if (grad := array.grad) is None else grad._slots
    return {slot: lend(slots.get(slot)) for slot in range(len(array))}


def array_names(nodes: Iterable[Node], variables: Named) -> dict[int, str]:
    """The nearest variable that holds each array. The rest are counted in this graph, from 1."""
    arrays = (pair for pair in variables if type(pair[1]) is TensorArray)
    known = {array._number: name for name, array in [*arrays][::-1] if name.isidentifier()}
    numbers = dict.fromkeys(node.settings["array"] for node in nodes if node.name in ARRAY_OPS)
    return {number: known.get(number, f"array{i}") for i, number in enumerate(numbers, 1)}


def record_slots(nodes: Iterable[Node], names: dict[int, str]) -> dict[Node, SlotRow]:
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
        rows[node] = SlotRow(names[array], slot, node.name.removeprefix("array_"), cells)
    return rows
