"""Widgets and verdicts outside JupyterLab: in nbconvert, in Colab, and in a Windows console."""

import io
import sys
from types import SimpleNamespace

import nbformat
import pytest
from nbconvert import HTMLExporter

import minigrad as mg
from minigrad import viz
from minigrad.course import explore, slider
from minigrad.course.marking import Verdict


def stepper(n=3):
    return viz.stepper(mg.tensor(2.0, requires_grad=True) * n)


def panel():
    return explore(stepper, n=slider(2, 0, 5, step=1))


@pytest.mark.parametrize("make", [stepper, panel])
def test_a_converted_notebook_has_a_still_that_says_how_to_get_the_widget(make):
    output = nbformat.v4.new_output("display_data", make()._repr_mimebundle_()[0])
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(outputs=[output])])
    page, _ = HTMLExporter(template_name="basic").from_notebook_node(notebook)
    assert page.count("open the notebook in Jupyter and run it") == page.count("<img") == 1


def test_in_colab_a_panel_asks_for_the_widget_manager_that_a_stepper_does(monkeypatch):
    colab = SimpleNamespace(
        enable_custom_widget_manager=lambda: None, _widgets=SimpleNamespace(_installed_url="here")
    )
    monkeypatch.setitem(sys.modules, "google.colab.output", colab)
    metadata = panel()._repr_mimebundle_()[1]
    assert "custom_widget_manager" in str(metadata)
    assert metadata == stepper()._repr_mimebundle_()[1]


@pytest.mark.parametrize(
    ("encoding", "printed"),
    [("utf-8", "✗ Not yet. θ is 2."), ("cp1252", r"Not yet. \N{GREEK SMALL LETTER THETA} is 2.")],
)
def test_a_verdict_prints_in_any_encoding(monkeypatch, encoding, printed):
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), encoding))
    print(Verdict("wrong", "θ is 2."), end="", flush=True)
    assert out.buffer.getvalue().decode(encoding) == printed
