"""Predict mode, played in an exported page."""

import numpy as np
import pytest

import minigrad as mg
from minigrad import viz

expect = pytest.importorskip("playwright.sync_api").expect


class Student:
    def __init__(self, page, tmp_path, loss, predict, index=0):
        widget = viz.stepper(loss, predict=predict)
        widget.index = index
        widget.save(tmp_path / "pass.html")
        page.context.set_offline(True)
        page.goto((tmp_path / "pass.html").as_uri())
        self.page = page

    def sees(self, part, text):
        expect(self.page.locator(f".mg-{part}")).to_contain_text(text)

    def press(self, label):
        self.page.get_by_role("button", name=label, exact=True).click()

    def click(self, name):
        named = self.page.locator("text").get_by_text(name, exact=True)
        self.page.locator("[data-box]").filter(has=named).click()

    def type(self, text):
        self.page.get_by_label("Your answer").fill(text)
        self.page.keyboard.press("Enter")


def test_the_next_node_is_hidden_until_an_answer_and_the_verdict_says_why(page, tmp_path):
    a = mg.tensor(2.0, requires_grad=True)
    b = 3 * a
    early, late = b + 1, b * b
    loss = early * late
    student = Student(page, tmp_path, loss, "node")
    student.press("Last")
    student.sees("counter", "step 0")
    student.click("loss")
    student.sees("verdict", "Right")
    assert page.locator('[data-state="ready"], .mg-ledger, .mg-outcome .mg-chip').count() == 0
    student.click("early")
    student.sees("verdict", "early and late are both ready, and the later-made runs first")
    student.click("b")
    student.sees("verdict", "b has 2 of its 3 gradients, so it must wait")
    student.press("Skip")
    student.sees("verdict", "b runs next")
    student.press("First")
    student.press("Last")
    student.sees("counter", "step 4")
    student.sees("score", "1 right · 2 wrong · 1 skipped")
    page.get_by_label("Predict").select_option("off")
    student.sees("outcome", "a: 360, 1 of 1, ready")


def test_a_gradient_is_hidden_until_an_answer_and_slips_are_named(page, tmp_path):
    a = mg.tensor(2.0, requires_grad=True)
    b = a * 7
    c = b * 5
    loss = c / 3
    student = Student(page, tmp_path, loss, "gradient")
    student.sees("prompt", "What gradient does loss send to c?")
    assert "0.333" not in page.locator(".mg-stepper").text_content()
    student.type("a third")
    student.sees("verdict", "Type a number")
    student.type("1/3")
    student.sees("verdict", "Right")
    student.type("5")
    student.sees("verdict", "That is the local derivative; multiply by g")
    student.type("-11.67")
    student.sees("verdict", "the sign is not")
    student.sees("score", "1 right · 2 wrong")


def test_a_tensor_is_asked_for_one_element_or_its_shape(page, tmp_path):
    x = mg.tensor([0.0, 3.0], requires_grad=True)
    student = Student(page, tmp_path, (x**2).sum(), True, index=1)
    student.press("Skip")
    student.sees("prompt", "send to x, at element [1]?")
    student.type("6")
    student.sees("verdict", "Right")

    bias = mg.tensor(np.ones(5), requires_grad=True)
    student = Student(page, tmp_path, (np.ones((4, 5)) + bias).sum(), "gradient")
    student.type("(4, 5)")
    student.sees("verdict", "Right")
    student.type("4 x 5")
    student.sees("verdict", "before broadcasting is undone")


@pytest.mark.parametrize("predict", ["nodes", None, ["node"]])
def test_an_unknown_mode_is_refused(predict):
    with pytest.raises(ValueError, match='"node", "gradient"'):
        viz.stepper(mg.tensor(1.0, requires_grad=True) * 2, predict=predict)
