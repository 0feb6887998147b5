"""Compiled programs and transforms on one thread, beside eager mode, PyTorch, NumPy and `jax.jit`.

    python benchmarks/compiled.py [--seconds S] [words of a row ...]

The method is that of speed.py. Each call's overhead is included. JAX is left out if it is missing.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import speed
import workloads
from workloads import Runs

import minigrad as mg
from minigrad import func

SMALL, LARGE = ([2, 16, 16, 1], 32), ([784, 256, 256, 10], 128)


def in_jax(name: str, weights: dict[str, Any], *batch: Any) -> Runs:
    if not workloads.peer("jax"):
        return {}
    models = workloads.peer("in_jax")
    return {"jax.jit": models.runner(getattr(models, name), weights, *batch)}


def chain_of(turns: int) -> Callable[[Any], Any]:
    def loss(y: Any) -> Any:
        for _ in range(turns):
            y = mg.sin(y * 1.01 + 0.0001)
        return y.sum()

    return loss


def chain() -> Runs:
    runs, x = workloads.chain((8,), False, "cpu"), mg.linspace(-1, 1, 8, dtype=np.float32)
    fast = mg.compile(func.value_and_grad(chain_of(300)))
    peers = {name: runs[name] for name in ("PyTorch", "NumPy") if name in runs}
    ours = {"minigrad": lambda: [fast(x)[1]], "eager": runs["minigrad"]}
    return ours | peers | in_jax("chain", {"x": x.numpy()})


def compiled(eager: Any) -> Any:
    program = mg.capture(lambda x, y: eager.criterion(eager.model(x), y), *eager.batch)
    return program.with_gradients(list(eager.model.parameters())).compile()


def model(name: str, *arguments: Any) -> Runs:
    runs = getattr(workloads, name)(*arguments, "cpu")
    eager = runs["minigrad"]
    fast, batch = compiled(eager), eager.batch
    weights = {key: each.numpy() for key, each in eager.model.named_parameters()}
    peers = {key: runs[key] for key in ("PyTorch", "NumPy") if key in runs}
    ours = {"minigrad": lambda: list(fast(*batch)[1]), "eager": eager}
    return ours | peers | in_jax(name, weights, *(each.numpy() for each in batch))


def small_mlp(as_module: bool) -> Runs:
    """Through `mg.compile`, which checks at each call that nothing round the function changed."""
    runs = workloads.mlp(*SMALL, "cpu")
    eager: Any = runs["minigrad"]
    model, criterion, batch = eager.model, eager.criterion, eager.batch
    parameters = list(model.parameters())

    def of_module(x: Any, y: Any) -> Any:
        loss = criterion(model(x), y)
        return loss, mg.grad(loss, parameters)

    def plain(weights: list[Any], x: Any, y: Any) -> Any:
        w1, b1, w2, b2, w3, b3 = weights
        h = mg.relu(mg.relu(x @ w1.T + b1) @ w2.T + b2)
        return ((h @ w3.T + b3 - y) ** 2).mean()

    fast = mg.compile(of_module if as_module else func.value_and_grad(plain))
    arguments = batch if as_module else ([each.detach() for each in parameters], *batch)
    peers = {key: runs[key] for key in ("PyTorch", "NumPy") if key in runs}
    return {"minigrad": lambda: list(fast(*arguments)[1]), "eager": eager} | peers


def functional(sizes: list[int], batch: int) -> tuple[Any, dict[str, Any], Any, Any]:
    eager: Any = workloads.mlp(sizes, batch, "cpu")["minigrad"]

    def loss(weights: dict[str, Any], x: Any, y: Any) -> Any:
        return eager.criterion(func.functional_call(eager.model, weights, (x,)), y)

    return loss, {key: each.detach() for key, each in eager.model.named_parameters()}, *eager.batch


def per_sample() -> Runs:
    loss, weights, x, y = functional(SMALL[0], 256)
    gradient = func.grad(loss)
    batched = func.vmap(gradient, in_dims=(None, 0, 0))
    fast = mg.compile(batched)

    def loop() -> list[Any]:
        each = [gradient(weights, *sample) for sample in zip(x, y, strict=True)]
        return [mg.stack([one[key] for one in each]) for key in weights]

    return {
        "minigrad": lambda: list(batched(weights, x, y).values()),
        "a loop": loop,
        "itself, compiled": lambda: list(fast(weights, x, y).values()),
    }


def forward_mode() -> Runs:
    loss, weights, x, y = functional(*LARGE)
    tangents = {key: mg.tensor(workloads.floats(*each.shape)) for key, each in weights.items()}
    return {
        "minigrad": lambda: [func.jvp(lambda w: loss(w, x, y), (weights,), (tangents,))[0]],
        "forward": lambda: [loss(weights, x, y)],
    }


ROWS: dict[str, tuple[Callable[[], Runs], dict[str, float]]] = {
    "compiled chain of 900 ops": (chain, {}),
    "compiled MLP 2-16-16-1, as a plain function": (partial(small_mlp, False), {"PyTorch": 0.5}),
    "the same, as a module": (partial(small_mlp, True), {speed.RELEASE: 1.3}),
    "the same, as a captured program": (partial(model, "mlp", *SMALL), {speed.RELEASE: 1.3}),
    "compiled MLP 784-256-256-10": (partial(model, "mlp", *LARGE), {}),
    "compiled CNN": (partial(model, "cnn"), {}),
    "compiled transformer": (partial(model, "transformer"), {}),
    "per-sample gradients, 256 samples": (per_sample, {speed.RELEASE: 1.3}),
    "jvp of the large MLP": (forward_mode, {}),
}


def best_seconds(job: Callable[[], Any]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def report_compiling() -> None:
    """From the function to its compiled gradients, capture included."""
    seconds = best_seconds(partial(compiled, workloads.transformer("cpu")["minigrad"]))
    speed.report("compiling the transformer", f"{seconds:.2f} s", {}, {})
    x = mg.ones(8, requires_grad=True)
    short, long = (
        best_seconds(lambda n=n: mg.capture(chain_of(n), x).with_gradients().compile())
        for n in (100, 1000)
    )
    ratio = {"300 ops": long / short}
    speed.report("compiling a chain of 3,000 ops", f"{long:.2f} s", ratio, {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the rows whose title has one of these")
    parser.add_argument("--seconds", type=float, default=4, help="for each row")
    options = parser.parse_args()
    workloads.set_up(1, "cpu")
    os.sched_setaffinity(
        0, {max(os.sched_getaffinity(0))}
    )  # JAX has no sure switch for its threads

    def wanted(work: str) -> bool:
        return not options.words or any(word in work for word in options.words)

    print(
        "| work, float32 | minigrad | against its target | against the others |\n|---|---|---|---|"
    )
    folder = tempfile.TemporaryDirectory()
    released = speed.on_release("compiled", folder.name)
    for work in filter(wanted, ROWS):
        build, targets = ROWS[work]
        runs = build() | {speed.RELEASE: released.ROWS[work][0]()["released"]}
        speed.require_agreement(runs)
        times = speed.take_turns(runs, options.seconds, lambda: None)
        ours = times.pop("minigrad")
        ratios = {peer: float(np.median(np.divide(ours, each))) for peer, each in times.items()}
        speed.report(work, f"{statistics.median(ours) * 1e3:.3g} ms", ratios, targets)
    if wanted("compiling"):
        report_compiling()


if __name__ == "__main__":
    main()
