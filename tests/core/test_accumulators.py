import itertools
import tracemalloc

import numpy as np
import pytest
from asserts import assert_same, host

import minigrad as mg
from minigrad.core.accumulators import EagerAccumulator, SortedAccumulator, add_gradients
from minigrad.core.devices import device_of, move

KINDS = [EagerAccumulator, SortedAccumulator]
PAIRS = list(itertools.product([False, True], repeat=2))  # whether each term is sparse


@pytest.fixture
def make(device):
    """Gradients of 10 x 20 in small whole numbers, so that every order of addition is exact."""

    def make(sparse, seed):
        random = np.random.default_rng(seed)
        height = random.integers(11, 101) if sparse else 10
        values = move(random.integers(-10, 11, (height, 20)).astype(np.float32), device)
        return mg.SparseRows(random.integers(0, 10, height), values, 10) if sparse else values

    return make


def test_two_tables_merge_into_one(const):
    table = mg.SparseRows(range(10), const(np.repeat(np.arange(10.0), 10).reshape(10, 10)), 10)
    merged = (table + table).merged()
    assert_same(merged.rows, np.arange(10))
    assert_same(merged.values, 2 * host(table))


def test_to_dense_adds_repeated_rows(const):
    assert_same(mg.SparseRows([2, 0, 2], const([[1.0], [10], [100]]), 3), [[10], [0], [101]])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sparse", PAIRS)
@pytest.mark.parametrize("owned", PAIRS)
def test_all_four_sums_equal_the_dense_sum_and_leave_borrowed_terms_alone(
    kind, sparse, owned, make
):
    terms = [make(each, seed) for seed, each in enumerate(sparse)]
    before = [host(term).copy() for term in terms]
    accumulator = kind(2)
    for count, (term, is_owned) in enumerate(zip(terms, owned, strict=True)):
        assert (accumulator.count, accumulator.complete) == (count, False)
        accumulator.add(term, is_owned, sequence=count)
    assert accumulator.complete
    assert isinstance(accumulator.total(), mg.SparseRows) == all(sparse)
    assert_same(accumulator.total(), before[0] + before[1])
    for term, is_owned, original in zip(terms, owned, before, strict=True):
        assert is_owned or host(term).tobytes() == original.tobytes()
    with pytest.raises(RuntimeError, match="already has all 2"):
        accumulator.add(terms[0])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("owner", [0, 1])
def test_an_owned_buffer_is_reused(kind, owner, make):
    terms, accumulator = [make(False, 0), make(False, 1)], kind(2)
    for number, term in enumerate(terms):
        accumulator.add(term, owned=number == owner)
    assert accumulator.total() is terms[owner]


def test_only_the_sorted_sum_is_the_same_in_any_order(device):
    def total(kind, arrivals):
        accumulator = kind(3)
        for sequence, slot, value in arrivals:
            accumulator.add(move(np.float16([value]), device), False, sequence, slot)
        return accumulator.total().item()

    orders = list(itertools.permutations([(7, 0, 1), (7, 1, 1), (3, 0, 2048)]))
    assert {total(SortedAccumulator, order) for order in orders} == {2050}
    assert {total(EagerAccumulator, order) for order in orders} == {2048, 2050}


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_sum_stays_on_its_destinations_device(dtype, device):
    for here, there in [(device, "cpu"), ("cpu", device), (device, device)]:
        total = add_gradients(move(np.ones(3, dtype), here), move(np.full(3, 2, dtype), there))
        assert (device_of(total), total.dtype) == (here, dtype)
        assert_same(total, [3, 3, 3])


def test_integers_and_foreign_arrays_are_refused():
    with pytest.raises(TypeError, match="floats, not int64"):
        add_gradients(np.ones(2), np.ones(2, np.int64))
    with pytest.raises(TypeError, match="floats, not int64"):
        EagerAccumulator(1).add(np.ones(2, np.int64))
    with pytest.raises(TypeError, match="'cpu' or 'cuda'"):
        add_gradients(np.ones(2), memoryview(b"12"))


@pytest.mark.parametrize("kind", ["eager", "sorted"])
@pytest.mark.parametrize(("earlier_sparse", "sparse"), PAIRS)
def test_a_leaf_sums_this_pass_then_runs_hooks_then_adds(kind, earlier_sparse, sparse, make, leaf):
    weight, seen = leaf(np.zeros((10, 20)), np.float32), []
    weight.grad = make(earlier_sparse, 0)
    earlier = host(weight.grad)
    weight.register_hook(lambda g: seen.append(host(g)) or g * 2)
    with mg.use_accumulator(kind):
        sum(mg.embedding(weight, rows, sparse).sum() for rows in ([1, 1], [1, 4])).backward()
    this_pass = np.zeros((10, 20))
    this_pass[1], this_pass[4] = 3, 1
    assert_same(np.array(seen), [this_pass])
    assert_same(weight.grad, earlier + 2 * this_pass)
    assert isinstance(weight.grad, mg.SparseRows) == (earlier_sparse and sparse)


def test_the_loop_uses_the_accumulator_that_was_chosen(leaf):
    x = leaf(2)
    for kind, running in [("eager", [1, 3, 5]), ("sorted", [None, None, 5])]:
        with mg.use_accumulator(kind):
            steps = mg.backward_steps(x * x + x)
        totals = [s.total for step in steps for s in step.sent if s.target is x.autograd_meta]
        assert [total and total.item() for total in totals] == running
    with pytest.raises(ValueError, match="'eager' or 'sorted'"):
        mg.use_accumulator("lazy")


def test_tied_weights_mix_sparse_and_dense(leaf):
    def f(weight):
        return mg.embedding(weight, [2, 0, 2], sparse=True) @ weight.T

    weight = leaf(np.arange(6).reshape(3, 2))
    assert isinstance(mg.grad(f(weight).sum(), weight)[0], mg.Tensor)
    assert mg.gradcheck(f, weight) and mg.gradgradcheck(f, weight)


def test_a_sparse_backward_allocates_by_the_rows_touched(device):
    weight = mg.zeros((500_000, 4), requires_grad=True, device=device)
    tracemalloc.start()
    for _ in range(2):
        rows = mg.cond(True, lambda w: mg.embedding(w, [5, 7, 5], sparse=True), print, (weight,))
        rows.sum().backward()
    merged = weight.grad.merged()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < weight.data.nbytes / 100
    assert_same(merged.values, [[4] * 4, [2] * 4])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda w: mg.embedding(w, [0, 3]), "Row 3 is outside a table of height 3"),
        (lambda w: mg.embedding(w, [-1], sparse=True), "Row -1 is outside"),
        (lambda w: mg.embedding(w, [0.0]), "must be integers"),
        (lambda w: mg.SparseRows([0, 1, 9], w, 9), "Row 9 is outside"),
        (lambda w: mg.SparseRows([0, 1], w, 9), "one slice of values for each row"),
        (lambda w: mg.SparseRows([0] * 3, w, 9) + mg.SparseRows([0] * 3, w, 8), "same height"),
        (lambda w: mg.SparseRows([0] * 3, w, 9) + w, "same height"),
    ],
)
def test_bad_rows_are_named(misuse, message, leaf):
    with pytest.raises((IndexError, TypeError, ValueError), match=message):
        misuse(leaf(np.ones((3, 2))))
