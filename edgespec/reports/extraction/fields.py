"""Reading a template's fields from a note. Every candidate is a stretch of the note, or one of the listed choices."""

import dataclasses
import functools
from collections.abc import Iterator

from edgespec.reports.extraction.names import name_candidates, phrases
from edgespec.reports.extraction.note import Note, Quantity
from edgespec.reports.extraction.polarity import ABSENT, PRESENT, UNCHECKED, polarity
from edgespec.reports.extraction.questions import NOT_STATED, Questions
from edgespec.reports.extraction.surroundings import (
    around,
    cue_before,
    denominator_of,
    is_denominator,
    is_of_another_time,
    is_total,
    is_withdrawn,
    measures_something_else,
    numerator_of,
    unit_after,
)
from edgespec.reports.extraction.weighing import NOTHING, Candidate, Reading, weigh
from edgespec.reports.language import english
from edgespec.reports.language.numerals import format_number, tidy_number
from edgespec.reports.language.terms import Mention, TermFinder
from edgespec.reports.language.words import Span
from edgespec.reports.template import Field

_MOST_TEXT_WORDS = 14


def read_field(note: Note, field: Field, questions: Questions, taken: frozenset[int]) -> Reading:
    """`taken` holds the words that are other fields' values."""
    candidates = [NOTHING, *_CANDIDATES[field.type](note, field, taken)]
    reading = weigh(questions, field.question, candidates, quoting=field.type in ("name", "text"))
    if field.type == "name" and reading.value is None and not reading.doubt and (cues := note.cues[field.key]):
        return dataclasses.replace(reading, doubt=f'the note has "{note.words.quote(cues[0].span)}", but no clear name')
    return reading


def _dates(note: Note, field: Field, taken: frozenset[int]) -> Iterator[Reading]:
    others = [other for other in note.template.fields if other.type == "date" and other is not field]
    for dated in note.dates:
        if not taken.isdisjoint(dated.span.indexes):
            continue
        near = range(max(note.words.sentence(dated.span.start).start, dated.span.start - 5), dated.span.start)
        if any(cue.span.end - 1 in near for cue in note.cues[field.key]):
            score = 6.0
        elif is_of_another_time(note, dated.span) or any(
            cue.span.end - 1 in near for other in others for cue in note.cues[other.key]
        ):
            score = -2.0
        elif field.cues and others:
            score = -2.0  # of several date fields, one that has cues needs them
        else:
            score = 3.5 if dated is not note.dates[0] else 5.0 if others or note.dates[1:] else 6.0
        score -= 5.0 * is_withdrawn(note, dated.span)
        written = note.words.quote(dated.span)
        if dated.date is None:
            doubt = f'"{written}" has no year, or is no real date'
            yield Candidate(None, note.plain(dated.span), score - 3, dated.span, doubt=doubt)
        else:
            doubt = f'"{written}" could also be {dated.swapped}' if dated.swapped else ""
            yield Candidate(dated.date.isoformat(), note.plain(dated.span), score, dated.span, dated.span, doubt)


def _numbers(note: Note, field: Field, taken: frozenset[int]) -> Iterator[Reading]:
    for quantity in note.quantities:
        whole = field.type == "number" or quantity.value == int(quantity.value)
        if whole and taken.isdisjoint(quantity.numerals[-1].span.indexes):
            score, support = _number_score(note, field, quantity)
            yield Candidate(tidy_number(quantity.value), format_number(quantity.value), score, quantity.span, support)


def _number_score(note: Note, field: Field, quantity: Quantity) -> tuple[float, Span]:
    words, span, units, cues = note.words, quantity.span, note.lexicon.units[field.key], note.cues[field.key]
    unit = unit_after(note, units, quantity)
    cue = cue_before(note, cues, span.start) or _unit_as_label(note, units, span.start)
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
        score = 4.5 + 1.5 * bool(cue or (unit and " " in unit.spelling))
    elif cue:
        score = 5.0 if labelled else 4.0
    elif is_denominator(note, quantity):
        part = numerator_of(note, quantity)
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
    return score - (_claim_of_findings(note, quantity, after) if contested else 0.0), support


def _unit_as_label(note: Note, units: TermFinder, start: int) -> Mention | None:
    label = cue_before(note, note.find(units), start)
    if label is None or not note.things.isdisjoint(label.span.indexes):
        return None
    # In "15 shelves: 46 adults" it is the unit of the number before, unless that has a label of its own.
    before = [
        other.span for other in note.quantities_near(label.span, 1) if 0 <= label.span.start - other.span.end <= 1
    ]
    is_a_unit = any(note.words.key(span.start - 1) not in (":", "=") for span in before)
    own_clause = note.words.clause(label.span.start).start == label.span.start
    return label if own_clause or not (is_a_unit or note.words.key(label.span.start - 1) in ("/", "per")) else None


def _claim_of_findings(note: Note, quantity: Quantity, after: int) -> float:
    """In "mould on 3 shelves" and "3 shelves had mould", the number counts the finding and not the sample."""
    words, start, claim = note.words, quantity.span.start, 0.0
    for mention in () if is_denominator(note, quantity) else note.mentions_near(quantity.span, 8):
        if 0 <= mention.span.start - after <= 4 and words.key(after) in english.HAVING:
            return 6.0
        if words.sentence(start).start <= mention.span.start < start and start - mention.span.end <= 8:
            counted = any(
                mention.span.start - 2 <= other.span.end <= start for other in note.quantities_near(quantity.span, 16)
            )
            if not counted and polarity(note, mention).status == PRESENT:
                led_to = words.key(start - 1) in ("on", "in", "at", "about", "only", "-") or start == mention.span.end
                claim = max(claim, 6.0 if led_to else 3.5)
    return claim


def _texts(note: Note, field: Field, taken: frozenset[int]) -> Iterator[Reading]:
    words, cues = note.words, note.cues[field.key]
    if field.cues:
        # From the cue to the end of its sentence: the writer's own words, with nothing for a model to bend.
        for rank, cue in enumerate(cues):
            sentence = words.sentence(cue.span.start)
            start = words.clause(cue.span.start).start
            span = Span(start if cue.span.start - start <= 6 else cue.span.start, sentence.end)
            span = Span(span.start, min(span.end, cue.span.end + _MOST_TEXT_WORDS))
            yield Candidate(words.quote(span), note.plain(span), 5.0 if rank == 0 else 0.0, span, span)
        return
    for span in phrases(note, _MOST_TEXT_WORDS, frozenset(), frozenset([",", "/", "&", "%", "-"])):
        if words.keys[span.end - 1] not in english.FUNCTION_WORDS:
            yield Candidate(words.quote(span), note.plain(span), 0.0, span, span)


def _choices(note: Note, field: Field, taken: frozenset[int]) -> Iterator[Reading]:
    for rank, mention in enumerate(note.choices[field.key]):
        denied = english.DENIED.search(note.words.phrase(mention.span.start - 4, mention.span.start))
        score = -2.0 if denied or is_withdrawn(note, mention.span) else 5.0 - 0.5 * bool(rank)
        score -= 3.0 * is_of_another_time(note, mention.span, reach=3)
        for meaning in mention.meanings:
            yield Candidate(meaning, meaning, score, mention.span, around(note, mention.span))
    # A cue shows that the note speaks of this, though not in a listed word.
    for cue in note.cues[field.key][:1]:
        for choice in field.choices:
            yield Candidate(choice, choice, -0.5, None, around(note, cue.span), "the note has no listed word for this")


def _booleans(note: Note, field: Field, taken: frozenset[int]) -> Iterator[Reading]:
    for cue in note.cues[field.key]:
        if note.things.isdisjoint(cue.span.indexes) or any(cue.span == found.span for found in note.mentions):
            said = polarity(note, cue)
            score = 5.0 if said.explicit else 1.0 if said.hedged or is_of_another_time(note, cue.span, 2) else 3.5
            for status, value, answer in ((PRESENT, True, "yes"), (ABSENT, False, "no"), (UNCHECKED, None, NOT_STATED)):
                yield Candidate(value, answer, score * (status == said.status), None, around(note, said.support))


_CANDIDATES = {
    "date": _dates,
    "integer": _numbers,
    "number": _numbers,
    "name": name_candidates,
    "text": _texts,
    "choice": _choices,
    "boolean": _booleans,
}
