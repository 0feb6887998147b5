"""A cell that shows the engine's source shows what the prose around it tells the reader to find.

If a change to the engine fails a test of today's lessons, rewrite their prose. That of a stored
lesson cannot be rewritten, so there it is the engine, or `show_source`, that must give way.
"""

import ast
import re
import sys
from pathlib import Path

import pytest
from notebooks.lessons import (
    NOTEBOOKS,
    OLDER,
    STORED,
    code_of,
    each,
    expected,
    is_code,
    prose_of,
    read,
)

import minigrad as mg
from minigrad.course import show_source
from minigrad.course.source import TOPICS


def listings(notebook):
    """What its source cells show. They need nothing but the notebook's imports."""
    names = {}
    for statement in ast.parse(code_of(notebook)).body:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            exec(ast.unparse(statement), names)
    cells = [cell for cell in filter(is_code, notebook.cells) if "show_source(" in cell.source]
    return [eval(cell.source.splitlines()[-1], names).data for cell in cells]


@each(STORED + NOTEBOOKS)
def test_each_source_cell_shows_what_its_prose_points_to(path):
    for shown, wanted in zip(listings(read(path)), expected(path)["SOURCE"], strict=True):
        assert [text for text in wanted if text not in shown] == [], shown


@pytest.mark.parametrize("path", [STORED[13], NOTEBOOKS[13]], ids=["stored", "today"])
def test_lesson_14s_forward_function_never_says_np(path):
    assert not re.search(r"\bnp\b", listings(read(path))[0])


def tells_to_skip(path):
    advice = r"\b(Skip|Ignore) |can (skip|ignore)|look for just|The rest deals with|Read the last"
    return bool(re.search(advice, prose_of(read(path))))


def test_no_lesson_tells_its_reader_to_skip_part_of_the_source():
    assert [path.name[:2] for path in OLDER if tells_to_skip(path)] == ["02"]
    assert not list(filter(tells_to_skip, NOTEBOOKS))


def test_the_files_that_the_lessons_name_are_there_and_hold_what_they_say():
    package = Path(mg.__file__).parent
    prose = "\n".join(prose_of(read(path)) for path in NOTEBOOKS)
    file = r"`(?:minigrad/)?((?:core|autograd|ops|program)/\w+\.py)`"
    named = re.findall(rf"(?:`(\w+)`, in )?{file}", prose)
    assert ("Version", "core/node.py") in named
    for name, file in named:
        source = (package / file).read_text("utf-8")
        assert not name or re.search(rf"^(class|def) {name}\b", source, re.MULTILINE), name


@pytest.mark.parametrize("topic", TOPICS)
def test_a_topic_shows_the_engines_own_lines(topic):
    shown = re.findall(r"````python\n# from (\S+)\n(.*?)````", show_source(topic).data, re.DOTALL)
    assert len(shown) == len(TOPICS[topic])
    for module, code in shown:
        assert module.startswith("minigrad.") and "def " in code
        real = set(
            map(str.strip, Path(sys.modules[module].__file__).read_text("utf-8").split("\n"))
        )
        lines = [line.strip() for line in code.splitlines() if "# inherited from" not in line]
        assert [line for line in lines if line not in real] == []


def test_an_unknown_topic_is_refused_with_the_list():
    with pytest.raises(ValueError, match="no topic called 'lop'") as refusal:
        show_source("lop")
    assert all(repr(topic) in str(refusal.value) for topic in TOPICS)


def test_the_docstring_lists_the_topics():
    assert re.findall(r'`"(.*?)"`', " ".join(show_source.__doc__.split())) == list(TOPICS)
