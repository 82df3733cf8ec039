"""From a file's bytes to its notes."""

import codecs
import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from edgespec.errors import InputError
from edgespec.reports.outcome import BadRow
from edgespec.reports.report import MAX_NOTE_CHARACTERS
from edgespec.reports.sources.columns import check_note_columns, header_score
from edgespec.reports.sources.conventions import File
from edgespec.reports.sources.delimited import opens_as_table, read_delimited
from edgespec.reports.sources.json_rows import looks_like_json, read_json_rows
from edgespec.reports.sources.rows import Note, RowReader
from edgespec.reports.sources.table import Table, tidy
from edgespec.reports.template import DateOrder, Template
from edgespec.reports.wording import counted
from edgespec.text.files import MAX_TEXT_BYTES, decode_text
from edgespec.text.word import is_word_file, word_text

log = logging.getLogger("edgespec")

ZIP = b"PK\x03\x04"
_DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab")
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_NOTE_SUFFIXES = (".txt", ".text", ".md", ".docx")
SUFFIXES = (*_NOTE_SUFFIXES, *_DELIMITED_SUFFIXES, *_JSON_SUFFIXES, ".xlsx")
_PADDING = re.compile(rb'(?<=[^\0\n]{2})\0+(?=[,;\t|"\r\n])')  # of a cell, in a fixed-width export
_FENCED = re.compile(r"```\w*(\n.*\n)```", re.DOTALL)  # as copied from a chat
_OPENING_CHARACTERS = 20_000
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Sheet:
    rows: list[Note | BadRow]
    reading: str  # which columns were taken for what


@dataclass(frozen=True)
class ReadOptions:
    columns: Sequence[str] = ()
    sheet: str | None = None
    date_order: DateOrder | None = None


def read_bytes(path: Path) -> bytes:
    """One byte more than is allowed, if it has that many."""
    try:
        with path.open("rb") as file:
            return file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from error


def read_notes(data: bytes, source: str, template: Template, options: ReadOptions) -> str | Sheet:
    """One note, or a sheet of them. The suffix of `source` says which, or else the content does."""
    tables = _tables(data, source, template, options)
    if isinstance(tables, str):
        return tidy(tables)
    if not tables[0].headers:
        raise InputError(f"{source} is empty")
    check_note_columns([table.headers for table in tables], template, options.columns, source)
    file = File(source, tables, options.date_order, template.date_order)
    readers = [RowReader(table, template, options.columns, file) for table in tables]
    rows = [(reader, row) for reader in readers for row in reader.rows]
    if not rows:
        raise InputError(f"{source} has a header, and no rows under it")
    notes = [reader.read(row, number) for number, (reader, row) in enumerate(rows, 1)]
    if shared := [key for key, count in Counter(note.id for note in notes).items() if count > 1]:
        log.warning("rows share %s, such as %r; each row gets its own report", counted(len(shared), "id"), shared[0])
    return Sheet(notes, "; then ".join(dict.fromkeys(reader.describe() for reader in readers)))


def _tables(data: bytes, source: str, template: Template, options: ReadOptions) -> list[Table] | str:
    def score(headers: list[str]) -> int:
        return header_score(headers, template, options.columns)

    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{source} is larger than {MAX_TEXT_BYTES:,} bytes; split it")
    if data.startswith(_OLD_OFFICE):
        raise InputError(f"{source} is an old or password-protected Office file; save it as XLSX or CSV")
    if is_word_file(data):
        return word_text(data, source)
    if data.startswith(ZIP):
        from edgespec.reports.sources.workbook import read_workbook

        return read_workbook(data, options.sheet, score, source)
    if options.sheet is not None:
        raise InputError(f"--sheet is for XLSX workbooks, which {source} is not")
    text, suffix = decoded(data, source), Path(source).suffix.lower()
    if suffix in _JSON_SUFFIXES or looks_like_json(text, source):
        return [read_json_rows(text, source)]
    allow_titles = suffix not in _NOTE_SUFFIXES or len(text) > MAX_NOTE_CHARACTERS
    if (
        suffix in _DELIMITED_SUFFIXES
        or options.columns
        or opens_as_table(text[:_OPENING_CHARACTERS], score, allow_titles)
    ):
        return read_delimited(text, score, source)
    if suffix == ".xlsx":
        raise InputError(f"{source} is damaged, or is not an XLSX workbook")
    return text


def decoded(data: bytes, source: str) -> str:
    if b"\0" in data and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = _PADDING.sub(b"", data)
    text = decode_text(data, source).removesuffix("\x1a")  # DOS's end of file
    fenced = _FENCED.fullmatch(text.strip())
    return fenced[1] if fenced else text
