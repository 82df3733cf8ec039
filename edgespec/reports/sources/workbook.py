"""The sheets of an XLSX workbook."""

import contextlib
import datetime
import html
import io
import logging
import re
import warnings
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any

import openpyxl
from openpyxl.cell.read_only import EMPTY_CELL
from openpyxl.utils import column_index_from_string
from openpyxl.utils.escape import unescape

from edgespec.errors import InputError
from edgespec.reports.sources.headers import HEADER_WITHIN, HeaderScore, rank_as_header, tables_of
from edgespec.reports.sources.table import Cell, Formula, Row, Table, check_cells, filled

log = logging.getLogger("edgespec")

MAX_UNPACKED_BYTES = 200_000_000
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
# A formula with nothing after it but an empty value. With t="str", that value is an empty text.
_UNSAVED = re.compile(
    rb'<c (?![^>]*t="str")[^>]*?\br="([A-Z]+)(\d+)"[^>]*><f\b[^>]*?(?:/>|>([^<]*)</f>)(?:<v ?/>|<v></v>)?</c>'
)
_ELEMENTS_PER_CELL = 2  # itself and its value
_MAX_SHEET_ROWS = 1_048_576  # the format's own


def read_workbook(data: bytes, sheet: str | None, score: HeaderScore, source: str) -> list[Table]:
    with opened_sheets(data, source) as sheets:
        return tables_of(sheet_rows(_choose(sheets, sheet, score, source), source), score, source)


@contextlib.contextmanager
def opened_sheets(data: bytes, source: str) -> Iterator[list[Any]]:
    try:
        _check_unpacked_size(data, source)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which hold no data
            yield openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise
        raise InputError(f"{source} is damaged, or is not an XLSX workbook") from error


def _check_unpacked_size(data: bytes, source: str) -> None:
    """Before openpyxl, which takes a minute and gigabytes over what a small file can unpack to."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise InputError(f"{source} unpacks to more than {MAX_UNPACKED_BYTES:,} bytes")
    elements = 0
    for name in archive.namelist():
        with archive.open(name) as part:
            while name.endswith(".xml") and (piece := part.read(1 << 20)):
                elements += piece.count(b"<") - piece.count(b"</")
                check_cells(elements // _ELEMENTS_PER_CELL, source)


def _choose(sheets: list[Any], name: str | None, score: HeaderScore, source: str) -> Any:
    if name is not None:
        for sheet in sheets:
            if sheet.title.casefold() == name.casefold():
                return sheet
        raise InputError(f"{source} has no sheet {name!r}; it has {', '.join(repr(one.title) for one in sheets)}")
    ranks = {}
    for sheet in sheets:
        opening = islice(filled(sheet_rows(sheet, source)), HEADER_WITHIN)
        ranks[sheet] = max((rank_as_header(row, score)[0] for row in opening), default=-1)
    best = max(ranks, key=lambda sheet: (sheet.sheet_state == "visible", ranks[sheet]))
    if others := [repr(sheet.title) for sheet, rank in ranks.items() if sheet is not best and rank >= 0]:
        log.warning("reading the sheet %r, and not %s; --sheet picks another", best.title, " or ".join(others))
    return best


def sheet_rows(sheet: Any, source: str) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state them wrongly
    merged, unsaved = _unread_parts(sheet)
    carried: dict[int, tuple[int, Cell]] = {}  # by column, the last row of a merged cell and its value
    count = 0
    for number, cells in enumerate(islice(sheet.iter_rows(), _MAX_SHEET_ROWS), 1):
        check_cells(count := count + len(cells), source)
        values = [None if cell is EMPTY_CELL else _value(cell) for cell in cells]
        for column, formula in unsaved.get(number, ()):
            values[column] = formula
        if values.count(None) < len(values):
            for column, (last, value) in carried.items():
                if number <= last:
                    values += [None] * (column + 1 - len(values))
                    values[column] = value
        carried |= {column: (last, values[column]) for column, last in merged.get(number, ()) if column < len(values)}
        yield Row(f"row {number}", values)


def _unread_parts(sheet: Any) -> tuple[dict[int, list[tuple[int, int]]], dict[int, list[tuple[int, Formula]]]]:
    """By row: each merged cell's column and last row, and each formula without a value, with its column.

    openpyxl gives the first only by making every cell in them, and the second only by reading the file twice.
    """
    merged, unsaved = defaultdict(list), defaultdict(list)
    with sheet._get_source() as source:
        content = source.read()
    for letters, first, last in _MERGED.findall(content):
        merged[int(first)].append((column_index_from_string(letters.decode()) - 1, int(last)))
    for letters, row, text in _UNSAVED.findall(content) if b"<f" in content else ():
        formula = Formula(f"={html.unescape(text.decode(errors='replace'))}")
        unsaved[int(row)].append((column_index_from_string(letters.decode()) - 1, formula))
    return merged, unsaved


def _value(cell: Any) -> Cell:
    """As the sheet shows it, where that differs in meaning from what is stored."""
    value = cell.value
    if isinstance(value, str):
        return unescape(value).replace("\r\n", "\n").replace("\r", "\n")
    if isinstance(value, datetime.datetime):
        return value.date() if value.time() == datetime.time() else value
    if isinstance(value, datetime.time | datetime.timedelta):
        return str(value).removesuffix(":00")
    if type(value) in (int, float) and "%" in cell.number_format and '"%"' not in cell.number_format:
        return f"{100 * value:.12g}%"
    if type(value) is int and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))
    return value if isinstance(value, int | float | datetime.date) else None
