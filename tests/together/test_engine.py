"""Gradients, modes, operators, copies and costs, where one feature meets another."""

import contextlib
import copy
import itertools
import pickle
import sys
import threading
import weakref

import numpy as np
import pytest
from asserts import assert_close, assert_same

import minigrad as mg
from minigrad import nn


class TestATensorAsASetting:
    @pytest.mark.parametrize(
        "fill", [lambda a: mg.full(3, a), lambda a: mg.full_like([1.0] * 3, a)]
    )
    def test_a_fill_value_gets_its_gradient(self, fill, leaf):
        x = leaf(2)
        assert_same(mg.grad((fill(x) ** 2).sum(), x)[0], 12)
        program = mg.capture(lambda x: (fill(x) ** 2).sum(), x).with_gradients()
        assert_same(program(3.0)[1][0], 18)

    def test_a_fill_value_may_still_start_a_new_leaf(self, leaf):
        assert mg.full(2, leaf(2), requires_grad=True).is_leaf

    @pytest.mark.parametrize(
        "use",
        [
            nn.LeakyReLU,
            nn.Dropout,
            lambda t: nn.LayerNorm(2, eps=t),
            lambda t: nn.BatchNorm1d(2, eps=t),
            lambda t: mg.cross_entropy(mg.ones((1, 2)), [0], label_smoothing=t),
            lambda t: mg.linalg.norm(mg.ones(2), t),
            lambda t: mg.var(mg.ones(2), ddof=t),
            lambda t: mg.pad(mg.ones(2), 1, constant_values=t),
            lambda t: mg.linspace(0, t),
            lambda t: mg.define_op(lambda x, how=None: x * float(how["by"][0]))(t, {"by": [t]}),
        ],
    )
    def test_any_other_is_refused(self, use):
        with pytest.raises(TypeError, match="plain number"):
            use(mg.tensor(0.5, requires_grad=True))


class TestEachGradIsItsOwn:
    def test_retain_grad_follows_the_tensor_through_a_write(self, leaf):
        h = leaf([1]) * 2
        h.retain_grad()
        (h * 3).sum().backward(retain_graph=True)
        h *= 5
        h.sum().backward()
        assert_same(h.grad, [4])

    @pytest.mark.parametrize("view", [lambda g: g, lambda g: g[:], lambda g: g.detach()])
    def test_a_grad_that_is_assigned_to_another_tensor_is_copied(self, view, leaf):
        a, b = leaf([1]), leaf([1])
        a.sum().backward()
        b.grad = view(a.grad)
        twin = copy.copy(a)
        (a * 10 + b * 100 + twin * 1000).sum().backward()
        assert [x.grad.item() for x in (a, b, twin)] == [11, 101, 1001]

    def test_a_buffer_that_is_assigned_is_used_by_the_first_only(self, leaf, const):
        a, b, buffer = leaf([1]), leaf([1]), const([0.0])
        a.grad = b.grad = buffer
        (a + b * 10).sum().backward()
        assert a.grad is buffer and (buffer.item(), b.grad.item()) == (1, 10)

    def test_a_buffer_may_move_to_another_tensor_but_not_be_shared_through_a_view(
        self, leaf, const
    ):
        a, b, buffer = leaf([1]), leaf([1]), const([0.0])
        a.grad = buffer
        a.grad, b.grad = None, buffer
        assert b.grad is buffer
        a.grad, b.grad = None, None
        a.grad, b.grad = buffer[:], buffer
        b.sum().backward()
        assert (a.grad.item(), b.grad.item()) == (0, 1)

    def test_a_sparse_grad_is_its_own_after_several_passes(self, leaf, const):
        table = leaf([[1]])
        (mg.embedding(table, [0], sparse=True) ** 2).sum().backward(create_graph=True)
        first = table.grad
        mg.embedding(table, [0], sparse=True).sum().backward()
        first.values.detach().zero_()
        assert_same(table.grad, [[3]])
        assert not table.grad.values.requires_grad
        mg.embedding(table, [0], sparse=True).sum().backward()
        table.grad.values = const(np.zeros((3, 1)))
        assert_same(table.grad, [[0]])

    def test_an_input_that_is_listed_twice_gets_two_gradients(self, leaf):
        x = leaf(np.ones(100))
        first, second = mg.grad((x * x).sum(), [x, x])
        first.zero_()
        assert_same(second, np.full(100, 2))

    def test_a_rule_that_overwrites_spoils_nothing_that_another_sent(self, leaf):
        op = mg.define_op(name="plus_twice")(lambda x, y: x + 2 * y)
        op.rule("x")(lambda g: g)

        @op.rule("y", overwrites=True)
        def twice(g):
            g *= 2
            return g

        x, y = leaf(np.ones(100)), leaf(np.ones(100))
        (op(x, y) * 3).sum().backward()
        assert (x.grad[0].item(), y.grad[0].item()) == (3, 6)


@pytest.mark.parametrize("sparse", [False, True])
def test_threads_lose_no_gradient(sparse):
    table = mg.ones((10, 600), requires_grad=True)

    def work():
        for _ in range(100):
            mg.embedding(table, [1], sparse=sparse).sum().backward()

    threads, interval = [threading.Thread(target=work) for _ in range(4)], sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
    finally:
        sys.setswitchinterval(interval)
    assert_same(table.grad, np.outer(np.arange(10) == 1, np.full(600, 400)))


class TestModes:
    @pytest.mark.parametrize("end", ["throw", "close", "next"])
    def test_a_decorated_generator_cleans_up_in_its_mode(self, end):
        seen = []

        @mg.no_grad()
        def generator():
            try:
                yield
            finally:
                seen.append(mg.is_grad_enabled())

        next(running := generator())
        with contextlib.suppress(KeyError, StopIteration):
            {"throw": lambda: running.throw(KeyError), "close": running.close}.get(
                end, running.__next__
            )()
        assert seen == [False] and mg.is_grad_enabled()

    def test_a_decorated_generator_may_recover_and_return(self):
        @mg.no_grad
        def generator():
            try:
                yield
            except KeyError:
                return (yield mg.is_grad_enabled())

        next(running := generator())
        assert running.throw(KeyError) is False
        with pytest.raises(StopIteration, match="reply"):
            running.send("reply")

    def test_a_block_that_a_generator_left_open_does_not_outlive_the_next(self):
        def generator():
            with mg.no_grad():
                yield

        running = generator()
        with mg.enable_grad(), mg.use_accumulator("sorted"):
            next(running)
        assert mg.is_grad_enabled()
        running.close()
        x = mg.tensor(2.0, requires_grad=True)
        assert next(mg.backward_steps(x * x + x)).sent[1].total is not None  # so it is eager

    def test_set_grad_enabled_is_a_call_a_block_and_a_decorator(self):
        with mg.set_grad_enabled(False):
            assert not mg.is_grad_enabled() and mg.enable_grad(mg.is_grad_enabled)()
        off = mg.set_grad_enabled(False)(mg.is_grad_enabled)
        assert mg.is_grad_enabled() and not off()
        with mg.enable_grad():
            mg.set_grad_enabled(False)
            assert not mg.is_grad_enabled()
        with pytest.raises(TypeError, match="True or False"):
            mg.set_grad_enabled("no")


class TestCostsGrowWithTheJob:
    def test_an_overwritten_slot_is_freed(self, leaf):
        w, array = leaf(np.ones(100)), mg.TensorArray()
        first = weakref.ref(array.write(0, w + 1).read(0).grad_fn.next_functions[0][0])
        array.write(0, w + 2)
        assert first() is None

    def test_sparse_gradients_of_many_passes_are_joined_once(self, leaf, monkeypatch):
        table, copied = leaf(np.ones((5, 2))), []
        op = mg.autograd.define.OPS["concatenate"]
        forward = op.forward
        monkeypatch.setattr(
            op,
            "forward",
            lambda xp, *xs, axis: copied.append(sum(map(len, xs))) or forward(xp, *xs, axis=axis),
        )
        mg.embedding(table, [1], sparse=True).sum().backward()
        first = table.grad
        for _ in range(99):
            mg.embedding(table, [1], sparse=True).sum().backward()
        first.values.zero_()
        assert_same(pickle.loads(pickle.dumps(table.grad)).merged().values, [[100, 100]])
        assert sum(copied) < 1000

    def test_writes_through_a_view_of_a_view_of_a_view_make_few_nodes_each(self, leaf):
        def f(x, length):
            base = h = x * 1
            for _ in range(length):
                h[1] += h[0] * 0.5
                h = h[1:].T
            return (base * base).sum()

        def nodes(length):
            return len(list(mg.backward_steps(f(leaf(np.ones(length + 1)), length))))

        assert nodes(80) < 5 * nodes(20)
        x = leaf(np.linspace(1, 2, 8))
        assert mg.gradcheck(lambda x: f(x, 7), x) and mg.gradgradcheck(lambda x: f(x, 7), x)
        program = mg.capture(lambda x: f(x, 7), leaf(np.ones(8))).with_gradients()
        assert_close(program(x)[1][0], mg.grad(f(x, 7), x)[0])


def test_many_results_keep_their_order_late_in_a_long_run(monkeypatch):
    monkeypatch.setattr(mg.core.node, "clock", itertools.count(next(mg.core.node.clock) + 10**11))
    x = mg.ones(2000, requires_grad=True)
    mg.concatenate(mg.split(x, 2000)).sum().backward()
    assert_same(x.grad, np.ones(2000))


class TestOperators:
    def test_sparse_rows_mix_with_tensors_on_either_side(self, const):
        rows, x = mg.SparseRows([1, 1], const([[2.0], [6.0]]), 2), const([[1.0], [1.0]])
        assert_same(x + rows, [[1], [9]])
        assert_same(x - rows, [[1], [-7]])
        assert_same(rows - x, [[-1], [7]])
        assert_same(const(0.5) * rows - rows, [[0], [-4]])
        rows /= 4
        assert isinstance(rows, mg.SparseRows)
        same = x
        x -= rows
        assert x is same
        assert_same(x, [[1], [-1]])

    def test_another_class_gets_its_turn(self):
        class Unit:
            __rmul__ = __rmatmul__ = __gt__ = lambda self, other: "mine"

        x = mg.ones(2)
        assert (x * Unit(), x @ Unit(), x < Unit()) == ("mine",) * 3
        with pytest.raises(TypeError, match="unsupported operand"):
            x + Unit()


class Scaled(nn.Parameter):
    def __init__(self, size, scale):
        super().__init__(np.full(size, scale))
        self.scale = [scale]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_subclass_with_arguments_of_its_own_can_be_copied(duplicate):
    x = Scaled(2, 3.0)
    x.sum().backward()
    twin = duplicate(x)
    assert type(twin) is Scaled and twin.requires_grad
    assert twin.scale == [3] and twin.scale is not x.scale
    assert (twin.tolist(), twin.grad.tolist()) == ([3, 3], [1, 1])
