"""The functions that NumPy has too, each against NumPy's of the same name."""

import inspect
import math

import numpy as np
import pytest
from asserts import assert_close, assert_same, host

import minigrad as mg
from minigrad import ops
from minigrad.nested import as_tuple

NAN, INF = math.nan, math.inf
SHAPES = {"s": (), "u": (3,), "v": (3,), "w": (4,), "m": (2, 3), "n": (3, 2), "t": (2, 3, 2)}

# Each is run with `np` as NumPy and as minigrad. The letters are random floats of SHAPES.
CALLS = """
square(m); reciprocal(m); positive(m); fabs(m); rint(m); real(m)
conj(m); pow(abs(m), u); acos(m / 3); atan2(m, u); deg2rad(u); rad2deg(u); mod(m, u); copy(m)
fmax(m, u); fmin(m, 0.5); nan_to_num(m); concat([u, w]); permute_dims(t, (2, 0, 1))
moveaxis(t, 0, -1); moveaxis(t, (0, 1), (2, 0)); flip(t); flip(t, (0, -1)); flip(s); flipud(m)
fliplr(m); roll(m, 1); roll(m, -4, 1); roll(t, (1, 2), (0, 1)); roll(m, 1, (1, 1)); tile(m, 2)
tile(u, (2, 1)); tile(s, 2); repeat(m, 2); repeat(m, 2, -2); repeat(m, [2, 0, 1], 1); repeat(s, 3)
take(m, [[5, 0], [0, -1]]); take(m, 1, 1); take(u, [True, False]); delete(m, 1, 1)
delete(m, [0, -1]); delete(w, slice(1, 3)); broadcast_arrays(m, u); meshgrid(u, w)
meshgrid(u, w, s, indexing="ij"); meshgrid(u, w, sparse=True); atleast_1d(s); atleast_2d(s, u, m)
atleast_3d(s, u, m); vstack([m, u]); hstack([u, s]); hstack([m, m]); column_stack([u, n])
dstack([m, m]); append(m, u); append(n, n, 1); unstack(t, axis=1); array_split(w, 3)
array_split(m, [1], -1); vsplit(m, 2); hsplit(m, 3); hsplit(w, 2); matrix_transpose(t)
dot(u, v); dot(m, u); dot(m, n); dot(s, m); dot(m, t); dot(t, m); dot(u, t); inner(m, m)
inner(s, u); vdot(m, n); vecdot(m, u); vecdot(n, t, axis=-2); outer(m, u); kron(m, n); kron(u, m)
kron(s, s); tensordot(t, n); tensordot(u, w, 0); tensordot(t, m, ([1, 0], [1, 0])); cross(m, u)
cross(n, n * n, axis=0); diagonal(m); diagonal(t, -1, 1, 2); diagonal(t, 1, 2, 0); trace(t)
trace(m, 1); diag(u); diag(u, -1); diag(u, 2); diag(m, 1); sort(m); sort(m, 0); sort(m, None)
cumprod(t, -2); cumprod(s); cumulative_sum(u); cumulative_sum(m, axis=1, include_initial=True)
cumulative_prod(m, axis=0, include_initial=True); diff(m); diff(w, 2); diff(m, 1, 0, s, m)
trapezoid(m, u); trapezoid(m, dx=0.5, axis=0); interp(m, np.sort(u), v); polyval(w, m)
interp(m, np.sort(u), v, s, 2.0); average(m); average(m, 1, u); average(m, weights=m * m)
average(t, (2, 1), m, keepdims=True); ptp(m, 1); median(m); median(t, 1); median(s)
median(t, (0, 2), keepdims=True); quantile(m, 0.3, 1); percentile(w, 90); nansum(m, 0)
nanmean(m, 1); cov(m); cov(u); cov(u, v, ddof=0); cov(n, rowvar=False, bias=True); corrcoef(m)
corrcoef(u, v); sum(m, out=None); sum(s, axis=0); max(s, axis=-1); full_like(m, s) * m
"""
# These give no floats, or NumPy's own dtype differs for lists and numbers.
VALUES_ONLY = """
isnan(m); isinf(m); isfinite(m); isclose(m, m[0]); logical_not(m > 0); logical_and(m > 0, u)
logical_or(m > 0, u > 0); logical_xor(m > 0, 1); count_nonzero(m > 0, 1); argsort(m, None)
bitwise_invert(m > 0); searchsorted(u, 0.5, sorter=np.argsort(u)); nonzero(m > 0); argwhere(m > 0)
flatnonzero(m > 0); unique(np.round(t), True, True, True); unique_all(np.round(t)); diff(m > 0)
unique_counts(m > 0); unique_inverse(np.round(t)); diag(u > 0); append(u, 1); hstack([u, [1, 2]])
dot(u, [1, 2, 3]); quantile(t, [0, 0.4, 1], 1, keepdims=True); interp(0.2, [0, 1, 1], u)
interp(m, [0], [2]); interp(m > 0, [0, 1, 1], u); take(u, []); diagonal(m, 5); tile(m, 0)
roll(u[:0], 1); sort(u[:0]); cumprod(u[:0]); tensordot(m[:, :0], n[:0], 1); array_split(u, 5)
cumulative_sum(m > 0, axis=0, dtype="int8"); floor(m.astype(int)); round(m.astype(int))
"""


def listed(text):
    return [call.strip() for call in text.replace("\n", ";").split(";") if call.strip()]


def prepared(call):
    """The call as a function of the module and its letters, and arrays for those."""
    code = compile(f"np.{call}", call, "eval")
    letters = [name for name in code.co_names if name in SHAPES]
    random = np.random.default_rng(2)

    def f(module, *values):
        return as_tuple(eval(code, {"np": module, **dict(zip(letters, values, strict=True))}))

    return f, [np.asarray(random.uniform(-2, 2, SHAPES[letter])) for letter in letters]


def assert_all_close(got, expected, **tolerance):
    for ours, theirs in zip(got, expected, strict=True):
        assert_close(ours, theirs, **tolerance)
        assert ours.dtype == np.asarray(host(theirs)).dtype


def needs_numpy(call):
    if not hasattr(np, call.partition("(")[0]):
        pytest.skip("This NumPy lacks the function.")


@pytest.mark.parametrize("call", listed(CALLS) + listed(VALUES_ONLY))
def test_values_are_numpys(call, leaf, device):
    needs_numpy(call)
    f, values = prepared(call)
    module = np if "out=" in call else mg
    got = f(module, *map(leaf, values))
    assert_all_close(got, f(np, *values))
    assert {x.device for x in got} == {device}
    if device == "cpu" and not call.startswith("full_like"):
        plain = f(module, *values)
        assert_all_close(plain, got)
        assert not any(isinstance(x, mg.Tensor) for x in plain)


@pytest.mark.parametrize("call", listed(CALLS))
def test_numpy_records_it_in_float32_and_in_a_program(call):
    needs_numpy(call)
    f, values = prepared(call)

    def step(*xs):
        total = sum(mg.sin(out).sum() for out in f(np, *xs))
        return total, *mg.grad(total, xs)

    inputs = [mg.tensor(value, True, np.float32) for value in values]
    assert {out.dtype for out in f(np, *inputs)} == {np.dtype(np.float32)}
    program = mg.capture(step, *[-x.detach() for x in inputs])
    assert_all_close(program(*inputs), step(*inputs), rtol=1e-4, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("call", listed(CALLS))
def test_derivatives(call, leaf):
    needs_numpy(call)
    f, values = prepared(call)
    inputs = list(map(leaf, values))
    assert mg.gradcheck(lambda *xs: f(np, *xs), inputs)
    assert mg.gradgradcheck(lambda *xs: f(np, *xs), inputs)

    def total(*xs):
        return sum(mg.sin(out).sum() for out in f(np, *xs))

    assert_all_close(
        mg.grad(mg.checkpoint(total, *inputs), inputs), mg.grad(total(*inputs), inputs)
    )


STANDARD = """
abs acos acosh add all any arange argmax argmin argsort asarray asin asinh astype atan atan2 atanh
bitwise_and bitwise_invert bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor
broadcast_arrays broadcast_shapes broadcast_to can_cast ceil clip concat conj copysign cos cosh
count_nonzero cumulative_prod cumulative_sum diff divide e empty empty_like equal exp expand_dims
expm1 eye finfo flip floor floor_divide from_dlpack full full_like greater greater_equal hypot iinfo
inf isdtype isfinite isin isinf isnan less less_equal linspace log log10 log1p log2 logaddexp
logical_and logical_not logical_or logical_xor matmul matrix_transpose max maximum mean meshgrid min
minimum moveaxis multiply nan negative newaxis nextafter nonzero not_equal ones ones_like
permute_dims pi positive pow prod real reciprocal remainder repeat reshape result_type roll round
searchsorted sign signbit sin sinh sort sqrt square squeeze stack std subtract sum take
take_along_axis tan tanh tensordot tile tril triu trunc unique_all unique_counts unique_inverse
unique_values unstack var vecdot where zeros zeros_like
"""


def test_the_standards_names_are_all_there():
    assert not [name for name in STANDARD.split() if not hasattr(mg, name)]


def test_a_second_name_means_what_it_means_in_numpy():
    for name in ops.__all__:
        first = getattr(getattr(np, name, None), "__name__", name)
        ours = inspect.unwrap(getattr(mg, name))
        assert inspect.unwrap(getattr(mg, first, ours)) is ours, name


def slopes(f, *inputs):
    return [host(g).tolist() for g in mg.grad(f(*inputs).sum(), inputs)]


@pytest.mark.parametrize(
    ("f", "point", "expected"),
    [
        (mg.hypot, (0, 0), [0, 0]),
        (mg.hypot, (3e200, 4e200), [0.6, 0.8]),
        (mg.arctan2, (0, 0), [0, 0]),
        (mg.arctan2, (1e-200, 1e-200), [5e199, -5e199]),
        (mg.logaddexp, (-INF, -INF), [0.5, 0.5]),
        (mg.logaddexp, (-INF, 1), [0, 1]),
        (mg.logaddexp, (INF, 1), [1, 0]),
        (mg.logaddexp, (1e20, 1e20), [0.5, 0.5]),
        (mg.arcsinh, (1e200,), [1e-200]),
        (mg.arccosh, (1e200,), [1e-200]),
        (mg.arctanh, (1 - 2**-40,), [2**39]),
        (mg.fmod, (1, 0.1), [1, -9]),
        (mg.remainder, (1, 0.1), [1, -9]),
        (mg.fmax, (NAN, 1), [0, 1]),
        (mg.nan_to_num, ([NAN, INF, 2],), [[0, 0, 1]]),
        (mg.nanmean, ([NAN, 1, 2],), [[0, 0.5, 0.5]]),
        (mg.median, ([1, INF, 2],), [[0, 0, 1]]),
        (mg.cumprod, ([2, 0, 3, 0],), [[1, 8, 0, 0]]),
        (mg.unique, ([2, 1, 2],), [[1, 1, 0]]),
        (mg.diag, ([INF, 1],), [[1, 1]]),
        (mg.interp, ([-INF, 1, 9], [0, 2], [1, 5]), [[0, 2, 0], [-1, -1], [1.5, 1.5]]),
    ],
)
def test_gradients_at_awkward_points(f, point, expected, leaf):
    for got, right in zip(slopes(f, *map(leaf, point)), expected, strict=True):
        assert_close(got, right, atol=0)


def test_second_derivatives_at_awkward_points(leaf):
    zeros = mg.hessian(lambda x: mg.cumprod(x).sum(), leaf([2, 0, 0]))
    assert_close(zeros, [[0, 1, 0], [1, 0, 2], [0, 2, 0]])
    tie = mg.hessian(lambda x: mg.logaddexp(x[0], x[1]), leaf([1, 1]))
    assert_close(tie, [[0.25, -0.25], [-0.25, 0.25]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["floor_divide", "remainder", "isclose", "fmax", "copysign"])
def test_special_values_in_pairs(name, dtype, const):
    x = np.array([1, 0.1, -0.1, 5, -6, 3, 0, -0.0, INF, -INF, NAN], dtype)
    with np.errstate(all="ignore"):
        got, expected = (
            getattr(mg, name)(const(x[:, None]), const(x)),
            getattr(np, name)(x[:, None], x),
        )
    assert_all_close([got], [expected], rtol=0)


@pytest.mark.parametrize("name", ["median", "nan_to_num", "isinf", "isfinite", "sort", "unique"])
def test_special_values(name, const):
    x = np.array([1, NAN, INF, -INF, 0, NAN, 2])
    assert_same(getattr(mg, name)(const(x)), getattr(np, name)(x))


FLOAT_FUNCTIONS = """
exp expm1 exp2 log log1p log2 log10 sqrt cbrt sin cos tan sinh cosh tanh arctan arcsinh arccosh erf
erfc sigmoid softplus reciprocal deg2rad rint fabs hypot arctan2 logaddexp copysign nextafter
"""


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, bool])
def test_a_float_function_of_integers_gives_float64(dtype, const):
    x = const([12, 200], dtype)
    for name in FLOAT_FUNCTIONS.split():
        f, count = getattr(mg, name), getattr(getattr(np, name, None), "nin", 1)
        assert_all_close([f(*[x] * count)], [f(*[x.astype(float)] * count)], rtol=0)


def test_bounds_beyond_an_integer_dtype_are_no_bounds(const):
    x = const([0, 7, 255], np.uint8)
    assert_all_close([mg.clip(x, -1, 300), np.clip(x, -1, 9)], [x, np.uint8([0, 7, 9])])


def test_sorting_down_keeps_ties_in_order(const):
    x = const([1, 0, 1, 2], np.uint8)
    assert mg.argsort(x, descending=True).tolist() == [3, 0, 2, 1]
    assert mg.sort(x, descending=True).tolist() == [2, 1, 1, 0]


@pytest.mark.parametrize(
    "call",
    listed("""tile(u, 1); repeat(u, 1); roll(u, 0); take(m, 0, 0); meshgrid(u); diag(m); round(u)
    positive(u); nan_to_num(u); median(s); roll(u, 0, ()); reshape(u, 3, copy=True)"""),
)
def test_a_write_to_a_copy_leaves_the_original(call, const):
    f, (value,) = prepared(call)
    f(mg, x := const(value))[0].zero_()
    assert_same(x, value)


@pytest.mark.parametrize(
    "f",
    [np.nonzero, np.where, np.unique, np.argwhere, mg.unique_counts, lambda x: np.repeat(x, x)],
)
def test_a_shape_that_depends_on_values_is_refused_under_capture(f):
    with pytest.raises(RuntimeError, match="cannot be captured: the shape of its result"):
        mg.capture(f, mg.tensor([1, 0, 2]))


def test_masks_and_positions_are_recorded_under_capture():
    def f(x):
        return np.where(np.isnan(x), np.zeros_like(x), x)[np.argsort(x)] + np.full_like(x, 1)

    program = mg.capture(f, mg.tensor([1.0, 2.0, 3.0]))
    assert program(mg.tensor([NAN, 5.0, 4.0])).tolist() == [5, 6, 1]


def test_numpy_answers_questions_about_a_tensor(leaf):
    x = leaf([[0, 2, 3]], np.float32)
    assert (np.size(x), np.size(x, 0), np.ndim(x), np.shape(a=x)) == (3, 1, 2, (1, 3))
    assert np.result_type(x, 1.0) == mg.result_type(x, 1.0) == np.float32
    assert np.can_cast(x, float) and not mg.can_cast(x, int) and mg.finfo(x).bits == 32
    assert_same(np.full_like(x, 1), [[1, 1, 1]])
    assert [each.tolist() for each in np.where(x > 0)] == [[0, 0], [1, 2]]
    assert mg.allclose(x, x + 1e-9) and mg.array_equal(x, x) and not mg.array_equal(x, x[0])


def test_masks_positions_and_options_that_we_lack_stay_numpys():
    x = mg.tensor([3.0, 1.0, 1.0], requires_grad=True)
    for result in (np.isnan(x), np.argsort(x), np.zeros_like(x), np.unique(x.detach())):
        assert type(result) is np.ndarray
    assert np.quantile(x.detach(), 0.9, method="lower") == 1
    with pytest.raises(TypeError, match="method"):
        np.quantile(x, 0.9, method="lower")


def test_a_refusal_says_what_to_do():
    x = mg.tensor([3.0, 1.0], requires_grad=True)
    for f, advice in [
        (np.sinc, "define_op"),
        (lambda x: np.array([x, x]), "mg.stack"),
        (lambda x: mg.tensor([x[0], x[1]]), "mg.stack"),
        (lambda x: np.exp(x, out=np.ones(2)), "leave out `out=`"),
        (lambda x: mg.quantile(x, x[1]), "no gradient reaches"),
    ]:
        with pytest.raises(TypeError, match=advice):
            f(x)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("dot(m, m)", "cannot multiply shapes"),
        ("tensordot(m, n)", "lengths differ"),
        ("vecdot(m, u[:1])", "vectors of 3 and of 1"),
        ("cross(w, w)", "3 elements"),
        ("diag(t)", "a vector or a matrix"),
        ("trace(u)", "two axes"),
        ("repeat(u, [1, 2])", "1 count or 3"),
        ("tile(u, 1.5)", "whole counts"),
        ("moveaxis(t, (0, 1), 0)", "one destination"),
        ("average(m, weights=u)", "weights in the shape"),
        ("quantile(u, 50)", "from 0 to 1"),
        ("interp(s, u, w)", "one length"),
        ("cumulative_sum(m)", "needs `axis`"),
        ("searchsorted(m, s)", "needs a vector"),
    ],
)
def test_a_bad_argument_is_named(call, cause):
    f, values = prepared(call)
    with pytest.raises(ValueError, match=cause):
        f(mg, *map(mg.tensor, values))


def test_scipys_erf_is_recorded():
    special = pytest.importorskip("scipy.special")
    assert_close(slopes(special.erf, mg.tensor(0.0, True))[0], 2 / math.sqrt(math.pi))


def test_making_tensors(leaf):
    x = leaf([1, 2])
    assert mg.asarray(x) is x and mg.asarray(x, copy=True).grad_fn is not None
    assert mg.asarray(x, np.float32).grad_fn is not None
    with pytest.raises(ValueError, match="needs a copy"):
        mg.asarray([1], copy=False)
    assert_same(mg.from_dlpack(np.arange(2)), [0, 1])
    assert_same(mg.identity(2), np.eye(2))
    assert_close(mg.logspace(0, 2, 3), [1, 10, 100])
    assert mg.empty((2, 3), int).dtype == int and mg.empty_like(x).device == x.device


def test_the_standards_keywords(leaf):
    x = leaf([[1, 2], [3, 4]], np.float32)
    for f in (np.sum, np.prod, np.mean, np.cumsum):
        assert_all_close([wide := f(x, dtype=float)], [f(host(x), dtype=float)])
        assert_all_close(mg.grad(wide.sum(), x), mg.grad(f(x).sum(), x))
    assert_close(mg.var(x, axis=0, correction=1), [2, 2])
    assert mg.astype(x, np.float32, copy=False) is x is not mg.astype(x, np.float32)
    assert mg.astype(x, float, device="cpu").device == "cpu"
    assert mg.reshape(x, 4, copy=False).shape == (4,)
    with pytest.raises(ValueError, match="needs a copy"):
        mg.reshape(x.T, 4, copy=False)


@pytest.mark.parametrize("name", ["sum", "prod", "max", "min", "cumsum", "argmax", "any", "all"])
@pytest.mark.parametrize("axis", [0, -1])
def test_an_axis_of_a_single_number(name, axis, leaf):
    out = getattr(mg, name)(x := leaf(2), axis)
    assert_same(out, getattr(np, name)(np.array(2.0), axis))
    assert not out.requires_grad or mg.grad(out.sum(), x)[0].item() == 1


def test_small_integers_do_not_wrap_or_turn_into_float16(const):
    assert mg.trapezoid(const([200, 200], np.uint8), const([1, 0], np.uint8)).item() == -200
    assert mg.average(const([200, 200], np.uint8), weights=const([2, 2], np.uint8)).item() == 200
    assert mg.round(const([True])).dtype == bool
