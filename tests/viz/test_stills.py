import gc
import re
import weakref
from xml.etree import ElementTree

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, viz
from minigrad.viz.render.svg import hover_areas, size_of
from minigrad.viz.widgets import views


def leaf(value, name=None):
    return mg.tensor(value, requires_grad=True, name=name)


def shared():
    a = leaf(2.0, "a")
    b = 3 * a
    return b * b + b


def network():
    random = np.random.default_rng(0)
    w, b, v = (leaf(random.normal(size=shape)) for shape in [(3, 6), (6,), (6, 40)])
    return ((leaf(random.normal(size=(2, 3)) * 1e-5) @ w + b).tanh() @ v).mean()


def loop():
    w, y = leaf(0.9, "w"), leaf(1.0)
    for _ in range(40):
        y = mg.tanh(y * w)
    return y


def program():
    w = leaf([1.0, 2.0])
    return viz.stepper(mg.capture(lambda w: mg.grad((w * w).sum(), w), w), inputs=(w,))


@pytest.fixture
def still(tmp_path):
    def saved(stepper, index):
        stepper.index = index
        stepper.save(tmp_path / "step.svg")
        return (tmp_path / "step.svg").read_text("utf-8")

    return saved


def words(svg, mark=None):
    """All the text, or that of each element with this mark."""
    root = ElementTree.fromstring(svg)
    parts = root.iterfind(f".//*[@{mark}]") if mark else [root]
    return [" ".join(t.text for t in part.iterfind(".//{*}text")).strip() for part in parts]


def test_a_step_has_its_states_counts_gradients_and_what_is_sent(still):
    stepper = viz.stepper(shared())
    first, second = still(stepper, 1), still(stepper, 2)
    assert "○ 1 of 3 b multiply value 6 grad 1" in words(first, "data-box")
    assert sorted(filter(None, words(second, "data-edge"))) == ["6", "6"]
    assert "● ready b multiply value 6 grad 13" in words(second, "data-box")
    assert "○ 0 of 1 a leaf value 2 grad not yet" in words(second, "data-box")
    assert re.match(r"Step 2 of 4: b \* b ∂L/∂b .*✓ done", words(second)[0])
    assert words(second)[0].count("▶ running") == 1


@pytest.mark.parametrize(("build", "direction"), [(shared, "LR"), (network, "TB")])
def test_boxes_never_move(build, direction, still):
    stepper = viz.stepper(build(), view="backward", direction=direction)
    files = [still(stepper, index) for index in range(len(stepper._recording["steps"]))]
    assert len(set(files)) == len(files)
    assert len({(size_of(svg), *hover_areas(svg)) for svg in files}) == 1


def test_a_step_inside_a_fold_is_drawn_in_its_own_view(still):
    svg = still(viz.stepper(loop()), 30)
    (running,) = [box for box in words(svg, "data-box") if "running" in box]
    assert "multiply" in running and re.search(r"in turns 21 to 30 . turn 2\d", words(svg)[0])
    assert len(list(filter(None, words(svg, "data-edge")))) == 2


def test_a_failure_is_in_the_caption(still):
    svg = still(viz.stepper(mg.sqrt(leaf(0.0, "x"))), -1)
    assert "The gradient for x is inf." in words(svg)[0] and "✕ failed" in words(svg)[0]


def test_a_programs_step_marks_its_line_and_moves_no_row(still):
    stepper = program()
    files = [still(stepper, index) for index in range(len(stepper._recording["steps"]))]
    assert "the inputs" in words(files[0])[0] and "▶" not in files[0]
    assert "= [2, 4]" in words(files[-1])[0] and "▶" in files[-1]
    assert len({(size_of(svg), *re.findall('points="(.*?)"', svg)) for svg in files}) == 1


@pytest.mark.parametrize("build", [lambda: viz.stepper(network()), program])
@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("pdf", b"%PDF")])
def test_a_step_saves_in_every_format(build, suffix, start, tmp_path):
    stepper = build()
    stepper.index = 3
    stepper.save(tmp_path / f"step.{suffix}")
    assert (tmp_path / f"step.{suffix}").read_bytes().startswith(start)


def test_a_stepper_that_can_save_its_steps_keeps_no_graph_alive(still):
    def hook(g):
        return g

    loss, node = loop(), weakref.ref(hook)
    loss.register_hook(hook)
    stepper = viz.stepper(loss)
    del hook
    assert node() is not None
    del loss
    gc.collect()
    assert node() is None and "Step 5" in still(stepper, 5)


def test_without_values_a_step_has_names_in_place_of_numbers(still):
    stepper = viz.stepper(shared(), values=False)
    svg = still(stepper, 2)
    assert list(filter(None, words(svg, "data-edge"))) == ["part of d_b"] * 2
    assert "● ready b multiply" in words(svg, "data-box")
    assert "d_a is the gradient of" in words(svg)[0]
    assert len({(*hover_areas(still(stepper, index)),) for index in range(len(stepper))}) == 1
    assert "grad" not in " ".join(words(still(viz.stepper(loop(), values=False), 1), "data-box"))


def test_the_last_step_is_done_and_a_leaf_says_what_becomes_of_its_grad(still):
    (last,) = words(still(viz.stepper(shared()), -1))
    assert "backward() adds d_a to a.grad." in last and "running" not in last


def test_the_legend_names_a_gradient_that_exists_and_the_dtype_once():
    x, w = mg.ones(2, dtype="float32"), leaf(np.ones(2, "float32"))
    loss = (x * w).sum()
    (text,) = words(viz.draw(loss, view="backward", values=False).svg)
    assert "d_w is the gradient of loss for w." in text and text.count("float32") == 1


def test_an_edge_has_the_recordings_brief_text(still):
    stepper = viz.stepper(leaf(np.ones(9)).sum())
    recording = stepper._recording
    value = recording["values"][recording["steps"][1]["sent"][0]["gradient"]]
    assert words(still(stepper, 1), "data-edge") == [value["brief"]] == ["norm 3"]


def test_a_step_keeps_its_working_unless_values_are_left_out(still):
    (text,) = words(still(viz.stepper(shared()), 2))
    assert "∂L/∂b += ∂L/∂(b * b)" in text and "= 1 * 6 = 6" in text and "1 + 6 + 6 = 13" in text
    (text,) = words(still(viz.stepper(shared(), values=False), 2))
    assert "∂L/∂b += ∂L/∂(b * b)" in text and not re.search(r"\b(6|13)\b", text)
    assert "element [0, 0]: " in words(still(viz.stepper(network()), 2))[0]


def test_a_step_in_a_fold_that_cannot_open_gets_a_close_up(still, monkeypatch):
    monkeypatch.setattr(views, "INSIDE_BOXES", 0)
    svg = still(viz.stepper(loop()), 30)
    (running,) = [box for box in words(svg, "data-box") if "running" in box]
    assert "multiply" in running and "value" in running and "close-up" in words(svg)[0]
    assert len(words(svg, "data-box")) == 3 and max(size_of(svg)) < 900


def test_no_step_of_a_deep_model_is_a_tall_picture(still):
    layers = [each for _ in range(20) for each in (nn.Linear(3, 3), nn.LayerNorm(3), nn.Tanh())]
    stepper = viz.stepper(nn.Sequential(*layers)(mg.ones((8, 3))).sum(), depth=1)
    for index in (0, 1, 2, 40, -1):
        assert size_of(still(stepper, index))[1] < 2000
