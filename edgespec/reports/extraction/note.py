"""A note, with everything that a template can recognise in it marked."""

import bisect
import functools
from dataclasses import dataclass

from edgespec.reports.extraction.lexicon import IGNORED, Lexicon
from edgespec.reports.language import english
from edgespec.reports.language.dates import find_dates, find_times
from edgespec.reports.language.numerals import Numeral, find_numerals, format_number
from edgespec.reports.language.terms import Mention, TermFinder, singular
from edgespec.reports.language.words import Span, Words
from edgespec.reports.template import OTHER, Template

# The most words between a number and its correction.
_CORRECTION_REACH = 9


@dataclass(frozen=True)
class Quantity:
    """A number, with any that it corrects: "twelve, no, sorry, fifteen" is one quantity."""

    numerals: tuple[Numeral, ...]

    @property
    def value(self) -> float:
        return self.numerals[-1].value

    @functools.cached_property
    def span(self) -> Span:
        return self.numerals[0].span.joined(self.numerals[-1].span)


def indexes_of(*spans: Span) -> frozenset[int]:
    return frozenset(index for span in spans for index in span.indexes)


class Note:
    def __init__(self, text: str, template: Template, lexicon: Lexicon) -> None:
        self.template, self.lexicon = template, lexicon
        self.words = Words(text)
        # The same words, with the glossary's abbreviations spelt out.
        self.words.keys = [self.lexicon.expand(key) for key in self.words.keys]
        self._found: dict[TermFinder, list[Mention]] = {}
        self._units: dict[TermFinder, dict[int, Mention]] = {}
        self.dates = find_dates(self.words, template.date_order)
        self.times = find_times(self.words)
        self.calendar = indexes_of(*(dated.span for dated in self.dates), *self.times)
        named = self.lexicon.things.find(self.words, self.calendar)
        named += self._named_by_ending(self.calendar | indexes_of(*(mention.span for mention in named)))
        self.ignored = [mention for mention in named if mention.meanings == (IGNORED,)]
        self.mentions = sorted((m for m in named if m.meanings != (IGNORED,)), key=lambda mention: mention.span)
        self.things = indexes_of(*(mention.span for mention in named))
        self.choices = {key: self.find(finder) for key, finder in self.lexicon.choices.items()}
        self.cues = {key: self.find(finder) for key, finder in self.lexicon.cues.items()}
        terms = (mention.span for found in (*self.choices.values(), *self.cues.values()) for mention in found)
        self.recognised = self.calendar | self.things | indexes_of(*terms)
        self.numerals = find_numerals(self.words, self.calendar | self.things)
        self.quantities = self._with_corrections(self.numerals)
        self.numbers = indexes_of(*(numeral.span for numeral in self.numerals))
        self._plain = self._plain_words()

    def find(self, terms: TermFinder) -> list[Mention]:
        if terms not in self._found:
            self._found[terms] = terms.find(self.words, self.calendar)
        return self._found[terms]

    def units_by_start(self, units: TermFinder) -> dict[int, Mention]:
        """Without those that are part of a thing's name."""
        if units not in self._units:
            apart = (unit for unit in self.find(units) if self.things.isdisjoint(unit.span.indexes))
            self._units[units] = {unit.span.start: unit for unit in apart}
        return self._units[units]

    def quantity_before(self, index: int) -> Quantity | None:
        """The last that ends by this word."""
        at = bisect.bisect_right(self.quantities, index, key=lambda quantity: quantity.span.end)
        return self.quantities[at - 1] if at else None

    def quantity_after(self, index: int) -> Quantity | None:
        """The first that starts at this word or later."""
        at = bisect.bisect_left(self.quantities, index, key=lambda quantity: quantity.span.start)
        return self.quantities[at] if at < len(self.quantities) else None

    def quantities_near(self, span: Span, reach: int) -> list[Quantity]:
        low = bisect.bisect_left(self.quantities, span.start - reach, key=lambda quantity: quantity.span.end)
        high = bisect.bisect_right(self.quantities, span.end + reach, key=lambda quantity: quantity.span.start)
        return self.quantities[low:high]

    def mentions_near(self, span: Span, reach: int) -> list[Mention]:
        low = bisect.bisect_left(self.mentions, span.start - reach, key=lambda mention: mention.span.end)
        high = bisect.bisect_right(self.mentions, span.end + reach, key=lambda mention: mention.span.start)
        return self.mentions[low:high]

    def _named_by_ending(self, taken: frozenset[int]) -> list[Mention]:
        """Unlisted things such as "flea beetle", which end as the template says that names do."""
        found = []
        for index, key in enumerate(self.words.keys):
            if index not in taken and singular(key) in self.lexicon.endings:
                start = index - 1 - (self.words.key(index - 1) == "." and self.words.all[index].text.islower())
                before = self.words.key(start)
                if before.isalpha() and before not in english.COMMON_WORDS and start not in taken:
                    span = Span(start, index + 1)
                    found.append(Mention(span, (OTHER,), self.words.quote(span), unlisted=True))
        return found

    def _with_corrections(self, numerals: list[Numeral]) -> list[Quantity]:
        quantities: list[Quantity] = []
        for numeral in numerals:
            if quantities and self._corrects(quantities[-1].span, numeral.span):
                quantities[-1] = Quantity((*quantities[-1].numerals, numeral))
            else:
                quantities.append(Quantity((numeral,)))
        return quantities

    def _corrects(self, earlier: Span, later: Span) -> bool:
        gap = range(earlier.end, later.start)
        keys = [self.words.keys[index] for index in gap if self.words.keys[index] not in (",", ".", "-", "—", "…")]
        if len(keys) > _CORRECTION_REACH or not keys:
            return False
        starred = self.words.keys.count("*") == 1 and "*" in (keys[-1], self.words.key(later.end)) and len(keys) < 3
        if starred or (keys[-1] in ("no", "well") and len(keys) < 3 and self.things.isdisjoint(gap)):
            return True
        # The retraction has to lead up to the number, or it may be about something else.
        retractions = list(english.RETRACTION.finditer(" ".join(keys)))
        if not retractions:
            return False
        rest = " ".join(keys)[retractions[-1].end() :].split()
        same_label = self.words.key(earlier.start - 1) == self.words.key(later.start - 1)
        return len(rest) <= 4 and (same_label or self.recognised.isdisjoint(gap[len(gap) - len(rest) :]))

    def _plain_words(self) -> list[str | None]:
        """Each word as the model is shown it; None where an earlier word's replacement covers it."""
        plain: list[str | None] = [
            key if self.lexicon.expand(word.key) != word.key else word.text
            for key, word in zip(self.words.keys, self.words.all, strict=True)
        ]

        def replace(span: Span, text: str) -> None:
            plain[span.start : span.end] = [text] + [None] * (span.end - span.start - 1)

        for numeral in self.numerals:
            if self.words.keys[numeral.span.start].isalpha() and self.words.phrase(*numeral.span) != "one":
                replace(numeral.span, format_number(numeral.value))
        for mention in self.mentions:
            if len(mention.meanings) == 1 and not mention.unlisted:
                replace(mention.span, mention.spelling if mention.meanings == (OTHER,) else mention.meanings[0])
        return plain

    def plain(self, span: Span | None = None) -> str:
        """On one line, with abbreviations spelt out and numbers in digits, which a small model reads far better."""
        parts = []
        for index in (span or Span(0, len(self.words))).indexes:
            if (text := self._plain[index]) is not None:
                parts.append(";" if text == "\n" else ("" if self.words.is_attached(index) else " ") + text)
        return "".join(parts).strip()

    def starts_a_word(self, index: int) -> bool:
        """False inside a code such as 12N, or inside a number or a term of several words."""
        return not (self.words.splits_a_code(index) or (index < len(self._plain) and self._plain[index] is None))
