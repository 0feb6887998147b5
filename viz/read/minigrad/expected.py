"""A guess at the parameters that a loss was meant to reach, when no model is given.

They are those of the modules that ran, and those that the caller made along with a parameter of
the graph.
"""

from typing import Any

from ....core.tensor import Tensor
from ....nn.module import Module
from ..live_names import trainable
from ..variables import Named, caller_variables, items_inside
from .frames import modules_behind
from .outline import Outline

TOGETHER = 8  # parameters were made together if fewer ops than this ran between them


def guess_parameters(outline: Outline) -> Named:
    reached, is_cut = outline.users, any(meta.notes.cut for meta in outline.metas)
    called = modules_behind(meta for meta in outline.metas if not meta.is_leaf)
    expected = [pair for module in called for pair in trainable(module, Tensor, Module)]

    nearby: dict[Any, tuple[str, Tensor]] = {}
    for name, value in caller_variables():
        if issubclass(type(value), Module):
            members = trainable(value, Tensor, Module)
            is_reached = any(each._meta in reached for _, each in members)
            if is_reached and not any(module is value for module in called):
                expected += members  # its forward was called directly, or only a part of it
            elif is_cut or not list(Module.children(value)):
                nearby |= {each._meta: (f"{name}.{path}", each) for path, each in members}
            continue
        for label, item in [(name, value), *items_inside(name, value)]:
            if issubclass(type(item), Tensor) and item._meta.requires_grad and item._meta.is_leaf:
                nearby.setdefault(item._meta, (label, item))

    # A notebook is full of other experiments' tensors, so a variable counts only if it was made
    # along with one that the loss does reach. One that has a gradient is trained by another loss.
    parameters = (meta for meta in reached if meta.is_leaf and meta.requires_grad)
    for batch in _made_together({*nearby, *parameters}):
        if any(meta in reached for meta in batch):
            expected += [nearby[meta] for meta in batch if meta in nearby and meta.grad is None]
    return expected


def _made_together(leaves: set[Any]) -> list[list[Any]]:
    batches: list[list[Any]] = []
    for meta in sorted(leaves, key=lambda meta: meta.node.sequence):
        node, last = meta.node, batches[-1][-1].node if batches else None
        if not last or last.site[0] is not node.site[0] or node.sequence - last.sequence > TOGETHER:
            batches.append([])
        batches[-1].append(meta)
    return batches
