"""The terms of PyTorch's nodes are those of its own Jacobians."""

import re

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


def written_at(x, place):
    y = x * 2
    y[place] = 7
    return y


T = torch.tensor
# Each call, two arguments that give different results, and whether a blank sheet can be made.
CALLS = {
    "index": (lambda x, p: x[[0, 1], p], [0, 2], [1, 1], False),
    "write": (written_at, 0, 1, False),
    "sort": (lambda x, p: x.sort(descending=p).values, False, True, False),
    "remainder": (lambda x, p: x % p, 2, 3, False),
    "eps": (lambda x, p: F.layer_norm(x, (3,), eps=p), 1e-5, 1.0, False),
    "pad": (lambda x, p: F.pad(x, (1, 0), value=p), 0.0, 9.0, False),
    "weight": (lambda x, p: F.cross_entropy(x, T([0, 2]), T([p, 2, 3])), 1.0, 2.0, False),
    "pos_weight": (
        lambda x, p: F.binary_cross_entropy_with_logits(x, x.detach().abs() / 4, pos_weight=T(p)),
        *(1.0, 2.0, False),
    ),
    "bias": (lambda x, p: F.conv1d(x[None], torch.ones(1, 2, 2), T([p])), 1.0, 2.0, False),
    "labels": (lambda x, p: F.cross_entropy(x, T([0, p])), 1, 2, True),
    "slice": (lambda x, p: x[:, p:], 1, 2, True),
    "split": (lambda x, p: x.split(p, 1)[0], 1, 2, True),
    "sizes": (lambda x, p: x.split(p, 1)[1], [1, 2], [2, 1], True),
    "fill": (lambda x, p: x.masked_fill(x > 0, p), 1.0, 5.0, True),
    "clamp": (lambda x, p: x.clamp(-1, p), 1, 2, True),
    "floor": (lambda x, p: x.clamp_min(p), 1, 2, True),
    "ceiling": (lambda x, p: x.clamp_max(p), 1, 2, True),
    "base": (lambda x, p: p**x, 2, 3, True),
    "norm": (lambda x, p: torch.linalg.vector_norm(x, p), 1, 3, True),
    "var": (lambda x, p: x.var(correction=p), 0, 1, True),
    "std": (lambda x, p: x.std(correction=p), 0, 1, True),
    "tril": (torch.tril, 0, 1, True),
    "triu": (torch.triu, 0, 1, True),
    "flip": (lambda x, p: x.flip(p), 0, 1, True),
    "cumsum": (torch.cumsum, 0, 1, True),
    "elu": (F.elu, 1.0, 2.0, True),
    "softplus": (F.softplus, 1.0, 2.0, True),
    "hardtanh": (F.hardtanh, -1.0, -2.0, True),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_sheet_has_every_argument_or_says_that_it_does_not(name):
    call, *arguments, is_whole = CALLS[name]
    x, sheets = T([[1.0, 2, -1.5], [0.5, -3, 4]], requires_grad=True), set()
    for argument in arguments:
        with viz.remember():
            loss = call(x, argument).sum()
        assert ("ldots" not in viz.solution(loss).latex) == is_whole
        if is_whole:
            sheets.add(viz.solution(loss, blank=True).latex)
        else:
            with pytest.raises(ValueError, match=r"may lack arguments.*with minigrad"):
                viz.solution(loss, blank=True)
    assert len(sheets) == 2 * is_whole


def test_a_sheet_has_pytorchs_operands_in_their_roles():
    x, w, b = (torch.ones(2, 2, requires_grad=True) for _ in range(3))
    with viz.remember():
        h, mask = torch.addmm(b, x, w), x > 0
        loss = h.masked_fill(mask, 5)[1:].sum()
    sheet = re.sub(r"\\text|\\mathbin|[{} ]", "", viz.solution(loss, blank=True).latex)
    assert "h=xw+b" in sheet and "5ifmask,elseh" in sheet and "end=" not in sheet


def test_a_sheet_refuses_a_value_that_it_would_not_follow_from():
    x = torch.ones(3, requires_grad=True)
    with viz.remember():
        y = x * 2
        y.add_(1)[0].exp()
        fine = y.sum()
        with torch.no_grad():
            y += 1
        assert y.tolist() == [4, 4, 4]
    assert viz.solution(fine).latex
    with viz.remember():
        changed, unseen = y.add_(1).sum(), F.l1_loss(x, torch.zeros(3))
    with pytest.raises(ValueError, match=r"was changed .* under no_grad"):
        viz.solution(changed)
    with pytest.raises(ValueError, match=r"was not kept.*l1_loss"):
        viz.solution(unseen, blank=True)


@pytest.mark.parametrize("has_history", [True, False])
def test_a_function_that_writes_into_a_view_runs_once(has_history):
    calls, other = [], torch.ones(1, requires_grad=True)

    class AddInto(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, w):
            ctx.mark_dirty(x)
            return x.add_(w)

        @staticmethod
        def backward(ctx, g):
            calls.append(g)
            with torch.enable_grad():
                other.sum().backward()
            return g, g

    w, v = torch.ones(3, requires_grad=True), torch.ones(3, requires_grad=True)
    y = torch.ones(2, 6, requires_grad=has_history) * 2
    AddInto.apply(y[0][:3], w)
    y[1][:3].add_(v)
    steps = viz.stepper(y.sum())._recording["steps"][1:]
    assert len(calls) == 1 and other.grad is None
    reasons = [{s.get("untraced") for s in step["sent"]} for step in steps if step["sent"]]
    refused = [each for each in reasons if each != {None}]
    assert len(refused) == 1 and "Function" in refused[0].pop()  # PyTorch's own write has terms
