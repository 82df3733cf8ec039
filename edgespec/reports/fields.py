"""Reading a template's fields from a note. Every candidate is a stretch of the note, or one of the listed choices."""

from collections.abc import Iterator
from typing import Any

from edgespec.reports import english
from edgespec.reports.note import Note, Quantity, indexes_of
from edgespec.reports.numerals import format_number, tidy_number
from edgespec.reports.polarity import ABSENT, PRESENT, UNCHECKED, polarity
from edgespec.reports.questions import NOT_STATED, Questions
from edgespec.reports.surroundings import (
    cue_before,
    is_denominator,
    is_numerator,
    is_of_another_time,
    measures_something_else,
    unit_after,
)
from edgespec.reports.template import Field
from edgespec.reports.weighing import Candidate, weigh
from edgespec.reports.words import Span

Reading = Candidate[Any]
NOTHING: Reading = Candidate(None, NOT_STATED, 0.0)

_MOST_NAME_WORDS = 4
_MOST_TEXT_WORDS = 14


def read_field(note: Note, field: Field, questions: Questions, taken: frozenset[int]) -> Reading:
    """`taken` holds the words that are other fields' values."""
    return weigh(questions, field.question, [NOTHING, *_CANDIDATES[field.type](note, field, taken)])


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
        else:
            # Of several date fields, one that has cues needs them.
            score = -2.0 if field.cues and others else 5.0 if dated is note.dates[0] else 3.5
        score -= 5.0 * _is_withdrawn(note, dated.span)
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
    words, span = note.words, quantity.span
    unit = unit_after(note, note.lexicon.units[field.key], quantity)
    cue = cue_before(note, note.cues[field.key], span.start)
    label = cue_before(note, note.find(note.lexicon.units[field.key]), span.start)
    if label and words.key(label.span.start - 1) in ("/", "per"):
        label = None
    support = span
    for part in filter(None, (unit, cue, label)):
        support = support.joined(part.span)
    counted = unit_after(note, note.lexicon.count_units, quantity)
    adjacent = unit is not None and unit.span.start == span.end
    if not adjacent and (measures_something_else(note, quantity) or (counted and not unit)):
        return (0.0 if cue and not counted else -6.0), support
    score = 4.5 * bool(unit) + (1.5 if unit else 5.0) * bool(cue or label) or -5.0
    if not (unit or cue or label):
        score = -1.0 if is_denominator(note, quantity) else -5.0 if field.cues or field.units else 0.0
    elif not unit and not (label or (cue and cue.span.end < span.start)):
        score -= 2.0
    after = (unit.span if unit else span).end
    score += 2.5 * is_denominator(note, quantity) - 7.0 * is_numerator(note, quantity)
    score += 1.5 * any(0 <= cue.span.start - after <= 2 for cue in note.cues[field.key])
    score -= 5.0 * is_of_another_time(note, span, reach=2) * (words.key(span.start - 1) != "from")
    return score - 6.0 * _belongs_to_a_finding(note, quantity, after), support


def _belongs_to_a_finding(note: Note, quantity: Quantity, after: int) -> bool:
    """ "Mould on 3 shelves" and "3 shelves had mould" count the finding, and not the sample."""
    words, start = note.words, quantity.span.start
    if is_denominator(note, quantity):
        return False
    for mention in note.mentions:
        if words.sentence(start).start <= mention.span.start < start and start - mention.span.end <= 7:
            counted = any(mention.span.start - 2 <= other.span.start < start for other in note.quantities)
            led_to = words.key(start - 1) in ("on", "in", "at", "about", "only", "-") or start == mention.span.end
            if led_to and not counted and polarity(note, mention).status == PRESENT:
                return True
        if 0 <= mention.span.start - after <= 4 and words.key(after) in english.HAVING:
            return True
    return False


def _phrases(note: Note, most_words: int, taken: frozenset[int], marks: frozenset[str]) -> Iterator[Span]:
    """Stretches that begin and end on whole words, and cross no punctuation but `marks`."""
    words = note.words
    for start in range(len(words)):
        if words.all[start].is_mark or words.splits_a_code(start) or note.is_inside_replacement(start):
            continue
        count = 0
        for end in range(start + 1, words.sentence(start).end + 1):
            last = words.all[end - 1]
            count += not (words.splits_a_code(end - 1) or note.is_inside_replacement(end - 1))
            inner = last.key in marks or words.splits_a_code(end - 1)
            if count > most_words or end - 1 in taken or (last.is_mark and not inner):
                break
            if not (last.is_mark or words.splits_a_code(end) or note.is_inside_replacement(end)):
                yield Span(start, end)


def _is_withdrawn(note: Note, span: Span) -> bool:
    return bool(english.WITHDRAWN.search(note.words.phrase(span.end, span.end + 5)))


def _names(note: Note, field: Field, taken: frozenset[int]) -> Iterator[Reading]:
    words, cues, known = note.words, note.cues[field.key], {mention.span for mention in note.choices[field.key]}
    rivals = [other.key for other in note.template.fields if other.type == "name" and other is not field]
    foreign = [mention.span for key in rivals for mention in (*note.choices[key], *note.cues[key])]
    barred = taken | note.calendar | indexes_of(*foreign, *(cue.span for cue in cues))
    if not field.choices:
        barred -= indexes_of(*known)
    numerals = {numeral.span: numeral for numeral in note.numerals}
    for span in _phrases(note, _MOST_NAME_WORDS, barred, frozenset(["&"])):
        keys = words.keys[span.start : span.end]
        if span not in known and (not note.things.isdisjoint(span.indexes) or _is_loose(note, span)):
            continue
        leading, trailing = (
            cue_before(note, cues, span.start),
            next((c for c in cues if c.span.start == span.end), None),
        )
        numeric = any(index in numeral.indexes for numeral in numerals for index in span.indexes)
        shape = _shape_score(note, span, numeric, span in numerals)
        if span in known:
            score = 6.0 + bool(leading or trailing)
        elif leading:
            score = 3.0 + shape + 2.0 * numeric
        elif trailing and not numeric:
            opened = words.key(span.start - 1) in ("the", "") or words.all[span.start - 1].is_mark
            score = 1.5 + shape + 2.0 * opened - 2.0 * (len(keys) > 2)
        else:
            score = (-7.0 if field.cues and not field.choices else -4.0) + min(shape, 2.0) - 3.0 * (span in numerals)
        score -= 5.0 * _is_withdrawn(note, span.joined(trailing.span) if trailing else span)
        spoken = span in numerals and keys[0].isalpha()
        value = format_number(numerals[span].value) if spoken else words.quote(span)
        support = span.joined(cue.span) if (cue := leading or trailing) else span
        yield Candidate(value, note.plain(span), score, span, support)


def _is_loose(note: Note, span: Span) -> bool:
    """Whether it begins or ends with a word that no name does. A lone capital letter may be a name."""
    words = note.words
    edges = [
        index
        for index in (span.start, span.end - 1)
        if not words.splits_a_code(index) and not words.splits_a_code(index + 1)
    ]
    return any(words.keys[index] in english.FUNCTION_WORDS and words.all[index].text != "A" for index in edges)


def _shape_score(note: Note, span: Span, numeric: bool, one_number: bool) -> float:
    """Names tend to be one number or code, or a whole run of capitalised words."""
    words = note.words
    starts = [index for index in span.indexes if not (words.splits_a_code(index) or note.is_inside_replacement(index))]
    if numeric:
        suffix = len(words.key(span.end)) == 1 and words.key(span.end) not in "ai" and words.key(span.end).isalpha()
        lettered = (
            len(starts) == 2
            and min(len(words.keys[index]) for index in starts if words.keys[index].isalpha() or index == starts[0])
            == 1
        )
        if one_number or len(starts) == 1:
            return 2.0 - 2.0 * (suffix and words.key(span.end + 1) != "=")
        return 1.0 if lettered else -3.0
    capitals = [words.all[index].text[0].isupper() for index in starts]
    if all(capitals):
        neighbours = [at for at in (span.start - 1, span.end) if 0 <= at < len(words) and at not in note.recognised]
        cut = any(words.all[at].text[0].isupper() and words.keys[at] not in english.FUNCTION_WORDS for at in neighbours)
        return 0.0 if cut else 2.0
    if any(capitals) or not english.REPORTING_WORDS.isdisjoint(words.keys[span.start : span.end]):
        return -3.0
    return 0.5 - 0.5 * len(starts)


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
    for span in _phrases(note, _MOST_TEXT_WORDS, frozenset(), frozenset([",", "/", "&", "%", "-"])):
        if words.keys[span.end - 1] not in english.FUNCTION_WORDS:
            yield Candidate(words.quote(span), note.plain(span), 0.0, span, span)


def _choices(note: Note, field: Field, taken: frozenset[int]) -> Iterator[Reading]:
    for rank, mention in enumerate(note.choices[field.key]):
        denied = english.DENIED.search(note.words.phrase(mention.span.start - 4, mention.span.start))
        score = -2.0 if denied or _is_withdrawn(note, mention.span) else 5.0 - 0.5 * bool(rank)
        score -= 3.0 * is_of_another_time(note, mention.span, reach=3)
        for meaning in mention.meanings:
            yield Candidate(meaning, meaning, score, mention.span, _around(note, mention.span))
    # A cue shows that the note speaks of this, though not in a listed word.
    for cue in note.cues[field.key][:1]:
        for choice in field.choices:
            yield Candidate(choice, choice, -0.5, None, _around(note, cue.span), "the note has no listed word for this")


def _booleans(note: Note, field: Field, taken: frozenset[int]) -> Iterator[Reading]:
    for cue in note.cues[field.key]:
        if note.things.isdisjoint(cue.span.indexes) or any(cue.span == found.span for found in note.mentions):
            said = polarity(note, cue)
            support = _around(note, said.support)
            for status, value, answer in ((PRESENT, True, "yes"), (ABSENT, False, "no"), (UNCHECKED, None, NOT_STATED)):
                yield Candidate(value, answer, (4.0 if said.explicit else 2.5) * (status == said.status), None, support)


def _around(note: Note, span: Span, reach: int = 3) -> Span:
    first, last = note.words.clause(span.start), note.words.clause(span.end - 1)
    return Span(max(first.start, span.start - reach), min(last.end, span.end + reach))


_CANDIDATES = {
    "date": _dates,
    "integer": _numbers,
    "number": _numbers,
    "name": _names,
    "text": _texts,
    "choice": _choices,
    "boolean": _booleans,
}
