"""Runs lessons as they are, with the exercises blank, and returns what each cell showed."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nbclient
import nbformat
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from tqdm import tqdm  # type: ignore[import-untyped, unused-ignore]

from . import PARTS, ROOT, Part

Run = list[list[Part]]  # for each cell of the notebook

PATIENCE = 1200  # seconds, for one cell: only a hang should take this long
KERNELS = min(os.cpu_count() or 1, 4)


def lessons_in(root: Path) -> list[Path]:
    return sorted(root.glob("notebooks/[0-9][0-9]_*.ipynb"))


def read(path: Path) -> Any:
    return nbformat.read(path, as_version=4)


def run_all(paths: Sequence[Path], *, frames: bool) -> Iterator[Run]:
    """Each in a kernel of its own. With `frames`, each panel is also drawn at other settings."""
    pool = ThreadPoolExecutor(KERNELS)
    try:
        runs = pool.map(lambda path: run(path, frames=frames), paths)
        yield from tqdm(runs, "Running the lessons", len(paths), unit="lesson")
    finally:
        pool.shutdown(cancel_futures=True)


def run(path: Path, *, frames: bool) -> Run:
    try:
        return _execute(read(path), frames=frames)
    except Exception as error:
        error.add_note(f"This happened while running {path.name}.")
        raise


def shown_by(code: str) -> list[Part]:
    """What this code shows as the only cell of a notebook."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    return _execute(notebook, frames=False)[0]


def _execute(notebook: Any, *, frames: bool) -> Run:
    first = nbformat.v4.new_code_cell("__import__('website.kernel').kernel.install()")
    wishes = json.dumps([cell.metadata.get("panel", {}) for cell in _panel_cells(notebook)])
    publish = f"__import__('website').kernel.publish_frames({wishes!r})"
    last = nbformat.v4.new_code_cell(publish * frames)
    notebook.cells = [first, *notebook.cells, last]
    search_path = os.pathsep.join(filter(None, [str(ROOT), os.getenv("PYTHONPATH")]))
    same_each_time = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        # With no folder of kernels to look in, "python3" can only be this Python.
        kernel = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        client: Any = nbclient.NotebookClient
        client(
            notebook,
            kernel,
            timeout=PATIENCE,
            startup_timeout=PATIENCE,
            resources={"metadata": {"path": folder}},
            extra_arguments=["--log-level=ERROR"],
        ).execute(cleanup_kc=True, env=os.environ | same_each_time | {"PYTHONPATH": search_path})

    shown = [_parts_in(cell) for cell in notebook.cells[1:-1]]
    if frames:
        drawn = next(output.data[PARTS] for output in last.outputs[::-1] if "data" in output)
        for part in (part for parts in shown for part in parts if part["kind"] == "panel"):
            part |= drawn[part["number"]]
    return shown


def _panel_cells(notebook: Any) -> list[Any]:
    code = (cell for cell in notebook.cells if cell.cell_type == "code")
    return [cell for cell in code if re.search(r"(?m)^explore\(", cell.source)]


def _parts_in(cell: Any) -> list[Part]:
    parts: list[Part] = []
    for output in cell.get("outputs", ()):
        if output.output_type != "stream":
            parts += output.data[PARTS]
        elif output.name == "stdout":  # a warning would name this machine's files
            if not parts or not parts[-1].get("printed"):
                parts.append({"kind": "text", "says": "", "printed": True})
            parts[-1]["says"] += output.text
    return parts
