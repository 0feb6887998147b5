"""The terms of an element are the true Jacobian's, in the stepper and from `viz.explain`."""

import dataclasses
import runpy
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from records import jacobians_in

import minigrad as mg
from minigrad import nn, viz
from minigrad.viz.model import slopes
from minigrad.viz.model.graph import Limit
from minigrad.viz.read import read_graph
from minigrad.viz.widgets import terms

EVERY_OP = runpy.run_path(str(Path(__file__).parents[1] / "ops" / "test_every_op.py"))
TABLE, arrays_for, as_list = (EVERY_OP[name] for name in ("TABLE", "arrays_for", "as_list"))


def leaf(data, name=None, **options):
    return mg.tensor(data, requires_grad=True, name=name, **options)


def sent_by(loss, op):
    return [
        s
        for step in viz.stepper(loss)._recording["steps"]
        if step.get("op") == op
        for s in step["sent"]
    ]


def cases_of(name):
    return TABLE[name][: -1 if name == "qr" else None]  # its complete mode has no gradient


def flat_outputs(case, inputs):
    outputs = (y for y in as_list(case.f(*inputs)) if y.dtype.kind == "f")
    return mg.concatenate([y.reshape(-1) for y in outputs] or [mg.zeros(0)])


def by_differences(case, arrays, position):
    columns = []
    for index in np.ndindex(arrays[position].shape):
        ends = []
        for step in (1e-6, -1e-6):
            moved = [array.copy() for array in arrays]
            moved[position][index] += step
            ends.append(flat_outputs(case, map(leaf, moved)).detach().numpy())
        columns.append((ends[0] - ends[1]) / 2e-6)
    return np.transpose(columns)


@pytest.mark.parametrize("name", TABLE)
def test_every_ops_terms_multiply_out_to_its_jacobian(name):
    for case in cases_of(name):
        inputs = [leaf(array) for array in arrays_for(case)]
        y = flat_outputs(case, inputs)
        if not y.requires_grad or not y.size:
            continue
        seed = np.random.default_rng(0).uniform(1, 2, y.shape)
        reader = read_graph(y, Limit())
        found = jacobians_in(reader, seed)
        for position, x in enumerate(inputs):
            if x.size and (box := reader.box_of(x)):
                true = by_differences(case, arrays_for(case), position)
                np.testing.assert_allclose(found[box.id] + 0 * true, true, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("name", TABLE)
def test_a_column_is_the_same_by_the_transposed_rule_by_halves_and_from_the_rows(name):
    case = cases_of(name)[-1]
    y = flat_outputs(case, [leaf(array) for array in arrays_for(case)])
    for step in read_graph(y, Limit()).backward(np.ones(y.shape)).steps if y.requires_grad else ():
        real = [
            each for each in step.sent if not each.gradient.is_none and each.gradient.array.size
        ]
        for sent, (box, g) in ((s, pair) for s in real for pair in step.received.items()):
            probe, last = step.probe(), sent.gradient.array.size - 1
            if g.is_none or not g.array.size:
                continue
            rows = slopes.all_terms(probe, box, g, [sent.position], 10**6, np.inf)[sent.position]
            true = np.bincount(rows.results, rows.slopes * (rows.elements == last), g.array.size)
            for way in (probe, dataclasses.replace(probe, transposed=lambda *_: None)):
                found = slopes.terms_of_one(way, box, g, sent.position, sent.gradient, last, np.inf)
                column = np.bincount(found.results, found.slopes, g.array.size)
                np.testing.assert_allclose(column, true, atol=1e-9)


@pytest.mark.parametrize("name", TABLE)
def test_every_op_can_be_worked_by_hand(name):
    case = cases_of(name)[0]
    y = flat_outputs(case, [leaf(array) for array in arrays_for(case)])
    if y.requires_grad:
        assert "The gradients" in viz.solution(y.sum()).latex


def test_a_product_shows_its_row_and_a_broadcast_its_copies(device):
    x, b = leaf([[1.0, 2], [3, 4]], "x", device=device), leaf([0.0, 0, 0], "b", device=device)
    product = x @ mg.tensor([[5.0, 0, 7], [8, 9, 10]], device=device)
    loss = ((product + b) * mg.tensor([[1.0, 2, 3], [4, 5, 6]], device=device)).sum()
    found = viz.explain(loss, x, (-1, 0))
    facts = [(t.op, t.result, t.index, t.gradient, t.slope) for t in found.terms]
    assert facts == [("matmul", "product", (1, 0), 4, 5), ("matmul", "product", (1, 2), 6, 7)]
    assert found.total == 62 and "x[1, 0] is 62, from 2 terms" in repr(found)
    assert [(t.index, t.slope) for t in viz.explain(loss, b, 1).terms] == [((0, 1), 1), ((1, 1), 1)]
    assert sent_by(loss, "matmul")[0]["example"]["arithmetic"] == "1 * 5 + 3 * 7 = 26"
    for _ in range(4):
        found = found.terms[0].explain()
    assert (found.name, found.total, found.terms, x.grad) == ("loss", 1, [], None)


def test_one_pixel_of_a_large_image():
    x, conv = leaf(np.ones((4, 3, 128, 128), "float32")), nn.Conv2d(3, 8, 3, padding=1)
    loss = conv(x).tanh().mean()
    found, bias = viz.explain(loss, x, (3, 1, 64, 0)), viz.explain(loss, conv.bias, 2)
    loss.backward()
    assert (len(found.terms), len(bias.terms)) == (8 * 3 * 2, 4 * 128 * 128)
    assert found.total == x.grad[3, 1, 64, 0].item()
    assert sum(t.gradient * t.slope for t in found.terms) == pytest.approx(found.total, rel=1e-4)
    assert "and 65,516 smaller terms" in repr(bias)


def test_sparse_rows_checkpoints_and_several_uses():
    table = leaf(np.arange(8.0).reshape(4, 2))
    rows = mg.embedding(table, mg.tensor([2, 0, 2]), sparse=True)
    loss = mg.checkpoint(lambda r: mg.sin(r) * r, rows).sum() + table.sum()
    found = viz.explain(loss, table, (2, 1))
    assert [term.index for term in found.terms] == [(), (0, 1), (2, 1)]
    assert found.total == pytest.approx(1 + 2 * (np.sin(5) + 5 * np.cos(5)))
    assert viz.explain(loss, rows, (0, 1)).total == pytest.approx(np.sin(5) + 5 * np.cos(5))
    assert "terms" in sent_by(loss, "sin")[0] and "terms" in sent_by(loss, "embedding")[0]


def op_with(rule):
    op = mg.define_op(lambda x: np.cumsum(x), name="running")
    op.rule("x")(rule)
    return op


def test_a_users_op_in_plain_numpy_has_terms_at_any_size_and_prints_once(capsys):
    def rule(g):
        print("ran")
        return np.asarray(g)[::-1].cumsum()[::-1].copy()

    x, op = leaf(np.ones(50_000)), op_with(rule)
    assert [t.index for t in viz.explain(op(x).sum(), x, -2).terms] == [(49_998,), (49_999,)]
    assert sent_by(op(x[:3]).sum(), op.name)[0]["example"]["arithmetic"].endswith("1 * 1 = 3")
    assert capsys.readouterr().out == "ran\n" * 2


def test_a_function_has_terms_and_its_hooks_run_once():
    class Cube(mg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x**3

        @staticmethod
        def backward(ctx, g):
            return 3 * g * ctx.saved_tensors[0] ** 2

    x, heard = leaf([1.0, 2.0]), []
    y = Cube.apply(x)
    y.register_hook(heard.append)
    x.register_hook(lambda g: -g)
    found = viz.explain(y.sum(), x, 1)
    assert [(t.index, t.slope) for t in found.terms] == [((1,), 12)] and len(heard) == 1
    assert (found.total, found.after_hooks) == (12, -12) and "hook then made it -12" in repr(found)


def test_a_rule_that_keeps_notes_or_draws_is_not_run_again():
    calls, noise = [], np.random.default_rng(0)
    for rule in (lambda g: calls.append(1) or g, lambda g: g * noise.random()):
        op = op_with(rule)
        assert "keeps notes or draws" in sent_by(op(leaf([1.0, 2])).sum(), op.name)[0]["untraced"]
    assert calls == [1] and noise.random() == np.random.default_rng(0).random(2)[1]


@pytest.mark.parametrize(
    "rule",
    [lambda g: np.clip(g, -0.01, 0.01) * [1e9, 1e-9], lambda g: g + 1, lambda g: g * (g > 0)],
)
def test_a_rule_that_is_not_linear_gets_no_terms(rule):
    x, op = leaf([1.0, 2.0]), op_with(rule)
    loss = (op(x) * 0.05).sum()
    assert "do not add up" in sent_by(loss, op.name)[0]["untraced"]
    with pytest.raises(ValueError, match="do not add up"):
        viz.explain(loss, x, 0)


def test_a_rule_that_refuses_a_probe_costs_only_its_terms():
    def rule(g):
        assert g.all(), "no zeros, please"
        return g

    op = op_with(rule)
    assert "refused: no zeros" in sent_by(op(leaf([1.0, 2.0])).sum(), op.name)[0]["untraced"]


def test_a_function_that_writes_to_a_list_or_a_tensor_runs_once():
    log, count = [], mg.zeros(())
    for note in (lambda: log.append(1), lambda: count.add_(1), lambda: mg.rand(1)):

        class Noting(mg.autograd.Function):
            forward = staticmethod(lambda ctx, x: x * 1)
            backward = staticmethod(lambda ctx, g, note=note: (note(), g)[1])

        sent = sent_by(Noting.apply(leaf([1.0, 2.0])).sum(), Noting._op.name)
        assert "keeps notes or draws" in sent[0]["untraced"]
    assert (log, count.item()) == ([1], 1)


def test_a_rule_that_calls_backward_leaves_no_grad_behind(device):
    x, fresh, used = (leaf([2.0, 3.0], device=device) for _ in range(3))
    used.grad = earlier = mg.ones_like(used)

    class Again(mg.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * fresh * used)

        @staticmethod
        def backward(ctx, g):
            with mg.enable_grad():
                twin = mg.tensor([2.0, 3.0], requires_grad=True, device=device)
                (twin * fresh * used).backward(g)
            return twin.grad

    loss = Again.apply(x).sum()
    assert viz.explain(loss, x, 1).terms[0].slope == 9
    looks = [viz.stepper, viz.solution, viz.diagnose, lambda y: [*mg.backward_steps(y)]]
    for look in (*looks, lambda _: viz.plots.live_bytes(lambda: Again.apply(x).sum())):
        look(loss)
        assert fresh.grad is None and used.grad is earlier and earlier.tolist() == [1, 1]
    loss.backward()
    assert (fresh.grad.tolist(), used.grad.tolist()) == ([4, 9], [5, 10])


@pytest.mark.parametrize(("dtype", "large"), [("float32", 10_000), ("float16", 100)])
def test_a_large_gradient_does_not_hide_that_a_small_one_was_dropped(dtype, large):
    op = op_with(lambda g: g * (abs(g) >= abs(g).max() / 2))
    loss = (op(leaf([1.0, 2, 3], dtype=dtype)) * mg.tensor([2, large, 3], dtype=dtype)).sum()
    assert "do not add up" in sent_by(loss, op.name)[0]["untraced"]


def test_a_long_sum_writes_its_largest_terms():
    loss = (leaf([0.0]) + mg.zeros(12)) @ mg.tensor([0.0] * 8 + [1, 2, -7, 5])
    written = sent_by(loss, "add")[0]["example"]["arithmetic"]
    assert written == "(-7) * 1 + 5 * 1 + 2 * 1 + 1 [9 more terms] = 1"


def test_a_term_is_not_followed_into_another_pass():
    x = leaf([1.0, 2.0])
    h = x * 2
    h.register_hook(lambda g: g * (1 + mg.rand(2)))
    mg.manual_seed(0)
    (term,) = viz.explain(h.sum(), x, 0).terms
    with pytest.raises(ValueError, match="gave another gradient"):
        term.explain()


def test_a_table_that_a_rule_reads_is_copied_once():
    table = np.ones(250_000)
    op, y = op_with(lambda g: g * table[0]), leaf([1.0])
    for _ in range(30):
        y = op(y)
    tracemalloc.start()
    viz.stepper(y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * table.nbytes


@pytest.mark.parametrize(("x", "scale"), [(10_000, 1024), (0.001, 0.001)])
def test_a_slope_beyond_the_range_of_float16_is_not_lost(x, scale):
    tensor = leaf(np.full(2, x, "float16"))
    loss = (1 / tensor * scale).sum()
    (packed,) = sent_by(loss, "divide")[0]["terms"].values()
    assert packed["slopes"] == [pytest.approx(-1 / x**2, rel=0.02)]
    assert viz.explain(loss, tensor, 0).terms[0].slope == pytest.approx(-1 / x**2, rel=0.02)


def test_an_infinite_slope_spoils_only_its_own_element():
    x = leaf([0.0, 4.0, -1.0])
    with np.errstate(all="ignore"):
        loss = mg.sqrt(x).sum()
    for index, slope in enumerate([np.inf, 0.25]):
        assert [(t.index, t.slope) for t in viz.explain(loss, x, index).terms] == [
            ((index,), slope)
        ]
    assert sent_by(loss, "sqrt")[0]["untraced_at"] == [2]
    with pytest.raises(ValueError, match="a slope is NaN"):
        viz.explain(loss, x, 2)


def test_rounding_is_no_reason_to_refuse():
    random = np.random.default_rng(0)
    for scale in (1e-4, 1, 30, 1e4):
        x = leaf((scale * random.normal(size=(6, 2))).astype("float32"))
        y = mg.softmax(x, axis=1) + nn.functional.layer_norm(x, (2,)) + mg.log_softmax(x, axis=0)
        steps = viz.stepper(y.sum() + (y * y).mean())._recording["steps"][1:]
        assert [s["untraced"] for step in steps for s in step["sent"] if "untraced" in s] == []


@pytest.mark.parametrize("limit", ["MAX_CALLS", "MAX_TERMS", "MAX_SECONDS"])
def test_a_stepper_keeps_to_its_budget(limit, monkeypatch):
    monkeypatch.setattr(terms, limit, 0 if limit == "MAX_SECONDS" else 50)
    assert "that ran out" in sent_by(mg.sin(leaf(np.ones(100))).sum(), "sin")[0]["untraced"]


def test_a_stepper_has_terms_for_results_of_up_to_1024_elements():
    assert "terms" in sent_by(mg.sin(leaf(np.ones(1024))).sum(), "sin")[0]
    assert "up to 1,024" in sent_by(mg.sin(leaf(np.ones(1025))).sum(), "sin")[0]["untraced"]


def test_bad_arguments_are_refused_with_the_way():
    x = leaf([[1.0, 2.0]], "x")
    loss = (x * x).sum()
    for index in [(), 0, (0, 2), (0, 0.0), (0, slice(None))]:
        with pytest.raises(IndexError, match=r"shape \(1, 2\).*such as \(0, 0\)"):
            viz.explain(loss, x, index)
    with pytest.raises(ValueError, match="not a slice"):
        viz.explain(loss, x[0], 0)
    with pytest.raises(TypeError, match="explain takes the loss"):
        viz.explain(loss, "x", 0)
    loss.backward()
    with pytest.raises(RuntimeError, match="retain_graph"):
        viz.explain(loss, x, (0, 0))
