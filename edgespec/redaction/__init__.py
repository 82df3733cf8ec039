"""Replacing names, phone numbers, e-mail and street addresses and ID numbers, and changing nothing else."""

import functools
import threading
from collections.abc import Callable, Iterator

from edgespec.engine.engine import Engine
from edgespec.engine.scorer import Scorer
from edgespec.errors import InputError
from edgespec.redaction.address_parts import AddressParts, Outline, joined_corners
from edgespec.redaction.addresses import find_emails, find_streets
from edgespec.redaction.chunks import chunks
from edgespec.redaction.names import first_names, joined, profile_names, repeats, whole_name
from edgespec.redaction.numbers import find_numbers
from edgespec.redaction.plain_text import PlainText
from edgespec.redaction.search import Search
from edgespec.redaction.spans import Redaction, Span, merged, touches
from edgespec.redaction.words import is_rare
from edgespec.system.validation import valid_text

__all__ = ["Redaction", "Span", "redact"]

# Several minutes' work for the default verifier.
MAX_CHARACTERS = 100_000


def check_source(text: object) -> str:
    source = valid_text("the text", text)
    if not source.strip():
        raise InputError("the text is empty, so there is nothing to redact")
    if len(source) > MAX_CHARACTERS:
        raise InputError(f"the text has {len(source):,} characters, and the limit is {MAX_CHARACTERS:,}; split it")
    return source


def redact(engine: Engine, text: str, *, cancel: threading.Event | None = None) -> Redaction:
    """Nothing of `text` is stored. Setting `cancel` stops the work with an error, never with a partial result."""
    plain, scorer = PlainText(check_source(text)), engine.scorer(cancel)
    scorer.raise_if_cancelled()
    rare = functools.cache(functools.partial(is_rare, scorer))
    known, outlines = find_by_patterns(plain, rare)
    spans = merged([*known, *_find_by_asking(scorer, plain, known, outlines)])
    spans = joined(plain.text, [whole_name(plain.text, span, rare) if span.kind == "name" else span for span in spans])
    spans = merged([*spans, *plain.known_by_column(spans), *joined_corners(plain.text, spans)])
    spans += plain.sparing_labels(repeats(plain.text, spans, rare), rare)
    spans += list(first_names(plain.text, spans, rare))
    return plain.redaction(joined(plain.text, spans))


def find_by_patterns(plain: PlainText, rare: Callable[[str], bool]) -> tuple[list[Span], list[Outline]]:
    """What is certain without the verifier, and what may be an address."""
    text = plain.text
    spans = merged([*plain.known_by_label(), *find_emails(text), *find_numbers(text), *profile_names(text)])
    parts = AddressParts(text, spans, rare)
    streets = [parts.whole(*street) for street in find_streets(text)]
    outlines = list(parts.outlines(streets))
    spans += [*streets, *(outline.whole for outline in outlines if outline.is_certain)]
    return merged(spans), [outline for outline in outlines if not touches(spans, outline.start, outline.end)]


def _find_by_asking(scorer: Scorer, plain: PlainText, known: list[Span], outlines: list[Outline]) -> Iterator[Span]:
    for start, end in chunks(plain.text):
        inside = [span.moved(-start) for span in known if span.start < end and start < span.end]
        labels = [(first - start, last - start) for first, last in plain.labels if first < end and start < last]
        search = Search(scorer, plain.text[start:end], inside, labels)
        found = search.run([outline.moved(-start) for outline in outlines if start <= outline.start < end])
        yield from (span.moved(start) for span in found)
