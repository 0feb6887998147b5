"""The system's Firefox, behind the few calls of a Playwright page that some tests share.

Playwright drives only its own build of Firefox, so this uses Mozilla's marionette_driver.
"""

import shutil
import time
from contextlib import contextmanager

from browser import PATIENCE, unavailable

KEYS = {"Backspace": "\ue003", "Tab": "\ue004", "Enter": "\ue006", "Escape": "\ue00c"}
KEYS |= {"PageUp": "\ue00e", "PageDown": "\ue00f", "ArrowLeft": "\ue012", "ArrowUp": "\ue013"}
KEYS |= {"ArrowRight": "\ue014", "ArrowDown": "\ue015"}


class FirefoxPage:
    def __init__(self, driver):
        self.driver = driver
        self.mouse = self.keyboard = self

    def goto(self, url):
        self.driver.navigate(url)

    def evaluate(self, expression):
        return self.driver.execute_script(f"return {expression}", sandbox=None)

    def wait_for_function(self, expression):
        deadline = time.monotonic() + PATIENCE
        while not self.evaluate(expression):
            assert time.monotonic() < deadline, expression
            time.sleep(0.05)

    def _pointer_at(self, x, y):
        pointer = self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        return pointer.pointer_move(round(x), round(y))

    def move(self, x, y):
        self._pointer_at(x, y).perform()

    def click(self, x, y):
        self._pointer_at(x, y).click().perform()

    def press(self, key):
        self.driver.actions.sequence("key", "keys").send_keys(KEYS[key]).perform()


@contextmanager
def open_firefox(folder):
    try:
        from marionette_driver.marionette import Marionette
    except ImportError:
        unavailable("marionette_driver is not installed.")
    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        unavailable("No Firefox on PATH.")
    options = {"headless": True, "workspace": str(folder), "gecko_log": str(folder / "log")}
    driver = Marionette(bin=path, port=0, **options)
    try:
        driver.start_session()
        driver.set_window_rect(width=1280, height=860)
        yield FirefoxPage(driver)
    finally:
        driver.cleanup()
