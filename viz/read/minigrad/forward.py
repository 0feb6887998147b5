"""A real run of `func.jvp` as records.

Forward mode makes no graph, so this notes a node for each op that it hears of, beside the engine's
own values. Nothing that `f` can see is changed.
"""

import inspect
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import ref

from ....autograd.user_code import user_callers
from ....core.devices import NUMBERS, is_array
from ....core.meta import AutogradMeta, Notes
from ....core.modes import current
from ....core.node import Node, Plan
from ....core.sites import Site
from ....core.tensor import Tensor
from ....func.forward import Pushed, watched_jvp
from ....nested import leaves
from ....nn.module import Module
from ...model.graph import NOWHERE, Box, Limit, SourceLine
from ...model.numbers import Numbers
from ...model.summaries import NOT_KEPT, NOT_YET
from ...model.tangents import ForwardRun, TangentStep
from ..variables import caller_line, source_line
from .filling import fill_result
from .lending import summarise
from .outline import Outline
from .terms import kept, step_of


def read_forward(f: Callable[..., Any], primals: Any, tangents: Any, limit: Limit) -> ForwardRun:
    if not callable(f):
        raise TypeError(
            f"forward_stepper takes a function, not a {type(f).__name__}, because forward mode "
            "runs with it: viz.forward_stepper(f, (x,), (v,))."
        )
    if current.mode.tracer is not None:
        raise RuntimeError("forward_stepper needs numbers. Call it outside capture and vmap.")
    heard, outputs, error = _Listener(limit), [], None

    def watched(*args: Any) -> Any:
        heard.start(f, args)
        return f(*args)

    try:
        ys, dys, _ = watched_jvp(watched, primals, tangents, heard.hear)
        outputs = [(heard.noted(y), kept(d)) for y, d in zip(leaves(ys), leaves(dys), strict=True)]
    except Exception as raised:
        if not heard.inputs:  # jvp refused its arguments
            raise
        error = raised
    limit.check(len(heard.real))  # if this is what stopped f, it is no step

    moving = {*heard.inputs, *(meta for _, _, made in heard.steps for meta in made)}
    ends = [meta for meta, _ in outputs] or [m for m in heard.real if m in moving][-1:]
    outline = _Noted(heard.real, ends[0], limit, [*heard.inputs, *moving, *ends])
    outline.finish(moving)
    ids = outline.ids
    for step, operands, made in heard.steps:
        step.operands = [ids.get(meta, "") for meta in operands]
        step.made = {ids[meta]: tangent for meta, tangent in made.items()}
    name = str(getattr(f, "__name__", type(f).__name__)).replace("<lambda>", "f")
    inputs = {ids[meta]: tangent for meta, tangent in heard.inputs.items()}
    steps = [step for step, _, _ in heard.steps]
    results = [(ids[meta], tangent) for meta, tangent in outputs]
    return ForwardRun(name, outline.graph, inputs, steps, results, error, _raised_at(error))


class _Listener:
    """`real` has the engine's metadata for each value that was noted, if it is a tensor."""

    def __init__(self, limit: Limit) -> None:
        self.real: dict[AutogradMeta, AutogradMeta | None] = {}
        self.inputs: dict[AutogradMeta, Numbers] = {}
        self.steps: list[tuple[TangentStep, list[Any], dict[AutogradMeta, Numbers]]] = []
        self._latest: dict[AutogradMeta, tuple[AutogradMeta, int | None]] = {}
        self._limit = limit

    def start(self, f: Callable[..., Any], args: tuple[Any, ...]) -> None:
        for name, x in _named_inputs(f, args):
            meta = self._note(x, _node(None, [], [], {}), moves=True)
            meta.name, self.inputs[meta] = name, kept(current.mode.tangents[-1][x._meta])

    def hear(self, pushed: Pushed) -> None:
        written = pushed.operands[0] if pushed.settings.get("in_place") else None
        operands = [self.noted(x, x is written) for x in pushed.operands]
        edges = [at for at, tangent in enumerate(pushed.operand_tangents) if tangent is not None]
        node, made = _node(pushed.op, operands, edges, pushed.settings), {}
        for slot, (y, dy) in enumerate(zip(pushed.outputs, pushed.output_tangents, strict=True)):
            meta = self._note(y, node, moves=dy is not None)
            meta.slot = slot
            if dy is not None:
                made[meta] = kept(dy)
        if made:
            self.steps.append((step_of(pushed, source_line(node.site)), operands, made))
        self._limit.check(len(self.real))

    def noted(self, x: Any, overwritten: bool = False) -> Any:
        """What stands for an operand. One that no op of f has made is a constant."""
        if x is None or isinstance(x, NUMBERS):
            return 0 if x is None else x
        if not isinstance(x, Tensor):
            meta = self._note(Tensor(x), None)
            meta.notes = meta.notes._replace(copied_from=ref(x) if is_array(x) else None)
            return meta
        known, writes = self._latest.get(x._meta, (None, -1))
        if writes in (None, x._meta.version.count):
            return known
        meta = self._note(x, None)
        if overwritten:  # by the op that has just run
            before = x._meta.value
            meta.value = None
            meta.array = lambda: None  # type: ignore[assignment]
            meta.notes = Notes(summary=None if before is None else summarise(before))
        return meta

    def _note(self, x: Tensor, node: Node | None, moves: bool = False) -> AutogradMeta:
        meta = AutogradMeta(x._data, node)
        meta.notes, self.real[meta] = Notes(summary=summarise(x._data)), x._meta
        # A write to a value with no tangent is no op, so only its count tells of it.
        self._latest[x._meta] = meta, None if moves else x._meta.version.count
        return meta


class _Noted(Outline):
    """The graph of the noted values, which go by the names of the real ones."""

    def __init__(self, real: dict[Any, Any], root: Any, limit: Limit, others: list[Any]) -> None:
        self._real = real
        self._several = {meta.node for meta in real if meta.slot}
        super().__init__(root, limit, others, partial(_line_at, caller_line()))

    def names_of(self, metas: Collection[AutogradMeta]) -> tuple[dict[Any, str], set[Any]]:
        found, parameters = super().names_of([*metas, *(self._real[meta] for meta in metas)])
        names = {m: name for m in metas if (name := found.get(m) or found.get(self._real[m]))}
        return names, {meta for meta in metas if self._real[meta] in parameters}

    def _describe(self, box: Box, meta: AutogradMeta) -> None:
        super()._describe(box, meta)
        box.part = meta.slot if meta.node in self._several else None

    def finish(self, moving: set[AutogradMeta]) -> None:
        """Fill each box, and take out what is said only of a backward pass."""
        for meta, name in self.ids.items():
            box = self.boxes[name]
            if box.kind == "result" and meta.node:
                fill_result(box, meta, meta.node, False)
            box.label = "input" if box.kind == "leaf" else box.label
            box.value = meta.notes.summary or NOT_KEPT
            box.gradient = NOT_YET if meta in moving else None
        for edge in self.graph.edges:
            edge.broadcast = ""
            if edge.kind == "gradient" and self.boxes[edge.target].gradient is None:
                edge.kind = "constant"


def _line_at(call: SourceLine, site: Site) -> SourceLine:
    """If f is a module, its ops have only the line that made the stepper, which names none."""
    line = source_line(site)
    return call._replace(span=None) if line == call or line.file == __file__ else line


def _node(op: Any, operands: list[Any], edges: list[int], settings: Any) -> Node:
    caller = next(user_callers())
    site = caller.f_code, caller.f_lasti
    return Node(op, operands, Plan(edges), settings, site, current.mode.scope)


def _named_inputs(f: Any, args: tuple[Any, ...]) -> list[tuple[str, Tensor]]:
    """Each tensor under its parameter's name: `x`, `params['w']` or `args[0]`."""
    named: dict[str, Any] = {"args": args}
    with suppress(TypeError, ValueError):  # f has no signature, or will refuse these itself
        named = inspect.signature(f.forward if isinstance(f, Module) else f).bind(*args).arguments
    return [pair for name, value in named.items() for pair in _inside(name, value)]


def _inside(name: str, value: Any) -> list[tuple[str, Tensor]]:
    if isinstance(value, Tensor):
        return [(name, value)]
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return [pair for key, item in items for pair in _inside(f"{name}[{key!r}]", item)]


def _raised_at(error: Exception | None) -> SourceLine:
    """The last line of the user's that it came through."""
    line, trace = NOWHERE, error and error.__traceback__
    while trace:
        if not str(trace.tb_frame.f_globals.get("__name__")).startswith("minigrad."):
            line = source_line((trace.tb_frame.f_code, trace.tb_lasti))
        trace = trace.tb_next
    return line
