"""Work on names across the whole text: one found once is replaced everywhere, and its parts are joined."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence

from edgespec.redaction.numbers import is_label_word
from edgespec.redaction.spans import Span, merged
from edgespec.redaction.words import ALSO_NAMES, FUNCTION_WORDS, LETTERS, NEVER_NAMES, PARTICLES, WORD

_TOO_COMMON = PARTICLES | FUNCTION_WORDS
_DATE = re.compile(r"(?<=\d )(?:April|May|June|August)|(?:April|May|June|August) \d", re.I)
_PARTICLE = rf"(?i:{'|'.join(sorted(PARTICLES))}|'t)"
_TAIL = re.compile(
    r",? (?:[A-Z]\. ?){0,2}[A-Z](?=\.)|,? (?:Jr|Sr|II|III|IV)\b| (?:MD|PhD|DDS|DVM|Esq)\b"
    r"| [B-HJ-Z](?![\w'\u2019/-])"
)
_NEXT_PART = re.compile(rf"[ \u00a0](?:[B-HJ-Z] )?(?:{_PARTICLE}[ -]){{0,3}}({WORD.pattern})")
_PARTICLES_BEFORE = re.compile(rf"(?<![\w'-])(?:(?!do |y |e |af |ap ){_PARTICLE} ){{1,3}}$")
_SURNAME_BEFORE = re.compile(r"\b[A-Z]\w+, $")
# Within a sentence, where a capital means something.
_WORD_BEFORE = re.compile(rf"(?<=[\w,] )({WORD.pattern}) \Z")
_BETWEEN_PARTS = re.compile(rf"[ \u00a0](?:{_PARTICLE} ){{0,3}}|-|(?<=\b\w)\. ?")
# A web address, path, file name, user name or tag: there, names lose their capitals, accents and spaces.
_HANDLE = re.compile(r"(?<!\S)(?=\S*?(?:\w[/\\_.=+]\w|[@#~]\w|[^\W\d]\d|[a-z][A-Z]))\S+")
_PROFILE = re.compile(r"(?:(?<=\w)/(?:in/|users?/|u/|people/|profiles?/|~|@)|(?<![\w/])@)([^\W\d][\w.-]+\w)", re.I)
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "þ": "th", "æ": "ae", "\u0131": "i"})
_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})
_MOST_PARTS = 4
_LONG_PART = 4  # a shorter one turns up within other words by chance


def _folded(word: str) -> str:
    return "".join(filter(str.isalpha, unicodedata.normalize("NFKD", word.casefold().translate(_PLAIN_LETTERS))))


def profile_names(text: str) -> list[Span]:
    return [Span(*found.span(1), "name") for found in _PROFILE.finditer(text)]


def repeats(text: str, spans: Sequence[Span], is_rare: Callable[[str], bool]) -> Iterator[Span]:
    names = [text[span.start : span.end] for span in spans if span.kind == "name"]
    yield from _repeated_names(text, names, is_rare)
    for value, kind in {text[span.start : span.end]: span.kind for span in spans if span.kind != "name"}.items():
        if len(value) > 3:  # or staff number 12 would take every 12 with it
            for found in re.finditer(rf"{re.escape(value)}(?!\w|\.\d|,\d{{3}}\b)", text):
                if not re.search(r"(?:\w|\d[.,])\Z", text[max(0, found.start() - 2) : found.start()]):
                    yield Span(*found.span(), kind)


def _repeated_names(text: str, names: Sequence[str], is_rare: Callable[[str], bool]) -> Iterator[Span]:
    """In prose, an everyday word must have a capital too, so that a Mark doesn't take "mark the rows" with him."""
    parts = {part for name in names for part in LETTERS.findall(name)}
    parts = {part for part in parts if len(part) > 1 and part.lower() not in _TOO_COMMON}
    spellings = {_folded(form): part for part in sorted(parts) for form in (part, part.lower().translate(_UMLAUTS))}
    rare = {spelling for spelling, part in spellings.items() if is_rare(part)}
    run_together = {_folded(name) for name in names} - _TOO_COMMON
    in_handles = {place for handle in _HANDLE.finditer(text) for place in range(*handle.span())}
    for word in LETTERS.finditer(text):
        folded = _folded(word[0])
        if word.start() in in_handles:
            is_name = folded in spellings or folded in run_together or _holds_name(folded, spellings, rare)
        else:
            is_plural = word[0][0].isupper() and not rare.isdisjoint({folded.removesuffix(end) for end in ("s", "es")})
            is_name = word[0] in parts or folded in rare or (folded in spellings and word[0].istitle()) or is_plural
            is_name |= folded in run_together and folded not in spellings and len(folded) > _LONG_PART
        if is_name and not _DATE.match(text, word.start()):
            yield Span(*word.span(), "name")


def _holds_name(word: str, spellings: dict[str, str], rare: set[str]) -> bool:
    """As do "aruiz", "ruizana" and "teamruiz", but not "banana"."""
    for cut in range(1, min(len(word), 40)):
        for part, rest in ((word[:cut], word[cut:]), (word[cut:], word[:cut])):
            is_long = len(part) >= _LONG_PART
            if part in spellings and (rest in spellings or (is_long and (len(rest) == 1 or part in rare))):
                return True
    return False


def whole_name(text: str, span: Span, is_rare: Callable[[str], bool]) -> Span:
    """Take in particles, further capitalised words, and what follows in "Ortega, L." but for the last full stop."""
    start, end = span.start, span.end
    leading = _SURNAME_BEFORE if end - start == 1 else _PARTICLES_BEFORE
    if before := leading.search(text, max(0, start - 20), start):
        start = before.start()
    for _ in range(_MOST_PARTS):
        part = _NEXT_PART.match(text, end)
        word = part[1] if part else ""
        is_proper = word[:1].isupper() and (not word.isupper() or (text[start:end].isupper() and is_rare(word)))
        is_plain = word.lower() in NEVER_NAMES and word not in ALSO_NAMES
        if not part or not is_proper or is_plain or _DATE.match(text, part.start(1)):
            break
        if is_label_word(word) and text.startswith(":", part.end()):
            break
        end = part.end()
    if tail := _TAIL.match(text, end):
        end = tail.end()
    return Span(start, end, "name")


def first_names(text: str, spans: Sequence[Span], is_rare: Callable[[str], bool]) -> Iterator[Span]:
    """An unusual word with a capital, just before a name, is part of it."""
    for span in spans:
        before = _WORD_BEFORE.search(text, max(0, span.start - 40), span.start) if span.kind == "name" else None
        if before and before[1].istitle() and before[1].lower() not in NEVER_NAMES and is_rare(before[1]):
            yield Span(*before.span(1), "name")


def joined(text: str, spans: Sequence[Span]) -> list[Span]:
    result: list[Span] = []
    for span in merged(spans):
        last = result[-1] if result else None
        if last and last.kind == span.kind == "name" and _BETWEEN_PARTS.fullmatch(text, last.end, span.start):
            result[-1] = Span(last.start, span.end, "name")
        else:
            result.append(span)
    return result
