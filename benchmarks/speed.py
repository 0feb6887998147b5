"""Forward plus backward, beside PyTorch, HIPS autograd, MyGrad and hand-written NumPy.

    python benchmarks/speed.py [--gpu] [--threads N] [--seconds S] [words of a row ...]

The gradients must agree first. Then the libraries take turns, so that a busy spell slows all of
them, and each figure is the median over the turns of minigrad's time divided by the peer's.
"""

import argparse
import compileall
import functools
import platform
import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT))  # so that it runs from a bare checkout

import numpy as np  # noqa: E402
import workloads  # noqa: E402
from workloads import Runs  # noqa: E402

from minigrad.core.devices import array_module  # noqa: E402

LARGE_MLP = functools.partial(workloads.mlp, [784, 256, 256, 10], 128)


def imports(device: str) -> Runs:
    compileall.compile_dir(ROOT / "minigrad", quiet=1)  # as pip does when it installs

    def runner(module: str) -> Callable[[], list[Any]]:
        command = [sys.executable, "-c", f"import {module}"]
        return lambda: subprocess.run(command, check=True, cwd=ROOT) and []

    return {"minigrad": runner("minigrad"), "import numpy": runner("numpy")}


ROWS: dict[str, tuple[Callable[[str], Runs], dict[str, float]]] = {
    "chain of 900 elementwise ops": (
        workloads.chain,
        {"PyTorch": 1, "autograd": 0.4, "MyGrad": 0.4},
    ),
    "MLP 2-16-16-1, batch 32": (
        functools.partial(workloads.mlp, [2, 16, 16, 1], 32),
        {"PyTorch": 0.8},
    ),
    "MLP 784-256-256-10, batch 128": (LARGE_MLP, {"NumPy": 1.1}),
    "small CNN, batch 64": (workloads.cnn, {"PyTorch": 2.5}),
    "2-layer transformer": (workloads.transformer, {"PyTorch": 1.5}),
    "sparse embedding and SGD, 1,000,000 rows": (workloads.sparse_step, {"10,000 rows": 1.5}),
    "`import minigrad`": (imports, {"import numpy": 1.3}),
}


def require_agreement(runs: Runs) -> None:
    def arrays(run: Callable[[], list[Any]]) -> list[Any]:
        return [np.array(gradient.tolist()) for gradient in run()]

    ours = arrays(runs["minigrad"])
    scale = max((np.abs(gradient).max() for gradient in ours), default=0)
    for name, run in runs.items():
        for mine, theirs in zip(ours, arrays(run), strict=True):
            np.testing.assert_allclose(theirs, mine, rtol=1e-3, atol=1e-4 * scale, err_msg=name)


def take_turns(runs: Runs, seconds: float, wait: Callable[[], None]) -> dict[str, list[float]]:
    """Seconds per run, for each library's turns of about 30 ms."""

    def timed(run: Callable[[], Any], repeats: int) -> float:
        run()  # warms the caches that the previous library used
        wait()
        start = time.perf_counter()
        for _ in range(repeats):
            run()
        wait()
        return (time.perf_counter() - start) / repeats

    repeats = {name: max(1, round(0.03 / timed(run, 1))) for name, run in runs.items()}
    times: dict[str, list[float]] = {name: [] for name in runs}
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or len(times["minigrad"]) < 7:
        for name, run in runs.items():
            times[name].append(timed(run, repeats[name]))
    return times


def peak_bytes(run: Callable[[], Any]) -> int:
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def report(work: str, ours: str, ratios: dict[str, float], targets: dict[str, float]) -> None:
    verdicts = [
        f"{ratios[peer]:.2f} × {peer} ({'met' if ratios[peer] <= most else '**missed**'}: {most})"
        for peer, most in targets.items()
        if peer in ratios
    ]
    others = [f"{ratio:.2f} × {peer}" for peer, ratio in ratios.items() if peer not in targets]
    print(f"| {work} | {ours} | {', '.join(verdicts)} | {', '.join(others)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the rows whose title has one of these")
    parser.add_argument("--gpu", action="store_true", help="on CuPy, beside PyTorch's CUDA build")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=6, help="for each row")
    options = parser.parse_args()
    device = "cuda" if options.gpu else "cpu"
    xp = array_module(device)

    def wait() -> None:
        if options.gpu:  # kernels run behind the host's back, and a download waits for them all
            xp.zeros(1).get()

    workloads.set_up(options.threads, device)
    torch = workloads.torch
    print(
        f"{device}, {options.threads} thread(s), Python {platform.python_version()}, NumPy "
        f"{np.__version__}, PyTorch {torch.__version__ if torch else 'left out'}\n\n"
        "| work, float32 | minigrad | against its target | against the others |\n|---|---|---|---|"
    )
    for work, (make, targets) in ROWS.items():
        if options.words and not any(word in work for word in options.words):
            continue
        runs = make(device)
        require_agreement(runs)
        times = take_turns(runs, options.seconds, wait)
        ours = times.pop("minigrad")
        ratios = {peer: float(np.median(np.divide(ours, each))) for peer, each in times.items()}
        report(
            work, f"{statistics.median(ours) * 1e3:.3g} ms", ratios, {} if options.gpu else targets
        )
        if make is LARGE_MLP and not options.gpu:
            mine, by_hand = peak_bytes(runs["minigrad"]), peak_bytes(runs["NumPy"])
            report(
                "its peak memory", f"{mine / 1e6:.2f} MB", {"NumPy": mine / by_hand}, {"NumPy": 1.2}
            )


if __name__ == "__main__":
    main()
