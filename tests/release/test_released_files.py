"""What a user stored with version 0.1.0 opens whole. Never edit a sample: a new format gets a new folder.

That version wrote stored_formats/0.1.0, from invented notes, with the models of sample_models.py. So the records are
poor readings of their notes. The pairing's speed-ups are invented, and every weight in blank-onnx.zip is zero.
"""

import csv
import json
import shutil
import tomllib
import zlib
from pathlib import Path

import pytest
from released import NOTE, holds, json_lines, json_output, output

from support.commands import call

SAMPLES = Path(__file__).with_name("stored_formats") / "0.1.0"
MODEL = "-m", "farm/verifier:q8_0", "--offline", "--threads", 1
BATCH = "report", *MODEL, "--input", "notes.csv", "--template", "templates/pest-scouting.toml"


@pytest.fixture(autouse=True)
def samples(tmp_path, home):
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)


@pytest.fixture
def installed(samples, home, verifier, drafter):
    shutil.copy(verifier, home / "models/v1/farm+verifier@q8_0.gguf")
    shutil.copy(drafter, home / "models/v1/farm+drafter@q8_0.gguf")
    shutil.unpack_archive("blank-onnx.zip", home / "models/v1")


def rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_installed_models_are_listed(installed):
    listed = {one["name"]: one["bytes"] for one in json_output("list")}
    assert listed == {"Farm/Blank:int4": 93200, "Farm/Drafter:q8_0": 84896, "Farm/Verifier:q8_0": 129440}


@pytest.mark.parametrize("name", ["farm/verifier:q8_0", "farm/blank:int4"])
def test_an_installed_model_runs(installed, name):
    result = call("run", "-m", name, "--offline", "--threads", 1, "--kernels", "stock", "--max-tokens", 2, "Hi")
    assert (result.status, result.err) == (0, "")


def test_a_models_record_still_guards_its_file(installed, home):
    path = home / "models/v1/farm+verifier@q8_0.gguf"
    path.write_bytes(path.read_bytes()[:-1] + b"\x01")
    result = call("run", *MODEL, "--max-tokens", 2, "Hi")
    assert (result.status != 0, "damaged" in result.err) == (True, True)


def test_draft_memory_is_listed_and_added_to():
    Path("july.txt").write_text("Thrips.")
    output("memory", "add", "july.txt")
    texts = [(one["kind"], one["name"], one["bytes"]) for one in json_output("memory", "show")["texts"]]
    assert texts == [("taught", "june.txt", 59), ("reply", "", 43), ("taught", "july.txt", 7)]


def test_a_pairing_chooses_its_drafter_in_a_home_that_has_moved(installed, home, diagnosis):
    def sources():
        output("run", *MODEL, "--k", 2, "--max-tokens", 6, "--no-memory", "--trace", "rounds.jsonl", "Hello")
        return {one["source"] for one in json_lines(Path("rounds.jsonl").read_text())[1:]}

    # A pairing holds only on the CPU that it names, so the copy is made to name this one.
    (path,) = (home / "pairings/v1").glob("*.json")
    fields = json.loads(path.read_text().replace("AMD EPYC", diagnosis["cpu"]))
    del fields["check"]
    path.unlink()
    assert "drafter" not in sources()
    path.write_text(json.dumps(fields | {"check": f"{zlib.crc32(json.dumps(fields).encode()):08x}"}))
    assert "drafter" in sources()


@pytest.mark.parametrize("path", sorted((SAMPLES / "templates").iterdir()), ids=lambda path: path.stem)
def test_a_template(installed, path):
    template = tomllib.loads(path.read_text(encoding="utf-8"))
    date = next(key for key, field in template["fields"].items() if field["type"] == "date")
    row = json.dumps({"id": "a1", date: "2026-06-12", "note": "All was checked."}).encode()
    report = json_output("report", *MODEL, "--template", path, piped=row)
    assert report["record"].keys() >= {*template["fields"], "findings", "not_checked"}
    assert report["record"][date] == "2026-06-12"
    fixed = [section["text"] for section in template["sections"].values() if "text" in section]
    assert all(text in report["report"] for text in [template["title"], *fixed])


@pytest.mark.parametrize("out", ["folder", "file/june.md"])
def test_a_finished_batch_needs_no_model(out):
    result = call(*BATCH, "--out", out, "--json")
    assert (result.status, "damaged" in result.err) == (2, False), result.err  # its third row is empty
    released = json_lines((SAMPLES / "folder/records.jsonl").read_text())
    for line in released[:2]:
        del line["report"]  # the layout may change
    assert holds(json_lines(result.out), released)
    assert not list(Path().rglob("*~edited*"))


def test_a_batchs_lost_files_are_written_again_from_its_journal():
    for path in Path("folder").glob("[!.]*"):
        path.unlink()
    output(*BATCH, "--out", "folder", status=2)
    assert NOTE in Path("folder/a1.md").read_text(encoding="utf-8")
    assert holds(rows("folder/records.csv"), rows(SAMPLES / "folder/records.csv"))


@pytest.mark.parametrize("template", ["templates/pest-scouting.toml", "pest-scouting"])
def test_a_batch_goes_on_and_keeps_an_edited_report(installed, template):
    with Path("notes.csv").open("a") as notes:
        notes.write("a4,2026-06-14,11,\n")
    Path("folder/a1.md").write_text("Edited by the manager.")
    output(*BATCH, "--template", template, "--out", "folder", status=2)
    assert [row["block"] for row in rows("folder/records.csv")] == ["7", "Côte 9", "", "11"]
    assert "Edited by the manager." in [path.read_text(encoding="utf-8") for path in Path("folder").glob("a1*")]


def test_an_exported_table_is_read_as_input(installed):
    report = json_output("report", *MODEL, "--input", "exports/saved.csv")
    (row,) = rows("exports/saved.csv")
    assert (report["id"], report["note"], report["record"]["block"]) == (row["id"], row["note"], "Côte 9")
