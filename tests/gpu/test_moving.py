"""Tensors cross between devices only when asked, and their gradients cross back."""

import copy
import pickle

import numpy as np
import pytest
from asserts import assert_same

import minigrad as mg

both_ways = pytest.mark.parametrize(("home", "away"), [("cpu", "cuda"), ("cuda", "cpu")])


def on_gpu(data):
    return mg.tensor(data, requires_grad=True, dtype=float, device="cuda")


@both_ways
def test_gradients_of_two_orders_come_home(home, away):
    x = mg.tensor([1.0, 2.0], True, "float32", home)
    y = x.to(away)
    assert (y.device, y.dtype) == (away, np.float32) and x.to(home) is x
    (slope,) = mg.grad((y**3).sum(), x, create_graph=True)
    (slope + x).sum().backward()
    assert slope.device == x.grad.device == home
    assert_same(slope, [3, 12])
    assert_same(x.grad, [7, 13])


@both_ways
def test_a_moved_tensor_has_memory_of_its_own(home, away):
    x = mg.zeros(2, device=home)
    x.to(away).add_(1)
    assert_same(x, [0, 0])


@both_ways
def test_a_sparse_gradient_comes_home(home, away):
    table = mg.ones((3, 2), requires_grad=True, device=home)
    mg.embedding(table.to(away), [2, 2], sparse=True).sum().backward()
    assert table.grad.device == home
    assert_same(table.grad, [[0, 0], [0, 0], [2, 2]])


@both_ways
@pytest.mark.parametrize(
    "combine",
    [
        lambda a, b: a + b,
        lambda a, b: a @ b.data,
        lambda a, b: a.data * b,
        lambda a, b: a * b.sum(),
        lambda a, b: mg.stack([a, b]),
        lambda a, b: mg.where(a > 0, b, 0),
        lambda a, b: a.add_(b),
        lambda a, b: a.__setitem__(..., b),
    ],
)
def test_mixed_devices_are_refused_and_nothing_changes(combine, home, away):
    a, b = mg.ones(2, device=home), mg.zeros(2, device=away) + 5
    with pytest.raises(RuntimeError, match=r"both 'cuda' and 'cpu'.*\.to\(device\)"):
        combine(a, b)
    assert_same(a, [1, 1])


def test_numbers_and_lists_belong_to_no_device():
    y = np.float64(2) * on_gpu([1, 2]) + [1, 1] - np.float32(1)
    assert y.device == "cuda"
    assert_same(y, [2, 4])


@pytest.mark.parametrize("make", [list, np.array, mg.tensor])
def test_a_host_index_reads_and_writes_on_the_gpu(make):
    x = on_gpu([1, 2, 3])
    h = x * 1
    h[make([0, 0])] = x[make([1, -1])]
    h[make([True, False, True])].sum().backward()
    assert_same(h, [3, 2, 3])
    assert_same(x.grad, [0, 0, 2])


@pytest.mark.parametrize("make", [list, np.array, mg.tensor])
@pytest.mark.parametrize("before", [(0,), (...,), (None, slice(None)), (np.array([True, False]),)])
@pytest.mark.parametrize("outside", [3, -4])
def test_a_host_index_out_of_range_is_refused_and_does_not_wrap(outside, before, make):
    x, index = mg.zeros((2, 3), device="cuda"), (*before, make([outside]))
    with pytest.raises(IndexError, match=f"{outside} is out of bounds for axis 1 with size 3"):
        x[index]
    with pytest.raises(IndexError, match="out of bounds"):
        x[index] = 1
    with pytest.raises(IndexError, match="outside a table"):
        mg.embedding(x, make([outside]))
    assert not x.any()


@pytest.mark.parametrize("at", [[-10], [10], [1, 2], [-1], [0, 0], []])
def test_split_stays_inside_the_array(at):
    parts = mg.split(on_gpu([1, 2, 3]), at)
    assert [p.tolist() for p in parts] == [p.tolist() for p in np.split(np.arange(1, 4), at)]


def test_numpy_reads_a_gpu_tensor_only_when_asked():
    x = mg.ones(2, device="cuda")
    with pytest.raises(TypeError, match=r"tensor.numpy\(\)"):
        np.asarray(x)
    assert type(x.numpy()) is np.ndarray and repr(x) == "tensor([1., 1.], device='cuda')"


def test_a_copy_stays_on_the_gpu():
    x = on_gpu([1])
    x.grad = [2.0]
    for twin in (copy.deepcopy(x), pickle.loads(pickle.dumps(x)), mg.tensor(x), mg.ones_like(x)):
        assert (twin.device, twin.item()) == ("cuda", 1)
