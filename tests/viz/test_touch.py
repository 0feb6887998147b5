"""The exported stepper on a phone, with real touch events."""

import pytest

import minigrad as mg
from minigrad import viz

expect = pytest.importorskip("playwright.sync_api").expect


@pytest.fixture
def stepper(phone, tmp_path):
    x = mg.tensor([[1.0, 2.0], [3.0, 4.0]], requires_grad=True)
    y = x
    for _ in range(4):
        y = mg.tanh(y @ x)
    widget = viz.stepper(y.sum(), depth="all")
    widget.index = 3
    widget.save(tmp_path / "pass.html")
    phone.goto((tmp_path / "pass.html").as_uri())
    return phone.locator(".mg-stepper")


def touch(page, *positions):
    """Put fingers down at the first positions, move them through the rest, and lift them."""
    screen = page.context.new_cdp_session(page)
    for number, fingers in enumerate([*positions, []]):
        kind = "touchStart" if number == 0 else "touchMove" if fingers else "touchEnd"
        points = [{"x": x, "y": y, "id": i} for i, (x, y) in enumerate(fingers)]
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def centre(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def test_two_fingers_zoom_about_the_point_between_them(phone, stepper):
    for _ in range(3):  # a picture that is narrower than its window would stay centred
        stepper.get_by_role("button", name="Zoom in").tap()
    stage, (x, y) = stepper.locator(".mg-stage"), centre(stepper.locator(".mg-view"))
    before = stage.bounding_box()
    touch(phone, *[[(x - gap, y), (x + gap, y)] for gap in range(50, 71, 5)])
    after = stage.bounding_box()
    assert after["width"] == pytest.approx(1.4 * before["width"], rel=0.01)
    assert y - after["y"] == pytest.approx(1.4 * (y - before["y"]), abs=2)
    assert phone.evaluate("visualViewport.scale") == 1

    touch(phone, *[[(x - gap, y), (x + gap, y)] for gap in range(70, 49, -5)])
    assert stage.bounding_box()["width"] == pytest.approx(before["width"], rel=0.01)
    expect(stepper).to_have_attribute("data-index", "3")  # neither finger was a click


def test_two_fingers_drag_and_a_tap_picks_a_box(phone, stepper):
    stage, (x, y) = stepper.locator(".mg-stage"), centre(stepper.locator(".mg-view"))
    running = stepper.locator('[data-box][data-state="running"]').first
    box = stepper.locator(f'[data-box="{running.get_attribute("data-box")}"]').first
    running.tap(trial=True)  # waits until the picture is still
    before = stage.bounding_box()
    touch(phone, *[[(x - 60, y - up), (x + 60, y - up)] for up in range(0, 41, 2)])
    assert stage.bounding_box() == pytest.approx(before | {"y": before["y"] - 40}, abs=1)
    stepper.get_by_role("slider").fill("2")
    box.tap()
    expect(stepper).to_have_attribute("data-index", "3")


def test_a_swipe_up_the_graph_scrolls_the_page(phone, stepper):
    phone.evaluate("document.body.style.paddingBottom = '2000px'")
    x, y = centre(stepper.locator(".mg-view"))
    touch(phone, *[[(x, y - up)] for up in range(0, 121, 20)])
    phone.wait_for_function("scrollY > 50")
    expect(stepper).to_have_attribute("data-index", "3")


def test_the_controls_suit_a_finger_and_nothing_is_cut_off(phone, stepper):
    for control in stepper.locator(".mg-controls :is(button, input, select)").all():
        assert control.bounding_box()["height"] >= 36
    assert stepper.get_by_role("slider").bounding_box()["width"] >= 140
    assert phone.evaluate("document.documentElement.scrollWidth") <= 375
    for part in stepper.locator(".mg-panel, .mg-panel > *").all():
        assert part.evaluate("part => part.scrollHeight <= part.clientHeight")
