"""The stepper, driven in real JupyterLab."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect

LEDGER = """
import minigrad as mg
from minigrad import viz
a = mg.tensor(2.0, requires_grad=True)
b = 3 * a
L = b * b + b
first = viz.stepper(L)
first
"""
NAME = '<img src=x> &lt; </script> "θ" $x$'
FAILURE = f"""
x = mg.tensor([1.0, 2.0], requires_grad=True, name={NAME!r})
second = viz.stepper(mg.sqrt(x - 2).sum())
second
"""
CHAIN = """
import minigrad as mg
from minigrad import viz
y = start = mg.tensor(0.5, requires_grad=True)
for _ in range(60):
    y = mg.tanh(y)
viz.stepper(y, depth="all")
"""
FOLDED = "viz.stepper(y)"


def press(stepper, label):
    stepper.get_by_role("button", name=label, exact=True).click()


def expect_step(stepper, index):
    expect(stepper).to_have_attribute("data-index", str(index))


def box(stepper, name):
    named = stepper.page.locator("text").get_by_text(name, exact=True)
    return stepper.locator("[data-box]").filter(has=named)


@pytest.mark.slow
def test_every_way_of_moving_through_two_steppers(lab):
    page = lab.run([LEDGER, FAILURE])
    first, second = (lab.output(cell).locator(".mg-stepper") for cell in (0, 1))
    panel, b = first.locator(".mg-panel"), box(first, "b")

    expect(panel).to_contain_text("b: 3")
    at_start = first.locator(".mg-stage > svg").text_content()
    press(first, "Next")
    expect(panel).to_contain_text("b: 1, 1 of 3, waiting")
    expect(b).to_have_attribute("data-state", "waiting")
    press(first, "Next")
    expect(panel).to_contain_text("b: 1 + 6 + 6 = 13, 3 of 3, ready")
    expect(panel).to_contain_text("return g * y")
    expect(b).to_have_attribute("data-state", "ready")
    press(first, "Last")
    expect(b).to_have_attribute("data-state", "done")
    expect(box(first, "a").locator(".mg-gradient")).to_have_text("39")
    press(first, "Back")
    expect(b).to_have_attribute("data-state", "running")
    press(first, "First")
    assert first.locator(".mg-stage > svg").text_content() == at_start

    first.get_by_role("slider").fill("2")
    expect_step(first, 2)
    b.click()
    expect_step(first, 3)

    # Keys move the stepper that was clicked, and JupyterLab does not see them.
    selected = "jupyterapp.shell.currentWidget.content.activeCellIndex"
    cell = page.evaluate(selected)
    for key, index in [("ArrowLeft", 2), ("ArrowDown", 3), ("Home", 0), ("ArrowRight", 1)]:
        page.keyboard.press(key)
        expect_step(first, index)
    expect_step(second, 0)
    assert page.evaluate(selected) == cell

    lab.execute("pass")  # the browser holds a change back until the kernel has taken the last one
    assert lab.execute("print(first.index, second.index)") == "1 0\n"
    lab.execute("first.index = 2")
    expect_step(first, 2)
    press(first, "Play")
    expect_step(first, 4)
    expect(first.get_by_role("button", name="Play")).to_have_attribute("aria-pressed", "false")

    expect(second.locator(".mg-panel")).to_contain_text(f"{NAME}: 1")
    assert second.locator("img, mjx-container").count() == 0
    press(second, "Last")
    expect(second.locator(".mg-failure")).to_contain_text("1 / (2 * nan) = nan")
    expect(second.locator(".mg-sent")).to_contain_text("inf")

    # Typing an answer reaches neither JupyterLab's shortcuts nor the stepper's own.
    press(first, "First")
    first.get_by_label("Predict").select_option("gradient")
    first.get_by_label("Your answer").press_sequentially("2 / 2")
    page.keyboard.press("Enter")
    expect(first.locator(".mg-verdict")).to_contain_text("Right")
    expect_step(first, 1)
    expect(second.locator(".mg-quiz")).to_be_hidden()

    # Enter lists the boxes, and does not start editing the cell.
    first.get_by_label("Predict").select_option("next node")
    first.focus()
    for key in ("Enter", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(first.locator(".mg-score")).to_contain_text("2 right")
    expect(first).to_be_focused()

    lab.save()
    lab.theme = None  # so that the page is loaded again
    lab.open(lab.path.name)
    expect(first.locator(".mg-score")).to_contain_text("2 right", timeout=60_000)


@pytest.mark.slow
def test_a_long_graph_is_followed_at_a_readable_size_with_no_kernel(lab):
    page = lab.run([CHAIN, FOLDED], theme="dark")
    stepper = lab.output(0).locator(".mg-stepper")
    start, stage = box(stepper, "start"), stepper.locator(".mg-stage")
    expect(box(stepper, "y")).to_be_in_viewport(ratio=0.99)
    expect(start).not_to_be_in_viewport()

    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
    press(stepper, "Last")
    expect(start).to_have_attribute("data-state", "running")
    expect(start).to_be_in_viewport(ratio=0.99)
    assert start.locator("text").first.bounding_box()["height"] >= 11

    width = stage.bounding_box()["width"]
    press(stepper, "Zoom in")
    assert stage.bounding_box()["width"] == pytest.approx(1.25 * width, rel=0.01)
    before = stage.bounding_box()
    view = stepper.locator(".mg-view")
    view.drag_to(view, source_position={"x": 200, "y": 200}, target_position={"x": 150, "y": 150})
    assert stage.bounding_box() != before
    expect_step(stepper, 61)

    folded = lab.output(1).locator(".mg-stepper")
    press(folded, "Next")
    expect(folded).to_contain_text("Stepped over")
    press(folded, "Step into")
    expect_step(folded, 1)
    expect(folded.locator(".mg-crumbs button")).to_have_count(1)


@pytest.mark.slow
def test_jupyterlabs_shortcuts_work_while_a_stepper_has_the_focus(lab):
    page = lab.run([LEDGER, "1"])
    stepper, cells = lab.output(0).locator(".mg-stepper"), page.locator(".jp-CodeCell")
    press(stepper, "Next")
    with page.expect_response(
        lambda response: response.request.method == "PUT" and "api/contents" in response.url
    ):
        page.keyboard.press("ControlOrMeta+s")
    assert "execute_result" in lab.path.read_text("utf-8")

    page.keyboard.press("Escape")
    expect(cells.first).to_be_focused()
    page.keyboard.press("ArrowDown")
    expect(cells.nth(1)).to_be_focused()
    expect_step(stepper, 1)

    # Letters and arrows in the menu are the menu's: "d d" would delete the cell.
    stepper.get_by_label("Predict").click()
    page.keyboard.press("Enter")
    for key in ("d", "d", "ArrowUp"):
        page.keyboard.press(key)
    press(stepper, "Next")
    expect_step(stepper, 2)
    page.keyboard.press("Shift+Enter")
    expect_step(stepper, 0)  # the cell ran again
    expect(cells).to_have_count(2)
