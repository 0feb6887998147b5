"""A PyTorch that lacks one of its private names loses a detail, says so, and says nothing wrong."""

import importlib
import re
import sys
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest

from minigrad import viz
from minigrad.viz import read
from minigrad.viz.model.graph import Limit
from minigrad.viz.model.summaries import NOT_YET

torch = pytest.importorskip("torch")

from pytorch_setup import both_ways, quick_searches, seeded  # noqa: E402, F401
from torch import nn  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

from minigrad.viz.read.pytorch import private  # noqa: E402

PACKAGE, SOURCE = private.__package__, Path(private.__file__).read_text("utf-8")
PRIVATE_NAME = r"(?<=\.)_[A-Za-z]\w*"

# Each name, and words of the note that says what is lost. With no words, a picture loses nothing.
COSTS = {
    "_sequence_nr": "the order of the forward pass",
    "_C": "viz.remember() adds nothing",
    "_autograd": "viz.remember() adds nothing",
    "_get_sequence_nr": "viz.remember() adds nothing",
    "_raw_saved_result": "the tensors that a node saved",
    "_saved_result": "the tensors that a node saved",
    "_saved_dim": "the settings of a node",
    "unpack_hook": "the tensors that a node saved",
    "_version": "changed in place",
    "_base": "a write to a view",
    "_forward_cls": "",
    "_backward_hooks": "",
    "DisableTorchFunction": "",
}


@pytest.fixture
def remove(monkeypatch):
    """PyTorch's C types cannot lose a name, so load a reader that asks for one that they lack."""

    def forget_the_reader():
        return {name: sys.modules.pop(name) for name in [*sys.modules] if name.startswith(PACKAGE)}

    def remove(name):
        importlib.import_module(PACKAGE)
        module = sys.modules[private.__name__] = ModuleType(private.__name__)
        exec(re.sub(rf"\.{name}\b", ".gone", SOURCE), vars(module))

    monkeypatch.setattr(read, "pytorch", read.pytorch)
    loaded = forget_the_reader()
    yield remove
    forget_the_reader()
    sys.modules.update(loaded)


class Exp(torch.autograd.Function):
    """It is not what its name says."""

    @staticmethod
    def forward(ctx, x):
        return x * 2

    @staticmethod
    def backward(ctx, g):
        return g * 2


def test_this_pytorch_has_every_name():
    assert not private.LOST and private.HAS_HOOKS and private.CAN_HIDE
    assert private.function_of(Exp.apply(torch.ones(1, requires_grad=True)).grad_fn) is Exp


def test_every_private_name_is_in_one_file_and_is_tried_here():
    assert set(re.findall(PRIVATE_NAME, SOURCE)) <= {*COSTS, "_input_metadata"}
    for path in Path(private.__file__).parent.glob("*.py"):
        source = re.sub(r"\b(self|cls)\.", "", path.read_text("utf-8"))
        assert path.stem == "private" or set(re.findall(PRIVATE_NAME, source)) <= {"_getframe"}


@both_ways
@pytest.mark.parametrize("name", COSTS)
def test_a_missing_name_costs_only_its_detail(name, forward, remove):
    remove(name)
    model, lazy = nn.Sequential(nn.Linear(3, 2), nn.Tanh()), nn.LazyLinear(2)
    x, shift = torch.rand(2, 3), torch.ones(2)
    with forward():
        scaled = torch.add(model(x), model[0].bias, alpha=-3)
        custom = Exp.apply(scaled)
        written = custom + shift
        written[0].mul_(2)
        loss = written.softmax(-1)[:, 0].sum()
    with torch.no_grad():
        shift += 6
        custom.fill_(7)

    stepper = viz.stepper(loss, predict=True, depth="all")
    assert not [step for step in stepper._recording["steps"] if "failure" in step]
    assert not (diagnosis := viz.diagnose(loss, model))
    assert COSTS[name] in str(diagnosis.unchecked)
    reader = read.read_graph(loss, Limit())
    notes = [note for note in reader.graph.notes if " hides " in note]
    assert COSTS[name] in str(notes) and bool(notes) == bool(COSTS[name])
    assert all(note in viz.draw(loss, saved=True).source for note in notes)
    assert reader.box_of(scaled).op != "add" and reader.box_of(custom).op != "exp"
    assert [frame.title for frame in reader.graph.frames[:2]] == (
        [] if name == "_sequence_nr" else ["model: Sequential", "0: Linear"]
    )
    for box in reader.graph.boxes:
        reader.fill(box)
        assert box.value.get("max") != 7 and "changed since it was used" not in box.notes

    found = {step.boxes[0]: step.grad_after for step in reader.backward().steps}
    assert all(each.grad is None for each in model.parameters())
    loss.backward()
    for each in model.parameters():
        np.testing.assert_array_equal(found[reader.box_of(each).id].array, each.grad)
    reader = read.read_graph(loss, Limit())
    reader.fill(box := reader.box_of(scaled))
    assert box.gradient != NOT_YET and box.saved in (None, [])
    del lazy


@pytest.mark.parametrize("name", ["_backward_hooks", "_sequence_nr"])
def test_a_failing_hook_is_not_pinned_on_a_guess(name, remove):
    remove(name)
    a, b = (torch.ones(2, requires_grad=True) for _ in range(2))
    b.register_hook(lambda g: 1 / 0)
    failure = viz.stepper((a.exp() * b).sum())._recording["steps"][-1]["failure"]
    assert "may be that of another tensor" in str(failure["notes"])


def test_a_checkpoint_that_cannot_be_seen_is_still_left_as_it_was(remove):
    remove("unpack_hook")
    norm, w = nn.BatchNorm1d(3), torch.ones(3, requires_grad=True)
    loss = checkpoint(lambda x: norm(x) * w, torch.rand(2, 3), use_reentrant=False).sum()
    before = norm.running_mean.clone()
    assert "failure" not in viz.stepper(loss)._recording["steps"][-1]
    assert torch.equal(norm.running_mean, before)


def test_without_shapes_there_is_no_box_to_draw(remove):
    remove("_input_metadata")
    with viz.remember():
        loss = torch.ones(2, requires_grad=True).sum()
    with pytest.raises(RuntimeError, match=r"hides the shapes of results.*Install"):
        viz.draw(loss)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_mode_of_the_first_look_hides_no_name(mode, remove):
    with mode():
        remove("nothing")
    assert not sys.modules[private.__name__].LOST
