"""The stepper's targets: one step in a browser, what large tensors cost, and a CNN's terms.

Run `python benchmarks/stepping.py`. It needs Playwright and Chromium. A step is timed in the
exported page, which has no kernel, from the click on Next until its frame has been produced.
The rows for PyTorch's graphs need PyTorch.
"""

import gc
import importlib.util
import json
import shutil
import statistics
import tempfile
import timeit
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from playwright.sync_api import sync_playwright

import minigrad as mg
from minigrad import viz

NODES, SIDE = 500, 1000

# A message posted from an animation frame arrives once that frame is laid out and painted. Steps
# follow each other at once, so drawing that falls behind delays the next one.
TIME_ACTIONS = """async ([count, action]) => {
    const act = new Function("turn", action);
    const frame = () => new Promise((resolve) => requestAnimationFrame(() => {
        const { port1, port2 } = new MessageChannel();
        port1.onmessage = resolve;
        port2.postMessage(null);
    }));
    const times = [];
    await frame();
    while (times.length < count) {
        const start = performance.now();
        act(times.length);
        await frame();
        times.push(performance.now() - start);
    }
    return times;
}"""
NEXT = """document.querySelector('[aria-label="Next"]').click()"""
CHOOSE = """
    const key = ["ArrowRight", "ArrowDown", "PageDown", "ArrowLeft", "ArrowUp", "PageUp"][turn % 6];
    document.querySelector(".mg-lens").dispatchEvent(new KeyboardEvent("keydown", { key }));
"""


@contextmanager
def opened(stepper: Any) -> Iterator[tuple[Any, int]]:
    """Its exported page in Chromium, and the size of that file."""
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        path = Path(folder, "pass.html")
        stepper.save(path)
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(path.as_uri())
        page.wait_for_selector(".mg-badge", state="attached")
        yield page, path.stat().st_size


def step_times() -> list[float]:
    """Milliseconds for each of the first 200 steps, with every box drawn."""
    y = mg.tensor(0.5, requires_grad=True)
    for _ in range(NODES // 4):
        y = mg.tanh(y * mg.tensor(1.1, requires_grad=True)) + y
    with opened(viz.stepper(y, depth="all")) as (page, _):
        assert page.locator("[data-box]").count() >= NODES
        times: list[float] = page.evaluate(TIME_ACTIONS, [200, NEXT])
        assert page.locator(".mg-stepper").get_attribute("data-index") == "200"
    return times


def large_tensors() -> tuple[float, float]:
    """Megabytes sent to the browser, and megabytes that the stepper keeps alive."""
    random = np.random.default_rng(0)
    viz.stepper(mg.tensor(1.0, requires_grad=True) * 2)  # imports are not the stepper's memory
    tracemalloc.start()
    x, w = (mg.tensor(random.normal(size=(SIDE, SIDE)), requires_grad=True) for _ in range(2))
    stepper = viz.stepper((mg.tanh(x @ w / SIDE) * x + w).mean())
    del x, w
    gc.collect()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    sent = json.dumps([stepper.get_state(), stepper._repr_mimebundle_()])
    return len(sent) / 1e6, kept / 1e6


def cnn_loss(engine: Any) -> Any:
    """And the model: two convolutions on two images of 8 by 8, with 1,024 results at most."""
    nn = engine.nn
    engine.manual_seed(0)
    layers = [nn.Conv2d(1, 4, 3, padding=1), nn.ReLU(), nn.Conv2d(4, 8, 3, padding=1), nn.ReLU()]
    model = nn.Sequential(*layers, nn.MaxPool2d(2), nn.Flatten(), nn.Linear(128, 8))
    images = engine.randn(2, 1, 8, 8, requires_grad=True)
    with viz.remember():
        return nn.functional.cross_entropy(model(images), engine.tensor([3, 7])), model


def cnn_rows(engine: Any) -> list[tuple[str, float, float, str]]:
    """Making the stepper, its size as a widget and as a page, and choosing each cell in turn."""
    loss, _model = cnn_loss(engine)
    make = partial(viz.stepper, loss, depth="all")
    seconds = min(timeit.repeat(make, "gc.enable()", number=1, repeat=3, globals={"gc": gc}))
    stepper = make()
    steps = stepper._recording["steps"]
    assert all("terms" in sent for step in steps[1:] for sent in step["sent"])
    sent = len(json.dumps([stepper.get_state(), stepper._repr_mimebundle_()]))
    # The second convolution's input: each of its elements has 72 terms.
    stepper.index = next(i for i, step in enumerate(steps) if "conv" in step.get("op", "").lower())
    with opened(stepper) as (page, size):
        page.locator(".mg-sent .mg-tile-sheet").first.click()
        page.wait_for_selector(".mg-terms")
        times = page.evaluate(TIME_ACTIONS, [200, CHOOSE])
    name = f"{engine.__name__}'s CNN"
    return [
        (f"{name}: making the stepper", seconds, 1, "s"),
        (f"{name}: the widget or the page, whichever is larger", max(sent, size) / 1e6, 1, "MB"),
        (f"{name}: choosing a cell, 95th percentile", percentile_95(times), 50, "ms"),
    ]


def percentile_95(times: list[float]) -> float:
    return statistics.quantiles(times, n=20)[-1]


def pytorch_seconds(remember: bool) -> float:
    """To make the stepper of a two-block GPT, as the best of three."""
    from pytorch_models import gpt_loss

    loss = gpt_loss(remember)
    return min(
        timeit.repeat(
            lambda: viz.stepper(loss), "gc.enable()", number=1, repeat=3, globals={"gc": gc}
        )
    )


def main() -> None:
    times, (sent, kept) = step_times(), large_tensors()
    rows = [
        (f"one step at {NODES} nodes, median", statistics.median(times), 50, "ms"),
        (f"one step at {NODES} nodes, 95th percentile", percentile_95(times), 50, "ms"),
        (f"sent for {SIDE:,} x {SIDE:,} tensors", sent, 2, "MB"),
        ("kept, against one such tensor", kept, SIDE * SIDE * 8 / 1e6, "MB"),
        *cnn_rows(mg),
    ]
    if importlib.util.find_spec("torch"):
        rows += cnn_rows(importlib.import_module("torch"))
        rows.append(("stepper of PyTorch's 2-block GPT", pytorch_seconds(False), 3, "s"))
        rows.append(("the same, remembered", pytorch_seconds(True), 3, "s"))
    print("| work | measured | target | |\n|---|---|---|---|")
    for work, measured, target, unit in rows:
        verdict = "met" if measured < target else "missed"
        print(f"| {work} | {measured:.3g} {unit} | under {target:g} {unit} | {verdict} |")


if __name__ == "__main__":
    main()
