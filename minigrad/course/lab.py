"""`minigrad lab`: the course, for someone who has the package but no checkout.

The installed notebooks are only ever read. The student works on copies, and those are theirs: a
later run adds the ones that are missing, and changes nothing else.
"""

import json
import os
import re
from pathlib import Path

from ..saving.files import write_whole

# An install keeps the notebooks inside the package, and a checkout beside it.
_PACKAGE = Path(__file__).parents[1]
_HOME = _PACKAGE if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent
NOTEBOOKS = sorted(_HOME.glob("notebooks/[0-9][0-9]_*.ipynb"))

FOLDER = "minigrad-course"
SOLUTION = re.compile(r"\s*<details>\s*<summary>Solution.*?</details>", re.DOTALL)


def usual_folder() -> Path:
    """`./minigrad-course`, unless we are inside the course: a copy there would hide one's work."""

    def is_course(folder: Path) -> bool:
        originals = folder.resolve() == NOTEBOOKS[0].parent.resolve()
        return not originals and any((folder / each.name).is_file() for each in NOTEBOOKS)

    here = Path.cwd()
    around = [folder for folder in [here, *here.parents] if folder.name == FOLDER]
    return next(filter(is_course, [*around, here / FOLDER, here]), here / FOLDER)


def edition(notebook: Path, solutions: bool) -> bytes:
    """The notebook to work in. It has no outputs: a picture of a slider would seem broken."""
    content = json.loads(notebook.read_bytes())
    cells = []
    for cell in content["cells"]:
        cell["metadata"].pop("still", None)  # it describes the outputs
        if cell["cell_type"] == "code":
            cell.update(outputs=[], execution_count=None)
        if not solutions and "solution" in cell["metadata"].get("tags", []):
            continue
        if not solutions and cell["cell_type"] == "markdown":
            cell["source"] = SOLUTION.sub("", "".join(cell["source"])).strip().splitlines(True)
            if not cell["source"]:
                continue
        cells.append(cell)
    return (json.dumps(content | {"cells": cells}, indent=1, ensure_ascii=False) + "\n").encode()


def copy_course(folder: Path, solutions: bool = True) -> str:
    """Copy each notebook that `folder` lacks, and return a report of what was done."""
    for path in [folder, *folder.parents]:
        if os.path.lexists(path) and not path.is_dir():
            raise NotADirectoryError(f"{path} is in the way, and is not a folder")
    for copy in [folder / notebook.name for notebook in NOTEBOOKS]:
        if os.path.lexists(copy) and not copy.is_file():
            raise FileExistsError(f"{copy} is in the way, and is not a notebook")

    folder.mkdir(parents=True, exist_ok=True)
    report = [f"The course is in {folder}"]
    kept = False
    for notebook in NOTEBOOKS:
        copy = folder / notebook.name
        if copy.exists():
            kept = True
            spoilt = not solutions and b"<summary>Solution" in copy.read_bytes()
            warning = ", WHICH HAS SOLUTIONS" if spoilt else ""
            report.append(f"  kept    {notebook.name}{warning}")
        else:
            write_whole(copy, edition(notebook, solutions))
            report.append(f"  copied  {notebook.name}{'' if solutions else ', without solutions'}")
    if kept:
        report.append("For a fresh copy of a notebook, rename yours and run this again.")
    return "\n".join(report)


def takes_a_value(option: str) -> bool:
    """Whether JupyterLab reads the word after this option as its value, as in `--port 9000`."""
    from jupyter_server.serverapp import ServerApp
    from jupyterlab.labapp import LabApp

    flags = [*LabApp.flags, *ServerApp().flags]
    return "=" not in option and option.lstrip("-") not in flags


def open_course(folder: Path, options: list[str]) -> None:
    """Run JupyterLab until it is stopped: in this process, so that it is this Python's."""
    from jupyterlab.labapp import LabApp

    # As the default page, the first lesson is also in the address that JupyterLab prints.
    first = f"--LabApp.default_url=/lab/tree/{NOTEBOOKS[0].name}"
    LabApp.launch_instance([str(folder), first, *options])  # type: ignore[no-untyped-call]
