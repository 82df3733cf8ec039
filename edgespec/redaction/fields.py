"""Finding the cells of tables and the values of JSON in a text, with the offsets that `csv` and `json` lack."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from edgespec.redaction.labels import kind_of_label, nested_label
from edgespec.redaction.words import FUNCTION_WORDS

Syntax = Literal["prose", "cell", "string", "number"]

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_JSON_START = re.compile(rf'\{{\s*+{_STRING}\s*:|\[[\s\[]{{0,200}}+["{{]|^[ \t]*{_STRING}:|\A\s*{_STRING}\s*\Z', re.M)
_JSON_TOKEN = re.compile(
    rf"\s*+(?:(?P<key>{_STRING})\s*:|(?P<string>{_STRING})|(?P<number>-?\d[\d.eE+-]*+)(?=\s*(?:[,\]}}]|\Z))"
    r"|(?P<open>[{\[])|(?P<close>[}\]])|,|true|false|null)"
)
_START = re.compile(rf"{_JSON_START.pattern}|(?<![^\r\n])(?P<line>[^\r\n])", re.M)
_CELLS = [
    re.compile(rf' *+(?:"(?P<quoted>(?:[^"]|"")*+)" *|(?P<bare>(?:(?!{mark})[^\r\n])*+))(?P<end>{mark}|\r\n?|\n|\Z)')
    for mark in (r"\t", r"\|", ";", ",", r" {2,}+(?=\S)")
]
# If these don't make a table, the rest isn't read. Or each line would be read again for every line above it.
_TELLING_ROWS = 4
_HEADING = re.compile(r"(?!.*(?:@|\d{3}|: |:$|[.!?] \w+ \w+ ))[^\r\n]{0,60}")


@dataclass(frozen=True)
class Field:
    """`source[start:end]`, without the quotes around it."""

    start: int
    end: int
    syntax: Syntax
    label: str = ""  # its column's header, or its key
    is_label: bool = False


Row = list[Field]


def find_fields(text: str) -> Iterator[Field]:
    """In order. They cover all of the text but the punctuation of its tables and JSON."""
    done = position = 0
    while found := _START.search(text, position):
        fields, end = (_table if found["line"] else _json)(text, found.start())
        if fields:
            yield Field(done, found.start(), "prose")
            yield from fields
            done = end
        position = end if fields else found.start() + 1
    yield Field(done, len(text), "prose")


def _is_cue(words: str) -> bool:
    """A header such as "Phone", unlike "12 Oak Street" or "my phone"."""
    return bool(kind_of_label(words)) and not words[0].isdigit() and words.split()[0].lower() not in FUNCTION_WORDS


def _json(text: str, position: int) -> tuple[list[Field], int]:
    """It goes by tokens, so JSON that is cut short, or lies within a log, is understood too."""
    fields: list[Field] = []
    parents: list[str] = []
    headers: list[str] = []  # of a table that is written as arrays
    label = previous = ""
    row_start: int | None = None
    while token := _JSON_TOKEN.match(text, position):
        position, part = token.end(), token.lastgroup
        if part == "open":
            parents.append(label)
            row_start = len(fields) if token[part] == "[" else None
        elif part == "close":
            if row_start is not None:
                fields[row_start:], headers = _array_row(text, fields[row_start:], headers)
            row_start = None
            label = parents.pop() if parents else ""
            if not parents:
                break
        elif part == "number":
            fields.append(Field(*token.span(part), "number", label))
        elif part:
            field = Field(token.start(part) + 1, token.end(part) - 1, "string")
            words = text[field.start : field.end]
            fields.append(replace(field, is_label=True) if part == "key" else replace(field, label=label))
            if part == "string":
                previous = words
            elif words == "value" and kind_of_label(previous):  # {"type": "passport", "value": ...}
                label = previous
            else:
                label = nested_label(parents[-1] if parents else "", words)
    return fields, position


def _array_row(text: str, row: Row, headers: list[str]) -> tuple[Row, list[str]]:
    """The row with its labels, and the headers for the next."""
    words = [text[field.start : field.end] for field in row]
    if len(row) == len(headers):
        return [replace(field, label=header) for field, header in zip(row, headers, strict=True)], headers
    if any(map(_is_cue, words)) and all(map(_HEADING.fullmatch, words)) and not kind_of_label(row[0].label):
        return [replace(field, is_label=True, label="") for field in row], words
    return row, headers


def _table(text: str, start: int) -> tuple[list[Field], int]:
    for cell in _CELLS:
        first, end = _row(text, start, cell)
        if len(first) < 2 or _JSON_START.search(text[start:end]):
            continue
        rows = [first]
        while end < len(text) and (len(rows) != _TELLING_ROWS or _labelled(text, rows)):
            row, after = _row(text, end, cell)
            # Once it is plainly a table, a row may lack cells or have too many.
            if len(row) != len(first) and (len(row) < 2 or len(rows) < 2):
                break
            rows.append(row)
            end = after
        if len(rows) > 1 and (fields := _labelled(text, rows)):
            return fields, end
    return ([], start) if start else (_one_column(text), len(text))


def _one_column(text: str) -> list[Field]:
    header, *cells = (Field(*line.span(), "cell") for line in re.finditer(r'[^\r\n"]+|\Z', text))
    label, cells = text[header.start : header.end], cells[:-1]
    if _is_cue(label) and label.count(" ") < 2 and not re.search(r"[,;:\t|]|\n\r?\n\s*\S", text):
        return [replace(header, is_label=True), *(replace(cell, label=label) for cell in cells)]
    return []


def _row(text: str, position: int, cell: re.Pattern[str]) -> tuple[Row, int]:
    """The next row that isn't blank, and where it ends."""
    row: Row = []
    while found := cell.match(text, position):
        start, end = found.span("bare" if found["quoted"] is None else "quoted")
        position, is_last = found.end(), not found["end"].strip("\r\n")
        if row or start < end or not is_last or position == len(text):
            row.append(Field(start, start + len(text[start:end].rstrip()), "cell"))
            if is_last:
                break
    return row, position


def _labelled(text: str, rows: list[Row]) -> list[Field]:
    """Nothing, if these are only lines with as many commas as each other."""

    def words(field: Field) -> str:
        return text[field.start : field.end]

    is_tight = " " not in text[rows[0][0].end : rows[0][1].start] or not words(rows[0][0])
    if not any(words(row[0]) or words(row[-1]) for row in rows):  # Markdown's outer bars
        rows = [row[1:-1] or row for row in rows]
    headers = list(map(words, rows[0]))
    if headers[0].endswith(":"):  # a form, whose values may run over several lines
        return []
    if all(len(row) == 2 for row in rows) and any(_is_cue(words(row[0])) for row in rows[1:]):
        pairs = ((replace(key, is_label=True), replace(value, label=words(key))) for key, value in rows)
        return list(itertools.chain.from_iterable(pairs))
    has_cue = any(map(_is_cue, headers))
    are_headings = all(map(_HEADING.fullmatch, headers)) and not any(header[:1].isdigit() for header in headers)
    if (is_tight and (has_cue or are_headings) and sum(map(bool, headers)) > 1) or (has_cue and are_headings):
        headers += [""] * max(map(len, rows))
        cells = [replace(cell, label=header) for row in rows[1:] for cell, header in zip(row, headers, strict=False)]
        return [replace(cell, is_label=True) for cell in rows[0]] + cells
    return list(itertools.chain.from_iterable(rows)) if is_tight and len(headers) > 2 else []
