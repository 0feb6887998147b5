"""The forward stepper shows what func.jvp did, in words that are true of forward mode."""

import math
import re
import runpy
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg
from minigrad import func, nn, viz
from minigrad.autograd.define import OPS
from minigrad.func.forward import watched_jvp
from minigrad.nested import leaves
from minigrad.viz import show
from minigrad.viz.model.graph import NOWHERE, Limit
from minigrad.viz.model.summaries import as_text
from minigrad.viz.read.minigrad.lending import summarise
from minigrad.viz.read.minigrad.terms import step_of

TABLE = runpy.run_path(str(Path(__file__).parents[1] / "ops" / "test_every_op.py"))["TABLE"]
X, V = np.array([0.1, -0.2, 0.3]), np.array([1.0, 2.0, -1.0])
BACKWARD_WORDS = r"(?i)\bgrad(ient)?s?\b|queue|freed|\bready|\bleaf|ledger|seed|predict|focus="


def product(x, y):
    h = x * y
    z = h - mg.sin(x)
    return z


def deep(h):
    for _ in range(40):
        h = mg.tanh(h * 1.1)
    return h


class Stepped:
    def __init__(self, f, primals, tangents):
        self.data = viz.forward_stepper(f, primals, tangents)._recording
        self.steps = self.data["steps"]
        self.headlines = [line for step in self.steps for line in step.get("headlines", ())]

    def texts(self, records, key="tangent"):
        return [self.data["values"][each[key]]["text"] for each in records]

    def check_against_jvp(self, f, primals, tangents):
        assert "failure" not in self.steps[-1]
        wanted = leaves(func.jvp(f, primals, tangents)[1])
        assert self.texts(self.steps[-1]["made"]) == [as_text(summarise(t)) for t in wanted]


def test_a_step_has_the_line_the_terms_and_their_sum():
    run = Stepped(product, (2.0, 3.0), (1.0, 0.5))
    assert [each["name"] for each in run.steps[0]["made"]] == ["dx", "dy"]
    assert run.headlines == [
        "dh = dx * y + dy * x",
        "d(sin(x)) = dx * cos(x)",
        "dz = dh - d(sin(x))",
    ]
    step = run.steps[1]
    assert step["line"]["text"] == "h = x * y"
    assert run.texts(step["sent"]) == ["1", "0.5"]
    assert run.texts(step["sent"], "gradient") == ["3", "1"]
    assert step["sum"] == "dh = 3 + 1 = 4"
    assert "return g * y" in run.data["rules"][step["sent"][0]["rule"]]
    assert run.texts(run.steps[-1]["made"]) == ["4.416"]


def test_too_few_tangents_are_counted():
    with pytest.raises(TypeError, match=r"len\(primals\) is 2 and len\(tangents\) is 1"):
        viz.forward_stepper(mg.add, (2.0, 3.0), (1.0,))


def test_each_way_of_the_engine_is_told_as_it_is():
    def f(params, x):
        h = x @ params["w"]
        p = mg.softmax(h)
        first = p[0]
        return first

    w = {"w": np.arange(6.0).reshape(3, 2)}
    run = Stepped(f, (w, X), (w, V))
    assert run.headlines == [
        "dh = dx @ params['w'] + x @ d(params['w'])",
        "dp = (∂p/∂h) dh",
        "dfirst = dp[0]",
    ]
    terms = [step["sent"][0] for step in run.steps[1:-1]]
    assert ["rule" in term for term in terms] == [False, True, False]
    assert "differentiated that rule" in terms[1]["how"]


def writing(x):
    out = mg.zeros(4)
    out[1:] = x * x
    view = out[:2]
    x *= 2
    out[0] = x[0]
    with mg.no_grad():
        y = view * 3
    return y, x.detach(), mg.split(x, 3)[1]


@pytest.mark.parametrize(
    "f",
    [
        writing,
        lambda x: x,
        lambda x: mg.ones(2),
        lambda x: mg.cond(x.sum() > 0, lambda a: (a * a, -a), print, (x,)),
        lambda x: mg.while_loop(lambda i, h: i < 3, lambda i, h: (i + 1, mg.tanh(h)), (0, x))[1],
        lambda x: mg.checkpoint(mg.tanh, x),
        func.grad(lambda x: (x**3).sum()),
        func.vmap(lambda x: x * mg.exp(x)),
    ],
)
def test_the_last_step_is_what_jvp_returns(f):
    Stepped(f, (X,), (V,)).check_against_jvp(f, (X,), (V,))


def test_a_constant_that_was_written_is_drawn_as_each_op_saw_it():
    def f(x):
        c = mg.tensor(2.0)
        y = x * c
        c += 5
        return y * c

    run = Stepped(f, (1.0,), (1.0,))
    drawn = re.findall(r">([^<>]+)</text>", run.data["views"][0]["picture"])
    assert {"2", "7", "14"} <= set(drawn)


def test_a_module_is_left_alone_and_takes_no_name_from_the_stepper():
    model = nn.Sequential(nn.Linear(3, 2), nn.Tanh())
    widget = viz.forward_stepper(model, (X,), (V,))
    assert "widget" not in widget._recording["names"].values()
    assert [each.grad for each in model.parameters()] == [None, None]


def cases(name):
    for case in TABLE[name][: -1 if name == "qr" else None]:  # its complete mode is refused
        rng = np.random.default_rng(0)
        xs, vs = (tuple(rng.uniform(case.low, 2, s) for s in case.shapes) for _ in "xv")
        yield case.f, xs, vs


@pytest.mark.parametrize("name", sorted(TABLE))
def test_every_headline_works_out_to_the_engines_tangent(name):
    def check(pushed):
        if all(t is None for t in pushed.output_tangents):
            return
        written = step_of(pushed, NOWHERE).written
        if not all(written) or re.search(r"#|=\.\.\.|zeros|^d\d, ", "".join(written)):
            return
        names = {**OPS, **vars(mg), pushed.op.name: pushed.op, "out": pushed.outputs[0]}
        names |= {"math": math, "inf": math.inf, "linear": lambda x, weight: x @ weight.T}
        for at, pair in enumerate(zip(pushed.operands, pushed.operand_tangents, strict=True)):
            names[f"x{at}"], names[f"d{at}"] = pair
        found = eval(" + ".join(written), names)
        made = [t for t in pushed.output_tangents if t is not None]
        for ours, engines in zip(leaves(found), made, strict=True):
            assert np.allclose(mg.tensor(ours).data, engines.data, 1e-5, equal_nan=True), written

    with np.errstate(all="ignore"):
        for f, xs, vs in cases(name):
            watched_jvp(f, xs, vs, check)


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(TABLE))
def test_every_op_steps(name):
    with np.errstate(all="ignore"):
        for f, xs, vs in list(cases(name))[:3]:
            Stepped(f, xs, vs).check_against_jvp(f, xs, vs)


def test_an_error_is_the_last_step_and_a_nan_is_marked_where_it_arises():
    def f(x):
        y = mg.sqrt(x * 0) + 1
        return y.reshape(7)

    run = Stepped(f, (1.0,), (1.0,))
    assert ["warning" in step for step in run.steps] == [False, False, True, False, False]
    assert run.steps[-1]["line"]["text"] == "return y.reshape(7)"
    assert "reshape" in run.steps[-1]["failure"]["title"]


def test_bad_arguments_and_a_run_that_never_ends_are_refused(monkeypatch):
    def endless(x):
        while True:
            x = -x

    with pytest.raises(TypeError, match="takes a function"):
        viz.forward_stepper(mg.tensor(1.0), (X,), (V,))
    with pytest.raises(TypeError, match="tuples"):
        viz.forward_stepper(mg.sin, X, V)
    monkeypatch.setattr(show, "FOLLOWABLE", Limit(50))
    with pytest.raises(ValueError, match="too large"):
        viz.forward_stepper(endless, (X,), (V,))


def test_a_step_is_saved_as_a_picture(tmp_path):
    widget = viz.forward_stepper(product, (2.0, 3.0), (1.0, 0.5))
    for index, words in [(0, "dy = 0.5"), (1, "dh = dx * y + dy * x"), (-1, "dz = 4.416")]:
        widget.index = index
        widget.save(tmp_path / "step.svg")
        text = " ".join(re.findall(r">([^<>]+)</text>", (tmp_path / "step.svg").read_text()))
        assert words in text
        assert not re.search(BACKWARD_WORDS, text)


@pytest.mark.slow
def test_a_browser_steps_to_the_end_and_through_folds(page, tmp_path):
    def walk(f, primals, tangents):
        widget = viz.forward_stepper(f, primals, tangents)
        widget.save(tmp_path / "forward.html")
        page.goto((tmp_path / "forward.html").as_uri())
        root, seen = page.locator(".mg-stepper"), []
        for _ in range(len(widget)):
            assert not re.search(BACKWARD_WORDS, root.inner_text())
            seen.append((page.locator(".mg-panel").inner_text(), root.locator(".mg-lit").count()))
            if root.get_attribute("data-index") == str(len(widget) - 1):
                return seen
            page.keyboard.press("ArrowRight")

    seen = walk(product, (2.0, 3.0), (1.0, 0.5))
    assert [lit for _, lit in seen] == [0, 2, 1, 2, 0]
    assert "dh = 3 + 1 = 4" in seen[1][0]
    assert "4.416" in seen[-1][0]

    seen = walk(lambda x: mg.exp(x).reshape(7), (1.0,), (1.0,))
    assert "✕" in seen[-1][0]

    seen = walk(deep, (1.0,), (1.0,))
    assert len(seen) < 40
    assert any("Tangents that went in" in text for text, _ in seen)
    page.keyboard.press("ArrowLeft")
    while "folded" not in page.locator(".mg-title").inner_text():
        page.keyboard.press("ArrowLeft")
    page.get_by_role("button", name="Step into").click()
    assert page.locator(".mg-crumbs button").count() > 0


@pytest.mark.slow
def test_it_steps_in_jupyterlab_and_is_kept_in_the_notebook(lab):
    cell = "w = viz.forward_stepper(lambda x: x * mg.sin(x), (2.0,), (1.0,))\nw"
    page = lab.run(["import minigrad as mg\nfrom minigrad import viz", cell])
    page.get_by_role("button", name="Last").click()
    assert "0.077" in lab.output(1).locator(".mg-panel").inner_text()
    assert lab.execute("print(w.index)") == "3\n"
    assert "_packed" in str(lab.save()["metadata"])
