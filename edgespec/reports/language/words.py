"""A text as words, which remember where they came from."""

import bisect
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

_WORD = re.compile(
    r"\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!,?\d)|\d{1,3}(?:\.\d{3})+,\d+|\d+(?:[.,]\d+(?![.,]?\d))?|"
    r"(?i:[cdjlns]|qu|un|[dn]ell|d?all|sull)['\u2019](?=[^\W\d_])|"  # as in French and Italian
    r"(?:[^\W\d_][\u0300-\u036f]*)+(?:['\u2019_][^\W\d_]+)*|\n|\S"
)
_SENTENCE_ENDS = frozenset(".!?;|\n")
# A full stop after one of these ends no sentence.
_ABBREVIATED = frozenset(["approx", "avg", "ca", "cv", "mr", "mrs", "ms", "nr", "sp", "spp", "st", "var", "vs"])


# The one key that stands for a word or a phrase, by the phrase's own keys.
Gloss = Mapping[tuple[str, ...], str]
_MOST_GLOSSED = 6


class Span(NamedTuple):
    """Words from `start` up to, but not including, `end`."""

    start: int
    end: int

    def overlaps(self, other: "Span") -> bool:
        return self.start < other.end and other.start < self.end

    def joined(self, other: "Span") -> "Span":
        return Span(min(self.start, other.start), max(self.end, other.end))

    @property
    def indexes(self) -> range:
        return range(self.start, self.end)


@dataclass(frozen=True, slots=True)
class Word:
    """A run of letters, a number, or one other character."""

    text: str
    key: str  # without case, accents or apostrophes
    offset: int
    attached: bool  # no space comes before it

    @property
    def is_mark(self) -> bool:
        return not self.text[0].isalnum()


def fold(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text.casefold())
    return "".join(char for char in plain if not unicodedata.combining(char) and char not in "'\u2019") or text


class Words:
    def __init__(self, text: str, gloss: Gloss | None = None) -> None:
        """A phrase in `gloss` becomes one word, whose key is the gloss."""
        self.text = text
        self.all = [
            Word(found[0], fold(found[0]), found.start(), found.start() > 0 and not text[found.start() - 1].isspace())
            for found in _WORD.finditer(text)
        ]
        self.keys = [word.key for word in self.all]
        if gloss:
            self._apply(gloss)
        self._sentence_ends = [-1, *filter(self._ends_sentence, range(len(self.all))), len(self.all)]
        commas = (index for index, key in enumerate(self.keys) if key in (",", "(", ")"))
        self._clause_ends = sorted([*self._sentence_ends, *commas])

    def _apply(self, gloss: Gloss) -> None:
        words, keys, start = [], [], 0
        while start < len(self.all):
            ends = range(min(start + _MOST_GLOSSED, len(self.all)), start, -1)
            end = next((end for end in ends if tuple(self.keys[start:end]) in gloss), start + 1)
            first = self.all[start]
            words.append(Word(self.quote(Span(start, end)), self.phrase(start, end), first.offset, first.attached))
            keys.append(gloss.get(tuple(self.keys[start:end]), first.key))
            start = end
        self.all, self.keys = words, keys

    def __len__(self) -> int:
        return len(self.all)

    def key(self, index: int) -> str:
        return self.keys[index] if 0 <= index < len(self.keys) else ""

    def is_attached(self, index: int) -> bool:
        return 0 <= index < len(self.all) and self.all[index].attached

    def splits_a_code(self, index: int) -> bool:
        """Whether a boundary before this word would fall inside something like 12N or C-4."""
        if not (0 < index < len(self.all) and self.is_attached(index)):
            return False
        left, right = self.all[index - 1], self.all[index]
        if left.text.endswith(("'", "\u2019")):
            return False
        if left.is_mark:
            return left.key == "-" and not right.is_mark and self.is_attached(index - 1)
        return not right.is_mark or (right.key == "-" and self.is_attached(index + 1))

    def phrase(self, start: int, end: int) -> str:
        """The keys, with single spaces between them, for matching patterns against."""
        return " ".join(self.keys[max(start, 0) : max(end, 0)])

    def quote(self, span: Span) -> str:
        last = self.all[span.end - 1]
        return self.text[self.all[span.start].offset : last.offset + len(last.text)]

    def sentence(self, index: int) -> Span:
        """Around a word, without the mark that ends it."""
        return self._between(index, self._sentence_ends)

    def clause(self, index: int) -> Span:
        return self._between(index, self._clause_ends)

    def _between(self, index: int, breaks: list[int]) -> Span:
        return Span(breaks[bisect.bisect_left(breaks, index) - 1] + 1, breaks[bisect.bisect_right(breaks, index)])

    def _ends_sentence(self, index: int) -> bool:
        key, runs_on = self.keys[index], self.is_attached(index + 1) and self.key(index + 1)[:1].isalnum()
        if runs_on and key == "." and index and len(self.keys[index - 1]) > 1 and self.keys[index - 1].isalpha():
            runs_on = not self.all[index + 1].text[0].isupper()  # only the space is missing
        if key in ("/", "-", "\u2013", "\u2014"):
            return key == "/" and not self.is_attached(index) and not runs_on
        return key in _SENTENCE_ENDS and not (key == "." and (runs_on or self.key(index - 1) in _ABBREVIATED))
