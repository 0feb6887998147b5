"""The files that the site offers, and their page. The package is on no index, so this is its home.

The commands name a wheel in the reader's folder, until static/site.js puts in its whole address.
"""

import html
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

from minigrad.course.lab import edition

from . import ROOT
from .runner import read

FOLDER = "downloads"
ARCHIVE = f"{FOLDER}/minigrad-course.zip"
BUILD = "import sys, setuptools.build_meta as backend; backend.build_wheel(sys.argv[1])"
POINTER = (
    "**No clone?** [Downloads]({up}downloads.md) has the lessons, and commands that need none."
)
PAGE = r"""# Downloads

The package is not on PyPI, where `minigrad` is an unrelated project. It comes from this site, as <a id="wheel" download href="{folder}/{wheel}">a wheel</a> that holds the lessons too.

## On your computer

You need Python 3.11 or newer. These commands make an environment, copy the lessons to `minigrad-course/`, and open the first in JupyterLab. Run the last one again to go on with your work.

<div class="install">
<p class="by-hand">First download the wheel, and open a terminal in its folder.</p>

On Linux or macOS:

```sh
python3 -m venv minigrad-env
minigrad-env/bin/python -m pip install "{wheel}"
minigrad-env/bin/minigrad lab
```

On Windows, in PowerShell or the Command Prompt:

```powershell
py -m venv minigrad-env
.\minigrad-env\Scripts\python -m pip install "{wheel}"
.\minigrad-env\Scripts\minigrad lab
```

</div>

## On Colab

<div class="install remote">
<p class="by-hand">Colab needs its own copy of the wheel: upload it in the Files pane.</p>

Upload a lesson, and run this in a new first cell:

```sh
%pip install -q "{wheel}"
```

</div>

If pip cannot reach this site, as behind a login, download the wheel and give pip its file name. Windows, macOS and Colab itself [were not tried](docs/install.md#check-what-was-tried).

## The lessons

Take <a download href="{archive}">all of them as a zip file</a>, or one notebook:

<ol class="notebooks">{lessons}</ol>
"""  # noqa: E501


def write_wheel(site: Path) -> Path:
    """It is built in a copy, since a build leaves files behind, and would reuse stale ones."""
    with tempfile.TemporaryDirectory() as copy:
        for name in ("minigrad", "viz", "notebooks"):
            litter = shutil.ignore_patterns("__pycache__", ".*")
            shutil.copytree(ROOT / name, Path(copy, name), ignore=litter)
        for name in ("pyproject.toml", "README.md"):
            shutil.copy(ROOT / name, copy)
        command = [sys.executable, "-c", BUILD, str(site.resolve() / FOLDER)]
        done = subprocess.run(command, cwd=copy, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{done.stderr}\nThe wheel could not be built.")
    return next((site / FOLDER).glob("*.whl"))


def page(lessons: Sequence[Path], wheel: Path, site: Path) -> str:
    """It also puts each notebook beside its lesson's page, and all of them into one archive."""
    (site / "notebooks").mkdir(exist_ok=True)
    with zipfile.ZipFile(site / ARCHIVE, "w", zipfile.ZIP_DEFLATED) as archive:
        for path in lessons:
            notebook = edition(path, solutions=True)  # with no outputs, as `minigrad lab` gives it
            (site / "notebooks" / path.name).write_bytes(notebook)
            archive.writestr(f"minigrad-course/{path.name}", notebook)
    items = "".join(
        f'<li><a download href="notebooks/{path.name}">{_title_of(path)}</a></li>'
        for path in lessons
    )
    return PAGE.format(folder=FOLDER, wheel=wheel.name, archive=ARCHIVE, lessons=items)


def _title_of(lesson: Path) -> str:
    heading = read(lesson).cells[0].source.partition("\n")[0]
    return html.escape(heading.lstrip("#0123456789. ").replace("`", ""))
