"""The exported page, opened from disk with the network off."""

import base64
import json
import zlib
from pathlib import Path

import pytest
from pypdf import PdfReader

import minigrad as mg
from minigrad import viz
from minigrad.viz.widgets.bundle import script

expect = pytest.importorskip("playwright.sync_api").expect

NAMES = ['say "hi"', "w\\", "{a} ${b}", "<b>x</b>", "</script>", "<!--<script>", "$x$ $state"]
NAMES += ["two\nlines", "重み"]


def opened(page, stepper, tmp_path):
    stepper.save(tmp_path / "pass.html")
    page.context.set_offline(True)
    page.goto((tmp_path / "pass.html").as_uri())
    return page.locator(".mg-stepper")


def square():
    a = mg.tensor(2.0, requires_grad=True, name="a")
    return a * a


def test_the_page_steps_by_key_and_follows_the_browsers_theme(page, tmp_path):
    widget = viz.stepper(square())
    widget.index = 1
    stepper = opened(page, widget, tmp_path)
    expect(stepper).to_contain_text("a: 2 + 2 = 4, 2 of 2, ready")
    page.keyboard.press("ArrowRight")
    expect(stepper).to_have_attribute("data-index", "2")
    for scheme, paper in [("light", "rgb(255, 255, 255)"), ("dark", "rgb(17, 17, 17)")]:
        page.emulate_media(color_scheme=scheme)
        expect(stepper).to_have_css("background-color", paper)
        expect(stepper.locator(".graph > polygon").first).to_have_css("fill", paper)


def test_names_come_out_as_the_same_text(page, tmp_path):
    leaves = [mg.tensor(1.0, requires_grad=True, name=name) for name in NAMES]
    stepper = opened(page, viz.stepper(mg.stack(leaves).sum()), tmp_path)
    chips = stepper.locator(".mg-story .mg-chip").all_inner_texts()
    drawn = stepper.locator("[data-box] text").all_text_contents()
    for name in NAMES:
        assert f"{name}: 1" in chips
        assert all(any(line in text for text in drawn) for line in name.split("\n"))
    assert stepper.locator("b, script").count() == 0


def test_a_programs_page_steps(page, tmp_path):
    x = mg.tensor([1.0, 2.0], requires_grad=True)
    program = mg.capture(lambda x: mg.exp(x).sum(), x).with_gradients()
    stepper = opened(page, viz.stepper(program, inputs=(x,)), tmp_path)
    page.get_by_role("button", name="Next").click()
    expect(stepper.locator(".mg-results")).to_contain_text("7.389")


def test_space_plays_after_a_click_but_presses_a_button_reached_by_tab(page, tmp_path):
    stepper = opened(page, viz.stepper(mg.exp(mg.sin(mg.cos(square())))), tmp_path)
    page.clock.install()
    page.clock.pause_at("2100-01-01")
    play = stepper.get_by_role("button", name="Play")
    stepper.get_by_role("button", name="Next").click()
    for playing in ("true", "false"):
        page.keyboard.press("Space")
        expect(play).to_have_attribute("aria-pressed", playing)
    for key in ("Tab", "Space"):
        page.keyboard.press(key)
    expect(stepper).to_have_attribute("data-index", "0")


def neuron():
    w, b = mg.tensor([0.5, 0.3], requires_grad=True), mg.tensor(0.4, requires_grad=True)
    y = mg.tanh((w * mg.tensor([1.0, -2.0])).sum() + b)
    return (y - 1) ** 2


def test_it_opens_on_the_whole_graph_and_the_first_step_zooms_in(page, tmp_path):
    page.set_viewport_size({"width": 900, "height": 600})
    page.emulate_media(reduced_motion="reduce")
    stepper = opened(page, viz.stepper(neuron()), tmp_path)
    for box in stepper.locator("[data-box]").all():
        expect(box).to_be_in_viewport(ratio=0.99)
    page.keyboard.press("ArrowRight")
    assert stepper.locator("[data-box] text").first.bounding_box()["height"] >= 11
    expect(stepper.locator(".mg-view")).to_have_attribute("data-more", "top")


def test_plus_and_minus_zoom(page, tmp_path):
    stage = opened(page, viz.stepper(neuron()), tmp_path).locator(".mg-stage")
    page.wait_for_selector(".mg-badge")
    width = stage.bounding_box()["width"]
    for key, times in [("Shift+Equal", 1.25), ("=", 1.25**2), ("-", 1.25)]:
        page.keyboard.press(key)
        assert stage.bounding_box()["width"] == pytest.approx(width * times, rel=0.01)


def test_on_a_projector_it_fills_the_window_and_the_picture_follows_the_pointer(page, tmp_path):
    page.set_viewport_size({"width": 1280, "height": 720})
    stepper = opened(page, viz.stepper(neuron(), predict=True), tmp_path)
    page.wait_for_selector(".mg-badge")
    window = {"x": 0, "y": 0, "width": 1280, "height": 720}
    assert stepper.bounding_box() == pytest.approx(window, abs=1)
    assert page.evaluate("document.documentElement.scrollHeight") <= 720
    expect(stepper.locator(".mg-legend")).to_be_in_viewport(ratio=0.99)
    assert stepper.locator("[data-box] text").first.bounding_box()["height"] >= 16

    stage = stepper.locator(".mg-stage")
    before = stage.bounding_box()
    page.mouse.move(30, 300)
    page.mouse.down()
    page.mouse.move(30, 400, steps=2)
    page.mouse.up()
    assert stage.bounding_box()["y"] == pytest.approx(before["y"] + 100, abs=1)
    before = stage.bounding_box()
    page.keyboard.down("Control")
    page.mouse.wheel(0, -30)
    page.wait_for_function(
        "(width) => document.querySelector('.mg-stage').getBoundingClientRect().width > width + 1",
        arg=before["width"],
    )
    after = stage.bounding_box()
    share = (400 - before["y"]) / before["height"]
    assert after["y"] + share * after["height"] == pytest.approx(400, abs=1)


def test_keys_get_past_shortcuts_that_listen_first_as_in_notebook_7(page, tmp_path):
    stepper = opened(page, viz.stepper(neuron()), tmp_path)
    page.evaluate("""() => {
        window.taken = [];
        document.addEventListener("keydown", ({ target, key }) => {
            if (!target.hasAttribute("data-lm-suppress-shortcuts")) taken.push(key);
        }, true);
    }""")
    for target in (stepper, stepper.get_by_role("slider")):
        target.press("ArrowDown")
        target.press("Shift+Enter")
    assert page.evaluate("taken") == ["Shift", "Enter"] * 2


def test_a_line_with_no_gradient_of_is_a_forward_line(page):
    listing = "document.body.append(createLines([{ depth: 0, text: 'y = exp(x)' }]).element);"
    page.add_script_tag(type="module", content=script("program/lines.js") + listing)
    expect(page.locator(".mg-row")).to_have_text("1y = exp(x)")


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    def fill_the_disk(path, content):
        path.write_text("half")
        raise OSError("No space left on device")

    (tmp_path / "pass.html").write_text("old")
    stepper = viz.stepper(square())
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        stepper.save(tmp_path / "pass.html")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_all_the_steps_make_a_pdf_and_nothing_else(tmp_path):
    stepper = viz.stepper(square(), forward=True)
    stepper.save(tmp_path / "deck.pdf", steps="all")
    assert len(PdfReader(tmp_path / "deck.pdf").pages) == len(stepper) == 5
    with pytest.raises(ValueError, match=r"with \.pdf"):
        stepper.save(tmp_path / "deck.html", steps="all")
    with pytest.raises(ValueError, match='must be "all"'):
        stepper.save(tmp_path / "deck.pdf", steps=[1, 2])


def test_the_recording_travels_once():
    state = viz.stepper(square(), machinery=True).get_state()
    assert "_recording" not in state
    assert json.loads(zlib.decompress(base64.b64decode(state["_packed"])))["machinery"] is True


def test_another_format_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"with \.html"):
        viz.stepper(square()).save(tmp_path / "pass.gif")
