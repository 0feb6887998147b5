"""Two models, written with PyTorch's habits, run unchanged in both libraries and learn the same."""

import math

import numpy as np
import pytest

import minigrad as mg


def character_mlp(T, given):
    F = T.nn.functional
    X, Y = T.from_numpy(given.integers(0, 9, (16, 3))), T.from_numpy(given.integers(0, 9, 16))
    shapes = (9, 4), (12, 10), (10, 9)
    C, W1, W2 = (T.from_numpy(given.normal(size=shape)).float() for shape in shapes)
    gain, bias, running_std = T.ones((1, 10)), T.zeros(1, 10), T.ones(1, 10)
    parameters = [C, W1, W2, gain, bias]
    for p in parameters:
        p.requires_grad = True
    for _ in range(3):
        emb = C[X]
        h = emb.view(emb.size(0), -1) @ W1
        mean, std = h.mean(0, keepdim=True), h.std(0, keepdim=True)
        h = T.tanh(gain * (h - mean) / std + bias)
        with T.no_grad():
            running_std = 0.9 * running_std + 0.1 * std
        loss = F.cross_entropy(h.float().mm(W2), Y)
        for p in parameters:
            p.grad = None
        loss.backward()
        for p in parameters:
            p.data += -0.1 * p.grad
    probs = F.softmax(h.float() @ W2, dim=1)
    ix = T.multinomial(probs[:1], num_samples=1, generator=T.Generator().manual_seed(1)).item()
    assert 0 <= ix < 9
    return [loss.log10(), running_std, probs.max(dim=1).values, *parameters]


def gpt_block(T, given):
    nn, F = T.nn, T.nn.functional

    class Block(nn.Module):
        def __init__(self, width, heads):
            super().__init__()
            self.ln_1, self.ln_2 = nn.LayerNorm(width), nn.LayerNorm(width)
            self.c_attn, self.c_proj = nn.Linear(width, 3 * width), nn.Linear(width, width)
            self.mlp = nn.Sequential(nn.Linear(width, 16), nn.GELU(), nn.Linear(16, width))
            self.register_buffer("bias", T.tril(T.ones(6, 6)).view(1, 1, 6, 6))
            self.heads = heads

        def forward(self, x):
            B, L, C = x.size()
            q, k, v = self.c_attn(self.ln_1(x)).split(C, dim=2)
            q, k, v = (t.view(B, L, self.heads, -1).transpose(1, 2) for t in (q, k, v))
            att = (q @ k.transpose(-2, -1)) * (1.0 / math.sqrt(k.size(-1)))
            att = att.masked_fill(self.bias[:, :, :L, :L] == 0, float("-inf"))
            y = (F.softmax(att, dim=-1) @ v).transpose(1, 2).contiguous().view(B, L, C)
            x = x + self.c_proj(y)
            return x + self.mlp(self.ln_2(x))

    block = Block(8, 2).to(T.device("cpu"))
    for _, p in sorted(block.named_parameters()):
        p.data.copy_(T.from_numpy(given.normal(size=p.size()) / 3))
    logits = block(T.tensor(given.normal(size=(2, 5, 8)), dtype=T.float32))
    targets = T.tensor(given.integers(0, 8, (2, 5)), dtype=T.long)
    F.cross_entropy(logits.view(-1, logits.size(-1)), targets.view(-1)).backward()
    last = logits[:, -1, :].detach() / 0.8
    top, _ = T.topk(last, min(3, last.size(-1)))
    last[last < top[:, [-1]]] = -float("Inf")
    longer = T.cat((targets, T.argmax(last, dim=-1, keepdim=True)), dim=1)
    return [logits, last, longer, *(p.grad for _, p in sorted(block.named_parameters()))]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("model", [character_mlp, gpt_block])
def test_a_model_needs_no_line_changed(model):
    results = (model(T, np.random.default_rng(0)) for T in (mg, pytest.importorskip("torch")))
    for ours, theirs in zip(*results, strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs.detach().numpy(), 1e-4, 1e-5)
