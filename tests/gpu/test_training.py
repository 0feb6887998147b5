"""A training step on data that is already on the GPU copies nothing, and never waits."""

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, optim


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.places = nn.Embedding(5, 8), nn.Parameter(mg.zeros((4, 8), "float32"))
        self.norm, self.qkv, self.head = nn.LayerNorm(8), nn.Linear(8, 24), nn.Linear(8, 5)
        self.mlp = nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.Dropout(0.1), nn.Linear(16, 8))

    def forward(self, tokens):
        h = self.tokens(tokens) + self.places[: tokens.shape[1]]
        parts = self.qkv(self.norm(h)).split(3, axis=-1)
        q, k, v = (part.reshape(-1, 4, 2, 4).swapaxes(1, 2) for part in parts)
        causal = mg.tril(mg.ones((4, 4), bool, device=h.device))
        weights = mg.softmax(mg.where(causal, q @ k.swapaxes(-1, -2) / 2, -np.inf), axis=-1)
        h = h + (weights @ v).swapaxes(1, 2).reshape(h.shape)
        return self.head(h + self.mlp(h))[:, -1]


def mlp(random):
    model = nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Linear(8, 8), nn.Tanh(), nn.Linear(8, 5))
    return model, random.random((6, 3), "float32"), lambda p: optim.SGD(p, 0.1, momentum=0.9)


def cnn(random):
    layers = [nn.Conv2d(1, 2, 3, padding=1), nn.BatchNorm2d(2), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(2, 2, 2, stride=2), nn.Flatten(), nn.Linear(8, 5)]
    return nn.Sequential(*layers), random.random((6, 1, 8, 8), "float32"), optim.AdamW


def transformer(random):
    return Transformer(), random.integers(0, 5, (6, 4)), optim.Adam


def sparse_embedding(random):
    return nn.Embedding(9, 5, sparse=True), random.integers(0, 3, 6), lambda p: optim.SGD(p, 0.1)


def training(make, device):
    random = np.random.default_rng(0)
    mg.manual_seed(0)
    model, x, make_optimiser = make(random)
    x, labels = (mg.tensor(data, device=device) for data in (x, random.integers(0, 5, 6)))
    optimiser = make_optimiser(model.to(device).parameters())

    def step():
        optimiser.zero_grad()
        loss = mg.cross_entropy(model(x), labels)
        loss.backward()
        if make is transformer:
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimiser.step()
        return loss

    return model, step


every_model = pytest.mark.parametrize("make", [mlp, cnn, transformer, sparse_embedding])


@every_model
def test_a_step_makes_no_upload_download_or_sync(make, traffic):
    model, step = training(make, "cuda")
    with traffic() as seen:
        losses = [step() for _ in range(3)]
    assert seen == {}
    assert {x.device for p in model.parameters() for x in (p, p.grad, *losses)} == {"cuda"}


@every_model
def test_training_follows_the_cpu(make):
    def losses(device):
        model, step = training(make, device)
        if make is transformer:
            model.eval()  # each device has its own stream for dropout
        return [step().item() for _ in range(5)]

    on_gpu = losses("cuda")
    assert on_gpu == pytest.approx(losses("cpu"), rel=1e-4) and on_gpu[-1] < on_gpu[0]


def checkpointed(x):
    mg.checkpoint(mg.tanh, x).sum().backward()


def watched(x):
    with mg.detect_anomaly():
        x.sum().backward()


def merged(x):
    mg.embedding(x, x.argmax().reshape(1), sparse=True).sum().backward()
    x.grad.merged()


@pytest.mark.parametrize(
    "use",
    [
        repr,
        lambda x: x.sum().item(),
        lambda x: x[x > 0],
        lambda x: mg.cond(x.sum() > 0, mg.sin, mg.cos, (x,)),
        lambda x: (x * 1).__setitem__(x.argmax().reshape(1), x[:1]),
        checkpointed,
        watched,
        merged,
    ],
)
def test_the_documented_waits_are_counted(use, traffic):
    x = mg.ones(3, requires_grad=True, device="cuda")
    with traffic() as seen:
        use(x)
    assert seen.keys() & {"sync", "download"}
