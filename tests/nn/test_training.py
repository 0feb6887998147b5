import gc
import sys
import tracemalloc

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, optim


@pytest.mark.slow
def test_a_classifier_passes_97_percent_on_held_out_digits():
    images, labels = pytest.importorskip("sklearn.datasets").load_digits(return_X_y=True)
    images = images.reshape(-1, 1, 8, 8) / 16
    rng = np.random.default_rng(0)
    held_out, train = np.split(rng.permutation(len(labels)), [450])
    mg.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv2d(1, 16, 3, padding=1), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Dropout(0.2), nn.Linear(256, 10)),
    )
    optimizer = optim.AdamW(model.parameters(), lr=0.01)
    for _ in range(12):
        for batch in np.array_split(rng.permutation(train), 21):
            optimizer.zero_grad()
            mg.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()
    guesses = model.eval()(images[held_out]).argmax(1).numpy()
    assert (guesses == labels[held_out]).mean() > 0.97


@pytest.mark.slow
def test_10000_steps_hold_memory_flat_with_the_collector_off():
    model = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1))
    optimizer, x, y = optim.Adam(model.parameters()), np.eye(2), np.ones((2, 1))

    def train(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            nn.MSELoss()(model(x), y).backward()
            optimizer.step()

    gc.collect()
    gc.disable()
    try:
        train(2000)  # until Python has filled its lists of spare tuples
        blocks = sys.getallocatedblocks()
        train(7000)
        assert sys.getallocatedblocks() - blocks < 500  # one object a step would be 7,000
        tracemalloc.start()  # slower, but it also sees one list or array that grows
        train(100)
        before = tracemalloc.get_traced_memory()[0]
        train(1000)
        assert tracemalloc.get_traced_memory()[0] - before < 4000
        assert gc.collect() == 0
    finally:
        tracemalloc.stop()
        gc.enable()


def test_a_training_step_never_waits_for_the_device(cupy):
    if cupy.__version__ != "stand-in":
        pytest.skip("only the stand-in counts its traffic")
    from cupy._array import traffic

    model = nn.Sequential(
        *(nn.Embedding(5, 4, padding_idx=0), nn.LayerNorm(4), nn.Flatten()),
        *(nn.BatchNorm(8, momentum=None), nn.Dropout(), nn.Linear(8, 3)),
    ).to("cuda")
    sparse = nn.Embedding(5, 3, sparse=True, device="cuda")
    optimizers = optim.AdamW(model.parameters()), optim.SGD(sparse.parameters())
    x, y = (mg.tensor(data, device="cuda") for data in ([[0, 1], [4, 4]], [2, 0]))
    before = dict(traffic)
    nn.CrossEntropyLoss()(model(x) + sparse(y), y).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1)
    nn.utils.clip_grad_value_(model.parameters(), 1)
    for optimizer in optimizers:
        optimizer.step()
    assert dict(traffic) == before
