"""One-line PyTorch idioms give the values, dtypes and gradients that they give in PyTorch."""

import re
from pathlib import Path

import numpy as np
import pytest

import minigrad as mg

LINES = (Path(__file__).parent / "idioms.txt").read_text().splitlines()
IDIOMS = [line for line in LINES if line and not line.startswith("#")]

rng = np.random.default_rng(0)
SHAPES = {"x": (3, 4), "y": (3, 4), "a": (2, 3, 4), "q": (4, 4), "v": (4,), "w": (4,)}
FLOATS = {name: rng.normal(size=shape) for name, shape in SHAPES.items()}
FLOATS["p"] = rng.uniform(1, 2, (3, 4))
CONSTANTS = {
    "z": rng.normal(size=(3, 4)),
    "m": np.array([[1, 0, 0, 1], [0, 0, 1, 0], [1, 1, 0, 0]], bool),
    "i": np.array([[3, 0], [1, 2], [0, 1]]),
    "j": np.array([2, 0, 2]),
    "n": np.arange(12).reshape(3, 4),
}


def evaluate(idiom, T, given):
    *statements, last = idiom.split("; ")
    names = {"T": T, "np": np, **given}
    exec("\n".join(statements), names)
    result = eval(last, names)
    return list(result) if isinstance(result, (tuple, list)) else [result]


def inputs(T, **options):
    floats = {name: T.tensor(a, requires_grad=True, **options) for name, a in FLOATS.items()}
    return floats, {name: T.tensor(a, **options) for name, a in CONSTANTS.items()}


def outcome(idiom, T):
    """The results, and then the first and second gradients of a function of them."""
    floats, constants = inputs(T)
    with np.errstate(all="ignore"):
        results = level = evaluate(idiom, T, floats | constants)
    for _ in range(1 if "cdist" in idiom else 2):  # PyTorch's cdist has only the first
        level = [y for y in level if getattr(y, "requires_grad", False)]
        loss = sum((y.double() * (1 + k)).sin().sum() for k, y in enumerate(level))
        loss = loss + sum((x * 0).sum() for x in floats.values())
        level = T.autograd.grad(loss, [*floats.values()], create_graph=True)
        results = [*results, *level]
    return [y.detach().numpy() if isinstance(y, T.Tensor) else y for y in results]


@pytest.fixture(scope="module")
def torch():
    torch = pytest.importorskip("torch")
    torch.set_default_dtype(torch.float64)
    yield torch
    torch.set_default_dtype(torch.float32)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("idiom", IDIOMS)
def test_an_idiom_means_what_it_means_in_pytorch(idiom, torch):
    tolerance = 1e-2 if "half" in idiom else 1e-5 if "float" in idiom else 1e-9
    for ours, theirs in zip(outcome(idiom, mg), outcome(idiom, torch), strict=True):
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance, strict=True)


# These read numbers out, or give a shape that depends on them, or write to an input.
EAGER_ONLY = ("numpy", "item", "bool(", "equal", "nonzero", "unique", "masked_select", "data")
EAGER_ONLY += ("Generator", "z.", "repeat_interleave(x, j")


@pytest.mark.slow
@pytest.mark.parametrize("idiom", [i for i in IDIOMS if not any(w in i for w in EAGER_ONLY)])
def test_an_idiom_can_be_captured(idiom):
    given = {name: x for group in inputs(mg) for name, x in group.items()}

    def run(*tensors):
        results = evaluate(idiom, mg, dict(zip(given, tensors, strict=True)))
        return [y for y in results if isinstance(y, mg.Tensor)] or [tensors[0]]

    others = [x * 0.5 if name in FLOATS else x for name, x in given.items()]
    with np.errstate(all="ignore"):
        pairs = zip(mg.capture(run, *given.values())(*others), run(*others), strict=True)
    for ours, eager in pairs:
        np.testing.assert_allclose(ours.numpy(), eager.numpy(), strict=True)


@pytest.mark.slow
@pytest.mark.parametrize("idiom", IDIOMS)
def test_an_idiom_gives_the_same_on_the_gpu(idiom, cupy):
    def run(device):
        floats, constants = inputs(mg, device=device)
        with np.errstate(all="ignore"):
            results = [y for y in evaluate(idiom, mg, floats | constants) if mg.is_tensor(y)]
        losses = [(y * y).sum() for y in results if y.requires_grad]
        grads = mg.grad(losses, floats.values(), allow_unused=True) if losses else ()
        return [y.numpy() for y in (*results, *grads) if y is not None]

    if not re.search(r"T\.(zeros|tensor)\(.*[jx]|data \+=", idiom):  # these need the CPU
        for ours, on_cpu in zip(run("cuda"), run("cpu"), strict=True):
            np.testing.assert_allclose(ours, on_cpu, 1e-5, strict=True)
