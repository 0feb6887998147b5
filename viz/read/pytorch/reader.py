"""PyTorch's `Reader`. model/reader.py says what each method must do."""

import math
from collections import defaultdict
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any

import torch

from ...model.graph import CHANGED, Box, Limit, SavedValue
from ...model.numbers import Numbers, Summarised
from ...model.reader import Reader, Training
from ...model.steps import PassSteps
from ...model.summaries import NOT_KEPT, NOT_YET
from ...model.words import shorten
from ..live_names import trainable
from . import private
from .lending import has_numbers, lend
from .nodes import NodeFacts
from .outline import OWN_RESULTS, TorchOutline, key_of
from .remembering import node_of, remembering
from .rules import our_settings, plain_settings
from .steps import read_pass

SETTINGS_SHOWN = ("dim", "dims", "dim0", "dim1", "index", "alpha", "beta", "is_causal")
FIXES = {
    "freed": "Compute the loss again, or call backward(retain_graph=True).",
    "overwritten": "Write the in-place op so that it makes a new tensor, as in x = x + 1, or "
    "change a .clone(). Call optimizer.step() only after backward().",
}


class TorchReader(Reader):
    tensor_type, module_type = torch.Tensor, torch.nn.Module
    keepdims = "keepdim"
    blind_spots = private.LOST

    def __init__(self, output: Any, limit: Limit) -> None:
        if not output.requires_grad:
            raise ValueError(
                "This tensor needs no gradient, so PyTorch has kept no graph for it. Make the "
                "parameters with requires_grad=True, and compute it outside torch.no_grad() and "
                "inference_mode(), with no .detach(), .data, .numpy() or .item() on the way."
            )
        with torch.inference_mode(False), private.unobserved():
            self._output, self._outline = output, TorchOutline(output, limit)
            self.graph, self.boxes = self._outline.graph, self._outline.boxes
            for box in self.graph.boxes:
                box.note_health(self._shown(box), self.grad(box))

    def _shown(self, box: Box) -> Numbers | None:
        """A summary that was remembered is of the value as it was made, so that comes first."""
        return self._outline.remembered.get(box) or self.value(box)

    @cached_property
    def _users(self) -> dict[Box, list[NodeFacts]]:
        users = defaultdict(list)
        for facts in self._outline.nodes.values():
            for operand in facts.operands:
                users[operand.box].append(facts)
        return users

    def fill(self, box: Box) -> None:
        value, gradient = self._shown(box), self.grad(box)
        box.value = NOT_KEPT if value is None else value.summary
        if box.dtype.startswith("complex"):
            box.notes = ["complex: magnitudes"]
        if (facts := self._outline.facts.get(box)) is None:
            return
        if gradient is not None:
            box.gradient = gradient.summary
        elif facts.ran or not private.HAS_SAVED:
            box.gradient = Numbers(None).summary if box.kind == "leaf" else NOT_KEPT
        else:
            box.gradient = NOT_YET
        if box.kind == "leaf":
            if self._writes_at_uses(box) - {private.writes(facts.leaf)} or any(self._uses(box)):
                box.notes = [*box.notes, CHANGED]
            return
        if facts.memo and any(facts.boxes.get(slot) is box for slot in facts.memo.changed):
            box.notes = [*box.notes, CHANGED]
        shown = {k: v for k, v in plain_settings(facts).items() if k in SETTINGS_SHOWN}
        words = [f"{k}={v}" for k, v in shown.items() if k not in ("alpha", "beta") or v != 1]
        box.settings = shorten(" ".join([f"part {box.part}"] * (box.part is not None) + words))
        if private.HAS_SAVED and private.HAS_WRITES:
            box.saved = [self._saved(facts, name) for name in facts.saved]

    def _saved(self, facts: NodeFacts, name: str) -> SavedValue:
        boxes = {each.name: each.box for each in facts.operands}
        box = facts.boxes.get(OWN_RESULTS[name]) if name in OWN_RESULTS else boxes.get(name)
        saved = facts.saved[name]
        size = 0
        if saved.tensor is not None:
            size = saved.tensor.numel() * saved.tensor.element_size()
        elif box and box.dtype:
            size = math.prod(box.shape) * getattr(torch, box.dtype).itemsize
        freed, packed = saved.state == "freed", saved.state == "packed"
        return SavedValue(box.name if box else name, size, *saved.versions, freed, packed)

    def box_of(self, tensor: Any) -> Box | None:
        return self._outline.by_key.get(key_of(tensor))

    @staticmethod
    def remembering() -> AbstractContextManager[Any]:
        return remembering() if private.CAN_REMEMBER else nullcontext()

    def backward(self, gradient: Any = None, whole: Collection[str] = ()) -> PassSteps:
        if gradient is None and self._output.is_complex():
            raise ValueError(
                "The output is complex, and a loss must be real. Take its .abs() or its .real."
            )
        return read_pass(self._outline, self._output, gradient, whole)

    @cached_property
    def _retained(self) -> dict[Box | None, Any]:
        return {self.box_of(x): x.grad for x in self._outline.alive if x.retains_grad}

    def grad(self, box: Box) -> Numbers | None:
        if (facts := self._outline.facts.get(box)) is None:
            return None
        grad = self._retained.get(box) if facts.leaf is None else facts.leaf.grad
        if grad is not None:
            return lend(grad)
        slot = int(box.id.rpartition("_")[2])
        kept = facts.memo.gradients.get(slot) if facts.memo else None
        return Summarised(kept) if kept and kept["kind"] != "none" else None

    def obstacle(self) -> tuple[Box, str, str] | None:
        for facts in reversed(self._outline.nodes.values()):
            for name, saved in facts.saved.items():
                if saved.state in FIXES:
                    what = "freed by backward()" if saved.state == "freed" else "changed in place"
                    value = self._saved(facts, name).name
                    seen = f"{facts.name} saved {value} for the backward pass, and it was {what}."
                    return next(iter(facts.boxes.values())), seen, FIXES[saved.state]
        return None

    def value(self, box: Box, recompute: int = 0) -> Numbers | None:
        value = self._outline.value(box)
        return Summarised(value.summary) if value and not value.whole else value

    def settings(self, box: Box) -> dict[str, Any]:
        return our_settings(self._outline.facts[box]) if box.kind == "result" else {}

    def training(self, parameter: Box) -> Training:
        leaf = self._outline.tensors[parameter]
        # A layer writes to each parameter once, to give it its first values.
        updates = max(private.writes(leaf) - parameter.parameter, 0)
        between = len(self._writes_at_uses(parameter)) > 1 or len(set(self._uses(parameter))) > 1
        writes = 0 if leaf.grad is None else private.writes(leaf.grad)
        once = len(self._users[parameter]) == 1 and private.HAS_WRITES
        return Training(updates, between, None, writes, writes > 2, one_write_per_pass=once)

    def _writes_at_uses(self, leaf: Box) -> set[int]:
        """How often it had been written to at each use that `viz.remember()` saw."""
        return {
            user.memo.leaf_writes[index]
            for user in self._users[leaf]
            for _, index, box in user.operands
            if user.memo and box is leaf and index is not None
        }

    def _uses(self, leaf: Box) -> list[bool]:
        """For each node that still has it saved, or its transpose: has it been changed since?"""
        views = [user.boxes[0] for user in self._users[leaf] if user.kind.op == "transpose"]
        return [
            user.saved[name].state == "overwritten"
            for value in (leaf, *views)
            for user in self._users[value]
            for name, _, box in user.operands
            if box is value and name in user.saved and user.saved[name].state != "freed"
        ]

    def unreached(self, expected: list[tuple[str, Any]] | None) -> list[Box]:
        outline = self._outline
        if any(facts.kind.label == "CheckpointFunction" for facts in outline.nodes.values()):
            return []  # a reentrant checkpoint hides the parameters that it uses
        if expected is None:
            models = (trainable(each, torch.Tensor, torch.nn.Module) for each in outline.models)
            expected = [pair for members in models for pair in members]
        missing = {id(each): name for name, each in expected if id(each) not in outline.by_key}
        names, _ = outline.user_names.of(missing)
        return [Box("", names.get(key, name), "leaf") for key, name in missing.items()]

    @staticmethod
    def numbers_of(tensor: Any) -> Numbers:
        if tensor.is_complex() or not has_numbers(tensor):
            raise TypeError(
                f"Plots need real numbers, and this tensor is {tensor.dtype} on {tensor.device}. "
                "Pass a tensor that has them, such as the .abs() of a complex one."
            )
        return lend(tensor)

    @staticmethod
    def grad_of(tensor: Any) -> Numbers | None:
        if node_of(tensor) is not None and not tensor.retains_grad:
            return None
        if tensor.grad is not None and not has_numbers(tensor.grad):
            raise TypeError(
                f"Plots need gradients that hold numbers, and this one is {tensor.grad.dtype} on "
                f"{tensor.grad.device}. Leave this tensor out."
            )
        return lend(tensor.grad)
