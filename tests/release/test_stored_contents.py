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
from edgespec.server.field.store import ReportStore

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
    incident, scouting = ReportStore(home).all()
    assert (incident.revision, incident.content.record["date"], scouting.revision) == (1, "2026-03-03", 3)
    assert (len(before), revisions(home)) == (4, before)

    report = scouting.content.report(scouting.template)
    (exported,) = json_lines((SAMPLES / "exports/saved.jsonl").read_text())
    del exported["report"]  # the layout may change
    assert holds(report.as_json(), exported)
    page = render_report(report, "md").decode()
    assert all(words in page for words in ("Côte 9", "corrected from 7", "corrected from mealybug absent"))


def test_a_new_save_keeps_the_earlier_revisions(home):
    store, before = ReportStore(home), revisions(home)
    incident, scouting = store.all()
    edited = scouting.content.model_copy(update={"prose": {"summary": "Edited."}})
    assert store.save(edited, store.template(edited.template), 3) == 4
    assert [saved.content for saved in ReportStore(home).all()] == [edited, incident.content]
    assert set(revisions(home)) > set(before)


def test_a_trace_is_still_written_as_it_was():
    _, *rounds = json_lines(text := (SAMPLES / "trace.jsonl").read_text())
    assert rounds
    assert trace_text(TracedRound(**one) for one in rounds) == text
