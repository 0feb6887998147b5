"""The lessons run once, and the site is built once, however many workers ask for them."""

import os
import pickle

import pytest


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """`once(name, make)` returns a path that `make(path)` has filled, in this worker or another."""
    filelock = pytest.importorskip("filelock")
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if os.getenv("PYTEST_XDIST_WORKER") else folder

    def once(name, make):
        path, tried = folder / name, folder / f"{name}.tried"
        with filelock.FileLock(folder / f"{name}.lock"):
            if not tried.exists():
                tried.touch()
                make(path)
        assert path.exists(), f"Making the {name} failed. The first such failure says why."
        return path

    return once


@pytest.fixture(scope="session")
def runs(once):
    from website import ROOT
    from website.runner import lessons_in, run_all

    def make(path):
        lessons = lessons_in(ROOT)
        runs = dict(zip(lessons, run_all(lessons, frames=True), strict=True))
        path.write_bytes(pickle.dumps(runs))

    return pickle.loads(once("runs", make).read_bytes())


@pytest.fixture(scope="session")
def site(once, runs):
    from website import ROOT
    from website.build import build

    return once("site", lambda path: build(ROOT, runs, path))


@pytest.fixture(scope="session")
def host(site):
    """The site's address on a server."""
    from site_pages import serving

    with serving(site) as address:
        yield address
