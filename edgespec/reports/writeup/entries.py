"""What a write-up may say of each note: where and when, its alerts, and the passages that are open or done."""

import contextlib
import datetime
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from edgespec.errors import InputError
from edgespec.reports import wording
from edgespec.reports.document import one_line
from edgespec.reports.drafting.facts import plain_sentences
from edgespec.reports.drafting.work import Work, clauses, work_in
from edgespec.reports.extraction.days import lies_ahead
from edgespec.reports.extraction.note import Note
from edgespec.reports.extraction.parts import split_note
from edgespec.reports.language import english
from edgespec.reports.language.dates import parse_date
from edgespec.reports.language.foreign import ENGLISH
from edgespec.reports.language.words import Span
from edgespec.reports.record import PRESENT
from edgespec.reports.report import Report
from edgespec.reports.template import FINDINGS, Template
from edgespec.reports.writeup.author import Author
from edgespec.reports.writeup.prompt import DONE, NEITHER, OPEN, STATE_QUESTION
from edgespec.reports.writeup.reading import Marker, Visit, any_trade
from edgespec.reports.writeup.retelling import shown

# Of a longer note, only the sentences that matter most are retold, this much at a time.
_PASSAGE_CHARACTERS = 400
_PLACE_COLUMN = re.compile(
    r"(?:site|place|location|area|field|block|room|ward|bed|building|asset|machine|equipment|vehicle|item|product)"
    r"(?:[ _-]?(?:name|id|no|number))?",
    re.IGNORECASE,
)
_DAY_COLUMN = re.compile(r"(?:^|[ _-])(?:date|day)$", re.IGNORECASE)
_CLOSED = re.compile(r"fixed|done|closed|resolved|repaired|completed?|finished", re.IGNORECASE)
_UNCLOSED = re.compile(r"open|new|pending|waiting|in progress|on hold|repairable|not \w+", re.IGNORECASE)
# How far a note's own words outweigh the model's opinion of whether it is open, as odds.
_WORDS_ODDS = 6.0


@dataclass(frozen=True)
class Passage:
    text: str
    state: str  # OPEN, DONE or NEITHER


@dataclass
class Entry:
    """A note, or one part of a note that covers several blocks or machines."""

    number: int  # of its note; ids may repeat
    id: str | int
    report: Report
    day: datetime.date | None
    place: tuple[str, str] | None  # a label and a name, such as "Block" and "7"
    passages: list[Passage] = field(default_factory=list)
    is_urgent: bool = False

    @property
    def template(self) -> Template:
        return self.report.template

    @property
    def counts_things(self) -> bool:
        return bool(self.template.findings and self.template.findings.units)

    @property
    def is_alert(self) -> bool:
        return self.is_urgent or bool(wording.alerts_of(self.report))

    def has(self, state: str) -> bool:
        return any(passage.state == state for passage in self.passages)

    def findings(self, status: str = PRESENT) -> Iterator[tuple[str, wording.Finding, str]]:
        """Each with its name and its path."""
        for index, finding in enumerate(wording.findings_of(self.report)):
            if self.template.findings and finding["status"] == status:
                yield one_line(wording.finding_name(self.template.findings, finding)), finding, f"{FINDINGS}.{index}"

    def doubt(self, path: str) -> str:
        return next((flag.reason for flag in self.report.flags if wording.concerns(flag.field, path)), "")


def entries_of(
    visit: Visit, mark: Marker, author: Author, is_wanted: Callable[[datetime.date | None], bool]
) -> Iterator[Entry]:
    whole, template = visit.report, visit.report.template
    parts, note = whole.split(), mark(whole.note, template)
    sections = split_note(note, template.part_field) if whole.parts and template.part_field else []
    for index, report in enumerate(parts):
        entry = Entry(visit.number, visit.id, report, None, _place(report, visit.columns))
        entry.day = _day(entry, visit, note)
        if not is_wanted(entry.day):
            continue
        own = mark(sections[index].text, template) if len(sections) == len(parts) else note
        entry.is_urgent = bool(english.URGENT.search(own.words.phrase(0, len(own.words))))
        if entry.counts_things and wording.findings_of(report):
            entry.passages = _jobs(entry, own, mark)
        elif getattr(whole, "changes", None) or not own.words.text.strip():
            # A correction outranks the note's own words.
            facts = mark(plain_sentences(template, report.record), template)
            entry.passages = _whole(facts, _state(own, visit.columns, author)) + _jobs(entry, None, mark)
        else:
            entry.passages = _whole(own, _state(own, visit.columns, author))
        yield entry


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
                return parse_date(str(cell), None) or visit.day
    opening = next((one for one in note.dates if one.span.start <= 2 and not one.swapped), None)
    return opening.date if opening and opening.date and entry.template.digest == any_trade().digest else visit.day


def _state(note: Note, columns: Mapping[str, Any], author: Author) -> str:
    """A column settles it, and so do words that ask for something. Otherwise words and model are weighed."""
    for cell in (str(cell).strip() for header, cell in columns.items() if str(header).lower().endswith("status")):
        if _CLOSED.fullmatch(cell) or _UNCLOSED.fullmatch(cell):
            return DONE if _CLOSED.fullmatch(cell) else OPEN
    work = work_in(note)
    if work.pending:
        return OPEN
    if note.template.personal or not len(note.words):  # an injury is no job to be done
        return NEITHER
    states = (OPEN, DONE, NEITHER)
    chances = author.chances(shown(note)[: 2 * _PASSAGE_CHARACTERS], STATE_QUESTION, states)
    weights = _weights(work, note.language == ENGLISH)
    return max(zip(states, chances, weights, strict=True), key=lambda one: (one[1] + 0.02) * one[2])[0]


def _weights(work: Work, is_english: bool) -> tuple[float, float, float]:
    if work.is_unmended and not work.fixed:
        return _WORDS_ODDS, 1, 0
    if work.done:
        return 1, _WORDS_ODDS ** (1 + bool(work.fixed)), 1
    return 1, 1 / _WORDS_ODDS if is_english else 1, 1


def _whole(note: Note, state: str) -> list[Passage]:
    text = note.words.text.strip()
    if len(text) <= _PASSAGE_CHARACTERS:
        return [Passage(text, state)] if text else []
    work, sentences = work_in(note), note.sentences()
    urgent = (one for one in sentences if english.URGENT.search(note.words.phrase(*one)))
    needed = [*work.pending, *urgent, *(work.faults if state == OPEN else ())]
    needed += [cue.span for one in note.template.fields if one.alert_on for cue in note.cues[one.key]]
    telling = [one.span for one in note.mentions] + work.done
    chosen, room = list[Span](), _PASSAGE_CHARACTERS
    for sentence in sorted(sentences, key=lambda one: (one != sentences[0], not any(map(one.overlaps, telling)))):
        room -= len(note.words.quote(sentence))
        chosen += [sentence] if room > 0 or not chosen or any(map(sentence.overlaps, needed)) else []
    return [Passage(piece, state) for piece in _packed([note.words.quote(one) for one in sorted(chosen)])]


def _packed(sentences: list[str]) -> list[str]:
    """In as few passages as will hold them. Dictation may have no full stops, and is cut between words."""
    passages: list[str] = []
    for piece in (piece for one in sentences for piece in re.findall(r"\S.{0,598}(?=\s|$)|\S{1,600}", one_line(one))):
        if passages and len(passages[-1]) + len(piece) <= _PASSAGE_CHARACTERS:
            passages[-1] += f" {piece}."
        else:
            passages.append(f"{piece}.")
    return passages


def _jobs(entry: Entry, note: Note | None, mark: Marker) -> list[Passage]:
    """Beside counted findings, which code words: what the note wants done or finds broken, and what was done."""
    report, template = entry.report, entry.template
    asked = [
        str(report.record[one.key])
        for one in template.fields
        if one.type == "text" and one.cues and report.record.get(one.key)
    ]
    wanted = [text for text in asked if not re.match(r"no\b", text, re.IGNORECASE)]
    done = [str(action["quote"]) for action in wording.actions_of(report)] if note else []
    if note:
        work = work_in(note)
        urgent = [one for one in clauses(note.words) if english.URGENT.search(note.words.phrase(*one))]
        faults = [
            one
            for one in work.faults
            if note.things.isdisjoint(one.indexes) and not any(other >= one for other in work.done)
        ]
        for clause in sorted({*work.pending, *urgent, *faults}):
            text = note.words.quote(_around(note, clause))
            wanted += [text] if not any(text in one or one in text for one in wanted) else []
    done = [text for text in done if work_in(mark(text, template)).done and not any(text in one for one in wanted)]
    return [
        Passage(text, state)
        for state, texts in ((OPEN, wanted), (DONE, done))
        for text in _packed([one.rstrip(".") for one in texts])
    ]


def _around(note: Note, clause: Span) -> Span:
    """Its sentence, unless that also tells of findings."""
    sentence = note.words.sentence(clause.start)
    return note.trimmed(sentence if note.things.isdisjoint(sentence.indexes) and len(sentence.indexes) < 30 else clause)
