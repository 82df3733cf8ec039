"""From a file's bytes to its notes, each with its id and the fields that its columns hold."""

import codecs
import logging
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from edgespec.errors import InputError
from edgespec.reports.outcome import BadRow
from edgespec.reports.sources.columns import Columns, header_score, match_columns, names_note_and_more
from edgespec.reports.sources.conventions import converter_for
from edgespec.reports.sources.delimited import read_delimited
from edgespec.reports.sources.json_rows import looks_like_json, read_json_rows
from edgespec.reports.sources.table import (
    Cell,
    HeaderScore,
    Row,
    Table,
    cell_text,
    is_footer,
    is_missing,
    is_units,
    plain_name,
    tidy,
)
from edgespec.reports.template import DateOrder, Template
from edgespec.reports.wording import counted
from edgespec.system.validation import valid_text
from edgespec.text.files import MAX_TEXT_BYTES, decode_text

log = logging.getLogger("edgespec")

_DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab")
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_BINARY = re.compile(rb"[\x01-\x08\x0e-\x19]|\x1a.|\0[^\0]\0[^\0]\0|^\0", re.DOTALL)
_FENCED = re.compile(r"```\w*(\n.*\n)```", re.DOTALL)  # as copied from a chat
_OPENING_CHARACTERS = 20_000
_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Note:
    id: str | int | None
    place: str
    text: str
    given: dict[str, tuple[str, Cell]] = field(default_factory=dict)  # a column's header and cell, by the field's key


@dataclass(frozen=True)
class Sheet:
    rows: list[Note | BadRow]
    reading: str  # which columns were taken for what


@dataclass(frozen=True)
class ReadOptions:
    columns: Sequence[str] = ()
    sheet: str | None = None
    date_order: DateOrder | None = None


def read_file(path: Path, template: Template, options: ReadOptions) -> str | Sheet:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise InputError(f"can't read {path}: {error.strerror}") from error
    return read_notes(data, str(path), template, options)


def read_notes(data: bytes, source: str, template: Template, options: ReadOptions) -> str | Sheet:
    """One note, or a sheet of them. The suffix of `source` says which, or else the content does."""
    table = _table(data, source, template, options)
    if isinstance(table, str):
        return tidy(table)
    if not table.headers:
        raise InputError(f"{source} is empty")
    columns = match_columns(table.headers, template, options.columns, source)
    rows = table.rows
    while rows and is_footer(rows[-1]) and not any(cell_text(rows[-1].cell(column)) for column in columns.note):
        log.warning("%s is taken for a footer, and left out", rows.pop().place)
    if rows and is_units(rows[0]) and not any(cell_text(rows[0].cell(column)) for column in columns.note):
        log.warning("%s is taken for a row of units, and left out", rows.pop(0).place)
    if not rows:
        raise InputError(f"{source} has a header, and no rows under it")
    reader = _RowReader(table, columns, template, options, source)
    notes = [reader.read(row, number) for number, row in enumerate(rows, 1)]
    if shared := [key for key, count in Counter(note.id for note in notes).items() if count > 1]:
        log.warning("rows share %s, such as %r; each row gets its own report", counted(len(shared), "id"), shared[0])
    return Sheet(notes, reader.describe())


def _table(data: bytes, source: str, template: Template, options: ReadOptions) -> Table | str:
    def score(headers: list[str]) -> int:
        return header_score(headers, template, options.columns)

    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{source} is larger than {MAX_TEXT_BYTES:,} bytes; split it")
    if data.startswith(_OLD_OFFICE):
        raise InputError(f"{source} is an old or password-protected Office file; save it as XLSX or CSV")
    if data.startswith(_ZIP):
        from edgespec.reports.sources.workbook import read_workbook

        return read_workbook(data, options.sheet, score, source)
    if options.sheet is not None:
        raise InputError(f"--sheet is for XLSX workbooks, which {source} is not")
    text, suffix = _decoded(data, source), Path(source).suffix.lower()
    if suffix in _JSON_SUFFIXES or looks_like_json(text, source):
        return read_json_rows(text, source)
    if suffix in _DELIMITED_SUFFIXES or options.columns or _opens_as_table(text, score):
        return read_delimited(text, score, source)
    if suffix == ".xlsx":
        raise InputError(f"{source} is damaged, or is not an XLSX workbook")
    return text


def _opens_as_table(text: str, score: HeaderScore) -> bool:
    """One known word is not enough, since a note may well begin "Notes:"."""
    try:
        table = read_delimited(text[:_OPENING_CHARACTERS], score, "")
    except InputError:
        return False
    return bool(table.rows) and names_note_and_more(score(table.headers))


def _decoded(data: bytes, source: str) -> str:
    """UTF-16 without its mark shows in the zero bytes of the first letters."""
    even, odd = data[0:8:2], data[1:8:2]
    if any(even) != any(odd) and len(data) > 3:
        data = (codecs.BOM_UTF16_LE if any(even) else codecs.BOM_UTF16_BE) + data
    elif b"\0" in data and not data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) and not _BINARY.search(data):
        data = data.replace(b"\0", b"")  # padding
    text = decode_text(data, source).removesuffix("\x1a")  # DOS's end of file
    fenced = _FENCED.fullmatch(text.strip())
    return fenced[1] if fenced else text


class _RowReader:
    def __init__(self, table: Table, columns: Columns, template: Template, options: ReadOptions, source: str) -> None:
        self._headers, self._columns = table.headers, columns
        self._converters = {
            (one.key, column): converter_for(one, table, column, options.date_order, template.date_order, source)
            for one in template.fields
            for same_name in columns.fields.get(one.key, ())
            for column in same_name
        }

    def describe(self) -> str:
        uses = {"note": self._columns.note, "id": self._columns.ids[:1]}
        uses |= {key: [columns[0] for columns in names] for key, names in self._columns.fields.items()}
        named = {use: ", ".join(repr(self._headers[column]) for column in columns) for use, columns in uses.items()}
        return "; ".join(f"{use} from {headers}" for use, headers in named.items() if headers)

    def read(self, row: Row, number: int) -> Note | BadRow:
        """`number` counts rows of data, so a title or an empty row changes no id."""
        key = self._id(row, number)
        if row.error:
            return BadRow(key, row.place, row.error)
        try:
            return Note(key, row.place, valid_text("the note", self._note(row)), self._given(row))
        except InputError as error:
            return BadRow(key, row.place, str(error))

    def _id(self, row: Row, number: int) -> str | int:
        for column in self._columns.ids:
            cell = row.cell(column)
            if text := cell_text(cell):
                return cell if type(cell) is int else text.encode(errors="replace").decode()
        return f"row-{number}" if self._columns.ids else number

    def _note(self, row: Row) -> str:
        headers = [self._headers[column] for column in self._columns.note]
        cells = [row.cell(column) for column in self._columns.note]
        parts = [(header, cell_text(cell)) for header, cell in zip(headers, cells, strict=True) if not is_missing(cell)]
        if len(set(map(plain_name, headers))) == 1:
            return "\n".join(dict.fromkeys(text for _, text in parts))
        return "\n".join(f"{header.removesuffix(':')}: {text}" for header, text in parts)

    def _given(self, row: Row) -> dict[str, tuple[str, Cell]]:
        given = {}
        for key, names in self._columns.fields.items():
            for columns in names:
                header = self._headers[columns[0]]
                held = [column for column in columns if not is_missing(row.cell(column))]
                cells = list(dict.fromkeys(self._converters[key, column](row.cell(column)) for column in held))
                if len(cells) > 1:
                    raise InputError(f"two columns named {header!r} disagree: {cells[0]} and {cells[1]}")
                if cells:
                    valid_text(f"column {header!r}", header + cell_text(cells[0]))
                    given[key] = self._specified(row, header, cells[0])
                    break
        return given

    def _specified(self, row: Row, header: str, cell: Cell) -> tuple[str, Cell]:
        """Forms follow a choice of "Other" with a column in which to say what."""
        column = f"{header}_other"
        if cell_text(cell).casefold() == "other" and column in self._headers:
            text = row.cell(self._headers.index(column))
            return (header, cell) if is_missing(text) else (column, cell_text(text))
        return header, cell
