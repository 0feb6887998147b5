"""What `mg.compile` adds to capture: it follows writes to closed-over tensors."""

from collections.abc import Callable
from typing import Any
from weakref import ref

from ..autograd.views import place_now
from ..core.tensor import Tensor, wrap
from ..program.ir import Block, Variable
from ..program.program import Capturer, Update


class WritingCapturer(Capturer):
    caller = "compile"

    def __init__(self) -> None:
        super().__init__(Block())
        self._written: dict[int, tuple[Tensor, Variable, Callable[[], None]]] = {}

    def trace(self, function: Callable[[], Any]) -> Any:
        def run() -> Any:
            results = function()
            self.outside_updates = [
                Update(variable, self.variable(tensor), False)
                for tensor, variable, _ in self._written.values()
            ]
            return results

        try:
            return super().trace(run)
        finally:
            for _, _, restore in self._written.values():
                restore()

    def begin_write(self, base: Tensor) -> None:
        """Let the function write to a tensor that it closes over, and undo that afterwards."""
        can_undo = id(base) in self._written or (base.is_leaf and base._view is None)
        if self.maker(base) is not None or len(self.open) > 1 or not can_undo:
            return super().begin_write(base)
        variable, before = self.variable(base), base._data.copy()
        self.examples[variable] = wrap(before)
        if id(base) in self._written:
            return None
        kind, version, place = type(base), base._meta.version, place_now(ref(base))
        count, sequence = version.count, version.sequence
        self.leaves.setdefault(variable, variable)
        self.closed_over[variable] = wrap(before, base._meta)  # the tensor itself moves on

        def restore() -> None:
            base.__class__ = kind
            base._data[...] = before
            version.count, version.sequence = count, sequence
            self.closed_over[variable] = base
            place()

        self._written[id(base)] = base, variable, restore
        return None
