"""What we assume about CuPy. On a GPU these test CuPy, and so whether the stand-in is truthful."""

import os
import weakref

import numpy as np
import pytest
from asserts import assert_close, assert_same

import minigrad as mg


@pytest.fixture
def a(cupy):
    return cupy.asarray([1.0, 2.0, 3.0])


@pytest.fixture
def waits(cupy):
    """Whether a call makes the host wait for the device, by CuPy's own detector on a GPU."""

    def on_the_stand_in(call):
        before = cupy._array.traffic.copy()
        call()
        return bool((cupy._array.traffic - before).keys() & {"sync", "download"})

    def on_a_gpu(call):
        import cupyx

        try:
            with cupyx.allow_synchronize(False):
                call()
        except cupyx.DeviceSynchronized:
            return True
        return False

    return on_the_stand_in if cupy.__version__ == "stand-in" else on_a_gpu


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int32", "int64"])
def test_add_at_counts_every_repeat(dtype, cupy):
    total = cupy.zeros(3, dtype)
    cupy.add.at(total, cupy.asarray([0, 0, 2]), cupy.asarray([1, 2, 4], dtype))
    assert_same(total, [3, 0, 4])


def test_add_at_takes_slices_masks_and_0d_indices(cupy):
    total = cupy.zeros((2, 3))
    cupy.add.at(total, (slice(None), cupy.asarray([1, 1])), 1)
    cupy.add.at(total, cupy.asarray([False, True]), 10)
    cupy.add.at(total, (cupy.asarray(0), ...), cupy.asarray([100.0, 0.0, 0.0]))
    assert_same(total, [[100, 2, 0], [10, 12, 10]])


def test_other_scatters_are_refused(a, cupy):
    for name, dtype in [("add", "int8"), ("subtract", "float32"), ("maximum", "float16")]:
        with pytest.raises((TypeError, AttributeError)):
            getattr(cupy, name).at(a.astype(dtype), cupy.asarray([0]), 1)


def test_reduceat_is_not_to_be_had_exactly(cupy):
    if cupy.__version__ == "stand-in":
        assert not hasattr(cupy.add, "reduceat")
    else:
        assert_same(cupy.add.reduceat(cupy.asarray([1e20, 1.0]), cupy.asarray([0, 1])), [1e20, 0])


def test_an_index_array_wraps_but_an_integer_is_checked(a, cupy):
    assert_same(a[cupy.asarray([3, -5])], [1, 2])
    with pytest.raises(IndexError):
        a[3]
    a[cupy.asarray([0, 0])] = cupy.asarray([7.0, 8.0])
    assert a[0].item() in (7, 8)


def test_a_reduction_gives_a_mutable_0d_array(a, cupy):
    total = alias = a.sum()
    total += 1
    assert isinstance(total, cupy.ndarray) and alias.item() == 7
    with pytest.raises(TypeError):
        range(a.argmax())


@pytest.mark.parametrize("host", [np.ones(3), [1.0, 1.0, 1.0]], ids=["array", "list"])
def test_host_data_is_refused_by_some_calls_and_uploaded_by_others(host, a, cupy):
    for call in (cupy.add, lambda *xs: cupy.concatenate(xs), lambda a, b: a.__setitem__(..., b)):
        with pytest.raises((TypeError, ValueError)):
            call(a, host)
    assert_same(cupy.einsum("i,i", a, host), 6)
    a[[2, 1, 0]] = host
    assert_same(a + np.float64(1) + 1, [3, 3, 3])


def test_numbers_do_not_widen_an_array_and_alone_give_a_0d_array(a, cupy):
    single = a.astype("float32")
    assert (single * 2.0).dtype == cupy.where(a > 1, single, 0).dtype == np.float32
    assert cupy.result_type(single, 2.0) == np.float32
    assert cupy.where(a > 1, 1.0, 0).dtype == np.float64
    assert isinstance(cupy.add(1, 2.0), cupy.ndarray)


def test_only_get_converts(a):
    with pytest.raises(TypeError, match="get"):
        np.asarray(a)
    assert type(a.get()) is np.ndarray


def test_numpy_dispatches_functions_but_not_creators(a, cupy):
    assert isinstance(np.exp(a), cupy.ndarray) and isinstance(np.sum(a), cupy.ndarray)
    with pytest.raises(TypeError):
        np.lib.stride_tricks.as_strided(a)


def test_an_array_times_a_tensor_keeps_the_gradient(a):
    x = mg.tensor([1.0, 1.0, 1.0], requires_grad=True, device="cuda")
    (a * x).sum().backward()
    assert_same(x.grad, [1, 2, 3])
    assert not hasattr(x, "__cuda_array_interface__")
    with pytest.raises(TypeError):
        a += x


def test_what_is_missing(a, cupy):
    assert not any(hasattr(cupy, name) for name in ["insert", "block", "vecdot", "unstack"])
    for call in [
        lambda: cupy.maximum.reduce(a),
        lambda: cupy.add(a, a, where=a > 1),
        lambda: cupy.sum(a, where=a > 1),
        lambda: cupy.max(a, initial=0),
        lambda: cupy.einsum("i->i", a, out=a),
        lambda: cupy.indices((2, 2), sparse=True),
        lambda: cupy.linalg.solve(cupy.eye(2), cupy.ones((3, 2, 2))),
    ]:
        with pytest.raises((TypeError, ValueError, AttributeError, NotImplementedError)):
            call()


@pytest.mark.filterwarnings("ignore:.*allow_synchronize")
def test_what_makes_the_host_wait(a, waits, cupy):
    one, whole = a.sum(), a.astype(int)
    assert all(waits(lambda f=f: f(one)) for f in (bool, float, int, repr, cupy.ndarray.item))
    assert all(waits(lambda f=f: f(whole)) for f in (cupy.nonzero, cupy.unique, cupy.bincount))
    assert waits(lambda: a[a > 1])
    assert waits(lambda: cupy.lib.stride_tricks.sliding_window_view(a, 2))
    assert not waits(lambda: cupy.where(a > 1, a, 0)[whole].sum() * cupy.asarray(2.0))


def test_unique_gives_each_elements_place(cupy):
    values, places = cupy.unique(cupy.asarray([5, 2, 5]), return_inverse=True)
    assert (values.tolist(), places.tolist()) == ([2, 5], [1, 0, 1])


def test_the_generator_has_few_methods_and_its_own_stream(cupy):
    random = cupy.random.default_rng(0)
    assert not any(hasattr(random, name) for name in ["normal", "choice", "permutation", "shuffle"])
    assert random.random(3).tolist() != np.random.default_rng(0).random(3).tolist()
    assert random.standard_normal(2, dtype=np.float32).dtype == np.float32
    assert set(random.integers(0, 2, 100).tolist()) == {0, 1}


def test_every_view_is_writable(a, cupy):
    assert not hasattr(a.flags, "writeable") and not hasattr(a, "setflags")
    cupy.broadcast_to(a, (2, 3))[1, 0] = 7
    cupy.lib.stride_tricks.sliding_window_view(a, 2)[1, 1] = 9
    assert_same(a, [7, 2, 9])
    with pytest.raises((TypeError, NotImplementedError)):
        cupy.lib.stride_tricks.sliding_window_view(a, 2, writeable=True)


def test_views_know_their_base_and_sharing_goes_by_bounds(a, cupy):
    assert a.base is None and a[1:][1:].base is a and weakref.ref(a)() is a
    assert cupy.may_share_memory(a[::2], a[1:2]) and not cupy.may_share_memory(a[:1], a[1:])


def test_along_axis_needs_its_axis(a, cupy):
    picks = cupy.asarray([2, 2])
    assert_same(cupy.take_along_axis(a, picks, 0), [3, 3])
    cupy.put_along_axis(a, picks, 0, 0)
    assert_same(a, [1, 2, 0])
    with pytest.raises(TypeError):
        cupy.take_along_axis(a, picks)


def test_pad_takes_host_widths(a, cupy):
    assert_same(cupy.pad(a, (1, 0), constant_values=9), [9, 1, 2, 3])
    with pytest.raises(TypeError):
        cupy.pad(a, cupy.asarray([1, 0]))


def test_there_is_no_errstate_and_no_arithmetic_error(a, cupy):
    assert not hasattr(cupy, "errstate")
    with np.errstate(all="raise"):
        assert_same(a / 0, [np.inf] * 3)


def test_erf_widens_float16(a):
    from cupyx.scipy.special import erf

    assert [erf(a.astype(code)).dtype.char for code in "efd"] == ["d", "f", "d"]
    assert_close(erf(a)[0], 0.8427007929497149)


def test_matmul_keeps_all_of_float32(cupy):
    assert os.getenv("CUPY_TF32", "0") == "0"
    x = cupy.full((64, 64), 1 + 2**-20, "float32")  # TF32 has ten bits, and would make it 1
    assert_same(x @ cupy.eye(64, dtype="float32"), x)


@pytest.mark.filterwarnings("ignore:.*allow_synchronize")
def test_a_timing_can_wait_for_the_device(waits, cupy):
    assert cupy.is_available() and waits(cupy.cuda.Device().synchronize)


def test_division_with_a_remainder_starts_from_the_rounded_quotient(cupy):
    assert_same(cupy.asarray([1.0]) // 0.1, [10])
    assert_same(cupy.asarray([5.0]) % np.inf, [np.nan])


def test_a_single_number_has_no_axis(cupy):
    with pytest.raises(np.exceptions.AxisError):
        cupy.asarray(1.0).sum(axis=0)


def test_a_seed_keeps_all_its_bits(cupy):
    """CuPy asks a `SeedSequence` for 32 bits, and uses whatever it gets."""
    seed = mg.random._whole_seed()(2**62 + 1)
    assert cupy.random.Philox4x3210(seed, size=256)._seed == 2**62 + 1


def test_a_view_can_be_of_a_subclass_and_back(cupy):
    kind = type("Kind", (cupy.ndarray,), {"__array_finalize__": lambda self, source: None})
    view = cupy.zeros(3).view(type=kind)
    assert type(view[1:]) is kind and type(view.view(type=cupy.ndarray)) is cupy.ndarray


def test_fmod_of_large_integers_is_exact(cupy):
    x = mg.tensor([2**62 + 1, -(2**62) - 1], device="cuda")
    assert mg.fmod(x, -10).tolist() == [5, -5]
