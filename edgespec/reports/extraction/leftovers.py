"""What a record leaves unexplained in its note. This is how an omission, or a correction that was missed, shows."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from edgespec.reports.extraction.findings import Finding
from edgespec.reports.extraction.names import phrases
from edgespec.reports.extraction.note import Note, indexes_of
from edgespec.reports.extraction.questions import NOT_STATED, Questions
from edgespec.reports.extraction.surroundings import (
    is_denominator,
    is_of_another_time,
    measures_something_else,
    unit_after,
)
from edgespec.reports.language import english
from edgespec.reports.language.terms import Mention
from edgespec.reports.template import FINDINGS, Findings

_MOST_NAME_WORDS = 3
_LEAST_CHANCE = 0.7
# How far after a thing's name a number may still be about it, in words.
_REACH = 20


def unexplained_numbers(
    note: Note, record: Mapping[str, Any], counted: Mapping[str, list[Mention]], taken: frozenset[int]
) -> Iterator[tuple[str, str]]:
    """Paths and reasons. `counted` has each finding's mentions, by the path to doubt."""
    words, lexicon = note.words, note.lexicon
    used = {
        value
        for entry in (record, *record.get(FINDINGS, ()))
        for value in entry.values()
        if isinstance(value, int | float)
    }
    for quantity in note.quantities:
        span = quantity.span
        if (
            not taken.isdisjoint(span.indexes)
            or quantity.value in (0, *used)
            or words.phrase(*span) in ("one", "a single")
        ):
            continue
        unit = unit_after(note, lexicon.count_units, quantity)
        if (measures_something_else(note, quantity) and not unit) or is_of_another_time(note, span):
            continue
        reason = (
            f'the note also has "{words.quote(span.joined(unit.span) if unit else span)}", which nothing accounts for'
        )
        for field in note.template.fields:
            unfilled = record[field.key] is None and note.find(lexicon.units[field.key]) and not unit
            if (
                unfilled
                or unit_after(note, lexicon.units[field.key], quantity)
                or (field.units and is_denominator(note, quantity) and not unit)
            ):
                yield field.key, reason
        if is_denominator(note, quantity) or not (note.template.findings and note.template.findings.units):
            continue
        earlier = [
            (span.start - m.span.end, path)
            for path, found in counted.items()
            for m in found
            if m.span.end <= span.start
        ]
        if earlier and min(earlier)[0] <= _REACH:
            yield min(earlier)[1], reason
        if unit and unit.spelling != "%":
            yield FINDINGS, reason


def unlisted_thing(
    note: Note, findings: Findings, questions: Questions, found: list[Finding], taken: frozenset[int]
) -> str:
    """A doubt, if the verifier sees a further finding among the words that nothing has claimed."""
    plain = [
        index
        for index, key in enumerate(note.words.keys)
        if "_" in key or key in english.COMMON_WORDS or english.NEGATIVES.fullmatch(key)
    ]
    numbers, units = (numeral.span for numeral in note.numerals), note.find(note.lexicon.count_units)
    barred = taken | note.recognised | frozenset(plain) | indexes_of(*numbers, *(unit.span for unit in units))
    spans = {note.plain(span): span for span in phrases(note, _MOST_NAME_WORDS, barred, frozenset())}
    spans.pop(NOT_STATED, None)
    if not spans:
        return ""
    besides = f" besides {', '.join(finding.name for finding in found)}" if found else ""
    chances = questions.chances(f"Which {findings.noun} is named{besides}?", [NOT_STATED, *spans], quoting=True)
    best = max(range(1, len(chances)), key=chances.__getitem__)
    if math.exp(chances[best]) < _LEAST_CHANCE:
        return ""
    return f'"{note.words.quote(list(spans.values())[best - 1])}" may be a further {findings.noun}'
