"""The package as a user gets it: from a wheel or a git URL, away from the checkout."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from browser import wait_until_serving

ROOT = Path(__file__).parents[1]
PACKAGES = {"minigrad": "minigrad", "viz": "minigrad/viz", "notebooks": "minigrad/notebooks"}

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

# As on a busy machine, the server says where it is some time before it answers there.
OPEN_THE_PORT_LATE = """
import time
from tornado.ioloop import IOLoop
IOLoop.current().add_callback(time.sleep, 0.5)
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
    litter = shutil.ignore_patterns("__pycache__", ".*")
    for folder in PACKAGES:
        shutil.copytree(ROOT / folder, copy / folder, ignore=litter)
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
        if path.is_file() and (folder != "notebooks" or path.match("[0-9][0-9]_*.ipynb"))
    }
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git_url", marks=pytest.mark.slow)])
def test_pictures_work_when_installed(origin, request, tmp_path):
    pytest.importorskip("anywidget")
    site = tmp_path / "site"
    pip("install", "--target", site, request.getfixturevalue(origin), cwd=tmp_path)
    (tmp_path / "viz.py").write_text("raise ImportError('a student has a viz.py too')")
    run(sys.executable, "-c", USE_IT, site, cwd=tmp_path)


def test_minigrad_lab_serves_the_installed_course(source, wheel, tmp_path):
    pytest.importorskip("jupyterlab")
    site, home, log = tmp_path / "site", tmp_path / "jupyter", tmp_path / "log"
    pip("install", "--target", site, wheel, cwd=tmp_path)
    names = sorted(path.name for path in (source / "notebooks").glob("[0-9]*.ipynb"))
    installed = site / "minigrad/notebooks" / names[0]
    installed.write_text(
        installed.read_text("utf-8").replace("gradient", "from the wheel"), "utf-8"
    )

    home.mkdir()
    (home / "jupyter_server_config.py").write_text(OPEN_THE_PORT_LATE)
    folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"]
    environment = os.environ | dict.fromkeys(folders, str(home))
    environment |= {"PYTHONPATH": str(site), "PATH": ""}  # it needs no `jupyter` on the PATH
    command = [site / "bin/minigrad", "lab", "my course", "--no-browser", "--allow-root"]
    command += ["--ip", "127.0.0.1", "--port=0", "--LabApp.extension_manager=readonly"]
    with log.open("w") as out:
        server = subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=out, stderr=out)
    try:
        about = wait_until_serving(server, home)
        assert about, log.read_text()

        def get(path):
            url = f"{about['url']}{path}?token={about['token']}"
            with build_opener(ProxyHandler({})).open(url, timeout=120) as response:
                return response.read().decode()

        assert sorted(file["name"] for file in json.loads(get("api/contents"))["content"]) == names
        assert "from the wheel" in get(f"api/contents/{names[0]}")
        assert "jupyter-config-data" in get(f"lab/tree/{names[0]}")
        assert f"/lab/tree/{names[0]}?token=" in log.read_text()
    finally:
        server.terminate()
        server.wait(120)


def test_python_m_minigrad_is_the_same_command():
    assert "minigrad lab [folder]" in run(sys.executable, "-m", "minigrad", "lab", "-h", cwd=ROOT)


def test_importing_the_engine_loads_nothing_but_numpy():
    code = "import numpy, sys; old = {*sys.modules}; import minigrad; print(*{*sys.modules} - old)"
    loaded = {name.split(".")[0] for name in run(sys.executable, "-c", code, cwd=ROOT).split()}
    assert loaded - sys.stdlib_module_names - {"numpy"} == {"minigrad"}
