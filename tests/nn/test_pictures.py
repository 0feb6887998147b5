import pytest

import minigrad as mg
from minigrad import nn


@pytest.fixture
def viz():
    for name in ("pygraphviz", "anywidget"):
        pytest.importorskip(name)
    return pytest.importorskip("minigrad.viz")


def leaves(graph):
    return [box.name for box in graph.boxes if box.kind == "leaf"]


def test_parameters_and_frames_take_the_models_names(viz, device):
    model = nn.Sequential({"fc1": nn.Linear(2, 2), "rest": nn.Sequential(nn.Tanh())}).to(device)
    p = layer = model.fc1  # a loop's leftover variables must not win
    p = layer.weight
    loss = model([[1.0, 2.0]]).sum() + p.sum()
    graph = viz.draw(loss).graph
    assert leaves(graph) == ["fc1.weight", "fc1.bias"]
    titles = ["model: Sequential", "fc1: Linear", "rest: Sequential", "0: Tanh"]
    assert [frame.title for frame in graph.frames] == titles
    assert "fc1.weight" in viz.stepper(loss)._recording["names"].values()


def test_several_models_are_told_apart_by_their_variables(viz):
    encoder, decoder = (nn.Sequential(nn.Linear(1, 1, bias=False)) for _ in range(2))
    graph = viz.draw(decoder(encoder(mg.ones((1, 1))))).graph
    assert leaves(graph) == ["encoder.0.weight", "decoder.0.weight"]


def test_a_graph_outlives_its_module(viz):
    graph = viz.draw(nn.Linear(1, 1)([[1.0]])).graph
    assert [frame.title for frame in graph.frames] == ["Linear"]
