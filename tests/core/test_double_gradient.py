"""Division's rule, differentiated as it stands: no second-order rule is written anywhere."""

import numpy as np
import pytest
from asserts import assert_close

import minigrad as mg
from minigrad.autograd.define import find_op


@pytest.fixture
def arrays():
    return np.random.default_rng(0).uniform(10, 20, (5, 32, 64)).astype(np.float32)


def test_the_gradients_of_the_rule_itself(arrays, leaf, const):
    y, out, g, ddx, ddy = arrays
    leaves = [leaf(array, np.float32) for array in (y, out, g)]
    named = dict(zip(["y", "out", "g"], leaves, strict=True))
    firsts = [
        rule.function(named["g"], *(named[name] for name in rule.parameters))
        for rule in find_op("divide").rules
    ]
    dx = g / y
    assert_close(firsts[0], dx, rtol=1e-6)
    assert_close(firsts[1], -g * out / y, rtol=1e-6)

    seconds = mg.grad(firsts, leaves, [const(ddx), const(ddy)])
    expected = [(dx / y) * (out * ddy - ddx), -dx * ddy, (ddx - out * ddy) / y]
    for second, reference in zip(seconds, expected, strict=True):
        assert second.dtype == np.float32
        assert_close(second, reference, rtol=1e-5)


def test_the_total_second_derivatives(arrays, leaf):
    a, b = arrays[:2]
    x, y = leaf(a, np.float32), leaf(b, np.float32)
    dx, dy = mg.grad((x / y).sum(), [x, y], create_graph=True)
    dxx, dxy = mg.grad(dx.sum(), [x, y], retain_graph=True, allow_unused=True)
    dyx, dyy = mg.grad(dy.sum(), [x, y])
    assert dxx is None
    assert_close(dxy, -1 / b**2, rtol=1e-5)
    assert_close(dyx, -1 / b**2, rtol=1e-5)
    assert_close(dyy, 2 * a / b**3, rtol=1e-5)
