"""From what a write-up is given to reports: choosing a template that fits, and reading the notes that need it."""

import dataclasses
import datetime
import functools
import logging
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgespec.errors import InputError
from edgespec.reports.extraction.given import given_values
from edgespec.reports.extraction.lexicon import Lexicon
from edgespec.reports.extraction.note import Note
from edgespec.reports.extraction.polarity import polarity
from edgespec.reports.extraction.subject import built_in_lexicons, count_terms
from edgespec.reports.record import PRESENT, Flag, new_finding
from edgespec.reports.report import READER_VERSION, Report
from edgespec.reports.sources import rows
from edgespec.reports.stored.report import StoredReport, report_from_json, report_json
from edgespec.reports.template import FINDINGS, DateOrder, Template
from edgespec.reports.template_file import parse_template
from edgespec.reports.writer import check_note, written_day
from edgespec.reports.writeup.journal import Journal

log = logging.getLogger("edgespec")

Source = str | Mapping[str, Any] | Report | StoredReport | rows.Note

# A template fits if this share of the notes have more of its terms than of another's.
_LEAST_SHARE = 0.5
# Of a note that belongs to another trade than the rest.
_CLEAR_TERMS = 3


@dataclass(frozen=True)
class Visit:
    """A report, with what its row adds."""

    number: int  # in the order given; ids may repeat
    id: str | int
    report: Report
    columns: Mapping[str, Any]
    day: datetime.date | None  # of writing


@functools.cache
def any_trade() -> Template:
    """For notes that no template fits. No model reads a record from them."""
    path = Path(__file__).with_name("any-trade.toml")
    return parse_template(path.read_text("utf-8"), path)


def _terms(text: str) -> list[int]:
    return [count_terms(Note(text, *pair)) for pair in built_in_lexicons()]


def fitting_template(texts: Sequence[str]) -> Template:
    votes = Counter(terms.index(max(terms)) for terms in map(_terms, texts) if any(terms))
    best, count = votes.most_common(1)[0] if votes else (0, 0)
    return built_in_lexicons()[best][0] if count and count >= _LEAST_SHARE * sum(map(bool, texts)) else any_trade()


def as_sources(notes: Iterable[Source]) -> list[rows.Note | Report | StoredReport]:
    """Checked, so that a bad one is named before any model runs."""
    if isinstance(notes, str | bytes | Mapping) or not isinstance(notes, Iterable):
        raise InputError(f"notes must be a list of notes or reports, not {type(notes).__name__}")
    sources = [_as_source(one, number) for number, one in enumerate(notes, 1)]
    if not sources:
        raise InputError("there are no notes to write from")
    return sources


def _as_source(one: object, number: int) -> rows.Note | Report | StoredReport:
    if isinstance(one, rows.Note | Report | StoredReport):
        return one
    cells: dict[str, Any] = dict(one) if isinstance(one, Mapping) else {"note": one}
    key, text = cells.pop("id", None), cells.pop("note", None)
    try:
        if not isinstance(key, str | int | None):
            raise InputError(f"its id must be text or a whole number, not {key!r}")
        check_note(text)
        day = written_day(cells.pop("date", None))
    except InputError as error:
        raise InputError(f"note {number}: {error}") from None
    given: dict[str, Any] = {"date": ("date", day)} if day else {}
    return rows.Note(number if key is None else key, f"note {number}", str(text), given, columns=cells, today=day)


def text_of(source: rows.Note | Report | StoredReport) -> str:
    report = source.report if isinstance(source, StoredReport) else source
    return report.text if isinstance(report, rows.Note) else report.note


class Reader:
    def __init__(
        self,
        write: Callable[..., Report],
        journal: Journal,
        template: Template | None,
        texts: Sequence[str],
        order: DateOrder | None,
    ) -> None:
        """`write` is `write_report` with its engine. Without a template, `texts` choose one."""
        self._write, self._journal, self._is_named = write, journal, template is not None
        self._template, self._order = template or fitting_template(texts), order

    def visit(self, source: rows.Note | Report | StoredReport, number: int, today: datetime.date | None) -> Visit:
        if isinstance(source, Report):
            return Visit(number, number if source.id is None else source.id, source, {}, today)
        if isinstance(source, StoredReport):
            report, day = source.report, written_day(source.reading.today)
            return Visit(number, source.key if report.id is None else report.id, report, report.columns, day)
        day = source.today or today
        return Visit(number, number if source.id is None else source.id, self._read(source, day), source.columns, day)

    def _template_for(self, text: str) -> Template:
        if self._is_named:
            return self._template
        terms, templates = _terms(text), [template for template, _ in built_in_lexicons()]
        own = terms[templates.index(self._template)] if self._template in templates else 0
        is_clear = max(terms) >= own + _CLEAR_TERMS and self._template in templates
        return templates[terms.index(max(terms))] if is_clear else self._template

    def _read(self, note: rows.Note, day: datetime.date | None) -> Report:
        fitting = self._template_for(note.text)
        template = dataclasses.replace(fitting, date_order=self._order or fitting.date_order)
        keys = {field.key for field in template.fields}
        given = {key: (header, rows.given_text(cell)) for key, (header, cell) in note.given.items() if key in keys}

        def read() -> dict[str, Any]:
            unwritten = dataclasses.replace(template, sections=())
            try:
                return report_json(self._write(note.text, unwritten, given=given, today=day, force=True))
            except InputError as error:  # it can still be retold
                log.warning("no counts or alerts are taken from %s: %s", note.place, error)
                return report_json(_unread(note.text, template, given))

        if fitting is any_trade() or not (self._is_named or _has_alerts(template)):
            report = _unread(note.text, template, given)
        else:
            question = READER_VERSION, template.digest, template.date_order, note.text, given, day
            report = report_from_json(self._journal.answer(question, read), template)
        return dataclasses.replace(report, flags=[*report.flags, *(Flag(*doubt) for doubt in note.doubts.items())])


def _has_alerts(template: Template) -> bool:
    """If not, the model's reading would take most of the time, and add little to the notes' own words."""
    return bool(template.findings and template.findings.thresholds) or any(one.alert_on for one in template.fields)


def _unread(text: str, template: Template, given: Mapping[str, Any]) -> Report:
    """With what its columns hold, and the faults that the template's terms show."""
    known = given_values(template, given)
    record = dict.fromkeys(field.key for field in template.fields) | known.record
    lexicon = next((own for one, own in built_in_lexicons() if one.digest == template.digest), None)
    if lexicon and template.findings and not template.findings.units:
        note = Note(text, template, lexicon)
        found = (one for one in note.mentions if not one.misspelt and polarity(note, one).status == PRESENT)
        record[FINDINGS] = [new_finding(template.findings, one.meanings[0], one.spelling, PRESENT) for one in found]
    return Report(None, text, template, record, known.evidence, known.flags, {})


class Marker:
    """Marks texts with their templates' terms, which are prepared once."""

    def __init__(self, is_common_word: Callable[[str], bool]) -> None:
        self._is_common_word, self._lexicons = is_common_word, dict[str, Lexicon]()

    def __call__(self, text: str, template: Template) -> Note:
        if template.digest not in self._lexicons:
            self._lexicons[template.digest] = Lexicon(template)
        return Note(text, template, self._lexicons[template.digest], None, self._is_common_word)
