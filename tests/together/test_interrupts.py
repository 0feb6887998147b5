"""Ctrl+C at any moment leaves a change made or not made, and leaves no mode on."""

import inspect
import itertools
import sys

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, optim
from minigrad.core.modes import current


def interrupted(act, moment):
    """Whether `act` was interrupted. Python looks for signals as a call starts and as it ends."""
    moments = itertools.count()

    def interrupt(frame, event, argument):
        # Python also "calls" a generator as it discards it, and would swallow the interrupt.
        resumed = event == "call" and frame.f_code.co_flags & inspect.CO_GENERATOR
        ours = "minigrad" in frame.f_globals["__name__"] and not resumed
        if ours and event in ("call", "c_return") and next(moments) == moment:
            raise KeyboardInterrupt

    sys.setprofile(interrupt)
    try:
        act()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return next(moments) > moment


def outcomes(set_up, stride=1):
    """What is seen untouched, after a whole run, and after an interrupt at each moment."""
    seen, mode = [], dict(vars(current.mode))
    for moment in itertools.count(0, stride):
        act, look = set_up()
        stopped = interrupted(act, moment)
        vars(current.mode).update(mode)
        seen.append(repr(look()))
        if not stopped:
            return repr(set_up()[1]()), seen[-1], set(seen)


def numbers(*tensors):
    return [
        getattr(x, "to_dense", lambda x=x: x)().tolist() if x is not None else x for x in tensors
    ]


def with_gradients():
    dense, fresh, table = (mg.ones((2, 1), requires_grad=True) for _ in range(3))
    dense.grad, table.grad = np.ones((2, 1)), np.ones((2, 1))
    loss = (dense * fresh).sum() + mg.embedding(table, [1, 1], sparse=True).sum()
    return loss, [dense, fresh, table]


def backward():
    loss, leaves = with_gradients()
    return loss.backward, lambda: numbers(*(x.grad for x in leaves))


def stepping(kind, **settings):
    def set_up():
        loss, leaves = with_gradients()
        leaves[2].grad = None
        loss.backward()
        optimizer = kind(leaves, lr=0.5, **settings)
        return optimizer.step, lambda: (numbers(*leaves), optimizer.state_dict()["state"])

    return set_up


def changing_gradients(change):
    def set_up():
        loss, leaves = with_gradients()
        loss.backward()
        return lambda: change(leaves), lambda: numbers(*(x.grad for x in leaves))

    return set_up


def changing_a_model(change):
    def set_up():
        model = nn.BatchNorm1d(1)
        return lambda: change(model), lambda: repr(model.state_dict())

    return set_up


def writing(write):
    def set_up():
        x = mg.tensor([1.0, 2.0, 3.0], requires_grad=True)
        h = x * x
        view = h[1:]
        return lambda: write(h, view, x), lambda: numbers(h, *mg.grad((view * h[:2]).sum(), x))

    return set_up


def shift(h, view, x):
    h[1:] = h[:-1]


NEW_STATE = {name: value + 1 for name, value in nn.BatchNorm1d(1).state_dict().items()}
CHANGES = {
    "backward": backward,
    "SGD": stepping(optim.SGD),
    "momentum": stepping(optim.SGD, momentum=0.9),
    "AdamW": stepping(optim.AdamW),
    "zero_grad": changing_gradients(lambda leaves: optim.SGD(leaves).zero_grad()),
    "clip_grad_norm_": changing_gradients(lambda leaves: nn.utils.clip_grad_norm_(leaves, 1)),
    "clip_grad_value_": changing_gradients(lambda leaves: nn.utils.clip_grad_value_(leaves, 0.5)),
    "load_state_dict": changing_a_model(lambda model: model.load_state_dict(NEW_STATE)),
    "to": changing_a_model(lambda model: model.to(dtype=np.float64)),
    "running averages": changing_a_model(lambda model: model([[1.0], [3.0]])),
    "an overlapping write": writing(shift),
    "an update": writing(lambda h, view, x: h.mul_(x)),
    "an update of a view": writing(lambda h, view, x: view.mul_(x[0])),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_made_whole_or_not_at_all(name):
    before, after, seen = outcomes(CHANGES[name], stride=3)
    assert before != after
    assert seen == {before, after}


def branch(x):
    return mg.cond(x > 0, mg.exp, mg.negative, (x,))


@pytest.mark.parametrize(
    "act",
    [
        lambda x: (x * x).backward(create_graph=True),
        lambda x: mg.no_grad()(mg.exp)(x),
        lambda x: mg.checkpoint(mg.exp, x).backward(),
        lambda x: list(mg.backward_steps(x.detach() * x)),
        lambda x: mg.capture(branch, x).with_gradients().run(x),
        lambda x: nn.utils.clip_grad_norm_(x, 1),
        lambda x: mg.while_loop(lambda y: y < 2, lambda y: (branch(y),), (x,)),
    ],
)
def test_minigrad_itself_leaves_no_mode_on(act):
    mode = dict(vars(current.mode))
    for moment in itertools.count(0, 3):
        stopped = interrupted(lambda: act(mg.tensor(1.0, requires_grad=True)), moment)
        after = dict(vars(current.mode))
        vars(current.mode).update(mode)
        assert after == mode, moment
        if not stopped:
            break
    assert moment > 5


def test_the_error_after_a_stuck_no_grad_gives_the_way_out():
    x = mg.tensor(1.0, requires_grad=True)
    mg.no_grad().__enter__()
    try:
        with pytest.raises(RuntimeError, match=r"mg.set_grad_enabled\(True\)"):
            (x * x).backward()
    finally:
        mg.set_grad_enabled(True)
    (x * x).backward()
    assert x.grad.item() == 2
