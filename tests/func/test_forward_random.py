"""In random programs, with views, writes, branches and loops, tangents agree with differences."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg
from minigrad import func

PROGRAMS = runpy.run_path(str(Path(__file__).parents[1] / "together" / "test_random_programs.py"))


@pytest.mark.parametrize(
    "seeds", [range(15), pytest.param(range(15, 300), marks=pytest.mark.slow)], ids=str
)
def test_tangents(seeds):
    refused = 0
    for seed in seeds:

        def f(x, seed=seed):
            return PROGRAMS["Machine"](seed, PROGRAMS["World"]("cpu"), mg.checkpoint)(x)

        x, v = np.random.default_rng(seed).uniform(-1, 1, (2, 2))
        difference = (f(mg.tensor(x + 1e-6 * v)) - f(mg.tensor(x - 1e-6 * v))).item() / 2e-6
        try:
            _, tangent = func.jvp(f, (mg.tensor(x),), (v,))
        except RuntimeError as error:
            assert "under no_grad" in str(error)
            refused += 1
        else:
            assert tangent.item() == pytest.approx(difference, rel=1e-5, abs=1e-6), seed
    assert refused < len(seeds) / 5
