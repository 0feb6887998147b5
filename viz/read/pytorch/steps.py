"""A watched pass as records, with the ready queue and the memory that each step frees."""

import bisect
from collections import Counter
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch

from ...model.steps import NodeStep, PassSteps, Sent
from ..untouched import UsersRules
from .lending import has_numbers, lend
from .nodes import NodeFacts
from .outline import TorchOutline
from .probing import probe_for, watch_rules
from .rules import explain
from .watching import HookedPass, NodeRun

QUEUE_SHOWN = 8
KEEP_THEM = (
    "To step through this graph, call viz.stepper before backward(), or use "
    "backward(retain_graph=True)."
)


def read_pass(
    outline: TorchOutline, output: Any, gradient: Any, whole: Collection[str] = ()
) -> PassSteps:
    seed, nodes = _seed_for(output, gradient), outline.nodes
    edges = (edge for facts in nodes.values() for edge in facts.inputs)
    expected = Counter(nodes[node].boxes[slot].id for node, slot in edges)
    expected[outline.output.id] = 1
    siblings = [[box.id for box in facts.boxes.values()] for facts in nodes.values()]
    results = {box: boxes for boxes in siblings for box in boxes}
    freed = any(facts.has("freed") for facts in nodes.values())
    steps = _steps(outline, output, seed, whole)
    return PassSteps(
        lend(seed), dict(expected), results, steps, "PyTorch's", freed, leaves_first=True
    )


def _seed_for(output: Any, gradient: Any) -> Any:
    if gradient is None:
        if output.numel() != 1:
            raise ValueError(
                f"The output has shape {tuple(output.shape)}, so the pass needs a gradient to "
                "start from. Pass gradient=, or reduce the output with .sum() or .mean()."
            )
        return torch.ones_like(output)
    seed = torch.as_tensor(gradient, dtype=output.dtype, device=output.device).detach()
    if seed.shape != output.shape:
        raise ValueError(
            f"The gradient has shape {tuple(seed.shape)}, but the output has shape "
            f"{tuple(output.shape)}. Give it the output's shape."
        )
    return seed.clone()


def _steps(
    outline: TorchOutline, output: Any, seed: Any, whole: Collection[str]
) -> Iterator[NodeStep]:
    """The steps as they ran. A leaf's comes once its gradient is complete, as in `backward()`."""
    rules = UsersRules()
    own = {facts: watch_rules(facts, rules) for facts in outline.nodes.values()}
    nodes, runs = outline.nodes, HookedPass(outline, output, seed, whole).runs
    waits = Counter(nodes[node] for facts in nodes.values() for node, _ in facts.inputs)
    turn = {facts: number for number, facts in enumerate(runs)}
    memory = {facts: _saved_memory(facts) for facts in nodes.values()}
    savers = Counter(key for each in memory.values() for key in each)
    # A leaf, data, or a tensor that the user has a name for outlives the pass.
    for box, tensor in outline.tensors.items():
        if box.kind != "result" or box in outline.in_variables or box is outline.output:
            savers.update(_memory_of(tensor).keys())

    def priority(facts: NodeFacts) -> tuple[bool, float, int]:
        return not facts.edges, -turn.get(facts, np.inf), facts.sequence

    ready = [outline.facts[outline.output]]  # the next is last
    while ready:
        if (run := runs.get(facts := ready.pop())) is None:
            continue  # a leaf of a pass that failed
        step = _record(run)
        step.probe = None if run.error else partial(probe_for, outline, facts, own[facts])
        for node, _ in () if run.error else facts.inputs:
            waits[nodes[node]] -= 1
            if not waits[nodes[node]]:
                bisect.insort(ready, nodes[node], key=priority)
        head = reversed(ready[-QUEUE_SHOWN:])
        step.ready = [[box.id for box in each.boxes.values()] for each in head]
        step.ready_count = len(ready)
        savers.subtract(memory[facts].keys())
        step.freed_bytes = sum(size for key, size in memory[facts].items() if not savers[key])
        yield step
        if run.error:
            return


def _record(run: NodeRun) -> NodeStep:
    facts = run.facts
    boxes = [box.id for box in facts.boxes.values()]
    step = NodeStep(boxes, run.received, run.before_hooks, error=run.error)
    step.op, step.grad_after = facts.name.rpartition("::")[2], run.grad_after
    if not facts.edges:
        return step
    with np.errstate(all="ignore"):
        step.about, rules, step.arguments = explain(facts)
    edges = [(e.edge, at) for at, e in enumerate(facts.operands) if e.edge is not None]
    for index, position in sorted(edges) if run.error is None else ():
        (name, rule), gradient = rules[position], run.sent[index]
        raw = run.raw.get(index, gradient)
        sent = Sent(facts.operands[position].box.id, position, name, rule, gradient, raw)
        sent.broadcast, sent.total = facts.broadcasts.get(index, ""), run.totals[index]
        step.sent.append(sent)
    if run.error is not None:
        step.unfinished = list(dict.fromkeys(rules[position][1] for _, position in edges))
        if facts.has("freed"):
            run.error.add_note(KEEP_THEM)
    return step


def _saved_memory(facts: NodeFacts) -> dict[Any, int]:
    held = (saved.tensor for saved in facts.saved.values() if saved.state == "held")
    return {key: size for tensor in held for key, size in _memory_of(tensor).items()}


def _memory_of(tensor: Any) -> dict[Any, int]:
    """Its size in bytes, under a key that its views share."""
    if tensor.layout != torch.strided or not has_numbers(tensor):
        return {}
    storage = tensor.untyped_storage()
    return {(storage.device, storage.data_ptr()): storage.nbytes()}
