"""Frames for modules, and for calls such as `linear` that make several nodes.

Inside `viz.remember()` the calls were seen. Otherwise they are worked out from who owns each
parameter: a node that uses one is in that module, and a node between two others is in the module
that holds both.
"""

import weakref
from collections import Counter, defaultdict
from itertools import pairwise
from typing import Any

from torch import nn

from ...model.graph import Frame
from ..nesting import NestedFrames
from .nodes import NodeFacts
from .private import TorchNode
from .remembering import TorchCall

NEVER_CALLED = (nn.ModuleList, nn.ModuleDict, nn.ParameterList, nn.ParameterDict)

Chain = tuple[Any, ...]  # modules or calls, each within the one before it


def models_of(leaves: list[Any], modules: list[Any]) -> list[Any]:
    """The outermost modules that hold any of these, the largest first."""
    wanted = set(map(id, leaves))
    inner = {id(child) for module in modules for child in nn.Module.children(module)}
    outermost = (module for module in modules if id(module) not in inner)
    held = [(len(wanted.intersection(map(id, nn.Module.parameters(m)))), m) for m in outermost]
    return [module for count, module in sorted(held, key=lambda pair: -pair[0]) if count]


def infer_calls(nodes: dict[TorchNode, NodeFacts], models: list[Any]) -> dict[NodeFacts, TorchCall]:
    """The innermost call of a module that each node belongs to, for those that are in one."""
    owners = _owners(models)
    results = [facts for facts in nodes.values() if facts.leaf is None]
    calls: dict[NodeFacts, Chain] = {}
    stack: Chain = ()
    first_used: dict[TorchCall, int] = {}  # the first parameter that each call used
    uses, between = Counter[int](), list[NodeFacts]()
    for facts in results:
        leaves = (id(nodes[node].leaf) for node, _ in facts.inputs)
        key = next((key for key in leaves if key in owners), None)
        if key is None:
            between.append(facts)
            continue
        chain = owners[key][uses[key] % len(owners[key])]  # tied weights go to each owner in turn
        uses[key] += 1
        kept = 0
        for call, module in zip(stack, chain, strict=False):
            again = first_used[call] == key and len(owners[key]) == 1
            if module_of(call) is not module or (again and _uses_once(chain[kept:], key)):
                break
            kept += 1
        stack = stack[:kept]
        calls |= dict.fromkeys(between, stack)
        for module in chain[kept:]:
            outer = stack[-1] if stack else None
            stack += (TorchCall(type(module).__name__, outer, weakref.ref(module)),)
            first_used[stack[-1]] = key
        calls[facts], between = stack, []
    _widen_layers(results, nodes, calls)
    _finish_recurrences(results, calls)
    _group_products(results, nodes, calls)
    _name_masks(results)
    return {facts: chain[-1] for facts, chain in calls.items() if chain}


def _uses_once(chain: Chain, key: int) -> bool:
    """Whether a second use of this parameter proves a second call of the chain's first module.

    It does only for PyTorch's own layers. The user's `forward` may hold a loop, as an RNN's does.
    """
    if any(isinstance(module, nn.RNNBase) or not _is_built_in(module) for module in chain):
        return False
    members = nn.Module.named_parameters(chain[0], remove_duplicate=False)
    return sum(id(parameter) == key for _, parameter in members) == 1


def _is_built_in(module: Any) -> bool:
    return type(module).__module__.startswith("torch.nn.")


def _owners(models: list[Any]) -> dict[int, list[Chain]]:
    """For each parameter, the modules from the model down to each one that has it as its own."""
    owners: dict[int, list[Chain]] = {}
    for model in models:
        found: dict[int, list[Chain]] = defaultdict(list)
        chains: dict[str, Chain] = {}
        for path, module in nn.Module.named_modules(model):
            above = chains[path.rpartition(".")[0]] if path else ()
            chains[path] = chain = above + (module,) * (not isinstance(module, NEVER_CALLED))
            for parameter in nn.Module.parameters(module, recurse=False) if chain else ():
                found[id(parameter)].append(chain)
        owners = found | owners
    return owners


def _widen_layers(
    results: list[NodeFacts], nodes: dict[TorchNode, NodeFacts], calls: dict[NodeFacts, Chain]
) -> None:
    """`linear` makes a batch into one matrix, transposes the weight, multiplies, and reshapes."""
    for at, facts in enumerate(results):
        if facts.kind.label != "t" or not calls.get(facts):
            continue
        near = results[max(at - 1, 0) : at + 4]
        products = (each for each in near if each.kind.label in ("addmm", "mm"))
        product = next((each for each in products if (facts.node, 0) in each.edges), None)
        if product is None or not isinstance(module_of(calls[facts][-1]), nn.Linear):
            continue
        calls[product] = calls[facts]
        after = [e for e in near if e.kind.op == "reshape" and e.inputs == [(product.node, 0)]]
        before = [nodes[node] for node, _ in product.inputs if nodes[node].kind.op == "reshape"]
        if after and len(after[0].boxes[0].shape) != 2:
            calls |= dict.fromkeys([*after, *(e for e in before if e in near)], calls[facts])


def _finish_recurrences(results: list[NodeFacts], calls: dict[NodeFacts, Chain]) -> None:
    """An RNN goes on after its last use of a weight, until it has stacked all that it returns."""
    chain: Chain = ()
    tail: list[NodeFacts] = []
    inside: set[TorchNode] = set()
    for facts in results:
        label = facts.kind.label
        if (own := calls.get(facts)) and isinstance(layer := module_of(own[-1]), nn.RNNBase):
            chain, tail, unrolled = own, [], label in ("t", "addmm", "mm")
            extras = ["cat"] * layer.bidirectional + ["transpose"] * layer.batch_first
            endings = ["stack"] * 3 + extras
            inside.add(facts.node)
        elif chain and unrolled and label != "stack":
            tail.append(facts)
        elif chain and label in endings and (unrolled or inside >= {n for n, _ in facts.inputs}):
            endings.remove(label)
            calls |= dict.fromkeys([*tail, facts], chain)
            inside.update(each.node for each in (*tail, facts))
            tail, unrolled = [], False
        else:
            chain = ()


def _name_masks(results: list[NodeFacts]) -> None:
    """Dropout leaves only a product, with a mask in which all that is not 0 is 1 / (1 - p)."""
    for facts in results:
        mask = facts.held("other") if facts.kind.label == "mul" else None
        if mask is None or mask.requires_grad or not mask.is_floating_point() or not mask.numel():
            continue
        kept = mask.max()
        if kept > 1 and ((mask == 0) | (mask == kept)).all() and not mask.all():
            facts.operands[1].box.name = facts.operands[1].box.name or "mask"


def _group_products(
    results: list[NodeFacts], nodes: dict[TorchNode, NodeFacts], calls: dict[NodeFacts, Chain]
) -> None:
    """`@` on batches expands and reshapes each operand, multiplies, and reshapes the result."""
    for product, last in pairwise(results):
        labels = product.kind.label, last.kind.label
        if labels != ("bmm", "unsafe_view") or last.inputs != [(product.node, 0)]:
            continue
        inside = [product, last]
        for node, _ in product.inputs:
            path = [nodes[node]]
            while path[-1].kind.op in ("reshape", "clone") and len(path) < 3:
                path.append(nodes[path[-1].inputs[0][0]])
            inside += path * (path[-1].kind.label == "expand")
        around = calls.get(product, ())
        call = TorchCall("matmul", around[-1] if around else None, nodes=len(inside))
        calls |= dict.fromkeys(inside, (*around, call))


class CallFrames(NestedFrames):
    def _is_drawn(self, call: TorchCall, around: Frame | None) -> bool:
        """A layer such as Linear is one call of a function, and needs no second border."""
        in_layer = around is not None and around.built_in and not _has_parts(call.parent)
        return call.module is not None or (call.nodes > 1 and not in_layer)

    def _describe(self, frame: Frame, call: TorchCall) -> None:
        # Attention's last Linear has this before its name.
        frame.label = frame.title = call.label.removeprefix("NonDynamicallyQuantizable")
        if call.site:
            frame.source = self._lines(call.site)
        frame.built_in = call.module is None or _is_built_in(call.module())
        if (module := module_of(call)) is not None:
            frame.module = call.module
            self._name_module(frame, module, module_of(call.parent))


def module_of(call: TorchCall | None) -> Any:
    return call.module() if call and call.module else None


def _has_parts(call: TorchCall | None) -> bool:
    module = module_of(call)
    return module is not None and next(nn.Module.children(module), None) is not None
