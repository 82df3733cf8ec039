"""CSV and its relatives, with any usual separator."""

import csv
import dataclasses
import re
from collections.abc import Iterator
from itertools import islice

from edgespec.reports.sources.table import (
    HEADER_WITHIN,
    HeaderScore,
    Row,
    Table,
    filled,
    header_names,
    rank_as_header,
    table_of,
)

_SEPARATORS = ",;\t|"
_DECLARED = re.compile(r'"?sep=(.)"?\n')  # Excel's own first line


def read_delimited(text: str, score: HeaderScore, source: str) -> Table:
    lines = [f"{line}\n" for line in text.split("\n")]
    separators = _SEPARATORS
    if declared := _DECLARED.match(text):
        separators, lines[0] = declared[1] if declared[1] in _SEPARATORS else separators, "\n"

    def best_header(separator: str) -> tuple[int, int]:
        opening = islice(filled(_rows(lines, separator)), HEADER_WITHIN)
        return max((rank_as_header(row, score) for row in opening), default=(0, 0))

    # A note past the module's own limit is then refused as one row, by its size.
    usual_limit = csv.field_size_limit(len(text) + 1)
    try:
        separator = max(separators, key=best_header)
        table = table_of(_rows(lines, separator), score, source)
        if len(table.headers) == 1:  # so nothing separates, and the notes' commas need no quotes
            return table_of(_rows(lines, separator, whole=True), score, source)
    finally:
        csv.field_size_limit(usual_limit)
    return Table(table.headers, [_within(row, len(table.headers), separator) for row in table.rows])


def _rows(lines: list[str], separator: str, whole: bool = False) -> Iterator[Row]:
    """A stray quote spoils one line, and doesn't swallow those after it."""
    start = 0
    while start < len(lines):
        place, line = f"line {start + 1}", lines[start]
        rest = (lines[index] for index in range(start, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells, length, error = next(reader), reader.line_num, None
        except csv.Error:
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
