"""Builds `live/`, the part of the site that runs code: Python, Graphviz and an editor.

    live/page.js     the editors (cell.js), and what they show (parts.js). It starts
    live/worker.js   which holds Pyodide and Graphviz, and passes each job to
    session.py       which runs it in IPython (shell.py), on the same wheel that users install.

This is the only step that needs npm and the network. live/package-lock.json and
live/requirements.txt pin all that it fetches.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from minigrad.viz.widgets.stepper import PassStepper, ProgramStepper

from . import ROOT
from .outputs import player_script

PYODIDE = ["--platform=pyemscripten_2026_0_wasm32", "--python-version=3.14", "--only-binary=:all:"]
IN_THE_PAGE = ["__init__.py", "controls.py", "session.py", "shell.py"]
SHARED = "viz/widgets/web/dom.js"  # the page's scripts make elements as the steppers do


def require_npm() -> tuple[str, str]:
    """The paths of npm and of Node.js."""
    npm, node = shutil.which("npm"), shutil.which("node")
    if not (npm and node):
        raise SystemExit(
            "Building the site needs npm, to fetch the Python and the editor that run in its "
            "pages. Install Node.js 20 or newer, which has it, from https://nodejs.org."
        )
    return npm, node


def write(wheel: Path, live: Path) -> None:
    npm, node = require_npm()
    live.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:  # so that the checkout gets no node_modules
        scripts, packages = Path(folder, "website/live"), Path(folder, "packages")
        shutil.copytree(
            ROOT / "website/live", scripts, ignore=shutil.ignore_patterns("node_modules")
        )
        Path(folder, SHARED).parent.mkdir(parents=True)
        shutil.copy(ROOT / SHARED, Path(folder, SHARED))

        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-compile"]
        _call([*pip, *PYODIDE, f"--target={packages}", "-r", "requirements.txt"], scripts)
        shutil.unpack_archive(wheel, packages, "zip")
        (packages / "website").mkdir()
        for name in IN_THE_PAGE:
            shutil.copy(ROOT / "website" / name, packages / "website")

        _call([npm, "ci", "--ignore-scripts", "--prefer-offline", "--no-audit"], scripts)
        _call([node, "build.js", str(packages), str(live.resolve())], scripts)
    for name, kind in {"backward.js": PassStepper, "program.js": ProgramStepper}.items():
        (live / name).write_text(player_script(kind._player, str(kind._css)), "utf-8")


def _call(command: list[str], folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        said = (done.stdout + done.stderr)[-3000:]
        raise SystemExit(f"{said}\nThe site was not built, since this failed: {' '.join(command)}")
