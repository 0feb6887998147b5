"""Where a habit would go wrong in silence, there is an error that gives the fix."""

import inspect
import logging
import math
import pickle
import re
import subprocess
import sys

import numpy as np
import pytest

import minigrad as mg
from minigrad.missing import ON_MINIGRAD, ON_NN, ON_TENSORS

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def run(source):
    names = {"mg": mg, "np": np, "math": math, "logging": logging, "e": math.exp, "seen": []}
    names |= {"w": mg.tensor(1.0, True), "x": mg.arange(6.0).reshape(2, 3)}
    exec(compile(f"pass\n{source}", "lesson.py", "exec"), names)
    return names


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("y = w * math.exp(w)", "mg.exp"),
        ("s = math.sqrt(w * 2); y = w * s; print(s)", "item"),
        ("y = (lambda w: math.pow(2, w))(w)", "item"),
        ("seen.append(math.exp(w))", "item"),
        ("y = float(math.exp(w))", "item"),
        ("y = w * e(w)", "item"),
        ("y = w * sum(map(math.sin, [w]))", "item"),
        ("y = w * math.fsum([w, w])", "item"),
        ("y = mg.double(w)", r"\.to\(dtype"),
        ("y = mg.float(w)", r"\.to\(dtype"),
        ("float = math.exp; y = float(w)", "item"),
        ("out = np.zeros(2); out[0] = w**2", "mg.zeros"),
        ("out = np.zeros(2, float); out[float(0) > 1 or 1] = w", "mg.zeros"),
        ("np.fromiter((w * k for k in range(2)), float)", "mg.zeros"),
        ("np.zeros(2).fill(w)", "item|detach"),
        ("import scipy.integrate as s; s.quad(lambda t: w * t, 0, 1)", "item"),
        ("import scipy.special as s; s.logsumexp(w * x)", "minigrad's function"),
        ("_, best = mg.max(x, 1)", "axis=.*dim="),
        ("_, best = mg.max(x.data, 1)", "axis=.*dim="),
        ("_, best = x.min(1)", "axis=.*dim="),
        ("_, best = x[0].max(0)", "axis=.*dim="),
        ("x.T.max(1)[0]", "axis=.*dim="),
        ("x.data.T.min(1)[1]", "axis=.*dim="),
        ("x.T.median(1)[-1]", "axis=.*dim="),
        ("mg.sort(x)[0]", "axis=.*dim="),
        ("mg.compile(lambda x: x.max(1)[0])(x)", "axis=.*dim="),
        ("mg.argsort(x, 1, True)", "descending=True"),
        ("mg.sort(x, 1, True)", "descending=True"),
        ("x.transpose(0, 1)", r"\.T or \.swapaxes"),
        ("x.transpose(-2, -1)", r"\.T or \.swapaxes"),
        ("x.repeat(2, 1)", "axis=.*tile"),
        ("x[0].repeat(2)", "axis=.*tile"),
        ("x.diagonal().fill_(0)", "read-only"),
        ("mg.linalg.diagonal(x)[0] = 1", "read-only"),
        ("mg.einsum('ii->i', x[:, :2])[0] = 1", "read-only"),
        ("v = x[0]; v[0], v[1] = v[1], v[0]", r"x\[\[i, j\]\]"),
        ("mg.nn.LSTM(1, 1, batch_first='False')", "True or False"),
        ("mg.optim.SGD([w], 0.1, 0.9, 0, 0, 'False')", "True or False"),
        ("mg.nn.BatchNorm1d(2, eps=-1)", "at least 0"),
        ("mg.nn.functional.layer_norm(x, 3, eps=-1)", "at least 0"),
        ("mg.cross_entropy(x, x.softmax(1), ignore_index=0)", "needs classes"),
        ("mg.tensor(x.sum)", "Is a call missing"),
        ("mg.nn.Linear(3, 1)(mg.nn.ReLU())", "Is a call missing"),
        ("mg.vmap", "func.vmap"),
        ("mg.nn.LazyLinear", "in_features"),
        ("import minigrad.utils.data", "randperm"),
        ("from minigrad import backends", "is_available"),
    ],
)
def test_a_trap_is_refused_with_the_fix(source, advice):
    if "scipy" in source:
        pytest.importorskip("scipy")
    with pytest.raises(Exception) as caught:
        run(source)
    # NumPy raises an error of its own from ours, which the traceback shows first.
    assert re.search(advice, f"{caught.value} {caught.value.__cause__}")


@pytest.mark.parametrize(
    "source",
    [
        "y = float(w)",
        "y = [float(w * 2) for _ in range(100)]; y = (lambda: [float(w) for _ in range(100)])()",
        "y = float(w if seen else -w) + float(sum([w * k for k in (1, 2) if k]) or w)",
        "y = list(map(float, [w, w]))",
        "a, b = x.max(axis=1); a, b = x.max(dim=1); a, b = x.sum(1); a, b = x; a, b = np.max(x, 1)",
        "a, b, c = x.max(0); y = x.max(0)[2], x.max(0)[:1], (x.max(1) * 2)[0]",
        "y = x.data.max(axis=1)[0]",
        "assert round(x / 3, 2)[0].tolist() == [0, 0.33, 0.67] and x.sum(axis=()).shape == (2, 3)",
        "y = float(w * math.exp(2))",
        "y = '%.2f' % w; y = f'{w:.2f}'; print(w); logging.warning('%f', w)",
        "y = math.isnan(w) or math.isfinite(w)",
        "y = math.exp(w.item()) * math.exp(w.detach())",
        "loss = w * w; loss.backward(); y = math.exp(loss); np.zeros(1)[0] = loss",
        "with mg.no_grad(): y = math.exp(w)",
        "x.transpose(1, 0); x.transpose((0, 1)); x.transpose(); x.repeat(2, axis=1); x.repeat(2)",
        "v = x[0]; v[0] += 1; a, b = v[0], v[1]; v[2] = a; v[2] = b; v[[0, 1]] = v[[1, 0]]",
        "x.flip(1).zero_(); mg.flip(x, dims=[0]).zero_(); assert x.sum() == 15",
        "mg.cuda.manual_seed_all(0); assert mg.cuda.device_count() == mg.cuda.is_available()",
    ],
)
def test_what_is_meant_is_accepted(source):
    run(source)


def test_float_and_size_work_in_an_assert_that_pytest_has_rewritten():
    w, dims = mg.ones(2, 3, requires_grad=True), [1]
    assert float(w.sum()) == 6 and math.isfinite(w.sum())
    assert w.size(0) == 2 and w.size(*dims) == 3 and w.size() == (2, 3) and w.size == 6


def test_every_flag_of_every_layer_refuses_text():
    flags = [
        (kind, name)
        for kind in (getattr(mg.nn, each) for each in mg.nn.__all__ if each != "Parameter")
        if inspect.isclass(kind)
        for name, parameter in inspect.signature(kind).parameters.items()
        if parameter.annotation in (bool, "bool")
    ]
    assert len(flags) > 50
    for kind, name in flags:
        with pytest.raises(TypeError, match=f"{name} must be True or False"):
            kind(**{name: "False"})


def test_a_shared_spelling_keeps_numpys_meaning():
    x = mg.arange(8.0).reshape(2, 4)
    assert x.var(0).tolist() == x.var(axis=0, keepdim=True)[0].tolist() == [4] * 4
    assert x.max(1).tolist() == x.max(axis=1, keepdim=False).tolist() == [3, 7]
    assert len(x.split(4, 1)) == 4 and len(x.split(4, dim=1)) == 1


def test_size_acts_as_a_plain_number(tmp_path):
    x = mg.ones(2, 3, dtype=mg.float32)
    total = x.data.sum()
    results = [x.sum() / x.size, total / x.size, x.size * total, mg.where(x > 0, x, x.size)]
    results += [x.clip(0, x.size), mg.stack([x.sum(), x.size]), mg.compile(lambda x: x / x.size)(x)]
    assert {each.dtype for each in results} == {np.dtype(np.float32)}
    mg.save([x.size], tmp_path / "n")
    copies = [pickle.loads(pickle.dumps(x.size)), mg.load(tmp_path / "n")[0]]
    assert str(x.size) == "6" and copies == [6, 6] and set(map(type, copies)) == {int}


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("x.sum(axis=0, dim=1)", "both dim= and axis="),
        ("x.sum(dmi=1)", "dmi"),
        ("mg.exp(x, dim=1)", "no argument 'dim'"),
        ("mg.define_op(lambda x, axis=0: x)(x, dim=0)", "no argument 'dim'"),
        ("x.max(dim=(0, 1))", "one dim"),
        ("x.sort()", r"mg\.sort\(x\)"),
        ("x.T.view(-1)[0] = 1", "read-only"),
        ("x.split([1, 1], dim=1)", "add up to 3"),
        ("x.split(0, dim=1)", "above 0"),
        ("x.expand(4, 3)", "only lengthens"),
        ("x.view(mg.float32)", r"x\.to"),
        ("x.chunk(0)", "1 or more"),
        ("x.topk(4)", "4 of the 3"),
        ("x.narrow(1, 2, 2)", "cannot take"),
        ("x.gather(1, mg.tensor([0, 1]))", "as many axes"),
        ("x.gather(1, x)", "integers"),
        ("x.masked_fill(x, 0)", "booleans"),
        ("x.long().addcmul_(x, x)", "does not fit"),
        ("w.clamp_(min=0)", "no_grad"),
        ("x.mm(x[None])", "does not broadcast"),
        ("x[None].t()", "mT"),
        ("mg.multinomial(x - 1, 1)", "not logits"),
        ("mg.multinomial(x, 3)", "3 or more weights"),
        ("mg.bernoulli(x)", "from 0 to 1"),
        ("mg.set_default_dtype(mg.long)", "must be a float"),
        ("mg.checkpoint(lambda w: w * mg.rand(generator=mg.Generator()), w)", "main stream"),
        ("x.unsqueeze_(0)", r"use x = x\.unsqueeze"),
        ("x.sum(1, np.float32)", "too many"),
        ("x.max(1).values", "dim="),
        ("x.max(1).indices", "dim="),
        ("mg.autograd.backward([w, w])", "one tensor"),
        ("mg.backends", "is_available"),
        ("x.diag_embed()", r"mg\.diag"),
        ("mg.svd", r"use mg\.linalg\.svd"),
        ("mg.nothing", "no attribute 'nothing'$"),
    ],
)
def test_an_error_names_its_cause(source, message):
    with pytest.raises(Exception, match=message):
        run(source)


def test_advice_is_only_for_names_that_are_missing():
    assert not [name for name in ON_MINIGRAD if hasattr(mg, name)]
    assert not [name for name in ON_TENSORS if hasattr(mg.ones(1), name)]
    assert not [name for name in ON_NN if hasattr(mg.nn, name)]
    assert all(hasattr(mg.Tensor, name) for name in dir(mg.Tensor))


def test_the_default_dtype_reaches_all_that_is_made_from_python_floats():
    def dtypes():
        made = [mg.tensor([1, 2.0]), mg.zeros(2), mg.ones(2, 2), mg.full(2, 0.5), mg.arange(2.0)]
        made += [mg.eye(2), mg.linspace(0, 1), mg.rand(2), mg.randn(2), mg.empty(2)]
        return {x.dtype.name for x in made} | {mg.get_default_dtype().name}

    try:
        mg.set_default_dtype(mg.float32)
        assert dtypes() == {"float32"}
        assert mg.tensor(np.ones(2)).dtype == mg.zeros(2, float).dtype == np.float64
        assert mg.tensor([1]).dtype == mg.arange(2).dtype == np.int64
    finally:
        mg.set_default_dtype(None)
    assert dtypes() == {"float64"}


@pytest.mark.parametrize("samples, replacement", [(1, False), (2, False), (3, True)])
def test_multinomial_draws_in_proportion(samples, replacement, const):
    mg.manual_seed(0)
    drawn = mg.multinomial(const([[0.0, 1, 3, 0, 4]] * 4000), samples, replacement).numpy()
    shares = np.bincount(drawn[:, 0], minlength=5) / 4000
    np.testing.assert_allclose(shares, [0, 1 / 8, 3 / 8, 0, 1 / 2], rtol=0.12)
    assert samples == 1 or (drawn[:, 0] == drawn[:, 1]).any() == replacement


def test_a_generator_is_a_stream_of_its_own():
    before, a, b = mg.get_rng_state(), mg.Generator().manual_seed(3), mg.Generator().manual_seed(3)
    first = mg.randn(3, generator=a)
    assert first.equal(mg.randn(3, generator=b)) and not first.equal(mg.randn(3, generator=a))
    assert mg.get_rng_state().equal(before)


def test_matplotlib_plots_a_result_that_needs_a_gradient():
    axes = pytest.importorskip("matplotlib.figure").Figure().subplots()
    w = mg.tensor([1.0, 2.0], True)
    for line in (*axes.plot(w * 2), *axes.plot(w, w * 2)):
        assert line.get_xydata()[:, 1].tolist() == [2, 4]


def test_every_public_function_can_be_pickled():
    for value in (getattr(mg, name) for name in mg.__all__ if name != "linalg"):
        assert not callable(value) or pickle.loads(pickle.dumps(value)) is not None


def test_the_further_names_load_on_first_use_and_hide_no_type():
    source = """import sys, minigrad
assert not {"minigrad.nn", "minigrad.program", "minigrad.torch_compat"} & set(sys.modules)
from minigrad import *
assert cat and dot and float is type(1.0) and minigrad.float is float32"""
    subprocess.run([sys.executable, "-c", source], check=True)
