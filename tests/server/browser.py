"""Chromium at the size of a phone, and the page as a user meets it."""

import contextlib
import csv
import os
import shutil

from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.support.expected_conditions import staleness_of
from selenium.webdriver.support.select import Select
from serving import NOTE, until

WIDTH, HEIGHT = 390, 844
PROGRAMS = shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")
# This machine by a name that the browser trusts no more than a server's on the local network.
OTHER_MACHINE = "shed.test"
# It has no business with any other machine.
_QUIET = (
    "--disable-background-networking --disable-component-update --disable-sync --disable-quic --no-first-run "
    "--no-proxy-server --disable-gpu --disable-dev-shm-usage --headless"
)
# Parts of the browser that no test uses, and that each start a process.
_UNUSED = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,OptimizationGuideOnDeviceModel"

# A request times out when a test says so, however slow the machine is.
_TIME_OUTS = """
window.timeOuts = [];
AbortSignal.timeout = () => timeOuts[timeOuts.push(new AbortController()) - 1].signal;
"""
_FIND = """
const [selector, words] = arguments;
const shown = [...document.querySelectorAll(selector)].filter((one) => one.checkVisibility());
const found = shown.find((one) => one.innerText.includes(words));
found?.scrollIntoView({block: "center"});
return found;
"""
_TIME_OUT = "timeOuts.splice(0).forEach((one) => one.abort(new DOMException('', 'TimeoutError')))"


class Page:
    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads

    def open(self, url):
        self.driver.get(url)
        return self

    def new_tab(self, url):
        self.driver.switch_to.new_window("tab")
        self.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": _TIME_OUTS})
        return self.open(url).driver.current_window_handle

    def time_out(self):
        self.driver.execute_script(_TIME_OUT)

    @contextlib.contextmanager
    def offline(self):
        def emulate(offline):
            conditions = {"offline": offline, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}
            self.driver.execute_cdp_cmd("Network.emulateNetworkConditions", conditions)

        self.driver.execute_cdp_cmd("Network.enable", {})
        emulate(True)
        try:
            yield
        finally:
            emulate(False)

    def all(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].filter((one) => one.checkVisibility())", selector
        )

    def one(self, selector):
        return until(lambda: self.all(selector))[0]

    def text(self, selector="body"):
        return self.driver.execute_script("return document.querySelector(arguments[0])?.innerText ?? ''", selector)

    def value(self, selector):
        return self.one(selector).get_property("value")

    def wait_for(self, words, selector="body"):
        until(lambda: words in self.text(selector))

    def tap(self, selector, words=""):
        def tapped():
            with contextlib.suppress(StaleElementReferenceException):  # it was drawn again just then
                element = self.driver.execute_script(_FIND, f"{selector}:not(:disabled)", words)
                return element and not element.click()

        until(tapped)

    def choose(self, label, *, closes=True):
        dialog = self.one("dialog")
        self.tap("dialog button", label)
        if closes:
            until(lambda: staleness_of(dialog)(self.driver))

    def fill(self, selector, text):
        element = self.one(selector)
        if element.tag_name == "select":
            until(lambda: text in self.text(selector))
            Select(element).select_by_visible_text(text)
        elif element.get_attribute("type") == "date":  # a phone has a picker, which takes no keys
            self.driver.execute_script("arguments[0].value = arguments[1]", element, text)
        else:
            # Each key costs a frame, so all but the last come at once, as from dictation.
            self.driver.execute_script("arguments[0].focus(); arguments[0].select()", element)
            self.driver.execute_cdp_cmd("Input.insertText", {"text": text[:-1]})
            element.send_keys(text[-1])

    def downloaded(self, suffix):
        """Its bytes. The file is taken away."""
        (path,) = until(lambda: [path for path in self.downloads.glob(f"*.{suffix}") if path.stat().st_size])
        data = path.read_bytes()
        path.unlink()
        return data

    def write(self, note=NOTE):
        self.tap("#tab-note")
        self.fill("#note", note)
        self.tap("#write")

    def correct(self, row, *, closes=True, **values):
        """`row` is a value's path, or the words of a button that adds one."""
        self.tap(".row.add", row) if " " in row else self.tap(f"#report [data-path='{row}']")
        for name, value in values.items():
            self.fill(f"#input-{name}", value)
        self.choose(self.text("dialog .primary"), closes=closes)

    def save(self):
        self.tap("#save")
        self.wait_for("Saved", "#save")

    def listed(self):
        """The headings in the list of saved reports, once it has come."""
        self.one("#list[aria-busy=false]")
        return self.driver.execute_script("return [...document.querySelectorAll('.entry b')].map((b) => b.innerText)")

    def exported_rows(self, button):
        self.tap(button)
        self.choose("Spreadsheet")
        return list(csv.DictReader(self.downloaded("csv").decode("utf-8-sig").splitlines()))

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
    names = f"--host-resolver-rules=MAP {OTHER_MACHINE} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    for argument in (*_QUIET.split(), names, f"--disable-features={_UNUSED}", *as_root):
        options.add_argument(argument)
    screen = {"width": WIDTH, "height": HEIGHT, "pixelRatio": pixel_ratio}
    options.add_experimental_option("mobileEmulation", {"deviceMetrics": screen})
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    with webdriver.Chrome(options, webdriver.ChromeService(PROGRAMS[1])) as driver:
        yield Page(driver, downloads)
