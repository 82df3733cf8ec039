"""A table's rows as notes. Each filled cell goes to the note, the id or a field, or else is carried along."""

import contextlib
import datetime
import functools
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from edgespec.errors import InputError
from edgespec.reports.editing import typed_text
from edgespec.reports.outcome import BadRow
from edgespec.reports.sources.columns import match_columns
from edgespec.reports.sources.conventions import Converter, File, converter_for, date_converter
from edgespec.reports.sources.headers import excerpt
from edgespec.reports.sources.table import (
    Cell,
    Row,
    Table,
    cell_text,
    is_broken,
    is_footer,
    is_missing,
    is_units,
    plain_name,
)
from edgespec.reports.template import Template
from edgespec.system.validation import valid_text

log = logging.getLogger("edgespec")

Carried = str | int | float | bool

_NO_NOTE = re.compile(r"((grand )?totals?:?)?", re.IGNORECASE)
_WORD = re.compile(r"(?<!\S)[^\W\d]{2}")
_WORDS_OF_A_NOTE = 3
_REJECTED = re.compile(r"rejected|(validation_status_)?not[ _]approved", re.IGNORECASE)


@dataclass(frozen=True)
class Note:
    id: str | int | None
    place: str
    text: str
    given: dict[str, tuple[str, Cell]] = field(default_factory=dict)  # a column's header and cell, by the field's key
    doubts: dict[str, str] = field(default_factory=dict)  # about those cells
    columns: dict[str, Carried] = field(default_factory=dict)  # the other cells, by header
    today: datetime.date | None = None  # when it was written, if the row says
    # "row" is only a number that we gave. A form's id is never used again; a column's may be.
    id_kind: Literal["row", "column", "form"] = "column"
    left_out: str = ""  # why it is not to be counted
    cells: tuple[tuple[str, str], ...] = ()  # each filled one as the file has it, under its header, sorted
    saved: str = field(default="", repr=False)  # when its file was, in ISO 8601


def carried(cell: Cell) -> Carried:
    """As JSON can hold it."""
    if isinstance(cell, datetime.date):
        return cell.isoformat()
    return cell if isinstance(cell, int | float) else cell_text(cell).encode(errors="replace").decode()


def given_text(cell: Cell) -> str:
    return typed_text(cell) if isinstance(cell, int | float) else str(carried(cell))


class RowReader:
    def __init__(self, table: Table, template: Template, chosen: Sequence[str], file: File) -> None:
        self._table, self._headers, self._file = table, table.headers, file
        self._columns = match_columns(table.headers, template, chosen)
        self.rows = rows = table.rows
        while rows and is_footer(rows[-1]) and _NO_NOTE.fullmatch(self._note(rows[-1])):
            log.warning("%s is taken for a footer, and left out: %s", rows[-1].place, excerpt(rows.pop()))
        if rows and is_units(rows[0]) and not self._note_columns(rows[0]) and not any(map(is_broken, rows[0].cells)):
            log.warning("%s is taken for a row of units, and left out: %s", rows[0].place, excerpt(rows.pop(0)))
        self._converters = {
            (one.key, column): converter_for(one, table, column, file)
            for one in template.fields
            for same_name in self._columns.fields.get(one.key, ())
            for column in same_name
        }

    def describe(self) -> str:
        uses = {"note": next(iter(self._columns.notes), []), "id": self._columns.ids[:1]}
        uses |= {key: [columns[0] for columns in names] for key, names in self._columns.fields.items()}
        named = {use: ", ".join(repr(self._headers[column]) for column in columns) for use, columns in uses.items()}
        used = {column for columns in uses.values() for column in columns}
        others = sum(bool(header) for column, header in enumerate(self._headers) if column not in used)
        described = [f"{use} from {headers}" for use, headers in named.items() if headers]
        return "; ".join(described + [f"{others} more carried along"] * bool(others))

    def read(self, row: Row, number: int) -> Note | BadRow:
        """`number` counts rows of data, so a title or an empty row changes no id."""
        key: str | int = f"row-{number}" if self._columns.ids else number
        kind: Literal["row", "column", "form"] = "row"
        used = set(self._note_columns(row))
        if (column := next((one for one in self._columns.ids if not is_missing(row.cell(one))), None)) is not None:
            cell = row.cell(column)
            key = cell if type(cell) is int else str(carried(cell_text(cell)))
            kind = "form" if column in self._columns.form_ids else "column"
            used.add(column)
        try:
            self._check(row)
            text = valid_text("the note", self._note(row))
            given, doubts = self._given(row, used)
        except InputError as error:
            return BadRow(key, row.place, str(error))
        rejected = any(_REJECTED.fullmatch(cell_text(row.cell(column))) for column in self._columns.reviews)
        left_out = "it was rejected in review" * rejected
        cells = sorted(zip(map(plain_name, self._headers), map(cell_text, row.cells), strict=False))
        columns = self._carried(row, used)
        wordy = (name for name, cell in columns.items() if len(_WORD.findall(str(cell))) >= _WORDS_OF_A_NOTE)
        if not text and (unread := ", ".join(wordy)):
            doubts["Note"] = (
                f"it is empty, and the text under {unread} was not read; name a note's column with --column"
            )
        rest = columns, self._today(row), kind, left_out, tuple(one for one in cells if one[1])
        return Note(key, row.place, text, given, doubts, *rest)

    def _check(self, row: Row) -> None:
        if row.error:
            raise InputError(row.error)
        if not self._columns.notes:
            raise InputError("the header above it names no column for the note; name one with --column")
        broken = [column for columns in self._columns.notes for column in columns if is_broken(row.cell(column))]
        if broken and not self._note_columns(row):
            raise InputError(self._about_broken(row, broken[0]))

    def _about_broken(self, row: Row, column: int) -> str:
        text = cell_text(row.cell(column))
        fix = "; open the workbook and save it, so that formulas get their values" * text.startswith("=")
        return f"column {self._headers[column]!r} holds {text} and no value{fix}"

    def _note_columns(self, row: Row) -> list[int]:
        """The first choice of columns in which this row has anything."""
        return next((one for one in self._columns.notes if not all(is_missing(row.cell(at)) for at in one)), [])

    def _note(self, row: Row) -> str:
        columns = self._note_columns(row)
        parts = [(self._headers[at], cell_text(row.cell(at))) for at in columns if not is_missing(row.cell(at))]
        if len({plain_name(self._headers[at]) for at in columns}) == 1:
            return "\n".join(dict.fromkeys(text for _, text in parts))
        return "\n".join(f"{header.removesuffix(':')}: {text}" for header, text in parts)

    def _given(self, row: Row, used: set[int]) -> tuple[dict[str, tuple[str, Cell]], dict[str, str]]:
        given, doubts = {}, dict[str, str]()
        for key, names in self._columns.fields.items():
            for columns in names:
                header = self._headers[columns[0]]
                for column in (column for column in columns if is_broken(row.cell(column))):
                    doubts[key] = self._about_broken(row, column)
                held = [column for column in columns if not is_missing(row.cell(column))]
                read = dict(self._converters[key, column](row.cell(column)) for column in held)
                cells = list(read)
                if len(cells) > 1:
                    raise InputError(f"two columns named {header!r} disagree: {cells[0]} and {cells[1]}")
                if cells:
                    valid_text(f"column {header!r}", header + cell_text(cells[0]))
                    given[key] = self._specified(row, header, cells[0], used)
                    if doubt := read[cells[0]]:
                        doubts[key] = doubt
                    used.update(held)
                    break
        return given, doubts

    def _specified(self, row: Row, header: str, cell: Cell, used: set[int]) -> tuple[str, Cell]:
        """Forms follow a choice of "Other" with a column in which to say what."""
        name = f"{header}_other"
        if cell_text(cell).casefold() == "other" and name in self._headers:
            column = self._headers.index(name)
            if not is_missing(row.cell(column)):
                used.add(column)
                return name, cell_text(row.cell(column))
        return header, cell

    def _carried(self, row: Row, used: set[int]) -> dict[str, Carried]:
        columns: dict[str, Carried] = {}
        for column, cell in enumerate(row.cells):
            if column not in used and (not is_missing(cell) or is_broken(cell)):
                header = str(carried(self._headers[column])) if column < len(self._headers) else ""
                name = f"{header} (column {column + 1})" if header in columns else header or f"column {column + 1}"
                columns[name] = carried(cell)
        return columns

    def _today(self, row: Row) -> datetime.date | None:
        read = (convert(row.cell(column)) for column, convert in self._written)
        return next((date for date, doubt in read if isinstance(date, datetime.date) and not doubt), None)

    @functools.cached_property
    def _written(self) -> list[tuple[int, Converter]]:
        found = []
        for column in self._columns.written:
            with contextlib.suppress(InputError):  # its order of day and month is unknown, and so is the day
                known = self._converters.get(("date", column))
                found.append((column, known or date_converter(self._table, column, self._file)))
        return found
