"""`minigrad lab`, up to the start of JupyterLab. test_install.py starts it, from the wheel."""

import errno
import os
import sys
from pathlib import Path

import pytest

from minigrad.__main__ import main

pytest.importorskip("ipywidgets")

from minigrad.course import lab

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
FIRST = NOTEBOOKS[0].name


def contents(paths):
    return {path.name: path.read_bytes() for path in paths}


@pytest.fixture
def minigrad(tmp_path, monkeypatch):
    """Runs the command in an empty folder, and returns what JupyterLab would be opened with."""
    opened = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(lab, "open_course", lambda *arguments: opened.append(arguments))

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["minigrad", *words])
        main()
        return opened.pop()

    return run


@pytest.mark.parametrize(
    ("words", "folder", "options"),
    [
        ([], "minigrad-course", []),
        (["my work/é"], "my work/é", []),
        (["--port", "9000"], "minigrad-course", ["--port", "9000"]),
        (["here", "--port", "9000", "-y"], "here", ["--port", "9000", "-y"]),
    ],
)
def test_it_copies_every_notebook_and_passes_options_on(minigrad, tmp_path, words, folder, options):
    assert minigrad("lab", *words) == (tmp_path / folder, options)
    assert contents((tmp_path / folder).iterdir()) == contents(NOTEBOOKS)


def test_it_keeps_what_is_there_and_says_so(minigrad, tmp_path, capsys):
    mine = {FIRST: b"my answers", "notes.txt": b"my notes"}
    for name, content in mine.items():
        (tmp_path / name).write_bytes(content)
    minigrad("lab", ".")
    assert contents(tmp_path.iterdir()) == contents(NOTEBOOKS) | mine
    said = capsys.readouterr().out
    assert f"kept    {FIRST}" in said and said.count("copied") == len(NOTEBOOKS) - 1


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "Disk full"), SystemExit)],
)
def test_an_interrupted_copy_leaves_no_half_notebook(minigrad, tmp_path, failure, raised):
    write = Path.write_bytes

    def write_half(path, content):
        write(path, content[:100])
        raise failure

    with pytest.MonkeyPatch.context() as patch, pytest.raises(raised):
        patch.setattr(Path, "write_bytes", write_half)
        minigrad("lab", ".")
    assert not list(tmp_path.iterdir())
    minigrad("lab", ".")
    assert contents(tmp_path.iterdir()) == contents(NOTEBOOKS)


@pytest.mark.parametrize("folder", ["essay", "essay/course"])
def test_a_file_in_the_way_is_named_and_kept(minigrad, tmp_path, folder):
    (tmp_path / "essay").write_text("mine")
    with pytest.raises(SystemExit, match=r"essay is in the way.*another folder"):
        minigrad("lab", folder)
    assert contents(tmp_path.iterdir()) == {"essay": b"mine"}


@pytest.mark.parametrize("make", [Path.mkdir, lambda path: path.symlink_to("nowhere")])
def test_a_folder_or_a_broken_link_with_a_notebooks_name_is_refused(minigrad, tmp_path, make):
    make(tmp_path / NOTEBOOKS[-1].name)
    with pytest.raises(SystemExit, match=f"{NOTEBOOKS[-1].name} is in the way"):
        minigrad("lab", ".")
    assert len(list(tmp_path.iterdir())) == 1


def test_an_unwritable_folder_is_refused(minigrad, tmp_path, monkeypatch):
    def refuse(path, content):
        raise PermissionError(errno.EACCES, "Permission denied", str(path))

    (tmp_path / "locked").mkdir(mode=0o500)
    if os.access(tmp_path / "locked", os.W_OK):  # root may write anywhere
        monkeypatch.setattr(Path, "write_bytes", refuse)
    with pytest.raises(SystemExit, match=r"locked: Permission denied.*another folder"):
        minigrad("lab", "locked")


@pytest.mark.parametrize("words", [[], ["labs"], ["--help"], ["lab", "--help"]])
def test_help_and_unknown_commands_show_the_usage_and_copy_nothing(
    minigrad, tmp_path, capsys, words
):
    with pytest.raises(SystemExit):
        minigrad(*words)
    assert "usage: minigrad" in "".join(capsys.readouterr())
    assert not list(tmp_path.iterdir())
