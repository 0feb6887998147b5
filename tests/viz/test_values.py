import json
import tracemalloc

import numpy as np
import pytest

import minigrad as mg
from minigrad.autograd.sparse import Scatter, SparseRows
from minigrad.viz.model.summaries import as_text
from minigrad.viz.model.words import format_number
from minigrad.viz.read.minigrad.lending import lend, summarise
from minigrad.viz.widgets.tables import Tables


@pytest.mark.parametrize(
    ("shape", "kind"),
    [
        ((), "numbers"),
        ((2, 0), "numbers"),
        ((3, 4), "numbers"),
        ((13,), "heatmap"),
        ((32, 32), "heatmap"),
        ((2, 4, 8), "heatmap"),
        ((330, 200), "heatmap"),
    ],
)
def test_the_shape_decides_how_a_value_is_shown(shape, kind):
    assert summarise(np.ones(shape))["kind"] == kind


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (None, "None"),
        (3.0, "3"),
        (10**30, "1e30"),
        (mg.tensor([[1, 2], [3, 4]]), "[[1, 2], [3, 4]]"),
        (np.arange(6.0), "[0, 1, 2, 3, 4, 5]"),
        (np.array([True, False]), "[True, False]"),
        (np.array([np.nan, -np.inf]), "[nan, -inf]"),
        (np.zeros((2, 0)), "[]"),
        (np.zeros(100), "(100,): all zero"),
        (np.full(100, 1e200), "(100,): norm 1e201, all 1e200"),
        (np.full(100, np.nan), "(100,): 100 nan or inf"),
        (np.r_[-3, 4, np.inf, np.zeros(97)], "(100,): norm 5, -3 to 4, 1 nan or inf"),
        (SparseRows([1, 1], [[1.0], [2.0]], 3), "[[0], [3], [0]]"),
        (Scatter((slice(1, 2), ...), np.array([5.0]), (3,)), "[0, 5, 0]"),
    ],
)
def test_a_recorded_value_is_strict_json_and_reads_as_text(value, text):
    tables = Tables()
    tables.value(lend(value))
    assert json.loads(json.dumps(tables.values, allow_nan=False))[0]["text"] == text


def test_a_tiny_number_never_looks_like_zero():
    numbers = [1e-300, -0.0, 0.123456, 1234.5678, 0.00012]
    assert list(map(format_number, numbers)) == ["1e-300", "0", "0.1235", "1235", "1.2e-4"]


@pytest.mark.parametrize(
    "sparse",
    [
        SparseRows([7, 2, 7], [[1.0, 2], [3, 4], [5, 6]], 50),
        Scatter((np.array([7, 2, -43]),), np.array([[1.0, 2], [3, 4], [5, 6]]), (50, 2)),
        Scatter((3, ...), np.array([1.0, 2]), (50, 2)),
    ],
)
def test_a_sparse_gradient_has_the_summary_of_its_dense_form(sparse):
    assert as_text(summarise(sparse)) == as_text(summarise(sparse.to_dense()))


def test_a_tall_sparse_table_is_never_made_dense():
    assert summarise(SparseRows([5], [[3.0, 4.0]], 10**12))["norm"] == 5


def test_a_large_array_is_never_copied_whole():
    array = np.ones((2000, 2000))
    tracemalloc.start()
    summary = summarise(array)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert summary["norm"] == pytest.approx(2000)
    assert peak < array.nbytes / 2
