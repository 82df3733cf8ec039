"""Work on the field page outlasts a bad connection, a reload and a second tab, in a real browser."""

import contextlib
import json
import threading

import pytest
from browser import OTHER_MACHINE
from serving import until

from edgespec.reports.stored.store import ReportStore

NOTE = "20 vines checked, thrips on 3 vines"


def saved(home, key="block"):
    return [one.report.record.get(key, one.report.note) for one in ReportStore.of_home(home).all()]


@contextlib.contextmanager
def saves_hang(monkeypatch, *, once_stored):
    """Yields an event that is set when one does."""
    reached, released, save = threading.Event(), threading.Event(), ReportStore.save

    def hanging(*arguments, **options):
        stored = once_stored and save(*arguments, **options)
        reached.set()
        assert released.wait(120)
        return stored or save(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(ReportStore, "save", hanging)
        try:
            yield reached
        finally:
            released.set()


@pytest.mark.parametrize("once_stored", [True, False], ids=["its answer is lost", "it arrives late"])
def test_a_save_that_hangs_shows_times_out_and_leaves_one_report(page, scripted, home, monkeypatch, once_stored):
    page.open(scripted().url).write(NOTE)
    with saves_hang(monkeypatch, once_stored=once_stored) as reached:
        page.tap("#save")
        page.wait_for("Saving…", "#save")
        assert reached.wait(60)
        until(lambda: page.time_out() or "Not saved yet. The server isn't answering." in page.text("#saving"))
        page.correct("block", value="8")
    page.driver.execute_script("document.querySelector('#save').click()")  # unless it has tried again by itself
    page.wait_for("Saved", "#save")
    assert (saved(home), page.text("#saving")) == (["8"], "")


def test_a_save_that_ends_while_the_list_is_open_joins_it(page, scripted, monkeypatch):
    page.open(scripted().url).write(NOTE)
    with saves_hang(monkeypatch, once_stored=False) as reached:
        page.tap("#save")
        assert reached.wait(60)
        page.tap("#tab-saved")
        page.wait_for("No report has been saved yet", "#list")
    page.wait_for(NOTE, "#list")
    assert page.text("#unsaved") == ""


def test_corrections_and_saves_wait_for_the_connection(page, scripted, home):
    page.open(url := scripted().url).write(NOTE)
    page.one("#report h1")
    with page.offline():
        page.correct("block", value="8")
        page.correct("vines_checked", value="lots")
        page.correct("Add pest or disease", name="mites")
        assert page.text("#report").count("Waiting for the server") == 3
        page.tap("#save")
        page.wait_for("Not saved yet", "#saving")
    page.wait_for("not a whole number", ".change .alert")
    assert saved(home) == []
    page.correct("vines_checked", value="30")
    with page.offline():
        page.tap("#save")
        page.wait_for("Not saved yet", "#saving")
        page.write("no botrytis")
        page.wait_for("The note is kept", "#messages")
        assert "waiting to be saved" in page.text("#unsaved")
        page.driver.close()
        page.driver.switch_to.window(page.driver.window_handles[0])
        page.new_tab("about:blank")
    page.open(url)
    until(lambda: saved(home) == ["8"])
    assert [(one["pest"], one["percent"]) for one in saved(home, "findings")[0]] == [
        ("thrips", 10),
        ("spider mite", None),
    ]
    page.tap("#unfinished .row", "no botrytis")
    assert page.value("#note") == "no botrytis"


def test_writing_again_saves_the_report_and_keeps_the_note(page, scripted, home):
    page.open(scripted().url).write(NOTE)
    page.correct("block", value="8")
    page.tap("#tab-note")
    page.tap("#write")
    page.choose("Save it")
    page.wait_for("not recorded", "#report [data-path=block]")
    until(lambda: saved(home) == ["8"])
    assert (NOTE in page.text("#report"), page.text("#save")) == (True, "Save")
    page.write("no botrytis")
    page.choose("Keep it for later")
    page.wait_for("no botrytis", "#report")
    page.tap("#tab-saved")
    page.tap("#unsaved .row", NOTE)
    page.choose("Discard it")
    page.save()
    assert (saved(home, "note"), page.text("#unsaved")) == ([NOTE, NOTE], "")


def test_each_tab_keeps_its_own_work(page, scripted):
    url = scripted().url
    first = page.new_tab(url)
    page.write(NOTE)
    page.correct("block", value="8")
    page.tap("#tab-note")
    page.fill("#note", "first tab")
    known = set(page.driver.window_handles)
    page.driver.execute_script("window.open(location.href)")  # it starts with this tab's state, as a duplicate does
    (duplicate,) = until(lambda: set(page.driver.window_handles) - known)
    page.driver.switch_to.window(duplicate)
    page.tap("#tab-note")
    page.fill("#note", "its duplicate")
    page.wait_for("first tab", "#unfinished")
    second = page.new_tab(url)
    page.write("no botrytis")
    page.save()
    page.tap("#tab-note")
    page.fill("#note", "second tab")

    for handle, note in ((duplicate, "its duplicate"), (second, "second tab"), (first, "first tab")):
        page.driver.switch_to.window(handle)
        page.driver.refresh()
        assert page.value("#note") == note
        page.driver.close()
    page.driver.switch_to.window(page.driver.window_handles[0])
    page.new_tab(url)
    until(lambda: len(page.all("#unfinished .row")) == 4)
    assert all(words in page.text("#unfinished") for words in ("Block 8", "first tab", "its duplicate", "second tab"))


def test_back_closes_a_form_and_a_reload_with_no_server_opens_it_again(page, scripted):
    served = scripted()
    page.open(served.url).write(NOTE)
    page.tap("[data-path=block]")
    page.one("dialog")
    page.driver.back()
    until(lambda: not page.all("dialog"))
    assert page.all("#save")
    page.driver.back()
    assert page.value("#note") == NOTE
    page.driver.forward()

    page.tap("[data-path=variety]")
    page.fill("#input-value", "Syr")
    until(lambda: page.driver.execute_script("return Boolean(navigator.serviceWorker.controller)"))
    served.stop()
    page.driver.execute_cdp_cmd("Network.clearBrowserCache", {})
    page.driver.refresh()
    page.wait_for("offline", "#power")
    assert page.value("#input-value") == "Syr"
    page.driver.back()
    until(lambda: not page.all("dialog"))
    page.tap("#tab-note")
    assert "Incident" in page.text("#template")


def test_the_page_of_another_machine_opens_with_no_server(page, scripted):
    served = scripted(hosts=[OTHER_MACHINE])
    url = served.url.replace("127.0.0.1", OTHER_MACHINE)
    page.open(url).fill("#note", NOTE)
    assert page.driver.execute_script("return 'serviceWorker' in navigator") is False
    served.stop()
    page.new_tab(url)
    page.wait_for("offline", "#power")
    assert NOTE in page.text("#unfinished")


def test_what_the_release_left_in_the_browser_is_taken_over(page, scripted, home):
    record = dict.fromkeys(("date", "variety", "vines_checked", "follow_up")) | {"findings": [], "not_checked": []}
    content = {"id": "0123456789ab", "written": "2026-06-12T10:00:00+00:00", "note": "Fine.", "template": "gone"}
    shown = {"path": "block", "label": "Block", "value": "7", "words": [], "flags": []}
    shown["inputs"] = [{"name": "value", "label": "Block", "kind": "line", "value": "7", "options": []}]
    view = {"title": "Scouting", "heading": "Block 7", "flag_count": 0, "alerts": [], "flags": [], "sections": []}
    view |= {"note": "Fine.", "groups": [{"title": "Details", "rows": [shown], "adding": None}]}
    report = {"content": content | {"record": record | {"block": "7"}}, "view": view, "revision": 0, "unsaved": True}
    page.open(scripted().url)
    for name, value in {"note": "half a note", "report": report}.items():
        page.driver.execute_script("localStorage.setItem(...arguments)", f"edgespec 1 {name}", json.dumps(value))
    page.driver.refresh()
    assert page.value("#note") == "half a note"
    page.tap("#tab-report")
    page.correct("block", value="8")
    page.save()
    assert saved(home) == ["8"]


def test_a_browser_that_keeps_nothing_says_so_and_still_saves(page, scripted, home):
    page.open(scripted().url)
    page.driver.execute_script("Storage.prototype.setItem = () => { throw new DOMException('', 'QuotaExceededError') }")
    page.write(NOTE)
    page.wait_for("can't keep unsaved work", "#notices")
    page.save()
    assert (saved(home, "note"), page.text("#notices")) == ([NOTE], "")
