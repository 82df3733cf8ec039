"""`edgespec write`. The notes are invented."""

import json
from pathlib import Path

import pytest
from office import write_csv

from support.commands import call

ROWS = [
    ("id", "date", "block", "note"),
    ("a1", "2026-06-01", "7", "20 vines. Leafhopper nymphs 8 per leaf."),
    ("a2", "2026-06-08", "7", "20 vines. Leafhopper nymphs 22 per leaf."),
]


@pytest.fixture(autouse=True)
def notes(model):
    write_csv("notes.csv", ROWS)


def written(*arguments, **options):
    result = call("write", "summary", "--json", *arguments, **options)
    assert result.status == 0, result.err
    return json.loads(result.out)


def cited(result):
    return {key for one in result["sentences"] for key in one["sources"]}


def test_json_has_the_text_that_is_printed_without_it():
    result, plain = written("--input", "notes.csv"), call("write", "summary", "--input", "notes.csv")
    assert plain.out == f"{result['text']}\n"
    assert "block 7 rose from 8 nymphs per leaf on 1 June to 22 nymphs per leaf on 8 June" in plain.out
    assert cited(result) == {"a1", "a2"}
    assert "reading [2/2]" in plain.err


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("gate broken\r\nlamp flickers\r\n", {1, 2}),
        ("gate broken,\nneeds a hinge\n\nlamp flickers", {1, 4}),
        ("- gate broken\n- lamp flickers\n\nsink blocked", {1, 2, 4}),
    ],
)
def test_a_text_holds_a_note_on_each_line_or_in_each_paragraph(text, ids):
    assert cited(written(piped=text.encode())) == ids


def test_a_batch_is_taken_without_reading_it_again(model, monkeypatch):
    from edgespec.reports import writer

    from support import echoing_writer

    write_csv("notes.csv", [ROWS[0], ("b1", "2026-06-01", "7", "leafhopper at 30 per leaf")])
    with monkeypatch.context() as patch:
        patch.setattr(writer, "write_report", echoing_writer.write_report)
        assert call("report", "--input", "notes.csv", "--out", "batch").status == 0
    for source in ("batch", "batch/records.csv"):
        assert "30 per leaf" in written("--input", source)["text"]
    assert model.read == []


def test_a_table_needs_no_template_for_its_notes_and_places_to_be_found():
    write_csv("pumps.csv", [("waterpoint name", "functional", "borehole_issues"), ("Mill Lane", "no", "old pump")])
    assert "Still open\n- Mill Lane: Old pump. In working order: no." in written("--input", "pumps.csv")["text"]


def test_rows_of_other_days_are_not_read(model):
    assert cited(written("--input", "notes.csv", "--since", "2026-06-02")) == {"a2"}
    assert len(model.read) == 1


def test_a_file_is_replaced_only_when_asked_and_an_input_never(model):
    arguments = "write", "summary", "--input", "notes.csv", "--out"
    assert call(*arguments, "week.html").status == 0
    assert "<svg" in Path("week.html").read_text(encoding="utf-8")
    assert call(*arguments, "week.html").is_refusal()
    assert call(*arguments, "notes.csv", "--format", "txt", "--overwrite").is_refusal()
    assert model.loads == 1
    assert call(*arguments, "week.html", "--overwrite").status == 0


def test_a_row_that_cannot_be_read_is_named_and_the_rest_is_written():
    Path("notes.jsonl").write_text('{"id": "g", "note": "gate broken"}\n{"id": "h", "note": \n{"note": "lamp out"}\n')
    result = call("write", "summary", "--input", "notes.jsonl")
    assert result.status == 2
    assert "gate broken" in result.out.lower()
    assert "line 2 is left out" in result.err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["", "--input", "notes.csv"], "instruction is empty"),
        (["summary"], "no notes"),
        (["summary", "--input", "gone.csv"], "gone.csv"),
        (["summary", "--input", "notes.csv", "--out", "a.xlsx"], ".docx"),
        (["summary", "--input", "notes.csv", "--format", "pdf"], "needs --out"),
        (["summary", "--input", "notes.csv", "--column", "remarks"], "no column 'remarks'"),
    ],
)
def test_bad_input_is_refused_before_a_model_is_loaded(model, arguments, cause):
    result = call("write", *arguments)
    assert result.is_refusal()
    assert cause in result.err
    assert model.loads == 0
