import nbformat
import pytest
from nbclient import NotebookClient

LOOP = """
import time
from minigrad.viz import plots

curve = plots.TrainingCurve(range(60))
for step in curve:
    time.sleep(0.02)
    curve.record(1 / (step + 1))
    if step % 10 == 0:
        curve.record(1.2 / (step + 1) + 0.1, "_held out $")
"""
WATCH = """
window.pictures = new Set();
new MutationObserver(() => {
    for (const image of document.querySelectorAll(".jp-OutputArea img")) pictures.add(image.src);
}).observe(document, {childList: true, subtree: true});
"""


def test_a_saved_notebook_has_one_picture_of_the_curve():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(LOOP)])
    NotebookClient(notebook, timeout=120).execute()
    outputs = notebook.cells[0].outputs
    assert ["image/png" in output.get("data", {}) for output in outputs] == [False, True]


@pytest.mark.slow
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_the_curve_updates_in_place_under_a_full_bar(lab, theme, tmp_path):
    lab.page.add_init_script(WATCH)
    lab.run([LOOP], theme=theme)
    assert lab.page.evaluate("pictures.size") >= 2
    lab.output(0).get_by_text("60/60").wait_for()
    assert lab.output(0).locator("img").count() == 1
    assert "loss=0.01667" in lab.output(0).inner_text()
    lab.output(0).screenshot(path=tmp_path / f"{theme}.png")
