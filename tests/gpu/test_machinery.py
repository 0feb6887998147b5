"""Programs, control flow, checkpoints and derivatives keep their results on the GPU."""

import numpy as np
import pytest
from asserts import assert_close

import minigrad as mg
from minigrad.nested import leaves


def smooth(x):
    return (mg.tanh(x[[0, 0, 2]]) * x).sum()


def branching(x):
    return mg.cond(x.sum() > 1, smooth, lambda x: x.sum(), (x,))


def looping(x):
    def body(i, h, seen):
        return i + 1, mg.sin(h) * x[i], seen.append(h)

    start = (mg.tensor(0, device=x.device), x, mg.TensorArray([x]))
    _, h, seen = mg.while_loop(lambda i, *_: i < 3, body, start)
    return smooth(h) + seen.stack().sum()


def counted_on_the_host(x):
    start = (mg.tensor(0), x)
    return mg.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, h * x[i]), start)[1].sum()


def counted_in_python(x):
    return mg.while_loop(lambda i, _: i < 3, lambda i, h: (i + 1, h * x + i), (0, x))[1].sum()


def writing(x):
    h = x * x
    h[1:][[0, 0]] = x[:2]
    return smooth(h)


def checkpointed(x):
    return mg.checkpoint(smooth, x * x)


USES = {
    "grad": lambda f, x: mg.grad(f(x), x),
    "program": lambda f, x: mg.capture(f, x).with_gradients()(x * 0.9),
    "program on a list": lambda f, x: mg.capture(f, x)([0.1, 0.2, 0.3]),
    "hessian": mg.hessian,
    "jvp": lambda f, x: mg.jvp(f, x, x),
    "hvp": lambda f, x: mg.hvp(f, x, [1.0, 0.0, 2.0]),
}


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize(
    "f", [smooth, branching, looping, counted_on_the_host, counted_in_python, writing, checkpointed]
)
def test_the_result_is_the_cpus_and_stays_on_the_gpu(f, use):
    def results(device):
        return leaves(USES[use](f, mg.tensor([0.5, 0.7, 0.9], True, device=device)))

    for got, expected in zip(results("cuda"), results("cpu"), strict=True):
        assert got.device == "cuda"
        assert_close(got, expected)


def test_a_program_may_cross_devices():
    def f(x):
        return mg.cond(x.sum() > 0, lambda x: (x.to("cuda") ** 2).to("cpu"), mg.sin, (x,)).sum()

    x = mg.tensor([1.0, 2.0], requires_grad=True)
    (gradient,) = mg.capture(f, x).with_gradients()(x)[1]
    assert gradient.device == "cpu"
    assert_close(gradient, [2, 4])


def test_a_program_refuses_an_input_on_another_device():
    program = mg.capture(mg.sin, mg.ones(2, device="cuda"))
    with pytest.raises(ValueError, match=r"on 'cuda'.*on 'cpu'"):
        program(np.ones(2))


def test_a_program_without_branches_never_waits(traffic):
    x = mg.ones(3, requires_grad=True, device="cuda")
    program = mg.capture(smooth, x).with_gradients()
    with traffic() as seen:
        program(x)
    assert seen == {}
