"""Forward plus backward, beside PyTorch, HIPS autograd, MyGrad, NumPy and our last release.

    python benchmarks/speed.py [--gpu] [--threads N] [--seconds S] [words of a row ...]

The gradients must agree first. Then the libraries take turns, so that a busy spell slows all of
them, and each figure is the median over the turns of minigrad's time divided by the peer's.
"""

import argparse
import gc
import importlib
import io
import platform
import statistics
import subprocess
import sys
import tempfile
import time
import tracemalloc
import zipfile
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

ROOT = Path(__file__).parent.parent
sys.path.insert(0, str(ROOT))  # so that it runs from a bare checkout

import numpy as np  # noqa: E402
import workloads  # noqa: E402
from workloads import Runs  # noqa: E402

from minigrad.core.devices import array_module  # noqa: E402

RELEASE = "841fb10"  # the last release, which is timed as one more peer
LARGE_MLP = "MLP 784-256-256-10, batch 128"

# Each row's workload, its arguments, and the most that it may take of each peer's time.
ROWS: dict[str, tuple[str, tuple[Any, ...], dict[str, float]]] = {
    "chain of 900 ops on 0-d tensors": ("chain", ((), False), {}),
    "chain of 900 ops on 8 elements": ("chain", ((8,), False), {}),
    "the same chain, with tensors for operands": ("chain", ((8,), True), {}),
    "MLP 2-16-16-1, batch 32": ("mlp", ([2, 16, 16, 1], 32), {}),
    "the same MLP, updated through `.data`": ("through_data", ([2, 16, 16, 1], 32), {}),
    LARGE_MLP: ("mlp", ([784, 256, 256, 10], 128), {}),
    "small CNN, batch 64": ("cnn", (), {}),
    "2-layer transformer": ("transformer", (), {}),
    "`RNN(64, 128)`": ("sequences", ("RNN", 128), {}),
    "`GRU(64, 128)`": ("sequences", ("GRU", 128), {}),
    "`LSTM(64, 128)`": ("sequences", ("LSTM", 128), {"PyTorch": 3}),
    "`MultiheadAttention(64, 4)`": ("sequences", ("MultiheadAttention", 4), {}),
    "sparse embedding and SGD, 1,000,000 rows": ("sparse_step", (), {}),
    "`import minigrad`": ("imports", (), {"import numpy": 1.5}),
}


def on_release(module: str, folder: str) -> ModuleType:
    """A benchmark's file again, on the last release, which comes out of git's history.

    Both engines must be loaded at once, so that one's package is renamed `released`.
    """
    command = ["git", "archive", "--format=zip", RELEASE, "minigrad"]
    archive = zipfile.ZipFile(io.BytesIO(subprocess.check_output(command, cwd=ROOT)))
    files = {name: archive.read(name) for name in archive.namelist() if name.endswith(".py")}
    for name in ("workloads", module):
        source = (ROOT / f"benchmarks/{name}.py").read_bytes()
        source = source.replace(b"import workloads", b"import released_workloads as workloads")
        files[f"released_{name}.py"] = source
    for name, source in files.items():
        path = Path(folder, name.replace("minigrad", "released"))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(source.replace(b"minigrad", b"released"))
    sys.path.append(folder)
    return importlib.import_module(f"released_{module}")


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

    # Or one library's turns could keep paying for the collector's walk over all that is imported.
    gc.collect()
    gc.freeze()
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
    folder = tempfile.TemporaryDirectory()
    released = on_release("workloads", folder.name)
    for work, (name, arguments, targets) in ROWS.items():
        if options.words and not any(word in work for word in options.words):
            continue
        runs = getattr(workloads, name)(*arguments, device)
        runs[RELEASE] = getattr(released, name)(*arguments, device)["released"]
        targets = targets if name == "imports" else {RELEASE: 1.1, **targets}
        require_agreement(runs)
        times = take_turns(runs, options.seconds, wait)
        ours = times.pop("minigrad")
        ratios = {peer: float(np.median(np.divide(ours, each))) for peer, each in times.items()}
        report(
            work, f"{statistics.median(ours) * 1e3:.3g} ms", ratios, {} if options.gpu else targets
        )
        if work == LARGE_MLP and not options.gpu:
            mine, targets = peak_bytes(runs["minigrad"]), {RELEASE: 1.1}
            ratios = {peer: mine / peak_bytes(runs[peer]) for peer in (RELEASE, "NumPy")}
            report("its peak memory", f"{mine / 1e6:.2f} MB", ratios, targets)


if __name__ == "__main__":
    main()
