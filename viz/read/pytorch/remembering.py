"""What a forward pass inside `viz.remember()` adds: values, lines, and the modules that ran.

A function mode sees each call into PyTorch, and leaves a memo on every node that the call made.
A memo holds summaries and weak references, so it keeps no tensor or module alive.
"""

import ast
import inspect
import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

import torch
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.overrides import TorchFunctionMode

from ....core.sites import Site
from ....nested import leaves
from ...model.summaries import Shape, Summary
from . import private
from .lending import has_numbers, lend
from .private import TorchNode, leaf_of

KEY = "minigrad.viz"  # in a node's `metadata`
WRITES_A_PART = ("setitem", "index_", "scatter", "put")  # how the names of such calls begin
ALWAYS_SUMMARISED = 1 << 12  # elements
LIBRARIES = ("torch.", "minigrad.")


@dataclass(eq=False)
class TorchCall:
    """One call of a module, or with no `module`, of a function such as `linear`."""

    label: str
    parent: "TorchCall | None"
    module: weakref.ref[Any] | None = None
    site: Site | None = None
    nodes: int = 0  # that a function made


class Given(NamedTuple):
    """An argument that takes no gradient. A plain number has no `tensor`."""

    tensor: weakref.ref[Any] | None
    writes: int
    shape: Shape
    summary: Summary


@dataclass
class Memo:
    call: TorchCall
    given: list[Given] = field(default_factory=list)  # if this is the call's only node
    leaf_writes: dict[int, int] = field(default_factory=dict)  # by edge, when the leaf was used
    values: dict[int, Summary] = field(default_factory=dict)  # by result
    gradients: dict[int, Summary] = field(default_factory=dict)  # likewise, of the latest pass
    writes: dict[int, int] = field(default_factory=dict)  # likewise, when the value was kept
    changed: set[int] = field(default_factory=set)  # the results that were used with another value
    written: tuple[weakref.ref[Any], int] | None = None  # in place of a value: a tensor, its writes
    only_looking: bool = False

    def keep_gradients(self, gradients: tuple[Any, ...]) -> None:
        for slot, gradient in enumerate(() if self.only_looking else gradients):
            if gradient is None or has_numbers(gradient):
                self.gradients[slot] = lend(gradient).summary

    def still_written(self) -> Any:
        """The tensor that this node wrote a part of, if it exists and has not changed since."""
        if self.written and (tensor := self.written[0]()) is not None:
            return tensor if private.is_unchanged(tensor, self.written[1]) else None
        return None


def memo_of(node: TorchNode) -> Memo | None:
    return node.metadata.get(KEY)


@contextmanager
def remembering() -> Iterator[None]:
    mode = _Remember()
    with (
        register_module_forward_pre_hook(mode.enter_module),
        register_module_forward_hook(mode.leave_module, always_call=True),
        mode,
    ):
        yield


class _Remember(TorchFunctionMode):  # type: ignore[misc]
    def __init__(self) -> None:
        self._thread = threading.get_ident()  # a mode belongs to one thread, but hooks to all
        self._module: TorchCall | None = None
        # Custom functions that may await a memo: by sequence, then by the code of their `forward`.
        self._functions: dict[int, dict[CodeType, TorchCall]] = {}

    def _is_ours(self) -> bool:
        return not torch.compiler.is_compiling() and threading.get_ident() == self._thread

    def enter_module(self, module: Any, inputs: Any) -> None:
        if self._is_ours():
            site = _user_site(sys._getframe(1))
            self._module = TorchCall(type(module).__name__, self._module, weakref.ref(module), site)

    def leave_module(self, module: Any, inputs: Any, result: Any) -> None:
        if self._is_ours() and (call := self._module) and call.module and call.module() is module:
            with private.unobserved():
                self._meet_functions(leaves(result))
            self._module = call.parent

    def __torch_function__(
        self, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if not self._is_ours():
            return function(*args, **kwargs or {})
        with private.unobserved():
            self._meet_functions(arguments := leaves([args, kwargs]))
            changed = [*_changed(arguments)]
        first, user = private.next_sequence(), _user_frame(sys._getframe(1))
        relay = FunctionType(_relay_at(user.f_code.co_filename, user.f_lineno), user.f_globals)
        result = relay(function, args, kwargs or {})
        if private.next_sequence() > first:
            name = getattr(function, "__name__", "call").strip("_")
            call = TorchCall(name, self._module, site=_user_site(user))
            with private.unobserved():
                _leave_memos(call, first, arguments, leaves(result))
            for memo, slot in changed:
                memo.changed.add(slot)
        elif not torch.is_grad_enabled() and first - 1 not in self._functions:
            self._notice_function(first - 1)
        return result

    def _notice_function(self, sequence: int) -> None:
        """A mode is not shown `Function.apply`, but only the ops that its `forward` runs."""
        calls = self._functions[sequence] = {}
        frame = sys._getframe(1)
        while caller := frame.f_back:
            if frame.f_code.co_name == "forward":
                call = TorchCall("apply", self._module, site=_user_site(caller))
                calls.setdefault(frame.f_code, call)
            frame = caller

    def _meet_functions(self, things: list[Any]) -> None:
        """So its node gets a memo when its result is next seen."""
        for each in things if self._functions else ():
            node = node_of(each) if isinstance(each, torch.Tensor) else None
            if node is not None and (function := private.function_of(node)):
                code: Any = getattr(inspect.unwrap(function.forward), "__code__", None)
                if call := self._functions.pop(private.sequence(node), {}).get(code):
                    _add_memo(node, call)
                _keep_value(each)


def node_of(tensor: Any) -> TorchNode:
    """Its `grad_fn`, or None for a view that PyTorch refuses to use since its base was changed."""
    try:
        return tensor.grad_fn
    except RuntimeError:
        return None


def _leave_memos(call: TorchCall, first: int, arguments: list[Any], results: list[Any]) -> None:
    # A write gives a new node to its first argument, or to the base of that.
    made = [each for each in (*results, *arguments[:1]) if isinstance(each, torch.Tensor)]
    bases = [base for each in made if (base := private.base_of(each)) is not None]
    partly_written = {*map(id, bases + arguments[:1] * call.label.startswith(WRITES_A_PART))}
    made += bases
    stack, memos = [*map(node_of, made)], []
    while stack:
        node = stack.pop()
        if node is None or leaf_of(node) is not None or memo_of(node):
            continue
        if private.sequence(node) >= first:
            memos.append(_add_memo(node, call))
            stack += [operand for operand, _ in node.next_functions]
    for tensor in made:
        if not (node := node_of(tensor)) or private.sequence(node) < first:
            continue
        if id(tensor) not in partly_written or tensor.numel() <= ALWAYS_SUMMARISED:
            _keep_value(tensor)
        elif memo := memo_of(node):  # a loop that fills its rows must not read them all each time
            memo.written = weakref.ref(tensor), private.writes(tensor)
    if len(memos) == 1:
        memos[0].given = [given for each in arguments if (given := _given(each))]


def _add_memo(node: TorchNode, call: TorchCall) -> Memo:
    memo = node.metadata[KEY] = Memo(call)
    call.nodes += 1
    for index, (operand, _) in enumerate(node.next_functions):
        if operand is not None and (leaf := leaf_of(operand)) is not None:
            memo.leaf_writes[index] = private.writes(leaf)
    node.register_prehook(memo.keep_gradients)
    return memo


def _keep_value(tensor: Any) -> None:
    memo = memo_of(tensor.grad_fn)
    if memo and tensor.output_nr not in memo.values and has_numbers(tensor):
        memo.values[tensor.output_nr] = lend(tensor).summary
        memo.writes[tensor.output_nr] = private.writes(tensor)


def _changed(arguments: list[Any]) -> Iterator[tuple[Memo, int]]:
    """The results among them that were written to and got no new node, as under no_grad."""
    for x in arguments:
        if isinstance(x, torch.Tensor) and (writes := private.writes(x)):
            memo = memo_of(node) if (node := node_of(x)) else None
            if memo and memo.writes.get(x.output_nr, writes) != writes:
                yield memo, x.output_nr


def _given(argument: Any) -> Given | None:
    if type(argument) in (int, float):
        return Given(None, 0, (), lend(torch.tensor(argument, dtype=torch.float64)).summary)
    is_data = isinstance(argument, torch.Tensor) and not argument.requires_grad
    if not (is_data and has_numbers(argument)):
        return None
    shape = tuple(argument.shape)
    return Given(weakref.ref(argument), private.writes(argument), shape, lend(argument).summary)


@lru_cache(maxsize=4096)
def _relay_at(file: str, line: int | None) -> CodeType:
    """Code that only passes a call on, and says that it stands on this line of the user's.

    A warning names the line that called the function, which would otherwise be one of ours.
    """
    tree = ast.parse("lambda function, args, kwargs: function(*args, **kwargs)", mode="eval")
    for node in ast.walk(tree):  # with no columns, so that a traceback underlines nothing
        vars(node).update(lineno=line or 1, end_lineno=line or 1, col_offset=-1, end_col_offset=-1)
    return eval(compile(tree, file, "eval")).__code__.replace(co_name="<viz.remember>")


def _user_site(caller: FrameType) -> Site:
    user = _user_frame(caller)
    return user.f_code, user.f_lasti


def _user_frame(caller: FrameType) -> FrameType:
    """The nearest one outside PyTorch and minigrad."""
    while caller.f_back and str(caller.f_globals.get("__name__")).startswith(LIBRARIES):
        caller = caller.f_back
    return caller
