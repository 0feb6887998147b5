import re
from xml.etree import ElementTree

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, viz
from minigrad.viz.model.words import format_number
from minigrad.viz.render.svg import size_of


def leaf(value, name=None):
    return mg.tensor(value, requires_grad=True, name=name)


def shared():
    a = leaf(2.0, "a")
    b = 3 * a
    return a, b, b * b + b


def words(element):
    return [text.text for text in element.iterfind(".//{*}text")]


def arrows(picture):
    """The lines on each arrow that carries something, from the leaves to the output."""
    edges = ElementTree.fromstring(picture.svg).iterfind(".//*[@data-edge]")
    bold = {
        edge.get("data-edge"): [t.text for t in edge.iterfind(".//*[@font-weight='bold']")]
        for edge in edges
    }
    order = re.findall(r'id="edge (\S+)"', picture.source)
    return [" ".join(bold[name]) for name in order if bold[name]]


def prose(picture):
    return " ".join(words(ElementTree.fromstring(picture.svg)))


def backward(output, **options):
    return viz.draw(output, view="backward", **options)


@pytest.mark.parametrize("direction", ["LR", "TB", None])
def test_each_arrow_is_turned_round_and_carries_its_own_part(direction):
    a, _, loss = shared()
    picture = backward(loss, direction=direction)
    assert arrows(picture) == ["39", "6", "6", "1", "1"]
    assert picture.source.count("dir=back") == 5 and picture.source.count("dir=none") == 1
    assert f"rankdir={direction or 'LR'}" in picture.source
    assert "grad 13" in prose(picture) and a.grad is None
    loss.backward()
    assert a.grad.item() == 39


def test_boxes_show_this_pass_and_not_what_has_added_up():
    *_, loss = shared()
    for _ in range(2):
        loss.backward(retain_graph=True)
    assert "78" in prose(viz.draw(loss)) and "78" not in prose(backward(loss))


def test_an_arrow_shows_what_was_sent_and_the_box_what_a_hook_made_of_it():
    _, b, loss = shared()
    b.register_hook(lambda g: g * 10)
    assert arrows(backward(loss)) == ["390", "6", "6", "1", "1"]
    assert "grad 130" in prose(backward(loss))


def test_an_output_that_is_no_scalar_is_seeded_with_ones_and_says_so():
    picture = backward(leaf([1.0, 2.0]) * leaf(np.full((20, 2), 0.5)))
    assert arrows(picture) == ["[10, 10]", "norm 10"]
    assert "the seed is all ones" in prose(picture)


def test_a_freed_graph_shows_only_what_is_known_and_how_to_get_the_rest():
    a, _, loss = shared()
    a.grad = mg.tensor(100.0)
    loss.backward()
    assert arrows(backward(loss)) == ["39 *", "?", "?", "1", "1"]
    assert "retain_graph=True" in prose(backward(loss))


def test_what_a_pass_with_another_seed_left_is_not_used():
    *_, loss = shared()
    (2 * loss).backward()
    assert arrows(backward(loss)) == ["?", "?", "?", "1", "1"]


def test_a_failing_pass_marks_where_it_stopped():
    h = leaf([1.0, 2.0]) * 2
    y = mg.sin(h)
    h += 1
    picture = backward(y.sum())
    assert arrows(picture) == ["?", "?", "[1, 1]"]
    assert "The pass failed at y" in prose(picture)


def test_an_arrow_from_a_fold_carries_the_sum_of_the_edges_that_it_stands_for():
    w, y = leaf([0.9, 1.1], "w"), leaf([1.0, 2.0], "y0")
    for _ in range(40):
        y = mg.tanh(y * w)
    loss = y.sum()
    (gradient,) = mg.grad(loss, w, retain_graph=True)
    numbers = ", ".join(map(format_number, gradient.data))
    assert f"[{numbers}] sum of 40" in arrows(backward(loss, depth=0))


def test_a_fold_has_the_gradient_norm_that_backward_would_give_it():
    model = nn.Sequential(nn.Linear(20, 20), nn.Tanh(), nn.Linear(20, 20))
    loss = model(leaf(np.ones((5, 20), "float32"))).sum()
    before = prose(backward(loss, depth=0))
    loss.backward()
    assert re.search(r"grad norm \S+", prose(viz.draw(loss, depth=0)))[0] in before


def test_a_node_with_several_results_sends_once_and_a_skipped_arm_sends_zeros():
    first, second = mg.split(leaf([1.0, 2.0]), 2)
    assert arrows(backward((first * second).sum())).count("[2, 1] from all 2 results") == 1
    x, w = leaf(3.0), leaf(0.5)
    y = mg.cond(x > 0, lambda x, w: x * x, lambda x, w: x * w, (x, w))
    assert sorted(arrows(backward(y))) == ["0", "0", "1", "3", "3"]


def test_focus_leaves_out_arrows_and_changes_no_number():
    a, c = leaf(2.0), leaf(5.0)
    assert arrows(backward(a * c + c, focus=a)) == ["5", "1"]


def test_without_values_gradients_are_named_and_no_pass_runs():
    _, b, loss = shared()
    b.register_hook(lambda g: pytest.fail("A pass ran."))
    picture = backward(loss, values=False)
    assert arrows(picture) == ["d_a", "part of d_b", "part of d_b", "grad[b * b]", "part of d_b"]
    for each in (picture, viz.draw(loss, values=False)):
        assert not {"value", "grad", "42", "not yet"} & set(words(ElementTree.fromstring(each.svg)))


@pytest.mark.parametrize("show", [viz.draw, viz.stepper])
def test_bad_options_and_programs_are_refused(show):
    loss, program = shared()[-1], mg.capture(lambda x: x * x, mg.tensor(1.0))
    for options in ({"view": "back"}, {"view": None}, {"direction": "lr"}, {"direction": [1]}):
        with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
            show(loss, **options)
    for options in ({"view": "backward"}, {"direction": "LR"}):
        with pytest.raises(TypeError, match="A program is a listing"):
            show(program, **options)
    with pytest.raises(TypeError, match="values must be"):
        viz.draw(loss, values="no")


def test_a_stepper_takes_the_view_and_the_direction():
    def first_view(**options):
        return viz.stepper(shared()[-1], **options)._recording["views"][0]["picture"]

    across, down = first_view(direction="LR"), first_view(direction="TB")
    assert size_of(across)[0] > size_of(down)[0] and size_of(across)[1] < size_of(down)[1]
    turned = first_view(direction="TB", view="backward")
    assert turned != down
    assert re.findall('data-edge="(.*?)"', turned) == re.findall('data-edge="(.*?)"', down)


@pytest.mark.slow
def test_pytorchs_arrows_carry_its_own_gradients():
    torch = pytest.importorskip("torch")
    a = torch.tensor(2.0, requires_grad=True)
    b = 3 * a
    loss = b * b + b
    assert arrows(backward(loss)) == ["39", "6", "6", "1", "1"] and a.grad is None
    loss.backward()
    assert arrows(backward(loss)) == ["?", "?", "?", "1", "1"]
