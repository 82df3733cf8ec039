"""A note, with everything that a template can recognise in it marked."""

import bisect
import datetime
from collections.abc import Callable, Iterable, Iterator, Sequence

from edgespec.reports.extraction.lexicon import IGNORED, Lexicon
from edgespec.reports.extraction.quantities import Quantity, find_quantities
from edgespec.reports.language import english
from edgespec.reports.language.dates import find_dates, find_times
from edgespec.reports.language.foreign import ENGLISH, language_of, small_words
from edgespec.reports.language.measures import dimension
from edgespec.reports.language.numerals import find_numerals, format_number, spoken_number
from edgespec.reports.language.relative_dates import find_relative_dates
from edgespec.reports.language.terms import Mention, TermFinder, singular, stem
from edgespec.reports.language.words import Gloss, Span, Words, fold
from edgespec.reports.template import OTHER, Template

_MOST_HEADER_WORDS = 8


def indexes_of(*spans: Span) -> frozenset[int]:
    return frozenset(index for span in spans for index in span.indexes)


def indexes_in(*mentions: Iterable[Mention]) -> frozenset[int]:
    return indexes_of(*(mention.span for some in mentions for mention in some))


class Note:
    def __init__(
        self,
        text: str,
        template: Template,
        lexicon: Lexicon,
        today: datetime.date | None = None,
        is_common_word: Callable[[str], bool] = english.COMMON_WORDS.__contains__,
        gloss: Gloss | None = None,
    ) -> None:
        """A common word is never taken for a misspelt term. `gloss` adds to the template's."""
        self.template, self.lexicon, self.today, self._is_common_word = template, lexicon, today, is_common_word
        self.language = language_of(text, lexicon.languages)
        is_foreign, self._gloss = (
            self.language != ENGLISH,
            {**lexicon.gloss, **lexicon.languages.get(self.language, {}), **(gloss or {})},
        )
        self.words = words = Words(text, {**(small_words()[self.language] if is_foreign else {}), **self._gloss})
        self.disregarded = frozenset[int]()
        self._found: dict[TermFinder, list[Mention]] = {}
        self._units: dict[TermFinder, dict[int, Mention]] = {}
        self.dates = find_dates(words, template.date_order or ("day-first" if is_foreign else None))
        self.times = find_times(words)
        self.calendar = indexes_of(*(dated.span for dated in self.dates), *self.times)
        self.headers = indexes_of(*self._headers())
        named = self.find(lexicon.things)
        self.ignored = [mention for mention in named if mention.meanings == (IGNORED,)]
        self.choices = {key: self.find(finder) for key, finder in lexicon.choices.items()}
        self.cues = {key: self.find(finder) for key, finder in lexicon.cues.items()}
        named += self._named_by_ending(indexes_in(named))
        self._name([one for one in named if one not in self.ignored] + self._named_by_object(indexes_in(named)))
        self.numerals = find_numerals(words, self.calendar | self.things, decimal_comma=is_foreign)
        self.quantities = find_quantities(words, self.numerals, self.things, self.recognised)
        self.relative_dates = find_relative_dates(words, self.numerals)
        self.numbers = indexes_of(*(numeral.span for numeral in self.numerals))
        self._plain = self._plain_words()
        others = (lexicon.count_units, *lexicon.units.values(), *([lexicon.stages] if self.counts_things else []))
        self._known = self.numbers | self.headers | indexes_in(*map(self.find, others))
        self._known |= indexes_of(*(date.span for date in self.relative_dates))

    @property
    def counts_things(self) -> bool:
        """Whether findings are things that are named and counted, as against conditions that are described."""
        return bool(self.template.findings and self.template.findings.units)

    @property
    def known_names(self) -> list[Mention]:
        """Those that the template lists for its name fields, such as the parts of the body."""
        return [one for field in self.template.fields if field.type == "name" for one in self.choices[field.key]]

    def with_gloss(self, gloss: Gloss) -> "Note":
        return Note(self.words.text, self.template, self.lexicon, self.today, self._is_common_word, gloss)

    def with_text(self, text: str) -> "Note":
        return Note(text, self.template, self.lexicon, self.today, self._is_common_word, self._gloss)

    def rename(self, mentions: Sequence[Mention]) -> None:
        """Put these in place of the things that the template found."""
        self._units.clear()
        self._name(mentions)

    def disregard(self, spans: Sequence[Span]) -> None:
        """These words don't mean here what the template has them for."""
        self.disregarded = dropped = indexes_of(*spans)

        def kept(mentions: list[Mention]) -> list[Mention]:
            # A phrase such as "fell on his" has a meaning of its own.
            return [one for one in mentions if not dropped.issuperset(one.span.indexes)]

        self.choices = {key: kept(found) for key, found in self.choices.items()}
        self.cues = {key: kept(found) for key, found in self.cues.items()}
        self.rename([one for one in self.mentions if dropped.isdisjoint(one.span.indexes)])

    def _name(self, mentions: Sequence[Mention]) -> None:
        self.mentions = sorted(mentions, key=lambda mention: mention.span)
        self.things = indexes_in(self.mentions, self.ignored)
        self.recognised = self.calendar | self.things | indexes_in(*self.choices.values(), *self.cues.values())

    def find(self, terms: TermFinder) -> list[Mention]:
        if terms not in self._found:
            self._found[terms] = [
                mention
                for mention in terms.find(self.words, self.calendar | self.headers)
                if not (mention.misspelt and self._is_another_word(self.words.phrase(*mention.span), mention.spelling))
            ]
        return self._found[terms]

    def _is_another_word(self, written: str, term: str) -> bool:
        """The form of a common verb is one too: "swapped" is no slip for "snapped", though "snaped" is."""
        is_verb = written.endswith("ed") and stem(written) != stem(fold(term)) and self._is_common_word(stem(written))
        return is_verb or self._is_common_word(written)

    def is_free(self, index: int) -> bool:
        """Whether a word says something that no list accounts for."""
        key = self.words.key(index)
        if len(key) < 2 or not key[0].isalpha() or index in self.recognised or index in self._known:
            return False
        is_measure = index - 1 in self.numbers and dimension(key)
        is_small = key in english.COMMON_WORDS or key in english.POSITIONS or english.NEGATIVES.fullmatch(key)
        return not (is_small or is_measure)

    def free_in(self, span: Span, taken: frozenset[int] = frozenset()) -> list[int]:
        return [index for index in span.indexes if index not in taken and self.is_free(index)]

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

    def _headers(self) -> Iterator[Span]:
        """Of the columns that the note was joined from, each at the start of a line."""
        words, named = self.words, {fold(column) for column in self.template.note_columns}
        for start in (at for at in range(len(words)) if at == 0 or words.keys[at - 1] == "\n"):
            line = words.keys[start : start + _MOST_HEADER_WORDS + 1]
            if ":" in line and "\n" not in (header := line[: line.index(":")]):
                is_header = any("_" in key or singular(key) in english.HEADERS for key in header)
                if (is_header and len(header) < 4) or " ".join(header) in named:
                    yield Span(start, start + len(header) + 1)

    def _named_by_ending(self, taken: frozenset[int]) -> list[Mention]:
        """Unlisted things such as "flea beetle", which end as the template says that names do."""
        found = []
        for index, key in enumerate(self.words.keys):
            if index not in taken and singular(key) in self.lexicon.endings:
                start = index - 1 - (self.words.key(index - 1) == "." and self.words.all[index].text.islower())
                before = self.words.key(start)
                is_word = (
                    before.isalpha()
                    and before not in english.COMMON_WORDS
                    and not spoken_number([before, *[""] * 4], 0)
                )
                if is_word and start not in taken | self.calendar:
                    span = Span(start, index + 1)
                    found.append(Mention(span, (OTHER,), self.words.quote(span), unlisted=True))
                    taken |= indexes_of(span)
        return found

    def _named_by_object(self, taken: frozenset[int]) -> list[Mention]:
        """ "Cut left thumb", where the template has "cut his" and knows the thumb. "The cutting head" is no cut."""
        key, objects = self.words.key, {one.span.start for one in self.known_names}
        return [
            verb
            for verb in self.find(self.lexicon.ownerless)
            if taken.isdisjoint(verb.span.indexes) and not verb.misspelt and not verb.spelling.endswith("ing")
            if verb.span.end + (key(verb.span.end) in english.POSITIONS) in objects
            if key(verb.span.end) not in english.FUNCTION_WORDS - english.POSITIONS  # "cut back"
        ]

    def _plain_words(self) -> list[str | None]:
        """Each word as the model is shown it; None where an earlier word's replacement covers it."""
        shouted = sum(map(str.isupper, self.words.text)) > 2 * sum(map(str.islower, self.words.text))
        plain: list[str | None] = [
            self._gloss.get(tuple(word.key.split()), word.text.lower() if shouted else word.text)
            for word in self.words.all
        ]

        def replace(span: Span, text: str) -> None:
            plain[span.start : span.end] = [text] + [None] * (span.end - span.start - 1)

        for numeral in self.numerals:
            written = self.words.phrase(*numeral.span)
            if (self.is_spoken(numeral.span) and written != "one") or "," in written:
                replace(numeral.span, format_number(numeral.value))
        # A condition keeps its words: "broken bones" would become "fracture bones".
        for mention in self.mentions:
            if len(mention.meanings) == 1 and not mention.unlisted and (self.counts_things or mention.misspelt):
                is_term = self.counts_things and mention.meanings != (OTHER,)
                replace(mention.span, mention.meanings[0] if is_term else mention.spelling)
        return plain

    def is_spoken(self, number: Span) -> bool:
        return self.words.all[number.start].text[0].isalpha()

    def plain(self, span: Span | None = None, *, keeps_codes: bool = False) -> str:
        """On one line, with abbreviations spelt out and numbers in digits, which a small model reads far better."""
        parts = []
        for index in (span or Span(0, len(self.words))).indexes:
            if (text := self._plain[index]) is not None:
                text = self.words.all[index].text if keeps_codes and self._is_joined(index, text) else text
                parts.append(";" if text == "\n" else ("" if self.words.is_attached(index) else " ") + text)
        return "".join(parts).strip()

    def _is_joined(self, index: int, spelt: str) -> bool:
        """Whether an abbreviation reads wrongly when spelt out where it stands, as in "500hr", "CK-2" and "l/hr"."""
        words = self.words
        if not words.key(index).isalpha() or None in self._plain[index + 1 : index + 2]:
            return False
        is_plural_divisor = words.key(index - 1) == "/" and spelt.endswith("s")
        return is_plural_divisor or words.splits_a_code(index) or words.splits_a_code(index + 1)

    def starts_a_word(self, index: int) -> bool:
        """False inside a code such as 12N, or inside a number or a term of several words."""
        return not (self.words.splits_a_code(index) or (index < len(self._plain) and self._plain[index] is None))

    def phrases(self, most_words: int, barred: frozenset[int], marks: frozenset[str] = frozenset()) -> Iterator[Span]:
        """Stretches that begin and end on whole words, and cross no punctuation but `marks`."""
        words = self.words
        for start in range(len(words)):
            if words.all[start].is_mark or not self.starts_a_word(start):
                continue
            count = 0
            for index in range(start, words.sentence(start).end):
                word, count = words.all[index], count + self.starts_a_word(index)
                inner = word.key in marks or words.splits_a_code(index) or word.key == "."
                if count > most_words + (word.key == ".") or index in barred or index in self.headers:
                    break
                if word.is_mark and not inner:
                    break
                if not word.is_mark and self.starts_a_word(index + 1):
                    yield Span(start, index + 1)

    def trimmed(self, span: Span) -> Span:
        """Without a header, or marks that only join it to its neighbours. It may be empty."""
        start, end = span
        while start < end and (start in self.headers or self.words.keys[start] in ",.:;-/)*\u2013\u2014\u2022\n"):
            start += 1
        while start < end and self.words.keys[end - 1] in ",:;-/(\u2013\u2014\n":
            end -= 1
        return Span(start, end)

    def sentences(self) -> list[Span]:
        return self._pieces(self.words.sentence)

    def clauses(self) -> list[Span]:
        return self._pieces(self.words.clause)

    def _pieces(self, around: Callable[[int], Span]) -> list[Span]:
        inside = (index for index, word in enumerate(self.words.all) if not word.is_mark and index not in self.headers)
        return [self.trimmed(span) for span in dict.fromkeys(map(around, inside))]
