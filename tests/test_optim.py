import pickle
import tracemalloc

import numpy as np
import pytest
from asserts import assert_close, assert_same

import minigrad as mg
from minigrad import nn, optim

every_optimiser = pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("SGD", {}),
        ("SGD", {"lr": 0.1, "weight_decay": 0.1}),
        ("SGD", {"lr": 0.1, "momentum": 0.9, "dampening": 0.3}),
        ("SGD", {"lr": 0.1, "momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
        ("Adam", {}),
        ("Adam", {"lr": 0.1, "betas": (0.5, 0.9), "eps": 0.01, "weight_decay": 0.1}),
        ("AdamW", {}),
    ],
)


def train(optimizer, params, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        sum((w**4 - w).sum() for w in params).backward()
        optimizer.step()


@every_optimiser
def test_it_steps_as_pytorch_does(name, settings, leaf):
    torch = pytest.importorskip("torch")
    values = [np.array([[0.5, -0.3, 0.0]]), np.array(0.2), np.ones(2)]
    ours, theirs = [leaf(v) for v in values], [torch.tensor(v, requires_grad=True) for v in values]
    for library, params in ((optim, ours), (torch.optim, theirs)):
        groups = [{"params": params[0]}, {"params": params[1:], "lr": 0.02}]
        optimizer = getattr(library, name)(groups, **settings)
        train(optimizer, params[:2], 6)  # the last has no gradient yet
        optimizer.param_groups[0]["lr"] /= 2
        train(optimizer, params, 6)
    for mine, other in zip(ours, theirs, strict=True):
        assert_close(mine, other.detach().numpy())


@every_optimiser
def test_a_sparse_gradient_steps_its_rows_as_a_dense_one_would_and_no_others(name, settings, leaf):
    start = np.random.default_rng(0).normal(size=(4, 2)) / 3
    tables = {True: leaf(start), False: leaf(start)}
    for sparse, table in tables.items():
        optimizer = getattr(optim, name)([table], **settings)
        for rows in ([3, 1, 3], [1, 3], [1, 1, 3], [1]):
            last = table.numpy()
            optimizer.zero_grad()
            (mg.embedding(table, rows, sparse) ** 2).sum().backward()
            optimizer.step()
        if sparse:
            assert_same(table, [start[0], table[1].numpy(), start[2], last[3]])
    assert_close(tables[True][1], tables[False][1])


@every_optimiser
def test_a_sparse_step_allocates_by_its_rows(name, settings):
    table = mg.zeros((100_000, 4), requires_grad=True)
    optimizer = getattr(optim, name)([table], **settings)
    mg.embedding(table, [5, 9, 5], sparse=True).sum().backward()
    optimizer.step()
    tracemalloc.start()
    optimizer.step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50_000


@every_optimiser
def test_training_resumes_exactly_from_a_state_dict(name, settings, leaf):
    w = leaf([0.5, -0.3], np.float32)
    optimizer = getattr(optim, name)([w], **settings)
    train(optimizer, [w], 3)
    twin, state = leaf(w, np.float32), optimizer.state_dict()
    train(optimizer, [w], 3)
    resumed = getattr(optim, name)([twin], lr=5)
    resumed.load_state_dict(pickle.loads(pickle.dumps(state)))
    train(resumed, [twin], 3)
    assert_same(twin, w)


def test_a_state_dict_that_does_not_fit_changes_nothing(leaf):
    w = leaf([0.5])
    adam = optim.Adam([w], lr=0.5)
    train(adam, [w], 1)
    for other, message in [
        (optim.Adam([leaf([1.0, 2.0])]), "'exp_avg' of parameter 0"),
        (optim.Adam([w, leaf(1.0)]), r"hold \[1\] parameters"),
        (optim.SGD([w]), "another optimiser"),
    ]:
        with pytest.raises(ValueError, match=message):
            other.load_state_dict(adam.state_dict())
        assert other.param_groups[0]["lr"] == 1e-3 and not other.state


def test_a_step_between_forward_and_backward_is_caught(leaf):
    w = leaf([1.0])
    loss = (w * w).sum()
    loss.backward(retain_graph=True)
    optim.SGD([w]).step()
    with pytest.raises(RuntimeError, match=r"in.place"):
        loss.backward()


def test_a_closure_runs_and_gradients_can_be_kept_as_zeros(leaf):
    w = leaf(1.0)
    optimizer = optim.SGD([w], lr=0.25)
    assert optimizer.step(lambda: (w * w).backward() or "loss") == "loss" and w.item() == 0.5
    optimizer.zero_grad(set_to_none=False)
    assert w.grad.item() == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda w: optim.SGD(w), "list of tensors"),
        (lambda w: optim.SGD(nn.Linear(1, 1)), r"model\.parameters\(\)"),
        (lambda w: optim.SGD([]), "no parameters"),
        (lambda w: optim.SGD([w * 2]), "leaf"),
        (lambda w: optim.SGD([w, w]), "twice"),
        (lambda w: optim.SGD([w.data]), "ndarray"),
        (lambda w: optim.SGD([{"params": w, "lr": -1}]), "lr must be at least 0"),
        (lambda w: optim.SGD([w], lr=np.nan), "lr"),
        (lambda w: optim.SGD([w], lr="0.1"), "number"),
        (lambda w: optim.SGD([w], nesterov=True), "momentum"),
        (lambda w: optim.Adam([w], betas=(0.9, 1)), "below 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(mg.tensor([1.0], requires_grad=True))
