"""Writes still outputs into the notebooks, so that a lesson can be read where nothing runs.

Pictures, plots and steppers become PNG images on white, the one form that every viewer shows. Each
code cell's metadata keeps a `seal` on its code and outputs, and the `gists` of what it showed. A
cell that still shows the same keeps its old bytes, so git sees only real changes.
"""

import argparse
import base64
import html
import io
import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat
from PIL import Image

from minigrad.saving.files import write_whole
from minigrad.viz.widgets import export

from . import ROOT, Part
from .gist import agree, digest, gist_of
from .outputs import flat
from .runner import Run, lessons_in, read, run_all

WIDTH = 900  # of a stepper, in pixels
COLOURS = 128  # in an image: it takes a third of the bytes


def gists_of(run: Run) -> list[list[str]]:
    return [[gist_of(part["says"]) for part in flat(parts)] for parts in run]


def seals(notebook: Any) -> Iterator[tuple[int, Any, str]]:
    """Each code cell and its seal, which covers the one before, so that a move is noticed too."""
    before = ""
    for index, cell in enumerate(notebook.cells):
        if cell.cell_type == "code":
            yield (
                index,
                cell,
                digest(json.dumps([before, cell.source, cell.outputs], sort_keys=True)),
            )
            before = cell.source


def edited(notebook: Any) -> list[int]:
    """The cells whose code or outputs have changed since their stills were made."""
    return [
        index
        for index, cell, seal in seals(notebook)
        if cell.metadata.get("still", {}).get("seal") != seal
    ]


def stale(notebook: Any, gists: list[list[str]]) -> list[int]:
    """Those cells, and the ones that show something else now, as `gists` tells."""
    found = edited(notebook)
    for index, cell, _ in seals(notebook):
        if index not in found and "varies" not in cell.metadata.get("tags", ()):
            old, new = cell.metadata.still.gists, gists[index]
            if len(old) != len(new) or not all(map(agree, old, new)):
                found.append(index)
    return sorted(found)


def complaint(path: Path, cells: list[int]) -> str:
    sources = [cell.source.strip() for cell in read(path).cells]
    lines = [f"  cell {n + 1}, which ends: {sources[n].rpartition(chr(10))[2]}" for n in cells]
    command = f"python -m website.stills notebooks/{path.name}"
    remedy = f"Run `{command}`. If a cell's output differs on each machine, tag it `varies`."
    return "\n".join([f"The outputs of {path.name} are stale in", *lines, remedy])


def refresh(path: Path, run: Run, camera: Any, *, everything: bool = False) -> int:
    """Remake the stale outputs of this notebook, and return how many cells had some."""
    notebook, gists = read(path), gists_of(run)
    remake = set(stale(notebook, gists))
    first_edit = min(edited(notebook), default=len(run))
    for index, cell, _ in seals(notebook):
        # Nothing tells whether an edit above has changed a cell that varies anyway.
        if everything or (index > first_edit and "varies" in cell.metadata.get("tags", ())):
            remake.add(index)
        if index in remake:
            cell.outputs = [still(part, camera) for part in flat(run[index])]
        cell.execution_count = None
    for index, cell, seal in seals(notebook):
        if index in remake:
            cell.metadata["still"] = {"seal": seal, "gists": gists[index]}
    if remake:
        write_whole(path, f"{nbformat.writes(notebook)}\n".encode())
    return len(remake)


def still(part: Part, camera: Any) -> Any:
    match part["kind"]:
        case "text" if part.get("printed"):
            return nbformat.v4.new_output("stream", name="stdout", text=part["says"])
        case "text":
            return _output({"text/plain": part["says"]})
        case "markdown":
            return _output({"text/markdown": part["says"]})
        case "panel":
            said = f"A still at {part['says']}. Run the cell to move the controls."
            said = said if part["controls"] else "A still. Run the cell to draw it again."
            return _output({"text/html": f"<p><i>{html.escape(said)}</i></p>", "text/plain": said})
        case "html" if "<img" not in part["html"]:
            return _output({"text/html": part["html"], "text/plain": part["text"]})
        case "plot":
            return _image(base64.b64decode(part["png"]), part["title"], part["width"])
        case "stepper":
            return _image(_photograph_stepper(part, camera), f"{part['title']}, in the stepper")
        case _:
            unframed = "<style>div { max-height: none !important }</style>"
            body = (
                f'<main style="width: max-content; font-family: sans-serif">{part["html"]}</main>'
            )
            camera.set_content(unframed + body)
            return _image(camera.locator("main").screenshot(), part.get("title", "A picture"))


def _output(data: dict[str, str]) -> Any:
    return nbformat.v4.new_output("display_data", data=data)


def _image(png: bytes, title: str, width: int | None = None) -> Any:
    image, file = Image.open(io.BytesIO(png)).convert("RGB"), io.BytesIO()
    if width:
        image = image.resize((width, image.height * width // image.width), Image.Resampling.BOX)
    image.quantize(COLOURS).save(file, "png", optimize=True)
    return _output({"image/png": base64.b64encode(file.getvalue()).decode(), "text/plain": title})


def telling_step(state: dict[str, Any]) -> int:
    """One near the middle at which a rule runs, unless the lesson chose one or asks questions."""
    steps = state["recording"]["steps"]
    if state["index"] or state["predict"] != "off":
        return int(state["index"])
    return len(state["recording"].get("forward_steps", ())) + min(
        range(len(steps)), key=lambda n: (not steps[n].get("sent"), abs(n - len(steps) / 2.5))
    )


def _photograph_stepper(part: Part, camera: Any) -> bytes:
    state = part["state"] | {"index": telling_step(part["state"])}
    state["packed"] = export.pack(state.pop("recording"))
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "stepper.html")
        export.save(page, part["title"], part["player"], part["css"], state)
        camera.emulate_media(media="print")  # as in a notebook: on a screen it fills the window
        camera.goto(page.as_uri())
    camera.wait_for_selector(".mg-stepper")
    camera.evaluate("""async () => {
        document.activeElement.blur();
        const note = document.createElement("div");
        note.className = "mg-notice";
        note.textContent = "A still of the stepper. Run the cell to step through it.";
        document.querySelector(".mg-stepper").prepend(note);
        for (const frame of [1, 2, 3]) await new Promise(requestAnimationFrame); // it settles
    }""")
    return camera.locator(".mg-stepper").screenshot()


@contextmanager
def open_camera() -> Iterator[Any]:
    """A page in Chromium: the one on PATH, or else Playwright's own."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        # Coloured fringes on letters would use up an image's colours.
        flags = ["--disable-gpu", "--disable-background-networking", "--disable-lcd-text"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield browser.new_page(viewport={"width": WIDTH, "height": 1000}, reduced_motion="reduce")
        browser.close()


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m website.stills", description=__doc__)
    parser.add_argument("notebooks", nargs="*", type=Path, help="by default, every lesson")
    parser.add_argument("--all", action="store_true", help="also remake what is not stale")
    options = parser.parse_args(arguments)
    paths = options.notebooks or lessons_in(ROOT)
    for path in paths:
        if path.suffix != ".ipynb" or not path.is_file():
            parser.error(f"{path} is not a notebook. Name .ipynb files, or none for every lesson.")
    with open_camera() as camera:
        runs = zip(paths, run_all(paths, frames=False), strict=True)
        counts = [refresh(path, run, camera, everything=options.all) for path, run in runs]
    for path, count in zip(paths, counts, strict=True):
        print(f"{path.name}: cells remade: {count}. It has {path.stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
