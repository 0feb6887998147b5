"""Widgets in a notebook that real JupyterLab saved, with its default settings for widgets."""

import json

import pytest
from browser import NOTEBOOK, Lab, LabServer

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow

PASS = """
import ipywidgets
import minigrad as mg
from matplotlib.figure import Figure
from minigrad import viz
from minigrad.course import explore, slider
a = mg.tensor(2.0, requires_grad=True)
b = 3 * a
L = b * b + b
first = viz.stepper(L)
first
"""
PROGRAM = "viz.stepper(mg.capture(lambda a: mg.exp(-a), a), inputs=(a,))"
PANEL = """
def show(n):
    figure = Figure(figsize=(2, 1))
    figure.subplots().plot([0, n])
    return figure, viz.stepper(a * n), 111 * n
explore(show, n=slider(2, 0, 5, step=1))
"""
BOX = "ipywidgets.VBox([ipywidgets.Password('hun' + 'ter2'), viz.stepper(L)])"
DROPPED = "for _ in range(2):\n    display(viz.stepper(L))"
BAR = """
from minigrad.viz.widgets.keeper import keep_in_notebook
from tqdm.auto import tqdm
with tqdm(range(7)) as bar:
    keep_in_notebook(bar.container)
    list(bar)
"""
BROKEN_LINKS = """[...document.querySelectorAll(".mg-kept, .mg-kept .jupyter-widgets")].filter(
    (part) => getComputedStyle(part, "::before").display != "none").length"""
NOT_OURS = "ipywidgets.Text('pri' + 'vate')"


def step(stepper, key="Next"):
    stepper.get_by_role("button", name=key, exact=True).click()
    return int(stepper.get_attribute("data-index"))


def command(lab, name):
    lab._finish(f"jupyterapp.commands.execute('{name}').then(() => true)")


def test_save_restart_and_reopen(page, tmp_path):
    with LabServer(tmp_path) as server:
        lab = Lab(server, page)
        lab.run([PASS, PROGRAM, PANEL, BOX, DROPPED, BAR, NOT_OURS])
        steppers = page.locator(".mg-stepper")
        expect(steppers).to_have_count(6)
        step(steppers.first)
        lab.output(2).locator(".noUi-handle").press("ArrowRight")
        expect(lab.output(2)).to_contain_text("333")
        lab._finish(f"{NOTEBOOK}.sessionContext.restartKernel()")  # its widgets are saved even so
        text = json.dumps(lab.save())
        assert "hunter2" not in text
        assert "private" not in json.dumps(json.loads(text)["metadata"])
        assert text.count("function createControls") == 2  # once for each kind of stepper
        assert len(text) < 550_000

        lab.close()
        server.restart()
        for index in (1, 2):  # a second save, with nothing run, loses nothing
            lab.open(lab.path.name)
            expect(steppers).to_have_count(6, timeout=60_000)
            assert [step(stepper) for stepper in steppers.all()] == [index + 1] + [index] * 5
            expect(steppers.first).to_contain_text("13")
            expect(steppers.first).to_have_css("border-radius", "8px")
            expect(lab.output(2)).to_contain_text("333")
            expect(lab.output(2).locator("img")).to_be_visible()
            expect(lab.output(2).locator(".noUi-target")).to_have_attribute("disabled", "true")
            expect(lab.output(5)).to_contain_text("7/7")
            assert not page.evaluate(BROKEN_LINKS)
            saved = lab.save()
            lab.close_notebook()

        # A copy that someone else changed is untrusted.
        saved["cells"].pop()
        (server.root / "copy.ipynb").write_text(json.dumps(saved))
        lab.open("copy.ipynb")
        for cell in (0, 1, 2, 4):
            expect(lab.output(cell).locator("img").first).to_be_visible()
            expect(lab.output(cell)).to_contain_text("This is a still picture of")
        expect(lab.output(2)).to_contain_text("n = 2")
        expect(steppers).to_have_count(0)
        lab.close_notebook()

        lab.open(next(server.root.glob("????????.ipynb")).name)
        expect(steppers).to_have_count(6, timeout=60_000)
        command(lab, "notebook:clear-all-cell-outputs")
        assert "widgets" not in lab.save()["metadata"]
        lab.close()


def test_dropped_steppers_are_freed_and_those_on_show_still_work(lab):
    count = """
from minigrad.viz.widgets import dropping, stepper
print(sum(isinstance(each, stepper.Stepper) for each in dropping.REGISTRY.values()))"""
    page = lab.run([PASS, DROPPED, "viz.stepper(L)"])
    for _ in range(8):
        command(lab, "notebook:run-cell")
    lab.wait_until_idle()
    assert int(lab.execute(count)) <= 4  # `first`, and IPython's `_`, `__` and `___`
    steppers = page.locator(".mg-stepper")
    expect(steppers).to_have_count(4)
    assert [step(stepper) for stepper in steppers.all()] == [1, 1, 1, 1]
    lab.save()

    # With the kernel still there, a reopened tab and a reloaded page are linked to it again.
    for index, leave in enumerate([f"{NOTEBOOK}.dispose()", None], start=2):
        if leave:
            page.evaluate(leave)
        else:
            lab.theme = None
        lab.open(lab.path.name)
        expect(steppers).to_have_count(4, timeout=60_000)
        assert [step(stepper) for stepper in steppers.all()] == [index] * 4
        lab.execute("pass")
        assert lab.execute("print(first.index)") == f"{index}\n"
        (saved,) = lab.save()["metadata"]["widgets"].values()
        name = lab.execute("print(first.model_id)").strip()
        assert saved["state"][name]["state"]["index"] == index
    assert "No such comm" not in (lab.server.home / "log").read_text()


def test_an_output_that_was_drawn_before_its_model_came_is_drawn_again(lab):
    view = {"application/vnd.jupyter.widget-view+json": {"model_id": "late"}}
    lab.run([f"display({view}, raw=True)"])
    expect(lab.output(0)).to_contain_text("model not found")
    lab.execute("""
import ipywidgets
from minigrad.viz.widgets.keeper import keep_in_notebook
keep_in_notebook(ipywidgets.Label("here", model_id="late"))""")
    expect(lab.output(0).locator(".mg-kept")).to_have_text("here", timeout=60_000)
    command(lab, "notebook:clear-all-cell-outputs")
