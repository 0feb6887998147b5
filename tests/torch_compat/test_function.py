"""`Function` behaves as PyTorch's does, and as any other op does."""

import gc
import pickle
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import minigrad as mg
from minigrad.core.node import ChangedInPlaceError


class Power(mg.Function):
    """It saves its inputs, and has an argument that is no tensor."""

    @staticmethod
    def forward(ctx, x, n, scale):
        ctx.save_for_backward(x, None, scale)
        ctx.n = n
        return scale * x**n

    @staticmethod
    def backward(ctx, g):
        x, nothing, scale = ctx.saved_tensors
        assert nothing is None and not ctx.needs_input_grad[1]
        d_scale = (g * x**ctx.n).sum() if ctx.needs_input_grad[2] else None
        return g * scale * ctx.n * x ** (ctx.n - 1), None, d_scale


class Exps(mg.autograd.Function):
    """It has several results, and saves them."""

    @staticmethod
    def forward(x):
        return x.exp(), (-x).exp(), x.argmax()

    @staticmethod
    def setup_context(ctx, inputs, output):
        ctx.save_for_backward(*output[:2])

    @staticmethod
    def backward(ctx, g_up, g_down, g_index):
        up, down = ctx.saved_tensors
        return g_up * up - g_down * down


class Relu(mg.Function):
    """It keeps a tensor as an attribute, and writes in backward."""

    @staticmethod
    def forward(ctx, x):
        ctx.off = x < 0
        return x.clamp(min=0)

    @staticmethod
    def backward(ctx, g):
        return g.clone().masked_fill_(ctx.off, 0)


class Sin(mg.Function):
    """It saves something made inside."""

    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x.cos())
        return x.sin()

    @staticmethod
    def backward(ctx, g):
        return g * ctx.saved_tensors[0]


class Reverse(mg.Function):
    @staticmethod
    def forward(ctx, x):
        return x

    @staticmethod
    def backward(ctx, g):
        return -g


class Product(mg.Function):
    """It keeps tensors in containers."""

    @staticmethod
    def forward(ctx, x, y):
        ctx.kept = (x, {"y": [y, 1]})
        return x * y

    @staticmethod
    def backward(ctx, g):
        return g * ctx.kept[1]["y"][0], g * ctx.kept[0]


PAIRS = {
    "containers": (lambda x: Product.apply(x, x.sin()), lambda x: x * x.sin()),
    "power": (lambda x: Power.apply(x, 3, x.sum()), lambda x: x.sum() * x**3),
    "one of several": (lambda x: Exps.apply(x)[1], lambda x: (-x).exp()),
    "relu": (lambda x: Relu.apply(x) * x, lambda x: x.relu() * x),
    "scalar": (lambda x: Power.apply(x[0], 2, x[1]), lambda x: x[1] * x[0] ** 2),
    "reverse": (Reverse.apply, lambda x: 2 * x.detach() - x),
}


def derivatives(f, x):
    y = f(x)
    (first,) = mg.grad((y * y).sum(), x, create_graph=True)
    return y, first, *mg.grad((first * first).sum(), x)


@pytest.mark.parametrize("name", PAIRS)
@pytest.mark.parametrize("way", ["eager", "checkpoint", "capture"])
def test_it_is_right_to_second_order(name, way, leaf):
    (f, plain), x = PAIRS[name], leaf([0.5, -1.5, 2.0])
    if way == "capture":
        found = mg.capture(lambda x: derivatives(f, x), leaf([-1.0, 1.0, -3.0]))(x)
    else:
        found = derivatives(f if way == "eager" else lambda x: mg.checkpoint(f, x), x)
    for ours, expected in zip(found, derivatives(plain, x), strict=True):
        np.testing.assert_allclose(ours.numpy(), expected.numpy())


def test_two_runs_of_a_program_keep_their_own_saved_values(leaf):
    program = pickle.loads(pickle.dumps(mg.capture(Relu.apply, leaf([1.0, 1.0]))))
    a, b = leaf([1.0, -1.0]), leaf([-1.0, 1.0])
    (program(a) + program(b)).sum().backward()
    assert (a.grad.tolist(), b.grad.tolist()) == ([1, 0], [0, 1])


def test_a_value_made_inside_serves_one_derivative_and_refuses_a_second(leaf):
    x = leaf(1.0, np.float32)
    (first,) = mg.autograd.grad(Sin.apply(x), x, create_graph=True)
    assert first.item() == pytest.approx(np.cos(1)) and first.dtype == np.float32
    with pytest.raises(RuntimeError, match="second derivative of Sin"):
        mg.grad(first, x)


def test_saved_values_are_guarded_and_freed():
    x = mg.randn(100, requires_grad=True) * 1
    y = Power.apply(x, 2, mg.tensor(1.0))
    x += 1
    with pytest.raises(ChangedInPlaceError):
        y.sum().backward()
    y = Sin.apply(x)
    saved = [weakref.ref(each.data) for each in y.grad_fn.saved.values()]
    y.sum().backward()
    gc.collect()
    assert sum(each() is None for each in saved) == 1


def function(forward, backward=lambda ctx, g: g):
    return type("Mine", (mg.Function,), {"forward": forward, "backward": backward})


def test_a_result_can_be_marked_as_constant():
    def forward(ctx, x):
        ctx.mark_non_differentiable(second := x * 2)
        return x * 1, second

    results = function(forward, lambda ctx, g, _: g).apply(mg.tensor(1.0, True))
    assert [y.requires_grad for y in results] == [True, False]


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda x: Sin()(x), r"Sin\.apply"),
        (lambda x: function(lambda ctx, x, n: x).apply(x, 2).backward(), "1 gradients for 2"),
        (lambda x: function(lambda ctx, x: x.numpy()).apply(x), "must return tensors"),
        (lambda x: function(lambda ctx, xs: xs[0]).apply([x]), "in a list"),
        (lambda x: function(lambda ctx, x: ctx.save_for_backward(2)).apply(x), "takes tensors"),
        (lambda x: function(lambda ctx, x: x.mul_(2)).apply(x), "read-only"),
        (lambda x: mg.Function.apply(x), "needs static methods"),
    ],
)
def test_misuse_is_explained(use, message):
    with pytest.raises(Exception, match=message):
        use(mg.tensor(1.0, True))


def square(keep, find=None):
    def forward(ctx, x):
        ctx.kept = keep(x)
        return x * x

    return function(forward, lambda ctx, g: 2 * g * find(ctx.kept)).apply


@pytest.mark.parametrize("keep", [lambda x: (x,), lambda x: [x.numpy()]])
def test_runs_that_print_alike_keep_their_own_containers(keep, leaf):
    u, v = leaf(np.ones(2000)), leaf(np.r_[np.ones(9), 5, np.ones(1990)])
    program = mg.capture(square(keep, lambda kept: mg.as_tensor(kept[0], device=u.device)), u)
    y, _ = program(u), program(v)
    y.sum().backward()
    assert (u.grad == 2).all()


@pytest.mark.parametrize(
    "keep", [lambda x: SimpleNamespace(x=x), lambda x: lambda: x, lambda x: {x}]
)
def test_a_tensor_inside_another_object_is_refused(keep, leaf):
    with pytest.raises(TypeError, match="inside an object"):
        square(keep)(leaf(1.0))


def test_a_program_refuses_plain_state_that_varies(leaf):
    program = mg.capture(square(lambda x: [x.item(), float("nan")]), leaf(1.0))
    program(leaf(1.0))
    with pytest.raises(RuntimeError, match="other values"):
        program(leaf(2.0))
