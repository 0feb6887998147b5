"""A checkpoint gives what the plain call gives, and leaves the world as that would, or refuses."""

import gc

import numpy as np
import pytest
from asserts import assert_close, assert_same

import minigrad as mg
from minigrad import nn, optim


def plainly(f, *inputs):
    return f(*inputs)


def nested(f, *inputs):
    return mg.checkpoint(mg.checkpoint, f, *inputs)


either = pytest.mark.parametrize("call", [mg.checkpoint, nested])


@either
def test_an_array_input_may_be_reused(call, leaf, const):
    x, mask, loss = leaf(np.ones(100)), const(np.zeros(100)).data, 0
    for place in (1, 2, 4):
        mask[:] = 0
        mask[place] = 1
        loss = loss + call(lambda h, m: (h * m["mask"]).sum(), x, {"mask": mask})
    loss.backward()
    assert_same(x.grad[:5], [0, 1, 1, 0, 1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["array", "tensor", "made inside"])
@pytest.mark.parametrize("change", ["swap", "sign", "last bit"])
def test_no_change_in_what_it_closes_over_is_missed(change, kind, dtype, leaf, const):
    values = np.ones(10_000, dtype)
    values[1] = 2
    scale = const(values)
    x = leaf(np.ones(10_000), dtype)
    operand = {"array": lambda: scale.data, "tensor": lambda: scale}.get(
        kind, lambda: mg.tensor(scale.data)
    )
    loss = mg.checkpoint(lambda x: (x * (x + operand())).sum(), x)
    target = scale if kind == "tensor" else scale.data
    if change == "swap":
        target[1], target[1 + 61 * 2] = 1, 2
    else:
        target[1] = -2 if change == "sign" else float(2 + 2 * np.spacing(values[1]))
    with pytest.raises(RuntimeError, match="computed something else"):
        loss.backward()
    assert x.grad is None


@pytest.mark.parametrize("through_data", [False, True])
def test_nor_is_one_in_a_tensor_that_it_also_writes_to(through_data, leaf, const):
    x, mask = leaf(np.ones(200)), const(np.eye(200)[1])

    def f(x):
        mask[0] = 0
        return (x * (mask + 0)).sum()

    loss = mg.checkpoint(f, x)
    target = mask.data if through_data else mask
    target[1], target[62] = 0, 1
    with pytest.raises(RuntimeError, match="computed something else"):
        loss.backward()


def test_an_optimiser_inside_it_neither_clears_nor_steps_twice(leaf):
    x, w = leaf(1), leaf(1)
    optimizer = optim.SGD([w])
    loss = mg.checkpoint(lambda x: optimizer.zero_grad() or mg.exp(x), x)
    (w * 2).backward()
    loss.backward()
    assert_same(w.grad, 2)
    with pytest.raises(RuntimeError, match="step outside"):
        mg.checkpoint(optimizer.step)


def test_a_change_that_no_saved_value_depends_on_is_harmless(leaf, const):
    x, total = leaf([1, 2]), const(0.0)

    def f(x):
        nonlocal total
        total = total + x.detach().sum()
        return mg.exp(x) + total

    mg.checkpoint(f, x).sum().backward()
    assert_close(x.grad, np.exp([1, 2]))


def test_an_op_that_rounds_differently_each_time_is_accepted(leaf):
    errors = [1 + 1e-15, 1.0]
    unsteady = mg.define_op(name="unsteady")(lambda x: x * errors.pop())
    unsteady.rule("x")(lambda g: g)
    x = leaf([1, 2])
    mg.checkpoint(lambda x: mg.exp(unsteady(x)), x).sum().backward()
    assert not errors
    assert_close(x.grad, np.exp([1, 2]))


@either
@pytest.mark.parametrize("momentum", [0.1, None])
def test_running_averages_move_once(call, momentum, leaf, device):
    def trained(call):
        norm, x = nn.BatchNorm1d(1, momentum=momentum, device=device), leaf([[1], [2], [6]])
        (call(norm, call(norm, x) * x) ** 3).sum().backward()
        return x.grad, *norm.buffers()

    for got, right in zip(trained(call), trained(plainly), strict=True):
        assert_close(got, right)


@either
def test_a_buffer_that_is_replaced_moves_once(call, leaf):
    module, x = nn.Module(), leaf(1)
    module.register_buffer("average", x.detach() * 0)

    def f(x):
        module.average = (module.average + x.detach()) / 2
        return mg.exp(x * module.average)

    call(f, x).backward()
    assert_close(mg.stack([module.average, x.grad]), [0.5, 0.5 * np.exp(0.5)])


@either
def test_state_that_it_updates_and_then_uses_is_rewound(call, leaf, const):
    def run(call):
        x, counter = leaf([1, 2]), const([1.0, 1.0])
        view = counter[1:]

        def f(x):
            counter[1] *= 2
            return mg.sin(x * (view + 0))

        loss = (call(f, x) + call(f, x)).sum()
        return mg.grad(loss, x)[0], counter, view * 1

    for got, right in zip(run(call), run(plainly), strict=True):
        assert_close(got, right)


@either
def test_recorded_writes_to_outside_tensors_and_arrays_count_once(call, leaf, const):
    def run(call):
        x, out, array = leaf([1, 2]), const(np.zeros((2, 2))), mg.TensorArray()
        column = out[:, 0]

        def f(h, row):
            out[row] += mg.tanh(h)
            array.append(mg.exp(h))
            h *= x
            return mg.sin(h) + column.sum()

        loss = call(f, call(f, x * 1, 0) * 1, 1).sum() + (out * column).sum() + array.stack().sum()
        first = mg.grad(loss, x, create_graph=True)[0]
        return first, mg.grad(first.sum(), x)[0], out, array.stack()

    for got, right in zip(run(call), run(plainly), strict=True):
        assert_close(got, right)


@either
def test_a_hook_or_a_backward_pass_inside_it_counts_once(call, leaf):
    x, w = leaf([1, 2]), leaf(3)

    def f(x):
        x.register_hook(lambda g: g * 10)
        with mg.detect_anomaly():
            (w + 0).backward()
        mg.exp(w * 1).backward()
        return mg.exp(x)

    call(f, x).sum().backward()
    assert_close(x.grad, 10 * np.exp([1, 2]))
    assert_close(w.grad, 1 + np.exp(3))


@either
def test_a_view_that_it_closes_over_follows_training(call, leaf, const):
    def trained(call):
        w = leaf(np.eye(2) / 2)
        tied, optimizer = w.T, optim.SGD([w], lr=0.1)
        for _ in range(3):
            optimizer.zero_grad()
            call(lambda h: mg.tanh(mg.tanh(h @ w) @ tied), const([[1.0, 2.0]])).sum().backward()
            optimizer.step()
        return w

    assert_close(trained(call), trained(plainly))


def test_its_notes_make_no_reference_cycle():
    norm, x = nn.BatchNorm1d(1), mg.tensor([[1.0], [2.0]], requires_grad=True)
    gc.collect()
    gc.disable()
    try:
        mg.checkpoint(norm, x)
        mg.checkpoint(norm, x).sum().backward()
        assert gc.collect() == 0
    finally:
        gc.enable()
