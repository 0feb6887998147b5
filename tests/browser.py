"""Fixtures for tests in a real browser: `page` is Chromium, and `lab` is JupyterLab in that page.

    def test_an_exported_page(page, tmp_path):
        page.goto((tmp_path / "pass.html").as_uri())

    def test_a_widget(lab):
        page = lab.run(["import minigrad as mg", "mg.tensor(1.0)"], theme="dark")
        assert "1." in lab.output(1).inner_text()        # a Playwright locator
        page.get_by_role("button", name="Next").click()
        assert lab.execute("print(1 + 1)") == "2\\n"      # ask the same kernel
        lab.output(1).screenshot(path="cell.png")

`lab.run` also takes the path of a notebook, and runs a copy. A test fails on an error in a cell,
an uncaught error in the page, or a request to anything but a file or the loopback address.

`shared_lab` is a `lab` that a file's tests share, since loading JupyterLab takes seconds. Each
still gets a new notebook and kernel, but must leave the page as it found it.

Without Playwright or a browser these tests skip, unless the variable CI is set: then they fail.
"""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

PATIENCE = 120  # seconds; only a failing test waits this long
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
NOTEBOOK = "window.jupyterapp?.shell.currentWidget"


def unavailable(reason):
    if os.environ.get("CI"):
        pytest.fail(f"Browser tests must run in CI. {reason}", pytrace=False)
    pytest.skip(reason)


def is_local(url):
    parts = urlsplit(url)
    return parts.scheme in ("file", "data", "blob", "about") or parts.hostname == "127.0.0.1"


@contextmanager
def open_chromium():
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        unavailable("Playwright is not installed.")
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or playwright.chromium.executable_path
        if not Path(path).exists():
            unavailable("No browser: put chromium on PATH, or run `playwright install chromium`.")
        browser = playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


# Not for the whole session: Playwright holds the thread's event loop while it is open.
@pytest.fixture(scope="module")
def chromium():
    with open_chromium() as browser:
        yield browser


@contextmanager
def open_page(chromium, **device):
    """A page with nothing in it, and the list that its errors and requests will be added to."""
    problems = []

    def refuse(route):
        problems.append(f"The page asked the network for {route.request.url}")
        route.abort()

    context = chromium.new_context(**{"viewport": {"width": 1280, "height": 1000}, **device})
    context.route(lambda url: not is_local(url), refuse)
    page = context.new_page()
    page.on("pageerror", lambda error: problems.append(f"Page error: {error.stack or error}"))
    yield page, problems
    context.close()


@pytest.fixture
def page(chromium):
    with open_page(chromium) as (page, problems):
        yield page
    assert not problems, "\n".join(problems)


@pytest.fixture
def phone(chromium):
    """A `page` with a phone's size and a touch screen."""
    size = {"width": 375, "height": 740}
    with open_page(chromium, viewport=size, has_touch=True, is_mobile=True) as (page, problems):
        yield page
    assert not problems, "\n".join(problems)


def wait_until_serving(process, runtime):
    """What a Jupyter server says of itself in the folder `runtime`, or None if it never serves."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline and process.poll() is None:
        for path in runtime.glob("jpserver-*.json"):
            # Jupyter writes this file, and prints its address, before it opens the port.
            with suppress(json.JSONDecodeError, ConnectionRefusedError):
                about = json.loads(path.read_text())
                socket.create_connection(("127.0.0.1", about["port"]), PATIENCE).close()
                return about
        time.sleep(0.1)
    return None


class LabServer:
    """JupyterLab on a free loopback port, with all its files and settings inside `home`."""

    def __init__(self, home):
        self.home = home
        self.root = home / "notebooks"
        self.root.mkdir()
        self.token = secrets.token_hex()
        self.set("apputils-extension/notification", fetchNews="false", checkForUpdates=False)
        self.set("notebook-extension/tracker", windowingMode="none")  # every cell is in the page

    def __enter__(self):
        home = self.home
        folders = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"]
        folders += ["JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR"]
        options = [
            "--no-browser",
            "--allow-root",
            "--ip=127.0.0.1",
            "--port=0",
            f"--ServerApp.root_dir={self.root}",
            f"--IdentityProvider.token={self.token}",
            "--LabApp.expose_app_in_browser=True",
            "--LabApp.news_url=",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
            "--LabApp.extension_manager=readonly",
        ]
        with (home / "log").open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "jupyterlab", *options],
                env=os.environ | {name: str(home / name) for name in folders},
                cwd=self.root,
                stdout=log,
                stderr=log,
            )
        if about := wait_until_serving(self.process, home / "JUPYTER_RUNTIME_DIR"):
            self.url = about["url"]
            return self
        self.__exit__()
        pytest.fail("JupyterLab did not start:\n" + (home / "log").read_text())

    def set(self, plugin, **settings):
        path = self.home / f"JUPYTERLAB_SETTINGS_DIR/@jupyterlab/{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(settings))

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.wait(PATIENCE)

    def restart(self):
        self.__exit__()
        self.__enter__()


class Lab:
    """One notebook at a time, open in JupyterLab."""

    def __init__(self, server, page):
        self.server = server
        self.page = page
        self.theme = None  # of the JupyterLab that is loaded in the page, if one is

    def run(self, notebook, theme="light"):
        """Open a list of code cells or a notebook file, choose Run All, and return the page."""
        import nbformat

        name = f"{secrets.token_hex(4)}.ipynb"
        if isinstance(notebook, Path | str):
            content = nbformat.read(notebook, as_version=4)
        else:
            cells = [nbformat.v4.new_code_cell(source) for source in notebook]
            kernel = {"name": "python3", "display_name": "Python 3"}
            content = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
        nbformat.write(content, self.server.root / name)
        self.open(name, theme)
        self._finish("jupyterapp.commands.execute('notebook:run-all-cells')")
        self.wait_until_idle()
        return self.page

    def open(self, name, theme="light"):
        """Open a notebook that is in the server's folder, and run nothing."""
        self.path = self.server.root / name
        if theme == self.theme:
            opening = f"jupyterapp.commands.execute('docmanager:open', {{path: '{name}'}})"
            self._finish(f"{opening}.then(() => true)")
        else:
            self.server.set("apputils-extension/themes", theme=f"JupyterLab {theme.title()}")
            workspace = f"{self.server.url}lab/workspaces/{Path(name).stem}"
            self.page.goto(f"{workspace}/tree/{name}?token={self.server.token}")
            self.theme = theme
        self._wait(f"{NOTEBOOK}?.sessionContext?.session?.kernel?.connectionStatus == 'connected'")
        self._wait("!document.getElementById('jupyterlab-splash')")
        self.page.evaluate("jupyterapp.shell.collapseLeft()")
        self.execute("pass")  # the kernel answers

    def save(self):
        """Save the notebook, and return what its file holds."""
        self._finish(f"{NOTEBOOK}.context.save()")
        return json.loads(self.path.read_text("utf-8"))

    def execute(self, code):
        """Run code in the notebook's kernel, after all that is queued. Return what it printed."""
        messages = self._finish(f"""(async () => {{
            const kernel = {NOTEBOOK}.sessionContext.session.kernel, messages = [];
            const future = kernel.requestExecute({{code: {json.dumps(code)}}});
            future.onIOPub = message => messages.push(message.content);
            await future.done;
            return messages;
        }})()""")
        errors = [f"{m['ename']}: {m['evalue']}" for m in messages if "ename" in m]
        assert not errors, errors
        return "".join(message.get("text", "") for message in messages)

    def wait_until_idle(self):
        """Wait for the kernel and for widgets to appear. Fail if any cell shows an error."""
        self.execute("pass")
        self._wait("!document.querySelector('.jp-Notebook').innerText.includes('Loading widget')")
        cells = self.page.evaluate(f"{NOTEBOOK}.model.toJSON().cells")
        outputs = [output for cell in cells for output in cell.get("outputs", [])]
        errors = [f"{o['ename']}: {o['evalue']}" for o in outputs if o["output_type"] == "error"]
        errors += self.page.locator(".jupyter-widgets-error-widget").all_inner_texts()
        assert not errors, errors

    def output(self, number):
        """The output area of a code cell, counting from 0."""
        return self.page.locator(".jp-CodeCell").nth(number).locator(".jp-Cell-outputArea")

    def close_notebook(self):
        """Stop its kernel and close its tab. JupyterLab stays loaded, for the next one."""
        self._finish(f"""(async () => {{
            const notebook = {NOTEBOOK};
            await notebook?.sessionContext?.shutdown();
            notebook?.dispose();
        }})()""")

    def close(self):
        """Leave the page, then stop its kernels, so that tests do not pile them up."""
        self.page.goto("about:blank")
        self.theme = None
        sessions, token = f"{self.server.url}api/sessions", {"token": self.server.token}
        for session in self.page.request.get(sessions, params=token).json():
            self.page.request.delete(f"{sessions}/{session['id']}", params=token)

    def _wait(self, condition):
        self.page.wait_for_function(f"() => {condition}", timeout=PATIENCE * 1000, polling=100)

    def _finish(self, promise):
        # Awaiting the promise in `evaluate` would have no time limit.
        self.page.evaluate(f"""() => {{
            window.finished = null;
            {promise}.then(value => window.finished = {{value}});
        }}""")
        self._wait("window.finished")
        return self.page.evaluate("window.finished.value")


@pytest.fixture(scope="session")
def lab_server(tmp_path_factory):
    with LabServer(tmp_path_factory.mktemp("lab")) as server:
        yield server


@pytest.fixture
def lab(page, request):
    # Asked for after `page`, so that a test with no browser skips before a server starts.
    lab = Lab(request.getfixturevalue("lab_server"), page)
    yield lab
    lab.close()


@pytest.fixture(scope="module")
def _lab_kept_open(chromium, request):
    with open_page(chromium) as (page, problems):
        lab = Lab(request.getfixturevalue("lab_server"), page)
        yield lab, problems
        lab.close()


@pytest.fixture
def shared_lab(_lab_kept_open):
    lab, problems = _lab_kept_open
    problems.clear()
    yield lab
    lab.close_notebook()
    assert not problems, "\n".join(problems)
