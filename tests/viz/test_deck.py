"""A deck has a legible 16:9 page for each step, with its working as text."""

import pytest
from pypdf import PdfReader

import minigrad as mg
from minigrad import viz
from minigrad.viz.widgets import deck


def leaf(value, name=None):
    return mg.tensor(value, requires_grad=True, name=name)


def shared():
    a = leaf(2.0, "a")
    b = 3 * a
    return viz.stepper(b * b + b)


def chain(y, turns):
    for _ in range(turns):
        y = mg.tanh(y * y)
    return y


def pages(stepper, tmp_path, steps=None):
    steps = steps or range(len(stepper))
    deck.save_deck(tmp_path / "deck.pdf", lambda at: stepper._stills(steps[at]), len(steps))
    return PdfReader(tmp_path / "deck.pdf").pages


def words(page):
    return "".join(page.extract_text().split())


def smallest_text(page):
    sizes = []

    def note(text, matrix, text_matrix, font, size):
        if text.strip():
            sizes.append(abs(size * text_matrix[0] * matrix[0]))

    page.extract_text(visitor_text=note)
    return min(sizes)


def test_each_step_has_a_page_with_its_working(tmp_path):
    found = pages(shared(), tmp_path)
    assert [(page.mediabox.width, page.mediabox.height) for page in found] == [(960, 540)] * 5
    assert all(f"Step{at}of4" in words(page) and not page.images for at, page in enumerate(found))
    assert all(each in words(found[2]) for each in ("∂L/∂b", "1*6=6", "1+6+6=13", "running"))


def test_a_large_graph_and_a_long_listing_stay_legible(tmp_path):
    w = leaf(0.5)
    program = mg.capture(lambda w: mg.grad(chain(w, 15), w), w)
    for stepper in viz.stepper(chain(w, 20), depth="all"), viz.stepper(program, inputs=(w,)):
        (page,) = pages(stepper, tmp_path, [30])
        assert smallest_text(page) >= 9 and "▶" in words(page)


def test_a_deck_leaves_out_the_steps_that_are_out_of_focus(tmp_path):
    model = mg.nn.Sequential(mg.nn.Linear(2, 2), mg.nn.Tanh(), mg.nn.Linear(2, 1))
    stepper = viz.stepper(model(mg.ones(1, 2)).exp().sum(), focus=model[2], forward=True)
    stepper.save(tmp_path / "deck.pdf", steps="all")
    _, *later = map(words, PdfReader(tmp_path / "deck.pdf").pages)
    assert 3 < len(later) < len(stepper) - 1 and not any("outoffocus" in each for each in later)


def test_forward_mode_keeps_its_working(tmp_path):
    stepper = viz.forward_stepper(lambda x, y: x * y, (2.0, 3.0), (1.0, 5.0))
    assert "3+10=13" in words(pages(stepper, tmp_path)[1])


def test_a_refused_or_failed_save_leaves_an_older_file_whole(tmp_path):
    path, stills = tmp_path / "deck.pdf", shared()._stills
    path.write_text("older")
    with pytest.raises(ValueError, match="at most 300 pages, and this would have 301"):
        deck.save_deck(path, stills, 301)
    with pytest.raises(IndexError):
        deck.save_deck(path, lambda at: stills(100 * at), 2)
    with pytest.raises(ValueError, match=r"with \.pdf"):
        deck.save_deck(tmp_path / "deck.svg", stills, 2)
    assert path.read_text() == "older" and [*tmp_path.iterdir()] == [path]
