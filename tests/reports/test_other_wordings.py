"""Each kind of misreading, in further wordings, with a scripted verifier. The notes are invented."""

import datetime

import pytest
from scripted import findings, flagged, read

from edgespec.reports import wording

EQUIPMENT, INCIDENT = "equipment-inspection", "incident"


@pytest.mark.parametrize(
    ("note", "vines", "counts"),
    [
        ("PM 2 vines mealybug 3 vines", None, [(2, None), (3, None)]),
        ("2 vines PM 3 vines mealybug", None, [(2, None), (3, None)]),
        ("thrips and 3 vines mealybug", None, [(None, None), (3, None)]),
        ("6 vines with mealybug, nothing else", None, [(6, None)]),
        ("checked thirty vines, six had mealybug", 30, [(6, 20)]),
        ("mites on 12 leaves out of 20", None, [(12, 60)]),
        ("20 leaves checked, 14 with mites", None, [(14, 70)]),
    ],
)
def test_counts_and_what_they_are_a_share_of(note, vines, counts):
    report = read(note)
    assert (report.record["vines_checked"], [one[1:] for one in findings(report, "count", "percent")]) == (
        vines,
        counts,
    )
    assert not report.flags


@pytest.mark.parametrize("note", ["LH not yet 15 per leaf", "LH nowhere near 15 per leaf", "LH never above 15/leaf"])
def test_a_limit_that_was_not_reached_raises_no_alert(note):
    assert not wording.alerts_of(read(note))


def test_a_share_in_words_is_flagged_where_there_is_a_threshold():
    assert flagged(read("mites on half the leaves")) == {"findings.0.count"}
    assert not flagged(read("thrips on half the leaves"))


@pytest.mark.parametrize(
    ("note", "statuses"),
    [
        ("mealybug has cleared up", ["absent"]),
        ("PM-free so far", ["absent"]),
        ("mites are no better", ["present"]),
        ("PM is not under control", ["present"]),
        ("Botrytis spray applied at 2 L/ha", []),
        ("Watch out for botrytis next week", []),
        ("risk of downy mildew, none seen yet", ["absent"]),
    ],
)
def test_statuses(note, statuses):
    assert [one[1] for one in findings(read(note))] == statuses


def test_a_unit_or_a_name_that_the_template_lacks_is_kept_whole():
    assert findings(read("aphids on 6 trees"), "count", "unit") == [("other", 6, "trees")]
    assert findings(read("silver leaf on a plum", List="silver leaf", silver="yes"), "name") == [
        ("other", "silver leaf")
    ]


@pytest.mark.parametrize("note", ["thrips on card 2", "thrips, threw out 12"])
def test_a_bare_number_that_may_be_something_else_is_flagged(note):
    assert "findings.0.count" in flagged(read(note, count=note.split()[-1]))


def test_codes_that_open_sentences_are_parts():
    report = read("B3: thrips on 2 shoots. B4: no thrips")
    assert [(part.record["block"], findings(part)[0][1]) for part in report.split()] == [
        ("B3", "present"),
        ("B4", "absent"),
    ]
    assert all(flagged(part) == {"block"} for part in read("R3: thrips. R4: no thrips").split())


@pytest.mark.parametrize(
    ("note", "day"), [("scouted on Fri, no thrips", "2026-06-05"), ("Sun scorch, no thrips", None)]
)
def test_a_weekday_cut_short(note, day):
    assert read(note, today=datetime.date(2026, 6, 11)).record["date"] == day


@pytest.mark.parametrize(
    ("note", "key", "value"),
    [
        ("The battery was dead so he lifted it out", "fatal", None),
        ("He killed the engine and stepped down", "fatal", None),
        ("A dead limb landed on his shoulder", "fatal", None),
        ("His hand was caught between the dies", "fatal", None),
        ("A near fatal fall from the roof", "fatal", False),
        ("The worker was killed", "fatal", True),
        ("The wrench slipped and he swore", "event", None),
        ("A pallet fell and he tripped", "event", "fall"),
        ("He broke the window", "findings", []),
        ("The broken pallet gave way", "findings", []),
        ("He admitted he had no gloves", "hospitalized", None),
    ],
)
def test_what_is_said_of_a_thing_did_not_befall_a_person(note, key, value):
    assert read(note, INCIDENT, person="thing").record[key] == value


def test_what_befell_a_thing_is_no_injury():
    assert findings(read("A bar fell from the roof", INCIDENT, person="thing", List="a bar fell, A bar fell")) == []


def test_the_model_says_who_is_a_person():
    record = read("A roofer fell and died", INCIDENT, person="person").record
    assert (record["event"], record["fatal"]) == ("fall", True)
    assert findings(read("She broke the left wrist", INCIDENT, person="thing")) == [("fracture", "present", None)]


@pytest.mark.parametrize(
    ("note", "key", "value"),
    [
        ("pump 4 down for 3 hours", "hours_run", None),
        ("#2 pump leaking", "asset", "2"),
        ("Loader 3 hrs 2210.4", "hours_run", 2210.4),
        ("excavator EX-04 out of service", "working", False),
        ("pump 2: run new aerial cable", "working", None),
        ("leaking, won't start", "working", False),
    ],
)
def test_machines(note, key, value):
    report = read(note, EQUIPMENT)
    assert (report.record[key], report.flags) == (value, [])


def test_a_part_that_was_only_worked_on_is_no_fault():
    assert findings(read("replace timing sensor", EQUIPMENT, List="timing sensor")) == []
    assert findings(read("replace blown fuse", EQUIPMENT, List="blown fuse"), "name") == [("other", "blown fuse")]


@pytest.mark.parametrize(
    "note",
    [
        "Bomba 3 con fuga de aceite, no arranca",
        "Pompe 3 : fuite d'huile, ne démarre pas",
        "Pumpe 3 undicht, läuft nicht",
        "Pompa 3 perde olio, non parte",
        "Bomba 3 com vazamento, não liga",
    ],
)
def test_a_machine_in_other_languages(note):
    report = read(note, EQUIPMENT)
    assert [report.record[key] for key in ("equipment", "asset", "working")] == ["pump", "3", False]
    assert findings(report) == [("leak", "present", None)]


@pytest.mark.parametrize(
    "note",
    [
        "El trabajador se cayó y se fracturó la muñeca",
        "L'ouvrier est tombé et s'est fracturé le poignet",
        "Der Arbeiter ist gestürzt und hat sich das Handgelenk gebrochen",
        "L'operaio è caduto e si è fratturato il polso",
        "O trabalhador caiu e fraturou o pulso",
    ],
)
def test_an_incident_in_other_languages(note):
    report = read(note, INCIDENT)
    assert (report.record["event"], report.record["body_part"]) == ("fall", "wrist")
    assert findings(report) == [("fracture", "present", None)]
    assert report.evidence["body_part"] in note


def test_each_measure_and_grade_goes_to_the_field_that_it_stands_beside(tmp_path):
    path = tmp_path / "trees.toml"
    path.write_text(
        """
        format = 1
        title = "Tree survey"
        subject = "surveying trees"
        fields.mulch = { type = "number", units = ["mm"] }
        fields.height = { type = "number", units = ["m"] }
        fields.risk = { type = "choice", choices = ["low", "high"], alert_on = ["high"] }
        """
    )
    record = read("height 450 cm, 2 m from the kerb", path).record
    assert (record["mulch"], record["height"]) == (None, 4.5)
    assert read("30 ft high, low risk", path).record["risk"] == "low"
