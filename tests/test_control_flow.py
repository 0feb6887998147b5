"""Branches, loops and tensor arrays. `way` runs each test eagerly, and again as a program."""

import numpy as np
import pytest
from asserts import assert_close, assert_same

import minigrad as mg


@pytest.fixture(params=["eager", "program"])
def gradients(request):
    """The gradients of f's result, for the inputs that need one."""

    def gradients(f, *inputs):
        if request.param == "program":
            return mg.capture(f, *inputs).with_gradients()(*inputs)[1]
        f(*inputs).backward()
        return [x.grad for x in inputs if getattr(x, "requires_grad", True)]

    return gradients


@pytest.mark.parametrize(("holds", "expected"), [(True, [2, 4]), (False, [0, 0])])
def test_a_block_runs_forward_and_backward_under_one_condition(
    holds, expected, gradients, leaf, const
):
    def f(pred, x, unused):
        return mg.conditional_block(pred, lambda x, _: x * x, (x, unused), mg.ones_like(x)).sum()

    dx, dunused = gradients(f, const([holds]), leaf([1, 2]), leaf(np.ones((2, 3))))
    assert_same(dx, expected)
    assert_same(dunused, np.zeros((2, 3)))


def test_a_skipped_block_gives_a_tensor_array_zeros_of_every_shape(gradients, leaf, const):
    shapes = [(i + 1, i + 2) for i in range(5)]
    array = mg.TensorArray(leaf(np.arange(a * b).reshape(a, b)) for a, b in shapes)

    def f(pred, array):
        return mg.conditional_block(pred, lambda a: a, (array,)).read(1).sum()

    (gradient,) = gradients(f, const([False]), array)
    assert len(gradient) == 5
    for slot, shape in enumerate(shapes):
        assert_same(gradient.read(slot), np.zeros(shape))


def test_the_branch_not_taken_leaks_no_nan(gradients, leaf):
    (dx,) = gradients(lambda x: mg.cond(x > 0, mg.sqrt, lambda x: 2 * x, (x,)), leaf(-4))
    assert_same(dx, 2)


def test_an_unused_result_leaks_no_nan_and_its_operand_gets_zeros(gradients, leaf):
    def f(x, y):
        return mg.cond(x > 0, lambda x, y: (3 * x, mg.sqrt(y)), lambda *xs: xs, (x, y))[0]

    assert [g.item() for g in gradients(f, leaf(1), leaf(0))] == [3, 0]


def test_a_python_bool_gives_zeros_too(gradients, leaf):
    def f(x, y):
        return sum(
            mg.grad(mg.cond(True, lambda x, y: x * x, print, (x, y)), [x, y], None, True, True)
        )

    assert [g.item() for g in gradients(lambda x, y: f(x, y) + y, leaf(3), leaf(1))] == [2, 1]


def test_closures_get_gradients_and_hooks_run_once(leaf):
    x, used, other, seen = leaf(2), leaf(3), leaf(4), []
    used.register_hook(lambda g: seen.append(g.item()))
    (mg.cond(x > 0, lambda: x * used, lambda: x * other) + used).backward()
    assert (x.grad.item(), seen, other.grad) == (3, [3], None)


def nested(x, w):
    def body(i, h, seen):
        h, seen = mg.cond(
            h.sum() > 1,
            lambda h, seen: (mg.tanh(h * w) * 0.4, seen.append(h)),
            lambda h, seen: (mg.cond(i > 1, lambda: h + seen.read(-1), lambda: h + x), seen),
            (h, seen),
        )
        return i + 1, h, seen

    _, h, seen = mg.while_loop(lambda i, *_: i < 4, body, (0, x, mg.TensorArray([x * w])))
    return (h * h).sum() + (seen.stack() ** 2).mean() + seen.concatenate()[-1]


@pytest.mark.parametrize("start", [[0.9, 0.6], [0.1, 0.2]])
def test_nested_blocks_have_first_and_second_derivatives(start, leaf):
    inputs = [leaf(start), leaf(1.3)]
    assert mg.gradcheck(nested, inputs) and mg.gradgradcheck(nested, inputs)

    def second(x, w):
        dx, dw = mg.grad(nested(x, w), [x, w], create_graph=True)
        return mg.grad((dx * dx).sum() + dw, [x, w])

    program = mg.capture(second, leaf([2, 2]), leaf(1))
    for got, expected in zip(program(*inputs), second(*inputs), strict=True):
        assert_close(got, expected)


def test_a_variable_length_rnn_has_the_same_gradients_three_ways(leaf, const):
    random = np.random.default_rng(0)
    w, u = leaf(random.normal(size=(3, 3))), leaf(random.normal(size=(2, 3)))
    start = const(np.zeros(3))

    def rnn(xs, length):
        def body(t, h, states):
            h = mg.tanh(h @ w + xs.read(t) @ u)
            return t + 1, h, states.write(t, h)

        _, _, states = mg.while_loop(lambda t, *_: t < length, body, (0, start, mg.TensorArray()))
        return (states.stack() ** 2).mean()

    def plain(xs):
        states = [start]
        for x in xs:
            states.append(mg.tanh(states[-1] @ w + x @ u))
        return (mg.stack(states[1:]) ** 2).mean()

    example = mg.TensorArray(const(np.ones((3, 2))))
    program = mg.capture(rnn, example, const(3)).with_gradients([w, u])
    for length in (1, 3, 8):
        xs = const(random.normal(size=(length, 2)))
        inputs = mg.TensorArray(xs), const(length)
        loss, from_program = program(*inputs)
        assert_close(loss, plain(xs))
        ways = mg.grad(plain(xs), [w, u]), mg.grad(rnn(*inputs), [w, u]), from_program
        for expected, eager, captured in zip(*ways, strict=True):
            assert_close(eager, expected)
            assert_close(captured, expected)


def test_a_loop_over_an_array_makes_edges_in_proportion_to_its_turns():
    def edges(turns):
        def body(i, array):
            return i + 1, mg.cond(True, lambda a: a.append(a[-1] * 2), print, (array,))

        start = mg.TensorArray([mg.tensor(1.0, requires_grad=True)])
        _, array = mg.while_loop(lambda i, _: i < turns, body, (0, start))
        return sum(len(step.sent) for step in mg.backward_steps(array.stack().sum()))

    assert edges(200) <= 10.5 * edges(20)


def test_an_array_holds_copies_and_only_the_last_write_counts(gradients, leaf):
    def f(x, y):
        h = x * 2
        array = mg.TensorArray([y, y]).write(0, h)
        h += 100
        read = array.read(0)
        read *= 3
        return (array.read(0) ** 2 + read + array[1]).sum()

    assert [g.item() for g in gradients(f, leaf([1]), leaf([5]))] == [14, 1]


def test_a_loop_of_no_turns_returns_its_state(gradients, leaf):
    def f(x):
        return mg.while_loop(lambda x: x < 0, lambda x: (x * x,), (x,))[0] * 3

    assert_same(gradients(f, leaf(2))[0], 3)


@pytest.mark.parametrize("captured", [False, True])
@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda x: mg.cond(x > 0, mg.exp, mg.log, (x,)), r"one element.*\(2,\).*mg.where"),
        (lambda x: mg.cond(x.sum(), mg.exp, mg.log, (x,)), "must be a boolean, not float64"),
        (lambda x: mg.cond(True, x, x), "two functions"),
        (lambda x: mg.cond(True, mg.exp, mg.log, x), r"write \(x,\)"),
        (lambda x: mg.while_loop(lambda x: x > 0, lambda x: (x,), (x,)), "one element"),
        (lambda x: mg.while_loop(lambda x: True, lambda x: x, (x,)), "tuple of 1"),
        (lambda x: mg.TensorArray().write(2, x).read(1), "Slot 1 .* length 3 was never written"),
        (lambda x: mg.TensorArray().write(2, x).stack(), "Slot 0 .* never written"),
        (lambda x: mg.TensorArray([x]).read(x.sum()), "one integer"),
        (lambda x: mg.TensorArray().stack(), "nothing to stack"),
    ],
)
def test_bad_input_is_named(misuse, message, captured, leaf):
    with pytest.raises((IndexError, TypeError, ValueError), match=message):
        mg.capture(misuse, leaf([1, 2])) if captured else misuse(leaf([1, 2]))
