"""One table checks every registered op: its values, its first and its second derivatives."""

import math
import runpy
from pathlib import Path

import numpy as np
import pytest
from asserts import assert_close
from op_cases import Case, binary, on, reduction, unary

import minigrad as mg
from minigrad.autograd.define import OPS
from minigrad.autograd.modes import on_node
from minigrad.core.devices import module_of
from minigrad.nn.functional import layer_norm
from minigrad.ops.conv import Window
from minigrad.ops.gelu import gelu_slope
from minigrad.ops.layers import linear

ROWS = np.array([[2, 0], [2, 2]])
MASK = [[True, False, True], [False, False, True]]


def reading(*indices):
    return [Case(lambda x, index=index: x[index], [(2, 3)]) for index in indices]


def writing(index, values_shape):
    def f(x, values):
        x = x.copy()
        x[index] = values
        return x

    return Case(f, [(2, 3), values_shape])


def adding_at(x, values):
    rows = mg.tensor([1, 0, 1], device=x.device)
    return OPS["add_at"](x, values, rows, pattern=("array",))


def numpy_adding_at(x, values):
    np.add.at(x, [1, 0, 1], values)
    return x


def through_a_block(x, y):
    return mg.cond(True, lambda x, y: (x * x, x * y), print, (x, y))


def through_an_array(x, y):
    array = mg.cond(True, lambda a: a.append(a[0] * a[1]), print, (mg.TensorArray([x, y]),))
    return array.read(2)


def logic(f):
    return [Case(lambda x, y: f(x > 0, y > 0), [(2, 3), (3,)])]


def np_softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def np_logsumexp(x, **options):
    return np.log(np.exp(x).sum(**options))


def along_axes(f, numpy):
    return [
        Case(lambda x, a=a: f(x, a), [(2, 3, 2)], numpy=lambda x, a=a: numpy(x, a))
        for a in (-1, 1, (0, 2), None)
    ] + [Case(lambda x: f(x, None), [()], numpy=lambda x: numpy(x, None))]


def with_reductions(f, shapes, losses):
    """A loss under each reduction, given NumPy's formula for its unreduced form."""
    return [
        Case(lambda *xs, r=r: f(*xs, reduction=r), shapes, numpy=lambda *xs, g=g: g(losses(*xs)))
        for r, g in [("mean", np.mean), ("sum", np.sum), ("none", np.asarray)]
    ]


def normal_cdf(x):
    return np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2


def tanh_gelu(x):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def well_conditioned(a):
    diagonal = np.eye(a.shape[-1], dtype=bool).tolist()
    return np.where(diagonal, a + 6, a)


EINSUMS = [
    ("ij,jk->ik", (2, 3), (3, 2)),
    ("ba,ac", (2, 3), (3, 2)),
    ("...ij,...jk", (2, 1, 2, 3), (2, 3, 1)),
    ("i...j,j->...i", (2, 2, 3), (3,)),
    ("ij,jk,kl->li", (2, 3), (3, 2), (2, 2)),
    ("i,i,i->", (3,), (3,), (3,)),
    ("i,j->ij", (2,), (3,)),
    ("ij,k->i", (2, 3), (2,)),
    ("ij,ij->i", (2, 1), (1, 3)),
    ("ij,ij->i", (2, 3), (2, 1)),
    ("ij->ji", (2, 3)),
    ("ij->", (2, 3)),
    ("ii", (3, 3)),
    ("iji->ij", (2, 3, 2)),
    ("iii,i->i", (2, 2, 2), (2,)),
    ("ii,i->", (1, 1), (3,)),
    (",i", (), (2,)),
]

MATMUL_SHAPES = [
    [(3,), (3,)],
    [(2, 3), (3,)],
    [(3,), (3, 2)],
    [(2, 3), (3, 2)],
    [(2, 2, 3), (3,)],
    [(3,), (2, 3, 2)],
    [(2, 2, 3), (3, 2)],
    [(2, 3), (2, 3, 2)],
    [(2, 1, 2, 3), (2, 3, 1)],
]


def patches(x):
    """The windows of WINDOW, laid out as `unfold` lays them out."""
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (0, 0)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (2, 2), axis=(2, 3))[:, :, ::2]
    return np.moveaxis(windows.reshape(*windows.shape[:4], 4), 4, 2)


def numpy_fold(columns):
    image, pixels = np.zeros(1 + 18), patches(np.arange(1, 19).reshape(1, 2, 3, 3))
    np.add.at(image, pixels, columns)  # pixel 0 is the padding
    return image[1:].reshape(1, 2, 3, 3)


def numpy_conv(x, weight, bias):
    return np.einsum("nckhw,ock->nohw", patches(x), weight.reshape(2, 2, 4)) + bias[:, None, None]


WINDOW = Window((2, 2), (2, 1), (1, 0))
IMAGE = (1, 2, 3, 3)

TABLE = {
    "unfold": [Case(lambda x: OPS["unfold"](x, WINDOW), [IMAGE], numpy=patches)],
    "fold": [Case(lambda x: OPS["fold"](x, WINDOW, IMAGE), [(1, 2, 4, 2, 2)], numpy=numpy_fold)],
    "conv2d": [
        Case(
            lambda *xs: mg.conv2d(*xs, (2, 1), (1, 0)),
            [IMAGE, (2, 2, 2, 2), (2,)],
            numpy=numpy_conv,
        )
    ],
    "max_pool2d": [
        Case(
            lambda x: mg.max_pool2d(x, 2, (2, 1), (1, 0)), [IMAGE], 0.1, lambda x: patches(x).max(2)
        )
    ],
    "pool_winners": [
        Case(
            lambda x: OPS["pool_winners"](x, mg.max_pool2d(x, *WINDOW), WINDOW),
            [IMAGE],
            0.1,
            lambda x: patches(x) == patches(x).max(2, keepdims=True),
        )
    ],
    "linear": [
        Case(linear, [shape, (2, 3), (2,)], numpy=lambda x, w, b: x @ w.T + b)
        for shape in [(3,), (2, 3), (2, 1, 3)]
    ],
    "normalize": [
        Case(
            lambda x: layer_norm(x, 3, eps=0.1),
            [(2, 3)],
            numpy=lambda x: (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 0.1),
        )
    ],
    "masked": unary(lambda x: OPS["masked"](x, x > 0), numpy=lambda x: np.maximum(x, 0)),
    "add": binary(lambda x, y: x + y),
    "subtract": binary(lambda x, y: x - y),
    "multiply": binary(lambda x, y: x * y),
    "divide": binary(lambda x, y: x / y, 0.5),
    "power": [*binary(lambda x, y: x**y, 0.5), Case(lambda x: x**3, [(3,)])],
    "floor_divide": binary(lambda x, y: x // y, 0.5),
    "remainder": binary(lambda x, y: x % y, 0.5),
    "negative": unary(lambda x: -x),
    "equal": binary(lambda x, y: x == y),
    "not_equal": binary(lambda x, y: x != y),
    "less": binary(np.less),
    "less_equal": binary(np.less_equal),
    "greater": binary(np.greater),
    "greater_equal": binary(np.greater_equal),
    "bitwise_and": logic(lambda x, y: x & y),
    "bitwise_or": logic(lambda x, y: x | y),
    "bitwise_xor": logic(lambda x, y: x ^ y),
    "invert": unary(lambda x: ~(x > 0)),
    "exp": unary(np.exp),
    "log": unary(np.log, 0.5),
    "sqrt": unary(np.sqrt, 0.5),
    "tanh": unary(np.tanh),
    "sigmoid": unary(mg.sigmoid, numpy=lambda x: 1 / (1 + np.exp(-x))),
    "relu": unary(mg.relu, numpy=lambda x: x * (x > 0)),
    "abs": unary(np.abs),
    "sign": unary(np.sign),
    "sin": unary(np.sin),
    "cos": unary(np.cos),
    "maximum": binary(np.maximum),
    "minimum": binary(np.minimum),
    "where": [
        *binary(lambda x, y: np.where(x > y, x, y)),
        Case(lambda x, y: np.where(MASK, x, y), [(3,), (2, 1)]),
    ],
    "sum": reduction(np.sum),
    "mean": reduction(np.mean),
    "max": reduction(np.max),
    "min": reduction(np.min),
    "argmax": reduction(np.argmax, (None, 1)),
    "argmin": reduction(np.argmin, (None, 1)),
    "any": reduction(lambda x, **options: np.any(x > 1, **options)),
    "all": reduction(lambda x, **options: np.all(x > -1, **options)),
    "matmul": [Case(lambda x, y: x @ y, shapes) for shapes in MATMUL_SHAPES],
    "reshape": [
        Case(lambda x: x.reshape(3, -1), [(2, 3)]),
        Case(lambda x: np.reshape(x.T, 6), [(2, 3)]),
    ],
    "transpose": [
        Case(lambda x: x.T, [(2, 3)]),
        Case(lambda x: x.transpose(1, -1, 0), [(2, 3, 2)]),
    ],
    "swapaxes": [Case(lambda x: x.swapaxes(0, -1), [(2, 3, 1)])],
    "broadcast_to": [Case(lambda x: np.broadcast_to(x, (2, 2, 3)), [(2, 1)])],
    "concatenate": [
        Case(lambda x, y: np.concatenate([x, y, x], axis=-1), [(2, 1), (2, 3)]),
        Case(lambda x, y: np.concatenate([x, y], axis=None), [(2, 1), (3,)]),
    ],
    "split": [
        Case(lambda x: np.split(x, 3, axis=1), [(2, 3)]),
        Case(lambda x: np.split(x, [1, -1])[1], [(4,)]),
    ],
    "stack": [
        Case(lambda x, y: np.stack([x, y, x], axis=-1), [(2,), (2,)]),
        Case(lambda x: np.stack([x, 2.0]), [()]),
    ],
    "index": reading(1, (1, -1), (slice(None), slice(None, None, -2)), (None, ..., 0), ()),
    "gather": reading([1, 0, 1], ([0, 0], [2, 2]), (slice(None), [[0], [2]]), MASK, [], True),
    "put": [
        writing(1, (3,)),
        writing(1, (1, 1, 3)),
        writing((slice(None), slice(1, None)), ()),
        writing([1, 0, 1], (3, 3)),
        writing((slice(None), [2, 2, 0]), (3,)),
        writing(MASK, (3,)),
    ],
    "add_at": [Case(adding_at, [(2, 3), (3, 3)], numpy=numpy_adding_at)],
    "astype": [
        Case(lambda x: x.astype(np.float64).astype(x.dtype), [(3,)]),
        Case(lambda x: x.astype(int), [(3,)]),
    ],
    "embedding": [
        Case(
            lambda x, sparse=sparse: mg.embedding(x, ROWS, sparse),
            [(3, 2)],
            numpy=lambda x: x[ROWS],
        )
        for sparse in (False, True)
    ],
    "block_exit": [Case(through_a_block, [(2,), (2,)], numpy=lambda x, y: (x * x, x * y))],
    "array_write": [Case(through_an_array, [(2,), (2,)], numpy=lambda x, y: x * y)],
    "array_read": [Case(through_an_array, [(2,), (2,)], numpy=lambda x, y: x * y)],
    "array_slots": [Case(through_an_array, [(2,), (2,)], numpy=lambda x, y: x * y)],
    "log1p": unary(np.log1p, -0.5),
    "expm1": unary(np.expm1),
    "softplus": unary(mg.softplus, numpy=lambda x: np.log(1 + np.exp(x))),
    "gelu": [
        *unary(mg.gelu, numpy=lambda x: x * normal_cdf(x)),
        *unary(lambda x: mg.gelu(x, approximate="tanh"), numpy=tanh_gelu),
    ],
    "gelu_slope": [
        *unary(
            gelu_slope,
            numpy=lambda x: normal_cdf(x) + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi),
        ),
        *unary(
            lambda x: gelu_slope(x, approximate="tanh"),
            numpy=lambda x: tanh_gelu(x + 1e-20j).imag * 1e20,  # the complex-step derivative
        ),
    ],
    "clip": [
        *unary(lambda x: np.clip(x, -1, 1)),
        on(lambda x: x.clip(0), (2, 3)),
        on(lambda x: np.clip(x, a_min=None, a_max=0.5), (2, 3)),
        on(np.clip, (4, 3), (3,), (4, 1)),
    ],
    "softmax": along_axes(mg.softmax, np_softmax),
    "log_softmax": along_axes(mg.log_softmax, lambda x, axis: np.log(np_softmax(x, axis))),
    "logsumexp": [
        Case(ours.f, ours.shapes, numpy=theirs.f)
        for ours, theirs in zip(reduction(mg.logsumexp), reduction(np_logsumexp), strict=True)
    ],
    "mse_loss": with_reductions(mg.mse_loss, [(2, 3), (2, 3)], lambda x, y: (x - y) ** 2),
    "binary_cross_entropy_with_logits": with_reductions(
        lambda x, y, p, **options: mg.binary_cross_entropy_with_logits(
            x, y, pos_weight=p, **options
        ),
        [(2, 3), (2, 3), (3,)],
        lambda x, y, p: p * y * np.log(1 + np.exp(-x)) + (1 - y) * np.log(1 + np.exp(x)),
    ),
    "cross_entropy": with_reductions(
        lambda x, **options: mg.cross_entropy(x, [2, 0], **options),
        [(2, 3)],
        lambda x: -np.log(np_softmax(x, 1))[[0, 1], [2, 0]],
    ),
    "soft_cross_entropy": with_reductions(
        mg.cross_entropy,
        [(2, 3, 2), (2, 3, 2)],
        lambda x, y: -(y * np.log(np_softmax(x, 1))).sum(1),
    ),
    "var": [*reduction(np.var), on(lambda x: x.var(1, ddof=1), (2, 3))],
    "std": [*reduction(np.std), on(lambda x: x.std(1, ddof=1), (2, 3))],
    "prod": [*reduction(np.prod), on(lambda x: x.prod(), (7,))],
    "cumsum": [
        *unary(np.cumsum),
        on(lambda x: x.cumsum(0), (2, 3)),
        on(lambda x: np.cumsum(x, axis=-1), (2, 3)),
    ],
    "einsum": [on(lambda *xs, s=s: np.einsum(s, *xs), *shapes) for s, *shapes in EINSUMS],
    "take_along_axis": [
        on(lambda x: np.take_along_axis(x, ROWS, 1), (2, 3)),
        on(lambda x: np.take_along_axis(x, ROWS, -1), (1, 3)),
        on(lambda x: np.take_along_axis(x, -ROWS[:, :1], 0), (3, 2)),
        on(lambda x: np.take_along_axis(x, ROWS[1], None), (2, 2)),
    ],
    "pad": [
        on(lambda x: np.pad(x, 1), (2, 3)),
        on(lambda x: np.pad(x, [(0, 2), (1, 0)], constant_values=7), (2, 3)),
    ],
    "tril": [on(np.tril, (3,)), on(lambda x: np.tril(x, -1), (2, 3, 2))],
    "triu": [on(np.triu, (2, 3)), on(lambda x: np.triu(x, k=1), (2, 2, 3))],
    "squeeze": [on(np.squeeze, (1, 2, 1)), on(lambda x: x.squeeze(-1), (1, 2, 1))],
    "expand_dims": unary(lambda x: np.expand_dims(x, (0, -1))),
    "ravel": [*unary(np.ravel), on(lambda x: x.T.ravel(), (2, 3))],
    "flatten": [
        *unary(lambda x: x.flatten()),
        Case(lambda x: x.flatten(1), [(2, 3, 2)], numpy=lambda x: x.reshape(2, 6)),
    ],
    "norm": [
        *reduction(np.linalg.norm, (None, 1, (0, 2))),
        *[on(lambda x, p=p: np.linalg.norm(x, p, -1), (2, 3)) for p in (1, 3, 0.5, -1)],
        *[on(lambda x, p=p: np.linalg.norm(x, p), (2, 3)) for p in ("fro", 1, -1, np.inf, -np.inf)],
    ],
    "inv": [on(lambda a: np.linalg.inv(well_conditioned(a)), s) for s in [(3, 3), (2, 2, 2)]],
    "solve": [
        on(lambda a, b: np.linalg.solve(well_conditioned(a), b), *shapes)
        for shapes in [
            [(3, 3), (3,)],
            [(3, 3), (3, 2)],
            [(2, 2, 2), (2,)],
            [(2, 2, 2), (2, 2)],
            [(2, 2), (3, 2, 1)],
        ]
    ],
    "clone": unary(lambda x: x.copy()),
    "to": unary(lambda x: OPS["to"](x, device=x.device, source=x.device) * 1, numpy=lambda x: x),
}

# These have no derivative to check, by design. Each has the test that is named here.
SPECIAL = {
    "one_hot": "ops/test_losses.py::test_cross_entropy_agrees_with_pytorch",
    "rand": "test_random.py::test_the_distributions",
    "randn": "test_random.py::test_the_distributions",
    "randint": "test_random.py::test_the_distributions",
    "randperm": "test_random.py::test_the_distributions",
    "detach": "core/test_tensor.py::test_detach_shares_memory_and_stops_gradients",
    "unrecorded_write": "core/test_views.py::test_a_write_that_the_graph_missed_is_refused",
    "stayed": "core/test_views.py::test_only_the_write_that_stayed_counts",
}


# Each table_*.py beside this file adds a TABLE, and perhaps a SPECIAL, of the same form.
for path in sorted(Path(__file__).parent.glob("table_*.py")):
    more = runpy.run_path(str(path))
    SPECIAL |= more.get("SPECIAL", {})
    for name, cases in more["TABLE"].items():
        TABLE[name] = TABLE.get(name, []) + cases

CASES = [
    pytest.param(name, case, id=f"{name}-{number}")
    for name, cases in TABLE.items()
    for number, case in enumerate(cases)
]


def test_every_registered_op_has_an_entry():
    assert {name for name, op in OPS.items() if op.builtin} == {*TABLE, *SPECIAL}


def arrays_for(case):
    random = np.random.default_rng(1)
    return [np.asarray(random.uniform(case.low, 2, shape)) for shape in case.shapes]


def as_list(result):
    return list(result) if isinstance(result, (list, tuple)) else [result]


@pytest.mark.parametrize(("name", "case"), CASES)
def test_values_and_derivatives(name, case, leaf, device):
    inputs = [leaf(array) for array in arrays_for(case)]
    ran = []
    with on_node(lambda node, _: ran.append(node.op.name)):
        outputs = as_list(case.f(*inputs))
    expected = as_list((case.numpy or case.f)(*arrays_for(case)))
    for output, reference in zip(outputs, expected, strict=True):
        assert_close(output, reference)
        assert (output.dtype, output.device) == (np.asarray(reference).dtype, device)

    if outputs[0].dtype.kind != "f":
        assert not outputs[0].requires_grad
        return
    assert name in ran, "this entry does not exercise its op"
    assert mg.gradcheck(case.f, inputs, atol=1e-7, rtol=1e-6)
    assert mg.gradgradcheck(case.f, inputs, atol=1e-6, rtol=1e-5)


@pytest.mark.parametrize(("name", "case"), CASES)
def test_float32_stays_float32_and_nothing_is_shared_by_accident(name, case, leaf):
    inputs = [leaf(array, np.float32) for array in arrays_for(case)]
    output = as_list(case.f(*inputs))[0]
    if not output.requires_grad:
        return
    seed = mg.ones_like(output)
    output.backward(seed)
    assert output.dtype == np.float32
    overlaps = module_of(output.data).may_share_memory
    for x, array in zip(inputs, arrays_for(case), strict=True):
        assert_close(x, array.astype(np.float32), rtol=0)
        assert OPS[name].view or not overlaps(output.data, x.data)
        assert (x.grad.dtype, x.grad.shape) == (np.float32, x.shape)
        others = [seed, output, *inputs, *(y.grad for y in inputs if y is not x)]
        mine = x.grad.values if isinstance(x.grad, mg.SparseRows) else x.grad
        assert not any(overlaps(mine.data, other.data) for other in others)
    assert_close(seed, np.ones(output.shape))


@pytest.mark.parametrize("name", TABLE)
def test_a_program_gives_the_same_gradients_on_other_inputs(name, leaf):
    for case in TABLE[name]:

        def step(*xs, f=case.f):
            total = sum(mg.sin(out * 1.0).sum() for out in as_list(f(*xs)))
            return total, *mg.grad(total, xs)

        inputs = [leaf(array) for array in arrays_for(case)]
        if as_list(case.f(*inputs))[0].requires_grad:
            program = mg.capture(step, *[x.detach() * 1.1 for x in inputs])
            for got, expected in zip(program(*inputs), step(*inputs), strict=True):
                assert_close(got, expected)


# A mask decides a shape, and the host finds the last of repeated writes.
@pytest.mark.parametrize("name", sorted(TABLE.keys() - {"gather", "put"}))
def test_the_host_never_waits_for_the_gpu(name, cupy):
    if cupy.__version__ != "stand-in":
        pytest.skip("Only the stand-in counts waits.")
    for case in TABLE[name]:
        inputs = [mg.tensor(array, True, device="cuda") for array in arrays_for(case)]
        cupy._array.traffic.clear()
        output = as_list(case.f(*inputs))[0]
        if output.requires_grad:
            output.backward(mg.ones_like(output))
        assert cupy._array.traffic["sync"] == cupy._array.traffic["download"] == 0
