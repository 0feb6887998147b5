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
        ("RMSprop", {}),
        ("RMSprop", {"momentum": 0.5, "eps": 0.01}),
        ("RMSprop", {"alpha": 0.9, "centered": True, "momentum": 0.5, "weight_decay": 0.1}),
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


def coasts(name, settings):
    """As in PyTorch, SGD's momentum moves the rows that were not looked up."""
    return name == "SGD" and "momentum" in settings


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
        if sparse and not coasts(name, settings):
            assert_same(table, [start[0], table[1].numpy(), start[2], last[3]])
    rows = ... if coasts(name, settings) else 1
    assert_close(tables[True][rows], tables[False][rows])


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
    assert (peak < 50_000) != coasts(name, settings)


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
        (optim.AdamW([w]), "another optimiser, Adam,"),
    ]:
        with pytest.raises(ValueError, match=message):
            other.load_state_dict(adam.state_dict())
        assert other.param_groups[0]["lr"] == 1e-3 and not other.state


@pytest.mark.parametrize("steps", [0, 1])
@pytest.mark.parametrize("name", ["SGD", "Adam", "AdamW", "RMSprop"])
def test_the_state_of_pytorch_is_refused_at_once(name, steps):
    torch = pytest.importorskip("torch")
    w = torch.ones(2, requires_grad=True)
    train(theirs := getattr(torch.optim, name)([w]), [w], steps)
    with pytest.raises(ValueError, match="PyTorch"):
        getattr(optim, name)([mg.ones(2, requires_grad=True)]).load_state_dict(theirs.state_dict())


def test_a_subclass_shares_its_state_and_a_released_pickle_resolves(leaf):
    class Mine(optim.Adam):
        pass

    optim.Adam([leaf(1.0)]).load_state_dict(Mine([leaf(1.0)]).state_dict())
    for name in ("SGD", "Adam", "AdamW", "Optimizer"):
        assert pickle.loads(f"cminigrad.optim\n{name}\n.".encode()) is getattr(optim, name)


@every_optimiser
@pytest.mark.parametrize("sparse", [False, True])
def test_float16_weights_step_as_float32_ones_and_are_then_rounded(name, settings, sparse, leaf):
    half, single = (leaf([[0.0], [0.01], [1.0]], dtype) for dtype in (np.float16, np.float32))
    optimizers = {w: getattr(optim, name)([w], **settings) for w in (half, single)}
    for _ in range(3):
        single.data[...] = half.data
        for w, optimizer in optimizers.items():
            values = mg.tensor(np.float16([[0], [0.001], [400]]), dtype=w.dtype, device=w.device)
            w.grad = mg.SparseRows([0, 1, 2], values, 3) if sparse else values
            optimizer.step()
        assert half.dtype == np.float16 and np.isfinite(half.numpy()).all()
        assert_same(half, single.numpy().astype(np.float16))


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
        (lambda w: optim.RMSprop([w], alpha=1), "alpha"),
        (lambda w: optim.LBFGS([w], max_iter=0), "max_iter"),
        (lambda w: optim.LBFGS([w], history_size=1.5), "history_size"),
        (lambda w: optim.LBFGS([w], tolerance_grad=None), "tolerance_grad"),
        (lambda w: optim.LBFGS([w], line_search_fn="wolfe"), "strong_wolfe"),
        (lambda w: optim.LBFGS([{"params": w}, {"params": []}]), "one group"),
        (lambda w: optim.LBFGS([w]).step(), "closure"),
        (lambda w: optim.LBFGS([w]).step(w.sum().backward), "return the loss"),
        (lambda w: optim.LBFGS([w]).step(w.sum), "backward"),
        (lambda w: mg.capture(lambda x: optim.LBFGS([w]).step(x.sum), w), "captured"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
        call(mg.tensor([1.0], requires_grad=True))
