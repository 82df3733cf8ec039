"""Work on names across the whole text: one found once is replaced everywhere, and its parts are joined."""

import re
from collections.abc import Callable, Iterator, Sequence

from edgespec.redaction.spans import Span, merged
from edgespec.redaction.words import FUNCTION_WORDS, PARTICLES, WORD

_TOO_COMMON = PARTICLES | FUNCTION_WORDS
_DATE = re.compile(r"(?<=\d )(?:April|May|June|August)|(?:April|May|June|August) \d", re.I)
_TAIL = re.compile(r",? (?:[A-Z]\. ?){0,2}[A-Z](?=\.)|,? (?:Jr|Sr|II|III)\b")
_BETWEEN_PARTS = re.compile(rf"[ \u00a0](?:(?:{'|'.join(sorted(PARTICLES))}) ){{0,2}}|(?<=\b\w)\. ?", re.I)


def repeats(text: str, spans: Sequence[Span], is_rare: Callable[[str], bool]) -> Iterator[Span]:
    """An everyday word must match in case too, so that a Mark doesn't take "mark the rows" with him."""
    parts = {part for span in spans if span.kind == "name" for part in WORD.findall(text[span.start : span.end])}
    parts = {part for part in parts if len(part) > 1 and part.lower() not in _TOO_COMMON}
    in_any_case = {part.casefold() for part in parts if is_rare(part)}
    for word in WORD.finditer(text):
        if (word[0] in parts or word[0].casefold() in in_any_case) and not _DATE.match(text, word.start()):
            yield Span(*word.span(), "name")
    for value, kind in {text[span.start : span.end]: span.kind for span in spans if span.kind != "name"}.items():
        for found in re.finditer(rf"(?<!\w)(?<!\d[.,]){re.escape(value)}(?!\w|[.,]\d)", text):
            yield Span(*found.span(), kind)


def with_initials(text: str, span: Span) -> Span:
    """Take in what follows in "Ana K.", "Ortega, L." and "Ortega Jr.", but for the last full stop."""
    tail = _TAIL.match(text, span.end) if span.kind == "name" else None
    return Span(span.start, tail.end(), "name") if tail else span


def joined(text: str, spans: Sequence[Span]) -> list[Span]:
    result: list[Span] = []
    for span in merged(with_initials(text, span) for span in spans):
        last = result[-1] if result else None
        if last and last.kind == span.kind == "name" and _BETWEEN_PARTS.fullmatch(text, last.end, span.start):
            result[-1] = Span(last.start, span.end, "name")
        else:
            result.append(span)
    return result
