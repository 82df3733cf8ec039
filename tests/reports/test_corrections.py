"""Corrections, and all that has to follow them. The notes are invented."""

import copy

import pytest
from scripted import read

from edgespec import InputError
from edgespec.reports.correction import correct_field, correct_finding, dismiss_flag, remove_finding
from edgespec.reports.report import Flag, Report
from edgespec.reports.template_file import load_template

NOTE = "2025-06-12 blk 7 Chard, 20 vines. LH 18/lf. VMB on 3 vines. No PM."


def report_of(note, template="pest-scouting", flags=(), **prose):
    found = read(note, template)
    return Report(None, note, load_template(template), found.record, found.evidence, [*found.flags, *flags], prose)


@pytest.fixture
def report():
    flags = [Flag("vines_checked", "unsure"), Flag("findings.1.count", "doubtful")]
    return report_of(NOTE, flags=flags, summary="In block 7, 20 vines were examined.")


def test_a_corrected_total_changes_shares_and_prose_and_leaves_the_original(report):
    before = copy.deepcopy(report)
    result = correct_field(report, "vines_checked", "thirty vines")
    assert (result.record["vines_checked"], result.record["findings"][1]["percent"]) == (30, 10)
    assert ("30" in result.prose["summary"], "20 " in result.prose["summary"]) == (True, False)
    assert result.flags == [Flag("findings.1.count", "doubtful")]
    assert "corrected from 20 vines" in correct_field(result, "vines_checked", "40").text
    assert "corrected" not in correct_field(result, "vines_checked", "20").text
    assert report == before


def test_confirming_a_value_clears_its_flag_and_nothing_else(report):
    result = correct_finding(
        correct_field(report, "vines_checked", "20"),
        "findings.1",
        name="mealybug",
        status="present",
        count="3",
        unit="vines",
    )
    assert (result.record, result.evidence, result.prose, result.flags) == (
        report.record,
        report.evidence,
        report.prose,
        [],
    )


@pytest.mark.parametrize("total", [2, 3, 7])
@pytest.mark.parametrize("count", [14, 15])
def test_a_corrected_record_is_what_the_right_note_would_have_given(report, total, count):
    result = correct_field(report, "vines_checked", str(total))
    result = correct_finding(result, "findings.0", name="LH", status="present", count=str(count), unit="per leaf")
    right = report_of(NOTE.replace("20 vines", f"{total} vines checked").replace("18/", f"{count}/"))
    assert result.record == right.record
    assert set(result.flags) - set(report.flags) == set(right.flags)
    assert correct_field(result, "vines_checked", "50").flags == report.flags[1:]


def test_words_and_flags_move_with_their_findings(report):
    for result in (
        remove_finding(report, "findings.0"),
        correct_finding(report, "findings.0", name="leafhopper", status="not checked"),
    ):
        assert [entry["pest"] for entry in result.record["findings"]] == ["mealybug", "powdery mildew"]
        assert (result.evidence["findings.0.pest"], result.flags[1].field) == ("VMB", "findings.0.count")
        assert "ALERT" not in result.text
    assert result.record["not_checked"] == ["leafhopper"]
    back = correct_finding(result, "not_checked.0", name="leafhopper", status="absent", count="18", unit="per leaf")
    assert (back.record["not_checked"], back.record["findings"][2]["count"]) == ([], None)


def test_a_finding_can_be_added_by_any_name(report):
    result = correct_finding(report, "findings", name="Cane toad", status="present", count="2", unit="adults")
    assert result.record["findings"][3]["pest"] == "other"
    assert "**Cane toad:** present, 2 adults — added by hand" in result.text
    assert "Cane toad" in result.prose["summary"]


def test_prose_from_the_note_stays_unless_the_record_stood_in_for_it():
    note, told = "He fell from a ladder and broke his wrist.", {"what_happened": "He fell from a ladder."}
    assert correct_field(report_of(note, "incident", **told), "hospitalized", "yes").prose == told
    doubt = Flag("report", "What happened: the draft from the note was unfinished, so it gives only the record")
    result = correct_field(report_of(note, "incident", [doubt], **told), "hospitalized", "yes")
    assert "Taken to hospital: yes." in result.prose["what_happened"]
    assert doubt not in dismiss_flag(result, doubt).flags


@pytest.mark.parametrize(
    ("correct", "cause"),
    [
        (lambda report: correct_field(report, "vines_checked", "2.5"), "whole number"),
        (lambda report: correct_field(report, "vines_checked", "9" * 400), "Vines examined"),
        (lambda report: correct_field(report, "date", "soon"), "not a date"),
        (lambda report: correct_field(report, "colour", "red"), "no field"),
        (lambda report: correct_finding(report, "findings", name=" ", status="present"), "name the pest"),
        (lambda report: correct_finding(report, "findings", name="thrips", status="maybe"), "status"),
        (lambda report: correct_finding(report, "findings", name="thrips", status="present", count="-1"), "zero"),
        (lambda report: correct_finding(report, "findings", name="thrips", status="present", unit="kg"), "units"),
        (lambda report: remove_finding(report, "findings.3"), "nothing at"),
    ],
)
def test_a_correction_that_makes_no_sense_is_refused(report, correct, cause):
    with pytest.raises(InputError, match=cause):
        correct(report)
