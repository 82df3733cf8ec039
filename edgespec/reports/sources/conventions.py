"""What one cell can't settle, and its column can: whether the day or the month is first, and the decimal mark."""

import datetime
import logging
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal

from edgespec.errors import InputError
from edgespec.reports.language.dates import AmbiguousDate, parse_date
from edgespec.reports.language.numerals import plain_code
from edgespec.reports.sources.table import Cell, Row, Table, cell_text
from edgespec.reports.template import DateOrder, Field

log = logging.getLogger("edgespec")

# A cell as a field takes it, and a doubt about that, which is mostly empty.
Converter = Callable[[Cell], tuple[Cell, str]]

_DAY_AND_MONTH = re.compile(r"(?<![\d./:-])(\d\d?)([./-])(\d\d?)\2(?:\d{4}|\d\d)(?!\d)")
# Codes look like dates too, so another column counts only if its header speaks of a time.
_DATE_HEADER = re.compile(
    r"dat(e|um|a\b)|fecha|day|time|when|\b(start|end|due|on|at)\b"
    r"|(creat|updat|submitt|modifi|visit|inspect|sampl|record|report|receiv|plant|spray|harvest|install|servic)ed",
    re.IGNORECASE,
)
_MAX_DATE_CHARACTERS = 80
# A spreadsheet's day numbers for 1982 to 2064, which is what a date looks like once its format is lost.
_DAY_NUMBERS, _DAY_ZERO = range(30_000, 60_000), datetime.date(1899, 12, 30)

_PLAIN_SIGNS = {0x2212: "-"} | {0xFEE0 + ord(sign): sign for sign in "+,-.0123456789"}  # and the full-width forms
_EITHER_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SCIENTIFIC = re.compile(r"[-+]?\d([.,]\d{1,16})?[eE][-+]?\d\d?")
_NUMBER_WITH = {
    point: re.compile(rf"[-+]?(\d+|[1-9]\d{{0,2}}([{group} '\u2019]\d{{3}})+)([{point}]\d+)?")
    for point, group in (".,", ",.")
}


@dataclass(frozen=True)
class File:
    source: str
    tables: Sequence[Table]
    asked: DateOrder | None  # the user's order of day and month
    usual: DateOrder | None  # the template's


def converter_for(field: Field, table: Table, column: int, file: File) -> Converter:
    if field.type == "date":
        return date_converter(table, column, file)
    if field.type in ("integer", "number"):
        number = _number_converter(table, column, field.type == "integer", file)
        return lambda cell: (number(cell), "")
    doubt = ""
    if field.type == "boolean" and not field.codes:
        codes = {plain_code(cell_text(row.cell(column))) for row in table.rows}
        if "2" in codes and "0" not in codes:
            doubt = f"column {table.headers[column]} is coded 1 and 2, and the template doesn't say which is yes"
    return lambda cell: (cell if isinstance(cell, bool | datetime.date) else cell_text(cell), doubt)


def _texts(table: Table, column: int) -> list[tuple[Row, str]]:
    return [(row, cell_text(cell)) for row in table.rows if not row.error and isinstance(cell := row.cell(column), str)]


def date_converter(table: Table, column: int, file: File) -> Converter:
    header, texts = table.headers[column], _texts(table, column)
    order = file.asked or (_settled_order(table, column, file) if _first_ambiguous(table, column) else None)
    # A spreadsheet makes dates of what fits its own order, rightly or not, and leaves the rest as text.
    unconverted = next(iter(_orders_shown(texts).values()), None)

    def convert(cell: Cell) -> tuple[Cell, str]:
        date = cell_date(cell, order)
        if isinstance(cell, datetime.date) and unconverted and cell.month != cell.day <= 12:
            return date, f"column {header} mixes dates with text such as {unconverted}, so day and month may be swapped"
        if file.asked and isinstance(cell, str) and _order_of(cell_text(cell)) not in (None, order):
            return date, f"{cell_text(cell)} is not {order}, as the other dates are"
        return date, ""

    return convert


def _settled_order(table: Table, column: int, file: File) -> DateOrder:
    header, shown = table.headers[column], _orders_shown(_texts(table, column))
    for is_related in (header.__eq__, *(() if file.usual else (_speaks_of_time,))):  # one program wrote them all
        columns = [(one, index) for one in file.tables for index, name in enumerate(one.headers) if is_related(name)]
        shown = shown or _orders_shown(found for one, index in columns for found in _texts(one, index))
    if len(shown) == 1:
        return next(iter(shown))
    if file.usual and not shown:
        log.warning("column %r is read as %s, as the template says; --date-order changes that", header, file.usual)
        return file.usual
    cause = f"the file has both {' and '.join(shown.values())}" if shown else "no other date shows which"
    unsure = _first_ambiguous(table, column)
    raise InputError(f"{file.source}, {unsure}, and {cause}; give --date-order month-first or day-first")


def _speaks_of_time(header: str) -> bool:
    words = header.replace("_", " ")
    return bool(_DATE_HEADER.search(words)) and not re.search(r"\b(code|lot|id|no|number|ref)\b", words, re.IGNORECASE)


def _order_of(text: str) -> DateOrder | None:
    """Of a date that can be read in no other."""
    if (parts := _DAY_AND_MONTH.search(text)) and int(parts[1]) <= 31 and max(int(parts[1]), int(parts[3])) > 12:
        order: DateOrder = "day-first" if int(parts[1]) > 12 else "month-first"
        return order if isinstance(cell_date(text, order), datetime.date) else None
    return None


def _orders_shown(texts: Iterable[tuple[Row, str]]) -> dict[DateOrder, str]:
    """Each with the first date that shows it."""
    shown: dict[DateOrder, str] = {}
    for row, text in texts:
        if order := _order_of(text):
            shown.setdefault(order, f"{text} ({row.place})")
    return shown


def _first_ambiguous(table: Table, column: int) -> str | None:
    for row, text in _texts(table, column):
        try:
            cell_date(text, None)
        except AmbiguousDate as error:
            return f"{row.place}, column {table.headers[column]!r}: {error}"
    return None


def cell_date(cell: Cell, order: DateOrder | None) -> Cell:
    """What is no date stays text, to be flagged in its report."""
    if isinstance(cell, datetime.date):
        return cell.date() if isinstance(cell, datetime.datetime) else cell
    text = cell_text(cell)
    if (days := re.fullmatch(r"(\d{5})(\.\d+)?", text)) and int(days[1]) in _DAY_NUMBERS:
        return _DAY_ZERO + datetime.timedelta(int(days[1]))
    return (parse_date(text, order) if len(text) <= _MAX_DATE_CHARACTERS else None) or text


def _signed(cell: str) -> str:
    """In plain digits, and with an accountant's (3.5) or 3.5- as -3.5."""
    text = cell_text(cell).translate(_PLAIN_SIGNS)
    return re.sub(r"^(?:\(([\d.,]+)\)|([\d.,]+)-)$", r"-\1\2", text)


def _marks_that_fit(text: str) -> list[str]:
    return [point for point, pattern in _NUMBER_WITH.items() if pattern.fullmatch(text)]


def _decimal_mark(texts: Iterable[str]) -> str | None:
    shown = {marks[0] for marks in map(_marks_that_fit, texts) if len(marks) == 1}
    return shown.pop() if len(shown) == 1 else None


def _number_converter(table: Table, column: int, whole: bool, file: File) -> Callable[[Cell], Cell]:
    texts = [(row, _signed(text)) for row, text in _texts(table, column)]
    point = _decimal_mark(text for _, text in texts)
    unsure = [(row, text) for row, text in texts if _EITHER_MARK.fullmatch(text)]
    if unsure and not point:
        cells = (cell for one in file.tables for row in one.rows for cell in row.cells)
        point = _decimal_mark(_signed(cell) for cell in cells if isinstance(cell, str))
    if whole and not point and any("." in text and not text.endswith(".000") for _, text in unsure):
        point = ","  # 1.200 is whole only as a thousand
    doubted, name = (".", "point") if whole else (",", "comma")
    for row, text in unsure:
        if not point and doubted in text:
            raise InputError(
                f"{file.source}, {row.place}, column {table.headers[column]!r}: the {name} in {text} may mark "
                f"thousands or decimals, and no other number shows which; write {text.replace(doubted, '')} or "
                f"{text.removesuffix('.000').replace(',', '.')}"
            )

    def convert(cell: Cell) -> Cell:
        if not isinstance(cell, str):
            return cell
        text = _signed(cell)
        if _SCIENTIFIC.fullmatch(text):
            return f"{Decimal(text.replace(',', '.')).normalize():f}"
        marks = _marks_that_fit(text)
        if not marks:
            return cell_text(cell)
        mark = marks[0] if len(marks) == 1 else point or "."
        return re.sub(rf"[^-\d{mark}]", "", text).replace(",", ".")

    return convert
