"""The lessons as a student meets them: Run All in real JupyterLab, then the mouse and keys."""

import json

import numpy as np
import pytest
from notebooks.lessons import NOTEBOOKS


def move_every_slider(lab):
    for widget in lab.page.locator(".widget-vbox:has(.widget-output)").all():
        picture = widget.locator(".widget-output")
        for handle in widget.locator(".noUi-handle").all():
            before = picture.inner_html()
            handle.press("ArrowRight")
            lab.page.wait_for_function(
                "([picture, before]) => picture.innerHTML != before",
                arg=[picture.element_handle(), before],
            )
    lab.wait_until_idle()
    assert not lab.page.locator("[data-mime-type='application/vnd.jupyter.stderr']").count()


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_run_all_shows_no_error_and_every_slider_changes_its_picture(lab, path):
    page = lab.run(path, theme="dark")
    assert page.locator(".mg-verdict").count()
    assert not page.locator("details[open]").count()
    move_every_slider(lab)


def test_lesson_1_walks_the_two_layer_network_with_the_engines_numbers(lab):
    stepper = lab.run(NOTEBOOKS[0]).locator(".mg-stepper").last
    engine = json.loads(
        lab.execute("""
import json
fresh = dict(zip(["W1", "b1", "W2", "b2"], new_parameters()))
((network(X, *fresh.values()) - Y) ** 2).mean().backward()
gradients = {name: p.grad.numpy().ravel().tolist() for name, p in fresh.items()}
print(json.dumps({"gradients": gradients, "steps": len(list(mg.backward_steps(loss)))}))
""")
    )

    def press(name):
        stepper.get_by_role("button", name=name, exact=True).click()
        return int(stepper.get_attribute("data-index"))

    shown = {}
    for index in range(1, engine["steps"] + 1):
        assert press("Next") == index
        if cells := stepper.locator(".mg-leaf .mg-matrix span").all_inner_texts():
            shown[stepper.locator(".mg-title strong").inner_text()] = [float(c) for c in cells]

    assert shown.keys() == engine["gradients"].keys()
    for name, gradient in engine["gradients"].items():
        np.testing.assert_allclose(shown[name], gradient, rtol=6e-3)  # as rounded on the page
    assert press("Back") == engine["steps"] - 1
    assert press("First") == 0
    assert press("Last") == engine["steps"]
