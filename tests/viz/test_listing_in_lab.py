"""A program's stepper, driven in real JupyterLab."""

import pytest

expect = pytest.importorskip("playwright.sync_api").expect

TANH = """
import minigrad as mg
from minigrad import viz
def f(x):
    y = mg.tanh(x)
    return y.sum()
x = mg.tensor([1.0, 0.0], requires_grad=True)
first = viz.stepper(mg.capture(f, x).with_gradients(), inputs=(x,))
first
"""
NAME = '<img src=x> &lt; </script> "θ"'
FAILURE = f"""
def pick(x, i):
    y = x * 2
    y.name = {NAME!r}
    for _ in range(60):
        x = -x
    return (x + y)[i]
viz.stepper(mg.capture(pick, x, mg.tensor(0)), inputs=(x, mg.tensor(7)))
"""


@pytest.mark.slow
def test_stepping_a_program_to_its_end_or_its_failure(lab):
    page = lab.run([TANH, FAILURE])
    first, second = (lab.output(cell).locator(".mg-program") for cell in (0, 1))
    expect(first.locator(".mg-results")).to_contain_text("x =")

    first.get_by_role("button", name="Next", exact=True).click()
    expect(first.locator('[data-state="running"]')).to_contain_text("tanh(x)")
    expect(first.locator(".mg-code")).to_have_text("y = mg.tanh(x)")
    expect(first.locator(".mg-results")).to_contain_text("0.7616")
    expect(first.locator("del")).to_have_text(["x"])
    expect(first.locator(".mg-new .mg-size")).to_have_text("16 B")

    page.keyboard.press("End")
    expect(first.locator('[data-state="tied"]')).to_contain_text("tanh(x)")
    expect(first.locator(".mg-results")).to_contain_text("0.42")
    assert lab.execute("print(first.index)").strip() == first.get_attribute("data-index") != "1"
    lab.execute("first.index = 2")
    expect(first.locator('[data-state="running"]')).to_contain_text("sum(")
    first.locator(".mg-row", has_text="tanh(x)").click()
    expect(first).to_have_attribute("data-index", "1")
    first.locator(".mg-chart > svg").click(position={"x": 5, "y": 50})
    expect(first).to_have_attribute("data-index", "0")

    second.get_by_role("button", name="Next", exact=True).click()
    expect(second.locator(".mg-new .mg-name")).to_have_text(NAME)
    expect(second.locator("img")).to_have_count(0)
    page.keyboard.press("End")
    expect(second.locator(".mg-failure")).to_contain_text("IndexError")
    row, pane = (second.locator(s).bounding_box() for s in ('[data-state="failed"]', ".mg-lines"))
    assert pane["y"] <= row["y"] <= pane["y"] + pane["height"] - row["height"]
