"""`edgespec.write_up`. The notes are invented."""

import io
import threading

import docx
import pytest
import scripted
from made_up_reports import HOSTILE

import edgespec
from edgespec.reports.stored.report import StoredReport

SCOUTING = [
    {"id": "a1", "note": "2026-06-01 block 7, 20 vines. Leafhopper nymphs 8 per leaf. No mealybug."},
    {"id": "a2", "note": "2026-06-08 block 7, 20 vines. Leafhopper nymphs 22 per leaf. Gate is broken."},
    {"id": "a3", "note": "2026-06-09 block 9, 10 vines. Botrytis on 4 clusters. No mealybug."},
]
REPAIRS = [
    {"id": "r1", "note": "pump 3 seal leaking, needs new seal"},
    {"id": "r2", "note": "tractor 7 belt snapped. Replaced belt, now works"},
]


def saying(result, words):
    (found,) = (one for one in result.sentences if words in one.text)
    return found


def section(result, heading):
    return next((part for part in result.text.split("\n\n") if part.startswith(f"{heading}\n")), "")


def test_an_email_has_its_alerts_open_faults_and_trends_with_their_sources(model):
    result = model.write("a weekly e-mail to Ana Ruiz, from Tom", SCOUTING)
    assert result.text.startswith("Subject: ")
    assert "Ana Ruiz," in result.text
    assert result.text.endswith("\nTom")
    assert "22 per leaf" in section(result, "Needs attention")
    assert saying(result, "threshold of 15").sources == ["a2"]
    assert saying(result, "Gate is broken").sources == ["a2"]
    assert saying(result, "rose from 8 per leaf").sources == ["a1", "a2"]
    assert all(one.text in result.text and one.sources and not one.flag for one in result.sentences)
    assert list(result.as_json()["sentences"][0]) == ["text", "sources", "flag"]


def test_what_is_open_stands_apart_from_what_is_done(model):
    result = model.write("handover", REPAIRS)
    assert "seal" in section(result, "Still open")
    assert "belt" in section(result, "Work done")


def test_a_draft_that_fails_is_drafted_again(model):
    model.says["seal"] = ["The pump 3 seal was fixed.", "The pump 3 seal is leaking, and it needs a new seal."]
    result = model.write("handover", REPAIRS)
    assert saying(result, "is leaking, and it needs a new seal").flag is None
    assert "was fixed" not in result.text


def test_saved_reports_are_not_read_again_and_keep_their_positions(model):
    saved = [StoredReport.new(scripted.read(one["note"])) for one in SCOUTING]
    result = model.write("summary", saved)
    assert model.read == []
    alert = saying(result, "threshold of 15")
    assert (alert.sources, alert.positions) == ([saved[1].key], [1])


def test_a_cancelled_write_up_goes_on_where_it_stopped(model, home):
    cancel, seen = threading.Event(), []

    def progress(stage, done, total):
        seen.append((stage, done, total))
        if (stage, done) == ("reading", 2):
            cancel.set()

    with pytest.raises(edgespec.Cancelled):
        model.write("summary", SCOUTING, resume=True, progress=progress, cancel=cancel)
    assert seen == [("reading", 0, 3), ("reading", 1, 3), ("reading", 2, 3)]
    (journal,) = (home / "write-ups").iterdir()
    journal.write_bytes(journal.read_bytes() + b'\n{"torn')
    resumed = model.write("summary", SCOUTING, resume=True)
    assert model.read == [SCOUTING[2]["note"]]
    assert not journal.exists()
    assert resumed.text == model.write("summary", SCOUTING).text


def test_an_edited_text_is_rendered_with_the_charts(model):
    result = model.write("summary", SCOUTING)
    edited = result.text.replace("Gate is broken", "The gate hangs loose")
    document = docx.Document(io.BytesIO(result.render("docx", edited)))
    assert any("The gate hangs loose" in one.text for one in document.paragraphs)
    assert len(document.inline_shapes) == len(result.charts) > 0
    assert result.render("pdf").startswith(b"%PDF")
    assert result.render("txt", edited).decode() == f"{edited}\n"


def test_notes_stay_text_in_a_page(model):
    page = model.write("full summary", [f"gate broken {text}" for text in HOSTILE]).render("html").decode()
    assert "gate broken" in page.lower()
    assert "<script" not in page
    assert "<img src=x" not in page


@pytest.mark.parametrize(
    ("instruction", "notes", "options", "cause"),
    [
        (" ", ["a"], {}, "instruction is empty"),
        ("summary", [], {}, "no notes"),
        ("summary", "one note", {}, "must be a list"),
        ("summary", ["fine", " "], {}, "note 2: the note is empty"),
        ("summary", [{"note": "a", "date": "soon"}], {}, "note 1: .*must be a date"),
        ("summary", ["a"], {"since": "June"}, "since must be a date"),
        ("summary", SCOUTING, {"since": "2027-01-01"}, "none of the notes"),
    ],
)
def test_bad_input_is_named(model, instruction, notes, options, cause):
    with pytest.raises(edgespec.InputError, match=cause):
        model.write(instruction, notes, **options)


def test_a_model_of_random_weights_gets_nothing_of_its_own_into_the_text(load, tiny):
    result = edgespec.write_up(load(tiny(context=4096)), "handover", ["room 12 window needs 2 screws"])
    assert "needs 2 screws" in section(result, "Still open")
