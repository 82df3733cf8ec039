import contextlib
import os

import pytest
from browser import PROGRAMS, phone
from serving import serving

from edgespec.server import report_routes

from support.echoing_writer import write_report


@pytest.fixture(scope="session")
def served(tiny, fair_drafter, tmp_path_factory):
    """One server for the tests that leave it as they found it."""
    with serving(tiny(), tmp_path_factory.mktemp("served"), draft=fair_drafter, k=3) as running:
        yield running


@pytest.fixture
def serve(tiny, home):
    with contextlib.ExitStack() as closer:
        yield lambda model=None, **options: closer.enter_context(serving(model or tiny(), home, **options))


@pytest.fixture
def scripted(serve, monkeypatch):
    """Starts a server whose notes are read by a stand-in for the model."""

    def write(engine, note, template, watcher, cancel, **options):
        return write_report(engine, note, template, **options)

    monkeypatch.setattr(report_routes, "write_watched", write)
    return lambda **options: serve(draft="none", **options)


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    if not all(PROGRAMS):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium and chromedriver are not installed")
    with phone(tmp_path_factory.mktemp("downloads")) as page:
        yield page


@pytest.fixture
def page(browser):
    """A new tab. What the browser kept is cleared after it, as a later server may get the same port."""
    driver, first = browser.driver, browser.driver.current_window_handle
    browser.new_tab("about:blank")
    yield browser
    complaints, origins = browser.complaints(), set()
    for handle in set(driver.window_handles) - {first}:
        driver.switch_to.window(handle)
        origins.add(driver.execute_script("return location.origin"))
        driver.close()
    driver.switch_to.window(first)
    for origin in origins - {"null"}:
        driver.execute_cdp_cmd("Storage.clearDataForOrigin", {"origin": origin, "storageTypes": "all"})
    assert complaints == []
