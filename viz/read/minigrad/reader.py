"""minigrad's `Reader`. model/reader.py says what each method must do."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any

from ....autograd.grad import unrecorded_calls
from ....autograd.modes import on_node
from ....autograd.views import recall
from ....core.meta import AutogradMeta
from ....core.node import OUT, ChangedInPlaceError, FreedGraphError, Node
from ....core.sites import line_at
from ....core.tensor import Tensor
from ....nn.module import Module
from ...model.graph import Box, Limit
from ...model.numbers import Numbers
from ...model.reader import ConstantGradient, Reader, Training
from ...model.steps import PassSteps
from ...model.summaries import as_text
from ..live_names import trainable
from ..variables import Named, caller_variables, items_inside, source_line
from .filling import fill_leaf, fill_result, saved_values
from .frames import modules_behind
from .lending import lend, summarise
from .outline import Outline, gradient_left, has_run
from .steps import PassReader

RECOMPUTABLE = {"linear", "matmul", "conv2d", "add", "transpose", "relu", "tanh", "sigmoid"}
TOGETHER = 8  # parameters were made together if fewer ops than this ran between them


class MinigradReader(Reader):
    tensor_type, module_type = Tensor, Module

    def __init__(self, output: Tensor, limit: Limit) -> None:
        self._output, self._outline = output, Outline(output.autograd_meta, limit)
        self.graph, self.boxes = self._outline.graph, self._outline.boxes

    def _behind(self, box: Box) -> Any:
        """The value's metadata, or the number. An id is `b3`, or `b3_1` for its operand 1."""
        index, _, position = box.id.removeprefix("b").partition("_")
        meta = self._outline.metas[int(index)]
        return meta.node.inputs[int(position)] if position else meta

    def fill(self, box: Box) -> None:
        if box.kind == "number":
            box.value = summarise(self._behind(box))
            box.name = as_text(box.value)
        elif box.is_leaf:
            meta = self._behind(box)
            fill_leaf(box, meta, self._outline.users[meta])
        elif box.kind in ("result", "token"):
            meta = self._behind(box)
            box.saved = list(saved_values(meta, meta.node, self._outline))
            if box.kind == "result":
                fill_result(box, meta, meta.node, has_run(self._outline.metas[-1]))

    def box_of(self, tensor: Tensor) -> Box | None:
        return self.boxes.get(self._outline.ids.get(tensor.autograd_meta, ""))

    @staticmethod
    def remembering() -> AbstractContextManager[Any]:
        return on_node(_keep_summaries)

    def backward(self, gradient: Any = None, whole: Collection[str] = ()) -> PassSteps:
        return PassReader(self._output, gradient, self._outline.ids).read()

    def grad(self, box: Box) -> Numbers | None:
        gradient = gradient_left(self._behind(box))
        return None if gradient is None else lend(gradient)

    def obstacle(self) -> tuple[Box, str, str] | None:
        for meta in reversed(self._outline.metas):
            try:
                for position in (*meta.node.plan.saves, *meta.node.saved) if meta.node else ():
                    meta.node.check(position)
            except (FreedGraphError, ChangedInPlaceError) as error:
                what, *where, fix = (part.strip() for part in str(error).splitlines())
                return self.boxes[self._outline.ids[meta]], f"{what} It was {'; '.join(where)}", fix
        return None

    def value(self, box: Box, recompute: int = 0) -> Numbers | None:
        value = self._value(self._behind(box), recompute)
        return None if value is None else lend(value)

    def _value(self, meta: Any, recompute: int) -> Any:
        value = self._held(meta) if isinstance(meta, AutogradMeta) else meta
        if value is not None or not recompute or meta.is_leaf or meta.node.name not in RECOMPUTABLE:
            return value
        node = meta.node
        inputs = [self._value(each, recompute - 1) for each in node.inputs]
        return None if any(each is None for each in inputs) else node.op(*inputs, **node.settings)

    def _held(self, meta: AutogradMeta) -> Any:
        """Its array, if the graph remembers it, the user holds it, or a node has saved it."""
        if (value := recall(meta)) is not None:
            return value
        places = [] if meta.node is None else [meta.node.saved.get(OUT - meta.slot)]
        for node in (user.node for user in self._outline.users[meta]):
            places += [s for at, s in node.saved.items() if at >= 0 and node.inputs[at] is meta]
        held = (s for s in places if s is not None and s.held and s.count == s.version.count)
        return next((saved.data for saved in held), None)

    def settings(self, box: Box) -> dict[str, Any]:
        return {} if box.is_leaf else dict(self._behind(box).node.settings)

    def training(self, parameter: Box) -> Training:
        meta = self._behind(parameter)
        nodes, version = [user.node for user in self._outline.users[meta]], meta.version
        counts = {s.count for node in nodes for s in node.saved.values() if s.version is version}
        used_before = {node.sequence < version.sequence for node in nodes}
        training = Training(version.count, len(counts) > 1 or len(used_before) > 1)
        if meta.value is not None and meta.last_grad is not None:
            training.latest_pass = lend(meta.last_grad)
        if isinstance(meta.grad, Tensor) and (written := meta.grad._meta.version).count:
            training.grad_writes = written.count
            training.last_added = "backward" in line_at(written.site).text
        return training

    def constant_gradients(self) -> list[ConstantGradient]:
        boxes = {meta: self.boxes[box] for meta, box in self._outline.ids.items()}
        leaves = [meta for meta in boxes if meta.is_leaf and meta.requires_grad]
        # An input may be made after the call, so only the oldest leaf dates the network.
        made = min((meta.sender.sequence for meta in leaves), default=0)
        since = max([made, *(meta.version.sequence for meta in leaves)])
        made_at = {meta.sender.sequence: box for meta, box in boxes.items() if meta.node}
        return [
            ConstantGradient(
                source_line(site),
                sequence,
                made_at.get(output),
                made_at.get(first),
                [box for meta, box in boxes.items() if version and meta._version is version],
            )
            for site, sequence, output, first, version in list(unrecorded_calls)
            if sequence > since
        ]

    def unreached(self, expected: list[tuple[str, Any]] | None) -> list[Box]:
        outline = self._outline
        named = _guess_parameters(outline) if expected is None else expected
        missing = {each._meta: name for name, each in named if each._meta not in outline.users}
        names, _ = outline.names_of(missing)
        return [
            Box("", names.get(meta, name), "leaf", source=source_line(meta.node.site))
            for meta, name in missing.items()
        ]

    @staticmethod
    def numbers_of(tensor: Tensor) -> Numbers:
        return lend(tensor)

    @staticmethod
    def grad_of(tensor: Tensor) -> Numbers | None:
        kept = tensor.grad is not None or tensor.is_leaf or tensor.autograd_meta.keeps_grad
        return lend(tensor.grad) if kept else None


def _keep_summaries(node: Node, outputs: Sequence[Tensor]) -> None:
    for output in outputs:
        meta = output._meta
        if meta.value is None and meta.notes.summarise is None:
            meta.notes = meta.notes._replace(summary=summarise(output), summarise=summarise)


def _guess_parameters(outline: Outline) -> Named:
    """Those that a loss was meant to reach, when no model is given.

    They are those of the modules that ran, and those that the caller made along with a parameter
    of the graph.
    """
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
