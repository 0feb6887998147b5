"""Finds the notebooks, and the exercises and solutions in them (see CONTRIBUTING.md)."""

import re
import runpy
import textwrap
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest

nbformat = pytest.importorskip("nbformat")

HERE = Path(__file__).parent
NOTEBOOKS = sorted((HERE.parents[1] / "notebooks").glob("*.ipynb"))
# The released notebooks, byte for byte: students have their work in copies of these.
STORED = list(zipfile.Path(HERE / "841fb10.zip").iterdir())
OLDER = list(zipfile.Path(HERE / "37951f9.zip").iterdir())  # lessons 1, 2 and 4, for the marker
CHECK = re.compile(r"^lesson\d\d\.(check_\w+)\(.*\)\Z", re.MULTILINE)
SOLUTION = re.compile(r"<summary>Solution</summary>\s*```python\n(.*?)```", re.DOTALL)


@dataclass
class Exercise:
    name: str  # of its check
    position: int  # of its cell
    check: str  # the cell's last line
    solution: str

    def answered(self, answer):
        """The cell, given all its code, or a text in the solution and what to put in its place."""
        if not isinstance(answer, str):
            text, instead = answer
            assert text in self.solution, f"{self.name}: the solution has no {text!r}"
            answer = self.solution.replace(text, instead)
        return f"{textwrap.dedent(answer).strip()}\n{self.check}"


def read(path):
    return nbformat.reads(path.read_text(encoding="utf-8"), as_version=4)


def each(paths, slow=()):
    def name(path):
        return path.stem if path in NOTEBOOKS else f"{Path(path.root.filename).stem}-{path.stem}"

    cases = [pytest.param(path, marks=[pytest.mark.slow] * (path in slow)) for path in paths]
    return pytest.mark.parametrize("path", cases, ids=name)


def is_code(cell):
    return cell.cell_type == "code" and bool(cell.source.strip())


def prose_of(notebook):
    return "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


def code_of(notebook):
    """Its code cells, and the Python in its prose, such as the solutions."""
    blocks = re.findall(r"^```python\n(.*?)^```", prose_of(notebook), re.MULTILINE | re.DOTALL)
    return "\n".join([cell.source for cell in filter(is_code, notebook.cells)] + blocks)


def exercises(notebook):
    found = []
    for position, cell in enumerate(notebook.cells):
        if cell.cell_type == "code" and (check := CHECK.search(cell.source)):
            below = notebook.cells[position + 1].source
            solution = SOLUTION.search(below)
            assert solution and "<summary>Hint" in below, f"{check[1]} needs a hint and a solution"
            found.append(Exercise(check[1], position, check[0], solution[1]))
    return found


def solved(path):
    notebook = read(path)
    for exercise in exercises(notebook):
        notebook.cells[exercise.position].source = exercise.answered(exercise.solution)
    return notebook


def expected(path):
    """What the tests expect of one of today's lessons.

    RIGHT   for each check, right answers unlike the solution
    WRONG   for each check, likely mistakes, each followed by part of the advice that is due
    SOURCE  for each source cell, what its prose tells the reader to find there
    """
    return runpy.run_path(str(HERE / "expected" / f"lesson{path.name[:2]}.py"))


def right_cells(path, exercise):
    return [exercise.answered(answer) for answer in expected(path)["RIGHT"][exercise.name]]


def wrong_cells(path, exercise):
    """Each with its advice."""
    return [
        (exercise.answered(answer if len(answer) == 2 else answer[0]), advice)
        for *answer, advice in expected(path)["WRONG"][exercise.name]
    ]
