"""A batch that version 0.1.0 wrote, under this version: its reports, its journal, and edits to its records."""

import json
import shutil
from pathlib import Path

import pytest
from office import counts, edit_csv, edit_line, read_lines, write_csv

SAMPLES = Path(__file__).parents[1] / "release/stored_formats/0.1.0"
RERUN = "report", "notes.csv", "--out", "folder"


@pytest.fixture(autouse=True)
def samples(office):
    shutil.copytree(SAMPLES, ".", dirs_exist_ok=True, ignore=shutil.ignore_patterns("models", "cache"))


def test_its_reports_are_written_again_once(office):
    for count in (2, 0):
        office.run(*RERUN, status=2)  # the third row is empty
        assert len(office.read) == count
    assert sorted(path.name for path in Path("folder").glob("a*")) == ["a1.md", "a2.md"]
    assert counts(read_lines("folder/records.jsonl")[0])["VMB"] == 3
    assert b"VMB" not in Path("folder/.edgespec-journal").read_bytes()


def test_a_new_export_keeps_its_reports_and_has_them_written_again(office):
    write_csv("notes.csv", [("id", "note"), ("b1", "no thrips")])
    office.run(*RERUN)
    lines = read_lines("folder/records.jsonl")
    assert [(line["id"], line["record"]["block"]) for line in lines] == [("a1", "7"), ("a2", "Côte 9"), ("b1", None)]
    assert len(office.read) == 3


EDITS = {
    "records.csv": lambda path: edit_csv(path, "a1", {"leafhopper count": "9"}),
    "records.jsonl": lambda path: edit_line(path, "a1", lambda line: line["record"]["findings"][1].update(count=9)),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_to_its_records_is_kept_by_a_rerun_and_by_a_merge(office, name):
    EDITS[name](f"folder/{name}")
    office.run("records", "merge", f"folder/{name}", home="first")
    office.run(*RERUN, status=2)
    assert len(office.read) == 1
    for line in (read_lines("folder/records.jsonl")[0], office.one("a1", home="first")):
        assert (counts(line)["LH"], "ALERT" in line["report"], len(line["corrected"])) == (9, False, 1)
    assert "0 new" in office.run("records", "merge", "folder", home="first").out


@pytest.mark.parametrize("name", EDITS)
def test_its_records_can_be_merged_without_their_folder(office, name):
    EDITS[name](shutil.copy(f"folder/{name}", name))
    for _ in range(2):
        office.run("records", "merge", name, home="first")
    first, second = office.listed(home="first")
    assert (first["record"]["findings"][1]["count"], "ALERT" in first["report"]) == (9, False)
    assert (second["record"]["block"], bool(second["flags"])) == ("Côte 9", True)


def test_its_home_and_exports_are_sources_and_are_not_written_to(office):
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    office.run("records", "merge", "exports/saved.csv", "exports/saved.jsonl", "home", "folder")
    assert len(office.listed()) == 4
    assert len(office.listed("--from", "file/june.md")) == 2
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


def test_records_of_a_template_that_is_gone_open_whole(office):
    record = {"hive": "H2", "frames": 7, "day": "2026-06-01"}
    Path("hives.jsonl").write_text(json.dumps({"id": 1, "note": "n", "flags": [], "evidence": {}, "record": record}))
    assert office.one(1, "--from", "hives.jsonl", "--until", "2026-06-01")["record"]["frames"] == 7
