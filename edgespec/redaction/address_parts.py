"""The outline of an address in any country's form: a run of numbers and proper words, over commas and lines."""

import bisect
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from edgespec.redaction.addresses import STREET_WORD, UNIT_WORD
from edgespec.redaction.numbers import NUMBER_WORD, is_date_or_amount, is_label_word, is_thing
from edgespec.redaction.spans import Span, touches
from edgespec.redaction.words import ALSO_NAMES, CALENDAR, FUNCTION_WORDS, HONORIFICS, PARTICLES

_LETTERED_POSTCODE = re.compile(r"\b(?:[a-z]{1,2}\d[a-z\d]? \d[a-z]{2}|[a-z]\d[a-z] \d[a-z]\d)\b", re.I)
_POSTCODE = re.compile(
    rf"\d{{4,7}}|\d{{2,5}}-\d{{3,4}}|\d{{3}} \d\d|[a-z]{{1,2}}-\d{{4,5}}"
    rf"|{_LETTERED_POSTCODE.pattern.replace(' ', ' ?')}",
    re.I,
)
_AFTER_TOWN = re.compile(r"[^\W\d] \d{2,5}-\d{3,4}")
_AFTER_CAPITAL = re.compile(r"\b[A-Z]\w+ \Z")
_TOKEN = re.compile(
    rf"(?i:{_LETTERED_POSTCODE.pattern})|\d{{3}} \d\d\b(?! ?\d)"
    r"|(?:(?<=, )St\. )?[^\W_](?:[\w\u0300-\u036f\u00b0]|['\u2019/-](?=\w)|(?<=\d)[.:](?=\d))*"
)
_SPACE = re.compile(r"[ \u00a0]{1,3}|\.? ?# ?|/ ")
_COMMA = re.compile(r"[.)]? ?[,|] {0,3}#?| ?[()] ?| [-\u2013] ")
_LINE = re.compile(r"[.,) \t]{0,4}(?P<breaks>(?:\r?\n[^\w\n]{0,16}){1,2})")
_STOP = re.compile(r"\. {0,2}")
_ENDS_LINE = re.compile(r"\)?(?:[.,]?[ \t]*(?:\r?\n|\Z)|[.?!;] )")
_DWELLING = re.compile(r"\b(?:apt|apartment|suite)\.? #?\d", re.I)
_CUE = re.compile(
    r"\b(?:address(?:es)?\b[^.\d]{0,24}|(?:live[sd]?|living|resid\w+|located|based|stay\w*|home|house|offices?)"
    r"(?: \w+)? (?:at|in|on)|(?:ship|deliver|sen[dt]|mail|post|return|move|forward)\w*(?: \w+){0,3} to)\W{0,8}$",
    re.I,
)
_LINKS = PARTICLES | {"upon", "am", "im", "sur", "en", "les", "las", "los", "dei", "degli", "delle", "nad", "na"}
_NO_PARTS = FUNCTION_WORDS | CALENDAR | HONORIFICS | {"april", "may", "june", "august"}
_MOST_TOKENS = 24


@dataclass(frozen=True)
class _Token:
    text: str
    start: int
    end: int
    role: Literal["number", "proper", "link", "other"]  # a link counts only between other parts


class Outline(NamedTuple):
    """It might be a street, or a machine or a block. It is for the verifier to judge."""

    start: int
    end: int
    whole: Span  # with all that would belong to it
    hints: int  # words such as "lives at" before it, and a postcode after it
    is_certain: bool

    def moved(self, by: int) -> "Outline":
        return self._replace(start=self.start + by, end=self.end + by, whole=self.whole.moved(by))


class AddressParts:
    def __init__(self, text: str, taken: Sequence[Span], is_rare: Callable[[str], bool]) -> None:
        """No address grows into `taken`, unless that could be a town's postcode."""
        self._text, self._is_rare = text, is_rare
        taken = [span for span in taken if not _AFTER_TOWN.fullmatch(text, max(span.start - 2, 0), span.end)]
        closed = {place for span in taken for place in range(span.start, span.end)}
        self._tokens = [
            _Token(found[0], *found.span(), "other") if found.start() in closed else self._token(found)
            for found in _TOKEN.finditer(text)
        ]
        self._starts = [token.start for token in self._tokens]

    def _token(self, found: re.Match[str]) -> _Token:
        word, lower, (start, end) = found[0], found[0].lower(), found.span()
        role: Literal["number", "proper", "link", "other"] = "other"
        if any(map(str.isdecimal, word)):
            # An hour or a weight is no house number, though a year may be a postcode.
            is_amount = ":" in word or (is_date_or_amount(self._text, start, end + 1 if word.isdecimal() else end))
            is_of_a_thing = self._numbers_a_thing(start) and not _LETTERED_POSTCODE.fullmatch(word)
            role = "other" if is_amount or is_of_a_thing else "number"
        elif self._text[end : end + 1] == ":":
            role = "other"
        elif UNIT_WORD.fullmatch(word) or lower in _LINKS or word == "The" or self._is_initial(found):
            role = "link"
        elif word.isupper() and len(word) <= 2:  # a state, even IN or OR
            role = "link" if lower in FUNCTION_WORDS else "proper"
        elif STREET_WORD.fullmatch(word):
            role = "link" if word.islower() else "proper"
        elif word in ALSO_NAMES and _AFTER_CAPITAL.search(self._text, max(0, start - 30), start):
            role = "proper"  # as in Hoi An
        elif is_label_word(word) and _LETTERED_POSTCODE.match(self._text, end + 1):
            role = "proper"  # as in Reading RG4 7TH
        elif lower in _NO_PARTS or is_label_word(word):
            role = "other"
        elif not word.islower():
            role = "proper"
        elif self._in_lower_case(start):
            role = "proper" if self._is_rare(word) else "link"
        elif self._is_rare(word) or len(word) == 1 or not word.isascii():  # such as "utca" or "rue"
            role = "link"
        return _Token(word, start, end, role)

    def _numbers_a_thing(self, start: int) -> bool:
        """As in "block 7"."""
        word = re.split(r"\W", self._text[max(0, start - 16) : start].removesuffix(" "))[-1]
        return is_thing(word) and not (UNIT_WORD.fullmatch(word) or STREET_WORD.fullmatch(word))

    def _is_initial(self, found: re.Match[str]) -> bool:
        return len(found[0]) == 1 and self._text.startswith(". ", found.end())

    def _in_lower_case(self, position: int) -> bool:
        return self._text[max(0, position - 60) : position + 60].islower()

    def _gap(self, index: int) -> str:
        """What parts this token from the one before."""
        before, token = self._tokens[index - 1 : index + 1]
        gap = self._text[before.end : token.start]
        if _SPACE.fullmatch(gap):
            return "space"
        if _STOP.fullmatch(gap):
            is_short = before.role != "number" and (len(before.text) <= 4 or STREET_WORD.fullmatch(before.text))
            return "stop" if is_short or UNIT_WORD.fullmatch(token.text) else ""
        if line := _LINE.fullmatch(gap):
            return "line" if line["breaks"].count("\n") == 1 else "paragraph"
        return "comma" if _COMMA.fullmatch(gap) else ""

    def _is_numbered_unit(self, index: int) -> bool:
        token = self._tokens[index]
        is_number = token.role == "number" or len(token.text) == 1 or re.fullmatch(NUMBER_WORD, token.text)
        return bool(index and is_number and UNIT_WORD.fullmatch(self._tokens[index - 1].text))

    def _is_postcode(self, token: _Token) -> bool:
        return token.role == "number" and bool(_POSTCODE.fullmatch(token.text))

    def whole(self, start: int, end: int) -> Span:
        """A street with the unit before it, and the unit, town, postcode and country after it."""
        first = max(bisect.bisect_right(self._starts, start) - 1, 0)
        last = bisect.bisect_left(self._starts, end) - 1
        start = min(start, self._tokens[self._first(first)].start)
        end = max(end, self._tokens[self._last(last)].end)
        is_open = self._text.count("(", start, end) > self._text.count(")", start, end)
        return Span(start, end + (is_open and self._text[end : end + 1] == ")"), "address")

    def _first(self, first: int) -> int:
        for _ in range(4):
            gap = self._gap(first) if first else ""
            if gap and (self._is_numbered_unit(first - 1) and self._gap(first - 1)):
                first -= 2
            elif (gap and self._is_numbered_unit(first)) or (
                gap == "space" and self._tokens[first - 1].role == "number"
            ):
                first -= 1
        return first

    def _last(self, last: int) -> int:
        """After a line break, a full stop or a small word, what follows counts only once something bears it out."""
        doubts: set[str] = set()
        for index in range(last + 1, min(last + _MOST_TOKENS, len(self._tokens))):
            token, gap, is_unit = self._tokens[index], self._gap(index), self._is_numbered_unit(index)
            if not gap or (token.role == "other" and not is_unit):
                break
            if gap in ("line", "paragraph", "stop"):
                doubts.add(gap)
            if token.role == "link":
                if token.text.islower() and token.text not in _LINKS:
                    doubts.add("word")
                if not (index == last + 1 and gap == "space" and STREET_WORD.fullmatch(token.text)):
                    continue
                doubts.clear()
            ends_line = doubts <= {"line"} and _ENDS_LINE.match(self._text, token.end)
            follows_on = not doubts and (token.role != "number" or gap == "space")
            if is_unit or self._is_postcode(token) or ends_line or follows_on:
                last, doubts = index, set()
        return last

    def outlines(self, known: Sequence[Span]) -> Iterator[Outline]:
        for phrase in self._phrases():
            start, end = phrase[0].start, phrase[-1].end
            proper = [token.text for token in phrase if token.role == "proper"]
            has_street = any(STREET_WORD.fullmatch(word) for word in proper if word != "Dr")
            has_number = any(token.role == "number" for token in phrase)
            if len(phrase) < (2 if proper else 3) or not (has_street or has_number) or touches(known, start, end):
                continue
            whole = self.whole(start, end)
            rest = self._tokens[bisect.bisect_left(self._starts, end) : bisect.bisect_left(self._starts, whole.end)]
            is_cued = bool(_CUE.search(self._text, max(0, whole.start - 60), whole.start))
            hints = is_cued + any(map(self._is_postcode, rest))
            marks = (mark.search(self._text, whole.start, whole.end) for mark in (_DWELLING, _LETTERED_POSTCODE))
            is_certain = hints == 2 or any(marks)
            is_unusual = (len(proper) > 1 or any(map(self._is_rare, proper))) and not self._in_lower_case(start)
            if hints or is_certain or is_unusual:
                yield Outline(start, end, whole, hints, is_certain)

    def _phrases(self) -> Iterator[list[_Token]]:
        """Runs of parts within a line, such as "ul. Polna 4" or "12, rue Haute"."""
        phrase: list[_Token] = []
        for index, token in enumerate([*self._tokens, _Token("", 0, 0, "other")]):
            if phrase and (token.role == "other" or not self._continues(phrase, index)):
                while phrase and phrase[-1].role == "link" and not STREET_WORD.fullmatch(phrase[-1].text):
                    phrase.pop()
                if phrase:
                    yield phrase
                phrase = []
            if token.role != "other" and (phrase or token.role != "link" or self._may_lead(token)):
                phrase.append(token)

    def _may_lead(self, link: _Token) -> bool:
        """A street's word, or an abbreviation in any language."""
        is_abbreviation = len(link.text) <= 3 and self._text.startswith(". ", link.end)
        return is_abbreviation or bool(STREET_WORD.fullmatch(link.text))

    def _continues(self, phrase: list[_Token], index: int) -> bool:
        gap, token = self._gap(index), self._tokens[index]
        if gap == "comma" and self._text[phrase[-1].end] == ",":
            numbers = [part.role == "number" for part in phrase]
            leads_to_number = token.role == "number" or (token.role == "link" and self._may_lead(token))
            return (all(numbers) and token.role != "number") or (leads_to_number and not any(numbers))
        is_abbreviation = len(phrase[-1].text) <= 2 or phrase[-1].role == "link" or len(phrase) == 1
        return len(phrase) < _MOST_TOKENS // 2 and (gap == "space" or (gap == "stop" and is_abbreviation))


def joined_corners(text: str, spans: Sequence[Span]) -> Iterator[Span]:
    """Two bare streets with "and" between them are one place."""
    streets = [span for span in spans if span.kind == "address" and not re.search("[,\n]", text[span.start : span.end])]
    for first, second in itertools.pairwise(streets):
        if text[first.end : second.start] in (" and ", " & ", ". and "):
            yield Span(first.start, second.end, "address")
