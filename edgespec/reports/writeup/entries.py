"""A note as a write-up sees it: where and when it was, its alerts, and its passages."""

import contextlib
import datetime
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from edgespec.errors import InputError
from edgespec.reports import wording
from edgespec.reports.document import one_line
from edgespec.reports.extraction.days import lies_ahead
from edgespec.reports.extraction.note import Note
from edgespec.reports.extraction.parts import split_note
from edgespec.reports.language import english
from edgespec.reports.language.dates import parse_date
from edgespec.reports.record import PRESENT
from edgespec.reports.report import Report
from edgespec.reports.template import FINDINGS, Template
from edgespec.reports.writeup.reading import Marker, Visit

_PLACE_COLUMN = re.compile(
    r"(?:site|place|location|area|field|block|room|ward|bed|building|asset|machine|equipment|vehicle|item|product)"
    r"(?:[ _-]?(?:name|id|no|number))?",
    re.IGNORECASE,
)
_DAY_COLUMN = re.compile(r"(?:^|[ _-])(?:date|day)$", re.IGNORECASE)


@dataclass(frozen=True)
class Passage:
    text: str
    state: str  # OPEN, DONE or NEITHER
    is_needed: bool = False  # even in a short write-up
    is_worded: bool = False  # by code, from the record


@dataclass(eq=False)
class Entry:
    """A note, or one part of a note that covers several blocks or machines."""

    number: int  # of its note; ids may repeat
    id: str | int
    report: Report
    text: str
    columns: Mapping[str, Any]
    day: datetime.date | None
    place: tuple[str, str] | None  # a label and a name, such as "Block" and "7"
    possible_days: tuple[datetime.date, ...] = ()  # if it has no day, as its date can be read in two ways
    passages: list[Passage] = field(default_factory=list)
    is_urgent: bool = False
    guessed: frozenset[str] = frozenset()  # the paths of findings whose unit the note doesn't give
    later: list["Entry"] = field(default_factory=list)  # work on what this one left open
    is_closed: bool = False  # by that work

    @property
    def template(self) -> Template:
        return self.report.template

    @property
    def counts_things(self) -> bool:
        return bool(self.template.findings and self.template.findings.units)

    @property
    def is_alert(self) -> bool:
        return self.is_urgent or bool(wording.alerts_of(self.report))

    def is_from_column(self, key: str) -> bool:
        """Its evidence then names the column."""
        return self.report.evidence.get(key, "") not in self.report.note

    def has(self, state: str) -> bool:
        return any(passage.state == state for passage in self.passages)

    def findings(self, status: str = PRESENT) -> Iterator[tuple[str, wording.Finding, str]]:
        """Each with its name and its path."""
        for index, finding in enumerate(wording.findings_of(self.report)):
            if self.template.findings and finding["status"] == status:
                yield one_line(wording.finding_name(self.template.findings, finding)), finding, f"{FINDINGS}.{index}"

    def doubt(self, path: str) -> str:
        """A count that can't be compared with its threshold is sure all the same."""
        flags = (one for one in self.report.flags if not one.field.endswith(".threshold"))
        return next((flag.reason for flag in flags if wording.concerns(flag.field, path)), "")


def entries_of(visit: Visit, mark: Marker) -> Iterator[Entry]:
    """Without their passages."""
    whole, template = visit.report, visit.report.template
    parts, note = whole.split(), mark(whole.note, template)
    sections = split_note(note, template.part_field) if whole.parts and template.part_field else []
    for index, report in enumerate(parts):
        text = sections[index].text if len(sections) == len(parts) else whole.note
        entry = Entry(visit.number, visit.id, report, text, visit.columns, None, _place(report, visit.columns))
        entry.day = _day(entry, visit, note)
        if not entry.day and (dated := next((one for one in note.dates if one.span.start <= 1), None)):
            entry.possible_days = (dated.date, dated.swapped) if dated.date and dated.swapped else ()
        entry.guessed = frozenset(() if getattr(whole, "changes", None) else _guessed_units(entry, note))
        yield entry


def _guessed_units(entry: Entry, note: Note) -> Iterator[str]:
    """In "of 200 bunches on 50 vines, 31 were mouldy", a report may have 31 vines."""
    units = note.units_by_start(note.lexicon.count_units) if entry.counts_things else {}
    sample = (one.units for one in entry.template.fields if one.key == getattr(entry.template.findings, "share_of", ""))
    usual = next(sample, ())
    for _, finding, path in entry.findings():
        own = [note.words.clause(one.span.start) for one in note.numerals if one.value == finding.get("count")]
        if finding.get("unit") in usual and own and not any(at in units for span in own for at in span.indexes):
            yield path


def _place(report: Report, columns: Mapping[str, Any]) -> tuple[str, str] | None:
    named, record = report.template.part_field, report.record
    is_doubted = any(named and flag.field == named.key for flag in report.flags)
    if named and named.key in (*report.template.group_by, *record) and record.get(named.key) and not is_doubted:
        return str(record.get("equipment") or named.label), one_line(str(record[named.key]))
    given = {one.label: record.get(one.key) for one in report.template.fields if one.type == "text"}
    given = {label: value for label, value in given.items() if value and str(value) not in report.note}
    cells = ((header, cell) for header, cell in (given | dict(columns)).items() if cell not in (None, ""))
    for header, cell in cells:
        if _PLACE_COLUMN.fullmatch(str(header)):
            return (re.split("[ _-]", header)[0] if str(cell)[0].isdigit() else ""), one_line(str(cell))[:60]
    return None


def _day(entry: Entry, visit: Visit, note: Note) -> datetime.date | None:
    for one in entry.template.fields:
        if one.type == "date" and not lies_ahead(one) and (day := entry.report.record.get(one.key)):
            return None if entry.doubt(one.key) else datetime.date.fromisoformat(day)
    for header, cell in visit.columns.items():
        with contextlib.suppress(InputError):
            if _DAY_COLUMN.search(str(header)) and not english.AHEAD.search(str(header).lower().replace("_", " ")):
                return parse_date(str(cell), entry.template.date_order) or visit.day
    opening = next((one for one in note.dates if one.span.start <= 1 and not one.swapped), None)
    return opening.date if opening and opening.date and not entry.counts_things else visit.day
