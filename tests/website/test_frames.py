"""Which settings of a panel are drawn beforehand."""

import json
from pathlib import Path

import pytest

ipywidgets = pytest.importorskip("ipywidgets")

from minigrad.course import slider  # noqa: E402
from website.frames import plan, record  # noqa: E402


def test_few_settings_are_all_drawn():
    cover, frames = plan([slider(2, 1, 3, step=1), ipywidgets.Checkbox(True)], 6)
    assert cover == "all"
    assert frames == [[n, switch] for n in (1, 2, 3) for switch in (False, True)]


def test_a_long_slider_keeps_its_ends_and_its_start():
    cover, frames = plan([slider(0.05, 0.01, 1, step=0.01)], 10)
    assert cover == "some" and 5 <= len(frames) <= 10
    assert {0.01, 0.05, 1} <= {value for (value,) in frames}


def test_of_many_sliders_one_moves_at_a_time():
    cover, frames = plan([slider(0.5, -3, 3), slider(-1, -3, 3), slider(2, -3, 3)], 40)
    assert cover == "one at a time"
    assert [0.5, -1, 0] in frames and [-3, -1, 2] in frames
    assert {(w != 0.5) + (b != -1) + (x != 2) for w, b, x in frames} == {0, 1}


def test_a_control_may_change_what_the_next_offers():
    size, cell = ipywidgets.Dropdown(options=[1, 2]), ipywidgets.Dropdown(options=[0])
    size.observe(lambda change: setattr(cell, "options", list(range(change.new))), "value")
    assert plan([size, cell], 10) == ("all", [[1, 0], [2, 0], [2, 1]])


def test_no_more_frames_are_planned_than_were_allowed():
    for most in (3, 8, 15):
        assert len(plan([slider(0.5, -3, 3) for _ in range(4)], most)[1]) <= most


def recorded(*settings, **wish):
    controls = {
        "gain": slider(1, 0.2, 4, step=0.2),
        "size": ipywidgets.Dropdown(options=[("small", 1), ("large", 9)]),
        "words": ipywidgets.Text("a cat"),
        "clip": ipywidgets.Checkbox(False),
    }

    def draw():
        return [control.value for control in controls.values()]

    named = [{"name": f"No. {n}", "values": values} for n, values in enumerate(settings)]
    made = record(controls, draw, wish | {"settings": named})
    assert draw() == [1, 1, "a cat", False]
    return made


def test_a_named_setting_is_drawn_after_the_planned_ones_and_starts_from_the_start():
    planned = recorded(frames=8)["frames"]
    made = recorded({"gain": 0.6, "size": "large"}, {"words": "a dog", "clip": True}, frames=8)
    assert made["cover"] == "one at a time" and made["frames"][:-2] == planned
    first, second = made["frames"][-2:]
    assert first["parts"] == [0.6, 9, "a cat", False] and second["parts"] == [1, 1, "a dog", True]
    assert first["settings"] == [(0.6, "0.6"), (1, "large"), (0, "a cat"), (False, "False")]
    assert made["named"] == [
        {"name": "No. 0", "settings": first["settings"]},
        {"name": "No. 1", "settings": second["settings"]},
    ]


def test_no_setting_is_drawn_twice_and_the_start_not_at_all():
    made = recorded({}, {"gain": 4}, {"gain": 4.0})
    assert made["frames"] == recorded()["frames"] and len(made["named"]) == 3
    assert [1, 1, "a cat", False] not in [frame["parts"] for frame in made["frames"]]


def test_a_named_setting_may_choose_what_an_earlier_control_makes_possible():
    size, cell = ipywidgets.Dropdown(options=[1, 2]), ipywidgets.Dropdown(options=[0])
    size.observe(lambda change: setattr(cell, "options", list(range(change.new))), "value")
    wish = {"settings": [{"name": "Last", "values": {"cell": "1", "size": "2"}}]}
    made = record({"size": size, "cell": cell}, list, wish)
    assert made["named"][0]["settings"] == [(1, "2"), (1, "1")]


@pytest.mark.parametrize(
    ("name", "value"),
    [("depth", 1), ("gain", 5), ("gain", 0.5), ("size", 9), ("clip", "yes"), ("words", 3)],
)
def test_a_setting_that_cannot_be_reached_is_refused(name, value):
    with pytest.raises(ValueError, match=name):
        recorded({name: value})


def cells_of(lesson):
    (path,) = Path(__file__).parents[2].glob(f"notebooks/{lesson:02}_*.ipynb")
    return json.loads(path.read_bytes())["cells"]


@pytest.mark.parametrize(
    ("lesson", "values"),
    [
        (4, {"g0": 0, "g1": 1, "g2": 0}),
        (6, {"clip_to_5": True, "earlier": 0}),
        (7, {"sentence": "the the the"}),
        (10, {"x": 0, "jump_to_the_NaN": True}),
        *[(13, {"activation": "Sigmoid", "depth": depth}) for depth in (12, 2)],
        *[(13, {"activation": "ReLU", "depth": 12, "gain": gain}) for gain in (1.4, 0.2, 4)],
        (15, {"inputs": 3, "outputs": 10}),
    ],
    ids=str,
)
def test_a_setting_that_a_lesson_asks_for_is_named(lesson, values):
    wishes = [cell["metadata"].get("panel", {}) for cell in cells_of(lesson)]
    assert values in [each["values"] for wish in wishes for each in wish.get("settings", ())]


def test_the_first_lesson_has_a_stepper_before_its_first_section():
    sources = ["".join(cell["source"]) for cell in cells_of(1)]
    assert "viz.stepper(" in "".join(sources).partition("## ")[0]
