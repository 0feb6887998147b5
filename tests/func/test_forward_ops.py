"""Forward mode agrees with reverse mode on every registered op, at first and second order."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg
from minigrad import func
from minigrad.autograd.define import OPS
from minigrad.func.jvp_rules import FLAT

EVERY_OP = runpy.run_path(str(Path(__file__).parents[1] / "ops" / "test_every_op.py"))
TABLE, arrays_for, as_list = (EVERY_OP[name] for name in ("TABLE", "arrays_for", "as_list"))


def each_case(name):
    """A scalar function of the op's outputs, a point, and a direction."""
    for case in TABLE[name][: -1 if name == "qr" else None]:  # its complete mode is refused
        xs = tuple(map(mg.tensor, arrays_for(case)))
        random = np.random.default_rng(2)
        vs = tuple(mg.tensor(random.normal(size=x.shape)) for x in xs)

        def f(xs, case=case):
            return sum(mg.sin(y * 1.0 + 0.3).sum() for y in as_list(case.f(*xs)))

        yield f, xs, vs


def dot(gs, vs):
    return sum((g * v).sum() for g, v in zip(gs, vs, strict=True))


def close(a, b):
    np.testing.assert_allclose(a.numpy(), b.numpy(), rtol=1e-8, atol=1e-9)


def test_the_ops_with_no_tangent_are_real_ones():
    assert OPS.keys() >= FLAT


@pytest.mark.parametrize("name", TABLE)
def test_the_tangent_is_the_gradient_along_the_direction(name):
    for f, xs, vs in each_case(name):
        _, tangent = func.jvp(f, (xs,), (vs,))
        close(tangent, dot(func.grad(f)(xs), vs))
        assert not tangent.requires_grad


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLE)
def test_every_pairing_of_the_modes_gives_the_same_second_derivative(name):
    for f, xs, vs in each_case(name):

        def forward(f, vs=vs):
            return lambda at: func.jvp(f, (at,), (vs,))[1]

        def reverse(f, vs=vs):
            return lambda at: dot(func.grad(f)(at), vs)

        expected = reverse(reverse(f))(xs)
        for outer, inner in [(forward, forward), (forward, reverse), (reverse, forward)]:
            close(outer(inner(f))(xs), expected)
        close(mg.capture(lambda *xs, f=f: forward(f)(xs), *xs)(*xs), forward(f)(xs))


@pytest.mark.parametrize("name", TABLE)
def test_a_tangent_on_one_operand_alone(name):
    for f, xs, vs in each_case(name):
        for n in range(len(xs)) if len(xs) > 1 else ():

            def of_one(x, f=f, xs=xs, n=n):
                return f((*xs[:n], x, *xs[n + 1 :]))

            close(func.jvp(of_one, (xs[n],), (vs[n],))[1], (func.grad(f)(xs)[n] * vs[n]).sum())


def test_the_arbitrary_vectors_of_a_complete_qr_are_refused():
    a = np.random.default_rng(0).normal(size=(4, 2))
    with pytest.raises(np.linalg.LinAlgError, match="reduced"):
        func.jvp(lambda a: mg.linalg.qr(a, "complete")[0], (a,), (a,))
