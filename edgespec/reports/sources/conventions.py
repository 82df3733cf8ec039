"""What one cell can't settle, and its column can: whether the day or the month is first, and the decimal mark."""

import datetime
import logging
import re
from collections.abc import Callable, Iterable
from decimal import Decimal

from edgespec.errors import InputError
from edgespec.reports.language.dates import AmbiguousDate, parse_date
from edgespec.reports.sources.table import Cell, Row, Table, cell_text
from edgespec.reports.template import DateOrder, Field

log = logging.getLogger("edgespec")

Converter = Callable[[Cell], Cell]

_DAY_AND_MONTH = re.compile(r"(?<![\d./:-])(\d\d?)([./-])(\d\d?)\2(?:\d{4}|\d\d)(?!\d)")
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


def converter_for(
    field: Field, table: Table, column: int, asked: DateOrder | None, usual: DateOrder | None, source: str
) -> Converter:
    """`asked` is the user's order of day and month, and `usual` is the template's."""
    if field.type == "date":
        return _date_converter(table, column, asked, usual, source)
    if field.type in ("integer", "number"):
        return _number_converter(table, column, field.type == "integer", source)
    return lambda cell: cell if isinstance(cell, bool | datetime.date) else cell_text(cell)


def _texts(table: Table, column: int) -> list[tuple[Row, str]]:
    return [(row, cell_text(cell)) for row in table.rows if not row.error and isinstance(cell := row.cell(column), str)]


def _date_converter(
    table: Table, column: int, asked: DateOrder | None, usual: DateOrder | None, source: str
) -> Converter:
    header, shown = table.headers[column], _orders_shown(table, [column])
    if not (unsure := _first_ambiguous(table, column)):
        return lambda cell: _date(cell, None)
    if not (shown or asked or usual):  # one program wrote all of a file's dates
        shown = _orders_shown(table, range(len(table.headers)))
    order = next(iter(shown)) if len(shown) == 1 else asked or (None if shown else usual)
    if not order:
        cause = f"the file has both {' and '.join(shown.values())}" if shown else "no other date shows which"
        raise InputError(f"{source}, {unsure}, and {cause}; give --date-order month-first or day-first")
    if asked not in (None, order):
        log.warning("column %r is read as %s, since it has %s", header, order, shown[order])
    elif not shown and not asked:
        log.warning("column %r is read as %s, as the template says; --date-order changes that", header, order)
    return lambda cell: _date(cell, order)


def _orders_shown(table: Table, columns: Iterable[int]) -> dict[DateOrder, str]:
    """Each with the first date that can be read in no other."""
    shown: dict[DateOrder, str] = {}
    for row, text in (found for column in columns for found in _texts(table, column)):
        if (parts := _DAY_AND_MONTH.search(text)) and int(parts[1]) <= 31 and max(int(parts[1]), int(parts[3])) > 12:
            order: DateOrder = "day-first" if int(parts[1]) > 12 else "month-first"
            if order not in shown and isinstance(_date(text, order), datetime.date):
                shown[order] = f"{text} ({row.place})"
    return shown


def _first_ambiguous(table: Table, column: int) -> str | None:
    for row, text in _texts(table, column):
        try:
            _date(text, None)
        except AmbiguousDate as error:
            return f"{row.place}, column {table.headers[column]!r}: {error}"
    return None


def _date(cell: Cell, order: DateOrder | None) -> Cell:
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


def _number_converter(table: Table, column: int, whole: bool, source: str) -> Converter:
    texts = [(row, _signed(text)) for row, text in _texts(table, column)]
    point = _decimal_mark(text for _, text in texts)
    unsure = [(row, text) for row, text in texts if _EITHER_MARK.fullmatch(text)]
    if unsure and not point:
        point = _decimal_mark(_signed(cell) for row in table.rows for cell in row.cells if isinstance(cell, str))
    if whole and not point and any("." in text and not text.endswith(".000") for _, text in unsure):
        point = ","  # 1.200 is whole only as a thousand
    doubted, name = (".", "point") if whole else (",", "comma")
    for row, text in unsure:
        if not point and doubted in text:
            raise InputError(
                f"{source}, {row.place}, column {table.headers[column]!r}: the {name} in {text} may mark thousands or "
                f"decimals, and no other number shows which; write {text.replace(doubted, '')} or "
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
