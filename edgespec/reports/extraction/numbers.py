"""Candidates for a number field: the note's numbers, scored by their units and cues, and converted."""

import functools
import math
from collections.abc import Iterator

from edgespec.reports.extraction.note import Note
from edgespec.reports.extraction.polarity import polarity
from edgespec.reports.extraction.quantities import Quantity
from edgespec.reports.extraction.surroundings import (
    around,
    cue_before,
    denominator_of,
    is_denominator,
    is_of_another_time,
    is_total,
    led_thing,
    measure_after,
    measures_something_else,
    numerator_of,
    unit_after,
)
from edgespec.reports.extraction.weighing import Candidate, Reading
from edgespec.reports.language import english
from edgespec.reports.language.measures import converted, dimension
from edgespec.reports.language.numerals import format_number, tidy_number
from edgespec.reports.language.terms import Mention, TermFinder, singular
from edgespec.reports.language.words import Span
from edgespec.reports.record import PRESENT
from edgespec.reports.template import Field

# Below this, the words around a number show it to be something else's, whatever the model says.
_LEAST_SCORE = 0.0
_CUE_REACH = 4
_UNCUED_SCORE = 1.0  # of a measure that could be any of several fields


def number_candidates(note: Note, field: Field, taken: frozenset[int]) -> Iterator[Reading]:
    for quantity in note.quantities:
        if not (taken | note.things).isdisjoint(quantity.numerals[-1].span.indexes):
            continue
        if is_avoided(note, field, quantity.span):
            continue
        value, doubt = quantity.value, quantity.numerals[-1].doubt
        score, support = _number_score(note, field, quantity, taken)
        if measure := _measure(note, field, quantity):
            measured, support = _measured_score(note, field, quantity), support.joined(measure)
            score = measured if len(_measuring_alike(note, field)) > 1 else max(score, measured)
            doubt = doubt or "the note doesn't say what this measures" * (measured == _UNCUED_SCORE)
            value = converted(value, note.words.phrase(*measure), field.units[0]) or 0
            value = round(value) if field.type == "integer" and value != quantity.value else value
        if quantity.low is not None or (quantity.bound and note.words.key(quantity.span.start - 1) != "over"):
            doubt = "the note gives a limit or a range, and no single figure"
        if score >= _LEAST_SCORE and (field.type == "number" or value == int(value)):
            yield Candidate(tidy_number(value), format_number(quantity.value), score, quantity.span, support, doubt)


def is_avoided(note: Note, field: Field, span: Span) -> bool:
    near = around(note, Span(span.start, span.end + 1) if span.end < note.words.clause(span.start).end else span)
    is_cued = cue_before(note, note.cues[field.key], span.start)
    return not is_cued and any(word.span.overlaps(near) for word in note.find(note.lexicon.avoided[field.key]))


def measures_for(note: Note, field: Field) -> Iterator[tuple[float, Span]]:
    """Of whatever time, and in the field's unit. Those that stand nearer to another field's cue are left out."""
    for quantity in note.quantities:
        measure = _measure(note, field, quantity)
        if measure and not is_avoided(note, field, quantity.span):
            gap = _gap_to_cue(note, field, quantity.span)
            if all(gap <= _gap_to_cue(note, one, quantity.span) for one in _measuring_alike(note, field)):
                value = converted(quantity.value, note.words.phrase(*measure), field.units[0])
                yield value or 0, quantity.span.joined(measure)


def _measure(note: Note, field: Field, quantity: Quantity) -> Span | None:
    """Its unit, if that measures what the field's first unit does."""
    wanted, measure = dimension(field.units[0]) if field.units else None, measure_after(note, quantity.span.end)
    return measure if wanted and measure and dimension(note.words.phrase(*measure)) == wanted else None


def _measuring_alike(note: Note, field: Field) -> list[Field]:
    return [one for one in note.template.fields if one.units and dimension(one.units[0]) == dimension(field.units[0])]


def _measured_score(note: Note, field: Field, quantity: Quantity) -> float:
    span = quantity.span
    if is_of_another_time(note, span, reach=3) or any(
        date.span.end > span.end + 1 > date.span.start for date in note.relative_dates
    ):
        return -6.0
    alike = _measuring_alike(note, field)
    gaps = {one.key: _gap_to_cue(note, one, span) for one in alike}
    if min(gaps.values()) <= _CUE_REACH:
        return 5.0 if gaps[field.key] == min(gaps.values()) else -6.0
    if len(alike) > 1:
        listing = [one for one in alike if unit_after(note, note.lexicon.units[one.key], quantity)]
        return 3.0 if listing == [field] else -6.0 if listing and field not in listing else _UNCUED_SCORE
    # Notes are full of lengths of time that are no field's.
    return -6.0 if dimension(field.units[0]) == "time" and note.words.key(span.end)[0] != field.units[0][0] else 3.0


def _gap_to_cue(note: Note, field: Field, span: Span) -> float:
    """In words. A cue in another clause counts as further off."""
    clause = note.words.clause(span.start)
    gaps = (abs(span.start - cue.span.end) + 2 * (not clause.overlaps(cue.span)) for cue in note.cues[field.key])
    return min(gaps, default=math.inf)


def _number_score(note: Note, field: Field, quantity: Quantity, taken: frozenset[int]) -> tuple[float, Span]:
    words, span, units, cues = note.words, quantity.span, note.lexicon.units[field.key], note.cues[field.key]
    unit = unit_after(note, units, quantity)
    cue = cue_before(note, cues, span.start) or _unit_as_label(note, units, span.start, taken)
    labelled = cue is not None and (cue.span.end < span.start or cue not in cues)  # "n=40", "shelves 40"
    support = functools.reduce(Span.joined, (part.span for part in (unit, cue) if part), span)
    counts_other = not unit and unit_after(note, note.lexicon.count_units, quantity)
    if not (labelled or (unit and unit.span.start == span.end)) and (
        counts_other or measures_something_else(note, quantity)
    ):
        return -6.0, support
    # Of "2 of the 11 frames", a field wants the 11 only if it is the sample that findings are a share of.
    is_sample = note.template.findings is not None and note.template.findings.share_of == field.key
    whole = denominator_of(note, quantity)
    if unit or (whole and not is_sample and unit_after(note, units, whole)):
        score = 5.0 + 1.0 * bool(cue or (unit and " " in unit.spelling))
    elif cue and field.units and note.is_free(span.end) and singular(words.key(span.end)) != words.key(span.end):
        score = -6.0  # "checked 3 traps"
    elif cue:
        score = 5.0 if labelled else 4.0
    elif is_denominator(note, quantity):
        part = numerator_of(note, quantity)
        if part and not unit_after(note, units, part) and unit_after(note, note.lexicon.count_units, part):
            return -6.0, support  # "3 boards out of 20"
        score = 2.0 if part and unit_after(note, units, part) else -3.0 if words.key(span.start - 1) == "/" else -1.0
    else:
        score = -3.5 if field.cues or field.units else 0.0
    after = (unit.span if unit else span).end
    score += (2.5 if is_sample else -4.0) * is_denominator(note, quantity) - 7.0 * bool(whole and is_sample)
    score += 1.5 * any(0 <= cue.span.start - after <= 2 for cue in cues)
    if is_total(note, quantity) and any(unit_after(note, units, part) for part in note.quantities_near(span, 12)):
        score = max(score + 2.0, 5.0)
    if words.key(span.start - 1) != "from" and is_of_another_time(note, span, reach=3):
        score -= 4.0
    contested = not cue and (not unit or unit_after(note, note.lexicon.count_units, quantity))
    return score - (_claim_of_findings(note, quantity, after, taken) if contested else 0.0), support


def _unit_as_label(note: Note, units: TermFinder, start: int, taken: frozenset[int]) -> Mention | None:
    label = cue_before(note, note.find(units), start)
    if label is None or not note.things.isdisjoint(label.span.indexes):
        return None
    # In "15 shelves: 46 adults" it is the unit of the number before, unless that has a label of its own.
    before = [
        other.span for other in note.quantities_near(label.span, 1) if 0 <= label.span.start - other.span.end <= 1
    ]
    is_a_unit = any(note.words.key(span.start - 1) not in (":", "=") for span in before if span.start not in taken)
    own_clause = note.words.clause(label.span.start).start == label.span.start
    return label if own_clause or not (is_a_unit or note.words.key(label.span.start - 1) in ("/", "per")) else None


def _follows_a_thing(note: Note, quantity: Quantity) -> bool:
    """Then it is that thing's count, and not the next one's."""
    return quantity.span.start - 1 in note.things


def _claim_of_findings(note: Note, quantity: Quantity, after: int, taken: frozenset[int]) -> float:
    """In "mould on 3 shelves" and "3 shelves had mould", the number counts the finding and not the sample."""
    words, start, claim = note.words, quantity.span.start, 0.0
    for mention in () if is_denominator(note, quantity) else note.mentions_near(quantity.span, 8):
        if 0 <= mention.span.start - after <= 4 and words.key(after) in english.HAVING:
            return 8.0
        if mention == led_thing(note, quantity) and polarity(note, mention).status == PRESENT:
            return 8.0
        if words.sentence(start).start <= mention.span.start < start and start - mention.span.end <= 8:
            counted = any(
                mention.span.start - 2 <= other.span.end <= start
                and other.span.start >= words.clause(mention.span.start).start
                and other.span.start not in taken
                and (other.span > mention.span or not _follows_a_thing(note, other))
                and not measures_something_else(note, other)
                for other in note.quantities_near(quantity.span, 16)
            )
            if not counted and polarity(note, mention).status == PRESENT:
                led_to = (
                    words.key(start - 1) in ("on", "in", "at", "about", "only", "-", ":", "than")
                    or start == mention.span.end
                    or (words.key(start - 2) == "on" and start - 2 == mention.span.end)  # "mould on roughly 3"
                )
                claim = max(claim, 8.0 if led_to else 3.5)
    return claim
