"""The field page in a real browser. The model has random weights, so the rules do the reading."""

import threading

from serving import NOTE, serving, until

from edgespec import InputError
from edgespec.reports.extraction import subject
from edgespec.reports.extraction.questions import Questions

MARKUP = "<img src=x onerror=document.title='run'><b>bold</b>"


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
        page.open(served.url)
        page.wait_for("battery 20% · saver", "#power")
        page.write(f"{NOTE}. Thrips on 30 vines {MARKUP}")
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
        page.correct("vines_checked", value="60")
        page.correct("block", value=MARKUP)
        page.correct("findings.0", status="absent")
        assert "(5% of" in page.text("[data-path='findings.1']")
        assert "corrected from 20 vines" in page.text("[data-path=vines_checked]")
        assert not page.all(".alert")

        page.driver.refresh()  # as when a phone discards the tab
        page.save()
        assert page.fits_the_screen()

    with serving(tiny(), home, draft="none") as served:
        page.open(served.url)
        page.tap("#tab-saved")
        page.wait_for(MARKUP[:40], ".entry")
        (row,) = page.exported_rows("#export-saved")
        assert (row["vines_checked"], row["block"], row["leafhopper status"]) == ("60", MARKUP, "absent")
        assert not page.all("main img")
        page.tap(".entry .row")
        page.wait_for(MARKUP, "[data-path=block]")
        page.tap("#export")
        page.choose("Web page")
        exported = page.downloaded("html").decode()
        assert ("60 vines" in exported, "&lt;img" in exported, "<img" in exported) == (True, True, False)
        assert (page.all("main img"), page.driver.title) == ([], "Field reports")
        fetched = page.driver.execute_script("return performance.getEntriesByType('resource').map((one) => one.name)")
        assert {url.startswith(f"{served.url}/") for url in fetched} == {True}


def test_a_key_a_stop_and_a_lost_server_keep_the_note(page, tiny, home):
    note = "Walked the far end, and something is odd"  # a plain note is read before the model's first pass
    with serving(tiny(), home, key="k3y", draft="none") as served:
        served.http.headers["Authorization"] = "Bearer k3y"
        page.open(served.url)
        page.choose("Cancel")
        page.fill("#note", note)
        page.tap("#write")
        page.wait_for("needs a key", "#messages")
        assert "Authorization" not in page.text()
        page.tap("#notices button", "Enter the key")
        page.fill("#key", "wrong")
        page.choose("Connect", closes=False)
        page.wait_for("isn't this server's key", "dialog")
        page.fill("#key", "k3y")
        page.choose("Connect")
        page.wait_for("Vineyard pest scouting report", "#template")
        assert page.text("#notices") + page.text("#messages") == ""
        with served.held() as passes:
            page.write(note)
            until(lambda: passes)
            page.one("[data-path=follow_up] .pending")
            page.tap("#stop")
            until(lambda: not served.worker.jobs)
        page.driver.refresh()
        page.wait_for("performance", "#power")
    page.tap("#write")
    page.wait_for("can't be reached", "#messages")
    assert page.value("#note") == note


def test_a_note_that_seems_off_the_subject_can_be_written_anyway(page, serve, monkeypatch):
    def refuse(note, questions):
        raise InputError(
            "the note doesn't seem to be about vines, so no report was written; see --template and --force"
        )

    monkeypatch.setattr(subject, "check_subject", refuse)
    page.open(serve(draft="none").url).write()
    page.wait_for("Is the template the right one?", "#messages")
    assert "force" not in page.text("#messages")
    page.tap("#messages button", "Write it anyway")
    page.wait_for("Block 7", "#report h1")
