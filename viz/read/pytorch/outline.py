"""Every box, edge and frame of the graph behind one of PyTorch's tensors.

There is a box for each result of each node. Data that takes no gradient has no node, so it is
known only where a node saved it, or `viz.remember()` saw it.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import torch
from torch.autograd.graph import get_gradient_edge

from ...model.graph import Box, Edge, Graph, Limit, SourceLine
from ...model.numbers import Numbers, Summarised
from ...model.summaries import Shape, as_text
from ..live_names import UserNames
from ..placing import place_inputs
from ..roles import BROADCASTING, ROLES, undoing
from ..source_names import name_results
from ..variables import source_line
from . import private
from .frames import CallFrames, infer_calls, models_of, module_of
from .lending import has_numbers, lend
from .nodes import NodeFacts, Operand, all_alive, mark_hidden_functions, nodes_behind
from .remembering import Given, node_of

BARE = "For values, lines and exact module borders, run the forward pass inside viz.remember()."
INNER = "viz.remember() kept the result of each call, but not every value on the way to it."
COMPLEX = "Complex numbers are shown by their magnitudes: 3 + 4i is |5|."
SELF_LAST = ("addmm", "masked_fill")  # their first argument is the third of minigrad's op
OWN_RESULTS = {"result": 0, "output": 0, "result0": 0}  # the names under which nodes save them


def key_of(thing: Any) -> Hashable:
    """Which value of a graph it would be: a node's result, a leaf, or some piece of memory."""
    if not issubclass(type(thing), torch.Tensor):
        return None
    if (node := node_of(thing)) is not None:
        return node, thing.output_nr
    is_plain = thing.layout == torch.strided and not torch.nn.parameter.is_lazy(thing)
    if thing.requires_grad or not is_plain or not has_numbers(thing):
        return id(thing)
    signs = thing.is_conj(), thing.is_neg()  # x.conj() shares the memory of x
    return thing.device, thing.data_ptr(), thing.dtype, thing.shape, thing.stride(), signs


class TorchOutline:
    """`facts` has the node of each box that has one, and `tensors` the values that are known."""

    def __init__(self, output: Any, limit: Limit) -> None:
        root = get_gradient_edge(output)
        self.nodes = nodes_behind(root.node, limit)
        self.facts: dict[Box, NodeFacts] = {}
        self.tensors: dict[Box, Any] = {}
        self.remembered: dict[Box, Numbers] = {}
        self.by_key: dict[Hashable, Box] = {}
        self.alive, modules, functions = all_alive()
        mark_hidden_functions(self.nodes, functions)
        self._results = [facts for facts in self.nodes.values() if facts.leaf is None]
        leaves = [facts.leaf for facts in self.nodes.values() if not facts.edges]
        self.models = models_of(leaves, modules)
        self.user_names = UserNames(torch.nn.Module, key_of, self._modules())
        self._lines = cache(source_line)
        self._frames = CallFrames(self.user_names, self._lines)
        self.graph = Graph([], [], "", self._frames.all)

        used = defaultdict(set, {root.node: {root.output_nr}})
        for node, slot in (edge for facts in self.nodes.values() for edge in facts.inputs):
            used[node].add(slot)
        for number, facts in enumerate(self.nodes.values()):
            self._add_node(facts, sorted(used[facts.node]), number)
        self.output = self.nodes[root.node].boxes[root.output_nr]
        self.graph.output, self.tensors[self.output] = self.output.id, output
        self.boxes = {box.id: box for box in self.graph.boxes}
        limit.check(len(self.boxes), len(self.graph.edges))
        self._find_values()
        self._find_what_ran()
        self._name_and_frame()
        self.graph.notes += [COMPLEX] * any(facts.is_complex for facts in self.nodes.values())
        self.graph.notes += private.LOST

    def _modules(self) -> Iterator[Any]:
        """Those that own its parameters, and those that were seen to run."""
        for model in self.models:
            yield from torch.nn.Module.modules(model)
        seen = set()
        for facts in self.nodes.values():
            call = facts.memo.call if facts.memo else None
            while call is not None and call not in seen:
                seen.add(call)
                yield module_of(call)
                call = call.parent

    def _add_node(self, facts: NodeFacts, slots: list[int], number: int) -> None:
        results = private.results_of(facts.node)
        for slot in slots:
            _require_numbers(results[slot], facts)
            box = facts.boxes[slot] = Box(f"b{number}_{slot}", "", "result", named=False)
            (box.op, box.label), box.sequence = _op_and_label(facts), number
            box.requires_grad = True
            _take_layout(box, results[slot])
            box.part = slot if len(results) > 1 and (len(slots) > 1 or box.op == "split") else None
            box.source = SourceLine(offset=number)
            if facts.memo and facts.memo.call.site:
                box.source = self._lines(facts.memo.call.site)
            if facts.memo and slot in facts.memo.values:
                self.remembered[box] = Summarised(facts.memo.values[slot])
            self.facts[box], self.by_key[facts.node, slot] = facts, box
            if facts.leaf is not None:
                box.kind, box.label, box.op = "leaf", "leaf", ""
                box.requires_grad = facts.leaf.requires_grad  # it may have been frozen since
                self.tensors[box] = facts.leaf
                self.by_key[id(facts.leaf)] = self.by_key[key_of(facts.leaf)] = box
        self._add_operands(facts)
        for box in facts.boxes.values():
            box.told_in_full = facts.leaf is not None or facts.is_told_in_full
            if box.op == "add" and not box.shape and not facts.memo:
                # The doctor knows a running total by its line, so give all its terms one place.
                sums = (each.box for each in facts.operands if each.box.op == "add")
                box.source = next(sums, box).source
            self.graph.edges += _edges_into(box, facts)
            self.graph.boxes.append(box)

    def _add_operands(self, facts: NodeFacts) -> None:
        names = facts.kind.edges or tuple(map(str, range(len(facts.edges))))
        ends = {
            name: (index, self.nodes[node].boxes[slot])
            for index, (name, (node, slot)) in enumerate(zip(names, facts.edges, strict=True))
            if node is not None
        }
        # An empty edge is either data or an argument that was left out.
        listed = facts.kind.operands or names
        missing = [name for name in listed if name not in ends and not name.endswith("?")]
        given = facts.memo.given if facts.memo else []
        if len(given) != len(missing) or not facts.kind.operands:
            given = [each for each in given if each.tensor]  # the numbers were settings
        seen = dict(zip(missing, given, strict=True)) if len(given) == len(missing) else {}
        for name in listed:
            if name in ends:
                facts.operands.append(Operand(name.rstrip("?"), *ends[name]))
            elif name in seen or (name in missing and _is_never_absent(facts)):
                data = self._data(facts, name, seen.get(name), [box for _, box in ends.values()])
                facts.operands.append(Operand(name, None, data))

    def _data(self, facts: NodeFacts, name: str, given: Given | None, others: list[Box]) -> Box:
        """The box of an operand that takes no gradient."""
        tensor, number = facts.held(name), facts.settings.get(name)
        if tensor is None and given and given.tensor and (same := given.tensor()) is not None:
            tensor = same if private.is_unchanged(same, given.writes) else None
        key = key_of(tensor)
        if key in self.by_key:
            return self.by_key[key]
        box = Box(f"c{len(self.graph.boxes)}", "", "constant", named=False, label="constant")
        self.graph.boxes.append(box)
        if tensor is not None and has_numbers(tensor):
            self.tensors[box] = tensor
            self.by_key[key] = box
            _take_layout(box, tensor)
        elif type(number) in (int, float):
            self.remembered[box] = Numbers(number)
        elif given:
            box.shape, self.remembered[box] = given.shape, Summarised(given.summary)
        else:
            box.name = "data"
            if facts.kind.op in BROADCASTING and len(facts.kind.operands) == 2:
                box.shape = _least_shape(others[0].shape, facts.boxes[0].shape)
                box.notes = ["shape inferred"] * bool(box.shape)
                box.name = "data" if box.shape else "constant"
        return box

    def _find_values(self) -> None:
        """Those that a node saved, and those that something still holds and has not changed."""
        for facts in self.nodes.values():
            savers: list[tuple[str, Box | None]] = [(name, box) for name, _, box in facts.operands]
            savers += [(name, facts.boxes.get(slot)) for name, slot in OWN_RESULTS.items()]
            for name, box in savers:
                if box and (tensor := facts.held(name)) is not None and has_numbers(tensor):
                    self.tensors.setdefault(box, tensor)
            tensor = facts.memo.still_written() if facts.memo else None
            if tensor is not None and has_numbers(tensor):
                self.tensors.setdefault(facts.boxes[0], tensor)
        for tensor in self.alive:
            is_fresh = tensor.requires_grad and private.is_unchanged(tensor, 0)
            if is_fresh and (box := self.by_key.get(key_of(tensor))):
                self.tensors.setdefault(box, tensor)

    def _find_what_ran(self) -> None:
        """A pass leaves its mark only on nodes that saved something, or that have a memo."""
        for facts in reversed(self._results):
            facts.ran |= facts.has("freed") or bool(facts.memo and facts.memo.gradients)
            for node, _ in facts.inputs if facts.ran else ():
                self.nodes[node].ran = True
        for facts in self._results:
            before = [self.nodes[node] for node, _ in facts.inputs if self.nodes[node].edges]
            if before and not facts.saved and not facts.memo:
                facts.ran |= all(each.ran for each in before)
            is_spent = facts.has("freed") or any(map(_is_freed, before))
            for box in facts.boxes.values():
                box.ran, box.freed = facts.ran, facts.ran and is_spent

    def _name_and_frame(self) -> None:
        names, parameters = self.user_names.of(self.by_key)
        for key, box in self.by_key.items():
            if key in names and not box.named:
                box.name, box.named = names[key], True
            box.parameter |= key in parameters
        self.in_variables = {box for box in self.graph.boxes if box.named}
        for box in self.graph.boxes:
            if box.kind == "constant" and not box.name and not box.shape:
                summary = self.value(box).summary  # a magnitude would make `x * 1j` read `x * |1|`
                box.kind, box.label = "number", ""
                box.name = "complex" if "complex" in summary else as_text(summary)
            elif box.kind == "leaf" and not box.name:
                box.name = "parameter" * isinstance(self.tensors[box], torch.nn.Parameter)
        results = self._results
        if calls := {facts: facts.memo.call for facts in results if facts.memo}:
            unknown = self.facts.keys() - self.tensors.keys() - self.remembered.keys()
            self.graph.notes += [INNER] * (bool(unknown) and len(calls) == len(results))
        else:
            calls = infer_calls(self.nodes, self.models) if private.HAS_ORDER else {}
            self.graph.notes += [BARE] * (bool(results) and private.CAN_REMEMBER)
        for facts in results:
            for box in facts.boxes.values():
                box.frame = self._frames.id_of(calls.get(facts))
                is_written = facts.memo and facts.memo.call.nodes == 1
                is_implicit = box.label == "t" and not (box.name or is_written)
                if is_implicit and (weight := facts.operands[0].box).named:
                    box.name = f"{weight.name}.T"
        name_results(replace(self.graph, edges=sorted(self.graph.edges, key=self._place_in_call)))
        place_inputs(self.graph, self.boxes)

    def _place_in_call(self, edge: Edge) -> int:
        """Edges are in minigrad's order, but a name is PyTorch's call, as in `addmm(c, a, b)`."""
        is_self = self.facts[self.boxes[edge.target]].kind.label in SELF_LAST and edge.position == 2
        return 0 if is_self else 1

    def value(self, box: Box) -> Any:
        """Its `Numbers`, or None if nothing has kept them."""
        tensor = self.tensors.get(box)
        return self.remembered.get(box) if tensor is None else lend(tensor)


def _op_and_label(facts: NodeFacts) -> tuple[str, str]:
    """A setting can make it other maths than its name says: `add(a, b, alpha=-3)` is no `a + b`."""
    if facts.is_scaled and facts.kind.same_rules:
        name = "scaled_" + ("addmm" if facts.kind.op == "linear" else facts.kind.op)
        return name, name
    if rounding := facts.settings.get("rounding_mode"):
        return f"{rounding}_div", f"{rounding}_div"
    return facts.kind.op, facts.kind.label


def _is_freed(facts: NodeFacts) -> bool:
    return next(iter(facts.boxes.values())).freed


def _is_never_absent(facts: NodeFacts) -> bool:
    return bool(facts.kind.operands) or facts.kind.op in ("concatenate", "stack")


def _edges_into(box: Box, facts: NodeFacts) -> Iterator[Edge]:
    op, shapes = facts.kind.op, [operand.box.shape for operand in facts.operands]
    for position, (name, index, operand) in enumerate(facts.operands):
        role = "input" if name == "self" else name  # as PyTorch's manual calls it
        role = ROLES[op][position] if op in ROLES and facts.kind.operands else role
        edge = Edge(operand.id, box.id, position, "constant", role * (len(shapes) > 1))
        if op == "linear":
            edge.role = ("left", "right", "bias")[position]
        if index is not None:
            # PyTorch's products never broadcast: `matmul` expands its operands first.
            spread = op in (*BROADCASTING, "broadcast_to") or (op, position) == ("linear", 2)
            wide = box.shape if spread else operand.shape
            edge.kind, edge.broadcast = "gradient", undoing(wide, operand.shape)
            if edge.broadcast:
                facts.broadcasts[index] = edge.broadcast
        yield edge


def _least_shape(other: Shape, result: Shape) -> Shape:
    """The smallest shape that broadcasts with `other` to give `result`."""
    padded = (0,) * (len(result) - len(other)) + other
    needed = [1 if size == full else full for size, full in zip(padded, result, strict=True)]
    return tuple(needed[next((i for i, size in enumerate(needed) if size != 1), len(needed)) :])


def _take_layout(box: Box, tensor: Any) -> None:
    box.shape, box.device = tuple(tensor.shape), str(tensor.device)
    box.dtype = str(tensor.dtype).removeprefix("torch.")


def _require_numbers(result: Any, facts: NodeFacts) -> None:
    if result.device.type == "meta":
        what, fix = "a meta tensor, which has no numbers", "Run the model on the CPU or a GPU."
    elif result.is_nested_tensor:
        what, fix = "a nested tensor", "Pad the batch to one shape."
    else:
        return
    raise TypeError(f"Pictures cannot show {what}, and {facts.name} in this graph has that. {fix}")
