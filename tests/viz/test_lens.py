"""Choosing a cell of a gradient in the exported page, by mouse and by keys, in two browsers."""

import json

import numpy as np
import pytest
from firefox import open_firefox

import minigrad as mg
from minigrad import nn, viz
from minigrad.viz.model.words import format_number
from minigrad.viz.widgets.bundle import script

F = nn.functional


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with open_firefox(tmp_path_factory.mktemp("firefox")) as page:
        yield page


@pytest.fixture(params=["page", pytest.param("firefox", marks=pytest.mark.slow)])
def screen(request, tmp_path):
    return Screen(request.getfixturevalue(request.param), tmp_path / "pass.html")


class Screen:
    def __init__(self, page, path):
        self.page, self.path = page, path

    def open(self, loss, step=-1, **options):
        stepper = viz.stepper(loss, **options)
        stepper.index = step
        stepper.save(self.path)
        self.page.goto(self.path.as_uri())
        self.page.wait_for_function("!!document.querySelector('.mg-badge')")

    def each(self, selector, ask="e.textContent"):
        return self.page.evaluate(f"[...document.querySelectorAll('{selector}')].map(e => {ask})")

    def text(self, selector):
        return " ".join(self.each(selector))

    def place(self, selector, number=0, across=0.5, down=0.5):
        found = f"document.querySelectorAll('{selector}')[{number}]"
        self.page.evaluate(f"{found}.scrollIntoView({{block: 'nearest'}})")
        box = self.page.evaluate(f"{found}.getBoundingClientRect().toJSON()")
        return box["x"] + across * box["width"], box["y"] + down * box["height"]

    def click(self, *where):
        self.page.mouse.click(*self.place(*where))

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def terms(self):
        rows = self.each(".mg-terms button", "[...e.children].map(c => c.textContent)")
        return [
            (place, float(g), float(slope), float(term)) for place, g, _, slope, _, term in rows
        ]

    def count(self, marks):
        return sum(path.count("M") for path in self.each(marks, "e.getAttribute('d') ?? ''"))


def leaf(data, name):
    return mg.tensor(data, requires_grad=True, name=name)


def convolution():
    random = np.random.default_rng(0)
    img, kernel = leaf(random.normal(size=(2, 1, 6, 6)), "img"), random.normal(size=(2, 1, 3, 3))
    maps = F.conv2d(img, mg.tensor(kernel), padding=1)
    maps.name = "maps"
    squashed = mg.tanh(maps)
    squashed.name = "squashed"
    return squashed.sum(), img


def assert_shows(screen, loss, tensor, index):
    found = viz.explain(loss, tensor, index)
    assert screen.text(".mg-total strong") == format_number(found.total)
    shown = screen.terms()
    assert [row[0] for row in shown] == [f"{t.result}{list(t.index)}" for t in found.terms]
    numbers = [(t.gradient, t.slope, t.gradient * t.slope) for t in found.terms]
    np.testing.assert_allclose([row[1:] for row in shown], numbers, rtol=0.01)
    assert format_number(sum(row[3] for row in shown)) == format_number(found.total)


def test_a_pixel_is_chosen_by_mouse_and_followed_to_the_loss(screen):
    loss, img = convolution()
    screen.open(loss, step=3)
    screen.click(".mg-sent .mg-tile-sheet", 0, 0.8, 0.5)
    assert screen.text(".mg-readout").startswith("img[1, 0, ")
    cells = screen.each(
        ".mg-lens .mg-pair:not(.mg-all-tiles) > :last-child path[style]",
        "e.getBoundingClientRect().toJSON()",
    )
    left, top = min(c["left"] for c in cells), min(c["top"] for c in cells)
    side = (max(c["right"] for c in cells) - left) / 6
    screen.page.mouse.move(left + 4.5 * side, top + 0.5 * side)
    assert screen.text(".mg-readout").startswith(
        f"img[1, 0, 0, 4]: value {format_number(img[1, 0, 0, 4].item())}"
    )
    screen.page.mouse.click(left + 3.5 * side, top + 2.5 * side)
    assert_shows(screen, loss, img, (1, 0, 2, 3))
    assert (
        screen.count(".mg-trace .mg-lit-cells") == 4 * 12
    )  # a window's sides: 2 maps and their slopes
    screen.page.mouse.move(*screen.place(".mg-terms button", 0))
    assert screen.count(".mg-aside-cells") == 2 * 12  # its window, on the value and the gradient
    for _ in range(3):
        screen.click(".mg-terms button")
    assert screen.text(".mg-trace .mg-crumbs").startswith(
        "img[1, 0, 2, 3] › maps[1, 0, 1, 2] › squ"
    )
    assert "the seed" in screen.text(".mg-trace")
    screen.click(".mg-trace .mg-crumbs button")
    assert_shows(screen, loss, img, (1, 0, 2, 3))


def test_a_pixel_is_chosen_by_keys_alone(screen):
    loss, img = convolution()
    screen.open(loss, step=3)
    for _ in range(40):
        if screen.each(".mg-sent .mg-choosable:focus"):
            break
        screen.press("Tab")
    screen.press("Enter", "PageUp", *["ArrowUp", "ArrowLeft"] * 6)
    assert_shows(screen, loss, img, (0, 0, 0, 0))
    screen.press("PageDown", "ArrowDown", "ArrowRight", "ArrowRight")
    assert_shows(screen, loss, img, (1, 0, 1, 2))
    screen.press("Enter", "ArrowDown", "Enter")
    assert screen.text(".mg-readout").startswith("maps[1, 0, 0, 2]")
    screen.press("Backspace")
    assert_shows(screen, loss, img, (1, 0, 1, 2))
    screen.press("Escape", "ArrowLeft")
    assert not screen.each(".mg-trace")
    assert screen.each(".mg-stepper", "e.dataset.index") == ["2"]


@pytest.fixture
def chrome(page, tmp_path):
    return Screen(page, tmp_path / "pass.html")


def test_a_value_used_twice_shows_only_what_has_arrived_and_then_its_hook(chrome):
    a = leaf([1.0, 2.0], "a")
    h = a * 3
    h.register_hook(lambda g: 10 * g)
    loss = (h * mg.tensor([4.0, 5.0])).sum() + (-h).sum()
    for step, total, remark in [(3, "= -1", "1 of its 2"), (5, "= -1 + 5 = 4", "")]:
        chrome.open(loss, step)
        chrome.click(".mg-sent .mg-matrix span", 1)
        assert chrome.text(".mg-total") == f"gradient of h[1] {total}"
        assert remark in chrome.text(".mg-outcome") and "hook" not in chrome.text(".mg-outcome")
    chrome.open(loss)
    chrome.click(".mg-leaf .mg-choosable span", 1)
    assert chrome.terms() == [("h[1]", 40, 3, 120)]
    chrome.click(".mg-terms button")
    assert "A hook then made it 40" in chrome.text(".mg-outcome")


def test_a_click_on_a_gradient_in_the_graph_opens_it_even_between_tiles(chrome):
    for shape in [(2, 1, 6, 6), (3,)]:
        chrome.open((leaf(np.ones(shape), "x") * 2).sum(), step=2)
        chrome.click("[data-box=b0] .mg-gradient .mg-tiles")
        assert chrome.text(".mg-readout").startswith("x[") and chrome.terms()[0][1:] == (1, 2, 2)


def test_a_pooling_has_a_term_only_for_its_winner(chrome):
    x = leaf(np.arange(16.0).reshape(1, 1, 4, 4), "x")
    pooled = F.max_pool2d(x, 2)
    chrome.open(pooled.sum())
    chrome.click("[data-box] .mg-tiles")
    assert chrome.text(".mg-total") == "gradient of x[0, 0, 1, 1] = 1"
    assert chrome.terms() == [("pooled[0, 0, 0, 0]", 1, 1, 1)]
    chrome.press("ArrowLeft")
    assert "Every slope is 0" in chrome.text(".mg-trace")


@pytest.mark.parametrize("size", [2000, 20_000])
def test_past_a_limit_it_says_what_to_do(chrome, size):
    x = leaf(np.linspace(0, 1, size), "x")
    chrome.open(mg.sin(x).sum(), step=2)
    chrome.click(".mg-sent .mg-tile-sheet")
    assert "viz.explain(loss, tensor, index)" in chrome.text(".mg-trace")
    assert chrome.text(".mg-readout").startswith("means of x[") == (size > 8192)


def test_names_stay_text_in_maths_and_terms(chrome):
    x = leaf([1.0, 2.0], "<b>$x$</b>")
    y = x * x
    y.name = "</math><img src=x>"
    chrome.open(y.sum(), step=2)
    assert "<b>$x$</b>" in chrome.text(".mg-maths")
    chrome.click(".mg-sent .mg-matrix span")
    assert "</math><img src=x>" in chrome.text(".mg-terms")
    assert not chrome.each(".mg-stepper :is(b, img)")


def test_the_machinery_and_the_source_are_folded_until_asked_for(chrome):
    loss, _ = convolution()
    chrome.open(loss, step=2)
    assert chrome.each("details", "e.open") == [False, False]
    chrome.click(".mg-outcome summary")
    chrome.press("ArrowRight")
    assert chrome.each("details", "e.open") == [False, True]
    chrome.open(loss, step=2, machinery=True)
    assert chrome.each("details", "e.open") == [False, True]


def test_the_page_writes_numbers_as_python_does(page):
    random = np.random.default_rng(0)
    numbers = (random.normal(size=400) * 10.0 ** random.integers(-9, 9, 400)).tolist()
    numbers += [0.0, 1.0, 999.96, 999_999.7, 0.0009996, 0.09996, 1e21, 1e-300, 1 / 32, -1234.5]
    for extra in (0, 3):
        code = f"window.found{extra} = {json.dumps(numbers)}.map((x) => formatNumber(x, {extra}));"
        page.add_script_tag(type="module", content=script("numbers.js") + code)
        found = page.wait_for_function(f"window.found{extra}").json_value()
        assert [*map(float, found)] == [float(format_number(x, extra)) for x in numbers]
        assert found[:400] == [format_number(x, extra) for x in numbers[:400]]
