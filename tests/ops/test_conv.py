import numpy as np
import pytest
from asserts import assert_close

from minigrad.nn.functional import layer_norm
from minigrad.ops.conv import conv2d, max_pool2d
from minigrad.ops.layers import linear

OURS = {"conv2d": conv2d, "max_pool2d": max_pool2d, "linear": linear, "layer_norm": layer_norm}


@pytest.mark.parametrize(
    ("name", "shapes", "options"),
    [
        ("conv2d", [(2, 3, 7, 6), (4, 3, 3, 2), (4,)], {}),
        ("conv2d", [(2, 3, 7, 6), (4, 3, 3, 2)], {"stride": (2, 3), "padding": (1, 2)}),
        ("conv2d", [(3, 5, 5), (2, 3, 3, 5), (2,)], {"padding": "same"}),
        ("conv2d", [(0, 3, 5, 5), (2, 3, 1, 1), (2,)], {"stride": 2}),
        ("max_pool2d", [(2, 3, 7, 6)], {"kernel_size": 2}),
        ("max_pool2d", [(3, 7, 6)], {"kernel_size": (3, 2), "stride": 1, "padding": 1}),
        ("linear", [(3,), (2, 3), (2,)], {}),
        ("linear", [(4, 2, 3), (5, 3)], {}),
        ("linear", [(0, 2, 3), (5, 3), (5,)], {}),
        ("layer_norm", [(2, 3, 4)], {"normalized_shape": (3, 4)}),
    ],
)
def test_values_and_gradients_are_pytorchs_ties_included(name, shapes, options, leaf, const):
    torch = pytest.importorskip("torch")
    random = np.random.default_rng(0)
    arrays = [random.integers(-2, 3, shape).astype(float) for shape in shapes]
    ours, theirs = [leaf(a) for a in arrays], [torch.tensor(a, requires_grad=True) for a in arrays]
    out = OURS[name](*ours, **options)
    expected = getattr(torch.nn.functional, name)(*theirs, **options)
    assert_close(out, expected.detach().numpy())
    seed = random.normal(size=out.shape)
    out.backward(const(seed))
    expected.backward(torch.tensor(seed))
    for x, reference in zip(ours, theirs, strict=True):
        assert_close(x.grad, reference.grad.numpy())


def test_a_nan_in_a_window_takes_its_gradient(leaf):
    x = leaf([[[1, np.nan], [3, 2]]])
    max_pool2d(x, 2).sum().backward()
    assert_close(x.grad, [[[0, 1], [0, 0]]])


@pytest.mark.parametrize(
    ("options", "wins"),
    [
        ({"stride": 1, "padding": 1}, [[4, 2], [2, 1]]),
        ({"stride": 1, "padding": 1, "dilation": 2}, [[1, 1], [1, 1]]),
        ({"stride": 2, "padding": 1, "ceil_mode": True}, [[1, 1], [1, 1]]),
    ],
)
def test_padding_never_wins_even_against_minus_infinity(options, wins, leaf, const):
    x = leaf(np.full((1, 2, 2), -np.inf))
    out = max_pool2d(x, 2, **options)
    out.backward(const(np.ones(out.shape)))
    assert_close(x.grad, [wins])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda x: conv2d(x, x[:, :1]), r"\(2, 2, 3, 3\).*\(2, 1, 3, 3\)"),
        (lambda x: conv2d(x[..., :2], x), "does not fit"),
        (lambda x: conv2d(x, x, x[0, 0, 0]), r"bias must have shape \(2,\)"),
        (lambda x: conv2d(x, x, stride=0), "stride must be"),
        (lambda x: conv2d(x, x, padding="full"), "padding must be"),
        (lambda x: conv2d(x, x, stride=2, padding="same"), "needs stride 1"),
        (lambda x: max_pool2d(x, 2, padding=2), "at most half"),
        (lambda x: linear(x, x[0, :, 0, :2]), "last axis is 2 long"),
        (lambda x: layer_norm(x, 2), r"ends in \(2,\)"),
    ],
)
def test_bad_shapes_are_named(misuse, message, leaf):
    with pytest.raises(ValueError, match=message):
        misuse(leaf(np.ones((2, 2, 3, 3))))
