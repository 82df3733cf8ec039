"""A file's rows under their headers, whatever its format."""

import datetime
import functools
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from edgespec.errors import InputError
from edgespec.reports.document import one_line

MAX_ROWS = 20_000
MAX_COLUMNS = 2_000
MAX_CELLS = 2_000_000
# A spreadsheet may export all of its 1,048,576 rows, however empty.
MAX_LINES = 1_100_000
MAX_HEADER_CHARACTERS = 1_000

Cell = str | int | float | bool | datetime.date | None

# "None" and "nil" are answers, and are not here.
_MISSING = re.compile(r"|n/?a|n\.a\.?|<na>|nan|null|\\n|[-\u2013\u2014]+|#n/a", re.IGNORECASE)
_ERROR = re.compile(r"#(value!|ref!|div/0!|name\?|num!)", re.IGNORECASE)
_DEBRIS = re.compile(r"\x1b\[[\d;]*m|[\0\u200b\ufeff]")
_UNIT = re.compile(r"[(\[].*[)\]]")
_FOOTER = re.compile(
    r"(grand |sub)?totals?\b|(sum|average|count|source)\s*(:|$)|(exported|generated|printed|end of)\b|page \d|# "
    r"|\(?\d+ (rows?|records?)\b",
    re.IGNORECASE,
)


class Formula(str):
    """A workbook's formula that was saved without its value."""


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


@functools.lru_cache(maxsize=4096)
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
    if isinstance(cell, float):
        return not math.isfinite(cell)
    return bool(_MISSING.fullmatch(cell_text(cell))) or is_broken(cell)


def is_broken(cell: Cell) -> bool:
    """Someone filled it, but the file doesn't hold the result."""
    return isinstance(cell, Formula) or (isinstance(cell, str) and bool(_ERROR.fullmatch(cell.strip())))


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


def limited(rows: Iterable[Row], source: str, most: int | None = None) -> list[Row]:
    most = most or MAX_ROWS
    taken = list(islice(rows, most + 1))
    if len(taken) > most:
        raise InputError(f"{source} has more than {most:,} rows; split it")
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
