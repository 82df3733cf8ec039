"""What a page says, apart from its format. Every string here is plain text, which each format must escape."""

import re
from dataclasses import dataclass
from typing import Literal

# "flag" is a doubt about a value, and "alert" is a value past a limit.
Tone = Literal["plain", "quiet", "flag", "alert"]

# Words mark these, so that they survive a terminal and a black-and-white printer.
MARKS: dict[Tone, str] = {"flag": "CHECK", "alert": "ALERT"}

_LINE_BREAKS = re.compile("\r\n|[\r\v\f\x85\u2028\u2029]")
# These steer a terminal, reverse the text around them, or are not allowed in XML.
_UNPRINTABLE = re.compile("[\0-\x08\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("", _LINE_BREAKS.sub("\n", text))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


@dataclass(frozen=True)
class Text:
    """A paragraph, or a line of a cell."""

    text: str
    tone: Tone = "plain"


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Quote:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: list[str]


@dataclass(frozen=True)
class Entry:
    label: str
    value: Text
    source: str
    remarks: list[Text]


@dataclass(frozen=True)
class Table:
    headers: list[str]
    rows: list[list[list[Text]]]  # by row, column and line


@dataclass(frozen=True)
class Entries:
    """Values with the words that support them: a table on a page, and a list on a terminal."""

    headers: list[str]
    entries: list[Entry]

    def as_table(self) -> Table:
        rows = [[[Text(one.label)], [one.value, *one.remarks], [Text(one.source, "quiet")]] for one in self.entries]
        return Table(self.headers, rows)


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    caption: str
    alert: bool = False


@dataclass(frozen=True)
class Chart:
    title: str
    bars: list[Bar]
    threshold: float | None = None


Block = Text | Heading | Quote | Bullets | Entries | Table | Chart


@dataclass(frozen=True)
class Document:
    title: str
    blocks: list[Block]


def cell_tone(lines: list[Text]) -> Tone:
    """A doubt outranks an alert, which may rest on the doubted value."""
    tones = {line.tone for line in lines}
    return "flag" if "flag" in tones else "alert" if "alert" in tones else "plain"
