"""What the current thread is doing: recording a graph or not, and inside which block.

PyTorch calls the first part grad mode. A `Mode` never changes: a `with` block swaps in an altered
copy, and puts the old one back.
"""

import functools
import inspect
import threading
from collections.abc import Callable
from typing import Any, NamedTuple


class Scope:
    """A labelled stretch of the forward pass: a module's call, a branch, one turn of a loop.

    Nodes point at theirs so that pictures can frame them. Gradients never depend on it.
    """

    __slots__ = ("details", "kind", "label", "order", "parent")

    def __init__(self, kind: str, label: str, order: int = 0, **details: Any) -> None:
        self.kind = kind
        self.label = label
        self.details = details
        parent: Scope | None = current.mode.scope
        self.parent = parent
        self.order: int = order if parent is None or order else parent.order  # see Node.order


class Mode(NamedTuple):
    grad_enabled: bool = True
    scope: Scope | None = None
    on_node: tuple[Callable[..., None], ...] = ()  # each is called with (node, output tensors)
    accumulator: str = "eager"
    detect_anomaly: bool = False
    tracer: Any = None  # set while `capture` writes a program


class _Current(threading.local):
    def __init__(self) -> None:  # runs once in each thread
        self.mode = Mode()
        self.outer: list[Mode] = []  # what each open `with` block will put back


current = _Current()


class switch:
    """Change some fields of the mode, for a `with` block or for each call of a function."""

    def __init__(self, **changes: Any) -> None:
        self._changes = changes

    def __enter__(self) -> None:
        current.outer.append(current.mode)
        current.mode = current.mode._replace(**self._changes)

    def __exit__(self, *exception: object) -> None:
        current.mode = current.outer.pop()

    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        @functools.wraps(function)
        def generate(*args: Any, **kwargs: Any) -> Any:
            # A generator runs after its call has returned, and must not yield inside the mode.
            generator, reply = function(*args, **kwargs), None
            while True:
                try:
                    with self:
                        item = generator.send(reply)
                except StopIteration as stop:
                    return stop.value
                reply = yield item

        return generate if inspect.isgeneratorfunction(function) else call


def no_grad() -> switch:
    """Record no graph in this `with` block, or in the function that this decorates."""
    return switch(grad_enabled=False)


def enable_grad() -> switch:
    """Record a graph again, inside `no_grad`."""
    return switch(grad_enabled=True)


def is_grad_enabled() -> bool:
    """Whether ops on this thread are being recorded."""
    return current.mode.grad_enabled
