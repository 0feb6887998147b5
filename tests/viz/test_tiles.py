"""Tensors of any rank as tiles: in a summary, in a box, and in a plot."""

import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from hypothesis import given, strategies as st

import minigrad as mg
from minigrad import viz
from minigrad.viz import plots
from minigrad.viz.model.numbers import Numbers
from minigrad.viz.model.tiles import MAX_CELLS, tiling_for
from minigrad.viz.render import tiles
from minigrad.viz.render.palette import COLOURS
from minigrad.viz.widgets import tables

SIDES = st.sampled_from([1, 2, 3, 5, 8, 13, 33, 70, 257, 3000])
SHAPES = st.lists(SIDES, min_size=1, max_size=5).filter(lambda s: 12 < np.prod(s) < 300_000)


@given(SHAPES.map(tuple))
def test_each_cell_is_an_element_or_the_mean_of_its_block_and_the_tiles_fit_a_box(shape):
    array = np.random.default_rng(0).normal(size=shape)
    summary, tiling = Numbers(array).summary, tiling_for(shape)
    whole, (down, across) = array.reshape(-1, *(1, *shape)[-2:]), tiling.block
    assert summary["tiles"].shape == (tiling.kept, tiling.rows, tiling.columns)
    assert bool(tiling.caveats) == (array.size > MAX_CELLS)
    assert not np.shares_memory(summary["tiles"], array)
    for row, column in [(0, 0), (tiling.rows - 1, tiling.columns - 1)]:
        block = whole[tiling.kept - 1, row * down :, column * across :][:down, :across]
        assert summary["tiles"][-1, row, column] == pytest.approx(block.mean())
    thumbnail, letters = tiles.thumbnail_for(shape), tiles.letters_of(summary)
    assert thumbnail.size[0] <= tiles.WIDTH and thumbnail.size[1] <= tiles.HEIGHT
    drawn = thumbnail.tiling
    assert len(re.findall("[a-z]", letters)) == drawn.kept * drawn.rows * drawn.columns > 0


def test_channels_stand_side_by_side_with_a_gap_and_samples_below():
    array = np.ones((2, 3, 2, 2)) * np.array([[1, 0, -1], [np.nan, 0.5, 1e-9]])[..., None, None]
    rows = tiles.letters_of(Numbers(array).summary).split()[2:]
    assert rows == ["qq_ii_aa"] * 2 + ["________"] + ["rr_mm_jj"] * 2


def test_one_nan_among_a_million_shows():
    array = np.ones((1000, 1000))
    array[999, 3] = np.nan
    assert tiles.letters_of(Numbers(array).summary).count("r") == 1


@pytest.mark.parametrize("shape", [(2, 3, 6, 6), (3, 32, 32), (1, 12, 7, 7), (5, 3, 224, 224)])
def test_a_box_has_tiles_for_value_and_gradient_in_each_format(shape, device):
    x = mg.tensor(np.ones(shape), requires_grad=True, device=device)
    loss = -x.sum()
    loss.backward()
    picture = viz.draw(loss)
    assert picture.svg.count('class="mg-tiles"') == 2 and "href" not in picture.svg
    assert ("means of" in picture.svg) == (x.size > MAX_CELLS)
    for shade in ("heat-plus-8", "heat-minus-8"):
        assert picture.source.count(COLOURS[shade]) > 2 and "href" not in picture.source


def test_a_name_cannot_pass_for_tiles():
    name = '<td href="tiles" tooltip="1 1 q"></td>'
    assert COLOURS["heat-plus-8"] not in viz.draw(mg.tensor(1.0, name=name) * 2).source


def test_a_recording_keeps_only_so_many_elements(monkeypatch):
    monkeypatch.setattr(tables, "MAX_ELEMENTS", 250)
    x = mg.tensor(np.linspace(0, 1, 100), requires_grad=True)
    values = viz.stepper(x.sin().sin().sin().sum())._recording["values"]
    large = [value for value in values if value["shape"] == [100]]
    assert sum("numbers" in value for value in large) == 2
    assert len(large) > 2 and all("letters" in value for value in large)


def texts_of(ax):
    plt.close(ax.figure)
    return [text.get_text() for text in ax.texts]


def test_the_plot_has_each_tile_under_its_index_and_the_gradient_beside(device):
    array = np.arange(2 * 3 * 4 * 5.0).reshape(2, 3, 4, 5)
    x = mg.tensor(array, requires_grad=True, device=device)
    (-x * x).sum().backward()
    ax = plots.tiles(x)
    drawn = np.array([image.get_array() for image in ax.images])
    np.testing.assert_array_equal(drawn, np.reshape([array, -2 * array], (12, 4, 5)))
    assert [ax.images[i].get_clim() for i in (0, 6)] == [(-119, 119), (-238, 238)]
    assert texts_of(ax)[:7] == ["0,0", "0,1", "0,2", "1,0", "1,1", "1,2", "value"]


def test_the_plot_counts_every_nan_whether_or_not_it_has_a_cell():
    many, large = np.ones((100, 4, 4)), np.ones((1024, 1024))
    many[80] = large[:4, :4] = np.nan
    for array in (many, large):
        assert "value: 16 nan or inf" in texts_of(plots.tiles(array))


def test_the_plot_takes_anything_with_real_numbers_and_says_what_it_leaves_out():
    assert texts_of(plots.tiles([[1, 2.5], [np.nan, 0]])) == [
        *("1", "2.5", "nan", "0"),
        "value: 1 nan or inf",
    ]
    assert texts_of(plots.tiles(3.0)) == ["3", "value"]
    for size in ("1e308", "1e-300"):
        ax = plots.tiles([float(size), -float(size)])
        ax.figure.canvas.draw()
        assert texts_of(ax) == [size, f"-{size}", f"value, in units of {size}"]
    ax = plt.subplots()[1]
    assert plots.tiles(np.ones((70, 300, 2), bool), ax=ax) is ax and texts_of(ax)
    assert ax.get_title() == "shape (70, 300, 2), 64 of 70 tiles, means of 2×1"
    for bad, error in [(mg.nn.ReLU(), TypeError), ([1j], TypeError), ([], ValueError)]:
        with pytest.raises(error):
            plots.tiles(bad)
