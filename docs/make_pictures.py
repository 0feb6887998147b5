"""Makes the pictures in the README and the docs: `python docs/make_pictures.py`.

The stepper is photographed in real JupyterLab, so this needs Chromium, as the tests do.
"""

import sys
import tempfile
from pathlib import Path

import minigrad as mg
from minigrad import viz

DOCS = Path(__file__).resolve().parent
sys.path[:0] = [str(DOCS.parent / "tests"), str(DOCS.parent / "benchmarks")]

from browser import Lab, LabServer, open_chromium  # noqa: E402
from pictures import module_rnn, transformer  # noqa: E402

PIXEL = """\
import minigrad as mg
from minigrad import nn, viz

rows = "........ .######. ......#. .....#.. ....#... ...#.... ...#.... ........".split()
image = mg.tensor([[[[float(pixel == "#") for pixel in row] for row in rows]]], requires_grad=True)
mg.manual_seed(0)
conv = nn.Conv2d(1, 1, 3, padding=1)
with viz.remember():
    edges = conv(image)
    loss = (edges * edges).sum()
stepper = viz.stepper(loss)
stepper.index = 3
stepper"""


def draw_graph():
    a = mg.tensor(2.0, requires_grad=True)
    b = 3 * a
    loss = b * b + b
    loss.backward()
    viz.draw(loss).save(DOCS / "pictures/graph.svg")


def draw_models():
    mg.manual_seed(0)
    for name, build, depth in [("transformer", transformer, 2), ("rnn", module_rnn, None)]:
        with viz.remember():
            loss = build()
        loss.backward()
        viz.draw(loss, depth=depth).save(DOCS / f"pictures/{name}.svg")


def draw_branch():
    x = mg.tensor(3.0, requires_grad=True)
    w = mg.tensor(0.5, requires_grad=True)
    y = mg.cond(x > 0, lambda x, w: x * x, lambda x, w: x * w, (x, w))
    y.backward()
    viz.draw(y).save(DOCS / "pictures/branch.svg")


def draw_sparse_rows():
    table = mg.tensor([[0.5, 1.0], [1.5, 2.0], [2.5, 3.0], [3.5, 4.0]], requires_grad=True)
    words = mg.tensor([2, 0, 2])
    loss = mg.embedding(table, words, sparse=True).sum()
    loss.backward()
    viz.draw(loss).save(DOCS / "pictures/sparse-rows.svg")


def photograph_stepper():
    with (
        tempfile.TemporaryDirectory() as home,
        open_chromium() as chromium,
        LabServer(Path(home)) as server,
    ):
        page = chromium.new_page(viewport={"width": 1300, "height": 1100}, device_scale_factor=1.5)
        lab = Lab(server, page)
        stepper = lab.run([PIXEL]).locator(".mg-stepper")
        stepper.locator(".mg-sent .mg-tile-sheet").first.click()
        for key in [*["ArrowUp", "ArrowLeft"] * 8, *["ArrowDown"] * 3, *["ArrowRight"] * 5]:
            page.keyboard.press(key)
        page.mouse.move(0, 0)
        stepper.screenshot(path=DOCS / "pictures/stepper.png")
        lab.close()


if __name__ == "__main__":
    draw_graph()
    draw_models()
    draw_branch()
    draw_sparse_rows()
    photograph_stepper()
