import pytest
from asserts import assert_same

import minigrad as mg


def test_the_steps_keep_each_receivers_ledger(leaf):
    a = leaf(2)
    b = 3 * a
    steps = list(mg.backward_steps(b * b + b))
    assert [step.node.name for step in steps] == ["add", "multiply", "multiply", "leaf"]
    ledger = [
        (sent.gradient.item(), sent.total.item(), sent.count, sent.expected)
        for step in steps
        for sent in step.sent
        if sent.target is b.autograd_meta
    ]
    assert ledger == [(1, 1, 1, 3), (6, 7, 2, 3), (6, 13, 3, 3)]
    assert b.grad_fn not in steps[0].ready and steps[1].ready == [b.grad_fn]
    assert_same(steps[-1].gradient, 39)


def test_looking_changes_nothing_and_may_stop_early(leaf):
    x = leaf([1, 2])
    loss = mg.exp(x * x).sum()
    for _ in mg.backward_steps(loss):
        assert mg.is_grad_enabled()
        break
    *_, last = mg.backward_steps(loss)
    assert x.grad is None and loss.autograd_meta.last_grad is None
    loss.backward()
    assert_same(x.grad, last.gradient)


def test_a_step_says_what_broadcasting_undid_and_what_is_freed(leaf):
    bias = leaf([1, 2, 3])
    loss = mg.tanh(leaf([[0] * 3] * 4) + bias).sum()
    _, tanh, add, *_ = mg.backward_steps(loss)
    assert (add.sent[1].raw_shape, add.sent[1].gradient.shape) == ((4, 3), (3,))
    assert (tanh.freed_bytes, add.freed_bytes) == (4 * 3 * 8, 0)
    assert list(tanh.sent[0].arguments) == ["out"]


def test_bad_input_is_refused_before_the_first_step(leaf):
    with pytest.raises(RuntimeError, match="needs a scalar"):
        mg.backward_steps(leaf([1, 2]) * 2)
