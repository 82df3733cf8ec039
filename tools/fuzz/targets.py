"""For each target of fuzz.py: a function that parses bytes and uses what it read, and some valid inputs."""

import datetime
import io
import json
import struct
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import openpyxl
from gguf import GGUFWriter

from edgespec.formats.checkpoint import SINGLE_FILE, Checkpoint
from edgespec.formats.gguf import summarize_gguf
from edgespec.reports.extraction.given import given_values
from edgespec.reports.extraction.lexicon import Lexicon
from edgespec.reports.extraction.note import Note as MarkedNote
from edgespec.reports.sources.notes import ReadOptions, read_notes
from edgespec.reports.sources.rows import Note
from edgespec.reports.template import Template
from edgespec.reports.template_file import built_in_templates, load_template, template_path

Target = tuple[Callable[[bytes], object], list[bytes]]

# The notes are invented.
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


def _through(path: Path, use: Callable[[], object], *seeds: bytes) -> Target:
    """For a parser that reads a file."""

    def parse(data: bytes) -> None:
        path.unlink(missing_ok=True)  # it may still be mapped
        path.write_bytes(data)
        use()

    return parse, list(seeds)


def gguf(folder: Path) -> Target:
    writer = GGUFWriter(path := folder / "model.gguf", "llama")
    writer.add_token_list(["a", "bc"])
    writer.add_token_types([1, 3])
    writer.add_custom_alignment(32)
    writer.add_tensor("one", np.zeros((2, 4), np.float32))
    writer.add_tensor("two", np.zeros(8, np.float16))
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()

    def use() -> None:
        summary = summarize_gguf(path)
        assert summary.data_end <= path.stat().st_size

    return _through(path, use, path.read_bytes())


def safetensors(folder: Path) -> Target:
    header = (
        b'{"one": {"dtype": "BF16", "shape": [2, 3], "data_offsets": [0, 12]},'
        b' "two": {"dtype": "F32", "shape": [4], "data_offsets": [12, 28]}}'
    )

    def use() -> None:
        for tensor in Checkpoint(folder).tensors().values():
            if tensor.shape and min(tensor.shape) > 0:  # a conversion reads only those of the shapes that it expects
                assert tensor.read().shape == tensor.shape

    return _through(folder / SINGLE_FILE, use, struct.pack("<Q", len(header)) + header + bytes(28))


def template(folder: Path) -> Target:
    def use() -> None:
        read = load_template(folder / "template.toml")
        MarkedNote(_NOTE, read, Lexicon(read))

    return _through(folder / "template.toml", use, *(template_path(name).read_bytes() for name in built_in_templates()))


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
    """Dates, numerals and terms."""
    templates = [(read, Lexicon(read)) for read in map(load_template, built_in_templates())]

    def parse(data: bytes) -> None:
        MarkedNote(data.decode(errors="ignore"), *templates[len(data) % len(templates)])

    notes = (
        *(_NOTE, "June twelfth twenty twenty five", "the 3rd of Sept '24, no, the 4th", "2025-06-12T10:00", "3/4/25"),
        *("one thousand two hundred and a half vines", "1,200.5 leaves, 3-4 thrips per leaf, 2 ½ %", "a dozen mites"),
    )
    return parse, [text.encode() for text in notes]


TARGETS = {target.__name__: target for target in (gguf, safetensors, template, table, workbook, note)}
