"""Functions that run before and after a module's call, and as gradients pass back through it.

For the backward hooks, a call's inputs go through one `hooked` node and its outputs through
another. The outputs' node runs first, and leaves their gradients for the inputs' node to report.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from ..autograd.changes import changing
from ..autograd.hooks import HookHandle, Hooks
from ..autograd.sparse import as_dense
from ..core.modes import current
from ..core.tensor import Tensor, as_gradient, public, unwrap
from ..nested import leaves, rebuild
from ..ops.blocks import hooked

Hook: TypeAlias = Callable[..., Any]
Gradients: TypeAlias = tuple[Tensor | None, ...]


class ModuleHooks:
    """One module's hooks. Calling it calls the module's `forward` between them."""

    def __init__(self) -> None:
        self.tables: dict[str, Any] = {
            kind: Hooks() for kind in ("before", "after", "grad_output", "grad_input")
        }

    def add(self, kind: str, hook: Hook, prepend: bool, with_kwargs: bool = False) -> HookHandle:
        if not callable(hook):
            raise TypeError(f"A hook must be a function, not {hook!r}.")
        table = self.tables[kind]
        changing(None, table.now)
        handle = HookHandle(table)
        table[handle.key] = hook, with_kwargs
        for key in list(table)[:-1] if prepend else ():
            table[key] = table.pop(key)
        return handle

    def __call__(self, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        for hook, with_kwargs in list(self.tables["before"].values()):
            result = hook(module, args, *[kwargs] * with_kwargs)
            if result is not None and not with_kwargs:
                args = result if isinstance(result, tuple) else (result,)
            elif isinstance(result, tuple) and len(result) == 2:
                args, kwargs = result
            elif result is not None:
                raise TypeError(f"The hook {hook!r} must return None, or (args, kwargs).")
        call = None
        if current.mode.grad_enabled and (self.tables["grad_output"] or self.tables["grad_input"]):
            call = WatchedCall(module, self)
            args = call.enter(args)
        output = module.forward(*args, **kwargs)
        for hook, with_kwargs in list(self.tables["after"].values()):
            result = hook(module, args, *[kwargs] * with_kwargs, output)
            output = output if result is None else result
        return output if call is None else call.leave(args, output)


class WatchedCall:
    """One call of a module that has backward hooks."""

    def __init__(self, module: Any, hooks: ModuleHooks) -> None:
        if current.mode.tracer is not None:
            raise RuntimeError(
                f"A program cannot hold the backward hooks of {type(module).__name__}. Remove "
                "them before mg.capture."
            )
        self.module, self.tables = module, hooks.tables
        self.grad_output: Gradients | None = None

    def enter(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        gate = Gate(self._at_inputs)
        args = tuple(gate.through(args))
        self.count, self.inputs = len(args), list(gate.metas)
        return args

    def leave(self, args: tuple[Any, ...], output: Any) -> Any:
        if any(args[place]._meta.version.count for place in self.inputs):
            raise RuntimeError(
                f"{type(self.module).__name__} wrote into its input, but its backward hook needs "
                "the input and the output apart. Use inplace=False, or write to a .clone()."
            )
        return rebuild(output, Gate(self._at_outputs).through(leaves(output)))

    def _at_outputs(self, gate: Gate, gradients: Gradients) -> Gradients:
        self.grad_output = self._run("grad_output", gate, gradients)
        result = self.grad_output
        if not self.inputs:  # no gradient will reach them, so this is the last chance
            self._at_inputs(Gate(self._at_inputs), (None,) * self.count)
        return result

    def _at_inputs(self, gate: Gate, gradients: Gradients) -> Gradients:
        grad_output, self.grad_output = self.grad_output, None
        if grad_output is None:  # a second-order pass may reach the inputs alone
            return gradients
        return self._run("grad_input", gate, gradients, grad_output)

    def _run(self, kind: str, gate: Gate, gradients: Gradients, *more: Gradients) -> Gradients:
        for hook, _ in list(self.tables[kind].values()):
            result = hook(self.module, gradients, *more)
            if result is None:
                continue
            if not isinstance(result, (tuple, list)) or len(result) != len(gradients):
                raise TypeError(
                    f"The hook {hook!r} must return None, or a tuple of {len(gradients)} "
                    f"gradients in place of {kind}."
                )
            gradients = gate.checked(result, f"A gradient from the hook {hook!r}")
        return gradients


@dataclass(repr=False, unsafe_hash=True)
class Gate:
    """Shows `action` the gradients of some values, with None for those that have none."""

    action: Callable[[Gate, Gradients], Gradients] = field(compare=False)
    count: int = 0
    metas: dict[int, Any] = field(default_factory=dict, compare=False)  # by place among the values

    def through(self, values: Sequence[Any]) -> list[Any]:
        tensors = {
            at: x for at, x in enumerate(values) if isinstance(x, Tensor) and x.requires_grad
        }
        self.count, self.metas = len(values), {at: x._meta for at, x in tensors.items()}
        copies = hooked(*tensors.values(), hook=self) if tensors else ()
        by_place = dict(zip(tensors, copies, strict=True))
        return [by_place.get(at, x) for at, x in enumerate(values)]

    def checked(self, gradients: Sequence[Any], what: str) -> Gradients:
        return tuple(
            as_dense(as_gradient(g, self.metas[at], what))
            if g is not None and at in self.metas
            else None
            for at, g in enumerate(gradients)
        )

    def __call__(self, arrived: list[Any]) -> list[Any]:
        # A hook gets copies, since it may write to them or keep them.
        given = {at: g for at, g in zip(self.metas, arrived, strict=True) if g is not None}
        copies = (public(given[at].copy()) if at in given else None for at in range(self.count))
        gradients = self.action(self, tuple(copies))
        results = [gradients[at] for at in self.metas]
        return results if current.mode.grad_enabled else list(map(unwrap, results))

    def __repr__(self) -> str:
        return "backward hooks"
