"""What holds for every notebook in notebooks/. A new lesson is found without being listed."""

import importlib

import pytest
from notebooks.lessons import NOTEBOOKS, exercises, nbformat, read, wrong_answers

nbclient = pytest.importorskip("nbclient")

every_lesson = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)

# Runs in the kernel, so that an error in a widget's callback fails the cell.
MOVE_EVERY_CONTROL = """
def move(control):
    start = control.value
    if hasattr(control, "options"):
        ends = control._options_values
    elif isinstance(start, bool):
        ends = [not start]
    else:
        ends = [getattr(control, end) for end in ("min", "max") if hasattr(control, end)]
    for value in [*ends, start]:
        control.value = value

import ipywidgets
for widget in list(ipywidgets.widgets.widget._instances.values()):
    if isinstance(widget, ipywidgets.ValueWidget):
        move(widget)
"""


def execute(notebook, folder):
    """Run it in a new kernel, away from the checkout. An error or a warning fails the test."""
    nbclient.NotebookClient(
        notebook, timeout=120, resources={"metadata": {"path": folder}}
    ).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output.text for output in outputs if output.get("name") == "stderr"]


def verdict(cell):
    return cell.outputs[-1].data["text/plain"]


@every_lesson
def test_no_output_is_stored(path):
    notebook = read(path)
    nbformat.validate(notebook)
    assert "widgets" not in notebook.metadata
    for cell in notebook.cells:
        assert not cell.get("outputs") and cell.get("execution_count") is None


@every_lesson
def test_every_check_has_an_exercise_and_a_wrong_answer(path):
    module = importlib.import_module(f"minigrad.course.lesson{path.name[:2]}")
    checks = {name for name in vars(module) if name.startswith("check_")}
    assert checks
    assert checks == {exercise.name for exercise in exercises(read(path))}
    assert checks == {name for name, answers in wrong_answers(path).items() if answers}


@every_lesson
def test_it_runs_as_shipped_and_no_blank_passes(path, tmp_path):
    notebook = read(path)
    notebook.cells.append(nbformat.v4.new_code_cell(MOVE_EVERY_CONTROL))
    execute(notebook, tmp_path)
    for exercise in exercises(notebook):
        assert verdict(notebook.cells[exercise.position]).startswith(("○", "✗")), exercise.name


@every_lesson
def test_solutions_pass_and_wrong_answers_get_their_advice(path, tmp_path):
    notebook, wrong, expected = read(path), wrong_answers(path), []
    for exercise in reversed(exercises(notebook)):  # from the end, so that positions hold
        answers = []
        for right, instead, advice in wrong[exercise.name]:
            assert right in exercise.solution
            answers.append((exercise.solution.replace(right, instead), "✗", advice))
        answers.append((exercise.solution, "✓", ""))  # last, for the cells below to use
        cells = [nbformat.v4.new_code_cell(exercise.answered(code)) for code, _, _ in answers]
        notebook.cells[exercise.position : exercise.position + 1] = cells
        expected += zip(cells, answers, strict=True)
    execute(notebook, tmp_path)
    for cell, (code, mark, advice) in expected:
        assert verdict(cell).startswith(mark) and advice in verdict(cell), code
