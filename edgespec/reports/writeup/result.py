"""A finished write-up, as text and as a document."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from edgespec.errors import InputError
from edgespec.reports.document import MARKS, Block, Bullets, Chart, Document, Heading, Table, Text, printable
from edgespec.reports.render.formats import PAGE_FORMATS, render_documents
from edgespec.reports.render.style import Style
from edgespec.system.validation import valid_text

FORMATS = ("txt", *PAGE_FORMATS)
BULLET = "- "
_BULLET = re.compile(r"[-*\u2022] +")
_PLAIN = Style()


@dataclass(frozen=True)
class Sentence:
    text: str  # as it stands in the whole text
    sources: list[str | int]  # the ids of its notes
    flag: str | None = None
    positions: list[int] = field(default_factory=list)  # of its notes among those given, since ids may repeat

    @property
    def mark(self) -> str:
        """What follows it in the whole text."""
        return f" [{MARKS['flag']}: {self.flag}]" if self.flag else ""


@dataclass(frozen=True)
class WriteUp:
    """The title, greeting, headings and closing are in `text`, and are no sentences."""

    text: str
    sentences: list[Sentence]
    headings: list[str] = field(default_factory=list, repr=False)
    charts: list[Chart] = field(default_factory=list, repr=False)
    sources_heading: str = field(default="Sources", repr=False)

    def as_json(self) -> dict[str, Any]:
        sentences = [{"text": one.text, "sources": one.sources, "flag": one.flag} for one in self.sentences]
        return {"text": self.text, "sentences": sentences}

    def render(self, form: str, text: str | None = None, style: Style = _PLAIN) -> bytes:
        """A file in one of FORMATS. `text` is an edited version, whose first line is the title."""
        if form not in FORMATS:
            raise InputError(f"a write-up's format is one of {', '.join(FORMATS)}, not {form!r}")
        text = printable(valid_text("the text", self.text if text is None else text)).strip()
        if not text:
            raise InputError("the text is empty")
        return f"{text}\n".encode() if form == "txt" else render_documents([self._document(text)], form, style)

    def _document(self, text: str) -> Document:
        title, _, body = text.partition("\n")
        blocks = [*self._blocks(body), *self.charts]
        cited = [one for one in self.sentences if one.sources and one.text in text]
        if cited:
            rows = [[[Text(one.text)], [Text(", ".join(map(str, one.sources)), "quiet")]] for one in cited]
            blocks += [Heading(self.sources_heading), Table(["", "Id"], rows)]
        return Document(title, blocks)

    def _blocks(self, body: str) -> list[Block]:
        return [block for paragraph in re.split(r"\n\s*\n", body) for block in self._paragraph(paragraph)]

    def _paragraph(self, paragraph: str) -> Iterator[Block]:
        held: Block | None = None
        for line in filter(None, map(str.strip, paragraph.split("\n"))):
            bullet = _BULLET.match(line)
            if bullet and isinstance(held, Bullets):
                held.items.append(line[bullet.end() :])
            elif not bullet and isinstance(held, Text):
                held = Text(f"{held.text}\n{line}")
            else:
                yield from [held] if held else []
                is_heading = line in self.headings
                held = Bullets([line[bullet.end() :]]) if bullet else Heading(line) if is_heading else Text(line)
        yield from [held] if held else []
