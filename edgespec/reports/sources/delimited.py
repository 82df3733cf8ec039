"""CSV and its relatives, with any usual separator."""

import contextlib
import csv
import dataclasses
import re
from collections.abc import Iterator
from itertools import islice

from edgespec.errors import InputError
from edgespec.reports.sources.headers import (
    HAS_NOTE,
    HEADER_WITHIN,
    HeaderScore,
    first_header,
    rank_as_header,
    tables_of,
)
from edgespec.reports.sources.table import Row, Table, check_cells, check_lines, check_width, filled, header_names

MAX_LINE_CHARACTERS = 1_000_000
_SEPARATORS = ",;\t|"
_DECLARED = re.compile(r'"?sep=(.)"?\n')  # Excel's own first line
_SPREADSHEET_COLUMNS = 16_384  # all of which it may export, however empty
# Each stray quote has the lines after it read twice.
_MOST_REREAD_CHARACTERS = 50_000_000


@dataclasses.dataclass(frozen=True)
class _Line(Row):
    text: str = ""  # as the file has it
    separator: str = ","


def read_delimited(text: str, score: HeaderScore, source: str) -> list[Table]:
    with _lines_of(text, score, source) as (lines, separator):
        tables = tables_of(_rows(lines, separator, score, source), score, source)
    return [Table(one.headers, [_within(row, len(one.headers)) for row in one.rows]) for one in tables]


def opens_as_table(text: str, score: HeaderScore, allow_titles: bool) -> bool:
    """For text that may as well be one note, even one with a line like a header in it."""
    try:
        with _lines_of(text, score, "") as (lines, separator):
            opening = list(islice(filled(_rows(lines, separator, score, "")), HEADER_WITHIN))
    except InputError:
        return False
    if not opening:
        return False
    start = first_header(opening, score)
    header, below = opening[start], opening[start + 1 :]
    if not below or max(rank_as_header(row, score)[0] for row in opening[start:]) <= HAS_NOTE:
        return False
    full = [row for row in below if len(row.cells) >= len(header_names(header)) > 1]
    return not start or ((allow_titles or separator == "\t") and len(full) >= max(2, len(below) / 3))


@contextlib.contextmanager
def _lines_of(text: str, score: HeaderScore, source: str) -> Iterator[tuple[list[str], str]]:
    """With the separator of the first header."""
    check_lines(text, source)
    lines = [f"{line}\n" for line in text.split("\n")]
    _check_size(lines, source)
    separators = _SEPARATORS
    if declared := _DECLARED.match(text):
        separators, lines[0] = declared[1] if declared[1] in _SEPARATORS else separators, "\n"

    def fitness(separator: str) -> tuple[bool, int, tuple[int, int]]:
        opening = list(islice(filled(_rows(lines, separator, None, source)), HEADER_WITHIN)) or [Row("line 1", [])]
        header = opening[first_header(opening, score)]
        rank, line = rank_as_header(header, score), int(header.place.split()[1])
        return (True, -line, rank) if rank[0] >= HAS_NOTE else (False, 0, rank)

    # A note past the module's own limit is then refused as one row, by its size.
    usual_limit = csv.field_size_limit(len(text) + 1)
    try:
        yield lines, max(separators, key=fitness)
    finally:
        csv.field_size_limit(usual_limit)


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


def _rows(lines: list[str], separator: str, score: HeaderScore | None, source: str) -> Iterator[Row]:
    """A stray quote spoils one line, and doesn't swallow those after it. A header may change the separator."""
    start, reread = 0, 0
    while start < len(lines):
        if not lines[start].strip(f"{separator} \n"):
            start += 1
            continue
        place, line = f"line {start + 1}", lines[start]
        if score and separator not in line:
            separator = next((other for other in _SEPARATORS if _heads(line, other, score)), separator)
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
        yield _Line(place, [*cells], error, "".join(lines[start : start + length]), separator)
        start += length


def _heads(line: str, separator: str, score: HeaderScore) -> bool:
    if separator not in line:
        return False
    return score(header_names(Row("", [*next(csv.reader([line], delimiter=separator))]))) > HAS_NOTE


def _within(row: Row, width: int) -> Row:
    assert isinstance(row, _Line)
    count = len(header_names(row))
    if row.error or count <= width:
        return Row(row.place, row.cells, row.error)
    if width == 1:  # so nothing separates, and the notes' commas need no quotes
        return Row(row.place, [row.text])
    error = f"it has {count} cells under {width} headers; put quotation marks around text that holds {row.separator!r}"
    return Row(row.place, row.cells, error)
