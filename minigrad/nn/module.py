"""A module is a function with parameters, which it finds among its own attributes.

Modules hold modules, so a model is a tree, and a path in that tree names each parameter:
`blocks.0.fc.weight`. The names are PyTorch's, which is what lets weights cross between the two.
"""

from __future__ import annotations

import reprlib
import textwrap
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from ..autograd.changes import Change, change_each, changing
from ..autograd.convert import refuse_leaving_transform
from ..autograd.hooks import HookHandle
from ..autograd.views import view_of
from ..core.devices import array_module
from ..core.modes import Scope, current
from ..core.sites import user_site
from ..core.tensor import Tensor
from ..optim import clear_gradients
from .hooks import Hook, ModuleHooks
from .loading import IncompatibleKeys, load_into

__all__ = ["Module", "Parameter"]

Item = TypeVar("Item")


class Parameter(Tensor):
    """A tensor that a module trains. It copies `data`, and keeps its dtype.

    PyTorch's shares its data instead, so this warns if `data` is a parameter or a view of one. To
    tie two weights, assign one to the other: `head.weight = tokens.weight`. To tie a weight to
    another's transpose, use the view in `forward`: `nn.functional.linear(h, encoder.weight.T)`.
    """

    __slots__ = ()

    def __init__(self, data: Any, requires_grad: bool = True) -> None:
        refuse_leaving_transform(data, "nn.Parameter")
        view = view_of(data) if isinstance(data, Tensor) else None
        if isinstance(data, Parameter) or (view is not None and isinstance(view.base, Parameter)):
            warnings.warn(
                "nn.Parameter copies its data, so this one is not tied to the parameter that it "
                "is made from. To tie them, assign that parameter itself (b.weight = a.weight), or "
                "use its view inside forward: nn.functional.linear(x, a.weight.T). If you want a "
                "copy, pass a .clone().",
                stacklevel=2,
            )
        super().__init__(data, requires_grad)


class Module:
    """Subclass it, keep parameters and modules as attributes, and write `forward`.

    Those in a plain list, tuple or dict count too, under names such as `layers.0.weight`. Pictures
    frame each module's call, and use these names. `training` says whether `train()` or `eval()` was
    called last.

    Each method that registers a hook returns a handle, whose `remove()` takes the hook off. Hooks
    run in the order in which they were added, unless one has `prepend=True`. A deep copy or a
    pickle of a module has its hooks too.
    """

    training = True
    _buffers: Mapping[str, bool] = {}  # by name: whether state_dict includes it
    _module_hooks: ModuleHooks | None = None
    _stand_ins: frozenset[int] = frozenset()  # the ids of functional_call's parameters

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """What the module computes. Call the module itself, as in `model(x)`, so that hooks run."""
        raise NotImplementedError(f"{type(self).__name__} needs a method called forward.")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        mode, hooks = current.mode, self._module_hooks
        if not mode.grad_enabled:
            return self.forward(*args, **kwargs) if hooks is None else hooks(self, args, kwargs)
        outer = mode.scope
        try:  # the scope lets pictures frame this call; `switch` would do, but costs more
            details = {"module": weakref.ref(self), "site": user_site(2)}
            mode.scope = Scope("module", type(self).__name__, details)
            return self.forward(*args, **kwargs) if hooks is None else hooks(self, args, kwargs)
        finally:
            mode.scope = outer

    def __setattr__(self, name: str, value: Any) -> None:
        if isinstance(vars(self).get(name), Parameter) and not isinstance(value, Parameter | None):
            raise not_a_parameter(name, value)
        if name in self._buffers and not isinstance(value, Tensor | None):
            value = Tensor(value)
        if name in self._buffers and name in vars(self) and current.mode.tracer is not None:
            raise RuntimeError(
                f"A program cannot replace the buffer {name!r}. Return its new value, and assign "
                "that outside."
            )
        if name in vars(self):
            changing(None, lambda: partial(object.__setattr__, self, name, vars(self)[name]))
        object.__setattr__(self, name, value)

    def register_buffer(self, name: str, tensor: Any, persistent: bool = True) -> None:
        """Keep a tensor that is not trained, but moves with the module and is saved with it."""
        self._buffers = {**self._buffers, name: persistent}
        setattr(self, name, tensor)

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """`setattr`, with checks, for a name that is computed."""
        if not isinstance(param, Parameter | None):
            raise not_a_parameter(name, param)
        self._register(name, param, Parameter)

    def add_module(self, name: str, module: Module | None) -> None:
        """`setattr`, with checks, for a name that is computed."""
        if not isinstance(module, Module | None):
            raise TypeError(f"{name!r} must be a module, not {module!r}. Are its brackets missing?")
        self._register(name, module, Module)

    def _register(self, name: str, member: Any, kind: type) -> None:
        if not isinstance(name, str):
            raise TypeError(f"A member's name must be a str, not {name!r}.")
        if not name or "." in name:
            raise KeyError(f"{name!r} cannot be a name: it is empty, or has the dot of a path.")
        if not isinstance(getattr(self, name, None), kind | None):
            raise KeyError(f"{name!r} is an attribute of {type(self).__name__}. Use another name.")
        setattr(self, name, member)

    # Hooks. Each method returns a handle, whose `remove()` takes the hook off again.

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookHandle:
        """Call `hook(module, args)` before `forward`. It may return other arguments.

        With `with_kwargs`, it gets `kwargs` after `args`, and returns both.
        """
        return self._hooked().add("before", hook, prepend, with_kwargs)

    def register_forward_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> HookHandle:
        """Call `hook(module, args, output)` after `forward`. It may return another output.

        With `with_kwargs`, it gets `kwargs` after `args`. Forward hooks run under `no_grad`, and
        again when a checkpoint recomputes. Under `mg.capture` they run once, and what they compute
        becomes part of the program.
        """
        return self._hooked().add("after", hook, prepend, with_kwargs)

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> HookHandle:
        """Call `hook(module, grad_output)` in backward. It may return another `grad_output`."""
        return self._hooked().add("grad_output", hook, prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> HookHandle:
        """Call `hook(module, grad_input, grad_output)`. It may return another `grad_input`.

        `grad_input` has an entry for each positional argument, and `grad_output` has one for each
        result, with nested tuples flattened. An entry is None where there is no gradient. A module
        with a backward hook must not write into its input, and `mg.capture` refuses it.
        """
        return self._hooked().add("grad_input", hook, prepend)

    def _hooked(self) -> ModuleHooks:
        if self._module_hooks is None:
            self._module_hooks = ModuleHooks()
        return self._module_hooks

    # Walking the tree

    def _members(self, kind: type[Item]) -> Iterator[tuple[str, Item]]:
        """The attributes of this kind, and those kept in plain lists, tuples and dicts."""
        stand_ins = self._stand_ins if kind is Parameter else ()

        def wanted(value: Any) -> bool:
            return isinstance(value, kind) or id(value) in stand_ins

        seen = {id(value) for value in vars(self).values() if wanted(value)}
        for name, value in list(vars(self).items()):
            if wanted(value):
                yield name, value
            elif isinstance(value, _CONTAINERS):
                yield from _inside(name, value, wanted, seen)

    def _own_buffers(self) -> Iterator[tuple[str, Tensor]]:
        return ((k, vars(self)[k]) for k in self._buffers if vars(self).get(k) is not None)

    def _tree(self, prefix: str = "", above: tuple[int, ...] = ()) -> Iterator[tuple[str, Module]]:
        """Every module, once for each path to it. A link back to an ancestor is no path."""
        yield prefix, self
        above = (*above, id(self))
        for name, child in self._members(Module):
            if id(child) not in above:
                yield from child._tree(f"{prefix}{name}.", above)

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """Each module directly below this one, once, with its name."""
        return _once_each(self._members(Module))

    def named_modules(
        self, *, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module, under the name "", and every module below it."""
        pairs = ((path[:-1], module) for path, module in self._tree(prefix and f"{prefix}."))
        return _once_each(pairs) if remove_duplicate else pairs

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Each parameter once: a tied one goes by its first name."""
        return self._named(lambda m: m._members(Parameter), prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Each buffer once, with its name."""
        return self._named(Module._own_buffers, prefix, recurse, remove_duplicate)

    def _named(
        self, own: Callable[[Module], Any], prefix: str, recurse: bool, once: bool
    ) -> Iterator[tuple[str, Any]]:
        prefix = prefix and f"{prefix}."
        tree = self._tree(prefix) if recurse else [(prefix, self)]
        pairs = ((path + name, item) for path, module in tree for name, item in own(module))
        return _once_each(pairs) if once else pairs

    def children(self) -> Iterator[Module]:
        """Each module directly below this one, once."""
        return (module for _, module in self.named_children())

    def modules(self) -> Iterator[Module]:
        """This module, and each module below it, once."""
        return (module for _, module in self.named_modules())

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Each parameter once, even if it is tied."""
        named = self.named_parameters() if recurse else self.named_parameters(recurse=False)
        return (parameter for _, parameter in named)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Each buffer once."""
        named = self.named_buffers() if recurse else self.named_buffers(recurse=False)
        return (buffer for _, buffer in named)

    def get_submodule(self, target: str) -> Module:
        """The module at a path such as "blocks.0.fc"."""
        return _find("module", target, self.named_modules(remove_duplicate=False))

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a path such as "blocks.0.fc.weight"."""
        return _find("parameter", target, self.named_parameters(remove_duplicate=False))

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a path such as "norm.running_mean"."""
        return _find("buffer", target, self.named_buffers(remove_duplicate=False))

    # Changing every member

    def apply(self, fn: Callable[[Module], Any]) -> Self:
        """Call `fn` on every module, children before their parent."""
        _each_child(self, lambda child: child.apply(fn))
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Tell Dropout and BatchNorm, wherever they are, whether this is training."""
        if not isinstance(mode, bool):
            raise TypeError(f"train takes True or False, not a {type(mode).__name__}.")
        self.training = mode
        _each_child(self, lambda child: child.train(mode))  # a child may override train
        return self

    def eval(self) -> Self:
        """`train(False)`: Dropout stops, and BatchNorm uses its running averages."""
        return self.train(False)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the parameters' gradients, which backward would otherwise add to."""
        clear_gradients(self.parameters(), set_to_none)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze every parameter, or let it train again."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def to(self, device: Any = None, dtype: Any = None) -> Self:
        """Move to a device or a float dtype, in place: an optimiser's parameters stay valid."""
        if isinstance(device, (type, np.dtype)):
            device, dtype = None, device
        if device is not None:
            array_module(device)  # refuses a missing GPU, even if there is nothing to move
        if dtype is not None and np.dtype(dtype).kind != "f":
            raise TypeError(f"Parameters must be floats, not {np.dtype(dtype)}.")

        def moving(tensor: Tensor) -> Change:
            new_dtype = dtype if dtype is not None and tensor.dtype.kind == "f" else tensor.dtype
            if (device or tensor.device, new_dtype) == (tensor.device, tensor.dtype):
                return lambda: None
            data = Tensor(tensor, dtype=new_dtype, device=device)
            grad = None if tensor.grad is None else tensor.grad.to(data.device)

            def move() -> None:
                tensor.data, tensor.grad = data, grad

            return move

        change_each([*self.parameters(), *self.buffers()], moving)
        return self

    def half(self) -> Self:
        """Convert to float16, in place."""
        return self.to(np.float16)

    def float(self) -> Self:
        """Convert to float32, in place."""
        return self.to(np.float32)

    def double(self) -> Self:
        """Convert to float64, in place."""
        return self.to(np.float64)

    def cpu(self) -> Self:
        """Move to the CPU, in place."""
        return self.to("cpu")

    def cuda(self) -> Self:
        """Move to the GPU, in place."""
        return self.to("cuda")

    # Weights in and out

    def _state(self) -> dict[str, Tensor]:
        state: dict[str, Tensor] = {}
        for prefix, module in self._tree():
            kept = [pair for pair in module._own_buffers() if module._buffers[pair[0]]]
            for name, tensor in (*module._members(Parameter), *kept):
                if state.setdefault(prefix + name, tensor) is not tensor:
                    raise ValueError(f"Two tensors are both called {prefix + name!r}. Rename one.")
        return state

    def state_dict(self) -> dict[str, Tensor]:
        """Parameters and buffers by name. They share the model's memory: deepcopy a snapshot.

        The dict holds neither `.grad` nor whether the model is in `train()` or `eval()` mode.
        """
        return {name: tensor.detach() for name, tensor in self._state().items()}

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True
    ) -> IncompatibleKeys:
        """Copy the values in, or raise and change nothing. Unless `strict`, keys may differ.

        The error names each key at fault. If the keys have the prefix of a wrapped PyTorch model,
        such as `module.` or `_orig_mod.`, it gives the line that removes it. Without `strict`, it
        warns if no key fits at all. One name of a tied weight is enough.
        """
        return load_into(self._state(), state_dict, strict)

    def extra_repr(self) -> str:
        """The settings that printing shows."""
        return ""

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        lines = [f"({name}): {child!r}" for name, child in self._members(Module)]
        if not lines:
            return f"{type(self).__name__}({self.extra_repr()})"
        body = "\n".join(filter(None, [self.extra_repr(), *lines]))
        return f"{type(self).__name__}(\n{textwrap.indent(body, '  ')}\n)"


def not_a_parameter(name: str, value: Any) -> TypeError:
    problem = (
        f"{name!r} is a parameter, and a {type(value).__name__} in its place would never train."
    )
    advice = f"Assign an nn.Parameter, or call {name}.copy_(value) under mg.no_grad()."
    if isinstance(value, Tensor) and value.requires_grad:  # both of those would cut its graph
        advice = (
            "To run the module with this value and keep the gradient that flows through it, use "
            f"mg.func.functional_call(module, {{{name!r}: value}}, args). To overwrite the numbers "
            f"only, call {name}.copy_(value) under mg.no_grad()."
        )
    return TypeError(f"{problem} {advice}")


def _find(kind: str, target: str, pairs: Iterable[tuple[str, Item]]) -> Item:
    members = dict(pairs)
    if target not in members:
        names = reprlib.repr([name for name in members if name])
        raise AttributeError(f"There is no {kind} called {target!r}. The names are {names}.")
    return members[target]


_CONTAINERS = (list, tuple, dict, set, frozenset, deque)
_above: ContextVar[tuple[int, ...]] = ContextVar("above", default=())


def _each_child(module: Module, visit: Callable[[Module], Any]) -> None:
    """One level of a recursive call. It notes which modules it is inside, and skips a link back."""
    token = _above.set((*_above.get(), id(module)))
    try:
        for child in module.children():
            if id(child) not in _above.get():
                visit(child)
    finally:
        _above.reset(token)


def _inside(
    name: str, container: Any, wanted: Callable[[Any], bool], seen: set[int]
) -> Iterator[tuple[str, Any]]:
    if id(container) in seen:
        return
    seen.add(id(container))
    for key, item in container.items() if isinstance(container, dict) else enumerate(container):
        if isinstance(item, _CONTAINERS):
            yield from _inside(f"{name}.{key}", item, wanted, seen)
        elif wanted(item) and id(item) not in seen:
            if isinstance(container, (set, frozenset)):
                raise TypeError(f"{name!r} is a set, whose items have no names. Use a list.")
            yield f"{name}.{key}", item


def _once_each(pairs: Iterable[tuple[str, Item]]) -> Iterator[tuple[str, Item]]:
    seen = set()
    for name, item in pairs:
        if id(item) not in seen:
            seen.add(id(item))
            yield name, item
