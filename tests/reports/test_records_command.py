"""`edgespec records`: listing, exporting, and merging reports and their corrections."""

import csv
import datetime
import itertools
import json
import os
import shutil
from pathlib import Path

import openpyxl
import pytest
from made_up_reports import HOSTILE
from office import (
    HEADER,
    MONDAY,
    TUESDAY,
    counts,
    edit_csv,
    edit_line,
    edit_sheet,
    libreoffice,
    read_csv,
    read_lines,
    write_csv,
)

from edgespec.reports.sources import table

from support.commands import finish, start

PARTS = ("p1", "2026-06-03", "", "block 3: mealybug on 4 vines, sprayed oil. block 5: no mealybug, skipped thrips", "")
AWKWARD = [
    (f"00{at}", "2026-06-13", text, f"{text}\nthrips on 2 vines;=1+1 _x000D_ 葡萄", text)
    for at, text in enumerate([*HOSTILE, "3-4", "007", "1.50", "TRUE", "NA 1", "12:30", "<r>x</r>", "-5", "1e5"])
]


@pytest.fixture
def saved(office):
    office.batch([*MONDAY, *TUESDAY, PARTS])
    office.run("records", "merge", "out")
    return office


def export(office, name, **options):
    office.run("records", "export", "--out", name, "--overwrite", **options)
    return name


@pytest.mark.parametrize(
    ("filters", "ids"),
    [
        ([], "a1 a2 b1 p1"),
        (["--since", "2026-06-02"], "b1 p1"),
        (["--since", "2026-06-02", "--until", "2026-06-02"], "b1"),
        (["--place", "block 7"], "a1 b1"),
        (["--place", "côte 9", "--place", "5"], "a2 p1"),
        (["--flagged"], "b1"),
        (["--alerts"], ""),
        (["--template", "incident"], ""),
    ],
)
def test_filters(saved, filters, ids):
    for source in ([], ["--from", "out"], ["--from", os.environ["EDGESPEC_HOME"]], ["--from", "out/records.csv"]):
        assert [line["id"] for line in saved.listed(*filters, *source)] == ids.split()


def test_a_list_names_each_report_and_needs_no_model_library(saved):
    code = "import sys; from edgespec.cli import main; main(); print({'onnxruntime', 'llama_cpp'} & {*sys.modules})"
    lines = finish(start("records", "list", entry=["-c", code])).out.splitlines()
    assert lines[2:] == [
        "2026-06-02  b1  Block 7 · 2026-06-02  (1 flag)",
        "2026-06-03  p1  Block 3, 5 · 2026-06-03",
        "set()",
    ]


def test_an_export_replaces_nothing_unasked(saved):
    Path("all.csv").write_text("mine")
    assert "--overwrite" in saved.run("records", "export", "--out", "all.csv", status=2).err
    assert "no such reports" in saved.run("records", "export", "--since", "2030-01-01", "--out", "a.pdf", status=2).err
    assert sorted(path.name for path in Path().glob("a*")) == ["all.csv"]


@pytest.mark.parametrize("name", ["all.csv", "all.xlsx", "all.jsonl", "pages"])
def test_an_export_holds_the_whole_reports(saved, name):
    saved.batch(AWKWARD)
    edit_csv("out/records.csv", "a1", {"mealybug count": "5"})
    saved.run("records", "merge", "out")
    result = saved.run("records", "merge", export(saved, name), home="other")
    assert (result.err, saved.listed(home="other")) == ("", saved.listed())
    assert "0 new, 0 updated" in saved.run("records", "merge", name).out


EDITS = {
    "a choice's column": ("csv", lambda at: edit_csv(at, "a2", {"leafhopper count": "16"})),
    "the list in a table": (
        "csv",
        lambda at: edit_csv(at, "a2", {"findings": read_csv(at)[1]["findings"].replace("4 per", "16 per")}),
    ),
    "a finding's row": ("xlsx", lambda at: edit_sheet(at, "Findings", {"pest": "leafhopper"}, {"count": 16})),
    "a line": ("jsonl", lambda at: edit_line(at, "a2", lambda line: line["record"]["findings"][0].update(count=16))),
    "search and replace": (
        "jsonl",
        lambda at: at.write_text(at.read_text().replace('"count": 4, "unit": "per', '"count": 16, "unit": "per')),
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_a_corrected_count_comes_back_and_all_else_follows(saved, edit):
    before, (form, change) = saved.listed(), EDITS[edit]
    change(Path(export(saved, f"all.{form}")))
    assert (
        "a2: Leafhopper: corrected from leafhopper present, 4 per leaf"
        in saved.run("records", "merge", f"all.{form}").out
    )
    line = saved.one("a2")
    assert (counts(line), [one["by"] for one in line["corrections"]]) == (
        {"leafhopper": 16, "weevil": 2},
        [f"all.{form}"],
    )
    assert ("16" in line["prose"]["summary"], saved.listed("--alerts")) == (True, [line])
    assert [one for one in saved.listed() if one != line] == [one for one in before if one["id"] != "a2"]
    page = Path(export(saved, "all.md")).read_text()
    assert ("1 report with corrections" in page, "corrected from leafhopper" in page) == (True, True)


@pytest.mark.parametrize(
    ("key", "cells", "change"),
    [
        ("a1", {"vines_checked": "30"}, "Vines examined: corrected from 20 vines"),
        ("a1", {"date": "13/06/2026"}, "Date of inspection: corrected from 2026-06-01"),
        ("a1", {"thrips count": "2"}, "Thrips: corrected from thrips absent"),
        ("a1", {"botrytis status": "Present"}, "Botrytis: added by hand"),
        ("a1", {"thrips status": ""}, "Thrips: removed, corrected from absent"),
        ("a1", {"not_checked": "Spider mites"}, "Not checked: added by hand"),
        ("a1", {"work order": "WO-9"}, "work order: corrected from WO-1"),
        ("a2", {"actions": "sprayed oil (rate: 2%)"}, "Actions: corrected from sprayed soap"),
        ("a2", {"findings": "leafhopper: present, 4 per leaf"}, "Weevil: removed, corrected from present, 2 vines"),
    ],
)
def test_any_value_of_a_table_can_be_corrected(saved, key, cells, change):
    edit_csv(export(saved, "all.csv"), key, cells)
    saved.run("records", "merge", "all.csv")
    (found,) = saved.one(key)["corrected"]
    assert found.startswith(change)
    assert change in next(row for row in read_csv(export(saved, "all.csv")) if row["id"] == key)["corrected"]


def test_parts_are_rows_and_each_can_be_corrected(saved):
    rows = [(row["block"], row["mealybug status"], row["actions"]) for row in read_csv(export(saved, "all.csv"))[3:]]
    assert rows == [("3", "present", "sprayed oil"), ("5", "absent", "")]
    edit_sheet(export(saved, "all.xlsx"), "Findings", {"block": "5"}, {"count": 2, "unit": "vines", "stage": "eggs"})
    edit_sheet("all.xlsx", "Actions", {"id": "p1"}, {"rate": "1%"})
    edit_line(export(saved, "all.jsonl"), "p1", lambda line: line["record"].update(date="2026-06-04"))
    saved.run("records", "merge", "all.xlsx", "all.jsonl")
    first, second = saved.one("p1")["parts"]
    assert (counts(first), counts(second), second["record"]["findings"][0]["stage"]) == (
        {"mealybug": 4},
        {"mealybug": 2},
        "eggs",
    )
    assert (first["record"]["actions"][0]["rate"], first["record"]["date"]) == ("1%", "2026-06-04")


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"vines_checked": "lots"}, "not a whole number"),
        ({"mealybug count": "-2"}, "below zero|Count"),
        ({"mealybug unit": "kg"}, "not one of this template's units"),
        ({"findings": "some bugs"}, "not in the form"),
        ({"note": "rewritten"}, "change it there"),
        ({"edgespec history": "edgespec:cut"}, "history is damaged"),
        ({"mealybug count": "5", "findings": "mealybug: present, 6 vines; thrips: absent"}, "in two places"),
    ],
)
def test_an_edit_that_cannot_be_taken_is_named_and_the_others_are_taken(saved, cells, cause):
    edit_csv(export(saved, "all.csv"), "a1", cells)
    edit_csv("all.csv", "b1", {"block": "8"})
    assert any(words in saved.run("records", "merge", "all.csv", status=2).err for words in cause.split("|"))
    assert saved.one("b1")["record"]["block"] == "8"


def test_an_edit_to_what_follows_from_other_cells_is_named(saved):
    edit_csv(export(saved, "all.csv"), "a1", {"alerts": "none"})
    edit_sheet(export(saved, "all.xlsx"), "Findings", {"id": "a1"}, {"percent": 99})
    result = saved.run("records", "merge", "all.csv", "all.xlsx")
    assert ("edits to alerts" in result.err, "edits to percent" in result.err, "0 updated" in result.out) == (True,) * 3


def test_an_old_export_takes_back_no_correction_and_a_deleted_row_deletes_nothing(saved):
    old = read_csv(export(saved, "old.csv"))
    write_csv("old.csv", [list(old[0]), old[1].values()])  # without the row that holds the template
    edit_csv(export(saved, "new.csv"), "a2", {"block": "8"})
    for name in ("new.csv", "old.csv"):
        saved.run("records", "merge", name)
    assert (saved.one("a2")["record"]["block"], len(saved.listed())) == ("8", 4)


def test_a_table_that_a_spreadsheet_has_respelt_holds_only_its_edit(saved):
    saved.batch([("007", "2026-06-13", "3-4", "fine 葡萄", "1234567890123"), ("c", "2026-06-04", "1.50", "ok", "-2.5")])
    saved.run("records", "merge", "out")
    respelt = {"007": "7", "3-4": "03-Apr", "1234567890123": "1,23457E+12", "1.50": "1,5", "-2.5": "-2,5"}
    respelt |= {f"2026-06-{day:02}": f"{day:02}.06.2026" for day in range(1, 14)}
    rows = [{name: respelt.get(cell, cell) for name, cell in row.items()} for row in read_csv(export(saved, "all.csv"))]
    rows[0]["date"] = "05.06.2026"
    write_csv("all.csv", [list(rows[0]), *(row.values() for row in reversed(rows))], "cp1252", delimiter=";")
    assert saved.run("records", "merge", "all.csv").err == ""
    assert [(line["id"], line["record"]["date"]) for line in saved.listed() if "corrected" in line] == [
        ("a1", "2026-06-05")
    ]


def test_a_round_trip_through_libreoffice_changes_only_the_edited_cell(saved):
    saved.batch(AWKWARD)
    saved.run("records", "merge", "out")
    before = saved.listed()
    edit_sheet(export(saved, "all.xlsx"), "Findings", {"id": "a1", "pest": "mealybug"}, {"count": 5})
    assert saved.run("records", "merge", libreoffice("all.xlsx", "xlsx", "saved")).err == ""
    changed = [(old, new) for old, new in zip(before, saved.listed(), strict=True) if old != new]
    assert [[(one["path"], one["value"]) for one in new["corrections"]] for _, new in changed] == [
        [([0, "findings", "mealybug", "count"], 5)]
    ]


def test_a_workbook_has_typed_cells_and_text_that_stays_text(office):
    rows = [(*row, "-13.25", "2026-05-01") for row in (MONDAY[0], ("7", "2026-06-02", "007", "=1+1", "#N/A x"))]
    office.batch(rows, header=(*HEADER, "latitude", "planted"), out="all.xlsx")
    book = openpyxl.load_workbook("all.xlsx")
    reports, findings = (
        [dict(zip(rows[0], row, strict=True)) for row in rows[1:]] for rows in ([*sheet.values] for sheet in book)
    )
    assert [reports[0][name] for name in ("date", "vines_checked", "latitude", "planted")] == [
        *(datetime.datetime(2026, 6, 1), 20, -13.25, datetime.datetime(2026, 5, 1))
    ]
    assert [reports[1][name] for name in ("id", "block", "note")] == ["7", "007", "=1+1"]
    assert [(row["pest"], row["count"], row["percent"], row["work order"]) for row in findings] == [
        *(("mealybug", 3, 15, "WO-1"), ("thrips", None, None, "WO-1"))
    ]
    assert {cell.data_type for sheet in book for row in sheet for cell in row} == {"s", "n", "d"}


def test_three_homes_merge_to_the_same_records_in_any_order_and_again_unchanged(office):
    rows = [*MONDAY, *TUESDAY, PARTS]
    edits = {
        "one": {"mealybug count": "5"},
        "two": {"mealybug count": "6", "block": "8"},
        "three": {"variety": "Syrah"},
    }
    for at, (home, cells) in enumerate(edits.items()):
        office.batch([rows[0], *rows[at + 1 : at + 3]], out=f"{home}-out")
        office.run("records", "merge", f"{home}-out", home=home)
        edit_csv(export(office, f"{home}.csv", home=home), "a1", cells)
        os.utime(f"{home}.csv", (1e9 + at,) * 2)
        office.run("records", "merge", f"{home}.csv", home=home)
    results = []
    for at, order in enumerate(itertools.permutations(edits)):
        shutil.copytree(order[0], f"all{at}")
        for home in order[1:]:
            office.run("records", "merge", home, home=f"all{at}")
        results.append(office.listed(home=f"all{at}"))
    assert all(result == results[0] for result in results)
    first = results[0][0]
    assert [line["id"] for line in results[0]] == ["a1", "a2", "b1", "p1"]
    assert (counts(first)["mealybug"], first["record"]["block"], first["record"]["variety"]) == (6, "8", "Syrah")
    data = Path("all0/reports/saved.sqlite").read_bytes()
    again = office.run("records", "merge", *edits, "all1", "one.csv", home="all0").out
    assert "to 5 (one.csv, 2001-09-09) and to 6 (two.csv" in again
    assert again.endswith("4 reports: 0 new, 0 updated, 4 here already; 1 conflict\n")
    assert Path("all0/reports/saved.sqlite").read_bytes() == data


@pytest.mark.parametrize(("cells", "count"), [({"mealybug count": "5"}, 5), ({"flags": ""}, 6)])
def test_a_conflict_is_settled_by_a_new_value_or_by_deleting_its_flag(saved, cells, count):
    for at, name in enumerate(("first.csv", "second.csv")):
        edit_csv(export(saved, name), "a1", {"mealybug count": str(5 + at)})
        os.utime(name, (1e9 + at,) * 2)
    saved.run("records", "merge", "second.csv", "first.csv")
    assert "conflict" in saved.one("a1")["flags"][0]["reason"]
    edit_csv(export(saved, "third.csv"), "a1", cells)
    saved.run("records", "merge", "third.csv", "first.csv", "second.csv")
    assert (counts(saved.one("a1"))["mealybug"], saved.one("a1")["flags"]) == (count, [])


def test_devices_that_saw_other_versions_of_a_row_have_one_report(office):
    office.batch(MONDAY, out="both")
    changed = [(*MONDAY[0][:3], "rewritten", ""), MONDAY[1]]
    for out in ("both", "later"):
        office.batch(changed, out=out)
    office.batch([("a1", "2026-06-01", "7", "another scout's", "")], out="other")
    office.run("records", "merge", "later", "other", "both")
    assert sorted(line["note"] for line in office.listed() if line["id"] == "a1") == ["another scout's", "rewritten"]


def test_a_source_that_cannot_be_read_stops_no_other(office):
    office.batch(MONDAY)
    Path("empty").mkdir()
    result = office.run("records", "merge", "missing.csv", "empty", "export.csv", "out", status=2)
    assert (result.err.count("not taken from"), len(office.listed())) == (3, 2)


def test_printed_lines_and_single_reports_can_be_merged(office):
    write_csv("export.csv", [HEADER, *MONDAY])
    Path("printed.jsonl").write_text(office.run("report", "export.csv", "--json").out)
    office.run("report", "thrips on 2 vines", "--out", "singles/", "--format", "xlsx")
    office.run("records", "merge", "printed.jsonl", "singles")
    lines = read_lines("printed.jsonl")
    lines[0]["record"]["block"] = "8"
    Path("printed.jsonl").write_text(json.dumps(lines, indent=2))
    assert "0 new, 1 updated, 2 here" in office.run("records", "merge", "printed.jsonl", "singles").out
    assert office.one("a1")["columns"] == {"work order": "WO-1"}


def test_a_list_that_is_merged_back_doubles_no_report_that_has_no_id(office):
    office.run("report", "thrips on 2 vines", "--out", "one.jsonl", "--today", "2026-06-01")
    office.run("records", "merge", "one.jsonl")
    Path("listed.jsonl").write_text(office.run("records", "list", "--json", "--until", "2026-06-01").out)
    assert "1 report: 0 new, 0 updated" in office.run("records", "merge", "listed.jsonl").out


def test_rows_that_were_sorted_apart_from_their_history_correct_nothing(saved):
    before, (first, second, *_) = saved.listed(), read_csv(export(saved, "all.csv"))
    for name in ("report key", "edgespec history"):
        first[name], second[name] = second[name], first[name]
    write_csv("all.csv", [list(first), first.values(), second.values()])
    edit_sheet(export(saved, "all.xlsx"), "Findings", {"id": "a1"}, {"id": "a2", "count": 9})
    edit_line(export(saved, "all.jsonl"), "a1", lambda line: (line.update(id="z"), line["record"].update(block="8")))
    result = saved.run("records", "merge", "all.csv", "all.xlsx", "all.jsonl", status=2)
    assert (result.err.count("none of its edits are taken"), saved.listed()) == (4, before)


def test_a_copied_line_with_another_id_is_another_report(saved):
    before, lines = saved.listed(), read_lines(export(saved, "all.jsonl"))
    lines.insert(0, lines[0] | {"id": "z1", "record": lines[0]["record"] | {"block": "8", "date": "2026-07-01"}})
    Path("all.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    for new in (1, 0):
        assert f"{new} new, 0 updated" in saved.run("records", "merge", "all.jsonl").out
    *others, copy = saved.listed()
    assert (others, copy["id"], copy["record"]["block"]) == (before, "z1", "8")


def test_a_workbook_may_have_more_findings_than_a_batch_has_rows(saved, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 4)
    assert "4 new" in saved.run("records", "merge", export(saved, "all.xlsx"), home="other").out


def test_two_days_folders_of_the_same_words_are_two_reports(office):
    for out, day in (("monday", "2026-06-01"), ("again", "2026-06-01"), ("tuesday", "2026-06-02")):
        office.batch([["7", "clear"]], "--today", day, header=["block", "note"], out=out)
    assert "2 reports: 2 new" in office.run("records", "merge", "monday", "again", "tuesday").out


def test_a_place_is_one_however_its_accents_are_stored(office):
    office.batch([("C\u00f4te", "clear"), ("Co\u0302te", "mites")], header=["block", "note"])
    assert len(office.listed("--from", "out", "--place", "c\u00f4te")) == 2


def test_a_place_is_one_with_or_without_zeros_before_its_number(office):
    office.batch([(block, "clear") for block in ("07", "7", "70", "1.07", "1.7")], header=["block", "note"])
    for place, blocks in (("7", ["07", "7"]), ("block 007", ["07", "7"]), ("1.7", ["1.7"])):
        assert [line["record"]["block"] for line in office.listed("--from", "out", "--place", place)] == blocks


@pytest.mark.parametrize(
    ("cell", "is_edit"), [(1.23456789012346e18, False), ("1234567890123450000", False), ("1234567890123456780", True)]
)
def test_a_long_number_that_a_spreadsheet_rounded_is_no_correction(office, cell, is_edit):
    office.batch([(*MONDAY[0][:4], "1234567890123456789")], out="all.xlsx")
    edit_sheet("all.xlsx", "Reports", {"id": "a1"}, {"work order": cell})
    line = office.one("a1", "--from", "all.xlsx")
    assert line["columns"]["work order"] == (cell if is_edit else "1234567890123456789")
    assert (f"corrected from 1234567890123456789, now {cell}" in str(line.get("corrected"))) == is_edit


@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_a_table_that_was_opened_in_another_encoding_corrects_nothing(saved, form):
    before, book = saved.listed(), openpyxl.Workbook()
    garbled = Path(export(saved, "all.csv")).read_text("cp1252")
    Path("all.csv").write_text(garbled, "utf-8")
    for row in csv.reader(garbled.splitlines(keepends=True)):
        book.active.append(row)
    book.save("all.xlsx")
    assert "as UTF-8" in saved.run("records", "merge", f"all.{form}", status=2).err
    assert saved.listed() == before
