"""Makes the README's pictures with the product itself: `python docs/make_pictures.py`.

The stepper is photographed in real JupyterLab, so this needs Chromium, as the tests do.
"""

import sys
import tempfile
from pathlib import Path

import minigrad as mg
from minigrad import viz

DOCS = Path(__file__).resolve().parent
sys.path.insert(0, str(DOCS.parent / "tests"))

from browser import Lab, LabServer, open_chromium  # noqa: E402

NEURON = """\
import minigrad as mg
from minigrad import viz

w = mg.tensor(0.5, requires_grad=True)
b = mg.tensor(-0.5, requires_grad=True)
wx = w * 2
z = wx + b
out = mg.tanh(z)
loss = out * out
stepper = viz.stepper(loss)
stepper.index = 2
stepper"""


def draw_graph():
    a = mg.tensor(2.0, requires_grad=True)
    b = 3 * a
    loss = b * b + b
    loss.backward()
    viz.draw(loss).save(DOCS / "pictures/graph.svg")


def photograph_stepper():
    with (
        tempfile.TemporaryDirectory() as home,
        open_chromium() as chromium,
        LabServer(Path(home)) as server,
    ):
        page = chromium.new_page(viewport={"width": 1300, "height": 1100}, device_scale_factor=1.5)
        lab = Lab(server, page)
        lab.run([NEURON]).locator(".mg-stepper").screenshot(path=DOCS / "pictures/stepper.png")
        lab.close()


if __name__ == "__main__":
    draw_graph()
    photograph_stepper()
