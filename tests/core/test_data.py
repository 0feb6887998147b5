"""A write through `x.data` is seen, or refused. It never spoils a gradient."""

import copy
import pickle

import numpy as np
import pytest
from asserts import assert_close

import minigrad as mg
from minigrad import func, nn

EVERYWHERE = [
    "w.data -= 1",
    "w.data *= 2",
    "w.data[0] = 5",
    "w.data[:1] += 1",
    "part = w.data[1:]; part[0] = 7",
    "w.data.fill(3)",
    "w.data.zero_()",
    "w.data.clamp_(max=1)",
    "w.data[:1].mul_(3)",
    "w.data = w.data - 1",
    "w[1:].data -= 1",
]
ON_THE_CPU = [
    "w.data -= 0.5 * w.detach()",
    "w.data //= 2",
    "w.data.reshape(2, 1).T[0, 1] = 9",
    "np.add(w.data, 1, out=w.data)",
    "np.add.at(w.data, [0, 0], 1)",
    "np.copyto(w.data, 4)",
    "np.copyto(dst=w.data, src=4)",
    "np.clip(w.data, 0, 1, out=w.data)",
    "w.data[::-1].sort()",
]


def check(write, w):
    loss = (w * w).sum() + (w[1:] ** 3).sum()
    exec(write, {"w": w, "np": np})
    assert w.tolist() != [1, 2]
    loss.backward()
    assert_close(w.grad, [2, 16])
    assert_close(mg.grad((w * w).sum(), w)[0], 2 * w.numpy())


@pytest.mark.parametrize("write", EVERYWHERE)
def test_a_graph_keeps_the_numbers_that_it_saved(write, leaf):
    check(write, leaf([1, 2]))


@pytest.mark.parametrize("write", ON_THE_CPU)
def test_numpys_own_ways_to_write_are_seen_too(write):
    check(write, mg.tensor([1.0, 2.0], True))


@pytest.mark.parametrize(
    "write",
    [
        "w.data.flat[0] = 5",
        "np.asarray(w.data)[0] = 5",
        "np.random.default_rng(0).shuffle(w.data)",
        "memoryview(w.data)[0] = 5.0",
        "w.broadcast_to((2, 2)).data[0] = 5",
    ],
)
def test_any_other_way_is_refused(write):
    w = mg.tensor([1.0, 2.0], True)
    with pytest.raises((ValueError, TypeError), match="read-only"):
        exec(write, {"w": w, "np": np})
    assert w.tolist() == [1, 2]


@pytest.mark.parametrize("write", ["h.data[0] = 0", "h.data.round_()", "h[:1].data.zero_()"])
def test_a_gradient_passes_straight_through_a_write_unless_a_rule_needs_the_old(write, leaf):
    x = leaf([1.2, 2])
    exec(write, {"h": (h := x * 2)})
    (h * h).sum().backward()
    assert x.grad.tolist() == (4 * h).tolist() and h[0].item() != 2.4
    exec(write, {"h": (h := x.exp())})
    with pytest.raises(RuntimeError, match="changed in place"):
        h.sum().backward()


@pytest.mark.parametrize("spelling", ["m.data.transpose(0, 1)", "m[0].data.repeat(2)"])
def test_a_spelling_with_two_meanings_is_refused_here_too(spelling, const):
    with pytest.raises((TypeError, ValueError), match="PyTorch"):
        eval(spelling, {"m": const([[1, 2], [3, 4]])})


def test_copies_are_ordinary_arrays_and_write_to_nothing():
    w = mg.tensor([[1.0, 2.0]], True)
    data, loss = w.data, (w * w).sum()
    plain = [data.copy(), data + 0, np.array(data), pickle.loads(pickle.dumps(data))]
    assert {type(each) for each in plain} == {np.ndarray}
    for each in [*plain, data[[0]], data.astype("float32"), data.flatten(), copy.deepcopy(data)]:
        each[...] = 0
        each += 1
    assert w.tolist() == [[1, 2]] and w._meta.version.count == 0
    assert repr(data) == "array([[1., 2.]])" and type(data.sum()) is np.float64
    loss.backward()


def test_it_has_the_methods_of_tensors(leaf):
    w = leaf([[3, 4]])
    assert w.data.norm().item() == 5 and w.data.size(1) == 2 and w.data.clone().shape == (1, 2)
    assert w.data.max(1, keepdim=True)[1].tolist() == [[1]] and not w.data.abs().requires_grad


def test_a_graph_that_is_dropped_leaves_nothing_behind():
    w = mg.ones(3, requires_grad=True)
    for _ in range(100):
        loss = (w * w).sum()
    assert len(w._meta.version.savers) == 2
    del loss
    assert not w._meta.version.savers


def test_a_checkpoints_second_run_does_not_write_again():
    w, counter = mg.tensor(2.0, True), mg.zeros(())

    def f(w):
        counter.data += 1
        return mg.sin(w * w)

    mg.checkpoint(f, w).backward()
    assert counter.item() == 1 and w.grad.item() == pytest.approx(4 * np.cos(4))


@pytest.mark.parametrize(
    "transform", [func.grad, func.jacfwd, lambda f: lambda x: mg.jacobian(f, x)]
)
@pytest.mark.parametrize(
    "line", ["m.weight.data = w", "m.weight.data.copy_(w)", "w.numpy()", "mg.tensor(w * 2)"]
)
def test_a_transform_refuses_what_would_cut_its_graph(transform, line):
    m = nn.Linear(1, 1)

    def f(w):
        exec(line, {"m": m, "w": w, "mg": mg})
        return m(mg.ones(1)).sum()

    with pytest.raises(RuntimeError, match="would drop"):
        transform(f)(mg.ones(1, 1))
    assert func.grad(lambda w: w * w.detach().numpy() * m.bias.numpy().size)(3.0) == 3


@pytest.mark.parametrize("line", ["w.data -= 1", "w.data = np.zeros(1)", "w.data.zero_()"])
def test_a_traced_function_cannot_write_to_data(line):
    w = mg.ones(1)
    with pytest.raises(RuntimeError, match="only once"):
        mg.compile(lambda x: exec(line, {"w": w, "np": np}) or x * w)(mg.ones(1))
    assert w.item() == 1
