"""All that a note says reaches its record, with a scripted verifier. The notes are invented."""

import datetime
import json
import re
from pathlib import Path

import pytest
from scripted import drafted, findings, flagged, read

from edgespec.reports import wording
from edgespec.reports.alerts import choice_named
from edgespec.reports.extraction.given import given_values
from edgespec.reports.template_file import load_template

ROOT = Path(__file__).parents[2]
EQUIPMENT, INCIDENT = "equipment-inspection", "incident"
THURSDAY = datetime.date(2026, 6, 11)


@pytest.fixture
def trees(tmp_path):
    path = tmp_path / "trees.toml"
    path.write_text(
        """
        format = 1
        title = "Tree survey"
        subject = "surveying trees"
        fields.date = { type = "date" }
        fields.next_visit = { type = "date", question = "When is the next visit due?" }
        fields.plot = { type = "name", cues = ["plot"], required = true }
        fields.mulch = { type = "number", units = ["mm", "cm"], cues = ["bark"], alert_below = 100 }
        fields.weight = { type = "number", units = ["kg"] }
        fields.risk = { type = "choice", choices = ["low", "high"], alert_on = ["high"] }
        fields.staked = { type = "boolean", codes = { 1 = "yes", 2 = "no", 99 = "" } }
        [findings]
        key = "pest"
        choices = ["shield bug", "ash dieback"]
        units = ["adults", "cm", "mm"]
        thresholds = [{ pest = "shield bug", unit = "adults", at_least = 4 }, { pest = "ash dieback" }]
        """
    )
    return path


@pytest.mark.parametrize(
    ("note", "vines", "found"),
    [
        ("blk 9 Merlot, powdery mildew on 4 vines", None, [("powdery mildew", 4, "vines", None)]),
        ("block 12 mealybug on 4 vines", None, [("mealybug", 4, "vines", None)]),
        (
            "Some powdery mildew, 3 vines mealybug",
            None,
            [("powdery mildew", *[None] * 3), ("mealybug", 3, "vines", None)],
        ),
        ("twenty vines found mealybugs on five of them", 20, [("mealybug", 5, "vines", 25)]),
        ("checked 3 traps, thrips 1/2 per leaf", None, [("thrips", 0.5, "per leaf", None)]),
        ("Araña roja en 10 hojas", None, [("spider mite", 10, "leaves", None)]),
    ],
)
def test_a_count_is_its_own_things_and_no_sample(note, vines, found):
    report = read(note)
    assert (report.record["vines_checked"], findings(report, "count", "unit", "percent")) == (vines, found)


def test_the_model_adds_what_no_list_has_and_what_it_disowns_is_left_out():
    note = "pear psylla on 4 vines, dusty"
    report = read(note, List="pear psylla, dusty", psylla="yes", dusty="no")
    assert (findings(report, "name", "count"), report.flags) == ([("other", "pear psylla", 4)], [])
    assert (report.record["vines_checked"], report.record["other_remarks"]) == (None, ["dusty"])
    assert findings(read("no sawfly yet", List="sawfly", sawfly="yes")) == [("other", "absent", None)]


def test_a_template_needs_only_its_fields(tmp_path):
    path = tmp_path / "fence.toml"
    path.write_text(re.search(r"```toml\n(.*?)```", (ROOT / "docs/guide/templates.md").read_text("utf-8"), re.S)[1])
    report = read("paddock 6, walked 40 posts, wire sagging on 4 posts", path, List="wire sagging")
    assert (report.record["paddock"], report.record["posts_checked"]) == ("6", 40)
    assert findings(report, "name", "status") == [("other", "wire sagging", "present")]
    assert read("rot in 4 posts", path, List="rot in 4 posts", many="4").record["posts_checked"] is None


def test_a_note_of_which_nothing_was_read_is_flagged():
    assert flagged(read("OFM 14 in the north trap")) == {"findings"}


def test_the_models_word_alone_raises_no_alert():
    report = read("His fingers were crushed in the rollers", INCIDENT, die="yes")
    assert (report.record["fatal"], flagged(report)) == (None, {"fatal"})


def test_several_blocks_are_parts():
    report = read("4 May 2026. block 3: mealybug on 4 vines. block 5: LH 20/leaf, no mealybug. block 9 clean")
    assert [(part.record["block"], part.record["date"], findings(part)) for part in report.split()] == [
        ("3", "2026-05-04", [("mealybug", "present", 4)]),
        ("5", "2026-05-04", [("leafhopper", "present", 20), ("mealybug", "absent", None)]),
        ("9", "2026-05-04", []),
    ]
    assert [report.record[key] for key in ("date", "block", "findings")] == ["2026-05-04", None, []]
    assert wording.alerts_of(report) == ["Block 5. Leafhopper: reaches the threshold of 15 per leaf"]
    assert "## Block 9" in report.text
    assert [set(part) for part in report.as_json()["parts"]] == [{"record", "evidence", "flags"}] * 3


@pytest.mark.parametrize(
    ("note", "template", "names"),
    [
        ("mealybug in block 3, botrytis in block 5", "pest-scouting", ["3", "5"]),
        ("blocks 3, 4 and 6: no thrips", "pest-scouting", ["3", "4", "6"]),
        ("block 3 mealybug, spreading from block 4", "pest-scouting", []),
        ("block eight wait no block eighteen, no thrips", "pest-scouting", []),
        ("pump 1 leaking. pump 2 ok", EQUIPMENT, ["1", "2"]),
        ("tractor 7, serial 4410, leaking", EQUIPMENT, []),
    ],
)
def test_what_makes_a_part(note, template, names):
    report = read(note, template)
    assert [part.record[report.template.part_field.key] for part in report.parts] == names
    assert "parts" in report.as_json() if names else "parts" not in report.as_json()


def test_each_stage_is_a_finding():
    report = read("Leafhopper: 4 adults per leaf and 20 nymphs per leaf. Mealybug eggs but no adults")
    assert findings(report, "status", "count", "stage", "threshold") == [
        ("leafhopper", "present", 4, "adults", None),
        ("leafhopper", "present", 20, "nymphs", 15),
        ("mealybug", "present", None, "eggs", None),
    ]
    assert not report.flags


@pytest.mark.parametrize(
    ("note", "amount", "alert", "flag"),
    [
        ("Spider mites on 14 of 20 leaves", "14 of 20 leaves (70%)", True, False),
        ("Spider mites on 4 of 20 leaves", "4 of 20 leaves (20%)", False, False),
        ("mite incidence 70%", "70 percent", True, False),
        ("leafhopper nymphs per leaf: 22", "22 per leaf", True, False),
        ("LH 22 nymphs on each leaf", "22 per leaf", True, False),
        ("LH nymphs 10-15/leaf", "10 to 15 per leaf", True, False),
        ("LH <15 per leaf", "under 15 per leaf", False, False),
        ("LH well under 15 per leaf", "under 15 per leaf", False, False),
        ("LH 20+ per leaf", "at least 20 per leaf", True, False),
        ("LH more than 10 per leaf", "over 10 per leaf", False, True),
        ("LH 120 nymphs", "120 nymphs", False, True),
        ("mites 30 per leaf", "30 per leaf", False, True),
    ],
)
def test_no_alert_is_missed_or_invented(note, amount, alert, flag):
    report = read(note)
    assert wording.finding_amount(report.template, report.record["findings"][0]) == amount
    assert (bool(wording.alerts_of(report)), bool(report.flags)) == (alert, flag)


@pytest.mark.parametrize(
    ("note", "status"),
    [("powdery mildew not fully cleared", "present"), ("row 35 clean for PM", "absent"), ("PM not gone", "present")],
)
def test_a_plain_status_has_no_flag(note, status):
    report = read(note)
    assert (findings(report), report.flags, report.record["actions"]) == ([("powdery mildew", status, None)], [], [])


def test_a_bare_code_is_a_name_if_the_model_agrees():
    assert read("B4F2 row 12, no thrips", block="B4F2").record["block"] == "B4F2"


def test_a_treatment_is_an_action_and_its_target_no_finding():
    note = "sprayed wettable sulfur at 5 lb/acre, re-entry 24 hours"
    assert read(note).record["actions"] == [{"quote": note, "rate": "5 lb/acre", "interval": "re-entry 24 hours"}]
    report = read("Sprayed for botrytis as a preventive")
    assert (findings(report), len(report.record["actions"])) == ([], 1)
    planned = read("will spray for mites, gate is sticking").record
    assert (planned["findings"], planned["actions"]) == ([], [])
    assert planned["other_remarks"] == ["will spray for mites, gate is sticking"]
    assert read("hung pheromone ties", repair="hung pheromone").record["actions"][0]["quote"] == "hung pheromone ties"


def test_severity_and_part_are_quoted():
    assert findings(read("mealybug all over the block, vines dying"), "severity") == [
        ("mealybug", "all over the block, vines dying")
    ]
    report = read("oil filter leaking, replaced seal", EQUIPMENT, has="oil filter")
    assert report.prose["summary"] == "Faults: leak (part: oil filter). Action: “replaced seal”."


@pytest.mark.parametrize(
    ("words", "day"),
    [("today", 11), ("yesterday", 10), ("last Tuesday", 9), ("last Thursday", 4), ("3 days ago", 8), ("June 2", 2)],
)
def test_a_day_is_counted_from_the_day_of_writing(words, day):
    note = f"{words}, blk 4, no thrips"
    known, unknown = read(note, today=THURSDAY), read(note)
    assert (known.record["date"], known.flags) == (f"2026-06-{day:02}", [])
    assert (unknown.record["date"], flagged(unknown)) == (None, {"date"})


def test_the_day_of_something_else_is_not_the_visits():
    assert read("blk 4, no thrips. Heavy rain yesterday", today=THURSDAY).record["date"] is None
    report = read("He slipped and was taken to the ER. He saw his own doctor on 9 March 2026.", INCIDENT)
    assert (report.record["date"], report.record["hospitalized"], report.flags) == (None, True, [])


@pytest.mark.parametrize(
    ("note", "today", "dates"),
    [
        ("plot 2, recheck in 4 weeks", THURSDAY, [None, "2026-07-09"]),
        ("31 Jan 2026 plot 2, recheck in a month", None, ["2026-01-31", "2026-02-28"]),
        ("plot 2, 3 May 2026", None, ["2026-05-03", None]),
        ("plot 2, next visit 3 May 2026", None, [None, "2026-05-03"]),
    ],
)
def test_two_date_fields(trees, note, today, dates):
    report = read(note, trees, today)
    assert ([report.record["date"], report.record["next_visit"]], report.flags) == (dates, [])


def test_units_are_converted(trees):
    assert read("plot 1 bark 35 cm deep", trees).record["mulch"] == 350
    record = read("plot 1, bark 2 inches deep, 10 lb", trees).record
    assert (record["mulch"], record["weight"]) == (50.8, 4.53592)
    assert given_values(load_template(trees), {"mulch": "2 in"}).record == {"mulch": 50.8}


def test_alerts_on_a_count_a_choice_and_presence_and_a_required_field(trees):
    report = read("shield bugs adults [4], ash dieback. Risk high", trees)
    assert wording.alerts_of(report) == [
        "Risk: high",
        "Shield bug: reaches the threshold of 4 adults",
        "Ash dieback: is present",
    ]
    assert flagged(report) == {"plot"}
    assert not wording.alerts_of(read("plot 1, no ash dieback, risk low", trees))


@pytest.mark.parametrize(
    ("cell", "value", "flag"),
    [
        *((cell, True, False) for cell in (1, "1,00", "1.0E+00")),
        *((cell, False, False) for cell in (2, "2.00")),
        *((cell, None, False) for cell in (99, "9,900E+01")),
        *((cell, None, True) for cell in (7, "1,5", "1,000", "1.0E+01")),
    ],
)
def test_a_columns_codes_are_mapped_or_flagged(trees, cell, value, flag):
    found = given_values(load_template(trees), {"staked": cell})
    assert (found.record["staked"], bool(found.flags)) == (value, flag)


def test_a_code_for_a_missing_answer_is_no_value():
    found = given_values(load_template(INCIDENT), {"hospitalized": 2, "days_lost": -9})
    assert (set(found.record.values()), len(found.flags)) == ({None}, 2)


def test_instructions_are_whole_sentences_and_all_of_them():
    first, second = "Nobody on the picking crew or the pruning crew should enter this block before Friday", "Recheck 7d"
    assert read(f"No PM. {first}. Thrips 2/leaf. {second}.").record["follow_up"] == f"{first}. {second}"


@pytest.mark.parametrize(
    ("note", "key", "value"),
    [
        ("He was sprayed with hot fluid", "findings", []),
        ("She crashed the quad", "findings", []),
        ("He was found unconscious and later died", "findings", []),
        ("He was found unconscious and later died", "fatal", True),
        ("Nobody died", "fatal", False),
        ("He cut his thumb", "fatal", None),
        ("A bar fell from the roof, striking him", "event", "struck by an object"),
        ("He came back in the back of the truck", "body_part", None),
        ("He hurt his back", "body_part", "back"),
    ],
)
def test_incidents(note, key, value):
    assert read(note, INCIDENT).record[key] == value


def test_a_place_is_no_part_of_the_body():
    report = read("He has a burn on the left upper arm", INCIDENT, place="upper arm, left upper, left", object="arm")
    assert (report.record["location"], report.record["source"], report.flags) == (None, None, [])


@pytest.mark.parametrize(
    ("note", "hours", "flag"),
    [
        ("forklift FL-2, meter 880.5 h", 880.5, False),
        ("tractor 7, 3,410 hours", 3410, False),
        ("generator 2, 12.450 hours", 12.45, True),
        ("Der Generator ist bei 12.450 Stunden", 12450, False),
    ],
)
def test_hours(note, hours, flag):
    report = read(note, EQUIPMENT)
    assert (report.record["hours_run"], "hours_run" in flagged(report)) == (hours, flag)


def test_a_machines_number_cannot_become_its_hours():
    note, good = "tractor 7, 3,410 hours", "Tractor 7 was inspected at 3410 hours."
    assert drafted(note, good, template=EQUIPMENT) == good
    for bad in ("A tractor with 7 hours was inspected.", "Tractor 3410 was inspected."):
        assert drafted(note, bad, template=EQUIPMENT).startswith("Kind of equipment: tractor.")
    assert read(f"{note}, will not start", EQUIPMENT).record["working"] is False


def test_columns_keep_their_headers_out_and_a_passed_check_is_no_fault():
    report = read("PROBLEM: #2 PUMP PRESSURE LOW.\nACTION: REPLACED FILTER, LEAK CK GOOD.", EQUIPMENT)
    assert findings(report, "status") == [("low output", "present"), ("leak", "absent")]
    assert report.record["actions"][0]["quote"] == "REPLACED FILTER"
    assert "PROBLEM" not in json.dumps(report.record)


def test_a_fault_in_any_words_keeps_its_subject_and_its_not():
    report = read("Brush not spinning. Switch ok.", EQUIPMENT, List="spinning, Switch")
    assert findings(report, "name", "status") == [("other", "Brush not spinning", "present")]


LANGUAGES = ROOT / "tools/eval/data/languages-tuning.jsonl"


@pytest.mark.parametrize(
    "row", [*map(json.loads, LANGUAGES.read_text("utf-8").splitlines())], ids=lambda row: row["id"]
)
def test_other_languages_give_the_same_record_in_their_own_words(row):
    report, wanted = read(row["note"]), row["record"]
    assert all(report.record[key] == wanted[key] for key in ("date", "block", "variety", "vines_checked"))
    listed = [(one["pest"], one["status"], one["count"]) for one in wanted["findings"] if one["pest"] != "other"]
    assert [one for one in findings(report) if one[0] != "other"] == listed
    assert all(words in row["note"] for words in report.evidence.values())


def test_the_model_translates_the_words_that_a_template_lacks(trees):
    report = read("Auf der Parzelle 4 sind keine Wanzen", trees, List="Wanzen", Parzelle="plot", Wanzen="shield bug")
    assert (report.record["plot"], findings(report, "name", "status")) == ("4", [("shield bug", "Wanzen", "absent")])


def test_a_typed_name_is_matched_as_in_a_note():
    listed = load_template("pest-scouting").findings
    names = ("leafhoppers", "Spider mites", "VMB", "mealybug destroyer", "mildew")
    assert [choice_named(listed, name) for name in names] == ["leafhopper", "spider mite", "mealybug", "other", "other"]
