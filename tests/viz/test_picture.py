from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from records import record_graph

import minigrad as mg
from minigrad import nn, viz
from minigrad.viz.render import layout
from minigrad.viz.render.palette import COLOURS
from minigrad.viz.render.style import Style
from minigrad.viz.render.svg import hover_areas, size_of
from minigrad.viz.widgets.picture import GraphPicture


def leaf(value, name=None):
    return mg.tensor(value, requires_grad=True, name=name)


def neuron():
    x1, x2, w1, w2, b = map(leaf, [2.0, 0.5, -3.0, 1.0, 6.88])
    return (x1 * w1 + x2 * w2 + b).tanh()


def network():
    random = np.random.default_rng(0)
    w1, b1, w2 = (leaf(random.normal(size=shape)) for shape in [(3, 8), (8,), (8, 1)])
    return (((random.normal(size=(8, 3)) @ w1 + b1).relu() @ w2) ** 2).mean()


def tanh_chain():
    y = leaf(1.0)
    for _ in range(60):
        y = y.tanh()
    return y


def texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def marks(svg, name):
    return [each.get(name) for each in ElementTree.fromstring(svg).iterfind(f".//*[@{name}]")]


@pytest.mark.parametrize(
    ("suffix", "start"),
    [("svg", b"<svg"), ("png", b"\x89PNG"), ("PDF", b"%PDF"), ("dot", b"digraph")],
)
def test_a_picture_saves_with_no_dot_on_the_path(suffix, start, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    viz.draw(neuron()).save(tmp_path / f"graph.{suffix}")
    assert [path.read_bytes()[: len(start)] for path in tmp_path.iterdir()] == [start]


def test_a_students_own_modules_do_not_reach_the_layout(tmp_path, monkeypatch):
    (tmp_path / "pygraphviz.py").write_text("raise SystemExit(1)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    assert "x1" in texts(viz.draw(neuron()).svg)


def test_a_failed_save_leaves_the_old_file_whole(tmp_path, monkeypatch):
    path, picture = tmp_path / "graph.pdf", viz.draw(neuron())
    path.write_text("old")
    with monkeypatch.context() as patch:
        patch.setattr(layout, "TIME_LIMIT", 0.001)
        with pytest.raises(TimeoutError, match="Draw an earlier result"):
            picture.save(path)

    def fill_the_disk(self, content):
        self.write_text("half")
        raise OSError("No space left")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        picture.save(path)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_a_bad_path_is_refused_with_the_fix(tmp_path):
    with pytest.raises(ValueError, match=r"\.svg, \.png"):
        viz.draw(neuron()).save(tmp_path / "graph.jpg")
    with pytest.raises(FileNotFoundError, match="Make it first"):
        viz.draw(neuron()).save(tmp_path / "missing" / "graph.dot")


def test_a_failure_in_graphviz_is_an_ordinary_error():
    with pytest.raises(RuntimeError, match="Graphviz could not"):
        layout.render("digraph {", "svg")


def test_names_stay_text():
    names = [
        "w\\",
        "<a> <b>",
        "\\N",
        "&lt;",
        "a::b",
        'say "hi"',
        "θ",
        "</script>",
        "{$梯度}",
        "]]>",
    ]
    odd = ["", " ", "\nfirst\nsecond", "a\0b", "\ud800", "x" * 100_000]
    picture = viz.draw(mg.stack([leaf(1.0, name) for name in names + odd]))
    assert {*names, "first", "second", "a\\x00b", "\\ud800"} <= set(texts(picture.svg))
    assert size_of(picture.svg)[0] < 900
    assert "</script>" not in picture._repr_mimebundle_()["text/html"]


def test_the_same_graph_gives_the_same_source():
    assert viz.draw(network()).source == viz.draw(network()).source


@pytest.mark.parametrize("output", [leaf(1.0), mg.tensor([1, 2]), leaf(np.ones((2, 0))) * 2])
def test_the_smallest_graphs_have_pictures(output):
    assert "output" in texts(viz.draw(output).svg)


def test_nan_and_inf_show_in_numbers_and_in_heat_maps():
    loss = leaf([np.nan, np.inf]).sum() + leaf(np.r_[np.nan, np.ones(19)]).sum()
    svg = viz.draw(loss).svg
    assert {"nan", "inf", "1 nan or inf"} <= set(texts(svg))
    assert COLOURS["heat-nonfinite"] in marks(svg, "fill")


def test_a_heat_map_shows_signs():
    fills = set(marks(viz.draw(leaf([-2.0, 0.0, 1.0] * 5)).svg, "fill"))
    assert {COLOURS[f"heat-{role}"] for role in ("zero", "plus-4", "minus-8")} <= fills


def test_no_two_roles_share_a_colour():
    assert len(set(COLOURS.values())) == len(COLOURS)


def test_a_leaf_with_many_uses_is_repeated_and_scripts_can_find_every_part():
    w = y = leaf(1.0)
    for _ in range(5):
        y = y * w
    graph, reader = record_graph(y)
    svg = GraphPicture([graph], Style(blank_gradients=True)).svg
    assert marks(svg, "data-box").count(reader.box_of(w).id) == 5
    assert sorted(marks(svg, "data-gradient")) == sorted(reader.boxes)
    assert sorted(marks(svg, "data-edge")) == [f"{e.target}:{e.position}" for e in graph.edges]
    assert marks(svg, "id") == []


@pytest.mark.parametrize(
    ("step", "turns", "count"), [(lambda y: y * 1.01, 3000, 6001), (lambda y: y + y, 100, 101)]
)
def test_a_long_chain_is_drawn_whole_and_within_the_page(step, turns, count, tmp_path):
    y = leaf(1.0)
    for _ in range(turns):
        y = step(y)
    picture = viz.draw(y, depth="all")
    assert len(marks(picture.svg, "data-box")) == count
    assert size_of(picture.svg)[0] <= 900
    if turns == 3000:
        with pytest.raises(ValueError, match=r"Save it as \.svg"):
            picture.save(tmp_path / "chain.png")


@pytest.mark.parametrize(
    "build", [neuron, network, tanh_chain, lambda: sum(leaf(1.0) for _ in range(60))]
)
def test_in_a_browser_text_is_full_size_inside_its_box_and_overlaps_nothing(build, page):
    loss = build()
    loss.backward()
    page.set_content(f"<body style='margin:0'>{viz.draw(loss, saved=True).svg}")
    faults = page.evaluate("""() => {
        const area = each => each.getBoundingClientRect(), faults = [];
        const inside = (a, b) =>
            a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
        const meet = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
            && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
        const svg = document.querySelector("svg"), texts = [...svg.querySelectorAll("text")];
        if (area(svg).width > 900) faults.push("too wide");
        for (const text of texts) {
            const outline = text.closest("[data-box]")?.children[1] ?? svg;
            const size = parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a;
            if (size < 11.9 || !inside(area(text), area(outline)) || !inside(area(text), area(svg))
                || texts.some(other => other !== text && meet(area(text), area(other))))
                faults.push(text.textContent);
        }
        return faults;
    }""")
    assert faults == []


@pytest.mark.slow
@pytest.mark.parametrize("theme", ["light", "dark"])
def test_jupyterlab_shows_a_picture_unshrunk_in_its_theme_with_hover_text(theme, lab, tmp_path):
    from matplotlib.image import imread

    setup = "import minigrad as mg\nfrom minigrad import viz\nw = mg.tensor(2., requires_grad=True)"
    page = lab.run([setup, "y = w * w\nviz.draw(y)"], theme=theme)
    image = lab.output(1).locator("img")
    image.screenshot(path=tmp_path / "shot.png")
    assert (imread(tmp_path / "shot.png")[2, 2, 0] < 0.5) == (theme == "dark")
    hovered = image.evaluate("""image => {
        const area = image.parentNode.querySelector("area:last-child");
        const [x, y] = area.coords.split(",").map(Number), corner = image.getBoundingClientRect();
        return document.elementFromPoint(corner.left + x + 9, corner.top + y + 9).title;
    }""")
    assert hovered.endswith("y = w * w")
    page.set_viewport_size({"width": 300, "height": 800})
    assert image.evaluate("image => image.width === image.naturalWidth")
    cells = page.evaluate("jupyterapp.shell.currentWidget.model.toJSON().cells")
    assert "<svg" in cells[1]["outputs"][0]["data"]["image/svg+xml"]


def test_each_gradient_stands_under_its_value(page):
    x = leaf([[1.0, -0.12345, 300.0], [4.0, 5.0, 6.0]], "a long name, which widens the box")
    (x * np.array([0.00012345, 7.0, -80.5])).sum().backward()
    page.set_content(viz.draw(x).svg)
    right = "text => text.getBoundingClientRect().right"
    for pair in [("1", "1.23e-4"), ("-0.1235", "7"), ("300", "-80.5")]:
        value, gradient = (page.get_by_text(n, exact=True).first.evaluate(right) for n in pair)
        assert abs(value - gradient) < 2


def test_a_vector_that_wraps_reads_as_a_list_and_a_matrix_does_not():
    assert {"[0,", "3,", "7]"} <= set(texts(viz.draw(leaf(np.arange(8.0))).svg))
    assert {"0", "3", "7"} <= set(texts(viz.draw(leaf(np.arange(8.0).reshape(2, 4))).svg))


def test_a_real_model_says_once_what_is_not_kept_and_has_short_boxes():
    model = nn.Sequential(*(nn.Linear(40, 40) for _ in range(3)))
    h = model(mg.ones((8, 40), dtype="float32")) * 2
    loss, h = h.sum(), None
    loss.backward()
    svg = viz.draw(loss, depth=0).svg
    assert "(not kept)" not in texts(svg)
    for said_once in ("viz.remember()", "float32"):
        assert sum(said_once in text for text in texts(svg)) == 1
    (height,) = [box[3] - box[1] for box, text in hover_areas(svg) if "\nmultiply" in text]
    assert height < 30


def test_the_steppers_gradients_line_up_and_overprint_nothing(page, tmp_path):
    model = nn.Sequential(nn.Linear(6, 40), nn.Tanh())
    x = leaf(np.linspace(-1, 1, 6, dtype="float32"), "x")
    stepper = viz.stepper(model(x).sum() * 1.2345e-10, depth=0)
    stepper.index = -1
    stepper.save(tmp_path / "page.html")
    page.set_content((tmp_path / "page.html").read_text("utf-8"))
    page.locator(".mg-gradient text", has_text="norm").first.wait_for(state="attached")
    faults = page.evaluate("""() => [...document.querySelectorAll(".mg-gradient text")]
    .filter(text => {
        const box = text.closest("[data-box]"), own = text.getBBox();
        const blank = box.querySelector("[data-gradient]").getBBox();
        const ends = [...box.querySelectorAll(":scope > text")].map(each => each.getBBox());
        const under = ends.some(each => Math.abs(each.x + each.width - own.x - own.width) < 2);
        return own.x < blank.x || (/[,\\]]$/.test(text.textContent) && !under);
    }).map(text => text.textContent)""")
    assert faults == []
    assert page.locator(".mg-gradient text", has_text="]").count() == 1
