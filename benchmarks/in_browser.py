"""What the website costs a reader, in Chromium: the bytes that it fetches, and the wait for Run.

Build the site with `python -m website`, and then run `python benchmarks/in_browser.py`. The peer
is Pyodide and NumPy as they are published, in the site's versions, which it fetches with npm and
pip. Each start is in a new browser, with an empty cache.
"""

import argparse
import functools
import gzip
import http.server
import json
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

from playwright.sync_api import sync_playwright

ROOT = Path(__file__).parents[1]
LESSONS = runpy.run_path(str(ROOT / "tests/notebooks/lessons.py"))
STARTS, LATER_RUNS = 5, 10
BARE = """import { loadPyodide } from "./node_modules/pyodide/pyodide.mjs";
const wheel = fetch("numpy.whl").then((response) => response.arrayBuffer());
const python = await loadPyodide();
python.unpackArchive(await wheel, "wheel");
python.runPython("import numpy");
postMessage("ready");"""
START_BARE = """new Promise((done) => {
    new Worker("bare.js", { type: "module" }).onmessage = () => done();
})"""
# From the press to the frame that has what the cell shows.
RUN = """async (cell) => {
    const began = performance.now();
    await cell.run();
    while (!cell.querySelector(".outputs :is([data-box], .mg-verdict)"))
        await new Promise(requestAnimationFrame);
    await new Promise(requestAnimationFrame);
    return (performance.now() - began) / 1000;
}"""
fetched: list[Path] = []


class Counting(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        if (path := Path(self.translate_path(self.path))).is_file():
            fetched.append(path)


def megabytes(*, packed: bool) -> float:
    """Of what was fetched since the last call."""
    contents = [path.read_bytes() for path in fetched]
    fetched.clear()
    return sum(len(gzip.compress(each, 6) if packed else each) for each in contents) / 1e6


@contextmanager
def opened(folder: Path, page_name: str) -> Iterator[Any]:
    handler = functools.partial(Counting, directory=str(folder))
    with (
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        sync_playwright() as playwright,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flags = ["--disable-gpu", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1280, "height": 1000})
        fetched.clear()
        page.goto(f"http://127.0.0.1:{server.server_port}/{page_name}", wait_until="networkidle")
        yield page
        browser.close()
        server.shutdown()


def fetch_bare(folder: Path) -> None:
    live = ROOT / "website/live"
    version = json.loads((live / "package.json").read_bytes())["dependencies"]["pyodide"]
    npm = [shutil.which("npm") or "npm", "install", "--silent", "--ignore-scripts", "--prefix", "."]
    subprocess.run([*npm, f"pyodide@{version}"], cwd=folder, check=True)
    numpy = re.findall(r"numpy==\S+", (live / "requirements.txt").read_text("utf-8"))
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
    target = ["--platform=pyemscripten_2026_0_wasm32", "--python-version=3.14"]
    subprocess.run([*pip, *target, *numpy], cwd=folder, check=True)
    next(folder.glob("numpy-*.whl")).rename(folder / "numpy.whl")
    (folder / "bare.js").write_text(BARE)
    (folder / "index.html").touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", nargs="?", type=Path, default=ROOT / "build/site")
    site = parser.parse_args().site
    lessons = [f"notebooks/{path.name}" for path in sorted(site.glob("notebooks/[0-9]*.html"))]
    rows: dict[tuple[str, str, float], list[float]] = {}

    def note(what: str, unit: str, target: float, value: float) -> None:
        rows.setdefault((what, unit, target), []).append(value)

    for lesson in lessons:
        with opened(site, lesson):
            note("a lesson's page, not gzipped", "MB", 1.5, megabytes(packed=False))

    for path in LESSONS["NOTEBOOKS"]:
        with opened(site, f"notebooks/{path.stem}.html") as page:
            for exercise in LESSONS["exercises"](LESSONS["read"](path)):
                cell = page.locator(f"mg-cell[data-check={exercise.name}]")
                solution = exercise.answered(exercise.solution)
                cell.evaluate("(cell, code) => (cell.editor.write(code), cell.run())", solution)
                note("an exercise's solution: a later Run", "s", 0.5, cell.evaluate(RUN))
                assert cell.get_attribute("data-status") == "right"

    places = {
        "the playground": ("playground.html", "mg-cell"),
        "lesson 1's first stepper": (lessons[0], "mg-cell:has(mg-stepper)"),
    }
    with tempfile.TemporaryDirectory() as folder:
        fetch_bare(Path(folder))
        for _ in range(STARTS):  # in turns, so that a busy moment slows both
            with opened(Path(folder), "index.html") as page:
                began = time.perf_counter()
                page.evaluate(START_BARE)
                note("bare Pyodide imports NumPy", "s", 0, bare := time.perf_counter() - began)
            for name, (address, selector) in places.items():
                with opened(site, address) as page:
                    cell = page.locator(selector).first
                    cell.scroll_into_view_if_needed()
                    page.wait_for_load_state("networkidle")
                    fetched.clear()
                    note(f"{name}: first Run", "× bare", 2, cell.evaluate(RUN) / bare)
                    note(f"{name}: first Run, gzipped", "MB", 15, megabytes(packed=True))
                    for _ in range(LATER_RUNS):
                        note(f"{name}: a later Run", "s", 0.5, cell.evaluate(RUN))

    print("| what | median | range | target |\n|---|--:|--:|---|")
    for (what, unit, target), values in rows.items():
        met = sum(value < target for value in values)
        verdict = f"under {target:g}: {met} of {len(values)}" * bool(target)
        spread = f"{min(values):.2f} to {max(values):.2f}"
        print(f"| {what} | {median(values):.2f} {unit} | {spread} | {verdict} |")


if __name__ == "__main__":
    main()
