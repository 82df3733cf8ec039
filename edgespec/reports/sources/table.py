"""A file's rows under their headers, whatever its format."""

import datetime
import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from edgespec.errors import InputError
from edgespec.reports.document import one_line

MAX_ROWS = 20_000
MAX_COLUMNS = 2_000
MAX_CELLS = 2_000_000
# A spreadsheet may export all of its 1,048,576 rows, however empty.
MAX_LINES = 1_100_000
MAX_HEADER_CHARACTERS = 1_000
# A header is looked for in this many rows that aren't empty.
HEADER_WITHIN = 30

Cell = str | int | float | bool | datetime.date | None
# How well a row would do as the header. One that names nothing known gets 0.
HeaderScore = Callable[[list[str]], int]

# "None" and "nil" are answers, and are not here.
_MISSING = re.compile(r"|n/?a|n\.a\.?|<na>|nan|null|\\n|[-\u2013\u2014]+|#(n/a|value!|ref!|div/0!|name\?|num!)", re.I)
_DEBRIS = re.compile(r"\x1b\[[\d;]*m|[\0\u200b\ufeff]")
_UNIT = re.compile(r"[(\[].*[)\]]")
_FOOTER = re.compile(
    r"(grand |sub)?totals?\b|(sum|average|count|source)\s*(:|$)|(exported|generated|printed|end of)\b|page \d|# "
    r"|\(?\d+ (rows?|records?)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Row:
    place: str  # such as "line 7"
    cells: list[Cell]
    error: str | None = None

    def cell(self, column: int) -> Cell:
        return self.cells[column] if column < len(self.cells) else None


@dataclass(frozen=True)
class Table:
    headers: list[str]
    rows: list[Row]


def plain_name(header: str) -> str:
    """The same for "EventDate", "event_date" and "Event date:". A leading underscore marks Kobo's own columns."""
    name = unicodedata.normalize("NFKC", header).strip().casefold()
    return "_" * name.startswith("_") + re.sub(r"[\W_]", "", name)


def tidy(text: str) -> str:
    """Without what copying from a web page, a terminal or a fixed-width export leaves behind."""
    return _DEBRIS.sub("", text).replace("\xa0", " ").replace("\u202f", " ")


def cell_text(cell: Cell) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return "" if cell is None else tidy(str(cell)).strip()


def is_missing(cell: Cell) -> bool:
    return not math.isfinite(cell) if isinstance(cell, float) else bool(_MISSING.fullmatch(cell_text(cell)))


def is_footer(row: Row) -> bool:
    return bool(_FOOTER.match(next(filter(None, map(cell_text, row.cells)), "")))


def is_units(row: Row) -> bool:
    return not row.error and all(is_missing(cell) or _UNIT.fullmatch(cell_text(cell)) for cell in row.cells)


def filled(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if row.error or any(cell_text(cell) for cell in row.cells if cell is not None))


def header_names(row: Row) -> list[str]:
    cells = (cell[:MAX_HEADER_CHARACTERS] if isinstance(cell, str) else cell for cell in row.cells)
    names = ["" if cell is None else one_line(cell_text(cell)) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def rank_as_header(row: Row, score: HeaderScore) -> tuple[int, int]:
    names = header_names(row)
    return (-1, 0) if row.error else (score(names), sum(any(map(str.isalpha, name)) for name in names))


def limited(rows: Iterable[Row], source: str) -> list[Row]:
    taken = list(islice(rows, MAX_ROWS + 1))
    if len(taken) > MAX_ROWS:
        raise InputError(f"{source} has more than {MAX_ROWS:,} rows; split it")
    return taken


def check_width(columns: int, source: str) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{source} has more than {MAX_COLUMNS:,} columns")


def check_cells(cells: int, source: str) -> None:
    if cells > MAX_CELLS:
        raise InputError(
            f"{source} has more than {MAX_CELLS:,} cells; split it, or delete the columns that aren't needed"
        )


def check_lines(text: str, source: str) -> None:
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{source} has more than {MAX_LINES:,} lines; split it")


def table_of(rows: Iterable[Row], score: HeaderScore, source: str) -> Table:
    """Without title rows, empty rows, or the header where it comes again."""
    rest = filled(rows)
    opening = list(islice(rest, HEADER_WITHIN))
    if not opening:
        raise InputError(f"{source} is empty")
    start = max(range(len(opening)), key=lambda index: rank_as_header(opening[index], score))
    if opening[start].error:
        raise InputError(f"{source}, {opening[start].place}: {opening[start].error}")
    headers = header_names(opening[start])
    check_width(len(headers), source)
    # The titles come again too, where exports were joined or pages printed.
    repeated = {_spelling(row) for row in opening[: start + 1]}
    body = limited(chain(opening[start + 1 :], rest), source)
    return Table(headers, [row for row in body if row.error or _spelling(row) not in repeated])


def _spelling(row: Row) -> tuple[str, ...]:
    return tuple(name.casefold() for name in header_names(row))
