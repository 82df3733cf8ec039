"""The parts of version 0.1.0's files that no command prints. Unlike the public names, these imports may change."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from released import holds, json_lines

from edgespec.drafters.memory.store import MemoryStore
from edgespec.power.trace import TracedRound, trace_text
from edgespec.reports.render.formats import render_report
from edgespec.reports.stored.store import ReportStore, StoreError

SAMPLES = Path(__file__).with_name("stored_formats") / "0.1.0"


@pytest.fixture(autouse=True)
def samples(home):
    shutil.copytree(SAMPLES / "home", home)


def revisions(home):
    with closing(sqlite3.connect(home / "reports/saved.sqlite")) as database:
        return database.execute("SELECT report, revision, saved FROM revisions ORDER BY report, revision").fetchall()


def test_both_kinds_of_text_in_draft_memory(home):
    assert MemoryStore(home).texts(0, 9) == [
        "Aphids in the café row, and no mites on the lower leaves.\n",
        '"Thrips on the young shoots of block nine."',
    ]


def test_saved_reports_with_their_revisions_and_corrections(home):
    before = revisions(home)
    scouting, incident = ReportStore.of_home(home).all()
    assert (incident.report.record["date"], scouting.reading.revision) == ("2026-03-03", 3)
    assert (len(before), revisions(home)) == (4, before)

    report = scouting.report
    (exported,) = json_lines((SAMPLES / "exports/saved.jsonl").read_text())
    del exported["report"]  # the layout may change
    assert holds(report.as_json(), exported)
    page = render_report(scouting, "md").decode()
    assert all(words in page for words in ("Côte 9", "corrected from 7", "corrected from mealybug absent"))


def test_a_new_save_keeps_the_earlier_revisions(home):
    store, before = ReportStore.of_home(home), revisions(home)
    scouting, incident = store.all()
    edited = store.save(scouting.corrected({(0, "prose", "summary"): "Edited."}, "2026-06-13", "a device"))
    assert (edited.report.prose["summary"], edited.report.record) == ("Edited.", scouting.report.record)
    assert (ReportStore.of_home(home).all(), revisions(home)) == ([incident, edited], before)


def with_version(number):
    return lambda data: data[:60] + number.to_bytes(4, signed=True) + data[64:]


DAMAGE = {
    "cut short": lambda data: data[:5000],
    "emptied": lambda data: b"",
    "one digit": lambda data: data.replace(b"25 vines", b"95 vines"),
    "a bit of its version": with_version(3),
    "its version's sign": with_version(-1),
    "gone": None,
}


@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_the_spare_copy_of_saved_reports_stands_in_for_a_damaged_file(home, damage, caplog):
    sound, path = ReportStore.of_home(home).all(), home / "reports/saved.sqlite"
    damaged = damage and damage(path.read_bytes())
    path.write_bytes(damaged) if damage else path.unlink()
    assert ReportStore.of_home(home).all() == sound
    assert "its spare is read" in caplog.text
    ReportStore.of_home(home).save(sound[0])
    kept = [one.read_bytes() for one in path.parent.glob("*.sqlite") if one != path]
    assert (ReportStore.of_home(home).all(), kept) == (sound, [damaged] if damage else [])


def test_a_file_that_claims_a_newer_format_keeps_its_spare(home):
    (sound, _), path = ReportStore.of_home(home).all(), home / "reports/saved.sqlite"
    path.write_bytes(with_version(99)(path.read_bytes()))
    before = {one: one.read_bytes() for one in path.parent.iterdir()}
    with pytest.raises(StoreError, match="needs a newer edgespec"):
        ReportStore.of_home(home).save(sound)
    assert {one: one.read_bytes() for one in path.parent.iterdir()} == before


def test_saved_reports_that_are_damaged_in_both_copies_are_not_misread(home):
    for path in home.glob("reports/*.sqlite"):
        path.write_bytes(path.read_bytes().replace(b"25 vines", b"95 vines"))
    with pytest.raises(StoreError, match="damaged"):
        ReportStore.of_home(home).all()


def test_a_trace_is_still_written_as_it_was():
    _, *rounds = json_lines(text := (SAMPLES / "trace.jsonl").read_text())
    assert rounds
    assert trace_text(TracedRound(**one) for one in rounds) == text
