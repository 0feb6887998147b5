"""`minigrad lab`: the course, for someone who has the package but no checkout.

The installed notebooks are only ever read. The student works on copies, and those are theirs: a
later run adds the ones that are missing, and changes nothing else.
"""

import os
from pathlib import Path

from ..files import write_whole

# An install keeps the notebooks inside the package, and a checkout beside it.
_PACKAGE = Path(__file__).parents[1]
_HOME = _PACKAGE if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent
NOTEBOOKS = sorted(_HOME.glob("notebooks/[0-9][0-9]_*.ipynb"))


def copy_course(folder: Path) -> None:
    """Copy each notebook that `folder` lacks, and say what was done."""
    for path in [folder, *folder.parents]:
        if os.path.lexists(path) and not path.is_dir():
            raise NotADirectoryError(f"{path} is in the way, and is not a folder")
    for copy in [folder / notebook.name for notebook in NOTEBOOKS]:
        if os.path.lexists(copy) and not copy.is_file():
            raise FileExistsError(f"{copy} is in the way, and is not a notebook")

    folder.mkdir(parents=True, exist_ok=True)
    print(f"The course is in {folder}")
    kept = False
    for notebook in NOTEBOOKS:
        if (folder / notebook.name).exists():
            kept = True
            print(f"  kept    {notebook.name}")
        else:
            write_whole(folder / notebook.name, notebook.read_bytes())
            print(f"  copied  {notebook.name}")
    if kept:
        print("For a fresh copy of a notebook, rename yours and run this again.")


def open_course(folder: Path, options: list[str]) -> None:
    """Run JupyterLab until it is stopped: in this process, so that it is this Python's."""
    from jupyterlab.labapp import LabApp

    print("Starting JupyterLab. Stop it with Ctrl+C.", flush=True)
    # As the default page, the first lesson is also in the address that JupyterLab prints.
    first = f"--LabApp.default_url=/lab/tree/{NOTEBOOKS[0].name}"
    LabApp.launch_instance([str(folder), first, *options])  # type: ignore[no-untyped-call]
