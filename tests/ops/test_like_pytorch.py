"""Values, gradients and second derivatives beside PyTorch's, awkward points included."""

import numpy as np
import pytest
from asserts import assert_close

import minigrad as mg

torch = pytest.importorskip("torch")
F = torch.nn.functional

PLAIN = np.random.default_rng(0).normal(size=(3, 3)).tolist()
EXTREME = [[-1000, 0, 1000], [1000, 1000, 1000], [-1000, -999, -1001]]
MASKED = [[1, -np.inf, 2], [-np.inf, 1000, -np.inf]]
ZEROS = [[2, 0, 3], [0, 5, 0], [0, 0, 0]]
WIDE = np.linspace(-12, 12, 49).tolist()
PICKS = [[2, 2], [0, 1], [1, 1]]

PAIRS = {
    "softmax": (mg.softmax, lambda x: x.softmax(-1), [PLAIN, EXTREME, MASKED]),
    "log_softmax": (mg.log_softmax, lambda x: x.log_softmax(-1), [PLAIN, EXTREME, MASKED]),
    "logsumexp": (lambda x: x.logsumexp(1), lambda x: x.logsumexp(1), [PLAIN, EXTREME, MASKED]),
    "softplus": (mg.softplus, lambda x: F.softplus(x, threshold=50), [WIDE, [-1000, 100]]),
    "log1p": (mg.log1p, torch.log1p, [[1e-20, 0, -0.5, 1000]]),
    "expm1": (mg.expm1, torch.expm1, [[1e-20, -1000], WIDE]),
    "gelu": (mg.gelu, F.gelu, [WIDE, EXTREME]),
    "tanh gelu": (
        lambda x: mg.gelu(x, approximate="tanh"),
        lambda x: F.gelu(x, approximate="tanh"),
        [WIDE, EXTREME],
    ),
    "clip": (lambda x: x.clip(-1, 2) ** 2, lambda x: x.clip(-1, 2) ** 2, [[-3, -1, 0, 1, 2, 3]]),
    "var": (lambda x: x.var(1, ddof=1), lambda x: x.var(1), [PLAIN, ZEROS, EXTREME]),
    "std": (lambda x: x.std(0), lambda x: x.std(0, correction=0), [PLAIN, EXTREME]),
    "prod": (lambda x: x.prod(1), lambda x: x.prod(1), [PLAIN, ZEROS]),
    "cumsum": (lambda x: x.cumsum(0) ** 2, lambda x: x.cumsum(0) ** 2, [PLAIN]),
    "einsum": (
        lambda x: mg.einsum("ii,...j,jk", x, x, x),
        lambda x: torch.einsum("ii,...j,jk", x, x, x),
        [PLAIN],
    ),
    "take_along_axis": (
        lambda x: mg.take_along_axis(x, PICKS) ** 2,
        lambda x: x.gather(1, torch.tensor(PICKS)) ** 2,
        [PLAIN],
    ),
    "pad": (
        lambda x: mg.pad(x, [(0, 0), (2, 1)], "reflect") ** 2,
        lambda x: F.pad(x, (2, 1), "reflect") ** 2,
        [PLAIN],
    ),
    "triangles": (lambda x: x.tril() @ x.triu(1), lambda x: x.tril() @ x.triu(1), [PLAIN]),
    "norm": (mg.linalg.norm, torch.linalg.norm, [PLAIN, ZEROS]),
    "3-norm": (lambda x: mg.linalg.norm(x, 3, 0), lambda x: torch.linalg.norm(x, 3, 0), [PLAIN]),
    "inv": (mg.linalg.inv, torch.linalg.inv, [PLAIN]),
    "solve": (lambda x: mg.linalg.solve(x, x[0]), lambda x: torch.linalg.solve(x, x[0]), [PLAIN]),
}


@pytest.mark.parametrize(
    ("name", "data"), [(name, data) for name, (_, _, inputs) in PAIRS.items() for data in inputs]
)
def test_two_orders_agree(name, data, leaf, const):
    ours, theirs, _ = PAIRS[name]
    random = np.random.default_rng(1)
    x, t = leaf(data), torch.tensor(data, dtype=torch.float64, requires_grad=True)
    got, expected = ours(x), theirs(t)
    assert_close(got, expected.detach().numpy())
    for _ in range(2):
        seed = np.asarray(random.normal(size=got.shape))
        (got,) = mg.grad(got, x, const(seed), create_graph=True)
        (expected,) = torch.autograd.grad(expected, t, torch.tensor(seed), create_graph=True)
        assert_close(got, expected.detach().numpy(), atol=1e-11)
