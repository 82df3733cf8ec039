"""Correcting, finding and exporting reports on the field page, in a real browser."""

import datetime
import io
import shutil
import zipfile

from serving import saved_report, until

from edgespec.reports.stored.report import StoredReport
from edgespec.reports.stored.store import ReportStore

ADD = "Add pest or disease"


def test_findings_are_matched_replaced_refused_and_removed(page, scripted):
    page.open(scripted().url).write("20 vines checked, thrips on 3 vines, no mealybug")
    page.correct(ADD, name="leafhoppers", count="22", unit="per leaf")
    page.wait_for("Leafhopper: reaches the threshold", "#report")
    page.correct(ADD, name="Spider mites", count="150", unit="percent of leaves", closes=False)
    page.wait_for("can't be above 100 percent", "dialog")
    page.fill("#input-count", "0")
    page.choose("Apply", closes=False)
    page.wait_for("set the status to absent", "dialog")
    page.fill("#input-count", "60")
    page.choose("Apply")
    page.wait_for("Spider mite: reaches the threshold", "#report")
    page.correct(ADD, name="VMB", count="2", unit="vines")
    assert [row.text.count("present, 2 vines") for row in page.all(".row") if "Mealybug" in row.text] == [1]
    page.tap("[data-path='findings.0']")
    page.choose("Remove")
    assert "Thrips" in page.text(".row.removed")
    assert page.fits_the_screen()
    (row,) = page.exported_rows("#export")
    assert (row["mealybug status"], row["leafhopper count"], row["thrips status"]) == ("present", "22", "")
    assert "Thrips: removed, corrected from present, 3 vines" in row["corrected"]
    page.correct("removed.thrips", count="4", unit="vines")
    assert ("present, 4 vines" in page.text("#report"), page.all(".row.removed")) == (True, [])


def test_parts_and_actions_are_shown_and_corrected(page, scripted):
    page.open(scripted().url).write("block 3: thrips on 4 vines, sprayed oil. block 5: no thrips")
    page.wait_for("BLOCK 5: FINDINGS", "#report")
    page.correct("actions.0", rate="1%")
    page.correct("Add an action", quote="pulled leaves")
    rows = page.exported_rows("#export")
    assert [(row["block"], row["actions"]) for row in rows] == [
        ("3", "sprayed oil (rate: 1%) | pulled leaves"),
        ("5", ""),
    ]


def test_one_report_among_sixty_and_one_days_reports(page, scripted, home):
    notes = dict.fromkeys(range(60), "no thrips") | {8: "LH at 20 per leaf, gate broken", 30: "no thrips?"}
    days = [str(datetime.date(2026, 6, 1 + number // 3)) for number in notes]
    ReportStore.of_home(home).merge(saved_report(note, days[at], str(at % 12)) for at, note in notes.items())
    page.open(scripted().url).tap("#tab-saved")
    assert (len(page.listed()), page.text("#found"), page.fits_the_screen()) == (20, "60 reports", True)
    for length in (40, 60):
        page.tap(".more")
        until(lambda length=length: len(page.listed()) == length)
    assert page.all(".more") == []

    page.fill("#search", "Leafhoppers gat")
    assert page.listed() == ["Block 8"]
    page.tap(".entry .row")
    page.wait_for("gate broken", "#report")
    page.driver.back()
    assert (page.listed(), page.value("#search")) == (["Block 8"], "Leafhoppers gat")
    page.tap(".entry input")
    page.fill("#search", "zebra")
    page.tap("#list button", "Show all")
    page.tap(".chip", "Flags")
    assert page.listed() == ["Block 6"]
    page.tap(".entry input")
    page.driver.refresh()
    assert [row["block"] for row in page.exported_rows("#export-saved")] == ["8", "6"]
    page.tap("#found button", "Untick 2")
    page.tap(".chip", "Flags")

    page.listed()
    page.tap(".day button")
    assert len(page.listed()) == 3
    assert [row["date"] for row in page.exported_rows("#export-saved")] == ["2026-06-20"] * 3
    page.tap("#filter")
    page.fill("#filter-since", "2026-06-05")
    page.fill("#filter-place", "Block 1")
    page.choose("Show")
    assert page.listed() == ["Block 1"] * 4


def test_two_people_correct_one_report_and_one_deletes_it(page, scripted, home):
    store, url = ReportStore.of_home(home), scripted().url
    store.save(saved_report("no thrips", "2026-06-12", "7"))
    tabs = []
    for block in ("8", "9"):
        tabs.append(page.new_tab(url))
        page.tap("#tab-saved")
        page.tap(".entry .row")
        page.correct("block", value=block)
    page.correct("variety", value="Syrah")
    page.save()
    page.driver.switch_to.window(tabs[0])
    page.save()
    assert ("Syrah" in page.text("[data-path=variety]"), "made elsewhere" in page.text("#saving")) == (True, True)
    assert all(f"to {block} (" in page.text("[data-path=block]") for block in "89")
    page.correct("block", value="8")
    page.save()
    assert ("conflict" in page.text(), [one.report.record["block"] for one in store.all()]) == (False, ["8"])

    page.tap("#delete")
    page.choose("Delete")
    page.wait_for("No report has been saved", "#list")
    page.driver.switch_to.window(tabs[1])
    page.correct("variety", value="Merlot")
    page.tap("#save")
    page.wait_for("deleted elsewhere", "#saving")
    assert store.all() == []
    page.tap("#saving button", "Save it again")
    until(lambda: [one.report.record["variety"] for one in store.all()] == ["Merlot"])


def test_a_long_season_is_read_only_where_it_is_opened_or_exported(page, scripted, home, monkeypatch):
    """tools/bench/page_scale.py has the times."""
    store, read, from_json = ReportStore.of_home(home), [], StoredReport.from_json
    store.merge(saved_report(f"no thrips by post {at}.", "2026-06-12", str(at % 9)) for at in range(120))
    monkeypatch.setattr(StoredReport, "from_json", lambda data, find: read.append(data["key"]) or from_json(data, find))
    page.open(scripted().url).tap("#tab-saved")
    assert (len(page.listed()), page.text("#found")) == (20, "100 or more reports")
    page.fill("#search", "post 117")
    assert (page.listed(), read) == (["Block 0"], [])
    page.tap(".entry .row")
    page.correct("variety", value="Syrah")
    page.save()
    assert len(set(read)) == 1

    page.tap("#tab-saved")
    page.fill("#search", "thrips")
    assert len(page.listed()) == 20
    page.tap("#export-saved", "Export all")
    page.wait_for("Export 120 reports", "dialog")
    page.choose("Word")
    document = zipfile.ZipFile(io.BytesIO(page.downloaded("docx"))).read("word/document.xml").decode()
    assert [at for at in range(120) if f"post {at}." not in document] == []


def test_the_releases_reports_open_whole_and_go_into_a_backup(page, scripted, home, pytestconfig, tmp_path):
    shutil.copytree(pytestconfig.rootpath / "tests/release/stored_formats/0.1.0/home/reports", home / "reports")
    scouting, incident = ReportStore.of_home(home).all()
    page.open(scripted().url).tap("#tab-saved")
    assert len(page.listed()) == 2
    page.fill("#search", "cote")
    assert page.listed() == ["Block Côte 9"]
    page.tap(".entry .row")
    page.wait_for("corrected from 7", "[data-path=block]")
    shown = page.text("#report")
    wanted = scouting.report.note, "corrected from mealybug absent", "Leafhopper: reaches the", "drafts accepted"
    assert [words for words in wanted if words not in shown] == []
    page.correct("variety", value="Syrah")
    page.save()
    page.tap("#tab-saved")
    page.tap("#backup")
    page.choose("Download")
    (copy := tmp_path / "copy.sqlite").write_bytes(page.downloaded("sqlite"))
    kept, changed = ReportStore(copy).all()
    assert (kept, changed.readings, changed.report.record["variety"]) == (incident, scouting.readings, "Syrah")
