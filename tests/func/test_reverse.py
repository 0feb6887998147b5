"""grad, value_and_grad, vjp and the Jacobians mean what they do in torch.func."""

import numpy as np
import pytest

import minigrad as mg
from minigrad import func, nn
from minigrad.nested import leaves, outline, rebuild

RANDOM = np.random.default_rng(0)
WEIGHTS = {"w": RANDOM.normal(size=(3, 2)), "rest": [RANDOM.normal(size=2), np.array(0.5)]}
X = RANDOM.normal(size=(2, 3))


def tensors(lib, value):
    return rebuild(value, [lib.tensor(x) for x in leaves(value)])


def layer(weights, x, scale=1.0):
    return (x @ weights["w"] + weights["rest"][0]).tanh() * scale  # rest[1] is unused


def loss(weights, x, scale=1.0):
    return (layer(weights, x, scale) ** 2).sum()


def with_aux(f):
    return lambda weights, x: (f(weights, x), {"aux": x * 2})


def two_outputs(weights, x):
    return {"y": layer(weights, x), "loss": loss(weights, x)}


def pulled(F, w, x):
    y, pull, aux = F.vjp(with_aux(two_outputs), w, x, has_aux=True)
    return y, pull(y), pull(y), aux


CALLS = {
    "grad": lambda F, w, x: F.grad(loss)(w, x, scale=3.0),
    "argnums": lambda F, w, x: (F.grad(loss, (1, 0))(w, x), F.grad(loss, -1)(w, x)),
    "aux": lambda F, w, x: F.grad(with_aux(loss), has_aux=True)(w, x),
    "vjp": pulled,
    "jvp": lambda F, w, x: F.jvp(with_aux(two_outputs), (w, x), (w, x), has_aux=True),
    "jacrev": lambda F, w, x: F.jacrev(with_aux(two_outputs), (0, 1), has_aux=True)(w, x),
    "jacfwd": lambda F, w, x: F.jacfwd(with_aux(two_outputs), (0, 1), has_aux=True)(w, x),
    "hessian": lambda F, w, x: F.hessian(loss, (0, 1))(w, x),
    "third": lambda F, w, x: F.jacrev(F.jacfwd(F.grad(loss, 1), 1), 1)(w, x),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("name", CALLS)
def test_like_torch_func(name):
    torch = pytest.importorskip("torch")
    expected = CALLS[name](torch.func, *tensors(torch, (WEIGHTS, X)))
    inputs = tensors(mg, (WEIGHTS, X))
    eager = CALLS[name](func, *inputs)
    assert not any(x.requires_grad for x in leaves([eager, inputs]))
    quiet = mg.no_grad().run(CALLS[name], func, *inputs)
    flat = leaves(inputs)
    captured = mg.capture(lambda *xs: CALLS[name](func, *rebuild(inputs, xs)), *flat)(*flat)
    arrays = CALLS[name](func, WEIGHTS, X)
    assert all(isinstance(x, (np.ndarray, np.generic)) for x in leaves(arrays))
    for found in (eager, quiet, captured, arrays):
        assert outline(found) == outline(expected)
        for ours, theirs in zip(leaves(found), leaves(expected), strict=True):
            assert ours.shape == theirs.shape
            np.testing.assert_allclose(ours, theirs.detach().numpy(), atol=1e-12)


def test_value_and_grad_gives_the_value_first():
    (value, aux), gradient = func.value_and_grad(lambda x: (x * x, "note"), has_aux=True)(3)
    assert (value, aux, gradient) == (9, "note", 6)


def test_scipy_minimizes_a_function_written_with_numpy():
    optimize = pytest.importorskip("scipy.optimize")

    def f(x):
        return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + np.square(1 - x[:-1]))

    found = optimize.minimize(
        func.value_and_grad(f), np.zeros(3), jac=True, hess=func.hessian(f), method="trust-exact"
    )
    np.testing.assert_allclose(found.x, 1, atol=1e-4)


def test_backward_reaches_arguments_and_closed_over_tensors_and_no_transform_touches_grad():
    w, x = mg.tensor(2.0, requires_grad=True), mg.tensor(3.0, requires_grad=True)
    slope = func.grad(lambda x: w * x * x)(x)
    assert w.grad is None and x.grad is None
    slope.backward()
    assert (w.grad.item(), x.grad.item()) == (6, 4)
    assert not mg.no_grad().run(func.grad(lambda x: w * x * x), x).requires_grad


def test_one_tensor_passed_twice_or_closed_over_is_not_confused():
    x = mg.tensor(3.0, requires_grad=True)
    assert [g.item() for g in func.grad(lambda a, b: a * b * b * x, (0, 1))(x, x)] == [27, 54]


def test_a_pull_back_can_be_mapped_and_differentiated():
    x = mg.tensor([1.0, 2.0])
    _, pull = func.vjp(mg.sin, x)
    np.testing.assert_allclose(func.vmap(pull)(mg.eye(2))[0].detach(), np.diag(np.cos([1, 2])))
    np.testing.assert_allclose(func.grad(lambda u: pull(u)[0].sum())(np.ones(2)), np.cos([1, 2]))


@pytest.mark.parametrize("around", [func.vmap, mg.compile, lambda f: mg.compile(func.vmap(f))])
def test_a_pull_back_can_be_mapped_inside_another_trace(around):
    def rows(x):
        _, back = func.vjp(mg.sin, x)
        return func.vmap(back)(mg.eye(3))[0]

    x = np.arange(3.0) if around is mg.compile else np.arange(6.0).reshape(2, 3)
    np.testing.assert_allclose(around(rows)(mg.tensor(x)), np.cos(x)[..., None] * np.eye(3))


def test_a_sparse_gradient_comes_back_dense():
    gradient = func.grad(lambda w: mg.embedding(w, [1, 1], sparse=True).sum())(mg.ones((2, 1)))
    assert gradient.tolist() == [[0], [2]]


def test_strict_functional_call_names_what_is_missing():
    with pytest.raises(KeyError, match="bias"):
        func.functional_call(nn.Linear(1, 1), {"weight": mg.ones((1, 1))}, mg.ones(1), strict=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: func.grad(mg.sin)(mg.ones(2)), "jacrev"),
        (lambda: func.grad(mg.sum)(mg.arange(2)), "Only floats"),
        (lambda: func.grad(mg.sin, 1)(1.0), "1 positional"),
        (lambda: func.grad(mg.sin, (0, -1))(1.0), "twice"),
        (lambda: func.grad(mg.sin, has_aux=True)(1.0), "output, aux"),
        (lambda: func.grad(lambda x: None)(1.0), "NoneType"),
        (lambda: func.vjp(mg.sin, mg.ones(2))[1](mg.ones(3)), "shape"),
        (lambda: func.jvp(mg.sin, mg.ones(2), mg.ones(2)), "tuples"),
        (lambda: func.jvp(mg.add, (1.0, 2.0), (1.0,)), "laid out"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
