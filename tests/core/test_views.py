import numpy as np
import pytest
from asserts import assert_close, assert_same
from hypothesis import given, settings, strategies as st

import minigrad as mg


@pytest.fixture
def x(leaf):
    return leaf([1, 2, 3])


def assert_gradient(y, x, expected):
    assert_close(mg.grad(y.sum(), x)[0], expected)


def test_a_use_before_a_write_keeps_the_old_value(x):
    h = 2 * x
    before = h + h
    h[0] = 5
    assert_gradient(before + h * h, x, [4, 20, 28])


def test_a_write_through_a_view_reaches_the_base(x):
    h = 2 * x
    tail = h[1:]
    tail *= 3
    assert_gradient(h * h, x, [8, 144, 216])


def test_a_write_to_the_base_reaches_the_view(x):
    h = 2 * x
    head = h[:2]
    h[0] = 5
    assert_gradient(head * head, x, [0, 16, 0])


def test_a_view_of_a_constant_joins_the_graph_with_its_base(x, const):
    out = const(np.zeros(4))
    tail = out[1:]
    out[:3] = x
    assert tail.requires_grad
    assert_gradient(tail, x, [0, 1, 1])


def test_a_saved_value_that_was_overwritten_is_refused_with_both_lines(x):
    y = mg.exp(x)
    y[0] = 9
    loss = (y * x).sum()
    message = r"(?s)exp saved 'out'.*version 0.*y = mg.exp\(x\).*version 1.*y\[0\] = 9.*clone"
    with pytest.raises(RuntimeError, match=message):
        loss.backward()
    assert x.grad is None
    assert not loss.grad_fn.freed


def test_an_update_between_forward_and_backward_is_refused(x):
    loss = (x * x).sum()
    with mg.no_grad():
        x[1:] -= 1
    with pytest.raises(RuntimeError, match="changed in place"):
        loss.backward()


def test_an_index_tensor_is_guarded_too(x, const):
    picks = const([0, 1])
    y = x[picks]
    picks[0] = 2
    with pytest.raises(RuntimeError, match="gather saved 'indices'"):
        y.sum().backward()


def test_a_users_array_may_be_overwritten_after_forward(x, const):
    scale, picks = const([1.0, 2.0, 3.0]).data, const([0, 0]).data
    scaled, picked = x * scale, x[picks]
    scale[:], picks[:] = 9, 2
    assert_gradient(scaled, x, [1, 2, 3])
    assert_gradient(picked, x, [2, 0, 0])


def test_only_the_write_that_stayed_counts(x, const):
    out = const(np.zeros(2))
    out[[1, 0, 1]] = x
    assert_same(out, [2, 3])
    assert_gradient(out * [10, 100], x, [0, 10, 100])


def test_parameters_update_in_place_under_no_grad(x):
    original, transposed = x, x.T
    for _ in range(2):
        x.grad = None
        (transposed * transposed).sum().backward()
        with mg.no_grad():
            x -= 0.25 * x.grad
    assert x is original and x.is_leaf
    assert_same(x, [0.25, 0.5, 0.75])


def test_an_in_place_op_keeps_the_value_that_it_overwrites(leaf):
    def f(x, w):
        h = x * 1
        h *= w
        h *= h
        h /= w
        return h.tanh_()

    assert mg.gradgradcheck(f, [leaf([0.3, 0.6]), leaf(0.9)])
    assert mg.gradcheck(f, [leaf([0.3, 0.6]), leaf(0.9)])


def test_a_scalar_can_be_written_through_a_view(leaf):
    x = leaf(2)
    h = x * 1
    h.reshape(1, 1)[0] *= x
    assert_gradient(h, x, 4)


@pytest.mark.parametrize("through_detach", [False, True])
def test_a_write_that_the_graph_missed_is_refused(through_detach, x):
    h = 2 * x
    if through_detach:
        h.detach()[0] = 5
    else:
        with mg.no_grad():
            h[0] = 5
    with pytest.raises(RuntimeError, match=r"(?s)no longer leads.*\[0\] = 5"):
        h.sum().backward()
    assert x.grad is None


def made_under_no_grad(x):
    with mg.no_grad():
        return mg.zeros_like(x)[:]


@pytest.mark.parametrize(
    ("target", "message"),
    [
        (lambda x: x, "no_grad"),
        (lambda x: x[:], "no_grad"),
        (lambda x: mg.broadcast_to(x * 1, (2, 3))[0], "read-only"),
        (lambda x: mg.broadcast_to(x * 1, (2, 3)).detach(), "read-only"),
        (lambda x: mg.zeros_like(x, dtype=int), "lose the value's gradient"),
        (made_under_no_grad, "made under no_grad"),
    ],
)
def test_a_write_that_cannot_be_recorded_is_refused_and_changes_nothing(target, message, x):
    target = target(x)
    before = target.numpy()
    with pytest.raises((RuntimeError, TypeError), match=message):
        target[...] = x * 7
    with pytest.raises((RuntimeError, TypeError), match=message):
        target += x * 7
    assert_same(target, before)


def test_a_result_that_does_not_fit_in_place_is_refused(x, const):
    h = x * 1
    with pytest.raises(ValueError, match=r"\(2, 3\).*\(3,\)"):
        h += const(np.ones((2, 3)))
    with pytest.raises(TypeError, match="int64"):
        const([1, 2]).mul_(0.5)


VIEWS = [
    lambda v: v[1:],
    lambda v: v[::-1],
    lambda v: v[..., :2],
    lambda v: v[None],
    lambda v: v[-1, ...] if v.ndim > 1 else v,
    lambda v: v.T,
    lambda v: v.reshape(-1),
    lambda v: np.split(v, [1])[1],
]


def run_program(program, x, w):
    """The same statements work on tensors and on NumPy's arrays."""
    values = [x * 1, x * w]
    for action, first, second, choice in program:
        a, b = values[first % len(values)], values[second % len(values)]
        if not a.size or not b.size:
            continue
        if action == "view":
            values.append(VIEWS[choice](a))
        elif action == "read":
            values.append(a + b.sum() * 0.5)
        elif action == "set":
            a[[0, -1, 0] if choice % 2 else slice(1)] = b.mean() * w
        elif action == "shift":
            a[1:] = a[:-1]
        elif action == "add":
            a[-1] += b.mean()
        else:
            a *= w
    return sum((v * v).sum() * (n + 1) for n, v in enumerate(values))


numbers = st.integers(0, len(VIEWS) - 1)
actions = st.sampled_from(["view", "view", "read", "set", "shift", "add", "scale"])


@settings(max_examples=60)
@given(program=st.lists(st.tuples(actions, numbers, numbers, numbers), min_size=3, max_size=10))
def test_random_views_and_writes_match_numpy_and_finite_differences(program, leaf):
    start = np.linspace(-1, 1.5, 6).reshape(2, 3)
    inputs = [leaf(start), leaf(0.7)]

    def f(x, w):
        return run_program(program, x, w)

    assert_close(f(*inputs), run_program(program, start, 0.7))
    assert mg.gradcheck(f, inputs, rtol=1e-6)
    assert mg.gradgradcheck(f, inputs, rtol=1e-5, atol=1e-4)
