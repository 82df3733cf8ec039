"""Notes that drop their small words, or speak of what might be, with a scripted verifier. They are invented."""

import datetime

import pytest
from scripted import ScriptedQuestions, findings, flagged, read

from edgespec.reports import wording

EQUIPMENT, INCIDENT = "equipment-inspection", "incident"
THURSDAY = datetime.date(2026, 6, 18)


@pytest.fixture
def cold_store(tmp_path):
    path = tmp_path / "cold.toml"
    path.write_text(
        """format = 1
        title = "Cold store"
        subject = "checking a cold store"
        fields.room = { type = "name" }
        fields.temperature = { type = "number", units = ["C", "F"], alert_above = 4 }
        fields.pallets_checked = { type = "integer", units = ["pallets"] }
        [findings]
        key = "problem"
        share_of = "pallets_checked"
        units = ["pallets"]
        choices.mould = ["mouldy"]
        thresholds = [{ problem = "mould", unit = "pallets", at_least = 2 }]"""
    )
    return path


@pytest.mark.parametrize(
    ("note", "count"),
    [
        ("If mites go over 50% of leaves we spray. Mites now on 3 of 25 leaves.", 3),
        ("LH 4 per leaf, no action unless LH reach 20 per leaf", 4),
        ("saw some LH, spray if LH hit 20 per leaf", None),
    ],
)
def test_what_is_only_supposed_is_no_count_and_no_action(note, count):
    report = read(note)
    assert findings(report, "count")[0][1] == count
    assert not wording.alerts_of(report) and not report.record["actions"]


@pytest.mark.parametrize("note", ["went to see if LH were bad and got 20 per leaf", "if it rains, LH 20 per leaf"])
def test_another_if_hides_no_alert(note):
    assert wording.alerts_of(read(note))


def test_a_supposed_count_is_flagged_where_there_is_no_other():
    assert "findings.0.count" in flagged(read("if I recall right LH were 20 per leaf"))


def test_a_day_leaves_the_word_before_it_to_its_field():
    assert read("he fell off a ladder yesterday", INCIDENT, THURSDAY, object="ladder").record["source"] == "ladder"


@pytest.mark.parametrize(
    ("note", "is_fatal"),
    [
        ("He wiped soap off the wire coming from the die. He cut his hand.", False),
        ("Finger crushed between the dies.", False),
        ("cut his thumb while changing dies", False),
        ("die cutter caught his hand, moved him to die storage", False),
        ("Worker dies after a fall.", True),
        ("Fell from the roof, dies in hospital", True),
        ("He fell, and would later die.", True),
        ("He was crushed by a die and died.", True),
    ],
)
def test_a_die_is_no_death(note, is_fatal):
    assert bool(read(note, INCIDENT).record["fatal"]) is is_fatal


def test_a_word_of_death_with_no_subject_is_put_to_the_model():
    assert not wording.alerts_of(read("splashed in the eye. dead battery on the alarm", INCIDENT, die="no"))
    assert read("Killed outright by a beam", INCIDENT, die="yes").record["fatal"] is True
    assert read("Died shortly after the fall", INCIDENT, die="no").record["fatal"] is True


@pytest.mark.parametrize(
    ("note", "injuries"),
    [
        ("slipped, twisted ankle", ["sprain or strain"]),
        ("cut left hand on a tin", ["laceration"]),
        ("hit by the cutting head", []),
        ("hit while he cut back the hedge", []),
    ],
)
def test_an_injury_needs_no_owner(note, injuries):
    assert [one[0] for one in findings(read(note, INCIDENT))] == injuries


@pytest.mark.parametrize(
    ("note", "fact"), [("in the shed Ana caught her thumb", "shed"), ("He fell, fracturing his wrist and elbow", "and")]
)
def test_words_beside_a_value_are_not_lost(note, fact):
    assert fact in " ".join(read(note, INCIDENT).record["other_remarks"])


def test_an_injury_that_may_be_a_things_is_flagged():
    assert "findings.0.injury" in flagged(read("slipped on broken tile", INCIDENT))
    assert not flagged(read("slipped, broke big toe", INCIDENT))


def test_a_fault_leaves_the_tag_and_the_day_to_their_fields():
    report = read("pump P-2 wouldnt prime yesterday", EQUIPMENT, THURSDAY, List="wouldnt prime")
    assert (report.record["asset"], report.record["date"]) == ("P-2", "2026-06-17")
    assert findings(report, "name") == [("other", "wouldnt prime")]


def test_a_fault_keeps_its_last_word():
    assert findings(read("front tyre bald", EQUIPMENT, List="front tyre"), "name") == [("other", "front tyre bald")]


def test_a_check_and_a_reading_are_no_faults():
    note = "Kompressor K3 geprüft, 1.250 Betriebsstunden. Läuft wieder."
    report = read(note, EQUIPMENT, List="compressor K3 checked, 1.250 hours")
    assert (report.record["asset"], report.record["hours_run"], findings(report)) == ("K3", 1250, [])


def test_the_machine_is_no_part_of_itself():
    assert findings(read("sprayer 1: nozzles blocked", EQUIPMENT, part="sprayer, nozzles"), "part") == [
        ("blockage", "nozzles")
    ]


def test_the_form_of_a_common_verb_is_no_misspelling(monkeypatch):
    monkeypatch.setattr(ScriptedQuestions, "is_common_word", lambda _, word: word in ("swap", "snap"))
    assert not findings(read("swapped the belt", EQUIPMENT))
    assert findings(read("belt snaped", EQUIPMENT), "name") == [("broken part", "snaped")]


def test_a_name_close_to_a_listed_translation_raises_its_alert():
    report = read("Ayer en la parcela 8, Cicadelas 20 ninfas por hoja.", List="Cicadelas")
    assert findings(report, "count") == [("leafhopper", 20)] and wording.alerts_of(report)


def test_a_thing_may_stand_inside_its_share(cold_store):
    report = read("cold room B. 3 pallets mouldy out of 40", cold_store)
    assert (report.record["room"], report.record["pallets_checked"]) == ("B", 40)
    assert findings(report, "count", "percent") == [("mould", 3, 7.5)] and wording.alerts_of(report)


@pytest.mark.parametrize(
    ("note", "is_flagged"),
    [
        ("was 9 C, 3 C now", True),
        ("was 48 F, 3 C now", True),
        ("was 38 F, 3 C now", False),
        ("was 9 C, 8 C now", False),
    ],
)
def test_an_earlier_reading_past_the_limit_is_flagged(cold_store, note, is_flagged):
    assert ("temperature" in flagged(read(f"room 1 {note}", cold_store))) == is_flagged


def test_a_guess_at_the_thing_is_flagged_though_it_has_a_count():
    assert flagged(read("possible botrytis on 2 vines")) == {"findings.0.status"}
    assert not flagged(read("botrytis on maybe 2 vines"))


def test_what_is_left_from_another_time_may_be_gone():
    assert findings(read("PM from last month is gone")) == [("powdery mildew", "absent", None)]


@pytest.mark.parametrize(("note", "day"), [("he fell mon morning", "2026-06-15"), ("he sat all morning", None)])
def test_a_time_of_day_shows_a_weekday_cut_short(note, day):
    assert read(note, INCIDENT, THURSDAY).record["date"] == day
