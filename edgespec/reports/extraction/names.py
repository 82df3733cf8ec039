"""Candidates for a name: short stretches of the note, scored by their cues and their shape."""

import re
from collections.abc import Iterator

from edgespec.reports.extraction.note import Note, indexes_in, indexes_of
from edgespec.reports.extraction.surroundings import cue_before, is_withdrawn
from edgespec.reports.extraction.weighing import Candidate, Reading
from edgespec.reports.language import english
from edgespec.reports.language.foreign import ENGLISH
from edgespec.reports.language.numerals import format_number
from edgespec.reports.language.words import Span, fold
from edgespec.reports.template import Field

_MOST_WORDS = 4
_OWNERS = english.POSITIONS | english.OWNERS
_VAGUE = frozenset(["whole", "entire", "same", "next", "other", "adjacent", "neighbouring", "neighboring"])
# Below this, the model alone could not carry a candidate.
_LEAST_SCORE = -5.0


def name_candidates(note: Note, field: Field, taken: frozenset[int]) -> Iterator[Reading]:
    # The feet of "4 feet" are no name.
    measures = {one.span.end for one in note.numerals if note.words.key(one.span.end) in english.OTHER_UNITS}
    measures &= {mention.span.start for mention in note.choices[field.key]}
    known = {mention.span for mention in note.choices[field.key] if mention.span.start not in measures}
    known = {span for span in known if _is_meant(note, span)}
    names = [other.key for other in note.template.fields if other.type == "name"]
    cues = [cue.span for key in names for cue in note.cues[key]]
    cues += [unit.span for units in note.lexicon.units.values() for unit in note.find(units)]
    foreign = [mention.span for key in names if key != field.key for mention in note.choices[key]]
    barred = (taken | measures | note.calendar | note.things | indexes_of(*cues, *foreign)) - (
        indexes_of(*known) - taken
    )
    numerals = {numeral.span: numeral for numeral in note.numerals}
    for span in note.phrases(_MOST_WORDS, barred, frozenset(["&"])):
        if span in known or not _is_loose(note, span):
            score, support = _score(note, field, span, known)
            if score < _LEAST_SCORE or (
                score <= 0 and not note.free_in(span) and note.numbers.isdisjoint(span.indexes)
            ):
                continue
            spoken = span in numerals and note.is_spoken(span)
            value = format_number(numerals[span].value) if spoken else note.words.quote(span)
            if span in known and note.language != ENGLISH and fold(value) not in map(fold, field.choices):
                value = next(one.meanings[0] for one in note.choices[field.key] if one.span == span)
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
        score = 6.0 + bool(leading or trailing) + (_prominence(note, span, known) if len(known) > 1 else 0.0)
    elif any(other.start == span.start and other.end < span.end for other in known):
        score = min(1.5 + 2 * shape, 5.0) if not quantity else -6.0  # a known name, and more of it
    elif leading:
        score = 3.0 + shape + 2.0 * bool(quantity)
    elif trailing and quantity and quantity.span == span and words.key(span.start - 1) == "#":
        score = 7.0
    elif trailing and not (quantity and (quantity.span == span or shape < 0)):
        before = span.start - 1
        opened = words.key(before) in ("the", "") or words.all[before].is_mark or before in note.calendar
        score = 2.0 + shape + 3.0 * (opened and not _is_letter(note, trailing.span.end))  # "cold room B"
    elif field.cues and not field.choices:
        score = 1.5 if is_bare_code(note, span) and not cues else -7.0 + shape
    else:
        score = shape - (8.0 if quantity and field.choices else 0.5)
        # A capital says little at the start of a sentence that goes on, and a word before a thing qualifies it.
        opens = words.sentence(span.start).start == span.start and words.clause(span.start).end > span.end
        score -= 2.0 * (opens or span.end in note.things)
    # Beside "pump", which also says what kind of thing it is, only a code or a proper name is its tag.
    kinds = indexes_in(*note.choices.values())
    is_by_a_kind = all(cue.span.start in kinds for cue in (leading, trailing) if cue) and (leading or trailing)
    if is_by_a_kind and not quantity and span not in known and not words.quote(span).istitle():
        score = -7.0
    whole = span.joined(trailing.span) if trailing else span
    if is_withdrawn(note, whole) or (quantity and not corrects and leading):
        score -= 7.0
    return score, whole.joined(leading.span) if leading else whole


def _prominence(note: Note, span: Span, known: set[Span]) -> float:
    """Of several known names, the one that something happened to: not the "hand" of "hand rail"."""
    words, clause = note.words, note.words.clause(span.start)
    near = [
        at for at in range(max(clause.start, span.start - 5), min(clause.end, span.end + 2)) if at not in span.indexes
    ]
    score = 3.0 * any(at in note.things for at in near)
    score += 1.5 * any(at in note.recognised - indexes_of(*known) and at < span.start for at in near)
    score += 1.5 * (words.key(span.start - 1) in _OWNERS or words.key(span.start - 1).endswith("s"))
    score -= 3.0 * (note.is_free(span.end) and not words.key(span.end).endswith(("ed", "ing")))
    # In "a finger on his left hand", the second only says where the first is.
    before = max((other.end for other in known if other.end < span.start), default=-1)
    return score - 5.0 * (0 < span.start - before <= 3 and words.key(before) in ("on", "of"))


def _is_meant(note: Note, span: Span) -> bool:
    """A known name that is also a small word needs an owner: "his back", but not "the back of" or "came back"."""
    words = note.words
    if fold(words.quote(span)) not in english.FUNCTION_WORDS:
        return True
    is_owned = words.key(span.start - 1) in _OWNERS | {"of", "to", "in"}
    return (is_owned or words.key(span.end) in ("pain", "injury", "strain")) and words.key(span.end) not in ("of", "to")


def is_bare_code(note: Note, span: Span) -> bool:
    """Such as B4F2 or FL-2: capitals, and then digits."""
    return bool(re.fullmatch(r"[A-Z]{1,4}-?\d+[A-Z\d-]*", note.words.quote(span)))


def _is_loose(note: Note, span: Span) -> bool:
    """Whether it begins or ends with a word that no name does. A lone capital letter may be a name."""
    words = note.words
    return any(
        words.keys[index] in english.FUNCTION_WORDS | _VAGUE
        and words.all[index].text != "A"
        and not (words.all[index].key != words.keys[index] and words.all[index].text.istitle())  # "El Alto"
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
