"""The terms of PyTorch's nodes are those of its own Jacobians."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")

from pytorch_setup import quick_searches, seeded  # noqa: E402, F401
from records import jacobians_in  # noqa: E402
from torch import nn  # noqa: E402
from torch.nn import functional as F  # noqa: E402
from torch.utils.checkpoint import checkpoint  # noqa: E402

from minigrad import viz  # noqa: E402
from minigrad.viz.model.graph import Limit  # noqa: E402
from minigrad.viz.read import read_graph  # noqa: E402
from minigrad.viz.read.pytorch import watching  # noqa: E402


class Scaled(torch.autograd.Function):
    @staticmethod
    def forward(ctx, factor, data, x):
        ctx.factor = factor
        ctx.save_for_backward(data)
        return factor * data * x, x.sum()

    @staticmethod
    def backward(ctx, g, total):
        return None, None, ctx.factor * ctx.saved_tensors[0] * g + total


def written_into(x, row):
    y = x.clone()
    y[1] = row * y[0].detach().new_tensor(2.0)
    return y


IMAGE, HEADS = (2, 2, 4, 4), (1, 2, 3, 4)
CASES = {
    "convolution": (lambda *a: F.conv2d(*a, stride=2, padding=1), [IMAGE, (3, 2, 3, 3), (3,)]),
    "max pooling": (lambda x: F.max_pool2d(x, 2), [IMAGE]),
    "average pooling": (lambda x: F.avg_pool2d(x, 3, 1), [IMAGE]),
    "batch norm": (lambda x, *a: F.batch_norm(x, None, None, *a, True), [IMAGE, (2,), (2,)]),
    "layer norm": (lambda x, *a: F.layer_norm(x, (4,), *a), [(3, 4), (4,), (4,)]),
    "attention": (lambda *a: F.scaled_dot_product_attention(*a, is_causal=True), [HEADS] * 3),
    "attention by hand": (lambda q, k, v: (q @ k.mT).softmax(-1) @ v, [HEADS] * 3),
    "linear": (F.linear, [(2, 3, 4), (5, 4), (5,)]),
    "broadcast": (lambda x, y: x * y / y.exp() - x, [(3, 1), (4,)]),
    "several results": (lambda x: torch.cat([x.split(2)[2], x.topk(2).values]), [(6,)]),
    "embedding": (lambda w: F.embedding(torch.tensor([2, 0, 2]), w), [(4, 2)]),
    "write": (written_into, [(2, 3), (3,)]),
    "function": (lambda x: sum(Scaled.apply(3.0, torch.arange(3.0), x)), [(3,)]),
}


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
@pytest.mark.parametrize("name", CASES)
def test_terms_are_the_true_jacobians(name, dtype):
    f, shapes = CASES[name]
    inputs = tuple(torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes)
    y = f(*inputs)
    reader, seed = read_graph(y, Limit()), torch.rand_like(y).numpy() + 1
    found = jacobians_in(reader, seed)
    for x, true in zip(inputs, torch.autograd.functional.jacobian(f, inputs), strict=True):
        true = true.reshape(y.numel(), -1).numpy()
        np.testing.assert_allclose(found[reader.box_of(x).id], true, atol=2e-5, rtol=1e-4)
        one = viz.explain(y, x, (-1,) * x.ndim, gradient=seed)
        total = pytest.approx(seed.ravel() @ true[:, -1], abs=1e-4, rel=1e-4)
        assert one.total == total and sum(t.gradient * t.slope for t in one.terms) == total
        assert x.grad is None


def test_explain_keeps_the_gradients_that_it_needs_however_large(monkeypatch):
    monkeypatch.setattr(watching, "ROOM", 0)
    x, conv = torch.randn(2, 3, 64, 64, requires_grad=True), nn.Conv2d(3, 4, 3)
    found = viz.explain(conv(x).relu().square().mean(), x, (1, 2, 30, 30))
    assert sorted(t.slope for t in found.terms) == sorted(conv.weight[:, 2].flatten().tolist())
    assert found.terms[0].explain().total == found.terms[0].gradient


def test_probing_runs_no_hook_and_moves_no_state():
    heard, norm, x = [], nn.BatchNorm1d(2), torch.randn(3, 2, requires_grad=True)
    y = F.dropout(norm(x))
    y.register_hook(heard.append)
    y.grad_fn.register_hook(lambda *a: heard.append(a))
    loss = checkpoint(norm, y, use_reentrant=False).square().sum()
    before = norm.running_mean.clone(), torch.get_rng_state()
    steps = viz.stepper(loss)._recording["steps"][1:]
    assert len(heard) == 2
    assert torch.equal(norm.running_mean, before[0]) and torch.equal(
        torch.get_rng_state(), before[1]
    )
    reasons = {s["untraced"] for step in steps for s in step["sent"] if "untraced" in s}
    assert len(reasons) == 1 and "checkpoint" in reasons.pop()


def test_half_precision_has_terms():
    x, layer = torch.randn(4, 8, requires_grad=True), nn.Linear(8, 8)
    with torch.autocast("cpu", torch.bfloat16):
        loss = layer(x).softmax(-1).square().sum()
    steps = viz.stepper(loss)._recording["steps"][1:]
    assert all("terms" in sent for step in steps for sent in step["sent"])


def test_a_layers_weight_is_not_transposed_twice():
    layer, unused = nn.Linear(2, 3), nn.UninitializedParameter(requires_grad=False)
    steps = viz.stepper(layer(torch.ones(4, 2, requires_grad=True)).sum())._recording["steps"]
    sent = next(each for each in steps[2]["sent"] if each["input"] == "x")
    assert sent["headline"].endswith("@ layer.weight") and ".T" not in str(sent["maths"])
    assert nn.parameter.is_lazy(unused)


def test_a_function_that_writes_to_what_it_saved_runs_once():
    class Counting(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, seen):
            ctx.save_for_backward(seen)
            return x.clone()

        @staticmethod
        def backward(ctx, g):
            ctx.saved_tensors[0].data.add_(g)
            return g, None

    seen = torch.zeros(3)
    viz.stepper(Counting.apply(torch.ones(3, requires_grad=True), seen).sum())
    assert seen.tolist() == [1, 1, 1]


def test_a_sheet_gives_pytorchs_settings():
    x, k = (torch.ones(1, 1, n, n, requires_grad=True) for n in (4, 2))
    with viz.remember():
        loss = F.avg_pool2d(F.leaky_relu(F.conv2d(x, k, dilation=2), 0.2), 2).sum()
    sheet = viz.solution(loss, blank=True).latex
    assert all(each in sheet for each in ("dilation=(2, 2)", "slope=0.2", "size=(2, 2)"))
