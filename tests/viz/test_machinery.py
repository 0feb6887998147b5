"""Accumulators, sparse rows, frames and users' own ops, in the picture and in the stepper."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from records import record_graph

import minigrad as mg
from minigrad import viz
from minigrad.viz.read.minigrad.lending import summarise
from minigrad.viz.widgets.bundle import script


def leaf(data, name=None):
    return mg.tensor(data, requires_grad=True, name=name)


def recording(loss):
    return json.loads(json.dumps(viz.stepper(loss)._recording, allow_nan=False))


def ledgers(loss, name):
    data = recording(loss)
    every = [ledger for step in data["steps"][1:] for ledger in step["ledgers"]]
    return [ledger for ledger in every if data["names"][ledger["box"]] == name]


def words(loss, **options):
    return list(ElementTree.fromstring(viz.draw(loss, **options).svg).itertext())


def path(graph, box):
    frames, titles, frame = {each.id: each for each in graph.frames}, [], box.frame
    while frame:
        titles.insert(0, frames[frame].title)
        frame = frames[frame].parent
    return titles


def shared():
    b = leaf(6.0, "b")
    return b * b + b


def branch():
    def double(x, y):
        return x * 2

    return mg.cond(True, double, lambda x, y: y.sum(), (leaf(2.0, "x"), leaf([1.0, 2.0], "y")))


def looped():
    def body(i, h, states):
        h = mg.cond(i == 0, mg.sin, mg.exp, (h,))
        return i + 1, h, states.write(i, h)

    _, _, states = mg.while_loop(lambda i, *_: i < 2, body, (0, leaf(1.0), mg.TensorArray()))
    return mg.cond(False, lambda a: a, lambda a: a, (states,)).stack().sum()


def looked_up():
    return mg.embedding(leaf(np.ones((1000, 2)), "table"), [7, 420, 7], sparse=True).sum()


def checkpointed():
    return mg.checkpoint(lambda x: mg.exp(x) * 2, leaf(1.0))


def repaired():
    x = leaf([-1.0, 4.0])
    return mg.sqrt(mg.where(x > 0, x, 0)).sum()


def test_the_eager_ledger_tells_borrowed_from_owned():
    first, last = ledgers(shared(), "b")
    assert (first["sum"], first["held"]) == ("1", False)
    assert [each["owned"] for each in last["arrivals"]] == [False, True, True]
    assert last["order"] == ["#1", "#2", "#3"]


def test_the_sorted_ledger_has_no_sum_until_it_is_complete():
    with mg.use_accumulator("sorted"):
        first, last = ledgers(shared(), "b")
    assert first["held"] and first["order"] == []
    assert last["sum"] == "1 + 6 + 6 = 13"


@pytest.mark.parametrize(("kind", "order"), [("eager", ["#1", "#2"]), ("sorted", ["#2", "#1"])])
def test_the_order_of_addition_is_the_accumulators_own(kind, order):
    both = mg.define_op(lambda x, y: x + y)
    both.rule("x", overwrites=True)(lambda g: g * 2)  # so it runs after the rule for y
    both.rule("y")(lambda g: g * 3)
    a = leaf(1.0, "a")
    try:
        with mg.use_accumulator(kind):
            assert ledgers(both(a, a), "a")[-1]["order"] == order
    finally:
        del mg.autograd.define.OPS[both.name]


def test_sparse_rows_show_before_and_after_merging_at_any_height():
    tables = summarise(mg.SparseRows([7, 2, 7], [[1.0], [2.0], [4.0]], 10**12))["rows"]
    sent, merged = ([(x["row"], x["text"], x["note"]) for x in t["lines"]] for t in tables.values())
    assert sent == [("7", "1", "repeat"), ("2", "2", ""), ("7", "4", "repeat")]
    assert merged == [
        ("0 to 1", "0", ""),
        ("2", "2", ""),
        ("3 to 6", "0", ""),
        ("7", "5", "sum of 2"),
        ("8 to 999999999999", "0", ""),
    ]


@pytest.mark.parametrize("rows", [[], [1], list(range(500))])
def test_a_sparse_gradient_is_drawn_in_a_few_lines(rows):
    loss = mg.embedding(leaf(np.ones((500, 6))), rows, sparse=True).sum()
    loss.backward()
    drawn = words(loss)
    assert f"merged: {len(rows)} of 500 rows" in drawn and len(drawn) < 100


def test_the_arm_that_did_not_run_is_a_ghost_and_the_operands_get_zeros():
    graph, _ = record_graph(branch())
    (ghost,) = [box for box in graph.boxes if box.kind == "ghost"]
    assert (ghost.name, path(graph, ghost)) == ("false arm", ["cond is True"])
    (result,) = [e.target for e in graph.edges if e.source == ghost.id]
    zeros = [(e.target, e.broadcast) for e in graph.edges if "zero" in e.broadcast]
    assert zeros == [(result, "zero"), (result, "zeros (2,)")]  # round the arm, not through it


def test_every_edge_that_the_stepper_lights_for_a_cond_is_in_the_picture():
    data = recording(branch())
    for sent in data["steps"][1]["sent"]:
        assert f'data-edge="{sent["edges"][0]}"' in data["views"][0]["picture"]


def test_frames_nest_and_an_array_is_a_row_of_slots():
    graph, _ = record_graph(looped())
    (exp,) = [box for box in graph.boxes if box.op == "exp"]
    assert path(graph, exp) == ["while_loop", "turn 1", "cond is False"]
    rows = [(b.slots.verb, [state for _, state in b.slots.cells]) for b in graph.boxes if b.slots]
    assert rows == [
        ("write", ["used", "empty"]),
        ("write", ["written", "used"]),
        ("read", ["used", "written"]),
        ("read", ["written", "used"]),
    ]
    assert [box.value for box in graph.boxes if box.kind == "token"] == [None, None]
    assert viz.draw(looped()).source == viz.draw(looped()).source


def test_frames_past_the_depth_limit_say_so():
    def nest(depth, x):
        return mg.checkpoint(nest, depth - 1, x) if depth else mg.exp(x)

    assert any("deeper frames are not drawn" in line for line in words(nest(30, leaf(1.0))))


def test_a_checkpoints_values_are_recomputed_even_after_stepping_and_freed_after_backward():
    loss = checkpointed()
    assert recording(loss)["steps"][2]["arguments"][0]["recomputed"]
    assert "recomputed exp(x): 8 B, v0" in words(loss, saved=True)
    loss.backward()
    assert "freed exp(x): 8 B, v0" in words(loss, saved=True)


def test_higher_orders_are_grouped_by_rule_and_named_in_words():
    x = leaf(2.0)
    h = mg.sin(x)
    (first,) = mg.grad(h * h, x, create_graph=True)
    (second,) = mg.grad(first, x, create_graph=True)
    drawn = words(second)
    assert {"order 1", "order 2", "rule of sin (h)"} <= set(drawn)
    assert " order 2: made by a backward pass through order 1" in drawn


@pytest.mark.parametrize("has_source", [True, False])
def test_a_users_op_draws_and_steps(has_source):
    cube = mg.define_op(name="<b>cube")(lambda x: x**3)
    rule = (lambda g, x: 3 * g * x**2) if has_source else eval("lambda g, x: 3 * g * x**2")
    cube.rule("x")(rule)
    try:
        loss = cube(leaf(2.0))
        data = recording(loss)
    finally:
        del mg.autograd.define.OPS[cube.name]
    assert "<b>cube" in words(loss)
    assert data["values"][data["steps"][-1]["leaf"]["total"]]["text"] == "12"
    assert ("lambda g, x" in data["rules"][0]) == has_source


def test_an_infinity_that_is_discarded_is_a_note():
    steps = recording(repaired())["steps"]
    assert [step["op"] for step in steps if "warning" in step] == ["sqrt"]
    assert steps[-1]["kind"] == "leaf" and "failure" not in steps[-1]


def test_the_failure_is_the_infinity_that_reaches_a_leaf():
    steps = recording(leaf(0.0) ** 0.5 + repaired())["steps"]
    assert [step["op"] for step in steps if "warning" in step] == ["sqrt"]
    assert steps[-1]["op"] == "power" and "inf" in steps[-1]["failure"]["title"]


def test_the_steppers_picture_is_laid_out_for_its_pane():
    loss = mg.exp(mg.sin(mg.cos(mg.tanh(leaf(1.0)))))
    assert int(ElementTree.fromstring(recording(loss)["views"][0]["picture"]).get("width")) <= 500


@pytest.mark.parametrize(
    ("make", "expected"),
    [
        (shared, "added #1 + #2 + #3"),
        (branch, "ran the true arm (double)"),
        (looped, "while_loop › turn 1"),
        (looked_up, "sum of 2"),
        (checkpointed, "recomputed"),
        (repaired, "reaches no leaf"),
    ],
)
def test_the_browser_explains_every_step(page, make, expected):
    walk = f"""
        const recording = {json.dumps(recording(make()))};
        const player = mount(document.body, recording);
        window.told = recording.steps.map((_, index) => {{
            player.show(index);
            return document.querySelector(".mg-panel").textContent;
        }}).join();"""
    page.add_script_tag(type="module", content=script("backward/player.js") + walk)
    told = page.wait_for_function("window.told").json_value()
    assert expected in told and "undefined" not in told


def test_a_long_loops_writes_are_repeated_beside_their_reads():
    assert words(mg.TensorArray([leaf(1.0) for _ in range(13)]).stack()).count("again") == 13
