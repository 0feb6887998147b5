"""An optimiser turns each parameter's gradient into a step. This is what they all share.

It works on the raw arrays, so a step records nothing. A formula only computes new values, which are
then stored, so that an interrupted step can be finished. For a sparse gradient it takes out the
touched rows, steps them by the same formula, and puts them back.
"""

from __future__ import annotations

import copy
import math
import numbers
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from ..autograd.changes import Change, change_each, changing
from ..autograd.modes import enable_grad, no_grad
from ..autograd.sparse import SparseRows
from ..core.devices import Array, Shape, module_of
from ..core.modes import current, finish
from ..core.tensor import Tensor, wrap
from ..nested import leaves

BLOCK = 2**16

Group: TypeAlias = dict[str, Any]  # "params", and the settings that they share
Arrays: TypeAlias = list[Array]
Params: TypeAlias = Iterable[Tensor] | Iterable[Group]


def clear_gradients(parameters: Iterable[Tensor], set_to_none: bool) -> None:
    parameters = list(parameters)
    changing(None, lambda: partial(_set_grads, {p._meta: p._meta.grad for p in parameters}))

    def clear() -> None:
        for parameter in parameters:
            grad = parameter._meta.grad
            if set_to_none or not isinstance(grad, Tensor):
                parameter._meta.grad = None
            else:
                parameter.grad = wrap(module_of(grad._data).zeros_like(grad._data))

    finish(clear)


def _set_grads(grads: dict[Any, Any]) -> None:
    for meta, grad in grads.items():
        meta.grad = grad


class Optimizer:
    """Keeps `param_groups`, and a `state` for each parameter. A subclass gives the formula."""

    _kind: str | None = None  # names the formula in a state dict, so that no other one takes it

    def __init__(self, params: Params, defaults: Mapping[str, Any]) -> None:
        if isinstance(params, (Tensor, set, Mapping)) or not isinstance(params, Iterable):
            raise TypeError(
                f"An optimiser takes a list of tensors, not a {type(params).__name__}. Pass "
                "model.parameters(), or [w, b]."
            )
        self.defaults = dict(defaults)
        self.param_groups: list[Group] = []
        self.state: dict[Tensor, dict[str, Any]] = defaultdict(dict)
        items: list[Any] = list(params)
        if not items:
            raise ValueError(
                "The optimiser got no parameters. Wrap a module's tensors in nn.Parameter, and "
                "call model.parameters() afresh for each optimiser."
            )
        for group in items if isinstance(items[0], Mapping) else [{"params": items}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Train more parameters: `{"params": [...]}`, with any settings of their own."""
        if not isinstance(param_group, Mapping) or "params" not in param_group:
            raise TypeError('A parameter group is a dict such as {"params": [w, b], "lr": 0.1}.')
        params = param_group["params"]
        params = [params] if isinstance(params, Tensor) else list(params)
        seen = {id(parameter) for parameter in self._parameters()}
        for parameter in params:
            if not isinstance(parameter, Tensor):
                raise TypeError(f"An optimiser trains tensors, not a {type(parameter).__name__}.")
            if not parameter.is_leaf:
                raise ValueError(
                    "Only a leaf can be trained, and this tensor is the result of "
                    f"{parameter.grad_fn}. Make a leaf of it: w.detach().requires_grad_()."
                )
            if id(parameter) in seen:
                raise ValueError("A parameter is listed twice, and would step twice. List it once.")
            seen.add(id(parameter))
        group = {**self.defaults, **param_group, "params": params}
        self._check(group)
        self.param_groups.append(group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the gradients, which backward would otherwise add to."""
        clear_gradients(self._parameters(), set_to_none)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient. Returns what `closure` does, if given."""
        require_untraced()
        loss = None if closure is None else enable_grad()(closure)()
        pieces = [
            piece
            for group in self.param_groups
            for parameter in group["params"]
            if parameter._meta.grad is not None
            for piece in self._pieces(parameter, group)
        ]
        change_each(pieces, lambda work_out: work_out())
        return loss

    def _pieces(self, parameter: Tensor, group: Group) -> list[Callable[[], Change]]:
        """One parameter's step. Each piece works out some rows, and returns how to store them."""
        grad, data = parameter._meta.grad, parameter._data
        state = self._next_state(parameter, group)
        dtype = working_dtype(data.dtype)
        tables = [data, *(state[name]._data for name in self._average_names(group))]

        def work_out(rows: Any, g: Array) -> Change:
            w, *averages = [table[rows] for table in tables]
            w, g = w.astype(dtype, copy=False), g.astype(dtype, copy=False)
            parts = self._update(w, g, averages, state.get("step", 0), group)

            def store() -> None:
                for table, part in zip(tables, parts, strict=True):
                    table[rows] = part
                if state:
                    self.state[parameter].update(state)
                parameter._meta.version.count = count
                parameter._meta.version.count_write()

            return store

        count = parameter._meta.version.count  # so that all the pieces count as one write
        if isinstance(grad, SparseRows) and self._moves_every_row(group):
            grad = no_grad().run(grad.astype(dtype).to_dense)
        if isinstance(grad, SparseRows):
            grad = (grad if grad.dtype == dtype else grad.astype(dtype)).merged()
            return [partial(work_out, grad.rows._data, grad.values._data)]
        return [partial(work_out, rows, grad._data[rows]) for rows in _blocks(parameter)]

    def _next_state(self, parameter: Tensor, group: Group) -> dict[str, Any]:
        """The number of the coming step, and the parameter's running averages so far."""
        before, data, state = self.state.get(parameter, {}), parameter._data, {}
        dtype = working_dtype(data.dtype)
        for name in self._average_names(group):
            state["step"] = before.get("step", 0) + 1
            if name in before:
                state[name] = converted(before[name], dtype, parameter.device)
            else:
                state[name] = wrap(module_of(data).zeros(data.shape, dtype))
        return state

    def _moves_every_row(self, group: Group) -> bool:
        return False

    def _average_names(self, group: Group) -> tuple[str, ...]:
        return ()

    def _update(self, w: Array, g: Array, averages: Arrays, step: int, group: Group) -> Arrays:
        """The new weights, and then the new averages. It changes none of its arguments."""
        raise NotImplementedError(f"{type(self).__name__} needs a method called step.")

    def _check(self, group: Group) -> None:
        pass

    def _state_shape(self, parameter: Tensor) -> Shape:
        return parameter.shape

    def _parameters(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def state_dict(self) -> dict[str, Any]:
        """A copy of the settings and running averages, with parameters as their positions."""
        positions = {parameter: i for i, parameter in enumerate(self._parameters())}
        return {
            "state": {positions[p]: copy.deepcopy(state) for p, state in self.state.items()},
            "param_groups": [
                {**group, "params": [positions[p] for p in group["params"]]}
                for group in self.param_groups
            ],
            "kind": self._kind,
        }

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Go on from where `state_dict` was taken, or raise and change nothing.

        The state of another kind of optimiser is refused, and so is a PyTorch optimiser's.
        """
        if not isinstance(state_dict, Mapping) or {"state", "param_groups"} - state_dict.keys():
            raise ValueError("An optimiser's state dict has the keys 'state' and 'param_groups'.")
        self._require_ours(state_dict)
        saved = state_dict["param_groups"]
        theirs, ours = ([len(g["params"]) for g in gs] for gs in (saved, self.param_groups))
        if theirs != ours:
            raise ValueError(f"The saved groups hold {theirs} parameters, but these hold {ours}.")
        for group in saved:
            if missing := sorted(self.defaults.keys() - group.keys()):
                raise ValueError(f"The saved groups lack {missing}: is this another optimiser's?")
            self._check(group)
        positions = [position for group in saved for position in group["params"]]
        state: dict[Tensor, dict[str, Any]] = defaultdict(dict)
        for position, parameter in zip(positions, self._parameters(), strict=True):
            shape = self._state_shape(parameter)
            for name, value in state_dict["state"].get(position, {}).items():
                if isinstance(value, Tensor) and value.ndim and value.shape != shape:
                    raise ValueError(
                        f"The saved {name!r} of parameter {position} has shape {value.shape}, but "
                        f"this optimiser needs {shape}."
                    )
                state[parameter][name] = copy.deepcopy(value)

        def store() -> None:
            self.state = state
            for group, settings in zip(self.param_groups, saved, strict=True):
                group.update({**settings, "params": group["params"]})

        finish(store)

    def _require_ours(self, state_dict: Mapping[str, Any]) -> None:
        """A state dict that names no kind, as the oldest do not, is taken on trust."""
        kind = state_dict.get("kind")
        if kind and self._kind and kind != self._kind:
            raise ValueError(
                f"This is the state of another optimiser, {kind}, whose settings mean something "
                f"else to {self._kind}. Load it into optim.{kind}."
            )
        libraries = {type(leaf).__module__.partition(".")[0] for leaf in leaves(state_dict)}
        settings = {name for group in state_dict["param_groups"] for name in group}
        if "torch" in libraries or (not kind and "foreach" in settings - self.defaults.keys()):
            raise ValueError(
                "This is the state of a PyTorch optimiser, which has settings that minigrad's "
                "lack. Load only the model's weights, and start a new optimiser."
            )

    def __repr__(self) -> str:
        groups = [{**group, "params": len(group["params"])} for group in self.param_groups]
        return f"{type(self).__name__}({', '.join(map(str, groups))})"


def require_untraced() -> None:
    if current.mode.tracer is not None or current.mode.journal is not None:
        raise RuntimeError(
            "A captured or checkpointed function cannot hold an optimiser's step: it would not "
            "run once for each call. Return the gradients, and step outside."
        )


def working_dtype(*dtypes: Any) -> Any:
    """At least float32: in float16, Adam's eps and the square of a small gradient are both 0."""
    return np.result_type(np.float32, *dtypes)


def converted(tensor: Tensor, dtype: Any, device: str) -> Tensor:
    """State follows a model that has moved, and a file's state starts on the CPU."""
    same = isinstance(tensor, Tensor) and (tensor.dtype, tensor.device) == (dtype, device)
    return tensor if same else Tensor(tensor, dtype=dtype, device=device)


def _blocks(parameter: Tensor) -> list[Any]:
    """Its rows, a few at a time, so that a formula's temporaries stay in a CPU's cache."""
    if parameter._data.size <= BLOCK or parameter.device != "cpu":
        return [...]
    height = max(1, BLOCK * len(parameter) // parameter._data.size)
    return [slice(start, start + height) for start in range(0, len(parameter), height)]


def require_below(limit: float, name: str, value: Any) -> None:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not 0 <= float(value) < limit:
        bound = "finite" if limit == math.inf else f"below {limit}"
        raise ValueError(f"{name} must be at least 0 and {bound}, not {value}.")


def require_count(name: str, value: Any) -> None:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if not (float(value) >= 1 and float(value).is_integer()):
        raise ValueError(f"{name} must be a whole number of at least 1, not {value}.")
