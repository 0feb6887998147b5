"""The manual: its code runs, its links lead somewhere, and it stays short."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README, DOCS = ROOT / "README.md", sorted((ROOT / "docs").glob("*.md"))
REFERENCE = sorted(ROOT.glob("docs/reference/*.md"))
OTHERS = [ROOT / name for name in ("CHANGELOG.md", "CONTRIBUTING.md", "benchmarks/README.md")]
PAGES = [README, *DOCS, *REFERENCE, *OTHERS]


def each(pages):
    return pytest.mark.parametrize(
        "page", pages, ids=lambda page: page.relative_to(ROOT).as_posix()
    )


def code_of(page):
    return "\n".join(re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))


def prose_of(page):
    return re.sub(r"^(```+).*?^\1$", "", page.read_text("utf-8"), flags=re.M | re.S)


def links_of(page):
    return re.findall(r'(?:\]\(|src=")(?!https://)([^)"\s]+)', prose_of(page))


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each(list(filter(code_of, PAGES)))
def test_its_code_runs_from_top_to_bottom(page, tmp_path):
    """In a process of its own, which inherits the stand-in for CuPy if there is no GPU."""
    pytest.importorskip("minigrad.viz")
    (tmp_path / "page.py").write_text(code_of(page), "utf-8")
    environment = os.environ | {"MPLBACKEND": "agg", "PYTHONUTF8": "1"}
    command = [sys.executable, "-W", "error::RuntimeWarning", "page.py"]
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()


@each(PAGES)
def test_its_links_resolve(page):
    for link in links_of(page):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        assert not anchor or anchor in anchors_of(target), link


def test_the_readme_links_to_every_page_and_lesson():
    linked = {ROOT / link for link in links_of(README)}
    assert {*DOCS, *REFERENCE, *(ROOT / "notebooks").glob("[0-9]*.ipynb")} <= linked


def test_the_tour_names_every_file_of_the_core():
    linked = {Path(link).name for link in links_of(ROOT / "docs/tour.md") if "/core/" in link}
    assert linked == {path.name for path in (ROOT / "minigrad/core").glob("[a-z]*.py")}


def test_the_manual_is_short():
    assert len(DOCS) <= 9
    assert sum(len(page.read_text("utf-8").split()) for page in [README, *DOCS]) <= 8500


def test_the_readme_shows_the_source_that_its_model_compiles_to(tmp_path):
    pytest.importorskip("minigrad.viz")
    (tmp_path / "page.py").write_text(code_of(README), "utf-8")
    printed = subprocess.check_output([sys.executable, "page.py"], cwd=tmp_path, text=True)
    shown = re.findall(r"^```numpy\n(.*?)^```", README.read_text("utf-8"), re.M | re.S)[-1]
    assert "d_w" in shown and printed.split() == shown.split()
