"""For each target of fuzz.py: a function that parses bytes and uses what it read, and some valid inputs."""

import contextlib
import importlib
import io
import json
import math
import sqlite3
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from edgespec.drafters.memory.store import MemoryStore
from edgespec.drafters.memory.stored_index import load_past_texts
from edgespec.errors import InputError
from edgespec.formats.checkpoint import SINGLE_FILE, Checkpoint
from edgespec.formats.gguf import summarize_gguf
from edgespec.reports.batch.journal import Journal
from edgespec.reports.drafting.prose import draft_sections
from edgespec.reports.extraction.given import given_values
from edgespec.reports.extraction.lexicon import Lexicon
from edgespec.reports.extraction.note import Note as MarkedNote
from edgespec.reports.extraction.record import Extraction, extract
from edgespec.reports.language.dates import parse_date
from edgespec.reports.render.formats import render_report
from edgespec.reports.report import Flag, Report
from edgespec.reports.sources.notes import Note, ReadOptions, read_notes
from edgespec.reports.template import Template
from edgespec.reports.template_file import built_in_templates, load_template, parse_template, template_path
from edgespec.reports.writer import check_note
from edgespec.store.installed import InstalledModels
from edgespec.system.cache import Cache
from edgespec.text.files import decode_text

Target = tuple[Callable[[bytes], object], list[bytes]]

_CHECKOUT = Path(__file__).parents[1]
_NOTE = (
    "13/6/2025 9:30 blk 7 Chardonnay, twenty five vines. Mealybug on 3 vines, no spider mites. Queen seen, 4 frames."
)
_CSV = (
    'Farm export\nid,date,block,vines_checked,site-notes,note\na,13/6/2025,7,"1,200",x,"Aphids, 3 a leaf"\n'
    'b,45820,Other,(3.5),,"No scab.\nSaid ""ok""."\nTotal,,,,,\n'
)
_JSON = (
    '{"_id": 1, "site": {"date": "2025-06-13T10:00:00+02:00", "vines_checked": 2.5}, "note": ["a", "b"], "block": true}'
)


def _test_module(name: str) -> Any:
    sys.path[:0] = [str(_CHECKOUT / "tests"), str(_CHECKOUT / "tests" / "store")]
    return importlib.import_module(name)


def _through(path: Path, use: Callable[[], object], *seeds: bytes) -> Target:
    """For a parser that reads a file. With no seeds, the file as it is now is the seed."""

    def parse(data: bytes) -> None:
        path.unlink(missing_ok=True)  # it may still be mapped
        path.write_bytes(data)
        use()

    return parse, list(seeds) or [path.read_bytes()]


def gguf(folder: Path) -> Target:
    writer = importlib.import_module("gguf").GGUFWriter(path := folder / "model.gguf", "llama")
    writer.add_token_list(["a", "bc"])
    writer.add_token_types([1, 3])
    writer.add_custom_alignment(32)
    writer.add_tensor("one", np.zeros((2, 4), np.float32))
    writer.add_tensor("two", np.zeros(8, np.float16))
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()

    def use() -> None:
        summary = summarize_gguf(path)
        assert summary.data_start + summary.data_bytes <= path.stat().st_size

    return _through(path, use)


def safetensors(folder: Path) -> Target:
    weights = {"one": np.ones((2, 3), np.float32), "two": np.ones(4, np.float32)}
    _test_module("tiny_checkpoints").write_safetensors(folder / SINGLE_FILE, weights, "BF16")

    def use() -> None:
        for tensor in Checkpoint(folder).tensors().values():
            if tensor.shape and min(tensor.shape) > 0:  # a conversion reads only those of the shapes that it expects
                assert tensor.read().shape == tensor.shape

    return _through(folder / SINGLE_FILE, use)


def onnx(folder: Path) -> Target:
    """Up to the packing of its weights. What ONNX Runtime then parses is its own affair."""
    from edgespec.backends.config import Settings
    from edgespec.backends.ort.attention import find_attention
    from edgespec.backends.ort.custom_operators import pack_in_memory
    from edgespec.backends.ort.graph_rewrite import rewrite_graph
    from edgespec.backends.ort.library import failing_as
    from edgespec.backends.ort.loader import OnnxLoader
    from edgespec.kernels.library import KernelsUnavailable, chosen_set

    model = _test_module("tiny_onnx").write_tiny_onnx(folder / "model", num_hidden_layers=1)
    kernels = chosen_set()

    def use() -> None:
        opener = OnnxLoader(model, Settings(folder, stock=False, threads=1, context=None))
        graph, signature = opener.graph, opener.signature
        with failing_as(KernelsUnavailable, "the graph doesn't load with them"):
            swapped = rewrite_graph(graph, signature, find_attention(graph, signature, opener.config))
            pack_in_memory(graph, swapped, kernels)

    return _through(model / "model.onnx", use)


class _Guesser:
    """Stands in for the verifier, with answers that depend only on the question."""

    def chances(self, question: str, answers: Sequence[str], *, quoting: bool = False) -> list[float]:
        best = zlib.crc32(question.encode()) % (len(answers) + 1)
        return [-math.log(len(answers)) if best == len(answers) else -7.0 * (at != best) for at in range(len(answers))]

    def draft(self, instruction: str, facts: str) -> Iterator[str]:
        return iter([facts])


def _report(text: str, template: Template, lexicon: Lexicon) -> None:
    marked: Any = MarkedNote(text, template, lexicon)
    questions: Any = _Guesser()
    found = extract(marked, questions, Extraction())
    prose = draft_sections(marked, questions, found)
    json.dumps(found.record, allow_nan=False)
    for form in ("md", "csv"):
        render_report(Report(None, text, template, found.record, found.evidence, found.flags, prose), form)


def template(folder: Path) -> Target:
    def parse(data: bytes) -> None:
        read = parse_template(decode_text(data, "template"), Path("template.toml"))
        _report(_NOTE, read, Lexicon(read))

    small = (
        b'format = 1\ntitle = "T"\nsubject = "s"\ngroup_by = ["n"]\nglossary.blk = "block"\n[fields]\n'
        b'd.type = "date"\nq = {type = "boolean", cues = ["queen"]}\nc = {type = "choice", choices = ["Chardonnay"]}\n'
        b'n = {type = "integer", units = ["vines"], alert_above = 3}\n[sections.s]\ndraft = "Sum up."\n[findings]\n'
        b'key = "pest"\nchoices.mealybug = ["mb"]\nunits = ["vines"]\nshare_of = "n"\nother_endings = ["mites"]\n'
        b'thresholds = [{pest = "mealybug", unit = "vines", at_least = 2}]\n'
    )
    return parse, [small, template_path(built_in_templates()[0]).read_bytes()]


def _read_sheet(data: bytes, name: str, template: Template) -> None:
    found = read_notes(data, name, template, ReadOptions())
    for row in [] if isinstance(found, str) else found.rows:
        if isinstance(row, Note):
            json.dumps([row.id, given_values(template, row.given).record], allow_nan=False)


def table(folder: Path) -> Target:
    """The first byte picks the file's suffix."""
    names, scouting = ("notes.csv", "notes.jsonl", "notes.txt"), load_template("pest-scouting")
    texts = (_CSV, f"{_JSON}\n{_JSON}\n", f'{{"value": [{_JSON}]}}', f"sep=;\n{_CSV.replace(',', ';')}")
    seeds = [bytes([kind]) + text.encode() for kind, text in zip((0, 1, 2, 0), texts, strict=True)]
    seeds.append(b"\2" + _CSV.encode("utf-16"))
    return lambda data: _read_sheet(data[1:], names[sum(data[:1]) % 3], scouting), seeds


def workbook(folder: Path) -> Target:
    """The input is the sheet's XML, as no change to the zipped bytes would get past their checksum."""
    import datetime

    import openpyxl

    book, saved, scouting = openpyxl.Workbook(), io.BytesIO(), load_template("pest-scouting")
    sheet = book.worksheets[0]
    for row in (
        ("id", "date", "vines_checked", "note"),
        (1, datetime.date(2025, 6, 13), 0.5, "a"),
        (2, None, True, "b"),
    ):
        sheet.append(row)
    sheet["C2"].number_format = "0%"
    sheet.merge_cells("B2:B3")
    book.save(saved)
    with zipfile.ZipFile(saved) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}

    def parse(data: bytes) -> None:
        with zipfile.ZipFile(changed := io.BytesIO(), "w") as archive:
            for name, content in (parts | {"xl/worksheets/sheet1.xml": data}).items():
                archive.writestr(name, content)
        _read_sheet(changed.getvalue(), "notes.xlsx", scouting)

    return parse, [parts["xl/worksheets/sheet1.xml"]]


def note(folder: Path) -> Target:
    """Dates and numerals, and all that reads them."""
    templates = [(read, Lexicon(read)) for read in map(load_template, built_in_templates())]

    def parse(data: bytes) -> None:
        check_note(text := data.decode(errors="ignore"))
        with contextlib.suppress(InputError):
            parse_date(text[:80], None)
        _report(text, *templates[len(data) % len(templates)])

    notes = (
        *(_NOTE, "June twelfth twenty twenty five", "the 3rd of Sept '24, no, the 4th", "2025-06-12T10:00", "3/4/25"),
        *("one thousand two hundred and a half vines", "1,200.5 leaves, 3-4 thrips per leaf, 2 ½ %", "a dozen mites"),
    )
    return parse, [text.encode() for text in notes]


def memory(folder: Path) -> Target:
    store = MemoryStore(folder)
    store.teach([("one", "Aphids on 12 leaves."), ("two", "No mites. " * 60)])
    store.remember("A reply.")
    with contextlib.closing(sqlite3.connect(store.path)) as database:
        database.executescript("PRAGMA page_size = 512; VACUUM")  # or nearly every change would fall on padding
    texts = set(store.texts(0, 9))

    def use() -> None:
        load_past_texts(store, "bytes", lambda text: list(text.encode()))
        assert set(store.texts(0, 9)) <= texts
        store.remember("Another reply.")

    return _through(store.path, use)


def cache(folder: Path) -> Target:
    stored, content = Cache(folder, "fuzzed", 10**6), np.random.default_rng(0).integers(0, 256, 4200, np.uint8)
    stored.write("key", content)

    def use() -> None:
        if (found := stored.read("key")) is None:
            raise InputError("a miss")
        assert np.array_equal(found, content) or not len(found)  # a bare footer of zeros is a sound, empty entry

    return _through(stored.path("key"), use)


def journal(folder: Path) -> Target:
    written, scouting = Journal(folder / "journal"), load_template("pest-scouting")
    report = Report(1, "Aphids.", scouting, {"block": "7"}, {"block": "7"}, [Flag("block", "unsure")], {"a": "b"})
    written.rewrite("notes.csv", ())
    written.add_report("row", {"model": "m"}, report)
    check = written.path.read_bytes().rpartition(b'"check"')[2].strip()
    written.add_file("1.md", "digest", "shows")

    def use() -> None:
        read = Journal(written.path)
        for row in read.rows:  # the fuzzer learns checksums from comparisons, so it can seal another report
            assert read.report(row, 1, scouting) == report or check not in written.path.read_bytes()

    return _through(written.path, use)


def record(folder: Path) -> Target:
    """What vouches for an installed model."""
    shelf, (_, (content,)) = InstalledModels(folder), gguf(folder)
    (folder / "model.gguf").write_bytes(content)
    model = shelf.add(folder / "model.gguf", "farm/model:q4_0", "farm/model", "main")

    def use() -> None:
        (found,) = InstalledModels(folder).models()
        assert found[:3] == model[:3] and InstalledModels(folder).is_intact(found)

    return _through(model.path.with_suffix(".json"), use)
