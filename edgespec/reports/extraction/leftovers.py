"""What a record leaves unexplained in its note. This is how an omission, or a correction that was missed, shows."""

from collections.abc import Iterator, Mapping
from typing import Any

from edgespec.reports.extraction.note import Note
from edgespec.reports.extraction.numbers import is_avoided
from edgespec.reports.extraction.surroundings import (
    is_denominator,
    is_examined,
    is_of_another_time,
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


def unexplained_numbers(
    note: Note, record: Mapping[str, Any], counted: Mapping[str, list[Mention]], taken: frozenset[int]
) -> Iterator[tuple[str, str]]:
    """Paths and reasons. `counted` has each finding's mentions, by the path to doubt."""
    words, lexicon = note.words, note.lexicon
    entries = (record, *record.get(FINDINGS, ()))
    used = {value for entry in entries for value in entry.values() if isinstance(value, int | float)}
    yield from _unread_shares(note, counted, record)
    for quantity in note.quantities:
        span = quantity.span
        if (
            not taken.isdisjoint(span.indexes)
            or quantity.value in (0, *used)
            or words.phrase(*span) in ("one", "a single")
        ):
            continue
        unit = unit_after(note, lexicon.count_units, quantity)
        if is_of_another_time(note, span) or is_denominator(note, quantity) or is_examined(note, quantity):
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
