"""Masks, corners, empty tensors and bad arguments, where no finite difference can be the judge."""

import math

import numpy as np
import pytest
from asserts import assert_close, assert_same, host
from hypothesis import given, settings, strategies as st

import minigrad as mg

INF = np.inf


def value_and_gradient(f, x):
    out = f(x)
    return out, mg.grad(out, x, mg.ones_like(out))[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("f", "value", "gradient"),
    [
        (mg.softmax, [0, 0], [0, 0]),
        (mg.log_softmax, [-INF] * 2, [1, 1]),
        (mg.logsumexp, -INF, [0, 0]),
    ],
)
def test_a_fully_masked_row_has_no_probability_and_no_nan(f, value, gradient, dtype, leaf):
    out, slope = value_and_gradient(f, leaf([-INF, -INF], dtype))
    assert_same(out, value)
    assert_same(slope, gradient)


@pytest.mark.parametrize("approximate", ["none", "tanh"])
def test_gelu_in_float32_is_right_to_rounding(approximate, leaf):
    points = np.linspace(-9, 9, 70_001, dtype=np.float32)  # more than two blocks

    def run(x):
        return value_and_gradient(lambda x: mg.gelu(x, approximate=approximate), x)

    for got, expected in zip(run(leaf(points, np.float32)), run(leaf(points)), strict=True):
        assert_close(got, expected, rtol=1e-6, atol=2e-6)


def test_gelu_in_float64_keeps_its_far_tail(const):
    assert_close(mg.gelu(const(-10.0)), -5 * math.erfc(10 / math.sqrt(2)), rtol=1e-12, atol=0)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("f", [mg.softplus, mg.gelu, lambda x: mg.gelu(x, approximate="tanh")])
def test_smooth_relus_reach_their_limits(f, dtype, leaf):
    out, slope = value_and_gradient(f, leaf([-INF, -1000, 1000, INF], dtype))
    assert out.dtype == dtype
    assert_same(out, [0, 0, 1000, INF])
    assert_same(slope, [0, 0, 1, 1])


@pytest.mark.parametrize(
    ("f", "data"),
    [
        (mg.std, [2, 2]),
        (mg.std, [0.1, 0.1, 0.1]),  # their mean is not 0.1
        *[(lambda x, p=p: mg.linalg.norm(x, p), [0, 0]) for p in (None, 1, 3, 0.5, -1, INF)],
    ],
)
def test_a_corner_has_gradient_zero(f, data, leaf):
    x = leaf(data)
    assert_same(value_and_gradient(f, x)[1], np.zeros(len(data)))
    assert np.isfinite(host(mg.hessian(f, x))).all()


def test_prod_has_its_true_hessian_at_zeros(leaf):
    assert_same(mg.hessian(mg.prod, leaf([0, 0, 5])), [[0, 5, 0], [5, 0, 0], [0, 0, 0]])


def test_clip_passes_the_gradient_at_its_bounds_and_keeps_integers(leaf, const):
    assert_same(value_and_gradient(lambda x: x.clip(0, 1), leaf([-1, 0, 1, 2]))[1], [0, 1, 1, 0])
    out = const([1, 200], np.uint8).clip(5)
    assert out.dtype == np.uint8
    assert_same(out, [5, 200])


@pytest.mark.parametrize(
    "f",
    [
        *(mg.softmax, mg.log_softmax, mg.logsumexp, mg.gelu, mg.prod, mg.cumsum, mg.flatten),
        mg.linalg.norm,
        lambda x: mg.einsum("ij,kj", x, x),
        lambda x: mg.pad(x, 1),
    ],
)
@pytest.mark.parametrize("shape", [(0, 2), (2, 0)])
def test_an_empty_tensor_has_an_empty_gradient(f, shape, leaf):
    assert value_and_gradient(f, leaf(np.zeros(shape)))[1].shape == shape


@pytest.mark.parametrize("mode", ["edge", "reflect", "symmetric", "wrap"])
def test_pad_copies_as_numpy_does(mode, leaf):
    data = np.arange(6.0).reshape(2, 3)
    assert_same(np.pad(leaf(data), (1, 4), mode), np.pad(data, (1, 4), mode))
    assert mg.gradcheck(lambda x: mg.pad(x, (1, 4), mode), [leaf(data)])


@settings(max_examples=60)
@given(st.lists(st.text("abcD", max_size=3), min_size=1, max_size=4), st.integers(0, 999))
def test_any_einsum_is_numpys(leaf, terms, seed):
    random = np.random.default_rng(seed)
    arrays = []
    for term in terms:
        sizes = {c: random.choice([n, n, 1]) for c, n in zip("abcD", (2, 3, 2, 2), strict=True)}
        arrays.append(random.normal(size=[sizes[c] for c in term]))
    letters = random.permutation(sorted(set("".join(terms))))
    subscripts = ",".join(terms) + ("->" + "".join(letters[: seed % 4]) if seed % 3 else "")
    inputs = [leaf(array) for array in arrays]
    assert_close(mg.einsum(subscripts, *inputs), np.einsum(subscripts, *arrays))
    assert mg.gradcheck(lambda *xs: mg.einsum(subscripts, *xs), inputs)


def test_squeeze_and_its_kin_are_views_and_flatten_is_a_copy(leaf):
    x = leaf([[1, 2, 3]])
    h = x * 1
    h.squeeze()[0] *= 2
    h.unsqueeze(0)[0, 0, 1] *= 3
    h.ravel()[2] *= 4
    h.flatten()[0] *= 100
    assert_same(h, [[2, 6, 12]])
    assert_same(mg.grad(h.sum(), x)[0], [[2, 3, 4]])


@pytest.mark.parametrize(
    "call",
    [
        lambda x: np.var(x, 0, np.float32),
        lambda x: np.std(x, 0, None, None, 1),
        lambda x: np.prod(x, 0, np.float32),
        lambda x: np.cumsum(x, 0, np.float32),
        lambda x: np.clip(x, 0, 1, np.zeros((2, 2))),
        lambda x: np.ravel(x, "F"),
        lambda x: x.flatten("F"),
        lambda x: np.einsum("ij", x, dtype=np.float32),
        lambda x: np.pad(x, 1, constant_values=(1, 2)),
        lambda x: mg.linspace(x[0, 0], 1),
    ],
)
def test_a_numpy_argument_that_we_lack_is_never_misread(call, leaf):
    with pytest.raises(TypeError):
        call(leaf(np.eye(2)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: mg.einsum("ij,ij", x, x.T), "two lengths"),
        (lambda x: mg.einsum("ii", x[:1]), "two lengths"),
        (lambda x: mg.einsum("i", x), "one letter for each axis"),
        (lambda x: mg.einsum("ij,jk", x), "one term for each operand"),
        (lambda x: mg.einsum("...j->j", x), "output needs"),
        (lambda x: mg.einsum("ij->ik", x), "output letter"),
        (lambda x: mg.einsum(x, [0, 1]), "needs subscripts"),
        (lambda x: mg.pad(x, (1, 1, 1, 1)), "pad_width"),
        (lambda x: mg.pad(x, -1), "pad_width"),
        (lambda x: mg.pad(x, 1, "mean"), "mode"),
        (lambda x: mg.gelu(x, approximate="erf"), "approximate"),
        (lambda x: mg.take_along_axis(x, [0, 1]), "as many axes"),
        (lambda x: mg.take_along_axis(x, [[3], [0]]), "out of bounds"),
        (lambda x: mg.linalg.norm(x, 3), "no ord=3"),
        (lambda x: mg.linalg.solve(x, x), "solve needs"),
        (lambda x: x.flatten(1, 0), "after its end_axis"),
    ],
)
def test_bad_arguments_are_refused(call, message, leaf):
    with pytest.raises((ValueError, IndexError), match=message):
        call(leaf(np.zeros((2, 3))))


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("arange", (4,)),
        ("arange", (1, 0, -0.25)),
        ("linspace", (0, 1, 4, False)),
        ("eye", (2, 3, 1)),
    ],
)
@pytest.mark.parametrize("dtype", [None, np.float32])
def test_creation_is_numpys(name, args, dtype, device):
    got = getattr(mg, name)(*args, dtype=dtype, device=device)
    expected = getattr(np, name)(*args, dtype=dtype)
    assert_same(got, expected)
    assert (got.dtype, got.device) == (expected.dtype, device)


def test_a_sum_casts_first_however_its_operand_is_passed():
    x = mg.tensor([6e4, 6e4], dtype=np.float16)
    for operand in ({"x": x}, {"input": x}):
        assert mg.sum(**operand, dtype=np.float32).item() == 12e4
