"""What the words around a number say about it."""

import re

from edgespec.reports.extraction.note import Note
from edgespec.reports.extraction.quantities import Quantity
from edgespec.reports.language import english
from edgespec.reports.language.measures import dimension
from edgespec.reports.language.terms import Mention, TermFinder, singular
from edgespec.reports.language.words import Span

# Marks and words that may stand between a cue and its value: "block: 7", "block number 7".
_LINKS = frozenset(
    [":", "=", "#", ".", "-", ")", "is", "was", "no", "number", "num", "nr", "at", "reads", "shows", '"', "\u201c"]
)
_BRACKETS = frozenset(":=[(-x")
_MOST_QUALIFIERS = 3
_STORY_REACH, _CONDITION_REACH, _MOST_IN_FRACTION = 16, 8, 7


def cue_before(note: Note, cues: list[Mention], start: int) -> Mention | None:
    for cue in cues:
        gap = note.words.keys[cue.span.end : start]
        if 0 <= start - cue.span.end <= 2 and _LINKS.issuperset(gap):
            # "the east room. Seven shelves" is two sentences, but "rm. 7" is one.
            last = note.words.all[cue.span.end - 1]
            abbreviated = len(last.key) < len(note.words.keys[cue.span.end - 1])
            if "." not in gap or abbreviated or gap[0] == "no":
                return cue
    return None


def unit_after(note: Note, units: TermFinder, quantity: Quantity) -> Mention | None:
    """The unit that follows any of its numerals, past a few qualifiers: "20 old oak shelves"."""
    found = note.units_by_start(units)
    for numeral in reversed(quantity.numerals):
        end, qualifiers = numeral.span.end, 0
        end += quantity.bound == "at least" and note.words.key(end) == "+"
        if note.words.phrase(end, end + 2) in ("of those", "of the", "of them", "of these"):
            end += 2
        while qualifiers <= _MOST_QUALIFIERS:
            if end in found:
                return found[end]
            key = note.words.key(end)
            plain_word = key.isalpha() and key not in english.FUNCTION_WORDS and end not in note.numbers
            # As in "35 Regale (shelves)".
            glossed = qualifiers == 1 and key in ("(", "=") and end + 1 in found
            if (
                not (plain_word or glossed or (key == "-" and note.words.is_attached(end)))
                or singular(key) in english.OTHER_UNITS
            ):
                break
            end, qualifiers = end + 1, qualifiers + (end not in note.things)
    return None


def measures_something_else(note: Note, quantity: Quantity) -> bool:
    """A temperature, a duration, a row's number, a year, or a part of a code."""
    words, (start, end) = note.words, quantity.span
    before, after = words.key(start - 1), singular(words.key(end))
    if before in ("=", ":", "#") and words.key(start - 2) in english.LABELS:
        return True
    if before in ("-", "\u2013", "to", "and", "&") and words.key(start - 2).isdecimal():
        return words.key(start - 3) in english.LABELS
    if words.splits_a_code(start) and before not in ("x", "n", "-"):
        return True
    if after == "in":  # inches only in "8in" or "0.8 in rain"
        return words.is_attached(end) or quantity.value != int(quantity.value)
    if 1900 < quantity.value < 2100 and quantity.value == int(quantity.value):
        return True
    if after == "x":
        return words.key(end + 1).isdecimal() or words.is_attached(end)
    return before in english.LABELS or after in english.OTHER_UNITS


def numerator_of(note: Note, quantity: Quantity) -> Quantity | None:
    """The 9 of "9 of the 35", "9 out of 35" or "9/35"."""
    part = note.quantity_before(quantity.span.start)
    return part if part and _is_fraction_bar(note, Span(part.span.end, quantity.span.start)) else None


def denominator_of(note: Note, quantity: Quantity) -> Quantity | None:
    whole = note.quantity_after(quantity.span.end)
    return whole if whole and _is_fraction_bar(note, Span(quantity.span.end, whole.span.start)) else None


def unit_of_count(note: Note, quantity: Quantity) -> Mention | None:
    """Its own; its denominator's, as in "9 of the 35 shelves"; or one before it, as in "grubs per shelf: 9"."""
    units, whole, (start, end) = note.lexicon.count_units, denominator_of(note, quantity), quantity.span
    if unit := unit_after(note, units, quantity) or (unit_after(note, units, whole) if whole else None):
        rate = note.units_by_start(units).get(unit.span.end)  # "4 adults per shelf"
        return rate if rate and rate.meanings[0].startswith("per ") else unit
    earlier = note.quantity_before(start)
    if earlier and quantity.value != 1 and note.words.phrase(end, end + 2) in ("of them", "of those", "of these"):
        return unit_after(note, units, earlier)
    if earlier and note.words.key(end) in english.HAVING and note.things.isdisjoint(range(earlier.span.end, start)):
        return unit_after(note, units, earlier)  # "20 shelves, 6 had mould"
    for unit in note.units_by_start(units).values():
        is_anothers = earlier and 0 <= unit.span.start - earlier.span.end <= _MOST_QUALIFIERS
        if 0 <= start - unit.span.end <= 2 and _BRACKETS.issuperset(note.words.keys[unit.span.end : start]):
            return (
                None
                if earlier and is_anothers and note.words.clause(earlier.span.start).end > unit.span.start
                else unit
            )
    return None


def whole_of(note: Note, quantity: Quantity) -> Quantity | None:
    """What a count is a share of: its denominator, or how many were examined, unless a field holds that."""
    unit = unit_of_count(note, quantity)
    if (whole := denominator_of(note, quantity)) or not unit:
        return whole
    samples = (one for one in note.quantities if one is not quantity and is_examined(note, one))
    alike = [one for one in samples if (own := unit_of_count(note, one)) and own.meanings == unit.meanings]
    return alike[0] if len(alike) == 1 else None


def is_examined(note: Note, quantity: Quantity) -> bool:
    """As in "20 boards checked", where the template has no field for boards."""
    unit, (start, _) = unit_after(note, note.lexicon.count_units, quantity), quantity.span
    if (
        not unit
        or not unit.meanings[0].isalpha()
        or any(unit_after(note, one, quantity) for one in note.lexicon.units.values())
    ):
        return False
    beside = (note.words.key(start - 1 - (note.words.key(start - 1) == "at")), note.words.key(unit.span.end))
    return any(map(english.EXAMINED.fullmatch, beside)) and not is_denominator(note, quantity)


def led_thing(note: Note, quantity: Quantity) -> Mention | None:
    """The thing after it, in a clause that puts each number first: "2 shelves mould 3 shelves dust"."""
    clause = note.words.clause(quantity.span.start)
    shape = ["T" if at in note.things else "&" if note.words.keys[at] == "and" else "x" for at in clause.indexes]
    for one in note.quantities_near(clause, 0):
        unit = unit_after(note, note.lexicon.count_units, one)
        if unit and unit.span.start == one.span.end and clause.start <= one.span.start and unit.span.end <= clause.end:
            shape[one.span.start - clause.start : unit.span.end - clause.start] = "N" * (unit.span.end - one.span.start)
    for run in re.finditer(r"(?<![TN])(?:N+T+)+(?=&|$)", "".join(shape)):
        if run.start() <= quantity.span.start - clause.start < run.end():
            return next((one for one in note.mentions if quantity.span.end <= one.span.start < clause.end), None)
    return None


def stage_of(note: Note, span: Span) -> Mention | None:
    """The life stage that a number or a name stands beside."""
    clause = note.words.clause(span.start)
    stages = [one for one in note.find(note.lexicon.stages) if not one.misspelt and clause.start <= one.span.start]
    stages = [one for one in stages if note.words.key(one.span.start - 1) not in ("no", "or", "without")]
    after = (one for one in stages if span.end <= one.span.start <= span.end + 2 and one.span.start < clause.end)
    before = (one for one in reversed(stages) if 0 <= span.start - one.span.end <= 4)
    for stage in (*after, *before):
        gap = range(span.end, stage.span.start) if stage.span > span else range(stage.span.end, span.start)
        is_anothers = stage.span < span and stage.span.start - 1 in note.numbers and span.start in note.numbers
        if note.numbers.isdisjoint(gap) and not is_anothers:
            return stage
    return None


def measure_after(note: Note, index: int) -> Span | None:
    """A unit of measure that starts at this word."""
    for end in (index + 3, index + 2, index + 1):
        if end <= len(note.words) and dimension(note.words.phrase(index, end)):
            is_preposition = note.words.key(index) == "in" and note.words.key(index + 1) in english.FUNCTION_WORDS
            return None if is_preposition else Span(index, end)
    return None


def is_denominator(note: Note, quantity: Quantity) -> bool:
    start = quantity.span.start
    return note.words.phrase(start - 2, start) in ("out of", ". of") or numerator_of(note, quantity) is not None


def _is_fraction_bar(note: Note, gap: Span) -> bool:
    if gap.end - gap.start == 1 and note.words.key(gap.start) == "/":
        return note.words.is_attached(gap.start)
    if note.language in ("fr", "it") and note.words.all[gap.end - 1].key in ("sur", "su") and gap.end - gap.start <= 2:
        return gap.end - gap.start == 1 or not note.words.key(gap.end + 1).isalpha()
    is_close = gap.end - gap.start <= _MOST_IN_FRACTION and note.words.clause(gap.start).end > gap.end
    if is_close and note.words.phrase(gap.end - 2, gap.end) == "out of" and not note.things.isdisjoint(gap.indexes):
        return True  # "3 shelves had mould out of 9"
    return 0 < gap.end - gap.start <= 4 and bool(english.FRACTION_BAR.fullmatch(note.words.phrase(*gap)))


def is_supposed(note: Note, index: int) -> bool:
    """As the 5 is in "fog the room if there are over 5 to a shelf"."""
    start = max(note.words.clause(index).start, index - _CONDITION_REACH)
    return bool(english.CONDITION.search(note.words.phrase(start, index)))


def is_of_another_time(note: Note, span: Span, reach: int = 4) -> bool:
    """An earlier visit's, a later one's, or only a limit."""
    words, clause = note.words, note.words.clause(span.start)
    earlier, later = note.quantity_before(span.start), note.quantity_after(span.end)
    before = words.phrase(max(clause.start, span.start - reach, earlier.span.end if earlier else 0), span.start)
    end = min(words.clause(span.end - 1).end, span.end + 5, later.span.start if later else len(words))
    after = words.phrase(span.end, end)
    if english.ANOTHER_TIME.search(before) or english.ANOTHER_TIME_AFTER.search(after) or is_supposed(note, span.start):
        return True
    opening = max(words.sentence(span.start).start, span.start - _STORY_REACH, earlier.span.end if earlier else 0)
    return bool(english.STORY_OF_ANOTHER_TIME.search(words.phrase(opening, span.start)))


def is_withdrawn(note: Note, span: Span) -> bool:
    return bool(english.WITHDRAWN.search(note.words.phrase(span.end, span.end + 7)))


def around(note: Note, span: Span, reach: int = 3) -> Span:
    first, last = note.words.clause(span.start), note.words.clause(span.end - 1)
    return Span(max(first.start, span.start - reach), min(last.end, span.end + reach))


def is_total(note: Note, quantity: Quantity) -> bool:
    phrase, (start, end) = note.words.phrase, quantity.span
    return bool(english.TOTAL.match(phrase(end, end + 3)) or english.PRODUCT.search(phrase(start - 6, start)))
