"""A compiled function behaves as the function does, however the world moves between calls."""

import copy
import itertools
import runpy
from pathlib import Path

import numpy as np
import pytest
from asserts import assert_close

import minigrad as mg
from minigrad import func, nn
from minigrad.compiler import writer
from minigrad.nested import leaves


def same(got, expected, **tolerance):
    for a, b in zip(leaves(got), leaves(expected), strict=True):
        assert_close(a, b, **tolerance)


def test_it_captures_once_for_each_kind_of_call(capsys):
    @mg.compile
    def f(parts, power, *, shift=0.0):
        print(power)
        return {"y": parts["a"][0] ** power + shift, "nothing": None}

    for x, power in [([1.0], 2), ([3.0], 2), ([3.0], 3), ([1.0, 2.0], 2), ([4.0], 2)]:
        result = f({"a": [np.array(x)]}, power, shift=np.float64(0))
        assert type(result["y"]) is np.ndarray and result["nothing"] is None
        assert_close(result["y"], np.array(x) ** power)
    assert capsys.readouterr().out.split() == ["2", "3", "2"]
    assert isinstance(f({"a": [mg.ones(1)]}, 2)["y"], mg.Tensor)


def test_import_star_leaves_pythons_compile():
    assert "compile" not in mg.__all__


def test_it_trains_with_dropout_and_batch_norm_as_eager_mode_does(device):
    def step_of(model):
        def step(x, y):
            loss = mg.cross_entropy(model(x), y)
            gradients = mg.grad(loss, parameters := list(model.parameters()))
            with mg.no_grad():
                for parameter, gradient in zip(parameters, gradients, strict=True):
                    parameter -= 0.1 * gradient
            return loss

        return step

    layers = nn.Linear(3, 5), nn.BatchNorm1d(5), nn.ReLU(), nn.Dropout(0.3), nn.Linear(5, 2)
    ours = nn.Sequential(*layers).to(device)
    theirs = copy.deepcopy(ours)
    x, y = mg.randn(8, 3, device=device).astype(np.float32), mg.arange(8, device=device) % 2
    fast, losses = mg.compile(step_of(ours)), []
    assert "running_mean" in fast.source(x, y)
    same(ours.state_dict(), theirs.state_dict(), rtol=0)
    for model, step in ((ours, fast), (theirs, step_of(theirs))):
        mg.manual_seed(1)
        losses.append([model.train(n != 2) and step(x, y).detach() for n in range(4)])
    same(*losses, rtol=1e-4)
    same(ours.state_dict(), theirs.state_dict(), rtol=1e-4, atol=1e-6)
    assert type(ours[0].weight) is nn.Parameter and ours[0].weight.is_leaf
    ours(x).sum().backward()


def test_it_follows_a_module_that_changes():
    dropout, model = [nn.Dropout(0.5).eval()], nn.Sequential(nn.Linear(50, 50))
    fast, x = mg.compile(lambda x: dropout[0](model(x))), mg.ones(50)
    same(fast(x), model(x))
    model[0].bias = nn.Parameter(mg.ones(50))
    same(fast(x), model(x))
    model[0].weight.data = np.eye(50)
    same(fast(x), model(x))
    dropout[0].train()
    assert (fast(x) == 0).any()


SHIFT = 1.0


def test_it_follows_a_variable_that_is_given_another_value(monkeypatch):
    w = mg.ones(2)
    fast = mg.compile(func.grad(lambda x: (x * w * SHIFT).sum()))
    same(fast(np.ones(2)), np.ones(2))
    w = w * 2
    same(fast(np.ones(2)), np.full(2, 2))
    monkeypatch.setitem(globals(), "SHIFT", 3.0)
    same(fast(np.ones(2)), np.full(2, 6))


def test_a_method_or_a_module_can_be_compiled():
    class Model(nn.Linear):
        @mg.compile
        def twice(self, x):
            return self(x) * 2

    model, x = Model(2, 2), mg.ones(2)
    same(model.twice(x), mg.compile(model)(x) * 2)
    assert "weight.T" in model.twice.source(x)


def test_results_share_no_memory():
    w = mg.ones((2, 2))

    def f(x):
        y = x + 1
        return x, x.T, x.clone(), w, y, y, y[0], y.T, mg.zeros(2), mg.broadcast_to(y, (3, 2, 2))

    x = mg.ones((2, 2))
    for fast in (mg.compile(f), mg.capture(f, x).compile()):
        for a, b in itertools.combinations([x, w, *fast(x), *fast(x)], 2):
            assert not np.shares_memory(a.data, b.data)


def test_a_write_to_an_input_reaches_the_caller():
    def f(x, y):
        old = x.clone()
        x[0] += y[1]
        return old

    for kind in (mg.tensor, np.array):
        x, fast = kind([1.0, 2.0]), mg.compile(f)
        same(fast(x, kind([5.0, 6.0])), np.array([1.0, 2.0]))
        same(x, np.array([7.0, 2.0]))
        with pytest.raises(ValueError, match="shares its memory"):
            fast(x, x[::-1])


def test_a_gradient_is_never_lost_in_silence():
    fast, x = mg.compile(lambda x: (mg.sin(x), x * x, x.detach())), mg.ones(2, requires_grad=True)
    a, b, c = fast(x)
    assert not c.requires_grad and not fast(x.detach())[0].requires_grad
    for loss in ((a + x).sum(), (a + b).sum()):
        with pytest.raises(RuntimeError, match="records no graph"):
            mg.grad(loss, x)
        with pytest.raises(RuntimeError, match="records no graph"):
            loss.backward()


def test_transforms_work_inside_and_outside():
    def f(x):
        return (mg.sin(x) * x[0]).sum()

    x = mg.randn(3, 2)
    for transform in (func.value_and_grad, func.vmap, lambda f: func.vmap(func.grad(f))):
        same(mg.compile(transform(f))(x), transform(f)(x))
        same(transform(mg.compile(f))(x), transform(f)(x))
    for transform in (func.hessian, func.jacfwd, lambda f: lambda x: func.jvp(f, (x,), (x,))):
        same(mg.compile(transform(f))(x), transform(f)(x))
        same(transform(mg.compile(f))(x), transform(f)(x))


def test_hooks_and_values_that_python_read_are_followed():
    w, scale = mg.ones(2, requires_grad=True), mg.tensor(2.0)

    def f(x):
        return mg.grad((w * x).sum() * scale.item(), w)

    x = mg.ones(2)
    fast = mg.compile(f), mg.capture(f, x).compile()
    for change in (lambda: None, lambda: scale.fill_(3), lambda: w.register_hook(lambda g: -g)):
        change()
        same([each(x) for each in fast], [f(x)] * 2)


def test_sparse_rows_tensor_arrays_and_shapes_that_depend_on_the_data():
    table = nn.Embedding(5, 2, sparse=True)
    fast = mg.compile(lambda rows: mg.grad(table(rows).sum(), table.weight)[0])
    assert fast(mg.tensor([1, 1])).to_dense()[1].tolist() == [2, 2]

    program = mg.capture(lambda a: a.append(a[0] * 2), mg.TensorArray([mg.ones(2)]))
    array = mg.TensorArray([mg.ones(2) * 3])
    assert program.compile()(array).stack().tolist() == array.stack().tolist() == [[3, 3], [6, 6]]

    gradient = mg.compile(func.grad(lambda x: x[x > 0].mean()))
    counted = mg.compile(lambda x: x * len(x[x > 0]))
    counted(np.array([1.0, -1.0]))
    same([gradient(np.array([1.0, sign])) for sign in (-1, 1)], [np.eye(2)[0], np.ones(2) / 2])
    with pytest.raises(ValueError, match="read its shape"):
        counted(np.ones(2))


def test_the_networks_whose_ops_are_spelled_out():
    layers = nn.Conv2d(2, 4, 3, groups=2), nn.GELU(), nn.MaxPool2d(2), nn.ReLU(), nn.Flatten()
    model = nn.Sequential(*layers, nn.LayerNorm(484), nn.Linear(484, 3))

    def step(x, y):
        loss = mg.cross_entropy(model(x), y)
        return loss, mg.grad(loss, list(model.parameters()))

    batch = mg.randn(20, 2, 24, 24).astype(np.float32), mg.arange(20) % 3
    fast = mg.compile(step)
    same(fast(*batch), step(*batch), rtol=1e-3, atol=1e-5)
    assert fast.source(*batch).count("unfold(") == 1 and "gelu_and_slope(" in fast.source(*batch)


@pytest.mark.parametrize(
    "seeds", [range(12), pytest.param(range(12, 330), marks=pytest.mark.slow)], ids=str
)
def test_random_programs(seeds, monkeypatch):
    made = runpy.run_path(str(Path(__file__).parent.parent / "together/test_random_programs.py"))
    answers = 0
    for seed in seeds:
        monkeypatch.setattr(writer, "LARGE", 9 if seed % 2 else 2**15)
        world = made["World"]("cpu")
        f = made["Machine"](seed, world, made["plainly"])
        example, point = np.random.default_rng(seed).uniform(-1, 1, (2, 2))
        x, again = mg.tensor(point, True), mg.tensor(point, True)  # f may write to its input
        try:
            program = mg.capture(f, mg.tensor(example, True))
            program = program.with_gradients(["x", *world.parameters])
            fast = program.compile()
            world.move()
            program.run(mg.tensor(point))
            expected = (y := f(x)), mg.grad(y, [x, *world.parameters], retain_graph=True)
        except RuntimeError:  # a refusal, which the interpreter shares
            continue
        same((fast(again), again), (expected, x), atol=1e-10)
        answers += 1
    assert answers > len(seeds) / 2
