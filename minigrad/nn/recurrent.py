"""Recurrent layers: one step is a few lines of plain ops, and a sequence is a Python loop of steps.

So backpropagation through time is only the usual backward pass. A step is given the input and the
hidden state already multiplied by their weights, with the rows of all its gates side by side.
That lets a layer multiply the inputs of a whole sequence at once.
"""

from collections.abc import Callable
from typing import Any, ClassVar

from ..autograd.modes import switch
from ..autograd.signature import checks_settings
from ..core.devices import Shape
from ..core.modes import Scope
from ..core.tensor import Tensor
from ..ops.creation import zeros
from ..ops.elementwise import relu, sigmoid, tanh
from ..ops.layers import linear
from ..ops.shape import concatenate, stack
from .inputs import as_input, size
from .layers import _probability, _uniform, dropout
from .module import Module

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNCell"]

State = tuple[Tensor, ...]  # (h,), or an LSTM's (h, c)
Name = Callable[[str, Tensor], Tensor]  # tells pictures what to call a value, and returns it

ACTIVATIONS = {"tanh": tanh, "relu": relu}
SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class _Recurrent(Module):
    """What cells and layers share. `suffix` ends the names of one set of weights, as `_l0` does."""

    _gates: ClassVar[int]
    _states: ClassVar[tuple[str, ...]] = ("h",)
    # The defaults, which printing leaves out.
    proj_size, num_layers, bias, batch_first, dropout, bidirectional = 0, 1, True, False, 0.0, False
    nonlinearity = "tanh"

    def _step(self, from_x: Tensor, from_h: Tensor, state: State, name: Name) -> State:
        raise NotImplementedError

    def _set_sizes(self, input_size: int, hidden_size: int, bias: bool) -> None:
        self.input_size = size("input_size", input_size)
        self.hidden_size, self.bias = size("hidden_size", hidden_size), bias

    def _add_weights(self, suffix: str, inputs: int, device: str | None, dtype: Any) -> None:
        hidden, rows = self.hidden_size, self._gates * self.hidden_size
        shapes: dict[str, Shape] = {"weight_ih": (rows, inputs), "weight_hh": (rows, self._width)}
        shapes |= {"bias_ih": (rows,), "bias_hh": (rows,)} if self.bias else {}
        shapes |= {"weight_hr": (self.proj_size, hidden)} if self.proj_size else {}
        for name, shape in shapes.items():
            setattr(self, name + suffix, _uniform(shape, hidden, device, dtype))

    @property
    def _width(self) -> int:
        """That of h."""
        return self.proj_size or self.hidden_size

    def _times(self, x: Tensor, weights: str) -> Tensor:
        bias = getattr(self, f"bias_{weights}") if self.bias else None
        return linear(x, getattr(self, f"weight_{weights}"), bias)

    def _split(self, rows: Tensor) -> list[Tensor]:
        n = self.hidden_size
        return [rows[..., gate * n : (gate + 1) * n] for gate in range(self._gates)]

    def _check_input(self, x: Tensor, ndim: int, layout: str) -> None:
        if x.ndim not in (ndim, ndim - 1) or x.shape[-1] != self.input_size:
            raise ValueError(
                f"{type(self).__name__} takes shape ({layout}, {self.input_size}), or that without "
                f"the batch, but got {x.shape}."
            )

    def _first_state(self, given: Any, leading: Shape, like: Tensor) -> State:
        """The caller's, checked, or else zeros."""
        widths = (self._width, self.hidden_size)[: len(self._states)]
        shapes = [(*leading, width) for width in widths]
        if given is None:
            empty = (zeros(shape, like.dtype, device=like.device) for shape in shapes)
            return tuple(map(_naming("_start"), self._states, empty))
        if len(shapes) == 2 and not (isinstance(given, (tuple, list)) and len(given) == 2):
            raise TypeError(f"The state of an {type(self).__name__} is a pair: pass (h, c).")
        if len(shapes) == 1 and isinstance(given, tuple):
            raise TypeError(f"The state of {type(self).__name__} is h alone, and not a tuple.")
        state = tuple(as_input(each, like) for each in (given if len(shapes) == 2 else [given]))
        for name, each, shape in zip(self._states, state, shapes, strict=True):
            if each.shape != shape:
                raise ValueError(
                    f"For this input, the state {name} must have shape {shape}, not {each.shape}."
                    + " batch_first does not apply to the state." * self.batch_first
                )
        return state

    def extra_repr(self) -> str:
        defaults = vars(_Recurrent)
        changed = [k for k, value in vars(self).items() if k in defaults and value != defaults[k]]
        settings = "".join(f", {name}={getattr(self, name)}" for name in changed)
        return f"{self.input_size}, {self.hidden_size}{settings}"


class _PlainStep(_Recurrent):
    _gates = 1

    def _step(self, from_x: Tensor, from_h: Tensor, state: State, name: Name) -> State:
        return (ACTIVATIONS[self.nonlinearity](from_x + from_h),)

    def _set_nonlinearity(self, nonlinearity: str) -> None:
        if nonlinearity not in ACTIVATIONS:
            raise ValueError(f"nonlinearity must be 'tanh' or 'relu', not {nonlinearity!r}.")
        self.nonlinearity = nonlinearity


class _GRUStep(_Recurrent):
    _gates = 3

    def _step(self, from_x: Tensor, from_h: Tensor, state: State, name: Name) -> State:
        (x_r, x_z, x_n), (h_r, h_z, h_n) = self._split(from_x), self._split(from_h)
        reset = name("reset_gate", sigmoid(x_r + h_r))
        update = name("update_gate", sigmoid(x_z + h_z))
        candidate = name("candidate", tanh(x_n + reset * h_n))
        return (candidate + update * (state[0] - candidate),)


class _LSTMStep(_Recurrent):
    _gates, _states = 4, ("h", "c")

    def _step(self, from_x: Tensor, from_h: Tensor, state: State, name: Name) -> State:
        i, f, g, o = self._split(name("gates", from_x + from_h))
        admit = name("input_gate", sigmoid(i))
        keep = name("forget_gate", sigmoid(f))
        candidate = name("candidate", tanh(g))
        show = name("output_gate", sigmoid(o))
        c = keep * state[1] + admit * candidate
        return show * tanh(c), c


def _naming(ending: str) -> Name:
    def name(text: str, value: Tensor) -> Tensor:
        value.name = text + ending
        return value

    return name


def _frame(kind: str, title: str) -> switch:
    """Pictures draw a frame around what runs in it."""
    return switch(scope=Scope(kind, title, {}))


class _Cell(_Recurrent):
    weight_ih: Tensor

    @checks_settings
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        self._set_sizes(input_size, hidden_size, bias)
        self._add_weights("", input_size, device, dtype)

    def forward(self, input: Any, hx: Any = None) -> Any:
        """The next state, from an input of (batch, input_size) and the last state, or zeros."""
        x = as_input(input, self.weight_ih)
        self._check_input(x, 2, "batch")
        state = self._first_state(hx, x.shape[:-1], self.weight_ih)
        state = self._step(self._times(x, "ih"), self._times(state[0], "hh"), state, _naming(""))
        return state if len(state) == 2 else state[0]


class RNNCell(_Cell, _PlainStep):
    """One step of an `RNN`: `h = cell(x, h)`."""

    @checks_settings
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        self._set_nonlinearity(nonlinearity)
        super().__init__(input_size, hidden_size, bias, device, dtype)


class GRUCell(_Cell, _GRUStep):
    """One step of a `GRU`: `h = cell(x, h)`."""


class LSTMCell(_Cell, _LSTMStep):
    """One step of an `LSTM`: `h, c = cell(x, (h, c))`."""


class _Layers(_Recurrent):
    weight_ih_l0: Tensor

    @checks_settings
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        self._set_sizes(input_size, hidden_size, bias)
        self.num_layers, self.dropout = size("num_layers", num_layers), _probability(dropout)
        self.batch_first, self.bidirectional = batch_first, bidirectional
        for layer in range(num_layers):
            inputs = self._width * (1 + bidirectional) if layer else input_size
            for suffix in self._suffixes(layer):
                self._add_weights(suffix, inputs, device, dtype)

    def _suffixes(self, layer: int) -> list[str]:
        return [f"_l{layer}", f"_l{layer}_reverse"][: 1 + self.bidirectional]

    def forward(self, input: Any, hx: Any = None) -> tuple[Tensor, Any]:
        """The top layer's h at every step, and the last state of every layer and direction."""
        x = as_input(input, self.weight_ih_l0)
        self._check_input(x, 3, "batch, steps" if self.batch_first else "steps, batch")
        swapped = self.batch_first and x.ndim == 3
        x = x.swapaxes(0, 1) if swapped else x
        if not len(x):
            raise ValueError(f"{type(self).__name__} needs a sequence of at least one step.")
        batch, runs = x.shape[1:-1], self.num_layers * (1 + self.bidirectional)
        first = self._first_state(hx, batch if hx is None else (runs, *batch), self.weight_ih_l0)
        last: list[State] = []
        for layer in range(self.num_layers):
            x = dropout(x, self.dropout, self.training) if layer else x
            outputs = []
            for suffix in self._suffixes(layer):
                state = first if hx is None else tuple(each[len(last)] for each in first)
                title = f"layer {layer}" + ", reverse" * suffix.endswith("reverse")
                frame = _frame("while", title) if runs > 1 else switch()
                output, state = frame.run(self._run, x, state, suffix)
                outputs.append(output)
                last.append(state)
            x = concatenate(outputs, -1) if self.bidirectional else outputs[0]
        final = tuple(stack(each) for each in zip(*last, strict=True))
        return x.swapaxes(0, 1) if swapped else x, final if len(final) == 2 else final[0]

    def _run(self, x: Tensor, state: State, suffix: str) -> tuple[Tensor, State]:
        """One layer, in one direction."""
        from_xs = _naming("")("from_x", self._times(x, "ih" + suffix))

        def step(t: int, state: State) -> State:
            name = _naming(str(t).translate(SUBSCRIPTS))
            from_x, from_h = from_xs[t], self._times(state[0], "hh" + suffix)
            state = self._step(name("from_x", from_x), name("from_h", from_h), state, name)
            if self.proj_size:
                state = linear(state[0], getattr(self, "weight_hr" + suffix)), state[1]
            return tuple(map(name, self._states, state))

        order, hs = -1 if suffix.endswith("reverse") else 1, []
        for turn, t in enumerate(range(len(x))[::order]):
            state = _frame("turn", f"turn {turn}").run(step, t, state)
            hs.append(state[0])
        return stack(hs[::order]), state

    def flatten_parameters(self) -> None:
        """Does nothing. PyTorch's packs the weights for cuDNN, and many models call it."""


class RNN(_Layers, _PlainStep):
    """`h = tanh(W x + U h + b)` at each step: `output, h = rnn(x)`.

    `x` is (steps, batch, features). `output` holds the top layer's h at every step, with the two
    directions side by side. The state is (layers * directions, batch, hidden size), and starts as
    zeros unless you pass it: `rnn(x, h)`. `batch_first` puts the batch first in `x` and `output`,
    but not in the state. `dropout` acts between layers, in training only. `nonlinearity` may be
    "relu".

    To go on with the next part of a long sequence, pass `h.detach()`, so that the backward pass
    stops there. The inputs of all steps are multiplied at once, and then each step runs a few small
    ops, so time and memory grow in proportion to the length.

    In a picture, the layer opens into one frame for each step. `from_x₃` and `from_h₃` are `x[3]`
    and the previous h, each times its weight, plus its bias. `h₃` is the state after `x[3]`, and
    `h_start` is the zeros that it starts from.
    """

    @checks_settings
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        self._set_nonlinearity(nonlinearity)
        settings = num_layers, bias, batch_first, dropout, bidirectional
        super().__init__(input_size, hidden_size, *settings, device, dtype)


class GRU(_Layers, _GRUStep):
    """A gate chooses how much of h to keep at each step: `output, h = gru(x)`.

    Shapes and settings are as in `RNN`. Pictures name the gates `reset_gate₃` and `update_gate₃`.
    """


class LSTM(_Layers, _LSTMStep):
    """Gates guard a memory c, which is added to and not replaced: `output, (h, c) = lstm(x)`.

    Shapes and settings are as in `RNN`, but the state is a pair. `proj_size` narrows h with one
    more matrix. Pictures name the gates at `x[3]` `input_gate₃`, `forget_gate₃` and `output_gate₃`.
    `candidate₃` is what the step may add to the memory, which then is `c₃`.
    """

    @checks_settings
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: str | None = None,
        dtype: Any = None,
    ) -> None:
        self.proj_size = size("proj_size", proj_size, 0)
        if proj_size >= size("hidden_size", hidden_size):
            raise ValueError(
                f"proj_size must be below hidden_size, {hidden_size}, not {proj_size}."
            )
        settings = num_layers, bias, batch_first, dropout, bidirectional
        super().__init__(input_size, hidden_size, *settings, device, dtype)
