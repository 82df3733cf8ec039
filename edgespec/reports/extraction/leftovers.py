"""What a record leaves unexplained in its note. This is how an omission, or a correction that was missed, shows."""

from collections.abc import Iterator, Mapping
from typing import Any

from edgespec.reports.extraction.note import Note
from edgespec.reports.extraction.surroundings import (
    is_denominator,
    is_of_another_time,
    measures_something_else,
    unit_after,
)
from edgespec.reports.language.terms import Mention
from edgespec.reports.language.words import Span
from edgespec.reports.template import FINDINGS

# How far after a thing's name a number may still be about it, in words.
_REACH = 20


def remarks(note: Note, taken: frozenset[int]) -> list[str]:
    """Each run of a sentence's clauses that say something more than the record holds."""
    words, runs = note.words, list[Span]()
    clauses = note.clauses()
    for before, clause in zip([None, *clauses], clauses, strict=False):
        left = [at for at in clause.indexes if at not in taken and not words.all[at].is_mark]
        is_unread = len(left) == sum(not words.all[at].is_mark for at in clause.indexes)
        if is_unread or any(note.is_free(at) or at in note.numbers or at in note.things for at in left):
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


def unexplained_numbers(
    note: Note, record: Mapping[str, Any], counted: Mapping[str, list[Mention]], taken: frozenset[int]
) -> Iterator[tuple[str, str]]:
    """Paths and reasons. `counted` has each finding's mentions, by the path to doubt."""
    words, lexicon = note.words, note.lexicon
    entries = (record, *record.get(FINDINGS, ()))
    used = {value for entry in entries for value in entry.values() if isinstance(value, int | float)}
    for quantity in note.quantities:
        span = quantity.span
        if (
            not taken.isdisjoint(span.indexes)
            or quantity.value in (0, *used)
            or words.phrase(*span) in ("one", "a single")
        ):
            continue
        unit = unit_after(note, lexicon.count_units, quantity)
        if is_of_another_time(note, span) or is_denominator(note, quantity):
            continue
        reason = (
            f'the note also has "{words.quote(span.joined(unit.span) if unit else span)}", which nothing accounts for'
        )
        for field in note.template.fields:
            is_time = field.units and measures_something_else(note, quantity) and record[field.key] is not None
            if unit_after(note, lexicon.units[field.key], quantity) and not is_time:
                yield field.key, reason
        if not note.counts_things or (measures_something_else(note, quantity) and not unit):
            continue
        earlier = [(span.start - m.span.end, path) for path, found in counted.items() for m in found if m.span < span]
        is_anothers = not unit and (note.is_free(span.end) or note.is_free(span.start - 1) or span.end in note.things)
        if earlier and min(earlier)[0] <= _REACH and not is_anothers:
            yield min(earlier)[1], reason
        if unit and unit.spelling != "%":
            yield FINDINGS, reason
