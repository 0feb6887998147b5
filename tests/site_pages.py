"""A site that is served, and the cells of its pages."""

import functools
import http.server
import threading
from contextlib import contextmanager

from playwright.sync_api import Expect

PATIENCE = 240_000  # milliseconds; only a failing test waits this long
expect = Expect()
expect.set_options(timeout=PATIENCE)


class Quiet(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@contextmanager
def serving(site, handler=Quiet):
    """Its address, which has a path, as on GitHub Pages."""
    handler = functools.partial(handler, directory=site.parent)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/{site.name}"
        finally:
            server.shutdown()


def write(cell, code):
    """As if it were pasted over what is there."""
    cell.locator(".cm-content").press("ControlOrMeta+a")
    cell.page.keyboard.insert_text(code)
    assert source(cell) == code


def source(cell):
    return cell.evaluate("cell => cell.source")


def wait(cell):
    expect(cell).to_have_attribute("aria-busy", "false")
    return cell.locator(".outputs")


def run(cell, code=None):
    """Press Run, and return the outputs when they are whole."""
    if code is not None:
        write(cell, code)
    cell.get_by_role("button", name="Run", exact=True).click()
    return wait(cell)


def status(cell):
    return cell.locator("> .bar .status")
