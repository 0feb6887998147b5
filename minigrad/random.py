"""Random tensors, all drawn from one stream that `manual_seed` restarts.

Each function is an op, so a captured program draws anew at every run. The stream's whole state is
on the host, where `checkpoint` can rewind it: a draw on the GPU takes only its seed from there.
"""

from __future__ import annotations

import contextlib
import functools
import math
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np

from .autograd.define import DefinedOp, define_op
from .autograd.modes import no_grad
from .core.devices import Array, ArrayModule, Shape, Value, array_module
from .core.modes import current
from .core.tensor import Tensor
from .ops.creation import default_dtype

__all__ = ["Generator", "get_rng_state", "manual_seed", "set_rng_state"]
__all__ += ["rand", "randint", "randn", "randperm"]


@functools.cache  # made on first use, since numpy.random is slow to import
def _main_stream() -> np.random.Generator:
    return np.random.default_rng()


def generator() -> np.random.Generator:
    """The stream itself, for what is no op, such as seeding it or drawing initial weights."""
    if current.mode.tracer is not None:
        raise RuntimeError(
            f"Inside {current.mode.tracer.caller}, a seed, nn.init or a new layer would act "
            "only once. Do that outside, and draw with mg.rand or mg.randn here."
        )
    return _main_stream()


def stream_state() -> Mapping[str, Any]:
    """What `rewound` takes."""
    return _main_stream().bit_generator.state


def manual_seed(seed: int) -> None:
    """Restart the stream. On one device, the same seed gives the same numbers.

    The random functions, dropout and new layers all draw from this one stream, which threads share.
    Its numbers are not PyTorch's.

    Under `capture`, a random function becomes an op that draws anew at each run. Capturing draws
    once too. A captured `cond` or `while_loop` refuses to draw, because its gradient runs the block
    again: draw before the block, and pass the numbers in.
    """
    generator().bit_generator.state = np.random.PCG64(operator.index(seed) % 2**64).state


def get_rng_state() -> Tensor:
    """Where the stream has got to, on every device, as a tensor of bytes for `set_rng_state`."""
    state = generator().bit_generator.state
    numbers = (*map(state["state"].get, ("state", "inc")), state["has_uint32"], state["uinteger"])
    return Tensor(np.array([list(n.to_bytes(16, "little")) for n in numbers], np.uint8).ravel())


def set_rng_state(new_state: Value) -> None:
    """Go on from where `get_rng_state` was called.

    Call it after you make the model, since making one draws numbers too.
    """
    data = Tensor(new_state).numpy() if isinstance(new_state, (Tensor, np.ndarray)) else np.empty(0)
    fits = data.dtype == np.uint8 and data.shape == (64,)
    rows = data.reshape(4, 16) if fits else np.zeros((4, 0))
    state, inc, has_spare, spare = (int.from_bytes(row.tobytes(), "little") for row in rows)
    if inc % 2 == 0 or has_spare > 1 or spare >= 2**32:  # PCG64's increment is always odd
        raise ValueError(
            "set_rng_state takes the 64 bytes that mg.get_rng_state() gave. PyTorch's state does "
            "not fit. To start from a number, call mg.manual_seed."
        )
    generator().bit_generator.state = {
        "bit_generator": "PCG64",
        "state": {"state": state, "inc": inc},
        "has_uint32": has_spare,
        "uinteger": spare,
    }


@contextlib.contextmanager
def rewound(state: Mapping[str, Any]) -> Iterator[None]:
    """Draw again from an earlier state, then put the stream back as it was."""
    bits = _main_stream().bit_generator
    now, bits.state = bits.state, state
    try:
        yield
    finally:
        bits.state = now


def _stream(xp: ArrayModule, shape: Shape) -> Any:
    if xp is np:
        return _main_stream()
    # CuPy starts a state for every thread that the GPU can run, unless it is told how many. A
    # block of 256 threads for each 4,096 numbers keeps that cost in step with the draw.
    threads = 256 * min(1 + math.prod(shape) // 4096, 256)
    seed = _whole_seed()(int(_main_stream().integers(2**63)))
    return xp.random.Generator(xp.random.Philox4x3210(seed, size=threads))


@functools.cache
def _whole_seed() -> type:
    class WholeSeed(np.random.SeedSequence):
        """CuPy asks a seed for 32 bits, which would repeat within 100,000 draws. It takes 63."""

        def generate_state(self, n_words: int, dtype: Any = None) -> Any:
            return np.full(n_words, self.entropy, np.uint64)

    return WholeSeed


def _drawn_as(dtype: Any) -> Any:
    """Generators make only float32 and float64."""
    if np.dtype(dtype).kind != "f":
        raise TypeError(f"These random numbers are floats, not {np.dtype(dtype)}. Use mg.randint.")
    return np.float64 if np.dtype(dtype).itemsize > 4 else np.float32


# An op finds its device from its operands, so each of these takes one: `like`.


@define_op(name="rand")
def rand_op(xp: ArrayModule, like: Array, *, shape: Shape | None, dtype: Any) -> Array:
    shape = like.shape if shape is None else shape
    drawn = _stream(xp, shape).random(shape, dtype=_drawn_as(dtype))
    if drawn.dtype == dtype:
        return drawn
    return xp.minimum(drawn.astype(dtype), 1 - np.finfo(dtype).epsneg)  # it may round up to 1


@define_op(name="randn")
def randn_op(xp: ArrayModule, like: Array, *, shape: Shape, dtype: Any) -> Array:
    drawn = _stream(xp, shape).standard_normal(shape, dtype=_drawn_as(dtype))
    return drawn.astype(dtype, copy=False)


@define_op(name="randint")
def randint_op(
    xp: ArrayModule, like: Array, *, low: int, high: int, shape: Shape, dtype: Any
) -> Array:
    return _stream(xp, shape).integers(low, high, shape).astype(dtype, copy=False)


@define_op(name="randperm")
def randperm_op(xp: ArrayModule, like: Array, *, n: int) -> Array:
    return xp.asarray(_main_stream().permutation(n))  # CuPy's generators cannot shuffle


RANDOM_OPS = (rand_op, randn_op, randint_op, randperm_op)


class Generator:
    """A stream of random numbers of its own, for `generator=`. They are not PyTorch's numbers.

    Every random function takes one, as in `generator=mg.Generator().manual_seed(0)`. Programs and
    checkpoints refuse it, since they can repeat only the main stream.
    """

    def __init__(self, device: str = "cpu") -> None:
        self.manual_seed(0)

    def manual_seed(self, seed: int) -> Self:
        """Restart the stream."""
        self._state: Mapping[str, Any] = np.random.PCG64(operator.index(seed) % 2**64).state
        return self


def _draw(
    op: DefinedOp,
    settings: dict[str, Any],
    requires_grad: bool = False,
    device: str | None = None,
    name: str | None = None,
    generator: Generator | None = None,
) -> Tensor:
    like = Tensor(array_module(device or "cpu").zeros(0))
    if generator is None:
        result: Tensor = op(like, **settings)
    elif not isinstance(generator, Generator):
        raise TypeError(f"generator must be an mg.Generator, not {type(generator).__name__}.")
    elif current.mode.tracer is not None or current.mode.journal is not None:
        raise RuntimeError(
            "Programs and checkpoints can repeat only the main stream of random numbers. Leave "
            "generator= out, or draw the numbers beforehand and pass them in."
        )
    else:
        with rewound(generator._state):
            result, generator._state = op(like, **settings), stream_state()
    result.name = name
    return result.requires_grad_() if requires_grad else result


def sizes(given: Sequence[Any]) -> Shape:
    """Takes (2, 3) or ((2, 3),)."""
    one = len(given) == 1 and isinstance(given[0], (tuple, list))
    return tuple(map(operator.index, given[0] if one else given))


def rand(*shape: Any, dtype: Any = None, size: Any = (), **options: Any) -> Tensor:
    """Uniform numbers in [0, 1). Takes `rand(2, 3)` or `rand((2, 3))`, and `tensor`'s keywords."""
    settings = {"shape": sizes(shape or [size]), "dtype": np.dtype(default_dtype(dtype))}
    return _draw(rand_op, settings, **options)


def randn(*shape: Any, dtype: Any = None, size: Any = (), **options: Any) -> Tensor:
    """Normal numbers with mean 0 and variance 1. Called like `rand`."""
    settings = {"shape": sizes(shape or [size]), "dtype": np.dtype(default_dtype(dtype))}
    return _draw(randn_op, settings, **options)


def randint(
    low: int = 0, high: Any = None, size: int | Shape = (), *, dtype: Any = None, **options: Any
) -> Tensor:
    """Integers from `low` up to, but not including, `high`. With one bound, they start at 0."""
    if isinstance(high, (tuple, list)) and size == ():  # PyTorch's randint(high, size)
        high, size = None, tuple(high)
    low, high = map(operator.index, (0, low) if high is None else (low, high))
    dtype = np.dtype(np.int64 if dtype is None else dtype)
    if low >= high:
        raise ValueError(f"randint needs low < high, but got {low} and {high}.")
    with np.errstate(over="ignore"):
        if np.array([low, high - 1]).astype(dtype).tolist() != [low, high - 1]:
            raise ValueError(f"{dtype} cannot hold {low} to {high - 1}. Use a wider dtype.")
    settings = {"low": low, "high": high, "shape": sizes([size]), "dtype": dtype}
    return _draw(randint_op, settings, **options)


def randperm(n: int, **options: Any) -> Tensor:
    """The integers from 0 to n - 1, shuffled."""
    if operator.index(n) < 0:
        raise ValueError(f"randperm needs a count of 0 or more, not {n}.")
    return _draw(randperm_op, {"n": operator.index(n)}, **options)


def uniform_like(x: Value) -> Tensor:
    """Uniform numbers in [0, 1) with the shape, device and float dtype of x. No gradient flows."""
    x = x if isinstance(x, Tensor) else Tensor(x)  # a program hears only of ops on tensors
    return no_grad().run(rand_op, x, shape=None, dtype=np.result_type(x.dtype, 1.0))
