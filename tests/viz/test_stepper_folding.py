"""Stepping over, into and out of folded boxes."""

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, viz
from minigrad.viz.render.layout import render_many
from minigrad.viz.widgets import views

expect = pytest.importorskip("playwright.sync_api").expect

WAY = ["turns 31 to 40", "turn 39"]


class Cell(nn.Module):
    def __init__(self):
        super().__init__()
        self.w = nn.Parameter(mg.tensor(0.5))

    def forward(self, h):
        return mg.tanh(h * self.w + 1)


def rnn(turns=50):
    cell, h = Cell(), mg.tensor(1.0, requires_grad=True, name="start")
    for _ in range(turns):
        h = cell(h)
    return h * 3


def opened(page, widget, tmp_path):
    widget.save(tmp_path / "pass.html")
    page.context.set_offline(True)
    page.goto((tmp_path / "pass.html").as_uri())
    return page.locator(".mg-stepper")


def press(stepper, label, index):
    stepper.get_by_role("button", name=label, exact=True).click()
    expect(stepper).to_have_attribute("data-index", str(index))


def test_next_steps_over_a_fold_and_the_index_stays_the_engines(page, tmp_path):
    stepper = opened(page, viz.stepper(rnn()), tmp_path)
    assert stepper.locator("[data-box]").count() < 12
    for index in (1, 2, 3, 4, 148):  # the turn that backward reaches first is open
        press(stepper, "Next", index)
    expect(stepper.locator(".mg-story")).to_contain_text("Stepped over steps 5 to 148")
    expect(stepper.locator(".mg-equation").first).to_contain_text("=0.2979")
    expect(stepper.locator(".mg-story")).to_contain_text("49 of 50")
    press(stepper, "Back", 4)
    stepper.locator("[data-box]", has_text="turns 1 to 48").first.click()
    expect(stepper.locator(".mg-crumbs")).to_contain_text("48")
    expect(stepper.locator(".mg-notice")).to_contain_text("which is folded too")
    expect(stepper.locator(".mg-story")).to_contain_text("Step 5 ran inside this folded box")
    press(stepper, "Next", 28)
    press(stepper, "Next", 58)
    expect(stepper.locator(".mg-crumbs strong")).to_have_text("turns 31 to 40")
    press(stepper, "Step into", 29)
    for index in (30, 31, 34):
        press(stepper, "Next", index)
    press(stepper, "Step into", 32)
    expect(stepper.locator(".mg-story")).to_contain_text("def tanh")
    for part in ("crumbs", "frames"):
        expect(stepper.locator(f".mg-{part}")).to_contain_text(" \u203a ".join(WAY))
    press(stepper, "Next", 33)
    press(stepper, "Step out", 34)
    press(stepper, "Next", 37)
    press(stepper, "First", 0)
    assert stepper.locator("[data-box]").count() < 12


def test_a_fold_that_was_stepped_over_says_so_though_its_leaves_run_later(page, tmp_path):
    model = nn.Sequential(nn.Linear(2, 2), nn.Linear(2, 2))
    stepper = opened(page, viz.stepper(model(mg.ones(1, 2)).sum(), depth=1), tmp_path)
    badges = stepper.locator(".mg-badge")
    press(stepper, "Next", 1)
    press(stepper, "Next", 2)
    expect(badges.filter(has_text="✓ stepped over")).to_have_count(1)
    press(stepper, "Next", 3)
    expect(badges.filter(has_text="✓ 2 leaves to go")).to_have_count(1)


def test_a_fold_beyond_the_budget_says_how_to_go_further(page, tmp_path, monkeypatch):
    monkeypatch.setattr(views, "INSIDE_BOXES", 0)
    stepper = opened(page, viz.stepper(rnn()), tmp_path)
    for index in (1, 2, 3, 4, 148):
        press(stepper, "Next", index)
    press(stepper, "Step into", 148)
    expect(stepper.locator(".mg-notice")).to_contain_text("a larger depth=")


def test_next_passes_over_what_is_out_of_focus(page, tmp_path):
    a, b = (mg.tensor(1.0, requires_grad=True) for _ in range(2))
    stepper = opened(page, viz.stepper(mg.sin(a) + mg.exp(mg.exp(b)), focus=a), tmp_path)
    assert stepper.locator("[data-box]").count() == 3
    press(stepper, "Next", 1)
    press(stepper, "Next", 4)
    expect(stepper.locator(".mg-story")).to_contain_text("def sin")


def test_a_large_picture_paints_the_boxes_that_come_into_sight(page, tmp_path):
    stepper = opened(page, viz.stepper(rnn(), depth="all"), tmp_path)
    start = stepper.locator("[data-box]", has_text="start")
    expect(start).to_be_hidden()
    press(stepper, "Last", 153)
    expect(stepper.locator('[data-box][data-state="running"]').first).to_be_visible()
    press(stepper, "Fit the whole graph", 153)
    expect(start).to_be_visible()


def test_folding_changes_no_step():
    loss = rnn(30)
    folded, whole = (viz.stepper(loss, depth=depth)._recording for depth in (None, "all"))
    assert folded["steps"] == whole["steps"]
    assert len(folded["views"]) > len(whole["views"]) == 1


@pytest.mark.parametrize(
    ("turns", "depth", "way_out"), [(600, "all", "Leave depth out"), (3000, None, "backward_steps")]
)
def test_too_large_a_graph_is_refused_with_the_way_out(turns, depth, way_out):
    with pytest.raises(ValueError, match=way_out):
        viz.stepper(rnn(turns), depth=depth)


def test_layouts_stop_when_their_time_is_up():
    pairs = np.random.default_rng(0).integers(1000, size=(5000, 2))
    tangle = "digraph {" + "".join(f"{a} -> {b};" for a, b in pairs) + "}"
    assert render_many([tangle], seconds=0.3) == []
