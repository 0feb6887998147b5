"""The maths of a step is true: its tree, worked out as it reads, gives the engine's gradient."""

import math
import operator
import runpy
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg
from minigrad import viz
from minigrad.ops.gelu import gelu_slope
from minigrad.viz.model.expressions import FUNCTIONS
from minigrad.viz.model.graph import FOLDABLE
from minigrad.viz.model.maths import LOCAL, MATMUL, children, equations_in, row
from minigrad.viz.read import read_graph
from minigrad.viz.render.notation import as_plain, plain_lines
from minigrad.viz.widgets.headlines import Headlines

OPS_TESTS = runpy.run_path(str(Path(__file__).parents[1] / "ops" / "test_every_op.py"))
CORE = {"mrow", "mi", "mn", "mo", "mtext", "mfrac", "msub", "msup", "msqrt", "munder"}

# From the loosest to the tightest, as a student reads them.
LEVELS = [
    {" or ": np.logical_or, " and ": np.logical_and},
    {"<": np.less, ">": np.greater, "≤": np.less_equal, "≥": np.greater_equal},
    {"=": np.equal, "≠": np.not_equal},
    {"+": operator.add, "−": operator.sub},
    {"·": operator.mul, "⊙": operator.mul, "×": operator.mul, "⊗": np.outer},
    {MATMUL: operator.matmul},
]
CALLS = FUNCTIONS | {"ln": np.log, "max": np.maximum, "min": np.minimum, "solve": np.linalg.solve}
CALLS["gelu′"] = lambda x, how="none": gelu_slope(mg.tensor(x), approximate=how).data


def value_of(tree, names):
    """It knows nothing of the expression that the tree came from."""
    tag, parts = tree[0], children(tree)
    values = (value_of(part, names) for part in parts)
    if (text := as_plain(tree)) in names:
        return names[text]
    if tag == "mn":
        return math.inf if text == "∞" else float(text)
    if tag == "mfrac":
        return np.divide(*values)
    if tag == "msqrt":
        return np.sqrt(*values)
    if tag == "msup":
        base = value_of(parts[0], names)
        return base.mT if parts[1] == ["mo", "⊤"] else np.power(base, value_of(parts[1], names))
    if tag == "msub":
        assert parts[0] == ["mn", "𝟏"]
        return np.ones([*map(int, parts[1][1].split("×"))])
    assert tag == "mrow", tree
    return row_value(parts, names)


def row_value(parts, names):
    first, last = parts[0], parts[-1]
    if len(parts) == 1:
        return value_of(first, names)
    if first in (["mo", "("], ["mo", "["], ["mo", "|"]):
        inner = value_of(parts[1], names)
        return {"(": inner, "[": 1.0 * (inner != 0), "|": abs(inner)}[first[1]]
    if parts[1] == ["mtext", " if "]:
        return np.where(*(value_of(parts[at], names) for at in (2, 0, 4)))
    for signs in LEVELS:
        for at in range(len(parts) - 2, 0, -1):
            if parts[at][0] in ("mo", "mtext") and parts[at][1] in signs:
                sides = row_value(parts[:at], names), row_value(parts[at + 1 :], names)
                assert parts[at][1] != "·" or min(map(np.ndim, sides)) == 0 or "∑" in str(parts)
                return signs[parts[at][1]](*sides)
    if first == ["mo", "−"]:
        return -1.0 * value_of(last, names)
    if last[0] == "mtext":
        return eval(f"x{last[1]}", {"x": np.asarray(value_of(first, names))})
    head, setting = (first[1], first[2][1]) if first[0] in ("msub", "munder") else (first, "")
    axis = {"axis": eval(setting[5:])} if setting.startswith("axis ") else {}
    if head[1] == "∑":
        return np.sum(value_of(last, names), **axis, keepdims=bool(axis))
    inputs = [value_of(each, names) for each in children(last[2])[::2]]
    if head[1] in ("mean", "var"):
        return getattr(np, head[1])(*inputs, **axis, keepdims=True)
    if head[1] == "einsum":
        return np.einsum(setting, *inputs)
    settings = [] if axis else [*eval(f"[{setting.removeprefix('approximate')}]")]
    if head[1] in ("reshape", "transpose"):
        return getattr(np, head[1])(*inputs, settings)
    axis = axis or ({"axis": None} if head[1] == "softmax" and not settings else {})
    return (CALLS.get(head[1]) or getattr(np, head[1]))(*inputs, *settings, **axis)


def subtrees(tree):
    yield tree
    for child in children(tree):
        yield from () if isinstance(child, str) else subtrees(child)


def contributions(loss, seed=None):
    """Each one's tree, its gradient, and what each symbol in it stands for."""
    reader = read_graph(loss, FOLDABLE)
    for number, box in enumerate(reader.graph.boxes):
        box.name = box.name if box.kind == "number" else f"v{number}"
    backward = reader.backward(seed)
    headlines = Headlines(reader.graph, backward.expected, backward.seed)
    real = (box for box in reader.graph.boxes if box.is_leaf or box.kind == "result")
    values = {box.name: x.array for box in real if (x := reader.value(box))}
    for step in backward.steps:
        top = as_plain(headlines.loss)
        came = {f"∂{top}/∂{reader.boxes[box].name}": g.array for box, g in step.received.items()}
        for sent in (sent for sent in step.sent if not sent.gradient.is_none):
            formula = step.formula(sent)
            own = {name: x for name, x in (formula.names if formula else {}).items() if name != "g"}
            names = own | values | came | {"π": math.pi, "∞": math.inf}
            yield headlines.maths(step, sent, formula), sent.gradient.array, names


def check(tree, gradient, names):
    """Whether it has a concrete form, which must then be true."""
    assert {each[0] for each in subtrees(tree)} <= CORE
    equations, _ = equations_in(tree)
    if as_plain(equations[-1][0]).startswith("so (∂"):
        return False  # it names places
    concrete = equations[-1][-1]
    if len(equations) == 1 and (len(equations[0]) < 3 or concrete[1] != ["mo", "="]):
        return False
    found = np.asarray(value_of(concrete[2], names))
    assert found.size in (1, gradient.size)
    assert np.squeeze(found).shape in ((), np.squeeze(gradient).shape)
    np.testing.assert_allclose(*np.broadcast_arrays(found.ravel(), gradient.ravel()), 1e-5, 1e-6)
    # The gradient is arbitrary, so a factor that does not depend on it is the slope.
    for local in (each for each in subtrees(concrete) if each[1] == LOCAL):
        assert "∂" not in as_plain(local) and MATMUL not in str(local[2:])
    return True


def test_the_maths_of_every_op_gives_the_engines_gradient():
    random, written = np.random.default_rng(0), set()
    for name, cases in OPS_TESTS["TABLE"].items():
        for case in cases:
            leaves = [mg.tensor(x, requires_grad=True) for x in OPS_TESTS["arrays_for"](case)]
            for y in OPS_TESTS["as_list"](case.f(*leaves))[:1]:
                if getattr(y, "requires_grad", False) and y.size:
                    for each in contributions(y, random.normal(size=y.shape).astype(y.dtype)):
                        try:
                            written |= {name} if check(*each) else set()
                        except Exception as error:
                            raise AssertionError(f"{name}: {plain_lines(each[0])}") from error
    assert len(written) > 80 and {"matmul", "softmax", "normalize", "cross_entropy"} <= written


def test_pytorchs_maths_is_true_too():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    x, w, b = (torch.randn(s, requires_grad=True) for s in [(4, 3), (3, 2), (2,)])
    h = torch.addmm(b, x, w).tanh()
    loss = (h.softmax(-1) * b - h**2).mean()
    assert sum(check(*each) for each in contributions(loss)) >= 10


def leaf(data, name):
    return mg.tensor(data, requires_grad=True, name=name)


def first_step(expression, **shapes):
    leaves = {name: leaf(np.ones(shape), name) for name, shape in shapes.items()}
    h = eval(expression, {"mg": mg, **leaves})
    h.name = "h"
    loss = h.sum()
    loss.name = "L"
    return viz.stepper(loss)._recording["steps"][2]["sent"][0]["maths"]


GENERAL = "∂L/∂xᵢ = ∑ⱼ ∂L/∂hⱼ · ∂hⱼ/∂xᵢ"


@pytest.mark.parametrize(
    ("expression", "shapes", "reads", "local"),
    [
        ("mg.tanh(x)", {"x": ()}, "∂L/∂x = ∂L/∂h · ∂h/∂x = ∂L/∂h · (1 − h²)", "(1 − h²)"),
        ("mg.cos(x)", {"x": (2,)}, "so ∂L/∂x = ∂L/∂h ⊙ (−sin(x))", "(−sin(x))"),
        ("x / b", {"x": (3,), "b": (2, 3)}, "so ∂L/∂x = ∑_(axis 0) (∂L/∂h ⊙ 1/b)", "1/b"),
        ("x * x", {"x": ()}, "∂L/∂x += ∂L/∂h · (∂h/∂x)_(use 1) = ∂L/∂h · x", "x"),
        ("x @ W", {"x": (2, 3), "W": (3, 3)}, "so ∂L/∂x = (∂L/∂h) Wᵀ", "∂hⱼ/∂xᵢ"),
        ("x @ v", {"x": (2, 3), "v": (3,)}, "so ∂L/∂x = ∂L/∂h ⊗ v", "∂hⱼ/∂xᵢ"),
        ("x[1:]", {"x": (3,)}, "so (∂L/∂x)[1:] = ∂L/∂h", "∂hⱼ/∂xᵢ"),
        ("mg.conv2d(x, k)", {"x": (1, 1, 3, 3), "k": (1, 1, 2, 2)}, GENERAL, "∂hⱼ/∂xᵢ"),
    ],
)
def test_how_it_reads_and_what_is_marked_as_local(expression, shapes, reads, local):
    tree = first_step(expression, **shapes)
    assert plain_lines(tree)[0][-1] == reads
    assert [as_plain(each) for each in subtrees(tree) if each[1] == LOCAL][-1] == local


def test_a_users_rule_is_not_called_a_derivative():
    @mg.define_op
    def through(xp, x):
        return xp.sign(x)

    through.rule("x")(lambda g: g)
    try:
        loss = through(leaf([1.0], "x")).sum()
        (sent,) = viz.stepper(loss)._recording["steps"][2]["sent"]
    finally:
        del mg.autograd.define.OPS[through.name]
    assert len(plain_lines(sent["maths"])[0]) == 1


@pytest.mark.parametrize(
    ("shape", "seed", "remark"),
    [((), 2.0, "L is seed * v1"), ((2,), np.ones(2), "L is the sum of seed * v1")],
)
def test_with_a_seed_it_is_not_the_output_that_is_differentiated(shape, seed, remark):
    ((tree, *_),) = contributions(mg.exp(leaf(np.ones(shape), "x")), seed)
    lines, remarks = plain_lines(tree)
    assert lines[0].startswith("∂L/∂v0") and remarks == [remark]


def test_a_long_name_gives_way_to_a_short_one_that_is_free():
    u, w = leaf(1.0, "u"), leaf(2.0, "blocks.0.attention.weight")
    loss = mg.exp(w * u)
    tree = viz.stepper(loss)._recording["steps"][2]["sent"][0]["maths"]
    lines, remarks = plain_lines(tree)
    assert lines == ["∂loss/∂u' = ∂loss/∂(w * u) · ∂(w * u)/∂u' = ∂loss/∂(w * u) · u"]
    assert remarks == ["u' is blocks.0.attention.weight"]
    assert max(len(as_plain(row(part))) for part in children(tree)) < 40


def test_a_short_name_means_one_value_throughout_a_step():
    loss = leaf(1.0, "the.first.long.weight") * leaf(2.0, "the.second.long.weight")
    first, second = viz.stepper(loss)._recording["steps"][1]["sent"]
    assert {*plain_lines(first["maths"])[1]} == {*plain_lines(second["maths"])[1]} != set()
