"""Days that are named from the day of writing: "yesterday", "last Tuesday", "in 4 weeks"."""

import calendar
import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from edgespec.reports.language.english import WEEKDAYS
from edgespec.reports.language.numerals import Numeral
from edgespec.reports.language.terms import singular
from edgespec.reports.language.words import Span, Words

_DAYS = {"today": 0, "tonight": 0, "yesterday": -1, "tomorrow": 1}
_PHRASES = {"this morning": 0, "this afternoon": 0, "this evening": 0, "last night": -1, "next week": 7}
_LONG_PHRASES = {"day before yesterday": -2, "day after tomorrow": 2}
_LENGTHS = {"day": 1, "d": 1, "week": 7, "wk": 7, "wks": 7, "fortnight": 14}
_MOST = 1000


@dataclass(frozen=True)
class RelativeDate:
    span: Span
    direction: int | None  # -1 back, 0 today, 1 ahead; None if the words don't say, as with "Tuesday"
    days: int = 0
    months: int = 0
    weekday: int | None = None

    def resolved(self, today: datetime.date, *, ahead: bool) -> datetime.date:
        sign = self.direction if self.direction is not None else 1 if ahead else -1
        days = self.days
        if self.weekday is not None:
            days = sign * (self.weekday - today.weekday()) % 7 or (7 if self.direction or ahead else 0)
        year, month = divmod(today.year * 12 + today.month - 1 + sign * self.months, 12)
        day = min(today.day, calendar.monthrange(year, month + 1)[1])
        return datetime.date(year, month + 1, day) + datetime.timedelta(sign * days)


def find_relative_dates(words: Words, numerals: Sequence[Numeral]) -> list[RelativeDate]:
    found: list[RelativeDate] = []
    for date in sorted([*_named(words), *_counted(words, numerals)], key=lambda one: (one.span.start, -one.span.end)):
        if not found or not found[-1].span.overlaps(date.span):
            found.append(date)
    return found


def _named(words: Words) -> Iterator[RelativeDate]:
    for at in range(len(words)):
        for length, phrases in enumerate((_DAYS, _PHRASES, _LONG_PHRASES), 1):
            if (days := phrases.get(words.phrase(at, at + length))) is not None and at + length <= len(words):
                yield RelativeDate(Span(at, at + length), (days > 0) - (days < 0), abs(days))
        if (weekday := _weekday(words, at)) is not None:
            beside = next((near for near in (at - 1, at + 1) if words.key(near) in ("last", "next")), at)
            direction = {"last": -1, "next": 1}.get(words.key(beside))
            yield RelativeDate(Span(min(at, beside), max(at, beside) + 1), direction, weekday=weekday)


def _weekday(words: Words, at: int) -> int | None:
    """Cut short, it needs more to show that it is a day: "sat" and "sun" are also words."""
    key = words.keys[at]
    is_led = words.key(at - 1) in ("last", "next") or (words.key(at - 1) in ("on", "") and words.all[at].text.istitle())
    is_led &= at > 0 or not words.key(1).isalpha() or key not in ("sat", "sun", "mon")
    is_short = len(key) >= 3 and (is_led or f"this {words.key(at + 1)}" in _PHRASES)  # "mon morning"
    return next((day for day, name in enumerate(WEEKDAYS) if name == key or (is_short and name.startswith(key))), None)


def _counted(words: Words, numerals: Sequence[Numeral]) -> Iterator[RelativeDate]:
    articles = (Numeral(Span(at, at + 1), 1) for at, key in enumerate(words.keys) if key == "a")
    for numeral in (*numerals, *articles):
        (start, end), count = numeral.span, int(numeral.value)
        unit, before = singular(words.key(end)), words.key(start - 1)
        if (unit not in _LENGTHS and unit != "month") or count != numeral.value or not 0 < count < _MOST:
            continue
        days, months = count * _LENGTHS.get(unit, 0), count * (unit == "month")
        if words.key(end + 1) == "ago":
            yield RelativeDate(Span(start, end + 2), -1, days, months)
        elif before == "ago":
            yield RelativeDate(Span(start - 1, end + 1), -1, days, months)
        else:
            yield RelativeDate(Span(start - (before in ("in", "on", "within")), end + 1), 1, days, months)
