"""Predict mode, played in an exported page."""

import json
import re

import numpy as np
import pytest

import minigrad as mg
from minigrad import viz
from minigrad.viz.widgets import terms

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

    def box(self, name):
        named = self.page.locator("text").get_by_text(name, exact=True)
        return self.page.locator("[data-box]").filter(has=named)

    def click(self, name):
        self.box(name).click()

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
    student.sees("verdict", "late runs next")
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
    student.sees("story", "3333 * 5 =1.667")  # it stays, with the rule and its working
    student.sees("headlines", "d_b = d_c * 5")
    student.press("Next question")
    student.sees("prompt", "does b send to a?")
    assert page.locator(".mg-carried").all_text_contents() == ["?"]
    assert page.locator(".mg-headlines").count() == 0
    student.type("-11.67")
    student.sees("verdict", "the sign is not")
    student.sees("score", "1 right · 2 wrong")


def test_a_tensor_is_asked_for_one_element_and_a_large_one_for_what_is_not_on_show(page, tmp_path):
    x = mg.tensor([0.0, 3.0], requires_grad=True)
    student = Student(page, tmp_path, (x**2).sum(), True, index=1)
    student.press("Skip")
    student.sees("prompt", "send to x, at element [1]?")
    student.type("6")
    student.sees("verdict", "Right")

    bias = mg.tensor(np.ones(5), requires_grad=True)
    w = mg.tensor(np.ones((5, 7)), requires_grad=True)
    h = np.ones((4, 5)) + bias
    y = h @ w
    student = Student(page, tmp_path, (y * y).sum(), "gradient", index=1)
    student.sees("given", "y is 10")
    student.type("10")
    student.sees("verdict", "Right")
    student.sees("prompt", "How many terms are added up in each element that y sends to h?")
    student.type("5")
    student.sees("verdict", "It is 7: (4, 7) @ (7, 5)")
    student.sees("headlines", "d_h = d_y @ w.T")
    student.press("Next")  # ends the review, and goes no further than the next question
    student.type("4")
    student.sees("verdict", "Right")


def test_work_from_the_rounded_numbers_on_show_is_right(page, tmp_path):
    a, k = (mg.tensor(2.0, requires_grad=True) for _ in range(2))
    v = mg.tanh(a * k)
    student = Student(page, tmp_path, v * v + v, "gradient", index=2)
    student.type(str(2.999 * (1 - 0.9993 * 0.9993)))
    student.sees("verdict", "Right")
    student.sees("verdict", "2.9987 * (1 - 0.99933 * 0.99933) = 0.00402")


def test_the_box_that_runs_next_is_in_sight_however_far_away(page, tmp_path):
    early = mg.exp(mg.tensor(0.5, requires_grad=True))
    y = mg.tensor(0.5, requires_grad=True)
    for _ in range(25):
        y = mg.tanh(y)
    student = Student(page, tmp_path, y + early, "node", index=27)
    expect(student.box("early")).to_be_in_viewport(ratio=0.99)
    student.click("early")
    student.sees("verdict", "Right")


def three_ready():
    fruit = [mg.tensor(1.0, requires_grad=True, name=name) for name in ("apple", "pear", "plum")]
    return mg.stack(fruit).sum()


def test_a_verdict_names_no_node_that_is_still_to_be_asked_for(page, tmp_path):
    student = Student(page, tmp_path, three_ready(), "node", index=2)
    student.click("plum")
    student.sees("verdict", "Right")
    assert not re.search("apple|pear", page.locator(".mg-quiz").inner_text())


def test_a_score_outlives_a_reload_belongs_to_one_recording_and_can_be_cleared(page, tmp_path):
    def cube(at):
        a = mg.tensor(at, requires_grad=True)
        return a**3

    student = Student(page, tmp_path, cube(2.0), "gradient")
    student.type("12")
    page.reload()
    student.sees("score", "1 right · 0 wrong")
    student.sees("prompt", "You have answered this one")
    ((key, text),) = page.evaluate("Object.entries(localStorage)")
    assert re.fullmatch(r"minigrad\.score\.[0-9a-f]{16}", key)
    assert json.loads(text) == {"version": 1, "results": {"gradient 1": "right"}}

    Student(page, tmp_path, cube(3.0), "gradient").sees("score", "0 right")  # at the same address
    student = Student(page, tmp_path, cube(2.0), "gradient", index=2)
    student.sees("score", "1 right")
    student.press("Start again")
    student.sees("counter", "step 0")
    student.sees("prompt", "What gradient")
    assert page.evaluate("localStorage.length") == 0

    for unreadable in ('{"version": 2, "results": {"gradient 1": "right"}}', "{"):
        page.evaluate("([key, text]) => localStorage.setItem(key, text)", [key, unreadable])
        page.reload()
        student.sees("score", "0 right")


def test_a_score_that_a_release_stored_is_found(page, tmp_path, monkeypatch):
    """Never edit the key or the text: students' browsers hold them."""
    stored = ["minigrad.score.5af4983e55755f50", '{"version":1,"results":{"gradient 1":"wrong"}}']
    a, b = mg.tensor([1.0, 2.0], requires_grad=True), mg.tensor(3.0, requires_grad=True)
    scaled = a * b
    loss = scaled.sum()
    Student(page, tmp_path, loss, False)
    page.evaluate("([key, text]) => localStorage.setItem(key, text)", stored)
    Student(page, tmp_path, loss, "gradient").sees("score", "0 right · 1 wrong")
    monkeypatch.setattr(terms, "MAX_SECONDS", 0)  # as on a slow machine
    Student(page, tmp_path, loss, "gradient").sees("score", "0 right · 1 wrong")


def test_two_tabs_keep_each_other_s_answers(page, tmp_path):
    a = mg.tensor(2.0, requires_grad=True)
    loss = a**3
    one = Student(page, tmp_path, loss, "gradient")
    other = Student(page.context.new_page(), tmp_path, loss, "node")
    one.type("12")
    other.page.wait_for_function("localStorage.length === 1")
    other.press("Skip")
    other.page.reload()
    other.sees("score", "1 right · 0 wrong · 1 skipped")


def test_a_browser_that_refuses_its_storage_still_keeps_score(page, tmp_path):
    page.add_init_script("Object.defineProperty(window, 'localStorage', { get() { throw 1; } })")
    student = Student(page, tmp_path, three_ready(), "node", index=2)
    student.click("plum")
    student.sees("score", "1 right")


@pytest.mark.parametrize("predict", ["node", False])
def test_a_box_is_chosen_by_keyboard(page, tmp_path, predict):
    student = Student(page, tmp_path, three_ready(), predict, index=2)
    student.sees("counter", "step 2")
    for key in ("Enter", "ArrowUp"):
        page.keyboard.press(key)
    expect(student.box("plum")).to_have_class(re.compile("mg-pointed"))
    student.sees("counter", "step 2")
    page.keyboard.press("Enter")
    student.sees("counter", "step 3")
    if predict:
        student.sees("verdict", "Right")
    page.keyboard.press("ArrowLeft")  # the keys step again
    student.sees("counter", "step 2")


@pytest.mark.parametrize("predict", ["nodes", None, ["node"]])
def test_an_unknown_mode_is_refused(predict):
    with pytest.raises(ValueError, match='"node", "gradient"'):
        viz.stepper(mg.tensor(1.0, requires_grad=True) * 2, predict=predict)
