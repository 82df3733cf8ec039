"""Corrections, and all that has to follow them. The notes are invented."""

import copy
import functools
import itertools

import pytest

from edgespec import InputError
from edgespec.reports.editing import Edit
from edgespec.reports.report import Flag
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.template_file import load_template

from support.echoing_writer import write_report

NOTE = "20 vines checked, LH at 18 per leaf, VMB on 3 vines, no PM"
CLOCK = itertools.count()


def report_of(note, template="pest-scouting", flags=(), **prose):
    report = write_report(None, note, load_template(template))
    report.flags, report.prose = [*report.flags, *flags], prose
    return StoredReport.new(report)


def edited(stored, method, *arguments, part=0, by="a device"):
    edit = Edit(stored.report)
    getattr(edit, method)(part, *arguments)
    return stored.corrected(edit.values, f"{next(CLOCK):020}", by)


def listed(stored):
    return [(one["pest"], one["status"], one["count"]) for one in stored.report.record["findings"]]


@pytest.fixture
def stored():
    flags = [Flag("vines_checked", "unsure"), Flag("findings.1.count", "doubtful")]
    made = report_of(NOTE, flags=flags, summary="In block 7, 20 vines were examined.")
    made.reading.report.evidence["findings.1.pest"] = "VMB"
    return made


def test_a_corrected_total_changes_shares_and_prose_and_leaves_the_original(stored):
    before = copy.deepcopy(stored)
    result = edited(stored, "field", "vines_checked", "thirty vines")
    assert (result.report.record["vines_checked"], result.report.record["findings"][1]["percent"]) == (30, 10)
    assert ("30" in result.report.prose["summary"], "20 " in result.report.prose["summary"]) == (True, False)
    assert result.report.flags == [Flag("findings.1.count", "doubtful")]
    assert "corrected from 20 vines" in edited(result, "field", "vines_checked", "40").report.text
    assert "corrected" not in edited(result, "field", "vines_checked", "20").report.text
    assert stored == before


def test_confirming_a_value_clears_its_flag_and_nothing_else(stored):
    result, report = edited(edited(stored, "confirm", "vines_checked"), "confirm", "findings.1").report, stored.report
    assert (result.record, result.evidence, result.prose, result.flags) == (
        report.record,
        report.evidence,
        report.prose,
        [],
    )


@pytest.mark.parametrize("total", [2, 3, 7])
@pytest.mark.parametrize("count", [14, 15])
def test_a_corrected_record_is_what_the_right_note_would_have_given(stored, total, count):
    result = edited(
        edited(stored, "field", "vines_checked", str(total)), "finding", "leafhopper", {"count": str(count)}
    )
    right = report_of(NOTE.replace("20", str(total)).replace("18", str(count))).report
    assert result.report.record == right.record
    assert set(result.report.flags) - set(stored.report.flags) == set(right.flags)
    assert edited(result, "field", "vines_checked", "50").report.flags == stored.report.flags[1:]


def test_words_and_flags_move_with_their_findings(stored):
    for result in (
        edited(stored, "remove", "leafhopper"),
        edited(stored, "finding", "leafhopper", {"status": "not checked"}),
    ):
        report = result.report
        assert [one[0] for one in listed(result)] == ["mealybug", "powdery mildew"]
        assert (report.evidence["findings.0.pest"], report.flags[1].field) == ("VMB", "findings.0.count")
        assert ("ALERT" in report.text, len(report.changes)) == (False, 1)
    assert report.record["not_checked"] == ["leafhopper"]
    back = edited(result, "finding", "leafhopper", {"status": "absent", "count": "18"})
    assert (back.report.record["not_checked"], listed(back)[0]) == ([], ("leafhopper", "absent", None))


def test_a_finding_can_be_added_by_any_name(stored):
    result = edited(stored, "finding", None, {"name": "Cane toad", "count": "2", "unit": "leaves"})
    assert "**Cane toad:** present, 2 leaves — added by hand" in result.report.text
    assert "Cane toad" in result.report.prose["summary"]
    result = edited(result, "finding", None, {"name": "Spider mites", "count": "60", "unit": "% of leaves"})
    assert (listed(result)[-1][0], "Spider mite: reaches" in result.report.text) == ("spider mite", True)


def test_adding_what_was_absent_replaces_its_row_and_adding_what_is_present_does_not(stored):
    result = edited(
        edited(stored, "finding", None, {"name": "powdery"}), "finding", None, {"name": "LH", "stage": "adults"}
    )
    assert listed(result)[2:] == [("powdery mildew", "present", None), ("leafhopper", "present", None)]


def test_a_renamed_finding_keeps_its_amount(stored):
    result = edited(stored, "finding", "mealybug", {"name": "thrips"})
    assert listed(result)[1:] == [("powdery mildew", "absent", None), ("thrips", "present", 3)]


def test_two_findings_of_one_pest_stay_apart():
    stored = report_of("LH at 4 per leaf, LH at 20 per leaf")
    one, other = edited(stored, "remove", "leafhopper"), edited(stored, "finding", "leafhopper#2", {"count": "22"})
    assert listed(one.merged(other)) == [("leafhopper", "present", 22)]
    assert listed(edited(one, "findings", [{"name": "leafhopper", "count": "9"}])) == [("leafhopper", "present", 9)]


def test_a_count_that_is_typed_alone_is_no_longer_a_range(stored):
    stored.reading.report.record["findings"][0]["low"] = 10
    for typed, low in (
        ({"count": "12"}, None),
        ({"count": "12", "low": "10"}, 10),
        ({"count": "8", "low": "10"}, None),
    ):
        assert edited(stored, "finding", "leafhopper", typed).report.record["findings"][0]["low"] == low


def test_a_shared_value_is_corrected_in_every_part_and_a_parts_in_that_one():
    stored = report_of("block 3: 10 vines checked, VMB on 4 vines. block 5: no VMB")
    stored = edited(edited(stored, "field", "variety", "Syrah"), "field", "vines_checked", "20", part=1)
    assert [(one.record["variety"], one.record["vines_checked"]) for one in stored.report.parts] == [
        ("Syrah", 20),
        ("Syrah", None),
    ]
    assert stored.report.parts[0].record["findings"][0]["percent"] == 20
    assert edited(stored, "field", "variety", "Gamay", part=2).report.record["variety"] is None


def test_a_removal_and_a_count_that_were_made_apart_are_a_conflict(stored):
    copies = [
        edited(stored, "remove", "mealybug", by="A"),
        edited(stored, "finding", "mealybug", {"count": "5"}, by="B"),
    ]
    copies += [edited(stored, "field", "block", "8"), edited(stored, "field", "block", "8", by="C")]
    results = [functools.reduce(StoredReport.merged, order) for order in itertools.permutations(copies)]
    assert all(result == results[0] for result in results)
    (flag,) = results[0].report.conflicts.values()
    assert (flag in results[0].report.flags, "and to 5 (B" in flag.reason) == (True, True)


def test_prose_from_the_note_stays_unless_the_record_stood_in_for_it():
    note, told = "He fell from a ladder and broke his wrist.", {"what_happened": "He fell from a ladder."}
    assert edited(report_of(note, "incident", **told), "field", "hospitalized", "yes").report.prose == told
    doubt = Flag("report", "What happened: the draft from the note was unfinished, so it gives only the record")
    result = edited(report_of(note, "incident", [doubt], **told), "field", "hospitalized", "yes")
    assert "hospital: yes." in result.report.prose["what_happened"]
    assert doubt not in edited(result, "dismiss", doubt).report.flags


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (("field", "vines_checked", "2.5"), "whole number"),
        (("field", "vines_checked", "9" * 400), "Vines examined"),
        (("field", "date", "soon"), "not a date"),
        (("field", "colour", "red"), "no field"),
        (("finding", None, {"name": " "}), "name the pest"),
        (("finding", None, {"name": "thrips", "status": "maybe"}), "status"),
        (("finding", None, {"name": "thrips", "count": "-1"}), "Count"),
        (("finding", None, {"name": "thrips", "count": "0"}), "absent"),
        (("finding", None, {"name": "thrips", "count": "150", "unit": "percent"}), "above 100"),
        (("finding", None, {"name": "thrips", "unit": "kg"}), "units"),
        (("key_at", "findings.3"), "nothing at"),
    ],
)
def test_a_correction_that_makes_no_sense_is_refused(stored, edit, cause):
    with pytest.raises(InputError, match=cause):
        edited(stored, *edit)
