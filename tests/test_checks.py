"""A checker is only worth something if it can fail."""

import pytest
from asserts import assert_same

import minigrad as mg


def square_with(rule):
    op = mg.define_op(name="square")(lambda x: x * x)
    op.rule("x")(rule)
    return op


@pytest.mark.parametrize(
    "rule", [lambda g, x: g * 2.01 * x, lambda g, x: 2 * x, lambda g, x: abs(g) * 2 * x]
)
def test_gradcheck_rejects_a_slightly_wrong_rule(rule, leaf):
    x = leaf(1.5)
    with pytest.raises(RuntimeError, match=r"input 0 is .* by backward, but 3 by finite"):
        mg.gradcheck(square_with(rule), x)
    assert not mg.gradcheck(square_with(rule), [x], raise_exception=False)
    assert_same(x, 1.5)
    assert x.grad is None


def test_gradgradcheck_rejects_a_rule_that_is_right_only_once(leaf):
    def rule(g, x):
        return g * 2 * (x.detach() if isinstance(x, mg.Tensor) else x)

    square = square_with(rule)
    assert mg.gradcheck(square, leaf([1, 2]))
    assert not mg.gradgradcheck(square, leaf([1, 2]), raise_exception=False)


def test_gradcheck_finds_a_detach_and_names_the_element(leaf):
    w = leaf([1, 2])
    with pytest.raises(RuntimeError, match=r"input 0\[1\]"):
        mg.gradcheck(lambda _: w[0] * w[1].detach(), w)


def test_a_check_that_could_not_fail_is_refused(leaf, const):
    with pytest.raises(ValueError, match="nothing to check"):
        mg.gradcheck(mg.exp, const(1.0))
    with pytest.raises(ValueError, match="nothing to check"):
        mg.gradcheck(lambda x: x > 0, leaf(1))
    with pytest.raises(TypeError, match="float64"):
        mg.gradcheck(mg.exp, leaf(1, "float32"))
