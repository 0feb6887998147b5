"""What a release offered keeps working. tests/notebooks does the same for its lessons."""

import importlib.util
import pickle
from pathlib import Path

import numpy as np
import pytest
from promises.signatures import MODULES, arguments, public

import minigrad as mg
from minigrad import optim

HERE = Path(__file__).parent


def still_takes(now, then):
    """Whether every call that fitted `then` fits `now`, with the same defaults."""
    if now == ["*args", "**kwargs"]:  # it hands them on to a function that has a line of its own
        return True
    now = [word.partition("=")[0] if word.partition("=")[0] in then else word for word in now]
    by_position = next((n for n, word in enumerate(then) if word[0] == "*"), len(then))
    added = [word for word in now if word not in then and word[0] != "*"]
    return (
        now[:by_position] == then[:by_position]
        and set(then) - {"*", "*dtype"} <= set(now)  # `x.to` has spelled that one out
        and all("=" in word for word in added)
    )


@pytest.mark.parametrize(
    ("now", "fits"),
    [
        ("x axis=0 more=1 * keep=False", True),
        ("x axis=1 * keep=False", False),
        ("axis=0 x * keep=False", False),
        ("x axis=0", False),
        ("x axis=0 * needed keep=False", False),
    ],
)
def test_a_change_that_would_break_a_call_is_noticed(now, fits):
    assert still_takes(now.split(), ["x", "axis=0", "*", "keep=False"]) == fits


def test_every_released_name_still_takes_its_arguments():
    has_viz = importlib.util.find_spec("minigrad.viz") is not None
    names = dict(public([module for module in MODULES if has_viz or "viz" not in module]))
    for line in (HERE / "released-signatures.txt").read_text().splitlines():
        name, *then = line.split()
        if has_viz or ".viz" not in name:
            now = arguments(names[name])
            if name.startswith("mg.Tensor."):  # the tensor itself has no name, and `other=` is `y=`
                now, then = (["y" if w == "other" else w for w in each[1:]] for each in (now, then))
            assert not then or still_takes(now, then), line


def test_training_goes_on_from_a_pickle_of_37951f9():
    stored = pickle.loads((HERE / "37951f9.pickle").read_bytes())
    model = stored["model"]
    assert isinstance(model[0].weight.grad, mg.SparseRows) and model[1].bias.name == "b"
    optimizer = optim.SGD(model.parameters())
    optimizer.load_state_dict(stored["optimizer"])
    optimizer.step()
    assert {name: value.tolist() for name, value in model.state_dict().items()} == {
        "0.weight": [[0, 1], [2, 3], [1.5, 0]],
        "1.weight": [[-9, -10.5]],
        "1.bias": [-2.5],
    }


def test_training_goes_on_from_a_pickle_of_841fb10():
    """Beside the pickle, that release stored what its own next step and draw gave."""
    outer = pickle.loads((HERE / "841fb10.pickle").read_bytes())
    stored = pickle.loads(outer["stored"])
    stored["optimizer"].step()
    for name, value in stored["model"].state_dict().items():
        np.testing.assert_allclose(value.numpy(), outer["weights"][name], rtol=1e-6)
    assert mg.rand(2, generator=stored["generator"]).tolist() == outer["draw"]
    assert stored["schedule"].get_last_lr() == [0.05] and stored["pair"].indices.tolist() == [1]
    assert stored["array"].stack().tolist() == [[1, 1]]
    value, (d_x, d_w) = stored["program"](mg.tensor([3.0, 4.0]))
    assert (value.item(), d_x.tolist(), d_w.tolist()) == (11, [1, 2], [3, 4])
    assert {mg.cat, mg.rand, mg.Function, mg.stack, mg.Tensor.sum} <= set(stored["functions"])


def test_numpy_still_returns_its_own_results_where_no_gradient_is_lost():
    w = mg.tensor([1.0, 3.0], requires_grad=True)
    assert type(np.dot(w, w)) is mg.Tensor and type(np.exp(w.detach())) is mg.Tensor
    assert type(np.median(w.detach())) is np.float64
    with mg.no_grad():
        assert type(np.hstack([w, w])) is np.ndarray


def test_a_users_op_never_takes_the_name_of_a_built_in():
    tan = mg.define_op(lambda x: x * 0, name="tan")
    assert tan.name.startswith("tan_") and mg.tan(mg.tensor(1.0)).item() > 1.5


def test_what_the_new_names_could_have_broken():
    a = mg.tensor([[2.0, 0.0], [0.0, 4.0]])
    assert {type(f(a)) for f in (np.linalg.inv, np.linalg.norm)} == {mg.Tensor}
    assert type(np.linalg.solve(a, a)) is mg.Tensor
    assert (mg.reshape.name, mg.astype.name) == ("reshape", "astype")
    assert not {"round", "pow", "copy", "t", "device"} & set(mg.__all__)
    layer = mg.nn.Identity()
    layer._hooks = []
    assert layer(a) is a

    def scaled(x):
        assert np.isfinite(a).all()
        return x * int(np.count_nonzero(a))

    assert mg.capture(scaled, mg.tensor(1.0))(3.0).item() == 6
