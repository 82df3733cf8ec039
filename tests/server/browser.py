"""Chromium at the size of a phone, and the page as a user meets it."""

import contextlib
import os
import shutil

from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from serving import until

WIDTH, HEIGHT = 390, 844
PROGRAMS = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
# It has no business with any other machine.
_QUIET = (
    "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run "
    "--no-proxy-server --disable-gpu --disable-dev-shm-usage --headless"
)


class Page:
    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads

    def all(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].filter((one) => one.checkVisibility())", selector
        )

    def one(self, selector):
        return until(lambda: self.all(selector))[0]

    def text(self, selector="body"):
        return self.driver.execute_script("return document.querySelector(arguments[0])?.innerText ?? ''", selector)

    def wait_for(self, words, selector="body"):
        until(lambda: words in self.text(selector))

    def tap(self, selector):
        element = self.one(f"{selector}:enabled")
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center'})", element)
        element.click()

    def choose(self, label, *, closes=True):
        button = self.one("dialog").find_element(By.XPATH, f".//button[contains(., '{label}')]")
        button.click()
        if closes:
            until(lambda: button not in self.all("dialog button"))

    def fill(self, selector, text):
        element = self.one(selector)
        if element.tag_name == "select":
            until(lambda: text in self.text(selector))
            Select(element).select_by_visible_text(text)
        else:
            element.clear()
            element.send_keys(text)

    def downloaded(self, suffix):
        return until(lambda: [path for path in self.downloads.glob(f"*.{suffix}") if path.stat().st_size])[0]

    def fits_the_screen(self):
        return self.driver.execute_script("return document.documentElement.scrollWidth") == WIDTH

    def complaints(self):
        """Script errors and broken content policies. A refused request is logged too, and is the page's to show."""
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["source"] != "network"]


@contextlib.contextmanager
def phone(downloads, pixel_ratio=1):
    options = webdriver.ChromeOptions()
    options.binary_location = PROGRAMS[0]
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for argument in (*_QUIET.split(), "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", *as_root):
        options.add_argument(argument)
    screen = {"width": WIDTH, "height": HEIGHT, "pixelRatio": pixel_ratio}
    options.add_experimental_option("mobileEmulation", {"deviceMetrics": screen})
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    with webdriver.Chrome(options, webdriver.ChromeService(PROGRAMS[1])) as driver:
        yield Page(driver, downloads)
