"""Does time grow no faster than the job? Runs each job at two sizes, ten times apart.

python benchmarks/scaling.py [job ...]
"""

import sys
import time
from collections.abc import Callable

import minigrad as mg


def chain(ops: int) -> None:
    y = mg.tensor(1.0, requires_grad=True)
    for _ in range(ops // 2):
        y = y * 1.0 + 0.5
    y.backward()


def rows(count: int) -> None:
    x = mg.ones((count, 64), requires_grad=True)
    out = mg.zeros((count, 64))
    for row in range(count):
        out[row] += x[row] * 2
    out.sum().backward()


JOBS: dict[str, tuple[Callable[[int], None], int]] = {
    "chain": (chain, 100_000),
    "rows": (rows, 2_000),
}


def seconds(job: Callable[[int], None], size: int) -> float:
    start = time.process_time()
    job(size)  # its graph is freed on return, so that is timed too
    return time.process_time() - start


if __name__ == "__main__":
    print("| job | size | seconds | ten times the size | ratio |\n|---|---|---|---|---|")
    for name in sys.argv[1:] or JOBS:
        job, size = JOBS[name]
        small, large = seconds(job, size), seconds(job, 10 * size)
        print(f"| {name} | {size:,} | {small:.2f} | {large:.2f} | {large / small:.1f} |")
