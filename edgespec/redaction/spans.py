"""What redaction finds, and the text that results."""

from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Literal

Kind = Literal["name", "phone", "email", "address", "id"]


@dataclass(frozen=True, order=True)
class Span:
    """`source[start:end]`, counted in characters."""

    start: int
    end: int
    kind: Kind

    def moved(self, by: int) -> "Span":
        return Span(self.start + by, self.end + by, self.kind)

    @property
    def placeholder(self) -> str:
        return f"[{self.kind.upper()}]"


@dataclass(frozen=True)
class Redaction:
    """`text` is the source with a placeholder for each of `spans`, which are in order and don't overlap."""

    text: str
    spans: tuple[Span, ...]


def touches(spans: Iterable[Span], start: int, end: int) -> bool:
    return any(span.start < end and start < span.end for span in spans)


def merged(spans: Iterable[Span]) -> list[Span]:
    """Spans that overlap become one, of the kind that starts first, or else of the longer."""
    result: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if result and span.start < result[-1].end:
            result[-1] = Span(result[-1].start, max(result[-1].end, span.end), result[-1].kind)
        else:
            result.append(span)
    return result


def replace_spans(source: str, spans: Iterable[Span], quoted: Container[int] = ()) -> Redaction:
    """The text is cut from the source and never decoded from tokens, so the model can't alter it.

    A placeholder that starts at one of `quoted` stands for a number in JSON, and gets quotes.
    """
    ordered, pieces, position = merged(spans), [], 0
    for span in ordered:
        pieces += [source[position : span.start], f'"{span.placeholder}"' if span.start in quoted else span.placeholder]
        position = span.end
    return Redaction("".join([*pieces, source[position:]]), tuple(ordered))
