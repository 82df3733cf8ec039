"""What a record leaves unexplained in its note. This is how an omission, or a correction that was missed, shows."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from edgespec.reports.extraction.note import Note, indexes_in, indexes_of
from edgespec.reports.extraction.numbers import is_avoided, measures_for
from edgespec.reports.extraction.surroundings import (
    is_denominator,
    is_examined,
    is_of_another_time,
    is_supposed,
    measures_something_else,
    unit_after,
)
from edgespec.reports.language import english
from edgespec.reports.language.terms import Mention, singular
from edgespec.reports.language.words import Span
from edgespec.reports.record import PRESENT
from edgespec.reports.template import FINDINGS

# How far after a thing's name a number may still be about it, in words.
_REACH = 20


def remarks(note: Note, taken: frozenset[int]) -> list[str]:
    """Each run of a sentence's clauses that say something more than the record holds."""
    words, runs = note.words, list[Span]()
    clauses, telling = note.clauses(), note.numbers | note.things | indexes_in(note.known_names)
    telling |= indexes_of(*(date.span for date in note.relative_dates if date.direction != 0))
    for before, clause in zip([None, *clauses], clauses, strict=False):
        left = [at for at in clause.indexes if at not in taken and not words.all[at].is_mark]
        is_unread = len(left) == sum(not words.all[at].is_mark for at in clause.indexes)
        if is_unread or any(note.is_free(at) or at in telling for at in left):
            if (
                before
                and runs
                and runs[-1].end == before.end
                and words.sentence(before.start) == words.sentence(clause.start)
            ):
                runs[-1] = runs[-1].joined(clause)
            else:
                runs.append(clause)
    closed = (Span(start, end + (words.key(end) == ")" and "(" in words.keys[start:end])) for start, end in runs)
    return [words.quote(span) for span in closed]


def _unread_shares(
    note: Note, counted: Mapping[str, list[Mention]], record: Mapping[str, Any]
) -> Iterator[tuple[str, str]]:
    """ "On half the boards" has no number to record, and may yet be past a threshold."""
    words, findings = note.words, note.template.findings
    for (path, mentions), entry in zip(counted.items(), record.get(FINDINGS, ()), strict=False):
        is_limited = findings and any(one.item == entry[findings.key] and one.unit for one in findings.thresholds)
        if not is_limited or entry["count"] is not None or entry["status"] != PRESENT:
            continue
        for at in (at for mention in mentions for at in words.clause(mention.span.start).indexes):
            if singular(words.keys[at]) in english.SHARES:
                yield path, f'"{words.quote(words.clause(at))}" may be past the threshold'


def _readings_past_a_limit(note: Note, record: Mapping[str, Any], taken: frozenset[int]) -> Iterator[tuple[str, str]]:
    """A field holds one reading, and "9 C at dawn, 3 C now" has another that would have raised its alert."""
    for field in (one for one in note.template.fields if (one.alert_below, one.alert_above) != (None, None)):
        low = -math.inf if field.alert_below is None else field.alert_below
        high = math.inf if field.alert_above is None else field.alert_above
        if record[field.key] is not None and not low <= record[field.key] <= high:
            continue
        for value, span in measures_for(note, field):
            if taken.isdisjoint(span.indexes) and not low <= value <= high and not is_supposed(note, span.start):
                yield field.key, f'the note also has "{note.words.quote(span)}", which is past the limit'


def unexplained_numbers(
    note: Note, record: Mapping[str, Any], counted: Mapping[str, list[Mention]], taken: frozenset[int]
) -> Iterator[tuple[str, str]]:
    """Paths and reasons. `counted` has each finding's mentions, by the path to doubt."""
    words, lexicon = note.words, note.lexicon
    entries = (record, *record.get(FINDINGS, ()))
    used = {value for entry in entries for value in entry.values() if isinstance(value, int | float)}
    lacks_a_count = any(one["status"] == PRESENT and one["count"] is None for one in entries[1:])
    yield from _unread_shares(note, counted, record)
    yield from _readings_past_a_limit(note, record, taken)
    for quantity in note.quantities:
        span = quantity.span
        if (
            not taken.isdisjoint(span.indexes)
            or quantity.value in (0, *used)
            or words.phrase(*span) in ("one", "a single")
        ):
            continue
        unit = unit_after(note, lexicon.count_units, quantity)
        # "If I recall 20 to a shelf" supposes nothing, so it is worth a look where a thing has no other count.
        is_aside = is_of_another_time(note, span) and not (lacks_a_count and is_supposed(note, span.start))
        if is_aside or is_denominator(note, quantity) or is_examined(note, quantity):
            continue
        reason = (
            f'the note also has "{words.quote(span.joined(unit.span) if unit else span)}", which nothing accounts for'
        )
        for field in note.template.fields:
            is_time = field.units and measures_something_else(note, quantity) and record[field.key] is not None
            if (
                unit_after(note, lexicon.units[field.key], quantity)
                and not is_time
                and not is_avoided(note, field, span)
            ):
                yield field.key, reason
        if not note.counts_things or (measures_something_else(note, quantity) and not unit):
            continue
        earlier = [(span.start - m.span.end, path) for path, found in counted.items() for m in found if m.span < span]
        is_anothers = not unit and (note.is_free(span.end) or note.is_free(span.start - 1) or span.end in note.things)
        if earlier and min(earlier)[0] <= _REACH and not is_anothers:
            yield min(earlier)[1], reason
        if unit and unit.spelling != "%":
            yield FINDINGS, reason
