"""`viz.stepper(loss, forward=True)`: the forward pass, and then backward on the same picture."""

import re

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, viz
from minigrad.viz.render.svg import hover_areas

expect = pytest.importorskip("playwright.sync_api").expect

PLACES = "all => all.map(box => JSON.stringify(box.children[2].getAttribute('d')))"


def ledger(engine=mg):
    a = engine.tensor(7.0, requires_grad=True)
    with viz.remember():
        b = 3 * a
        c = b * b
        loss = c + b
    return loss


def rnn(turns=30):
    w, h = nn.Parameter(mg.tensor(0.5)), mg.tensor(1.0, requires_grad=True)
    for _ in range(turns):
        h = mg.tanh(h * w + 1)
    return h * 3


def opened(page, widget, tmp_path):
    widget.save(tmp_path / "pass.html")
    page.goto((tmp_path / "pass.html").as_uri())
    page.wait_for_selector(".mg-badge")
    return page.locator(".mg-stepper")


def press(stepper, label, counter):
    stepper.get_by_role("button", name=label, exact=True).click()
    expect(stepper.locator(".mg-counter")).to_have_text(counter)


def numbers_on_show(stepper):
    words = stepper.locator("[data-box] text:visible").all_text_contents()
    return {each for each in words if each.isdigit()} - {"3"}


@pytest.mark.parametrize("engine", ["minigrad", "torch"])
def test_each_step_shows_one_more_value_and_then_backward_starts(page, tmp_path, engine):
    widget = viz.stepper(ledger(pytest.importorskip(engine)), forward=True)
    assert len(widget) == 4 + 5
    stepper = opened(page, widget, tmp_path)
    story, places = stepper.locator(".mg-story"), stepper.locator("[data-box]").evaluate_all(PLACES)
    assert numbers_on_show(stepper) == {"7"}
    press(stepper, "Next", "forward step 1 of 3")
    press(stepper, "Next", "forward step 2 of 3")
    assert numbers_on_show(stepper) == {"7", "21", "441"}
    expect(story).to_contain_text(re.compile(r"c = b \* b.*Operandsb =21b =21Resultc =441"))
    expect(stepper.locator(".mg-lit")).to_have_count(2)
    press(stepper, "Next", "forward step 3 of 3")
    press(stepper, "Next", "backward step 0 of 4")
    expect(stepper).to_have_attribute("data-index", "4")
    press(stepper, "Last", "backward step 4 of 4")
    assert numbers_on_show(stepper) >= {"462", "129"}
    assert stepper.locator("[data-box]").evaluate_all(PLACES) == places
    press(stepper, "First", "forward step 0 of 3")
    assert numbers_on_show(stepper) == {"7"}
    stepper.locator("[data-box]", has_text="loss").click()
    expect(stepper).to_have_attribute("data-index", "3")


def test_nothing_runs_again_and_the_backward_steps_are_as_without_it():
    calls = []

    class Noisy(mg.Function):
        @staticmethod
        def forward(ctx, x):
            calls.append(x)
            return x * 5

        @staticmethod
        def backward(ctx, g):
            return g * 5

    loss = Noisy.apply(mg.tensor(2.0, requires_grad=True))
    both, plain = (viz.stepper(loss, forward=each)._recording for each in (True, False))
    assert len(calls) == 1
    assert both["steps"] == plain["steps"]
    (box,) = both["forward_steps"][1]["boxes"]
    assert both["values"][both["value_of"][box]]["text"] == "10"


def test_an_op_with_several_results_is_one_step():
    left, right = mg.split(mg.tensor([1.0, 2.0], requires_grad=True), 2)
    steps = viz.stepper((left * right).sum(), forward=True)._recording["forward_steps"]
    assert [len(step["boxes"]) for step in steps] == [0, 2, 1, 1]


def test_folds_are_stepped_over_and_into(page, tmp_path):
    stepper = opened(page, viz.stepper(rnn(), forward=True, depth=0), tmp_path)
    expect(stepper.locator(".mg-uncomputed")).to_have_count(2)
    press(stepper, "Next", "forward step 90 of 91")
    expect(stepper.locator(".mg-story")).to_contain_text("Stepped over steps 1 to 90")
    expect(stepper.locator(".mg-uncomputed")).to_have_count(1)
    press(stepper, "Step into", "forward step 1 of 91")
    expect(stepper.locator(".mg-story")).to_contain_text("=0.5")
    assert stepper.locator(".mg-uncomputed").count() > 2
    press(stepper, "Step out", "forward step 90 of 91")
    press(stepper, "Back", "forward step 0 of 91")


def test_questions_wait_for_the_backward_pass_and_focus_skips_steps(page, tmp_path):
    a, b = (mg.tensor(1.0, requires_grad=True) for _ in range(2))
    widget = viz.stepper(mg.exp(b) + mg.sin(a), forward=True, predict=True, focus=a)
    stepper = opened(page, widget, tmp_path)
    press(stepper, "Next", "forward step 2 of 3")
    expect(stepper).to_have_attribute("data-question", "")
    press(stepper, "Last", "backward step 0 of 5")
    expect(stepper).to_have_attribute("data-question", "node")


def test_a_value_that_is_gone_or_has_changed_is_not_passed_off_as_the_one_used(page, tmp_path):
    w = mg.tensor(2.0, requires_grad=True)
    loss = (w + np.ones(100)).sum()
    with mg.no_grad():
        w += 75
    widget = viz.stepper(loss, forward=True)
    widget.index = 1
    story = opened(page, widget, tmp_path).locator(".mg-story")
    expect(story).to_contain_text("w =changed since it was used")
    expect(story).to_contain_text("not kept")
    assert "w = 77" not in widget._stills(1).svg


def test_a_saved_step_hides_what_is_to_come_and_no_box_moves(tmp_path):
    widget, pictures = viz.stepper(ledger(), forward=True), []
    for index in range(len(widget)):
        widget.index = index
        widget.save(tmp_path / "step.svg")
        pictures.append((tmp_path / "step.svg").read_text("utf-8"))
    assert [">441<" in each for each in pictures[:4]] == [False, False, True, True]
    assert [each.count("not computed") for each in pictures[:5]] == [3, 2, 1, 0, 0]
    assert "Forward step 2 of 3: c" in pictures[2] and "Backward step 0 of 4" in pictures[4]
    assert "running" not in re.sub("<style>.*</style>", "", pictures[-1])
    assert len({str(hover_areas(each)) for each in pictures}) == 1


@pytest.mark.parametrize("option", ["forward", "machinery"])
def test_a_program_refuses_these_options(option):
    x = mg.tensor(1.0)
    with pytest.raises(TypeError, match="not for a program"):
        viz.stepper(mg.capture(mg.exp, x), inputs=(x,), **{option: True})
