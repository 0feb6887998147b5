"""The source reads as a person's would, needs only NumPy, and is what really runs."""

import ast
import pickle
import subprocess
import sys
import traceback

import numpy as np
import pytest
from asserts import assert_close

import minigrad as mg
from minigrad import func, nn


def loss(x, y, w, b):
    h = mg.tanh(x @ w + b)
    error = h - y
    unused = mg.exp(h)  # noqa: F841
    total = (error * error).sum()
    return total


def inputs():
    return mg.randn(4, 3), mg.randn(4, 2), mg.randn(3, 2), mg.randn(2)


def body(source):
    function = next(n for n in ast.parse(source).body if isinstance(n, ast.FunctionDef))
    return [ast.unparse(statement) for statement in function.body]


def test_it_is_what_a_person_would_write():
    program = mg.capture(loss, *inputs()).with_gradients(["w", "b"])
    fast = mg.compile(func.value_and_grad(loss, argnums=(2, 3)))
    for source in (program.source(), fast.source(*inputs())):
        assert body(source) == [
            "h = np.tanh(x @ w + b)",
            "error = h - y",
            "total = (error * error).sum()",
            "d_error = error + error",
            "d_z = d_error * (1 - h * h)",
            "d_b = d_z.sum(axis=0)",
            "d_w = x.T @ d_z",
            "return (total, d_w, d_b)",
        ]
        assert source.count("# h = mg.tanh(x @ w + b)") == 3
        assert source._repr_markdown_() == f"```python\n{source}```"


def test_constants_are_folded_and_nothing_is_computed_twice():
    fast = mg.compile(lambda x: mg.exp(x) * (mg.ones(3) + 2) + mg.exp(x.clone()))
    assert body(fast.source(mg.ones(3)))[:2] == ["exp = np.exp(x)", "result = exp * 3.0 + exp"]


def test_blocks_are_if_and_while():
    def f(x):
        y = mg.cond(x.sum() > 0, lambda: x * 2, lambda: -x)
        return mg.while_loop(lambda y, z: y.sum() < 100, lambda y, z: (y * y, z + 1), (y, x))[0]

    fast = mg.compile(f)
    source = fast.source(mg.ones(2))
    assert "    if x.sum() > 0:" in source and ".sum() < 100:" in source and "+ 1" not in source
    for x in (mg.ones(2), -3 * mg.ones(2), 200 * mg.ones(2)):
        assert_close(fast(x), f(x))


def test_large_arrays_are_reused_or_freed_but_never_an_input():
    def f(x, w):
        h = mg.tanh(x @ w + 1)
        return (h @ w).sum() + (x * 2).sum()

    x, w = np.ones((100, 100)), np.eye(100)
    source = mg.compile(f).source(x, w)
    assert "h += 1" in source and "out=h" in source and "out=x" not in source
    assert_close(mg.compile(f)(x, w), f(mg.tensor(x), mg.tensor(w)))
    assert (x == 1).all()


WITHOUT_MINIGRAD = """
import pickle, sys
sys.modules["minigrad"] = None
results = []
for source, arrays in pickle.load(sys.stdin.buffer):
    exec(source, scope := {})
    results.append(scope["f"](*arrays))
pickle.dump(results, sys.stdout.buffer)
"""


def test_it_runs_where_there_is_only_numpy():
    def norm(x, scale, shift):
        centred = x - x.mean(axis=0)
        return mg.sin(centred / mg.sqrt(x.var(axis=0) + 1e-5) * scale + shift).sum()

    def mlp(activation, criterion, y, width):
        model = nn.Sequential(nn.Linear(3, width), activation, nn.Linear(width, 2))
        weights = {name: p.numpy() for name, p in model.named_parameters()}

        def f(weights, x, y):
            return criterion(func.functional_call(model, weights, (x,)), y)

        return func.value_and_grad(f), (weights, x, y), [*weights.values(), x, y]

    x = mg.randn(8, 3).numpy()
    cases = [
        (func.value_and_grad(norm, (0, 1, 2)), (x, x[0], x[1]), [x, x[0], x[1]]),
        mlp(nn.ReLU(), mg.cross_entropy, np.arange(8) % 2, 1024),
        mlp(nn.ReLU(), mg.mse_loss, x[:, :2], 4),
        mlp(nn.Tanh(), mg.mse_loss, x[:, :2], 4),
    ]
    jobs = [(str(mg.compile(lambda *a, f=f: f(*a)).source(*args)), flat) for f, args, flat in cases]
    command = [sys.executable, "-c", WITHOUT_MINIGRAD]
    done = subprocess.run(command, input=pickle.dumps(jobs), capture_output=True)
    assert not done.returncode, done.stderr.decode()
    for (f, args, _), results in zip(cases, pickle.loads(done.stdout), strict=True):
        for got, expected in zip(results, mg.nested.leaves(f(*args)), strict=True):
            assert_close(got, expected, rtol=1e-4, atol=1e-6)


NAMES = [
    *("np", "x", "d_x", "lambda", "None", "__debug__", "softmax", "constant", "slice", "1", "_"),
    *("a b", "a_b", "\N{LATIN SMALL LIGATURE FI}", "fi", "x): pass\nraise SystemExit #", "\00\1"),
]


def test_a_name_is_only_data():
    tensors = [mg.tensor([n, 1.0], requires_grad=True, name=name) for n, name in enumerate(NAMES)]

    def f(x, named):
        for each, name in zip([*tensors, *named.values()], NAMES * 2, strict=True):
            x = mg.softmax(x * each + mg.tensor([1.0, 2.0]))
            x.name = name
        return x, *mg.grad(x[0], tensors)

    arguments = mg.ones(2), {name: mg.randn(2) for name in NAMES}
    for got, expected in zip(mg.compile(f)(*arguments), f(*arguments), strict=True):
        assert_close(got, expected)


def test_a_setting_is_only_data():
    @mg.define_op(name="a name (with) ``` # \n")
    def scaled(x, *, by):
        return x * len(by)

    try:
        assert mg.compile(lambda x: scaled(x, by="'\n\0"))(np.ones(1)) == 3
    finally:
        del mg.autograd.define.OPS[scaled.name]


def test_a_traceback_shows_the_line():
    def f(x, rows):
        picked = mg.take_along_axis(x, rows, 0)
        return picked * 2

    fast = mg.compile(f)
    fast(np.ones(3), np.array([1]))
    with pytest.raises(IndexError) as caught:
        fast(np.ones(3), np.array([7]))
    lines = [frame.line for frame in traceback.extract_tb(caught.tb)]
    assert "picked = np.take_along_axis(x, rows, 0)" in lines


def test_d_x_is_the_gradient_of_the_x_on_show():
    def twice(x):
        x_2 = x * 2
        return mg.grad((x_2 * x).sum(), x), mg.grad(mg.sin(x).sum(), x), x_2

    assert "d_x_2 " not in mg.compile(twice).source(mg.randn(3, requires_grad=True))

    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.ReLU(), nn.Linear(4, 2))

    def loss(p, x, y):
        return mg.cross_entropy(func.functional_call(model, p, (x,)), y)

    arguments = dict(model.named_parameters()), mg.randn(5, 3), mg.tensor([0, 1, 0, 1, 1])
    source = mg.compile(func.value_and_grad(loss)).source(*arguments)
    assert "    z = x @ p_0_weight.T" in source and "d_z.T @ x" in source
    assert "    t = z - mean" in source and "    d_z = d_t + " in source


def test_the_gradient_of_a_loop_has_true_names_and_its_numbers_in_place():
    def f(a):
        return mg.while_loop(lambda x: x < 3, lambda x: (x * a,), (a,))[0]

    fast, a = mg.compile(func.grad(f)), mg.tensor(1.5, dtype="float32")
    source = fast.source(a)
    assert "np.int64(0), empty_tensor_array" in source and "np.float32(1.0)" in source
    assert "d_x * x" in source and "d_v" not in source
    assert "constant" not in source and "g = turns_left" not in source
    assert fast(a).dtype == np.float32 and fast(a).item() == 3 * 1.5**2


def test_a_users_op_is_never_taken_for_the_compilers():
    @mg.define_op(name="gelu and slope")
    def doubled(x):
        return x * 2

    try:
        assert mg.compile(lambda x: doubled(x) + 1)(np.ones(1)) == 3
    finally:
        del mg.autograd.define.OPS[doubled.name]
