"""Asking for a gradient: `requires_grad_`, `retain_grad`, and hooks, which may replace it."""

from collections.abc import Callable
from typing import Any

from ..core.accumulators import Gradient
from ..core.meta import AutogradMeta
from ..core.modes import current
from ..core.tensor import Tensor, as_gradient, public, unwrap
from .changes import Change, changing


class Hooks(dict[object, Callable[[Any], Any]]):
    """One value's hooks, as the one function that the loop calls."""

    def __call__(self, meta: AutogradMeta, gradient: Gradient) -> Gradient:
        if gradient is None or not meta.requires_grad:
            return gradient
        gradient = public(gradient.copy())  # a hook may write to it, or keep it
        for hook in list(self.values()):
            result = hook(gradient)
            if result is not None:
                gradient = as_gradient(result, meta, f"The result of the hook {hook!r}")
        return gradient if current.mode.grad_enabled else unwrap(gradient)

    def now(self) -> Change:
        """The change back to the hooks as they are now."""
        hooks = dict(self)
        return lambda: (self.clear(), self.update(hooks))  # type: ignore[func-returns-value]


class HookHandle:
    """What `register_hook` returns."""

    def __init__(self, hooks: Hooks) -> None:
        self._hooks, self.key = hooks, object()

    def remove(self) -> None:
        """Stop calling the hook."""
        self._hooks.pop(self.key, None)


def register_hook(tensor: Tensor, hook: Callable[[Any], Any]) -> HookHandle:
    """Call `hook` once a pass, with this tensor's complete gradient, which it may replace.

    The handle that this returns has a method `remove()`.
    """
    meta = _recorded_meta(tensor, "register_hook")
    if meta.hooks is None:
        meta.hooks = Hooks()
    changing(meta.sender.scope, meta.hooks.now)
    handle = HookHandle(meta.hooks)
    meta.hooks[handle.key] = hook
    return handle


def requires_grad_(tensor: Tensor, requires_grad: bool = True) -> Tensor:
    """Set `requires_grad`, and return this tensor."""
    tensor.requires_grad = requires_grad
    return tensor


def retain_grad(tensor: Tensor) -> None:
    """Fill in this tensor's `.grad` too, although it is no leaf."""
    _recorded_meta(tensor, "retain_grad").keeps_grad = True


def _recorded_meta(tensor: Tensor, name: str) -> AutogradMeta:
    if not tensor.requires_grad:
        raise RuntimeError(f"{name} needs a tensor with requires_grad=True.")
    return tensor._meta
