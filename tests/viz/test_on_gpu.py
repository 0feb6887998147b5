"""Pictures of a graph on the GPU show what they show on the CPU, and name the device."""

import json
import re

import numpy as np
import pytest

import minigrad as mg
from minigrad import viz
from minigrad.autograd.sparse import Scatter
from minigrad.core.devices import array_module
from minigrad.viz.model.summaries import as_text
from minigrad.viz.read.minigrad.lending import summarise

pytestmark = pytest.mark.usefixtures("cupy")

SCENES = {
    "layer": lambda x: (mg.relu(x @ x.T) + x.sum(0)).sum(),
    "gather": lambda x: (x[[0, 0, 1], 1:] * 2).sum() + x[x > 1].sum() + x[0, 1],
    "sparse": lambda x: mg.embedding(x, mg.tensor([1, 0, 1], device=x.device), sparse=True).sum(),
    "cond": lambda x: mg.cond(x.sum() > 0, lambda x: x * x, mg.sin, (x,)).sum(),
    "nan": lambda x: mg.sqrt(x - 1).sum(),
}


def table(side, device):
    return mg.tensor(np.arange(side * side).reshape(side, side) % 4, True, float, device, "x")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("side", [2, 10, 40], ids=["numbers", "heatmap", "stats"])
@pytest.mark.parametrize("scene", SCENES)
def test_the_picture_and_the_stepper_show_the_cpus_numbers(scene, side):
    def shown(device):
        x = table(side, device)
        with viz.remember():
            loss = SCENES[scene](x)
        recording = viz.stepper(loss)._recording
        loss.backward()
        svg = viz.draw(loss).svg
        assert ("cuda" in svg) == (device == "cuda")
        texts = re.findall(r">((?:norm |all |-)?\d[^<]*)</text>", svg)
        values = [value["text"] for value in recording["values"]]
        return texts, values, len(recording["steps"])

    assert shown("cuda") == shown("cpu")


@pytest.mark.parametrize("scene", ["layer", "sparse", "cond"])
def test_a_program_draws_and_steps(scene):
    def recorded(device):
        x = table(2, device)
        program = mg.capture(SCENES[scene], x).with_gradients()
        assert "sum" in viz.draw(program).svg
        return json.dumps(viz.stepper(program, inputs=(x,))._recording["steps"])

    assert recorded("cuda") == recorded("cpu")


def test_a_large_scatter_adds_its_repeats():
    xp = array_module("cuda")
    scatter = Scatter((xp.asarray([3, 3]), slice(0, 4)), xp.ones((2, 4)), (100, 100))
    assert as_text(summarise(scatter)) == "(100, 100): norm 4, 0 to 2"
