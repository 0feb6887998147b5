"""What the stepper writes is true: each headline, worked out, and each equation, as printed."""

import inspect
import re

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, viz
from minigrad.ops.layers import linear
from minigrad.viz.model.words import format_number
from minigrad.viz.model.working import work_out
from minigrad.viz.read import textbook

RANDOM = np.random.default_rng(0)


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis=axis, keepdims=True)


def slope_of_gelu(x):
    return (mg.gelu(mg.tensor(x + 1e-6)).data - mg.gelu(mg.tensor(x - 1e-6)).data) / 2e-6


PLAIN = {name: getattr(np, name) for name in np.__all__ if name.islower() and name != "bool"} | {
    "np": np,
    "softmax": softmax,
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "one_hot": lambda classes, count: 1.0 * (classes[..., None] == np.arange(count)),
    "gelu_slope": slope_of_gelu,
}


def leaf(data, name=None):
    return mg.tensor(data, requires_grad=True, name=name)


def recorded(y, seed=None):
    return viz.stepper(y, seed, depth="all")._recording


def headlines(y, seed=None):
    return [each["headline"] for s in recorded(y, seed)["steps"][1:] for each in s["sent"]]


IDS = mg.tensor([2, 0, 2], name="ids")
SOME = mg.tensor([1, -100, 3], name="some")
# An expression, the shapes of a and b, and how the headline for a reads, if that is worth holding.
CASES = [
    ("a @ b", [(2, 3), (3, 4)], "d_a = d_y @ b.T"),
    ("a @ b", [(3,), (3, 4)], "d_a = b @ d_y"),
    ("a @ b", [(2, 3), (3,)], None),
    ("a @ b", [(3,), (3,)], "d_a = d_y * b"),
    ("a @ b", [(2, 3), (5, 3, 4)], "d_a = (d_y @ b.swapaxes(-1, -2)).sum(axis=0)"),
    ("linear(a, b)", [(2, 3), (4, 3)], "d_a = d_y @ b"),
    ("linear(a, b)", [(5, 2, 3), (4, 3)], None),
    ("linear(a, b)", [(3,), (4, 3)], None),
    ("linear(np.ones((5, 2, 3)), b, a)", [(4,), (4, 3)], "d_a = d_y.sum(axis=(0, 1))"),
    ("a + b", [(3,), (4, 3)], "d_a = d_y.sum(axis=0)"),
    ("a * b", [(4, 1), (4, 3)], "d_a = (d_y * b).sum(axis=1, keepdims=True)"),
    ("b - a", [(4, 1), (2, 4, 3)], None),
    ("a / b", [(), (2, 3)], "d_a = (d_y / b).sum()"),
    ("a * a", [(2,)], "d_a += d_y * a"),
    ("a * -0.5", [(2,)], "d_a = d_y * (-0.5)"),
    ("a ** 2", [(2,)], "d_a = d_y * 2 * a"),
    ("a ** 3", [()], "d_a = d_y * 3 * a ** 2"),
    ("a ** 0.3", [(2,)], "d_a = d_y * 0.3 * a ** -0.7"),
    ("a ** 0", [(2,)], None),
    ("a ** 1", [(2,)], None),
    ("a ** b", [(2,), (2,)], "d_a = d_y * b * a ** (b - 1)"),
    ("mg.tanh(a)", [(2,)], "d_a = d_y * (1 - y * y)"),
    ("mg.relu(a)", [(2,)], "d_a = d_y * (y > 0)"),
    ("mg.gelu(a)", [(2,)], None),
    ("mg.sigmoid(a)", [(2,)], None),
    ("mg.sign(a)", [(2,)], None),
    ("mg.maximum(a, b)", [(2, 3), (3,)], None),
    ("a.sum()", [(2, 3)], "d_a = broadcast_to(d_y, (2, 3))"),
    ("a.sum(axis=(0, -1))", [(2, 3, 4)], None),
    ("a.mean(axis=1)", [(3, 3)], "d_a = broadcast_to(d_y[:, None] / 3, (3, 3))"),
    ("a.mean(axis=1, keepdims=True)", [(3, 3)], None),
    ("a.var(axis=1, ddof=1)", [(3, 3)], None),
    ("a.max(axis=1)", [(3, 3)], "d_a = d_y[:, None] * (a == y[:, None])"),
    ("mg.logsumexp(a, 1)", [(3, 3)], None),
    ("mg.softmax(a, -1)", [(3, 3)], "d_a = (d_y - (d_y * y).sum(axis=-1, keepdims=True)) * y"),
    ("mg.log_softmax(a, 0)", [(3, 3)], None),
    ("nn.LayerNorm(3, elementwise_affine=False)(a)", [(3, 3)], None),
    (
        "mg.cross_entropy(a, ids)",
        [(3, 4)],
        "d_a = d_y * (softmax(a, axis=1) - one_hot(ids, 4)) / 3",
    ),
    ("mg.cross_entropy(a, some)", [(3, 4)], None),
    ("mg.cross_entropy(a, ids, reduction='none')", [(3, 3)], None),
    ("mg.mse_loss(a, b)", [(3, 2), (3, 2)], "d_a = d_y * 2 * (a - b) / 6"),
    ("mg.binary_cross_entropy_with_logits(a, 0.25)", [(3,)], None),
    ("a.reshape(6)", [(2, 3)], "d_a = d_y.reshape((2, 3))"),
    ("a.T", [(2, 3)], "d_a = d_y.T"),
    ("a.transpose(1, 2, 0)", [(2, 2, 2)], None),
    ("a[1, ::2]", [(2, 3)], "d_a[1, ::2] = d_y  # 0 elsewhere"),
    ("a[ids]", [(3, 2)], "np.add.at(d_a, ids, d_y)  # into zeros"),
    ("a[:, ids]", [(2, 3)], None),
    ("mg.embedding(a, ids)", [(3, 2)], None),
    ("mg.concatenate([b, a], -1)", [(2, 3), (2, 1)], "d_a = d_y[:, 1:4]"),
    ("mg.stack([a, b], 1)", [(2,), (2,)], None),
    ("mg.einsum('ij,jk->ki', a, b)", [(2, 3), (3, 4)], None),
    ("mg.linalg.inv(a)", [(2, 2)], None),
]


@pytest.mark.parametrize(("expression", "shapes", "reads"), CASES)
def test_a_headline_is_a_program_that_gives_the_engines_gradient(expression, shapes, reads):
    leaves = {n: leaf(RANDOM.uniform(0.5, 2, s), n) for n, s in zip("ab", shapes, strict=False)}
    tensors = leaves | {"ids": IDS, "some": SOME}
    y = eval(expression, {"mg": mg, "nn": nn, "linear": linear, "np": np, **tensors})
    seed = RANDOM.normal(size=y.shape)
    lines = [line for line in headlines(y, seed) if "np.ones" not in expression or "d_a" in line]
    scope = PLAIN | {name: x.data for name, x in (tensors | {"y": y}).items()} | {"d_y": seed}
    scope |= {f"d_{name}": np.zeros(x.shape) for name, x in leaves.items()}
    exec("\n".join(lines), scope)
    for name, x in leaves.items():
        if any(f"d_{name}" in line for line in lines) or name == "a":
            (expected,) = mg.grad(y, x, seed, retain_graph=True)
            assert np.shape(scope[f"d_{name}"]) == x.shape
            np.testing.assert_allclose(scope[f"d_{name}"], expected.data, rtol=1e-6, atol=1e-12)
    assert reads is None or reads in lines


def test_each_textbook_form_belongs_to_one_rule_and_reads_what_that_reads():
    rules = {rule.function for op in mg.autograd.define.OPS.values() for rule in op.rules}
    sources = [source for source in map(textbook.source_of, rules) if source.built_in]
    for name in (*textbook.FORMS, *textbook.JOININGS):
        (source,) = (each for each in sources if each.name == name)
        wanted = inspect.signature(source.form).parameters.values() if source.form else ()
        needed = {each.name for each in wanted if each.default is each.empty}
        assert needed <= {source.gradient_name, "position", *source.reads}, name


def test_a_rule_with_no_textbook_form_gets_a_true_headline(monkeypatch):
    monkeypatch.setattr(textbook, "FORMS", {})
    monkeypatch.setattr(textbook, "JOININGS", {})
    a = leaf(np.ones((2, 2)))
    y = mg.tanh(a)
    assert headlines(y, np.ones((2, 2))) == ["d_a = d_y * (1 - y * y)"]
    y = mg.split(a, 1)[0]
    assert headlines(y, np.ones((2, 2))) == ["d_a = split_x(d_y, …)"]


def tanh(x):
    return mg.tanh(4 * x)


@pytest.mark.parametrize("shape", [(), (2,), (9, 9)])
@pytest.mark.parametrize("whose", ["global", "closure", "renamed", "minigrad"])
def test_a_users_function_is_not_taken_for_ours_by_its_name(whose, shape):
    def sigmoid(x):
        return mg.sigmoid(4 * x)

    sin, exp = mg.cos, mg.exp

    def of_global(g, x):
        return g * tanh(x)

    def of_closure(g, x):
        return g * sigmoid(x)

    def of_renamed(g, x):
        return g * sin(x)

    def of_minigrad(g, x):
        return g * exp(x)

    @mg.define_op
    def soft(xp, x):
        return x + 1

    soft.rule("x")(locals()[f"of_{whose}"])
    try:
        step = recorded(soft(leaf(np.full(shape, 0.5))), np.ones(shape))["steps"][1]
    finally:
        del mg.autograd.define.OPS[soft.name]
    (sent,) = step["sent"]
    assert "engine" not in str(step)
    # Otherwise an element is worked from its slope, which the real rule gave.
    calls = re.search(r"[a-z]\(", sent.get("example", {}).get("arithmetic", ""))
    worked = sent.get("equals") == "=" or bool(calls)
    assert worked == (whose == "minigrad")


def test_only_a_gap_of_that_size_is_called_rounding():
    a, b = np.float32(1), np.float32(1e-9)
    assert "rounding" in work_out("a + b - a", {"a": a, "b": b}, a + b - a).equals
    assert work_out("a + a", {"a": a}, 3 * a).equals == "= 2, but the engine's result is"


def test_a_name_that_is_an_expression_is_bracketed_and_so_is_its_gradient():
    a, b, w = leaf(1.0), leaf(2.0), leaf(3.0, "blocks.0.w")
    y = (a + b) * w
    assert headlines(y)[:2] == [
        "grad[a + b] = d_y * blocks.0.w",
        "grad[blocks.0.w] = d_y * (a + b)",
    ]


def test_two_boxes_with_one_name_are_told_apart():
    y = leaf(1.0, "w") * leaf(2.0, "w")
    first, second = headlines(y)
    assert first.split()[0] != second.split()[0]


def test_a_rule_with_no_short_form_is_called_by_its_name():
    x = leaf(np.ones((1, 1, 2, 2)))
    y = mg.max_pool2d(x, 2)
    assert headlines(y) == ["d_x = max_pool2d_x(d_y, …)"]


def test_a_users_rule_is_read_even_if_minigrad_has_one_of_that_name():
    @mg.define_op
    def leaky(xp, x, *, slope):
        return xp.where(x > 0, x, slope * x)

    @leaky.rule("x")
    def relu_x(g: mg.Tensor, x, slope: float) -> mg.Tensor:
        return mg.where(x > 0, g, slope * g)

    x = leaf(-1.0)
    try:
        y = leaky(x, slope=0.1)
        assert headlines(y) == ["d_x = mg.where(x > 0, d_y, 0.1 * d_y)"]
        assert "def relu_x(g, x, slope):" in recorded(y)["rules"][0]
    finally:
        del mg.autograd.define.OPS[leaky.name]


def equations(recording):
    """Every equation between numbers that the panel or a verdict shows."""
    values = recording["values"]
    for step in recording["steps"][1:]:
        for each in step["sent"]:
            if "numbers" in each:
                yield f"{each['numbers']} {each['equals']} {values[each['gradient']]['text']}"
            yield each.get("example", {}).get("arithmetic", "")
        yield from (each["sum"] for each in step["ledgers"] if "…" not in each["sum"])
        yield step.get("question", {}).get("working", "")
        if "leaf" in step and "equals" not in step["leaf"]:
            parts = (values[step["leaf"][part]] for part in ("earlier", "this_pass", "total"))
            for a, b, total in zip(
                *(np.ravel(part.get("cells", [])) for part in parts), strict=True
            ):
                yield f"{a} + {b} = {total}"


def random_loss(random, shape, dtype):
    square = shape[-1:] * 2
    pool = [leaf(random.normal(0, 2, s).astype(dtype)) for s in (shape, shape[-1:], shape)]
    w = leaf(random.normal(size=square).astype(dtype))
    steps = [
        lambda a, b: mg.tanh(a * b),
        lambda a, b: mg.sigmoid(a * 3) - b,
        lambda a, b: a / (1 + b**2),
        lambda a, b: mg.relu(a) * b + a * 1.001 - a,
        lambda a, b: mg.softmax(a @ w, -1) * b if shape else mg.sin(a) * b,
    ]
    for _ in range(5):
        a, b = (pool[i] for i in random.integers(len(pool), size=2))
        pool.append(steps[random.integers(len(steps))](a, b))
    return (pool[-1] + pool[-2]).mean()


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("shape", [(), (2, 3), (5, 4)])
def test_every_equation_is_true_as_written(shape, dtype):
    random, count = np.random.default_rng(1), 0
    for _ in range(6):
        loss = random_loss(random, shape, dtype)
        (loss * -0.999).backward(retain_graph=True)  # so that the leaves' sums nearly cancel
        for equation in filter(re.compile(" [=≈] ").search, equations(recorded(loss))):
            left, right = equation.partition(", which the engine")[0].split(" = ")
            assert format_number(float(eval(left, dict(PLAIN)))) == right, equation
            assert "engine" not in equation or dtype == "float32"
            count += 1
    assert count > 40


def test_the_real_rule_run_on_the_digits_on_show_gives_an_answer_that_is_taken():
    random, far_off = np.random.default_rng(2), 0
    for shape in [(), (2, 3)] * 12:
        recording = recorded(random_loss(random, shape, "float64"))

        def read(number, values=recording["values"]):
            return np.array(eval(values[number]["text"]), float)

        for step in (each for each in recording["steps"] if "question" in each):
            question, sent = step["question"], step["sent"][step["question"]["sent"]]
            rule = next(
                r for r in mg.autograd.define.OPS[step["op"]].rules if r.input == sent["input"]
            )
            shown = {
                each["name"]: read(each["value"]) if "value" in each else eval(each["text"])
                for each in step["arguments"]
            }
            g = read(step["received"][0]["gradient"])
            worked = np.asarray(rule.function(g, *map(shown.get, rule.parameters)))
            worked = worked.sum(axis=tuple(range(worked.ndim - read(sent["gradient"]).ndim)))
            typed = worked[tuple(map(int, re.findall(r"\d+", question["place"])))]
            assert typed == pytest.approx(float(question["by_hand"]), rel=1e-6, abs=1e-12)
            far_off += typed != pytest.approx(float(question["value"]), rel=0.01)
    assert far_off  # or this would prove nothing


def test_digits_are_added_only_where_they_are_needed():
    v = mg.tanh(leaf(2.0) * 2)
    shown = {each.get("numbers") for s in recorded(v * v + v)["steps"][1:] for each in s["sent"]}
    assert {"1 * 0.9993", "2.9987 * (1 - 0.99933 * 0.99933)"} <= shown


@pytest.mark.parametrize("rows", [2, 9])
def test_pytorchs_headlines_undo_broadcasting_too(rows):
    torch = pytest.importorskip("torch")
    shapes = {"x": (rows, 3), "w": (3, 2), "b": (2,), "k": (1, 2), "v": (2, 1)}
    x, w, b, k, v = (
        torch.tensor(RANDOM.normal(size=s), requires_grad=True) for s in shapes.values()
    )
    z = torch.addmm(b, x, w)
    h = z * k
    out = h @ v
    y = out.mean()
    tensors = {"x": x, "w": w, "b": b, "k": k, "v": v, "z": z, "h": h}
    scope = PLAIN | {name: each.detach().numpy() for name, each in tensors.items()} | {"d_y": 1.0}
    exec("\n".join(headlines(y)), scope)
    y.backward()
    for name in shapes:
        np.testing.assert_allclose(scope[f"d_{name}"], tensors[name].grad.numpy(), strict=True)
