"""From a note to a record. The model and the template's terms propose values, and code checks them."""

import copy
from typing import Any

from edgespec.errors import InputError
from edgespec.reports.alerts import settle
from edgespec.reports.extraction import details
from edgespec.reports.extraction.actions import action_entry, amounts_in, listed_actions, quoted_actions
from edgespec.reports.extraction.bearers import said_of_things
from edgespec.reports.extraction.counts import unlisted_unit
from edgespec.reports.extraction.days import lies_ahead
from edgespec.reports.extraction.fields import read_field
from edgespec.reports.extraction.findings import Finding, read_findings
from edgespec.reports.extraction.leftovers import remarks, unexplained_numbers
from edgespec.reports.extraction.note import Note, indexes_of
from edgespec.reports.extraction.parts import MAX_PARTS, Section, split_note
from edgespec.reports.extraction.questions import Questions
from edgespec.reports.extraction.result import Extraction
from edgespec.reports.extraction.surroundings import unit_of_count, whole_of
from edgespec.reports.extraction.texts import read_text
from edgespec.reports.extraction.things import name_things
from edgespec.reports.extraction.translation import with_translations
from edgespec.reports.extraction.weighing import Reading
from edgespec.reports.language.numerals import tidy_number
from edgespec.reports.language.terms import Mention
from edgespec.reports.language.words import Span
from edgespec.reports.record import PRESENT, UNCHECKED, Part, new_finding
from edgespec.reports.template import ACTIONS, FINDINGS, NOT_CHECKED, REMARKS, Field, Findings

# Each type's values are less easily mistaken than the next's, and a stretch of the note gives only one value.
_ORDER = ("date", "name", "integer", "number", "choice", "boolean", "text")
_MOST_PLACES = 3  # of one condition, for each of which the model is asked the part


def extract(note: Note, questions: Questions, known: Extraction) -> Extraction:
    """Add to `known` whatever fields it lacks, and the rest of the record."""
    questions.turn_to(note.plain())
    note, field = with_translations(note, questions), note.template.part_field
    sections = split_note(note, field) if field else []
    if not field or not sections:
        return _Reader(note, questions, known).read()
    if len(sections) > MAX_PARTS:
        raise InputError(f"the note has {len(sections)} parts, and a report holds {MAX_PARTS}; split the note")
    parts = [_read_part(note, questions, known, field, section) for section in sections]
    _share_dates(note, parts)
    return _shared(note, parts)


def _read_part(note: Note, questions: Questions, known: Extraction, field: Field, section: Section) -> Extraction:
    own = copy.deepcopy(known)
    own.record[field.key], own.evidence[field.key] = section.name, section.evidence
    own.flag(field.key, section.doubt)
    return _Reader(note.with_text(section.text), questions, own).read()


def _share_dates(note: Note, parts: list[Extraction]) -> None:
    """A date that only one part gives is the whole note's."""
    for key in (field.key for field in note.template.fields if field.type == "date" and not lies_ahead(field)):
        dated = [part for part in parts if part.record[key] is not None]
        for part in (part for part in parts if len(dated) == 1 and part is not dated[0]):
            part.record[key], part.evidence[key] = dated[0].record[key], dated[0].evidence[key]
            part.flags = [flag for flag in part.flags if flag.field != key]
            part.flags += [flag for flag in dated[0].flags if flag.field == key]


def _shared(note: Note, parts: list[Extraction]) -> Extraction:
    first, whole = parts[0], Extraction(parts=[Part(part.record, part.evidence, part.flags) for part in parts])
    keys = {field.key for field in note.template.fields}
    for key, value in first.record.items():
        is_shared = key in keys and all(part.record[key] == value for part in parts)
        whole.record[key] = value if is_shared else None if key in keys else []
        if is_shared:
            whole.evidence |= {key: first.evidence[key]} if key in first.evidence else {}
            whole.flags += [flag for flag in first.flags if flag.field == key]
    return whole


class _Reader:
    def __init__(self, note: Note, questions: Questions, known: Extraction) -> None:
        self._note, self._questions, self._result = note, questions, known
        self._taken = frozenset[int]()  # the words that are a value, and so no other's
        self._cited = frozenset[int]()  # those, and the words that show what the values are

    def read(self) -> Extraction:
        note, result, template = self._note, self._result, self._note.template
        self._questions.turn_to(note.plain())
        note.disregard(said_of_things(note, self._questions))
        for doubt in name_things(note, template.findings, self._questions) if template.findings else ():
            result.flag(FINDINGS, doubt)
        actions = listed_actions(note)
        self._taken |= amounts_in(note, actions)
        fields = sorted(template.fields, key=lambda one: (_ORDER.index(one.type), lies_ahead(one), bool(one.choices)))
        for field in (field for field in fields if field.type != "text"):
            self._read_field(field)
        lists: dict[str, Any] = {FINDINGS: [], NOT_CHECKED: []} if template.findings else {}
        counted = self._read_findings(template.findings, lists) if template.findings else {}
        for field in (field for field in fields if field.type == "text" and field.key not in result.record):
            barred = self._taken | note.things | (indexes_of(*actions) if field.cues else frozenset())
            reading, spans = read_text(note, field, self._questions, barred)
            result.record[field.key] = self._cite(field.key, reading, cited=spans)
            self._taken |= frozenset() if field.cues else indexes_of(*spans)
        actions = sorted(actions + quoted_actions(note, self._questions, self._cited | indexes_of(*actions)))
        self._cited |= indexes_of(*actions)
        lists |= {ACTIONS: [action_entry(note, span) for span in actions], REMARKS: remarks(note, self._cited)}
        values = {field.key: result.record[field.key] for field in template.fields}
        result.record = values | {key: listed for key, listed in lists.items() if key not in values}
        for path, reason in unexplained_numbers(note, result.record, counted, self._taken | amounts_in(note, actions)):
            result.flag(path, reason)
        if not self._cited and lists[REMARKS] and not any(value is not None for value in values.values()):
            result.flag(FINDINGS if template.findings else "report", "nothing in the note fits the record")
        result.flags = settle(template, result.record, result.flags)
        return result

    def _read_field(self, field: Field) -> None:
        record = self._result.record
        if field.key in record:
            # The note's own mention of a name that is known already is no other field's value.
            for cue in self._note.cues[field.key] if field.type == "name" else ():
                named = self._note.quantity_after(cue.span.end)
                if (
                    named
                    and named.span.start - cue.span.end <= 2
                    and self._note.plain(named.span) in str(record[field.key])
                ):
                    self._taken |= indexes_of(Span(cue.span.end, named.span.end))
                    self._cited |= indexes_of(cue.span.joined(named.span))
            return
        reading = read_field(self._note, field, self._questions, self._taken, record)
        # The words around a choice or a cue are shown beside it, but the record doesn't hold what they say.
        own = [reading.span] if field.type in ("choice", "boolean") and reading.span else None
        record[field.key] = self._cite(field.key, reading, cited=own)
        if reading.span and field.type in _ORDER[:4]:
            self._taken |= indexes_of(reading.span)

    def _cite(self, path: str, reading: Reading, cited: list[Span] | None = None) -> Any:
        """Keep a reading's words and doubt, and return its value."""
        if reading.value is not None and reading.support:
            self._result.evidence[path] = self._note.words.quote(reading.support)
            self._cited |= indexes_of(*(cited or [reading.support]))
        self._result.flag(path, reading.doubt)
        return reading.value

    def _quote(self, span: Span | None) -> str | None:
        self._cited |= indexes_of(span) if span else frozenset()
        return self._note.words.quote(span) if span else None

    def _read_findings(self, findings: Findings, lists: dict[str, Any]) -> dict[str, list[Mention]]:
        """Fill `lists`. Return each finding's mentions, by the path that a stray number would put in doubt."""
        found, counted = read_findings(self._note, findings, self._questions, self._taken), {}
        self._taken |= indexes_of(*(finding.quantity.span for finding in found if finding.quantity))
        for finding in found:
            self._cited |= indexes_of(*(mention.span for mention in finding.mentions))
            if finding.status.value == UNCHECKED:
                path, support = f"{NOT_CHECKED}.{len(lists[NOT_CHECKED])}", finding.status.support
                self._result.evidence[path] = self._quote(support or finding.mentions[0].span) or ""
                lists[NOT_CHECKED].append(finding.name)
                doubt = finding.status.doubt and f"{finding.name} is read as not checked, but may have been"
                self._result.flag(FINDINGS, doubt)
                continue
            is_alone = sum(other.mentions is finding.mentions for other in found) == 1
            for mention, part in self._places(finding):
                path = f"{FINDINGS}.{len(lists[FINDINGS])}"
                lists[FINDINGS].append(self._entry(findings, finding, path, mention, part, is_alone))
                counted[f"{path}.{'count' if finding.status.value == PRESENT else 'status'}"] = finding.mentions
        return counted

    def _places(self, finding: Finding) -> list[tuple[Mention, Span | None]]:
        """A condition that is found in several parts is a finding for each."""
        note, first, places = self._note, finding.mentions[0], dict[str, tuple[Mention, Span | None]]()
        is_described = first.unlisted and not note.counts_things and first.span.end - first.span.start > 1
        if finding.status.value != PRESENT or is_described:
            return [(first, None)]
        numbers = frozenset(
            index for index in self._taken if note.counts_things or not note.words.keys[index].isalpha()
        )
        # What its number follows, as in "van 2: door stuck", is the whole and no part of it.
        cues = note.cues[note.template.part_field.key] if note.template.part_field else []
        numbers |= indexes_of(*(cue.span for cue in cues if cue.span.end in self._taken | note.numbers))
        for mention in finding.mentions[: 1 if note.counts_things else _MOST_PLACES]:
            if part := details.part_span(note, finding, mention, self._questions, numbers):
                places.setdefault(note.words.key(part.end - 1), (mention, part))
        return list(places.values()) or [(first, None)]

    def _entry(
        self, findings: Findings, finding: Finding, path: str, mention: Mention, part: Span | None, is_alone: bool
    ) -> dict[str, Any]:
        note, quantity = self._note, finding.quantity
        start, end = mention.span
        end -= end - start > 1 and note.words.keys[end - 1] in ("his", "her", "their", "to")  # "cut his"
        name = self._result.evidence[f"{path}.{findings.key}"] = note.words.quote(Span(start, end))
        self._result.flag(f"{path}.{findings.key}", finding.doubt)
        status = self._cite(
            f"{path}.status", finding.status, cited=[mention.span] if finding.status.value == PRESENT else None
        )
        known: dict[str, Any] = {"count": self._cite(f"{path}.count", finding.count)}
        if quantity and known["count"] is not None:
            unit, whole = unit_of_count(note, quantity), whole_of(note, quantity)
            if unit:
                known["unit"], self._result.evidence[f"{path}.unit"] = unit.meanings[0], self._quote(unit.span) or ""
            elif own := unlisted_unit(note, quantity):
                known["unit"] = self._result.evidence[f"{path}.unit"] = self._quote(own) or ""
            if whole:
                known["out_of"] = tidy_number(whole.value)
                self._quote(whole.span)
                self._taken |= indexes_of(whole.span)
            known |= {"low": None if quantity.low is None else tidy_number(quantity.low), "bound": quantity.bound}
        if status == PRESENT or not is_alone:
            known["stage"] = self._quote(details.stage_span(note, finding, is_alone=is_alone))
        if status == PRESENT:
            severity = details.severity_span(note, mention, indexes_of(part) if part else frozenset())
            known |= {"part": self._quote(part), "severity": self._quote(severity)}
        return new_finding(findings, finding.choice, name, status, **known)
