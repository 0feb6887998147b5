"""A reader is all that an engine needs. This engine can only multiply a number by itself."""

import math
from dataclasses import dataclass

import pytest

from minigrad import viz
from minigrad.viz import read
from minigrad.viz.model.formula import RuleSource
from minigrad.viz.model.graph import Box, Edge, Graph
from minigrad.viz.model.numbers import Numbers
from minigrad.viz.model.reader import Reader, Training
from minigrad.viz.model.steps import Argument, NodeStep, PassSteps, Sent


@dataclass
class Square:
    x: float


def multiply_x(g, y):
    return g * y


class SquareReader(Reader):
    tensor_type, module_type = Square, type("NoModule", (), {})

    def __init__(self, output, limit):
        self.values = {"x": output.x, "y": output.x * output.x}
        x = Box("x", "x", "leaf", label="leaf", sequence=0, requires_grad=True)
        y = Box("y", "y", "result", op="multiply", label="Times", sequence=1, requires_grad=True)
        self.graph = Graph([x, y], [Edge("x", "y", at, "gradient") for at in (0, 1)], "y")
        self.boxes = {"x": x, "y": y}

    def fill(self, box):
        box.value = self.value(box).summary

    def value(self, box, recompute=0):
        return Numbers(self.values[box.id])

    def backward(self, gradient=None):
        x, rule = self.values["x"], RuleSource.of(multiply_x, elementwise=())
        seed, term, total = Numbers(1.0), Numbers(x), Numbers(x + x)
        sent = [Sent("x", at, "x", rule, term, term) for at in (0, 1)]
        sent[-1].total = total
        steps = [
            NodeStep(["y"], {"y": seed}, {}, {"y": Argument(x, True)}, sent, [["x"]], 1),
            NodeStep(["x"], {"x": total}, grad_after=total),
        ]
        return PassSteps(seed, {"x": 2, "y": 1}, {"x": ["x"], "y": ["y"]}, iter(steps))

    def training(self, parameter):
        return Training()

    @staticmethod
    def grad_of(tensor):
        return Numbers(2 * tensor.x)


@pytest.fixture(autouse=True)
def listed(monkeypatch):
    monkeypatch.setattr(read, "readers", lambda: [SquareReader])


def test_it_is_drawn():
    svg = viz.draw(Square(3.0)).svg
    assert ">Times</text>" in svg and ">9</text>" in svg


def test_it_is_stepped_through_with_its_arithmetic_and_its_ledger(page, tmp_path):
    stepper = viz.stepper(Square(3.0))
    stepper.index = 1
    stepper.save(tmp_path / "pass.html")
    page.goto((tmp_path / "pass.html").as_uri())
    told = page.locator(".mg-panel").text_content()
    assert "1 * 3 =" in told and "x: 3 + 3 = 6, 2 of 2, ready" in told
    assert "owned" not in told and "borrowed" not in told  # its reader does not know


def test_it_is_diagnosed():
    assert not viz.diagnose(Square(3.0))
    (finding,) = findings = viz.diagnose(Square(math.nan))
    assert (finding.kind, finding.tensor) == ("nonfinite", "x")
    assert "At:" not in str(findings)


def test_its_gradients_are_plotted():
    history = viz.plots.GradientHistory({"x": Square(-3.0)})
    history.record()
    assert history.sizes == {"x": [6]}
