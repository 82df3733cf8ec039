"""A batch's output over many runs: it accumulates, and nothing in it goes unless someone asks."""

import json
import os
import shutil
from pathlib import Path

import docx
import pytest
from office import HEADER, MONDAY, TUESDAY, counts, edit_csv, edit_line, read_csv, read_lines, write_csv

from edgespec.reports.batch import runner
from edgespec.reports.template_file import template_path

CHANGED = [(*MONDAY[0][:3], "20 vines checked, mealybug on 9 vines", "WO-1"), MONDAY[1]]


def notes(path="out/records.jsonl"):
    return [line.get("note") for line in read_lines(path)]


def names():
    return sorted(path.name for path in Path("out").glob("[!.]*"))


def hidden_bytes():
    return b"".join(path.read_bytes() for path in Path().rglob(".*") if path.is_file())


@pytest.mark.parametrize("out", ["out", "all.jsonl", "all.csv", "all.xlsx"])
def test_a_new_export_adds_to_what_is_there(office, out):
    office.batch(MONDAY, out=out)
    assert "keeping 2 earlier reports" in office.batch(TUESDAY, out=out).err
    assert office.read == ["all clear?"]
    assert [line["id"] for line in office.listed("--from", out)] == ["a1", "a2", "b1"]
    office.batch(MONDAY + TUESDAY, out=out)
    assert (office.read, len(office.listed("--from", out))) == ([], 3)


ANOTHER_DAY = pytest.mark.parametrize(
    ("header", "monday", "tuesday"),
    [
        (["note"], [["one"]], [["two"]]),
        (["id", "note"], [["m1", "clear"], ["m2", "two"]], [["t1", "clear"], ["t2", "three"]]),
        (["id", "note"], [[1, "one"], [2, "two"]], [[1, "three"], [2, "four"]]),
        (["id", "note"], [[1, "one"]], [[1, "two"]]),
        (["id", "note"], [["a", "one"], ["b", "two"]], [["a", "three"], ["b", "four"]]),
        (["id", "date", "note"], [["pump 7", "2026-06-01", "clear"]], [["pump 7", "2026-06-02", "clear"]]),
        (["note", "gps"], [["clear", "1.5 2.5"]], [["clear", "3.5 4.5"]]),
    ],
)


@ANOTHER_DAY
def test_another_days_rows_are_all_kept_in_one_run(office, header, monday, tuesday):
    office.run("report", saved_on(1, "a.csv", monday, header), saved_on(2, "b.csv", tuesday, header), "--out", "out")
    assert notes() == [row[header.index("note")] for row in monday + tuesday]


@ANOTHER_DAY
@pytest.mark.parametrize("piped", [False, True])
def test_another_days_rows_are_never_taken_for_changes(office, header, monday, tuesday, piped):
    for rows in (monday, tuesday, tuesday, monday):
        write_csv("export.csv", [header, *rows])
        source = ("--column", "note") if piped else ("export.csv",)
        office.run("report", *source, "--out", "out", piped=Path("export.csv").read_bytes())
    assert sorted(notes()) == sorted(row[header.index("note")] for row in monday + tuesday)
    assert len(names()) == len(monday + tuesday) + 3


def test_rows_without_ids_are_numbered_on_and_known_by_their_cells(office):
    office.batch([["one"], ["same"], ["same"]], header=["note"])
    office.batch([["new", "x"], ["same", "y"], ["one", "z"], ["same", "y"]], header=["note", "photo"])
    assert office.read == ["new"]
    assert sorted((line["id"], line["note"]) for line in read_lines()) == [
        (1, "one"),
        (2, "same"),
        (3, "same"),
        (4, "new"),
    ]


def test_a_changed_row_replaces_its_report_and_keeps_the_old_one(office):
    office.batch(MONDAY)
    assert "1 report will be replaced" in office.batch(CHANGED).err
    assert (office.read, notes()) == ([CHANGED[0][3]], [row[3] for row in CHANGED])
    (old,) = Path("out").glob("a1~replaced*")
    assert (MONDAY[0][3] in old.read_text(), MONDAY[0][3] in Path("out/a1.md").read_text()) == (True, False)


def saved_on(day, name, rows, header=HEADER):
    write_csv(name, [header, *rows])
    os.utime(name, (day * 86400,) * 2)
    return name


def test_an_old_export_takes_back_no_change_until_it_is_saved_again(office):
    for day, name, rows in ((1, "monday.csv", MONDAY), (2, "tuesday.csv", CHANGED)):
        office.run("report", saved_on(day, name, rows), "--out", "out")
    assert "1 report will stay" in office.run("report", "monday.csv", "--out", "out").err
    assert (office.read, notes()) == ([], [row[3] for row in CHANGED])
    office.run("report", saved_on(3, "monday.csv", MONDAY), "--out", "out")
    assert notes() == [row[3] for row in MONDAY]


@pytest.mark.parametrize("ids", ["id", "KEY"])
@pytest.mark.parametrize("later", ["friday.csv", "tuesday.csv"])
@pytest.mark.parametrize("ran_on_monday", [False, True])
def test_a_row_that_changed_between_two_files_gets_one_report(office, ids, later, ran_on_monday):
    Path("inbox").mkdir()
    for day, name, rows in ((1, "monday.csv", MONDAY), (2, later, [CHANGED[0], *TUESDAY])):
        saved_on(day, f"inbox/{name}", [(f"uuid:{row[0]}", *row[1:]) for row in rows], (ids, *HEADER[1:]))
        if day == 2 or ran_on_monday:
            result = office.run("report", "inbox", "--out", "out")
    assert sorted(notes()) == sorted(row[3] for row in CHANGED + TUESDAY)
    assert "monday.csv, line 2 is left out" in result.err
    office.run("report", "inbox", "--out", "out")
    assert (office.read, len(notes())) == ([], 3)


def test_removal_needs_prune(office):
    office.batch(MONDAY + TUESDAY)
    office.batch(CHANGED)
    Path("out/a2.md").write_text("mine")
    office.batch(CHANGED[:1], "--prune")
    assert (names(), notes()) == (["a1.md", "a2.md", "records.csv", "records.jsonl", "summary.md"], [CHANGED[0][3]])
    office.batch(CHANGED[:1])
    assert notes() == [CHANGED[0][3]]


def test_a_row_that_has_gone_bad_keeps_its_report(office):
    office.batch(MONDAY)
    office.batch([("a1", "", "", "", ""), MONDAY[1]], "--prune", status=2)
    assert [line["note"] for line in office.listed("--from", "out")] == [row[3] for row in MONDAY]


def test_a_row_that_was_rejected_in_review_is_left_out_even_afterwards(office):
    header = "note", "KEY", "ReviewState"
    rows = [("one", "uuid:1", "approved"), ("two", "uuid:2", ""), ("three", "uuid:3", "rejected")]
    assert "1 row left out as rejected" in office.batch(rows, header=header).err
    assert office.read == ["one", "two"]
    office.batch([("one", "uuid:1", "rejected"), *rows[1:]], header=header)
    assert (office.read, notes(), len(office.listed("--from", "out"))) == ([], [None, "two", None], 1)
    assert "1 report from 3 rows" in Path("out/summary.md").read_text()
    office.batch(rows, header=header)
    assert (office.read, notes()) == ([], ["one", "two", None])


@pytest.mark.parametrize("how", ["jsonl", "csv"])
@pytest.mark.parametrize("fed_back", [False, True])
def test_corrected_records_reach_every_file_of_the_folder(office, how, fed_back):
    office.batch(MONDAY)
    office.batch(MONDAY, "--format", "docx")
    if how == "csv":
        edit_csv("out/records.csv", "a1", {"mealybug count": "5"})
    else:
        edit_line("out/records.jsonl", "a1", lambda line: line["record"]["findings"][0].update(count=5))
    office.run("report", "--input", f"out/records.{how}" if fed_back else "export.csv", "--out", "out")
    assert (office.read, read_lines()[0]["record"]["findings"][0]["percent"]) == ([], 25)
    assert "corrected from" in read_csv("out/records.csv")[0]["corrected"]
    assert all("5 vines (25%" in Path("out", name).read_text() for name in ("a1.md", "summary.md"))
    assert "5 vines (25%" in docx.Document("out/a1.docx").element.xml
    office.batch(TUESDAY)
    assert counts(read_lines()[0])["mealybug"] == 5


def test_records_that_are_fed_back_elsewhere_are_not_read_again(office):
    office.batch(MONDAY)
    edit_csv("out/records.csv", "a2", {"leafhopper count": "18"})
    printed = json.loads(office.run("report", "out/records.csv", "--out", "second", "--json").out.splitlines()[1])
    assert (office.read, printed["record"]) == ([], read_lines("second/records.jsonl")[1]["record"])
    assert "threshold of 15" in printed["report"]


def test_a_correction_outlasts_a_changed_row_and_shows_the_disagreement(office):
    office.batch(MONDAY)
    edit_csv("out/records.csv", "a1", {"mealybug count": "5", "variety": "Syrah"})
    office.batch(CHANGED)
    line = read_lines()[0]
    assert (counts(line), line["record"]["variety"]) == ({"mealybug": 5}, "Syrah")
    assert [flag["reason"] for flag in line["flags"]] == [
        "conflict: mealybug count was corrected to 5, and the note now reads 9"
    ]


def test_an_upgrade_writes_reports_again_but_not_over_edits(office, monkeypatch):
    office.batch(MONDAY)
    office.batch([*TUESDAY, ("b2", "", "", "fine", "")])
    edit_csv("out/records.csv", "b2", {"block": "8"})
    Path("out/a2.md").write_text("mine")
    monkeypatch.setattr(runner, "READER_VERSION", runner.READER_VERSION + 1)
    assert "the reader changed" in office.run("report", "export.csv", "--out", "out").err
    assert sorted(office.read) == sorted(row[3] for row in MONDAY + TUESDAY)
    assert (read_lines()[3]["record"]["block"], Path("out/a2.md").read_text()) == ("8", "mine")
    assert [name for name in names() if "~" in name] == ["a2~new.md", "records~edited.csv"]
    office.run("report", "export.csv", "--out", "out")
    assert office.read == []


def test_an_edit_to_a_template_splits_nothing(office):
    template = Path(shutil.copy(template_path("pest-scouting"), "mine.toml"))
    office.batch(MONDAY, "--template", template)
    template.write_text(f"# Ours.\n{template.read_text()}")
    office.batch(MONDAY, "--template", template)
    assert office.read == []
    template.write_text(f'{template.read_text()}\n[fields.scout]\ntype = "name"\n')
    office.batch([(*TUESDAY[0], "Ana")], "--template", template, header=(*HEADER, "scout"))
    office.run("records", "merge", "out")
    office.run("records", "export", "--template", "mine", "--out", "all.csv")
    assert [(row["id"], row["scout"]) for row in read_csv("all.csv")] == [("a1", ""), ("a2", ""), ("b1", "Ana")]
    assert Path("out/summary.md").read_text().count("3 reports from 3 rows") == 1


@pytest.mark.parametrize("out", ["out", "all.csv", "all.html"])
def test_modes_are_kept_and_no_hidden_file_holds_a_note(office, out):
    office.batch(MONDAY, out=out)
    files = [path for path in Path().rglob("[!.]*") if path.is_file()]
    for path in files:
        path.chmod(0o600)
    office.batch(CHANGED + TUESDAY, out=out)
    files = [path for path in Path().rglob("*") if path.is_file() and path.suffix != ".lock"]  # the new ones too
    assert {path.stat().st_mode & 0o777 for path in files} == {0o600}
    assert (b"mealybug" in hidden_bytes(), b"edgespec:" in hidden_bytes()) == (False, False)


def test_one_document_is_kept_when_the_next_lacks_its_reports(office):
    office.batch(MONDAY, out="all.md")
    monday = Path("all.md").read_text()
    assert "up to date" in office.batch(MONDAY, out="all.md").err
    office.batch(TUESDAY, out="all.md")
    assert (Path("all~replaced.md").read_text(), "all clear?" in Path("all.md").read_text()) == (monday, True)


@pytest.mark.parametrize("lost", [".edgespec-journal", "records.jsonl", "records.csv", "a1.md"])
def test_a_folder_that_has_lost_a_file_still_has_every_report(office, lost):
    office.batch(MONDAY)
    Path("out", lost).unlink()
    office.batch(TUESDAY)
    assert (len(notes()), [name for name in names() if "~edited" not in name]) == (
        3,
        ["a1.md", "a2.md", "b1.md", "records.csv", "records.jsonl", "summary.md"],
    )


def test_a_line_that_an_edit_broke_is_named_and_its_report_stays(office):
    office.batch(MONDAY)
    Path("out/records.jsonl").write_text(Path("out/records.jsonl").read_text().replace('"count": 3', '"count": 3x'))
    assert "line 1: it is not JSON" in office.batch(TUESDAY).err
    assert (len(notes()), "3x" in Path("out/records~edited.jsonl").read_text()) == (3, True)


def test_the_day_of_writing_is_the_rows_date_or_else_the_option(office):
    def days():
        return [line["prose"]["summary"].partition("Today is ")[2][:10] for line in read_lines()]

    rows = [MONDAY[0], ("u1", "", "", "undated", "")]
    office.batch(rows, "--today", "2026-06-08")
    office.batch(rows, "--today", "2026-06-09")
    assert (office.read, days()) == (["undated"], ["2026-06-01", "2026-06-09"])
    office.batch([*rows, ("u2", "", "", "later", "")], "--today", "2026-06-10")
    assert days() == ["2026-06-01", "2026-06-09", "2026-06-10"]
    assert "Today is 2026-06-08" in office.run("report", "seen", "--today", "2026-06-08").out
    assert "not a date" in office.run("report", "seen", "--today", "8 June", status=2).err


def test_a_refused_note_stops_no_other_and_force_has_it_read(office):
    rows = [("a", "a poem"), ("b", "fine")]
    office.batch(rows, header=("id", "note"), status=2)
    assert notes() == [None, "fine"]
    office.batch(rows, "--force", header=("id", "note"))
    assert (office.read, notes()) == (["a poem"], ["a poem", "fine"])


def test_several_files_or_a_folder(office):
    Path("inbox/june").mkdir(parents=True)
    write_csv("inbox/monday.csv", [HEADER, *MONDAY])
    Path("inbox/june/visit.txt").write_text("thrips on 2 vines")
    Path("inbox/broken.xlsx").write_text("no workbook")
    Path("inbox/photo.jpg").write_bytes(b"\xff\xd8")
    word = docx.Document()
    word.add_paragraph("no botrytis")
    word.save("inbox/walk.docx")
    result = office.run("report", "inbox", "--out", "inbox/reports", status=2)
    assert ("photo.jpg is left out" in result.err, "broken.xlsx is damaged" in result.err) == (True, True)
    lines = read_lines("inbox/reports/records.jsonl")
    assert [(line["id"], "record" in line) for line in lines] == [
        *(("broken", False), ("a1", True), ("a2", True), ("walk", True), ("june/visit", True))
    ]
    assert "nothing is pruned" in office.run("report", "inbox", "--out", "inbox/reports", "--prune", status=2).err
    assert office.read == []
    assert len(office.run("report", "inbox/monday.csv", "--input", "inbox/walk.docx", "--json").out.splitlines()) == 3


@pytest.mark.parametrize(
    "name", ["block7-mealybug.txt", "June visits.csv", "notes/today", "./visits", "a.xls", "inbox/"]
)
def test_the_name_of_a_missing_file_is_no_note(office, name):
    Path("notes").mkdir()
    assert "can't read" in office.run("report", name, status=2).err


@pytest.mark.parametrize("note", ["LH 18/lf", "18/lf", "No mites.", "3.5", "mealybug on 3 vines, see photo.jpg"])
def test_a_short_note_is_no_file(office, note):
    office.run("report", note)
    assert office.read == [note]


def test_overlapping_exports_in_one_run_give_each_row_one_report(office):
    write_csv("first.csv", [("note", "KEY"), ("one", "uuid:1"), ("two", "uuid:2")])
    write_csv("second.csv", [("note", "KEY"), ("two, corrected", "uuid:2"), ("three", "uuid:3"), ("one", "uuid:1")])
    write_csv("third.csv", [["note"], ["same"], ["same"]])
    write_csv("fourth.csv", [["note"], ["same"], ["last"]])
    result = office.run("report", "first.csv", "second.csv", "third.csv", "fourth.csv", "--out", "out")
    assert sorted(notes()) == ["last", "one", "same", "same", "three", "two, corrected"]
    assert ("second.csv repeats 1 row" in result.err, "first.csv, line 3 is left out" in result.err) == (True, True)


@pytest.mark.parametrize(
    ("tuesday", "days"), [(["clear"], "112"), (["clear", "mites"], "1122"), (["aphids", "clear", "mites"], "112")]
)
def test_the_day_of_writing_tells_apart_rows_that_have_nothing_else(office, tuesday, days):
    office.batch([["aphids"], ["clear"]], "--today", "2026-06-01", header=["note"])
    for _ in range(2):
        office.batch([[note] for note in tuesday], "--today", "2026-06-02", header=["note"])
        assert "".join(line["prose"]["summary"][-2] for line in read_lines()) == days
    assert office.read == []


def test_an_older_copy_of_the_records_that_is_put_back_costs_no_report(office):
    office.batch(MONDAY)
    older = Path("out/records.jsonl").read_bytes()
    office.batch(TUESDAY)
    Path("out/records.jsonl").write_bytes(older)
    office.batch(MONDAY)
    assert len(notes()) == 3


def test_a_word_file_is_a_note_whether_named_or_piped(office):
    word = docx.Document()
    word.add_paragraph("thrips on 2 vines")
    word.save("walk.docx")
    for arguments, piped in ((["walk.docx"], b""), ([], Path("walk.docx").read_bytes())):
        office.run("report", *arguments, piped=piped)
        assert office.read == ["thrips on 2 vines"]


def test_piped_batches_add_up(office):
    for rows in ("a,mites\nb,clear\n", "c,clear\n"):
        office.run("report", "--out", "out", piped=f"id,note\n{rows}".encode())
    assert [line["id"] for line in read_lines()] == sorted(path.stem for path in Path("out").glob("?.md")) == [*"abc"]


def test_a_row_with_no_note_and_text_in_another_column_is_flagged(office):
    rows = [("7", "", "mealybug on 3 vines"), ("8", "", "WO-1"), ("9", "clear", "seen by Ana Ruiz")]
    office.batch(rows, header=("block", "note", "story"))
    assert [["story was not read" in flag["reason"] for flag in line["flags"]] for line in read_lines()] == [
        [1],
        [],
        [],
    ]


@pytest.mark.parametrize(("cells", "is_flagged"), [(("1,00", "0,00"), False), (("1.0E+00", "2,00"), True)])
def test_a_yes_or_no_column_may_be_saved_as_numbers(office, cells, is_flagged):
    office.batch([("fell", cell) for cell in cells], "--template", "incident", header=("note", "hospitalized"))
    first, second = read_lines()
    assert (first["record"]["hospitalized"], second["record"]["hospitalized"]) == (True, None if is_flagged else False)
    assert ("coded 1 and 2" in str(first["flags"])) == is_flagged


def test_codes_for_a_missing_answer_are_flagged(office):
    rows = [("fell", "1", "3"), ("fell", "2", "-9"), ("fell", "99", "0")]
    office.batch(rows, "--template", "incident", header=("note", "hospitalized", "days_lost"))
    assert [(line["record"]["hospitalized"], line["record"]["days_lost"]) for line in read_lines()[1:]] == [
        *((None, None), (None, 0))
    ]
    assert [{flag["field"] for flag in line["flags"]} for line in read_lines()] == [
        *({"hospitalized"}, {"hospitalized", "days_lost"}, {"hospitalized"})
    ]
