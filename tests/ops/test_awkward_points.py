"""Where there is no derivative, a finite subgradient. Where there is one, that one."""

import warnings

import numpy as np
import pytest
from asserts import assert_close, assert_same

import minigrad as mg

nan = np.nan


def gradient(f, x):
    with np.errstate(all="ignore"):
        return mg.grad(f(x).sum(), x)[0]


def test_powers_of_zero(leaf):
    x, y = leaf([0, 0, 0, -3]), leaf([0, 1, 2.5, 2])
    (x**y).sum().backward()
    assert_same(x.grad, [0, 1, 0, -6])
    assert_same(y.grad, [0, 0, 0, nan])


def test_the_mixed_second_derivative_of_a_power_holds_at_exponent_zero(leaf):
    x, y = leaf(4), leaf(0)
    (dx,) = mg.grad(x**y, x, create_graph=True)
    assert_close(mg.grad(dx, y)[0], 1 / 4)


def test_a_square_has_every_derivative_at_zero(leaf):
    y = (x := leaf(0)) ** 2
    for expected in [0, 2, 0, 0]:
        (y,) = mg.grad(y, x, create_graph=True)
        assert_same(y, expected)


@pytest.mark.parametrize(
    ("f", "at", "expected"),
    [
        (lambda x: x**0, [0, -3], [0, 0]),
        (lambda x: x**3 + x**-1, -2, 11.75),
        (lambda x: 0**x, [0, 2], [0, 0]),
        (lambda x: mg.sqrt(mg.where(x > 0, x, 0)), [-4, 9], [0, 1 / 6]),
        (lambda x: mg.sqrt(mg.relu(x)), [-4, 9], [0, 1 / 6]),
        (lambda x: mg.sqrt(mg.maximum(x, 0)), [-4, 9], [0, 1 / 6]),
        (lambda x: mg.sqrt(x.max()), [-4, 0], [0, np.inf]),
        (lambda x: mg.where(x > 0, mg.sqrt(x), 2 * x), [-4, 9], [nan, 1 / 6]),
        (mg.abs, [-1, 0, 2], [-1, 0, 1]),
        (mg.relu, [-1, 0, 2], [0, 0, 1]),
        (lambda x: mg.maximum(x, 1), [0, 1, 2], [0, 0.5, 1]),
        (lambda x: mg.minimum(1, x), [0, 1, 2], [1, 0.5, 0]),
        (lambda x: mg.maximum(x, x), [3], [1]),
        (mg.max, [2, 1, 2], [0.5, 0, 0.5]),
        (lambda x: x.min(axis=1), [[1, 1], [0, 5]], [[0.5, 0.5], [1, 0]]),
        (mg.max, [1, nan], [0, 1]),
        (mg.max, [-np.inf, -np.inf], [0.5, 0.5]),
        (lambda x: x[[2, 0, 2, -1]] * [1, 10, 100, 1000], [1, 2, 3], [10, 0, 1101]),
    ],
)
def test_gradient(f, at, expected, leaf):
    assert_close(gradient(f, leaf(at)), expected)


@pytest.mark.parametrize(
    ("f", "values", "slopes"),
    [(mg.sigmoid, [0, 0.5, 1], [0, 0.25, 0]), (mg.tanh, [-1, 0, 1], [0, 1, 0])],
)
def test_saturation_is_quiet(f, values, slopes, leaf):
    x = leaf([-900, 0, 900])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        y = f(x)
        y.sum().backward()
    assert_same(y, values)
    assert_same(x.grad, slopes)


def test_empty_tensors_have_gradients_of_the_right_shape(leaf, const):
    x, empty = leaf([[1], [2]]), leaf(np.zeros((0, 1)))
    (x * const(np.zeros((2, 0)))).sum().backward()
    assert_same(x.grad, np.zeros((2, 1)))
    mg.concatenate([x, empty]).sum().backward()
    assert empty.grad.shape == (0, 1)


def test_a_gradient_has_the_dtype_of_its_leaf(leaf, const):
    x = leaf([1, 2], np.float32)
    y = x * const([3.0, 4.0])
    y.sum().backward()
    assert (y.dtype, x.grad.dtype) == (np.float64, np.float32)
    assert_same(x.grad, [3, 4])


def test_the_mean_of_many_float16_has_a_gradient(leaf):
    x = leaf(np.ones(70_000), np.float16)
    x.mean().backward()
    assert_close(x.grad[0], 1 / 70_000, rtol=0.01)


def test_unsigned_exponents_do_not_wrap(leaf, const):
    assert_same(gradient(lambda x: x ** const([0, 2], np.uint8), leaf([900, 3])), [0, 6])


def test_a_setting_changed_after_forward_does_not_change_the_gradient(leaf, const):
    x, axes = leaf(np.ones((2, 2))), [1, 0]
    y = x.transpose(axes) * const([[1, 2], [3, 4]])
    axes.reverse()
    y.sum().backward()
    assert_same(x.grad, [[1, 3], [2, 4]])


def test_overlapping_split_is_refused(leaf):
    with pytest.raises(ValueError, match="rising order"):
        mg.split(leaf([1, 2, 3, 4]), [3, 1])


def test_matmul_names_the_shapes_that_do_not_fit(leaf):
    with pytest.raises(ValueError, match=r"\(2, 3\) and \(2, 3\)"):
        leaf(np.ones((2, 3))) @ leaf(np.ones((2, 3)))


def test_an_index_out_of_range_is_refused(leaf):
    with pytest.raises(IndexError, match="index 3 is out of bounds for axis 1"):
        leaf(np.ones((5, 3)))[..., [0, 3]]
