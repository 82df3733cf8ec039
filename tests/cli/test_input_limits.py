"""Input past the documented limits gets one line, from a process with little memory and little CPU time."""

import io
import json
import subprocess
import sys
import zipfile

import openpyxl
import pytest

from edgespec import InputError
from edgespec.drafters.memory.store import MAX_TAUGHT_BYTES, MemoryStore
from edgespec.reports.sources.workbook import MAX_UNPACKED_BYTES
from edgespec.system.cache import cached_files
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


def test_a_long_pipe_is_refused_before_any_model_is_sought():
    process = start("run", "--offline", entry=("-c", CAPPED), stdin=subprocess.PIPE)
    result = finish(process, repeated(b"aphids ", size=30_000_000))
    assert result.is_refusal(), result.err[-500:]
    assert "larger than 4,000,000 bytes" in result.err


@pytest.mark.parametrize("options", [{}, {"raw": True}])
def test_a_prompt_far_past_the_context_is_never_tokenized_whole(load, monkeypatch, options):
    engine, lengths = load(), []
    encode = engine.core.tokenizer.encode
    monkeypatch.setattr(
        engine.core.tokenizer, "encode", lambda text, **how: lengths.append(len(text)) or encode(text, **how)
    )
    for size, cause in ((3_000_000, "the context holds 2048"), (5_000_000, "4,000,000 characters")):
        with pytest.raises(InputError, match=cause):
            engine.generate("aphids " * (size // 7), **options)
    assert sum(lengths) < 100_000


def test_a_full_draft_memory_is_indexed_in_little_memory(tiny, home):
    MemoryStore(home).teach([("reports.txt", repeated(b"the thing in the tin ", size=MAX_TAUGHT_BYTES).decode())])
    entry = ("-c", CAPPED.replace("500_000_000", "600_000_000"))
    result = finish(start("run", "hi", "-m", tiny(), "--max-tokens", 2, "--threads", 1, entry=entry))
    assert (result.status, result.err) == (0, "")
    assert cached_files(home, "indexes")


def test_numpy_still_solves_once_the_models_have_taken_all_the_address_space(tiny):
    code = """
import mmap, os, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (600_000_000, 600_000_000))
os.environ["OPENBLAS_NUM_THREADS"] = "1"
import edgespec, numpy
from edgespec.system.address_space import address_space_left
engine = edgespec.load(sys.argv[1], threads=1, k=0)
taken = mmap.mmap(-1, address_space_left() - 5_000_000)
print(numpy.linalg.solve(numpy.eye(2), numpy.ones(2)))
"""
    assert finish(start(tiny(), entry=("-c", code))) == (0, "[1. 1.]\n", "")
