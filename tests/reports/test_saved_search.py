"""Finding saved reports by their words, days, places and flags."""

import dataclasses
import itertools

import pytest

from edgespec.reports.stored.report import StoredReport
from edgespec.reports.stored.selection import Selection
from edgespec.reports.stored.store import ReportStore
from edgespec.reports.template_file import load_template

from support.echoing_writer import write_report

# Invented.
NOTES = {
    "a": ("2026-06-12", "7", "LH at 20 per leaf by the café gate"),
    "b": ("2026-12-06", "07", "no thrips? Pump FL-2 is leaking"),
    "c": ("2026-06-13", "17", 'VMB on 7 vines, "NEAR" the drive OR not'),
    "d": ("2026-06-14", None, "block 3: no thrips. block 5: sprayed oil. 葡萄园很好"),
}


@pytest.fixture
def store(home):
    def stored(name, day, block, note):
        given = {"date": day} | ({"block": block} if block else {})
        report = write_report(None, note, load_template("pest-scouting"), given=given)
        return StoredReport.new(dataclasses.replace(report, id=name))

    (store := ReportStore.of_home(home)).merge(stored(name, *rest) for name, rest in NOTES.items())
    return store


def found(store, search):
    return "".join(one.report.id for one in store.chosen(Selection(), search))


def test_what_a_search_finds(store):
    expected = {
        "": "acdb",
        "CAFE": "a",
        "leafhoppers": "a",  # by its name in the record
        "leak pump": "b",
        "leak gate": "",
        "block 7": "ab",
        "block 5": "d",
        "fl-2": "b",
        "FL2": "b",
        "2026-06-12": "a",
        "2026-06": "acd",
        "葡萄": "d",
        '"NEAR" OR': "c",
        "* ( \" ' -- \0": "acdb",
    }
    assert {search: found(store, search) for search in expected} == expected


def test_the_index_chooses_what_the_commands_choose(store):
    days, places, reports = ("", "2026-06-13"), ([], ["7"], ["Block 5", "17"]), store.all()
    for values in itertools.product(days, days, places, ("", "incident"), (False, True), (False, True)):
        assert store.chosen(Selection(*values)) == Selection(*values).of(reports), values
    assert store.places() == ["Block 3", "Block 5", "Block 7", "Block 17"]


def test_a_correction_moves_a_report_in_the_index(store):
    (first,) = store.chosen(Selection(), "gate")
    store.save(first.corrected({(0, "block"): "Hilltop", (0, "date"): "2027-01-01"}, "2026", "a device"))
    assert [found(store, search) for search in ("hill", "block 7", "")] == ["a", "b", "cdba"]
