"""The Flet example, as a web page in Chromium at a phone's size. The note is invented."""

import contextlib
import importlib.util
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import edgespec

APP = Path(__file__).parents[2] / "examples/field_logger/src/main.py"
NOTE = "2025-06-12 blk 7 Chard, 20 vines. LH 18/lf. VMB on 3 vines. No PM. Recheck 7d"
PATIENCE_SECONDS = 120


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


@pytest.fixture
def browser():
    missing = [name for name in ("flet", "flet_web", "selenium") if not importlib.util.find_spec(name)]
    missing += [name for name in ("chromium", "chromedriver") if not shutil.which(name)]
    if missing:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {', '.join(missing)}")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = ["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", *["--no-sandbox"] * (os.geteuid() == 0)]
    for flag in flags:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as driver:
        size = {"width": 390, "height": 844, "deviceScaleFactor": 1, "mobile": False}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        yield driver


@contextlib.contextmanager
def running_app(model, storage):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    variables = {"FLET_FORCE_WEB_SERVER": "1", "FLET_WEB_NO_CDN": "1", "FLET_APP_STORAGE_DATA": str(storage)}
    variables |= {"FLET_SERVER_IP": "127.0.0.1", "FLET_SERVER_PORT": str(port), "FIELD_LOGGER_MODEL": str(model)}

    def is_listening():
        assert process.poll() is None
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([sys.executable, "-B", APP], env=os.environ | variables) as process:
        try:
            eventually(is_listening)
            yield f"http://127.0.0.1:{port}", process.pid
        finally:
            process.kill()


class Screen:
    """Flutter paints on a canvas, so this works through what it offers to screen readers."""

    def __init__(self, browser, address):
        self.browser = browser
        browser.get(address)
        browser.execute_script("arguments[0].click()", self.find("//flt-semantics-placeholder"))

    def find(self, path):
        return eventually(lambda: self.browser.find_elements("xpath", path))[0]

    def showing(self, text):
        return self.find(f"//flt-semantics-host//*[contains(text(), '{text}') or contains(@aria-label, '{text}')]")

    def type_note(self, note):
        self.find("//textarea").click()
        eventually(lambda: self.browser.switch_to.active_element.tag_name == "textarea")
        time.sleep(0.5)  # Flutter connects the field a few frames after it has the focus
        self.browser.switch_to.active_element.send_keys(note)

    def set_visibility(self, state):
        self.browser.execute_script(
            "Object.defineProperty(document, 'visibilityState', {value: arguments[0], configurable: true});"
            "document.dispatchEvent(new Event('visibilitychange'))",
            state,
        )


def test_a_note_becomes_a_saved_report_and_the_model_is_freed_in_the_background(browser, tiny, load, tmp_path):
    with running_app(tiny(), tmp_path) as (address, process_id):
        screen = Screen(browser, address)
        screen.showing("Draft report").click()
        screen.showing("No report: the note is empty")

        def holds_model():
            return str(tiny()) in Path(f"/proc/{process_id}/maps").read_text()

        assert holds_model()
        screen.type_note(NOTE)
        screen.set_visibility("hidden")
        eventually(lambda: not holds_model())
        screen.set_visibility("visible")
        screen.showing("Draft report").click()
        screen.showing("Saved.")
        screen.showing("Date of inspection: 2025-06-12")
        Screen(browser, address).showing("blk 7 Chard")  # a new session reads it from the disk

    (saved,) = (tmp_path / "reports").iterdir()
    assert json.loads(saved.read_text()) == {"format": 1, **edgespec.write_report(load(), NOTE).as_json()}
