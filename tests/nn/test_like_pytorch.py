"""Each model is written once, and built from minigrad's `nn` and from PyTorch's."""

import numpy as np
import pytest
from asserts import assert_close

import minigrad as mg
from minigrad import nn, optim

VOCABULARY, WIDTH, HEADS, LENGTH = 11, 8, 2, 5


def mlp(lib, nn, const):
    return nn.Sequential(nn.Linear(6, 9), nn.Tanh(), nn.Linear(9, 7), nn.ReLU(), nn.Linear(7, 4))


def cnn(lib, nn, const):
    return nn.Sequential(
        nn.Conv2d(2, 3, 3, padding=1, bias=False),
        nn.BatchNorm2d(3),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(3, 4, 2, stride=2),
        nn.Flatten(),
        nn.Linear(16, 4),
    )


def gpt(lib, nn, const):
    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm1, self.norm2 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
            self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
            self.out = nn.Linear(WIDTH, WIDTH)
            self.mlp = nn.Sequential(nn.Linear(WIDTH, 16), nn.GELU(), nn.Linear(16, WIDTH))
            self.register_buffer("past", lib.tril(const(np.ones((LENGTH, LENGTH)))))

        def forward(self, x):
            qkv = self.qkv(self.norm1(x)).reshape(-1, LENGTH, 3, HEADS, WIDTH // HEADS)
            q, k, v = (qkv[:, :, part].swapaxes(1, 2) for part in range(3))
            scores = lib.where(self.past > 0, q @ k.swapaxes(2, 3) / 2, -np.inf)
            x = x + self.out((lib.softmax(scores, -1) @ v).swapaxes(1, 2).reshape(x.shape))
            return x + self.mlp(self.norm2(x))

    class GPT(nn.Module):
        def __init__(self):
            super().__init__()
            self.tokens = nn.Embedding(VOCABULARY, WIDTH)
            self.places = nn.Parameter(const(np.zeros((LENGTH, WIDTH))))
            self.blocks = nn.ModuleList(Block() for _ in range(2))
            self.norm = nn.LayerNorm(WIDTH)
            self.head = nn.Linear(WIDTH, VOCABULARY, bias=False)
            self.head.weight = self.tokens.weight

        def forward(self, tokens):
            x = self.tokens(tokens) + self.places
            for block in self.blocks:
                x = block(x)
            return self.head(self.norm(x)).reshape(-1, VOCABULARY)

    return GPT()


BATCHES = {
    mlp: lambda rng: (rng.normal(size=(8, 6)), rng.integers(4, size=8)),
    cnn: lambda rng: (rng.normal(size=(5, 2, 8, 8)), rng.integers(4, size=5)),
    gpt: lambda rng: (rng.integers(11, size=(3, LENGTH)), rng.integers(11, size=3 * LENGTH)),
}


def arrays(theirs):
    return {key: value.numpy() for key, value in theirs.state_dict().items()}


@pytest.mark.parametrize("build", BATCHES)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-8), ("float32", 1e-3)])
def test_a_model_stays_with_pytorch_for_20_adam_steps(build, dtype, tolerance, device, const):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    theirs = build(torch, torch.nn, torch.tensor).to(getattr(torch, dtype))
    ours = build(mg, nn, mg.tensor).to(device, dtype)
    assert list(ours.state_dict()) == list(theirs.state_dict())
    ours.load_state_dict(arrays(theirs))
    adams = optim.Adam(ours.parameters(), 0.01), torch.optim.Adam(theirs.parameters(), 0.01)
    rng, close = np.random.default_rng(0), {"rtol": tolerance, "atol": tolerance / 10}
    for _ in range(20):
        x, y = BATCHES[build](rng)
        x = x.astype(dtype) if x.dtype.kind == "f" else x
        loss = nn.CrossEntropyLoss()(ours(const(x)), const(y))
        expected = torch.nn.CrossEntropyLoss()(theirs(torch.tensor(x)), torch.tensor(y))
        assert loss.dtype == dtype
        assert_close(loss, expected.detach().numpy(), **close)
        loss.backward()
        expected.backward()
        for mine, other in zip(ours.parameters(), theirs.parameters(), strict=True):
            assert_close(mine.grad, other.grad.numpy(), **close)
        for adam in adams:
            adam.step()
            adam.zero_grad()
    for key, value in arrays(theirs).items():
        assert_close(ours.state_dict()[key], value, **close)
    assert_close(ours.eval()(const(x)), theirs.eval()(torch.tensor(x)).detach().numpy(), **close)


LAYERS = [
    ("Linear", (4, 3), {"bias": False}, (2, 5, 4)),
    ("Conv2d", (2, 3, (3, 1)), {"padding": "same"}, (2, 2, 4, 5)),
    ("MaxPool2d", (3, 2, 1), {}, (2, 2, 5, 5)),
    ("Flatten", (0, -2), {}, (2, 3, 4)),
    ("LayerNorm", ((3, 4),), {"bias": False}, (2, 3, 4)),
    ("LayerNorm", (4,), {"elementwise_affine": False}, (2, 4)),
    ("BatchNorm1d", (3,), {}, (5, 3)),
    ("BatchNorm1d", (3,), {"momentum": None}, (5, 3, 2)),
    ("BatchNorm2d", (3,), {"affine": False}, (2, 3, 2, 2)),
    ("BatchNorm2d", (3,), {"track_running_stats": False}, (2, 3, 2, 2)),
    ("Softmax", (0,), {}, (3, 4)),
    ("LogSoftmax", (1,), {}, (3, 4)),
    ("GELU", ("tanh",), {}, (3, 4)),
    *(
        (name, (), {}, (3, 4))
        for name in ("ReLU", "LeakyReLU", "Tanh", "Sigmoid", "SiLU", "Softplus", "GELU", "Identity")
    ),
]


@pytest.mark.parametrize(("name", "args", "settings", "shape"), LAYERS)
def test_a_layer_matches_in_training_and_in_eval(name, args, settings, shape, device, leaf, const):
    torch = pytest.importorskip("torch")
    theirs = getattr(torch.nn, name)(*args, **settings).double()
    ours = getattr(nn, name)(*args, **settings).to(device, np.float64)
    ours.load_state_dict(arrays(theirs))
    rng = np.random.default_rng(0)
    for training in (True, True, False):
        data = rng.normal(size=shape)
        x, their_x = leaf(data), torch.tensor(data, requires_grad=True)
        out, expected = ours.train(training)(x), theirs.train(training)(their_x)
        weights = rng.normal(size=out.shape)
        out.backward(const(weights))
        expected.backward(torch.tensor(weights))
        assert_close(out, expected.detach().numpy())
        assert_close(x.grad, their_x.grad.numpy())


@pytest.mark.parametrize(
    ("name", "settings", "target"),
    [
        ("MSELoss", {"reduction": "sum"}, np.eye(3)),
        ("BCEWithLogitsLoss", {"pos_weight": np.arange(3.0), "weight": np.full(3, 2.0)}, np.eye(3)),
        ("CrossEntropyLoss", {"weight": np.arange(3.0), "label_smoothing": 0.1}, [2, 0, 1]),
        ("CrossEntropyLoss", {"ignore_index": 0, "reduction": "none"}, [2, 0, 1]),
    ],
)
def test_a_loss_matches(name, settings, target, device, leaf):
    torch = pytest.importorskip("torch")
    as_torch = {k: torch.tensor(v) if np.ndim(v) else v for k, v in settings.items()}
    x = np.random.default_rng(0).normal(size=(3, 3))
    expected = getattr(torch.nn, name)(**as_torch)(torch.tensor(x), torch.tensor(target))
    assert_close(getattr(nn, name)(**settings).to(device)(leaf(x), target), expected.numpy())


@pytest.mark.parametrize(
    ("name", "args"),
    [("Linear", (50, 900)), ("Conv2d", (4, 900, 3)), ("Embedding", (90, 50)), ("LayerNorm", (4,))],
)
def test_parameters_start_with_the_same_shape_and_spread(name, args):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    mg.manual_seed(0)
    ours = getattr(nn, name)(*args).state_dict()
    for key, theirs in arrays(getattr(torch.nn, name)(*args)).items():
        assert (ours[key].shape, ours[key].dtype) == (theirs.shape, theirs.dtype)
        quantiles = [np.quantile(x, [0.1, 0.9]) for x in (ours[key].numpy(), theirs)]
        assert_close(*quantiles, rtol=0.12)


@pytest.mark.parametrize("build", [mlp, cnn, gpt])
def test_weights_cross_to_pytorch_and_back(build, tmp_path, device, const):
    torch, files = pytest.importorskip("torch"), pytest.importorskip("safetensors.torch")
    x, path = BATCHES[build](np.random.default_rng(0))[0], tmp_path / "model.safetensors"
    ours = build(mg, nn, mg.tensor).to(device, np.float64)
    ours(const(x))  # moves BatchNorm's averages off their starting values
    mg.save(ours.state_dict(), path)
    theirs = build(torch, torch.nn, torch.tensor).double()
    theirs.load_state_dict(files.load_file(path))
    expected = theirs.eval()(torch.tensor(x)).detach().numpy()
    assert_close(ours.eval()(const(x)), expected)

    files.save_model(theirs, str(path))  # keeps one name of a tied weight
    back = build(mg, nn, mg.tensor).to(device, np.float64)
    back.load_state_dict(mg.load(path))
    assert_close(back.eval()(const(x)), expected)
