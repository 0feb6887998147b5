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


def sparse_table(height: int) -> None:
    table = TABLES[height]
    for _ in range(200):
        table.grad = None
        mg.embedding(table, ROWS, sparse=True).sum().backward()


def sparse_passes(passes: int) -> None:
    table = mg.zeros((512, 64), requires_grad=True)
    for _ in range(passes):
        mg.embedding(table, ROWS[:32], sparse=True).sum().backward()
    table.grad.merged()


def sliding_view(steps: int) -> None:
    base = h = mg.ones(steps + 1, requires_grad=True) * 1
    for _ in range(steps):
        h[1] += h[0] * 0.5
        h = h[1:]
    base.sum().backward()


def rnn(xs: mg.TensorArray, length: mg.Tensor) -> mg.Tensor:
    def body(t: int, h: mg.Tensor, states: mg.TensorArray) -> tuple[object, ...]:
        h = mg.tanh(h * WEIGHT + xs.read(t))
        return t + 1, h, states.write(t, h)

    state = (0, mg.zeros(8), mg.TensorArray())
    return mg.while_loop(lambda t, *_: t < length, body, state)[2].stack().sum()


def eager_loop(turns: int) -> None:
    rnn(mg.TensorArray(mg.ones((turns, 8))), mg.tensor(turns)).backward()


def program_loop(turns: int) -> None:
    program = mg.capture(rnn, mg.TensorArray(mg.ones((2, 8))), 2).with_gradients()
    program.run(mg.TensorArray(mg.ones((turns, 8))), turns)


WEIGHT = mg.ones(8, requires_grad=True)
ROWS = mg.tensor(range(512))
TABLES = {height: mg.zeros((height, 64), requires_grad=True) for height in (10_000, 100_000)}

JOBS: dict[str, tuple[Callable[[int], None], int]] = {
    "chain": (chain, 100_000),
    "rows": (rows, 2_000),
    "sparse_table": (sparse_table, 10_000),
    "sparse_passes": (sparse_passes, 1_000),
    "sliding_view": (sliding_view, 300),
    "eager_loop": (eager_loop, 4_000),
    "program_loop": (program_loop, 500),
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
