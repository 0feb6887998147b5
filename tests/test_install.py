"""The package as a user gets it: from a wheel or a git URL, away from the checkout."""

import re
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = {"minigrad": "minigrad", "viz": "minigrad/viz", "course": "minigrad/course"}

USE_IT = """
import sys
sys.path.insert(0, sys.argv[1])
import minigrad as mg
from minigrad import course, viz

a = mg.tensor(2.0, requires_grad=True)
b = 3 * a
loss = b * b + b
stepper = viz.stepper(loss)
stepper.index = 1
assert "39" in str(stepper.get_state())
loss.backward()
assert "39</text>" in viz.draw(loss).svg

for name, module in sys.modules.items():
    if name.split(".")[0] == "minigrad":
        assert module.__file__.startswith(sys.argv[1]), module
"""


def run(*command, cwd):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def pip(*arguments, cwd):
    """Build with the setuptools that is here already, so that the test needs no network."""
    if not (find_spec("pip") and find_spec("setuptools") and find_spec("minigrad.viz")):
        pytest.skip("This needs the development environment, with its pip and setuptools.")
    offline = ["--no-deps", "--no-build-isolation", "--no-index"]
    run(sys.executable, "-m", "pip", *arguments, *offline, cwd=cwd)


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy to build in: a build leaves files behind, and would reuse stale ones."""
    copy = tmp_path_factory.mktemp("source")
    for folder in PACKAGES:
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ["pyproject.toml", "README.md", ".gitignore"]:
        shutil.copy(ROOT / file, copy)
    return copy


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip("wheel", source, cwd=folder)
    return next(folder.glob("minigrad_lab-*.whl"))


@pytest.fixture
def git_url(source):
    if not shutil.which("git"):
        pytest.skip("git is not installed.")
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    run("git", *identity, "commit", "--no-gpg-sign", "-m", "Test", cwd=source)
    return f"git+{source.as_uri()}"


def test_the_wheel_holds_every_source_file_and_asset_and_nothing_else(source, wheel):
    expected = {
        f"{package}/{path.relative_to(source / folder).as_posix()}"
        for folder, package in PACKAGES.items()
        for path in (source / folder).rglob("*")
        if path.is_file() and not path.name.startswith(".")
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.parametrize("origin", ["wheel", "git_url"])
def test_pictures_work_when_installed(origin, request, tmp_path):
    pytest.importorskip("anywidget")
    site = tmp_path / "site"
    pip("install", "--target", site, request.getfixturevalue(origin), cwd=tmp_path)
    (tmp_path / "viz.py").write_text("raise ImportError('a student has a viz.py too')")
    run(sys.executable, "-c", USE_IT, site, cwd=tmp_path)


def test_importing_the_engine_loads_nothing_but_numpy():
    code = "import numpy, sys; old = {*sys.modules}; import minigrad; print(*{*sys.modules} - old)"
    loaded = {name.split(".")[0] for name in run(sys.executable, "-c", code, cwd=ROOT).split()}
    assert loaded - sys.stdlib_module_names - {"numpy"} == {"minigrad"}


def test_the_readme_example_runs(tmp_path):
    pytest.importorskip("minigrad.viz")
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)
    assert run(sys.executable, "-c", example[1], cwd=tmp_path) == "39.0\n"
    assert (tmp_path / "graph.svg").exists()
