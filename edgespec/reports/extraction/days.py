"""Candidates for a date field: the note's dates, and the days that it names from the day of writing."""

import datetime
from collections.abc import Iterator, Mapping
from typing import Any

from edgespec.reports.extraction.note import Note, indexes_in
from edgespec.reports.extraction.surroundings import is_of_another_time, is_withdrawn
from edgespec.reports.extraction.weighing import Candidate, Reading
from edgespec.reports.language import english
from edgespec.reports.language.dates import Dated
from edgespec.reports.language.relative_dates import RelativeDate
from edgespec.reports.language.words import Span, Words
from edgespec.reports.template import Field

_CUE_REACH = 5
_COMPARING = ("since", "than", "from", "until", "by", "before", "after")


def lies_ahead(field: Field) -> bool:
    return bool(english.AHEAD.search(" ".join(Words(f"{field.label} {field.question} {' '.join(field.cues)}").keys)))


def date_candidates(note: Note, field: Field, taken: frozenset[int], record: Mapping[str, Any]) -> Iterator[Reading]:
    """`record` has the dates that are known so far. If need be, the first is the day from which to count ahead."""
    ahead = lies_ahead(field)
    earlier = (record.get(one.key) for one in note.template.fields if one.type == "date" and not lies_ahead(one))
    anchor = note.today or next((datetime.date.fromisoformat(day) for day in earlier if day and ahead), None)
    dates = [dated for dated in note.dates if taken.isdisjoint(dated.span.indexes)]
    written = [_written(note, field, dated, anchor) for dated in dates if _may_fit(note, field, dated.span)]
    yield from written
    if written:
        return
    relative = [one for one in note.relative_dates if taken.isdisjoint(one.span.indexes)]
    for rank, date in enumerate(one for one in relative if _names_the_day(note, field, one)):
        span, score = date.span, 3.0 if rank else 6.0
        day = date.resolved(anchor, ahead=ahead).isoformat() if anchor else None
        doubt = "" if anchor else f'the note says "{note.words.quote(span)}", and the day of writing is unknown'
        yield Candidate(day, note.plain(span), score, span, span, doubt)


def _is_cued(note: Note, field: Field, span: Span) -> bool:
    near = range(max(note.words.sentence(span.start).start, span.start - _CUE_REACH), span.start)
    return any(cue.span.end - 1 in near for cue in note.cues[field.key])


def _is_planned(note: Note, span: Span) -> bool:
    start = max(note.words.sentence(span.start).start, span.start - 2 * _CUE_REACH)
    last = max((dated.span.end for dated in note.dates if dated.span.end <= span.start), default=0)
    return bool(english.AHEAD.search(note.words.phrase(max(start, last), span.start)))


def _may_fit(note: Note, field: Field, span: Span) -> bool:
    if _is_cued(note, field, span):
        return True
    others = [other for other in note.template.fields if other.type == "date" and other is not field]
    if any(_is_cued(note, other, span) for other in others):
        return False
    if lies_ahead(field):
        return _is_planned(note, span)
    sentence = note.words.sentence(span.start)
    if span.start - sentence.start > 1 and any(
        word.span.overlaps(note.words.clause(span.start)) for word in note.find(note.lexicon.avoided[field.key])
    ):
        return False
    # Of several date fields, one that has cues needs them, unless it is the first.
    needs_cue = field.cues and others and note.template.fields.index(field) > note.template.fields.index(others[0])
    return not needs_cue and not is_of_another_time(note, span)


def _written(note: Note, field: Field, dated: Dated, anchor: datetime.date | None) -> Reading:
    span, words = dated.span, note.words
    first = next(one for one in note.dates if _may_fit(note, field, one.span) or one is dated)
    score = 8.0 if _is_cued(note, field, span) else 6.0 if dated is first else 3.5
    score -= 5.0 * is_withdrawn(note, span)
    date = dated.date or (dated.nearest(anchor, ahead=lies_ahead(field)) if anchor else None)
    if date is None:
        doubt = f'"{words.quote(span)}" has no year, or is no real date'
        return Candidate(None, note.plain(span), score, span, doubt=doubt)
    doubt = f'"{words.quote(span)}" could also be {dated.swapped}' if dated.swapped else ""
    sentence = words.sentence(span.start)
    told_before = any(index < sentence.start for index in note.things | indexes_in(*note.choices.values()))
    is_aside = told_before and note.recognised.intersection(sentence.indexes) <= note.calendar
    if is_aside and len(note.free_in(sentence)) > 1 and not lies_ahead(field):
        doubt = doubt or f'"{words.quote(span)}" may be the date of something else'
    return Candidate(date.isoformat(), note.plain(span), score, span, span, doubt)


def _names_the_day(note: Note, field: Field, date: RelativeDate) -> bool:
    span, words = date.span, note.words
    if lies_ahead(field):
        return date.direction in (1, None) and _may_fit(note, field, span)
    if date.direction == 1 or _is_planned(note, span) or words.key(span.start - 1) in _COMPARING:
        return False
    if date.direction == 0:
        return words.key(span.start) != "tonight"
    clause = words.clause(span.start)
    if "now" in words.keys or any(other.direction == 0 for other in note.relative_dates):
        return False
    if any(word.span.overlaps(clause) for word in note.find(note.lexicon.avoided[field.key])):
        return False
    # "Rain yesterday" and "sprayed on Monday" date something else.
    is_about_the_work = not note.recognised.isdisjoint(clause.indexes) or not note.free_in(clause)
    treated = any(one.span.overlaps(clause) for one in note.find(note.lexicon.treatments))
    is_only_clause = len(note.clauses()) == 1
    return span.start <= 1 or is_only_clause or (is_about_the_work and not treated)
