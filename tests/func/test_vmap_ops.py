"""Every op under vmap gives what a loop over the samples does, and so does its gradient."""

import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg
from minigrad.autograd.define import OPS
from minigrad.func import vmap
from minigrad.func.batching_rules import RULES
from minigrad.nested import as_tuple

TABLE = runpy.run_path(str(Path(__file__).parents[1] / "ops" / "test_every_op.py"))["TABLE"]
SIZE = 3


def check(f, xs, dims, gradients=True):
    """Compare with a loop: the values, the gradient through vmap, and each sample's gradient."""

    def loop(f):
        samples = (
            [x if d is None else x[i] for x, d in zip(xs, dims, strict=True)] for i in range(SIZE)
        )
        results = [as_tuple(f(*sample)) for sample in samples]
        return [mg.stack(each) for each in zip(*results, strict=True)]

    def total(ys):
        return sum(mg.sin(y * 1.0).sum() for y in as_tuple(ys))

    def slopes(ys, xs):
        xs = [x for x in xs if x.dtype.kind == "f"]
        found = mg.grad(total(ys), xs, allow_unused=True)
        found = [mg.zeros_like(x) if g is None else g for g, x in zip(found, xs, strict=True)]
        return [g.to_dense() if isinstance(g, mg.SparseRows) else g for g in found]

    def per_sample(*xs):
        xs = [x.clone() for x in xs]
        return slopes(f(*xs), xs)

    got, expected = list(as_tuple(vmap(f, dims)(*xs))), loop(f)
    if gradients and expected[0].requires_grad:
        got += slopes(got, xs) + vmap(per_sample, dims)(*xs)
        expected += slopes(expected, xs) + loop(per_sample)
    for ours, theirs in zip(got, expected, strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours.numpy(), theirs.numpy(), rtol=1e-7, atol=1e-9)


def check_case(case, dims, gradients):
    random = np.random.default_rng(1)
    arrays = [random.uniform(case.low, 2, shape) for shape in case.shapes]
    arrays = [
        a if d is None else np.stack([a * random.uniform(0.9, 1, a.shape) for _ in range(SIZE)])
        for a, d in zip(arrays, dims, strict=True)
    ]
    check(case.f, [mg.tensor(a, requires_grad=True) for a in arrays], dims, gradients)


@pytest.mark.parametrize("name", TABLE)
def test_values(name):
    for case in TABLE[name]:
        check_case(case, (0,) * len(case.shapes), gradients=False)


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLE)
def test_gradients_whichever_operands_are_batched(name):
    for case in TABLE[name]:
        for dims in itertools.product((0, None), repeat=len(case.shapes)):
            if 0 in dims:
                check_case(case, dims, gradients=True)


def test_every_rule_is_for_an_op():
    assert RULES.keys() <= OPS.keys()


PLACES = [
    lambda i, j: i,
    lambda i, j: (i, j),
    lambda i, j: (slice(None), i),
    lambda i, j: (slice(None), i, j),
    lambda i, j: (i, slice(1, None), j),
    lambda i, j: (slice(None), i, None, j),
    lambda i, j: (..., i, slice(None)),
    lambda i, j: (None, ..., 1, j),
    lambda i, j: (0, slice(None), j),
    lambda i, j: (slice(None), i, ..., j),
    lambda i, j: (j[0, 0], ..., None),
    lambda i, j: (slice(None), np.array([True, False, True]), j),
]


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize("dims", [(0, 0, 0, 0), (0, None, None, None), (None, 0, None, 0)])
def test_indexing_with_arrays(place, dims):
    def f(x, value, i, j):
        read, written = x[place(i, j)], x.clone()
        written[place(i, j)] = mg.cumsum(read).reshape(read.shape)
        spread = x * 2
        spread[place(i, j)] = value
        return read, written, spread

    random = np.random.default_rng(0)
    shapes = [
        (SIZE,) * (d == 0) + s for d, s in zip(dims, [(2, 3, 4), (), (2,), (3, 1)], strict=True)
    ]
    xs = [mg.tensor(random.normal(size=shape), requires_grad=True) for shape in shapes[:2]]
    check(f, xs + [mg.tensor(random.integers(-2, 2, shape)) for shape in shapes[2:]], dims)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("shape", [(4,), (2, 4), (2, 4, 3)])
@pytest.mark.parametrize("loss", [mg.nn.functional.cross_entropy, mg.nn.functional.nll_loss])
def test_each_sample_has_its_own_classes(loss, shape, reduction):
    random = np.random.default_rng(0)
    logits = mg.tensor(random.normal(size=(SIZE, *shape)), requires_grad=True)
    classes = mg.tensor(random.integers(0, 4, (SIZE, *shape[:-1][:1], *shape[2:])))
    check(lambda x, y: loss(x, y, ignore_index=2, reduction=reduction), [logits, classes], (0, 0))
