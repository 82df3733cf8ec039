"""Candidates for a name: short stretches of the note, scored by their cues and their shape."""

from collections.abc import Iterator

from edgespec.reports.extraction.note import Note, indexes_of
from edgespec.reports.extraction.surroundings import cue_before, is_withdrawn
from edgespec.reports.extraction.weighing import Candidate, Reading
from edgespec.reports.language import english
from edgespec.reports.language.numerals import format_number
from edgespec.reports.language.words import Span
from edgespec.reports.template import Field

_MOST_WORDS = 4


def phrases(note: Note, most_words: int, barred: frozenset[int], marks: frozenset[str]) -> Iterator[Span]:
    """Stretches that begin and end on whole words, and cross no punctuation but `marks`."""
    words = note.words
    for start in range(len(words)):
        if words.all[start].is_mark or not note.starts_a_word(start):
            continue
        count = 0
        for index in range(start, words.sentence(start).end):
            word, count = words.all[index], count + note.starts_a_word(index)
            inner = word.key in marks or words.splits_a_code(index) or word.key == "."
            if count > most_words + (word.key == ".") or index in barred or (word.is_mark and not inner):
                break
            if not word.is_mark and note.starts_a_word(index + 1):
                yield Span(start, index + 1)


def name_candidates(note: Note, field: Field, taken: frozenset[int]) -> Iterator[Reading]:
    # The feet of "4 feet" are no name.
    measures = {one.span.end for one in note.numerals if note.words.key(one.span.end) in english.OTHER_UNITS}
    measures &= {mention.span.start for mention in note.choices[field.key]}
    known = {mention.span for mention in note.choices[field.key] if mention.span.start not in measures}
    names = [other.key for other in note.template.fields if other.type == "name"]
    cues = [cue.span for key in names for cue in note.cues[key]]
    cues += [unit.span for units in note.lexicon.units.values() for unit in note.find(units)]
    foreign = [mention.span for key in names if key != field.key for mention in note.choices[key]]
    barred = (taken | measures | note.calendar | note.things | indexes_of(*cues, *foreign)) - (
        indexes_of(*known) - taken
    )
    numerals = {numeral.span: numeral for numeral in note.numerals}
    for span in phrases(note, _MOST_WORDS, barred, frozenset(["&"])):
        if span in known or not _is_loose(note, span):
            score, support = _score(note, field, span, known)
            spoken = span in numerals and note.words.keys[span.start].isalpha()
            value = format_number(numerals[span].value) if spoken else note.words.quote(span)
            yield Candidate(value, note.plain(span), score, span, support)


def _score(note: Note, field: Field, span: Span, known: set[Span]) -> tuple[float, Span]:
    words, cues = note.words, note.cues[field.key]
    quantity = next((one for one in note.quantities_near(span, 0) if one.span.overlaps(span)), None)
    corrects = quantity is not None and quantity.numerals[-1].span.overlaps(span)
    # A correction takes over the cue of the number that it corrects.
    leading = cue_before(note, cues, min(span.start, quantity.span.start) if quantity and corrects else span.start)
    trailing = next((cue for cue in cues if cue.span.start == span.end), None)
    shape = _code_shape(note, span) if quantity else _word_shape(note, span)
    if span in known:
        score = 6.0 + bool(leading or trailing)
    elif any(other.start == span.start and other.end < span.end for other in known):
        score = min(1.5 + 2 * shape, 5.0) if not quantity else -6.0  # a known name, and more of it
    elif leading:
        score = 3.0 + shape + 2.0 * bool(quantity)
    elif trailing and not (quantity and (quantity.span == span or shape < 0)):
        before = span.start - 1
        opened = words.key(before) in ("the", "") or words.all[before].is_mark or before in note.calendar
        score = 2.0 + shape + 3.0 * opened
    elif field.cues and not field.choices:
        score = -7.0 + shape
    else:
        score = shape - (8.0 if quantity and field.choices else 0.5)
        # A capital says little at the start of a sentence that goes on, and a word before a thing qualifies it.
        opens = words.sentence(span.start).start == span.start and words.clause(span.start).end > span.end
        score -= 2.0 * (opens or span.end in note.things)
    whole = span.joined(trailing.span) if trailing else span
    if is_withdrawn(note, whole) or (quantity and not corrects and leading):
        score -= 7.0
    return score, whole.joined(leading.span) if leading else whole


def _is_loose(note: Note, span: Span) -> bool:
    """Whether it begins or ends with a word that no name does. A lone capital letter may be a name."""
    words = note.words
    return any(
        words.keys[index] in english.FUNCTION_WORDS
        and words.all[index].text != "A"
        and not (words.splits_a_code(index) or words.splits_a_code(index + 1))
        for index in (span.start, span.end - 1)
    )


def _is_letter(note: Note, index: int) -> bool:
    key = note.words.key(index)
    capital = len(key) == 1 and key.isalpha() and note.words.all[index].text.isupper()
    return capital and key != "i" and note.starts_a_word(index + 1) and note.words.key(index + 1) != "="


def _code_shape(note: Note, span: Span) -> float:
    """One number or code is likely, and so is a number with a letter beside it: "7 A"."""
    starts = [index for index in span.indexes if note.starts_a_word(index)]
    if len(starts) == 1:
        return 0.0 if _is_letter(note, span.end) else 2.0
    if len(starts) == 2 and any(
        len(note.words.keys[index]) == 1 and note.words.keys[index].isalpha() for index in starts
    ):
        return 2.0 if any(_is_letter(note, index) for index in starts) else 0.0
    return -6.0


def _word_shape(note: Note, span: Span) -> float:
    """A whole run of capitalised words is likely. So, less, are a few words that are all in lower case."""
    words = note.words
    starts = [index for index in span.indexes if note.starts_a_word(index)]
    if not english.REPORTING_WORDS.isdisjoint(words.keys[span.start : span.end]):
        return -3.0
    capitals = [words.all[index].text[0].isupper() for index in starts]
    if not all(capitals):
        return -2.5 if any(capitals) else 0.5 - 0.5 * len(starts)
    beside = [at for at in (span.start - 1, span.end) if 0 <= at < len(words) and at not in note.recognised]
    cut = any(words.all[at].text[0].isupper() and words.keys[at] not in english.FUNCTION_WORDS for at in beside)
    return 0.0 if cut else 2.0
