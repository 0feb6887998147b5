"""`mg.compile`: capture a function when it is first called, and from then on run its source."""

import functools
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from ..autograd.modes import switch
from ..core.devices import is_array
from ..core.tensor import Tensor
from ..nested import leaves, rebuild
from ..nn.module import Module
from ..program.blocks import parameter_names
from ..program.boundary import as_value
from ..program.closure_gradients import has_history
from ..program.ir import Variable
from ..program.program import Program, traced
from ..program.reach import Reach
from ..random import rewound, stream_state
from ..tensor_array import TensorArray
from .capturing import WritingCapturer
from .compiled import Code, Source, is_watched, only_arrays

KEPT = 64  # kinds of call for each function; then the oldest is forgotten
_RETURN_SELF = {"train", "eval", "to", "cpu", "cuda", "half", "float", "double", "requires_grad_"}


def compile(f: Callable[..., Any]) -> Any:
    """A function that computes what `f` does, by running plain NumPy source.

    ```python
    parameters = list(model.parameters())
    gradients_of = mg.compile(lambda x, y: mg.grad(mg.cross_entropy(model(x), y), parameters))
    for parameter, gradient in zip(parameters, gradients_of(x, y)):
        parameter.grad = gradient.detach()
    optimizer.step()
    ```

    It makes no tensor or node between ops, so it is faster than eager mode, most of all on small
    arrays. Its `.source(*args)` gives the source. A compiled module is still a module.

    It records no graph, so take the gradient inside `f`, as above. `f` may write in place to the
    tensors that it closes over, as in `parameter -= 0.1 * gradient` under `no_grad`.

    The rules of `mg.capture` apply. `f` is captured again for each new shape, dtype or plain
    argument, and whenever something that it can reach has changed. That is slow, so pass what
    changes at every step, such as a learning rate, as a tensor. A `print` runs only in a capture.

    The manual's reference page on transforms has the details.
    """
    if not callable(f):
        raise TypeError(f"mg.compile takes a function or a module, not {type(f).__name__}.")
    return CompiledModule(f) if isinstance(f, Module) else CompiledFunction(f)


class CompiledFunction:
    """What `mg.compile` returns. It is called as the function is."""

    def __init__(self, f: Callable[..., Any]) -> None:
        functools.update_wrapper(self, f, updated=())
        self._f = f
        self._versions: dict[Any, list[Code]] = {}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if is_watched():
            return self._f(*args, **kwargs)
        code, inputs = self._version(args, kwargs)
        if code.program._wanted and has_history(inputs, code.outside):
            return self._f(*args, **kwargs)
        return code.run(inputs, only_arrays(inputs))

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else _Method(self, instance)

    def source(self, /, *args: Any, **kwargs: Any) -> Source:
        """The source that a call with these arguments runs. A traceback shows its lines.

        - Variables keep your names where they can, and `d_h` is the gradient of `h`. The comment on
          a gradient line is the forward line that it belongs to.
        - Nothing is computed twice, and a value that no result needs is not computed, so an unused
          op cannot raise an error. Random draws stay, so that a seed gives eager mode's numbers.
        - `mg.cond` becomes `if`, and `mg.while_loop` becomes `while`.
        - An array of 32,768 bytes or more is deleted after its last use, or overwritten by it, as
          in `h += bias`. Your inputs are never reused like that.
        - Its parameters are your tensor arguments, the closed-over tensors, and what cannot be
          written as text, such as a large constant or an op of your own. It returns a flat tuple:
          your results, and then the new value of each tensor that you wrote to.
        - An op of one expression is written in its line. A longer one, such as `softmax`, has its
          definition copied in below, so the source of an MLP needs only NumPy. An op that needs
          more of minigrad, such as pooling, a write to an index or a random draw, is imported. On a
          GPU the source uses CuPy, and imports every longer op.
        """
        return self._version(args, kwargs)[0].source

    def _version(self, args: Any, kwargs: Any) -> tuple[Code, list[Any]]:
        inputs: list[Any] = []
        key = _kind(args, inputs), _kind(kwargs, inputs) if kwargs else None, only_arrays(inputs)
        versions = self._versions.get(key, [])
        for code in versions:
            if code.is_current():
                return code, inputs
        self._versions[key] = [self._capture(args, kwargs, inputs), *versions[:3]]
        if len(self._versions) > KEPT:
            del self._versions[next(iter(self._versions))]
        return self._versions[key][0], inputs

    def _capture(self, args: Any, kwargs: Any, inputs: list[Any]) -> Code:
        f, tracer = self._f, WritingCapturer()
        words = [*parameter_names(getattr(f, "forward", f), len(args)), *kwargs]

        def flat(*tensors: Any) -> Any:
            rest = iter(tensors)
            items = [next(rest) if _is_input(x) else x for x in leaves((args, kwargs))]
            positional, keywords = rebuild((args, kwargs), items)
            given = zip(words, [*positional, *keywords.values()], strict=True)
            return tracer.guarded(f, given, *positional, **keywords)

        named = list(zip(words, [*args, *kwargs.values()], strict=True))
        names = [path for name, value in named for path in _paths(name, value)]
        examples = [as_value(x, None) for x in inputs]
        # Capturing must draw no numbers.
        with rewound(stream_state()), switch(numpy_code=only_arrays(inputs)):
            program = traced(tracer, flat, names, examples)
        others = [(name, x) for name, value in named for x in leaves(value) if not _is_input(x)]
        program._reach = Reach([("f", f), *others]).remembered()
        name = getattr(f, "__name__", "forward").replace("<lambda>", "f")
        return Code(program, name, _parameter_names(program))


class CompiledModule(Module):
    """What `mg.compile` makes of a module. It has that module's members, under the same names."""

    def __init__(self, module: Module) -> None:
        vars(self).update(__wrapped__=module, _compiled=CompiledFunction(module))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._compiled(*args, **kwargs)

    def source(self, /, *args: Any, **kwargs: Any) -> Source:
        """The source that a call with these arguments runs."""
        return self._compiled.source(*args, **kwargs)

    def __getattribute__(self, name: str) -> Any:
        if name in ("source", "_compiled") or name.startswith("__"):
            return object.__getattribute__(self, name)
        value = getattr(self.__wrapped__, name)
        if name not in _RETURN_SELF:
            return value
        # It returns this and not the module, so that it stays compiled.
        return lambda *args, **kwargs: (value(*args, **kwargs), self)[1]

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.__wrapped__, name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledModule, (self.__wrapped__,)

    def __repr__(self) -> str:
        return f"compiled {self.__wrapped__!r}"


def _parameter_names(program: Program) -> dict[Variable, str]:
    """Each by its path in the largest module that has it."""
    names: dict[int, str] = {}
    modules = [x for x in program._reach.objects() if isinstance(x, Module)]  # type: ignore[union-attr]
    for module in sorted(modules, key=lambda module: -len(list(module.modules()))):
        for path, tensor in (*module.named_parameters(), *module.named_buffers()):
            *owners, name = path.split(".")  # "0.weight" cannot start an identifier
            path = "_".join([name, *owners] if path[0].isdigit() else [*owners, name])
            names.setdefault(id(tensor), path)
    return {v: names[id(x)] for v, x in program._closed_over.items() if id(x) in names}


class _Method(functools.partial[Any]):
    """A compiled method, bound to its object."""

    def source(self, /, *args: Any, **kwargs: Any) -> Source:
        return self.func.source(*self.args, *args, **kwargs)  # type: ignore[attr-defined]


def _is_input(value: Any) -> bool:
    return isinstance(value, (Tensor, np.generic)) or is_array(value)


def _kind(value: Any, inputs: list[Any]) -> Any:
    """All that the source depends on. The tensors and arrays themselves go into `inputs`."""
    if isinstance(value, Tensor):
        inputs.append(value)
        return (data := value._data).shape, data.dtype, type(data)
    if isinstance(value, (tuple, list)):
        return type(value), *[_kind(item, inputs) for item in value]
    if isinstance(value, dict):
        return type(value), *[(key, _kind(item, inputs)) for key, item in value.items()]
    if _is_input(value):
        inputs.append(np.asarray(value) if isinstance(value, (np.ndarray, np.generic)) else value)
        return value.shape, value.dtype, type(inputs[-1])
    if isinstance(value, TensorArray):
        raise TypeError("A compiled function takes no TensorArray. Pass a list of tensors.")
    if not isinstance(value, Hashable):  # such as a config: `Reach` watches what is in it
        return type(value), id(value)
    return type(value), repr(value) if isinstance(value, float) else value  # -0.0 is not 0.0


def _paths(name: Any, value: Any) -> list[str]:
    """A name for each tensor in an argument: its key in a dict, or the list's name and a number."""
    if isinstance(value, dict):
        return [path for key, item in value.items() for path in _paths(_keyed(name, key), item)]
    if isinstance(value, (tuple, list)):
        fields = getattr(value, "_fields", None) or [f"{name}_{n}" for n in range(len(value))]
        return [path for pair in zip(fields, value, strict=True) for path in _paths(*pair)]
    return [name] if _is_input(value) else []


def _keyed(name: str, key: Any) -> str:
    return key if isinstance(key, str) and key[:1].isalpha() else f"{name}_{key}"
