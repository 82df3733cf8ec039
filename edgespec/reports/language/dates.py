"""Dates and times of day in a text, in any usual spelling or spoken."""

import datetime
import re
from collections.abc import Callable
from dataclasses import dataclass

from edgespec.errors import InputError
from edgespec.reports.language.english import CORRECTION, numbered
from edgespec.reports.language.numerals import below_hundred, spoken_number
from edgespec.reports.language.words import Span, Words
from edgespec.reports.template import DateOrder

_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "jan feb mar apr may jun jul aug sep oct nov dec",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "janvier fevrier mars avril mai juin juillet aout septembre octobre novembre decembre",
    "januar februar marz april mai juni juli august september oktober november dezember",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro",
)
_MONTHS = {name: number for names in _MONTH_NAMES for name, number in numbered(names, 1).items()} | {"sept": 9}
_ORDINALS = numbered(
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth "
    "fifteenth sixteenth seventeenth eighteenth nineteenth twentieth",
    first=1,
) | {"thirtieth": 30}
_NUMERIC = re.compile(
    r"(?<![\d.,/-])(?:(\d{1,4})([-/.])(\d{1,2})\2(\d{4}|\d\d?)|(20\d\d)([01]\d)([0-3]\d))(?![\d/]|[-.]\d)"
    r"(?:T\d\d:\d\d[\d:.]*(?:Z|[+-]\d\d:?\d\d)?)?",
    re.ASCII,
)
_TIME = re.compile(
    r"(?<![\d:])(?:[012]?\d(?::[0-5]\d){1,2}(?!\d)(?: ?[ap]\.?m\b)?|[012]?\dh[0-5]\d\b|"
    r"(?:(?<=at )|(?<=by )|(?<=@))1?\d ?[ap]\.?m\b|1?\d(?:[ap]m| am| [ap]\.m)\b)",
    re.IGNORECASE,
)
Read = tuple[int, int] | None  # a value, and the index after its last word
_YEARS = range(1900, 2100)
# Two-digit years below this are of this century.
_CENTURY_PIVOT = 70


class AmbiguousDate(InputError):
    """A date such as 3/4/2025, where nothing says which of the two is the month."""


@dataclass(frozen=True)
class Dated:
    span: Span
    date: datetime.date | None  # None if it has no year, or there is no such day
    swapped: datetime.date | None = None  # the other reading, if the order of day and month is a guess
    month_day: tuple[int, int] | None = None  # if it has no year

    def nearest(self, today: datetime.date, *, ahead: bool) -> datetime.date | None:
        """For one that has no year: the last such day up to `today`, or the first from it."""
        step = 1 if ahead else -1
        days = (_date(today.year + step * years, *self.month_day) for years in (0, 1) if self.month_day)
        return next((day for day in days if day and step * (day - today).days >= 0), None)


def parse_date(text: str, order: DateOrder | None) -> datetime.date | None:
    """A whole cell: a date, perhaps with a weekday or a time of day."""
    words = Words(text)
    found = find_dates(words, order)
    if len(found) != 1:
        return None
    known = {index for span in (found[0].span, *find_times(words)) for index in span.indexes}
    rest = [word.key for index, word in enumerate(words.all) if index not in known and not word.is_mark]
    if any(not re.fullmatch(r"(mon|tue|wed|thu|fri|sat|sun)\w*|at|on|the|utc|gmt|z|\d+", key) for key in rest):
        return None
    if found[0].swapped:
        raise AmbiguousDate(f"{text.strip()} could be {found[0].date} or {found[0].swapped}")
    return found[0].date


def find_times(words: Words) -> list[Span]:
    return [_span_of(words, found) for found in _TIME.finditer(words.text)]


def find_dates(words: Words, order: DateOrder | None) -> list[Dated]:
    dates = [_numeric(found, _span_of(words, found), order) for found in _NUMERIC.finditer(words.text)]
    taken = {index for span in (*(dated.span for dated in dates), *find_times(words)) for index in span.indexes}
    keys = [key if index not in taken else "" for index, key in enumerate(words.keys)] + [""] * 12
    index = 0
    while index < len(words):
        dated = _year_first(keys, index) or _day_then_month(words, keys, index) or _month_then_day(words, keys, index)
        dates += [dated] if dated else []
        index = dated.span.end if dated else index + 1
    return sorted(dates, key=lambda dated: dated.span)


def _span_of(words: Words, found: re.Match[str]) -> Span:
    inside = [
        index
        for index, word in enumerate(words.all)
        if word.offset < found.end() and word.offset + len(word.text) > found.start()
    ]
    return Span(inside[0], inside[-1] + 1)


def _date(year: int | None, month: int, day: int) -> datetime.date | None:
    if year is not None and year < 100:
        year += 2000 if year < _CENTURY_PIVOT else 1900
    try:
        return datetime.date(year, month, day) if year is not None and year in _YEARS else None
    except ValueError:
        return None


def _numeric(found: re.Match[str], span: Span, order: DateOrder | None) -> Dated:
    first, second, third = (int(part) for part in found.group(*((1, 3, 4) if found[1] else (5, 6, 7))))
    if first > 31:
        return Dated(span, _date(first, second, third))
    if len(found[4]) == 1:
        return Dated(span, None)
    readings = [_date(third, first, second), _date(third, second, first)]
    if order == "day-first" or (order is None and found[2] == "."):
        readings.reverse()
    guessed = order is None and all(readings) and first != second
    return Dated(span, readings[0] or readings[1], readings[1] if guessed else None)


def _corrected(read: Callable[[int], Read], keys: list[str], index: int) -> Read:
    """A day or a year, or the one that corrects it: "the third, no, the fourth"."""
    if not (first := read(index)):
        return None
    for end in range(first[1] + 1, first[1] + 6):
        between = " ".join(key for key in keys[first[1] : end] if key not in (",", "the"))
        if CORRECTION.fullmatch(between) and (later := read(end)):
            return later
    return first


def _day(keys: list[str], index: int) -> Read:
    return _corrected(lambda at: _plain_day(keys, at), keys, index)


def _year(words: Words, keys: list[str], index: int, short: bool) -> Read:
    """`short` allows two bare digits."""
    return _corrected(lambda at: _plain_year(words, keys, at, short), keys, index)


def _plain_day(keys: list[str], index: int) -> Read:
    key = keys[index]
    if key.isdecimal() and len(key) <= 2:
        return (int(key), index + 1 + (keys[index + 1] in ("st", "nd", "rd", "th"))) if 0 < int(key) <= 31 else None
    ones = index + 1 + (keys[index + 1] == "-")
    if key in ("twenty", "thirty") and _ORDINALS.get(keys[ones], 10) < 10:
        return (20 if key == "twenty" else 30) + _ORDINALS[keys[ones]], ones + 1
    if key in _ORDINALS:
        return _ORDINALS[key], index + 1
    spoken = below_hundred(keys, index)
    return spoken if spoken and 0 < spoken[0] <= 31 else None


def _plain_year(words: Words, keys: list[str], index: int, short: bool) -> Read:
    start = index + (keys[index] in (",", "-", "/", ".", "of", "de", "'", "\u2019"))
    key = keys[start]
    if key.isdecimal() and len(key) == 4 and int(key) in _YEARS:
        return int(key), start + 1
    marked = words.is_attached(start) and keys[start - 1] != ","
    # Neither a mark nor a capital begins a unit, so in "9 May 26 North wing" the 26 counts nothing.
    closed = start == index and (not keys[start + 1] or not words.all[start + 1].text[0].islower())
    if key.isdecimal() and len(key) == 2 and (marked or (short and closed)):
        return int(key), start + 1
    if key == "twenty" and (rest := below_hundred(keys, start + 1 + (keys[start + 1] == "-"))) and rest[0] > 9:
        return 2000 + rest[0], rest[1]
    spoken = spoken_number(keys, start)
    return (int(spoken[0]), spoken[1]) if spoken and spoken[0] in _YEARS else None


def _year_first(keys: list[str], index: int) -> Dated | None:
    year, bar, month, same_bar, day = keys[index : index + 5]
    if len(year) == 4 and (year + day).isdecimal() and 0 < len(day) < 3 and bar == same_bar != "" and bar in "-/":
        return Dated(Span(index, index + 5), _date(int(year), _MONTHS[month], int(day))) if month in _MONTHS else None
    return None


def _day_then_month(words: Words, keys: list[str], index: int) -> Dated | None:
    if not (day := _day(keys, index)):
        return None
    at = day[1] + (keys[day[1]] in ("of", "de", "-", "/", "."))
    if keys[at] not in _MONTHS:
        return None
    year = _year(words, keys, at + 1, short=True)
    # In "block 7 June 12 2025" the 7 is no day.
    rival = _month_then_day(words, keys, at)
    if (rival and rival.date) or (not year and (keys[at] == "may" or rival)):
        return None
    return _dated(index, at + 1, year, _MONTHS[keys[at]], day[0])


def _dated(start: int, end: int, year: Read, month: int, day: int) -> Dated:
    if year:
        return Dated(Span(start, year[1]), _date(year[0], month, day))
    return Dated(Span(start, end), None, month_day=(month, day))


def _month_then_day(words: Words, keys: list[str], index: int) -> Dated | None:
    if keys[index] not in _MONTHS:
        return None
    at = index + 1 + (keys[index + 1] in (".", "the", "-", "/"))
    if not (day := _day(keys, at)):
        return None
    year = _year(words, keys, day[1], short=False)
    # "june twenty twenty twenty five" is whole as it is, but "june twenty twenty five" has no day.
    if not year and (_year(words, keys, at, short=False) or (keys[index] == "may" and not keys[at].isdecimal())):
        return None
    return _dated(index, day[1], year, _MONTHS[keys[index]], day[0])
