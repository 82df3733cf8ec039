"""CSV and its relatives, with any usual separator."""

import csv
import dataclasses
import re
from collections.abc import Iterator
from itertools import islice

from edgespec.errors import InputError
from edgespec.reports.sources.table import (
    HEADER_WITHIN,
    HeaderScore,
    Row,
    Table,
    check_cells,
    check_lines,
    check_width,
    filled,
    header_names,
    rank_as_header,
    table_of,
)

MAX_LINE_CHARACTERS = 1_000_000
_SEPARATORS = ",;\t|"
_DECLARED = re.compile(r'"?sep=(.)"?\n')  # Excel's own first line
_SPREADSHEET_COLUMNS = 16_384  # all of which it may export, however empty
# Each stray quote has the lines after it read twice.
_MOST_REREAD_CHARACTERS = 50_000_000


def read_delimited(text: str, score: HeaderScore, source: str) -> Table:
    check_lines(text, source)
    lines = [f"{line}\n" for line in text.split("\n")]
    _check_size(lines, source)
    separators = _SEPARATORS
    if declared := _DECLARED.match(text):
        separators, lines[0] = declared[1] if declared[1] in _SEPARATORS else separators, "\n"

    def best_header(separator: str) -> tuple[int, int]:
        opening = islice(filled(_rows(lines, separator, source)), HEADER_WITHIN)
        return max((rank_as_header(row, score) for row in opening), default=(0, 0))

    # A note past the module's own limit is then refused as one row, by its size.
    usual_limit = csv.field_size_limit(len(text) + 1)
    try:
        separator = max(separators, key=best_header)
        table = table_of(_rows(lines, separator, source), score, source)
        if len(table.headers) == 1:  # so nothing separates, and the notes' commas need no quotes
            return table_of(_rows(lines, separator, source, whole=True), score, source)
    finally:
        csv.field_size_limit(usual_limit)
    return Table(table.headers, [_within(row, len(table.headers), separator) for row in table.rows])


def _check_size(lines: list[str], source: str) -> None:
    """Before any line is split into cells, which take many times the memory."""
    cells = 0
    for line in lines:
        if line.strip(f"{_SEPARATORS} \n"):
            cells += max(map(line.count, _SEPARATORS))
            check_cells(cells, source)
        if len(line) > MAX_LINE_CHARACTERS:
            raise InputError(f"{source} has a line of more than {MAX_LINE_CHARACTERS:,} characters")
        if len(line) > _SPREADSHEET_COLUMNS and (width := max(map(line.count, _SEPARATORS))) > _SPREADSHEET_COLUMNS:
            check_width(width, source)


def _rows(lines: list[str], separator: str, source: str, whole: bool = False) -> Iterator[Row]:
    """A stray quote spoils one line, and doesn't swallow those after it."""
    start, reread, blank = 0, 0, f"{separator} \n"
    while start < len(lines):
        if not lines[start].strip(blank):
            start += 1
            continue
        place, line = f"line {start + 1}", lines[start]
        rest = (lines[index] for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells, length, error = next(reader), reader.line_num, None
        except csv.Error:
            reread += sum(map(len, lines[start + 1 : start + reader.line_num]))
            if reread > _MOST_REREAD_CHARACTERS:
                raise InputError(
                    f"{source} has too many quotation marks that are never closed, as on {place}"
                ) from None
            cells, length = next(csv.reader([line], delimiter=separator, skipinitialspace=True)), 1
            error = "a quotation mark is never closed" if line.count('"') % 2 else None
        if whole and any(map(str.strip, cells[1:])):
            cells = ["".join(lines[start : start + length])]
        yield Row(place, [*cells], error)
        start += length


def _within(row: Row, width: int, separator: str) -> Row:
    count = len(header_names(row))
    if row.error or count <= width:
        return row
    error = f"it has {count} cells under {width} headers; put quotation marks around text that holds {separator!r}"
    return dataclasses.replace(row, error=error)
