"""From notes to records, with a scripted verifier. The notes are invented."""

import datetime
import json
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import ScriptedQuestions, findings, flagged, marked, read

from edgespec import InputError
from edgespec.reports.extraction.given import given_values
from edgespec.reports.extraction.subject import check_subject
from edgespec.reports.template_file import load_template

ROOT = Path(__file__).parents[2]
HIVES = ROOT / "docs/examples/hive-inspection.toml"


def test_each_value_carries_its_words_and_the_rest_is_null():
    found = read("blk 7, 20 vines. LH 17/lf. VMB on 3 vines. No PM. Didn't look for thrips.")
    assert found.record["date"] is found.record["variety"] is None
    assert findings(found) == [
        ("leafhopper", "present", 17),
        ("mealybug", "present", 3),
        ("powdery mildew", "absent", None),
    ]
    assert found.record["not_checked"] == ["thrips"]
    cited = [found.evidence[path] for path in ("block", "vines_checked", "findings.1.count", "findings.2.status")]
    assert cited == ["blk 7", "20 vines", "VMB on 3 vines", "No PM"]
    assert "date" not in found.evidence
    assert not found.flags


def test_percentages_and_thresholds_are_worked_out_in_code():
    entries = read("30 vines. LH 15/lf. VMB on 4 vines. Botrytis on 4 clusters. Mites 49% of leaves").record["findings"]
    assert [(entry["percent"], entry["threshold"]) for entry in entries] == [
        (None, 15),
        (13.3, None),
        (None, None),
        (None, None),
    ]


def test_a_count_above_the_sample_is_flagged_and_gives_no_percentage():
    found = read("checked 10 vines. VMB on 30 vines")
    assert found.record["findings"][0]["percent"] is None
    assert {"vines_checked", "findings.0.count"} <= flagged(found)


@pytest.mark.parametrize(
    ("note", "vines", "count"),
    [
        ("botrytis on 7 clusters out of 100. 25 vines", 25, 7),
        ("mealybug on 9 of the 35 vines", 35, 9),
        ("did twelve no sorry fifteen vines thrips on four leaves make that five", 15, 5),
        ("n=40. mites down from 24 per leaf to 3 per leaf", 40, 3),
        ("GWSS 4 adults (last wk 9), rows 14-19, 97°F at 2:30 PM", None, 4),
        ("five adult sharpshooters on 25 vines", 25, 5),
        ("2 rows x 10 vines = 20 vines. LH 22/leaf", 20, 22),
    ],
)
def test_numbers_go_to_the_right_values(note, vines, count):
    found = read(note)
    assert (found.record["vines_checked"], [entry[2] for entry in findings(found)]) == (vines, [count])


@pytest.mark.parametrize(
    ("note", "statuses"),
    [
        ("neither downy nor powdery mildew was present", "absent absent"),
        ("no thrips, mites or mealybug", "absent absent absent"),
        ("no thrips, mites on the edge", "absent present"),
        ("thrips yes no mites", "present absent"),
        ("thrips 0 mites 3", "absent present"),
        ("thrips?? looked, nope. mealybug I'll do next time", "absent"),
        ("mealybug destroyers and predatory mites everywhere", ""),
        ("I thought I had mealybug on one trunk but it's fluff so no mealybug", "absent"),
        ("all clear for mites, thrips and mealybug", "absent absent absent"),
        ("Looked for thrips and mites, and saw none of them. It is near bloom.", "absent absent"),
        ("some thrips but nothing to worry about", "present"),
        ("six had powdery and none had downy", "present absent"),
        ("bot. none | thrips: \u2717", "absent absent"),
        ("didn't get a chance to look for mites, and the block will be checked for thrips", ""),
    ],
)
def test_present_absent_and_not_checked_differ(note, statuses):
    assert [entry[1] for entry in findings(read(note))] == statuses.split()


@pytest.mark.parametrize(
    ("note", "block"),
    [
        ("walked the Old Barn block today", "Old Barn"),
        ("block forty five no forty six merlot", "46"),
        ("BLK 6E RIESLING", "6E"),
        ("Blk Mesa-2, 20 vines", "Mesa-2"),
    ],
)
def test_names_are_kept_as_written(note, block):
    assert read(note).record["block"] == block


def test_the_verifier_finds_a_name_that_the_template_does_not_know():
    note = "block 4 pecorino twenty vines"
    assert read(note, variety="pecorino").record["variety"] == "pecorino"
    assert read(note).record["variety"] is None


def test_the_verifier_settles_a_close_call_and_its_dissent_is_flagged():
    note = "None of the wounds has developed botrytis"
    assert findings(read(note, found="no")) == [("botrytis", "absent", None)]
    assert "findings.0.status" in flagged(read("thrips next door", found="no"))
    assert not flagged(read("thrips next door", found="yes"))


@pytest.mark.parametrize(
    ("note", "opinions", "path"),
    [
        ("3/4/2025 no thrips", {}, "date"),
        ("June 12, no thrips", {}, "date"),
        ("possibly thrips", {"found": "yes"}, "findings.0.status"),
        ("mealybug 6 vines. or 8? went back, its 8", {}, "findings.0.count"),
        ("some mildew about", {}, "findings.0.pest"),
        ("no thrips. Birds pecked 40 clusters", {}, "findings"),
    ],
)
def test_doubts_are_flagged(note, opinions, path):
    assert path in flagged(read(note, **opinions))


def test_a_later_visit_is_not_this_one():
    assert read("Next visit 2025-07-15. Today 2025-07-01, no PM").record["date"] == "2025-07-01"


def test_another_trade_needs_only_a_template():
    found = read("Marsh yard, hive 12, 4 May 2026. Gentle. Brood on 2 of 11 frames, no queen. varroa 4%. No AFB", HIVES)
    assert list(found.record.values())[:6] == ["2026-05-04", "Marsh", "12", 2, False, "calm"]
    assert findings(found) == [("varroa", "present", 4), ("american foulbrood", "absent", None)]


def test_an_incident_has_no_counts_and_a_height_is_no_part_of_the_body():
    found = read("Two guards fell 4 feet, fracturing a wrist. Nobody was hospitalized", "incident", hospital="no")
    assert [found.record[key] for key in ("event", "body_part", "hospitalized")] == ["fall", "wrist", False]
    assert findings(found) == [("fracture", "present", None)]


def test_no_trade_lives_in_the_code():
    sources = [*(ROOT / "edgespec/reports").glob("[lde]*/*.py")]
    assert len(sources) > 10
    assert not [path for path in sources if re.search(r"(?i)\b(vine|grape|mildew|mealy|hive)", path.read_text())]


def test_given_values_are_used_as_they_are_or_flagged():
    cells = {"date": datetime.datetime(2025, 6, 1, 9), "block": ("Blk", 7.0), "vines_checked": "lots", "variety": None}
    found = given_values(load_template("pest-scouting"), cells)
    assert found.record == {"date": "2025-06-01", "block": "7", "vines_checked": None}
    assert (found.evidence["block"], flagged(found)) == ("column Blk: 7", {"vines_checked"})
    with pytest.raises(InputError, match="no field 'colour'"):
        given_values(load_template("pest-scouting"), {"colour": "red"})


def test_only_text_that_is_plainly_about_something_else_is_refused():
    check_subject(marked("Heavy rain cut the visit short"), ScriptedQuestions({"about": "no", "kind": "work note"}))
    with pytest.raises(InputError, match="--force"):
        check_subject(marked("Pump 3 noisy and leaking"), ScriptedQuestions({"about": "no", "kind": "work note"}))
    questions = ScriptedQuestions({"about": "no", "kind": "recipe"})
    check_subject(marked("blk 7, 20 vines, no thrips"), questions)
    assert not questions.asked
    with pytest.raises(InputError, match="doesn't seem to be about checking a vineyard"):
        check_subject(marked("Melt a block of butter and add two eggs."), questions)


NOTES = [json.loads(line)["note"] for line in (ROOT / "tools/eval/data/scouting.jsonl").read_text("utf-8").splitlines()]
PIECES = sorted({piece for note in NOTES for piece in note.split(" ")}) + list("*?/-.,()\n'²½٣\u0301")


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=25), st.sampled_from([" ", ""]))
def test_any_jumble_is_read_and_every_citation_is_from_the_note(pieces, space):
    note = space.join(pieces)
    found = read(note)
    assert all(words and words in note for words in found.evidence.values())
    found = found.split()[0]
    values = {key for key, value in found.record.items() if value is not None and not isinstance(value, list)}
    assert values <= found.evidence.keys()
