"""Choosing reports by day, place and flag, and naming them in a list."""

import contextlib
import datetime
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from edgespec.reports import wording
from edgespec.reports.document import one_line
from edgespec.reports.report import Report
from edgespec.reports.stored.report import StoredReport
from edgespec.reports.template import Field

_PLACES = ("place", "location", "site")


@dataclass(frozen=True)
class Selection:
    since: str = ""  # both days count
    until: str = ""
    places: Sequence[str] = ()
    template: str = ""  # by name, so every version of it
    flagged: bool = False
    alerts: bool = False

    def of(self, reports: Iterable[StoredReport]) -> list[StoredReport]:
        """In an order that depends on nothing but the reports: by day, and then by id."""
        return sorted(filter(self._has, reports), key=lambda one: (min(days_of(one)), natural(one.report.id), one.key))

    def _has(self, stored: StoredReport) -> bool:
        report = stored.report
        return (
            not stored.reading.left_out
            and any(self.since <= day <= (self.until or day) for day in days_of(stored))
            and (not self.places or not place_keys(report).isdisjoint(map(place_key, self.places)))
            and self.template in ("", report.template.name)
            and (not self.flagged or bool(report.all_flags))
            and (not self.alerts or bool(wording.alerts_of(report)))
        )


def days_of(stored: StoredReport) -> list[str]:
    """Each part's first date field, or else the day on which it was written."""
    template = stored.report.template
    dates = [field.key for field in template.fields if field.type == "date"]
    key = next((key for key in (*template.group_by, *dates) if key in dates), "")
    written = stored.reading.today or stored.reading.written[:10]
    with contextlib.suppress(ValueError, OverflowError):
        written = stored.reading.today or str(
            datetime.datetime.fromisoformat(stored.reading.written).astimezone().date()
        )
    return [part.record.get(key) or written for part in stored.report.split()]


def natural(value: object) -> tuple[bool, float, list[str]]:
    """A sort key by which block 9 comes before block 10, and what isn't recorded comes last."""
    pieces = re.split(r"(\d+)", str(value).casefold())
    number = value if isinstance(value, int | float) else 0
    return value is None, number, [piece.zfill(20) if piece.isdigit() else piece for piece in pieces]


def place_key(text: str) -> str:
    """Block 07 is block 7, as a spreadsheet would save it."""
    return re.sub(r"(?<![\d.,])0+(?=\d)", "", one_line(text).casefold())


def place_keys(report: Report) -> set[str]:
    """The values of its names and of the fields that group, each also after its label: "7" and "block 7"."""
    template = report.template
    fields = [one for one in template.fields if one.type == "name" or one.key in (*template.group_by, *_PLACES)]
    held = ((one, part.record[one.key]) for part in report.split() for one in fields if part.record[one.key])
    return {place_key(f"{lead} {value}") for one, value in held for lead in ("", one.label, one.key)}


def place_names(report: Report) -> set[str]:
    """Those of its places that are worth offering in a list."""
    template = report.template
    grouping = [one.key for one in template.fields if one.type == "name" and one.key in template.group_by]
    keys = grouping or [one.key for one in [template.part_field] if one and not template.group_by]
    fields = [one for one in template.fields if one.key in (*keys, *_PLACES)]
    held = ((one, part.record[one.key]) for part in report.split() for one in fields if part.record[one.key])
    return {wording.capitalized(_named(one, one_line(str(value)))) for one, value in held}


def heading(report: Report, *, dated: bool = True) -> str:
    """What tells it from the template's other reports, such as "Block 7 · 2026-06-12"."""
    fields = {field.key: field for field in report.template.fields}
    parts = []
    for field in (fields[key] for key in report.template.group_by or list(fields)[:2]):
        values = dict.fromkeys(value for one in report.split() if (value := one.record.get(field.key)) is not None)
        text = ", ".join(one_line(wording.value_text(field, value)) for value in values)[:40]
        if text and (dated or field.type != "date"):
            parts.append(_named(field, text))
    return wording.capitalized(" · ".join(parts))


def _named(field: Field, text: str) -> str:
    is_plain = field.type in ("date", "choice") or field.label.lower() in text.lower()
    return text if is_plain else f"{field.label} {text}"
