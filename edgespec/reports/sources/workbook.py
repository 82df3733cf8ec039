"""One sheet of an XLSX workbook."""

import datetime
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
from edgespec.reports.sources.table import (
    HEADER_WITHIN,
    Cell,
    HeaderScore,
    Row,
    Table,
    check_cells,
    filled,
    rank_as_header,
    table_of,
)

log = logging.getLogger("edgespec")

MAX_UNPACKED_BYTES = 200_000_000
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')
_ELEMENTS_PER_CELL = 2  # itself and its value
_MAX_SHEET_ROWS = 1_048_576  # the format's own


def read_workbook(data: bytes, sheet: str | None, score: HeaderScore, source: str) -> Table:
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            _check_size(archive, source)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which hold no data
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            return table_of(_rows(_choose(book.worksheets, sheet, score, source), source), score, source)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML parsers raise
        raise InputError(f"{source} is damaged, or is not an XLSX workbook") from error


def _check_size(archive: zipfile.ZipFile, source: str) -> None:
    """Before openpyxl, which takes a minute and gigabytes over what a small file can unpack to."""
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
    for sheet in [sheet for sheet in sheets if sheet.sheet_state == "visible"] or sheets:
        opening = islice(filled(_rows(sheet, source)), HEADER_WITHIN)
        ranks[sheet] = max((rank_as_header(row, score)[0] for row in opening), default=-1)
    best = max(ranks, key=ranks.__getitem__)
    if others := [repr(sheet.title) for sheet, rank in ranks.items() if sheet is not best and rank > 0]:
        log.warning("reading the sheet %r, and not %s; --sheet picks another", best.title, " or ".join(others))
    return best


def _rows(sheet: Any, source: str) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs state them wrongly
    merged = _merged_down(sheet)
    carried: dict[int, tuple[int, Cell]] = {}  # by column, the last row of a merged cell and its value
    count = 0
    for number, cells in enumerate(islice(sheet.iter_rows(), _MAX_SHEET_ROWS), 1):
        check_cells(count := count + len(cells), source)
        values = [None if cell is EMPTY_CELL else _value(cell) for cell in cells]
        if values.count(None) < len(values):
            for column, (last, value) in carried.items():
                if number <= last:
                    values += [None] * (column + 1 - len(values))
                    values[column] = value
        carried |= {column: (last, values[column]) for column, last in merged.get(number, ()) if column < len(values)}
        yield Row(f"row {number}", values)


def _merged_down(sheet: Any) -> dict[int, list[tuple[int, int]]]:
    """By first row, each merged cell's column and last row. openpyxl gives these only by making every cell in them."""
    merged = defaultdict(list)
    with sheet._get_source() as source:
        for letters, first, last in _MERGED.findall(source.read()):
            merged[int(first)].append((column_index_from_string(letters.decode()) - 1, int(last)))
    return merged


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
