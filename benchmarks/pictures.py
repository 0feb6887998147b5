"""The targets for first pictures of large graphs: `python benchmarks/pictures.py`.

A time is the best of three, for `viz.draw(loss).svg` after a backward pass, Graphviz included.
Growth is in this process's CPU time, with the small graph drawn ten times for each large one, so
that a busy machine troubles both alike. Memory is the peak that tracemalloc sees in this process.
stepping.py has the stepper's targets. The rows for PyTorch's graphs need PyTorch.
"""

import importlib.util
import re
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import minigrad as mg
from minigrad import nn, viz

STEPS, BATCH, WIDTH = 50, 16, 64
Row = tuple[str, str, str, bool]  # work, target, measured, met

_alive: list[Any] = []  # a graph holds neither its model nor its inputs, and pictures ask both


class Attention(nn.Module):
    def __init__(self, heads: int = 4) -> None:
        super().__init__()
        self.heads = heads
        self.q, self.k, self.v, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))

    def forward(self, x: Any) -> Any:
        q, k, v = (
            layer(x).reshape(BATCH, STEPS, self.heads, -1).swapaxes(1, 2)
            for layer in (self.q, self.k, self.v)
        )
        weights = mg.softmax(q @ k.swapaxes(2, 3) * (WIDTH // self.heads) ** -0.5, -1)
        return self.out((weights @ v).swapaxes(1, 2).reshape(x.shape))


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.attention = nn.LayerNorm(WIDTH), Attention()
        self.norm2 = nn.LayerNorm(WIDTH)
        self.mlp = nn.Sequential(
            nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: Any) -> Any:
        x = x + self.attention(self.norm1(x))
        return x + self.mlp(self.norm2(x))


def transformer() -> mg.Tensor:
    model = nn.Sequential(nn.Embedding(65, WIDTH), Block(), Block(), nn.Linear(WIDTH, 65))
    _alive.append(model)
    tokens, targets = np.random.default_rng(0).integers(65, size=(2, BATCH, STEPS))
    tokens, targets = mg.tensor(tokens, name="tokens"), mg.tensor(targets.ravel(), name="targets")
    return named(mg.cross_entropy(model(tokens).reshape(-1, 65), targets), "loss")


class RNNCell(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.input, self.state = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, WIDTH)

    def forward(self, x: Any, h: Any) -> Any:
        return mg.tanh(self.input(x) + self.state(h))


def named(tensor: mg.Tensor, name: str) -> mg.Tensor:
    """The variables that would name it are gone by the time that it is drawn."""
    tensor.name = name
    _alive.append(tensor)
    return tensor


def leaf(name: str, *shape: int) -> mg.Tensor:
    return named((mg.randn(*shape) / WIDTH**0.5).requires_grad_(), name)


def unrolled(cell: Callable[..., Any]) -> mg.Tensor:
    xs, h, states = leaf("xs", STEPS, BATCH, WIDTH), named(mg.zeros((BATCH, WIDTH)), "h0"), []
    _alive.append(cell)
    for x in list(xs):
        h = cell(x, h)
        states.append(h)
    return named((mg.stack(states) ** 2).mean(), "loss")


def module_rnn() -> mg.Tensor:
    return unrolled(RNNCell())


def plain_rnn() -> mg.Tensor:
    u, w = leaf("u", WIDTH, WIDTH), leaf("w", WIDTH, WIDTH)
    return unrolled(lambda x, h: mg.tanh(x @ u + h @ w))


def while_rnn() -> mg.Tensor:
    u, w = leaf("u", WIDTH, WIDTH), leaf("w", WIDTH, WIDTH)
    xs, states = leaf("xs", STEPS, BATCH, WIDTH), mg.TensorArray()

    def turn(t: Any, h: Any) -> Any:
        h = mg.tanh(xs[t] @ u + h @ w)
        states.write(t, h)
        return t + 1, h

    mg.while_loop(lambda t, h: t < STEPS, turn, (0, named(mg.zeros((BATCH, WIDTH)), "h0")))
    return named((states.stack() ** 2).mean(), "loss")


def chain(ops: int) -> mg.Tensor:
    y = leaf("x", 1).sum()
    for _ in range(ops // 2):
        y = mg.sin(y * 1.01)
    return named(y, "y")


def tangle(ops: int) -> mg.Tensor:
    """No loop to find: each op is chosen at random, and reaches back a random way."""
    random, values = np.random.default_rng(0), [leaf("x", 1).sum()]
    kinds = [mg.maximum, mg.minimum, mg.add, mg.subtract, lambda a, b: mg.sin(a)]
    for kind, back in zip(random.integers(5, size=ops), random.random(ops), strict=True):
        values.append(kinds[kind](values[-1], values[-1 - int(back * min(len(values), 200))]))
    return named(values[-1], "y")


def draw(loss: Any) -> tuple[float, str]:
    loss.backward()
    times = []
    for _ in range(3):
        start = time.perf_counter()
        svg = viz.draw(loss).svg
        times.append(time.perf_counter() - start)
    return min(times), svg


def cpu_seconds(loss: mg.Tensor, times: int) -> float:
    """For one picture, on average."""
    start = time.process_time()
    for _ in range(times):
        viz.draw(loss).svg  # noqa: B018
    return (time.process_time() - start) / times


def peak_bytes(loss: mg.Tensor) -> int:
    tracemalloc.start()
    viz.draw(loss).svg  # noqa: B018
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def rows() -> Iterator[Row]:
    models: dict[str, Callable[[], Any]] = {
        "2-layer transformer": transformer,
        "50-step RNN, module": module_rnn,
        "50-step RNN, plain loop": plain_rnn,
        "50-step RNN, while_loop": while_rnn,
    }
    if importlib.util.find_spec("torch"):
        from pytorch_models import gpt_loss

        models["PyTorch's 2-block GPT"] = gpt_loss
        models["PyTorch's 2-block GPT, remembered"] = lambda: gpt_loss(remember=True)
    for work, build in models.items():
        seconds, svg = draw(build())
        boxes, width = svg.count("data-box="), int(re.findall(r' width="(\d+)', svg)[0])
        measured = f"{boxes} boxes, {width} px, {seconds:.2f} s"
        yield work, "60 boxes, 900 px, 1 s", measured, boxes <= 60 and width <= 900 and seconds < 1
    for work, grow in {"chain": chain, "tangle": tangle}.items():
        _alive.clear()
        small, large = grow(10_000), grow(100_000)
        small.backward()
        seconds, svg = draw(large)
        boxes = svg.count("data-box=")
        met = seconds < 5 and boxes <= 60 and "Folded" in svg
        yield f"{work} of 100,000 ops", "5 s, says folded", f"{boxes} boxes, {seconds:.2f} s", met
        slower = np.median([cpu_seconds(large, 1) / cpu_seconds(small, 10) for _ in range(5)])
        larger = peak_bytes(large) / peak_bytes(small)
        measured = f"{slower:.1f} x time, {larger:.1f} x memory"
        yield f"{work}, ten times the ops", "12 x each", measured, max(slower, larger) <= 12


if __name__ == "__main__":
    mg.manual_seed(0)
    print("| work | target, at most | measured | |\n|---|---|---|---|")
    missed = False
    for *cells, met in rows():
        print(f"| {' | '.join(cells)} | {'met' if met else 'missed'} |", flush=True)
        missed |= not met
    sys.exit(missed)
