"""The work that speed.py times. Each library gets the same weights and data, in float32.

A workload maps a library's name to a function that runs forward and backward once, and returns
the gradients. minigrad and PyTorch run the very same model code.
"""

import compileall
import importlib.util
import itertools
import math
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import minigrad as mg
from minigrad import nn, optim


def peer(name: str) -> Any:
    """A peer that is not installed is left out of the table."""
    return importlib.import_module(name) if importlib.util.find_spec(name) else None


torch, autograd, mygrad = peer("torch"), peer("autograd"), peer("mygrad")

Runs = dict[str, Callable[[], list[Any]]]

random = np.random.default_rng(0)  # speed.py loads this file once more, on the last release


def set_up(threads: int, device: str) -> None:
    global torch
    if torch and device == "cuda" and not torch.cuda.is_available():
        torch = None  # its CPU build is no peer for a GPU
    if torch:
        torch.set_num_threads(threads)
        torch.backends.cudnn.allow_tf32 = False  # CuPy's is off
    if device == "cpu" and (torch or autograd or mygrad):
        import threadpoolctl

        threadpoolctl.threadpool_limits(threads)


def floats(*shape: int) -> Any:
    return random.standard_normal(shape).astype(np.float32)


def with_modules(
    build: Callable[..., Any], loss: str, x: Any, y: Any, device: str
) -> tuple[Runs, list[Any]]:
    """minigrad's and PyTorch's runs of one model, and its weights."""
    mg.manual_seed(0)
    ours = build(mg, nn)
    weights = {name: tensor.numpy() for name, tensor in ours.state_dict().items()}

    def runner(model: Any, library: Any, layers: Any) -> Callable[[], list[Any]]:
        model, criterion = model.to(device), getattr(layers, loss)()
        inputs, targets = library.tensor(x, device=device), library.tensor(y, device=device)
        parameters = list(model.parameters())

        def run() -> list[Any]:
            for parameter in parameters:
                parameter.grad = None
            criterion(model(inputs), targets).backward()
            return [parameter.grad for parameter in parameters]

        vars(run).update(model=model, criterion=criterion, batch=(inputs, targets))  # to compile
        return run

    runs = {"minigrad": runner(ours, mg, nn)}
    if torch:
        theirs = build(torch, torch.nn)
        theirs.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        runs["PyTorch"] = runner(theirs, torch, torch.nn)
    return runs, list(weights.values())


def with_numpy_peers(loss: Callable[..., Any], weights: list[Any]) -> Runs:
    """HIPS autograd's and MyGrad's runs of `loss(their numpy, weights)`."""
    runs: Runs = {}
    if autograd:
        their_numpy = peer("autograd.numpy")
        gradient = autograd.grad(lambda weights: loss(their_numpy, weights))
        runs["autograd"] = lambda: gradient(weights)
    if mygrad:
        leaves = [mygrad.tensor(weight) for weight in weights]
        runs["MyGrad"] = lambda: loss(mygrad, leaves).backward() or [leaf.grad for leaf in leaves]
    return runs


def chain(shape: tuple[int, ...], tensors: bool, device: str) -> Runs:
    """With `tensors`, the scale and the shift are weights too, and not Python's numbers."""
    start = np.linspace(-1, 1, math.prod(shape), dtype=np.float32).reshape(shape)
    weights = [start, *(np.full(shape, each, np.float32) for each in (1.01, 0.0001) if tensors)]

    def loss(library: Any, weights: list[Any]) -> Any:
        y, scale, shift = weights if tensors else (*weights, 1.01, 0.0001)
        for _ in range(300):
            y = library.sin(y * scale + shift)
        return y.sum()

    def runner(library: Any) -> Callable[[], list[Any]]:
        leaves = [library.tensor(each, requires_grad=True, device=device) for each in weights]

        def run() -> list[Any]:
            for leaf in leaves:
                leaf.grad = None
            loss(library, leaves).backward()
            return [leaf.grad for leaf in leaves]

        return run

    def by_hand() -> list[Any]:
        y, g, saved = start, np.ones_like(start), []
        for _ in range(300):
            saved.append(y * 1.01 + 0.0001)
            y = np.sin(saved[-1])
        for z in reversed(saved):
            g = g * np.cos(z) * 1.01
        return [g]

    runs = {name: runner(each) for name, each in [("minigrad", mg), ("PyTorch", torch)] if each}
    if device == "cpu":
        runs |= with_numpy_peers(loss, weights) | ({} if tensors else {"NumPy": by_hand})
    return runs


def mlp(sizes: list[int], batch: int, device: str) -> Runs:
    """ReLU layers, with a squared error for one output, and cross-entropy for several."""
    classify, x = sizes[-1] > 1, floats(batch, sizes[0])
    y = random.integers(sizes[-1], size=batch) if classify else floats(batch, 1)
    rows = np.arange(batch)

    def build(library: Any, nn: Any) -> Any:
        layers = [(nn.Linear(a, b), nn.ReLU()) for a, b in itertools.pairwise(sizes)]
        return nn.Sequential(*[layer for pair in layers for layer in pair][:-1])

    runs, weights = with_modules(build, "CrossEntropyLoss" if classify else "MSELoss", x, y, device)

    def loss(library: Any, weights: list[Any]) -> Any:
        h = library.matmul(x, weights[0].T) + weights[1]
        for w, b in zip(weights[2::2], weights[3::2], strict=True):
            h = library.matmul(library.maximum(h, np.float32(0)), w.T) + b
        if not classify:
            return library.mean((h - y) ** 2)
        return library.mean(library.log(library.sum(library.exp(h), axis=1)) - h[rows, y])

    def by_hand() -> list[Any]:
        hs = [x]
        for w, b in zip(weights[::2], weights[1::2], strict=True):
            z = hs[-1] @ w.T + b
            hs.append(z if w is weights[-2] else np.maximum(z, 0))
        z = hs.pop()
        if classify:
            g = np.exp(z - z.max(axis=1, keepdims=True))
            g /= g.sum(axis=1, keepdims=True)
            _loss = -np.log(g[rows, y]).mean()
            g[rows, y] -= 1
            g /= batch
        else:
            _loss, g = ((z - y) ** 2).mean(), 2 * (z - y) / batch
        gradients: list[Any] = []
        for w in weights[-2::-2]:
            h = hs.pop()
            gradients[:0] = g.T @ h, g.sum(axis=0)
            if hs:
                g = (g @ w) * (h > 0)
        return gradients

    return runs | with_numpy_peers(loss, weights) | {"NumPy": by_hand} if device == "cpu" else runs


def through_data(sizes: list[int], batch: int, device: str) -> Runs:
    """A training step that is written by hand, as in older tutorials."""

    def runner(step: Any) -> Callable[[], list[Any]]:
        parameters = list(step.model.parameters())

        def run() -> list[Any]:
            step.criterion(step.model(step.batch[0]), step.batch[1]).backward()
            for p in parameters:
                p.data -= 1e-4 * p.grad.data
                p.grad.data.zero_()
            return []

        return run

    runs = mlp(sizes, batch, device)
    return {name: runner(run) for name, run in runs.items() if hasattr(run, "model")}


def sequences(layer: str, size: int, device: str) -> Runs:
    """100 steps or tokens in a batch of 32."""

    def build(library: Any, nn: Any) -> Any:
        class Model(nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.layer = getattr(nn, layer)(64, size)

            def forward(self, x: Any) -> Any:
                return self.layer(*[x] * (3 if layer == "MultiheadAttention" else 1))[0]

        return Model()

    x, y = floats(100, 32, 64), floats(100, 32, 64 if layer == "MultiheadAttention" else size)
    return with_modules(build, "MSELoss", x, y, device)[0]


def cnn(device: str) -> Runs:
    def build(library: Any, nn: Any) -> Any:
        return nn.Sequential(
            *(nn.Conv2d(1, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(8, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Flatten(), nn.Linear(16 * 7 * 7, 10)),
        )

    images, labels = floats(64, 1, 28, 28), random.integers(10, size=64)
    return with_modules(build, "CrossEntropyLoss", images, labels, device)[0]


def transformer(device: str) -> Runs:
    batch, length, width, heads, vocabulary = 16, 64, 128, 4, 65

    def build(library: Any, nn: Any) -> Any:
        future = np.triu(np.full((length, length), -np.inf, np.float32), 1)
        mask = library.tensor(future, device=device)
        places = library.tensor(np.arange(length), device=device)

        class Block(nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
                self.q, self.k, self.v, self.out = (nn.Linear(width, width) for _ in range(4))
                self.mlp = nn.Sequential(
                    nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
                )

            def forward(self, x: Any) -> Any:
                h = self.norm1(x)
                q, k, v = (
                    layer(h).reshape(batch, length, heads, -1).swapaxes(1, 2)
                    for layer in (self.q, self.k, self.v)
                )
                scores = (q * (width // heads) ** -0.5) @ k.swapaxes(2, 3) + mask
                mixed = (library.softmax(scores, -1) @ v).swapaxes(1, 2)
                x = x + self.out(mixed.reshape(batch, length, width))
                return x + self.mlp(self.norm2(x))

        class Model(nn.Module):
            def __init__(self) -> None:
                super().__init__()
                self.token, self.place = (
                    nn.Embedding(vocabulary, width),
                    nn.Embedding(length, width),
                )
                self.layers = nn.Sequential(
                    Block(), Block(), nn.LayerNorm(width), nn.Linear(width, vocabulary)
                )

            def forward(self, tokens: Any) -> Any:
                return self.layers(self.token(tokens) + self.place(places)).reshape(-1, vocabulary)

        return Model()

    tokens, targets = random.integers(vocabulary, size=(2, batch, length))
    return with_modules(build, "CrossEntropyLoss", tokens, targets.ravel(), device)[0]


def sparse_step(device: str) -> Runs:
    """Not peers, but two heights of table. The rows are spread over the whole of each."""

    def runner(height: int) -> Callable[[], list[Any]]:
        table = nn.Parameter(mg.ones((height, 64), np.float32, device=device))
        optimiser = optim.SGD([table], lr=0.01)
        batches = [mg.tensor(random.integers(height, size=512), device=device) for _ in range(64)]

        def run() -> list[Any]:
            batches.append(batches.pop(0))
            optimiser.zero_grad()
            (mg.embedding(table, batches[0], sparse=True) ** 2).sum().backward()
            optimiser.step()
            return []

        return run

    return {"minigrad": runner(1_000_000), "10,000 rows": runner(10_000)}


def imports(device: str) -> Runs:
    package = Path(mg.__file__).parent
    compileall.compile_dir(package, quiet=1)  # as pip does when it installs

    def runner(module: str) -> Callable[[], list[Any]]:
        command = [sys.executable, "-c", f"import {module}"]
        return lambda: subprocess.run(command, check=True, cwd=package.parent) and []

    return {"minigrad": runner("minigrad"), "import numpy": runner("numpy")}
