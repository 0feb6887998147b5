"""The slow fields of a box: its value and gradient, its settings, and what its node saved."""

import inspect
import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import minigrad

from ....autograd.index import pattern_text
from ....autograd.several import SeveralNode
from ....autograd.views import recall
from ....autograd.writes import InPlaceNode
from ....core.devices import is_array
from ....core.meta import AutogradMeta
from ....core.node import Node
from ...model.graph import CHANGED, Box, SavedValue
from ...model.summaries import NOT_KEPT, NOT_YET
from ...model.words import shorten
from .lending import summarise
from .outline import Outline, gradient_left, has_run
from .slots import ARRAY_OPS


def fill_leaf(box: Box, meta: AutogradMeta, users: list[AutogradMeta]) -> None:
    value, nodes = recall(meta), [user.node for user in users if user.node is not None]
    if any(isinstance(node, InPlaceNode) and node.inputs[0] is meta for node in nodes):
        value = meta.value  # a recorded write took over its memory: only a copy is still true
    elif any(meta.version.sequence > node.sequence for node in nodes):
        box.notes = [CHANGED]
    box.value = NOT_KEPT if value is None else summarise(value)
    if meta.requires_grad:
        ran = any(map(has_run, users or [meta]))
        box.gradient = summarise(meta.grad) if ran or meta.grad is not None else NOT_YET
        if meta.grad is not None and not ran and all(u.value is not None for u in users):
            box.notes = [*box.notes, "grad is from before"]


def fill_result(box: Box, meta: AutogradMeta, node: Node, output_ran: bool) -> None:
    if node.name not in (*ARRAY_OPS, "block_exit"):
        box.settings = " ".join(_settings(node, meta.slot))
    value, gradient = meta.notes.summary or recall(meta), gradient_left(meta)
    box.value = NOT_KEPT if value is None else summarise(value)
    if gradient is not None:
        box.gradient = summarise(gradient)
    elif meta.value is None and meta.notes.summarise is None:
        box.gradient = NOT_KEPT if node.freed or output_ran else NOT_YET
    else:  # it would have kept a gradient, had one come
        box.gradient = summarise(None) if node.freed else NOT_YET


def _settings(node: Node, slot: int) -> Iterator[str]:
    """The settings that tell the reader something: `axis=0`, or an index as it was written."""
    if isinstance(node, SeveralNode):
        yield f"part {slot}"
    for name, value in node.settings.items():
        if name == "pattern" and node.op.builtin:
            yield pattern_text(value)
        elif name == "window" and node.op.builtin:
            yield "window=" + "x".join(map(str, value.size))
        elif not (node.op.builtin and name in ("shape", "site", "source")):
            text = "array" if is_array(value) else str(getattr(value, "__name__", value))
            if text != str(_defaults(node.op)[name]):
                yield f"{name}={shorten(text, 20, head=19)}"


@lru_cache(maxsize=256)
def _defaults(op: Any) -> dict[str, Any]:
    """Those of `mg.cross_entropy`, say, which the op behind it does not repeat."""
    public = getattr(minigrad, op.name, op) if op.builtin else op
    parameters = {} if public is op else inspect.signature(public).parameters
    return op.defaults | {name: each.default for name, each in parameters.items()}


def saved_values(meta: AutogradMeta, node: Node, outline: Outline) -> Iterator[SavedValue]:
    for position, saved in node.saved.items():
        if position >= 0 or ~position == meta.slot:
            of = node.inputs[position] if position >= 0 else meta
            name = outline.boxes[outline.ids[of]].name
            size, dropped = math.prod(of.shape) * of.dtype.itemsize, not (saved.held or node.freed)
            yield SavedValue(name, size, saved.count, saved.version.count, node.freed, dropped)
