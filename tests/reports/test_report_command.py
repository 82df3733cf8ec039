"""`edgespec report` and its batches, with a stand-in for the model's work."""

import csv
import io
import json
import re
import signal
from pathlib import Path

import docx
import pytest

import edgespec
from edgespec.reports import writer
from edgespec.reports.batch.destination import Destination
from edgespec.reports.render import chart
from edgespec.reports.report import MAX_NOTE_CHARACTERS
from edgespec.reports.template_file import built_in_templates, load_template
from edgespec.system.checksummed_json import dump_checksummed

from support import echoing_writer
from support.commands import call, finish, start

TEMPLATE = """format = 1
title = "Visit"
subject = "a visit"
group_by = ["block"]
[fields.block]
type = "name"
question = "Which block?"
[sections.summary]
draft = "Sum it up."
"""
JOURNAL = ".edgespec-journal"


class Desk:
    """A folder with a template and an input, and what the last command asked of the model."""

    def __init__(self, folder, model):
        self.input, self.out, self.template = folder / "notes.csv", folder / "out", folder / "visit.toml"
        self.template.write_text(TEMPLATE)
        self.options = ["--template", self.template, "-m", model, "--threads", 1, "--draft", "none", "--offline"]
        self.written, self.loads = [], 0

    def fill(self, *rows):
        with self.input.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([("id", "note"), *rows])

    def report(self, *arguments, **options):
        self.written, self.loads = [], 0
        return call("report", *self.options, *arguments, **options)

    def batch(self, *arguments):
        return self.report("--input", self.input, "--out", self.out, *arguments)

    def records(self):
        lines = (self.out / "records.jsonl").read_text().splitlines()
        return [(line["id"], line.get("note")) for line in map(json.loads, lines)]

    def files(self):
        return {path.name: path.read_bytes() for path in self.out.iterdir() if not path.name.startswith(".")}


@pytest.fixture
def desk(tmp_path, tiny, monkeypatch):
    made, load = Desk(tmp_path, tiny()), edgespec.load

    def write(engine, note, *rest, **options):
        assert isinstance(engine, edgespec.Engine)
        made.written.append(note)
        return echoing_writer.write_report(engine, note, *rest, **options)

    def counted_load(**options):
        made.loads += 1
        return load(**options)

    counted_load.__wrapped__ = load
    monkeypatch.setattr(writer, "write_report", write)
    monkeypatch.setattr(edgespec, "load", counted_load)
    made.fill(("a", "first"), ("b", "second?"), ("c", "third"))
    return made


def test_a_note_comes_as_an_argument_a_pipe_or_a_file(desk, tmp_path):
    file = tmp_path / "visit.txt"
    file.write_bytes("café row\r\n".encode("utf-16"))
    results = [desk.report("café row"), desk.report(piped=b"caf\xe9 row\n"), desk.report("--input", file)]
    assert len({*results, desk.report(file)}) == 1
    assert (results[0].status, results[0].err) == (0, "")
    assert results[0].out.startswith("# Visit\n")
    assert results[0].out.endswith("> café row\n")
    line = json.loads(desk.report("second", "--json", "--date-order", "day-first", piped=b"first\n").out)
    assert (line["id"], line["record"], line["flags"], line["note"]) == (None, {"block": None}, [], "first\n\nsecond")
    assert "Dates are day-first." in line["report"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "empty"),
        (["  "], "empty"),
        (["x" * (MAX_NOTE_CHARACTERS + 1)], "characters"),
        (["x", "--input", "notes.csv"], "not both"),
        (["--input", "missing.csv"], "can't read"),
        (["--input", "notes.csv", "--column", "story"], "'id', 'note'"),
        (["x", "--column", "story"], "need a table"),
        (["x", "--template", "unknown"], "pest-scouting"),
        (["x", "--format", "docx"], "needs --out"),
        (["--input", "notes.csv", "--prune"], "needs --out"),
        (["x", "y"], "one note in quotation marks"),
        (["x", "--out", "a.pdf", "--reference-doc", "notes.csv"], "is for Word files"),
        (["x", "--out", "a.docx", "--reference-doc", "notes.csv"], "not a DOCX"),
        (["x", "--format", "html", "--json"], "add --out"),
        (["x", "--out", "a.odt"], "give --format"),
        (["x", "--out", "notes.csv"], "--overwrite"),
        (["x", "--out", "notes.csv/a.md"], "a file has that name"),
        (["--input", "notes.csv", "--out", "./notes.csv", "--overwrite"], "is an input"),
        (["x", "--out", "visit.toml", "--format", "md", "--overwrite"], "is an input"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_is_refused_before_a_model_loads(desk, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    before = desk.input.read_bytes()
    result = desk.report(*arguments)
    assert result.is_refusal()
    assert cause in result.err
    assert (desk.loads, desk.input.read_bytes()) == (0, before)


def test_a_note_off_the_subject_leaves_no_file(desk):
    assert desk.report("a poem", "--out", desk.out / "a.md").is_refusal()
    assert not desk.files()


def test_the_format_follows_the_suffix_unless_it_is_given(desk):
    for name, *more in (["a.md"], ["a.HTML"], ["a.docx"], ["a.csv"], ["a.jsonl"], ["b.md", "--format", "html"]):
        assert desk.report("seen", "--out", desk.out / name, *more)[:2] == (0, "")
    files = desk.files()
    assert files["a.md"].startswith(b"# Visit")
    assert files["b.md"] == files["a.HTML"] == desk.report("seen", "--format", "html").out.encode()
    assert docx.Document(io.BytesIO(files["a.docx"])).paragraphs[-1].text == "seen"
    assert re.match(rb"id,block,alerts,flags,note,error,.*\r\n,,,,seen,", files["a.csv"])
    assert json.loads(files["a.jsonl"])["note"] == "seen"
    assert desk.report("again", "--out", desk.out / "a.md", "--overwrite").status == 0
    assert b"again" in desk.files()["a.md"]


def test_single_reports_collect_in_a_folder(desk):
    for note in ("one", "two"):
        desk.report(note, "--out", desk.out)
    assert {name: data.split()[-1] for name, data in desk.files().items()} == {
        "report.md": b"one",
        "report~2.md": b"two",
    }


def test_built_in_templates_can_be_listed_and_copied(tmp_path):
    assert [line.split()[0] for line in call("report", "--list-templates").out.splitlines()] == built_in_templates()
    copy = tmp_path / "mine.toml"
    copy.write_text(call("report", "--show-template", "pest-scouting").out, encoding="utf-8")
    assert load_template(copy).digest == load_template("pest-scouting").digest
    assert call("report", "--show-template", "unknown").is_refusal()


def test_bad_rows_do_not_stop_a_batch(desk):
    table = b"id,note,block\na,,\nb,a poem,\nc,NA,7\nd,too,many,cells\ne,fine?,\n"
    result = desk.report("--json", piped=table)
    lines = [json.loads(line) for line in result.out.splitlines()]
    assert [(line["id"], line.get("error", "")[:6]) for line in lines] == [
        *(("a", "line 2"), ("b", "line 3"), ("c", ""), ("d", "line 5"), ("e", "")),
    ]
    assert (lines[2]["record"], lines[4]["flags"]) == ({"block": "7"}, [{"field": "block", "reason": "unsure"}])
    assert (result.status, desk.written) == (2, ["a poem", "", "fine?"])
    assert "[5/5] e: 1 flag" in result.err
    assert result.err.endswith("edgespec: 3 of 5 rows gave no report\n")


@pytest.mark.parametrize(("fault", "status", "done"), [(IndexError, 2, "abc"), (edgespec.EdgespecError, 1, "a")])
def test_only_a_failure_of_the_engine_stops_a_batch(desk, monkeypatch, fault, status, done):
    def write(engine, note, *rest, **options):
        if note == "second?":
            raise fault("broken")
        return echoing_writer.write_report(engine, note, *rest, **options)

    monkeypatch.setattr(writer, "write_report", write)
    result = desk.batch()
    assert (result.status, "broken" in result.err) == (status, True)
    assert [key for key, _ in desk.records()] == list(done)


def test_a_batch_of_bad_rows_needs_no_model(desk):
    desk.fill(("a", ""))
    assert desk.batch("-m", "missing.gguf").err.endswith("1 of 1 row gave no report\n")
    assert desk.records() == [("a", None)]


@pytest.mark.parametrize("form", ["md", "html", "csv", "jsonl"])
def test_a_batch_goes_to_one_file_or_to_standard_output(desk, monkeypatch, form):
    monkeypatch.setattr(chart, "chart_svg", lambda drawn: "")
    file = desk.out / f"all.{form}"
    assert desk.report("--input", desk.input, "--out", file)[:2] == (0, "")
    printed = desk.report("--input", desk.input, "--format", form).out
    if form == "csv":  # a file also says where and when each was written
        assert all(map(str.startswith, file.read_text().splitlines(), printed.splitlines()))
    elif form == "jsonl":
        pairs = zip(printed.splitlines(), file.read_text().splitlines(), strict=True)
        assert all(json.loads(one).items() < json.loads(other).items() for one, other in pairs)
    else:
        assert sorted(printed.split()) == sorted(file.read_text().split())
    assert printed.index("first") < printed.index("second?") < printed.index("third")
    assert ("Visit: summary" in printed) == (form in ("md", "html"))


def test_a_finished_batch_needs_no_model(desk):
    first = desk.batch("--json")
    files = desk.files()
    assert sorted(files) == ["a.md", "b.md", "c.md", "records.csv", "records.jsonl", "summary.md"]
    (desk.out / "b.md").unlink()
    assert desk.batch("--json")[:2] == first[:2]
    assert (desk.loads, desk.files()) == (0, files)
    assert desk.batch("--format", "docx").status == 0
    assert (desk.loads, len(desk.files())) == (0, 10)


@pytest.mark.parametrize(("how", "status"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)])
def test_a_killed_batch_resumes(desk, how, status):
    rows = [("a", "first"), ("b", "second"), ("c", "hang"), ("d", "last")]
    desk.fill(*rows)
    arguments = "report", *desk.options, "--input", desk.input, "--out", desk.out
    process = start(*arguments, entry=[echoing_writer.__file__])
    try:
        assert b"hanging\n" in iter(process.stderr.readline, b"")
        assert "another batch is writing" in desk.batch().err
    finally:
        process.send_signal(how)
    assert finish(process).status == status
    assert desk.records()[0] == rows[0]
    assert {"a.md", "b.md"} < desk.files().keys()
    assert b"unfinished" in desk.files()["summary.md"]

    assert desk.batch().status == 0
    assert (desk.written, desk.records()) == (["hang", "last"], rows)
    resumed, desk.out = desk.files(), desk.out.with_name("unbroken")
    desk.batch()
    assert resumed == desk.files()


def test_a_kill_at_any_step_loses_and_doubles_nothing(desk, monkeypatch):
    desk.fill(("a", "first"), ("b", "second"))
    desk.batch()
    whole, replace, steps = desk.files(), Path.replace, 0

    def dying_replace(path, target):
        nonlocal steps
        if desk.out in path.parents and (steps := steps - 1) == -1:
            raise KeyboardInterrupt
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", dying_replace)
    for step in range(50):
        desk.out, steps = desk.out.with_name(f"out{step}"), step
        if desk.batch().status == 0:
            break
        before = desk.written
        assert desk.batch().status == 0
        assert (before + desk.written, desk.files()) == (["first", "second"], whole)
    assert 5 < step < 49


def test_a_torn_line_of_the_journal_is_redone(desk, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Destination, "finish", interrupt)
        desk.batch()
    journal = desk.out / JOURNAL
    lines = journal.read_bytes().splitlines(keepends=True)
    (third,) = (line for line in lines if b"third" in line)
    journal.write_bytes(b"".join(line for line in lines if line != third) + third[:50])
    assert desk.batch().status == 0
    assert (desk.written, len(desk.records()), len(desk.files())) == (["third"], 3, 6)


def test_the_journal_has_a_version(desk):
    desk.batch()
    journal = desk.out / JOURNAL
    assert journal.read_text().startswith('{"edgespec_batch": 2, ')
    journal.write_bytes(dump_checksummed({"edgespec_batch": 3}))
    assert "newer edgespec" in desk.batch().err


def test_only_changed_rows_are_written_again(desk):
    desk.batch()
    rows = [("new", "added"), ("c", "third"), ("a", "corrected")]
    desk.fill(*rows)
    desk.batch("--prune")
    assert (desk.written, desk.records()) == (["added", "corrected"], rows)
    assert b"corrected" in desk.files()["a.md"]
    assert not any(b"second" in path.read_bytes() for path in desk.out.iterdir())


def test_another_template_or_model_writes_all_again(desk, fair_drafter):
    desk.batch()
    assert desk.batch("-m", desk.input).status == 2  # which is no model
    assert (desk.batch("--threads", 2).status, desk.written) == (0, [])
    desk.template.write_text(TEMPLATE.replace("Visit", "Call"))
    assert "the template changed" in desk.batch().err
    assert len(desk.written) == 3
    assert desk.files()["a.md"].startswith(b"# Call: a")
    assert "the model changed" in desk.batch("-m", fair_drafter).err
    assert len(desk.written) == 3


def test_files_of_the_user_are_kept(desk):
    desk.out.mkdir()
    (desk.out / "b.md").write_text("mine")
    assert desk.batch().is_refusal()
    assert (desk.loads, desk.files()) == (0, {"b.md": b"mine"})
    (desk.out / "b.md").rename(desk.out / "other.md")
    desk.batch()
    for name in ("a.md", "b.md", "c.md", "records.csv"):
        (desk.out / name).write_text("edited")
    desk.fill(("a", "first"), ("b", "changed"))
    assert desk.batch().status == 0
    kept = {name for name, data in desk.files().items() if data in (b"edited", b"mine")}
    assert kept == {"other.md", "a.md", "b~edited.md", "c.md", "records~edited.csv"}
    assert b"changed" in desk.files()["b.md"]


def test_every_id_gets_its_own_file_inside_the_folder(desk, tmp_path):
    ids = ["../up", str(tmp_path / "root"), "..", "a\\b", "same", "same", "SAME", "summary", "NUL", "é" * 300, ".x", ""]
    desk.fill(*((key, f"note {index}") for index, key in enumerate(ids)))
    result = desk.batch()
    assert (result.status, "rows share 1 id" in result.err) == (0, True)
    assert [key for key, _ in desk.records()] == [*ids[:-1], "row-12"]
    assert {path.parent for path in tmp_path.rglob("*.md")} == {desk.out}
    assert len({name.casefold() for name in desk.files()}) == len(ids) + 3
    assert {"same.md", "same~2.md", "SAME~3.md", "summary~2.md", "report-NUL.md"} < desk.files().keys()
