"""Runs in Pyodide, from build.js, and zips its library and the packages for the page.

Compiling takes most of Python's start, so what a first run imports goes in as bytecode. That takes
the place of the source, except in minigrad, whose source the lessons show.
"""

import json
import marshal
import site
import sys
from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash
from pathlib import Path
from zipfile import ZipFile, ZipInfo

HOME = Path(site.getsitepackages()[0])
LIBRARY = next(Path(entry) for entry in sys.path if entry.endswith(".zip"))
UNCHECKED = (1).to_bytes(4, "little")  # Python is not to compare the bytecode with its source
FIRST_RUN = """
import minigrad as mg, numpy as np
from minigrad import course, func, nn, optim, viz
loss = (mg.tensor(np.random.default_rng(0).normal(size=3), requires_grad=True) ** 2).sum()
display(viz.stepper(loss), viz.draw(loss))
"""
# Large, and of no use in a page: tests, types, C headers, and what Jupyter's front end loads.
FOLDERS = {"tests", "f2py", "include", "_examples", "notebooks", "bin", "share", "etc"}
FOLDERS |= {"labextension", "nbextension", "__pycache__"}
SUFFIXES = {".pyi", ".pxd", ".a"}


def is_needed(name: Path) -> bool:
    if name.parts[:2] == ("pygments", "lexers"):
        return name.stem in ("__init__", "_mapping", "python", "special")
    return not (FOLDERS.intersection(name.parts) or name.suffix in SUFFIXES)


def pack(archive: str, home: Path, files: dict[str, bytes], imported: set[str | None]) -> None:
    for name in [name for name in files if name.endswith(".py") and str(home / name) in imported]:
        source = files[name]
        level = 2 if home == LIBRARY else 0  # Python's own modules can do without docstrings
        code = marshal.dumps(
            compile(source, home / name, "exec", dont_inherit=True, optimize=level)
        )
        bytecode = MAGIC_NUMBER + UNCHECKED + source_hash(source) + code
        if name.startswith("minigrad/"):
            files[cache_from_source(name)] = bytecode
        else:
            del files[name]
            files[f"{name}c"] = bytecode
    with ZipFile(f"/out/{archive}", "w") as packed:
        for name in sorted(files):
            packed.writestr(ZipInfo(name), files[name])  # with no date


found = (path.relative_to("/packages") for path in Path("/packages").rglob("*") if path.is_file())
packages = {str(name): ("/packages" / name).read_bytes() for name in filter(is_needed, found)}
for name, content in packages.items():
    (HOME / name).parent.mkdir(parents=True, exist_ok=True)
    (HOME / name).write_bytes(content)

from website.session import Session  # noqa: E402

said: list[str] = []
Session(said.append, globals()["to_svg"]).answer(json.dumps({"cells": [FIRST_RUN]}))
if errors := [message for message in said if message.startswith('{"kind": "error"')]:
    raise RuntimeError(f"minigrad does not run in this Pyodide: {errors}")

imported = {getattr(module, "__dict__", {}).get("__file__") for module in sys.modules.values()}
with ZipFile(LIBRARY) as library:
    standard = {name: library.read(name) for name in library.namelist()}
pack("library.zip", LIBRARY, standard, imported)
pack("packages.zip", HOME, packages, imported)
