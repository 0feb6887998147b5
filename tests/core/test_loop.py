import gc
import subprocess
import sys
import threading
import tracemalloc
import weakref

import numpy as np
import pytest
from asserts import assert_close, assert_same

import minigrad as mg
from minigrad.autograd.hooks import Hooks


def test_a_node_waits_for_all_its_gradients(leaf):
    x = leaf(1.5)
    h = x * x
    (h * (h + x) + h).backward()
    assert_same(x.grad, 23.25)


def test_each_node_runs_once_however_many_paths_lead_to_it(leaf):
    y = x = leaf(1)
    for _ in range(40):
        y = y + y
    y.backward()
    assert_same(x.grad, 2.0**40)


def test_a_deep_chain_needs_no_recursion(leaf):
    y = x = leaf(1)
    for _ in range(25_000):
        y = y * 1.0 + 0.5
    y.backward()
    assert_same(x.grad, 1)


@pytest.mark.slow
def test_a_million_ops_run_backward_and_are_freed():
    # In its own process, because the failure would be a crash.
    script = """
import weakref, minigrad as mg
def chain(x, length):
    for _ in range(length): x = x + 1.0
    return x
x = mg.tensor(1.0, requires_grad=True)
first = x * 1.0
y, alive = chain(first, 1_000_000), weakref.ref(first.grad_fn)
y.backward()
del y, first
chain(x, 200_000)  # dropped with no backward
print(x.grad.item(), alive())
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (run.returncode, run.stdout.strip()) == (0, "1.0 None"), run.stderr


def test_gradients_add_up_until_the_graph_is_freed(leaf):
    x = leaf([1, -2])
    y = ((x * x + 1) * x).sum()
    y.backward(retain_graph=True)
    assert_same(x.grad, [4, 13])
    y.backward()
    assert_same(x.grad, [8, 26])
    with pytest.raises(RuntimeError, match=r"(?s)second time.*x \* x \+ 1.*retain_graph=True"):
        y.backward()
    assert_same(x.grad, [8, 26])


def test_a_seed_is_neither_changed_nor_shared(leaf, const):
    a, b, seed = leaf([1, 2]), leaf([3, 4]), const([1.0, 10.0])
    (a + b).backward(seed)
    (a * 3).sum().backward()
    assert_same(a.grad, [4, 13])
    assert_same(b.grad, [1, 10])
    assert_same(seed, [1, 10])


def test_a_grad_may_seed_the_next_pass(leaf):
    a, b = leaf([1, 2]), leaf([3, 4])
    a.grad, b.grad = [1, 10], [0, 0]
    (b + a).backward(a.grad)
    assert_same(a.grad, [2, 20])
    assert_same(b.grad, [1, 10])


def test_a_leafs_gradient_is_its_own_and_writable(leaf):
    e = leaf([1, 2])
    e.sum().backward()
    e.grad[0] = 7
    assert_same(e.grad, [7, 1])


def test_graphs_hold_no_reference_cycles(leaf):
    x = leaf([1, 2, 3])
    gc.collect()
    gc.disable()
    try:
        for number in range(20):
            h = mg.tanh(x * x)
            h.retain_grad()
            out = h * 1
            out[1:] *= h[:2]
            first, *_ = mg.split(mg.exp(out), 3)
            if number % 2:
                first.sum().backward()
        del h, out, first, _
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_only_what_a_wanted_rule_reads_is_kept(leaf, const):
    x = leaf(np.ones(100))
    h, scale = x + 1, const(np.ones(100))
    y = (h * scale).sum()
    arrays = weakref.ref(h._data), weakref.ref(scale._data)
    del h, scale
    assert arrays[0]() is None and arrays[1]() is not None
    y.backward()
    assert arrays[1]() is None


@pytest.mark.parametrize("create_graph", [False, True])
def test_a_loop_over_rows_allocates_no_table_per_row(create_graph):
    x = mg.ones((200, 500), requires_grad=True)
    out = mg.zeros((200, 500))
    for row in range(200):
        out[row] += x[row] * 2
    loss = out.sum()
    large = []

    def count_large_allocations(gradient):
        current, peak = tracemalloc.get_traced_memory()
        large.append(peak - current > x.data.nbytes / 2)
        tracemalloc.reset_peak()

    node = loss.grad_fn
    while node is not None and node.op is not None:
        meta = node.inputs[-1]
        if meta.shape == (500,):
            meta.hooks = Hooks({0: count_large_allocations})
        node = node.inputs[0].node
    tracemalloc.start()
    try:
        (gradient,) = mg.grad(loss, x, create_graph=create_graph)
    finally:
        tracemalloc.stop()
    assert_same(gradient, np.full((200, 500), 2))
    assert len(large) >= 200 and sum(large) <= 3


class TestGrad:
    def test_it_returns_a_tuple_and_changes_no_grad(self, leaf):
        x, y = leaf(2), leaf(3)
        h = x * y
        h.retain_grad()
        dx, dh, again = mg.grad(h * h, [x, h, x])
        assert [dx.item(), dh.item(), again.item()] == [36, 12, 36]
        assert x.grad is None and h.grad is None and not dx.requires_grad

    def test_several_outputs_with_their_seeds(self, leaf):
        x = leaf([1, 2])
        h = x * x
        assert_same(mg.grad([h, h.sum(), x], x, [[1, 10], None, [5, 5]])[0], [9, 49])

    def test_it_runs_and_frees_only_the_path_to_its_inputs(self, leaf):
        x, y = leaf(2), leaf(3)
        side = y * y
        side.register_hook(lambda g: pytest.fail("this node is off the path"))
        mg.grad(x * x + side, x)
        assert not side.grad_fn.freed

    def test_an_unused_input_is_refused_before_anything_is_freed(self, leaf):
        x, unused = leaf(2), leaf(3)
        y = x * x
        with pytest.raises(RuntimeError, match=r"input 1.*allow_unused=True"):
            mg.grad(y, [x, unused])
        dx, nothing = mg.grad(y, [x, unused], allow_unused=True)
        assert dx.item() == 4 and nothing is None

    def test_one_output_of_several_as_an_input(self, leaf):
        x = leaf([1, 2])
        first, second = mg.split(x * 1, 2)
        assert_same(mg.grad((first * second).sum(), second)[0], [1])

    def test_derivatives_to_the_sixth_order(self, leaf):
        x = leaf(0.3)
        y = mg.sin(2 * x)
        for order in range(1, 7):
            (y,) = mg.grad(y, x, create_graph=True)
            assert_close(y, 2**order * np.sin(0.6 + order * np.pi / 2))

    def test_backward_can_record_too(self, leaf):
        x = leaf(3)
        (x**3).backward(create_graph=True)
        (x**2).backward(create_graph=True)
        assert_same(x.grad, 33)
        assert_same(mg.grad(x.grad, x)[0], 20)


class TestHooks:
    def test_a_hook_sees_the_complete_gradient_once_and_may_replace_it(self, leaf):
        x, seen = leaf(2), []
        h = x * 3
        h.retain_grad()
        h.register_hook(lambda g: seen.append(g.item()))
        h.register_hook(lambda g: g * 2)
        h.register_hook(lambda g: g * 100).remove()
        (h * h + h).backward()
        assert (seen, h.grad.item(), x.grad.item()) == ([13], 26, 78)

    def test_a_hook_that_writes_in_place_spoils_no_other_gradient(self, leaf):
        a, b = leaf([1]), leaf([1])
        b.register_hook(lambda g: g.mul_(5))
        (a + b).sum().backward()
        assert (a.grad.item(), b.grad.item()) == (1, 5)

    def test_a_hook_that_fails_changes_no_grad(self, leaf):
        a, b = leaf([1, 2]), leaf([1, 2])
        a.register_hook(lambda g: g.sum())
        with pytest.raises(RuntimeError, match=r"hook.*shape \(\).*\(2,\)"):
            (a + b).sum().backward()
        assert a.grad is None and b.grad is None


class TestModes:
    def test_no_grad_nests_and_decorates(self, leaf):
        x = leaf(1)
        with mg.no_grad():
            assert not (x * 2).requires_grad
            with mg.enable_grad():
                assert (x * 2).requires_grad
        assert not mg.no_grad()(lambda: x * 2)().requires_grad
        assert mg.is_grad_enabled()

    def test_a_decorated_generator_does_not_leak_its_mode(self, leaf):
        @mg.no_grad()
        def doubles(x):
            yield x * 2

        for y in doubles(leaf(1)):
            assert not y.requires_grad and mg.is_grad_enabled()

    def test_grad_mode_is_per_thread(self):
        seen = []
        with mg.no_grad():
            thread = threading.Thread(target=lambda: seen.append(mg.is_grad_enabled()))
            thread.start()
            thread.join()
        assert seen == [True]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda y: y.backward(), r"shape \(2,\).*\.sum\(\)"),
        (lambda y: y.backward([1, 2, 3]), r"shape \(3,\).*shape \(2,\)"),
        (lambda y: y.backward(1.0), r"shape \(\).*shape \(2,\)"),
        (lambda y: y.backward(["a", "b"]), "non-numeric"),
        (lambda y: y.detach().sum().backward(), "does not require a gradient"),
        (lambda y: mg.grad(y.sum(), y.detach()), "Input 0 does not require"),
        (lambda y: mg.grad(y.sum(), np.ones(2)), "must be a tensor"),
        (lambda y: mg.grad([y, y], y, [y]), "2 outputs but 1"),
    ],
)
def test_bad_input_is_named_and_loses_nothing(misuse, message, leaf):
    x = leaf([1, 2])
    x.grad = [5, 5]
    y = x * x
    with pytest.raises((RuntimeError, TypeError, ValueError), match=message):
        misuse(y)
    assert_same(x.grad, [5, 5])
    y.sum().backward()
    assert_same(x.grad, [7, 9])
