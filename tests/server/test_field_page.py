"""The field page in a real browser. The model has random weights, so the rules do the reading."""

import csv
import os
import threading

import pytest
from browser import PROGRAMS, phone
from serving import NOTE, serving, until

from edgespec.reports.extraction.questions import Questions

MARKUP = "<img src=x onerror=document.title='run'><b>bold</b>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not all(PROGRAMS):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium and chromedriver are not installed")
    with phone(tmp_path_factory.mktemp("downloads")) as page:
        yield page


@pytest.fixture
def page(browser):
    yield browser
    browser.driver.execute_script("localStorage.clear()")
    assert browser.complaints() == []


def write(page, note=NOTE):
    page.fill("#template", "Vineyard pest scouting report")
    page.fill("#note", note)
    page.tap("#write")


def correct(page, path, **values):
    page.tap(f"[data-path='{path}']")
    for name, value in values.items():
        page.fill(f"#input-{name}", value)
    page.one("dialog .primary").click()
    until(lambda: not page.all("dialog"))


def test_from_a_note_to_an_export_across_a_restart(page, tiny, fair_drafter, home, tmp_path, monkeypatch):
    battery = tmp_path / "sys/class/power_supply/BAT0"
    battery.mkdir(parents=True)
    for name, value in {"type": "Battery", "status": "Discharging", "capacity": "20"}.items():
        (battery / name).write_text(value)
    monkeypatch.setenv("EDGESPEC_SYSFS", str(tmp_path / "sys"))
    may_finish, draft = threading.Event(), Questions.draft

    def slow_draft(*arguments):
        yield "Some unchecked words"
        assert may_finish.wait(60)
        yield from draft(*arguments)

    monkeypatch.setattr(Questions, "draft", slow_draft)

    with serving(tiny(), home, draft=fair_drafter, k=3) as served:
        until(lambda: served.http.get("/page/status").json()["power"]["on_battery"])
        page.driver.get(served.url)
        page.wait_for("battery 20% · saver", "#power")
        write(page, f"{NOTE}. Thrips on 30 vines {MARKUP}")
        page.wait_for("Some unchecked words", ".draft")
        assert ("2025-06-12" in page.text("[data-path=date]"), page.all("#save")) == (True, [])
        may_finish.set()
        page.wait_for("drafts accepted", ".speed")
        assert ("saver" in page.text(".speed"), "unchecked" in page.text()) == (True, False)
        assert "18/lf" in page.text("[data-path='findings.0'] .words").replace("\n", "")
        assert "threshold" in page.text("[data-path='findings.0']")
        assert "Check:" in page.text("[data-path=vines_checked]")

        page.tap("[data-path=vines_checked]")
        assert "20 vines" in page.text("dialog mark")
        page.fill("#input-value", "lots")
        page.choose("Confirm", closes=False)
        page.wait_for("not a whole number", "dialog")
        page.choose("Cancel")
        correct(page, "vines_checked", value="60")
        correct(page, "block", value=MARKUP)
        correct(page, "findings.0", status="absent")
        assert "(5% of" in page.text("[data-path='findings.1']")
        assert "corrected from 20 vines" in page.text("[data-path=vines_checked]")
        assert not page.all(".alert")

        page.driver.refresh()  # as when a phone discards the tab
        page.tap("#save")
        page.wait_for("Saved", "#save")
        assert page.fits_the_screen()

    with serving(tiny(), home, draft="none") as served:
        page.driver.get(served.url)
        page.tap("#tab-saved")
        page.tap("#screen-saved .row.add")
        page.choose("Spreadsheet")
        (row,) = csv.DictReader(page.downloaded("csv").read_text(encoding="utf-8-sig").splitlines())
        assert (row["vines_checked"], row["block"], row["leafhopper status"]) == ("60", MARKUP, "absent")
        assert not page.all("main img")
        page.tap("#screen-saved .row:not(.add)")
        page.wait_for(MARKUP, "[data-path=block]")
        page.tap("#export")
        page.choose("Web page")
        exported = page.downloaded("html").read_text(encoding="utf-8")
        assert ("60 vines" in exported, "&lt;img" in exported, "<img" in exported) == (True, True, False)
        assert (page.all("main img"), page.driver.title) == ([], "Field reports")
        fetched = page.driver.execute_script("return performance.getEntriesByType('resource').map((one) => one.name)")
        assert {url.startswith(f"{served.url}/") for url in fetched} == {True}


def test_a_key_a_stop_and_a_lost_server_keep_the_note(page, tiny, home):
    note = "Walked the far end, and something is odd"  # a plain note is read before the model's first pass
    with serving(tiny(), home, key="k3y", draft="none") as served:
        served.http.headers["Authorization"] = "Bearer k3y"
        page.driver.get(served.url)
        for key in ("wrong", "k3y"):
            page.fill("#key", key)
            page.choose("Connect")
        with served.held() as passes:
            write(page, note)
            until(lambda: passes)
            page.one("[data-path=follow_up] .pending")
            page.tap("#stop")
            until(lambda: not served.worker.jobs)
        page.driver.refresh()
        page.wait_for("performance", "#power")
    page.tap("#write")
    page.wait_for("can't be reached", "#messages")
    assert page.one("#note").get_attribute("value") == note


def test_neither_a_rival_save_nor_a_new_note_replaces_a_report_unasked(page, serve):
    served = serve(draft="none")

    def headings():
        return sorted(one["heading"].split(" ·")[0] for one in served.http.get("/page/saved").json()["reports"])

    page.driver.get(served.url)
    write(page)
    page.tap("#save")
    (listed,) = until(lambda: served.http.get("/page/saved").json()["reports"])
    content = served.post("/page/open", {"key": listed["key"]}).json()["content"]
    for path, value in (("block", "8"), ("variety", "Syrah")):
        change = {"content": content, "action": "set", "path": path, "values": {"value": value}}
        content = served.post("/page/correct", change).json()["content"]
    served.post("/page/save", {"content": content}).raise_for_status()
    page.wait_for("Saved", "#save")
    correct(page, "block", value="9")
    page.tap("#save")
    page.wait_for("was corrected to 8", "[data-path=block]")
    assert "Syrah" in page.text("[data-path=variety]")
    correct(page, "block", value="9")
    assert "conflict" not in page.text()
    page.tap("#tab-note")
    write(page)
    page.choose("Save it")
    page.wait_for("Block 7", "h1")
    page.tap("#save")
    until(lambda: headings() == ["Block 7", "Block 9"])
    page.tap("#delete")
    page.choose("Delete")
    until(lambda: headings() == ["Block 9"])
