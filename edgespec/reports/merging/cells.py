"""Whether a cell was edited, or only respelt by the spreadsheet that saved it."""

import contextlib
import datetime
import math
import re
from collections.abc import Iterable
from decimal import Decimal

from edgespec.reports.document import one_line
from edgespec.reports.editing import typed_text
from edgespec.reports.language.dates import AmbiguousDate
from edgespec.reports.render.records import MAX_CELL_CHARACTERS, inert, unescaped
from edgespec.reports.sources.conventions import cell_date
from edgespec.reports.sources.table import Cell, cell_text
from edgespec.reports.template import DateOrder

_ORDERS: tuple[DateOrder, ...] = ("month-first", "day-first")
_DIGITS = 15  # all that a spreadsheet keeps of a number
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d(?![\d-])")
_NUMBER = re.compile(r"[-+]?\d*([.,]\d+)?(?<=\d)([eE][-+]?\d+)? ?%?")
_TIME = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?(?: ?([AP])M)?")
# Excel takes block 3-4 for a day in spring, and saves it as such.
_TAKEN_FOR_DATE = re.compile(r"\d\d?[-/.]\d\d?([-/.]\d\d)?")
_SAVED_AS_DATE = re.compile(r"\d\d?[-. ]+[^\W\d]{3,4}\.?|[^\W\d]{3,4}[-. ]+\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}")


def is_same(exported: object, cell: Cell, order: DateOrder | None) -> bool:
    if exported == cell or (exported is None and cell == ""):
        return True
    was, text = one_line(cell_text(typed_text(exported)[:MAX_CELL_CHARACTERS])), one_line(cell_text(cell))
    if was == text or not (was and text):
        return was == text
    # Saved as Windows-1252, any other letter becomes a question mark.
    if text in (one_line(cell_text(inert(exported))), was.encode("cp1252", "replace").decode("cp1252")):
        return True
    if "_x000D_" in was:  # a workbook's own escape for a line's end, which readers undo once too often
        return one_line(was.replace("_x000D_", " ")) == one_line(text.replace("_x000D_", " "))
    if {was, text.lower()} in ({"yes", "true"}, {"no", "false"}) or (was.lower(), text) in (
        ("true", "TRUE"),
        ("false", "FALSE"),
    ):
        return True
    if was.isdecimal() and text.isdecimal() and len(was) > _DIGITS:  # a serial number, which a float can't hold
        is_rounded = not isinstance(cell, str) or len(text.strip("0")) <= _DIGITS
        return abs(Decimal(was) - Decimal(text)) <= is_rounded * Decimal(was).scaleb(1 - _DIGITS)
    if _NUMBER.fullmatch(was) and _NUMBER.fullmatch(text):
        return math.isclose(
            _number(was),
            _number(text),
            rel_tol=1e-5 if "e" in text.lower() and "e" not in was else 5e-10 * ("." in was),
        )
    if _ISO_DATE.match(was):
        return any(str(date_of(cell, one)) == was[:10] for one in ((order,) if order else _ORDERS))
    if _TIME.fullmatch(was) and _TIME.fullmatch(text):
        return _seconds(was) == _seconds(text)
    return bool(_TAKEN_FOR_DATE.fullmatch(was) and (isinstance(cell, datetime.date) or _SAVED_AS_DATE.fullmatch(text)))


def typed(cell: Cell) -> str:
    """As a person meant it."""
    if isinstance(cell, datetime.datetime):
        return cell.isoformat()
    return typed_text(cell) if isinstance(cell, float) else unescaped(cell_text(cell))


def typed_number(cell: Cell) -> str:
    """With a decimal comma as a point, where it can't mark thousands."""
    return re.sub(r"^(-?\d+),(\d\d?|\d{4,})$", r"\1.\2", typed(cell))


def date_of(cell: Cell, order: DateOrder | None) -> datetime.date | None:
    with contextlib.suppress(AmbiguousDate):
        if isinstance(date := cell_date(cell, order), datetime.date):
            return date
    return None


def order_shown(dates: Iterable[tuple[object, Cell]]) -> DateOrder | None:
    """From each date as it was exported, and as the file has it now. Most are unedited."""
    spelt = {(was, cell) for was, cell in dates if isinstance(cell, str) and was and was != cell}
    month, day = (sum(str(date_of(cell, order)) == was for was, cell in spelt) for order in _ORDERS)
    return None if month == day else _ORDERS[day > month]


def _number(text: str) -> float:
    return float(text.rstrip(" %").replace(",", "."))


def _seconds(text: str) -> int:
    hours, minutes, seconds, half = _TIME.findall(text)[0]
    hour = int(hours) % 12 + 12 * (half == "P") if half else int(hours)
    return 3600 * hour + 60 * int(minutes) + int(seconds or 0)
