"""What a box holds: its value, its gradient, its settings and what its node saved.

Summarising is the slow part of recording, so it is done only for the boxes that are shown. Every
other box gets a glance, which is enough for the fold that hides it.
"""

import math
from typing import Any

import numpy as np

from ..autograd.index import pattern_text
from ..autograd.remembered import recall
from ..autograd.several import SeveralNode
from ..autograd.writes import InPlaceNode
from ..core.devices import as_array, is_array, module_of
from ..core.meta import AutogradMeta
from ..core.node import Node
from ..core.tensor import unwrap
from .graph import NOT_KEPT, NOT_YET, Box, SavedValue
from .slots import ARRAY_OPS
from .values import summarise


def glance(box: Box, meta: AutogradMeta) -> None:
    """Note whether the value and the gradient are finite, and how large a leaf's gradient is."""
    value = meta.notes.summary or recall(meta)
    gradient = meta.grad if meta.is_leaf or meta.last_grad is None else meta.last_grad
    box.finite = None if value is None else _is_finite(value)
    if gradient is None:
        return
    if not _is_finite(gradient):
        box.finite = False
    if meta.is_leaf:
        array = unwrap(gradient)
        single = is_array(array) and array.size == 1
        box.gradient_norm = abs(float(array.item() if single else summarise(gradient)["norm"]))


def _is_finite(value: Any) -> bool:
    array = value if type(value) is np.ndarray else as_array(unwrap(value))
    if type(array) is not np.ndarray and not is_array(array):
        return not (value if isinstance(value, dict) else summarise(value)).get("nonfinite")
    if array.size == 1:
        return math.isfinite(array.item())
    return bool(module_of(array).isfinite(array).all())


def has_run(meta: AutogradMeta) -> bool:
    """Whether a backward pass is known to have reached this value."""
    return meta.last_grad is not None or (meta.node is not None and meta.node.freed)


def fill_leaf(box: Box, meta: AutogradMeta, users: list[AutogradMeta]) -> None:
    value, nodes = recall(meta), [user.node for user in users if user.node is not None]
    if any(isinstance(node, InPlaceNode) and node.inputs[0] is meta for node in nodes):
        value = meta.value  # a recorded write took over its memory: only a copy is still true
    elif any(meta.version.sequence > node.sequence for node in nodes):
        box.notes = ["changed since it was used"]
    box.value = NOT_KEPT if value is None else summarise(value)
    if meta.requires_grad:
        ran = any(map(has_run, users or [meta]))
        box.gradient = summarise(meta.grad) if ran or meta.grad is not None else NOT_YET
        if meta.grad is not None and not ran and all(u.value is not None for u in users):
            box.notes = [*box.notes, "grad is from before"]


def fill_result(box: Box, meta: AutogradMeta, output_ran: bool) -> None:
    node = meta.node
    assert node is not None
    if node.name not in (*ARRAY_OPS, "block_exit"):
        box.settings = (
            f"part {meta.slot} " * isinstance(node, SeveralNode) + _settings(node)
        ).strip()
    value = recall(meta)
    box.value = meta.notes.summary or (NOT_KEPT if value is None else summarise(value))
    if isinstance(meta.last_grad, dict):
        box.gradient = meta.last_grad
    elif meta.last_grad is not None or meta.grad is not None:
        box.gradient = summarise(meta.grad if meta.last_grad is None else meta.last_grad)
    elif meta.value is None and meta.notes.summarise is None:
        box.gradient = NOT_KEPT if node.freed or output_ran else NOT_YET
    else:  # it would have kept a gradient, had one come
        box.gradient = summarise(None) if node.freed else NOT_YET


def _settings(node: Node) -> str:
    """The settings that tell the reader something: `axis=0`, or an index as it was written."""
    assert node.op is not None
    parts = []
    for name, value in node.settings.items():
        if name == "pattern" and node.op.builtin:
            parts.append(pattern_text(value))
        elif name == "window" and node.op.builtin:
            parts.append("window=" + "x".join(map(str, value.size)))
        elif not (node.op.builtin and name in ("shape", "site", "source")):
            text = "array" if is_array(value) else str(getattr(value, "__name__", value))
            if text != str(node.op.defaults[name]):
                parts.append(f"{name}={text if len(text) <= 20 else text[:19] + '…'}")
    return " ".join(parts)


def saved_values(
    meta: AutogradMeta, boxes: dict[str, Box], ids: dict[AutogradMeta, str]
) -> list[SavedValue]:
    node = meta.node
    assert node is not None
    values = []
    for position, saved in node.saved.items():
        if position >= 0 or ~position == meta.slot:
            of = node.inputs[position] if position >= 0 else meta
            size, name = math.prod(of.shape) * of.dtype.itemsize, boxes[ids[of]].name
            value = SavedValue(name, size, saved.count, saved.version.count, node.freed)
            value.recomputed = not saved.held and not node.freed
            values.append(value)
    return values
