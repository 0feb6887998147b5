"""Students' copies of the released lessons run unchanged.

A zip file holds the released notebooks, and is never edited. The code that their source cells
show is tested in test_source_cells.py, and the names that they use in test_promised_names.py.
"""

import hashlib
import re

import pytest
from notebooks.kernels import MOVE_EVERY_CONTROL, execute, extra_cell, verdict
from notebooks.lessons import NOTEBOOKS, STORED, code_of, each, exercises, read, solved

from minigrad.course import lesson13, lesson14


def test_the_stored_copies_are_the_released_ones():
    digest = "c70cddf0bc728475026dd893f2ede434be170654162d6e73ecb57a1c5b9e622e"
    assert [int(path.name[:2]) for path in STORED] == list(range(1, 18))
    assert hashlib.sha256(b"".join(path.read_bytes() for path in STORED)).hexdigest() == digest


def with_other_code(paths):
    """Today's lessons are run by test_every_lesson.py, and the same code need not run twice."""
    today = {code_of(read(path)) for path in NOTEBOOKS}
    return [path for path in paths if code_of(read(path)) not in today]


@pytest.mark.slow
@each(with_other_code(STORED))
def test_it_runs_blank_and_solved(path, tmp_path):
    blank, answered = read(path), solved(path)
    blank.cells.append(extra_cell(MOVE_EVERY_CONTROL))
    execute(tmp_path, blank, answered)
    for exercise in exercises(blank):
        assert verdict(blank.cells[exercise.position]).startswith(("○", "✗")), exercise.name
        assert verdict(answered.cells[exercise.position]).startswith("✓"), exercise.name


def test_lesson_14_finds_the_gpu_where_its_prose_says(capsys):
    """Not in the loop, mostly in one small file, and a few times elsewhere."""
    lesson14.lines_that_name_the_gpu("core", "autograd", "ops")
    counts = {
        file: int(n) for n, file in re.findall(r"(\d+) in (\S+\.py)", capsys.readouterr().out)
    }
    assert "core/loop.py" not in counts
    assert max(counts, key=counts.get) == "core/devices.py"
    assert 0 < max(n for file, n in counts.items() if file.startswith("ops/")) <= 3


def test_lesson_13s_doctor_names_each_of_the_three_faults():
    notebook, names = read(STORED[12]), {}
    exec("import minigrad as mg", names)
    exercise = next(each for each in exercises(notebook) if each.name == "check_repairs")
    exec(notebook.cells[exercise.position].source.removesuffix(exercise.check), names)
    report = str(lesson13.examine(names["get_loss"], "cpu"))
    for fault in ["3 findings", "does not reach", "broadcast", "left by an earlier pass"]:
        assert fault in report
