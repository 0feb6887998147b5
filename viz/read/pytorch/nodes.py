"""The nodes behind a tensor, in the order of the forward pass, each with what it saved."""

import gc
import heapq
from collections import Counter
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch.autograd.function import BackwardCFunction

from ...model.graph import Box, Limit
from . import private
from .kinds import NodeKind, kind_of
from .lending import has_own_memory
from .private import TorchNode, leaf_of
from .remembering import memo_of


class Operand(NamedTuple):
    name: str  # PyTorch's, or its position as text
    edge: int | None  # its place in `next_functions`, if a gradient goes there
    box: Box


class NodeFacts:
    """One node, asked once. `leaf` is the tensor whose `.grad` it fills, if it is that kind."""

    def __init__(self, node: TorchNode) -> None:
        self.node, self.name, self.memo = node, node.name(), memo_of(node)
        self.function = private.function_of(node)
        self.leaf = leaf_of(node)
        self.edges: list[tuple[TorchNode, int]] = list(node.next_functions)
        self.sequence = private.sequence(node)
        self.saved = {each.name: each for each in private.saved_tensors(node)}
        self.kind = kind_of(self.name)
        if self.function:  # its name could be that of any op
            self.kind = NodeKind(self.function.__name__, f"{self.function.__name__}.apply")
        elif not private.HAS_SETTINGS:  # an unseen setting, such as `alpha`, could change the maths
            self.kind = NodeKind(self.name.rpartition("::")[2], self.name)
        # The outline fills these in.
        self.boxes: dict[int, Box] = {}  # by result, for those that the output depends on
        self.operands: list[Operand] = []
        self.broadcasts: dict[int, str] = {}  # by edge: how broadcasting is undone along it
        self.ran = self.may_hide_function = False

    @cached_property
    def settings(self) -> dict[str, Any]:
        return {} if self.function else private.saved_settings(self.node)

    @property
    def is_scaled(self) -> bool:
        return self.settings.get("alpha", 1) != 1 or self.settings.get("beta", 1) != 1

    @property
    def is_complex(self) -> bool:
        """Whether it takes or makes complex numbers."""
        boxes = [*self.boxes.values(), *(each.box for each in self.operands)]
        numbers = (type(each) is complex for each in self.settings.values())
        return any(box.dtype.startswith("complex") for box in boxes) or any(numbers)

    @property
    def is_told_in_full(self) -> bool:
        """Whether its operands and settings are the whole call, or the op is the user's own."""
        data = {"weight", "pos_weight"} & self.saved.keys()
        data |= {"bias"} if any(self.settings.get("bias_sym_sizes_opt") or ()) else set()
        has_all_data = data <= {each.name for each in self.operands}
        return bool(self.function) or (self.kind.keeps_arguments and has_all_data)

    @property
    def may_be_packed(self) -> bool:
        """If so, running it may run a checkpoint's code again."""
        return self.has("packed") or not private.HAS_SAVED

    @property
    def inputs(self) -> list[tuple[TorchNode, int]]:
        return [edge for edge in self.edges if edge[0] is not None]

    def held(self, name: str) -> Any:
        """The tensor that it saved under this name, if that is still as it was."""
        return self.saved[name].tensor if name in self.saved else None

    def has(self, state: str) -> bool:
        return any(each.state == state for each in self.saved.values())


def nodes_behind(root: TorchNode, limit: Limit) -> dict[TorchNode, NodeFacts]:
    """In the order of the forward pass, with each leaf just before its first use.

    Sequence numbers alone do not give it: each thread counts on its own, and a view of something
    that was changed in place gets a new node after its user's.
    """
    facts, uses, stack = {root: NodeFacts(root)}, Counter[TorchNode](), [root]
    while stack:
        for node, _ in facts[stack.pop()].inputs:
            uses[node] += 1
            if node not in facts:
                facts[node] = NodeFacts(node)
                stack.append(node)
        limit.check(len(facts))
    backwards: list[TorchNode] = []
    ready = [(0, 0, 0, root)]
    while ready:
        backwards.append(heapq.heappop(ready)[-1])
        for index, (node, _) in enumerate(facts[backwards[-1]].inputs):
            uses[node] -= 1
            if not uses[node]:
                heapq.heappush(ready, (-facts[node].sequence, len(backwards), -index, node))
    return {node: facts[node] for node in reversed(backwards)}


def all_alive() -> tuple[list[Any], list[Any], list[TorchNode]]:
    """Every tensor, module and node of a `Function`. A node knows neither its result nor module."""
    tensors, modules = _subclasses(torch.Tensor), _subclasses(torch.nn.Module)
    functions = _subclasses(BackwardCFunction)
    wanted = tensors | modules | functions
    found = [each for each in gc.get_objects() if id(type(each)) in wanted]
    return (
        [x for x in found if id(type(x)) in tensors and has_own_memory(x)],
        [x for x in found if id(type(x)) in modules and _is_set_up(x)],
        [x for x in found if id(type(x)) in functions],
    )


def mark_hidden_functions(nodes: dict[TorchNode, NodeFacts], functions: list[TorchNode]) -> None:
    """A write into a view is a `CopySlices`, which wraps the real node and does not say which.

    The wrapped node is outside the graph, and has the same edges but for the first.
    """
    hidden = set()
    for function in (each for each in functions if each not in nodes):
        with suppress(RuntimeError):  # a `ctx` can outlive its graph
            hidden.add(function.next_functions[1:])
    for facts in (each for each in nodes.values() if each.name.endswith("::CopySlices")):
        facts.may_hide_function = tuple(facts.edges[1:]) in hidden


def _is_set_up(module: Any) -> bool:
    """False if its `__init__` failed before it called `super().__init__()`."""
    return "training" in vars(module) or isinstance(module, torch.jit.ScriptModule)


def _subclasses(kind: type) -> set[int]:
    return {id(kind)}.union(*map(_subclasses, type.__subclasses__(kind)))
