"""A note's numbers, with their corrections, ranges and bounds."""

import functools
from dataclasses import dataclass

from edgespec.reports.language import english
from edgespec.reports.language.numerals import Numeral
from edgespec.reports.language.words import Span, Words

# The most words between a number and its correction.
_CORRECTION_REACH = 9
_PAUSES = (",", ".", "-", "—", "…")


@dataclass(frozen=True)
class Quantity:
    """ "Twelve, no, sorry, fifteen" is one quantity, and so is "10 to 15". Its value is the last."""

    numerals: tuple[Numeral, ...]
    low: float | None = None
    bound: str | None = None

    @property
    def value(self) -> float:
        return self.numerals[-1].value

    @functools.cached_property
    def span(self) -> Span:
        return self.numerals[0].span.joined(self.numerals[-1].span)


def find_quantities(
    words: Words, numerals: list[Numeral], things: frozenset[int], terms: frozenset[int]
) -> list[Quantity]:
    """`things` and `terms` are the indexes of the template's findings, and of all that it recognises."""
    quantities: list[Quantity] = []
    for numeral in numerals:
        last = quantities[-1] if quantities else None
        if last and _is_range(words, last, numeral):
            quantities[-1] = Quantity((*last.numerals, numeral), low=last.value)
        elif last and _corrects(words, last.span, numeral.span, things, terms):
            quantities[-1] = Quantity((*last.numerals, numeral))
        else:
            quantities.append(Quantity((numeral,), bound=_bound(words, numeral.span)))
    return quantities


def _bound(words: Words, span: Span) -> str | None:
    before = words.phrase(span.start - 3, span.start)
    is_plus = words.key(span.end) == "+" and words.is_attached(span.end) and not words.key(span.end + 1).isdecimal()
    if is_plus or words.phrase(span.end, span.end + 2) == "or more":
        return "at least"
    if words.phrase(span.end, span.end + 2) in ("or less", "or fewer"):
        return "at most"
    return next((bound for bound, pattern in english.BOUNDS.items() if pattern.search(before)), None)


def _is_range(words: Words, first: Quantity, second: Numeral) -> bool:
    link, before = words.phrase(first.span.end, second.span.start), words.key(first.span.start - 1)
    if not 0 <= first.value < second.value or words.splits_a_code(first.span.start):
        return False
    if link in ("-", "\u2013"):
        # A spaced dash may only part two values, as in "bay 7 - 20 shelves", unless a rate follows.
        rate = english.RATE.match(words.phrase(second.span.end, second.span.end + 3))
        return words.is_attached(second.span.start) or bool(rate)
    return (link in ("or", "to") and before != "from") or (link, before) == ("and", "between")


def _corrects(words: Words, earlier: Span, later: Span, things: frozenset[int], terms: frozenset[int]) -> bool:
    gap = range(earlier.end, later.start)
    keys = [words.keys[index] for index in gap if words.keys[index] not in _PAUSES]
    if len(keys) > _CORRECTION_REACH or not keys:
        return False
    starred = words.keys.count("*") == 1 and "*" in (keys[-1], words.key(later.end)) and len(keys) < 3
    if starred or (keys[-1] in ("no", "well") and len(keys) < 3 and things.isdisjoint(gap)):
        return True
    # The retraction has to lead up to the number, or it may be about something else.
    retractions = list(english.RETRACTION.finditer(" ".join(keys)))
    if not retractions:
        return False
    rest = " ".join(keys)[retractions[-1].end() :].split()
    same_label = words.key(earlier.start - 1) == words.key(later.start - 1)
    return len(rest) <= 4 and (same_label or terms.isdisjoint(gap[len(gap) - len(rest) :]))
