"""Random programs, with branches, loops and writes, give under vmap what they give in a loop."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from asserts import assert_close

import minigrad as mg
from minigrad import func

PROGRAMS = runpy.run_path(str(Path(__file__).parents[1] / "together" / "test_random_programs.py"))
# A tensor array would make vmap call the function for each sample, which is the loop itself.
STATEMENTS = [each for each in PROGRAMS["STATEMENTS"] if "arrays" not in each.__code__.co_names]
STATEMENTS.remove(PROGRAMS["Machine"].write_through_data_after_use)  # which vmap refuses


def program(seed, world):
    def f(x):
        machine = PROGRAMS["Machine"](seed, world, mg.checkpoint)
        machine.random, machine.x, machine.tensors = np.random.default_rng(seed), x, [x * 1]
        for _ in range(4):
            machine.pick(STATEMENTS)(machine)
        return sum((n + 1) * mg.sin(part).sum() for n, part in enumerate(machine.tensors))

    return f


def loop(f):
    return lambda x: mg.stack([f(x[i]) for i in range(len(x))])


@pytest.mark.parametrize(
    "seeds", [range(10), pytest.param(range(10, 150), marks=pytest.mark.slow)], ids=str
)
def test_values_and_gradients(seeds, device):
    compared = 0
    for seed in seeds:
        world, results = PROGRAMS["World"](device), []
        for mapper in loop, func.vmap:
            x = mg.tensor(np.random.default_rng(seed).uniform(-1, 1, (4, 2)), True, device=device)
            y = mapper(program(seed, world))(x)
            total = mg.sin(y).sum() + sum(p.sum() for p in world.parameters)
            try:
                results.append([y, x, *mg.grad(total, [x, *world.parameters], retain_graph=True)])
            except RuntimeError:  # a write under no_grad has spoilt the graph
                break
        else:
            compared += 1
            for expected, got in zip(*results, strict=True):
                assert_close(got, expected, atol=1e-10)
    assert compared > len(seeds) / 2
