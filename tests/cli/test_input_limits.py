"""Input past the documented limits gets one line, from a process with little memory and little CPU time."""

import io
import json
import sys
import zipfile

import openpyxl
import pytest

from edgespec.reports.sources.workbook import MAX_UNPACKED_BYTES
from edgespec.text.files import MAX_TEXT_BYTES

from support.commands import finish, start

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on address space")

NEARLY = MAX_TEXT_BYTES - 100
# Far more time than a refusal takes, and far less than these inputs would take unchecked.
CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (500_000_000, 500_000_000))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from edgespec.cli import main
sys.exit(main())
"""


def repeated(piece, opening=b"", ending=b"", size=NEARLY):
    return opening + piece * (size // len(piece)) + ending


def workbook(rows):
    plain, changed, book = io.BytesIO(), io.BytesIO(), openpyxl.Workbook()
    book.active.append(["id", "note"])
    book.save(plain)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</sheetData>", rows + b"</sheetData>"))
    return changed.getvalue()


def far_cells():
    return workbook(b"".join(b'<row r="%d"><c r="XFD%d"><v>1</v></c></row>' % (row, row) for row in range(2, 19_000)))


def sparse_objects():
    return json.dumps(dict.fromkeys(["note", *map(str, range(1900))], "x")).encode() + b'\n{"note": "x"}' * 19_000


CASES = {
    "large.csv": (lambda: b"x" * (MAX_TEXT_BYTES + 1), "larger than 32,000,000 bytes"),
    "lines.csv": (lambda: repeated(b"\n", b"id,note"), "1,100,000 lines"),
    "rows.csv": (lambda: b"id,note\n" + b"1,aphids\n" * 20_001, "20,000 rows"),
    "columns.csv": (lambda: repeated(b"ab,", b"note,", size=900_000), "2,000 columns"),
    "cells.csv": (lambda: repeated(b"ab," * 1500 + b"\n", b"id,note\n"), "2,000,000 cells"),
    "quotes.csv": (lambda: b"id,note\n" + (b"x" * 1000 + b'","\n') * 19_000, "never closed"),
    "line.csv": (lambda: repeated(b"a-", ending=b"\n1\n"), "1,000,000 characters"),
    "header.csv": (lambda: repeated(b"a-", ending=b"\n1\n", size=900_000), "no column 'note'"),
    "note.txt": (lambda: repeated(b"aphids "), "the most is 4,000"),
    "values.json": (lambda: repeated(b"{},", b"[", b"{}]"), "2,000,000 cells"),
    "sparse.jsonl": (sparse_objects, "2,000,000 cells"),
    "nested.jsonl": (lambda: b'{"a":' * 100_000, "nested too deeply"),
    "groups.jsonl": (lambda: b'{"_id":1,"a":' + b'{"a":' * 900 + b"1" + b"}" * 901, "more than 30 deep"),
    "unpacked.xlsx": (lambda: workbook(b" " * (MAX_UNPACKED_BYTES + 1)), "unpacks to more than"),
    "cells.xlsx": (lambda: workbook(repeated(b"<c/>", b"<row>", b"</row>")), "2,000,000 cells"),
    "far.xlsx": (far_cells, "2,000,000 cells"),
    "large.toml": (lambda: repeated(b"#\n"), "200,000 characters"),
    "nested.toml": (lambda: repeated(b"[", b"a = ", size=190_000), "nested too deeply"),
    "dotted.toml": (lambda: repeated(b"a.", ending=b"a = 1", size=190_000), "nested too deeply"),
    "large.schema": (lambda: repeated(b"{},", b'{"enum": [', b"{}]}"), "2,000,000 characters"),
    "nested.schema": (lambda: b'{"items":' * 100_000, "nested too deeply"),
    "deep.schema": (lambda: b'{"items":' * 61 + b"{}" + b"}" * 61, "more than 60 deep"),
}
COMMANDS = {".toml": ["report", "A note.", "--template"], ".schema": ["run", "Hello", "--schema"]}


@pytest.mark.parametrize("name", CASES)
def test_input_past_a_limit_is_refused_cheaply(tmp_path, name):
    (content, cause), path = CASES[name], tmp_path / name
    path.write_bytes(content())
    command = COMMANDS.get(path.suffix, ["report", "--input"])
    result = finish(start(*command, path, "--offline", entry=("-c", CAPPED)))
    path.unlink()
    assert result.is_refusal(), result.err[-500:]
    assert cause in result.err
