"""Traced functions meet Python's own state. They then act as eager mode does, or refuse."""

import argparse
import contextlib
import contextvars
import copy
import dataclasses
import functools
import io
import itertools
import logging
import os
import pickle
import random
import sys
import time
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from asserts import assert_close

import minigrad as mg
from minigrad import func, nn

ONE = mg.ones(2)
TRACED = {
    "compile": mg.compile,
    "capture": lambda f: mg.capture(f, ONE),
    "program.compile": lambda f: mg.capture(f, ONE).compile(),
    "with_gradients": lambda f: first(mg.capture(f, ONE).with_gradients(["x"], seeded=True)),
    "vmap": lambda f: lambda x: func.vmap(f)(x[None])[0],
}
traced = pytest.mark.parametrize("trace", TRACED.values(), ids=TRACED)


def first(program):
    return lambda x: program(x, ONE)[0]


def world(source, monkeypatch):
    """The names of a script, beside which lies a module called `settings`."""
    monkeypatch.setitem(sys.modules, "settings", types.ModuleType("settings"))
    names = {"mg": mg, "nn": nn, "np": np, "__name__": "script"}
    exec("import collections, dataclasses, functools, random, types, weakref, settings", names)
    exec(source, names)
    return names


CHANGES = [
    ("k = 2\nhelper = lambda: k\nf = lambda x: x * helper()", "k = 3"),
    ("p = {'w': mg.tensor(2.0)}\nf = lambda x: x * p['w']", "p['w'] = p['w'] + 1"),
    ("p = {'a': 2}\nf = lambda x: x * p.get('b', 2)", "p['b'] = p.pop('a') + 1"),
    ("a, b = [2], [2]\nf = lambda x: x * sum(a) + 0 * len(b)", "a.append(b.pop())"),
    ("s = {1}\nf = lambda x: x * len(s)", "s.add(2)"),
    ("d = collections.deque([2], 1)\nf = lambda x: x * d[0]", "d.append(3)"),
    ("a = np.ones(2)\nf = lambda x: x * a", "a[1] = 3"),
    ("a = bytearray(b'a')\nf = lambda x: x * a[0]", "a[0] = 3"),
    ("t = mg.ones(2)\na = t.data\nf = lambda x: x * a", "t += 1"),
    ("t = mg.ones(2)\nf = lambda x: x * len(t)", "t.data = np.ones(3)"),
    (
        "t = mg.ones(2, requires_grad=True)\nf = lambda x: x * (2 + (t.grad is None))",
        "t.grad = t * 1",
    ),
    ("c = types.SimpleNamespace(k=2)\nf = lambda x: x * c.k", "c.k = 3"),
    ("c = types.SimpleNamespace(k2=2)\nf = lambda x: x * getattr(c, f'k{2}')", "c.k2 = 3"),
    ("class C: __slots__ = 'k'\nc = C(); c.k = 2\nf = lambda x: x * c.k", "c.k = 3"),
    ("class A: k = 2\nclass C(A): pass\nc = C()\nf = lambda x: x * c.k", "A.k = 3"),
    ("class C: k = 2\nc = C()\nf = lambda x: x * c.k", "c.k = 3"),
    ("class C:\n def k(s): return 2\nc = C()\nf = lambda x: x * c.k()", "C.k = lambda s: 3"),
    ("n = 2\nclass C:\n k = property(lambda s: n)\nc = C()\nf = lambda x: x * c.k", "n = 3"),
    ("n = 2\nclass C:\n def __call__(s, x): return x * n\nf = C()", "n = 3"),
    ("class C: pass\nc = C(); c.k = 2; r = weakref.ref(c)\nf = lambda x: x * r().k", "c.k = 3"),
    ("settings.k = 2\nf = lambda x: x * settings.k", "settings.k = 3"),
    ("settings.k = 2\ndef f(x):\n from settings import k\n return x * k", "settings.k = 3"),
    ("a = [2]\nf = functools.partial(lambda a, x: x * a[0], a)", "a[0] = 3"),
    ("a = [2]\nf = lambda x, a=a: x * a[0]", "a[0] = 3"),
    ("def f(x): return x * f.k\nf.k = 2", "f.k = 3"),
    ("k = 2\ninner = mg.compile(lambda x: x * k)\nf = lambda x: inner(x)", "k = 3"),
    ("k = 2\nf = lambda x: mg.cond(x.sum() > 0, lambda: x * k, lambda: x)", "k = 3"),
    ("m = nn.Sequential(nn.LeakyReLU(0.5))\nf = lambda x: m(-x)", "m[0].negative_slope = 0.1"),
    ("m = nn.Tanh()\nf = lambda x: m(x)", "m.register_forward_hook(lambda m, a, y: y * 2)"),
    (
        "k = 2\nop = mg.define_op(lambda x: x * 1, name='scaled')\nop.rule('x')(lambda g: g * k)\n"
        "f = lambda x: mg.func.grad(lambda x: op(x).sum())(x) * x",
        "k = 3",
    ),
]


@traced
@pytest.mark.parametrize(("source", "change"), CHANGES)
def test_a_change_between_calls_is_followed(trace, source, change, monkeypatch):
    names = world(source, monkeypatch)
    f = names["f"]
    fast = trace(f)
    before = fast(ONE).numpy()
    exec(change, names)
    assert not np.allclose(f(ONE).numpy(), before)
    assert_close(fast(ONE), f(ONE))


EFFECTS = [
    ("p = {'w': 1}\ndef f(x):\n p['w'] = x; return x", "p == {'w': 1}"),
    ("seen = []\ndef f(x):\n seen.append(x); return x", "seen == []"),
    ("n = 0\ndef f(x):\n global n; n += 1; return x * n", "n == 0"),
    ("def f(x):\n global n; n = 1; return x", "'n' not in dir()"),
    ("class C: pass\nc = C()\ndef f(x):\n c.h = x; return x", "vars(c) == {}"),
    ("class C: n = 0\ndef f(x):\n C.n += 1; return x", "C.n == 0"),
    ("m = nn.Module(); m.h = 0\ndef f(x):\n m.h = x; return x", "m.h == 0"),
    ("m = nn.Dropout()\ndef f(x):\n return m.eval()(x)", "m.training"),
    ("a = np.zeros(2)\ndef f(x):\n a[0] += 1; return x * a", "not a.any()"),
    ("w = mg.ones(2, requires_grad=True)\ndef f(x):\n w.grad = x * 1; return x", "w.grad is None"),
    (
        "m, s = nn.Tanh(), []\nm.register_forward_hook(lambda m, a, y: s.append(y))\nf = m",
        "s == []",
    ),
    (
        "def f(x):\n n = 0\n def body(i, h):\n  nonlocal n; n += 1; return i + 1, h * n\n"
        " return mg.while_loop(lambda i, h: i < 3, body, (0, x))[1]",
        "True",
    ),
    ("f = lambda x: x + np.random.rand()", "True"),
    ("f = lambda x: x + random.random()", "True"),
    ("rng = np.random.default_rng(0)\nf = lambda x: x + rng.normal()", "True"),
    ("draw = random.Random(0).random\nf = lambda x: x + draw()", "True"),
    ("f = lambda x: x + np.random.default_rng().normal()", "True"),
    ("f = lambda x: x + nn.init.normal_(mg.zeros(2))", "True"),
    ("f = lambda x: nn.Linear(2, 2)(x)", "True"),
    ("f = lambda x: mg.manual_seed(0) or x", "True"),
    ("batches = iter([1, 2])\nf = lambda x: x * next(batches)", "next(batches) == 1"),
]


@traced
@pytest.mark.parametrize(("source", "as_before"), EFFECTS)
def test_what_would_happen_only_once_is_refused_and_undone(trace, source, as_before, monkeypatch):
    names = world(source, monkeypatch)
    with pytest.raises(RuntimeError, match=r"only once|every call"):
        trace(names["f"])(ONE)
    assert eval(as_before, names)


@traced
def test_reports_and_a_functions_own_state_are_fine(trace):
    log, file = logging.getLogger("run"), io.StringIO()

    def f(x):
        log.info("tracing"), print("tracing", file=file)
        own, rng = [], np.random.default_rng(0)
        own.append(x * rng.normal())
        return own[0]

    assert_close(trace(f)(ONE), f(ONE))


def test_an_ops_forward_function_may_draw_since_it_runs_at_each_call():
    noisy = mg.define_op(lambda x: x + random.random(), name="noisy")
    fast = mg.compile(lambda x: noisy(x))
    assert len({fast(ONE)[0].item() for _ in range(3)}) == 3


def test_what_the_function_never_names_costs_no_capture(capsys):
    class Trainer:
        def __init__(self):
            self.model, self.losses, self.steps = nn.Linear(2, 1), [], 0
            self.optimizer = mg.optim.SGD(self.model.parameters(), lr=0.1)

        @mg.compile
        def gradients(self, x):
            print("captured")
            loss = (self.model(x) ** 2).sum()
            return loss, mg.grad(loss, list(self.model.parameters()))

        def step(self):
            loss, gradients = self.gradients(mg.ones(2, dtype=mg.float32))
            for parameter, gradient in zip(self.model.parameters(), gradients, strict=True):
                parameter.grad = gradient.detach()
            self.optimizer.step()
            self.losses.append(loss.item())
            self.steps += 1

    trainer = Trainer()
    for _ in range(10):
        trainer.step()
    assert trainer.losses[-1] < trainer.losses[0] / 100
    assert capsys.readouterr().out.split() == ["captured"]


def test_arguments_are_guarded_too():
    @dataclasses.dataclass(eq=False)
    class Config:
        k: float

    def step(params):
        params["w"] = params["w"] - 0.1
        return params["w"]

    config, fast = Config(2), mg.compile(lambda x, config: x * config.k)
    assert fast(ONE, config)[0] == 2
    config.k = 3
    assert fast(ONE, config)[0] == 3
    for trace in (mg.compile, func.vmap):
        with pytest.raises(RuntimeError, match="only once"):
            trace(step)({"w": ONE})


@traced
def test_grad_mode_is_the_callers(trace):
    fast = trace(lambda x: x * (2 if mg.is_grad_enabled() else 3))
    assert [mode(fast)(ONE)[0].item() for mode in (mg.enable_grad, mg.no_grad)] == [2, 3]


def test_a_program_follows_eval_and_a_replaced_parameter():
    dropout, p = nn.Dropout(1.0), {"w": mg.tensor(2.0, True)}
    program = mg.capture(lambda x: (dropout(x) * p["w"] ** 2).sum(), ONE)
    by_default, by_tensor = program.with_gradients(), program.with_gradients([p["w"]])
    dropout.eval()
    assert by_default(ONE)[1][0].item() == by_tensor(ONE)[1][0].item() == 8
    p["w"] = mg.tensor(3.0, True)
    assert by_default(ONE)[1][0].item() == by_tensor(ONE)[1][0].item() == 12
    p.update(w=1.0, other=ONE)
    with pytest.raises(RuntimeError, match="no longer uses"):
        by_tensor(ONE)


@traced
@pytest.mark.parametrize("use", [lambda h: h + 1, lambda h: h.tolist(), lambda h: mg.cat([h])])
def test_a_tensor_that_slips_out_is_refused_when_used(trace, use):
    def f(x):
        raise KeyError(x * 2)

    with pytest.raises(KeyError) as caught:
        trace(f)(ONE)
    with pytest.raises(RuntimeError, match="escaped"):
        use(caught.value.args[0])


def test_a_compiled_module_stays_a_module():
    def network(wrap):
        mg.manual_seed(0)
        net = nn.Module()
        net.encoder = wrap(nn.Sequential(nn.Linear(2, 2), nn.Dropout(1.0), nn.BatchNorm1d(2)))
        return net.eval().double()

    plain, net, x = network(lambda m: m), network(mg.compile), mg.randn(3, 2)
    assert list(net.state_dict()) == list(plain.state_dict()) and not net.encoder.training
    assert net.encoder.train().eval() is net.encoder and "def forward" in net.encoder.source(x)
    for each in (net, copy.deepcopy(net), pickle.loads(pickle.dumps(net))):
        assert_close(each.encoder(x), plain.encoder(x))
    assert net.get_parameter("encoder.0.weight") is next(net.encoder.parameters())
    doubled = {name: 2 * w for name, w in plain.encoder.named_parameters()}
    assert_close(*(func.functional_call(each.encoder, doubled, x) for each in (net, plain)))


@pytest.mark.parametrize(
    "transform",
    [
        func.grad,
        func.jacfwd,
        lambda f: func.vmap(func.grad(f)),
        lambda f: lambda x: func.jvp(f, (x,), (np.ones(1),))[1],
        lambda f: lambda x: func.vjp(f, x)[1](1.0)[0],
    ],
)
def test_arrays_in_give_a_tensor_out_if_a_parameter_needs_its_gradient(transform):
    w = mg.tensor(3.0, True)
    slope = transform(lambda x: (x * w * w).sum())
    assert mg.grad(slope(np.ones(1)).sum(), w)[0].item() == 6
    assert not isinstance(mg.no_grad(slope)(np.ones(1)), mg.Tensor)


def test_a_compiled_function_of_arrays_refuses_to_lose_a_parameters_gradient():
    w = mg.tensor(3.0, True)
    with pytest.raises(RuntimeError, match="records no graph"):
        (mg.compile(lambda x: x * w)(np.ones(1)) + w).backward()


@pytest.mark.parametrize(
    "transform",
    [
        lambda f: lambda x: func.value_and_grad(f)(x)[0],
        lambda f: lambda x: func.vmap(f)(x[None])[0],
        mg.compile,
    ],
)
def test_in_numpy_code_one_element_is_a_number(transform):
    def f(x):
        x = x.copy()
        x[0], x[1] = x[1], x[0]
        total = x[0]
        total += x[1]
        x[1] += 1
        return total + 10 * x[0] + 100 * x[1]

    assert transform(f)(np.array([1.0, 2.0])) == f(np.array([1.0, 2.0])) == 223


def root_in_one_arm(x):
    s = mg.exp(x.sqrt() + 1)
    return mg.cond(x > 0, lambda: s * s, lambda: x * 2)


def root_in_a_loop(x):
    s = x.sqrt()
    turn = lambda i, h: (i + 1, mg.cond(x > 0, lambda: h * s, lambda: h * x))  # noqa: E731
    return mg.while_loop(lambda i, h: i < 2, turn, (0, x + 1))[1]


def root_in_a_loop_of_no_turns(x):
    s = x.sqrt()
    return mg.while_loop(lambda h: (h > 0) & (h < 9), lambda h: (h * s + 1,), (x * x,))[0]


def root_that_a_loop_drops(x):
    return mg.while_loop(lambda i, _: i < 2, lambda i, _: (i + 1, x * x), (0, x.sqrt()))[1]


def root_of_the_last_turn(x):
    turn = lambda i, a, b: (i + 1, a * b, b.sqrt())  # noqa: E731
    return mg.while_loop(lambda i, a, b: i < 1, turn, (0, x, x))[1]


def root_in_one_of_two_results(x):
    a, b = mg.cond(x >= 0, lambda: (x.sqrt(), x * x), lambda: (x * 1, x * 1))
    return mg.cond(x > 0, lambda: a + b, lambda: b * 1)


ROOTS = [root_in_one_arm, root_in_a_loop, root_in_a_loop_of_no_turns]
ROOTS += [root_that_a_loop_drops, root_of_the_last_turn, root_in_one_of_two_results]


@pytest.mark.parametrize("f", ROOTS)
@pytest.mark.parametrize("order", [func.grad, lambda f: func.grad(func.grad(f))])
def test_a_block_that_does_not_run_sends_no_nan(f, order, const):
    points, derivative = const([0.0, 2.0]), order(f)
    eager = mg.stack([derivative(x) for x in points])
    assert eager.isfinite().all()
    assert_close(func.vmap(derivative)(points), eager)
    assert_close(mg.stack(list(map(mg.compile(derivative), points))), eager)


def test_a_program_refuses_an_input_whose_history_matters():
    w, hooked = mg.tensor(2.0, True), mg.tensor(1.0, True)
    hooked.register_hook(lambda g: g * 5)
    program = mg.capture(lambda x: x * w, mg.tensor(1.0, True)).with_gradients()
    for run in (program, program.compile()):
        for x in (w * 3, w, hooked):
            with pytest.raises(RuntimeError, match="behind its input x"):
                run(x)
        assert [g.item() for g in run(mg.tensor(1.0, True) * 3)[1]] == [2, 3]


class Half(mg.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.value = x.item()
        return x * x / 2

    @staticmethod
    def backward(ctx, g):
        return g * ctx.value


class Sine(mg.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return mg.tensor(np.sin(x.numpy()))

    @staticmethod
    def backward(ctx, g):
        return g * mg.tensor(np.cos(ctx.saved_tensors[0].detach().numpy()))


def test_a_number_on_ctx_is_right_or_refused():
    fast = mg.compile(func.grad(Half.apply))
    assert fast(mg.tensor(1.0)).item() == 1
    with pytest.raises(RuntimeError, match="other values on ctx"):
        fast(mg.tensor(5.0))
    assert func.vmap(func.grad(Half.apply))(mg.tensor([1.0, 5.0])).tolist() == [1, 5]


def test_a_rule_in_numpy_has_a_gradient_and_refuses_a_second():
    op, w = mg.define_op(lambda x: np.sin(x), name="sine"), mg.tensor(2.0, True)
    op.rule("x")(lambda g, x: g * np.cos(x.item()))
    for f, slope in [(Half.apply, 1), (Sine.apply, np.cos(1)), (op, np.cos(1))]:
        gradient = func.grad(lambda x, f=f: f(x) * w)
        assert gradient(mg.tensor(1.0)).item() == pytest.approx(2 * slope)
        with pytest.raises(RuntimeError, match="left the graph"):
            func.grad(gradient)(mg.tensor(1.0))


def test_jvp_refuses_work_in_another_thread():
    with ThreadPoolExecutor(1) as pool:
        for f in (lambda x: x, lambda x: x * 2, lambda x: mg.zeros(2).add_(x)):
            with pytest.raises(RuntimeError, match="another thread"):
                func.jvp(lambda x, f=f: pool.submit(mg.sin, f(x)).result(), (ONE,), (ONE,))
    assert {type(each) for each in func.jvp(mg.sin, (ONE,), (ONE,))} == {mg.Tensor}


def test_jacfwd_refuses_a_function_that_remembers_and_moves_batch_norm_once():
    memory = {}
    with pytest.raises(RuntimeError, match="kept from an earlier call"):
        func.jacfwd(lambda x: memory.setdefault("h", mg.sin(x)) * x)(ONE)
    x, norms = mg.tensor([[1.0, 2], [3, 5]]), [nn.BatchNorm1d(2).double() for _ in range(2)]
    func.hessian(lambda x: (norms[0](x) ** 3).sum())(x), norms[1](x)
    for ours, once in zip(norms[0].buffers(), norms[1].buffers(), strict=True):
        assert_close(ours, once)


@pytest.mark.parametrize("length", [mg.linalg.norm, mg.std, lambda x: mg.hypot(x[0], x[1])])
@pytest.mark.parametrize("second", [func.hessian, lambda f: func.jacrev(func.jacrev(f))])
def test_the_square_of_a_length_has_no_wrong_hessian_at_zero(length, second):
    assert func.grad(lambda x: length(x) ** 2)(np.zeros(2)).tolist() == [0, 0]
    with pytest.raises(mg.linalg.LinAlgError, match="corner"):
        second(lambda x: length(x) ** 2)(np.zeros(2))


def test_a_zero_length_that_does_not_move_is_no_obstacle():
    points = np.array([[0.0, 0], [3, 4]])
    found = func.hessian(lambda x: (mg.cdist(x, x) ** 2).sum())(points)
    assert_close(found, func.hessian(lambda x: ((x[:, None] - x) ** 2).sum())(points))
    assert np.isfinite(func.hessian(lambda x: nn.functional.normalize(x).sum())(points)).all()


@pytest.mark.parametrize("values_first", [False, True])
@pytest.mark.parametrize("around", [lambda f: f, mg.compile])
def test_values_and_vectors_from_two_calls_are_refused_at_a_tie(values_first, around):
    def f(a):
        s = (a + a.T) / 2
        w = mg.linalg.eigvalsh(s) if values_first else None
        v = mg.linalg.eigh(s).eigenvectors
        return ((v * mg.log(w if values_first else mg.linalg.eigvalsh(s))) @ v.T)[0, 1]

    gradient = around(func.grad(f))
    assert_close(gradient(np.diag([1, np.e])), (1 - np.eye(2)) / (np.e - 1) / 2)
    with pytest.raises(mg.linalg.LinAlgError, match="not unique"):
        gradient(np.eye(2))


def test_jvp_ignores_a_tie_in_values_that_nobody_asked_for():
    solve = functools.partial(mg.linalg.lstsq, b=np.array([1.0, 2.0]))
    assert_close(func.jvp(lambda a: solve(a)[0], (np.eye(2),), (np.eye(2),))[1], [-1, -2])
    with pytest.raises(mg.linalg.LinAlgError, match="reverse mode"):
        func.jvp(lambda a: solve(a)[3], (np.eye(2),), (np.eye(2),))


def test_pinv_takes_rounding_for_zero():
    b = np.random.default_rng(0).normal(size=(20, 2))
    a = np.c_[b, b @ [0.3, 0.7]]
    assert_close(mg.linalg.pinv(mg.tensor(a, dtype=mg.float32)), np.linalg.pinv(a, 1e-9), atol=1e-5)


def test_ctrl_c_never_leaves_a_compiled_step_half_written():
    weights = [mg.zeros(1) for _ in range(3)]

    @mg.compile
    def step(x):
        for w in weights:
            w += x
        return x * 1

    def interrupt_at(place):
        """Python looks for a signal when a function starts, and when one in C returns."""
        places = itertools.count()

        def watch(frame, event, argument):
            if event in ("call", "c_return") and next(places) == place:
                raise KeyboardInterrupt

        return watch

    step(x := mg.ones(1))
    for place in range(500):
        with contextlib.suppress(KeyboardInterrupt):
            try:
                sys.setprofile(interrupt_at(place))
                step(x)
            finally:
                sys.setprofile(None)
        assert len({w.item() for w in weights}) == 1 and mg.is_grad_enabled(), place
    assert 2 < weights[0].item() < 500  # some steps were stopped in time, and some finished


def test_a_compiled_function_moves_its_result_to_the_cpu(const):
    result = mg.compile(lambda x: (x * 2).cpu())(const([1.0, 2.0]))
    assert (result.device, result.tolist()) == ("cpu", [2, 4])


class Noise:
    def __init__(self):
        self.draw = np.random.default_rng().normal


def two_streams_of_one_name():
    first, second = ((lambda rng: lambda: rng)(np.random.default_rng(n)) for n in (0, 1))
    return [
        lambda x: x * first().normal() * bool(second()),
        lambda x: x * second().normal() * bool(first()),
    ]


@pytest.mark.parametrize(
    "f",
    [
        lambda x, seed=None: x * np.random.default_rng(seed).normal(),
        lambda x: x * Noise().draw(),
        lambda x, noise=Noise(): x * noise.draw(),  # noqa: B008
        lambda x, draw=np.random.randn: x * draw(),
        lambda x: x * time.time(),
        lambda x: x * len(os.environ),
        lambda x: x * len(globals()),
        *two_streams_of_one_name(),
    ],
)
def test_what_may_differ_at_each_call_is_refused(f):
    with pytest.raises(RuntimeError, match=r"The function (uses|draws from)"):
        mg.compile(f)(mg.ones(2))


def test_a_setting_behind_a_view_or_in_an_argument_is_followed():
    table, variable, config = (
        {"a": 1},
        contextvars.ContextVar("b", default=1),
        argparse.Namespace(c=1),
    )
    view = types.MappingProxyType(table)
    fast = mg.compile(lambda x, config: x * view["a"] * variable.get() * config.c)
    results = []
    for change in (
        list,
        lambda: table.update(a=2),
        lambda: variable.set(3),
        lambda: setattr(config, "c", 5),
    ):
        change()
        results.append(fast(mg.ones(()), config).item())
    assert results == [1, 2, 6, 30]


def test_a_step_may_put_a_fresh_model_into_the_mode_that_it_is_in():
    model, x = nn.Linear(1, 1), mg.ones(1)
    assert_close(mg.compile(lambda x: model.train()(x))(x), model(x))


@pytest.mark.parametrize(
    "f",
    [
        lambda w, _: float((w * w).sum()),
        lambda w, _: (w.data * w.data).sum(),
        lambda w, layer: (layer.load_state_dict({"weight": w}), layer(np.ones(1)).sum())[1],
        lambda w, _: nn.Parameter(w).sum(),
    ],
)
def test_an_objective_that_leaves_the_graph_is_refused(f):
    with pytest.raises((TypeError, RuntimeError), match="gradient"):
        func.grad(f)(np.ones((1, 1)), nn.Linear(1, 1, bias=False))
    assert func.grad(lambda x: x if x > 0 else 0.0)(-1.0) == 0
