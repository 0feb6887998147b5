"""The modes that users switch, as `with` blocks and as decorators, and the wrapping of ops."""

import functools
import inspect
import threading
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast

from ..core.accumulators import ACCUMULATORS
from ..core.modes import add_setting, current
from ..core.node import Node
from ..core.tensor import Tensor
from ..nested import as_tuple

Decorated = TypeVar("Decorated", bound=Callable[..., Any])

# What the engine must know of the transforms, which set these while they run.
add_setting("tracer", None)  # of `capture`, `compile` or `vmap`: it writes the ops down
add_setting("tangents", ())  # of each `jvp`, outermost first: a table by the values' metadata
add_setting("transform_began", None)  # of the outermost one that differentiates, on the clock
add_setting("numpy_code", False)  # whether the function was given only arrays

# A traced function starts with this as `grad_enabled`. It is true, so that the program can be
# differentiated, but `is_grad_enabled` can tell that the real answer is the caller's.
AS_CALLED = 1


def has_tangent(tensor: Tensor) -> bool:
    """Whether a running `jvp` would lose something if this tensor became plain numbers."""
    return any(tensor.autograd_meta in table for table in current.mode.tangents)


class switch:
    """Change some of the mode's settings, for a `with` block or for each call of a function."""

    def __init__(self, **changes: Any) -> None:
        self.changes = changes
        self._open: dict[int, list[dict[str, Any]]] = {}  # by thread: what each block must undo

    def __enter__(self) -> None:
        self._open.setdefault(threading.get_ident(), []).append(self._before())
        vars(current.mode).update(self.changes)

    def __exit__(self, *exception: object) -> None:
        if blocks := self._open.get(threading.get_ident()):  # another thread may close a generator
            vars(current.mode).update(blocks.pop())

    def run(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Call the function. An interrupt can stop `__exit__` as it starts, but not this undo."""
        settings, before = vars(current.mode), self._before()
        try:
            settings.update(self.changes)
            return function(*args, **kwargs)
        finally:
            settings.update(before)

    def _before(self) -> dict[str, Any]:
        return {name: getattr(current.mode, name) for name in self.changes}

    def __call__(self, function: Decorated) -> Decorated:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            return self.run(function, *args, **kwargs)

        @functools.wraps(function)
        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # A generator runs after its call has returned, and must not yield inside the mode.
            generator = function(*args, **kwargs)
            resume, reply = generator.send, None
            while True:
                try:
                    item = self.run(resume, reply)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, reply = generator.send, (yield item)
                except BaseException as error:  # throw() or close(): its clean-up needs the mode
                    resume, reply = generator.throw, error

        return cast(Decorated, generate if inspect.isgeneratorfunction(function) else call)


def no_grad(function: Callable[..., Any] | None = None, /) -> switch:
    """Record no graph in this `with` block, or in the function that this decorates.

    It holds for one thread. If you interrupt a cell just as the block ends, recording can stay off:
    `set_grad_enabled(True)` turns it on again.
    """
    block: Any = switch(grad_enabled=False)
    return block if function is None else block(function)


def enable_grad(function: Callable[..., Any] | None = None, /) -> switch:
    """Record a graph again inside `no_grad`, as a `with` block or a decorator."""
    block: Any = switch(grad_enabled=True)
    return block if function is None else block(function)


class set_grad_enabled(switch):
    """Turn recording on or off from now on. As a `with` block or a decorator, only inside it."""

    def __init__(self, mode: bool) -> None:
        if not isinstance(mode, bool):
            raise TypeError(f"set_grad_enabled takes True or False, not {mode!r}.")
        super().__init__(grad_enabled=mode)
        super().__enter__()

    def __enter__(self) -> None:
        if not any(self._open.values()):  # the first time, making this object has done it
            super().__enter__()

    def __call__(self, function: Decorated) -> Decorated:
        self.__exit__()
        return super().__call__(function)


def is_grad_enabled() -> bool:
    """Whether ops on this thread are being recorded."""
    mode = current.mode
    if mode.grad_enabled is AS_CALLED and mode.tracer is not None:
        return mode.tracer.callers_grad_mode()
    return bool(mode.grad_enabled)


def use_accumulator(kind: str) -> switch:
    """Sum gradients with the "eager" or the "sorted" accumulator in this `with` block.

    A value that was used several times gets several gradients. "eager", the default, adds each as
    it arrives, and holds one sum. "sorted" holds them all, and then adds them with the latest op
    first and ties by input slot, so its sum has the same bits in any order of arrival. The backward
    loop itself runs the latest op first, so within one pass the two nearly always agree.

    Both add into a buffer that they own, and never change a borrowed one. A leaf sums this pass on
    its own, runs its hooks, and only then adds the result to `.grad`.
    """
    if kind not in ACCUMULATORS:
        raise ValueError(f"There is no {kind!r} accumulator. Choose 'eager' or 'sorted'.")
    return switch(accumulator=kind)


def on_node(callback: Callable[[Node, tuple[Tensor, ...]], None]) -> switch:
    """Wrap the forward seam, so that `callback` hears of each new node and its results."""
    inner = current.mode.apply

    def apply(*call: Any) -> Any:
        result = inner(*call)
        if node := node_behind(result):
            callback(node, as_tuple(result))
        return result

    return switch(apply=apply)


def node_behind(result: Any) -> Node | None:
    """The node that an op recorded, if it did."""
    return next((output._meta.node for output in as_tuple(result) if output._meta.node), None)
