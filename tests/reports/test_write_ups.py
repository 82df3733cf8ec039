"""`edgespec.write_up`. The notes are invented."""

import io
import re
import threading

import docx
import pytest
import scripted
from made_up_reports import HOSTILE

import edgespec
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.writeup.phrases import tables
from edgespec.reports.writeup.request import parse_request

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
    assert "22 nymphs per leaf" in section(result, "Needs attention")
    assert saying(result, "threshold of 15").sources == ["a2"]
    assert saying(result, "Gate is broken").sources == ["a2"]
    assert saying(result, "rose from 8 nymphs per leaf").sources == ["a1", "a2"]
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


def test_a_note_whose_drafts_all_fail_is_quoted_and_flagged(model):
    model.says["seal"] = ["The pump 4 seal is leaking, and it needs a new seal."]
    result = model.write("handover", REPAIRS)
    quoted = saying(result, "“pump 3 seal leaking, needs new seal")
    assert 'added "4"' in quoted.flag
    assert f"{quoted.text} [CHECK: {quoted.flag}]" in section(result, "Still open")


def test_whole_sentences_are_not_written_again(model):
    prose = "The gate to the yard is broken at the hinge."
    assert saying(model.write("handover", [prose]), prose).sources == [1]
    assert model.drafted == []


def test_a_short_write_up_of_many_notes_keeps_every_alert_and_open_fault(model):
    notes = [f"room {n} tap leaking" if n % 3 else f"room {n} bulb replaced" for n in range(1, 61)]
    result = model.write("a short summary, only about bulbs", [*notes, "URGENT smell of gas in the cellar"])
    assert section(result, "Still open").count("tap leaking") == 40
    assert "gas" in section(result, "Needs attention")
    assert section(result, "Work done").count("bulb") == 3
    assert len(saying(result, "17 more notes").sources) == 17
    assert saying(result, "1 alert, 40 open items (66% of the notes) and 20 jobs done (33% of the notes)")


@pytest.mark.parametrize(
    ("later", "heading", "is_linked"),
    [
        ("room 12: replaced shower seal", "Work done", True),
        ("room 12 shower cleaned", "Still open", True),
        ("room 14: replaced shower seal", "Still open", False),
        ("room 12: replaced bulb", "Still open", False),
    ],
)
def test_only_a_later_repair_of_the_same_thing_closes_a_fault(model, later, heading, is_linked):
    notes = [{"date": "2026-06-03", "note": later}, {"date": "2026-06-01", "note": "room 12 shower leaking"}]
    (line,) = (one for one in section(model.write("handover", notes), heading).split("\n") if "leaking" in one)
    assert ("3 June" in line) == is_linked


@pytest.mark.parametrize(
    ("later", "heading"),
    [
        ("4 June 2026 P3 seal kit fitted, back in service", "Work done"),
        ("4 June 2026 pump P-3 seal kit fitted", "Work done"),
        ("4 June 2026 P-4 seal kit fitted", "Still open"),
        ("4 June 2026 press P-3 seal kit fitted", "Still open"),
        ("4 March 2026 P-3 seal kit fitted", "Still open"),
    ],
)
@pytest.mark.parametrize("template", [None, "equipment-inspection"])
def test_a_tag_links_a_fault_to_a_repair_that_is_later_however_its_date_is_read(model, later, heading, template):
    first = "6/1/26 pump P-3, seal leaking bad. Need new seal kit, ordered from Dorran"
    assert "leaking" in section(model.write("handover", [first, later], template), heading)


def test_a_date_that_can_be_read_in_two_ways_is_warned_of(model, caplog):
    model.write("handover", ["6/1/26 gate broken"], date_order="day-first")
    assert "undated" not in caplog.text
    model.write("handover", ["6/1/26 gate broken"])
    assert "1 note left undated" in caplog.text


@pytest.mark.parametrize("note", ["FL-2 cylinder on back order", "FL-2 still locked out"])
def test_a_machine_that_waits_is_open(model, note):
    assert "FL-2" in section(model.write("short handover", [note], "equipment-inspection"), "Still open")


def test_an_abbreviation_is_not_spelt_out_inside_a_tag_or_a_unit(model):
    text = model.write("handover", ["pump CK-2 brg leaking 2 l/hr since 500hr service, twenty-five days"]).text
    assert "CK-2 bearing leaking 2 l/hr since 500hr service, 25 days" in text


def test_a_corrected_report_gives_its_place_and_day_once(model):
    saved = StoredReport.new(scripted.read("2026-06-01 pump 3 seal leaking", "equipment-inspection"))
    saved = saved.corrected({(0, "asset"): "P-4", (0, "working"): False}, "2026-06-02", "Ana")
    item = section(model.write("handover", [saved]), "Still open")
    assert (item.count("P-4"), "1 June: In working order: no." in item) == (1, True)


@pytest.mark.parametrize(("rest", "heading"), [("no leak", "Work done"), ("leak not looked at", "Still open")])
def test_a_corrected_report_is_closed_by_a_repair_that_finds_its_fault_gone(model, rest, heading):
    notes = "2026-06-01 pump P-3 seal leaking bad. need new seal kit", f"4 June 2026 pump P-3 seal kit fitted, {rest}"
    first, later = (scripted.read(f"{one}.", "equipment-inspection") for one in (notes[0], f"{notes[1]}. Back in use"))
    first.record.update(parts_needed="need new seal kit", follow_up="need new seal kit")
    saved = StoredReport.new(first).corrected({(0, "working"): False}, "2026-06-02", "Ana")
    item = section(model.write("handover", [saved, later]), heading)
    assert [item.lower().count(words) for words in ("severity", "need new seal kit", "4 june")] == [1, 1, 1]


def test_a_fault_that_may_have_been_mended_is_told_as_neither_open_nor_done(model):
    result = model.write("handover", ["Switch faulty. Moved the switch.", "Lamp faulty. Checked the lamp."])
    assert "Switch" in section(result, "Also noted")
    assert "Lamp" in section(result, "Still open")


def test_a_long_note_is_shortened_without_losing_what_a_sentence_refers_to(model):
    filler = "The weather on that day was much as it had been for the whole of the week before. " * 8
    text = model.write(
        "summary", [f"An employee was at work. {filler}The drill kicked. This caused a fracture."], "incident"
    ).text
    assert "The drill kicked. This caused a fracture." in text
    assert text.count("weather") < 8


def test_a_fault_after_a_repair_stays_open(model):
    result = model.write("handover", ["room 12: replaced shower seal", "room 12 shower leaking"])
    assert "leaking" in section(result, "Still open")


def test_a_later_visit_follows_an_alert_and_meets_a_recheck(model):
    first = "2026-06-01 block 7. Leafhopper 22 per leaf. Recheck in 7 days."
    assert "Recheck" in section(model.write("summary", [first]), "Still open")
    result = model.write("summary", [first, "2026-06-08 block 7. Leafhopper 3 per leaf."])
    assert saying(result, "By 8 June, leafhopper was at 3 per leaf").sources == [2]
    assert "Recheck" not in result.text


@pytest.mark.parametrize(
    ("rest", "opened"),
    [
        (" it is hot and we need to talk about netting but not now", "We need to talk about netting."),
        (" bagging samples now remind me to wash the shovel", "Remind me to wash the shovel."),
        (". Sprayer must be back by 16:00.", "Sprayer must be back by 16:00."),
        (". Storms due Friday. Snow still lying.", ""),
    ],
)
def test_beside_findings_only_what_is_asked_for_is_open(model, rest, opened):
    result = model.write("summary", [f"block 7 mealybug on 3 vines{rest}"])
    assert section(result, "Still open") == f"Still open\n- Block 7: {opened}" * bool(opened)


def test_a_column_of_statuses_outranks_the_words(model):
    result = model.write(
        "handover", [{"note": "tap leaking", "status": "closed"}, {"note": "door oiled", "status": "open"}]
    )
    assert "leaking" in section(result, "Work done")
    assert "oiled" in section(result, "Still open")


def test_a_correction_outranks_the_note(model):
    saved = StoredReport.new(scripted.read(SCOUTING[0]["note"])).corrected({(0, "block"): "8"}, "2026-06-02", "Ana")
    text = model.write("summary", [saved]).text
    assert "block 8" in text
    assert "block 7" not in text


def test_a_draft_that_only_rewords_the_english_is_no_translation(model):
    model.says["Pump leaking"] = ["Pump leaking bad.", "The pump is leaking badly from it."]
    assert "not translated" in saying(model.write("handover in Spanish", ["Pump leaking bad."]), "leaking").flag


def test_a_translated_note_is_flagged_with_its_own_words(model):
    note = "Der Motor dreht sich nicht mehr."
    model.says["Der Motor"] = ["The motor does not turn any more."]
    assert note in saying(model.write("handover", [note]), "The motor").flag


@pytest.mark.parametrize(("returned", "is_flagged"), [("The yard gate is broken.", False), ("The cat is ill.", True)])
def test_a_translation_from_english_is_flagged_unless_it_survives_its_return(model, returned, is_flagged):
    model.says = {"The gate of": ["La puerta del patio está rota."], "La puerta": [returned]}
    result = model.write("handover in Spanish", ["The gate of the yard is broken."])
    assert bool(saying(result, "La puerta").flag) == is_flagged


@pytest.mark.parametrize("language", list(tables()))
def test_every_language_has_every_phrase_and_takes_the_same_values(model, language):
    def values(phrase):
        return set(re.findall(r"{(\w+)}", str(phrase)))

    own, english = tables()[language]["say"], tables()["en"]["say"]
    assert own.keys() == english.keys()
    assert [key for key in own if values(own[key]) - values(english[key])] == []
    result = model.write(f"an e-mail in {tables()[language]['names'][0]}", SCOUTING)
    assert own["alerts_heading"] in result.headings
    assert saying(result, "15").sources == ["a2"]


@pytest.mark.parametrize(
    ("instruction", "read"),
    [
        (
            "Write a short weekly e-mail to Dr Ana de Sousa",
            {"recipient": "Dr Ana de Sousa", "topic": "weekly", "length": "short"},
        ),
        ("notes for the night shift", {"form": "handover", "recipient": ""}),
        ("summary for June in French, as one paragraph", {"language": "fr", "recipient": "", "is_prose": True}),
        ("Escribe un correo a Marta", {"form": "email", "language": "es", "recipient": "Marta"}),
        ("summary in Swahili", {"language": "Swahili"}),
        ("summary; the notes are in German", {"language": "en"}),
        ("email Jo, and ask her to order belts", {"recipient": "Jo", "messages": ("ask her to order belts",)}),
    ],
)
def test_an_instruction_is_read(instruction, read):
    assert read.items() <= vars(parse_request(instruction)).items()


@pytest.mark.parametrize(
    ("draft", "is_flagged"),
    [("Could you please order 2 belts?", False), ("Could you please order 3 belts?", True), ("Could you order?", True)],
)
def test_a_request_to_the_reader_is_checked_against_the_instruction(model, draft, is_flagged):
    model.says["ask her"] = [draft]
    last = model.write("e-mail to Jo, and ask her to order 2 belts", REPAIRS).sentences[-1]
    assert "order 2 belts" in last.text
    assert bool(last.flag) == is_flagged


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
        ("summary", ["a"], {"since": "2026-06-05", "until": "2026-06-01"}, "is after until"),
        ("summary", SCOUTING, {"since": "2027-01-01"}, "none of the notes"),
    ],
)
def test_bad_input_is_named(model, instruction, notes, options, cause):
    with pytest.raises(edgespec.InputError, match=cause):
        model.write(instruction, notes, **options)


def test_a_model_of_random_weights_gets_nothing_of_its_own_into_the_text(load, tiny):
    result = edgespec.write_up(load(tiny(context=4096)), "handover", ["room 12 window needs 2 screws"])
    assert "needs 2 screws" in section(result, "Still open")
