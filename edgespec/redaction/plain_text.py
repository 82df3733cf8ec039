"""A source as plain text, with escapes resolved and each value after its label, and the way back to the source."""

import bisect
import contextlib
import html
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from edgespec.redaction.fields import Field, Syntax, find_fields
from edgespec.redaction.labels import could_be, kind_of_label, spelled_out
from edgespec.redaction.spans import Kind, Redaction, Span, merged, replace_spans

_WEB = r"%[2-7][\dA-F]|%[CD][\dA-F]%[89AB][\dA-F]|%E[\dA-F](?:%[89AB][\dA-F]){2}|&#?\w{2,8};"
_JSON = r"\\uD[89AB]\w\w\\uD[C-F]\w\w|\\u[\dA-F]{4}|\\."
_CHARACTER: dict[Syntax, re.Pattern[str]] = {
    "prose": re.compile(rf"{_WEB}|.", re.I | re.S),
    "cell": re.compile(rf'""|{_WEB}|.', re.I | re.S),
    "string": re.compile(rf"{_JSON}|{_WEB}|.", re.I | re.S),
    "number": re.compile("."),
}
# A header or key may itself be a name, but not one that is spelled as programs spell theirs.
_PROGRAM_WORD = re.compile(r"[a-z_]\w{0,30}(?<!\d{3})|[A-Z_]*_[A-Z_]*", re.A)


@dataclass
class _Value:
    """A value is read once, however often it recurs under its label."""

    start: int  # in the plain text
    text: str
    edges: list[int]  # where each character starts within the field, and where the last ends
    fields: list[Field] = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.start + len(self.text)


class PlainText:
    def __init__(self, source: str) -> None:
        self._source, self.text = source, ""
        self.labels: list[tuple[int, int]] = []  # nothing is asked about these
        self._values: list[_Value] = []
        seen: dict[tuple[str, str, Syntax], _Value] = {}
        for found in find_fields(source):
            written = source[found.start : found.end]
            if any(map(str.isalnum, written)):
                key = (found.label, written, found.syntax)
                if key not in seen or not (found.label or found.is_label):
                    seen[key] = self._add(found, written)
                seen[key].fields.append(found)

    def _add(self, found: Field, written: str) -> _Value:
        text, edges = _unescaped(written, found.syntax)
        if label := spelled_out(_unescaped(found.label[-80:], found.syntax)[0]):
            self.labels.append((len(self.text), len(self.text) + len(label)))
            self.text += f"{label}: "
        value = _Value(len(self.text), text, edges)
        if found.is_label and (kind_of_label(text) or _PROGRAM_WORD.fullmatch(text)):
            self.labels.append((value.start, value.end))
        self._values.append(value)
        is_bare = found.syntax == "cell" and not (found.label or found.is_label)
        in_row = is_bare and self._source[found.end : found.end + 2].lstrip('"')[:1] not in "\r\n"
        self.text += text + (", " if in_row else ";\n" if is_bare else "\n")
        return value

    def _columns(self) -> dict[str, list[_Value]]:
        columns = defaultdict(list)
        for value in self._values:
            if value.fields[0].label:
                columns[value.fields[0].label].append(value)
        return columns

    def known_by_label(self) -> Iterator[Span]:
        columns = self._columns()
        has_address = any(kind_of_label(label) == "address" for label in columns)
        for label, values in columns.items():
            if kind := kind_of_label(label, has_address):
                yield from _whole(values, kind)

    def known_by_column(self, spans: Sequence[Span]) -> Iterator[Span]:
        """Where most of a column's values are of one kind, so are the rest."""
        kinds = {(span.start, span.end): span.kind for span in spans}
        for values in self._columns().values():
            votes = Counter(kinds.get((value.start, value.end)) for value in values)
            kind, count = votes.most_common(1)[0]
            if kind and count > len(values) / 2:
                yield from _whole(values, kind)

    def sparing_labels(self, spans: Iterable[Span], is_rare: Callable[[str], bool]) -> list[Span]:
        """A Mr Price leaves the key `unit_price` alone, but a Ms Ruiz takes her part of `ruiz_hours`."""
        closed = {place for label in self.labels for place in range(*label)}
        return [span for span in spans if span.start not in closed or is_rare(self.text[span.start : span.end])]

    def redaction(self, spans: Sequence[Span]) -> Redaction:
        """No span leaves its cell or string, or splits an escape, so a table or JSON keeps its form."""
        ends, found, numbers = [value.end for value in self._values], [], set()
        for span in merged(spans):
            for index in range(bisect.bisect_right(ends, span.start), len(ends)):
                value = self._values[index]
                if value.start >= span.end:
                    break
                first, last = max(span.start - value.start, 0), min(span.end - value.start, len(value.text))
                for place in value.fields:
                    if place.syntax == "number":
                        numbers.add(place.start)
                        first, last = 0, len(value.text)
                    found.append(Span(place.start + value.edges[first], place.start + value.edges[last], span.kind))
        return replace_spans(self._source, found, quoted=numbers)


def _whole(values: Sequence[_Value], kind: Kind) -> Iterator[Span]:
    return (Span(value.start, value.end, kind) for value in values if could_be(kind, value.text))


def _unescaped(written: str, syntax: Syntax) -> tuple[str, list[int]]:
    characters, edges = [], list[int]()
    for found in _CHARACTER[syntax].finditer(written):
        meaning = found[0] if len(found[0]) == 1 else _meaning(found[0])
        characters.append(meaning)
        edges += range(found.start(), found.start() + len(meaning))
    return "".join(characters), [*edges, len(written)]


def _meaning(escape: str) -> str:
    if escape[0] != "\\":
        return '"' if escape == '""' else html.unescape(unquote(escape))
    with contextlib.suppress(ValueError):
        return str(json.loads(f'"{escape}"').encode(errors="replace").decode())  # half a pair becomes "?"
    return escape
